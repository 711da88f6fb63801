"""Choose the rows of one frame that a model can use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from regformula.data.evaluator import Evaluator, check_numeric
from regformula.data.frame import EVERY, Frame
from regformula.data.levels import locate, number_levels
from regformula.data.subset_levels import Matches, match_levels
from regformula.errors import DataError
from regformula.formula.evaluate import Namespace, evaluate
from regformula.formula.text_checks import check_spelling
from regformula.formula.tree import Node
from regformula.formula.value import Value

_HELD_BYTES = 2**27  # evaluated columns kept for later passes; the rest are evaluated again, span by span


@dataclass(frozen=True)
class Expressions:
    """The expressions to evaluate, by the part that each plays."""

    variables: tuple[Node, ...]
    response: Node | None = None
    offsets: tuple[Node, ...] = ()
    removed: tuple[Node, ...] = ()
    weights: Node | None = None
    subset: Node | None = None
    clusters: tuple[Node, ...] = ()
    binomial: bool = False  # whether the response may be categories
    failures: Node | None = None  # the response then counts the successes
    with_gaps: frozenset[Node] = frozenset()  # variables whose missing values cost no row
    absorbed: tuple[tuple[Node, ...], ...] = ()
    time: Node | None = None
    frequencies: bool = False  # whether each row stands for as many as its weight

    @property
    def absorbed_variables(self) -> list[Node]:
        return [node for effect in self.absorbed for node in effect]

    @property
    def numeric(self) -> dict[Node, str]:
        """The expressions that must be numbers, with their names in messages."""
        named = [(self.response, "response"), (self.failures, "response"), (self.weights, "weights")]
        named += [(node, "offset") for node in self.offsets]
        return {node: name for node, name in named if node is not None}

    @property
    def nodes(self) -> list[Node]:
        every = (self.subset, *self.numeric, *self.variables, *self.absorbed_variables, *self.removed, *self.clusters)
        return [node for node in dict.fromkeys((*every, self.time)) if node is not None]


class Fault(NamedTuple):
    """Rows that would be used, but on which an expression has no usable value."""

    rows: int
    example: str


Cause = Literal["undefined", "infinite", "negative", "miscounted", "unlabelled", "untimed"]
Faults = dict[tuple[Node, Cause], Fault]


class SelectedRows:
    """The rows of one frame that a model can use, and why the others cannot be."""

    def __init__(self, evaluator: Evaluator, expressions: Expressions) -> None:
        self.evaluator, self.expressions = evaluator, expressions
        self.total = len(evaluator.frame.index)
        self.mask: np.ndarray | None = None  # None: every row
        self.held: dict[Node, Value] = {}
        self.evaluated: dict[Node, Value] = {}  # those held, and the others without their rows
        self.missing: Counter[str] = Counter()
        self.no_response = self.singletons = 0
        self.effects: list[np.ndarray] = []  # each absorbed effect's codes, on the rows used
        self.matches: Matches = {}  # of the levels that the subset names
        self.gaps: dict[Node, np.ndarray] = {}  # where a variable that costs no row is missing, among all rows
        self._fills: dict[Node, list[tuple[np.ndarray, float]]] = {}
        self._suspects: dict[tuple[Node, Cause], np.ndarray] = {}  # rows with a bad value, used or not

        namespace = evaluator.namespace()
        self._drop_outside_subset(namespace)
        self.in_subset: np.ndarray | slice = EVERY if self.mask is None else self.mask
        self.outside = self.total - self.count
        self._drop_incomplete(namespace)
        self.incomplete = self.total - self.outside - self.count
        self._drop_weightless()
        self._clusters = [self._cluster_labels(node, namespace) for node in expressions.clusters]
        self._time = None if expressions.time is None else self._read_time(expressions.time, namespace)
        self.faults = self._faults()
        self._forget_columns()

    def _forget_columns(self) -> None:
        """Without a subset, only a column that was ranked is needed to tell what a saved model must withhold."""
        columns = self.evaluator.state.columns
        if self.expressions.subset is None:
            for key in [key for key in columns if key.statistic != "distinct values"]:
                del columns[key]

    def _drop_outside_subset(self, namespace: Namespace) -> None:
        if self.expressions.subset is None:
            return
        subset = self._column(self.expressions.subset, namespace)
        if subset.kind not in ("logical", "missing"):
            raise DataError("subset must be True or False for each row, as in subset='x > 0' or a boolean array.")
        self._keep(subset.data == 1)
        self.matches = match_levels(self.expressions.subset, namespace)

    def _drop_incomplete(self, namespace: Namespace) -> None:
        """Evaluate each expression once, and hold on to the values that there is room for."""
        expressions, in_subset, room = self.expressions, self.mask, _HELD_BYTES
        numeric = expressions.numeric
        wanted = dict.fromkeys((*numeric, *expressions.variables, *expressions.absorbed_variables))
        for node in wanted | dict.fromkeys(expressions.removed):
            value = self._column(node, namespace)
            outcomes = expressions.binomial and node == expressions.response and expressions.failures is None
            if node in numeric and not (outcomes and value.categorical):
                check_numeric(node, value, numeric[node])
            if not _all_finite(value):
                incomplete = self._count_missing(node, value.absent(), namespace, in_subset)
                if node in numeric or node not in expressions.with_gaps:
                    self._keep(~incomplete)
                else:
                    self.gaps[node] = incomplete
                if node in (expressions.response, expressions.failures):  # which are the first to cost rows
                    self.no_response = self.total - self.outside - self.count
                if node in wanted:
                    self._suspect_unusable(node, value, incomplete)
            if node in wanted:
                room -= value.data.nbytes
                if room > 0 or not self._may_evaluate_again(node, value):
                    self.held[node] = value
                self.evaluated[node] = value if node in self.held else _without_rows(value)

    @cached_property
    def kinds(self) -> dict[Node, Value]:
        """Each value without its rows. A fit needs these; a prediction does not."""
        return {node: _without_rows(value) for node, value in self.evaluated.items()}

    def _drop_weightless(self) -> None:
        if (node := self.expressions.weights) is not None:
            weights = self.held[node].data
            self._keep(weights != 0)
            self._suspect(node, "negative", weights < 0)
        if self.expressions.response is not None and self.expressions.failures is not None:
            successes, failures = self.held[self.expressions.response].data, self.held[self.expressions.failures].data
            self._keep((successes != 0) | (failures != 0))
            self._suspect(self.expressions.response, "miscounted", successes < 0)
            self._suspect(self.expressions.failures, "miscounted", failures < 0)

    def _cluster_labels(self, node: Node, namespace: Namespace) -> Value:
        value = self._column(node, namespace)
        if value.undeclared and value.origin:
            check_spelling(value.origin, value.levels)
        self._suspect(node, "unlabelled", value.absent())
        return value

    def _read_time(self, node: Node, namespace: Namespace) -> Value:
        value = self._column(node, namespace)
        if value.categorical and value.numbered:
            value = Value(np.array([*map(float, value.levels), np.nan])[value.data])
        if value.kind not in ("number", "date", "missing"):
            raise DataError(
                "time must hold numbers, dates or periods, so that distances can be measured. Convert text with "
                'pd.to_datetime, or write time="as.numeric(t)" to count the levels of an ordered categorical t.'
            )
        self._suspect(node, "untimed", ~np.isfinite(value.data))
        return value

    def _suspect_unusable(self, node: Node, value: Value, incomplete: np.ndarray) -> None:
        """Note the rows where a value is not finite though its inputs are present."""
        self._suspect(node, "undefined", value.absent() & ~incomplete)
        infinite = np.isinf(value.data)
        self._suspect(node, "infinite", infinite.any(axis=1) if infinite.ndim == 2 else infinite)

    def _suspect(self, node: Node, cause: Cause, rows: np.ndarray) -> None:
        if rows.any():
            self._suspects[node, cause] = rows

    def _faults(self) -> Faults:
        """A bad value matters only on a row that is still in use."""
        faults = {}
        for (node, cause), rows in self._suspects.items():
            found = np.flatnonzero(rows if self.mask is None else rows & self.mask)
            if found.size:
                shown = None if cause == "unlabelled" else node  # a missing label has no value to show
                faults[node, cause] = Fault(found.size, self.describe(shown, int(found[0])))
        self._suspects.clear()
        return faults

    @property
    def count(self) -> int:
        return self.total if self.mask is None else int(np.count_nonzero(self.mask))

    @cached_property
    def positions(self) -> np.ndarray | slice:
        """The rows used, ready to index a column."""
        return EVERY if self.mask is None else np.flatnonzero(self.mask)

    @property
    def repeats(self) -> np.ndarray | None:
        """How many rows each row used stands for, if the weights are frequencies."""
        repeats = self.evaluator.state.repeats
        return None if repeats is None else repeats[self.positions]

    @property
    def index(self) -> pd.Index:
        """The labels of the rows used."""
        return self.evaluator.frame.index[self.positions]

    def take(self, among: np.ndarray | slice = EVERY) -> Frame:
        """Return the frame of the rows used, or of some ``among`` them."""
        return self.evaluator.frame.take(np.arange(self.total)[self.positions][among])

    def number_effects(self) -> list[tuple[np.ndarray, pd.Index]]:
        """Return each absorbed effect's codes on the rows used, and the levels that they stand for."""
        effects = self.expressions.absorbed
        return [number_levels([self.held[node] for node in effect], self.positions) for effect in effects]

    def code_effects(self, known: Sequence[pd.Index]) -> None:
        """Code the absorbed effects by the levels of a fit, with -1 for any other."""
        numbered = zip(self.number_effects(), known, strict=True)
        self.effects = [locate(levels, fitted)[codes] for (codes, levels), fitted in numbered]

    def drop_singletons(self, leaving: np.ndarray) -> None:
        """Leave out the marked ones among the rows used."""
        if leaving.any():
            staying = np.zeros(self.total, bool)
            staying[self.positions] = ~leaving
            self._keep(staying)
            self.singletons, self.effects = int(leaving.sum()), [codes[~leaving] for codes in self.effects]
            for stale in ("positions", "clusters", "times"):
                vars(self).pop(stale, None)

    def _keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.mask = rows if self.mask is None else self.mask & rows

    def _column(self, node: Node, namespace: Namespace) -> Value:
        if not (value := evaluate(node, namespace)).per_row:
            if node not in self.expressions.offsets or value.data.size != 1:
                raise node.error(f"{node.text} must have one value per row ({self.total:,}), but uses no column.")
            return Value(np.full(self.total, value.data[0]), value.kind)
        return value

    @property
    def _weighing(self) -> tuple[Node | None, ...]:
        """The expressions that decide whether a row has any weight."""
        weights, response, failures = self.expressions.weights, self.expressions.response, self.expressions.failures
        return (weights,) if failures is None else (weights, response, failures)

    def _may_evaluate_again(self, node: Node, value: Value) -> bool:
        """Categories are slow to read and small to hold, and the user's function may need its whole column."""
        own = any(part.kind == "call" and callable(self.evaluator.env.get(part.value)) for part in node.walk())
        read_whole = node in self._weighing or node in self.expressions.absorbed_variables
        return value.kind in ("number", "date", "matrix") and not own and not read_whole

    def _count_missing(
        self, node: Node, absent: np.ndarray, namespace: Namespace, candidates: np.ndarray | None
    ) -> np.ndarray:
        """Return the rows where a value is missing because an input is, or because the formula says NA."""
        causes = {name: absent & namespace.read(name).absent() for name in node.names if name in namespace.columns}
        explained = np.logical_or.reduce([np.zeros_like(absent), *causes.values()])
        if node.mentions_na:
            causes[node.text], explained = absent & ~explained, absent
        for name, rows in causes.items():
            self.missing |= {name: int(np.count_nonzero(rows if candidates is None else rows & candidates))}
        return explained

    def describe(self, node: Node | None, position: int) -> str:
        """Name a row of the frame, with the inputs of any expression on it."""
        frame, row = self.evaluator.frame, slice(position, position + 1)
        label = f"row {frame.index[row].tolist()[0]!r}"
        if node is None:
            return label
        inputs = [f"{name} = {frame.read(name, row).labels()[0]}" for name in node.names if name in frame.names]
        return f"{label}, where {', '.join(inputs[:4])}"

    def values(self, start: int, stop: int) -> Callable[[Node], Value]:
        """Return a function that gives an expression's value on the ``start``-th to the ``stop``-th row used."""
        span, within = self._span(start, stop)
        namespace = self.evaluator.namespace(span) if len(self.held) < len(self.evaluated) else None

        def value_of(node: Node) -> Value:
            if namespace is not None and node not in self.held:
                value = _cut(evaluate(node, namespace), EVERY, within)
            else:
                value = _cut(self.held[node], span, within)
            for marked, number in self._fills.get(node, ()):
                value = Value(np.where(marked[start:stop], number, value.data))
            return value

        return value_of

    def fill(self, node: Node, marked: np.ndarray, number: float) -> None:
        """Make ``values`` give a number in place of an expression's own, on the marked ones among the rows used."""
        self._fills.setdefault(node, []).append((marked, number))

    @cached_property
    def clusters(self) -> list[tuple[np.ndarray, pd.Index]]:
        """Each set of clusters' codes on the rows used, and the labels that they stand for."""
        return [number_levels([labels], self.positions) for labels in self._clusters]

    @cached_property
    def times(self) -> Value:
        """The time of each row used."""
        assert self._time is not None
        return replace(self._time, data=self._time.data[self.positions].astype(float, copy=False), exact=None)

    def _span(self, start: int, stop: int) -> tuple[slice, np.ndarray | slice]:
        """Return the run of the frame that holds some of the rows used, and their places within it."""
        if isinstance(self.positions, slice):
            return slice(start, stop), EVERY
        span = slice(int(self.positions[start]), int(self.positions[stop - 1]) + 1)
        return span, self.positions[start:stop] - span.start


def _without_rows(value: Value) -> Value:
    return replace(value, data=np.empty(0, value.data.dtype))


def _cut(value: Value, span: slice, within: np.ndarray | slice) -> Value:
    return Value(value.data[span][within], value.kind, value.levels)


def _all_finite(value: Value) -> bool:
    if value.categorical:
        return not value.data.size or value.data.min() >= 0
    return value.data.dtype.kind != "f" or bool(np.isfinite(value.data).all())
