"""A model's prediction as source code that needs nothing of this package.

``lowering`` turns the model into a ``program`` of primitives, in which all of R's rules are already spelt out. Each
language is then a table of spellings for ``printer``, and a frame around the result. SQL has a table for each of its
``dialects``, with ``expansions`` of the functions that one lacks, ``ranges`` to keep a row from aborting a query, and
``names`` to keep one column from being read as another.
"""

import re
from collections.abc import Iterable

from regformula.errors import check_choice
from regformula.fitting.fit import Fit
from regformula.fitting.original_scale import to_original
from regformula.report.export import excel, python, r, sql
from regformula.report.export.dialects import DIALECTS, STANDARD

_LANGUAGES = ("python", "r", "sql", "excel")
_WRITERS = {"python": python.write, "r": r.write, "excel": excel.write}


class Code(str):
    """Text that shows without quotes at a prompt, and as highlighted code in a notebook."""

    _language: str

    def __new__(cls, text: str, language: str = "") -> "Code":
        code = super().__new__(cls, text)
        code._language = language
        return code

    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", self))])
        return f"{fence}{self._language}\n{self.rstrip()}\n{fence}"


def source(fit: Fit, language: str, dialect: str | None, scale: str, table_columns: Iterable[str]) -> Code:
    """Return code that computes what ``predict`` does, or raise a FormulaError that names the term in the way.

    ``table_columns`` are those of the fit's table, used or not. A database may mistake one for a column of the model.
    """
    language = language.lower() if isinstance(language, str) else language
    dialect = dialect.lower() if isinstance(dialect, str) else dialect
    check_choice("language", language, _LANGUAGES)
    check_choice("scale", scale, ("response", "original"))
    undone = to_original(fit) if scale == "original" else None
    if dialect is None:
        text = sql.write(fit, undone, STANDARD, table_columns) if language == "sql" else _WRITERS[language](fit, undone)
        return Code(text, language)
    if language != "sql":
        raise ValueError(f"only SQL has dialects. Leave out dialect={dialect!r}, or export to 'sql'.")
    check_choice("dialect", dialect, tuple(DIALECTS))
    return Code(sql.write(fit, undone, DIALECTS[dialect], table_columns), language)
