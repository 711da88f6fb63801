"""The forward pass: from the intercept, add the term or mirrored pair of terms that gives the lowest GCV."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from regformula.core.mars.candidates import SPANNED, Candidates, Stack
from regformula.core.mars.costs import gcv, growing_costs
from regformula.core.mars.knots import Grid
from regformula.core.mars.problem import TIE, Problem, Settings, Term, Tick


@dataclass(frozen=True)
class Growth:
    """The terms of a forward pass, and their weighted least-squares problem reduced to a triangle.

    With the intercept first, the terms' columns are Q ``R`` diag(``lengths``), and ``effects`` is Q'(y - ``mean``).
    A linear factor is x - min here, even on its own.
    """

    terms: tuple[Term, ...]
    R: np.ndarray
    lengths: np.ndarray
    effects: np.ndarray
    mean: float
    rss: float
    stop_reason: str


def grow(problem: Problem, settings: Settings, tick: Tick = None) -> Growth:
    """Run the forward pass."""
    model = _Model(problem)
    if model.total == 0:
        return model.growth("the response is constant")
    rows = len(problem.y)
    max_terms = settings.max_terms or min(200, max(20, 2 * problem.variables)) + 1
    offers = _Offers(problem, settings, model)
    while True:
        if model.rss < 0.001:
            return model.growth("R² passed 0.999")
        if len(model.terms) >= max_terms:
            return model.growth(f"it reached the limit of {max_terms} term{'s' * (max_terms > 1)}")
        if offers.complexity >= 0.8 * rows:
            return model.growth("there were too few rows for more terms")
        if not offers.take_best(least_gain=min(0.001, 0.01 * model.rss), pairs=len(model.terms) + 2 <= max_terms):
            return model.growth("no further term improved the fit enough")
        if tick:
            tick()


class _Model:
    """The terms so far as an orthonormal basis. Rows carry √weight, and the total sum of squares is scaled to 1."""

    def __init__(self, problem: Problem) -> None:
        y = problem.y
        root = np.ones(len(y)) if problem.weights is None else np.sqrt(problem.weights)
        self.intercept = root / blas.dnrm2(root)
        # Taking off a value of y first leaves exact zeros for a constant, and loses nothing to a large offset.
        shifted = y - y[0]
        shift = float((self.intercept * self.intercept) @ shifted)
        residual = root * (shifted - shift)
        self.mean, self.total = float(y[0]) + shift, float(blas.dnrm2(residual))
        self.rss = 1.0
        self.vectors = Stack(len(y))  # the residual, then the basis
        self.vectors.append(residual / (self.total or 1.0))
        self.vectors.append(self.intercept)
        self.terms: list[Term] = [()]
        self.lengths, self.effects = [float(blas.dnrm2(root))], [0.0]
        self._triangle = [np.ones(1)]

    def add(self, term: Term, column: np.ndarray, length: float) -> bool:
        """Add a term whose values are ``length`` times a unit ``column``, unless the model spans it already."""
        basis = self.vectors.rows[1:]
        along = basis @ column
        rest = column - along @ basis
        again = basis @ rest  # one pass of Gram-Schmidt loses orthogonality; two do not
        rest -= again @ basis
        left = math.sqrt(rest @ rest)
        if left * left <= SPANNED:
            return False
        rest /= left
        self.vectors.append(rest)
        residual = self.vectors.rows[0]
        effect = float(rest @ residual)
        residual -= effect * rest
        self.rss = float(residual @ residual)
        self.terms.append(term)
        self.lengths.append(length)
        self.effects.append(effect)
        self._triangle.append(np.concatenate([along + again, [left]]))
        return True

    def growth(self, stop_reason: str) -> Growth:
        """Return the model in the response's units."""
        R = np.zeros((len(self.terms), len(self.terms)))
        for position, column in enumerate(self._triangle):
            R[: position + 1, position] = column
        # What an exact fit leaves is rounding. A floor keeps that from choosing among equally exact models.
        effects, rss = self.total * np.array(self.effects), max(self.rss, 1e-18) * self.total**2
        return Growth(tuple(self.terms[1:]), R, np.array(self.lengths), effects, self.mean, rss, stop_reason)


