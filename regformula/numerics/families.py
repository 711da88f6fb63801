"""Families: how a response varies about its mean. Least squares is the Gaussian family with the identity link."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from scipy import special

from regformula.errors import check_choice
from regformula.numerics.count_terms import (
    CANCELLING,
    TINY,
    digamma_less_log,
    divergence,
    log_ratio,
    saturated_negative_binomial,
)
from regformula.numerics.links import IDENTITY, LINKS, Link
from regformula.numerics.tally import Tally

Support = Literal["real", "positive", "not negative", "count", "share", "successes"]

_LARGE_SHAPE = 1e4


class Totals(NamedTuple):
    """What the log-likelihood needs of the rows besides their deviance."""

    rows: int
    weight: float
    constant: float  # the sum of ``Family.constant``
    log_precisions: Tally | None = None  # of the rows, if the family needs them; else each unit of weight is a row


class Moments(NamedTuple):
    """The response's mean and variance at some values of the linear predictor, for a weight and dispersion of 1."""

    mean: np.ndarray
    variance: np.ndarray
    complement: np.ndarray | None = None  # for a probability, 1 - mean to full precision


@dataclass(frozen=True)
class Family(ABC):
    link: Link

    name: ClassVar[str]
    title: ClassVar[str]
    links: ClassVar[tuple[str, ...]]  # the default comes first
    canonical_link: ClassVar[str]
    concave_links: ClassVar[tuple[str, ...]] = ()  # those under which the log-likelihood is concave in eta
    support: ClassVar[Support]
    mean_range: ClassVar[tuple[float, float]] = (0.0, np.inf)
    estimates_dispersion: ClassVar[bool] = False
    needs_precisions: ClassVar[bool] = False  # whether the log-likelihood needs each weight, and not just some sums
    parameters: ClassVar[int] = 0  # those besides the coefficients that count in a criterion
    ratios: ClassVar[dict[str, str]] = {"log": "Mean ratio"}  # what exp(coefficient) is, by link

    @abstractmethod
    def variance(self, mean: np.ndarray) -> np.ndarray:
        """Return the variance of a row of weight 1, at a dispersion of 1."""

    @abstractmethod
    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        """Return the derivative of ``variance``."""

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        """Return the deviance of a row of weight 1."""

    @abstractmethod
    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        """Return the part of each row's log-likelihood that depends on neither the mean nor the dispersion."""

    @property
    def label(self) -> str:
        """The title, with anything that the user fixed. Two fits can be nested only if they share it."""
        return self.title

    @property
    def weights_count(self) -> bool:
        """Whether a weight counts rows or trials. In any other family it is a precision, whose units do not matter."""
        return self.support in ("count", "successes")

    @property
    def safe_link(self) -> str:
        """The name of a link under which every linear predictor gives a possible mean."""
        return "logit" if "logit" in self.links else "log"

    @property
    def concave(self) -> bool:
        """Whether every local maximum of the likelihood is known to be the greatest."""
        return self.link.name in self.concave_links

    @property
    def eta_range(self) -> tuple[float, float]:
        """The linear predictors between which the means are possible."""
        if self.support == "real" or self.link.limits == self.mean_range:
            return -np.inf, np.inf
        with np.errstate(divide="ignore"):
            low, high = np.sort(self.link.apply(np.array(self.mean_range)))
        return float(low), float(high)

    @property
    def edges(self) -> list[float]:
        """The ends of the range of the means that a response can equal, and that a finite linear predictor gives."""
        if self.support in ("real", "positive"):
            return []
        return [end for end in self.mean_range if end < np.inf and end not in self.link.limits]

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        """Return the log-likelihood of a fit, with any dispersion estimated from its deviance."""
        return totals.constant - deviance / 2

    def criterion(self, deviance: float, rank: int, totals: Totals, penalty: float) -> float:
        """Return AIC for a penalty of 2, and BIC for one of ln n."""
        return self.penalised(self.log_likelihood(deviance, totals), rank, penalty)

    def penalised(self, log_likelihood: float, rank: int, penalty: float) -> float:
        """Return the same criterion from a log-likelihood."""
        return -2 * log_likelihood + penalty * (rank + self.parameters)

    def moments(self, eta: np.ndarray) -> Moments:
        mean = self.link.inverse(eta)
        return Moments(mean, self.variance(mean))

    def resid(self, y: np.ndarray, moments: Moments) -> np.ndarray:
        return y - moments.mean

    def admits(self, moments: Moments) -> bool:
        """Tell whether all of some means are possible."""
        return bool(moments.mean.min() > 0)

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return means close to the responses, and within the family's range, to begin the iteration from."""
        return y

    def cumulative(self, count: np.ndarray, mean: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
        """Return the chance of at most ``count`` events. Only a family of counts has this."""
        raise NotImplementedError

    def escapes(self, y: np.ndarray) -> np.ndarray:
        """Return -1 or 1 for a row that is fitted exactly when eta goes to that infinity, and 0 for any other."""
        if self.support in ("real", "positive"):
            return np.zeros(y.size)
        low, high = self.link.limits
        return (y == high).astype(float) - (y == low)


@dataclass(frozen=True)
class Gaussian(Family):
    name, title, support = "gaussian", "Gaussian", "real"
    mean_range = (-np.inf, np.inf)
    links, canonical_link = ("identity", "log", "inverse"), "identity"
    concave_links = ("identity",)
    estimates_dispersion = True

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return np.ones_like(mean)

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return np.zeros_like(mean)

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        return np.square(y - mean)

    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return np.log(weights) / 2

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        if not deviance:
            return np.inf
        return totals.constant - totals.rows * float(np.log(2 * np.pi * deviance / totals.rows) + 1) / 2

    def admits(self, moments: Moments) -> bool:
        return True

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if self.link == IDENTITY:
            return y
        usable = y > 0 if self.link.name == "log" else y != 0
        return np.where(usable, y, np.abs(y).mean() / 10 or 1.0)


@dataclass(frozen=True)
class Gamma(Family):
    name, title, support = "gamma", "Gamma", "positive"
    links, canonical_link = ("inverse", "log", "identity"), "inverse"
    concave_links = ("inverse", "log")
    estimates_dispersion = needs_precisions = True

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return np.square(mean)

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return 2 * mean

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        ratio = y / mean
        return 2 * (ratio - 1 - np.log(ratio))

    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return -np.log(y)

    def log_likelihood(self, deviance: float, totals: Totals) -> float:
        """A row's shape is its weight over the dispersion, which as in R is the deviance of a row."""
        if deviance <= 0:
            return np.inf
        if deviance == np.inf:
            return -np.inf
        logs, counts = totals.log_precisions or (np.zeros(1), np.array([totals.weight]))
        rows = counts.sum()
        shapes = np.exp(logs) * (rows / deviance)
        exact = shapes * np.log(shapes) - special.gammaln(shapes) - shapes
        # For a large shape those three cancel to rounding, and Stirling's series gives what is left.
        of_shapes = np.where(shapes < _LARGE_SHAPE, exact, np.log(shapes / (2 * np.pi)) / 2 - 1 / (12 * shapes))
        return totals.constant + float(of_shapes @ counts - rows / 2)


@dataclass(frozen=True)
class Binomial(Family):
    """The response is the share of successes, and the weight includes the number of trials."""

    name, title = "binomial", "Binomial"
    support: ClassVar[Support] = "successes"
    mean_range = (0.0, 1.0)
    links, canonical_link = ("logit", "probit", "cloglog", "cauchit", "log", "identity"), "logit"
    concave_links = ("logit", "probit", "cloglog", "log", "identity")
    ratios: ClassVar[dict[str, str]] = {"logit": "Odds ratio", "log": "Risk ratio", "cloglog": "Hazard ratio"}

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return 1 - 2 * mean

    def moments(self, eta: np.ndarray) -> Moments:
        mean = self.link.inverse(eta)
        complement = 1 - mean
        if complement.min() < CANCELLING:
            close = np.flatnonzero(complement < CANCELLING)
            complement[close] = self.link.complement(eta[close])
        return Moments(mean, mean * complement, complement)

    def resid(self, y: np.ndarray, moments: Moments) -> np.ndarray:
        return y * moments.complement - (1 - y) * moments.mean

    def admits(self, moments: Moments) -> bool:
        return bool(moments.variance.min() > 0)

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        complement, failures = 1 - mean if complement is None else complement, 1 - y
        if (y * failures).any():
            return 2 * (divergence(y, mean) + divergence(failures, complement))
        return -2 * np.log(np.maximum(y * mean + failures * complement, TINY))  # one logarithm serves zeros and ones

    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        constants, between = np.zeros(y.size), np.flatnonzero((y > 0) & (y < 1))
        y, weights, trials = y[between], weights[between], (weights if trials is None else trials)[between]
        successes = np.round(y * trials)
        ways = -special.betaln(successes + 1, trials - successes + 1) - np.log(trials + 1)
        constants[between] = weights * (ways / trials + y * np.log(y) + (1 - y) * np.log1p(-y))
        return constants

    def cumulative(self, count: np.ndarray, mean: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
        within = special.betainc(np.maximum(trials - count, 1), np.maximum(count, 0) + 1, 1 - mean)
        return np.select([count < 0, count >= trials], [0, 1], within)

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        trials = 1 if weights is None else np.clip(weights, 1, 1e3)
        return (trials * y + 0.5) / (trials + 1)


@dataclass(frozen=True)
class Poisson(Family):
    name, title = "poisson", "Poisson"
    support: ClassVar[Support] = "count"
    links, canonical_link = ("log", "identity", "sqrt"), "log"
    concave_links = links
    ratios: ClassVar[dict[str, str]] = {"log": "Rate ratio"}

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return np.ones_like(mean)

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        return 2 * divergence(y, mean)

    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        top = int(y.max())
        if top < y.size // 2:  # small counts repeat
            return weights * self._saturated(np.arange(top + 1.0))[y.astype(np.intp)]
        return weights * self._saturated(y)

    def _saturated(self, y: np.ndarray) -> np.ndarray:
        """Return the log-probability of each count under its own mean."""
        return special.xlogy(y, y) - y - special.gammaln(y + 1)

    def cumulative(self, count: np.ndarray, mean: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
        return special.gammaincc(np.maximum(count, 0) + 1, mean) * (count >= 0)

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return y + (0.1 * y.mean() or 0.1)


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Counts whose variance is mean + mean² / theta. An infinite theta is the Poisson family."""

    theta: float = np.inf

    name, title, parameters = "negative_binomial", "Negative binomial", 1
    canonical_link = ""

    @property
    def concave(self) -> bool:
        return self.link.name == "log" or self.theta == np.inf

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 + mean / self.theta)

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return 1 + 2 * mean / self.theta

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        if self.theta == np.inf:
            return super().unit_deviance(y, mean)
        # In this form the two parts do not cancel, however large the counts or theta.
        theta, gap = self.theta, y - mean
        with np.errstate(over="ignore"):
            counted = np.log1p((y > 0) * gap * (theta / (y + theta)) / np.maximum(mean, TINY))
        return 2 * (y * counted - theta * log_ratio(y + theta, mean + theta, gap))

    def _saturated(self, y: np.ndarray) -> np.ndarray:
        if self.theta == np.inf:
            return super()._saturated(y)
        return np.where(y > 0, saturated_negative_binomial(np.maximum(y, 1), self.theta), 0)

    def cumulative(self, count: np.ndarray, mean: np.ndarray, trials: np.ndarray | int) -> np.ndarray:
        if self.theta == np.inf:
            return super().cumulative(count, mean, trials)
        return special.betainc(self.theta, np.maximum(count, 0) + 1, self.theta / (self.theta + mean)) * (count >= 0)

    def theta_scores(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Return the derivative of each row's log-likelihood in log(theta)."""
        theta = self.theta
        if (top := round(y.max())) < y.size // 2:  # small counts repeat
            of_count = digamma_less_log(np.arange(top + 1) + theta)[np.rint(y).astype(np.intp)]
        else:
            of_count = digamma_less_log(y + theta)
        of_count -= digamma_less_log(np.array([theta]))
        return theta * (of_count + log_ratio(y + theta, mean + theta, y - mean) - (y - mean) / (mean + theta))


class _Quasi:
    """A family's mean and variance with an estimated dispersion, and so no likelihood."""

    estimates_dispersion: ClassVar[bool] = True

    def constant(self, y: np.ndarray, weights: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return np.full(y.size, np.nan)


@dataclass(frozen=True)
class QuasiBinomial(_Quasi, Binomial):
    name, title, support = "quasibinomial", "Quasi-binomial", "share"


@dataclass(frozen=True)
class QuasiPoisson(_Quasi, Poisson):
    name, title, support = "quasipoisson", "Quasi-Poisson", "not negative"


@dataclass(frozen=True)
class Tweedie(_Quasi, Family):
    """Amounts that are often zero, whose variance is the mean to a ``power`` between Poisson's 1 and gamma's 2."""

    power: float = 1.5

    name, title, support = "tweedie", "Tweedie", "not negative"
    links, canonical_link = ("log",), ""
    concave_links = links

    def __post_init__(self) -> None:
        if not (isinstance(self.power, Real) and 1 < float(self.power) < 2):
            raise ValueError(
                f"power must be a number above 1 and below 2, not {self.power!r}. "
                'For 1 use family="quasipoisson", and for 2 family="gamma".'
            )

    @property
    def label(self) -> str:
        return f"{self.title} (power {self.power:g})"

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean**self.power

    def variance_slope(self, mean: np.ndarray) -> np.ndarray:
        return self.power * mean ** (self.power - 1)

    def unit_deviance(self, y: np.ndarray, mean: np.ndarray, complement: np.ndarray | None = None) -> np.ndarray:
        """This form loses no digits as the mean nears y, or as the power nears either end."""
        y, mean = np.broadcast_arrays(y, np.maximum(mean, TINY))
        below, above, positive = 1 - self.power, 2 - self.power, y > 0
        ratios = y[positive] / mean[positive]
        logs, relative = np.log(ratios), np.full(y.shape, 1 / above)
        relative[positive] = ratios * np.expm1(below * logs) / below - np.expm1(above * logs) / above
        return 2 * mean**above * relative

    def start(self, y: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        return (y + (y.mean() or 1.0)) / 2


LEAST_SQUARES = Gaussian(IDENTITY)

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Binomial, Poisson, NegativeBinomial, Gamma, Gaussian, QuasiBinomial, QuasiPoisson, Tweedie)
}


def family_named(name: Any, link: str | None = None, power: float | None = None) -> Family:
    """Return a family under a link, by default its usual one. A Tweedie family may be given its ``power``."""
    name = name.lower() if isinstance(name, str) else name  # R has Gamma
    check_choice("family", name, tuple(FAMILIES))
    family = FAMILIES[name]
    if link is not None:
        check_choice(f"the link of the {name} family", link, family.links)
    chosen = LINKS[link or family.links[0]]
    if power is None:
        return family(chosen)
    if family is not Tweedie:
        raise ValueError(f'power= is for family="tweedie", and not for {name!r}.')
    return Tweedie(chosen, power)
