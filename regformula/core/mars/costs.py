"""What a model costs in effective parameters, and the generalised cross-validation that follows from it."""

import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from regformula.core.mars.problem import Term


@dataclass(frozen=True)
class Costs:
    """The charge for each term, and for each distinct knot, variable and pair of interacting variables."""

    term: float
    knot: float = 0.0
    variable: float = 0.0
    pair: float = 0.0

    def shared(self, term: Term, variable: np.ndarray) -> dict[Hashable, float]:
        """Return the parts of a term that a model pays for once, however many of its terms use them."""
        variables = sorted(int(variable[hinge.column]) for hinge in term)
        return {
            **{("knot", hinge.column, hinge.knot): self.knot for hinge in term if hinge.sign},
            **{("variable", one): self.variable for one in variables},
            **{("pair", *pair): self.pair for pair in itertools.combinations(variables, 2)},
        }


def growing_costs(penalty: float | None, variables: int = 1) -> Costs:
    """Return the costs of the forward pass. A penalty gives Friedman's M + penalty (M - 1) / 2."""
    return Costs(term=1.0, knot=2.0, variable=0.5, pair=6.0) if penalty is None else Costs(term=1 + penalty / 2)


def pruning_costs(penalty: float | None, rows: int, variables: int = 1) -> Costs:
    """Return the costs of pruning. Ours grow with log n, as BIC's do, so that large samples keep short formulas."""
    costs = growing_costs(penalty, variables)
    factor = max(1.0, math.log(rows) / math.log(200)) if penalty is None else 1.0
    return Costs(costs.term * factor, costs.knot * factor, costs.variable * factor, costs.pair * factor)


def gcv(rss: np.ndarray, complexity: np.ndarray, rows: int) -> np.ndarray:
    """Return RSS / (n (1 - C/n)²), which is infinite once the complexity C reaches n."""
    spare = rows - complexity
    return np.divide(rss * rows, spare * spare, out=np.full(len(rss), np.inf), where=spare > 0)
