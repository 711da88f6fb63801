"""The terms that could enter next, and by how much each would lower the residual sum of squares.

A candidate is a parent term times a slot of the grid. Its gain needs only its squared length and its product with
the residual, both after projection on the model. These are kept for every candidate and corrected for each new
basis vector, so that a step costs O(n) for each parent and column, however many terms the model has.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.numerics.mars.basis import SPANNED, Basis
from regformula.numerics.mars.knot_grid import KnotGrid

CLEAR_BEND = 30  # the error variances that a knot in a tail must gain


class Parent(NamedTuple):
    """A term of the model, as the first factor of the candidates in one row of the table."""

    row: int
    position: int  # among the model's terms
    values: np.ndarray  # times √weight, at unit length
    barred: np.ndarray  # marks the slots that it may not be multiplied by


class Candidates:
    """A table with a row for each parent, and a column for each slot and then for each mirrored pair of hinges."""

    def __init__(self, grid: KnotGrid, rows: int, most_parents: int) -> None:
        self.grid, self.slots = grid, len(grid.column)
        self.parents = np.empty((most_parents, rows))
        self._count = 0  # of the rows that have a parent
        self._rising, self._falling = slice(grid.hinges), slice(grid.hinges, 2 * grid.hinges)
        self._linear = slice(2 * grid.hinges, None)
        # After projection: the products with the residual, and the squared lengths. The floor is the least of those
        # that is not rounding; an infinite one bars the candidate.
        self._scores, self._squares, self._floors = np.empty((3, most_parents, self.slots))
        self._crosses = np.empty((most_parents, grid.hinges))  # products of mirrored hinges
        self._more_above = np.empty((most_parents, grid.hinges), dtype=bool)  # than below, in rows, for each knot
        self._central = np.ones((most_parents, self.slots + grid.hinges), dtype=bool)  # has no knot in a tail
        self._level_squares, self._level_rows = np.empty((2, most_parents, self.slots - 2 * grid.hinges))

    def set_parents(self, new: Sequence[Parent], basis: Basis) -> None:
        """Fill the rows of some parents, of which either all or none are the intercept."""
        rows, positions, values, barred = map(np.array, zip(*new, strict=True))
        products = self.grid.products(values, basis.vectors.rows)
        along = products[1:]
        own = [basis.coordinates[one.position] @ along[: one.position + 1, k] for k, one in enumerate(new)]
        squares = self.grid.squares(values, np.array(own))
        support = self.grid.support(values, in_product=positions[0] > 0)

        self._count = max(self._count, *(one.row + 1 for one in new))
        self.parents[rows], self._scores[rows] = values, products[0]
        self._floors[rows] = np.where(support.allowed & ~barred & (squares > 0), SPANNED * squares, np.inf)
        self._squares[rows] = squares - np.einsum("ikj,ikj->kj", along, along)
        # Mirrored hinges share no row, so their product is zero before projection.
        self._crosses[rows] = -np.einsum("ikj,ikj->kj", along[..., self._rising], along[..., self._falling])
        self._more_above[rows] = support.above > support.below
        for knots in (self._rising, self._falling, slice(self.slots, None)):
            self._central[rows, knots] = support.central
        self._level_squares[rows] = squares[:, self._linear]
        self._level_rows[rows] = np.where(barred[:, self._linear], 0.0, support.linear)

    def project_out(self, vectors: np.ndarray, effects: list[float]) -> None:
        """Correct for new basis vectors, of which the residual has lost ``effects`` times each."""
        used = slice(self._count)
        squares, scores, crosses = self._squares[used], self._scores[used], self._crosses[used]
        for along, effect in zip(self.grid.products(self.parents[used], vectors), effects, strict=True):
            squares -= along * along
            scores -= effect * along
            crosses -= along[:, self._rising] * along[:, self._falling]

    def gains(self, rss: float) -> np.ndarray:
        """Return the fall in the residual sum of squares from each candidate; zero where it is barred or spanned."""
        used, rising, falling = slice(self._count), self._rising, self._falling
        squares, scores, floors, crosses = (
            self._squares[used],
            self._scores[used],
            self._floors[used],
            self._crosses[used],
        )
        inverse = (squares > floors) / np.maximum(squares, floors)
        single = scores * scores * inverse
        # A pair gains what its rising hinge does, and then what is left to the falling one.
        slope = crosses * inverse[:, rising]
        square, score = squares[:, falling] - slope * crosses, scores[:, falling] - slope * scores[:, rising]
        floor = floors[:, falling]
        pair = single[:, rising] + score * score / np.maximum(square, floor)
        pair *= (square > floor) & (inverse[:, rising] > 0)
        gains = np.concatenate([single, pair], axis=1)
        gains *= (gains > CLEAR_BEND * rss / self.grid.observations) | self._central[used]
        return gains

    def unprojected(self, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return, for each parent times some indicators, its product with the residual, its square and its rows."""
        used, linear = slice(self._count), slots - 2 * self.grid.hinges
        return self._scores[used, slots], self._level_squares[used, linear], self._level_rows[used, linear]

    def slots_of(self, parent: int, choice: int, gains: np.ndarray) -> list[int]:
        """Return the slots that a column of the table stands for."""
        hinges = self.grid.hinges
        if choice >= self.slots:
            return [choice - self.slots, choice - self.slots + hinges]
        if choice < 2 * hinges:
            # Once the linear term is spanned, mirrored hinges give one fit. The shorter reads as a local correction.
            sides = [choice % hinges, choice % hinges + hinges]
            rising, falling = gains[parent, sides]
            if abs(rising - falling) <= 1e-6 * rising:
                return [sides[1] if self._more_above[parent, sides[0]] else sides[0]]
        return [choice]

    def bar(self, parent: int, slot: int) -> None:
        """Never offer a candidate again."""
        self._floors[parent, slot] = np.inf
