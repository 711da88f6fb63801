"""Sandwich covariances beside a wide factor, in space that grows with its levels and not with their square."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from regformula.numerics.covariance import NEGLIGIBLE, ClusterScores, cluster_ways, complement, wald
from regformula.numerics.linear_systems import conjugate_gradients
from regformula.numerics.newey_west import Windows
from regformula.numerics.reduction import renumber
from regformula.numerics.subspace import Subspace
from regformula.numerics.wide import AllBut, Directions, LevelVectors, Vectors, as_array, projection

_MOST_STEPS = 2_000


@dataclass(frozen=True)
class WideMiddle:
    """The covariance of Q'y. Among the levels' axes it is F' diag(multipliers) F, for sparse scores F."""

    corner: np.ndarray  # among the dense axes
    edge: np.ndarray  # between the levels' axes and the dense ones
    places: np.ndarray  # the row and the column of each entry of F
    scores: np.ndarray
    multipliers: np.ndarray

    @classmethod
    def of_rows(cls, scores: LevelVectors) -> "WideMiddle":
        """Return the sum of the outer products of the rows' scores. No two levels share a row, so F is diagonal."""
        squares = np.bincount(scores.level, scores.along**2, scores.count)
        edge, places = scores.on_levels() @ scores.dense.T, np.tile(np.arange(scores.count), (2, 1))
        return cls(scores.dense @ scores.dense.T, edge, places, np.sqrt(squares), np.ones(scores.count))

    def __add__(self, other: "WideMiddle") -> "WideMiddle":
        """Pool two results of ``of_rows``."""
        scores = np.hypot(self.scores, other.scores)
        return replace(self, corner=self.corner + other.corner, edge=self.edge + other.edge, scores=scores)

    @classmethod
    def of_clusters(cls, found: ClusterScores, shape: Sequence[int], count: int) -> "WideMiddle":
        """Return the clustered middle from the stacked scores of cells that also tell the ``count`` levels apart."""
        *labels, levels = np.unravel_index(found.cells, (*shape, count))
        size = found.sums.shape[1] - 1
        corner, edge, parts, multipliers = np.zeros((size, size)), np.zeros((count, size)), [], []
        for sign, cells in cluster_ways(labels, shape):
            clusters = renumber(cells)[0]
            dense = ClusterScores.of(clusters, found.sums[:, 1:]).sums
            scores = sparse.coo_array((found.sums[:, 0], (clusters, levels)), (len(dense), count)).tocsr()
            # The scores of a level sum to zero, so one that lies within a cluster has none but for rounding.
            scores.data[np.bincount(scores.indices, minlength=count)[scores.indices] == 1] = 0
            scores.eliminate_zeros()
            multiplier = sign * len(dense) / (len(dense) - 1)
            corner += multiplier * (dense.T @ dense)
            edge += multiplier * (scores.T @ dense)
            parts.append(scores[np.diff(scores.indptr) > 0])
            multipliers.append(np.full(parts[-1].shape[0], multiplier))
        whole = sparse.vstack(parts, format="coo")
        return cls(corner, edge, np.stack([whole.row, whole.col]), whole.data, np.concatenate(multipliers))

    @classmethod
    def of_windows(cls, found: ClusterScores, windows: Windows, count: int) -> "WideMiddle":
        """Return Newey and West's middle from the stacked scores of each time and each of the ``count`` levels."""
        times, levels = np.divmod(found.cells, count)
        dense = windows.totals(ClusterScores.of(times, found.sums[:, 1:]).sums.T).T
        by_time = sparse.csr_array((found.sums[:, 0], (times, levels)), (times[-1] + 1, count))
        scores, weighted = (windows.members() @ by_time).tocoo(), dense * windows.shares[:, None]
        places = np.stack([scores.row, scores.col])
        return cls(dense.T @ weighted, scores.T @ weighted, places, scores.data, windows.shares)

    def __mul__(self, factor: float) -> "WideMiddle":
        return replace(
            self, corner=factor * self.corner, edge=factor * self.edge, multipliers=factor * self.multipliers
        )

    def __abs__(self) -> np.ndarray:
        """The sizes of the entries among which the largest is found."""
        return np.abs(np.append(self.corner, self.diagonal))

    @property
    def shape(self) -> tuple[int, int]:
        return sum(self.edge.shape), sum(self.edge.shape)

    @cached_property
    def _scores(self) -> sparse.csr_array:
        return sparse.coo_array((self.scores, tuple(self.places)), (self.multipliers.size, len(self.edge))).tocsr()

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The variance along each level's axis."""
        return self.multipliers @ self._scores.power(2)

    def _among_levels(self, vectors: np.ndarray) -> np.ndarray:
        return self._scores.T @ (self.multipliers[:, None] * (self._scores @ vectors))

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        levels, dense = np.split(vectors, [len(self.edge)])
        return np.vstack([self._among_levels(levels) + self.edge @ dense, self.edge.T @ levels + self.corner @ dense])

    def variances(self, vectors: LevelVectors) -> np.ndarray:
        mixed = self.corner @ vectors.dense + 2 * vectors.along * self.edge[vectors.level].T
        return np.einsum("ij,ij->j", mixed, vectors.dense) + vectors.along**2 * self.diagonal[vectors.level]

    def wald(self, effects: np.ndarray, basis: np.ndarray) -> float:
        """Return the chi-square of ``effects`` along all directions but those of ``basis``; NaN if it has none.

        That is the least (e - Bb)'M⁻¹(e - Bb). Given the levels that have a variance, it is a problem of the same
        form on the few other axes, and the levels' own share is a sum of squares that a few more axes can carry.
        """
        varies = self.diagonal > NEGLIGIBLE * largest(self)
        fixed = np.flatnonzero(~varies)
        if fixed.size > basis.shape[1] or varies.sum() > self.multipliers.size:
            return np.nan
        others = np.concatenate([fixed, np.arange(len(self.edge), len(effects))])
        axes = np.zeros((len(effects), others.size))
        axes[others, np.arange(others.size)] = 1
        covariances = self @ axes
        columns = np.column_stack([basis, effects - basis @ (effects @ basis)])

        right = np.hstack([columns, covariances])[: len(self.edge)]
        scale = 1 / np.sqrt(np.where(varies, self.diagonal, np.inf))[:, None]
        residual = scale * right
        limits = 1e-11 * np.linalg.norm(residual, axis=0)
        with np.errstate(over="ignore", invalid="ignore"):
            solved, done = conjugate_gradients(
                lambda vectors: scale * self._among_levels(scale * vectors), residual, limits, _MOST_STEPS
            )
        if not done:
            return np.nan
        products, split = right.T @ (scale * solved), columns.shape[1]

        unit = largest(self)  # the variance of the axes that stand for the levels
        lengths = np.sqrt(products.diagonal()[:split]) + np.finfo(float).tiny
        squares, turns = np.linalg.eigh(products[:split, :split] / lengths / lengths[:, None])
        of_levels = np.sqrt(unit * np.maximum(squares, 0))[:, None] * turns.T * lengths
        small = np.vstack([of_levels, columns[others] - products[split:, :split]])
        middle = linalg.block_diag(unit * np.eye(split), covariances[others] - products[split:, split:])
        directions = complement(small[:, :-1])
        return wald(small[:, -1] @ directions, directions, middle)


