"""What a MARS search is given, and what it returns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Literal, NamedTuple

import numpy as np

from regformula.numerics.bounds import Bounds
from regformula.numerics.families import LEAST_SQUARES, Family

# Two criteria closer than this, relatively, differ by rounding alone. The earlier candidate then wins, so that
# neither the order of the rows nor the units of a column can decide.
TIE = 1e-9

# A fit that leaves less than this share of the total sum of squares is exact, and what it leaves is rounding.
EXACT = 1e-18

NO_STOP = math.inf

Prune = Literal["gcv", "cv", "none"]
OnStep = Callable[[], object] | None


class Hinge(NamedTuple):
    """One factor of a term: max(0, x - knot) for sign 1, max(0, knot - x) for sign -1, x - knot for sign 0.

    With a ``group`` of indicator columns it is their sum instead, and ``column`` serves only to name their variable.
    A hinge with a ``stop`` levels off where x reaches that value.
    """

    column: int
    sign: int
    knot: float
    group: tuple[int, ...] = ()
    stop: float = NO_STOP

    @property
    def bends(self) -> tuple[float, ...]:
        """The values of x at which the slope changes."""
        if not self.sign:
            return ()
        return (self.knot,) if self.stop == NO_STOP else (self.knot, self.stop)

    def slope(self, lower: float, upper: float) -> int:
        """Return the slope on a segment that has no bend inside it."""
        if not self.sign:
            return 1
        end = self.sign * math.inf if self.stop == NO_STOP else self.stop
        is_active = min(self.knot, end) <= lower and upper <= max(self.knot, end)
        return self.sign if is_active else 0

    def levelled(self, low: float, high: float) -> "Hinge":
        """Return a number's factor, level outside a range. A line becomes the hinge at the range's lower end."""
        if self.sign < 0:
            return self._replace(stop=low)
        return self._replace(sign=1, knot=self.knot if self.sign else low, stop=high)

    def values(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Evaluate the factor on every row."""
        if self.group:
            return reduce(np.add, (columns[level] for level in self.group))
        x = columns[self.column]
        if self.stop != NO_STOP:
            x = np.maximum(x, self.stop) if self.sign < 0 else np.minimum(x, self.stop)
        shifted = self.knot - x if self.sign < 0 else x - self.knot
        return np.maximum(shifted, 0.0, out=shifted) if self.sign else shifted


HingeTerm = tuple[Hinge, ...]


def plain(term: HingeTerm) -> HingeTerm:
    """Write a lone x - min as x: beside the intercept they are the same model."""
    return (term[0]._replace(knot=0.0),) if len(term) == 1 and term[0].sign == 0 else term


@dataclass(frozen=True)
class Controls:
    """What the user holds a model to."""

    kept: tuple[HingeTerm, ...] = ()  # the terms that must stay
    directions: Mapping[int, int] = field(default_factory=dict)  # 1 for a column that it must rise along, -1 to fall
    indicators: frozenset[int] = frozenset()  # the columns that lie between 0 and 1 on any new row

    def keeps(self, term: HingeTerm) -> bool:
        return bool(self.kept) and plain(term) in self._plain_terms

    @cached_property
    def _plain_terms(self) -> set[HingeTerm]:
        return set(map(plain, self.kept))


