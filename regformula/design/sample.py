"""The rows that a fit uses, in memory or across partitions, behind one way to pass over them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from regformula.design.frame import Frame
from regformula.design.matrix import Chunk, chunk_rows
from regformula.design.partitions import Partitions, fold_partitions, merge_all
from regformula.design.reader import Reader
from regformula.design.recipe import Recipe
from regformula.design.request import Request
from regformula.design.rows import Roles, Rows
from regformula.design.survey import RowCounts, check_counts, check_faults, settle, survey
from regformula.errors import DataError
from regformula.expression.call import Memory, Pending
from regformula.expression.evaluate import evaluate
from regformula.expression.tree import Node
from regformula.progress import progress

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    """How to find a sample's rows in any one frame. It holds no data, so it is cheap to send to a worker."""

    roles: Roles
    memory: Memory
    env: Any
    expected: dict[str, str]

    @property
    def names(self) -> set[str]:
        return {name for node in self.roles.nodes for name in node.names}

    def reader(self, frame: Frame) -> Reader:
        return Reader(frame, self.memory, self.env, self.expected)

    def rows(self, frame: Frame) -> Rows:
        return Rows(self.reader(frame), self.roles)


@dataclass(frozen=True)
class Sample:
    """A request, answered: its recipe, its counts, and the rows themselves unless they lie in partitions."""

    request: Request
    recipe: Recipe
    counts: RowCounts
    clusters: list[tuple[str, ...]]  # the labels that occur in each set of clusters
    coarse: set[Node]  # the variables that were stored in single precision
    plan: Plan
    rows: Rows | None

    def in_memory(self, purpose: str) -> Rows:
        if self.rows is None:
            raise DataError(f"{purpose} needs the rows in memory. Fit on data.compute(), or on a sample of the rows.")
        return self.rows

    def whole(self, purpose: str) -> Chunk:
        """Return all rows as one chunk."""
        return self.in_memory(purpose).chunk(self.recipe.variables, self.clusters, 0, self.counts.used)

    def index(self, purpose: str) -> pd.Index:
        return self.in_memory(purpose).index

    def fold(self, compute: Callable[[Chunk], T], merge: Callable[[T, T], T], width: int) -> T:
        """Compute on each chunk of a matrix with ``width`` columns, and merge the results."""
        return fold_together([self], compute, merge, width)

    def gather(self, compute: Callable[[Chunk], np.ndarray], height: int, width: int, purpose: str) -> np.ndarray:
        """Return ``height`` values for each row."""
        return self.in_memory(purpose).gather(compute, self.recipe.variables, height, width)

    def series(self, compute: Callable[[Chunk], np.ndarray], name: str) -> Any:
        """Return one value for each row, on the data's index: lazily, if the data are a Dask frame."""
        build = partial(_series, compute=compute, recipe=self.recipe, name=name)
        return self.per_frame(build, (name, "f8"))

    def used(self) -> Any:
        """Mark the rows of the data that are in the sample."""
        return self.per_frame(_used, ("rows", "bool"))

    def per_frame(self, compute: Callable[[Rows], Any], meta: Any) -> Any:
        """Compute a Series or a frame from the rows; ``meta`` tells Dask its columns."""
        source, plan = self.request.source, self.plan
        if isinstance(source, Partitions):
            return source.map(plan.names, lambda frame: compute(plan.rows(frame)), meta)
        return compute(self.in_memory("this"))


def _series(rows: Rows, compute: Callable[[Chunk], np.ndarray], recipe: Recipe, name: str) -> Any:
    values = rows.gather(compute, recipe.variables, 1, recipe.working_width)[0]
    return pd.Series(values, rows.index, name=name, copy=False)


def _used(rows: Rows) -> pd.Series:
    return pd.Series(True if rows.mask is None else rows.mask.copy(), rows.reader.frame.index, bool, "rows")


