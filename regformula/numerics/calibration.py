"""Responses against their fitted means, in groups of similar mean: what single zeros and ones cannot show."""

from typing import NamedTuple

import numpy as np

from regformula.numerics.quantiles import quantiles_of


class Groups(NamedTuple):
    weights: np.ndarray
    fitted: np.ndarray  # the weighted mean in each group
    observed: np.ndarray
    variance: np.ndarray  # of ``observed``, if the model is right


def grouped_by_fit(
    y: np.ndarray,
    fitted: np.ndarray,
    variance: np.ndarray,
    weights: np.ndarray,
    count: int,
    repeats: np.ndarray | None = None,
    least_rows: int = 1,
) -> Groups:
    """Return up to ``count`` groups of about equal size, never parting rows of equal fit.

    A row may stand for several, its ``repeats``. A group of under ``least_rows`` rows joins its neighbour.
    """
    edges = np.unique(quantiles_of(fitted, np.linspace(0, 1, count + 1)[1:-1], repeats))
    rows_below = np.bincount(np.searchsorted(edges, fitted), repeats, edges.size + 1).cumsum()
    kept, start = [], 0.0
    for edge, rows in zip(edges, rows_below[:-1], strict=True):
        if min(rows - start, rows_below[-1] - rows) >= least_rows:
            kept.append(edge)
            start = rows
    group = np.searchsorted(kept, fitted)
    sums = np.array([np.bincount(group, weights * values) for values in (np.ones(y.size), fitted, y, variance)])
    total, *others = sums[:, sums[0] > 0]
    return Groups(total, others[0] / total, others[1] / total, others[2] / total**2)


def group_count(rows: int) -> int:
    """Return the number of groups that a plot of calibration shows."""
    return 10 if rows < 2000 else 20
