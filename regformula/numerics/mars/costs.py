"""What a model costs in effective parameters, and the generalised cross-validation that follows from it."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import blas

from regformula.numerics.mars.knots import min_rows
from regformula.numerics.mars.problem import Hinge, HingeTerm, Problem, Settings

# Terms are priced many at once, from an array of codes: the column, the sign and the knot's number, by factor and term.
ABSENT = -1  # the knot of a linear factor, and the column and knot of those that pad a short term
MIRRORED = 2  # the sign of two hinges that enter together, as two terms
NEW_KNOT = 0  # the number of any knot that no term has used

_TERMS = np.array([1, 1, 2, 1])  # that a last factor of each sign stands for

LEVERAGE_ROWS = 5000  # among more, one row is too slight to be worth a pass over them all


@dataclass(frozen=True)
class Costs:
    """The charge for each term, for each distinct knot and for each distinct pair of interacting variables.

    ``choice[k]`` is the charge for having picked k of the variables. ``tail[column, sign]`` is the charge for each
    use of such a factor in a product. ``levels[variable]`` is the number of levels that one of its own is picked from.
    Pruning multiplies the first three by ``strictness``.
    """

    term: float
    knot: float
    pair: float
    choice: np.ndarray
    tail: np.ndarray
    levels: np.ndarray
    strictness: float
    leverage: bool  # whether pruning charges for errors that fall on rows of high leverage
    noise: bool  # whether a product is judged against the noise on its own rows

    def total(self, terms: Any, surcharges: Any, knots: Any, pairs: Any, variables: Any) -> Any:
        """Return the complexity of a model with these counts and charges for tails and levels, or of many models."""
        return 1 + self.term * terms + surcharges + self.knot * knots + self.pair * pairs + self.choice[variables]

    def for_pruning(self) -> "Costs":
        """Return the costs that choose the final model."""
        factor = self.strictness
        return replace(self, term=self.term * factor, knot=self.knot * factor, pair=self.pair * factor)


def set_costs(problem: Problem, settings: Settings) -> Costs:
    """Return the costs of the forward pass. A penalty gives Friedman's M + penalty (M - 1) / 2."""
    variables, tail = problem.variables, np.zeros((len(problem.columns) + 1, 4))  # the last row is ABSENT
    if settings.penalty is not None:
        term, none = 1 + settings.penalty / 2, np.zeros(variables + 1)
        return Costs(term, 0.0, 0.0, choice=none, tail=tail, levels=none, strictness=1.0, leverage=False, noise=False)

    # The best of p useless variables gains about 2 ln p error variances, which is what a charge of ln p asks for.
    # Each variable that passes makes it likelier that others matter too, so the charge falls as they enter.
    choice = np.cumsum([0.0, *(max(0.0, math.log(variables / k**1.5)) for k in range(1, variables + 1))])
    # Where one row dominates a column's tail, a new row may lie far beyond it, and a product multiplies that reach.
    if settings.degree > 1:
        for charges, x in zip(tail, problem.columns, strict=False):
            high, low = _extreme_leverages(x, problem)
            charges[:] = 10 * (high + low), 10 * high, 5 * (high + low), 10 * low  # for the signs 0, 1, MIRRORED, -1
    # Like BIC's, the costs grow with log n, so that large samples keep short formulas.
    strictness = max(1.0, math.log(problem.observations) / math.log(200))
    return Costs(
        term=1.0,
        knot=_knot_charge(problem),
        pair=6.0,
        choice=choice,
        tail=tail,
        levels=_level_counts(problem),
        strictness=strictness,
        leverage=problem.observations <= LEVERAGE_ROWS,
        noise=not problem.family.weights_count,  # the weights of outcomes and counts already follow their noise
    )


def _knot_charge(problem: Problem) -> float:
    """Where one of two outcomes is seen few times, a bend mostly singles out a run of the same outcome."""
    if problem.family.support != "successes":
        return 3.0
    successes = problem.total(problem.y)
    rarer = min(successes, problem.observations - successes)
    return 3.0 + 150 / max(rarer, 30)


def _level_counts(problem: Problem) -> np.ndarray:
    """Return, for each factor of three levels or more, how many have enough rows for a term; 0 for other variables."""
    counts, least = np.zeros(problem.variables + 1), min_rows(problem.observations)  # the last is ABSENT
    for column in np.flatnonzero(problem.is_level).tolist():
        if problem.total(problem.columns[column]) >= least:
            counts[problem.variable[column]] += 1
    return counts


def _level_charge(levels: Any, place: Any) -> Any:
    """Return the charge for the first, second, ... level of a factor to be used. It falls as a variable's does."""
    return np.log(np.maximum(levels / np.maximum(place, 1) ** 2, 1.0))


def _extreme_leverages(x: np.ndarray, problem: Problem) -> tuple[float, float]:
    """Return the shares of a column's sum of squares about its mean that its largest and its smallest value hold."""
    centred = x - x[0]
    centred -= problem.mean(centred)
    length = blas.dnrm2(centred if problem.repeats is None else centred * np.sqrt(problem.repeats)) or 1.0
    return (centred.max() / length) ** 2, (centred.min() / length) ** 2


