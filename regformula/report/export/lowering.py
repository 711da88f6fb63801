"""A model as primitives: the conditions under which it has no prediction, and the prediction otherwise."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from regformula.design.coding import Variable
from regformula.design.design import Design
from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.symbolic import categorical
from regformula.formula.symbolic.primitives import (
    ABSENCES,
    FALSE,
    Expr,
    Inexpressible,
    any_of,
    apply,
    literal,
    rewriter,
    total,
)
from regformula.formula.symbolic.symbols import column
from regformula.formula.text_checks import normalised
from regformula.formula.value import Value
from regformula.formula.zones import UNNAMED
from regformula.report.export.inverse_link import adds_offsets, response_step
from regformula.report.export.program import Program, Step, refusing
from regformula.report.export.stand_ins import SumsOverLevels, filling_gaps
from regformula.report.export.sums import Sums
from regformula.report.export.walk import Walk

_REASONS = {
    "date": "databases do not share an arithmetic of dates. Fit on a column of days instead",
    "infinity": "it computes with an infinite constant",
}
_CURVE_ROUNDING = 1e-13  # written out, a curve gives about 1e-17 where its basis is exactly zero


def lower(
    fit: Fit, undone: Transformation | None, language: str, spelt: Collection[str], by_value: bool = False
) -> Program:
    """Return the model in primitives, all of them among those that the language has ``spelt``.

    The prediction is on the scale of the response as written, or with its transformation ``undone``.
    Categories are told apart by their labels; with ``by_value``, those that are numbers or truth values are not.
    """
    design, symbols = fit.design, {}
    nodes = [*design.variables, *design.formula.offsets]
    walk = Walk(design.inputs, design.env, design.learnt.shareable([*nodes, *(each.node for each in design.sources)]))
    for node in nodes:
        with refusing(node.text, language):
            symbol, variable = walk.symbol(node), design.variables.get(node)
            if variable is not None and variable.kind == "factor":
                symbol = symbol.missing_if(categorical.outside(symbol, variable.levels))
                parts = [categorical.is_level(symbol, level) for level in variable.levels]
            elif variable is not None and symbol.combine is not None:
                parts = [symbol.combine(np.ones(len(variable.levels)))]
            else:
                parts = [symbol.value]
            _check_spelt([symbol.unusable, *parts], language, spelt)
        symbols[node] = filling_gaps(symbol, node, design, walk)

    with refusing("the model", language):
        sums = SumsOverLevels.of(design, symbols, walk)
        guards = [*(symbol.unusable for symbol in symbols.values()), *_undetermined(fit, sums)]
        guards += [_refused(source, walk) for source in design.sources]
        offsets = [] if adds_offsets(fit) else sums.offsets
        linear = Step.of(guards, [*sums.terms(fit.solution.coefficients), *offsets])
        columns = {name: walk.columns[name] for name in design.predictors if name in walk.columns}
        zones = {name: _zone(design, name) for name, kind in columns.items() if kind == "date"}
        program = Program(columns, linear, response_step(fit, sums, undone), zones)
        _check_spelt(program.expressions, language, spelt)
        return _by_value(program, design) if by_value else program


def heading(fit: Fit, undone: Transformation | None) -> str:
    """Say what is computed, for a comment at the top of the code."""
    formula = fit.design.formula.text
    return formula if undone is None else f"The median of {undone.original.text}, from {formula}"


def _zone(design: Design, name: str) -> str:
    """Return the zone that a column had in the fit. Format 1 recorded none, and took every time in UTC."""
    zone = design.learnt.zones.get(name, UNNAMED)
    return "+00:00" if zone in (UNNAMED, "UTC") else zone.removeprefix("UTC")


def _check_spelt(expressions: Sequence[Expr], language: str, spelt: Collection[str]) -> None:
    for op in sorted(frozenset().union(*(expr.ops for expr in expressions)) - ABSENCES):
        if op not in spelt:
            raise Inexpressible(_REASONS.get(op, f"{language} has no function {op}"))


def _by_value(program: Program, design: Design) -> Program:
    """Return the program for a table that has no categorical type, and keeps such numbers as plain numbers."""
    stored = {}
    for name in program.columns:
        if (kind := design.learnt.categories.get(name)) is not None:
            sample = Value(np.empty(0), kind)
            stored[name] = replace(column(name, sample), sample=sample)

    # Some databases cast the text '2-3' to 2. Where only known levels are scored, one test of the cell serves them all.
    tested_once = {name for name in stored if _needs_known_level(program, name)}

    def read(expr: Expr) -> Expr:
        if expr.op == "no text" and (name := expr.args[0].value) in stored:
            return stored[name].unusable if name in tested_once else stored[name].missing
        if (name := _compared_column(expr)) in stored:
            level, x = expr.args[1].value, stored[name]
            if level.lstrip("-").isdigit() and abs(int(level)) >= 2**53:
                return expr
            if name in tested_once or x.value.op == "flag":
                return categorical.is_level(x, level)
            return ~x.unusable & categorical.is_level(x, level)
        return expr

    return program.rewritten(rewriter(read))


def _compared_column(expr: Expr) -> str | None:
    """Return the name of the column that a condition compares with a level, if it is such a condition."""
    if expr.op == "same" and expr.args[1].op == "string":
        return expr.args[0].args[0].value
    return None


def _needs_known_level(program: Program, name: str) -> bool:
    """Tell whether a row has no prediction if a column is missing, nor if it is outside a list of levels."""
    guards = program.linear.guards
    if Expr("no text", (Expr("column", value=name),)) not in guards:
        return False
    for required in (guard.args[0] for guard in guards if guard.op == "not"):
        choices = required.args if required.op == "any" else (required,)
        if all(_compared_column(choice) == name for choice in choices):
            return True
    return False


def _refused(source: Variable, walk: Walk) -> Expr:
    """Return the condition that a variable behind the terms of MARS is neither a gap nor a new level, but a fault."""
    symbol = walk.symbol(source.node)
    if symbol.value.op != "text":
        gap = any_of(walk.symbol(part).missing for part in source.node.walk() if part.kind == "name")
        return FALSE if source.node.kind == "name" else ~gap & symbol.unusable
    if len(set(map(normalised, source.levels))) < len(source.levels):  # their spelling matters
        return FALSE
    stripped = [level.strip() for level in ("", *source.levels)]
    lowered = [*map(str.lower, stripped), *(level.encode().lower().decode() for level in stripped)]  # or ASCII only
    respelt = any_of(
        Expr("same", (Expr("lower case", symbol.value.args), Expr("string", value=each))) for each in lowered
    )
    return ~symbol.unusable & categorical.outside(symbol, source.levels) & respelt


def _undetermined(fit: Fit, sums: Sums) -> Iterator[Expr]:
    """Yield, for each collinear column, the condition that a row breaks its relation: see Fit.determined."""
    span = fit.span
    typical = span.sizes / np.sqrt(fit.span_weight)
    for position, alias, tolerance in zip(np.flatnonzero(~span.kept), span.aliases.T, span.tolerances, strict=True):
        relation = -alias
        relation[position] = 1
        sizes = [apply("abs", term) for term in sums.terms(alias)]
        allowed = literal(tolerance) * total([literal(np.abs(alias) @ typical), *sizes])
        rounding = sums.rounding(relation, _CURVE_ROUNDING, curves_only=True)
        yield apply("abs", total(sums.terms(relation))) > allowed + rounding
