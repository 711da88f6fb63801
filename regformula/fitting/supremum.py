"""The greatest likelihood of a model: Newton's method, carried on to the edge and restarted where it may miss one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regformula.design.chunks import Chunk
from regformula.fitting.cross_products import Regressand, Times
from regformula.fitting.edge import clear_of_edge, follow_barrier
from regformula.fitting.newton import Ending, Maximum, Newton
from regformula.numerics.solution import solve

_FEWEST_STARTS, _MOST_STARTS = 12, 60  # the first suffice if they all lead to one maximum
_SAMPLE_ROWS = 2**12  # of a large table, on which the other starts are tried
_DISTINCT = 1e-7  # the share of the deviance by which two maxima differ
_MOST_HALVINGS = 12


def supremum(
    newton: Newton,
    start: np.ndarray | None = None,
    ceiling: float = np.inf,
    precise: bool = True,
    fixed: np.ndarray | None = None,
) -> Maximum:
    """Return the best of the maxima that can be found. The arguments are those of ``Newton.maximise``."""
    return best_of_restarts(newton, nearby_supremum(newton, start, ceiling, precise, fixed), precise)


def nearby_supremum(
    newton: Newton, start: np.ndarray | None, ceiling: float, precise: bool, fixed: np.ndarray | None = None
) -> Maximum:
    """Return the maximum that one start leads to."""
    return _completed(newton, newton.maximise(start, ceiling, precise, fixed), precise)


def resumed_supremum(newton: Newton, earlier: Maximum, start: np.ndarray, precise: bool) -> Maximum:
    """Return the maximum that a start leads to, given an ``earlier`` one of the same columns."""
    found = newton.resume(earlier, start, precise)
    if found.ending is Ending.IMPOSSIBLE or (found.ending is Ending.STALLED and not newton.family.edges):
        found = newton.maximise(start, -np.inf, precise, earlier.fixed)
    return _completed(newton, found, precise)


def _completed(newton: Newton, found: Maximum, precise: bool) -> Maximum:
    """Tell a maximum from a limit that no coefficients attain."""
    family = newton.family
    if family.edges and not clear_of_edge(newton, found):
        return follow_barrier(newton, found, precise)
    means_may_vanish = family.support == "real" and not family.concave
    if means_may_vanish and (found.ending is Ending.STALLED or (precise and found.receding)):
        return replace(found, ending=Ending.EDGE)
    return found


def best_of_restarts(newton: Newton, found: Maximum, precise: bool) -> Maximum:
    """Return a better maximum than one that was ``found``, if the likelihood may have several and a start shows one."""
    if newton.family.concave or not newton.may_separate or not found.columns.any():
        return found
    if found.ending is Ending.IMPOSSIBLE and np.isfinite(newton.family.eta_range).any():
        return found
    if newton.model_frame.held is None:
        sample = newton.model_frame.thinned(newton.rows // _SAMPLE_ROWS | 1)
        searcher = Newton(sample, newton.blocks, newton.family, newton.mean_response)
        first = nearby_supremum(searcher, found.coefficients, np.inf, False, found.fixed)
    else:
        searcher, first = newton, found
    best, several = first, False
    rng = np.random.default_rng(0)
    for count in range(_MOST_STARTS):
        if count >= _FEWEST_STARTS and not several:
            break
        start = _possible(searcher, _random_start(searcher, best, rng, count), best)
        other = _completed(searcher, searcher.resume(best, start, precise=False), precise=False)
        several = several or is_better(other, best) or is_better(best, other)
        if is_better(other, best):
            best = other
    if best is first:
        return found
    other = resumed_supremum(newton, found, best.point.coefficients, precise)
    return other if is_better(other, found) else found


def is_better(one: Maximum, other: Maximum) -> bool:
    """Tell whether one search ended at a clearly lower deviance than another, or as low while only it converged."""
    margin = _DISTINCT * abs(one.objective)
    if other.ending is Ending.STALLED and one.ending is not Ending.STALLED:
        return one.objective <= other.objective + margin
    return one.objective + margin < other.objective


def _random_start(newton: Newton, best: Maximum, rng: np.random.Generator, count: int) -> np.ndarray:
    """Return coefficients that suit a few rows and ignore the rest, since maxima differ in which rows they fit."""
    family, coefficients = newton.family, best.coefficients
    spread = (1, 3, 6)[count % 3]

    def respond(chunk: Chunk, times: Times) -> Regressand:
        eta = family.link.apply(family.start(chunk.observed, chunk.weights))
        offset = 0.0 if chunk.offset is None else chunk.offset
        return Regressand(eta - offset, np.exp(spread * rng.normal(size=chunk.size)), 0.0)

    products = newton.layout.read(respond)
    X, precision = products.take(newton.blocks)
    held = np.where(best.columns, 0, coefficients)
    start = solve(X * best.columns, products.y - X @ held, products.ones, precision).coefficients
    if family.link.limits == (0, 1):
        start = start * (3, 10)[count % 2]
    return start + held


def _possible(newton: Newton, start: np.ndarray, best: Maximum) -> np.ndarray:
    """Draw a start towards the best point by halves, until its means are possible."""
    for _ in range(_MOST_HALVINGS):
        if newton.read(start, best.direction).objective < np.inf:
            return start
        start = (start + best.point.coefficients) / 2
    return best.point.coefficients
