"""What a model costs in effective parameters, and the generalised cross-validation that follows from it."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from regformula.core.mars.problem import Term


@dataclass(frozen=True)
class Costs:
    """The charge for each term, for each distinct knot and for each distinct pair of interacting variables.

    ``choice[k]`` is the charge for having picked k of the variables.
    """

    term: float
    knot: float
    pair: float
    choice: tuple[float, ...]


def growing_costs(penalty: float | None, variables: int) -> Costs:
    """Return the costs of the forward pass. A penalty gives Friedman's M + penalty (M - 1) / 2."""
    if penalty is not None:
        return Costs(term=1 + penalty / 2, knot=0.0, pair=0.0, choice=(0.0,) * (variables + 1))
    # The best of p useless variables gains about 2 ln p error variances, which is what a charge of ln p asks for.
    # Each variable that passes makes it likelier that others matter too, so the charge falls as they enter.
    charges = (max(0.0, math.log(variables / k**1.5)) for k in range(1, variables + 1))
    return Costs(term=1.0, knot=3.0, pair=6.0, choice=(0.0, *itertools.accumulate(charges)))


def pruning_costs(penalty: float | None, variables: int, rows: int) -> Costs:
    """Return the costs of pruning. Ours grow with log n, as BIC's do, so that large samples keep short formulas."""
    costs = growing_costs(penalty, variables)
    factor = max(1.0, math.log(rows) / math.log(200)) if penalty is None else 1.0
    return Costs(costs.term * factor, costs.knot * factor, costs.pair * factor, costs.choice)


def gcv(rss: float, complexity: float, rows: int) -> float:
    """Return RSS / (n (1 - C/n)²), which is infinite once the complexity C reaches n."""
    return rss * rows / (rows - complexity) ** 2 if complexity < rows else math.inf


class Bill:
    """The complexity of a model as terms come and go. Its terms share the charges for knots, pairs and variables."""

    def __init__(self, costs: Costs, variable: np.ndarray) -> None:
        self._costs, self._variable = costs, variable.tolist()
        self._charges: dict[Term, tuple[dict[Hashable, float], list[int]]] = {}
        self._users: Counter[Hashable] = Counter()
        self.variables = 0
        self.complexity = 1.0

    def add(self, term: Term) -> None:
        """Charge for a term."""
        variables = sorted(self._variable[hinge.column] for hinge in term)
        parts: dict[Hashable, float] = {("knot", one.column, one.knot): self._costs.knot for one in term if one.sign}
        parts |= dict.fromkeys(itertools.combinations(variables, 2), self._costs.pair)
        self._charges[term] = parts, variables
        self.complexity, self.variables = self._after(term, users=0, sign=1)
        self._users.update([*parts, *variables])

    def drop(self, term: Term) -> None:
        """Refund a term."""
        self.complexity, self.variables = self._after(term, users=1, sign=-1)
        parts, variables = self._charges[term]
        self._users.subtract([*parts, *variables])

    def without(self, term: Term) -> float:
        """Return what the complexity would be without one of the terms."""
        return self._after(term, users=1, sign=-1)[0]

    def _after(self, term: Term, users: int, sign: int) -> tuple[float, int]:
        """Return the complexity and the variables in use once a term, and its parts with so many users, come or go."""
        parts, variables = self._charges[term]
        change, used = self._costs.term, self.variables
        for part, charge in parts.items():
            if self._users[part] == users:
                change += charge
        for variable in variables:
            if self._users[variable] == users:
                used += sign
        return self.complexity + sign * change + self._costs.choice[used] - self._costs.choice[self.variables], used
