"""A model as one cell formula for row 2 of a sheet that has the model's columns from A on, named in row 1."""

import re

from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.symbolic.primitives import COLUMN_KINDS, Expr, Inexpressible, rewriter
from regformula.report.export import printer
from regformula.report.export.lowering import lower
from regformula.report.export.printer import ATOM, COMPARISON, PRODUCT, SUM, Printer, Spelling, infix
from regformula.report.export.program import Program, refusing

MAX_LENGTH, MAX_NESTING = 8192, 64
FIRST_ROW, LAST_ROW = 2, 1_048_576
_TEXT_RUN = 127  # a literal holds 255 characters, and an emoji counts as two
_LONG_LIST = 6  # levels, from which an array constant saves much of a cell's room

_SPELLINGS = {
    **printer.COMMON,
    **printer.calls({name: name.upper() for name in (*printer.SHARED_FUNCTIONS, "power", "max", "min", "not", "if")}),
    **printer.calls(
        {"log": "LN", "floor": "INT", "any": "OR", "all": "AND", "pnorm": "NORMSDIST", "qnorm": "NORMSINV"}
    ),
    **printer.calls({"same": "EXACT"}),  # = ignores case
    "one of": Spelling("SUMPRODUCT(--EXACT({0},{{{1}}}))>0", COMPARISON, between=",", apart=1),
    "lower case": Spelling("LOWER(TRIM({0}))"),
    # A blank cell would count as zero.
    **dict.fromkeys(("no number", "missing number", "no date"), Spelling("NOT(ISNUMBER({0}))")),
    "bad number": Spelling('IF(ISTEXT({0}),AND({0}<>"",{0}<>"NA"),FALSE)'),  # such as "6 kg"; no cell is infinite
    "no flag": Spelling("NOT(OR(ISLOGICAL({0}),ISNUMBER({0})))"),
    "no text": Spelling("IF(ISERROR({0}),TRUE,LEN({0})=0)"),
    "==": infix("=", COMPARISON),
    "!=": infix("<>", COMPARISON),
    "date": Spelling("{0}-DATE(1970,1,1)", SUM),
    "log2": Spelling("LOG({0},2)"),
    "log1p": Spelling("IF(ABS({0})<1E-5,{0}*(6+{0})/(6+4*{0}),LN(1+{0}))", ATOM, (ATOM,)),
    "expm1": Spelling("TANH({0}/2)*(EXP({0})+1)", PRODUCT, (ATOM,)),
    # GAMMALN takes positive numbers only; the reflection formula gives the rest.
    "gamma": Spelling("IF({0}>0,EXP(GAMMALN({0})),PI()/SIN(PI()*{0})/EXP(GAMMALN(1-{0})))", ATOM, (ATOM,)),
    "lgamma": Spelling("IF({0}>0,GAMMALN({0}),LN(PI()/ABS(SIN(PI()*{0})))-GAMMALN(1-{0}))", ATOM, (ATOM,)),
}


def _letters(position: int) -> str:
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _string(text: str) -> str:
    printer.refuse_null(text)
    runs = re.findall(rf"[\x01-\x1f]|[^\x01-\x1f]{{1,{_TEXT_RUN}}}", text)
    return "&".join(f"CHAR({ord(run)})" if run < " " else '"' + run.replace('"', '""') + '"' for run in runs) or '""'


def _number(number: float) -> str:
    return repr(number).removesuffix(".0").upper()


def _risk(condition: Expr) -> int:
    """OR and AND evaluate every argument, and pass on any error, such as that of a cell that holds #N/A."""
    return (
        2
        if condition.ops & printer.PARTIAL
        else int(not condition.ops.isdisjoint({*COLUMN_KINDS, "decimal", "lower case"}))
    )


def _for_cells(expr: Expr) -> Expr:
    if expr.op == "any" and len(expr.args) >= _LONG_LIST and all(part.op == "same" for part in expr.args):
        subjects, levels = zip(*(part.args for part in expr.args), strict=True)
        if len(set(subjects)) == 1 and all(level.op == "string" and _is_one_literal(level.value) for level in levels):
            return Expr("one of", (subjects[0], *levels))
    return expr


def _is_one_literal(text: str) -> bool:
    return len(text) <= _TEXT_RUN and text.isprintable()


def write(fit: Fit, undone: Transformation | None) -> str:
    program = lower(fit, undone, "Excel", {*_SPELLINGS, *printer.STRUCTURE}, by_value=True)
    program = program.rewritten(rewriter(_for_cells))
    with refusing("the model", "Excel"):
        _check_zones(program.zones)
        _check_limits(_formula(program, LAST_ROW))  # each reference grows as the formula is filled down
        return _formula(program, FIRST_ROW)


def _formula(program: Program, row: int) -> str:
    letters = {name: _letters(position) for position, name in enumerate(program.columns)}
    cells = {name: f"${letter}{row}" for name, letter in letters.items()}
    spell = Printer(_SPELLINGS, cells.__getitem__, _string, _number, risk=_risk, space="")
    guards: list[str] = []
    formula = ""
    for step in program.steps:
        spell = spell.naming_eta(f"({formula})")  # LET would name it, but is too new for many spreadsheets
        guards += map(spell.text, spell.stages("any", step.guards))
        formula = "".join(spell.terms(step.terms))
    for guard in reversed(guards):
        formula = f"IF({guard},NA(),{formula})"
    if letters:  # tells the reader what goes where, and keeps another layout from giving a wrong number
        headers = [f"EXACT(${letter}$1,{_string(name)})" for name, letter in letters.items()]
        formula = f"IF(AND({','.join(headers)}),{formula},#REF!)"
    return "=" + formula


def _check_zones(zones: dict[str, str]) -> None:
    for name, zone in zones.items():
        if zone not in ("", "+00:00"):
            remedy = "Take it off with .dt.tz_localize(None), and fit on that"
            raise Inexpressible(f"{name} has the time zone {zone}, and a cell has none. {remedy}")


def _check_limits(formula: str) -> None:
    advice = "Fit fewer terms or levels, or export to another language"
    if (length := len(formula.encode("utf-16-le", "surrogatepass")) // 2) > MAX_LENGTH:
        raise Inexpressible(
            f"filled down to row {LAST_ROW:,}, its formula has {length:,} characters, and a cell takes "
            f"{MAX_LENGTH:,}. {advice}"
        )
    calls: list[bool] = []  # for each open parenthesis, whether it is a function's
    for bracket in re.findall(r"\w?\(|\)", re.sub(r'"[^"]*"', "", formula)):
        calls = calls[:-1] if bracket == ")" else [*calls, bracket != "("]
        if sum(calls) > MAX_NESTING:
            raise Inexpressible(f"its formula nests more than the {MAX_NESTING} functions that a cell takes. {advice}")
