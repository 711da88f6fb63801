"""What each row does to a fit, in closed form from its leverage and residual. No row is ever left out and refitted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from regformula.numerics.covariance import FULL_LEVERAGE
from regformula.numerics.distributions import t_tails


@dataclass(frozen=True)
class Influence:
    leverage: np.ndarray
    std_resid: np.ndarray
    student_resid: np.ndarray
    cooks_d: np.ndarray
    dffits: np.ndarray
    deleted_resid: np.ndarray  # the row's error when predicted from the others
    deleted_sigma: np.ndarray


def influence(leverage: np.ndarray, resid: np.ndarray, rank: int, df: int, ssr: float) -> Influence:
    """Return the measures from leverages and weighted residuals. Where leverage is 1, nothing else is defined."""
    alone = leverage >= FULL_LEVERAGE
    free = np.where(alone, np.nan, 1 - leverage)
    scale = ssr / df if df and ssr else np.nan
    deleted, odds = resid / free, leverage / free
    std_resid = resid / np.sqrt(scale * free)
    # Without row i the residual sum of squares falls by e² / (1 - h).
    remaining = ssr - resid * deleted
    remaining[remaining < 1e-14 * ssr] = 0
    sigma = np.sqrt(remaining / (df - 1 if df > 1 and ssr else np.nan))
    with np.errstate(divide="ignore", invalid="ignore"):
        student = resid / (sigma * np.sqrt(free))
        cooks_d, dffits = std_resid**2 * odds / rank, student * np.sqrt(odds)
    return Influence(np.where(alone, 1.0, leverage), std_resid, student, cooks_d, dffits, deleted, sigma)


def approximate_influence(
    linear: Influence, resid: np.ndarray, pearson: np.ndarray, rank: int, dispersion: float, known: bool
) -> Influence:
    """Return the one-step measures of a generalised linear model, as R does, from those of its deviance residuals.

    ``known`` says that the dispersion was not estimated.
    """
    free = np.where(linear.leverage < 1, 1 - linear.leverage, np.nan)
    dispersion = dispersion or np.nan  # in a perfect fit, the residuals are rounding
    moved = linear.leverage * np.square(pearson) / free  # what Williams adds to the squared deviance residual
    with np.errstate(divide="ignore", invalid="ignore"):
        return replace(
            linear,
            std_resid=resid / np.sqrt(dispersion * free),
            student_resid=np.sign(resid) * np.sqrt(np.square(resid) + moved) / (1 if known else linear.deleted_sigma),
            cooks_d=moved / (free * dispersion * rank),
        )


def outlier_p(student_resid: np.ndarray, df: float, nobs: int) -> np.ndarray:
    """Return Bonferroni p-values. The t tail is heavier than the normal's, so most rows are 1 without computing it."""
    tested = nobs - int(np.count_nonzero(np.isnan(student_resid)))
    p = np.where(np.isnan(student_resid), np.nan, 1.0)
    far = np.abs(student_resid) > -special.ndtri(0.5 / max(tested, 1))
    p[far] = np.minimum(1, tested * t_tails(student_resid[far], df))
    return p


def leverage_limit(nobs: int, rank: int) -> float:
    """Twice the mean leverage."""
    return 2 * rank / nobs


def cook_limit(nobs: int, rank: int) -> float:
    """The median of F(rank, n - rank): leaving the row out moves the fit to the edge of its 50% confidence region."""
    return float(special.fdtri(rank, nobs - rank, 0.5)) if 0 < rank < nobs else np.nan
