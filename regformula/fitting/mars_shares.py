"""Each candidate's share of what a MARS model would lose without it, found from the formula that was fitted."""

import numpy as np

from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.fitting.mars_columns import observation_counts
from regformula.fitting.searches import MarsSearch
from regformula.numerics import mars

_DIGITS = 9  # shares that agree to so many differ by rounding alone, and the pruning path ranks them


def find_shares(fit: Fit, search: MarsSearch, model_frame: ModelFrame) -> dict[str, float]:
    """Return the shares, the greatest first. They sum to 1, unless no variable matters at all."""
    chunk, candidates = model_frame.whole("importance()"), list(search.importance)
    nodes = list(fit.design.variables)
    problem = mars.Problem(
        columns=[chunk.values[node] for node in nodes],
        y=chunk.observed,
        weights=chunk.weights,
        variable=np.array([candidates.index(search.candidate_of[node]) for node in nodes], int),
        linear=np.ones(len(nodes), bool),
        offset=chunk.offset,
        family=fit.family,
        repeats=observation_counts(chunk, fit.family),
    )
    terms = [tuple(mars.Hinge(nodes.index(node), 0, 0.0) for node in term) for term in fit.design.formula.terms]
    coefficients = fit.solution.coefficients
    if fit.separation is not None:  # some are infinite
        coefficients = mars.fit_terms(problem, terms, ["firth"]).coefficients
    losses = mars.shuffling_losses(problem, terms, coefficients, fit.bounds)
    shares = dict.fromkeys(candidates, 0.0) | dict(
        zip(candidates, (losses / (losses.sum() or 1)).tolist(), strict=False)
    )
    return dict(sorted(shares.items(), key=lambda item: -round(item[1], _DIGITS)))
