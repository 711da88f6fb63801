"""The bounds of a MARS model, from the rows of its fit, which may be more than were searched."""

from dataclasses import replace

import numpy as np

from regformula.design.chunks import Chunk
from regformula.fitting.fit import Fit
from regformula.fitting.model import Training
from regformula.fitting.prediction import for_workers
from regformula.fitting.residuals import FittedRows
from regformula.numerics import mars
from regformula.numerics.bounds import Bounds


def find_bounds(fit: Fit, training: Training, searched: mars.Problem, settings: mars.Settings) -> Bounds | None:
    if settings.bounds != "auto":
        return settings.bounds
    if training.sample is None and fit.least_squares and fit.rows == len(searched.y):
        return mars.bounds_for(searched, settings, None)
    whole = (training.sample or training.model_frame).whole("mars")
    if whole.size < fit.rows:
        whole = _with_extremes(whole, fit, training)
    rows = replace(searched, y=whole.observed, weights=whole.weights, offset=whole.offset, repeats=whole.repeats)
    return mars.bounds_for(rows, settings, None if fit.least_squares else FittedRows(fit, whole).eta)


def _with_extremes(sample: Chunk, fit: Fit, training: Training) -> Chunk:
    """Return a sample that stands for all the rows: it has their weight, and those of them that are most extreme."""
    bare = for_workers(fit)

    def extremes(chunk: Chunk) -> Chunk:
        y, eta = chunk.observed, FittedRows(bare, chunk).eta
        offset = 0.0 if chunk.offset is None else chunk.offset
        before_offset = chunk.y if bare.least_squares else y * np.exp(-offset)
        finite_eta = np.where(np.isfinite(eta), eta - offset, np.nan)
        measures = np.ma.masked_invalid([y, before_offset, eta, finite_eta])
        return chunk.take(np.union1d(measures.argmin(axis=1), measures.argmax(axis=1)))

    found = training.model_frame.reduce(extremes, lambda a, b: extremes(Chunk.joined([a, b])), fit.design.working_width)
    rows = Chunk.joined([sample, found])
    return replace(rows, weights=rows.row_weights * (fit.rows / rows.size))
