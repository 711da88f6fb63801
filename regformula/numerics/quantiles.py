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


def median_of(x: np.ndarray, repeats: np.ndarray | None) -> float:
    """Return the same at one half. NumPy's own median and quantile take several times as long as one partition."""
    if repeats is not None:
        return float(quantiles_of(x, np.array([0.5]), repeats)[0])
    upper = len(x) // 2
    parted = np.partition(x, upper)
    below = parted[upper] if len(x) % 2 else parted[:upper].max()
    return float(below + (parted[upper] - below) / 2)
