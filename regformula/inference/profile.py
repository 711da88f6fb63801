"""Profile-likelihood intervals: the values of a coefficient that a likelihood-ratio test would not reject."""

from functools import partial

import numpy as np

from regformula.errors import DataError
from regformula.fitting.glm import Maximised
from regformula.fitting.model import Model
from regformula.numerics.roots import root_beyond
from regformula.progress import progress

_IMPOSSIBLE = 1e3  # the signed root of the deviance where no fit exists
_AGREEMENT = 1e-6
_LEVEL = 1e-7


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

    def excess(value: float, restarts: bool = False) -> float:
        try:
            rise = whole.holding(column, value, restarts) - whole.deviance
        except DataError:
            stalled.append(value)
            return _IMPOSSIBLE
        return min(float(np.sqrt(max(rise, 0) / estimates.dispersion)) - critical, _IMPOSSIBLE)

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
    if np.isfinite(limit) and not whole.family.concave and (there := excess(limit, restarts=True)) < -_AGREEMENT:
        limit = root_beyond(partial(excess, restarts=True), limit, there, stride / 10, level)
    if any(abs(value - limit) < _AGREEMENT * abs(stride) for value in stalled):
        return np.nan  # the search for the limit ended where the fits did, which says nothing of the likelihood
    return limit
