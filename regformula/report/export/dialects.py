"""How each database spells the primitives, and what it cannot do."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from regformula.formula.symbolic.primitives import Inexpressible
from regformula.report.export import names, printer
from regformula.report.export.printer import AND, ATOM, COMPARISON, NOT, OR, SUM, Spelling, infix


def _doubling(opening: str, closing: str, text: str) -> str:
    return opening + text.replace(closing, closing * 2) + closing


def _escaping(quote: str, text: str) -> str:
    """Spark would also replace ${name} with one of its settings, even inside quotes."""
    escaped = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
    return quote + re.sub(r"[\x01-\x1f]|\$(?=\{)", lambda match: f"\\u{ord(match[0]):04x}", escaped) + quote


_standard_string = partial(_doubling, "'", "'")
_standard_name = partial(_doubling, '"', '"')
_backticks = partial(_doubling, "`", "`")


def _postgres_string(text: str) -> str:
    """An E string means the same whatever standard_conforming_strings is."""
    return "E" + _standard_string(text.replace("\\", "\\\\")) if "\\" in text else _standard_string(text)


def _mysql_string(text: str) -> str:
    """Hexadecimal means the same whatever the SQL mode and the connection's character set are."""
    plain = text.isascii() and text.isprintable() and "\\" not in text
    return _standard_string(text) if plain else f"X'{text.encode().hex()}'"


def _tsql_string(text: str) -> str:
    """Inside a literal, a backslash would swallow the line break after it."""
    pieces = re.split(r"(?<=\\)(?=[\r\n])", text)
    return f"CAST({' + '.join('N' + _standard_string(piece) for piece in pieces)} AS VARBINARY(MAX))"


def _spark_name(name: str) -> str:
    if "${" in name:
        raise Inexpressible(f"Spark would read a part of the name {name!r} as a setting. Rename the column")
    return _backticks(name)


def _float(number: float) -> str:
    """An exponent makes a literal floating point; without one it is a decimal, whose products may be cut short."""
    text = repr(number).upper()
    return text if "E" in text else text.removesuffix(".0") + "E0"


def _snowflake_float(number: float) -> str:
    """Even with an exponent, a literal is a decimal of 38 digits here."""
    return f"CAST('{number!r}' AS DOUBLE)" if number >= 0 else f"-{_snowflake_float(-number)}"


def _tsql_float(number: float) -> str:
    return _float(number) if number >= 0 else f"({_float(number)})"


_HYPERBOLIC = ("sinh", "cosh", "tanh")
_NAMED = {name: name.upper() for name in (*printer.SHARED_FUNCTIONS, "floor", "power")}
_NAMED |= {"log": "LN", "max": "GREATEST", "min": "LEAST"}
# These stand for the dialect's readings of a cell, as DOUBLE_TYPE and TEXT_TYPE stand for its types.
_NUMBER, _WRITTEN = "AS_NUMBER", "AS_WORD"
_THROUGH_TEXT = "CAST(CAST({0} AS TEXT_TYPE) AS DOUBLE_TYPE)"
_TRUTH_WORDS = "'true', '1', '1.0', 'false', '0', '0.0'"
_GAP_WORDS = "'', 'na', 'nan', '-nan'"
# The second argument of "no number" is the largest input.
_SPELLINGS = {
    **{op: spelling for op, spelling in printer.COMMON.items() if op != "date"},
    **printer.calls(_NAMED),
    **dict.fromkeys(("==", "same"), infix(" = ", COMPARISON)),
    "!=": infix(" <> ", COMPARISON),
    "among": Spelling("{0} IN ({1})", COMPARISON, (SUM,), ", ", 1),
    "not": Spelling("NOT {0}", NOT, (ATOM,)),
    "any": infix(" OR ", OR),
    "all": infix(" AND ", AND),
    "any in turn": Spelling("CASE WHEN {0} THEN 1 ELSE 0 END = 1", COMPARISON, between=" THEN 1 WHEN "),
    "if": Spelling("CASE WHEN {0} THEN {1} ELSE {2} END"),
    **dict.fromkeys(("number", "decimal"), Spelling(_NUMBER)),  # integers would overflow, and divide without a fraction
    "no number": Spelling(f"{{0}} IS NULL OR NOT (ABS({_NUMBER}) <= {{1}})", OR),
    "missing number": Spelling(f"{{0}} IS NULL OR {_NUMBER} = CAST('NaN' AS DOUBLE_TYPE)", OR),
    "text": Spelling("CAST({0} AS TEXT_TYPE)"),  # else a level would be converted to the column's type
    "lower case": Spelling(_WRITTEN),
    "no text": Spelling("{0} IS NULL", COMPARISON),
    # A logical column may be boolean, a number or text.
    "flag": Spelling(f"{_WRITTEN} IN ('true', '1', '1.0')", COMPARISON),
    "no flag": Spelling(f"{{0}} IS NULL OR {_WRITTEN} NOT IN ({_TRUTH_WORDS})", OR),
    "bad flag": Spelling(f"{_WRITTEN} NOT IN ({_TRUTH_WORDS}, {_GAP_WORDS})", COMPARISON),
}

