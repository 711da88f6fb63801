"""Rows of a model as numbers, a cache-sized chunk at a time, so that the whole matrix is never needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from regformula.data.levels import locate
from regformula.data.rows import SelectedRows
from regformula.design.coding import Block, Coding, Variable, block_columns, block_width, is_lone_factor
from regformula.formula.call import recode_known
from regformula.formula.tree import Node
from regformula.formula.value import Value
from regformula.progress import progress

_CHUNK_CELLS = 2**19
_MOST_CELLS = 2**25
_SPAN_CELLS = 2**22


def chunk_rows(width: int) -> int:
    """Rows per chunk: what fits the cache, but for a wide matrix enough to outweigh merging two factors."""
    width = max(width, 4)
    return max(_CHUNK_CELLS // width, min(8 * width, _MOST_CELLS // width))


@dataclass(frozen=True)
class Chunk:
    """Some complete rows. ``values`` holds each variable's numbers, or a factor's codes."""

    size: int
    values: dict[Node, np.ndarray]
    response: np.ndarray | None
    offset: np.ndarray | None
    weights: np.ndarray | None
    clusters: list[np.ndarray]
    trials: np.ndarray | None = None  # behind a share of successes; the weights include them
    effects: list[np.ndarray] = field(default_factory=list)  # the codes of each absorbed effect
    times: np.ndarray | None = None
    repeats: np.ndarray | None = None  # the rows that each stands for, in a frequency table; the weights include them

    @property
    def observed(self) -> np.ndarray:
        """The response, which the rows of a fit have and new rows lack."""
        assert self.response is not None
        return self.response

    @property
    def y(self) -> np.ndarray:
        """The response less the offset."""
        return self.observed if self.offset is None else self.observed - self.offset

    @property
    def row_weights(self) -> np.ndarray:
        """The weights, or ones if there are none."""
        return np.ones(self.size) if self.weights is None else self.weights

    def split(self, size: int) -> Iterator["Chunk"]:
        if self.size <= size:
            yield self
            return
        for start in range(0, self.size, size):
            yield self.take(slice(start, start + size))

    def take(self, rows: slice | np.ndarray) -> "Chunk":
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else rows.size
        return _rowwise(lambda array: array[rows], size, self)

    def without_one(self, row: int) -> "Chunk":
        """Return the chunk less a row, or less one of the rows that it stands for."""
        if self.repeats is None or self.repeats[row] == 1:
            return self.take(np.delete(np.arange(self.size), row))
        repeats = self.repeats - (np.arange(self.size) == row)
        return replace(self, repeats=repeats, weights=self.row_weights * repeats / self.repeats)

    def per_row(self, squares: np.ndarray) -> np.ndarray:
        """Share some squares, such as leverages, among the rows that each row of a frequency table stands for."""
        return squares if self.repeats is None else squares / self.repeats

    def root_per_row(self, values: np.ndarray) -> np.ndarray:
        """Do the same for values that carry the root of the weight, such as Pearson's residuals."""
        return values if self.repeats is None else values / np.sqrt(self.repeats)

    @staticmethod
    def joined(parts: Sequence["Chunk"]) -> "Chunk":
        return _rowwise(lambda *arrays: np.concatenate(arrays), sum(part.size for part in parts), *parts)

    def weigh(self, columns: np.ndarray) -> np.ndarray:
        """Multiply each row of the data by the root of its weight."""
        return columns if self.weights is None else columns * np.sqrt(self.weights)

    def columns(self, blocks: Sequence[Block], spare: int = 0) -> np.ndarray:
        """Return the model matrix, transposed so that each column is contiguous, with ``spare`` rows to fill."""
        widths = list(map(block_width, blocks))
        out, start = np.empty((sum(widths) + spare, self.size)), 0
        for block, width in zip(blocks, widths, strict=True):
            out[start : start + width] = self._product(block)
            start += width
        return out

    def sparse_columns(self, blocks: Sequence[Block], wide: int) -> sparse.csc_array:
        """Return ``columns`` with one entry a row for the lone factor that is block number ``wide``."""
        (coding,), spans = blocks[wide], block_columns(blocks)
        start, width = spans[wide].start, spans[-1].stop
        dense = self.columns([*blocks[:wide], *blocks[wide + 1 :]], spare=1)
        column = coding.by_level(np.arange(1, coding.width + 1))[self.values[coding.variable.node]]  # 0: the baseline
        places = np.empty(dense.shape[::-1], np.int32)
        places[:, :-1] = np.r_[:start, spans[wide].stop : width]
        dense[-1], places[:, -1] = column > 0, start + np.maximum(column - 1, 0)
        return sparse.csc_array(
            (dense.T.ravel(), places.ravel(), np.arange(self.size + 1) * len(dense)), (width, self.size)
        )

    def combine(self, blocks: Sequence[Block], coefficients: np.ndarray) -> np.ndarray:
        """Return the matrix times ``coefficients``. A factor's columns are looked up, not built."""
        total, start = np.zeros(self.size), 0
        for block in blocks:
            share = coefficients[start : (start := start + block_width(block))]
            if is_lone_factor(block):
                total += block[0].by_level(share)[self.values[block[0].variable.node]]
            elif share.size == 1:
                total += share * self._product(block)[0]
            else:
                total += share @ self._product(block)
        return total

    def _product(self, block: Block) -> np.ndarray:
        if not block:
            return np.ones((1, 1))
        columns = self.coded(block[0])
        for coding in block[1:]:
            columns = np.multiply(self.coded(coding)[:, None], columns[None], dtype=float).reshape(-1, self.size)
        return columns

    def coded(self, coding: Coding) -> np.ndarray:
        """Return one variable's columns, transposed."""
        data = self.values[coding.variable.node]
        if coding.variable.kind != "factor":
            return data.T if data.ndim == 2 else data[None]
        if not coding.indicators:
            return np.take(coding.table().T, data, axis=1)
        levels = np.arange(coding.width, dtype=data.dtype)
        if not coding.full:
            levels[coding.baseline :] += 1
        return levels[:, None] == data


