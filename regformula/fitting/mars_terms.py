"""From the hinges that MARS found to a formula whose terms give the same columns."""

import math
import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from regformula.design.coding import Variable
from regformula.design.model_frame import ModelFrame
from regformula.fitting.mars_columns import Column
from regformula.formula.functions.registry import only_recodes
from regformula.formula.parser import parse_expression
from regformula.formula.terms import Formula
from regformula.formula.tree import Node, quote_text
from regformula.formula.value import CATEGORICAL, Kind
from regformula.numerics.mars import NO_STOP, Hinge, HingeTerm, Problem

_WHOLE = re.compile(r"-?\d{1,15}")


class TermWriter:
    """Writes the terms of a search in the formula language."""

    def __init__(self, problem: Problem, columns: list[Column], model_frame: ModelFrame) -> None:
        self.problem, self.columns, self.design = problem, columns, model_frame.design
        self._kinds = model_frame.in_memory("mars").kinds
        self._texts: dict[Hinge, str] = {}
        self._nodes: dict[Hinge, Node] = {}
        self._shortened: dict[tuple[int, float], float] = {}

    def describing(self, problem: Problem) -> "TermWriter":
        """Return a writer for another problem with the same columns. It spells what this one has spelt alike."""
        writer = copy(self)
        writer.problem = problem
        return writer

    @staticmethod
    def in_order(terms: Iterable[HingeTerm]) -> list[HingeTerm]:
        """Sort terms by variable and knot, so that they read in order."""

        def place(term: HingeTerm) -> list[tuple[int, float, int]]:
            return sorted((min(hinge.group, default=hinge.column), hinge.knot, -hinge.sign) for hinge in term)

        return [tuple(sorted(term)) for term in sorted(terms, key=place)]

    def formula(self, terms: Iterable[HingeTerm]) -> Formula:
        """Return the terms as a formula: by degree, and then in order."""
        written = [tuple(map(self.node, term)) for term in self.in_order(terms)]
        return replace(self.design.formula, dot_columns=frozenset()).with_terms(written)

    def sources(self, terms: Iterable[HingeTerm]) -> tuple[Variable, ...]:
        """Return the variables in which the terms alone would not notice a new level, or an undefined number."""
        found = []
        for position in sorted({hinge.column for term in terms for hinge in term}):
            column = self.columns[position]
            node, kind, levels, _ = column.variable
            if (factor := self.open_factor(column)) is not None:
                found.append(Variable(factor, kind, levels))
            elif column.has_gaps and node.kind != "name":
                found.append(column.variable)
        return tuple(dict.fromkeys(found))

    def open_factor(self, column: Column) -> Node | None:
        """Return the expression that a column is a level of, if a new row could give it another level."""
        node, kind, *_ = column.variable
        return self._subject(node) if kind == "factor" and self._kinds[node].kind != "logical" else None

    def label(self, term: HingeTerm) -> str:
        return ":".join(map(self.text, term))

    def node(self, hinge: Hinge) -> Node:
        if hinge not in self._nodes:
            self._nodes[hinge] = parse_expression(self.text(hinge))
        return self._nodes[hinge]

    def text(self, hinge: Hinge) -> str:
        if hinge not in self._texts:
            column = self.columns[hinge.column]
            if column.role == "number":
                self._texts[hinge] = self._hinge(hinge)
            else:
                indicated = [self.columns[position] for position in hinge.group or [hinge.column]]
                self._texts[hinge] = f"as.numeric({' | '.join(self._tests(indicated))})"
        return self._texts[hinge]

    def shortened(self, column: int, value: float) -> float:
        """Return a value without the digits that are a negligible part of its column's scatter."""
        if value == 0 or (float(f"{value:.8g}") == value and abs(value) > 1e-8):
            return value
        if (column, value) not in self._shortened:
            distances = np.abs(self.problem.columns[column] - value)
            distances = distances[distances > 0] if distances.any() else np.array([abs(value)])
            distances.partition(middle := len(distances) // 2)
            self._shortened[column, value] = round(value, 10 - math.floor(math.log10(distances[middle])))
        return self._shortened[column, value]

    def as_written(self, hinge: Hinge) -> Hinge:
        """Return a hinge with its numbers shortened."""
        stop = NO_STOP if hinge.stop == NO_STOP else self.shortened(hinge.column, hinge.stop)
        return hinge._replace(knot=self.shortened(hinge.column, hinge.knot), stop=stop)

    def _hinge(self, hinge: Hinge) -> str:
        column = self.columns[hinge.column]
        x = column.variable.node.text
        if column.has_gaps:
            x = f"coalesce({x}, {_number(self.shortened(hinge.column, column.fill))})"
        _, _, knot, _, stop = self.as_written(hinge)
        if stop != NO_STOP:
            x = f"{'pmax' if hinge.sign < 0 else 'pmin'}({x}, {_number(stop)})"
        if hinge.sign < 0:
            return f"h({_number(knot)} - {x})" if knot else f"h(-{x})"
        shifted = f"{x} {'-' if knot > 0 else '+'} {_number(abs(knot))}" if knot else x
        return f"h({shifted})" if hinge.sign else f"I({shifted})" if knot else shifted

    def _tests(self, indicated: list[Column]) -> Iterator[str]:
        """Yield the conditions, of which one must hold. Unlike ==, %in% is false for a gap, and not missing."""
        variable, _, has_gaps, *_ = indicated[0]
        node, levels = self._subject(variable.node), [column.level for column in indicated if column.role == "level"]
        bare = node.args[0].text if node.args and node.value in ("", "I") else node.text
        kind, subject, values = self._kind(node), node.text, list(map(quote_text, levels))
        if kind == "logical":
            values = list(map(str.upper, levels))
        elif kind == "number" and all(map(_WHOLE.fullmatch, variable.levels)):
            values = levels
        elif kind not in CATEGORICAL:
            subject = f"as.character({bare})"

        compared = 0 if has_gaps else len(values) if len(values) <= 2 else 1  # one == is enough to leave a gap missing
        yield from (bare if value == "TRUE" else f"{subject} == {value}" for value in values[:compared])
        if listed := values[compared:]:
            yield f"{subject} %in% " + (f"c({', '.join(listed)})" if len(listed) > 1 else listed[0])
        if len(levels) < len(indicated):
            yield f"is.na({bare})"

    def _kind(self, node: Node) -> Kind | None:
        """Return the kind of a candidate or of a column. That of any other expression was not kept."""
        if node in self._kinds:
            return self._kinds[node].kind
        return self.design.inputs.get(node.value) if node.kind == "name" else None

    def _subject(self, node: Node) -> Node:
        """Return x for factor(x) and its like, which would refuse a level that the fit never saw."""
        if not only_recodes(node, self.design.env):
            return node
        lists_levels = node.keywords.count("") > 1 and node.value not in ("C", "relevel")
        if lists_levels or any(keyword.startswith(("le", "la")) for keyword in node.keywords):
            return node
        return self._subject(node.args[0])


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")  # -0.0 + 0.0 is 0.0
