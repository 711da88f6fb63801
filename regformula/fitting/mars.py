"""A MARS fit: search the columns, fit the formula that the search chose, and keep a record of how."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from regformula.data.partitions import Partitions
from regformula.data.specification import Specification
from regformula.design.chunks import chunk_rows
from regformula.design.model_frame import ModelFrame, build_model_frame
from regformula.errors import DataError
from regformula.fitting.fit import Fit, Options
from regformula.fitting.mars_columns import check_candidates, observation_counts, search_problem
from regformula.fitting.mars_stand_ins import with_stand_ins
from regformula.fitting.mars_terms import TermWriter
from regformula.fitting.model import Model, Procedure, fit_model
from regformula.fitting.residuals import FittedRows
from regformula.fitting.response import check_response
from regformula.fitting.searches import MarsSearch, PathStep
from regformula.numerics import mars
from regformula.numerics.bounds import Bounds
from regformula.numerics.families import LEAST_SQUARES, Binomial, Family
from regformula.progress import progress

Missing = Literal["keep", "drop", "raise"]


@dataclass(frozen=True)
class MarsOptions:
    settings: mars.Settings
    linear: tuple[str, ...]
    interactions: tuple[Any, ...] | None
    missing: Missing
    family: Family


def fit_mars(spec: Specification, options: MarsOptions) -> Model:
    """Search for hinges among the formula's variables, and fit those that are chosen."""
    searched = rows_to_search(spec, options)
    problem, columns = search_problem(searched, options.linear, options.interactions, options.family)
    with progress("mars") as advance:
        found = mars.search(problem, options.settings, advance)

    writer = TermWriter(problem, columns, searched)
    chosen = _fit_terms(replace(spec, formula=writer.formula(found.terms)), problem)
    model_frame = chosen.model_frame("mars")
    for_gaps, separated = options.missing == "keep", chosen.fit.separation is not None
    fit = replace(
        chosen.fit,
        design=with_stand_ins(chosen.fit.design, writer, found.terms, for_gaps, separated),
        search=_record(searched, options, found, writer, _term_rows(model_frame, options.family)),
        bounds=_bounds(chosen.fit, model_frame, problem, options.settings),
    )
    procedure = Procedure(partial(fit_mars, options=options), spec)
    return Model(fit, chosen.training("mars")._replace(procedure=procedure))


def rows_to_search(spec: Specification, options: MarsOptions) -> ModelFrame:
    if isinstance(spec.source, Partitions):
        raise DataError("mars needs the rows in memory. Pass data.compute(), or data.sample(frac=0.01).compute().")
    formula, family = spec.formula, options.family
    check_candidates(formula)
    with_gaps = frozenset((*formula.removed, *(formula.variables if options.missing == "keep" else ())))
    spec = replace(spec, with_gaps=with_gaps, binomial=isinstance(family, Binomial), counting=family.weights_count)
    model_frame = build_model_frame(spec, single_levels=True)
    if _is_one_observation(model_frame, family):
        raise DataError("mars needs at least 2 complete rows, and there is only 1 sample. Give it more data.")
    if family != LEAST_SQUARES:
        check_response(model_frame, family)
    elif model_frame.in_memory("mars").kinds[formula.response].kind == "logical":
        raise DataError(
            f'the response {formula.response.text} is True or False. Pass family="binomial" for probabilities; '
            f"for least squares, which can predict outside 0 to 1, write as.numeric({formula.response.text})."
        )
    return model_frame


def _is_one_observation(model_frame: ModelFrame, family: Family) -> bool:
    if model_frame.counts.used > 1:
        return False
    counts = observation_counts(model_frame.whole("mars"), family)
    return counts is None or counts.sum() < 2


def _fit_terms(spec: Specification, searched: mars.Problem) -> Model:
    """Fit the chosen formula, by the same methods as score the folds."""
    if searched.least_squares:
        return fit_model(spec, Options())
    for method in mars.methods_for(searched):
        model = fit_model(spec, Options(searched.family, method))
        if model.fit.separation is None:
            break
    return model


