"""Firth's fit: the likelihood times Jeffreys' prior, whose maximum is finite even under separation."""

from itertools import pairwise

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from regformula.design.chunks import Chunk
from regformula.fitting.cross_products import Regressand, Times
from regformula.fitting.newton import Maximum, Newton, Point
from regformula.fitting.separation import complete_eta
from regformula.numerics.families import Binomial, Family
from regformula.numerics.reduction import triangle
from regformula.numerics.working import Working

_NUDGE = 1e-4
_MEMORY = 8


def allows_firth(family: Family) -> bool:
    """The method needs a binomial likelihood, and a link that keeps every probability within 0 and 1."""
    return type(family) is Binomial and family.link.limits == (0, 1)


class Firth(Newton):
    """Minimises the deviance less the log determinant of the information, which takes two passes a step."""

    may_separate = False
    most_steps = 1000
    kept: np.ndarray | None = None
    path: list[tuple[np.ndarray, np.ndarray]]  # the free coefficients at the last few points, and the scores there

    def _iterate(self, first: Maximum, precise: bool) -> Maximum:
        self.path = []
        return super()._iterate(first, precise)

    def corrected(
        self, step: np.ndarray, decrement: float, point: Point, free: np.ndarray, direction: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        """The path has corrected the step already."""
        return step, decrement

    def step(self, point: Point, free: np.ndarray, precise: bool) -> tuple[np.ndarray, float, float]:
        """The weights leave out how the leverages change, so the path so far corrects their step, as in L-BFGS."""
        _, _, enough = super().step(point, free, precise)
        X = point.products.take(self.blocks)[0][:, free]
        score = point.products.y @ X
        self.path = [*self.path[-_MEMORY:], (point.coefficients[free], score)]
        moves = [(b - a, earlier - later) for (a, earlier), (b, later) in pairwise(self.path)]
        moves = [(move, change) for move, change in moves if move @ change > 0]
        rest, shares = score, []
        for move, change in reversed(moves):
            shares.append(move @ rest / (move @ change))
            rest = rest - shares[-1] * change
        own = linalg.cho_solve((triangle(X), False), rest) if rest.size else rest
        for (move, change), share in zip(moves, reversed(shares), strict=True):
            own = own + (share - change @ own / (move @ change)) * move
        step = np.zeros(free.size)
        step[free] = own
        return step, float(score @ own), enough

    def read(self, coefficients: np.ndarray, direction: np.ndarray | None = None, observed: bool = True) -> Point:
        plain = super().read(coefficients, observed=False)
        if not observed or plain.objective == np.inf:
            return plain
        if self.kept is None:
            self.kept = self.solution(self.read(np.zeros(coefficients.size), observed=False)).kept
        kept, blocks, family, newtonian = self.kept, self.blocks, self.family, self.observed
        R = triangle(plain.products.take(blocks)[0][:, kept])
        if not R.diagonal().all():
            return plain._replace(objective=np.inf)
        root = lapack.dtrtri(R)[0] if R.size else R

        def respond(chunk: Chunk, times: Times) -> Regressand:
            eta = complete_eta(times(coefficients), chunk, blocks, None)
            working = Working(family, chunk.observed, eta, chunk.weights)
            leverage = working.weights * np.square(root.T @ chunk.columns(blocks)[kept]).sum(axis=0)
            resid, weights = working.least_squares(newtonian)
            below, here, above = (_log_weight_slope(family, working.eta + nudge) for nudge in (-_NUDGE, 0, _NUDGE))
            score = resid * weights + leverage * here / 2
            weights = weights + leverage * np.maximum(below - above, 0) / (4 * _NUDGE)
            return Regressand(score / weights, weights, 0.0)

        penalty = -2 * float(np.log(np.abs(R.diagonal())).sum())
        return Point(coefficients, self.layout.read(respond), plain.objective + penalty)


def _log_weight_slope(family: Family, eta: np.ndarray) -> np.ndarray:
    """Return the derivative in eta of the logarithm of a row's working weight, slope² / variance."""
    mean, variance, _ = family.moments(eta)
    return 2 * family.link.curvature(eta) - family.link.slope(eta) * family.variance_slope(mean) / variance
