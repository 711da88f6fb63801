"""The error for a keyword argument that a function lacks, with the way to write what was meant."""

import inspect
from collections.abc import Callable, Iterable, Mapping

from regformula.errors import suggestion

OFFSET_ADVICE = "An offset goes in the formula, where predictions keep it: + offset(column)."


def refuse_keywords(given: Iterable[str], function: Callable[..., object], advice: Mapping[str, str]) -> None:
    """Refuse any name that is ``given``, with its ``advice`` or else the nearest of the function's own keywords."""
    for name in given:
        parameters = inspect.signature(function).parameters.values()
        own = [parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
        hint = f" {advice[name]}" if name in advice else suggestion(name, own)
        raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}.{hint}")
