"""Where a formula's hinges bend, on the scale of the data's own columns."""

from collections.abc import Iterator

import numpy as np

from regformula.design.grid import Grid, Row
from regformula.formula.evaluate import Namespace, evaluate
from regformula.formula.functions.registry import canonical, function_of
from regformula.formula.inverse import transformation_of
from regformula.formula.tree import Node

_NEAR = 1e-6  # as a share of the distance to the nearer end of the column
_SAME = 1e-9  # as a share of the column's range


def knots_along(grid: Grid, name: str, held: Row) -> np.ndarray:
    """Return the values of a column at which some ``h()`` bends, with the other columns as in ``held``.

    Each hinge is undone from the outside in, so ``h(log(x) - 2)`` gives exp(2). One that holds a function with no
    inverse, or holds the column twice, gives none.
    """
    parts = (part for node in grid.design.variables for part in node.walk())
    insides = {part.args[0] for part in parts if part.calls("h") and name in part.names}
    if not (insides and grid[name].between):
        return np.empty(0)
    line = _Line(grid, name, held)
    knots = [x for inside in insides for x in line.solutions(inside, 0.0) if line.crosses(inside, x)]
    found = np.sort([*knots, *(x for inside in insides for x in line.stops(inside))])
    return found[np.diff(found, prepend=-np.inf) > _SAME * np.ptp(line.observed)]  # a pair of hinges shares its knot


def _is_limited(node: Node) -> bool:
    return (node.calls("pmin") or node.calls("pmax")) and len(node.args) == 2 and not node.args[1].names


class _Line:
    """Rows that differ in one column alone."""

    def __init__(self, grid: Grid, name: str, held: Row) -> None:
        self.grid, self.name, self.held = grid, name, held
        self.observed = grid[name].observed.astype(float)

    def solutions(self, node: Node, value: float) -> Iterator[float]:
        """Yield the values of the column that may give an expression this value."""
        own = self.grid.design.learnt.functions
        undone = transformation_of(node, self._constant, own)
        inner, values = undone.original, np.array([value])
        with np.errstate(all="ignore"):
            for step in undone.steps:
                values = step.apply(values)
                values = np.union1d(values, -values) if step.even else values
        function = function_of(inner, own)
        for each in values.tolist():
            if inner.kind == "name":
                yield each
            elif function is not None and function.straight:
                yield from self.solutions(inner.args[0], self._argument(inner, each))
            elif _is_limited(inner):
                yield from self.solutions(inner.args[0], each)
            elif function is not None and canonical(inner.value) == "abs":
                yield from self.solutions(inner.args[0], each)
                yield from self.solutions(inner.args[0], -each)

    def stops(self, node: Node) -> Iterator[float]:
        """Yield the values inside the column's range at which ``pmin`` or ``pmax`` levels an expression off."""
        for part in filter(_is_limited, node.walk()):
            if self.name in part.args[0].names and (limit := self._constant(part.args[1])) is not None:
                yield from (x for x in self.solutions(part.args[0], limit) if self.observed[0] < x < self.observed[-1])

    def crosses(self, node: Node, x: float) -> bool:
        """Tell whether an expression turns positive, or stops being so, at a value inside the column's range."""
        room = min(x - self.observed[0], self.observed[-1] - x)
        if not room > 0:
            return False
        before, after = self._values(node, x + _NEAR * room * np.array([-1, 1]))
        return bool(before <= 0 < after or after <= 0 < before)

    def _argument(self, call: Node, value: float) -> float:
        """Undo a call whose value is a straight line in its first argument, from two points on that line."""
        x, y = (self._values(node, self.observed) for node in (call.args[0], call))
        known = np.isfinite(x)
        if not known.any() or not np.ptp(y[known]):
            return np.nan
        x, y = x[known], y[known]
        low, high = y.argmin(), y.argmax()
        return value if np.array_equal(x, y) else x[low] + (value - y[low]) * (x[high] - x[low]) / (y[high] - y[low])

    def _constant(self, node: Node) -> float | None:
        """Return the value of an expression that is the same all along the line, such as ``median(x)``."""
        value = evaluate(node, self._namespace(node, self.observed[:1]))
        varies = self.name in node.names and value.per_row
        return None if varies or value.categorical or value.data.size != 1 else float(value.data[0])

    def _values(self, node: Node, x: np.ndarray) -> np.ndarray:
        return evaluate(node, self._namespace(node, x)).data.astype(float)

    def _namespace(self, node: Node, x: np.ndarray) -> Namespace:
        held = {other: self.held[other] for other in self.grid.columns_of([node])}
        return self.grid.design.evaluator(self.grid.frame({self.name: x}, held)).namespace()
