"""The predictors of the studies. ``x`` has an effect; ``z`` and the factor ``g`` have one only under a fault."""

import numpy as np
import pandas as pd

DESIGNS = ("balanced", "unbalanced", "weighted", "skewed")
SKEW = 0.75  # the standard deviation of a skewed predictor's logarithm, which gives a skewness of 3.3


def number(random, design, rows):
    """Return a predictor with a mean of 0 and a standard deviation of 1."""
    normal = random.normal(size=rows)
    if design != "skewed":
        return normal
    return np.expm1(SKEW * normal - SKEW**2 / 2) / np.sqrt(np.expm1(SKEW**2))


def predictors(random, design, rows):
    """Return ``x``, ``z``, ``g`` and whole weights ``w``, which are 1 unless the design is weighted."""
    shares = (0.7, 0.2, 0.1) if design == "unbalanced" else (1 / 3, 1 / 3, 1 / 3)
    g = np.searchsorted(np.cumsum(shares), (np.arange(rows) + 0.5) / rows)
    x, z = number(random, design, rows), number(random, design, rows)
    if design == "unbalanced":
        z = 0.8 * z + 0.6 * x + 0.5 * g
    w = random.integers(1, 10, rows) if design == "weighted" else np.ones(rows, int)
    data = pd.DataFrame({"x": x, "z": z, "g": np.array(["a", "b", "c"])[g], "w": w})
    return data.iloc[random.permutation(rows)].reset_index(drop=True)


def weights(design):
    return "w" if design == "weighted" else None


def fault_of(data, size):
    """Return the effect that ``z`` and ``g`` have under a fault."""
    return size * (data["z"].clip(-2, 3) + 2 * (data["g"] == "b"))
