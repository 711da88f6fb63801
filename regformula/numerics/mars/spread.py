"""The size of a model's errors as a function of the predictors: a second, additive MARS, on the log scale."""

from typing import NamedTuple

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.mars.intervals import ROWS_PER_NODE, ErrorModel, fit_error_model, fit_log_mean, relative_sizes
from regformula.numerics.mars.problem import HingeTerm, Problem, Settings, term_values
from regformula.numerics.mars.selection import search

_SOFTENING = 0.25  # of the mean size. It keeps the logarithms of tiny errors from ruling the search
_SEARCH = Settings(max_terms=11, max_knots=15)
_CHARGE = 6.0  # on the scale of a chi-squared, for each term and once more for having searched
_TAIL = 0.01  # the share of rows, at each end, whose sizes are held to those of the others


class SpreadFit(NamedTuple):
    """The logarithm of the errors' relative size, its bounds, and the errors once that size is divided out."""

    coefficients: dict[HingeTerm, float]  # the intercept's is under the empty term
    bounds: Bounds
    errors: ErrorModel


def fit_spread(problem: Problem, predictions: np.ndarray) -> SpreadFit | None:
    """Return how the errors' size varies along the columns, or None if it follows the predictions alone.

    The predictions compete with the columns in the search. Their part is then left to the model of the errors.
    """
    if not problem.columns or len(predictions) < 3 * ROWS_PER_NODE:
        return None
    misses = np.abs(problem.y - predictions)
    sizes = relative_sizes(misses * np.sqrt(problem.row_weights))
    of_sizes = Problem(
        columns=[*problem.columns, predictions],
        y=np.log(sizes + _SOFTENING),
        weights=None,
        variable=np.append(problem.variable, problem.variables),
        linear=np.append(problem.linear, False),
    )
    # A column's term may only undo part of the predictions'. Beyond the data it would go on alone, so it levels off.
    terms: list[HingeTerm] = [
        (hinge if of_sizes.linear[hinge.column] else hinge.levelled(*of_sizes.ranges[hinge.column]),)
        for (hinge,) in search(of_sizes, _SEARCH).terms
    ]
    own = [place for place, (hinge,) in enumerate(terms) if hinge.column < len(problem.columns)]
    if not own:
        return None
    values = term_values(terms, of_sizes)
    slopes = fit_log_mean(values, sizes)[1:][own]
    logs = slopes @ values[1:][own]
    coefficients = {(): -float(logs.mean()), **{terms[place]: float(b) for place, b in zip(own, slopes, strict=True)}}
    logs -= logs.mean()
    low, high = np.quantile(logs, [_TAIL, 1 - _TAIL])
    bounds = Bounds(float(np.floor(10 * low) / 10), float(np.ceil(10 * high) / 10))  # so that neither is a row's
    precisions = problem.row_weights * np.exp(-2 * bounds.hold(logs, None))
    errors = fit_error_model(problem.y, predictions, precisions)
    plain = fit_error_model(problem.y, predictions, problem.weights)
    gain = _gain(misses, plain.scale(predictions, problem.weights), errors.scale(predictions, precisions))
    return SpreadFit(coefficients, bounds, errors) if gain > _CHARGE * len(coefficients) else None


def _gain(misses: np.ndarray, before: np.ndarray, after: np.ndarray) -> float:
    """Return the fall in a gamma deviance from one set of mean sizes to another, over its dispersion."""
    fall = 2 * np.sum(np.log(before / after) + misses / before - misses / after)
    return float(fall / np.var(misses / after))
