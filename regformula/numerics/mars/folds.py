"""Folds for cross-validation that depend on the rows' values and not on their order."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regformula.numerics.folds import Fold, draw_folds
from regformula.numerics.mars.problem import Problem

_MOST_DEALT = 10**6  # up to so many observations of a table are dealt one by one, which keeps small folds equal in size


def splits(problem: Problem, folds: int, seed: int) -> Iterator[tuple[Problem, Problem, np.ndarray]]:
    """Yield each fold's training problem, its held-out problem, and the positions of the held-out rows.

    The observations that a row counts are parted among the folds, so a row may be on both sides.
    """
    for rows, repeats in _draw(problem, folds, seed):
        left = problem.row_counts.copy()
        left[rows] -= repeats
        kept = np.flatnonzero(left)
        training = problem.counted(kept, left[kept])
        yield training, _with_average_levels(problem.counted(rows, repeats), training), rows


def _with_average_levels(held_out: Problem, training: Problem) -> Problem:
    """Give a level that the training rows lack their share of each other level, as a prediction does."""
    columns = list(held_out.columns)
    for factor in np.unique(training.variable[training.is_level]):  # of fewer levels, the one left has no term
        levels = np.flatnonzero(training.variable == factor).tolist()
        shares = {level: training.mean(training.columns[level]) for level in levels}
        is_new = sum(columns[level] for level, share in shares.items() if not share)
        if np.any(is_new):
            for level, share in shares.items():
                columns[level] = np.where(is_new, share, columns[level])
    return replace(held_out, columns=columns)


def parted_rows(problem: Problem, folds: int, seed: int) -> Problem:
    """Return the problem with each row written once for each fold that holds out some of its observations."""
    rows, repeats = map(np.concatenate, zip(*_draw(problem, folds, seed), strict=True))
    order = rows.argsort(kind="stable")
    return problem.counted(rows[order], repeats[order])


def _draw(problem: Problem, folds: int, seed: int) -> list[Fold]:
    order, observations = _canonical_order(problem), problem.observations
    folds = min(folds, observations)
    if problem.repeats is not None and observations > _MOST_DEALT:
        drawn = draw_folds(len(order), problem.repeats[order], folds, seed)
        return [Fold(order[places], repeats) for places, repeats in drawn]
    owners = order.repeat(problem.row_counts[order].astype(np.intp))
    tallies = (np.unique(owners[fold.rows], return_counts=True) for fold in draw_folds(observations, None, folds, seed))
    return [Fold(rows, repeats.astype(float)) for rows, repeats in tallies]


def _canonical_order(problem: Problem) -> np.ndarray:
    """Sort the rows by the response, and where it is tied by the columns, the weights and the offset."""
    order = problem.y.argsort()
    if np.diff(problem.y[order]).all():
        return order
    others = (values for values in (problem.offset, problem.weights) if values is not None)
    return np.lexsort((*others, *problem.columns, problem.y))
