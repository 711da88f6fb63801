"""What expressions learn from a fit's data and ``env``, so that they mean the same on new rows."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field, fields, replace
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from regformula.formula.tree import Node
from regformula.formula.value import CATEGORICAL, LOGICAL_LEVELS, Kind, Value, label

# Whole columns are in view, or a part of each, or new rows.
Mode = Literal["fit", "partition", "predict"]
# Among the values of a statistic, None stands for one that is withheld because it would tell of a left-out row.
Statistic = Literal[
    "moments",
    "range",
    "quantiles",
    "powers",
    "distinct values",
    "levels",
    "levels in use",  # as positions among the levels
    "cells",
    "flooring",
    "row-by-row check",
]
WITHHELD = (
    "learnt from the whole column, as in R, and what it learnt would give back a row outside the subset. "
    "Select the rows before fitting, as in data[fit.rows], or write the numbers into the formula."
)
_SUMMARIES = ("moments", "powers", "range", "quantiles")


class Key(NamedTuple):
    """One statistic of one argument of an expression."""

    statistic: Statistic
    expression: str  # the node's key
    argument: int = 0


class Constant(NamedTuple):
    """A value from ``env``."""

    kind: Kind
    data: tuple[float, ...]
    levels: tuple[str, ...] = ()
    zone: str = ""

    @classmethod
    def of(cls, value: Value) -> "Constant":
        return cls(value.kind, tuple(value.data.astype(float).tolist()), value.levels, value.zone)

    def value(self) -> Value:
        data = np.array(self.data, int if self.kind in CATEGORICAL else float)
        return Value(data, self.kind, self.levels, per_row=False, zone=self.zone)


@dataclass(frozen=True)
class LevelUse:
    """For each learnt list of levels or values, marks on those that come from rows, and on those that may be shared."""

    found: dict[Key, np.ndarray]
    used: dict[Key, np.ndarray]

    @classmethod
    def of(cls, state: "TransformState", rows: np.ndarray | slice, in_subset: np.ndarray | slice) -> "LevelUse":
        """A level or a ranked value may be shared if one of the ``rows`` that the fit uses has it.

        No row can be predicted without a knot or an extreme, so for those any row ``in_subset`` is enough.
        """
        found, used = {}, {}
        for key, value in state.coded.items():
            # The declared levels of an ordered factor are a scale, which tells of no row unless a row has them.
            found[key] = value.occurring() if value.kind == "ordered" else np.ones(len(value.levels), bool)
            used[key] = value.occurring(rows)
        for key, column in state.columns.items():
            values, sharing = state.learnt.statistics[key], in_subset
            if key.statistic == "distinct values":
                values, sharing = values[0], rows
            found[key], used[key] = np.isin(values, column), np.isin(values, column[sharing])
        return cls(found, used)

    def __add__(self, other: "LevelUse") -> "LevelUse":
        return LevelUse(_either(self.found, other.found), _either(self.used, other.used))

    def left_out(self) -> dict[Key, tuple[int, ...]]:
        return {key: tuple(np.flatnonzero(self.found[key] & ~used).tolist()) for key, used in self.used.items()}


def _either(first: dict[Key, np.ndarray], second: dict[Key, np.ndarray]) -> dict[Key, np.ndarray]:
    return first | second | {key: first[key] | second[key] for key in first.keys() & second.keys()}


@dataclass(frozen=True)
class Learnt:
    """All that a fit's expressions learnt."""

    statistics: dict[Key, Any] = field(default_factory=dict)  # as JSON values
    constants: dict[str, Constant] = field(default_factory=dict)  # kept, so that a saved model needs no env for them
    zones: dict[str, str] = field(default_factory=dict)  # of the columns of dates
    categories: dict[str, Kind] = field(default_factory=dict)  # of categorical columns of numbers or truth values
    functions: list[str] = field(default_factory=list)  # the user's own, from env
    left_out: dict[Key, tuple[int, ...]] = field(default_factory=dict)  # the positions of the values to withhold
    self_named: list[str] = field(default_factory=list)  # the columns that have their own name as a level

    def copy(self) -> "Learnt":
        return Learnt(*(copy(getattr(self, part.name)) for part in fields(self)))

    def shareable(self, nodes: Iterable[Node]) -> "Learnt":
        """Return what some expressions use, without any level or value that only rows left out of the fit have.

        Such a level keeps its place, since codes and labels count it, and a new row that has it is refused.
        """
        parts = [part for node in nodes for part in node.walk()]
        expressions = {part.key for part in parts}
        names = {part.value for part in parts if part.kind == "name"}
        called = {part.value for part in parts if part.kind == "call"}
        constants = {name: constant for name, constant in self.constants.items() if name in names}
        stated = _stated_levels(parts, constants.values())
        return Learnt(
            {key: self._withheld(key, stated) for key in self.statistics if key.expression in expressions},
            constants,
            {name: zone for name, zone in self.zones.items() if name in names},
            {name: kind for name, kind in self.categories.items() if name in names},
            [name for name in self.functions if name in called],
            self_named=[name for name in self.self_named if name in names],
        )

    def noting_left_out(self, use: LevelUse, outside: int) -> "Learnt":
        """Return the same, knowing what to withhold, for a fit that has so many rows ``outside`` its subset.

        The sums of powers of a whole column, less those of the rows used, give back as many rows as there are sums.
        """
        left_out = use.left_out()
        for key, values in self.statistics.items():
            if key.statistic not in ("moments", "powers"):
                continue
            sums = 2 if key.statistic == "moments" else 2 * (len(values) - 1)
            if 0 < outside <= sums:
                left_out[key] = tuple(range(len(values)))
        return replace(self, left_out=left_out)

    def withheld_statistics(self) -> list[Key]:
        """Return the summaries of a column that are withheld, without which no row can be predicted."""
        return [key for key, values in self.statistics.items() if is_withheld(key, values)]

    def _withheld(self, key: Key, stated: set[str]) -> Any:
        if not (left_out := set(self.left_out.get(key, ()))):
            return self.statistics[key]
        if key.statistic == "distinct values":
            distinct, counts = self.statistics[key]
            return _without_ranked(distinct, counts, left_out)
        values = enumerate(self.statistics[key])
        if key.statistic in _SUMMARIES:
            return [None for _ in values]
        return [None if code in left_out and level not in stated else level for code, level in values]