def gcv(rss: float, complexity: float, rows: int) -> float:
    """Return RSS / (n (1 - C/n)²), which is infinite once the complexity C reaches n."""
    return rss * rows / (rows - complexity) ** 2 if complexity < rows else math.inf


class _Users:
    """How many terms use each of some shared parts, and how many of the parts are in use."""

    def __init__(self, *shape: int) -> None:
        self.of = np.zeros(shape)
        self.of[ABSENT] = self.of[..., ABSENT] = np.inf  # so that it never comes into use, or leaves it
        self.in_use = 0

    def count(self, part: int | tuple[int, int], change: int) -> None:
        """Count one user more, or one fewer."""
        before = self.of.item(part)
        self.of[part] = before + change
        self.in_use += (before + change > 0) - (before > 0)

    def decides(self, parts: Any, change: int) -> np.ndarray:
        """Mark the parts that one user more would bring into use, or one fewer would take out of it."""
        return self.of[parts] == (1.0 if change < 0 else 0.0)


class Complexity:
    """The effective parameters of a model as terms come and go.

    Terms share the charges for knots, pairs, variables and levels.
    """

    def __init__(self, costs: Costs, variable: np.ndarray, max_knots: int) -> None:
        self._costs, self._variable = costs, np.append(variable, ABSENT)
        self._knot_numbers: dict[tuple[int, float, tuple[int, ...]], int] = {}
        self._terms, self._surcharges = 0, 0.0
        size = len(costs.choice)
        self._knots, self._pairs, self._variables = _Users(max_knots + 2), _Users(size, size), _Users(size)
        self._has_levels = bool(costs.levels.any())
        self._levels, self._levels_in_use = _Users(len(self._variable)), np.zeros(size)  # by column, and by variable

    @classmethod
    def of(cls, terms: Sequence[HingeTerm], costs: Costs, variable: np.ndarray) -> "Complexity":
        """Return the complexity of some terms and the intercept."""
        model = cls(costs, variable, sum(map(len, terms)))
        for term in terms:
            model.count(term, +1)
        return model

    @property
    def total(self) -> float:
        """The complexity of the model as it stands."""
        shared = self._knots.in_use, self._pairs.in_use // 2, self._variables.in_use
        return float(self._costs.total(self._terms, self._surcharges, *shared))

    def knot_number(self, hinge: Hinge) -> int:
        """Return the number of a factor's knot, giving it one if it has none. A group of levels counts as a knot."""
        if not (hinge.sign or hinge.group):
            return ABSENT
        key = hinge.column, hinge.knot, hinge.group
        return self._knot_numbers.setdefault(key, NEW_KNOT + 1 + len(self._knot_numbers))

    def codes(self, term: HingeTerm, factors: int) -> list[tuple[int, int, int]]:
        """Return the code of each factor of a term, after enough padding to make so many."""
        padding = [(ABSENT, 0, ABSENT)] * (factors - len(term))
        return padding + [(hinge.column, hinge.sign, self.knot_number(hinge)) for hinge in term]

    def count(self, term: HingeTerm, change: int) -> None:
        """Take a term into the model (+1) or out of it (-1)."""
        variables = [self._variable.item(hinge.column) for hinge in term]
        self._terms += change
        for hinge, variable in zip(term, variables, strict=True):
            if len(term) > 1:
                self._surcharges += change * self._costs.tail.item(hinge.column, hinge.sign)
            if self._costs.levels.item(variable) and not hinge.group:
                self._count_level(hinge.column, variable, change)
            self._knots.count(self.knot_number(hinge), change)
            self._variables.count(variable, change)
        for pair in itertools.permutations(variables, 2):  # each pair counts in both orders
            self._pairs.count(pair, change)

    def _count_level(self, column: int, variable: int, change: int) -> None:
        if self._levels.decides(column, change):
            self._surcharges += change * self._last_level_charge(variable, change)
            self._levels_in_use[variable] += change
        self._levels.count(column, change)

    def _last_level_charge(self, variable: Any, change: int) -> Any:
        """Return the charge for the level of a variable that would come into use (+1) or go out of it (-1)."""
        return _level_charge(self._costs.levels[variable], self._levels_in_use[variable] + max(change, 0))

    def totals_after(self, codes: np.ndarray, change: int) -> np.ndarray:
        """Return the complexity once each of many terms, on its own, has come in (+1) or gone out (-1)."""
        column, sign, knot = codes
        variable = self._variable[column]
        terms, surcharges, pairs = _TERMS[sign[-1]] * change, self._surcharges, self._pairs.in_use // 2
        if len(column) > 1:
            in_product = column[-2] != ABSENT
            surcharges = surcharges + terms * in_product * np.add.reduce(self._costs.tail[column, sign])
            for first, second in itertools.combinations(variable, 2):
                pairs = pairs + change * self._pairs.decides((first, second), change)
        if self._has_levels:
            decided = (knot == ABSENT) & self._levels.decides(column, change)  # a group has a knot's number
            charges = np.where(decided, self._last_level_charge(variable, change), 0.0)
            surcharges = surcharges + change * np.add.reduce(charges)
        knots = self._knots.in_use + change * np.add.reduce(self._knots.decides(knot, change))
        variables = self._variables.in_use + change * np.add.reduce(self._variables.decides(variable, change))
        return self._costs.total(self._terms + terms, surcharges, knots, pairs, variables)
