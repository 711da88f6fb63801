"""Profile-likelihood intervals: the values of a coefficient that a likelihood-ratio test would not reject."""

import numpy as np

from regformula.errors import DataError
from regformula.fitting.glm import Maximised
from regformula.fitting.model import Model
from regformula.numerics.roots import root_beyond
from regformula.progress import progress

_IMPOSSIBLE = 1e3  # the signed root of the deviance where no fit exists
_AGREEMENT = 1e-6
_LEVEL = 1e-7
_MOST_MAXIMA = 8  # that the search for one limit follows in turn


def profile_limits(model: Model, alpha: float) -> np.ndarray:
    """Return each coefficient's lower and upper limit. An infinite estimate has a finite limit on one side."""
    fit = model.fit
    if fit.estimates.covariance.robust:
        raise DataError('a profile interval rests on the likelihood, not on a robust covariance. Use method="wald".')
    critical, limits = fit.estimates.critical(alpha), np.full((len(fit.design.labels), 2), np.nan)
    whole = model.training("a profile interval").solver.solve(fit.design.blocks)
    assert isinstance(whole, Maximised)
    if not fit.estimates.dispersion > 0:
        return limits
    with progress("profiling", fit.rank, "coefficients") as advance:
        for column in np.flatnonzero(fit.span.kept):
            limits[column] = [_limit(model, whole, int(column), side, critical) for side in (-1, 1)]
            advance()
    return limits


def _limit(model: Model, whole: Maximised, column: int, side: int, critical: float) -> float:
    estimates = model.fit.estimates
    estimate, error = estimates.params[column], estimates.bse[column]
    if not np.isfinite(estimate) and estimate != -side * np.inf:
        return side * np.inf

    stalled: list[float] = []
    followed: np.ndarray | None = None  # the coefficients of another maximum, at the last value that it made acceptable

    def excess(value: float, restarts: bool = False) -> float:
        nonlocal followed
        try:
            held = whole.holding(column, value, followed, restarts)
        except DataError:
            stalled.append(value)
            return _IMPOSSIBLE
        root = float(np.sqrt(max(held.objective - whole.deviance, 0) / estimates.dispersion))
        if root < critical and (restarts or followed is not None):
            followed = held.coefficients
        return min(root - critical, _IMPOSSIBLE)

    level = 0.0 if whole.family.concave else _LEVEL  # the likelihood may level off, as some means vanish
    if np.isfinite(estimate):
        stride = side * critical * error
        limit = root_beyond(excess, estimate, -critical, stride, level)
    else:
        separation = estimates.separation
        assert separation is not None
        stride = side * np.sqrt(separation.total_weight) / separation.span.sizes[column]  # moves a typical eta by one
        at_zero = excess(0.0)
        limit = root_beyond(excess, 0.0, at_zero, stride if at_zero < 0 else -stride)
    # The search has followed one maximum, and at the limit another may be higher.
    for _ in range(_MOST_MAXIMA):
        if whole.family.concave or np.isinf(limit) or (there := excess(limit, restarts=True)) >= -_AGREEMENT:
            break
        limit = root_beyond(excess, limit, there, stride / 10, level)
    else:
        return np.nan
    if any(abs(value - limit) < _AGREEMENT * abs(stride) for value in stalled):
        return np.nan  # the search for the limit ended where the fits did, which says nothing of the likelihood
    return limit
