"""What a fitted MARS model loses when one variable's values are shuffled among the rows."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.mars.problem import Hinge, HingeTerm, Problem, term_values

_BLOCK_ROWS = 2**13  # so that the steps of a deviance stay in the processor's cache


def shuffling_losses(
    problem: Problem, terms: Sequence[HingeTerm], coefficients: np.ndarray, bounds: Bounds | None
) -> np.ndarray:
    """Return each variable's rise in the deviance, on average over every shuffle. The intercept's coefficient is first.

    Nothing is drawn at random. Over all shuffles a row's linear predictor has a known mean and standard deviation, and
    the deviance is taken at one deviation to each side of that mean. For least squares without bounds this is exact.
    """
    link, weights = problem.family.link, problem.row_weights

    def deviance(eta: np.ndarray) -> float:
        held = eta if bounds is None else bounds.hold(eta, problem.offset)
        blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(eta), _BLOCK_ROWS))
        return sum(
            problem.family.unit_deviance(problem.y[rows], link.inverse(held[rows].clip(*link.range))) @ weights[rows]
            for rows in blocks
        )

    weighted = list(zip(terms, coefficients[1:].tolist(), strict=True))
    eta = problem.plus_offset(coefficients @ term_values(terms, problem))
    unshuffled, losses = deviance(eta), np.zeros(problem.variables)
    for variable in range(problem.variables):
        if curves := _curves(variable, weighted, problem):
            shift, deviation = _shuffled_moments(curves, problem)
            mean = eta + shift
            losses[variable] = (deviance(mean - deviation) + deviance(mean + deviation)) / 2 - unshuffled
    return np.maximum(losses, 0.0)


def _product(hinges: Sequence[Hinge], problem: Problem) -> np.ndarray:
    """Return the product of some factors on each row; of none, a single 1."""
    return reduce(np.multiply, (hinge.values(problem.columns) for hinge in hinges)) if hinges else np.ones(1)


def _curves(variable: int, weighted: list[tuple[HingeTerm, float]], problem: Problem) -> dict[HingeTerm, np.ndarray]:
    """Write the terms that hold a variable as a sum of curves in it, each times a partner from the other variables."""
    curves: dict[HingeTerm, np.ndarray] = {}
    for term, coefficient in weighted:
        if own := [hinge for hinge in term if problem.variable[hinge.column] == variable]:
            partner = tuple(hinge for hinge in term if hinge not in own)
            curves[partner] = curves.get(partner, 0.0) + coefficient * _product(own, problem)
    return curves


def _shuffled_moments(curves: dict[HingeTerm, np.ndarray], problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of the change in each row, when it takes another row's curves."""
    shares = problem.row_counts / problem.observations
    centred = np.array([curve - curve @ shares for curve in curves.values()])
    partners = np.array(np.broadcast_arrays(*(_product(partner, problem) for partner in curves)))
    covariance = (centred * shares) @ centred.T
    variance = (covariance @ partners * partners).sum(axis=0)
    return -(centred * partners).sum(axis=0), np.sqrt(np.maximum(variance, 0.0))
