"""From the linear predictor to the prediction, through any bounds, the inverse link and a response's own inverse."""

import numpy as np

from regformula.fitting.fit import Fit
from regformula.formula.inverse import Transformation
from regformula.formula.parser import parse_expression
from regformula.formula.symbolic.primitives import (
    ABSENCES,
    FALSE,
    Expr,
    any_of,
    choose,
    clamped,
    literal,
    rewriter,
    total,
)
from regformula.formula.symbolic.symbols import Symbol
from regformula.numerics.bounds import Bounds
from regformula.numerics.links import Link
from regformula.numerics.separation import TIE
from regformula.report.export.program import ETA, Step
from regformula.report.export.ranges import can_overflow, without_idle_limit
from regformula.report.export.sums import Sums
from regformula.report.export.walk import Walk

_FAR = 700.0  # exp() of this is in range


def adds_offsets(fit: Fit) -> bool:
    """Tell whether the offsets come in this step, after the bounds, and so are no part of ``ETA``."""
    return fit.bounds is not None and not fit.bounds.with_offset


def response_step(fit: Fit, sums: Sums, undone: Transformation | None) -> Step | None:
    """Return the step that follows the linear predictor, or None if that is the prediction."""
    link = fit.family.link
    offsets = sums.offsets if adds_offsets(fit) else []
    low, high, _, floor = fit.stated_bounds or Bounds(-np.inf, np.inf)

    def mean_at(eta: Expr) -> Step:
        return _inverse(link, clamped(total([eta, *offsets]), floor))

    step = mean_at(clamped(ETA, low, high))
    if fit.separation is not None:
        limits = [
            total(mean_at(literal(bound)).terms) if np.isfinite(bound) else literal(limit)
            for bound, limit in zip((low, high), link.limits, strict=True)
        ]
        step = _with_limits(step, limits, fit.separation.directions, sums)
    for inverse in () if undone is None else undone.steps:
        outer = _applied(_function_of("x", inverse.expression), total(step.terms))
        step = Step.of([*step.guards, *outer.guards], outer.terms)
    return None if step.terms == (ETA,) else step


def _inverse(link: Link, eta: Expr) -> Step:
    """Return the mean. Where it has reached its limit, eta is held back, so that no part overflows on the way."""
    mean = _function_of("eta", link.inverse_expression)
    with np.errstate(all="ignore"):
        far, limit = link.inverse(np.array([_FAR, np.inf]))
    if far == limit and can_overflow(mean.value):
        eta = clamped(eta, high=_FAR)
    return _applied(mean, eta)


def _function_of(name: str, expression: str) -> Symbol:
    return Walk({name: "number"}, {}).symbol(parse_expression(expression))


def _applied(function: Symbol, argument: Expr) -> Step:
    """Put an argument, which is never missing, in the place of a function's one column."""

    def substituted(expr: Expr) -> Expr:
        if expr.op in ("number", "decimal"):
            return argument
        return FALSE if expr.op in ABSENCES else expr

    step = Step.of([function.unusable], [function.value]).rewritten(rewriter(substituted))
    return step.rewritten(rewriter(without_idle_limit))


def _with_limits(finite: Step, limits: list[Expr], directions: np.ndarray, sums: Sums) -> Step:
    """Return the mean under separation, where eta is infinite along some directions: see Separation.limits."""
    along = [(total(sums.terms(direction)), sums.rounding(direction, TIE)) for direction in directions]
    rises = any_of(_exceeds(value, tie) for value, tie in along)
    falls = any_of(_exceeds(-value, tie) for value, tie in along)
    guards, mean = [rises & falls, *(~rises & ~falls & guard for guard in finite.guards)], total(finite.terms)
    for reached, limit in zip((falls, rises), limits, strict=True):
        if limit.is_infinite:
            guards.append(reached)
        else:
            mean = choose(reached, limit, mean)
    return Step.of(guards, [mean])


def _exceeds(value: Expr, tie: Expr) -> Expr:
    """Most often one level is separated, and the test is just for that level."""
    sign, indicator = (-1, -value) if value.op == "negative" else (1, value)
    if indicator.op == "if" and all(part.op == "literal" for part in (*indicator.args[1:], tie)):
        level, yes, no = indicator.args
        return choose(level, yes * sign > tie, no * sign > tie)
    return value > tie
