"""A set of directions in the coordinates of Q, such as those along which a covariance has no variance to give."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regformula.numerics.wide import AllBut, Directions, LevelVectors, Vectors, lengths_or_ones, squared_lengths

TOUCHING = 1e-9  # the share of its squared length that a vector may have in a subspace through rounding alone
NO_AXES = np.empty(0, np.intp)


@dataclass(frozen=True)
class Subspace:
    """The span of some axes of a wide factor, which may be thousands, and of a few other vectors."""

    axes: np.ndarray
    basis: np.ndarray  # orthonormal columns, which are zero along those axes

    @classmethod
    def spanned_by(cls, axes: np.ndarray, vectors: np.ndarray) -> "Subspace | None":
        """Return the span of some axes and of the columns of ``vectors``, or None if that is empty."""
        units = vectors / lengths_or_ones(vectors)
        units[axes] = 0
        directions, sizes, _ = np.linalg.svd(units, full_matrices=False)
        basis = directions[:, np.square(sizes) > TOUCHING]
        if not axes.size and not basis.size:
            return None
        return cls(np.unique(axes), basis)

    def squares_within(self, vectors: Vectors) -> np.ndarray:
        """Return the squared length of each vector's projection on the subspace."""
        if isinstance(vectors, LevelVectors):
            on_axes = np.isin(vectors.level, self.axes) * np.square(vectors.along)
        else:
            on_axes = squared_lengths(vectors[self.axes])
        return on_axes + squared_lengths(self.basis.T @ vectors)

    def meets(self, directions: Directions) -> bool:
        """Tell whether any of some orthonormal directions has a part in the subspace."""
        if not isinstance(directions, AllBut):
            return bool(self.squares_within(directions).sum() > TOUCHING)
        dimension = self.axes.size + self.basis.shape[1]
        return bool(dimension - self.squares_within(directions.basis).sum() > TOUCHING)


def touching(subspaces: Sequence[Subspace], vectors: Vectors, slack: float = TOUCHING) -> np.ndarray:
    """Mark the vectors that have over a share of ``slack`` of their squared length within some subspaces."""
    units = vectors / lengths_or_ones(vectors)
    return sum((subspace.squares_within(units) for subspace in subspaces), np.zeros(1)) > slack
