"""A fit along one or two of the data's columns, with the others held still."""

from collections.abc import Sequence

import numpy as np

from regformula.design.grid import Grid, Varied
from regformula.design.knots import knots_along
from regformula.design.model_frame import ModelFrame
from regformula.errors import listing
from regformula.fitting.fit import Fit
from regformula.fitting.prediction import predict_defined
from regformula.report.plots.points import MOST_POINTS
from regformula.report.plots.predictors import PredictorAxis
from regformula.report.plots.sheet import clipped, literal

UNDETERMINED = "The data cannot determine this with the other columns held still: they are tied together."


class Slices:
    """Predictions of one model near its typical row."""

    def __init__(self, fit: Fit, model_frame: ModelFrame, purpose: str) -> None:
        self.fit, self.grid = fit, Grid(fit.design, model_frame.in_memory(purpose))
        self.names = fit.design.predictors
        self.response = literal(fit.design.formula.response.text, 28)
        # The same rows every time, so that a figure can be drawn again.
        rows = model_frame.counts.used
        self.shown = np.sort(np.random.default_rng(0).choice(rows, min(rows, MOST_POINTS), replace=False))
        self.held = self.grid.typical
        self.typical = not self.names or bool(np.isfinite(self.predict({})[0]))
        if not self.typical:  # an empty cell, or medians that break a relation between the columns
            self.held = self.grid.nearest_row(self.shown)

    def __getitem__(self, name: str) -> PredictorAxis:
        predictor = self.grid[name]
        return PredictorAxis(**vars(predictor), shown=predictor.values.data[self.shown])

    def predict(self, varied: Varied) -> np.ndarray:
        """Predict at each of the varied values.

        The user did not choose these points, so one where the model has no value is a gap (NaN), not a complaint.
        """
        return predict_defined(self.fit, self.grid.frame(varied, self.held))

    def knots(self, name: str) -> np.ndarray:
        """Return where hinges bend, on the column's own scale even if the knot is in ``log(x)``."""
        return knots_along(self.grid, name, self.held)

    def steps(self, name: str, count: int) -> np.ndarray:
        """Return values of a column to draw at, with its knots among them so that corners are sharp."""
        grid, knots = self[name].grid(count), self.knots(name)
        return np.union1d(grid, knots) if knots.size else grid

    def notes(self, panels: Sequence[Sequence[str]]) -> list[str]:
        """Say where the other columns are held in panels that vary these, and what is left out."""
        varied = list(dict.fromkeys(name for panel in panels for name in panel))
        others = [name for name in self.names if not all(name in panel for panel in panels)]
        # No-break spaces keep each name on the line of its value.
        values = [f"{clipped(name, 24)}\xa0=\xa0{clipped(self._held_at(name))}" for name in others]
        if not self.typical:
            where = "the most typical row, as the model has no value at their medians and most frequent levels"
        else:
            kinds = {self[name].levelled for name in others}
            where = "their " + " and ".join(("medians", "most frequent levels")[kind] for kind in sorted(kinds))
        return [
            f"Other columns are held at {where}: {listing(values, 12 if len(panels) > 1 else 8)}." if others else "",
            *self.omissions(varied),
        ]

    def omissions(self, varied: Sequence[str]) -> list[str]:
        """Say which of some columns, of their levels and of the rows are left out."""
        unused = [clipped(name) for name in varied if name not in self.names]
        return [
            f"Not in the model: {listing(unused)}." if unused else "",
            *(self[name].note() for name in varied),
            f"The points are a random {self.shown.size:,} of the {self.fit.rows:,} rows."
            * (self.shown.size < self.fit.rows),
        ]

    def _held_at(self, name: str) -> str:
        return self[name].words(np.array([self.held[name]]))[0]
