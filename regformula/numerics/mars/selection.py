"""The whole search: grow, prune, and choose a model on the path, by GCV or by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.mars.bounds import bounds_for
from regformula.numerics.mars.costs import Costs, set_costs
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.forward import grow
from regformula.numerics.mars.likelihood import Method, fit_terms, methods_for
from regformula.numerics.mars.linearised import first_guess, fitted, least_dispersion, linearised, straightened
from regformula.numerics.mars.problem import EXACT, HingeTerm, OnStep, Problem, Search, Settings, term_values
from regformula.numerics.mars.pruning import Path, first_lowest, prune
from regformula.numerics.mars.tables import pilot_rows


def search(problem: Problem, settings: Settings, on_step: OnStep = None) -> Search:
    """Find the terms of a MARS model. ``on_step`` is called after each forward step, in every fold too."""
    path = _path(problem, settings, on_step)
    size, cv_error = _choose(path, problem, settings, methods_for(problem), on_step)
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
    """Predict each row's mean from a search that never saw it: knots, terms and size are chosen anew in each fold.

    A row with repeats has a prediction from each fold that holds out some of them, as ``parted_rows`` lists them.
    """
    methods = methods_for(problem)  # a fold, though smaller, is fitted as the whole is
    positions, predictions = [], []
    for training, held_out, rows in splits(problem, settings.folds, settings.seed):
        path = _path(training, settings, on_step)
        size, _ = _choose(path, training, settings, methods, on_step)
        positions.append(rows)
        predictions.append(_predict(path, [size], training, held_out, settings, methods)[0])
    return np.concatenate(predictions)[np.concatenate(positions).argsort(kind="stable")]


def _path(problem: Problem, settings: Settings, on_step: OnStep) -> Path:
    costs = set_costs(problem, settings)
    if problem.least_squares:
        return _least_squares_path(problem, settings, costs, on_step)
    pilot = pilot_rows(problem)
    pilot_costs = costs if pilot is problem else set_costs(pilot, settings)
    first = _least_squares_path(linearised(pilot, first_guess(pilot)), settings, pilot_costs, on_step)
    terms = straightened(pilot, first.terms(first_lowest(first.gcv.tolist())), first.costs)
    second = linearised(problem, fitted(terms, pilot, problem))
    return _least_squares_path(second, settings, costs, on_step, least_dispersion(problem.family))


def _least_squares_path(
    problem: Problem, settings: Settings, costs: Costs, on_step: OnStep, least_variance: float = 0.0
) -> Path:
    forward = grow(problem, settings, costs, on_step)
    least_rss = least_variance * (problem.observations - len(forward.terms))
    return prune(replace(forward, rss=max(forward.rss, least_rss)), costs.for_pruning(), problem)


def _predict(
    path: Path, sizes: Sequence[int], training: Problem, rows: Problem, settings: Settings, methods: Sequence[Method]
) -> np.ndarray:
    """Return the means that some models of a path predict, a row for each model."""
    link, values, means = training.family.link, term_values(path.forward.terms, rows), []
    for size in sizes:
        if training.least_squares:
            eta, own_eta = rows.plus_offset(path.forward.mean + path.coefficients[size] @ values), None
        else:
            fit = fit_terms(training, path.terms(size), methods)
            eta, own_eta = fit.eta(rows), fit.eta(training)
        if bounds := bounds_for(training, settings, own_eta):
            eta = bounds.hold(eta, rows.offset)
        means.append(link.inverse(eta.clip(*link.range)))
    return np.array(means)


def _choose(
    path: Path, problem: Problem, settings: Settings, methods: Sequence[Method], on_step: OnStep
) -> tuple[int, np.ndarray | None]:
    """Return the number of terms to keep, and the cross-validated errors if they decided it."""
    if settings.prune == "none":
        return len(path.forward.terms), None
    if settings.prune == "gcv" or problem.observations < 2:
        return first_lowest(path.gcv.tolist()), None
    sizes = np.arange(len(path.subsets))
    error = np.zeros(len(sizes))
    for training, held_out, _ in splits(problem, settings.folds, settings.seed):
        own = _path(training, settings, on_step)
        means = _predict(own, range(len(own.subsets)), training, held_out, settings, methods)
        sums = np.array([held_out.deviance(mean) for mean in means])
        error += sums[np.minimum(sizes, len(sums) - 1)]  # a fold with a shorter path lends its largest model
    error /= problem.observations
    return first_lowest(np.maximum(error, EXACT * error[0]).tolist()), error


def _plain(term: HingeTerm) -> HingeTerm:
    """Write a lone x - min as x: beside the intercept they are the same model."""
    return (term[0]._replace(knot=0.0),) if len(term) == 1 and term[0].sign == 0 else term