def is_withheld(key: Key, values: Any) -> bool:
    return key.statistic in _SUMMARIES and None in values


def _without_ranked(distinct: list[float], counts: list[int], left_out: set[int]) -> list[list[Any]]:
    """Replace each run of withheld values by one None, with the run's count."""
    values, totals = list[float | None](), list[int]()
    for hidden, run in groupby(range(len(distinct)), left_out.__contains__):
        positions = list(run)
        if hidden:
            values.append(None)
            totals.append(sum(counts[position] for position in positions))
        else:
            values += [distinct[position] for position in positions]
            totals += [counts[position] for position in positions]
    return [values, totals]


def _stated_levels(parts: Iterable[Node], constants: Iterable[Constant]) -> set[str]:
    """Return the levels that a formula may name itself, as in ``relevel(g, "b")``."""
    stated = set(LOGICAL_LEVELS)
    for part in parts:
        if part.kind == "string":
            stated.add(part.value)
        elif part.kind == "number":
            stated |= {label(float(part.value)), label(-float(part.value))}
    return stated.union(*(constant.value().categories().present_levels() for constant in constants))


@dataclass(frozen=True)
class TransformState:
    """One frame's view of what is learnt."""

    learnt: Learnt = field(default_factory=Learnt)
    mode: Mode = "fit"
    coded: dict[Key, Value] = field(default_factory=dict)  # in a fit, the columns that were coded by learnt levels
    columns: dict[Key, np.ndarray] = field(default_factory=dict)  # and those whose own values were learnt
    repeats: np.ndarray | None = None  # how many rows each row of a frequency table stands for
