"""A formula once it is read: its response, its terms in R's order, its offsets and its absorbed effects."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from regformula.errors import FormulaError
from regformula.formula.absorbed import read_effects, refuse_instruments, split_at_bar
from regformula.formula.evaluate import unknown_name
from regformula.formula.expansion import Expansion, is_dot, is_offset
from regformula.formula.from_formulaic import FormulaLike, formula_text, with_tilde
from regformula.formula.parser import parse_formula
from regformula.formula.tree import Node, Term, column_node, quote_name


def term_label(term: Term) -> str:
    """Return a term as a formula spells it."""
    return ":".join(variable.text for variable in term)


@dataclass(frozen=True)
class Formula:
    """An expanded formula."""

    text: str
    response: Node
    terms: tuple[Term, ...]
    intercept: bool = True  # absorbed effects take its place
    offsets: tuple[Node, ...] = ()
    removed: tuple[Node, ...] = ()  # named but in no term; as in R, their missing values still cost rows
    dot_columns: frozenset[str] = frozenset()  # the columns that only the dot brought in
    absorbed: tuple[Term, ...] = ()  # the effects after the bar, each a variable or a combination of several

    @property
    def variables(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def constant(self) -> bool:
        """Whether the terms come after a constant: the intercept, or absorbed effects."""
        return self.intercept or bool(self.absorbed)

    @property
    def absorbed_variables(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(variable for effect in self.absorbed for variable in effect))

    def absorbing(self, effects: tuple[Term, ...]) -> "Formula":
        return replace(self, absorbed=effects, intercept=self.intercept and not effects)

    def with_terms(self, terms: Iterable[Term]) -> "Formula":
        """Return the formula with other terms, ordered as they would be if its new text were read again."""
        by_degree = sorted(terms, key=len)
        rank = {self.response: 0}
        for term in by_degree:
            for variable in term:
                rank.setdefault(variable, len(rank))
        ordered = tuple(tuple(sorted(term, key=rank.__getitem__)) for term in by_degree)
        right = " + ".join([*map(term_label, ordered), *(offset.text for offset in self.offsets)])
        right = (right or "1") if self.constant else (f"{right} - 1" if right else "0")
        if self.absorbed:
            right += " | " + " + ".join(map(term_label, self.absorbed))
        return replace(self, text=f"{self.response.text} ~ {right}", terms=ordered, removed=())


def read_formula(given: FormulaLike, columns: Collection[str], absorbing: bool = False) -> Formula:
    """Expand a formula whose dot stands for ``columns``, less those in the response or after the bar.

    A bar is refused unless the model is ``absorbing``.
    """
    return _read(formula_text(given), tuple(columns), absorbing)


@lru_cache(maxsize=32)  # a bootstrap fits one formula many times
def _read(text: str, columns: tuple[str, ...], absorbing: bool) -> Formula:
    left, right = parse_formula(text)
    if left is None:
        raise FormulaError(f'the formula {text!r} has no response. Put it before the ~, as in "y ~ x".')
    if is_dot(left):
        raise left.error("the response cannot be a dot here; that is for update().")
    right, effects = split_at_bar(left, right, absorbing)
    dot: list[Term] = []
    if any(map(is_dot, right.walk())):
        taken = {node.value for node in left.walk() if node.kind in ("name", "call")}  # R counts functions' names too
        taken.update(effects.names if effects else ())
        dot = [(column_node(name),) for name in columns if name not in taken]
    formula = replace(
        _expanded(" ".join(text.strip().splitlines()), left, right, dot),
        dot_columns=frozenset(term[0].value for term in dot) - set(right.names),
    )
    if effects is None:
        return formula
    absorbed = read_effects(effects, left, None)
    refuse_instruments(formula.terms, absorbed, effects)
    return formula.absorbing(absorbed)


def terms_text(given: Any, columns: Collection[str]) -> str:
    """Return a formula's text for terms that come as a formula, as a list of labels, or as a fit."""
    given = getattr(given, "terms", given)
    if isinstance(given, FormulaLike):
        return with_tilde(given)
    labels = (quote_name(name) if name in columns else name for name in given)
    return "~ " + (" + ".join(f"({label})" for label in labels) or "1")


def update_formula(old: Formula, given: FormulaLike, columns: Collection[str], absorbing: bool = False) -> Formula:
    """Expand a formula whose dots stand for the parts of ``old``. Without a bar, the absorbed effects stay."""
    text = formula_text(given)
    left, right = parse_formula(text)
    right, effects = split_at_bar(left, right, absorbing or bool(old.absorbed))
    response = old.response if left is None else _substitute(left, old.response)
    new = _expanded(text, response, right, [*old.terms, *((offset,) for offset in old.offsets)], old.constant)
    for variable in new.removed:  # never evaluated, so a misspelling would pass unnoticed
        if variable.kind == "name" and variable.value not in columns:
            raise unknown_name(variable, columns)
        if variable.kind != "name" and variable not in old.variables + old.offsets:
            raise variable.error(f"the model has no {variable.text} to remove.")
    absorbed = old.absorbed if effects is None else read_effects(effects, response, old.absorbed)
    return new.absorbing(absorbed).with_terms(new.terms)


def _expanded(text: str, response: Node, right: Node, dot: Sequence[Term], dot_intercept: bool = True) -> Formula:
    expansion = Expansion([response], dot, dot_intercept)
    terms = sorted((term for term in expansion.terms(right) if term != (response,)), key=len)
    used = dict.fromkeys(variable for term in terms for variable in term)
    offsets = tuple(filter(is_offset, used))
    removed = tuple(variable for variable in expansion.numbers if variable not in used and variable is not response)
    kept = tuple(term for term in terms if not any(map(is_offset, term)))
    return Formula(text, response, kept, expansion.intercept, offsets, removed)


def _substitute(node: Node, response: Node, nested: bool = False) -> Node:
    if is_dot(node):
        return Node("group", args=(response,)) if nested and response.kind in ("chain", "unary") else response
    operator = node.kind in ("chain", "unary")
    return replace(node, args=tuple(_substitute(arg, response, operator) for arg in node.args))