# Single precision prints as its shortest decimal.
_PRINTS_EXACTLY = {"decimal": Spelling(_THROUGH_TEXT)}
# Where printing may drop digits, its result counts only if it differs as single precision would.
_PRINTS_ROUNDED = {
    "decimal": Spelling(
        f"CASE WHEN ABS({_THROUGH_TEXT} - {_NUMBER}) BETWEEN 1E-14 * ABS({_NUMBER}) AND 6E-8 * ABS({_NUMBER}) "
        f"THEN {_THROUGH_TEXT} ELSE {_NUMBER} END"
    )
}
_LOG2 = printer.calls({"log2": "LOG2"})
_BLANK_IS_MISSING = {"missing number": Spelling(f"{{0}} IS NULL OR {_WRITTEN} IN ({_GAP_WORDS})", OR)}
# Beside a CAST, SQLite compares text that spells a number as that number, and ranks any other text above it.
_IN_RANGE = {
    "no number": Spelling("{0} IS NULL OR {0} NOT BETWEEN CAST(-{1} AS DOUBLE_TYPE) AND CAST({1} AS DOUBLE_TYPE)", OR)
}
# MySQL casts text to the number that it begins with, and its collations take 'trúe' for 'true'. Patterns are exact.
_NUMERAL = "[-+]?([0-9]+([.][0-9]*)?|[.][0-9]+)(e[-+]?[0-9]+)?"
_TRUTH = "true|false|[01]([.]0+)?"
_GAP = "(na|-?nan)?"
_BY_PATTERN = {
    "no number": Spelling(f"{{0}} IS NULL OR {_WRITTEN} NOT REGEXP '^{_NUMERAL}$' OR ABS({_NUMBER}) > {{1}}", OR),
    "missing number": Spelling(f"{{0}} IS NULL OR {_WRITTEN} REGEXP '^{_GAP}$'", OR),
    "flag": Spelling(f"{_WRITTEN} REGEXP '^(true|1([.]0+)?)$'", COMPARISON),
    "no flag": Spelling(f"{{0}} IS NULL OR {_WRITTEN} NOT REGEXP '^({_TRUTH})$'", OR),
    "bad flag": Spelling(f"{_WRITTEN} NOT REGEXP '^({_TRUTH}|{_GAP})$'", COMPARISON),
}
_SUBQUERY = "(SELECT {response}\nFROM (SELECT {linear} AS {eta}) AS {table})"


@dataclass(frozen=True)
class Dialect:
    double_type: str
    text_type: str
    name: Callable[[str], str] = _standard_name
    name_rule: names.NameRule = names.IGNORES_CASE
    string: Callable[[str], str] = _standard_string
    number: Callable[[float], str] = _float
    as_number: str = "CAST({0} AS DOUBLE_TYPE)"
    as_word: str = "LOWER(TRIM(CAST({0} AS TEXT_TYPE)))"
    own: Mapping[str, Spelling] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    binding: str | None = _SUBQUERY  # how an expression gives a value a name
    fails_on_underflow: bool = False
    blank_is_missing: bool = False  # of text
    extrema_up_to: int = 0  # a max or min of at most this many operands is written with CASE
    nested_cases: float = float("inf")
    names_and_constants: float = float("inf")  # in one expression

    @property
    def spellings(self) -> dict[str, Spelling]:
        def typed(spelling: Spelling) -> Spelling:
            template = spelling.template.replace(_NUMBER, self.as_number).replace(_WRITTEN, self.as_word)
            template = template.replace("DOUBLE_TYPE", self.double_type).replace("TEXT_TYPE", self.text_type)
            return spelling._replace(template=template)

        return {op: typed(spelling) for op, spelling in {**_SPELLINGS, **self.own}.items() if op not in self.lacks}


# What PostgreSQL, DuckDB and SQLite have in common.
STANDARD = Dialect(
    "DOUBLE PRECISION",
    "CHAR(40)",
    name_rule=names.TRUNCATES_OR_IGNORES_CASE,
    own={
        **_PRINTS_ROUNDED,
        **_BLANK_IS_MISSING,
        **_IN_RANGE,
        "text": Spelling("{0}"),
        "lower case": Spelling("LOWER(TRIM(CAST({0} AS VARCHAR)))"),
    },
    lacks=("max", "min"),
    binding=None,  # a subquery would make DuckDB return the rows in another order
    fails_on_underflow=True,
)

