"""The log-likelihoods of a generalised linear model and of its null model, where they take more than its deviances."""

from contextlib import suppress
from dataclasses import replace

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
        solver = Likelihood(model.data.model_frame, fit.family, "ml")
        with suppress(DataError):  # under a link of limited range, the null model may have no fit
            found = solver.solve([()] if fit.centered else [])
            null = found.family.log_likelihood(found.deviance, found.totals)
    return replace(fit, likelihoods=Likelihoods(fit.llf, null))
