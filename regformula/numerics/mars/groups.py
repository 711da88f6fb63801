"""One term for several levels of a factor.

As in a regression tree, the levels are put in order of their mean residual, and the best group is a run at one end.
"""

import numpy as np
from scipy import special

from regformula.numerics.mars.basis import SPANNED
from regformula.numerics.mars.candidates import Candidates
from regformula.numerics.mars.knots import min_rows
from regformula.numerics.mars.problem import EXACT, Hinge, Problem

_FEWEST_LEVELS = 4  # among three, two together are the same term as the third
# The best of N groups gains about ln N error variances by chance, which pruning cannot know. So one must gain more.
_CLEAR_SLOPE, _CLEAR_MARGIN = 1.3, 8.0
_PAID = 6.0  # of the error variances that a group gains by chance, those that its charge as a knot covers


class LevelGroups:
    """More columns for the table of candidates: for each factor, a split of its ordered levels after each of them."""

    def __init__(self, problem: Problem, candidates: Candidates) -> None:
        self._problem, self._candidates = problem, candidates
        self._least_rows = min_rows(problem.observations)
        column = candidates.grid.column
        variable = problem.variable[column]
        slots = np.flatnonzero(np.bincount(problem.variable)[variable] >= _FEWEST_LEVELS)
        self._slots = slots[variable[slots].argsort(kind="stable")]
        starts = np.diff(variable[self._slots], prepend=-1) > 0
        self._starts, self._factor = starts.nonzero()[0], starts.cumsum() - 1
        self._levels = column[self._slots]
        # A factor's commonest level stands for each of its groups, wherever a single column is asked for.
        sizes = np.array([problem.total(problem.columns[level]) for level in self._levels])
        self.column = self._levels[np.lexsort((-sizes, self._factor))][self._starts[self._factor]]
        self._barred: list[tuple[int, np.ndarray]] = []
        self._order = self._present = np.empty((0, 0), dtype=np.intp)

    def gains(self, resid: np.ndarray) -> np.ndarray:
        """Return the least that each split gains under each parent, less what the best of so many gains by chance."""
        scores, squares, rows = self._candidates.unprojected(self._slots)
        means = scores / np.where(rows > 0, squares, np.inf)
        self._order = np.lexsort((means, np.broadcast_to(self._factor, means.shape)))
        ordered = np.array([scores, squares, rows, rows > 0])[:, np.arange(len(means))[:, None], self._order]
        self._present = ordered[3]
        low = self._running(ordered)
        high = np.add.reduceat(ordered, self._starts, axis=-1)[..., self._factor] - low
        (score, low_square, low_rows, low_levels), (_, high_square, high_rows, high_levels) = low, high

        # The parent is in the model, so at most this much of the group's squared length is new.
        new = low_square * high_square / np.maximum(low_square + high_square, SPANNED)
        log_choices = -special.betaln(low_levels + 1, high_levels + 1) - np.log1p(low_levels + high_levels)
        gains = score * score / np.maximum(new, SPANNED)
        sound = (np.minimum(low_levels, high_levels) > 1) & (np.minimum(low_rows, high_rows) >= self._least_rows)
        for parent, splits in self._barred:
            sound[parent, splits] = False
        # Chance gains more where a level's mean is skewed, as when its rows hold one rare event or none.
        observations = self._problem.observations
        variance = max(float(resid @ resid), EXACT) / observations
        sizes = np.sqrt(self._problem.per_observation(resid * resid))
        skewness = abs((resid * np.abs(resid)) @ sizes) / observations / variance**1.5
        inflation = 1 + skewness * np.sqrt((low_levels + high_levels) / np.maximum(low_rows + high_rows, 1))
        clear = gains > variance * inflation * (_CLEAR_SLOPE * log_choices + _CLEAR_MARGIN)
        return np.where(sound & clear, gains - variance * np.maximum(log_choices - _PAID, 0.0), 0.0)

    def hinge(self, parent: int, split: int) -> Hinge:
        """Return the indicator of the side with the fewer levels, for a split as ``gains`` last ordered them."""
        own = np.flatnonzero((self._factor == self._factor[split]) & (self._present[parent] > 0))
        sides = (
            sorted(self._levels[self._order[parent, side]].tolist()) for side in (own[own <= split], own[own > split])
        )
        return Hinge(int(self.column[split]), 0, 0.0, tuple(min(sides, key=lambda side: (len(side), side))))

    def bar(self, parent: int, split: int) -> None:
        """Never offer a row of the table the groups of a split's factor again."""
        self._barred.append((parent, self._factor == self._factor[split]))

    def _running(self, values: np.ndarray) -> np.ndarray:
        """Return the running sums within each factor."""
        running = values.cumsum(axis=-1)
        return running - (running - values)[..., self._starts[self._factor]]
