"""Outcomes, counts and amounts, brought to the weighted least-squares problem that the search can solve.

Its weights should be those of a good fit. So a first search, from a constant, serves only to supply them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.families import LEAST_SQUARES, Family
from regformula.numerics.mars.costs import Complexity, Costs
from regformula.numerics.mars.likelihood import TermFit, fit_terms
from regformula.numerics.mars.problem import Hinge, HingeTerm, Problem
from regformula.numerics.working import Working

# A row whose mean is all but certain has a tiny weight and, if it surprises, a huge working response, which terms
# would chase. Adding this share of the mean weight to each keeps the scores, and damps such steps.
_DAMPING_OF_SHARES, _DAMPING = 0.3, 0.01


def linearised(problem: Problem, eta: np.ndarray) -> Problem:
    """Return the least-squares problem near a linear predictor, which includes any offset."""
    working = Working(problem.family, problem.y, eta, None)
    mean_weight = np.average(working.weights, weights=problem.weights)
    damping = _DAMPING_OF_SHARES if problem.family.support == "successes" else _DAMPING
    information = working.weights + damping * mean_weight
    weights = information if problem.weights is None else information * problem.weights
    y = eta + working.resid * (working.weights / information)
    return replace(problem, y=y, weights=weights, family=LEAST_SQUARES, rarity=_rarity(problem))


def _rarity(problem: Problem) -> float:
    """Return one over the share, by weight, of responses that are not zero, or of the rarer of two outcomes."""
    weights = problem.row_weights
    events = weights @ (problem.y > 0)
    if problem.family.support == "successes":
        events = min(events, weights @ (problem.y < 1))
    return float(weights.sum() / events) if events else 1.0


def first_guess(problem: Problem) -> np.ndarray:
    """Return the linear predictor that the first search starts from: a constant, or each positive amount's own.

    Such amounts can span so many powers of ten that, seen from a constant, all but the largest would be alike.
    """
    if problem.family.support == "positive":
        return problem.family.link.apply(problem.y)
    return _finite_fit((), problem).eta(problem)


def least_dispersion(family: Family) -> float:
    """Near separation the working residuals are small, but a variance that the family fixes is no less for that."""
    return 0.0 if family.estimates_dispersion else 1.0


def straightened(problem: Problem, terms: Sequence[HingeTerm], costs: Costs) -> TermFit:
    """Fit some terms, with a line in place of a column's hinges wherever that lowers the penalised deviance.

    Least squares on zeros and ones takes the curve of the link for bends, which the second search would inherit.
    """

    def deviance(fit: TermFit) -> float:
        return float(Working(problem.family, problem.y, fit.eta(problem), problem.weights).deviances.sum())

    def charge(fit: TermFit) -> float:
        return 2 * dispersion * Complexity.of(fit.terms, costs, problem.variable).total

    best = _finite_fit(terms, problem)
    bent = dict.fromkeys(hinge.column for term in terms for hinge in term if hinge.sign)
    if not bent:
        return best
    first = deviance(best)
    dispersion = max(least_dispersion(problem.family), first / problem.observations)
    lowest = first + charge(best)
    for column in bent:
        line = Hinge(column, 0, float(problem.columns[column].min()))
        changed = (tuple(sorted(line if hinge.column == column else hinge for hinge in term)) for term in best.terms)
        simpler = _finite_fit(list(dict.fromkeys(changed)), problem)
        if (criterion := deviance(simpler) + charge(simpler)) < lowest:
            best, lowest = simpler, criterion
    return best


def _finite_fit(terms: Sequence[HingeTerm], problem: Problem) -> TermFit:
    """Return a fit that cannot be separated: Firth's, or for amounts one with each zero raised a little."""
    if not problem.family.estimates_dispersion:
        return fit_terms(problem, terms, ["firth"])
    slight = (problem.mean(problem.y) or 1.0) / problem.observations  # Firth's penalty would depend on the units
    return fit_terms(replace(problem, y=np.where(problem.y > 0, problem.y, slight)), terms, ["ml"])