Middle = np.ndarray | WideMiddle


def largest(middle: Middle) -> float:
    """Return the size of the largest entry, beside which a variance may be rounding."""
    return float(abs(middle).max(initial=0))


def without_subspace(middle: Middle, subspace: Subspace) -> Middle:
    """Return a middle that is zero within a subspace, and unchanged among the directions orthogonal to it.

    For a ``WideMiddle``, the subspace's basis must have no part along any level's axis.
    """
    if not isinstance(middle, WideMiddle):
        others = np.eye(len(middle)) - subspace.basis @ subspace.basis.T
        return others @ middle @ others
    dense = subspace.basis[len(middle.edge) :]
    others = np.eye(len(dense)) - dense @ dense.T
    edge = middle.edge @ others
    edge[subspace.axes] = 0
    kept = ~np.isin(middle.places[1], subspace.axes)
    corner = others @ middle.corner @ others
    return WideMiddle(corner, edge, middle.places[:, kept], middle.scores[kept], middle.multipliers)


def has_negative_variance(middle: Middle) -> bool:
    """Tell whether some direction has a negative variance. Of a wide factor's, only the levels' axes are tried."""
    if isinstance(middle, WideMiddle):
        variances = np.concatenate([np.linalg.eigvalsh(middle.corner), middle.diagonal])
    else:
        variances = np.linalg.eigvalsh(middle)
    return bool(variances.min() < -NEGLIGIBLE * largest(middle))


def variances_along(vectors: Vectors, middle: Middle) -> np.ndarray:
    """Return v'Mv for each vector v."""
    if isinstance(vectors, LevelVectors) and isinstance(middle, WideMiddle):
        return middle.variances(vectors)
    vectors = as_array(vectors)
    return np.einsum("ij,ij->j", middle @ vectors, vectors)


def chi_square(effects: np.ndarray, directions: Directions, middle: Middle | float) -> float:
    """Return the Wald statistic for ``effects`` being zero along some directions; NaN if its variance is singular."""
    if not isinstance(directions, AllBut):
        return wald(effects @ directions, directions, middle)
    count, squares = projection(effects, directions)
    if not count or isinstance(middle, float | int):
        return wald(np.sqrt([squares] * bool(count)), directions.basis, middle)
    if isinstance(middle, WideMiddle):
        return middle.wald(effects, directions.basis)
    return chi_square(effects, complement(directions.basis), middle)
