"""The records of how ``step`` and ``mars`` arrived at a model."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from regformula.fitting.spread import Spread
from regformula.formula.tree import Node
from regformula.numerics import mars
from regformula.numerics.calibration import Groups

Direction = Literal["both", "forward", "backward", "exhaustive"]


class StepMove(NamedTuple):
    """What changed in one move, and the model after it."""

    move: str
    df_resid: int
    deviance: float
    criterion: float


class Subset(NamedTuple):
    """The best model of one size, in an exhaustive search."""

    size: int  # its coefficients, less any intercept
    formula: str
    df_resid: int
    deviance: float
    rsquared_adj: float
    cp: float
    aic: float
    bic: float
    criterion: float


@dataclass(frozen=True)
class StepSearch:
    """A stepwise search has its moves, and an exhaustive one its subsets."""

    criterion: str
    direction: Direction
    rows: int
    moves: tuple[StepMove, ...] = ()
    subsets: tuple[Subset, ...] = ()

    @property
    def best_subset(self) -> Subset:
        return min(self.subsets, key=lambda subset: subset.criterion)


class PathStep(NamedTuple):
    """One model on the pruning path. ``dropped`` is the term that leaves next; the last row's is empty."""

    terms: int
    dropped: str
    ssr: float
    gcv: float
    grsq: float
    cv_error: float


class Segment(NamedTuple):
    """A variable's slope on the scale of the link, above ``lower`` and up to ``upper``."""

    variable: Node
    lower: float
    upper: float
    slope: float  # the mean over the segment's rows, if it varies
    least: float
    greatest: float
    rows: int | None  # a file of format 1 cannot tell
    varies_with: tuple[str, ...]  # the columns that share a product with the variable here


@dataclass(frozen=True)
class Validation:
    """What repeating a MARS search in every fold showed."""

    rsquared: float  # the share of the null deviance that was explained
    errors: mars.ErrorModel | None  # of least squares
    deviance: float = np.nan  # the mean over the rows, by weight
    log_loss: float = np.nan  # this and the rest are of a binomial fit
    auc: float = np.nan
    calibration: Groups | None = None
    spreads: tuple[Spread, ...] = ()  # of least squares, in order of preference; found when they are first wanted


@dataclass(frozen=True)
class MarsSearch:
    searched: str  # the formula that named the candidates
    rows: int
    degree: int
    prune: mars.Prune
    stop_reason: str
    complexity: float
    path: tuple[PathStep, ...]  # from the largest model to the intercept alone
    knots: dict[str, list[float]]
    importance: dict[str, list[float]]  # subsets, gcv, rss for each variable, in falling order
    term_rows: tuple[int, ...] = ()  # the rows on which each term is not zero; format 1 did not keep them
    incomplete: bool = False  # whether gaps in the candidates kept rows out of the search
    zeros_and_ones: bool = False  # whether the response is nothing else
    candidate_of: dict[Node, str] = field(default_factory=dict)  # the candidate behind each factor of the terms
    kept: tuple[str, ...] = ()  # the terms that the user held in
    monotone: dict[str, str] = field(default_factory=dict)  # "increasing" or "decreasing", by candidate
    sized: bool = False  # whether the user chose the number of terms
    sample: int | None = None  # the rows that were searched, if they were a sample
    shares: dict[str, float] | None = None  # the greatest first; found when first wanted, and not in formats 1 and 2
    segments: tuple[Segment, ...] | None = None  # found when they are first wanted
    validation: Validation | None = None  # computed when it is first wanted, and before saving

    @property
    def ranking(self) -> list[str]:
        """The candidates, the most important first."""
        return list(self.shares or self.importance)
