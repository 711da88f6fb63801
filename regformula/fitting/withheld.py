"""The part of a sandwich that would give back single rows, and that a saved model therefore leaves out.

A sandwich is built from each cluster's sum of residuals within each level of a factor. Where such a cell is one row,
the sum is that row's residual, and the level's coefficient turns it into the response. A level is *exposed* if it has
a cell of one row, and the sandwich says enough to find it:

- the level has under four cells, so that its own variance nearly fixes them;
- there are no more clusters than such levels, so that the covariances among the levels fix them all together; or
- it belongs to a wide factor, whose sums are stored as they are.

The rows on which a number is not zero count as one level, which covers dummies that the user made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.coding import Block
from regformula.design.model_frame import ModelFrame
from regformula.fitting.essential import Grouping
from regformula.fitting.estimates import Withheld
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.fitting.robust import groupings
from regformula.numerics.covariance import ClusterScores, cluster_ways
from regformula.numerics.subspace import NO_AXES, TOUCHING, Subspace, touching
from regformula.numerics.wide_covariance import without_subspace

_FEWEST_CELLS = 4


class _Cells(NamedTuple):
    """For each level of a term that occurs, how one set of clusters divides its rows."""

    levels: np.ndarray
    rows: np.ndarray
    cells: np.ndarray
    has_lone_row: np.ndarray


def withhold_exposed(fit: Fit, model_frame: ModelFrame) -> Fit:
    """Return the fit without the variances of exposed levels. Its summary keeps every number that is safe alone."""
    covariance = fit.estimates.covariance
    if covariance.middle is None or not fit.solution.ssr:
        return fit
    small, exposed = _exposed_levels(fit, model_frame)
    if (directions := _span(fit, model_frame, exposed)) is None:
        return fit
    errors = fit.estimates.bse
    if (of_small := _span(fit, model_frame, small)) is not None:
        errors = np.where(touching([of_small], fit.solution.coefficient_vectors), np.nan, errors)
    withheld = Withheld(directions, errors, fit.estimates.overall_f)
    return fit.under(replace(covariance, middle=without_subspace(covariance.middle, directions), withheld=withheld))


def _exposed_levels(fit: Fit, model_frame: ModelFrame) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return, for each block, the levels that have too few cells, and all that are exposed."""
    covariance, blocks = fit.estimates.covariance, fit.design.blocks
    small, exposed = [NO_AXES] * len(blocks), [NO_AXES] * len(blocks)
    stores_sums = covariance.kind in ("cluster", "HAC")
    for clusters, by_block in _count_cells(fit, model_frame, groupings(model_frame, covariance)):
        risky = [found.has_lone_row & (found.cells > 1) for found in by_block]  # a lone cell's sum is zero
        narrow = [marks & (2 * found.rows <= fit.counts.used) for marks, found in zip(risky, by_block, strict=True)]
        determined_together = clusters <= sum(map(np.count_nonzero, narrow))
        for position, found in enumerate(by_block):
            few = risky[position] & (found.cells < _FEWEST_CELLS)
            stored = risky[position] & (stores_sums and position == fit.wide_block)
            marked = few | stored | (narrow[position] & determined_together)
            small[position] = np.union1d(small[position], found.levels[few])
            exposed[position] = np.union1d(exposed[position], found.levels[marked])
    return small, exposed


def _levels(chunk: Chunk, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's combination of a block's factors, and the product of the block's numbers, transposed."""
    levels = np.zeros(chunk.size, np.int64)
    for coding in block:
        if coding.variable.kind == "factor":
            levels = levels * len(coding.variable.levels) + chunk.values[coding.variable.node]
    return levels, chunk.columns([tuple(coding for coding in block if coding.variable.kind != "factor")])


def _count_cells(fit: Fit, model_frame: ModelFrame, ways: Sequence[Grouping]) -> Iterator[tuple[int, list[_Cells]]]:
    """Yield the number of clusters and each block's cells, for each set of clusters and each crossing of them."""
    blocks, shape = fit.design.blocks, [way.size for way in ways]
    crossed = int(np.prod(shape))

    def count(chunk: Chunk) -> list[ClusterScores]:
        clusters = np.ravel_multi_index([way.labels(chunk) for way in ways], shape) if ways else 0
        counts = []
        for block in blocks:
            levels, numbers = _levels(chunk, block)
            cells = (levels * crossed + clusters)[numbers.any(axis=0)]
            counts.append(ClusterScores.of(cells, np.ones(cells.size)))
        return counts

    counts = model_frame.reduce(count, lambda first, second: list(map(add, first, second)), fit.design.working_width)
    if not ways:
        each_alone = (_Cells(found.cells, found.sums, found.sums, found.sums > 0) for found in counts)
        yield fit.counts.used, list(each_alone)
        return
    for crossing in zip(*(_by_crossing(found, shape) for found in counts), strict=True):
        yield max(clusters for clusters, _ in crossing), [cells for _, cells in crossing]


def _by_crossing(found: ClusterScores, shape: Sequence[int]) -> Iterator[tuple[int, _Cells]]:
    crossed = int(np.prod(shape))
    levels, finest = np.divmod(found.cells, crossed)
    for _, clusters in cluster_ways(np.unravel_index(finest, shape), shape):
        merged = ClusterScores.of(levels * crossed + clusters, found.sums)
        facts = np.column_stack([merged.sums, np.ones(merged.sums.size), merged.sums == 1])
        by_level = ClusterScores.of(merged.cells // crossed, facts)
        rows, cells, lone_rows = by_level.sums.T
        yield np.unique(clusters).size, _Cells(by_level.cells, rows, cells, lone_rows > 0)


def _span(fit: Fit, model_frame: ModelFrame, chosen: Sequence[np.ndarray]) -> Subspace | None:
    """Return the directions of the columns of some levels of each block.

    Beside a wide factor it is widened to whole axes and dense directions, which a ``WideMiddle`` can do without.
    """
    chosen, axes, wide = list(chosen), NO_AXES, fit.solution.wide
    if wide is not None and fit.wide_block is not None:
        (coding,) = fit.design.blocks[fit.wide_block]
        numbers = np.where(wide.scales != 0, np.cumsum(wide.scales != 0), 0)  # of the axes, from 1
        of_chosen = coding.by_level(numbers)[chosen[fit.wide_block]]
        axes, chosen[fit.wide_block] = of_chosen[of_chosen > 0] - 1, chosen[fit.wide_block][of_chosen == 0]
    wanted = [(block, levels) for block, levels in zip(fit.design.blocks, chosen, strict=True) if levels.size]

    def project(chunk: Chunk) -> np.ndarray:
        columns = [_columns(chunk, block, levels) for block, levels in wanted]
        rows = FittedRows.with_matrix(fit, chunk)
        return rows.basis @ rows.weigh(np.vstack(columns)).T

    vectors = np.empty((fit.solution.rank, 0))
    if wanted:
        vectors = model_frame.reduce(project, add, fit.matrix_width + sum(levels.size for _, levels in wanted))
    if wide is not None:
        squares = np.square(vectors)
        touched = (squares > TOUCHING * squares.sum(axis=0))[: wide.columns.size].any(axis=1)
        axes = np.union1d(axes, np.flatnonzero(touched))
    return Subspace.spanned_by(axes, vectors)


def _columns(chunk: Chunk, block: Block, chosen: np.ndarray) -> np.ndarray:
    """Return the block's numbers on the rows of each chosen level, and zero on the others, transposed."""
    levels, numbers = _levels(chunk, block)
    return ((chosen[:, None] == levels)[:, None] * numbers).reshape(-1, chunk.size)
