"""The functions of one number: NumPy's version, the same in primitives, and where there is no finite value."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from regformula.formula.call import Call, numbers
from regformula.formula.functions.record import Function, Inverse
from regformula.formula.symbolic.numeric import logarithm, rounded_down, truncated
from regformula.formula.symbolic.primitives import FALSE, ONE, Expr, apply, choose, clamped, floor
from regformula.formula.symbolic.symbols import Symbol, derived
from regformula.formula.value import Value

Numeric = Callable[[np.ndarray], np.ndarray]
Symbolic = Callable[[Expr], Expr]
Undefined = Callable[[Expr], tuple[Expr, Expr]]  # where there is no finite value, and where among that it is infinite


def _function(numeric: Numeric, symbolic: Symbolic | str, undefined: Undefined | None = None) -> Function:
    """Return the record of a function that is the primitive named by ``symbolic``, or is composed by it."""

    def export(call: Call, x: Symbol) -> Symbol:
        result = derived(apply(symbolic, x.number) if isinstance(symbolic, str) else symbolic(x.number), x)
        return result if undefined is None else result.undefined_if(*undefined(x.number))

    return Function(_evaluator(numeric), export)


def _evaluator(numeric: Numeric) -> Callable[[Call, Value], Value]:
    return lambda call, x: Value(numeric(numbers(x)))


def _size(x: Expr) -> Expr:
    return apply("abs", x)


def _odd(function: Symbolic) -> Symbolic:
    return lambda x: choose(x < 0, -1, 1) * function(_size(x))


def _asinh(x: Expr) -> Expr:
    return apply("log1p", x + x * x / (apply("sqrt", x * x + 1) + 1))


def _acosh(x: Expr) -> Expr:
    return apply("log", x + apply("sqrt", (x - 1) * (x + 1)))


def _atanh(x: Expr) -> Expr:
    return (apply("log1p", x) - apply("log1p", -x)) / 2


def _logistic(x: Expr) -> Expr:
    """This form never overflows, and has x in one place."""
    return ONE / (ONE + apply("exp", -clamped(x, -700, 700)))


def _beyond_one(x: Expr) -> tuple[Expr, Expr]:
    return _size(x) > 1, FALSE


def _no_probability(x: Expr) -> tuple[Expr, Expr]:
    return (x <= 0) | (x >= 1), x.equals(0) | x.equals(1)


def _gamma_poles(x: Expr) -> tuple[Expr, Expr]:
    pole = (x <= 0) & floor(x).equals(x)
    return pole, pole


_DEFINED_EVERYWHERE = ("exp", "expm1", "abs", "sin", "cos", "tan", "sinh", "cosh", "tanh")

ELEMENTARY: dict[str, Function] = {
    **{name: _function(getattr(np, name), name) for name in _DEFINED_EVERYWHERE},
    "sqrt": _function(np.sqrt, "sqrt", lambda x: (x < 0, FALSE)),
    "log10": Function(_evaluator(np.log10), lambda call, x: logarithm("log10", x)),
    "log2": Function(_evaluator(np.log2), lambda call, x: logarithm("log2", x)),
    "log1p": _function(np.log1p, "log1p", lambda x: (x <= -1, x.equals(-1))),
    "sign": _function(np.sign, lambda x: choose(x > 0, 1, choose(x < 0, -1, 0))),
    "floor": _function(np.floor, rounded_down),
    "ceiling": _function(np.ceil, lambda x: -rounded_down(-x)),
    "trunc": _function(np.trunc, truncated),
    "asin": _function(np.arcsin, "asin", _beyond_one),
    "acos": _function(np.arccos, "acos", _beyond_one),
    "atan": _function(np.arctan, "atan"),
    "asinh": _function(np.arcsinh, _odd(_asinh)),
    "acosh": _function(np.arccosh, _acosh, lambda x: (x < 1, FALSE)),
    "atanh": _function(np.arctanh, _atanh, lambda x: (_size(x) >= 1, _size(x).equals(1))),
    "gamma": _function(special.gamma, "gamma", _gamma_poles),
    "lgamma": _function(special.gammaln, "lgamma", _gamma_poles),
    "plogis": _function(special.expit, _logistic),
    "qlogis": _function(special.logit, lambda x: apply("log", x / (ONE - x)), _no_probability),
    "pnorm": _function(special.ndtr, "pnorm"),
    "qnorm": _function(special.ndtri, "qnorm", _no_probability),
    "h": _function(partial(np.maximum, 0.0), partial(apply, "max", 0)),
    "np.square": _function(np.square, lambda x: x * x),
    "np.cbrt": _function(np.cbrt, _odd(lambda x: apply("power", x, 1 / 3))),
    "np.reciprocal": _function(np.reciprocal, lambda x: ONE / x, lambda x: (x.equals(0), x.equals(0))),
}

_RIGHT_ANGLE = np.pi / 2
_INVERSES = {  # of those that a response is commonly put under
    "sqrt": Inverse.of_power(0.5),
    "exp": Inverse("log(x)", lambda x: np.log(np.maximum(x, 0)), lambda x: 1 / np.maximum(x, 0)),
    "log10": Inverse.of_log(10),
    "log2": Inverse.of_log(2),
    "log1p": Inverse("expm1(x)", np.expm1, np.exp),
    "asinh": Inverse("sinh(x)", np.sinh, np.cosh),
    "asin": Inverse(
        f"sin(pmin(pmax(x, -{_RIGHT_ANGLE!r}), {_RIGHT_ANGLE!r}))",
        lambda x: np.sin(np.clip(x, -_RIGHT_ANGLE, _RIGHT_ANGLE)),
        lambda x: np.cos(x) * (np.abs(x) < _RIGHT_ANGLE),
    ),
    "atanh": Inverse("tanh(x)", np.tanh, lambda x: np.cosh(x) ** -2),
    "qlogis": Inverse("plogis(x)", special.expit, lambda x: special.expit(x) * special.expit(-x)),
    "qnorm": Inverse("pnorm(x)", special.ndtr, lambda x: np.exp(-x * x / 2) / np.sqrt(2 * np.pi)),
    "np.cbrt": Inverse("x^3", lambda x: x**3, lambda x: 3 * x * x),
}
ELEMENTARY |= {name: replace(ELEMENTARY[name], inverse=inverse) for name, inverse in _INVERSES.items()}
