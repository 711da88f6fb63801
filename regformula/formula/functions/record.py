"""All that the package knows of one function of the formula language."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regformula.formula.symbolic.symbols import Symbol
from regformula.formula.value import Value


class Inverse(NamedTuple):
    """How to undo a monotone function. Beyond the function's range, ``apply`` gives its limit at the nearer end."""

    expression: str  # ``apply`` in the formula language, as a function of x, for exports
    apply: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]  # the derivative of ``apply``
    falls: bool = False
    even: bool = False  # the function has the same value at minus what ``apply`` gives

    @classmethod
    def of_log(cls, base: float) -> "Inverse":
        rate = float(np.log(base))
        expression = "exp(x)" if rate == 1 else f"exp({rate!r} * x)"
        return cls(expression, lambda x: np.exp(rate * x), lambda x: rate * np.exp(rate * x), base < 1)

    @classmethod
    def of_power(cls, power: float) -> "Inverse":
        """Undo a power. Unless that is 1, 3, 5, ..., the number is taken to be positive."""
        root = float(1 / power)
        if power > 0 and power % 2 == 1:
            return cls(
                f"sign(x) * abs(x)^{root!r}",
                lambda x: np.sign(x) * np.abs(x) ** root,
                lambda x: root * np.abs(x) ** (root - 1),
            )
        return cls(
            f"h(x)^({root!r})",
            lambda x: np.maximum(x, 0) ** root,
            lambda x: root * np.maximum(x, 0) ** (root - 1),
            falls=power < 0,
            even=power % 2 == 0,
        )


@dataclass(frozen=True)
class Function:
    """``evaluate`` takes the ``Call`` and then values, under R's names for them; ``export`` takes symbols likewise."""

    evaluate: Callable[..., Value]
    export: Callable[..., Symbol] | str  # or why it cannot be exported
    only_recodes: bool = False  # it only lists, orders or renames the levels of its first argument
    matches_values: bool = False  # it takes its arguments as categories, so it has no value between two of them
    gives_truth: bool = False  # its value is a condition
    takes_contrast: bool = False  # its second argument names a contrast, and is no expression
    straight: bool = False  # where its first argument is present, its value is a straight line in that
    inverse: Inverse | None = None  # of a call with one argument
