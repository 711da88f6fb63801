"""The forward pass: from the intercept, add the term or mirrored pair of terms that gives the lowest GCV."""

from dataclasses import replace

import numpy as np
from scipy.linalg import blas

from regformula.errors import counted
from regformula.numerics.mars.basis import Basis, ForwardPass
from regformula.numerics.mars.candidates import Candidates, Parent
from regformula.numerics.mars.costs import ABSENT, MIRRORED, NEW_KNOT, Complexity, Costs, gcv
from regformula.numerics.mars.groups import LevelGroups
from regformula.numerics.mars.knot_grid import KnotGrid
from regformula.numerics.mars.knots import TAIL_SHARE, knot_ranks, min_rows, ranks_between, rests_on_enough
from regformula.numerics.mars.noise import ParentNoise
from regformula.numerics.mars.problem import TIE, Hinge, HingeTerm, OnStep, Problem, Settings

# Two variables can matter together and neither alone. So until it has found a product, a search that allows them
# takes this many steps that gain too little, in case one opens the way to a step that gains enough.
LOOK_AHEAD = 3
PATIENCE = 3  # pruning by GCV seldom keeps a term that came after so many steps that did not lower it
MOST_TERMS = 200  # besides the intercept, unless more are asked for
MAX_PARENTS = 32  # bounds the time and memory of a step in a large model, in the manner of Friedman's fast MARS
# A knot is refined when the next on the grid would raise the RSS by this share, and by this many error variances.
SHARP_SHARE, SHARP_VARIANCES = 0.02, 20
# Beneath this R², the share that a step must gain shrinks, but to no less than this many error variances.
LOW_RSQUARED, CLEAR_STEP = 0.1, 20


def grow(problem: Problem, settings: Settings, costs: Costs, on_step: OnStep = None, fewest: int = 1) -> ForwardPass:
    """Run the forward pass. It goes on to the ``fewest`` terms, with the intercept, however little they gain."""
    basis = Basis(problem)
    if basis.total == 0:
        return basis.forward_pass(1, "the response is constant")
    usual_limit, limit = _term_limits(problem, settings)
    forced_limit = settings.max_terms or max(limit, fewest + 1)
    stepper = _Stepper(problem, settings, costs, basis, forced_limit)
    size, reason = _step_while_worthwhile(stepper, settings, usual_limit, limit, on_step)
    while size < fewest and (size < len(basis.terms) or stepper.step(room=forced_limit - size)):
        size, reason = len(basis.terms), "it had as many as n_terms needs"
    return basis.forward_pass(size, reason)


def _step_while_worthwhile(
    stepper: "_Stepper", settings: Settings, max_terms: int, raised_limit: int, on_step: OnStep
) -> tuple[int, str]:
    """Return the number of terms up to the last step that gained enough, and the reason for stopping."""
    basis, observations = stepper.basis, stepper.problem.observations
    size, weak_steps = len(basis.terms), 0  # the weak steps are those since that one
    lowest, idle_steps = gcv(basis.rss, stepper.complexity.total, observations), 0  # the best GCV, and the steps since
    seeking_product = settings.degree > 1  # until one has lowered GCV
    while True:
        before = basis.rss
        if size >= max_terms and not idle_steps:
            max_terms = raised_limit
        if size >= max_terms:
            return size, f"it reached the limit of {counted(max_terms, 'term')}"
        if before < 0.001 and not weak_steps:
            return size, "R-squared passed 0.999"
        if stepper.complexity.total >= 0.8 * observations:
            return size, "there were too few rows for more terms"
        if not stepper.step(room=max_terms - len(basis.terms)):
            break
        if on_step:
            on_step()
        criterion = gcv(basis.rss, stepper.complexity.total, observations)
        if criterion < lowest:
            lowest, idle_steps = criterion, 0
            seeking_product &= all(len(term) < 2 for term in basis.terms)
        else:
            idle_steps += 1
        if before - basis.rss >= _least_gain(before, observations):
            size, weak_steps = len(basis.terms), 0
        else:
            weak_steps += 1
            if settings.degree == 1 or weak_steps > LOOK_AHEAD or any(len(term) > 1 for term in basis.terms):
                break
        if settings.prune == "gcv" and idle_steps >= PATIENCE and not (weak_steps or seeking_product):
            break
    return size, "no further term improved the fit enough"


