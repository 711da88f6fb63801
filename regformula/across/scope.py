"""Which terms a search may add or drop, and the one pass over the data that serves all of them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from regformula.core.search import Move, after_adding
from regformula.core.solution import Solution
from regformula.design.recipe import Block, block_columns, code_terms
from regformula.design.sample import Sample, draw
from regformula.design.terms import Formula, Term, read_formula, term_label, update_formula
from regformula.errors import FormulaError, listing
from regformula.expression.parser import parse_formula
from regformula.expression.tree import Node, quote_name
from regformula.fitting.space import Space, factorise
from regformula.models.ols_result import OLSResult

Terms = str | Sequence[str]


def read_terms(fit: OLSResult, given: Terms, argument: str) -> Formula:
    """Read a formula or a list of labels. The dot is the fit's terms, or with a response the data's columns."""
    request = fit._data(argument).request
    given = getattr(given, "terms", given)  # another fit stands for its terms
    if isinstance(given, str):
        text = given if "~" in given else f"~ {given}"
    else:
        text = "~ " + (" + ".join(f"({_label(name, request.source.names)})" for name in given) or "1")
    left = parse_formula(text)[0]
    if left is None or left.key == ".":
        return update_formula(request.formula, text, request.source.names)
    if left != request.formula.response:
        raise left.error(f"{argument} has another response than the fit's, {request.formula.response.text}.")
    return read_formula(text, request.source.keys)


def _label(name: str, columns: Iterable[str]) -> str:
    return quote_name(name) if name in columns else name


def kept_terms(fit: OLSResult, keep: Terms | None) -> set[frozenset[Node]]:
    """Return the terms that must stay, which must be in the model to begin with."""
    if keep is None:
        return set()
    present, terms = set(map(frozenset, fit._model.recipe.formula.terms)), read_terms(fit, keep, "keep").terms
    if absent := [term_label(term) for term in terms if frozenset(term) not in present]:
        raise FormulaError(f"keep names {listing(absent)}, which the fit lacks. Start from a model that has it.")
    return set(map(frozenset, terms))


class Scope:
    """The terms of a fit and of its scope together, on the rows that are complete for them all."""

    def __init__(self, fit: OLSResult, scope: Terms | None) -> None:
        sample = fit._data("a search over terms")
        self.start = start = sample.recipe.formula
        self.terms = {frozenset(term): term for term in start.terms}
        swept = start.swept
        if scope is not None:
            upper = read_terms(fit, scope, "scope")
            swept |= upper.swept - {node.value for node in start.variables}
            # In the scope's own order, so that its first term wins a tie.
            self.terms = {frozenset(term): term for term in upper.terms} | self.terms
        self.sample: Sample = sample
        if len(self.terms) > len(start.terms):
            largest = replace(start.with_terms(self.terms.values()), swept=swept, removed=start.removed)
            self.sample = draw(replace(sample.request, formula=largest))
        blocks = [*self.code(start.terms), *self.code(sorted(self.terms.values(), key=len))]
        known = fit._space if self.sample is sample else None
        self.space: Space = known.covering(sample, blocks) if known else factorise(self.sample, blocks)

        # A term waits for those of the scope that lie within it, and holds them in once it has entered.
        holding: dict[Node, set[frozenset[Node]]] = {}
        for key in self.terms:
            for node in key:
                holding.setdefault(node, set()).add(key)
        self.above = {key: set.intersection(*(holding[node] for node in key)) - {key} for key in self.terms}

    def code(self, terms: Iterable[Term]) -> list[Block]:
        """Return the blocks of a model. Each term keeps one order of its variables, so its columns are read once."""
        return list(code_terms(list(terms), self.start.intercept, self.sample.recipe.variables))

    def solve(self, blocks: list[Block]) -> Solution:
        self.space = self.space.covering(self.sample, blocks)
        return self.space.solve(blocks)

    def droppable(self, terms: Sequence[Term]) -> list[int]:
        """Return the positions of the terms that no other term of the model contains."""
        keys = list(map(frozenset, terms))
        present = set(keys)
        return [position for position, key in enumerate(keys) if self.above[key].isdisjoint(present)]

    def addable(self, terms: Sequence[Term]) -> list[Term]:
        """Return the terms of the scope whose margins are all in the model."""
        present = set(map(frozenset, terms))
        waiting = present.union(*(above for key, above in self.above.items() if key not in present))
        return [term for key, term in self.terms.items() if key not in waiting]

    def additions(self, terms: Sequence[Term], candidates: Sequence[Term]) -> tuple[list[Block], list[Block]]:
        """Return the blocks of a model and of each candidate, coded as in the model that has them all, as R does."""
        together = sorted([*terms, *candidates], key=len)
        blocks = self.code(together)
        by_term = dict(zip(together, blocks[self.start.intercept :], strict=True))
        return [*blocks[: self.start.intercept], *map(by_term.__getitem__, terms)], [by_term[t] for t in candidates]

    def after_adding(self, base: list[Block], solution: Solution, added: list[Block]) -> list[Move]:
        space = self.space = self.space.covering(self.sample, added)
        return after_adding(solution, space.take(base), space.take(added), space.y, space.ones, block_columns(added))
