"""A MARS fit: search the columns, fit the formula that the search chose, and keep a record of how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, Literal

import numpy as np

from regformula.data.specification import Specification
from regformula.design.chunks import Chunk, chunk_rows
from regformula.design.model_frame import ModelFrame, build_model_frame
from regformula.errors import DataError, counted, listing, warn
from regformula.fitting.fit import Fit, Options
from regformula.fitting.mars_bounds import find_bounds
from regformula.fitting.mars_columns import (
    check_candidates,
    check_variables,
    observation_counts,
    on_rows,
    search_problem,
)
from regformula.fitting.mars_controls import read_controls
from regformula.fitting.mars_sample import Samples, draw_samples
from regformula.fitting.mars_stand_ins import with_stand_ins
from regformula.fitting.mars_terms import TermWriter
from regformula.fitting.model import Model, Procedure, fit_model
from regformula.fitting.response import check_response
from regformula.fitting.searches import MarsSearch, PathStep
from regformula.formula.terms import term_label, update_formula
from regformula.formula.tree import Term
from regformula.numerics import mars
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
    keep: str | None = None  # a formula
    monotone: Mapping[str, str] = field(default_factory=dict)


def fit_mars(spec: Specification, options: MarsOptions) -> Model:
    """Search for hinges among the formula's variables, and fit those that are chosen."""
    samples = rows_to_search(spec, options)
    writer = problem_to_search(samples.searched, options)
    problem = writer.problem
    with progress("mars") as advance:
        found = mars.search(problem, options.settings, advance)

    terms, chosen = _fit_monotone(spec, writer, found.terms)
    _check_outcome(terms, writer, options.settings)
    training = chosen.training("mars")._replace(procedure=Procedure(partial(fit_mars, options=options), spec))
    if samples.every.rows is None:
        typical = samples.typical.in_memory("mars").evaluator.frame
        training = training._replace(sample=training.model_frame.on(typical))
    on_typical = writer
    if samples.is_partial:
        on_typical = writer.describing(on_rows(problem, writer.columns, samples.typical))

    for_gaps, separated = options.missing == "keep", chosen.fit.separation is not None
    term_rows = _term_rows(training.model_frame, options.family)
    fit = replace(
        chosen.fit,
        design=with_stand_ins(chosen.fit.design, on_typical, terms, for_gaps, separated),
        search=_record(samples, options, replace(found, terms=tuple(terms)), writer, term_rows),
        bounds=find_bounds(chosen.fit, training, problem, options.settings),
    )
    return Model(fit, training)


def rows_to_search(spec: Specification, options: MarsOptions) -> Samples:
    formula, family = spec.formula, options.family
    check_candidates(formula)
    with_gaps = frozenset((*formula.removed, *(formula.variables if options.missing == "keep" else ())))
    spec = replace(spec, with_gaps=with_gaps, binomial=isinstance(family, Binomial), counting=family.weights_count)
    every = build_model_frame(spec, single_levels=True)
    check_variables(every)
    samples = draw_samples(every, family, options.settings.seed)
    if _is_one_observation(samples.typical, family):
        raise DataError("mars needs at least 2 complete rows, and there is only 1 sample. Give it more data.")
    if family != LEAST_SQUARES:
        check_response(every, family)
    elif samples.typical.in_memory("mars").kinds[formula.response].kind == "logical":
        raise DataError(
            f'the response {formula.response.text} is True or False. Pass family="binomial" for probabilities; '
            f"for least squares, which can predict outside 0 to 1, write as.numeric({formula.response.text})."
        )
    return samples


def problem_to_search(searched: ModelFrame, options: MarsOptions) -> TermWriter:
    """Return the problem under the user's controls, with the means to write its terms."""
    problem, columns = search_problem(searched, options.linear, options.interactions, options.family)
    writer = TermWriter(problem, columns, searched)
    if options.keep is None and not options.monotone:
        return writer
    controls = read_controls(_kept(searched, options), options.monotone, writer)
    needed = 1 + len(controls.kept)
    for name, limit in (("n_terms", options.settings.n_terms), ("max_terms", options.settings.max_terms)):
        if limit is not None and limit < needed:
            raise ValueError(f"{name} is {limit}, but the intercept and the terms in keep come to {needed}.")
    return writer.describing(replace(problem, controls=controls))


def _kept(searched: ModelFrame, options: MarsOptions) -> tuple[Term, ...]:
    if options.keep is None:
        return ()
    return update_formula(searched.design.formula, options.keep, searched.spec.source.names).terms


def _fit_monotone(
    spec: Specification, writer: TermWriter, terms: Sequence[mars.HingeTerm]
) -> tuple[Sequence[mars.HingeTerm], Model]:
    """Fit the formula of some terms, and simplify them until that very fit is monotone wherever it must be."""

    def fit(terms: Sequence[mars.HingeTerm]) -> tuple[Model, np.ndarray]:
        formula = writer.formula(terms)
        model = _fit_terms(replace(spec, formula=formula), writer.problem)
        intercept, *others = model.fit.estimates.params
        by_factors = dict(zip(map(frozenset, formula.terms), others, strict=True))
        return model, np.array([intercept, *(by_factors[frozenset(map(writer.node, term))] for term in terms)])

    return mars.enforced(terms, writer.problem, fit)


def _check_outcome(terms: Sequence[mars.HingeTerm], writer: TermWriter, settings: mars.Settings) -> None:
    """Say so if the model is not what the user asked for."""
    controls = writer.problem.controls
    if lost := [writer.label(term) for term in map(mars.plain, controls.kept) if term not in terms]:
        causes = "it is constant, or the other kept terms determine it"
        if controls.directions:
            causes = f"the data turn it against monotone, or {causes}"
        raise DataError(f"keep names {listing(lost)}, which the model cannot hold: {causes}. Take it out of keep.")
    if settings.n_terms is not None and len(terms) + 1 < settings.n_terms:
        warn(f"n_terms is {settings.n_terms}, but the search found only {counted(len(terms) + 1, 'sound term')}.")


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


def _term_rows(model_frame: ModelFrame, family: Family) -> tuple[int, ...]:
    """Count the observations on which each term is not zero."""
    blocks = model_frame.design.blocks

    def count(rows: Chunk) -> np.ndarray:
        counts = np.zeros(len(blocks))
        for chunk in replace(rows, repeats=observation_counts(rows, family)).split(chunk_rows(len(blocks))):
            columns = chunk.columns(blocks)
            counts += np.count_nonzero(columns, axis=1) if chunk.repeats is None else (columns != 0) @ chunk.repeats
        return counts

    if model_frame.rows is None:
        return tuple(map(int, model_frame.reduce(count, add, len(blocks))))
    return tuple(map(int, count(model_frame.whole("mars"))))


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
    samples: Samples, options: MarsOptions, found: mars.Search, writer: TermWriter, term_rows: tuple[int, ...]
) -> MarsSearch:
    """Return what is worth keeping of a search."""
    searched, knots = samples.every, dict[str, set[float]]()
    hinges = sorted({hinge for term in found.terms for hinge in term})
    for hinge in (hinge for hinge in hinges if hinge.sign):
        name = writer.columns[hinge.column].variable.node.text
        knots.setdefault(name, set()).update(writer.as_written(hinge).bends)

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
        kept=tuple(map(term_label, _kept(searched, options))),
        monotone={
            writer.columns[column].variable.node.text: word
            for column, word in zip(writer.problem.controls.directions, options.monotone.values(), strict=True)
        },
        sized=options.settings.n_terms is not None,
        sample=samples.searched.counts.used if samples.is_partial else None,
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