class _Offers:
    """The candidates with their prices: what each would add to the model's complexity."""

    def __init__(self, problem: Problem, settings: Settings, model: _Model) -> None:
        self.problem, self.degree, self.model = problem, settings.degree, model
        self.costs = costs = growing_costs(settings.penalty, problem.variables)
        self.grid = grid = Grid(problem, settings.max_knots)
        self.candidates = Candidates(grid, len(problem.y))
        self.complexity = 1.0
        self._paid: dict[Hashable, float] = {}

        variables = problem.variables
        self._may_interact = ~np.eye(variables, dtype=bool)
        if problem.may_interact is not None:
            self._may_interact &= problem.may_interact
        # These follow the columns of the table of gains: the slots, then the pairs.
        self._variable = problem.variable[np.concatenate([grid.column, grid.column[: grid.hinges]])]
        self._term_price = np.repeat([costs.term, 2 * costs.term], [len(grid.column), grid.hinges])
        self._price = self._term_price + costs.knot * np.concatenate([grid.sign != 0, np.ones(grid.hinges)])
        self._variable_price = np.full(variables, costs.variable)
        self._pair_price = np.full((variables, variables), costs.pair)

        self._parents: list[int] = []  # positions among the model's terms
        self._parent_variables = Stack(variables)
        # The table learns of new terms only when another step is asked for, so that the last step costs nothing.
        self._projected = 1
        self._waiting = [(0, model.intercept)]

    def take_best(self, least_gain: float, pairs: bool) -> bool:
        """Add to the model the candidate with the lowest GCV among those that gain enough, if there is one."""
        self._catch_up()
        gains = self.candidates.gains()
        best = self._best(gains if pairs else gains[:, : self.candidates.slots], least_gain)
        if best is None:
            return False
        parent, choice = best
        for slot in self.candidates.slots_of(parent, choice, gains):
            self._enter(parent, slot)
        return True

    def _catch_up(self) -> None:
        model, done = self.model, self._projected
        if done < len(model.terms):
            self.candidates.project_out(model.vectors.rows[1 + done :], model.effects[done:])
            self._projected = len(model.terms)
        for position, column in self._waiting:
            variables = [self.problem.variable[hinge.column] for hinge in model.terms[position]]
            partners = np.logical_and.reduce(self._may_interact[variables])
            if partners.any() or not variables:
                allowed = partners[self._variable[: self.candidates.slots]]
                self.candidates.add_parent(column, allowed, model.vectors.rows)
                self._parents.append(position)
                self._parent_variables.append(0.0)
                self._parent_variables.rows[-1, variables] = 1.0
        self._waiting.clear()

    def _best(self, gains: np.ndarray, least_gain: float) -> tuple[int, int] | None:
        """Return the row and column of the gain that leaves the lowest GCV."""
        rows, rss, costs = len(self.problem.y), self.model.rss, self.costs
        # Price only those that, at the lowest price, could beat the largest gain at the highest.
        spare = rows - self.complexity
        dearest = 2 * costs.term + costs.knot + costs.variable + (self.degree - 1) * costs.pair
        least = least_gain
        if spare > dearest:
            least = max(least, rss - (rss - gains.max(initial=0.0) + TIE * rss) * (spare / (spare - dearest)) ** 2)
        shortlist = (gains >= least).ravel().nonzero()[0]
        if not len(shortlist):
            return None
        parent, choice = np.divmod(shortlist, gains.shape[1])
        joining = self._parent_variables.rows @ self._pair_price + self._variable_price
        price = self._price[choice] + joining[parent, self._variable[choice]]
        criterion = gcv(rss - gains[parent, choice], self.complexity + price, rows)
        lowest = criterion.min()
        first = (criterion <= lowest + TIE * rss / rows).argmax()
        return (int(parent[first]), int(choice[first])) if lowest < np.inf else None

    def _enter(self, parent: int, slot: int) -> None:
        model, grid = self.model, self.grid
        self.candidates.bar(parent, slot)
        hinge, position = grid.hinge(slot), self._parents[parent]
        term = (*model.terms[position], hinge)
        column = hinge.values(self.problem.columns)
        column *= self.candidates.parents.rows[parent]
        length = float(blas.dnrm2(column))
        column /= length or 1.0
        if not model.add(term, column, length * model.lengths[position]):
            return
        if len(term) < self.degree:
            self._waiting.append((len(model.terms) - 1, column))

        self._paid |= self.costs.shared(term, self.problem.variable)
        self.complexity = 1 + self.costs.term * (len(model.terms) - 1) + sum(self._paid.values())
        variable = self._variable[slot]
        self._variable_price[variable] = 0.0
        for other in term:
            partner = self.problem.variable[other.column]
            self._pair_price[variable, partner] = self._pair_price[partner, variable] = 0.0
        if hinge.sign:
            for start in (0, grid.hinges, self.candidates.slots):
                self._price[start + slot % grid.hinges] = self._term_price[start + slot % grid.hinges]
