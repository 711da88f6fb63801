"""Fewer rows that stand for many: the frequency table of a problem, and a sample of a large one."""

import math
from dataclasses import replace

import numpy as np

from regformula.numerics.mars.problem import Problem

PILOT_ROWS = 5000  # of high responses, and again of low ones
_LEAST_ODDS = 10  # a pilot weighs rare events as if there were one for so many other rows


def tabulated(problem: Problem) -> Problem:
    """Return the problem with equal observations in one row, so that it is the same however they were laid out."""
    numbers = (x for x, is_linear in zip(problem.columns, problem.linear, strict=True) if not is_linear)
    if problem.repeats is None and np.diff(np.sort(next(numbers, problem.y))).all():  # no two rows are equal
        return problem
    keys = _keys(problem)
    # Under arbitrary shares only equal rows have equal blends, so they end up side by side.
    order = _blended_order(keys, np.random.default_rng(0).uniform(1, 2, len(keys)))
    repeated = np.arange(1, len(order))  # the places in that order whose row may equal the one before
    for key in keys:
        repeated = repeated[key[order[repeated]] == key[order[repeated - 1]]]
    if not repeated.size and problem.repeats is None:
        return problem
    starts = np.delete(np.arange(len(order)), repeated)
    return problem.counted(order[starts], np.add.reduceat(problem.row_counts[order], starts))


def pilot_rows(problem: Problem) -> Problem:
    """Return a small problem that stands for a large one. High responses are sampled apart, as they may be rare.

    Observations are taken at even steps along a blend of the columns.
    """
    if len(problem.y) <= 2 * PILOT_ROWS:
        return problem
    keys, counts = [problem.y, *problem.columns], problem.row_counts
    order = _blended_order(keys, np.sqrt(np.arange(len(keys)) + 2))
    high = problem.y[order] > problem.mean(problem.y)
    strata = [stratum for stratum in (order[high], order[~high]) if len(stratum)]
    rows, repeats, shares = [], [], []
    for stratum in strata:
        so_far = counts[stratum].cumsum()
        steps = np.arange(0, so_far[-1], math.ceil(so_far[-1] / PILOT_ROWS))
        taken, times = np.unique(so_far.searchsorted(steps, "right"), return_counts=True)
        rows.append(stratum[taken])
        repeats.append(times.astype(float))
        shares.append(np.full(len(taken), so_far[-1] / len(steps)))
    sample = problem.counted(np.concatenate(rows), np.concatenate(repeats))
    return _with_commoner_events(sample, np.concatenate(shares))


def _with_commoner_events(sample: Problem, shares: np.ndarray) -> Problem:
    """Return a sample whose rows each stand for so many, but for those without an event, if events are rare.

    At their full weight the search would see only the few events that a plain sample has. Dividing it multiplies the
    odds of an event, and nearly so its rate, which an offset undoes.
    """
    weights = sample.row_weights * shares
    outcomes = {0.0: 1, 1.0: -1} if sample.family.support == "successes" else {0.0: 1}
    for common, sign in outcomes.items():
        is_common = sample.y == common
        if is_common.all() or not is_common.any():
            break
        odds = weights[is_common].sum() / weights[~is_common].sum()
        thinning = min(odds / _LEAST_ODDS, shares[is_common].min() / shares.min())
        if thinning > 1:
            offset = sample.plus_offset(np.full(len(weights), sign * math.log(thinning)))
            return replace(sample, weights=np.where(is_common, weights / thinning, weights), offset=offset)
    return replace(sample, weights=weights)


def _keys(problem: Problem) -> list[np.ndarray]:
    """Return all the values by which one observation can differ from another."""
    keys = [*problem.columns, problem.y]
    if problem.offset is not None:
        keys.append(problem.offset)
    if problem.weights is not None:
        keys.append(problem.per_observation(problem.weights))
    return keys


def _blended_order(keys: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """Sort the rows by a blend of their values, which depends on neither their order nor the columns' units."""
    blend = np.zeros(len(keys[0]))
    for x, share in zip(keys, shares, strict=True):
        low = x.min()
        blend += (x - low) * (share / (x.max() - low or 1.0))
    return blend.argsort()
