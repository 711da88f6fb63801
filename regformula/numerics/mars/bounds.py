"""The automatic bounds on a MARS model's predictions."""

import math

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.collinearity import norms
from regformula.numerics.mars.problem import TIE, Problem, Settings

_SUREST = 30.0  # log odds beyond which a probability would round to 1
_RATE_STEP = math.log(1.5)


def bounds_for(problem: Problem, settings: Settings, eta: np.ndarray | None) -> Bounds | None:
    """Return the bounds that were given, or the automatic ones. For a family, those take in the fitted ``eta``."""
    if settings.bounds != "auto":
        return settings.bounds
    if eta is None:
        return _least_squares_bounds(problem)
    return _log_odds_bounds(problem, eta) if problem.family.support == "successes" else _log_rate_bounds(problem, eta)


def _whole_steps(distance: float, step: float) -> float:
    """Round a distance up to a whole number of steps, so that a bound does not give back the extreme row's response."""
    return step * math.ceil(distance / step - TIE) if step else 0.0


def _least_squares_bounds(problem: Problem) -> Bounds:
    """A response that is never negative gets no negative prediction."""
    widened = _widened_range(problem.less_offset(problem.y))
    return widened if problem.y.min() < 0 else widened._replace(floor=0.0)


def _widened_range(y: np.ndarray) -> Bounds:
    """Widen the range by half on each side, and on to a whole number of standard deviations from the mean."""
    shifted = y - y[0]  # which leaves exact zeros for a constant
    centred = shifted - shifted.mean()
    mean, deviation = float(y[0] + shifted.mean()), float(norms(centred)) / math.sqrt(len(y))
    margin = float(np.ptp(centred)) / 2
    below, above = margin - float(centred.min()), margin + float(centred.max())
    return Bounds(mean - _whole_steps(below, deviation), mean + _whole_steps(above, deviation))


def _log_odds_bounds(problem: Problem, eta: np.ndarray) -> Bounds:
    """n trials cannot show a probability to be below 1 / (2n + 2)."""
    sure = np.log(2 * problem.row_weights.sum() + 1)
    low, high = np.clip([min(-sure, eta.min()), max(sure, eta.max())], -_SUREST, _SUREST).tolist()
    return Bounds(low, high, with_offset=True)


def _log_rate_bounds(problem: Problem, eta: np.ndarray) -> Bounds:
    """No sample shows a rate below half an event over its whole exposure. An amount's event is its mean size."""
    y, weights, event = problem.y, problem.row_weights, 1.0
    if not problem.family.weights_count:
        weights = weights / weights.mean()
        event = float(np.average(y[y > 0], weights=weights[y > 0])) if y.any() else 1.0
    exposure = np.exp(problem.plus_offset(np.zeros(len(y))))
    total = exposure @ weights
    overall = math.log(max(y @ weights, event / 2) / total)
    rates = np.where(y > 0, y, event / 2) / exposure
    lowest = math.log(event / 2 / total)
    if problem.family.support == "positive":
        lowest = overall - _whole_steps(overall - math.log(rates.min() / 1.5), _RATE_STEP)
    highest = overall + _whole_steps(math.log(1.5 * rates.max()) - overall, _RATE_STEP)
    logs = np.append([lowest, highest], problem.less_offset(eta)[np.isfinite(eta)])
    return Bounds(float(max(logs.min(), lowest - _SUREST)), float(logs.max()))