def _rowwise(function: Callable[..., np.ndarray], size: int, *chunks: Chunk) -> Chunk:
    """Return the chunk in which each array is a function of the same array of each of some chunks."""

    def apply(*parts: Any) -> Any:
        first = parts[0]
        if isinstance(first, dict):
            return {key: function(*(part[key] for part in parts)) for key in first}
        if isinstance(first, list):
            return list(map(function, *parts))
        return function(*parts) if isinstance(first, np.ndarray) else first

    arrays = {name: apply(*(vars(chunk)[name] for chunk in chunks)) for name in vars(chunks[0])}
    arrays["size"] = size
    return Chunk(**arrays)


@dataclass(frozen=True)
class Chunker:
    """Cuts the selected rows of a frame into chunks, with factors coded by the levels of the whole data."""

    variables: Mapping[Node, Variable]
    clusters: Sequence[pd.Index] = ()  # the labels of each set
    outcomes: tuple[str, ...] = ()  # the failure and the success, for a response of categories
    transforms: Sequence[Callable[[Chunk], Chunk]] = ()

    def chunks(self, rows: SelectedRows, width: int, span: int | None = None) -> Iterator[Chunk]:
        """Yield the rows in order, in chunks that suit a matrix with ``width`` columns.

        Variables are fetched ``span`` rows at a time.
        """
        count, span = rows.count, span or span_rows(rows)
        for start in range(0, count, span):
            for chunk in self._fetch(rows, start, min(start + span, count)).split(chunk_rows(width)):
                yield self._transformed(chunk)

    def chunk(self, rows: SelectedRows, start: int, stop: int) -> Chunk:
        """Return the ``start``-th to the ``stop``-th row as one chunk."""
        return self._transformed(self._fetch(rows, start, stop))

    def gather(self, rows: SelectedRows, compute: Callable[[Chunk], np.ndarray], height: int, width: int) -> np.ndarray:
        """Return ``height`` values for each row, computed on chunks of a matrix with ``width`` columns."""
        out, start = np.empty((height, rows.count)), 0
        with progress("computing", out.shape[1], "rows") as advance:
            for chunk in self.chunks(rows, width):
                out[:, start : start + chunk.size] = compute(chunk)
                start += chunk.size
                advance(chunk.size)
        return out

    def weights(self, rows: SelectedRows) -> np.ndarray | None:
        """Return the weight of every row used, with any trials, or None if there are none."""
        if rows.expressions.weights is None and rows.expressions.failures is None:
            return None
        return replace(self, variables={}, clusters=()).gather(rows, lambda chunk: chunk.row_weights, 1, 1)[0]

    def _transformed(self, chunk: Chunk) -> Chunk:
        for transform in self.transforms:
            chunk = transform(chunk)
        return chunk

    def _fetch(self, rows: SelectedRows, start: int, stop: int) -> Chunk:
        value_of, expressions = rows.values(start, stop), rows.expressions

        def numbers(node: Node) -> np.ndarray:
            value = value_of(node)
            return (value.recoded(self.outcomes) if value.categorical else value).data.astype(float, copy=False)

        labels = zip(self.clusters, rows.clusters if self.clusters else (), strict=True)
        chunk = Chunk(
            size=stop - start,
            values={node: _as_variable(value_of(node), variable) for node, variable in self.variables.items()},
            response=None if expressions.response is None else numbers(expressions.response),
            offset=np.sum(list(map(numbers, expressions.offsets)), axis=0) if expressions.offsets else None,
            weights=None if expressions.weights is None else numbers(expressions.weights),
            clusters=[locate(own, known)[codes[start:stop]] for known, (codes, own) in labels],
            effects=[codes[start:stop] for codes in rows.effects],
            times=None if expressions.time is None else rows.times.data[start:stop],
        )
        if expressions.frequencies:
            chunk = replace(chunk, repeats=chunk.weights)
        return chunk if expressions.failures is None else _as_shares(chunk, numbers(expressions.failures))


def _as_shares(chunk: Chunk, failures: np.ndarray) -> Chunk:
    """Turn counts of successes and failures into shares, weighted by the trials."""
    trials = chunk.observed + failures
    weights = trials if chunk.weights is None else trials * chunk.weights
    return replace(chunk, response=chunk.observed / trials, weights=weights, trials=trials)


def span_rows(rows: SelectedRows) -> int:
    """Return the number of rows whose variables take little memory."""
    return max(_SPAN_CELLS // max(len(rows.evaluated), 16), 8 * len(rows.evaluated))


def _as_variable(value: Value, variable: Variable) -> np.ndarray:
    if variable.kind != "factor":
        return value.data
    return recode_known(value.categories(), variable.levels, variable.node.text).data