def draw(request: Request, single_levels: bool = False) -> Sample:
    """Evaluate a request on its data, refusing anything that would give another model than the user meant."""
    source, roles, swept = request.source, request.roles, request.formula.swept
    if isinstance(source, Partitions):
        plan, rows = _learn_partitions(source, roles, request.env), None
        found = fold_partitions([source.select(plan.names)], lambda frame: survey(plan.rows(frame), swept), add)
    else:
        plan = Plan(roles, Memory(), request.env, {})
        rows = plan.rows(source)
        found = survey(rows, swept)
    check_faults(found.faults, fitting=True)
    check_counts(found.counts, request.missing)
    variables = {
        node: settle(found, node, node.kind == "name" and node.value in swept, single_levels)
        for node in roles.variables
    }
    recipe = Recipe(request.formula, variables, found.inputs, plan.memory.learnt, request.weights, request.env)
    coarse = {node for node, value in found.kinds.items() if value.coarse}
    return Sample(request, recipe, found.counts, found.clusters, coarse, replace(plan, expected=found.inputs), rows)


def _learn_partitions(source: Partitions, roles: Roles, env: Any) -> Plan:
    """Learn means, ranges and levels over all partitions: one pass for each depth at which they are nested."""
    empty = source.empty()
    plan = Plan(roles, Memory(mode="partition"), env, {})
    while _pending(plan, empty):
        shares = fold_partitions([source.select(plan.names)], partial(_pending, plan), _merge_pending)
        if not shares:  # the frame's declared types promised something that its rows do not need
            break
        learnt = plan.memory.learnt | {key: share for key, (share, _) in shares.items()}
        plan = replace(plan, memory=Memory(learnt, "partition"))
    return plan


def _pending(plan: Plan, frame: Frame) -> dict[str, Any]:
    shares, scope = {}, plan.reader(frame).scope()
    for node in plan.roles.nodes:
        try:
            if node.kind != "name" or not len(frame.index):  # a bare column has nothing to learn, but must exist
                evaluate(node, scope)
        except Pending as pending:
            shares[pending.key] = pending.share, pending.merge
    return shares


def _merge_pending(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    both = {key: (merge(share, second[key][0]), merge) for key, (share, merge) in first.items() if key in second}
    return first | second | both


def fold_together(samples: Sequence[Sample], compute: Callable[..., T], merge: Callable[[T, T], T], width: int) -> T:
    """Fold over samples of the same rows in step: ``compute`` gets one chunk of each."""
    codings = [(sample.recipe.variables, sample.clusters) for sample in samples]

    def chunks(parts: Sequence[Rows]) -> Iterator[tuple[Chunk, ...]]:
        if len({rows.count for rows in parts}) > 1:
            raise DataError("the fits used different rows. Fit each with subset=full.rows.")
        for span in max(parts, key=lambda rows: len(rows.kinds)).spans():
            wholes = (rows.chunk(*coding, *span) for rows, coding in zip(parts, codings, strict=True))
            yield from zip(*(whole.split(chunk_rows(width)) for whole in wholes), strict=True)

    sources = [sample.request.source for sample in samples]
    if not all(isinstance(source, Partitions) for source in sources):
        with progress("reading", samples[0].counts.used, "rows") as advance:

            def counted(*parts: Chunk) -> T:
                advance(parts[0].size)
                return compute(*parts)

            rows = [sample.in_memory("a comparison with a fit in memory") for sample in samples]
            return merge_all((counted(*parts) for parts in chunks(rows)), merge)

    plans = [sample.plan for sample in samples]

    def on_partition(*frames: Frame) -> list[T]:  # a list, so that an empty partition has an answer
        rows = [plan.rows(frame) for plan, frame in zip(plans, frames, strict=True)]
        return [merge_all((compute(*parts) for parts in chunks(rows)), merge)] if any(r.count for r in rows) else []

    def join(first: list[T], second: list[T]) -> list[T]:
        return [merge(*first, *second)] if first and second else first or second

    tables = [s.select(plan.names) for s, plan in zip(sources, plans, strict=True) if isinstance(s, Partitions)]
    return fold_partitions(tables, on_partition, join)[0]