@dataclass(frozen=True)
class Problem:
    """The data of a search.

    Attributes
    ----------
    columns
        Finite float64 predictors. A factor is an indicator for each level, or just one if it has two levels.
    y, weights
        The response, and positive weights or None.
    variable
        For each column, the number of its variable. A product holds a variable at most once.
    linear
        For each column, whether it enters without a knot.
    may_interact
        A symmetric table of the pairs of variables that may share a product; None allows all.
    offset
        A known part of the linear predictor, or None.
    family
        Least squares, the binomial family under the logit link, or another under the log link.
    repeats
        The whole number of equal observations that each row stands for, or None for one each. The weights include them.
    controls
        The terms that must stay, and the columns along which the model must be monotone.
    rarity
        In a linearised problem, one over the share of the rarer outcome.
    """

    columns: Sequence[np.ndarray]
    y: np.ndarray
    weights: np.ndarray | None
    variable: np.ndarray
    linear: np.ndarray
    may_interact: np.ndarray | None = None
    offset: np.ndarray | None = None
    family: Family = LEAST_SQUARES
    repeats: np.ndarray | None = None
    controls: Controls = field(default_factory=Controls)
    rarity: float = 1.0

    @cached_property
    def ranges(self) -> list[tuple[float, float]]:
        """The least and the greatest value of each column."""
        return [(float(x.min()), float(x.max())) for x in self.columns]

    @property
    def variables(self) -> int:
        """The number of variables."""
        return int(self.variable.max(initial=-1)) + 1

    @property
    def is_level(self) -> np.ndarray:
        """Marks the columns that are levels of a factor with three or more."""
        return np.bincount(self.variable)[self.variable] > 2

    @property
    def observations(self) -> int:
        """The number of observations, which is what every rule of the search counts."""
        return len(self.y) if self.repeats is None else int(self.repeats.sum())

    @property
    def row_counts(self) -> np.ndarray:
        """The repeats, or ones if there are none."""
        return np.ones(len(self.y)) if self.repeats is None else self.repeats

    @property
    def row_weights(self) -> np.ndarray:
        """The weights, or ones if there are none."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def total(self, values: np.ndarray) -> float:
        """Return the sum over the observations of a value that each has from its row."""
        return float(values.sum() if self.repeats is None else values @ self.repeats)

    def mean(self, values: np.ndarray) -> float:
        """Return the mean over the observations of a value that each has from its row."""
        return self.total(values) / self.observations

    def per_observation(self, sums: np.ndarray) -> np.ndarray:
        """Share each row's weight, leverage or weighted square among the observations that it stands for."""
        return sums if self.repeats is None else sums / self.repeats

    def take(self, rows: np.ndarray) -> "Problem":
        """Return the same problem on some of the rows."""
        optional = self.weights, self.offset, self.repeats
        weights, offset, repeats = (None if values is None else values[rows] for values in optional)
        columns = [x[rows] for x in self.columns]
        return replace(self, columns=columns, y=self.y[rows], weights=weights, offset=offset, repeats=repeats)

    def on_columns(self, kept: Sequence[int]) -> "Problem":
        """Return the same problem with only some of the columns, all of which may interact, and no controls."""
        variable = np.unique(self.variable[kept], return_inverse=True)[1]
        columns = [self.columns[position] for position in kept]
        linear = self.linear[kept]
        return replace(self, columns=columns, variable=variable, linear=linear, may_interact=None, controls=Controls())

    def counted(self, rows: np.ndarray, repeats: np.ndarray) -> "Problem":
        """Return the same problem on so many observations of each of some rows."""
        part = self.take(rows)
        if self.repeats is None and repeats.max() == 1:
            return part
        return replace(part, weights=part.per_observation(part.row_weights) * repeats, repeats=repeats)

    @property
    def least_squares(self) -> bool:
        return self.family == LEAST_SQUARES

    def less_offset(self, values: np.ndarray) -> np.ndarray:
        return values if self.offset is None else values - self.offset

    def plus_offset(self, values: np.ndarray) -> np.ndarray:
        return values if self.offset is None else values + self.offset

    def deviance(self, mean: np.ndarray) -> float:
        """Return the deviance of some predictions: for least squares, the weighted sum of their squared errors."""
        deviances = self.family.unit_deviance(self.y, mean)
        return float(deviances.sum() if self.weights is None else deviances @ self.weights)


def term_values(terms: Sequence[HingeTerm], problem: Problem) -> np.ndarray:
    """Return the values of the intercept and of each term, a row for each."""
    values = np.ones((1 + len(terms), len(problem.y)))
    for row, term in zip(values[1:], terms, strict=True):
        for hinge in term:
            row *= hinge.values(problem.columns)
    return values


@dataclass(frozen=True)
class Settings:
    """The options of a search. ``max_terms`` and ``n_terms`` count the intercept."""

    degree: int = 1
    max_terms: int | None = None
    max_knots: int = 256
    penalty: float | None = None
    prune: Prune = "gcv"
    folds: int = 10
    seed: int = 0
    bounds: Bounds | Literal["auto"] | None = "auto"
    n_terms: int | None = None


@dataclass(frozen=True)
class Search:
    """The outcome of a search. The intercept is in every model and is never listed.

    Attributes
    ----------
    terms
        The chosen terms, in order of entry.
    grown
        All the terms of the forward pass.
    subsets
        The pruning path: ``subsets[k]`` holds the positions in ``grown`` of a model with k terms.
    rss, gcv, cv_error
        Along the path, in the units of the response and the weights; for a family, the first two are of its
        linearised problem. ``cv_error`` is the mean deviance out of fold, and None unless it chose the model.
    complexity
        The effective number of parameters in the chosen model's GCV.
    stop_reason
        Why the forward pass ended.
    """

    terms: tuple[HingeTerm, ...]
    grown: tuple[HingeTerm, ...]
    subsets: tuple[tuple[int, ...], ...]
    rss: np.ndarray
    gcv: np.ndarray
    cv_error: np.ndarray | None
    complexity: float
    stop_reason: str