DIALECTS = {
    "postgres": Dialect(
        "DOUBLE PRECISION",
        "TEXT",
        name_rule=names.TRUNCATES,
        string=_postgres_string,
        number="{!r}::FLOAT8".format,  # any other literal is a decimal, and a model of factors would give one
        own=_PRINTS_EXACTLY,
        # Without OFFSET, the planner would copy the subquery into every place that names it.
        binding="(SELECT {response}\nFROM (SELECT {linear} AS {eta} OFFSET 0) AS {table})",
        fails_on_underflow=True,
    ),
    "duckdb": Dialect(
        "DOUBLE",
        "VARCHAR",
        name_rule=names.IGNORES_ASCII_CASE,
        own=_PRINTS_EXACTLY | _LOG2,
        binding="[{response}\nFOR {eta} IN [{linear}]][1]",
    ),
    "sqlite": Dialect(
        "REAL",
        "TEXT",
        name=_backticks,  # a name in double quotes that matches no column would be read as text
        name_rule=names.IGNORES_ASCII_CASE,
        own={**_BLANK_IS_MISSING, **_IN_RANGE, **printer.calls({"max": "MAX", "min": "MIN"})},
        blank_is_missing=True,
    ),
    "mysql": Dialect(
        "DOUBLE",
        "CHAR",
        name=_backticks,
        string=_mysql_string,
        # COALESCE gives the plain value. Without it, an ENUM is cast to its position, and a BIT to a control character.
        as_number="CAST(COALESCE({0}) AS DOUBLE)",
        as_word="LOWER(TRIM(CAST(COALESCE({0}) AS CHAR)))",
        own={
            **_PRINTS_ROUNDED,
            **_BY_PATTERN,
            **_LOG2,
            # The usual collations ignore case and accents.
            "text": Spelling("CAST(CONVERT({0} USING utf8mb4) AS BINARY)"),
            "lower case": Spelling("CAST(LOWER(TRIM(CONVERT({0} USING utf8mb4))) AS BINARY)"),
        },
        lacks=_HYPERBOLIC,
        # In MariaDB, a subquery in FROM cannot see the row, but a table function can.
        binding="(SELECT {response}\nFROM JSON_TABLE(JSON_ARRAY({linear}), '$' COLUMNS ({eta} DOUBLE PATH '$[0]')) "
        "AS {table})",
    ),
    "spark": Dialect(
        "DOUBLE",
        "STRING",
        name=_spark_name,
        string=partial(_escaping, "'"),
        own={
            **_PRINTS_EXACTLY,
            **_LOG2,
            "no number": Spelling(f"{_NUMBER} IS NULL OR NOT (ABS({_NUMBER}) <= {{1}})", OR),
            "floor": Spelling("CASE WHEN ABS({0}) < 1E16 THEN CAST(FLOOR({0}) AS DOUBLE) ELSE {0} END"),  # gives BIGINT
        },
        binding="TRANSFORM(ARRAY({linear}),\n{eta} -> {response})[0]",
    ),
    "bigquery": Dialect(
        "FLOAT64",
        "STRING",
        name=partial(_escaping, "`"),
        string=partial(_escaping, "'"),
        own={"missing number": Spelling(f"{{0}} IS NULL OR IS_NAN({_NUMBER})", OR)},
    ),
    "snowflake": Dialect(
        "DOUBLE",
        "VARCHAR",
        name_rule=names.EXACT,
        string=partial(_escaping, "'"),
        number=_snowflake_float,
        own={"log10": Spelling("LOG(10, {0})")},
        binding=None,  # it evaluates only some kinds of correlated subquery
    ),
    "tsql": Dialect(
        "DOUBLE PRECISION",
        "NVARCHAR(MAX)",
        name=partial(_doubling, "[", "]"),
        name_rule=names.IGNORES_CASE_AND_PADDING,
        string=_tsql_string,
        number=_tsql_float,
        as_word="LOWER(LTRIM(RTRIM(CAST({0} AS TEXT_TYPE))))",  # TRIM needs SQL Server 2017
        own={
            **_BLANK_IS_MISSING,
            **printer.calls({"log": "LOG"}),
            "negative": Spelling("(-{0})", ATOM, (ATOM,)),  # a sign binds loosely: a / -b * c would be a / -(b * c)
            # A blank would be cast to zero, and the usual collations ignore case.
            "no number": Spelling(f"{{0}} IS NULL OR {_WRITTEN} = '' OR ABS({_NUMBER}) > {{1}}", OR),
            "text": Spelling("CAST(CAST({0} AS TEXT_TYPE) AS VARBINARY(MAX))"),
            "lower case": Spelling(f"CAST({_WRITTEN} AS VARBINARY(MAX))"),
        },
        lacks=_HYPERBOLIC,
        binding=None,  # SUM and the other aggregates take no subquery
        extrema_up_to=4,  # GREATEST needs SQL Server 2022, but CASE grows as the square of the operands
        nested_cases=10,
        names_and_constants=65_535,
    ),
}
