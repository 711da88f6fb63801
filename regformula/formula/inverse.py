"""Undoing what a formula did to its response, as in ``log(y + 1)`` or ``I(y^(1/3))``."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace

import numpy as np

from regformula.formula.functions.record import Inverse
from regformula.formula.functions.registry import canonical, function_of
from regformula.formula.tree import Node

ConstantOf = Callable[[Node], float | None]  # an expression's value, or None if it reads a column


@dataclass(frozen=True)
class Transformation:
    """A response as a monotone function of ``original``. ``steps`` undo it, the outermost first."""

    original: Node
    steps: tuple[Inverse, ...] = ()

    @property
    def falls(self) -> bool:
        return sum(step.falls for step in self.steps) % 2 == 1

    @property
    def log_rate(self) -> float | None:
        """The k for which ``inverse`` is a multiple of exp(k x), as for log(y / 1000); None if there is none.

        Just then a difference on the model's scale is the logarithm of a ratio on the original one.
        """
        with np.errstate(all="ignore"):
            points = np.array([-1.0, 0.0, 1.0])
            rates = self.slope(points) / self.inverse(points)
        steady = np.isfinite(rates).all() and np.allclose(rates, rates[1], rtol=1e-13, atol=0)
        return float(rates[1]) if steady and rates[1] else None

    def inverse(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", over="ignore"):
            for step in self.steps:
                values = step.apply(values)
        return values

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Return the derivative of ``inverse``."""
        slope = np.ones_like(values)
        with np.errstate(all="ignore"):
            for step in self.steps:
                slope, values = slope * step.slope(values), step.apply(values)
        return slope


def transformation_of(response: Node, constant: ConstantOf, own: Container[str]) -> Transformation:
    """Undo a response as far as can be. ``own`` names the user's functions, of which nothing is known."""
    if response.kind == "group" or (response.calls("I") and "I" not in own):
        return transformation_of(response.args[0], constant, own)
    found = _undo_chain(response, constant) if response.kind == "chain" else _undo_call(response, constant, own)
    if found is None:
        return Transformation(response)
    inner = transformation_of(found.original, constant, own)
    return Transformation(inner.original, (*found.steps, *inner.steps))


def _undo_call(node: Node, constant: ConstantOf, own: Container[str]) -> Transformation | None:
    if node.kind == "unary" and node.value == "-":
        return Transformation(node.args[0], (_of_line(-1, 0),))
    function = function_of(node, own)
    if function is None or function.inverse is None or node.keywords[0] not in ("", "x"):
        return None
    if len(node.args) == 1:
        return Transformation(node.args[0], (function.inverse,))
    if canonical(node.value) == "log" and (base := constant(node.args[1])) is not None:
        return Transformation(node.args[0], (Inverse.of_log(base),))
    return None


def _undo_chain(node: Node, constant: ConstantOf) -> Transformation | None:
    """Undo the last operation of a chain, if one of its two sides is a constant."""
    *first, right = node.args
    left = first[0] if len(first) == 1 else replace(node, args=tuple(first), joints=node.joints[:-1])
    operator = node.joints[-1].replace("**", "^")
    if operator not in ("+", "-", "*", "/", "^"):
        return None
    if (k := constant(right)) is not None:
        if operator in ("+", "-"):
            return Transformation(left, (_of_line(1, k if operator == "+" else -k),))
        if k:
            step = Inverse.of_power(k) if operator == "^" else _of_line(k if operator == "*" else 1 / k, 0)
            return Transformation(left, (step,))
    elif (k := constant(left)) is not None:
        if operator in ("+", "-"):
            return Transformation(right, (_of_line(1 if operator == "+" else -1, k),))
        if k and operator != "^":
            return Transformation(right, (_of_line(k, 0), *([Inverse.of_power(-1)] if operator == "/" else [])))
    return None


def _of_line(slope: float, shift: float) -> Inverse:
    expression = f"(x - ({float(shift)!r})) / ({float(slope)!r})"
    return Inverse(expression, lambda x: (x - shift) / slope, lambda x: np.full_like(x, 1 / slope), slope < 0)
