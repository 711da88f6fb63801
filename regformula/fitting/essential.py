"""Estimates that cannot be had without some one cluster, for which a sandwich has no honest variance.

The residuals are orthogonal to every column. So where one cluster alone determines a combination of the coefficients,
its errors leave no trace in the scores, and the sandwich gives a tiny number whatever their size. Such a cluster is
*essential* to the combination. The functions here find those combinations, as directions in the coordinates of Q.
Without clusters, the same holds of a single row.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from regformula.design.absorbed import Cells
from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.fitting.absorbed import column_effects
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.formula.tree import column_node
from regformula.numerics.absorption import Absorption
from regformula.numerics.covariance import FULL_LEVERAGE, ClusterScores
from regformula.numerics.reduction import group_sums
from regformula.numerics.subspace import NO_AXES, Subspace
from regformula.numerics.wide import LevelVectors, Vectors, as_array, squared_lengths
from regformula.numerics.wide_covariance import Middle

_NOTHING = 1e-11  # the squared length that is left of a unit direction which lies within one cluster
_SINGULAR = 1e-9  # the ratio of a sandwich's least variance to its greatest, above which no cluster is essential
_LEAST_HOLD = 0.01  # the leverage beneath which a cluster or a row is not examined
_NEARLY_FULL = 1 - 1e-6  # a leverage of 1, allowing for the iteration behind absorbed effects
_MOST_PRODUCTS = 2**24  # numbers held at once for the cross-products of several clusters
_BASIS = column_node("(basis)")


class Grouping(NamedTuple):
    """One way to divide the rows into clusters."""

    size: int
    labels: Callable[[Chunk], np.ndarray]  # each row's cluster, from 0 to ``size`` - 1


class _Found(NamedTuple):
    axes: np.ndarray  # of a wide factor
    vectors: np.ndarray  # a column for each other direction


def essential_directions(
    fit: Fit, model_frame: ModelFrame, groupings: Sequence[Grouping], middle: Middle
) -> Subspace | None:
    """Return the directions to which some cluster is essential, or with no ``groupings`` some row."""
    plain = fit.absorbed is None and fit.solution.wide is None
    if not fit.solution.rank or (plain and len(groupings) < 2 and _has_full_rank(middle)):
        return None
    if not groupings:
        found = model_frame.reduce(lambda chunk: [_of_rows(fit, chunk)], add, fit.matrix_width)
    elif plain:
        found = [_of_clusters(fit, model_frame, grouping) for grouping in groupings]
    else:
        found = [part for grouping in groupings for part in _beside_levels(fit, model_frame, grouping)]
    axes = np.concatenate([NO_AXES, *(part.axes for part in found)])
    vectors = np.hstack([np.empty((fit.solution.rank, 0)), *(part.vectors for part in found)])
    return Subspace.spanned_by(axes, vectors)


def _has_full_rank(middle: Middle) -> bool:
    """Every cluster's score vanishes along such a direction, so a sandwich of full rank shows that there is none."""
    variances = np.linalg.eigvalsh(np.asarray(middle))
    return bool(variances[0] > _SINGULAR * variances[-1])


def _basis(fit: Fit, chunk: Chunk) -> Vectors:
    return FittedRows.with_matrix(fit, chunk).basis


def _dense(basis: Vectors) -> np.ndarray:
    return basis.dense if isinstance(basis, LevelVectors) else basis


def _of_rows(fit: Fit, chunk: Chunk) -> _Found:
    """A row is essential to its own row of Q if its leverage is 1."""
    basis = _basis(fit, chunk)
    leverage = chunk.per_row(squared_lengths(basis))
    if isinstance(basis, LevelVectors):
        alone = np.square(basis.along) >= FULL_LEVERAGE
        return _Found(basis.level[alone], as_array(basis.take((leverage >= FULL_LEVERAGE) & ~alone)))
    if fit.within is None:
        return _Found(NO_AXES, basis[:, leverage >= FULL_LEVERAGE])
    suspects = np.flatnonzero(leverage > _LEAST_HOLD)
    codes = [codes[suspects] for codes in chunk.effects]
    of_effects = _leverage_of_effects(fit.within.absorption, codes, chunk.row_weights[suspects])
    return _Found(NO_AXES, basis[:, suspects[leverage[suspects] + of_effects >= _NEARLY_FULL]])