def _bounds(fit: Fit, model_frame: ModelFrame, searched: mars.Problem, settings: mars.Settings) -> Bounds | None:
    """Return the bounds for the rows of the fit, which may be more than were searched."""
    if fit.least_squares and fit.rows == len(searched.y):
        return mars.bounds_for(searched, settings, None)
    whole = model_frame.whole("mars")
    rows = replace(searched, y=whole.observed, weights=whole.weights, offset=whole.offset, repeats=whole.repeats)
    return mars.bounds_for(rows, settings, None if fit.least_squares else FittedRows(fit, whole).eta)


def _term_rows(model_frame: ModelFrame, family: Family) -> tuple[int, ...]:
    """Count the observations on which each term is not zero."""
    blocks, whole = model_frame.design.blocks, model_frame.whole("mars")
    counts = np.zeros(len(blocks))
    for chunk in replace(whole, repeats=observation_counts(whole, family)).split(chunk_rows(len(blocks))):
        columns = chunk.columns(blocks)
        counts += np.count_nonzero(columns, axis=1) if chunk.repeats is None else (columns != 0) @ chunk.repeats
    return tuple(map(int, counts))


def gcv(fit: Fit, search: MarsSearch) -> float:
    return mars.gcv(fit.deviance, search.complexity, _observations(fit, search))


def grsq(fit: Fit, search: MarsSearch) -> float:
    return _grsq(gcv(fit, search), mars.gcv(fit.null_deviance, 1, _observations(fit, search)))


def _observations(fit: Fit, search: MarsSearch) -> int:
    """Return the count behind the intercept, which unlike ``nobs`` has each trial of a share as an observation."""
    return search.term_rows[0] if search.term_rows else fit.nobs


def _grsq(gcv: float, baseline: float) -> float:
    return 1 - gcv / baseline if 0 < baseline < np.inf else np.nan


def _record(
    searched: ModelFrame, options: MarsOptions, found: mars.Search, writer: TermWriter, term_rows: tuple[int, ...]
) -> MarsSearch:
    """Return what is worth keeping of a search."""
    knots: dict[str, set[float]] = {}
    hinges = sorted({hinge for term in found.terms for hinge in term})
    for hinge in (hinge for hinge in hinges if hinge.sign):
        name = writer.columns[hinge.column].variable.node.text
        knots.setdefault(name, set()).add(writer.shortened(hinge.column, hinge.knot))

    y, names = writer.problem.y, [node.text for node in searched.design.variables]
    importance = dict(zip(names, mars.importance(found, writer.problem.variable).tolist(), strict=True))
    return MarsSearch(
        searched=searched.design.formula.text,
        rows=searched.counts.used,
        degree=options.settings.degree,
        prune=options.settings.prune,
        stop_reason=found.stop_reason,
        complexity=float(found.complexity),
        path=_path(found, writer),
        knots={name: sorted(values) for name, values in knots.items()},
        importance=dict(sorted(importance.items(), key=lambda item: [-score for score in item[1]])),
        term_rows=term_rows,
        candidate_of={writer.node(hinge): writer.columns[hinge.column].variable.node.text for hinge in hinges},
        incomplete=options.missing == "drop" and searched.counts.incomplete > searched.counts.no_response,
        zeros_and_ones=bool(np.ptp(y) and ((y == 0) | (y == 1)).all()),
    )


def _path(found: mars.Search, writer: TermWriter) -> tuple[PathStep, ...]:
    steps = []
    for size in reversed(range(len(found.subsets))):
        leaving = set(found.subsets[size]) - set(found.subsets[size - 1]) if size else set()
        dropped = ", ".join(writer.label(found.grown[position]) for position in sorted(leaving))
        gcv, baseline = float(found.gcv[size]), float(found.gcv[0])
        error = np.nan if found.cv_error is None else float(found.cv_error[size])
        steps.append(PathStep(size + 1, dropped, float(found.rss[size]), gcv, _grsq(gcv, baseline), error))
    return tuple(steps)
