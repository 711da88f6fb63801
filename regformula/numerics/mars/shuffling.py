"""What a fitted MARS model loses when one variable's values are shuffled among the rows."""

from collections.abc import Sequence

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.mars.problem import Hinge, HingeTerm, Problem
from regformula.numerics.working import Working


def shuffling_losses(
    problem: Problem, terms: Sequence[HingeTerm], coefficients: np.ndarray, bounds: Bounds | None
) -> np.ndarray:
    """Return each variable's rise in the deviance, on average over every shuffle. The intercept's coefficient is first.

    Nothing is drawn at random. Over all shuffles a row's linear predictor has a known mean and standard deviation, and
    the deviance is taken at one deviation to each side of that mean. For least squares without bounds this is exact.
    """

    def deviance(eta: np.ndarray) -> float:
        held = eta if bounds is None else bounds.hold(eta, problem.offset)
        return float(Working(problem.family, problem.y, held, problem.weights).deviances.sum())

    weighted = list(zip(terms, coefficients[1:], strict=True))
    eta = problem.plus_offset(np.full(len(problem.y), coefficients[0]))
    for term, coefficient in weighted:
        eta += coefficient * _product(term, problem)
    unshuffled, losses = deviance(eta), np.zeros(problem.variables)
    for variable in range(problem.variables):
        if multipliers := _multipliers(variable, weighted, problem):
            shift, deviation = _shuffled_moments(multipliers, problem)
            losses[variable] = (deviance(eta + shift - deviation) + deviance(eta + shift + deviation)) / 2 - unshuffled
    return np.maximum(losses, 0.0)


def _product(hinges: Sequence[Hinge], problem: Problem) -> np.ndarray:
    product = np.ones(len(problem.y))
    for hinge in hinges:
        product *= hinge.values(problem.columns)
    return product


def _multipliers(
    variable: int, weighted: list[tuple[HingeTerm, float]], problem: Problem
) -> dict[HingeTerm, np.ndarray]:
    """Write the terms that hold a variable as a sum of its own factors, each times what the other variables give."""
    multipliers: dict[HingeTerm, np.ndarray] = {}
    for term, coefficient in weighted:
        if own := tuple(hinge for hinge in term if problem.variable[hinge.column] == variable):
            others = [hinge for hinge in term if hinge not in own]
            multipliers[own] = multipliers.get(own, 0.0) + coefficient * _product(others, problem)
    return multipliers


def _shuffled_moments(multipliers: dict[HingeTerm, np.ndarray], problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of the change in each row, when it takes another row's factors."""
    shares = problem.row_counts / problem.observations
    factors = np.array([_product(own, problem) for own in multipliers])
    factors -= (factors @ shares)[:, None]
    times = np.array(list(multipliers.values()))
    covariance = (factors * shares) @ factors.T
    variance = np.einsum("ki,ki->i", covariance @ times, times)
    return -np.einsum("ki,ki->i", factors, times), np.sqrt(np.maximum(variance, 0.0))
