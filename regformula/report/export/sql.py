"""A model as one expression of SQL."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate

from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.symbolic.primitives import Expr, Inexpressible, literal, rewriter
from regformula.report.export import names, printer, ranges
from regformula.report.export.dialects import STANDARD, Dialect
from regformula.report.export.expansions import EXPANDED, expander
from regformula.report.export.lowering import lower
from regformula.report.export.printer import Printer
from regformula.report.export.program import ETA, Program, Step, refusing

_CAN_FAIL = printer.PARTIAL | {"exp", "sinh", "cosh"}
_NEEDS_FINITE = frozenset({"*", "+", "sin", "cos", "tan"})
_TSQL_QUOTED = r"(?:'[^']*')+|\[(?:[^\]]|\]\])*\]"  # a text or a name


def write(fit: Fit, undone: Transformation | None, dialect: Dialect, table_columns: Iterable[str]) -> str:
    spellings = dialect.spellings
    program = lower(fit, undone, "SQL", {*spellings, *EXPANDED, *printer.STRUCTURE}, by_value=True)
    with refusing("the model", "SQL"):
        names.check_distinct(program.columns, [*fit.design.inputs, *table_columns], dialect.name_rule)
        program = _safe(program, dialect).rewritten(expander(spellings, dialect.extrema_up_to))
        name, string = (partial(_quoted, quote) for quote in (dialect.name, dialect.string))
        spell = Printer(spellings, name, string, dialect.number, ("(1 = 0)", "(1 = 1)"), _risk)
        misread = list(_misreadings(program, fit.design.learnt.self_named, spell)) if dialect is STANDARD else []
        text = _assembled(program, dialect, spell, misread)
        _check_nesting(text, dialect)
        _check_size(text, dialect)
    return text


def _quoted(quote: Callable[[str], str], text: str) -> str:
    printer.refuse_null(text)
    return quote(text)


def _risk(condition: Expr) -> int:
    """Only CASE promises an order of evaluation, and some databases fail on an overflow or on LN(-1)."""
    return 2 if condition.ops & _CAN_FAIL else int(not condition.ops.isdisjoint(_NEEDS_FINITE))


def _safe(program: Program, dialect: Dialect) -> Program:
    """Return the program with the tests that keep one row from aborting the query, or from scoring wrongly."""
    limit = literal(ranges.input_limit(program))
    parts = program.parts()

    def cell_test(expr: Expr) -> Expr:
        if expr.op == "no number":
            return Expr("no number", (*expr.args, limit))
        if expr.op == "bad number":
            return Expr("no number", (*expr.args, limit)) & ~Expr("missing number", expr.args)
        if expr.op == "no text" and dialect.blank_is_missing:
            blank = Expr("same", (Expr("text", expr.args), Expr("string", value="")))
            return expr if blank in parts else expr | blank  # unless it is one of the model's levels
        return expr

    linear = Step.of([*_bad_flags(program), *program.linear.guards], program.linear.terms)
    program = replace(program, linear=linear)
    program = program.changed(ranges.guarding_overflow)
    if dialect.fails_on_underflow:
        program = program.rewritten(ranges.underflow_flusher())
    return program.rewritten(rewriter(cell_test))


def _bad_flags(program: Program) -> Iterator[Expr]:
    """Yield a guard for each logical column whose gaps are filled, so that 'yes' or 2 is not taken for one."""
    parts = program.parts()
    for name in program.columns:
        absent = Expr("no flag", (Expr("column", value=name),))
        if absent in parts and absent not in program.linear.guards:
            yield Expr("bad flag", absent.args)


def _misreadings(program: Program, self_named: list[str], spell: Printer) -> Iterator[str]:
    """Yield conditions that hold, or that cannot be parsed, where a database would misread standard SQL's quotes."""
    texts = {part.args[1].value for part in program.parts() if part.op == "same" and part.args[1].op == "string"}
    if any("\\" in text for text in (*texts, *program.columns)):
        yield r"'\' <> '\'"
    for column in program.columns:
        name, text = spell.column(column), spell.string(column)
        if column in texts or column in self_named or re.fullmatch(r"[-+.\de]*\d|true|false", column):
            # A value may equal the name, so ask the database how it reads quotes.
            yield f"(SELECT {name} FROM (SELECT '' AS {name}) AS quoting) = {text}"
        else:
            yield f"CAST({name} AS CHAR({max(40, len(column) + 1)})) = {text}"


def _assembled(program: Program, dialect: Dialect, spell: Printer, misread: list[str]) -> str:
    guards, linear = _printed(program.linear, spell)
    guards = misread + guards
    if program.response is None:
        return _case(guards, linear)
    mentions = sum(map(_mentions, (*program.response.guards, *program.response.terms)))
    if mentions == 1 or dialect.binding is None:
        more, response = _printed(program.response, spell.naming_eta(f"({linear})"))
        return _case(guards + more, response)
    eta = names.unused("eta", program.columns, dialect.name_rule)
    table = names.unused("linear_predictor", program.columns, dialect.name_rule)
    more, response = _printed(program.response, spell.naming_eta(eta))
    return dialect.binding.format(
        linear=_case(guards, linear), eta=eta, table=table, response=_case([f"{eta} IS NULL", *more], response)
    )


def _mentions(expr: Expr) -> int:
    return 1 if expr == ETA else sum(_mentions(arg) for arg in expr.args if ETA.op in arg.ops)


def _printed(step: Step, spell: Printer) -> tuple[list[str], str]:
    """Return the guards, and the sum with a term a line."""
    return [spell.text(guard) for guard in step.guards], "\n    ".join(spell.terms(step.terms))


def _case(guards: list[str], value: str) -> str:
    if not guards:
        return f"({value})"
    return "CASE\n" + "".join(f"  WHEN {guard} THEN NULL\n" for guard in guards) + f"  ELSE {value}\nEND"


def _check_nesting(text: str, dialect: Dialect) -> None:
    if dialect.nested_cases == float("inf"):
        return
    words = re.findall(rf"{_TSQL_QUOTED}|\b(CASE|END)\b", text)
    if max(accumulate({"CASE": 1, "END": -1}.get(word, 0) for word in words), default=0) > dialect.nested_cases:
        raise Inexpressible(
            f"it nests more than the {dialect.nested_cases} CASE expressions that this database takes. Compute a part "
            "of the formula as a column, and fit on that"
        )


def _check_size(text: str, dialect: Dialect) -> None:
    if dialect.names_and_constants == float("inf"):
        return
    count = len(re.findall(rf"{_TSQL_QUOTED}|\b\d[\d.]*(?:E[-+]?\d+)?", text))
    if count > dialect.names_and_constants:
        raise Inexpressible(
            f"it has {count:,} names and constants, and this database takes {dialect.names_and_constants:,} in one "
            "expression. Fit fewer terms or levels"
        )
