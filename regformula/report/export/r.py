"""A model as an R function of a data frame, which uses base R only."""

import re

from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.symbolic.primitives import ABSENCES
from regformula.report.export import printer
from regformula.report.export.lowering import heading, lower
from regformula.report.export.printer import AND, ATOM, COMPARISON, NOT, OR, POWER, SUM, Printer, Spelling, infix
from regformula.report.export.program import Step, refusing
from regformula.report.table import printable, wrap

_SAME_NAMES = (*printer.SHARED_FUNCTIONS, "log", "log2", "log1p", "expm1", "floor", "gamma", "lgamma")
_SPELLINGS = {
    **printer.COMMON,
    **printer.calls({name: name for name in _SAME_NAMES} | dict.fromkeys(ABSENCES, "is.na")),
    **printer.calls({"max": "pmax", "min": "pmin", "if": "ifelse", "pnorm": "stats::pnorm", "qnorm": "stats::qnorm"}),
    "no number": Spelling("!is.finite({0})", NOT),
    "bad number": Spelling("is.infinite({0})"),
    "power": Spelling("{0}^{1}", POWER, (ATOM,)),
    "lower case": Spelling("tolower(trimws({0}))"),
    "same": infix(" == ", COMPARISON),
    "among": Spelling("{0} %in% c({1})", COMPARISON, (ATOM, SUM), ", ", 1),
    "not": Spelling("!{0}", NOT, (ATOM,)),
    "any": infix(" | ", OR),
    "all": infix(" & ", AND),
}
_RESERVED = {
    "if", "else", "repeat", "while", "function", "for", "in", "next", "break", "TRUE", "FALSE", "NULL", "Inf", "NaN",
    "NA", "NA_integer_", "NA_real_", "NA_character_", "NA_complex_", "data", "fit", "number", "flag", "label", "days",
    "eta",
}  # fmt: skip
_READERS = {
    "number": (
        "number",
        """function(x) {
    stopifnot(!is.factor(x), !is.character(x))
    if (inherits(x, "difftime")) as.numeric(x, units = "days") else as.numeric(x)
  }""",
    ),
    "flag": ("flag", "function(x) as.logical(x)"),
    "text": (
        "label",
        """function(x) {
    if (is.logical(x)) return(c("False", "True")[x + 1])
    if (is.numeric(x)) ifelse(is.na(x), NA, sprintf("%.15g", as.numeric(x))) else as.character(x)
  }""",
    ),
    "date": (
        "days",
        """function(x, zone) {  # on the clock of the fit; if that had no zone, as the value's own clock reads
    if (inherits(x, "Date")) x <- format(x)
    if (zone != "") return(as.numeric(as.POSIXct(x, tz = zone)) / 86400)
    x <- if (inherits(x, "POSIXt")) as.POSIXlt(x) else as.POSIXlt(x, tz = "UTC")
    (as.numeric(as.Date(x)) * 86400 + x$hour * 3600 + x$min * 60 + x$sec) / 86400
  }""",
    ),
}


def _string(text: str) -> str:
    """Write ASCII only, so that the file means the same in every locale."""
    printer.refuse_null(text)
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[^ -~]", lambda match: f"\\U{{{ord(match[0]):x}}}", escaped) + '"'


def _zone(zone: str) -> str:
    """Spell an offset as POSIX does, which counts the hours west of Greenwich."""
    sign = {"+": "UTC-", "-": "UTC+"}.get(zone[:1])
    return _string(sign + zone[1:] if sign else zone)


def _assignment(name: str, step: Step, spell: Printer) -> list[str]:
    return [
        f"{name} <- rep_len((",  # inside parentheses, a line may begin with its sign
        *(f"  {term}" for term in spell.terms(step.terms)),
        "), nrow(data))",
        *(f"{name}[which({spell.text(guard)})] <- NA" for guard in step.guards),
    ]


def write(fit: Fit, undone: Transformation | None) -> str:
    program = lower(fit, undone, "R", {*_SPELLINGS, *printer.STRUCTURE})
    names = printer.identifiers(program.columns, _RESERVED)
    spell = Printer(_SPELLINGS, names.__getitem__, _string, lambda number: repr(number).removesuffix(".0"))
    with refusing("the model", "R"):
        quoted = {name: _string(name) for name in names}
        arguments = {name: f"data[[{quoted[name]}]]" for name in names}
        arguments |= {name: f"{arguments[name]}, {_zone(zone)}" for name, zone in program.zones.items()}
        body = _assignment("fit" if program.response is None else "eta", program.linear, spell)
        if program.response is not None:
            body += [*_assignment("fit", program.response, spell), "fit[is.na(eta)] <- NA"]
    if program.ops & (printer.PARTIAL - {"/"} | {"sin", "cos", "tan"}):
        body = ["suppressWarnings({  # about rows whose values are not used", *(f"  {line}" for line in body), "})"]
    formula = printable(heading(fit, undone)).encode("ascii", "backslashreplace").decode()
    lines = [
        *(f"# {line}" for line in wrap(formula, 100).split("\n")),
        *[f"stopifnot(c({', '.join(quoted.values())}) %in% names(data))"] * bool(quoted),
        *(f"{name} <- {code}" for kind, (name, code) in _READERS.items() if kind in program.columns.values()),
        *(f"{names[name]} <- {_READERS[kind][0]}({arguments[name]})" for name, kind in program.columns.items()),
        *body,
        "fit[!is.finite(fit)] <- NA",
        "as.numeric(fit)",
    ]
    return "predict_model <- function(data) {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
