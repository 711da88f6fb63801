"""The factors of a MARS formula, read back from their spelling: a hinge or a line in a number, or a condition."""

import math
from typing import NamedTuple

from regformula.design.design import Design
from regformula.formula.functions.registry import function_of
from regformula.formula.parser import gives_truth
from regformula.formula.tree import Node


class Ramp(NamedTuple):
    """``h(x - knot)`` if the sign is 1, ``h(knot - x)`` if it is -1, and ``x - knot`` if it is 0."""

    variable: Node
    knot: float
    sign: int
    fill: float | None = None  # what a missing x counts as
    low: float = -math.inf  # x is held at or above this by pmax, or at or below ``high`` by pmin
    high: float = math.inf

    @property
    def limits(self) -> list[float]:
        return [limit for limit in (self.low, self.high) if math.isfinite(limit)]

    @property
    def bends(self) -> list[float]:
        """The values of x at which the slope changes."""
        return [self.knot, *self.limits] if self.sign else self.limits

    def slope(self, lower: float, upper: float) -> int:
        """Return the slope on a segment that has no bend inside it."""
        if upper <= self.low or lower >= self.high:
            return 0
        active = lower >= self.knot if self.sign > 0 else upper <= self.knot
        return self.sign * active if self.sign else 1


class Condition(NamedTuple):
    """1 where ``test`` is true, and otherwise 0."""

    test: Node


def read_factor(node: Node, design: Design) -> Ramp | Condition:
    """Return what one factor of a term is. Any other expression is a line in itself."""
    function = node.value if node.kind == "call" and node.value not in design.learnt.functions else ""
    if function == "as.numeric" and _is_truth(node.args[0], design):
        return Condition(node.args[0])
    if function not in ("h", "I"):
        return _ramp(node, 0.0, 0)
    inside, sign = node.args[0], int(function == "h")
    if inside.kind == "chain" and inside.joints in (("+",), ("-",)):
        (left, right), minus = inside.args, inside.joints == ("-",)
        if (shift := _literal(right)) is not None:
            return _ramp(left, shift if minus else -shift, sign)
        if sign and minus and (knot := _literal(left)) is not None:
            return _ramp(right, knot, -1)
    if sign and inside.kind == "unary" and inside.value == "-":
        return _ramp(inside.args[0], 0.0, -1)
    return _ramp(inside if sign else node, 0.0, sign)


def _ramp(x: Node, knot: float, sign: int) -> Ramp:
    if (high := _second_argument(x, "pmin")) is not None:
        ramp = _ramp(x.args[0], knot, sign)
        return ramp._replace(high=min(high, ramp.high))
    if (low := _second_argument(x, "pmax")) is not None:
        ramp = _ramp(x.args[0], knot, sign)
        return ramp._replace(low=max(low, ramp.low))
    fill = _second_argument(x, "coalesce")
    return Ramp(x if fill is None else x.args[0], knot, sign, fill)


def _second_argument(node: Node, function: str) -> float | None:
    return _literal(node.args[1]) if node.calls(function) and len(node.args) == 2 else None


def _literal(node: Node) -> float | None:
    if node.kind == "unary" and node.value == "-" and node.args[0].kind == "number":
        return -float(node.args[0].value)
    return float(node.value) if node.kind == "number" else None


def _is_truth(node: Node, design: Design) -> bool:
    if node.kind == "name":
        return design.inputs.get(node.value) == "logical"
    if node.kind == "chain":
        return gives_truth(node.joints)
    function = function_of(node, design.learnt.functions)
    return (node.kind == "unary" and node.value == "!") or (function is not None and function.gives_truth)
