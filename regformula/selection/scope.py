"""Which terms a search may add or drop, and the rows on which all of them are judged."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from regformula.data.row_summary import RowCounts
from regformula.design.coding import Block, code_terms
from regformula.design.margins import Margins
from regformula.design.model_frame import ModelFrame, build_model_frame
from regformula.errors import DataError, FormulaError, listing
from regformula.fitting.model import Model, Solver, make_solver
from regformula.formula.from_formulaic import FormulaLike
from regformula.formula.parser import parse_formula
from regformula.formula.terms import Formula, read_formula, term_label, terms_text, update_formula
from regformula.formula.tree import Node, Term

TermsLike: TypeAlias = FormulaLike | Sequence[str]


def read_terms(model: Model, given: Any, argument: str) -> Formula:
    """Read a formula or a list of labels. The dot is the fit's terms, or with a response the data's columns."""
    spec = model.model_frame(argument).spec
    text = terms_text(given, spec.source.names)
    left = parse_formula(text)[0]
    if left is None or left.key == ".":
        formula = update_formula(spec.formula, text, spec.source.names)
    elif left != spec.formula.response:
        raise left.error(f"{argument} has another response than the fit's, {spec.formula.response.text}.")
    else:
        effects = {name for node in spec.formula.absorbed_variables for name in node.names}
        columns = [name for name in spec.source.keys if name not in effects]
        formula = read_formula(text, columns, absorbing=bool(effects))
    if formula.absorbed and set(formula.absorbed) != set(spec.formula.absorbed):
        raise FormulaError(
            f"{argument} has other absorbed effects than the fit, and a search keeps those. Omit the bar."
        )
    return formula


def kept_terms(model: Model, keep: TermsLike | None) -> set[frozenset[Node]]:
    """Return the terms that must stay, which must be in the model to begin with."""
    if keep is None:
        return set()
    present, terms = set(map(frozenset, model.fit.design.formula.terms)), read_terms(model, keep, "keep").terms
    if absent := [term_label(term) for term in terms if frozenset(term) not in present]:
        raise FormulaError(f"keep names {listing(absent)}, which the fit lacks. Start from a model that has it.")
    return set(map(frozenset, terms))


def check_complete_share(counts: RowCounts) -> None:
    """Refuse to choose terms on the few rows that happen to be complete for every candidate."""
    with_response = counts.used + counts.incomplete - counts.no_response
    if 2 * counts.used < with_response:
        raise DataError(
            f"only {counts.used:,} of the {with_response:,} rows with a response are complete for every candidate, "
            f"too few to choose terms on. Missing values by column: {counts.by_column()}. Drop the emptiest columns "
            "from the data or the scope, or fill them in; to search on the complete rows all the same, fit on "
            "data.dropna()."
        )


class Scope:
    """The terms of a fit and of its scope together, on the rows that are complete for them all."""

    def __init__(self, model: Model, scope: TermsLike | None) -> None:
        training = model.training("a search over terms")
        self.start = start = model.fit.design.formula
        upper = start if scope is None else read_terms(model, scope, "scope")
        # In the scope's own order, so that its first term wins a tie.
        by_key = {frozenset(term): term for term in (*upper.terms, *start.terms)}
        self.terms = list(by_key.values())
        self._positions = {key: position for position, key in enumerate(by_key)}
        margins = Margins(self.terms)
        self._above = [margins.above(position) for position in range(len(self.terms))]

        self.model_frame: ModelFrame = training.model_frame
        self.solver: Solver = training.solver
        if len(self.terms) > len(start.terms):
            dot_columns = start.dot_columns | (upper.dot_columns - {node.value for node in start.variables})
            largest = replace(start.with_terms(self.terms), dot_columns=dot_columns, removed=start.removed)
            self.model_frame = build_model_frame(replace(training.model_frame.spec, formula=largest))
            blocks = [*self.code(start.terms), *self.code(sorted(self.terms, key=len))]
            self.solver = make_solver(self.model_frame, blocks, model.fit.options)

    def code(self, terms: Iterable[Term]) -> list[Block]:
        """Return the blocks of a model. Each term keeps one order of its variables, so its columns are read once."""
        return list(code_terms(list(terms), self.start, self.model_frame.design.variables))

    def _places(self, terms: Sequence[Term]) -> list[int]:
        return [self._positions[frozenset(term)] for term in terms]

    def droppable(self, terms: Sequence[Term]) -> list[int]:
        """Return the positions of the terms that no other term of the model contains."""
        places = self._places(terms)
        present = set(places)
        return [position for position, place in enumerate(places) if self._above[place].isdisjoint(present)]

    def addable(self, terms: Sequence[Term]) -> list[Term]:
        """Return the terms of the scope whose margins are all in the model."""
        present = set(self._places(terms))
        waiting = present.union(*(above for place, above in enumerate(self._above) if place not in present))
        return [term for place, term in enumerate(self.terms) if place not in waiting]

    def additions(self, terms: Sequence[Term], candidates: Sequence[Term]) -> tuple[list[Block], list[Block]]:
        """Return the blocks of a model and of each candidate, coded as in the model that has them all, as R does."""
        together = sorted([*terms, *candidates], key=len)
        blocks = self.code(together)
        by_term = dict(zip(together, blocks[self.start.intercept :], strict=True))
        return [*blocks[: self.start.intercept], *map(by_term.__getitem__, terms)], [by_term[t] for t in candidates]
