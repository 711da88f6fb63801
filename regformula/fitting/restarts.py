"""Other starts, for a likelihood that is not concave. Its maxima differ in which rows they fit and which they give up.

The starts are random but seeded. They make a higher maximum unlikely to be missed, and cannot rule that out.
"""

import numpy as np

from regformula.design.chunks import Chunk
from regformula.fitting.newton import Ending, Maximum, Newton, regressand
from regformula.fitting.supremum import coefficients_near, completed, is_better, nearby_supremum, resumed_supremum

_FEWEST_STARTS = 16  # which suffice if they all lead to one maximum
_PATIENCE = 60  # otherwise, the starts in a row that must fail to find a better one
_MOST_STARTS = 300
_SAMPLE_ROWS = 2**12  # of a large table, on which the starts are tried
_HALVINGS = 4, 16  # the fewest and the most, of the way from an impossible start


def supremum(
    newton: Newton,
    start: np.ndarray | None = None,
    ceiling: float = np.inf,
    precise: bool = True,
    fixed: np.ndarray | None = None,
) -> Maximum:
    """Return the best supremum that any start leads to. The arguments are those of ``Newton.maximise``."""
    return best_of_restarts(newton, nearby_supremum(newton, start, ceiling, precise, fixed), precise)


def best_of_restarts(newton: Newton, found: Maximum, precise: bool, seed: int = 0) -> Maximum:
    """Return a better supremum than the one that was ``found`` if another start leads to one, and otherwise that."""
    if newton.family.concave or not found.columns.any():
        return found
    if found.ending is Ending.IMPOSSIBLE and np.isfinite(newton.family.eta_range).any():  # which has been proved
        return found
    searcher, first = newton, found
    if newton.model_frame.held is None:
        sample = newton.model_frame.thinned(newton.rows // _SAMPLE_ROWS | 1)
        searcher = type(newton)(sample, newton.blocks, newton.family, newton.mean_response)
        first = nearby_supremum(searcher, found.coefficients, np.inf, False, found.fixed)
    if (best := _search(searcher, first, np.random.default_rng(seed))) is first:
        return found
    other = resumed_supremum(newton, found, best.point.coefficients, precise)
    return other if is_better(other, found) else found


def _search(newton: Newton, best: Maximum, rng: np.random.Generator) -> Maximum:
    """Try starts until enough of them in a row have failed to beat the best so far."""
    enough = _FEWEST_STARTS
    for count in range(1, _MOST_STARTS):
        start = _possible(newton, _random_start(newton, best, rng), best, int(rng.integers(*_HALVINGS)))
        other = newton.resume(best, start, precise=False)
        if newton.family.edges or is_better(other, best):  # on an edge, it may yet become better
            other = completed(newton, other, precise=False)
        if is_better(other, best):
            best, enough = other, count + _PATIENCE
        elif is_better(best, other):
            enough = max(enough, _PATIENCE)
        if count == enough:
            break
    return best


def _random_start(newton: Newton, best: Maximum, rng: np.random.Generator) -> np.ndarray:
    """Return coefficients that suit a few rows and ignore the rest, or that lie part of the way to such."""
    family, unevenness, emphasis = newton.family, rng.choice([1, 3, 6, 12]), rng.choice([0, 0.5, 1])
    steepness = rng.choice([1, 1, 1, 3, 10, 30])  # a steeper fit gives up on more rows

    def target(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        y = chunk.observed
        inside = (y > 0) & (y < family.mean_range[1])  # a family's own start would blur the small ones
        eta = family.link.apply(np.where(inside, y, family.start(y, chunk.weights)))
        information = regressand(family, chunk, eta, observed=False).weights
        pivot = eta.max() if family.link.name == "log" else 0.0  # an exponential may fall faster, but would overflow
        weights = information**emphasis * np.exp(unevenness * rng.normal(size=chunk.size))
        return pivot + steepness * (eta - pivot), weights

    start = coefficients_near(newton, best, target)
    if rng.random() < 1 / 3 and best.ending is Ending.MAXIMUM:
        return best.coefficients + (start - best.coefficients) / 3
    return start


def _possible(newton: Newton, start: np.ndarray, best: Maximum, halvings: int) -> np.ndarray:
    """Return a start if its means are possible, and otherwise close in on the edge between it and the best point.

    A maximum that fits the smallest responses closely lies near that edge.
    """
    if newton.read(start, best.direction).objective < np.inf:
        return start
    inside, outside = best.point.coefficients, start
    for _ in range(halvings):
        middle = (inside + outside) / 2
        if newton.read(middle, best.direction).objective < np.inf:
            inside = middle
        else:
            outside = middle
    return inside
