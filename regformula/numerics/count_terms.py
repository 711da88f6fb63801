"""Parts of the likelihoods of counts, in forms that keep their digits where the plain ones cancel."""

import numpy as np
from scipy import special

TINY = 1e-300
CANCELLING = 1e-3  # beneath this, a difference from 1 has lost three digits
_NEARLY_MINUS_ONE = float(np.nextafter(-1, 0))


def saturated_negative_binomial(count: np.ndarray, theta: np.ndarray | float) -> np.ndarray:
    """Return the log-probability of each positive count under its own mean, at a finite theta."""
    ways = -np.log(count) - special.betaln(count, theta)
    return ways - theta * np.log1p(count / theta) - count * np.log1p(theta / count)


def divergence(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Return y log(y / mean) - (y - mean), in a form whose rounding vanishes as the mean nears y."""
    gap = y - mean
    with np.errstate(over="ignore"):
        relative = np.maximum(gap / np.maximum(mean, TINY), _NEARLY_MINUS_ONE)
    return y * np.log1p(relative) - gap


def log_ratio(above: np.ndarray, below: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Return log(above / below), given their ``gap``, without losing digits where the ratio is near 1 or near 0."""
    relative = gap / below
    if relative.min() > CANCELLING - 1:
        return np.log1p(relative)
    return np.where(relative > -0.5, np.log1p(np.maximum(relative, -0.5)), np.log(above / below))


def digamma_less_log(x: np.ndarray) -> np.ndarray:
    """For large x the two nearly cancel, so their difference comes from its own series."""
    if x.min() < 100:
        return special.digamma(x) - np.log(x)
    inverse_square = 1 / np.square(x)
    return -0.5 / x - inverse_square * (1 / 12 - inverse_square * (1 / 120 - inverse_square / 252))
