"""Which rows a comparison of models has, and what they are called."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from regformula.design.coding import INTERCEPT, Block, Coding, block_term, has_factor
from regformula.design.meaning import Meaning, block_meaning
from regformula.errors import suggestion
from regformula.fitting.fit import Fit
from regformula.formula.functions.registry import only_recodes
from regformula.formula.terms import term_label
from regformula.formula.tree import Node, Term
from regformula.report.summary import is_collapsed

Name = str | re.Pattern[str]
Names = Name | Iterable[Name]


class _Part(NamedTuple):
    """One variable's share of a coefficient: its own label, and its level or column."""

    label: str
    node: Node
    subscript: str | None


@dataclass(eq=False)
class Coefficient:
    label: str
    parts: tuple[_Part, ...]
    block: Block  # in the first model that has it
    columns: list[int | None]  # its position in each model
    collapsed: bool
    meaning: Meaning
    remark: str = ""  # follows its name, if another row has the same

    @property
    def key(self) -> str:
        return self.label + self.remark

    @property
    def term(self) -> Term:
        return tuple(part.node for part in self.parts)


class Effect(NamedTuple):
    """A factor that is controlled for, and whose coefficients are not shown."""

    term: Term
    present: list[bool]


def coefficients(fits: Sequence[Fit], names: Sequence[str]) -> list[Coefficient]:
    """Return every coefficient once, in order of appearance. An interaction is the same in any order.

    Coefficients of one name that mean different things in two models get a row each, with a remark to tell them apart.
    """
    by_name: dict[frozenset[str], list[Coefficient]] = {}
    rows = []
    for position, fit in enumerate(fits):
        for block, columns in zip(fit.design.blocks, fit.design.columns, strict=True):
            collapsed, meaning = is_collapsed(block), block_meaning(block, fit.design)
            for column, backwards in zip(columns, product(*map(_parts, block[::-1])), strict=True):
                namesakes = by_name.setdefault(frozenset(part.label for part in backwards), [])
                row = next((row for row in namesakes if row.meaning.agrees_with(meaning)), None)
                if row is None:
                    label = fit.design.labels[column]
                    row = Coefficient(label, backwards[::-1], block, [None] * len(fits), collapsed, meaning)
                    namesakes.append(row)
                    rows.append(row)
                row.columns[position] = column
    for namesakes in by_name.values():
        if len(namesakes) > 1:
            _tell_apart(namesakes, names)
    return rows


def _tell_apart(namesakes: Sequence[Coefficient], names: Sequence[str]) -> None:
    """Name each row's baselines if those differ, and otherwise the models that it belongs to."""
    baselines = [", ".join(row.meaning.baselines.values()) for row in namesakes]
    for row, baseline in zip(namesakes, baselines, strict=True):
        models = ", ".join(name for name, column in zip(names, row.columns, strict=True) if column is not None)
        row.remark = f" vs {baseline}" if baseline and baselines.count(baseline) == 1 else f" in {models}"


def _parts(coding: Coding) -> list[_Part]:
    pairs = zip(coding.labels(), coding.subscripts(), strict=True)
    return [_Part(label, coding.variable.node, subscript) for label, subscript in pairs]


