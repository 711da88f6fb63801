"""A MARS model as slopes: between two knots of a variable, the model is a straight line in it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regformula.design.hinges import Ramp, read_factor
from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.fitting.searches import MarsSearch, Segment
from regformula.formula.evaluate import evaluate
from regformula.formula.parser import parse_expression
from regformula.formula.tree import Node


class _Share(NamedTuple):
    """A term's part in a variable's slope: the slope of the ramp, times the coefficient and the other factors."""

    ramp: Ramp
    coefficient: float
    others: tuple[Node, ...]


def columns_by_importance(fit: Fit) -> list[str]:
    """Return the columns that a MARS model's terms read, the most important first."""
    assert isinstance(fit.search, MarsSearch)
    ranked = [name for candidate in fit.search.ranking for name in parse_expression(candidate).names]
    used = {name for node in fit.design.formula.variables for name in node.names}
    return [name for name in dict.fromkeys(ranked) if name in used and name in fit.design.inputs]


def find_segments(fit: Fit, model_frame: ModelFrame | None) -> tuple[Segment, ...]:
    """Return every number's segments. Without the rows, a slope that depends on other columns is NaN."""
    shares: dict[Node, list[_Share]] = {}
    coefficients = np.where(fit.span.kept, fit.estimates.params, 0.0)[1:]
    for term, coefficient in zip(fit.design.formula.terms, coefficients.tolist(), strict=True):
        for node in term:
            if isinstance(ramp := read_factor(node, fit.design), Ramp):
                others = tuple(other for other in term if other != node)
                shares.setdefault(ramp.variable, []).append(_Share(ramp, coefficient, others))

    rank = {name: place for place, name in enumerate(columns_by_importance(fit))}
    variables = sorted(shares, key=lambda node: min((rank.get(name, len(rank)) for name in node.names), default=0))
    rows = None if model_frame is None else _Rows(model_frame)
    with np.errstate(invalid="ignore"):  # a separated fit has infinite coefficients
        return tuple(segment for node in variables for segment in _segments(node, shares[node], rows))


class _Rows:
    def __init__(self, model_frame: ModelFrame) -> None:
        rows, chunk = model_frame.in_memory("segments()"), model_frame.whole("segments()")
        self.factors = chunk.values
        self.weights = chunk.row_weights
        self._namespace, self._positions = rows.evaluator.namespace(), rows.positions

    def values(self, variable: Node) -> np.ndarray:
        return evaluate(variable, self._namespace).widened().data[self._positions]


def _segments(variable: Node, shares: list[_Share], rows: _Rows | None) -> Iterator[Segment]:
    knots = sorted({bend for share in shares for bend in share.ramp.bends})
    x = None if rows is None else rows.values(variable)
    for lower, upper in pairwise([-np.inf, *knots, np.inf]):
        active = [(sign * b, others) for ramp, b, others in shares if (sign := ramp.slope(lower, upper))]
        fixed = float(sum(slope for slope, others in active if not others))
        partners = tuple(dict.fromkeys(name for _, others in active for node in others for name in node.names))
        slopes, count = [np.nan if partners else fixed] * 3, None
        if rows is not None and x is not None:
            inside = np.flatnonzero((x > lower) & (x <= upper))
            count = inside.size
            if partners and count:
                each = sum(b * np.prod([rows.factors[node][inside] for node in others], 0) for b, others in active)
                slopes = [np.average(each, weights=rows.weights[inside]), np.min(each), np.max(each)]
        slope, least, greatest = map(float, slopes)
        yield Segment(variable, lower, upper, slope, least, greatest, count, partners)
