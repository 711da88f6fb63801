"""A MARS model for a reader who is no statistician: its terms in words, and its slopes by segment."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from math import isinf, isnan
from typing import NamedTuple

import numpy as np

from regformula.design.design import Design
from regformula.design.hinges import Condition, Ramp, read_factor
from regformula.errors import listing
from regformula.fitting.fit import Fit
from regformula.fitting.searches import Segment
from regformula.formula.tree import Node, Term, quote_text
from regformula.formula.zones import to_times
from regformula.report.table import Table, number
from regformula.report.table.keyed import key_text

_SENTENCE_DIGITS = 3
_OR_MISSING = ", or is missing"


class TermWords:
    """Writes terms without the calls that only make them valid in a formula."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.factors = {node: read_factor(node, design) for node in design.formula.variables}
        fills: dict[Node, set[float | None]] = {}
        for factor in self.factors.values():
            if isinstance(factor, Ramp):
                fills.setdefault(factor.variable, set()).add(factor.fill)
        # A variable that is filled in two ways keeps its calls, as one note could not tell them apart.
        self.fills = {x: fill for x, (fill, *others) in fills.items() if fill is not None and not others}

    def labels(self) -> list[str]:
        return [self.design.labels[0], *map(self._term, self.design.formula.terms)]

    def notes(self) -> Iterator[str]:
        if any(isinstance(factor, Condition) for factor in self.factors.values()):
            yield "A term with a condition counts only on the rows that meet it."
        if self.fills:
            filled = (f"{x.text} counts as {_value(self.design, x, fill)}" for x, fill in self.fills.items())
            yield f"Where it is missing, {', '.join(filled)}."

    def _term(self, term: Term) -> str:
        factors = [(node, self.factors[node]) for node in term]
        numbers = " * ".join(self._number(node, factor) for node, factor in factors if isinstance(factor, Ramp))
        tests = [_condition(factor.test) for _, factor in factors if isinstance(factor, Condition)]
        if len(tests) > 1:  # or else "and" would seem to join the gap alone
            tests = [f"({test})" if test.endswith(_OR_MISSING) else test for test in tests]
        conditions = " and ".join(tests)
        return " if ".join(filter(None, [numbers, conditions]))

    def _number(self, node: Node, ramp: Ramp) -> str:
        if _is_date(self.design, ramp.variable) and (ramp.fill is None or ramp.variable in self.fills):
            x = ramp.variable.text
            for function, limit in (("pmax", ramp.low), ("pmin", ramp.high)):
                if not isinf(limit):
                    x = f"{function}({x}, {quote_text(_value(self.design, ramp.variable, limit))})"
            sides = [x, quote_text(_value(self.design, ramp.variable, ramp.knot))]
            return f"{'h' * abs(ramp.sign)}({' - '.join(sides[::-1] if ramp.sign < 0 else sides)})"
        text = node.text.removeprefix("I") if node.calls("I") else node.text
        if ramp.variable not in self.fills:
            return text
        filling = next(part for part in node.walk() if part.value == "coalesce" and part.args[:1] == (ramp.variable,))
        bare = ramp.variable.text
        return text.replace(filling.text, f"({bare})" if ramp.variable.kind == "chain" else bare, 1)


class _Levels(NamedTuple):
    """The levels of one variable that a test accepts, as they are written for a reader."""

    subject: Node
    names: list[str]
    or_missing: bool


def _accepted(test: Node) -> _Levels | None:
    """Read a test that only lists levels, or the gap, of one variable."""
    subjects, levels, or_missing = set(), list[Node](), False
    for part in test.args if _is_either(test) else [test]:
        if part.calls("is.na"):
            subject, or_missing = part.args[0], True
        elif part.kind == "chain" and part.joints in (("==",), ("%in%",)):
            subject, wanted = part.args
            levels += wanted.args if wanted.calls("c") else [wanted]
        else:
            return None
        subjects.add(subject.args[0] if subject.calls("as.character") else subject)
    return _Levels(subjects.pop(), list(map(_level, levels)), or_missing) if len(subjects) == 1 else None


def _is_either(test: Node) -> bool:
    return test.kind == "chain" and test.joints[0] in ("|", "||")


def _condition(test: Node) -> str:
    if test.kind == "name":
        return f"{test.text} is true"
    if (levels := _accepted(test)) is None:
        return f"({test.text})" if _is_either(test) else test.text
    if not levels.names:
        return f"{levels.subject.text} is missing"
    *first, last = levels.names
    listed = f"{', '.join(first)} or {last}" if first else last
    return f"{levels.subject.text} is {listed}" + _OR_MISSING * levels.or_missing


def _level(node: Node) -> str:
    """Quote a level only if it could be mistaken for our own words, or its ends could not be seen."""
    if node.kind != "string":
        return node.text.lower() if node.text in ("TRUE", "FALSE") else node.text
    level = node.value
    mistakable = not level or level != level.strip() or "," in level or level == "missing"
    return node.text if mistakable or {"and", "or", "if", "is"} & set(level.split()) else level


def _is_date(design: Design, variable: Node) -> bool:
    return variable.kind == "name" and design.inputs.get(variable.value) == "date"


