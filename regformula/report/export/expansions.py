"""Functions that a database lacks, in terms of those that all have. None of these forms overflows on its own."""

from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from regformula.formula.symbolic.primitives import ONE, ZERO, Expr, apply, choose, clamped, literal, rewriter

_TAIL_END = 37  # pnorm(-37) is 6e-300
_TAIL_SCALE, _TAIL_DEGREE = 5.0, 20


def expander(spelt: Collection[str], extrema_up_to: int) -> Callable[[Expr], Expr]:
    """Return a function that writes out every operation that is not ``spelt``, and any max or min of few operands."""

    def expand(expr: Expr) -> Expr:
        lacking = expr.op in _EXPANSIONS and expr.op not in spelt
        short_extremum = expr.op in ("max", "min") and len(expr.args) <= extrema_up_to
        if lacking or short_extremum:
            return rewrite(_EXPANSIONS[expr.op](*expr.args))
        return expr

    rewrite = rewriter(expand)
    return rewrite


def _horner(x: Expr, coefficients: Collection[float]) -> Expr:
    """Return a polynomial, from its highest coefficient down. Nested to the left, it is shallow for a parser."""
    result = ZERO
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


def _extremum(op: str, *operands: Expr) -> Expr:
    """Each round of the tournament writes its operands twice, so n operands take n² places."""
    if len(operands) == 1:
        return operands[0]
    half = len(operands) // 2
    first, second = _extremum(op, *operands[:half]), _extremum(op, *operands[half:])
    return choose(first > second if op == "max" else first < second, first, second)


def _minimum(*operands: Expr) -> Expr:
    """Between two fixed limits, the operand is written three times and not four."""
    inner, high = operands[0], operands[-1]
    if len(operands) == 2 and high.op == "literal" and inner.op == "if" and inner.args[2].op == "literal":
        test, x, low = inner.args
        if test == (x > low) and low.value <= high.value:
            return choose(test, choose(x < high, x, high), low)
    return _extremum("min", *operands)


def _log1p(x: Expr) -> Expr:
    """Near zero, a Padé approximation avoids the rounding of 1 + x."""
    return choose(apply("abs", x) < 1e-4, x * (x + 6) / (x * 4 + 6), apply("log", x + 1))


def _expm1(x: Expr) -> Expr:
    return apply("tanh", x / 2) * (apply("exp", clamped(x, low=-40)) + 1)


def _tanh(x: Expr) -> Expr:
    series = x * _horner(x * x, [-17 / 315, 2 / 15, -1 / 3, 1])
    return choose(apply("abs", x) < 0.01, series, ONE - literal(2) / (apply("exp", clamped(x, -20, 20) * 2) + 1))


@cache
def _tail_polynomial() -> list[float]:
    """Return the polynomial in u = 2k / (k + a) - 1 that equals pnorm(-a) exp(a² / 2) (k + a), for a from 0 up."""
    u = chebyshev.chebpts1(_TAIL_DEGREE + 1)
    shifted = 2 * _TAIL_SCALE / (u + 1)
    smooth_part = special.erfcx((shifted - _TAIL_SCALE) / np.sqrt(2)) / 2 * shifted
    return chebyshev.cheb2poly(chebyshev.chebfit(u, smooth_part, _TAIL_DEGREE))[::-1].tolist()


def _pnorm(x: Expr) -> Expr:
    size = apply("abs", x)
    shifted = size + _TAIL_SCALE
    smooth_part = _horner(literal(2 * _TAIL_SCALE) / shifted - 1, _tail_polynomial())
    rounded = shifted - _TAIL_SCALE  # zero where x is so small that its square would underflow
    tail = choose(size > _TAIL_END, 0, smooth_part / shifted * apply("exp", rounded * rounded / -2))
    return choose(x < 0, 0, 1) + choose(x < 0, 1, -1) * tail


_EXPANSIONS: dict[str, Callable[..., Expr]] = {
    "max": partial(_extremum, "max"),
    "min": _minimum,
    "log2": lambda x: apply("log", x) / np.log(2),
    "log1p": _log1p,
    "expm1": _expm1,
    "sinh": lambda x: apply("tanh", x) * apply("cosh", x),
    "cosh": lambda x: (apply("exp", x) + apply("exp", -x)) / 2,
    "tanh": _tanh,
    "pnorm": _pnorm,
}
EXPANDED = frozenset(_EXPANSIONS)
