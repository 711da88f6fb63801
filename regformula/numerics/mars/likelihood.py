"""The coefficients of some terms under a family, on arrays. They are those that ``glm`` gives for the formula."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import null_space

from regformula.numerics.mars.problem import HingeTerm, Problem, term_values
from regformula.numerics.separation import Cone, distinct_rows, drop_ties, limits
from regformula.numerics.working import Working

Method = Literal["ml", "firth"]

FIRTH_ROWS = 20_000  # on more observations, Firth's method changes little and would take most of the time
# The fall in the objective, as a share of it, that ends a fit. Separated rows must come close to their limits.
_CONVERGED = {"firth": 1e-7, "ml": 1e-10}
_EXACT_FIT = 1e-6  # of the deviance of a constant
_MOST_STEPS = 100
_RANK = 1e-12  # the least eigenvalue, of unit columns, that is not rounding
_NEAR = 1e-3  # a mean this close to its response may be on its way there


class TermFit(NamedTuple):
    """The coefficients of the intercept and some terms, and any direction in which they run off to infinity."""

    terms: Sequence[HingeTerm]
    coefficients: np.ndarray
    direction: np.ndarray | None = None

    def eta(self, rows: Problem) -> np.ndarray:
        """Return the linear predictor of some rows, with their offset. It is infinite for a separated row."""
        X = term_values(self.terms, rows)
        eta = rows.plus_offset(self.coefficients @ X)
        return eta if self.direction is None else eta + limits(self.direction, X)


def methods_for(problem: Problem) -> tuple[Method, ...]:
    """Return the methods to try in turn, until one gives a fit that is not separated.

    Searched terms come close to separating a small sample of two outcomes, which Firth's method mends.
    """
    if problem.family.support != "successes":
        return ("ml",)
    return ("ml", "firth") if problem.observations > FIRTH_ROWS else ("firth",)


def fit_terms(problem: Problem, terms: Sequence[HingeTerm], methods: Sequence[Method]) -> TermFit:
    """Return the fit by the first of some methods that is not separated, or else by the last."""
    X = term_values(terms, problem)
    if problem.least_squares:
        return TermFit(terms, _least_squares(problem, X[1:]))
    for method in methods:
        coefficients = _maximise(problem, X, method)
        direction = _separating_direction(problem, X, coefficients) if method == "ml" else None
        if direction is None:
            break
    return TermFit(terms, coefficients, direction)


def null_deviance(problem: Problem) -> float:
    """Return the least deviance of a constant beside any offset."""
    eta = fit_terms(problem, (), ["ml"]).eta(problem)
    return float(Working(problem.family, problem.y, eta, problem.weights).deviances.sum())


def _least_squares(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Return the intercept, and the coefficients of the rows of ``X``, which are overwritten."""
    y, shares = problem.less_offset(problem.y), problem.row_weights / problem.row_weights.sum()
    means, mean, roots = X @ shares, y @ shares, np.sqrt(shares)
    X -= means[:, None]
    X *= roots
    to_coefficients = _orthonormalising(X)
    slopes = to_coefficients @ (X @ (roots * (y - mean)) @ to_coefficients)
    return np.concatenate([[mean - means @ slopes], slopes])


def _maximise(problem: Problem, X: np.ndarray, method: Method) -> np.ndarray:
    """Return the coefficients of the rows of ``X`` by Newton's method. Firth's assume the canonical link."""
    family, y, prior = problem.family, problem.y, problem.weights
    to_coefficients = _orthonormalising(X)
    Q = X.T @ to_coefficients
    mean, weight = np.average(y, weights=prior, returned=True, keepdims=True)
    mean = family.start(mean, weight)  # within the family's range, even if every response is at its edge
    start = family.link.apply(mean) - (0.0 if problem.offset is None else problem.mean(problem.offset))
    effects, step, lowest = start * Q.sum(axis=0), np.zeros(Q.shape[1]), np.inf
    is_canonical = family.link.name == family.canonical_link
    least = _EXACT_FIT * problem.deviance(mean) if family.estimates_dispersion else 1.0  # in the deviance's own units
    for _ in range(_MOST_STEPS):
        working = Working(family, y, problem.plus_offset(Q @ (effects + step)), prior)
        resid, weights = (working.resid, working.weights) if is_canonical else working.least_squares(observed=True)
        values, vectors = np.linalg.eigh((Q.T * weights) @ Q)
        objective = working.deviances.sum()
        if method == "firth":
            objective = objective - np.log(values).sum() if values[0] > 0 else np.inf
        else:  # separated rows lose all their weight
            values = np.maximum(values, _RANK * values[-1])
        if abs(lowest - objective) <= _CONVERGED[method] * (abs(objective) + least) < np.inf:
            break
        if objective > lowest:
            step /= 2
            continue
        effects, lowest, root = effects + step, objective, vectors / np.sqrt(values)
        whitened = Q @ root
        score = resid * weights
        if method == "firth":
            leverage = working.weights * np.einsum("ij,ij->i", whitened, whitened)
            score += leverage * family.variance_slope(working.moments.mean) / 2
        step = root @ (score @ whitened)
    return to_coefficients @ effects


def _orthonormalising(X: np.ndarray) -> np.ndarray:
    """Return the combinations of the rows of ``X``, a column for each, that are an orthonormal basis of them."""
    products = X @ X.T
    lengths = np.sqrt(products.diagonal())
    values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
    return (vectors / lengths[:, None])[:, values > _RANK] / np.sqrt(values[values > _RANK])


def _separating_direction(problem: Problem, X: np.ndarray, coefficients: np.ndarray) -> np.ndarray | None:
    """Return, as one row, coefficients that send every separated row to its limit, if there are any such rows."""
    family, y = problem.family, problem.y
    mean = Working(family, y, problem.plus_offset(coefficients @ X), None).moments.mean
    sign = family.escapes(y) * (np.abs(y - mean) < _NEAR * max(problem.mean(y), 1))
    if not sign.any():
        return None
    # Such a direction must leave every other row as it is.
    sizes = np.linalg.norm(X, axis=1)
    others = np.linalg.qr(X[:, sign == 0].T / sizes, mode="r")
    free = null_space(others, _RANK) if len(others) else np.eye(len(X))
    basis = drop_ties(free, np.ones(1)) / sizes[:, None]
    if not basis.size:
        return None
    signed = X[:, sign != 0].T * sign[sign != 0, None]
    rows = distinct_rows(drop_ties(signed @ basis, np.abs(signed) @ np.abs(basis)))
    if len(rows) < basis.shape[1]:
        return None
    cone = Cone(rows, basis, sizes)
    return cone.interior if cone.separates else None
