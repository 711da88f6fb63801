"""Quantiles of values that may each stand for several rows."""

import numpy as np


def quantiles_of(x: np.ndarray, probabilities: np.ndarray, repeats: np.ndarray | None) -> np.ndarray:
    """Return R's default quantiles of the column in which each value is written out ``repeats`` times."""
    if repeats is None:
        return np.quantile(x, probabilities)
    order = np.argsort(x)
    rows_so_far = np.cumsum(repeats[order])
    place = (rows_so_far[-1] - 1) * probabilities
    below, above = (x[order[np.searchsorted(rows_so_far, at, "right")]] for at in (np.floor(place), np.ceil(place)))
    return below + (above - below) * (place - np.floor(place))
