"""A generalised linear model near one value of its linear predictor, as a weighted least-squares problem."""

from functools import cached_property

import numpy as np

from regformula.numerics.families import Family
from regformula.numerics.links import Tail

_LARGEST_PEARSON = 1e7
_LEAST_CURVATURE = 1e-3  # of the expected information, for a row whose observed information is nil or negative


class Working:
    """Some rows at the linear predictor ``eta``. A row whose eta is infinite is fitted exactly, and has no weight."""

    def __init__(self, family: Family, y: np.ndarray, eta: np.ndarray, prior: np.ndarray | None) -> None:
        self.family, self.y = family, y
        self.unclipped: np.ndarray | None = None  # eta, if any of it is beyond the link's range
        low, high = family.link.range
        if not (eta.min() >= low and eta.max() <= high):
            prior = np.isfinite(eta) * (1.0 if prior is None else prior)
            self.unclipped, eta = eta, np.clip(eta, low, high)
        self.eta, self.prior = eta, prior
        self.moments = family.moments(eta)
        self.slope = self.moments.variance if self._slope_is_variance else family.link.slope(eta)
        self.raw_resid = family.resid(y, self.moments)

    @property
    def _slope_is_variance(self) -> bool:
        return self.family.link.name == self.family.canonical_link != "inverse"

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self.prior is None else values * self.prior

    @property
    def possible(self) -> bool:
        return self.family.admits(self.moments) and not (self.family.link.positive and self.eta.min() <= 0)

    @cached_property
    def weights(self) -> np.ndarray:
        """The expected information in each row."""
        if self._slope_is_variance:
            return self._weighted(self.slope)
        return self._weighted(self.slope * (self.slope / self.moments.variance))

    @cached_property
    def resid(self) -> np.ndarray:
        """The residual on the scale of eta."""
        return self.raw_resid / self.slope

    @property
    def pearson(self) -> np.ndarray:
        return self.raw_resid * np.sqrt(self._weighted(1 / self.moments.variance))

    @property
    def deviances(self) -> np.ndarray:
        deviances = self._weighted(self.family.unit_deviance(self.y, self.moments.mean, self.moments.complement))
        if self.unclipped is not None:
            rows, true, clipped = self._astray
            deviances[rows] -= 2 * self.weights[rows] * self.resid[rows] * (true.value - clipped.value) / clipped.slope
        return deviances

    @cached_property
    def _astray(self) -> tuple[np.ndarray, Tail, Tail]:
        """The rows beyond the link's range on the side away from their response, with their true and clipped tails."""
        assert self.unclipped is not None
        beyond = np.flatnonzero(np.isfinite(self.unclipped) & (self.unclipped != self.eta))
        rows = beyond[np.sign(self.raw_resid[beyond]) == -np.sign(self.eta[beyond])]
        return rows, self.family.link.tail(self.unclipped[rows]), self.family.link.tail(self.eta[rows])

    @property
    def _observed_share(self) -> np.ndarray:
        """Each row's observed information over its expected information."""
        mean, variance, _ = self.moments
        bend = self.family.link.curvature(self.eta) - self.slope * self.family.variance_slope(mean) / variance
        return 1 - self.resid * bend

    @property
    def surplus(self) -> np.ndarray:
        """How far Newton's weights, which must be positive, exceed the observed information."""
        return self.weights * np.maximum(_LEAST_CURVATURE - self._observed_share, 0)

    def least_squares(self, observed: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the response and weights whose regression is a step of Fisher's scoring, or if ``observed`` Newton's.

        Their product is the score, so weights that are only roughly right change the path and not its end.
        """
        resid, weights = self.resid, self.weights
        if observed:
            ratio = np.maximum(self._observed_share, _LEAST_CURVATURE)
            resid, weights = resid / ratio, weights * ratio
        if self.unclipped is not None:
            rows, true, clipped = self._astray
            resid, weights, steepening = resid.copy(), weights.copy(), true.bend / clipped.bend
            weights[rows] *= steepening
            resid[rows] *= true.slope / clipped.slope / steepening
        if np.isfinite(self.family.link.limits[0]) and np.abs(resid).max() > _LARGEST_PEARSON**2:
            # A row that is all but impossible has so large a residual that its rounding would swamp the others.
            ratio = np.maximum(np.abs(resid) / _LARGEST_PEARSON**2, 1)
            resid, weights = resid / ratio, weights * ratio
        return resid, weights
