"""Inner products with every candidate hinge at once, for the price of two multiplications per row and column.

Call a column's minimum, knots and maximum its nodes. Every hinge is linear between nodes, so a row can be shared
between the two nodes around it, in proportion to its nearness, without changing any inner product. One sparse
matrix does that for all columns. Two running sums over the nodes then give the product with each hinge. They start
from the hinge's own end of the range, so that a far outlier on the other side cannot swamp it.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regformula.core.mars.knots import end_span, knot_ranks, place_among_knots
from regformula.core.mars.problem import Hinge, Problem

BLOCK_ROWS = 4096  # so that a block's products stay in the processor's cache
FEW_KNOTS = 64  # up to here, multiplying by a table of the hinges at the nodes beats the running sums


@dataclass(frozen=True)
class _Block:
    """Sparse matrices that sum over some rows of the data, with a column for each row."""

    rows: slice
    shares: sparse.csc_array  # the row's shares of its two nodes
    places: sparse.csc_array  # 1 in the row's place: on a knot or between two
    chords: sparse.csc_array  # in that place, (x - left node) (right node - x): how far a chord of x² lies above it
    straight: sparse.csc_array | None  # x - min of the columns without knots, which are mostly sparse indicators


class Grid:
    """Every factor by which a term can be multiplied, in numbered slots.

    The slots hold max(0, x - knot) for each knotted column and knot, then max(0, knot - x) likewise, then x - min
    for the knotted columns and for the others. A column with fewer knots than the rest is padded with its maximum.
    Sums are taken with each column scaled to a range of 1, which changes no fit.
    """

    def __init__(self, problem: Problem, max_knots: int) -> None:
        rows = len(problem.y)
        self._variables = max(1, problem.variables)
        ranks = knot_ranks(rows, self._variables, max_knots)
        placed = {j: place_among_knots(x, ranks) for j, x in enumerate(problem.columns) if not problem.linear[j]}
        placed = {j: (knots, place) for j, (knots, place) in placed.items() if len(knots)}
        columns = np.array([*placed, *(j for j in range(len(problem.columns)) if j not in placed)], dtype=np.intp)
        low, high = np.array([(x.min(), x.max()) for x in problem.columns]).reshape(-1, 2)[columns].T
        scale = np.where(high > low, high - low, 1.0)

        self._count = count = len(placed)
        self._width = width = max((len(knots) for knots, _ in placed.values()), default=0)
        nodes = high[:count, None].repeat(width + 2, axis=1)
        nodes[:, 0] = low[:count]
        for row, (knots, _) in zip(nodes, placed.values(), strict=True):
            row[1 : len(knots) + 1] = knots

        self.hinges = count * width  # of each sign
        self.column = np.concatenate([columns[:count].repeat(width)] * 2 + [columns])
        self.sign = np.array([1, -1, 0]).repeat([self.hinges, self.hinges, len(columns)])
        self.knot = np.concatenate([nodes[:, 1:-1].ravel()] * 2 + [low])

        self._gaps = (nodes[:, 1:] - nodes[:, :-1]) / scale[:count, None]
        self._table = None
        if width <= FEW_KNOTS:
            offsets = (nodes[:, :, None] - nodes[:, None, :]) / scale[:count, None, None]
            self._table = np.maximum(np.concatenate([offsets[..., :-1], -offsets[..., 1:]], axis=2), 0.0)

        self._blocks = []
        step = max(BLOCK_ROWS, 16 * width)  # a block must outweigh the sums that it is added to
        ones = np.ones(count * min(rows, step))
        for start in range(0, rows, step):
            block = slice(start, min(rows, start + step))
            x = np.array([problem.columns[j][block] for j in columns]).reshape(-1, block.stop - start)
            places = np.array([place[block] for _, place in placed.values()], dtype=np.int32).reshape(x[:count].shape)
            straight = _sparse((x[count:] - low[count:, None]) / scale[count:, None]) if count < len(x) else None
            sums = _summing_matrices(x[:count].T.copy(), places.T.copy(), nodes, scale[:count], ones)
            self._blocks.append(_Block(block, *sums, straight))

    def hinge(self, slot: int) -> Hinge:
        """Return the factor in a slot."""
        return Hinge(int(self.column[slot]), int(self.sign[slot]), float(self.knot[slot]) + 0.0)  # -0.0 + 0.0 is 0.0

    def products(self, parents: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return the inner product of each vector with each parent times each slot, indexed in that order."""
        return self._in_slots(*self._sums(parents, vectors)).reshape(len(vectors), len(parents), -1)

    def squares(self, parent: np.ndarray) -> np.ndarray:
        """Return the squared length of a parent times each slot."""
        rising, falling, _ = self._sums(parent[None], parent[None])
        weights = parent * parent
        chords = np.zeros((self._count, 2 * self._width + 1))
        straight = np.zeros((1, len(self.column) - 2 * self.hinges - self._count))
        for block in self._blocks:
            chords += (block.chords @ weights[block.rows]).reshape(chords.shape)
            if block.straight is not None:
                straight += block.straight.power(2) @ weights[block.rows]

        def integrate(sums: np.ndarray, gaps: np.ndarray, excess: np.ndarray) -> np.ndarray:
            # As a knot moves, h² changes at the rate 2h. The trapezoid rule overstates that integral by the chords.
            ends = sums.copy()
            ends[..., 1:] += sums[..., :-1]
            return (gaps * ends - excess).cumsum(axis=2)

        gaps, excess = self._gaps, chords[:, ::2]
        rising = integrate(rising[..., ::-1], gaps[:, ::-1], excess[:, ::-1])[..., ::-1]
        return self._in_slots(rising, integrate(falling, gaps, excess), straight)[0]

    def support(self, parent: np.ndarray, in_product: bool) -> tuple[np.ndarray, np.ndarray]:
        """Count the rows where a parent times each hinge is not zero, and mark the slots whose knots are allowed."""
        acts = (parent != 0).astype(float)
        rows = float(acts.sum())
        tally = sum(block.places @ acts[block.rows] for block in self._blocks)
        running = np.reshape(tally, (self._count, 2 * self._width + 1)).cumsum(axis=1)
        below, above = running[:, :-1:2], rows - running[:, 1::2]
        allowed = np.ones(len(self.column), dtype=bool)
        enough = np.minimum(below, above) > end_span(rows, self._variables, in_product)
        allowed[: self.hinges] = allowed[self.hinges : 2 * self.hinges] = enough.ravel()
        return np.concatenate([above, below]).ravel(), allowed

    def _sums(self, parents: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the products with rising hinges from the minimum on, falling ones up to the maximum, and the rest."""
        count, width, pairs = self._count, self._width, len(vectors) * len(parents)
        shares = None
        straight = np.zeros((len(self.column) - 2 * self.hinges - count, pairs))
        for block in self._blocks:
            product = (vectors[:, None, block.rows] * parents[:, block.rows]).reshape(pairs, -1).T.copy()
            if shares is None:
                shares = block.shares @ product
            else:
                shares += block.shares @ product
            if block.straight is not None:
                straight += block.straight @ product
        assert shares is not None
        at_nodes = shares.reshape(count, width + 2, pairs)
        if self._table is not None:
            both = (at_nodes.transpose(0, 2, 1) @ self._table).transpose(1, 0, 2)
            return both[..., : width + 1], both[..., width + 1 :], straight.T
        at_nodes = at_nodes.transpose(2, 0, 1).copy()
        rising, falling = at_nodes[..., :0:-1].cumsum(axis=2), at_nodes[..., :-1].cumsum(axis=2)
        rising *= self._gaps[:, ::-1].copy()
        falling *= self._gaps
        return rising.cumsum(axis=2)[..., ::-1], falling.cumsum(axis=2), straight.T

    def _in_slots(self, rising: np.ndarray, falling: np.ndarray, straight: np.ndarray) -> np.ndarray:
        hinges, shape = self.hinges, (len(rising), self._count, self._width)
        slots = np.empty((len(rising), len(self.column)))
        slots[:, :hinges].reshape(shape)[:] = rising[..., 1:]
        slots[:, hinges : 2 * hinges].reshape(shape)[:] = falling[..., :-1]
        slots[:, 2 * hinges : 2 * hinges + self._count] = rising[..., 0]
        slots[:, 2 * hinges + self._count :] = straight
        return slots


def _summing_matrices(
    x: np.ndarray, place: np.ndarray, nodes: np.ndarray, scale: np.ndarray, ones: np.ndarray
) -> tuple[sparse.csc_array, sparse.csc_array, sparse.csc_array]:
    """Return a block's shares, places and chords. ``x`` and ``place`` have a column for each row of ``nodes``."""
    rows, count = x.shape
    column, starts = np.arange(count, dtype=np.int32), np.arange(rows + 1, dtype=np.int32) * count
    left = (place >> 1) + column * nodes.shape[1]
    past, short = (x - nodes.take(left)) / scale, (nodes.take(left + 1) - x) / scale
    gap = past + short
    shares = np.stack([short / gap, past / gap], axis=2).ravel(), np.stack([left, left + 1], axis=2).ravel(), 2 * starts
    places = 2 * nodes.shape[1] - 3
    targets = (place + column * places).ravel()
    return (
        sparse.csc_array(shares, shape=(nodes.size, rows)),
        sparse.csc_array((ones[: x.size], targets, starts), shape=(count * places, rows)),
        sparse.csc_array(((past * short).ravel(), targets, starts), shape=(count * places, rows)),
    )


def _sparse(dense: np.ndarray) -> sparse.csc_array:
    """Compress a matrix, several times faster than SciPy's own conversion."""
    height, width = dense.shape
    columns, rows = np.divmod((dense != 0).T.ravel().nonzero()[0], height)
    starts = columns.searchsorted(np.arange(width + 1))
    return sparse.csc_array((dense[rows, columns], rows.astype(np.int32), starts.astype(np.int32)), shape=dense.shape)
