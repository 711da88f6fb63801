"""Stepwise selection: move one term at a time while that lowers a criterion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from regformula.data.specification import Specification
from regformula.design.coding import Block
from regformula.errors import DataError, FormulaError
from regformula.fitting.fit import Fit
from regformula.fitting.model import Model, Procedure, Submodel, fit_model
from regformula.fitting.searches import Direction, StepMove, StepSearch
from regformula.formula.terms import term_label
from regformula.formula.tree import Node, Term
from regformula.progress import progress
from regformula.selection.exhaustive import best_subsets
from regformula.selection.scope import Scope, TermsLike, check_complete_share, kept_terms, read_terms

_GAIN = 1e-7  # the least fall in the criterion that is not rounding


@dataclass(frozen=True)
class StepOptions:
    scope: TermsLike | None
    keep: TermsLike | None
    direction: Direction
    criterion: str | float  # "AIC", "BIC" or a penalty per coefficient

    @property
    def criterion_name(self) -> str:
        return self.criterion if isinstance(self.criterion, str) else f"a penalty of {self.criterion}"

    def penalty(self, rows: int) -> float:
        if isinstance(self.criterion, str):
            return 2.0 if self.criterion == "AIC" else float(np.log(rows))
        return float(self.criterion)


class _Candidate(NamedTuple):
    sign: Literal["+", "-"]
    term: Term
    rank: int
    deviance: float


def stepwise(start: Model, options: StepOptions, trace: bool = False) -> Model:
    """Search from a model, and fit the chosen terms on all the rows that are complete for them."""
    _check_criterion(start.fit)
    kept = kept_terms(start, options.keep)
    scope = Scope(start, None if options.direction == "backward" else options.scope)
    if options.direction == "backward" and options.scope is not None:
        read_terms(start, options.scope, "scope")  # unused, but a mistake in it should not pass
    check_complete_share(scope.model_frame.counts)

    record = StepSearch(options.criterion_name, options.direction, scope.model_frame.counts.observations)
    if options.direction == "exhaustive":
        subsets = best_subsets(scope, kept, start.fit.least_squares, options.penalty(record.rows))
        record = replace(record, subsets=tuple(subsets))
        chosen = subsets[record.best_subset]
        for subset in subsets if trace else ():
            _trace(options, subset.criterion, subset.formula)
    else:
        with progress("step") as advance:
            for move, terms in _walk(scope, kept, options):
                record, chosen = replace(record, moves=(*record.moves, move)), terms
                advance()
                if trace:
                    _trace(options, move.criterion, move.move)

    training = start.training("step")
    best = fit_model(replace(training.model_frame.spec, formula=scope.start.with_terms(chosen)), start.fit.options)
    procedure = Procedure(partial(_repeat, training.procedure, options), training.procedure.spec)
    return Model(replace(best.fit, search=record), best.training("step")._replace(procedure=procedure))


def _trace(options: StepOptions, value: float, what: str) -> None:
    name = options.criterion if isinstance(options.criterion, str) else "criterion"
    print(f"{name} {value:.2f}  {what}")


def _check_criterion(fit: Fit) -> None:
    if fit.method == "firth":
        raise ValueError('Firth\'s penalty differs from model to model. Select with method="ml", or test with drop1().')
    if np.isnan(fit.aic):
        raise ValueError(
            f"a {fit.family.name} fit has no likelihood, and so no criterion to select by. Test the terms with "
            'drop1(). For counts, select with family="negative_binomial"; for amounts with zeros, with mars().'
        )


def _repeat(start: Procedure, options: StepOptions, spec: Specification) -> Model:
    return stepwise(start.run(spec), options)


def _walk(scope: Scope, kept: set[frozenset[Node]], options: StepOptions) -> Iterator[tuple[StepMove, list[Term]]]:
    """Yield each move with the terms after it, beginning with the start."""
    rows = scope.model_frame.counts.observations
    penalty = options.penalty(rows)
    terms, move, previous = list(scope.start.terms), "start", np.inf
    visited = set()  # rounding in the criterion could otherwise lead round in a circle
    while (term_set := frozenset(map(frozenset, terms))) not in visited:
        visited.add(term_set)
        blocks = scope.code(terms)
        current = scope.solver.solve(blocks)
        (value,) = _criteria(current, [(current.rank, current.deviance)], penalty)
        if value > previous + _GAIN:  # coded afresh, the model is not the one that the move promised
            return
        drops = [] if options.direction == "forward" else _drops(scope, terms, current, kept)
        adds = [] if options.direction == "backward" else _adds(scope, terms, blocks, current)
        if previous == np.inf:
            _check_start(rows, current, drops + adds, options.direction)
        yield StepMove(move, rows - current.rank, current.deviance, value), terms

        best = _redundant(drops, current) or _most_improving(drops + adds, current, value, penalty)
        if best is None:
            return
        terms = sorted([*terms, best.term], key=len) if best.sign == "+" else [t for t in terms if t is not best.term]
        move, previous = f"{best.sign} {term_label(best.term)}", value


def _criteria(current: Submodel, models: list[tuple[int, float]], penalty: float) -> list[float]:
    """Score models by their rank and deviance. Among perfect fits, the smallest wins."""
    family, totals, floor = current.family, current.totals, current.rounding
    return [family.criterion(max(deviance, floor), rank, totals, penalty) for rank, deviance in models]


def _redundant(drops: list[_Candidate], current: Submodel) -> _Candidate | None:
    """Return the last term that the others span. It goes first, and for free."""
    return next((drop for drop in reversed(drops) if drop.rank == current.rank), None)


def _most_improving(candidates: list[_Candidate], current: Submodel, value: float, penalty: float) -> _Candidate | None:
    """Return the move that lowers the criterion most, and the first of any that tie; None if none lowers it."""
    rows = current.totals.rows
    changing = [candidate for candidate in candidates if candidate.rank != current.rank]
    judged = [candidate for candidate in changing if candidate.rank < rows or not current.family.estimates_dispersion]
    scores = _criteria(current, [(candidate.rank, candidate.deviance) for candidate in judged], penalty)
    lowest = min(scores, default=np.inf)
    if lowest > value - _GAIN:
        return None
    return next(candidate for candidate, score in zip(judged, scores, strict=True) if score <= lowest + _GAIN / 100)


def _check_start(rows: int, start: Submodel, candidates: list[_Candidate], direction: Direction) -> None:
    if start.rank >= rows and start.family.estimates_dispersion:
        raise DataError(
            f"the starting model passes through all {rows:,} rows of the search, so no criterion can judge it. "
            'Start small and go forward: step(ols("y ~ 1", data), scope="y ~ .").'
        )
    if not candidates:
        raise FormulaError(
            f"there is no move to try with direction={direction!r}: no term may leave, and none is in scope to enter. "
            'scope is the largest formula to consider, as in scope="y ~ ." for all columns or "~ .^2" for interactions.'
        )


def _drops(scope: Scope, terms: list[Term], current: Submodel, kept: set[frozenset[Node]]) -> list[_Candidate]:
    positions = [position for position in scope.droppable(terms) if frozenset(terms[position]) not in kept]
    moves = current.without_each([scope.start.intercept + position for position in positions])
    return [
        _Candidate("-", terms[position], current.rank - df, deviance)
        for position, (df, deviance) in zip(positions, moves, strict=True)
    ]


def _adds(scope: Scope, terms: list[Term], blocks: list[Block], current: Submodel) -> list[_Candidate]:
    if not (candidates := scope.addable(terms)):
        return []
    base, added = scope.additions(terms, candidates)
    smaller = current if base == blocks else current.solve(base)
    return [
        _Candidate("+", term, smaller.rank + df, deviance)
        for term, (df, deviance) in zip(candidates, smaller.with_each(added), strict=True)
    ]
