"""Estimates of linear combinations of the coefficients, which need not all be determined or finite."""

from typing import NamedTuple

import numpy as np

from regformula.fitting.fit import Fit
from regformula.fitting.original_scale import errors_through, limits_through
from regformula.formula.inverse import Transformation
from regformula.numerics.links import Link
from regformula.numerics.subspace import TOUCHING


class IntervalEstimates(NamedTuple):
    """Some estimates, each with its standard error and interval."""

    estimate: np.ndarray
    std_error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def around(cls, estimate: np.ndarray, std_error: np.ndarray, critical: float | np.ndarray) -> "IntervalEstimates":
        return cls(estimate, std_error, estimate - critical * std_error, estimate + critical * std_error)

    def through(self, link: Link | Transformation) -> "IntervalEstimates":
        """Undo a link, or a function of the response: exactly for the limits, and by the delta method for errors."""
        estimate, std_error, lower, upper = self
        with np.errstate(all="ignore"):
            limits = limits_through(link, estimate, lower, upper)
            return IntervalEstimates(link.inverse(estimate), errors_through(link, estimate, std_error), *limits)


def combination(fit: Fit, rows: np.ndarray) -> np.ndarray:
    """Return x'b for each of some ``rows`` x (transposed): NaN if undetermined, and under separation its limit."""
    estimate, determined = fit.estimates.combination(rows), fit.determined(rows)
    if fit.separation is not None:  # a finite value must follow from the rows that are not separated
        determined &= np.isinf(estimate) | fit.solution.determined(rows, fit.total_weight or 1.0)
    return np.where(determined, estimate, np.nan)


def with_errors(fit: Fit, rows: np.ndarray, slack: float = TOUCHING) -> tuple[np.ndarray, np.ndarray]:
    """Return ``combination`` and its standard errors. Only a finite one has an error."""
    estimate = combination(fit, rows)
    finite = np.isfinite(estimate)
    std_error = np.full(estimate.size, np.nan)
    std_error[finite] = fit.estimates.standard_errors(rows[:, finite], slack)
    return estimate, std_error
