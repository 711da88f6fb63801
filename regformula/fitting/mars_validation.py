"""How a MARS model does on rows that its search never saw: its scores, and the errors behind its intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from regformula.data.specification import Specification
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame, build_model_frame
from regformula.fitting.fit import Options
from regformula.fitting.mars import MarsOptions, problem_to_search, rows_to_search
from regformula.fitting.mars_columns import Column
from regformula.fitting.mars_stand_ins import with_stand_ins
from regformula.fitting.mars_terms import TermWriter
from regformula.fitting.model import make_solver
from regformula.fitting.searches import Validation
from regformula.fitting.shareable import for_prediction
from regformula.fitting.spread import Spread
from regformula.formula.tree import Node
from regformula.numerics import mars
from regformula.numerics.auc import auc
from regformula.numerics.bounds import Bounds
from regformula.numerics.calibration import group_count, grouped_by_fit
from regformula.numerics.families import Binomial
from regformula.progress import progress

_LEAST_GROUP = 5  # rows behind a point of the calibration, which is saved


def predict_out_of_fold(spec: Specification, options: MarsOptions) -> np.ndarray:
    """Predict each row from a search that never saw it."""
    _, problem, _ = _searched(spec, options)
    with progress("cross-validating mars") as advance:
        return mars.out_of_fold(problem, options.settings, advance)


def _searched(spec: Specification, options: MarsOptions) -> tuple[ModelFrame, mars.Problem, list[Column]]:
    searched = rows_to_search(spec, options).searched
    writer = problem_to_search(searched, options)
    return searched, writer.problem, writer.columns


def validate(spec: Specification, options: MarsOptions, mean: np.ndarray) -> Validation:
    """Score the predictions that were made out of fold."""
    (searched, problem, _), family = _searched(spec, options), options.family
    if problem.repeats is not None:
        problem = mars.parted_rows(problem, options.settings.folds, options.settings.seed)
    y, weights = problem.y, problem.row_weights
    null = make_solver(searched, [()], Options(family, "ols" if problem.least_squares else "ml")).solve([()]).deviance
    deviance = problem.deviance(mean)
    # Single trials have more deviance than their shares, but a model explains as much of either.
    explained = (null if problem.least_squares else mars.null_deviance(problem)) - deviance
    found = Validation(explained / null if null else np.nan, None, deviance / weights.sum())
    if problem.least_squares:
        errors = mars.fit_error_model(y, mean, problem.weights)
        return replace(found, errors=replace(errors, floor=_floor(y, options.settings)))
    if not isinstance(family, Binomial):
        return found
    return replace(
        found,
        log_loss=log_loss(y, mean, weights),
        auc=auc(mean, y, weights),
        calibration=grouped_by_fit(
            y, mean, family.variance(mean), weights, group_count(problem.observations), problem.repeats, _LEAST_GROUP
        ),
    )


def log_loss(y: np.ndarray, probability: np.ndarray, weights: np.ndarray) -> float:
    """Return the mean over all trials of -log(the probability of what happened)."""
    return float(np.average(-special.xlogy(y, probability) - special.xlog1py(1 - y, -probability), weights=weights))


def _floor(y: np.ndarray, settings: mars.Settings) -> float:
    """A response that is never negative gets no negative limit, unless the user's bounds allow such a prediction."""
    given = settings.bounds
    stays_above = given.low >= 0 if isinstance(given, Bounds) else given == "auto"
    return 0.0 if stays_above and y.min() >= 0 else -np.inf


def find_spreads(spec: Specification, options: MarsOptions, mean: np.ndarray, model: Design) -> tuple[Spread, ...]:
    """Return how the size of the errors out of fold depends on the candidates, if it does.

    If that takes a column which the ``model`` does not read, a second answer follows for new rows that lack it.
    """
    searched, problem, columns = _searched(spec, options)

    def among(variables: set[Node]) -> list[Spread]:
        kept = [position for position, column in enumerate(columns) if column.variable.node in variables]
        writer = TermWriter(problem.on_columns(kept), [columns[position] for position in kept], searched)
        return _spread(writer, mean, spec, options)

    def in_model(names: Sequence[str]) -> bool:
        return all(name in model.predictors for name in names if name in searched.design.inputs)

    variables = {node for node in searched.design.variables if _can_be_saved(node, searched.design)}
    spreads = among(variables)
    if spreads and not in_model(spreads[0].design.predictors):
        spreads += among({node for node in variables if in_model(node.names)})
    return tuple(spreads)


def _can_be_saved(node: Node, design: Design) -> bool:
    """Tell whether a file can hold all that a variable needs: it calls no code of the user's, and gives back no row."""
    learnt = design.learnt.shareable([node])
    return not learnt.functions and not learnt.withheld_statistics()


def _spread(writer: TermWriter, mean: np.ndarray, spec: Specification, options: MarsOptions) -> list[Spread]:
    """Return the spread along the writer's columns, or nothing if it does not vary along them."""
    found = mars.fit_spread(writer.problem, mean)
    if found is None:
        return []
    terms = writer.in_order(term for term in found.coefficients if term)
    coefficients = np.array([found.coefficients[term] for term in [(), *terms]])
    errors = replace(found.errors, floor=_floor(writer.problem.y, options.settings))
    design = build_model_frame(replace(spec, formula=writer.formula(terms))).design
    design = for_prediction(with_stand_ins(design, writer, terms, for_gaps=True))
    return [Spread(design, coefficients, found.bounds, errors)]
