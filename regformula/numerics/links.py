"""Links: how the mean of the response depends on the linear predictor, eta."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

Elementwise = Callable[[np.ndarray], np.ndarray]


class Tail(NamedTuple):
    """A function of eta, with two derivatives, that the deviance of a misfitted row follows beyond a link's range."""

    value: np.ndarray
    slope: np.ndarray
    bend: np.ndarray  # only its ratios count


def _straight_tail(eta: np.ndarray) -> Tail:
    return Tail(eta, np.ones_like(eta), np.ones_like(eta))


@dataclass(frozen=True)
class Link:
    name: str
    apply: Elementwise  # the mean to eta
    inverse: Elementwise  # eta to the mean
    slope: Elementwise  # the derivative of the inverse
    curvature: Elementwise  # the derivative of the slope's logarithm
    complement: Elementwise  # 1 - inverse, without the cancellation
    inverse_expression: str  # the inverse in the formula language, for equations and exports
    range: tuple[float, float] = (-np.inf, np.inf)  # beyond which the slope would underflow or overflow
    limits: tuple[float, float] = (np.nan, np.nan)  # the finite means that eta reaches at -inf and inf
    positive: bool = False  # whether eta must be
    falls: bool = False  # whether the mean falls as eta rises
    tail: Callable[[np.ndarray], Tail] = _straight_tail

    def __reduce__(self) -> tuple[Callable[[str], "Link"], tuple[str]]:
        return link_named, (self.name,)


def _exp(eta: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(eta)


def _logistic(eta: np.ndarray) -> np.ndarray:
    """Several times quicker than SciPy's expit, which is not vectorised."""
    return 1 / (1 + _exp(-eta))


def _logistic_density(eta: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.abs(eta))
    return odds / np.square(1 + odds)


def _normal_tail(eta: np.ndarray) -> Tail:
    hazard = np.sqrt(2 / np.pi) / special.erfcx(np.abs(eta) / np.sqrt(2))
    return Tail(-special.log_ndtr(-np.abs(eta)), np.sign(eta) * hazard, np.ones_like(eta))


def _gumbel_tail(eta: np.ndarray) -> Tail:
    """The tail is straight on the left, and exponential on the right."""
    growth = _exp(np.maximum(eta, 0))
    return Tail(np.where(eta > 0, growth, eta), growth, growth)


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like, np.zeros_like, lambda eta: 1 - eta, "eta")

_LINKS = (
    IDENTITY,
    Link(
        "log",
        apply=np.log,
        inverse=_exp,
        slope=_exp,
        curvature=np.ones_like,
        complement=lambda eta: -np.expm1(eta),
        inverse_expression="exp(eta)",
        range=(-300, 300),
        limits=(0, np.nan),
    ),
    Link(
        "logit",
        apply=special.logit,
        inverse=_logistic,
        slope=_logistic_density,
        curvature=lambda eta: -np.tanh(eta / 2),
        complement=lambda eta: _logistic(-eta),
        inverse_expression="plogis(eta)",
        range=(-600, 600),
        limits=(0, 1),
    ),
    Link(
        "probit",
        apply=special.ndtri,
        inverse=special.ndtr,
        slope=lambda eta: np.exp(-np.square(eta) / 2) / np.sqrt(2 * np.pi),
        curvature=np.negative,
        complement=lambda eta: special.ndtr(-eta),
        inverse_expression="pnorm(eta)",
        range=(-35, 35),
        limits=(0, 1),
        tail=_normal_tail,
    ),
    Link(
        "cloglog",
        apply=lambda mean: np.log(-np.log1p(-mean)),
        inverse=lambda eta: -np.expm1(-_exp(eta)),
        slope=lambda eta: np.exp(np.minimum(eta, 700) - _exp(eta)),
        curvature=lambda eta: -np.expm1(eta),
        complement=lambda eta: np.exp(-_exp(eta)),
        inverse_expression="-expm1(-exp(eta))",
        range=(-600, 6.4),
        limits=(0, 1),
        tail=_gumbel_tail,
    ),
    Link(
        "cauchit",
        apply=lambda mean: np.tan(np.pi * (mean - 0.5)),
        inverse=lambda eta: np.arctan2(1, -eta) / np.pi,
        slope=lambda eta: 1 / (np.pi * (1 + np.square(eta))),
        curvature=lambda eta: -2 * eta / (1 + np.square(eta)),
        complement=lambda eta: np.arctan2(1, eta) / np.pi,
        inverse_expression="0.5 + atan(eta)/3.141592653589793",
        range=(-1e60, 1e60),
        limits=(0, 1),
    ),
    Link(
        "inverse",
        apply=np.reciprocal,
        inverse=np.reciprocal,
        slope=lambda eta: -1 / np.square(eta),
        curvature=lambda eta: -2 / eta,
        complement=lambda eta: 1 - 1 / eta,
        inverse_expression="1/eta",
        falls=True,
    ),
    Link(
        "sqrt",
        apply=np.sqrt,
        inverse=np.square,
        slope=lambda eta: 2 * eta,
        curvature=np.reciprocal,
        complement=lambda eta: 1 - np.square(eta),
        inverse_expression="eta^2",
        positive=True,
    ),
)

LINKS = {link.name: link for link in _LINKS}


def link_named(name: str) -> Link:
    return LINKS[name]
