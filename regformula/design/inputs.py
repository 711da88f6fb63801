"""The values at which a model's inputs are set for a mean or a slope: all levels, the mean, or the user's own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from regformula.data.frame import as_frame
from regformula.data.rows import SelectedRows
from regformula.design.coding import Variable
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame, reduce_selections
from regformula.design.predictors import how_used
from regformula.design.scenario import used_column
from regformula.errors import DataError, FormulaError, listing, suggestion
from regformula.formula.evaluate import evaluate
from regformula.formula.functions.registry import function_of
from regformula.formula.tree import Node, column_node
from regformula.formula.value import CATEGORICAL, LOGICAL_LEVELS, Value, merge_levels
from regformula.formula.zones import clock_readings

Names = str | Sequence[str] | None


class Setting(NamedTuple):
    """The values of one input: a column, or a factor that the formula makes of columns, such as ``cut(x, 3)``."""

    node: Node
    values: Value
    source: Literal["levels", "mean", "given"]

    @property
    def name(self) -> str:
        return input_name(self.node)

    @property
    def size(self) -> int:
        return len(self.values.data)

    def keys(self) -> list[Any]:
        """Return the values as the user's data have them."""
        values = self.values
        if values.kind == "date":
            return clock_readings(values.data, values.zone)
        if values.categorical:
            return ["NA" if level is None else level for level in values.labels()]
        keys = values.widened().data.tolist()
        return ["NA" if key != key else bool(key) for key in keys] if values.kind == "logical" else keys


def input_name(node: Node) -> str:
    return node.value if node.kind == "name" else node.text


class _Summary(NamedTuple):
    """What one column showed on some rows. Summaries add, so partitions need not meet."""

    distinct: Value  # all its values if it is a factor; otherwise enough of them to show that there are more than two
    total: float
    present: float  # the rows behind ``total``
    low: float = np.nan
    high: float = np.nan

    def plus(self, other: "_Summary") -> "_Summary":
        first, second = self.distinct, other.distinct
        if first.categorical:
            levels = merge_levels(first.levels, second.levels, first.numbered)
            first, second = first.recoded(levels), second.recoded(levels)
        distinct = replace(first, data=np.union1d(first.data, second.data))
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return _Summary(distinct, self.total + other.total, self.present + other.present, low, high)


def _summarise(value: Value, factor: bool, weights: np.ndarray | None) -> _Summary:
    if value.categorical:
        return _Summary(replace(value, data=np.sort(pd.unique(value.data))), 0.0, 0)
    if factor:
        data = pd.unique(value.data if value.exact is None else np.array(value.exact[~value.absent()].tolist()))
        return _Summary(replace(value, data=np.sort(data), exact=None).widened(), 0.0, 0)
    data = value.data
    if not np.isfinite(total := data.sum(dtype=float)):
        known = np.isfinite(data)
        data, weights = data[known], None if weights is None else weights[known]
        total = data.sum(dtype=float)
    present: float = data.size
    if weights is not None:
        total, present = data @ weights, float(weights.sum())
    distinct = np.unique(data[:50])
    if distinct.size <= 2:
        distinct = np.sort(pd.unique(data)[:3])
    ends = (float(data.min()), float(data.max())) if data.size else ()
    return _Summary(replace(value, data=distinct, exact=None), float(total), present, *ends)


