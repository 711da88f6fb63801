"""The backward pass: drop one term at a time, working on the forward pass's triangle and not on the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from regformula.core.mars.costs import Costs, gcv
from regformula.core.mars.forward import Growth
from regformula.core.mars.problem import TIE


@dataclass(frozen=True)
class Path:
    """Nested models, indexed by their number of terms. ``coefficients`` has a row for each, the intercept first."""

    growth: Growth
    subsets: tuple[tuple[int, ...], ...]
    coefficients: np.ndarray
    rss: np.ndarray
    complexity: np.ndarray
    gcv: np.ndarray

    def predict(self, columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
        """Return each model's predictions, a row for each model."""
        basis = np.ones((len(self.subsets), rows))
        for values, term in zip(basis[1:], self.growth.terms, strict=True):
            for hinge in term:
                values *= hinge.values(columns)
        return self.growth.mean + self.coefficients @ basis


def prune(growth: Growth, costs: Costs, variable: np.ndarray, rows: int) -> Path:
    """Drop the term whose loss leaves the lowest GCV, until only the intercept remains."""
    size = len(growth.terms)
    shared = [costs.shared(term, variable) for term in growth.terms]
    parts = {part: charge for charges in shared for part, charge in charges.items()}
    uses = np.array([[part in charges for part in parts] for charges in shared], dtype=float).reshape(size, len(parts))
    charged, users = uses * list(parts.values()), uses.sum(axis=0)

    # Coefficient j is row j of R⁻¹ times the effects, and that row is the direction which only term j adds.
    # Dropping the term projects its direction out of the other rows, without ever forming (X'X)⁻¹.
    inverse = lapack.dtrtri(growth.R)[0]
    kept = np.arange(size)
    subsets: list[tuple[int, ...]] = []
    coefficients = np.zeros((size + 1, size + 1))
    rss, complexity = np.full(size + 1, growth.rss), np.ones(size + 1)
    complexity[size] = 1 + costs.term * size + sum(parts.values())
    for count in range(size, 0, -1):
        subsets.append(tuple(kept.tolist()))
        coefficients[count] = inverse @ growth.effects
        squares = np.einsum("ij,ij->i", inverse, inverse)[1:][kept]
        rss_without = rss[count] + coefficients[count, 1:][kept] ** 2 / squares
        complexity_without = complexity[count] - costs.term - (charged @ (users == 1))[kept]
        criterion = gcv(rss_without, complexity_without, rows)
        if criterion.min() == np.inf:
            criterion = rss_without
        last = count - 1 - first_lowest(criterion[::-1])
        term = kept[last]
        rss[count - 1], complexity[count - 1] = rss_without[last], complexity_without[last]
        direction = inverse[term + 1] / math.sqrt(squares[last])
        inverse -= (inverse @ direction)[:, None] * direction
        inverse[term + 1] = 0.0
        users -= uses[term]
        kept = kept[kept != term]
    path = ((), *reversed(subsets))
    return Path(growth, path, coefficients / growth.lengths, rss, complexity, gcv(rss, complexity, rows))


def first_lowest(criterion: np.ndarray) -> int:
    """Return the first position at which a criterion is at its lowest, to within rounding."""
    lowest = criterion.min()
    return int((criterion <= lowest * (1 + TIE)).argmax())
