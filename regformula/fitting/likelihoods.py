"""The log-likelihoods of a generalised linear model and of its null model, where they take more than its deviances."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError
from regformula.fitting.fit import Fit, Likelihoods
from regformula.fitting.glm import Likelihood
from regformula.fitting.model import Model


def with_likelihoods(model: Model) -> Fit:
    """Return the fit with both, if it has its rows. The null model estimates any parameter of the family afresh."""
    fit = model.fit
    if model.data is None:
        return fit
    null = fit.llnull
    if fit.family.parameters:
        rows = model.data.model_frame
        solver = Likelihood(rows if fit.design.formula.offsets else _by_response(rows), fit.family, "ml")
        with suppress(DataError):  # under a link of limited range, the null model may have no fit
            found = solver.solve([()] if fit.centered else [])
            null = found.family.log_likelihood(found.deviance, found.totals)
    return replace(fit, likelihoods=Likelihoods(fit.llf, null))


def _by_response(model_frame: ModelFrame) -> ModelFrame:
    """Return a row for each distinct response, with the weight of all that have it. A constant can tell no more."""

    def pooled(chunk: Chunk) -> Chunk:
        responses, places = np.unique(chunk.observed, return_inverse=True)
        return Chunk(responses.size, {}, responses, None, np.bincount(places, chunk.row_weights), [])

    return model_frame.holding(
        model_frame.reduce(pooled, lambda first, second: pooled(Chunk.joined([first, second])), 4)
    )
