"""From the user's ``keep`` and ``monotone`` to the columns and hinges that a MARS search is held to."""

from collections.abc import Iterator, Mapping
from itertools import product

from regformula.design.hinges import Ramp, read_factor
from regformula.errors import FormulaError, listing
from regformula.fitting.mars_columns import find_candidate
from regformula.fitting.mars_terms import TermWriter
from regformula.formula.terms import term_label
from regformula.formula.tree import Node, Term
from regformula.numerics.mars import NO_STOP, Controls, Hinge, HingeTerm

DIRECTIONS = {"increasing": 1, "decreasing": -1}


def read_controls(kept: tuple[Term, ...], monotone: Mapping[str, str], writer: TermWriter) -> Controls:
    """Return the controls on the writer's columns."""
    directions = {_monotone_column(name, writer): DIRECTIONS[word] for name, word in monotone.items()}
    if len(directions) < len(monotone):
        raise FormulaError(f"monotone names one variable twice, among {listing(monotone)}.")
    indicators = frozenset(position for position, column in enumerate(writer.columns) if column.role != "number")
    terms = tuple(term for given in kept for term in _kept_terms(given, writer))
    return Controls(tuple(dict.fromkeys(terms)), directions, indicators)


def _positions(node: Node, writer: TermWriter) -> list[int]:
    return [position for position, column in enumerate(writer.columns) if column.variable.node == node]


def _monotone_column(name: str, writer: TermWriter) -> int:
    design = writer.design
    candidates = list(design.variables)
    node = candidates[find_candidate(name, candidates, "monotone")]
    if design.variables[node].kind != "number":
        raise FormulaError(
            f"monotone needs a number, and {node.text} has levels. If they are in order, make the candidate "
            f"as.numeric({node.text}) or as.numeric(ordered({node.text}, levels = c(...))), and name that."
        )
    columns = [column for column in dict.fromkeys(node.names) if column in design.inputs]
    others = [other for other in (*candidates, *design.formula.offsets) if other != node]
    if len(columns) == 1 and (sharing := [other.text for other in others if columns[0] in other.names]):
        raise FormulaError(
            f"the model cannot be held monotone in {node.text}, as {columns[0]} also enters through "
            f"{listing(sharing)}. Use it in one place; to hold the other fixed, compute that as a column."
        )
    return _positions(node, writer)[0]


def _kept_terms(term: Term, writer: TermWriter) -> Iterator[HingeTerm]:
    """Yield the terms of the search that one term of a formula stands for: one for each level but the first."""
    for hinges in product(*(_kept_factor(node, writer) for node in term)):
        if len({writer.problem.variable[hinge.column] for hinge in hinges}) < len(hinges):
            raise FormulaError(f"keep names {term_label(term)}, and a MARS product holds a variable only once.")
        first = hinges[0]
        if len(hinges) == 1 and not (first.sign or first.group):  # the search writes a line from its minimum
            yield (first._replace(knot=writer.problem.ranges[first.column][0]),)
        else:
            yield hinges


def _kept_factor(node: Node, writer: TermWriter) -> list[Hinge]:
    variables = writer.design.variables
    if node in variables:
        positions = _positions(node, writer)
        is_one_column = variables[node].kind == "number" or len(positions) == 1
        return [Hinge(position, 0, 0.0) for position in (positions[:1] if is_one_column else positions[1:])]
    for hinge in _readings(node, writer):
        if writer.node(hinge) == node:
            return [hinge]
    candidates = listing(candidate.text for candidate in variables)
    raise FormulaError(
        f"keep names {node.text}, which is neither among the formula's variables ({candidates}), nor a hinge or "
        "levels of one as mars writes them. Add it to the formula."
    )


def _readings(node: Node, writer: TermWriter) -> Iterator[Hinge]:
    """Yield the hinges and indicators that an expression might spell."""
    factor = read_factor(node, writer.design)
    literals = {part.value for part in node.walk() if part.kind in ("string", "number")}
    names_gaps = any(part.calls("is.na") for part in node.walk())
    for candidate in writer.design.variables:
        if not set(candidate.names) <= set(node.names):
            continue
        positions = _positions(candidate, writer)
        if isinstance(factor, Ramp):
            hinge = Hinge(positions[0], factor.sign, factor.knot)
            yield from (hinge._replace(stop=stop) for stop in (NO_STOP, *factor.limits))
        yield from (Hinge(position, 0, 0.0) for position in positions)
        columns = {position: writer.columns[position] for position in positions}
        group = [
            position
            for position, column in columns.items()
            if (names_gaps if column.role == "gap" else column.level in literals)
        ]
        if len(group) > 1:
            yield Hinge(group[0], 0, 0.0, tuple(group))
