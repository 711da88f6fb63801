"""The rows that a fit uses, in memory or across partitions, behind one way to pass over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from regformula.data.frame import Frame
from regformula.data.frequencies import count_exceptions
from regformula.data.partitions import Partitions, merge_all, reduce_partitions
from regformula.data.row_summary import RowCounts, RowSummary, check_counts, check_faults, summarise_rows
from regformula.data.rows import Expressions, SelectedRows
from regformula.data.selector import RowSelector, learn_partitions, used_entries
from regformula.data.specification import Specification
from regformula.data.subset_levels import check_matches
from regformula.design.absorbed import Cells, absorb, check_effects
from regformula.design.chunks import Chunk, Chunker, chunk_rows, span_rows
from regformula.design.design import Design
from regformula.design.variables import model_variable, response_outcomes
from regformula.errors import DataError
from regformula.formula.learnt import Learnt
from regformula.formula.tree import Node
from regformula.numerics.absorption import Absorption
from regformula.progress import progress

T = TypeVar("T")


@dataclass(frozen=True)
class ModelFrame:
    """The rows of a fit. Partitions are read again on each pass; rows in memory are selected once."""

    spec: Specification
    design: Design
    counts: RowCounts
    single_precision: set[Node]  # the variables that were stored with fewer digits
    selector: RowSelector
    chunker: Chunker
    rows: SelectedRows | None
    held: Chunk | None = None  # rows that ``reduce`` need not fetch again
    absorption: Absorption | None = None

    def transformed(self, transform: Callable[[Chunk], Chunk]) -> "ModelFrame":
        """Return the same rows, with each chunk given other values, another response or other weights."""
        chunker = replace(self.chunker, transforms=(*self.chunker.transforms, transform))
        return replace(self, chunker=chunker, held=None)

    def thinned(self, stride: int) -> "ModelFrame":
        """Return one row in every ``stride``, held in memory for many calls of ``reduce``."""

        def thin(chunk: Chunk) -> list[Chunk]:
            return [chunk if stride == 1 else Chunk.joined([chunk.take(slice(None, None, stride))])]  # a copy

        parts = self.reduce(thin, add, 4)
        return self.holding(parts[0] if len(parts) == 1 else Chunk.joined(parts))

    def holding(self, chunk: Chunk) -> "ModelFrame":
        """Return the same model on the rows of a chunk, for ``reduce`` alone."""
        repeated = 0 if chunk.repeats is None else int(chunk.repeats.sum()) - chunk.size
        return replace(self, held=chunk, counts=replace(self.counts, used=chunk.size, repeated=repeated))

    def on(self, frame: Frame) -> "ModelFrame":
        """Return the same model on some rows of its table, with the levels and statistics of the whole."""
        rows = self.selector.rows(frame)
        repeated = 0 if rows.repeats is None else int(rows.repeats.sum()) - rows.count
        counts = RowCounts(rows.count, repeated=repeated)
        return replace(self, spec=self.spec.on(frame), counts=counts, rows=rows, held=None)

    def in_memory(self, purpose: str) -> SelectedRows:
        if self.rows is None:
            raise DataError(f"{purpose} needs the rows in memory. Fit on data.compute(), or on a sample of the rows.")
        return self.rows

    def index(self, purpose: str) -> pd.Index:
        return self.in_memory(purpose).index

    def whole(self, purpose: str) -> Chunk:
        """Return all rows as one chunk."""
        return self.chunker.chunk(self.in_memory(purpose), 0, self.counts.used)

    def chunks(self, width: int, purpose: str) -> Iterator[Chunk]:
        """Yield the rows in order, in chunks that suit a matrix with ``width`` columns."""
        return self.chunker.chunks(self.in_memory(purpose), width)

    def reduce(self, compute: Callable[[Chunk], T], merge: Callable[[T, T], T], width: int) -> T:
        """Compute on each chunk of a matrix with ``width`` columns, and merge the results."""
        if self.held is not None:
            return merge_all(map(compute, self.held.split(chunk_rows(width))), merge)
        return reduce_together([self], compute, merge, width)

    def gather(self, compute: Callable[[Chunk], np.ndarray], height: int, width: int, purpose: str) -> np.ndarray:
        """Return ``height`` values for each row."""
        return self.chunker.gather(self.in_memory(purpose), compute, height, width)

    def series(self, compute: Callable[[Chunk], np.ndarray], name: str) -> Any:
        """Return one value for each row, on the data's index: lazily, if the data are a Dask frame."""
        chunker, width = self.chunker, self.design.working_width

        def on_rows(rows: SelectedRows) -> pd.Series:
            return pd.Series(chunker.gather(rows, compute, 1, width)[0], rows.index, name=name, copy=False)

        return self.per_frame(on_rows, (name, "f8"))

    def used(self) -> Any:
        """Mark the rows of the data that the fit uses."""
        return self.per_frame(_used, ("rows", "bool"))

    def per_frame(self, compute: Callable[[SelectedRows], Any], meta: Any) -> Any:
        """Compute a Series or a frame from the rows; ``meta`` tells Dask its columns."""
        source, selector = self.spec.source, self.selector
        if isinstance(source, Partitions):
            return source.map(selector.names, lambda frame: compute(selector.rows(frame)), meta)
        return compute(self.in_memory("this"))