def _leverage_of_effects(absorption: Absorption, codes: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Fit the effects to the indicator of each of a few rows. Its fitted value on that row is their leverage."""
    rows = np.arange(weights.size)
    if not rows.size:
        return weights
    sums = [np.zeros((rows.size, size)) for size in absorption.sizes]
    for table, levels in zip(sums, codes, strict=True):
        table[rows, levels] = weights
    tables = absorption.solve(sums, np.sqrt(weights))
    return np.sum([table[rows, levels] for table, levels in zip(tables, codes, strict=True)], axis=0)


def _of_clusters(fit: Fit, model_frame: ModelFrame, grouping: Grouping) -> _Found:
    """Test all clusters at once, by giving each that may be essential a mark t of its own, and the others zero.

    A direction v lies within one cluster if t is constant wherever Qv is not zero. It is then an eigenvector of
    Q' diag(t) Q, and t has no variance under the weights (Qv)².
    """
    suspects = np.flatnonzero(_leverages(fit, model_frame, grouping) > 0.99)
    if not suspects.size:
        return _Found(NO_AXES, np.empty((fit.solution.rank, 0)))
    random, marks = np.random.default_rng(0), np.zeros(grouping.size)
    marks[suspects] = 1 + (random.permutation(suspects.size) + random.uniform(0, 0.5, suspects.size)) / suspects.size

    def moments(chunk: Chunk) -> np.ndarray:
        Q, t = as_array(_basis(fit, chunk)), marks[grouping.labels(chunk)]
        return np.stack([(Q * t**power) @ Q.T for power in range(3)])

    identity, first, second = model_frame.reduce(moments, add, fit.matrix_width)
    means, vectors = linalg.eigh(first, identity)
    variances = np.einsum("ij,ij->j", vectors, second @ vectors) - np.square(means)
    return _Found(NO_AXES, vectors[:, (means > 0.5) & (variances < _NOTHING)])


def _leverages(fit: Fit, model_frame: ModelFrame, grouping: Grouping) -> np.ndarray:
    """Return each cluster's total leverage, without that of absorbed effects or of a wide factor's levels."""

    def add_up(chunk: Chunk) -> np.ndarray:
        return np.bincount(grouping.labels(chunk), squared_lengths(_dense(_basis(fit, chunk))), grouping.size)

    return model_frame.reduce(add_up, add, fit.matrix_width)


def _beside_levels(fit: Fit, model_frame: ModelFrame, grouping: Grouping) -> Iterator[_Found]:
    """Beside levels that cut across the clusters, part of a cluster's own direction falls on the others' rows.

    That part is about the cluster's share of those levels. Any cluster that holds over half of the rest is left out
    in turn, to see what the other rows can still determine.
    """
    leverages = _leverages(fit, model_frame, grouping)
    if fit.absorbed is not None and leverages.max() < _LEAST_HOLD:
        return
    largest_share = np.zeros(grouping.size)
    for clusters, levels, shares in _shares_of_levels(fit, model_frame, grouping):
        nested = shares >= FULL_LEVERAGE
        np.maximum.at(largest_share, clusters[~nested], shares[~nested])
        if fit.absorbed is None:
            yield _Found(levels[nested], np.empty((fit.solution.rank, 0)))
    needed = np.maximum((1 - largest_share) / 2, _LEAST_HOLD)
    suspects = np.flatnonzero(leverages > needed)
    without = _wide_without if fit.absorbed is None else _absorbed_without
    for cluster in suspects[_largest_holds(fit, model_frame, grouping, suspects) > needed[suspects]]:
        yield _Found(NO_AXES, without(fit, model_frame, grouping, int(cluster)))


def _shares_of_levels(
    fit: Fit, model_frame: ModelFrame, grouping: Grouping
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield, for each effect or the wide factor, the clusters and levels that meet, and the level's weight in each."""

    def by_cell(chunk: Chunk) -> list[ClusterScores]:
        if fit.within is None:
            basis = _basis(fit, chunk)
            assert isinstance(basis, LevelVectors)
            factors = [(basis.level, np.square(basis.along))]
        else:
            effects = zip(chunk.effects, fit.within.absorption.totals, strict=True)
            factors = [(levels, chunk.row_weights / totals[levels]) for levels, totals in effects]
        clusters = grouping.labels(chunk)
        return [ClusterScores.of(levels.astype(np.int64) * grouping.size + clusters, part) for levels, part in factors]

    for found in model_frame.reduce(by_cell, lambda first, second: list(map(add, first, second)), fit.matrix_width):
        levels, clusters = np.divmod(found.cells, grouping.size)
        yield clusters, levels, found.sums


def _largest_holds(fit: Fit, model_frame: ModelFrame, grouping: Grouping, clusters: np.ndarray) -> np.ndarray:
    """Return the largest share that each of some clusters has of any direction's squared length."""
    batch = max(_MOST_PRODUCTS // fit.matrix_width**2, 1)

    def holds(some: np.ndarray) -> np.ndarray:
        def products(chunk: Chunk) -> np.ndarray:
            Q, labels = _dense(_basis(fit, chunk)), grouping.labels(chunk)
            parts = (Q[:, labels == cluster] for cluster in some)
            return np.stack([part @ part.T for part in parts])

        return np.linalg.eigvalsh(model_frame.reduce(products, add, fit.matrix_width))[:, -1]

    return np.concatenate([[], *(holds(clusters[start : start + batch]) for start in range(0, clusters.size, batch))])


def _vanishing(products: np.ndarray) -> np.ndarray:
    squares, vectors = np.linalg.eigh(products)
    return vectors[:, squares < _NOTHING]


def _wide_without(fit: Fit, model_frame: ModelFrame, grouping: Grouping, cluster: int) -> np.ndarray:
    """Return the directions that vanish outside a cluster: on the other rows, the levels fit their dense parts."""

    def sums(chunk: Chunk) -> list[np.ndarray]:
        basis = _basis(fit, chunk)
        assert isinstance(basis, LevelVectors)
        outside = basis * (grouping.labels(chunk) != cluster)
        by_level = group_sums(outside.stacked().T, outside.level, outside.count, outside.along)
        return [by_level, outside.dense @ outside.dense.T]

    by_level, products = model_frame.reduce(sums, lambda a, b: list(map(add, a, b)), fit.matrix_width)
    squares, crossed = by_level[:, :1], by_level[:, 1:]
    fitted = crossed / np.where(squares > 0, squares, np.inf)
    dense = _vanishing(products - crossed.T @ fitted)
    return np.vstack([-fitted @ dense, dense])


def _absorbed_without(fit: Fit, model_frame: ModelFrame, grouping: Grouping, cluster: int) -> np.ndarray:
    """Return the directions that the effects span outside a cluster, by absorbing them again on the other rows."""
    assert model_frame.absorption is not None
    sizes = model_frame.absorption.sizes
    numbers = list(map(pd.RangeIndex, sizes))

    def cells_outside(chunk: Chunk) -> list[Cells]:
        outside = grouping.labels(chunk) != cluster
        if not outside.any():
            return []
        return [Cells(numbers, [codes[outside] for codes in chunk.effects], chunk.row_weights[outside]).merged()]

    cells = Cells.joined(model_frame.reduce(cells_outside, add, len(sizes)))
    cells = cells.without(np.zeros(cells.codes[0].size, bool))  # which drops the levels that only the cluster has
    new_codes = [np.maximum(left.get_indexer(every), 0) for left, every in zip(cells.levels, numbers, strict=True)]

    def elsewhere(chunk: Chunk) -> Chunk:
        return replace(
            chunk,
            values={_BASIS: as_array(fit.solution.coordinates(FittedRows.with_matrix(fit, chunk).X)).T},
            weights=chunk.row_weights * (grouping.labels(chunk) != cluster),
            effects=list(map(np.take, new_codes, chunk.effects)),
        )

    def columns(chunk: Chunk) -> np.ndarray:
        return chunk.values[_BASIS].T.copy()

    def products(chunk: Chunk) -> np.ndarray:
        left = chunk.weigh(effects.removed_from(columns(chunk), chunk))
        return left @ left.T

    absorption = Absorption(cells.codes, cells.weights, cells.sums(cells.weights))
    others = replace(model_frame.transformed(elsewhere), absorption=absorption)
    effects = column_effects([others], columns)
    return _vanishing(others.reduce(products, add, fit.matrix_width))
