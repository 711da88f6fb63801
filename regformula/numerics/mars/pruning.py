"""The backward pass: drop one term at a time, working on the forward pass's triangle and not on the rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regformula.numerics.mars.basis import ForwardPass
from regformula.numerics.mars.costs import Complexity, Costs, gcv
from regformula.numerics.mars.problem import EXACT, TIE, HingeTerm, Problem

_MOST_LEVERAGE = 0.9  # a row beyond this is a freak, and the bounds will deal with its like


@dataclass(frozen=True)
class Path:
    """Nested models, indexed by their number of terms. ``coefficients`` has a row for each, the intercept first."""

    forward: ForwardPass
    costs: Costs
    subsets: tuple[tuple[int, ...], ...]
    coefficients: np.ndarray
    rss: np.ndarray
    complexity: np.ndarray
    gcv: np.ndarray

    def terms(self, size: int) -> list[HingeTerm]:
        """Return the terms of the model that has so many."""
        return [self.forward.terms[position] for position in self.subsets[size]]


def prune(forward: ForwardPass, costs: Costs, problem: Problem) -> Path:
    """Drop the term whose loss leaves the lowest GCV, until only the intercept remains."""
    size, rows = len(forward.terms), problem.observations
    degree = max(map(len, forward.terms), default=1)
    model = Complexity.of(forward.terms, costs, problem.variable)
    codes = np.array([model.codes(term, degree) for term in forward.terms]).T

    # Coefficient j is row j of R⁻¹ times the effects, and that row is the direction which only term j adds.
    # Dropping the term projects its direction out of the other rows, without ever forming (X'X)⁻¹.
    inverse = np.ascontiguousarray(lapack.dtrtri(forward.R)[0])
    kept, leaving = list(range(size)), []
    subsets: list[tuple[int, ...]] = [()] * (size + 1)
    coefficients = np.zeros((size + 1, size + 1))
    rss, complexity = [forward.rss] * (size + 1), [1.0] * (size + 1)
    for count in range(size, 0, -1):
        subsets[count], complexity[count] = tuple(kept), model.total
        coefficients[count] = inverse @ forward.effects
        slopes, squares = coefficients[count, 1:].tolist(), (inverse * inverse)[1:].sum(axis=1).tolist()
        without = [rss[count] + slopes[j] ** 2 / squares[j] for j in kept]
        smaller = model.totals_after(codes.take(kept, axis=2), -1).tolist()
        criterion = [gcv(left, total, rows) for left, total in zip(without, smaller, strict=True)]
        # Of equals, the later term goes.
        position = count - 1 - first_lowest((criterion if min(criterion) < math.inf else without)[::-1])
        dropped, rss[count - 1] = kept.pop(position), without[position]
        model.count(forward.terms[dropped], -1)
        leaving.append(dropped + 1)
        direction = inverse[dropped + 1] / math.sqrt(squares[dropped])
        inverse -= (inverse @ direction)[:, None] * direction
        inverse[dropped + 1] = 0.0
    if costs.leverage:
        spare = (rows - np.array(complexity)) / np.sqrt(_leverage_factors(forward, problem, order=[0, *leaving[::-1]]))
        complexity = (rows - spare).tolist()
    scores = [gcv(*step, rows) for step in zip(rss, complexity, strict=True)]
    return Path(
        forward, costs, tuple(subsets), coefficients / forward.lengths, *map(np.array, (rss, complexity, scores))
    )


def _leverage_factors(forward: ForwardPass, problem: Problem, order: list[int]) -> np.ndarray:
    """Return by how much each model's leave-one-out error exceeds what it would be if all leverages were equal.

    The models are the first one, two, ... columns in ``order``. The factor is large where a term chases a few rows.
    """
    rotation = np.linalg.qr(forward.R[:, order])[0].T
    Q, effects = rotation @ forward.Q, rotation @ forward.effects
    explained = (effects[:, None] * Q).cumsum(axis=0)
    squares = np.square(forward.resid + explained[-1] - explained)
    squares += EXACT * squares[0].mean() or 1.0
    leverage = np.minimum(problem.per_observation(np.square(Q).cumsum(axis=0)), _MOST_LEVERAGE)
    even = np.minimum(np.arange(1, len(Q) + 1) / problem.observations, _MOST_LEVERAGE)
    factors = (squares / np.square(1 - leverage)).sum(axis=1) * (1 - even) ** 2 / squares.sum(axis=1)
    return np.maximum(factors / factors[0], 1.0)  # unequal weights are no fault of the intercept


def first_lowest(criterion: list[float]) -> int:
    """Return the first position at which a criterion is at its lowest, to within rounding."""
    limit = min(criterion) * (1 + TIE)
    return next(position for position, value in enumerate(criterion) if value <= limit)
