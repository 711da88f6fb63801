"""Where knots may go: far enough from each other and from the ends that a run of noise cannot bend the fit.

Rows and ranks here are those of the observations, as if each row of a frequency table were written out.
"""

import math

import numpy as np

MIN_ROWS = 5
TAIL_SHARE = 16  # one candidate in so many may go to each tail


def min_rows(rows: int) -> int:
    """Return the fewest rows that a term may rest on: five, or a fifth of a sample of under 25."""
    return max(1, min(MIN_ROWS, rows // 5))


def _count(marked: np.ndarray, repeats: np.ndarray | None) -> int:
    """Return the number of observations in the marked rows."""
    return int(np.count_nonzero(marked) if repeats is None else repeats @ marked)


def rests_on_enough(factor: np.ndarray, acts: np.ndarray, repeats: np.ndarray | None, least: int) -> bool:
    """Whether, where its parent acts, a factor is often enough not zero, and often enough not its commonest value."""
    factor, repeats = factor[acts], None if repeats is None else repeats[acts]
    if _count(factor != 0, repeats) < least:
        return False
    # A value that all but a few observations share is the median of the first few.
    first = factor[: 2 * least - 1]
    if repeats is not None:
        first = first.repeat(np.minimum(repeats[: len(first)], least).astype(np.intp))
    common = sorted(first.tolist())[len(first) // 2]
    return _count(factor != common, repeats) >= least


def end_span(rows: int, variables: int, in_product: bool) -> float:
    """Return the number of rows that each side of a knot must exceed, among those where its parent acts."""
    run = math.floor(3 + math.log2(variables / 0.05))  # Friedman's end span
    if in_product:
        return 3 * run
    return min(1.5 * run, rows / 3)


def span_stretch(rarity: float) -> float:
    """Return by how much the end span grows when events are rare, so that each side of a knot can expect a few."""
    return max(1.0, rarity / 5)


def tail_rows(rows: np.ndarray, in_product: bool) -> np.ndarray:
    """Return the number of rows, out of those where its parent acts, up to which a knot's side is a tail."""
    return rows * (0.2 if in_product else 0.03)


def knot_ranks(rows: int, variables: int, max_knots: int) -> np.ndarray:
    """Return the positions of the candidate knots in a sorted column.

    They are evenly spaced about the median. Where that leaves wide steps, some crowd toward each end.
    """
    run = math.floor(math.log2(variables * rows / -math.log(0.95)) / 2.5)  # Friedman's minimum span
    margin = math.floor(end_span(rows, variables, in_product=False)) + 1
    tail = _tail_ranks(margin, 2 * run, rows / (max_knots + 1), max_knots // TAIL_SHARE)
    even = max_knots - 2 * len(tail)
    step = max(2 * run, rows / (even + 1))
    count = min(even, math.floor((rows - 1 - 2 * margin) / step) + 1)
    middle = ((rows - 1) / 2 + step * (np.arange(count) - (count - 1) / 2)).astype(np.intp)
    return np.concatenate([tail, middle, rows - 1 - tail[::-1]])


def _tail_ranks(margin: int, closest: int, step: float, most: int) -> np.ndarray:
    """Return at most so many ranks between the margin and the first even step, each about 1.5 times the last."""
    ranks, rank = list[int](), margin
    growth = max(1.5, (step / margin) ** (1 / max(most, 1)))
    while len(ranks) < most and rank + closest <= step:
        ranks.append(rank)
        rank = max(rank + closest, math.ceil(rank * growth))
    return np.array(ranks, dtype=np.intp)


def ranks_between(x: np.ndarray, low: float, high: float, most: int, repeats: np.ndarray | None) -> np.ndarray:
    """Return at most so many evenly spaced positions, in a sorted column, of the values strictly between two."""
    first, last = _count(x <= low, repeats), _count(x < high, repeats) - 1
    return np.linspace(first, last, min(most, last - first + 1)).astype(np.intp)


def place_among_knots(x: np.ndarray, ranks: np.ndarray, repeats: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct knots strictly inside a column's range, and each row's place among them.

    The place is 2k + 1 on knot k, and 2k between that knot and the one before.
    """
    order = x.argsort()
    ordered = x[order]
    knots = ordered[ranks if repeats is None else repeats[order].cumsum().searchsorted(ranks, "right")]
    knots = knots[(knots > np.concatenate([ordered[:1], knots[:-1]])) & (knots < ordered[-1])]
    edges = np.zeros(2 * len(knots) + 2, dtype=np.intp)
    edges[1:-1:2], edges[2::2], edges[-1] = ordered.searchsorted(knots), ordered.searchsorted(knots, "right"), len(x)
    place = np.empty(len(x), dtype=np.int32)
    place[order] = np.arange(len(edges) - 1, dtype=np.int32).repeat(edges[1:] - edges[:-1])
    return knots, place