def _used(rows: SelectedRows) -> pd.Series:
    return pd.Series(True if rows.mask is None else rows.mask.copy(), rows.evaluator.frame.index, bool, "rows")


def build_model_frame(spec: Specification, single_levels: bool = False) -> ModelFrame:
    """Evaluate a specification on its data, refusing anything that would give another model than the user meant."""
    (expressions, learnt), dot_columns = _with_frequencies(spec), spec.formula.dot_columns
    selector, rows = _select(spec, expressions, learnt)
    found = _summarise(spec, selector, rows)
    check_matches(found.matches)
    check_faults(found.faults, fitting=True)
    check_counts(found.counts, spec.missing)
    selector, absorption = replace(selector, expected=found.inputs), None
    if spec.formula.absorbed:
        check_effects(spec.formula, found.kinds)
        cells, singletons, absorption = absorb(_cells(spec, selector, rows))
        selector = replace(selector, absorbed_levels=tuple(cells.levels))
        if rows is not None:
            rows.drop_singletons(singletons)
            rows.effects = cells.codes
        if singletons.any():
            found = _summarise(spec, selector, rows)
    variables = {
        node: model_variable(found, node, node.kind == "name" and node.value in dot_columns, single_levels)
        for node in expressions.variables
    }
    outcomes = response_outcomes(found, expressions)
    return ModelFrame(
        spec=spec,
        design=Design(
            spec.formula,
            variables,
            found.inputs,
            selector.learnt.noting_left_out(found.level_use, found.counts.outside),
            spec.weights,
            selector.env,
            outcomes=outcomes,
            absorbed_levels=selector.absorbed_levels,
        ),
        counts=found.counts,
        single_precision={node for node, value in found.kinds.items() if value.single_precision},
        selector=selector,
        chunker=Chunker(variables, found.clusters, outcomes=outcomes),
        rows=rows,
        absorption=absorption,
    )


def _select(spec: Specification, expressions: Expressions, learnt: Learnt) -> tuple[RowSelector, SelectedRows | None]:
    """Return what selects the rows, and the rows themselves if they are in memory."""
    if isinstance(spec.source, Partitions):
        return learn_partitions(spec.source, expressions, learnt, used_entries(spec.env, expressions.nodes)), None
    selector = RowSelector(expressions, learnt, "fit", spec.env, {})
    return selector, selector.rows(spec.source)


