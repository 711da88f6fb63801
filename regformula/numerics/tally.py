"""Many numbers as few: their distinct values, with those that are very close pooled at their mean."""

from typing import NamedTuple

import numpy as np

_BINS = 1024  # to each unit of the scale


class Tally(NamedTuple):
    """Values in rising order, and the weight of each."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, on_scale: np.ndarray) -> "Tally":
        """Pool the values that are within about a thousandth of one another ``on_scale``."""
        bins = np.floor(_BINS * on_scale + 0.5).astype(np.intp)
        bins -= bins.min()
        totals, sums = np.bincount(bins, weights), np.bincount(bins, weights * values)
        filled = totals > 0
        return cls(sums[filled] / totals[filled], totals[filled])

    def joined(self, other: "Tally") -> tuple[np.ndarray, np.ndarray]:
        """Return the values and the weights of both, to be pooled again."""
        return np.append(self.values, other.values), np.append(self.weights, other.weights)
