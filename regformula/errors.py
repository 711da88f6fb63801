"""The package's errors, and the pieces that their messages share."""

import difflib
import importlib
import inspect
import warnings
from collections.abc import Iterable
from types import ModuleType
from typing import Any

_PACKAGES = {"plot": "matplotlib", "sklearn": "scikit-learn", "dask": "dask[dataframe]"}  # of each extra


class FormulaError(ValueError):
    """A formula, expression or hypothesis cannot be read, or does not suit the data."""


class DataError(ValueError):
    """The data cannot be used as they are."""


class UnseenLevels(DataError):
    """New rows have a level that the fit never saw. ``rows`` marks them."""

    rows: Any


class WithheldValue(DataError):
    """A saved model or an export lacks something that its formula learnt from rows that were left out of the fit."""


def underline(source: str, start: int, end: int) -> str:
    """Return the part of ``source`` around a span, with carets beneath the span."""
    left, right = max(0, start - 50), min(len(source), start + 90, end + 40)
    head = "..." if left else ""
    line = head + source[left:right].replace("\n", " ").replace("\t", " ") + ("..." if right < len(source) else "")
    return f"\n    {line}\n    {' ' * (len(head) + start - left)}{'^' * max(1, min(end, right) - start)}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean ...?" if a known name is close to ``name``, else nothing."""
    lowered = {candidate.strip().casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name.strip().casefold(), lowered, n=1)
    return f" Did you mean {lowered[close[0]]!r}?" if close else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items with commas, counting those past ``most`` instead of naming them."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse an argument that is none of its ``choices``."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {listing(map(repr, choices))}, not {value!r}.")


def check_alpha(alpha: float) -> None:
    """Refuse a significance level that is no probability, or that is surely a confidence level."""
    if 0.5 < alpha < 1:
        raise ValueError(
            f"alpha={alpha:g} would give a {100 * (1 - alpha):.6g}% interval. "
            f"For a {100 * alpha:.6g}% interval, pass alpha={1 - alpha:.6g}."
        )
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 0.5 (0.05 gives a 95% interval), not {alpha!r}.")


def warn(message: str) -> None:
    """Warn at the line of the user's own code, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("regformula"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module}, which cannot be imported. Run pip install "{_PACKAGES[extra]}", '
            f'or in a clone of regformula, pip install ".[{extra}]".'
        ) from error