def _with_frequencies(spec: Specification) -> tuple[Expressions, Learnt]:
    """Return the expressions, knowing whether the weights are frequencies, with what the weights had to learn.

    That is settled first, since the means and knots of a frequency table must be those of the rows that it counts.
    """
    expressions = spec.expressions
    if expressions.weights is None or not spec.counting:
        return expressions, Learnt()
    weighing = replace(expressions, variables=(), offsets=(), removed=(), clusters=(), time=None)
    selector, rows = _select(spec, weighing, Learnt())
    if _reduce_rows(spec, selector, rows, count_exceptions):
        return expressions, Learnt()
    return replace(expressions, frequencies=True), selector.learnt.shareable([expressions.weights])


def _summarise(spec: Specification, selector: RowSelector, rows: SelectedRows | None) -> RowSummary:
    return _reduce_rows(spec, selector, rows, partial(summarise_rows, dot_columns=spec.formula.dot_columns))


def _cells(spec: Specification, selector: RowSelector, rows: SelectedRows | None) -> Cells:
    if rows is not None:
        return Cells.of(rows)
    return Cells.joined(
        _reduce_rows(spec, selector, rows, lambda part: [Cells.of(part).merged()] if part.count else [])
    )


def _reduce_rows(
    spec: Specification, selector: RowSelector, rows: SelectedRows | None, compute: Callable[[SelectedRows], T]
) -> T:
    """Compute on the rows in memory, or on each partition and add the results."""
    if rows is not None:
        return compute(rows)
    assert isinstance(spec.source, Partitions)
    return reduce_partitions([spec.source.select(selector.names)], lambda frame: compute(selector.rows(frame)), add)


def reduce_selections(
    model_frames: Sequence[ModelFrame], compute: Callable[[list[SelectedRows]], T], merge: Callable[[T, T], T]
) -> T:
    """Compute on what each of several fits selects from one partition, and merge the results of all partitions."""
    if not all(isinstance(each.spec.source, Partitions) for each in model_frames):
        return compute([each.in_memory("a comparison with a fit in memory") for each in model_frames])
    selectors = [each.selector for each in model_frames]

    def on_partition(*frames: Frame) -> list[T]:  # a list, so that an empty partition has an answer
        selections = [selector.rows(frame) for selector, frame in zip(selectors, frames, strict=True)]
        return [compute(selections)] if any(rows.count for rows in selections) else []

    def join(first: list[T], second: list[T]) -> list[T]:
        return [merge(*first, *second)] if first and second else first or second

    tables = [
        each.spec.source.select(each.selector.names)
        for each in model_frames
        if isinstance(each.spec.source, Partitions)
    ]
    return reduce_partitions(tables, on_partition, join)[0]


def chunks_together(
    chunkers: Sequence[Chunker], selections: Sequence[SelectedRows], width: int
) -> Iterator[tuple[Chunk, ...]]:
    """Yield a chunk of each of several selections of the same rows, in step."""
    span = min(map(span_rows, selections))
    streams = [chunker.chunks(rows, width, span) for chunker, rows in zip(chunkers, selections, strict=True)]
    return zip(*streams, strict=True)


def reduce_together(
    model_frames: Sequence[ModelFrame], compute: Callable[..., T], merge: Callable[[T, T], T], width: int
) -> T:
    """Pass over fits of the same rows in step: ``compute`` gets one chunk of each."""
    chunkers = [each.chunker for each in model_frames]
    in_memory = model_frames[0].rows is not None

    def results(selections: list[SelectedRows], advance: Callable[[int], None]) -> Iterator[T]:
        for chunks in chunks_together(chunkers, selections, width):
            yield compute(*chunks)
            advance(chunks[0].size)

    def on_selections(selections: list[SelectedRows]) -> T:
        if not in_memory:  # partitions have a progress bar of their own
            return merge_all(results(selections, lambda rows: None), merge)
        with progress("reading", selections[0].count, "rows") as advance:
            return merge_all(results(selections, advance), merge)

    return reduce_selections(model_frames, on_selections, merge)
