"""Evaluate expressions on a frame, holding new data to the kinds of column that the fit saw."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regformula.data.frame import EVERY, Frame
from regformula.errors import DataError
from regformula.formula.evaluate import Namespace, evaluate
from regformula.formula.learnt import Learnt, TransformState
from regformula.formula.text_checks import check_words
from regformula.formula.tree import Node
from regformula.formula.value import CATEGORICAL, LOGICAL_LEVELS, Kind, Value

_KIND_NAMES = {"number": "numbers", "logical": "True and False", "date": "dates", "text": "text"}


@dataclass(frozen=True)
class Evaluator:
    """Evaluates expressions on a frame. Columns named in ``expected`` are brought to the kind that the fit saw."""

    frame: Frame
    columns: Collection[str]  # the names that stand for columns of the frame
    state: TransformState
    env: Mapping[str, Any]
    expected: Mapping[str, Kind]
    inputs: dict[str, Kind] = field(default_factory=dict)  # filled as columns are read

    def namespace(self, rows: slice = EVERY) -> Namespace:
        seen: dict[str, Value] = {}

        def read(name: str) -> Value:
            if name in seen:
                return seen[name]
            value = _conform(self.frame.read(name, rows), self.expected.get(name))
            self.inputs.setdefault(name, value.kind)
            if value.categorical and self.state.mode != "predict":
                _note_categories(name, value, self.state.learnt)
            if value.categorical:  # slow to read, and small to keep
                seen[name] = value
            return value

        return Namespace(self.columns, read, self.env, self.state)

    def numbers(self, node: Node, role: str) -> np.ndarray:
        """Evaluate one expression that must give a number for each row, or one for all."""
        value = evaluate(node, self.namespace())
        check_numeric(node, value, role)
        return np.broadcast_to(value.data.astype(float), len(self.frame.index))


def _note_categories(name: str, value: Value, learnt: Learnt) -> None:
    """Note what exported code must know of a column: how a database will store it, and if its name is a level."""
    truths = 0 < len(value.levels) <= 2 and set(value.levels) <= set(LOGICAL_LEVELS)
    if value.kind != "text" and (value.numbered or truths):
        learnt.categories[name] = "number" if value.numbered else "logical"
    if name in value.levels and name not in learnt.self_named:
        learnt.self_named.append(name)


def _conform(value: Value, kind: Kind | None) -> Value:
    if kind is None or kind in ("missing", value.kind):
        return value
    if value.absent().all():
        empty = np.full(len(value.data), -1 if kind in CATEGORICAL else np.nan)
        return Value(empty, kind, origin=value.origin)
    if kind in ("factor", "ordered") or (kind == "text" and value.categorical):
        return replace(value.categories(), kind=kind)
    if {kind, value.kind} == {"number", "logical"} and np.isin(value.data[~value.absent()], (0, 1)).all():
        return replace(value, kind=kind)
    example = value.labels()[~value.absent()][0]
    raise DataError(
        f"column {value.origin!r} has {_KIND_NAMES.get(value.kind, 'categories')} such as {example!r}, where the "
        f"fit had {_KIND_NAMES[kind]}. Convert it to match."
    )


def check_numeric(node: Node, value: Value, role: str) -> None:
    """Refuse a response, weights or an offset that is not one column of numbers."""
    if value.kind == "matrix":
        raise node.error(f"the {role} must be a single column.")
    if value.categorical and value.levels:
        if value.undeclared and value.origin:
            check_words(value.origin, value.levels, categories_allowed=False)
        level = value.levels[0]
        binary = role == "response" and len(value.levels) == 2
        advice = ' For two outcomes, pass family="binomial" to glm() or mars().' if binary else ""
        raise DataError(
            f"the {role} {node.text} holds text or categories such as {level!r}, where numbers are needed. Convert it "
            f"with pd.to_numeric, or mark one category with ({node.text} == {level!r}).{advice}"
        )
