"""The whole search: grow, prune, and choose a model on the path, by GCV or by cross-validation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.collinearity import norms
from regformula.numerics.mars.costs import set_costs
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.forward import grow
from regformula.numerics.mars.linearised import firth_coefficients, fitted, linearised, pilot_rows, straightened
from regformula.numerics.mars.problem import EXACT, TIE, HingeTerm, OnStep, Problem, Search, Settings, term_values
from regformula.numerics.mars.pruning import Path, first_lowest, prune

_SUREST = 30.0  # log odds beyond which a probability would round to 1
_RATE_STEP = math.log(1.5)


def search(problem: Problem, settings: Settings, on_step: OnStep = None) -> Search:
    """Find the terms of a MARS model. ``on_step`` is called after each forward step, in every fold too."""
    path = _path(problem, settings, on_step)
    size, cv_error = _choose(path, problem, settings, on_step)
    return Search(
        terms=tuple(map(_plain, path.terms(size))),
        grown=tuple(map(_plain, path.forward.terms)),
        subsets=path.subsets,
        rss=path.rss,
        gcv=path.gcv,
        cv_error=cv_error,
        complexity=float(path.complexity[size]),
        stop_reason=path.forward.stop_reason,
    )


def out_of_fold(problem: Problem, settings: Settings, on_step: OnStep = None) -> np.ndarray:
    """Predict each row's mean from a search that never saw it: knots, terms and size are chosen anew in each fold."""
    predictions = np.empty(len(problem.y))
    for training, held_out, rows in splits(problem, settings.folds, settings.seed):
        path = _path(training, settings, on_step)
        size, _ = _choose(path, training, settings, on_step)
        predictions[rows] = _predict(path, [size], training, held_out, settings)[0]
    return predictions


def bounds_for(problem: Problem, settings: Settings, eta: np.ndarray | None) -> Bounds | None:
    """Return the bounds that were given, or the automatic ones. For a family, those take in the fitted ``eta``."""
    if settings.bounds != "auto":
        return settings.bounds
    if eta is None:
        return _widened_range(problem.less_offset(problem.y))
    return _log_odds_bounds(problem, eta) if problem.family.support == "successes" else _log_rate_bounds(problem, eta)


def _whole_steps(distance: float, step: float) -> float:
    """Round a distance up to a whole number of steps, so that a bound does not give back the extreme row's response."""
    return step * math.ceil(distance / step - TIE) if step else 0.0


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
    trials = len(problem.y) if problem.weights is None else problem.weights.sum()
    sure = np.log(2 * trials + 1)
    low, high = np.clip([min(-sure, eta.min()), max(sure, eta.max())], -_SUREST, _SUREST).tolist()
    return Bounds(low, high, with_offset=True)


def _log_rate_bounds(problem: Problem, eta: np.ndarray) -> Bounds:
    exposure = np.exp(problem.plus_offset(np.zeros(len(problem.y))))
    weights = np.ones(len(exposure)) if problem.weights is None else problem.weights
    total = exposure @ weights
    overall = math.log(max(problem.y @ weights, 0.5) / total)
    highest = math.log(1.5 * (np.maximum(problem.y, 0.5) / exposure).max())
    lowest = math.log(0.5 / total)  # no count shows a lower rate
    ends = [lowest, overall + _whole_steps(highest - overall, _RATE_STEP)]
    rates = np.append(ends, problem.less_offset(eta)[np.isfinite(eta)])
    return Bounds(float(max(rates.min(), ends[0] - _SUREST)), float(rates.max()))


def _path(problem: Problem, settings: Settings, on_step: OnStep) -> Path:
    if problem.least_squares:
        return _least_squares_path(problem, settings, on_step)
    pilot = pilot_rows(problem)
    first = _least_squares_path(linearised(pilot, fitted((), pilot, pilot)), settings, on_step)
    terms = straightened(pilot, first.terms(first_lowest(first.gcv.tolist())), first.costs)
    # Near separation the working residuals are small, but the family's variance is no less for that.
    return _least_squares_path(linearised(problem, fitted(terms, pilot, problem)), settings, on_step, 1.0)


def _least_squares_path(problem: Problem, settings: Settings, on_step: OnStep, least_dispersion: float = 0.0) -> Path:
    costs, rows = set_costs(problem, settings), len(problem.y)
    forward = grow(problem, settings, costs, on_step)
    forward = replace(forward, rss=max(forward.rss, least_dispersion * (rows - len(forward.terms))))
    return prune(forward, costs.for_pruning(), problem.variable, rows)


def _predict(path: Path, sizes: Sequence[int], training: Problem, rows: Problem, settings: Settings) -> np.ndarray:
    """Return the means that some models of a path predict, a row for each model."""
    values, means = term_values(path.forward.terms, rows), []
    for size in sizes:
        if training.least_squares:
            eta, own_eta = path.forward.mean + path.coefficients[size] @ values, None
        else:
            coefficients = firth_coefficients(training, path.terms(size))
            eta = coefficients @ values[[0, *(position + 1 for position in path.subsets[size])]]
            own_eta = training.plus_offset(coefficients @ term_values(path.terms(size), training))
        eta, bounds = rows.plus_offset(eta), bounds_for(training, settings, own_eta)
        means.append(training.family.link.inverse(eta if bounds is None else bounds.hold(eta, rows.offset)))
    return np.array(means)


def _choose(path: Path, problem: Problem, settings: Settings, on_step: OnStep) -> tuple[int, np.ndarray | None]:
    """Return the number of terms to keep, and the cross-validated errors if they decided it."""
    if settings.prune == "none":
        return len(path.forward.terms), None
    if settings.prune == "gcv" or len(problem.y) < 2:
        return first_lowest(path.gcv.tolist()), None
    sizes = np.arange(len(path.subsets))
    error = np.zeros(len(sizes))
    for training, held_out, _ in splits(problem, settings.folds, settings.seed):
        own = _path(training, settings, on_step)
        means = _predict(own, range(len(own.subsets)), training, held_out, settings)
        sums = np.array([held_out.deviance(mean) for mean in means])
        error += sums[np.minimum(sizes, len(sums) - 1)]  # a fold with a shorter path lends its largest model
    error /= len(problem.y)
    return first_lowest(np.maximum(error, EXACT * error[0]).tolist()), error


def _plain(term: HingeTerm) -> HingeTerm:
    """Write a lone x - min as x: beside the intercept they are the same model."""
    return (term[0]._replace(knot=0.0),) if len(term) == 1 and term[0].sign == 0 else term
