"""Prediction intervals along the curves of a MARS model, taken from the result's own ``predict``."""

import warnings
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from regformula.design.grid import Varied
from regformula.fitting.fit import Fit
from regformula.fitting.searches import MarsSearch
from regformula.report.plots.mars_axes import MarsSlices
from regformula.report.table.numbers import confidence_level

_MOST_CELLS = 500_000  # rows times candidates, on which a search in each of ten folds takes a second or two


class Band(NamedTuple):
    """The 1 - ``alpha`` prediction interval of a row whose weight is ``weight``; None in a fit without weights."""

    predict: Callable[..., pd.DataFrame]
    alpha: float
    weight: float | None

    def limits(self, slices: MarsSlices, varied: Varied) -> np.ndarray:
        """Return the lower and the upper limit at each of the varied values; NaN where the model has no value."""
        frame = slices.grid.frame(varied, slices.held)
        limits = np.full((2, len(frame.index)), np.nan)
        defined = slices.fit.design.defined_rows(frame)
        if defined.size:
            scale = "response" if slices.undone is None else "original"
            # The user did not choose these rows, so it is no news that one is held to the bounds.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                found = self.predict(frame.take(defined), "prediction", self.alpha, weights=self.weight, scale=scale)
            limits[:, defined] = found[["lower", "upper"]].to_numpy().T
        return np.where(np.isinf(limits), np.nan, limits)


def choose_band(
    fit: Fit, weight: float | None, alpha: float | Literal["auto"] | None, predict: Callable[..., pd.DataFrame]
) -> tuple[Band | None, str]:
    """Return the band to draw, if any, and the caption's words on it. "auto" draws one only where that is quick."""
    if alpha is None:
        return None, ""
    if alpha == "auto":
        assert isinstance(fit.search, MarsSearch)
        if not fit.least_squares:
            return None, ""
        if fit.rows * len(fit.search.importance) > _MOST_CELLS:
            return None, "Prediction bands take long on a table this large; alpha=0.05 adds them."
        alpha = 0.05
    rows = "new rows" if weight is None else f"new rows of the median weight, {weight:.4g},"
    note = (
        f"The red band or bar is where {confidence_level(alpha)} of {rows} should fall "
        "(a prediction interval, from cross-validation)."
    )
    return Band(predict, alpha, weight), note
