"""Tail areas and quantiles of t and F. Infinite degrees of freedom give the normal and chi-square limits."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special


def t_tails(t: Any, df: float) -> Any:
    """Return the two-sided p-value."""
    return 2 * (special.ndtr(-np.abs(t)) if df == np.inf else special.stdtr(df or np.nan, -np.abs(t)))


@lru_cache(maxsize=64)  # two inverse beta functions, asked for again by every fit of a bootstrap
def t_critical(alpha: float, df: float) -> float:
    """Return the half-width, in standard errors, of a 1 - alpha interval."""
    if df == np.inf:
        return -float(special.ndtri(alpha / 2))
    # t² / (df + t²) has a beta distribution. SciPy's own t quantile has only eight digits in some releases.
    half = (df or np.nan) / 2
    return float(np.sqrt(df * special.betainccinv(0.5, half, alpha) / special.betaincinv(half, 0.5, alpha)))


def f_tail(F: float, df: float, df_resid: float) -> float:
    """Return the upper tail area."""
    if not df or not df_resid:
        return np.nan
    return float(special.chdtrc(df, F * df) if df_resid == np.inf else special.fdtrc(df, df_resid, F))


def skewed_tail(z: float, skewness: float) -> float:
    """Return the upper tail area of a standardised statistic, from the gamma distribution that has its skewness."""
    if skewness < 1e-4:
        return float(special.ndtr(-z))
    shape = 4 / skewness**2
    return float(special.gammaincc(shape, max(shape + z * np.sqrt(shape), 0)))
