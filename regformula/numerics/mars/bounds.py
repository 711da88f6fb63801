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
    if problem.y.min() < 0:
        return widened
    if problem.offset is None:
        return widened._replace(low=max(widened.low, 0.0))
    # Both ends hold either the terms or their sum with the offset. Zero must hold the sum, and a new offset may take
    # that to any height.
    return Bounds(0.0, np.inf, with_offset=True)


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
    exposure = np.exp(problem.plus_offset(np.zeros(len(problem.y))))
    weights = problem.row_weights
    total = exposure @ weights
    overall = math.log(max(problem.y @ weights, 0.5) / total)
    highest = math.log(1.5 * (np.maximum(problem.y, 0.5) / exposure).max())
    lowest = math.log(0.5 / total)  # no count shows a lower rate
    ends = [lowest, overall + _whole_steps(highest - overall, _RATE_STEP)]
    rates = np.append(ends, problem.less_offset(eta)[np.isfinite(eta)])
    return Bounds(float(max(rates.min(), ends[0] - _SUREST)), float(rates.max()))
