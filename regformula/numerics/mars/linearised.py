"""Binary and count responses, brought to the weighted least-squares problem that the search can solve.

Its weights should be those of a good fit. So a first search, from a constant, serves only to supply them.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.numerics.families import LEAST_SQUARES
from regformula.numerics.mars.costs import Complexity, Costs
from regformula.numerics.mars.likelihood import fit_terms
from regformula.numerics.mars.problem import Hinge, HingeTerm, Problem
from regformula.numerics.working import Working

# A row whose mean is all but certain has a tiny weight and, if it surprises, a huge working response, which terms
# would chase. Adding this share of the mean weight to each keeps the scores, and damps such steps.
DAMPING = {"binomial": 0.3, "poisson": 0.01}


def linearised(problem: Problem, eta: np.ndarray) -> Problem:
    """Return the least-squares problem near a linear predictor, which includes any offset."""
    working = Working(problem.family, problem.y, eta, None)
    mean_weight = np.average(working.weights, weights=problem.weights)
    information = working.weights + DAMPING[problem.family.name] * mean_weight
    weights = information if problem.weights is None else information * problem.weights
    return replace(problem, y=eta + working.raw_resid / information, weights=weights, family=LEAST_SQUARES)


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
    dispersion = max(1.0, first / problem.observations)
    lowest = first + charge(terms)
    for column in bent:
        line = Hinge(column, 0, float(problem.columns[column].min()))
        changed = (tuple(sorted(line if hinge.column == column else hinge for hinge in term)) for term in terms)
        simpler = list(dict.fromkeys(changed))
        if (criterion := deviance(simpler) + charge(simpler)) < lowest:
            terms, lowest = simpler, criterion
    return terms


def fitted(terms: Sequence[HingeTerm], training: Problem, rows: Problem) -> np.ndarray:
    """Return the linear predictor, on some rows, of Firth's fit to the training rows."""
    return fit_terms(training, terms, ["firth"]).eta(rows)