def _value(design: Design, variable: Node, value: float) -> str:
    """Write a value of a variable, which for a date counts days."""
    if _is_date(design, variable):
        times = to_times(np.array([value]), design.learnt.zones.get(variable.value, ""))
        return key_text(times.tz_localize(None).round("s")[0])
    return key_text(value)


def _signed(slope: float, digits: int | None) -> str:
    return "flat" if slope == 0 else "varies" if isnan(slope) else "+" * (slope > 0) + number(slope, digits)


def _meaning(fit: Fit) -> str:
    response = fit.design.formula.response.text
    changed = {"identity": response, "logit": "the log odds", "log": f"the log of the mean of {response}"}
    return f"the change in {changed[fit.family.link.name]} for one unit more"


def slope_sentences(fit: Fit, segments: Sequence[Segment], digits: int | None) -> Iterator[str]:
    """Yield a heading, and then a line for each variable that has a knot."""
    by_variable = [list(group) for _, group in groupby(segments, lambda segment: segment.variable)]
    bent = [group for group in by_variable if len(group) > 1]
    if bent:
        yield f"Slopes, as {_meaning(fit)} (segments() has the table):"
    for group in bent:
        variable = group[0].variable
        *slopes, last = (_signed(segment.slope, digits or _SENTENCE_DIGITS) for segment in group)
        knots = (_value(fit.design, variable, segment.upper) for segment in group[:-1])
        steps = ", ".join(f"{slope} up to {knot}" for slope, knot in zip(slopes, knots, strict=True))
        partners = list(dict.fromkeys(name for segment in group for name in segment.varies_with))
        averaged = any(segment.varies_with and not isnan(segment.slope) for segment in group)
        sentence = f"  {variable.text}{', on average' * averaged}: {steps}, then {last}"
        yield f"{sentence} (depends on {listing(partners, 4)})" if partners else sentence


def level_sentences(fit: Fit, digits: int | None) -> Iterator[str]:
    """Yield a heading, and then a line for each factor whose groups of levels overlap, with their terms added up."""
    found: dict[Node, dict[str, list[float]]] = {}
    for (node, *others), coefficient in zip(fit.design.formula.terms, fit.estimates.params[1:].tolist(), strict=True):
        factor = read_factor(node, fit.design)
        if not others and isinstance(factor, Condition) and (levels := _accepted(factor.test)):
            for name in [*levels.names, *["missing"] * levels.or_missing]:
                found.setdefault(levels.subject, {}).setdefault(name, []).append(coefficient)
    overlapping = {subject: levels for subject, levels in found.items() if max(map(len, levels.values())) > 1}
    if overlapping:
        yield "Groups of levels that overlap, added up (without products; a level that is not named adds 0):"
    for subject, coefficients in overlapping.items():
        totals = {name: sum(each) for name, each in coefficients.items()}
        alike = groupby(sorted(totals, key=totals.__getitem__), totals.__getitem__)
        parts = (f"{_signed(total, digits or _SENTENCE_DIGITS)} for {', '.join(names)}" for total, names in alike)
        yield f"  {subject.text}: {'; '.join(parts)}"


def segments_table(fit: Fit, segments: Sequence[Segment]) -> Table:
    columns: dict[str, list[float] | list[str]] = {
        key: [getattr(segment, key) for segment in segments] for key in ("lower", "upper", "slope", "least", "greatest")
    }
    columns["rows"] = [np.nan if segment.rows is None else segment.rows for segment in segments]
    columns["varies_with"] = [", ".join(segment.varies_with) for segment in segments]
    notes = [] if segments else ["The model has no term in a number."]
    if any(segment.varies_with for segment in segments):
        notes.append("A slope that varies is the average over the segment's rows, beside the least and the greatest.")
    names = [segment.variable.text for segment in segments]
    return Table(
        columns,
        names,
        heading=[f"Slopes by segment: {_meaning(fit)}"],
        notes=notes,
        labels=[name * isinf(segment.lower) for name, segment in zip(names, segments, strict=True)],
        shown=partial(_cells, fit.design, segments),
    )


def _cells(design: Design, segments: Sequence[Segment], digits: int | None) -> dict[str, list[str]]:
    def extreme(segment: Segment, slope: float) -> str:
        return "+" * (slope > 0) + number(slope, digits) if segment.varies_with and not isnan(slope) else ""

    cells = {
        "Segment": [_span(design, segment) for segment in segments],
        "Slope": [_signed(segment.slope, digits) for segment in segments],
        "Rows": ["" if segment.rows is None else str(segment.rows) for segment in segments],
        "Least": [extreme(segment, segment.least) for segment in segments],
        "Greatest": [extreme(segment, segment.greatest) for segment in segments],
        "Varies with": [", ".join(segment.varies_with) for segment in segments],
    }
    return {title: column for title, column in cells.items() if any(column) or not column}


def _span(design: Design, segment: Segment) -> str:
    value = partial(_value, design, segment.variable)
    if isinf(segment.lower):
        return "throughout" if isinf(segment.upper) else f"up to {value(segment.upper)}"
    if isinf(segment.upper):
        return f"above {value(segment.lower)}"
    return f"{value(segment.lower)} to {value(segment.upper)}"
