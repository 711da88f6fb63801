"""Inner products with every candidate hinge at once, for the price of two multiplications per row and column.

Call a column's minimum, knots and maximum its nodes. Every hinge is linear between nodes, so a row can be shared
between the two nodes around it, in proportion to its nearness, without changing any inner product. One sparse
matrix does that for all columns, and what remains is work on the nodes alone.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from regformula.numerics.mars.hinge_sums import HingeSums, segments
from regformula.numerics.mars.knots import end_span, min_rows, place_among_knots, span_stretch, tail_rows
from regformula.numerics.mars.problem import Hinge, Problem

BLOCK_ROWS = 5000  # so that a block's products stay in the processor's cache


class _Straight(NamedTuple):
    """x - min of the columns without knots, which are mostly sparse indicators."""

    values: sparse.csc_array
    squares: sparse.csc_array
    present: sparse.csc_array  # 1 where they are not zero


@dataclass(frozen=True)
class _Block:
    """Sparse matrices that sum over some rows of the data, with a column for each row."""

    rows: slice
    shares: sparse.csc_array  # the row's shares of its two nodes
    places: sparse.csc_array  # 1 in the row's place: on a knot or between two
    chords: sparse.csc_array  # in that place, (x - left node) (right node - x): how far a chord of x² lies above it
    straight: _Straight | None


class Support(NamedTuple):
    """What the rows of some parents allow. Each array has a row for each parent."""

    above: np.ndarray  # the rows above each knot
    below: np.ndarray
    linear: np.ndarray  # the rows where each linear slot is not zero; not counted, but infinite, if it has knots
    allowed: np.ndarray  # for each slot
    central: np.ndarray  # marks the knots that are not in a tail


class KnotGrid:
    """Every factor by which a term can be multiplied, in numbered slots, with knots at some ``ranks`` of each column.

    The slots hold max(0, x - node) for each knotted column and node, then max(0, node - x) likewise, then x - min for
    the knotted columns and for the others. A column with fewer knots than the rest repeats its maximum. Sums are taken
    with each column scaled to a range of 1, which changes no fit.
    """

    def __init__(self, problem: Problem, ranks: np.ndarray) -> None:
        rows = len(problem.y)
        self.observations, self._repeats = problem.observations, problem.repeats
        self._stretch = span_stretch(problem.rarity)
        self._variables = max(1, problem.variables)
        knotted = np.flatnonzero(~problem.linear).tolist()
        placed = {j: place_among_knots(problem.columns[j], ranks, problem.repeats) for j in knotted}
        placed = {j: (knots, place) for j, (knots, place) in placed.items() if len(knots)}
        columns = np.array([*placed, *(j for j in range(len(problem.columns)) if j not in placed)], dtype=np.intp)
        low, high = np.array([(x.min(), x.max()) for x in problem.columns]).reshape(-1, 2)[columns].T
        scale = np.where(high > low, high - low, 1.0)

        count = len(placed)
        parts, length = segments(2 + max((len(knots) for knots, _ in placed.values()), default=0))
        nodes = high[:count, None].repeat(parts * length, axis=1)
        nodes[:, 0] = low[:count]
        for row, (knots, _) in zip(nodes, placed.values(), strict=True):
            row[1 : len(knots) + 1] = knots
        self._shape = nodes.shape
        self._sums = HingeSums(nodes.reshape(count, parts, length), scale[:count])
        self._gaps = (nodes[:, 1:] - nodes[:, :-1]) / scale[:count, None]

        self.hinges = nodes.size  # of each sign
        self.column = np.concatenate([columns[:count].repeat(parts * length)] * 2 + [columns])
        self.sign = np.array([1, -1, 0]).repeat([self.hinges, self.hinges, len(columns)])
        self.knot = np.concatenate([nodes.ravel(), nodes.ravel(), low])
        self._linear = slice(2 * self.hinges, 2 * self.hinges + count)
        self._straight = slice(2 * self.hinges + count, None)

        self._blocks = []
        ones = np.ones(count * min(rows, BLOCK_ROWS))
        for start in range(0, rows, BLOCK_ROWS):
            block = slice(start, min(rows, start + BLOCK_ROWS))
            x = np.array([problem.columns[j][block] for j in columns]).reshape(-1, block.stop - start)
            places = np.array([place[block] for _, place in placed.values()], dtype=np.int32).reshape(x[:count].shape)
            straight = _compress(x[count:], low[count:], scale[count:]) if count < len(x) else None
            matrices = self._summing(x[:count].T.copy(), places.T.copy(), nodes, scale[:count], ones)
            self._blocks.append(_Block(block, *matrices, straight))

    def hinge(self, slot: int) -> Hinge:
        """Return the factor in a slot."""
        return Hinge(int(self.column[slot]), int(self.sign[slot]), float(self.knot[slot]) + 0.0)  # -0.0 + 0.0 is 0.0

    def products(self, parents: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return the inner product of each vector with each parent times each slot, indexed in that order."""
        pairs = len(vectors) * len(parents)
        products = np.empty((pairs, len(self.column)))
        products[:, self._straight] = 0.0
        for block in self._blocks:
            both = (vectors[:, None, block.rows] * parents[:, block.rows]).reshape(pairs, -1).T.copy()
            if block.rows.start == 0:
                at_nodes = block.shares @ both
            else:
                at_nodes += block.shares @ both
            if block.straight is not None:
                products[:, self._straight] += (block.straight.values @ both).T
        self._sums.accumulate(at_nodes, out=products[:, : 2 * self.hinges])
        products[:, self._linear] = products[:, : self.hinges : self._shape[1]]  # the hinge at the minimum
        return products.reshape(len(vectors), len(parents), -1)

    def squares(self, parents: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return the squared length of each parent times each slot, given the parents' ``own`` products with those."""
        shape, weights = (len(parents), 2, *self._shape), np.square(parents).T
        squares = np.zeros((len(parents), len(self.column)))
        chords = self._by_place(reduce(add, (block.chords @ weights[block.rows] for block in self._blocks)))
        for block in self._blocks:
            if block.straight is not None:
                squares[:, self._straight] += (block.straight.squares @ weights[block.rows]).T
        # As the knot moves, h² changes at the rate 2h. The trapezoid rule overstates that integral by the chords.
        sums = own[:, : 2 * self.hinges].reshape(shape)
        steps = self._gaps * (sums[..., 1:] + sums[..., :-1]) - chords[:, None, :, :-2:2]
        hinges = squares[:, : 2 * self.hinges].reshape(shape)
        steps[:, 0, :, ::-1].cumsum(axis=2, out=hinges[:, 0, :, -2::-1])
        steps[:, 1].cumsum(axis=2, out=hinges[:, 1, :, 1:])
        squares[:, self._linear] = hinges[:, 0, :, 0]
        return squares

    def support(self, parents: np.ndarray, in_product: bool) -> Support:
        """Count the observations behind each parent times each slot, and say what follows from those counts."""
        acts = (parents.T != 0).astype(float)
        if self._repeats is not None:
            acts *= self._repeats[:, None]
        rows = acts.sum(axis=0)[:, None]
        running = self._by_place(reduce(add, (block.places @ acts[block.rows] for block in self._blocks))).cumsum(2)
        above, below = np.zeros((2, len(parents), *self._shape))
        above[..., 1:], below[..., 1:] = rows[:, None] - running[..., 1:-1:2], running[..., :-2:2]
        above, below = above.reshape(len(parents), -1), below.reshape(len(parents), -1)
        fewer = np.minimum(above, below)
        enough = fewer > end_span(self.observations, self._variables, in_product) * self._stretch
        linear = np.full((len(parents), len(self.column) - 2 * self.hinges), np.inf)
        if present := [block.straight.present @ acts[block.rows] for block in self._blocks if block.straight]:
            linear[:, self._shape[0] :] = reduce(add, present).T
        allowed = np.concatenate([enough, enough, linear >= min_rows(self.observations)], axis=1)
        return Support(above, below, linear, allowed, fewer > tail_rows(rows, in_product))

    def _by_place(self, sums: np.ndarray) -> np.ndarray:
        """Return sums by place, a column for each parent, indexed instead by parent, column and place."""
        count, width = self._shape
        return sums.T.reshape(sums.shape[1], count, 2 * width)

    def _summing(
        self, x: np.ndarray, place: np.ndarray, nodes: np.ndarray, scale: np.ndarray, ones: np.ndarray
    ) -> tuple[sparse.csc_array, sparse.csc_array, sparse.csc_array]:
        """Return a block's shares, places and chords. ``x`` and ``place`` have a column for each row of ``nodes``."""
        rows, count = x.shape
        starts = np.arange(rows + 1, dtype=np.int32) * count
        place = (place + np.arange(count, dtype=np.int32) * (2 * nodes.shape[1])).ravel()
        left = place >> 1
        past, short = (
            (x - nodes.take(left).reshape(x.shape)) / scale,
            (nodes.take(left + 1).reshape(x.shape) - x) / scale,
        )
        shares, targets = np.empty((rows, count, 2)), np.empty((x.size, 2), dtype=np.int32)
        gap = past + short
        shares[..., 0], shares[..., 1] = short / gap, past / gap
        targets[:, 0], targets[:, 1] = self._sums.position(left), self._sums.position(left + 1)
        return (
            sparse.csc_array((shares.ravel(), targets.ravel(), 2 * starts), shape=(self._sums.height, rows)),
            sparse.csc_array((ones[: x.size], place, starts), shape=(2 * nodes.size, rows)),
            sparse.csc_array(((past * short).ravel(), place, starts), shape=(2 * nodes.size, rows)),
        )


def _compress(x: np.ndarray, low: np.ndarray, scale: np.ndarray) -> _Straight:
    """Return (x - low) / scale as sparse matrices, for ``x`` with a row for each of the data's columns."""
    row, column = np.divmod((x != low[:, None]).T.ravel().nonzero()[0], len(x))
    starts = row.searchsorted(np.arange(x.shape[1] + 1)).astype(np.int32)
    entries = (x[column, row] - low[column]) / scale[column]
    pattern = column.astype(np.int32), starts
    return _Straight(*(sparse.csc_array((entries**power, *pattern), shape=x.shape) for power in (1, 2, 0)))
