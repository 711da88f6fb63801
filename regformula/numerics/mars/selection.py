"""The whole search: grow, prune, and choose a model on the path, by GCV or by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.mars.basis import ForwardPass
from regformula.numerics.mars.bounds import bounds_for
from regformula.numerics.mars.costs import Costs, set_costs
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.forward import grow
from regformula.numerics.mars.likelihood import Method, methods_for
from regformula.numerics.mars.linearised import first_guess, least_dispersion, linearised, straightened
from regformula.numerics.mars.monotone import monotone_fit, monotone_pass, released
from regformula.numerics.mars.problem import (
    EXACT,
    Controls,
    HingeTerm,
    OnStep,
    Problem,
    Search,
    Settings,
    plain,
    term_values,
)
from regformula.numerics.mars.pruning import Path, first_lowest, prune
from regformula.numerics.mars.tables import pilot_rows

_MOST_PASSES = 3


def search(problem: Problem, settings: Settings, on_step: OnStep = None) -> Search:
    """Find the terms of a MARS model. ``on_step`` is called after each forward step, in every fold too."""
    path = _path(problem, settings, on_step)
    size, cv_error = _choose(path, problem, settings, methods_for(problem), on_step)
    return Search(
        terms=tuple(map(plain, _terms(path, size, problem))),
        grown=tuple(map(plain, path.forward.terms)),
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
    uncontrolled = replace(linearised(pilot, first_guess(pilot)), controls=Controls(pilot.controls.kept))
    first = _least_squares_path(uncontrolled, replace(settings, n_terms=None), pilot_costs, on_step)
    good_fit = straightened(pilot, first.terms(first_lowest(first.gcv.tolist())), first.costs)
    second = linearised(problem, good_fit.eta(problem))
    return _least_squares_path(second, settings, costs, on_step, least_dispersion(problem.family))


def _least_squares_path(
    problem: Problem, settings: Settings, costs: Costs, on_step: OnStep, least_variance: float = 0.0
) -> Path:
    forward = _forward_pass(problem, settings, costs, on_step)
    least_rss = least_variance * (problem.observations - len(forward.terms))
    return prune(replace(forward, rss=max(forward.rss, least_rss)), costs.for_pruning(), problem)


def _forward_pass(problem: Problem, settings: Settings, costs: Costs, on_step: OnStep) -> ForwardPass:
    """Grow a model. If making it monotone leaves fewer terms than are wanted, grow a larger one."""
    wanted = fewest = settings.n_terms or 1
    for _ in range(_MOST_PASSES):
        forward = grown = grow(problem, settings, costs, on_step, fewest)
        if problem.controls.directions:
            forward = monotone_pass(grown, problem)
        lacking = wanted - 1 - len(forward.terms)
        if lacking <= 0 or len(grown.terms) + 1 < fewest:
            break
        fewest = len(grown.terms) + 1 + 2 * lacking
    return forward


def _terms(path: Path, size: int, problem: Problem) -> list[HingeTerm]:
    if problem.controls.directions:
        return released(path.terms(size), path.own_coefficients(size), problem)
    return path.terms(size)


def _predict(
    path: Path, sizes: Sequence[int], training: Problem, rows: Problem, settings: Settings, methods: Sequence[Method]
) -> np.ndarray:
    """Return the means that some models of a path predict, a row for each model."""
    link, values, means = training.family.link, term_values(path.forward.terms, rows), []
    for size in sizes:
        if training.least_squares and not training.controls.directions:
            eta, own_eta = rows.plus_offset(path.forward.mean + path.coefficients[size] @ values), None
        else:
            fit = monotone_fit(_terms(path, size, training), training, methods)
            eta, own_eta = fit.eta(rows), None if training.least_squares else fit.eta(training)
        if bounds := bounds_for(training, settings, own_eta):
            eta = bounds.hold(eta, rows.offset)
        means.append(link.inverse(eta.clip(*link.range)))
    return np.array(means)


def _choose(
    path: Path, problem: Problem, settings: Settings, methods: Sequence[Method], on_step: OnStep
) -> tuple[int, np.ndarray | None]:
    """Return the number of terms to keep, and the cross-validated errors if they decided it."""
    fewest = path.fewest
    if settings.n_terms is not None:
        return min(settings.n_terms - 1, len(path.forward.terms)), None
    if settings.prune == "none":
        return len(path.forward.terms), None
    if settings.prune == "gcv" or problem.observations < 2:
        return fewest + first_lowest(path.gcv[fewest:].tolist()), None
    sizes = np.arange(len(path.subsets))
    error = np.zeros(len(sizes))
    for training, held_out, _ in splits(problem, settings.folds, settings.seed):
        own = _path(training, settings, on_step)
        means = _predict(own, range(len(own.subsets)), training, held_out, settings, methods)
        sums = np.array([held_out.deviance(mean) for mean in means])
        error += sums[np.minimum(sizes, len(sums) - 1)]  # a fold with a shorter path lends its largest model
    error /= problem.observations
    return fewest + first_lowest(np.maximum(error, EXACT * error[0])[fewest:].tolist()), error