def named(rows: Sequence[Coefficient], names: Names, argument: str, absorbed: Iterable[Term]) -> list[Coefficient]:
    """Return the rows that some coefficients, terms, columns or patterns name, in the order of the names."""
    effects = {spelling for term in absorbed for spelling in (term_label(term), *(node.text for node in term))}
    chosen: list[Coefficient] = []
    for name in [names] if isinstance(names, str | re.Pattern) else names:
        if not isinstance(name, str | re.Pattern):
            raise TypeError(f"{argument} takes names of terms or coefficients, or compiled patterns, not {name!r}.")
        if not (matches := _matches(rows, name)) and name not in effects:
            known = {spelling for row in rows for spelling in (row.label, term_label(row.term))}
            hint = suggestion(name, known) if isinstance(name, str) else ""
            raise ValueError(f"{argument} names {name!r}, which is no term or coefficient of these models.{hint}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def _matches(rows: Sequence[Coefficient], name: Name) -> list[Coefficient]:
    """Find a coefficient or a term; failing that, the terms that read this column alone, such as ``factor(name)``."""
    if isinstance(name, re.Pattern):
        return [row for row in rows if name.search(row.label)]
    pieces = sorted(name.split(":"))
    terms = {row.term for row in rows}
    spelt = {term for term in terms if sorted(term_label(term).split(":")) == pieces}
    if exact := [row for row in rows if row.term in spelt or sorted(row.label.split(":")) == pieces]:
        return exact
    reading = {term for term in terms if {column for node in term for column in node.names} == {name}}
    return [row for row in rows if row.term in reading]


def effects(fits: Sequence[Fit], rows: Sequence[Coefficient], printed: Sequence[Coefficient]) -> list[Effect]:
    """Return the absorbed factors and those with no printed row. ``factor(firm)`` and ``| firm`` are one effect."""
    unseen = dict.fromkeys(row.term for row in rows if has_factor(row.block))
    seen = {_effect_key(term) for term in {row.term for row in printed if has_factor(row.block)}}
    terms = [term for term in unseen if _effect_key(term) not in seen]
    terms += [term for fit in fits for term in fit.design.formula.absorbed]
    held = [set(map(_effect_key, _factor_terms(fit))) for fit in fits]
    first: dict[frozenset[Node], Term] = {}
    for term in terms:
        first.setdefault(_effect_key(term), term)
    return [Effect(term, [key in keys for keys in held]) for key, term in first.items()]


def other_controls(rows: Sequence[Coefficient], printed: Sequence[Coefficient]) -> list[Coefficient]:
    """Return the coefficients that are not printed and that no row of ``effects`` stands for, the intercept aside."""
    shown, seen = set(printed), {_effect_key(row.term) for row in printed}
    hidden = (row for row in rows if row.parts and row not in shown)
    return [row for row in hidden if not has_factor(row.block) or _effect_key(row.term) in seen]


def _factor_terms(fit: Fit) -> list[Term]:
    blocks = filter(has_factor, fit.design.blocks)
    return [*map(block_term, blocks), *fit.design.formula.absorbed]


def _effect_key(term: Term) -> frozenset[Node]:
    return frozenset(map(_uncoded, term))


def _uncoded(node: Node) -> Node:
    """Return the variable inside calls that only code it as a factor."""
    while only_recodes(node):
        node = node.args[0]
    return node


@dataclass(frozen=True)
class Labels:
    """The user's words for coefficients, terms and variables."""

    words: Mapping[str, str]

    def variable(self, node: Node) -> str | None:
        inner = _uncoded(node)
        if inner.calls("cut") and not inner.keywords[0]:  # its levels name the bands
            inner = inner.args[0]
        spellings = [node.text, _uncoded(node).text, inner.text, *([inner.value] if inner.kind == "name" else [])]
        return next((self.words[spelling] for spelling in spellings if spelling in self.words), None)

    def name(self, node: Node) -> str:
        return self.variable(node) or node.text

    def term(self, term: Term) -> str:
        label = term_label(term)
        if label in self.words or not any(map(self.variable, term)):
            return self.words.get(label, label)
        return " × ".join(map(self.name, term))

    def coefficient(self, row: Coefficient) -> str:
        return self._coefficient(row) + row.remark

    def _coefficient(self, row: Coefficient) -> str:
        if not self.words or row.label in self.words or row.label == INTERCEPT:
            return self.words.get(row.label, row.label)
        parts = [self._part(part) for part in row.parts]
        return row.label if parts == [part.label for part in row.parts] else " × ".join(parts)

    def _part(self, part: _Part) -> str:
        if part.label in self.words or (word := self.variable(part.node)) is None:
            return self.words.get(part.label, part.label)
        return word if part.subscript is None else f"{word}: {part.subscript.removeprefix('T.')}"
