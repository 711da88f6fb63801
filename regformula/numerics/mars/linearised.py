"""Outcomes, counts and amounts, brought to the weighted least-squares problem that the search can solve.

Its weights should be those of a good fit. So a first search, from a constant, serves only to supply them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.families import LEAST_SQUARES, Family
from regformula.numerics.mars.costs import Complexity, Costs
from regformula.numerics.mars.likelihood import fit_terms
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
    return replace(problem, y=y, weights=weights, family=LEAST_SQUARES)


def first_guess(problem: Problem) -> np.ndarray:
    """Return the linear predictor that the first search starts from: a constant, or each positive amount's own.

    Such amounts can span so many powers of ten that, seen from a constant, all but the largest would be alike.
    """
    if problem.family.support == "positive":
        return problem.family.link.apply(problem.y)
    return fitted((), problem, problem)


def least_dispersion(family: Family) -> float:
    """Near separation the working residuals are small, but a variance that the family fixes is no less for that."""
    return 0.0 if family.estimates_dispersion else 1.0


def straightened(problem: Problem, terms: Sequence[HingeTerm], costs: Costs) -> Sequence[HingeTerm]:
    """Replace each column's hinges by a line wherever that lowers the penalised deviance.

    Least squares on zeros and ones takes the curve of the link for bends, which the second search would inherit.
    """

    def deviance(model: Sequence[HingeTerm]) -> float:
        return float(
            Working(problem.family, problem.y, fitted(model, problem, problem), problem.weights).deviances.sum()
        )

    def charge(model: Sequence[HingeTerm]) -> float:
        return 2 * dispersion * Complexity.of(model, costs, problem.variable).total

    bent = dict.fromkeys(hinge.column for term in terms for hinge in term if hinge.sign)
    if not bent:
        return terms
    first = deviance(terms)
    dispersion = max(least_dispersion(problem.family), first / problem.observations)
    lowest = first + charge(terms)
    for column in bent:
        line = Hinge(column, 0, float(problem.columns[column].min()))
        changed = (tuple(sorted(line if hinge.column == column else hinge for hinge in term)) for term in terms)
        simpler = list(dict.fromkeys(changed))
        if (criterion := deviance(simpler) + charge(simpler)) < lowest:
            terms, lowest = simpler, criterion
    return terms


def fitted(terms: Sequence[HingeTerm], training: Problem, rows: Problem) -> np.ndarray:
    """Return the linear predictor, on some rows, of a fit to the training rows that is sure to be finite."""
    if not training.family.estimates_dispersion:
        return fit_terms(training, terms, ["firth"]).eta(rows)
    # Firth's penalty would depend on the amounts' units. A zero is raised a little instead.
    slight = (training.mean(training.y) or 1.0) / training.observations
    raised = replace(training, y=np.where(training.y > 0, training.y, slight))
    return fit_terms(raised, terms, ["ml"]).eta(rows)
