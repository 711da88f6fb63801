"""Candidate knots, and sums over the rows between them.

A hinge is linear between knots. So the sums of v and of x v in each bin, accumulated from either end, give the
inner product of a vector v with every hinge of x at once.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from regformula.core.mars.problem import Hinge, Problem

BLOCK_ROWS = 16384  # the products of a block of rows stay in the processor's cache


def end_span(rows: float, variables: int, in_product: bool) -> float:
    """Return the number of rows that each side of a knot must exceed, out of the ``rows`` where its parent acts."""
    run = math.floor(3 + math.log2(variables / 0.05))  # Friedman (1991), equation 45
    return max(3 * run, 0.1 * rows) if in_product else min(max(1.5 * run, 0.03 * rows), rows / 3)


def knot_span(rows: float, variables: int) -> int:
    """Return the least number of rows from one candidate knot to the next: twice Friedman's equation 43."""
    return 2 * math.floor(-math.log2(-math.log(0.95) / (variables * rows)) / 2.5)


def knot_ranks(rows: int, variables: int, max_knots: int) -> np.ndarray:
    """Return the positions of the candidate knots in a sorted column: evenly spaced, and centred on the median."""
    room = rows - 1 - 2 * math.floor(end_span(rows, variables, in_product=False))
    step = max(knot_span(rows, variables), rows / (max_knots + 1))
    count = min(max_knots, math.floor(room / step) + 1)
    return ((rows - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)).astype(np.intp)


@dataclass(frozen=True)
class Block:
    """Sparse matrices that sum a block of rows, with a column for each row."""

    rows: slice
    powers: tuple[sparse.csc_array, ...]  # 1, x and x² in the bin of each knotted column
    places: sparse.csc_array  # 1 in the place of each knotted column: between two knots, or on one
    straight: tuple[sparse.csc_array, ...]  # x and x² for each column without knots


