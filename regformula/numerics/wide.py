"""The shapes that keep a factor with thousands of levels cheap.

The indicators of a factor are orthogonal, so each is an axis of Q as it stands. Those axes come first; the few that
the other columns add are dense. A row of the data then lies along one level's axis and the dense ones.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regformula.numerics.collinearity import norms


@dataclass(frozen=True)
class WideFactor:
    """The columns of a wide factor. One that has no axis of its own, as when it is collinear, has a scale of zero."""

    start: int
    scales: np.ndarray  # one over each column's norm

    @property
    def span(self) -> range:
        return range(self.start, self.start + self.scales.size)

    @cached_property
    def columns(self) -> np.ndarray:
        """The column of each axis."""
        return self.start + np.flatnonzero(self.scales)

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The part of R⁻¹ that joins those columns to their axes."""
        return self.scales[self.scales != 0]


@dataclass(frozen=True)
class LevelVectors:
    """Vectors in the coordinates of Q, each along at most one of the ``count`` axes of the levels.

    They multiply as the matrix that has a column for each.
    """

    count: int
    level: np.ndarray
    along: np.ndarray  # the coordinate on that level's axis
    dense: np.ndarray  # a column for each vector

    __array_ufunc__ = None  # so that an array on the left defers to this class

    def __mul__(self, factors: np.ndarray) -> "LevelVectors":
        return replace(self, along=self.along * factors, dense=self.dense * factors)

    def __truediv__(self, divisors: np.ndarray) -> "LevelVectors":
        return replace(self, along=self.along / divisors, dense=self.dense / divisors)

    def take(self, vectors: np.ndarray) -> "LevelVectors":
        return LevelVectors(self.count, self.level[vectors], self.along[vectors], self.dense[:, vectors])

    def stacked(self) -> np.ndarray:
        """Return each vector's entries, in a column that has its norm."""
        return np.vstack([self.along, self.dense])

    def on_levels(self) -> sparse.csc_array:
        return sparse.csc_array((self.along, self.level, np.arange(self.level.size + 1)), (self.count, self.level.size))

    def tosparse(self) -> sparse.csc_array:
        return sparse.vstack([self.on_levels(), sparse.csc_array(self.dense)], format="csc")

    def toarray(self) -> np.ndarray:
        return np.vstack([self.on_levels().toarray(), self.dense])

    def __matmul__(self, matrix: np.ndarray) -> np.ndarray:
        return np.concatenate([self.on_levels() @ matrix, self.dense @ matrix])

    def __rmatmul__(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[:, self.level] * self.along + matrix[:, self.count :] @ self.dense


class AllBut(NamedTuple):
    """Every direction that is orthogonal to a few orthonormal ones."""

    basis: np.ndarray


Vectors = np.ndarray | LevelVectors
Directions = np.ndarray | AllBut  # an array's columns are orthonormal


def entries(vectors: Vectors) -> np.ndarray:
    """Return a column for each vector, with its norm."""
    return vectors.stacked() if isinstance(vectors, LevelVectors) else vectors


def squared_lengths(vectors: Vectors) -> np.ndarray:
    columns = entries(vectors)
    return np.einsum("ij,ij->j", columns, columns)


def lengths_or_ones(vectors: Vectors) -> np.ndarray:
    """Return what to divide the vectors by, to bring those that are not zero to unit length."""
    lengths = norms(entries(vectors))
    return np.where(lengths > 0, lengths, 1)


def as_array(vectors: Vectors) -> np.ndarray:
    return vectors.toarray() if isinstance(vectors, LevelVectors) else vectors


def projection(vector: np.ndarray, directions: Directions) -> tuple[int, float]:
    """Return the number of some directions, and the squared length of a vector along them."""
    if isinstance(directions, AllBut):
        basis = directions.basis
        count, along = len(basis) - basis.shape[1], vector - basis @ (vector @ basis)
        return count, float(along @ along) if count else 0.0
    along = vector @ directions
    return along.size, float(along @ along)
