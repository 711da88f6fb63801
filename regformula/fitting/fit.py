"""The record of a fit: a design and a few numbers, with no rows. All reporting starts from here."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from regformula.data.row_summary import RowCounts
from regformula.design.chunks import Chunk
from regformula.design.design import Design
from regformula.errors import DataError
from regformula.fitting.absorbed import AbsorbedEffects, Within
from regformula.fitting.estimates import Covariance, CovType, Estimates, Lags
from regformula.fitting.searches import MarsSearch, StepSearch
from regformula.formula.tree import Node
from regformula.numerics.bounds import Bounds
from regformula.numerics.families import LEAST_SQUARES, Family, Totals
from regformula.numerics.separation import Separation
from regformula.numerics.solution import Solution

Method = Literal["ols", "ml", "firth"]


@dataclass(frozen=True)
class Options:
    """How to fit any formula."""

    family: Family = LEAST_SQUARES
    method: Method = "ols"
    cov_type: CovType = "nonrobust"
    use_t: bool = True
    lags: Lags = Lags()  # noqa: RUF009 (immutable)


class Likelihoods(NamedTuple):
    """The log-likelihoods of a fit and of its null model."""

    fit: float
    null: float


@dataclass(frozen=True)
class Fit:
    design: Design
    counts: RowCounts
    family: Family
    method: Method
    estimates: Estimates
    deviance: float  # in least squares, the residual sum of squares
    explained: float  # the fall in deviance from the null model
    totals: Totals
    total_weight: float  # of the rows behind the solution
    search: StepSearch | MarsSearch | None = None
    auc: float = np.nan  # of a binomial fit
    absorbed: AbsorbedEffects | None = None
    within: Within | None = None
    bounds: Bounds | None = None  # which predictions are held within
    term_means: tuple[float, ...] | None = None  # of each block and absorbed effect, found when first wanted
    confounded: tuple[str, ...] | None = None  # the columns whose own effect other terms hide; likewise
    likelihoods: Likelihoods | None = None  # of a generalised linear model; likewise

    @property
    def options(self) -> Options:
        covariance = self.estimates.covariance
        lags = Lags() if covariance.serial is None else covariance.serial.asked
        return Options(self.family, self.method, covariance.kind, covariance.use_t, lags)

    def matrix(self, chunk: Chunk) -> Any:
        """Return a chunk's columns, transposed: an array, or beside a wide factor a sparse one."""
        blocks, wide = self.design.blocks, self.wide_block
        return chunk.columns(blocks) if wide is None else chunk.sparse_columns(blocks, wide)

    @property
    def wide_block(self) -> int | None:
        """The position of the block that the solution keeps as a diagonal, if there is one."""
        wide = self.solution.wide
        return None if wide is None else self.design.columns.index(wide.span)

    @property
    def matrix_width(self) -> int:
        """The number of entries in a row of ``matrix``."""
        wide = self.solution.wide
        return self.solution.kept.size - (0 if wide is None else len(wide.span) - 1)

    def is_confounded(self, node: Node) -> bool:
        """Tell whether an input reads a column whose own effect the other terms hide."""
        return not set(node.names).isdisjoint(self.confounded or ())

    def refuse_absorbed(self, purpose: str) -> None:
        """Refuse what would need the absorbed effects as coefficients with a covariance."""
        if self.absorbed is not None:
            labels = (":".join(f"factor({node.text})" for node in effect) for effect in self.design.formula.absorbed)
            raise DataError(
                f"{purpose} needs the effects as coefficients, and this fit absorbed them. "
                f"Fit them as terms, without the bar: + {' + '.join(labels)}."
            )

    def under(self, covariance: Covariance) -> "Fit":
        """Return the same fit with another covariance."""
        return replace(self, estimates=replace(self.estimates, covariance=covariance))

    @property
    def least_squares(self) -> bool:
        return self.method == "ols"

    @property
    def testable(self) -> bool:
        """Whether standard errors, tests and criteria mean anything. They do not if knots were searched for."""
        return not isinstance(self.search, MarsSearch)

    @property
    def solution(self) -> Solution:
        return self.estimates.solution

    @property
    def separation(self) -> Separation | None:
        return self.estimates.separation

    @property
    def span(self) -> Solution:
        """The rank and the collinear relations of the columns. Under separation ``solution`` lacks some rows."""
        return self.estimates.span

    @property
    def span_weight(self) -> float:
        """The total weight of the rows behind ``span``."""
        return self.total_weight if self.separation is None else self.separation.total_weight

    def determined(self, rows: np.ndarray) -> np.ndarray:
        """Tell for each of some new ``rows`` (transposed) whether it keeps the collinear relations of the fit."""
        return self.span.determined(rows, self.span_weight)

    @property
    def rows(self) -> int:
        """The number of rows of the data that were used."""
        return self.counts.used

    @property
    def nobs(self) -> int:
        """The number of observations: those rows, or in a frequency table the rows that they count."""
        return self.counts.observations

    @property
    def rank(self) -> int:
        """The number of parameters that were estimated, absorbed ones included."""
        return self.span.rank + (0 if self.absorbed is None else self.absorbed.rank)

    @property
    def centered(self) -> bool:
        """Whether the columns span a constant, so that the null model is a constant and not zero."""
        return self.span.constant is not None or self.absorbed is not None

    @property
    def df_model(self) -> int:
        """The number of coefficients that the overall test concerns: not a constant, nor absorbed effects."""
        return self.span.rank - (self.span.constant is not None)

    @property
    def df_resid(self) -> int:
        return self.nobs - self.rank

    @property
    def centered_tss(self) -> float:
        return self.solution.centered_tss if self.absorbed is None else self.absorbed.total_squares

    @property
    def null_deviance(self) -> float:
        return self.explained + self.deviance

    @property
    def rsquared(self) -> float:
        """The share of the null deviance that the model explains."""
        return self.explained / self.null_deviance if self.null_deviance else np.nan

    @property
    def rsquared_within(self) -> float:
        """The share that the terms explain of what the absorbed effects leave; NaN if there are none."""
        left = self.solution.ess + self.deviance
        return self.solution.ess / left if left and self.absorbed is not None else np.nan

    @property
    def rsquared_adj(self) -> float:
        return 1 - (1 - self.rsquared) * (self.nobs - self.centered) / self.df_resid if self.df_resid else np.nan

    @property
    def stated_bounds(self) -> Bounds | None:
        """The bounds in their plainest form, for a reader or an export."""
        return None if self.bounds is None else self.bounds.simplified(bool(self.design.formula.offsets))

    @property
    def llf(self) -> float:
        if self.likelihoods is not None:
            return self.likelihoods.fit
        return self.family.log_likelihood(self.deviance, self.totals)

    @property
    def llnull(self) -> float:
        """The null model's log-likelihood. Without ``likelihoods``, it has the fit's value of any parameter."""
        if self.likelihoods is not None:
            return self.likelihoods.null
        return self.family.log_likelihood(self.null_deviance, self.totals)

    @property
    def aic(self) -> float:
        return self.family.penalised(self.llf, self.rank, 2)

    @property
    def bic(self) -> float:
        return self.family.penalised(self.llf, self.rank, float(np.log(self.nobs)))
