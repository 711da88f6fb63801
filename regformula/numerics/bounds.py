"""Limits that keep a prediction sane when a new row lies far from those of the fit."""

from typing import NamedTuple

import numpy as np


class Bounds(NamedTuple):
    """The least and the greatest linear predictor: of the terms alone, or ``with_offset`` of the whole of it.

    The ``floor`` is a further limit on the whole. Ordinary rows reach it, where only extreme ones reach the others.
    """

    low: float
    high: float
    with_offset: bool = False
    floor: float = -np.inf

    def hold(self, eta: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        """Return a linear predictor, which includes any offset, brought within the bounds."""
        return self.floored(self.hold_extremes(eta, offset))

    def floored(self, eta: np.ndarray) -> np.ndarray:
        return eta if self.floor == -np.inf else np.maximum(eta, self.floor)

    def hold_extremes(self, eta: np.ndarray, offset: np.ndarray | None) -> np.ndarray:
        """Return a linear predictor brought between the low and the high end, whatever the floor."""
        shift = 0.0 if offset is None or self.with_offset else offset
        return np.clip(eta, self.low + shift, self.high + shift)

    def simplified(self, has_offset: bool) -> "Bounds":
        """Return bounds that hold every prediction alike, with the floor as the low end if no offset parts them."""
        return self if has_offset else Bounds(max(self.low, self.floor), self.high, with_offset=True)