class Grid:
    """Every factor by which a term can be multiplied, in numbered slots.

    The slots hold max(0, x - knot) for each knotted column and knot, then max(0, knot - x) likewise, then x - min
    for the knotted columns and for the others. Columns with fewer knots than the rest are padded with their maximum.
    Sums are taken with each column scaled to a range of 1, which changes no fit.
    """

    def __init__(self, problem: Problem, max_knots: int) -> None:
        rows = len(problem.y)
        self.variables = max(1, problem.variables)
        ranks = knot_ranks(rows, self.variables, max_knots)
        knotted: dict[int, np.ndarray] = {}
        straight, places = [], []
        for column, x in enumerate(problem.columns):
            knots, place = (np.empty(0), x) if problem.linear[column] else _place_among_knots(x, ranks)
            if len(knots):
                knotted[column] = knots
                places.append(place)
            else:
                straight.append(column)

        columns = np.array([*knotted, *straight], dtype=np.intp)
        low, high = np.array([(x.min(), x.max()) for x in problem.columns]).reshape(-1, 2)[columns].T
        scale = np.where(high > low, high - low, 1.0)
        count, width = self.shape = len(knotted), max(map(len, knotted.values()), default=0)
        table = np.repeat(high[:count, None], width, axis=1)
        for row, knots in zip(table, knotted.values(), strict=True):
            row[: len(knots)] = knots

        self.hinges = count * width  # of each sign
        self.column = np.concatenate([np.repeat(columns[:count], width)] * 2 + [columns])
        self.sign = np.repeat([1, -1, 0], [self.hinges, self.hinges, len(columns)])
        self.knot = np.concatenate([table.ravel(), table.ravel(), low])

        # Measuring from the middle knot keeps a large offset or a far outlier from swamping the sums.
        origin = np.concatenate([[knots[len(knots) // 2] for knots in knotted.values()], low[count:]])
        self._knots = (table - origin[:count, None]) / scale[:count, None]
        self._low = ((low - origin) / scale)[:count]
        self._blocks = []
        for start in range(0, rows, BLOCK_ROWS):
            block = slice(start, min(rows, start + BLOCK_ROWS))
            values = np.array([problem.columns[column][block] for column in columns]).reshape(-1, block.stop - start)
            values -= origin[:, None]
            values /= scale[:, None]
            self._blocks.append(_block(block, values, [place[block] for place in places], width))

    def hinge(self, slot: int) -> Hinge:
        """Return the factor in a slot."""
        return Hinge(int(self.column[slot]), int(self.sign[slot]), float(self.knot[slot]) + 0.0)

    def products(self, parents: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Return the inner products of each vector with each parent times each slot, indexed in that order."""
        (below, x_below), (above, x_above), (straight,) = self._sums(parents, vectors, powers=2)
        linear = (x_below[..., :1] + x_above[..., :1]).sum(axis=2)
        linear -= self._low * (below[..., :1] + above[..., :1]).sum(axis=2)
        rising, falling = x_above - self._knots * above, self._knots * below - x_below
        return self._in_slots(rising, falling, linear, straight).reshape(len(vectors), len(parents), -1)

    def squares(self, parent: np.ndarray) -> np.ndarray:
        """Return the squared length of a parent times each slot."""
        below, above, (_, straight) = self._sums(parent[None], parent[None], powers=3)

        def about(sums: np.ndarray, knot: np.ndarray) -> np.ndarray:
            return sums[2] - knot * (2 * sums[1] - knot * sums[0])

        linear = about((below[..., :1] + above[..., :1]).sum(axis=3), self._low)
        return self._in_slots(about(above, self._knots), about(below, self._knots), linear, straight)[0]

    def eligible(self, parent: np.ndarray, in_product: bool) -> tuple[np.ndarray, np.ndarray]:
        """Mark the slots whose knots have enough of a parent's rows on each side, and count each hinge's rows."""
        acts = (parent != 0).astype(float)
        rows = float(acts.sum())
        count, width = self.shape
        tally = sum(block.places @ acts[block.rows] for block in self._blocks)
        running = np.reshape(tally, (count, 2 * width + 1)).cumsum(axis=1)
        below, above = running[:, :-1:2], rows - running[:, 1::2]
        end = end_span(rows, self.variables, in_product)
        allowed = (np.maximum(below, above) < rows - end) & (np.minimum(below, above) > 0)
        if in_product:
            stretch = np.where(allowed, running[:, 1::2] // knot_span(rows, self.variables), -1)
            allowed[:, 1:] &= stretch[:, 1:] != stretch[:, :-1]
        always = np.ones(len(self.column) - 2 * self.hinges, dtype=bool)
        return np.concatenate([allowed.ravel(), allowed.ravel(), always]), np.concatenate([above, below]).ravel()

    def _sums(self, parents: np.ndarray, vectors: np.ndarray, powers: int) -> tuple[np.ndarray, ...]:
        """Sum powers of x times vector times parent: below each knot, from it upward, and for the other columns."""
        count, width = self.shape
        pairs = len(vectors) * len(parents)
        binned = np.zeros((powers, count * (width + 1), pairs))
        straight = np.zeros((powers - 1, len(self.column) - 2 * self.hinges - count, pairs))
        for block in self._blocks:
            product = (vectors[:, None, block.rows] * parents[:, block.rows]).reshape(pairs, -1).T.copy()
            for total, matrix in (
                *zip(binned, block.powers, strict=False),
                *zip(straight, block.straight, strict=False),
            ):
                total += matrix @ product
        bins = binned.transpose(0, 2, 1).reshape(powers, pairs, count, width + 1)
        below, above = np.empty((2, powers, pairs, count, width))
        np.add.accumulate(bins[..., :-1], axis=3, out=below)
        np.add.accumulate(bins[..., :0:-1], axis=3, out=above[..., ::-1])
        return below, above, straight.transpose(0, 2, 1)

    def _in_slots(self, *parts: np.ndarray) -> np.ndarray:
        return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def _place_among_knots(x: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's knots, and each row's place: 2k + 1 on knot k, and 2k just below it."""
    order = x.argsort()
    ordered = x[order]
    knots = ordered[ranks]
    knots = knots[(knots > np.concatenate([ordered[:1], knots[:-1]])) & (knots < ordered[-1])]
    edges = np.zeros(2 * len(knots) + 2, dtype=np.intp)
    edges[1:-1:2], edges[2::2], edges[-1] = ordered.searchsorted(knots), ordered.searchsorted(knots, "right"), len(x)
    place = np.empty(len(x), dtype=np.int32)
    place[order] = np.arange(len(edges) - 1, dtype=np.int32).repeat(edges[1:] - edges[:-1])
    return knots, place


def _block(rows: slice, values: np.ndarray, places: list[np.ndarray], width: int) -> Block:
    """Build the summing matrices from scaled values, a row for each column with the knotted ones first."""
    count, size = len(places), values.shape[1]
    place = np.array(places, dtype=np.int32).reshape(count, size).T
    column = np.arange(count, dtype=np.int32)
    starts = np.arange(size + 1, dtype=np.int32) * count

    def summing(entries: np.ndarray, targets: np.ndarray, height: int) -> sparse.csc_array:
        return sparse.csc_array((entries, targets, starts), shape=(count * height, size))

    x, ones = values[:count].T.ravel(), np.ones(count * size)
    bins = (((place + 1) >> 1) + column * (width + 1)).ravel()
    powers = tuple(summing(power, bins, width + 1) for power in (ones, x, x * x))
    tally = summing(ones, (place + column * (2 * width + 1)).ravel(), 2 * width + 1)
    if count == len(values):
        return Block(rows, powers, tally, ())
    straight = sparse.csc_array(values[count:])
    return Block(rows, powers, tally, (straight, straight.power(2)))
