"""Names that differ in a data frame, but that a database takes for the same name.

DuckDB loads columns ``t`` and ``T`` as ``t`` and ``T_1``, and then reads "T" as ``t``, even in quotes. No spelling of
the name reaches the second column, so such a model is refused.
"""

import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from regformula.errors import listing
from regformula.formula.symbolic.primitives import Inexpressible

_POSTGRES_BYTES = 63
_DOTTED_I = unicodedata.lookup("LATIN CAPITAL LETTER I WITH DOT ABOVE")


class NameRule(NamedTuple):
    """Two names are the same to a database if they have the same ``key``. The ``reason`` tells the user why."""

    key: Callable[[str], str]
    reason: str


def _without_ascii_case(name: str) -> str:
    return name.encode().lower().decode()


def _without_case(name: str) -> str:
    """Databases take the Turkish İ and ı for an i, which casefold alone does not."""
    return name.replace(_DOTTED_I, "i").upper().casefold()


def _truncated(name: str) -> str:
    return name.encode()[:_POSTGRES_BYTES].decode(errors="ignore")


EXACT = NameRule(str, "")
IGNORES_ASCII_CASE = NameRule(_without_ascii_case, "it ignores the case of a name")
IGNORES_CASE = NameRule(_without_case, "it ignores the case of a name")
IGNORES_CASE_AND_PADDING = NameRule(
    lambda name: _without_case(name).rstrip(" "), "it ignores the case of a name, and spaces at its end"
)
TRUNCATES = NameRule(_truncated, f"it reads only the first {_POSTGRES_BYTES} bytes of a name")
TRUNCATES_OR_IGNORES_CASE = NameRule(
    lambda name: _truncated(_without_ascii_case(name)),
    f"DuckDB and SQLite ignore the case of a name, and PostgreSQL reads only its first {_POSTGRES_BYTES} bytes",
)


def check_distinct(read: Iterable[str], known: Iterable[str], rule: NameRule) -> None:
    """Refuse to read a column that the database cannot tell from another of the ``known`` columns."""
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(known):
        alike.setdefault(rule.key(name), []).append(name)
    groups = [alike[key] for key in dict.fromkeys(map(rule.key, read))]
    clashes = [" and ".join(map(repr, group)) for group in groups if len(group) > 1]
    if clashes:
        raise Inexpressible(
            f"the database cannot tell apart the columns {listing(clashes)}, because {rule.reason}. "
            "Rename one of them in the data, and fit again"
        )


def unused(alias: str, columns: Iterable[str], rule: NameRule) -> str:
    """Return an alias, with as many underscores after it as keep it from hiding a column."""
    taken = set(map(rule.key, columns))
    while rule.key(alias) in taken:
        alias += "_"
    return alias
