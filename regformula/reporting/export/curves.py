"""Polynomials and splines, in primitives. A weighted sum of a basis is one polynomial, or one for each span."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from math import prod

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from regformula.design import bases
from regformula.expression.call import Call
from regformula.expression.statistics import moments
from regformula.expression.value import Value
from regformula.reporting.export.numeric import NO_ROWS, option
from regformula.reporting.export.primitives import ZERO, Expr, choose, literal, total
from regformula.reporting.export.symbols import Symbol, derived

Combine = Callable[[np.ndarray], Expr]


def _horner(x: Expr, table: np.ndarray, weights: np.ndarray) -> Expr:
    """Return a weighted sum of polynomials, whose coefficients are the columns of ``table``, the constant first."""
    result = ZERO
    for coefficient in (table @ weights)[::-1]:
        result = literal(coefficient) + result * x
    return result


def poly(call: Call, *columns: Symbol, degree: Symbol | None = None, raw: Symbol | None = None) -> Symbol:
    if not columns[-1].sample.per_row:
        degree, columns = columns[-1], columns[:1]
    top = int(option(degree, 1))
    singles = [
        partial(_horner, x.number, np.eye(top + 1)) if option(raw, 0) else _orthogonal(call.about(i), x.number, top)
        for i, x in enumerate(columns)
    ]
    if len(singles) == 1:
        return derived(ZERO, *columns, combine=lambda weights: singles[0](np.append(0, weights)))
    powers = [cell[::-1] for cell in product(range(top + 1), repeat=len(singles)) if 0 < sum(cell) <= top]
    factors = [[single(np.eye(top + 1)[k]) for single, k in zip(singles, cell, strict=True) if k] for cell in powers]

    def combine(weights: np.ndarray) -> Expr:
        return total(prod(parts, start=literal(weight)) for weight, parts in zip(weights, factors, strict=True))

    return derived(ZERO, *columns, combine=combine)


def _orthogonal(call: Call, x: Expr, degree: int) -> Combine:
    """Run the fit's three-term recurrence on coefficients, in the standardised variable."""
    count, mean, squares = moments(call, NO_ROWS)
    R = np.array(call.learn("powers", list))
    norms = np.abs(np.diag(R))
    alpha = np.diff(np.diag(R, 1) / np.diag(R)[:-1], prepend=0)
    table = np.eye(degree + 1)
    for k in range(degree):
        table[:, k + 1] = np.roll(table[:, k], 1) - alpha[k] * table[:, k]
        if k:
            table[:, k + 1] -= (norms[k] / norms[k - 1]) ** 2 * table[:, k - 1]
    return partial(_horner, (x - mean) / (squares / count) ** 0.5, table / norms)


def spline(natural: bool, call: Call, x: Symbol, **options: Symbol) -> Symbol:
    """Find each piece by interpolating the evaluator's own basis, which is a polynomial there."""
    samples = {name: given.sample for name, given in options.items()}
    degree = int(option(options.get("degree"), 3))
    least = (1 if natural else degree) + bool(option(options.get("intercept") or options.get("include_intercept"), 0))
    df, inner, boundary = map(samples.get, ("df", "knots", "boundary_knots"))
    knots = np.unique(bases._knots(call, NO_ROWS, df, inner, boundary, least, degree)).tolist()
    spans = [(low, high, degree) for low, high in pairwise(knots)]
    if natural:  # straight beyond the ends, where a B-spline continues its outer pieces
        width = knots[-1] - knots[0]
        spans = [(knots[0] - width, knots[0], 1), *spans, (knots[-1], knots[-1] + width, 1)]

    pieces = []
    for low, high, order in spans:
        middle, half = (low + high) / 2, (high - low) / 2
        points = middle + half * chebyshev.chebpts1(order + 1)
        basis = (bases.ns if natural else bases.bs)(call, Value(points), **samples).data
        table = np.linalg.solve(polynomial.polyvander((points - middle) / half, order), basis)
        pieces.append(partial(_horner, (x.number - middle) / half, table))

    def combine(weights: np.ndarray, start: int = 0, stop: int = len(pieces)) -> Expr:
        """Bisect the knots, so that the nesting stays shallow."""
        if (split := (start + stop) // 2) == start:
            return pieces[start](weights)
        return choose(x.number < spans[split][0], combine(weights, start, split), combine(weights, split, stop))

    return derived(ZERO, x, combine=combine)


RULES: dict[str, Callable[..., Symbol]] = {"poly": poly, "bs": partial(spline, False), "ns": partial(spline, True)}