def _term_limits(problem: Problem, settings: Settings) -> tuple[int, int]:
    """Return the most terms with the intercept, and the most if GCV is still falling when there are so many."""
    if settings.max_terms:
        return settings.max_terms, settings.max_terms
    usual, fixed = max(30, 2 * len(problem.columns)), 1 + len(problem.controls.kept)
    return min(usual, MOST_TERMS) + fixed, min(2 * usual, MOST_TERMS) + fixed


def _least_gain(rss: float, observations: int) -> float:
    """Return the share of the total sum of squares that a step must gain, when the share ``rss`` is left.

    A thousandth is too much to ask where little is left, or where little can be explained, as of rare events.
    """
    shrunk = 0.001 * ((1 - rss) / LOW_RSQUARED) ** 2
    return min(0.001, 0.01 * rss, max(shrunk, CLEAR_STEP * rss / observations))


class _Stepper:
    """Takes the steps of a forward pass, keeping the table of candidates up to date with the model."""

    def __init__(self, problem: Problem, settings: Settings, costs: Costs, basis: Basis, max_terms: int) -> None:
        self.problem, self.basis, self.max_knots = problem, basis, settings.max_knots
        ranks = knot_ranks(problem.observations, max(1, problem.variables), settings.max_knots)
        self.grid = grid = KnotGrid(problem, ranks)
        self.degree = max(1, min(settings.degree, problem.variables))
        most_knots = min(max_terms, len(problem.y)) + sum(map(len, problem.controls.kept))
        self.complexity = Complexity(costs, problem.variable, most_knots)
        self.candidates = Candidates(grid, len(problem.y), MAX_PARENTS if self.degree > 1 else 1)
        self.groups = LevelGroups(problem, self.candidates)
        self.noise = ParentNoise(problem, MAX_PARENTS) if costs.noise and self.degree > 1 else None

        self._slot_variable = problem.variable[grid.column]
        self._is_level = problem.is_level.tolist()
        self._apart = np.eye(problem.variables, dtype=bool)
        if problem.may_interact is not None:
            self._apart |= ~problem.may_interact

        # The codes by which candidates are priced: for the rows of the table of gains, and for its columns.
        self._parent_codes = np.empty((3, self.degree - 1, MAX_PARENTS), dtype=np.intp)
        self._padding = self.degree - 1  # the factors that no parent has filled
        column = np.concatenate([grid.column, grid.column[: grid.hinges], self.groups.column])
        sign = np.concatenate([grid.sign, np.full(grid.hinges, MIRRORED), np.zeros_like(self.groups.column)])
        knot = np.full(len(column), NEW_KNOT)
        knot[2 * grid.hinges : self.candidates.slots] = ABSENT
        self._choice_codes = np.array([column, sign, knot])[:, None]
        # A run of choices that differ in their knot alone has one price, but for the knots that are paid for.
        self._run_starts = np.flatnonzero(np.diff(self._choice_codes[:, 0], prepend=ABSENT).any(axis=0))
        self._run_lengths = np.diff(self._run_starts, append=len(column))
        self._knot_paid = np.zeros(len(column), dtype=bool)

        self._parents: dict[int, int] = {}  # for each row of the table, a position among the model's terms
        self._gains = np.empty((0, 0))
        # The table learns of new terms only when another step is asked for, so that the last step costs nothing.
        self._projected = 1
        self._waiting = [(0, basis.intercept)]
        if problem.controls.kept:
            self._catch_up()  # the intercept becomes a parent on its own
        for term in problem.controls.kept:
            self._enter_kept(term)

    def _enter_kept(self, term: HingeTerm) -> None:
        """Add a term that must stay. The first few that are never negative become parents, as found ones would."""
        column = self.basis.add_whole(term)
        if column is None:
            return
        self.complexity.count(term, +1)
        if len(term) < self.degree and column.min() >= 0 and len(self._waiting) < MAX_PARENTS // 2:
            self._waiting.append((len(self.basis.terms) - 1, column))

    def step(self, room: int) -> bool:
        """Add to the model the candidate of at most ``room`` terms with the lowest GCV, if there is one."""
        size = len(self.basis.terms)
        while room and len(self.basis.terms) == size:  # the basis may refuse a term
            self._catch_up()
            gains = self._gains = self._table(room)
            best = self._lowest_gcv(gains, *self._shortlist(gains))
            if best is None:
                break
            self._take(*best, gains)
        if size < len(self.basis.terms) < size + room:
            self._open_other_levels(self.basis.terms[-1])
        return len(self.basis.terms) > size

    def _open_other_levels(self, term: HingeTerm) -> None:
        """After a group times a column that has no term of its own, add the column, to be the parent of any levels.

        A term holds a variable once, so the product itself can never be narrowed to the levels that need it.
        """
        column = term[-1].column
        if len(term) == 2 and term[0].group and not term[-1].group:
            lone = [other[0].column for other in self.basis.terms if len(other) == 1]
            if column not in lone:
                self._enter(0, Hinge(column, 0, float(self.problem.columns[column].min())))

    def _table(self, room: int) -> np.ndarray:
        """Return the gain of each parent with each choice: the slots, the mirrored pairs, and the groups of levels."""
        gains = self.candidates.gains(self.basis.rss)
        if room == 1:
            gains[:, self.candidates.slots :] = 0.0
        if not self.groups.column.size:
            return gains
        return np.concatenate([gains, self.groups.gains(self.basis.vectors.rows[0])], axis=1)

    def _take(self, parent: int, choice: int, gains: np.ndarray) -> None:
        """Enter a choice, and see that it is not offered again."""
        grid = self.grid
        if (split := choice - self.candidates.slots - grid.hinges) >= 0:
            if not self._enter(parent, self.groups.hinge(parent, split)):
                self.groups.bar(parent, split)
            return
        knot = self._refined_knot(parent, choice, gains)
        for slot in self.candidates.slots_of(parent, choice, gains):
            self.candidates.bar(parent, slot)
            hinge = grid.hinge(slot)
            if knot is not None:
                self._enter(parent, hinge._replace(knot=knot))
            elif self._enter(parent, hinge) and hinge.sign:
                sharing = [start + slot % grid.hinges for start in (0, grid.hinges, self.candidates.slots)]
                self._choice_codes[2, 0, sharing] = self.complexity.knot_number(hinge)
                self._knot_paid[sharing] = True

    def _catch_up(self) -> None:
        """Correct the table for the terms that have entered, and make parents of them."""
        basis, done = self.basis, self._projected
        if done < len(basis.terms):
            self.candidates.project_out(basis.vectors.rows[1 + done :], basis.effects[done:])
            self._projected = len(basis.terms)
        new = []
        for position, values in self._waiting:
            term = basis.terms[position]
            barred = self._barred_slots(term)
            if not term or not barred.all():
                row = self._free_row()
                new.append(Parent(row, position, values, barred))
                self._parents[row] = position
                if self.noise:
                    self.noise.set_parent(row, values)
                self._parent_codes.T[row].flat = self.complexity.codes(term, self.degree - 1)
                self._padding = min(self._padding, self.degree - 1 - len(term))
        if new:
            self.candidates.set_parents(new, basis)
        self._waiting.clear()

    def _barred_slots(self, term: HingeTerm) -> np.ndarray:
        """Mark the slots whose variable is in a term already, or may not share a product with one that is."""
        barred = np.zeros(self.problem.variables, dtype=bool)
        for hinge in term:
            barred |= self._apart[self.problem.variable[hinge.column]]
        return barred[self._slot_variable]

    def _free_row(self) -> int:
        """Return the row for a new parent: the next, or that of the parent which offered least at the last step."""
        if len(self._parents) < MAX_PARENTS:
            return len(self._parents)
        known = self._gains[1:].max(axis=1, initial=0.0)
        row = 1 + int((known <= known.min() + TIE * self.basis.rss).argmax())
        self._gains[row] = np.inf  # its new parent has yet to be tried
        return row

    def _shortlist(self, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and columns of the gains worth pricing: those that no other at the same price beats."""
        rounding = TIE * self.basis.rss
        highest = np.maximum.reduceat(gains, self._run_starts, axis=1)
        needed = np.maximum(highest - rounding, rounding).repeat(self._run_lengths, axis=1)
        needed[:, self._knot_paid] = rounding
        return np.divmod((gains >= needed).ravel().nonzero()[0], gains.shape[1])

    def _lowest_gcv(self, gains: np.ndarray, parents: np.ndarray, choices: np.ndarray) -> tuple[int, int] | None:
        """Return the row and column of the first of these candidates to leave the lowest GCV."""
        rows, rss = self.grid.observations, self.basis.rss
        parent_codes = self._parent_codes[:, self._padding :].take(parents, axis=2)
        codes = np.concatenate([parent_codes, self._choice_codes.take(choices, axis=2)], axis=1)
        residual_df = rows - self.complexity.totals_after(codes, +1)
        affordable = (residual_df > 0).nonzero()[0]
        if not len(affordable):
            return None
        falls = gains[parents, choices]
        if self.noise and len(gains) > 1:
            falls = self.noise.discounted(
                falls, parents, self.candidates.parents[: len(gains)], self.basis.vectors.rows[0]
            )
        rss_after = np.maximum(rss - falls, TIE * rss)
        criterion = rss_after[affordable] / residual_df[affordable] ** 2  # GCV / n
        rounding = TIE * rss / (rows - self.complexity.total) ** 2
        first = affordable[(criterion <= criterion.min() + rounding).argmax()]
        return int(parents[first]), int(choices[first])

    def _refined_knot(self, parent: int, choice: int, gains: np.ndarray) -> float | None:
        """Return the best knot between a choice's neighbours on the grid, if the data can tell them well apart."""
        grid, gain = self.grid, gains.item(parent, choice)
        column, sign, _ = self._choice_codes[:, 0, choice].tolist()
        if not sign or self.max_knots < TAIL_SHARE:
            return None
        neighbours = [near for near in gains[parent, [choice - 1, choice + 1]].tolist() if near > 0]
        clear = (self.basis.rss - gain) * max(SHARP_SHARE, SHARP_VARIANCES / grid.observations)
        if gain - min(neighbours, default=0.0) <= clear:
            return None
        node = choice - self.candidates.slots if sign == MIRRORED else choice
        x = self.problem.columns[column]
        ranks = ranks_between(x, grid.knot[node - 1], grid.knot[node + 1], self.max_knots, self.problem.repeats)
        variable = np.array([self.problem.variables - 1])  # the margin depends on the number of variables
        fine = KnotGrid(replace(self.problem, columns=[x], variable=variable, linear=np.zeros(1, bool)), ranks)
        table = Candidates(fine, len(x), 1)
        values = self.candidates.parents[parent]
        table.set_parents([Parent(0, self._parents[parent], values, np.zeros(table.slots, bool))], self.basis)
        start = {1: 0, -1: fine.hinges, MIRRORED: table.slots}[sign]
        found = table.gains(self.basis.rss)[0, start : start + fine.hinges]
        if found.max() <= gain + TIE * self.basis.rss:
            return None
        return fine.hinge(int((found >= found.max() - TIE * self.basis.rss).argmax())).knot

    def _enter(self, parent: int, hinge: Hinge) -> bool:
        """Add a parent times a factor to the model, unless the term would be unsound."""
        basis, position = self.basis, self._parents[parent]
        term = (*basis.terms[position], hinge)
        column, parent_column = hinge.values(self.problem.columns), self.candidates.parents[parent]
        least = min_rows(self.grid.observations)
        if not hinge.sign and not rests_on_enough(column, parent_column != 0, self.problem.repeats, least):
            return False
        column *= parent_column
        length = float(blas.dnrm2(column))
        column /= length or 1.0
        # A rare level has no term of its own, but could be all that two terms differ by, or all that the others leave.
        if not basis.add(term, column, length * basis.lengths[position], least * self._is_level[hinge.column]):
            return False
        if len(term) < self.degree:
            self._waiting.append((len(basis.terms) - 1, column))
        self.complexity.count(term, +1)
        return True
