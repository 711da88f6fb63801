"""Evaluate a model's expressions on one frame, choose its usable rows, and hand them out in chunks."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regformula.design.bases import FUNCTIONS
from regformula.design.frame import EVERY, Frame
from regformula.design.matrix import Chunk, chunk_rows
from regformula.design.recipe import Variable
from regformula.errors import DataError
from regformula.expression.call import Memory, recode_known
from regformula.expression.evaluate import Scope, evaluate
from regformula.expression.text import check_spelling, check_words
from regformula.expression.tree import Node
from regformula.expression.value import CATEGORICAL, Value
from regformula.progress import progress

_HELD_BYTES = 2**27  # evaluated columns kept for later passes; the rest are evaluated again, span by span
_SPAN_CELLS = 2**22
_KIND_NAMES = {"number": "numbers", "logical": "True and False", "date": "dates", "text": "text"}


@dataclass(frozen=True)
class Roles:
    """The expressions to evaluate, by the part that each plays."""

    variables: tuple[Node, ...]
    response: Node | None = None
    offsets: tuple[Node, ...] = ()
    removed: tuple[Node, ...] = ()
    weights: Node | None = None
    subset: Node | None = None
    clusters: tuple[Node, ...] = ()

    @property
    def numeric(self) -> dict[Node, str]:
        """The expressions that must be numbers, with their names in messages."""
        named = [(self.response, "response"), (self.weights, "weights"), *((node, "offset") for node in self.offsets)]
        return {node: name for node, name in named if node is not None}

    @property
    def nodes(self) -> list[Node]:
        every = (self.subset, *self.numeric, *self.variables, *self.removed, *self.clusters)
        return [node for node in dict.fromkeys(every) if node is not None]


class Fault(NamedTuple):
    """Rows that would be used, but on which an expression has no usable value."""

    count_: int
    example: str


@dataclass(frozen=True)
class Reader:
    """Evaluates expressions on a frame. Columns named in ``expected`` are brought to the kind that the fit saw."""

    frame: Frame
    memory: Memory
    env: Mapping[str, Any]
    expected: Mapping[str, str]
    inputs: dict[str, str] = field(default_factory=dict)  # filled as columns are read

    def scope(self, rows: slice = EVERY) -> Scope:
        seen: dict[str, Value] = {}

        def read(name: str) -> Value:
            if name in seen:
                return seen[name]
            value = _conform(self.frame.read(name, rows), self.expected.get(name))
            self.inputs.setdefault(name, value.kind)
            if value.categorical:  # slow to read, and small to keep
                seen[name] = value
            return value

        columns = self.expected if self.memory.mode == "predict" else self.frame.names
        return Scope(columns, read, FUNCTIONS, self.env, self.memory)

    def numbers(self, node: Node, role: str) -> np.ndarray:
        """Evaluate one expression that must give a number for each row, or one for all."""
        value = evaluate(node, self.scope())
        _check_numeric(node, value, role)
        return np.broadcast_to(value.data.astype(float), len(self.frame.index))


def _conform(value: Value, kind: str | None) -> Value:
    if kind in (None, "missing", value.kind):
        return value
    if value.absent().all():
        empty = np.full(len(value.data), -1 if kind in CATEGORICAL else np.nan)
        return Value(empty, str(kind), origin=value.origin)
    if kind in ("factor", "ordered") or (kind == "text" and value.categorical):
        return replace(value.categories(), kind=str(kind))
    if {kind, value.kind} == {"number", "logical"} and np.isin(value.data[~value.absent()], (0, 1)).all():
        return replace(value, kind=str(kind))
    example = value.labels()[~value.absent()][0]
    raise DataError(
        f"column {value.origin!r} has {_KIND_NAMES.get(value.kind, 'categories')} such as {example!r}, where the "
        f"fit had {_KIND_NAMES[str(kind)]}. Convert it to match."
    )


class Rows:
    """The rows of one frame that a model can use, and why the others cannot be."""

    def __init__(self, reader: Reader, roles: Roles) -> None:
        self.reader, self.roles = reader, roles
        self.total = len(reader.frame.index)
        self.mask: np.ndarray | None = None  # None: every row
        self.held: dict[Node, Value] = {}
        self.kinds: dict[Node, Variable] = {}
        self.missing: Counter[str] = Counter()
        self.faults: dict[tuple[Node, str], Fault] = {}
        scope = reader.scope()

        if roles.subset is not None:
            subset = self._column(roles.subset, scope)
            if subset.kind not in ("logical", "missing"):
                raise DataError("subset must be True or False for each row, as in subset='x > 0' or a boolean array.")
            self._keep(subset.data == 1)
        candidates, self.outside = self.mask, self.total - self.count

        suspects: dict[tuple[Node, str], np.ndarray] = {}
        room = _HELD_BYTES
        numeric = roles.numeric
        wanted = {*numeric, *roles.variables}
        for node in dict.fromkeys((*numeric, *roles.variables, *roles.removed)):
            value = self._column(node, scope)
            if node in numeric:
                _check_numeric(node, value, numeric[node])
            if not _all_finite(value):
                incomplete = self._count_missing(node, value.absent(), scope, candidates)
                self._keep(~incomplete)
                if node in wanted:
                    suspects |= _suspects(node, value, incomplete)
            if node == roles.weights:
                suspects[node, "negative"], weightless = value.data < 0, value.data == 0
            if node in wanted:
                self.kinds[node] = Variable(node, value.kind, value.levels, value.contrast)
                room -= value.data.nbytes
                if room > 0 or value.kind not in ("number", "date", "matrix") or self._calls_own(node):
                    self.held[node] = value
        self.incomplete = self.total - self.outside - self.count
        if roles.weights is not None:
            self._keep(~weightless)
        self.clusters = [_cluster_labels(self._column(node, scope)) for node in roles.clusters]
        for node, value in zip(roles.clusters, self.clusters, strict=True):
            suspects[node, "unlabelled"] = value.absent()
        for (node, cause), bad in suspects.items():
            if (found := np.flatnonzero(bad if self.mask is None else bad & self.mask)).size:
                self.faults[node, cause] = Fault(found.size, self._describe(node, int(found[0])))

    @property
    def count(self) -> int:
        return self.total if self.mask is None else int(np.count_nonzero(self.mask))

    @cached_property
    def positions(self) -> np.ndarray | slice:
        """The rows used, ready to index a column."""
        return EVERY if self.mask is None else np.flatnonzero(self.mask)

    def _keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.mask = rows if self.mask is None else self.mask & rows

    def _column(self, node: Node, scope: Scope) -> Value:
        if not (value := evaluate(node, scope)).per_row:
            if node not in self.roles.offsets or value.data.size != 1:
                raise node.error(f"{node.text} must have one value per row ({self.total:,}), but uses no column.")
            return Value(np.full(self.total, value.data[0]), value.kind)
        return value

    def _calls_own(self, node: Node) -> bool:
        return any(part.kind == "call" and callable(self.reader.env.get(part.value)) for part in node.walk())

    def _count_missing(self, node: Node, absent: np.ndarray, scope: Scope, candidates: np.ndarray | None) -> np.ndarray:
        """Return the rows where a value is missing because an input is, or because the formula says NA."""
        causes = {name: absent & scope.read(name).absent() for name in node.names if name in scope.columns}
        explained = np.logical_or.reduce([np.zeros_like(absent), *causes.values()])
        if any(part.key in ("NA", "NaN", "np.nan") for part in node.walk()):
            causes[node.text], explained = absent & ~explained, absent
        for name, rows in causes.items():
            self.missing |= {name: int(np.count_nonzero(rows if candidates is None else rows & candidates))}
        return explained

    def _describe(self, node: Node, position: int) -> str:
        frame, row = self.reader.frame, slice(position, position + 1)
        inputs = [f"{name} = {frame.read(name, row).labels()[0]}" for name in node.names if name in frame.names]
        return f"row {frame.index[row].tolist()[0]!r}, where {', '.join(inputs[:4])}"

    def spans(self) -> list[tuple[int, int]]:
        """Divide the rows used into runs whose variables take little memory."""
        count, size = self.count, max(_SPAN_CELLS // max(len(self.kinds), 16), 8 * len(self.kinds))
        return [(start, min(start + size, count)) for start in range(0, count, size)]

    def chunk(
        self, variables: Mapping[Node, Variable], clusters: Sequence[Sequence[str]], start: int, stop: int
    ) -> Chunk:
        """Return the used rows from the ``start``-th to the ``stop``-th, factors coded as ``variables`` say."""
        within: np.ndarray | slice
        if isinstance(self.positions, slice):
            span, within = slice(start, stop), EVERY
        else:
            span = slice(int(self.positions[start]), int(self.positions[stop - 1]) + 1)
            within = self.positions[start:stop] - span.start
        scope = self.reader.scope(span) if len(self.held) < len(self.kinds) else None

        def fetch(node: Node) -> Value:
            if scope is not None and node not in self.held:
                return _cut(evaluate(node, scope), EVERY, within)
            return _cut(self.held[node], span, within)

        def number(node: Node | None) -> Any:
            return None if node is None else fetch(node).data.astype(float, copy=False)

        values = {node: _as_variable(fetch(node), variable) for node, variable in variables.items()}
        labels = [_cut(v, span, within).recoded(known).data for known, v in zip(clusters, self.clusters, strict=False)]
        offset = np.sum([number(node) for node in self.roles.offsets], axis=0) if self.roles.offsets else None
        return Chunk(stop - start, values, number(self.roles.response), offset, number(self.roles.weights), labels)

    def chunks(self, variables: Mapping[Node, Variable], width: int) -> Iterator[Chunk]:
        """Yield the rows used, in order, in chunks that suit a matrix with ``width`` columns."""
        for span in self.spans():
            yield from self.chunk(variables, (), *span).split(chunk_rows(width))

    def gather(
        self, compute: Callable[[Chunk], np.ndarray], variables: Mapping[Node, Variable], height: int, width: int
    ) -> np.ndarray:
        """Return ``height`` values for each row used, computed on chunks of a matrix with ``width`` columns."""
        out, start = np.empty((height, self.count)), 0
        with progress("computing", out.shape[1], "rows") as advance:
            for chunk in self.chunks(variables, width):
                out[:, start : (start := start + chunk.size)] = compute(chunk)
                advance(chunk.size)
        return out


def _cluster_labels(value: Value) -> Value:
    if value.kind == "text" and value.origin:
        check_spelling(value.origin, value.levels)
    return value.categories()


def _cut(value: Value, span: slice, within: np.ndarray | slice) -> Value:
    return Value(value.data[span][within], value.kind, value.levels)


def _as_variable(value: Value, variable: Variable) -> np.ndarray:
    if variable.kind != "factor":
        return value.data
    return recode_known(value.categories(), variable.levels, variable.node.text).data


def _all_finite(value: Value) -> bool:
    if value.categorical:
        return not value.data.size or value.data.min() >= 0
    return value.data.dtype.kind != "f" or bool(np.isfinite(value.data).all())


def _suspects(node: Node, value: Value, incomplete: np.ndarray) -> dict[tuple[Node, str], np.ndarray]:
    infinite = np.isinf(value.data)
    return {
        (node, "undefined"): value.absent() & ~incomplete,
        (node, "infinite"): infinite.any(axis=1) if infinite.ndim == 2 else infinite,
    }


def _check_numeric(node: Node, value: Value, role: str) -> None:
    if value.kind == "matrix":
        raise node.error(f"the {role} must be a single column.")
    if value.categorical and value.levels:
        if value.kind == "text" and value.origin:
            check_words(value.origin, value.levels, categories_allowed=False)
        level = value.levels[0]
        raise DataError(
            f"the {role} {node.text} holds text or categories such as {level!r}, where numbers are needed. Convert it "
            f"with pd.to_numeric, or mark one category with ({node.text} == {level!r})."
        )