@dataclass(frozen=True)
class Inputs:
    """The inputs of a fit. The rows, which a loaded model lacks, are read only for what the design does not know."""

    design: Design
    model_frame: ModelFrame | None
    purpose: str

    @cached_property
    def readers(self) -> dict[Node, list[Variable]]:
        """The variables that read each column. A column that is only in an offset is not among them."""
        used = {node for term in self.design.formula.terms for node in term}
        readers: dict[Node, list[Variable]] = {}
        for node, variable in self.design.variables.items():
            for column in self.columns_of([node] if node in used else []):
                readers.setdefault(column, []).append(variable)
        return readers

    def columns_of(self, nodes: Iterable[Node]) -> list[Node]:
        names = dict.fromkeys(name for node in nodes for name in node.names)
        return [column_node(name) for name in names if name in self.design.inputs]

    @cached_property
    def factors(self) -> set[Node]:
        """The inputs that have levels."""
        columns = map(column_node, self.design.predictors)
        return {*filter(self._is_factor, columns), *self._made_factors.values()}

    def _is_factor(self, column: Node) -> bool:
        kind = self.design.inputs[column.value]
        variables = (*self.readers.get(column, ()), *self.design.sources)
        if any(variable.node == column and variable.kind == "factor" for variable in variables):
            return True
        nodes = [variable.node for variable in variables]
        return kind in (*CATEGORICAL, "logical") or how_used(column.value, nodes)[0]

    @cached_property
    def _made_factors(self) -> dict[Node, Node]:
        """For each numeric column that enters only through one factor, as in ``cut(x, 3)``, that factor."""
        made = {}
        for column, (variable, *_) in self.readers.items():
            alone = (len(self.readers[c]) == 1 and not self._is_factor(c) for c in self.columns_of([variable.node]))
            if variable.kind == "factor" and all(alone):
                made[column] = variable.node
        return made

    def nodes(self, given: Iterable[Node] = ()) -> list[Node]:
        """Return the inputs in the formula's order. A factor made of columns gives way to them if one is ``given``."""
        undone = {self._made_factors.get(node) for node in given}
        made = {column: factor for column, factor in self._made_factors.items() if factor not in undone}
        return list(dict.fromkeys(made.get(column, column) for column in self.readers))

    def find(self, name: Any) -> Node:
        """Return the column that a user means by its name or by a variable such as ``log(x)``, or a made factor."""
        name, design = str(name), self.design
        if name in design.predictors:
            return column_node(name)
        for node in design.variables:
            if node.text.replace(" ", "") == name.replace(" ", ""):
                if node in self._made_factors.values():
                    return node
                if len(columns := self.columns_of([node])) == 1:
                    return columns[0]
        known = listing(map(repr, design.predictors)) or "none"
        if name in design.formula.response.names:
            raise FormulaError(f"{name!r} is the response. {self.purpose} takes the model's predictors: {known}.")
        hint = suggestion(name, design.predictors) or f" It reads {known}."
        if any(mark in name for mark in ":*+|,"):
            hint = f" For several, pass a list. It reads {known}."
        raise FormulaError(f"the model has no predictor named {name!r}.{hint}")

    def find_all(self, names: Names, given: Mapping[Node, Setting]) -> list[Node]:
        """Return the inputs that a user names, in order."""
        listed = [] if names is None else list(names) if pd.api.types.is_list_like(names) else [names]
        inputs = self.nodes(given)
        found = [node if node in inputs else self._made_factors.get(node, node) for node in map(self.find, listed)]
        if repeated := [node for node, count in Counter(found).items() if count > 1]:
            raise FormulaError(f"{input_name(repeated[0])!r} is named twice. Name each predictor once.")
        return found

    def read_at(self, at: Mapping[str, Any] | None) -> dict[Node, Setting]:
        """Read the user's values for some inputs."""
        if at is not None and not isinstance(at, Mapping):
            raise TypeError(f'at must map names to values, as in at={{"x": [1, 2]}}, not be a {type(at).__name__}.')
        given = {}
        for name, values in (at or {}).items():
            node = self.find(name)
            if node.kind == "name" and node not in self.factors and str(name) not in (node.value, node.text):
                raise FormulaError(f"at= takes values of the column {node.value!r}, not of {name}.")
            given[node] = self._given(node, values)
        return given

    def _given(self, node: Node, values: Any) -> Setting:
        name = input_name(node)
        namespace = self.design.evaluator(as_frame({name: values})).namespace()
        value = evaluate(node, namespace).widened() if node.kind == "name" else namespace.read(name)
        if not len(value.data) or value.absent().any() or np.isinf(value.data).any():
            raise DataError(f"at= needs one or more values for {name!r}, with none missing or infinite.")
        value = value.take(np.sort(np.unique(value.data, return_index=True)[1]))
        if node in self.factors and (known := self._known_levels(node)):
            for level in value.labels():
                if level not in known:
                    raise DataError(f"{name} has no level {level!r} in the fit. It has {listing(map(repr, known))}.")
        return Setting(node, value, "given")

    def _known_levels(self, node: Node) -> list[str]:
        if self.model_frame is None and self._levels_in_design(node) is None:
            return []
        return self.settings([node])[node].values.labels().tolist()

    def settings(self, nodes: Iterable[Node]) -> dict[Node, Setting]:
        """Return each factor's levels and each number's mean. As in emmeans, a number with two values keeps both."""
        nodes, known = list(nodes), self._settings
        unread = []
        for node in nodes:
            if node not in known and (levels := self._levels_in_design(node)) is not None:
                known[node] = Setting(node, levels, "levels")
            elif node not in known:
                unread.append(node)
        known |= {
            node: self._from_summary(node, found) for node, found in self._summaries(unread, self.factors).items()
        }
        return {node: known[node] for node in nodes}

    @cached_property
    def _settings(self) -> dict[Node, Setting]:
        return {}

    def _levels_in_design(self, node: Node) -> Value | None:
        """Return the levels of an input where a variable shows them: its own, or for a loaded model ``factor(x)``."""
        own = self.design.variables.get(node)
        factors = (each for each in self.readers.get(node, ()) if each.kind == "factor")
        recoded = [each for each in factors if _keeps_labels(each.node, node)]
        if own is not None and own.kind == "factor":
            levels = own.levels
        elif self.model_frame is None and recoded and self.design.inputs[node.value] != "date":
            levels = recoded[0].levels
        else:
            return None
        kind = self.design.inputs[node.value] if node.kind == "name" else "factor"
        if kind == "logical" or (levels == LOGICAL_LEVELS and node.kind != "name"):
            return Value(np.array([False, True]), "logical")
        if kind == "number":
            return self._in_order(node, Value(np.sort(pd.to_numeric(list(levels)))))
        if kind == "text":
            levels = tuple(sorted(levels))
        return self._in_order(node, Value(np.arange(len(levels)), kind, levels))

    def ranges(self, columns: list[Node]) -> dict[Node, float]:
        """Return the range of each of some numeric columns; for a constant one, its size."""
        summaries = self._summaries(columns, set())
        return {column: found.high - found.low or abs(found.high) or 1.0 for column, found in summaries.items()}

    def every_value(self, node: Node) -> Setting:
        """Return an input's levels, taking any number for a factor."""
        if node in self.factors:
            return self.settings([node])[node]
        return Setting(node, self._summaries([node], {node})[node].distinct, "levels")

    def _summaries(self, nodes: list[Node], factors: set[Node]) -> dict[Node, _Summary]:
        if not nodes:
            return {}
        if self.model_frame is None:
            example = ", ".join(f"{input_name(node)!r}: ..." for node in nodes[:3])
            raise DataError(
                f"{self.purpose} needs the values of {listing(map(input_name, nodes))}, and a saved model holds no "
                f"data. Give them, as in at={{{example}}}, or fit the formula again."
            )

        chunker, counting = self.model_frame.chunker, self.model_frame.spec.counting

        def summarise(selections: list[SelectedRows]) -> dict[Node, _Summary]:
            (rows,) = selections
            weights = chunker.weights(rows) if counting else None
            return {node: _summarise(used_column(rows, node), node in factors, weights) for node in nodes}

        return reduce_selections([self.model_frame], summarise, lambda a, b: {n: a[n].plus(b[n]) for n in a})

    def _from_summary(self, node: Node, summary: _Summary) -> Setting:
        distinct = summary.distinct
        if node in self.factors or distinct.data.size == 2:
            gaps_last = distinct.take(np.argsort(distinct.absent(), kind="stable"))
            return Setting(node, self._in_order(node, gaps_last), "levels")
        mean = summary.total / summary.present if summary.present else np.nan
        return Setting(node, replace(distinct, data=np.array([mean])), "mean")

    def _in_order(self, node: Node, levels: Value) -> Value:
        """Follow an order that the formula gives, as in ``factor(x, levels = ...)``."""
        places = {level: place for place, level in enumerate(levels.labels())}
        for variable in self.readers.get(node, ()):
            if set(variable.levels) == places.keys():
                return levels.take(np.array([places[level] for level in variable.levels]))
        return levels


def _keeps_labels(variable: Node, column: Node) -> bool:
    """Tell whether a variable is the column under calls that only choose its order or its coding."""
    while (function := function_of(variable)) and function.only_recodes:
        renames = variable.value in ("factor", "ordered") and len(variable.args) > 1 + ("levels" in variable.keywords)
        if renames:
            return False
        variable = variable.args[0]
    return variable == column
