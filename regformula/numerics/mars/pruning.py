"""The backward pass: drop one term at a time, working on the forward pass's triangle and not on the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from regformula.numerics.mars.basis import ForwardPass
from regformula.numerics.mars.costs import Complexity, Costs, gcv
from regformula.numerics.mars.monotone import Slopes
from regformula.numerics.mars.noise import MOST_LEVERAGE, excess_noise
from regformula.numerics.mars.problem import EXACT, TIE, HingeTerm, Problem


@dataclass(frozen=True)
class Path:
    """Nested models, indexed by their number of terms. ``coefficients`` has a row for each, the intercept first."""

    forward: ForwardPass
    costs: Costs
    subsets: tuple[tuple[int, ...], ...]
    fewest: int  # the size of the smallest model with every term that must stay
    coefficients: np.ndarray
    rss: np.ndarray
    complexity: np.ndarray
    gcv: np.ndarray

    def terms(self, size: int) -> list[HingeTerm]:
        """Return the terms of the model that has so many."""
        return [self.forward.terms[position] for position in self.subsets[size]]

    def own_coefficients(self, size: int) -> np.ndarray:
        """Return the coefficients of that model alone, on the centred response."""
        return self.coefficients[size, [0, *(position + 1 for position in self.subsets[size])]]


def prune(forward: ForwardPass, costs: Costs, problem: Problem) -> Path:
    """Drop the term whose loss leaves the lowest GCV, until only the intercept remains.

    Terms that must stay go last. A term also waits while its loss would turn a monotone model the wrong way.
    """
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
    products = {position for position, term in enumerate(forward.terms) if len(term) > 1}
    noise = excess_noise(forward, problem) if costs.noise and degree > 1 else None
    chance = np.zeros(size + 1)  # what the term that leaves each model may have gained from the excess noise
    staying = {position for position, term in enumerate(forward.terms) if problem.controls.keeps(term)}
    monotone = Slopes(forward.terms, problem.controls) if problem.controls.directions else None
    for count in range(size, 0, -1):
        subsets[count], complexity[count] = tuple(kept), model.total
        coefficients[count] = inverse @ forward.effects
        slopes, squares = coefficients[count, 1:].tolist(), (inverse * inverse)[1:].sum(axis=1).tolist()
        without = [rss[count] + slopes[j] ** 2 / squares[j] for j in kept]
        smaller = model.totals_after(codes.take(kept, axis=2), -1).tolist()
        by_chance, charged = [0.0] * count, without
        if noise is not None and not products.isdisjoint(kept):
            excess = np.einsum("ij,ij->i", inverse @ noise, inverse)[1:].tolist()
            for place, j in enumerate(kept):
                if j in products and excess[j] > 0:  # each unit of complexity stands for a chance gain of two variances
                    by_chance[place] = 2 * (complexity[count] - smaller[place]) * excess[j] / squares[j]
            all_chance = sum(by_chance)
            charged = [left + (all_chance - own) for left, own in zip(without, by_chance, strict=True)]
        criterion = [gcv(left, total, rows) for left, total in zip(charged, smaller, strict=True)]
        scores = dict(zip(kept, criterion if min(criterion) < math.inf else without, strict=True))
        if staying and count > len(staying):
            scores = {j: score for j, score in scores.items() if j not in staying}
        may_go = None if monotone is None else partial(_stays_monotone, monotone, forward, inverse)
        position = kept.index(_next_to_go(scores, may_go))
        dropped, rss[count - 1] = kept.pop(position), without[position]
        chance[count] = by_chance[position]
        model.count(forward.terms[dropped], -1)
        leaving.append(dropped + 1)
        direction = inverse[dropped + 1] / math.sqrt(squares[dropped])
        inverse -= (inverse @ direction)[:, None] * direction
        inverse[dropped + 1] = 0.0
    factors = 1 + chance.cumsum() / rss if chance.any() else np.ones(size + 1)
    if costs.leverage:
        factors *= _leverage_factors(forward, problem, order=[0, *leaving[::-1]])
    complexity = (rows - (rows - np.array(complexity)) / np.sqrt(factors)).tolist()  # which multiplies GCV by them
    criteria = [gcv(*step, rows) for step in zip(rss, complexity, strict=True)]
    measures = map(np.array, (rss, complexity, criteria))
    return Path(forward, costs, tuple(subsets), len(staying), coefficients / forward.lengths, *measures)


def _next_to_go(scores: dict[int, float], may_go: Callable[[int], bool] | None) -> int:
    """Return the lowest-scoring term of those that may go, or if none may, of all. Of equals, the later goes."""
    waiting, refused = list(reversed(scores)), []
    while waiting:
        term = waiting.pop(first_lowest([scores[term] for term in waiting]))
        if may_go is None or may_go(term):
            return term
        refused.append(term)
    return refused[0]


def _stays_monotone(slopes: Slopes, forward: ForwardPass, inverse: np.ndarray, term: int) -> bool:
    """Tell whether the model of the rows of R⁻¹ that are left is monotone without one more of them."""
    direction = inverse[term + 1]
    effects = forward.effects - direction * (direction @ forward.effects) / (direction @ direction)
    coefficients = inverse @ effects / forward.lengths
    coefficients[term + 1] = 0.0
    return slopes.allow(coefficients)


def _leverage_factors(forward: ForwardPass, problem: Problem, order: list[int]) -> np.ndarray:
    """Return by how much each model's leave-one-out error exceeds what it would be if all leverages were equal.

    The models are the first one, two, ... columns in ``order``. The factor is large where a term chases a few rows.
    """
    rotation = np.linalg.qr(forward.R[:, order])[0].T
    Q, effects = rotation @ forward.Q, rotation @ forward.effects
    explained = (effects[:, None] * Q).cumsum(axis=0)
    squares = np.square(forward.resid + explained[-1] - explained)
    squares += EXACT * squares[0].mean() or 1.0
    leverage = np.minimum(problem.per_observation(np.square(Q).cumsum(axis=0)), MOST_LEVERAGE)
    even = np.minimum(np.arange(1, len(Q) + 1) / problem.observations, MOST_LEVERAGE)
    factors = (squares / np.square(1 - leverage)).sum(axis=1) * (1 - even) ** 2 / squares.sum(axis=1)
    return np.maximum(factors / factors[0], 1.0)  # unequal weights are no fault of the intercept


def first_lowest(criterion: list[float]) -> int:
    """Return the first position at which a criterion is at its lowest, to within rounding."""
    limit = min(criterion) * (1 + TIE)
    return next(position for position, value in enumerate(criterion) if value <= limit)
