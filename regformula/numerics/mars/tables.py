"""Fewer rows that stand for many: the frequency table of a problem, and a sample of a large one."""

import math
from dataclasses import replace

import numpy as np

from regformula.numerics.mars.problem import Problem

PILOT_ROWS = 5000  # of high responses, and again of low ones
# A search judges a sample by its number of observations, and would find little in 5,000 that hold a handful of events.
# So a common row counts as several, until there are events for one in this many rows. More would chase the gaps
# between the common rows.
_LEAST_ODDS = 10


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
    totals = [counts[stratum].sum() for stratum in strata]
    strides = [math.ceil(total / PILOT_ROWS) for total in totals]
    rows, repeats, shares = [], [], []
    for stratum, total, stride in zip(strata, totals, strides, strict=True):
        steps = np.arange(0, total, stride)
        taken, times = np.unique(counts[stratum].cumsum().searchsorted(steps, "right"), return_counts=True)
        stands_for = max(1.0, min(stride // min(strides), total // (_LEAST_ODDS * min(totals))))
        rows.append(stratum[taken])
        repeats.append(times * float(stands_for))
        shares.append(np.full(len(taken), total / len(steps) / stands_for))
    sample = problem.counted(np.concatenate(rows), np.concatenate(repeats))
    return replace(sample, weights=sample.row_weights * np.concatenate(shares))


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
