"""A model as a Python function of one row, which uses the standard library only."""

import keyword

from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.symbolic.primitives import ABSENCES
from regformula.report.export import printer
from regformula.report.export.lowering import heading, lower
from regformula.report.export.printer import AND, COMPARISON, LOOSE, NOT, OR, PRODUCT, SUM, Printer, Spelling, infix
from regformula.report.export.program import Step, refusing
from regformula.report.table import printable, wrap

_MATH = (*printer.SHARED_FUNCTIONS, "log", "log2", "log1p", "expm1", "floor", "gamma", "lgamma")
_SPELLINGS = {
    **printer.COMMON,
    **printer.calls({name: f"math.{name}" for name in _MATH}),
    **printer.calls({"abs": "abs", "max": "max", "min": "min", "power": "math.pow"}),
    **dict.fromkeys(ABSENCES, Spelling("{0} is None", COMPARISON)),
    "no number": Spelling("{0} is None or math.isinf({0})", OR),
    "bad number": Spelling("{0} is not None and math.isinf({0})", AND),
    "decimal": Spelling("decimal(row[{1}])"),
    "pnorm": Spelling("math.erfc({0} / -math.sqrt(2)) / 2", PRODUCT, (PRODUCT,)),
    "qnorm": Spelling("statistics.NormalDist().inv_cdf({0})"),
    "lower case": Spelling("{0}.strip().lower()"),
    "same": infix(" == ", COMPARISON),
    "among": Spelling("{0} in {{{1}}}", COMPARISON, (SUM,), ", ", 1),
    "not": Spelling("not {0}", NOT, (SUM,)),
    "any": infix(" or ", OR),
    "all": infix(" and ", AND),
    "if": Spelling("{1} if {0} else {2}", LOOSE, (OR,)),
}
_RESERVED = {*keyword.kwlist, "math", "statistics", "datetime", "zoneinfo"}
_RESERVED |= {"abs", "max", "min", "float", "bool", "str", "int", "isinstance", "getattr", "OverflowError"}
_RESERVED |= {"row", "read", "label", "days", "decimal", "eta", "fit"}
_OVERFLOWING = frozenset({"exp", "expm1", "sinh", "cosh", "power", "gamma", "lgamma", "floor"})  # raise; * gives inf
_CONVERTERS = {"number": "float", "flag": "float", "text": "label", "date": "days"}
_READ = """\
    def read(name, convert, *options):
        value = row[name]
        missing = not isinstance(value, str) and str(value) in ("None", "nan", "NaN", "NaT", "<NA>")
        return None if missing else convert(value, *options)
"""
_DEFINITIONS = {
    "text": """\
    def label(value):
        if isinstance(value, float):
            return str(int(value)) if value.is_integer() else f"{value:.15g}"
        return str(value)
""",
    "decimal": """\
    def decimal(value):  # a float32 counts as the decimal that it stands for
        short = float(f"{float(value):.7g}")
        single = getattr(value, "itemsize", 8) < 8 and abs(short) < 1e7
        return short if single and value.__class__(short) == value else float(value)
""",
    "date": """\
    def days(value, zone):  # on the clock of the fit; if that had no zone, as the value's own clock reads
        moment = datetime.datetime.fromisoformat(str(value))
        if not zone:
            moment = moment.replace(tzinfo=datetime.timezone.utc)
        elif moment.tzinfo is None and zone[0] in "+-":
            moment = moment.replace(tzinfo=datetime.datetime.strptime(zone, "%z").tzinfo)
        elif moment.tzinfo is None:
            moment = moment.replace(tzinfo=zoneinfo.ZoneInfo(zone))
        return moment.timestamp() / 86400
""",
}


def _assignment(name: str, step: Step, spell: Printer) -> list[str]:
    guards = [line for guard in step.guards for line in (f"if {spell.text(guard)}:", "    return math.nan")]
    return [*guards, f"{name} = (", *(f"    {term}" for term in spell.terms(step.terms)), ")"]


def write(fit: Fit, undone: Transformation | None) -> str:
    program = lower(fit, undone, "Python", {*_SPELLINGS, *printer.STRUCTURE})
    names, kinds = printer.identifiers(program.columns, _RESERVED), set(program.columns.values())
    spell = Printer(_SPELLINGS, names.__getitem__, repr, truths=("False", "True"))
    with refusing("the model", "Python"):
        body = _assignment("fit" if program.response is None else "eta", program.linear, spell)
        if program.response is not None:
            body += _assignment("fit", program.response, spell)
    if program.ops & _OVERFLOWING:
        body = ["try:", *(f"    {line}" for line in body), "except OverflowError:", "    return math.nan"]
    quantiles = "qnorm" in program.ops
    modules = ["math"] + ["statistics"] * quantiles + ["datetime", "zoneinfo"] * ("date" in kinds)
    readers = {name: _CONVERTERS[kind] for name, kind in program.columns.items()}
    readers |= {name: f"days, {zone!r}" for name, zone in program.zones.items()}
    lines = [
        "def predict(row):",
        '    """Return the prediction for a mapping from column names to values, or NaN if there is none."""',
        *(f"    # {line}" for line in wrap(printable(heading(fit, undone)), 100).split("\n")),
        *(f"    import {module}" for module in modules),
        "",
        *[_READ] * bool(kinds),
        *(definition for kind, definition in _DEFINITIONS.items() if kind in kinds | program.ops),
        *(f"    {names[name]} = read({name!r}, {reader})" for name, reader in readers.items()),
        *(f"    {line}" for line in body),
        "    return float(fit) if math.isfinite(fit) else math.nan",
    ]
    return "\n".join(lines) + "\n"
