"""Coefficients with their covariance: all that Wald tests and intervals need, whatever the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from regformula.errors import check_alpha, counted
from regformula.numerics.covariance import NEGLIGIBLE
from regformula.numerics.distributions import f_tail, t_critical, t_tails
from regformula.numerics.separation import Separation
from regformula.numerics.solution import Solution
from regformula.numerics.subspace import TOUCHING, Subspace, touching
from regformula.numerics.wide import AllBut, Directions, Vectors, as_array, lengths_or_ones, squared_lengths
from regformula.numerics.wide_covariance import (
    Middle,
    WideMiddle,
    chi_square,
    has_negative_variance,
    largest,
    variances_along,
)

CovType = Literal["nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]


class ClusterSet(NamedTuple):
    name: str
    size: int  # the number of clusters


class Lags(NamedTuple):
    """What was asked of Newey-West errors."""

    maxlags: int | None = None  # None leaves it to the number of times
    corrected: bool = False  # by rows / residual df


class Serial(NamedTuple):
    """How Newey-West errors were found."""

    asked: Lags
    lags: int
    time: str = ""  # its name; none if the rows were taken in their order
    step: str = ""  # the length of a lag


class Withheld(NamedTuple):
    """The part of a sandwich that a saved model lacks, with the numbers that its summary took from that part."""

    directions: Subspace
    errors: np.ndarray  # of every coefficient; NaN where even that would tell of single rows
    overall_f: float


@dataclass(frozen=True)
class Covariance:
    """How a fit's uncertainty is measured. ``middle`` is the covariance of Q'y, or None for the classical one."""

    kind: CovType = "nonrobust"
    use_t: bool = True
    middle: np.ndarray | WideMiddle | None = None
    clusters: tuple[ClusterSet, ...] = ()  # under "HAC", the times if they repeat
    serial: Serial | None = None
    essential: Subspace | None = None  # the directions that one cluster, or one row, determines alone
    withheld: Withheld | None = None

    @property
    def robust(self) -> bool:
        return self.kind != "nonrobust"

    @property
    def description(self) -> str:
        if (serial := self.serial) is not None:
            lags = counted(serial.lags, "lag") + (f" of {serial.step} in {serial.time}" if serial.time else " by row")
            if self.clusters:
                return f"by Driscoll-Kraay (rows summed within {self.clusters[0].size:,} times; {lags})"
            return f"by Newey-West (HAC; {lags})"
        if self.kind != "cluster":
            return f"robust to unequal variances ({self.kind})" if self.robust else "classical"
        return "clustered by " + " and ".join(f"{name} ({size:,} clusters)" for name, size in self.clusters)

    @property
    def gaps(self) -> list[Subspace]:
        """The directions along which there is no variance to give."""
        withheld = None if self.withheld is None else self.withheld.directions
        return [subspace for subspace in (self.essential, withheld) if subspace is not None]

    def why_undefined(self, restrictions: int) -> str:
        """Say why a robust covariance has no variance for one restriction, or cannot test several together."""
        assert self.middle is not None
        causes = []
        if self.clusters and restrictions >= (fewest := min(size for _, size in self.clusters)):
            groups = "clusters" if self.serial is None else "times"
            return f"{fewest:,} {groups} can test at most {fewest - 1:,} coefficients together."
        if len(self.clusters) > 1 and has_negative_variance(self.middle):
            causes.append(
                "clustering several ways subtracts one variance from others, and here the result is negative. "
                "Cluster one way."
            )
        if self.withheld is not None:
            causes.append(
                "a saved model leaves out the variances that would give back single rows' responses. "
                "Fit the formula again on the data."
            )
        if self.essential is not None or not causes:
            causes.insert(0, self._why_essential())
        return " Or else ".join(causes)

    def _why_essential(self) -> str:
        if not self.clusters:
            return (
                "such an estimate rests on a row that is fitted exactly, which shows nothing of its variance. "
                'Merge its level with another, or assume equal variances with cov_type="nonrobust".'
            )
        if self.serial is not None:
            return (
                "such an estimate cannot be had without some one time, as when the model fits the means of whole "
                "times, and a lone time shows nothing of its variance. Cluster by unit instead."
            )
        return (
            "such an estimate cannot be had without some one cluster, as when the model fits the means of whole "
            "clusters, and a lone cluster shows nothing of its variance. Each side of a comparison needs several "
            'clusters; if the rows are independent, use cov_type="HC3".'
        )


@dataclass(frozen=True)
class Estimates:
    solution: Solution
    dispersion: float
    df_dispersion: float  # infinite where the dispersion is known
    covariance: Covariance
    separation: Separation | None = None

    @property
    def span(self) -> Solution:
        return self.solution if self.separation is None else self.separation.span

    def combination(self, rows: np.ndarray) -> np.ndarray:
        """Return x'b for each of some ``rows`` x (transposed): under separation perhaps infinite, or NaN."""
        values = self.solution.coefficients @ rows
        return values if self.separation is None else values + self.separation.limits(rows)

    @cached_property
    def df_denominator(self) -> float:
        """The denominator's degrees of freedom in an F test."""
        return min((size - 1 for _, size in self.covariance.clusters), default=self.df_dispersion)

    @property
    def df(self) -> float:
        """The degrees of freedom of t tests and intervals; infinite for normal ones."""
        return self.df_denominator if self.covariance.use_t else np.inf

    @property
    def middle(self) -> Middle | float:
        """The covariance of Q'y; a number stands for that multiple of the identity."""
        return self.dispersion if self.covariance.middle is None else self.covariance.middle

    @property
    def params(self) -> np.ndarray:
        values = self.solution.coefficients
        if self.separation is not None:
            values = values + self.separation.coefficient_limits
        return np.where(self.span.kept, values, np.nan)

    @cached_property
    def bse(self) -> np.ndarray:
        if self.covariance.withheld is not None:
            return self.covariance.withheld.errors
        return np.where(np.isfinite(self.params), self._root_variances(self.solution.coefficient_vectors), np.nan)

    @property
    def tvalues(self) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.params / self.bse

    @property
    def pvalues(self) -> np.ndarray:
        return t_tails(self.tvalues, self.df)

    def critical(self, alpha: float) -> float:
        """Return the half-width of a 1 - ``alpha`` interval, in standard errors."""
        check_alpha(alpha)
        return t_critical(alpha, self.df)

    def conf_int(self, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        margin = self.critical(alpha) * self.bse
        return self.params - margin, self.params + margin

    def cov_params(self) -> np.ndarray:
        matrix = self.solution.coefficients_of(self._middle_times(self.solution.root.T))
        unknown = ~np.isfinite(self.params) | touching(self.covariance.gaps, self.solution.coefficient_vectors)
        matrix[unknown] = matrix[:, unknown] = np.nan
        return matrix

    def variances(self, rows: np.ndarray) -> np.ndarray:
        """Return the variance of x'b for each of some ``rows`` x (transposed); NaN where the covariance has none."""
        return self._where_finite(rows, self._variances(self.solution.coordinates(rows)))

    def standard_errors(self, rows: np.ndarray, slack: float = TOUCHING) -> np.ndarray:
        """Return the roots of ``variances``, whatever the units.

        ``slack`` is the share of its classical variance that an estimate may have where the covariance has none.
        """
        return self._where_finite(rows, self._root_variances(self.solution.coordinates(rows), slack))

    def covariance_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the covariance matrix of x'b among some ``rows`` x (transposed), for all of which it is finite."""
        directions = as_array(self.solution.coordinates(rows))
        return directions.T @ self._middle_times(directions)

    def _middle_times(self, vectors: np.ndarray) -> np.ndarray:
        return self.dispersion * vectors if self.covariance.middle is None else self.covariance.middle @ vectors

    def _where_finite(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return values if self.separation is None else np.where(self.separation.limits(rows) == 0, values, np.nan)

    def _variances(self, directions: Vectors, slack: float = TOUCHING) -> np.ndarray:
        """Return the variance of d'Q'y for each column d."""
        middle, squares = self.covariance.middle, squared_lengths(directions)
        if middle is None:
            return self.dispersion * squares
        variances = variances_along(directions, middle)
        if self.covariance.gaps:
            variances[touching(self.covariance.gaps, directions, slack)] = np.nan
        if not (self.covariance.clusters and self.solution.ssr):
            return np.maximum(variances, 0)
        defined = (variances > NEGLIGIBLE * largest(middle) * squares) | (squares == 0)
        return np.where(defined, variances, np.nan)

    def _root_variances(self, directions: Vectors, slack: float = TOUCHING) -> np.ndarray:
        sizes = lengths_or_ones(directions)
        return sizes * np.sqrt(self._variances(directions / sizes, slack))

    def chi_square(self, directions: Directions, shift: np.ndarray | float = 0.0) -> float:
        """Return the Wald statistic for an effect of ``shift`` along orthonormal ``directions``."""
        if self.lacks(directions):
            return np.nan
        return chi_square(self.solution.effects - shift, directions, self.middle)

    def lacks(self, directions: Directions) -> bool:
        """Tell whether the covariance has no variance for some combination of orthonormal ``directions``."""
        return any(gap.meets(directions) for gap in self.covariance.gaps)

    def f_pvalue(self, F: float, df: int) -> float:
        """Return the p-value of a chi-square statistic over its ``df``."""
        return f_tail(F, df, self.df_denominator)

    @cached_property
    def overall_f(self) -> float:
        """The Wald F for all coefficients but the constant."""
        solution = self.solution
        df = solution.rank - (solution.constant is not None)
        if not df or not solution.ess + solution.ssr:
            return np.nan
        if self.covariance.middle is None:
            return solution.ess / df / self.dispersion if self.dispersion else np.inf
        if self.covariance.withheld is not None:
            return self.covariance.withheld.overall_f
        constant = np.empty((solution.rank, 0)) if solution.constant is None else solution.constant[:, None]
        return self.chi_square(AllBut(constant)) / df
