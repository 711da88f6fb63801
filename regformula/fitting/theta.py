"""The negative binomial's theta: the greatest maximum of its profile likelihood, which may have several.

The log-likelihood is that of the saturated model, which needs only a tally of the counts, less half the deviance. At
any means the deviance is a concave and rising function of theta that starts from zero, and so its minimum over the
coefficients is too. Between two fits it therefore lies above their chord, which bounds the likelihood there. The search
fits more thetas wherever that bound exceeds the best fit so far, and then closes in on each peak that is left.

It works in the spread, log(1 + largest count / theta), which is zero for a Poisson and falls as log(theta) rises.
"""

from bisect import bisect, insort
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import add, attrgetter
from typing import Any

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.fitting.newton import Ending, Maximum, Newton
from regformula.fitting.restarts import best_of_restarts
from regformula.fitting.separation import complete_eta
from regformula.fitting.supremum import resumed_supremum
from regformula.numerics.count_terms import saturated_negative_binomial
from regformula.numerics.families import NegativeBinomial
from regformula.numerics.tally import Tally

_RESOLUTION = 0.75  # of the spread; fits this close, whose slopes and heights show no peak between them, hide none
_NARROWEST = 1e-3
_WITHIN = 1 / (1 + np.exp(np.linspace(7, -7, 21)))  # where the bound is read, as shares of the way between two fits
_BEYOND = np.geomspace(1e-3, 60, 40)  # and as distances past the last fit
_LEAST_EXCESS = 1e-7  # a variance that exceeds a Poisson's by a smaller share is a Poisson's
_MOST_ROUNDS = 5


def best_theta(poisson: Newton, first: Maximum) -> tuple[Newton, Maximum]:
    """Return the model under the theta of greatest likelihood and its fit, given the fit at an infinite theta."""
    if first.ending is Ending.IMPOSSIBLE or not poisson.mean_response:
        return poisson, resumed_supremum(poisson, first, first.coefficients, precise=True)
    tally = _tally(poisson.model_frame)
    best = _Profile(poisson, first, tally).search()
    for _ in range(_MOST_ROUNDS):  # under some links the coefficients have several maxima too
        other = best_of_restarts(best.newton, best.maximum, precise=False)
        if other is best.maximum:
            break
        profile = _Profile(poisson, first, tally)
        profile.record(best.spread, best.newton, other)
        best = profile.search()
    return best.newton, resumed_supremum(best.newton, best.maximum, best.maximum.coefficients, precise=True)


def _tally(model_frame: ModelFrame) -> Tally:
    """Tally the positive counts. Up to about a thousand they are exact."""

    def pooled(counts: np.ndarray, weights: np.ndarray) -> Tally:
        return Tally.of(counts, weights, np.log1p(counts))

    counts, weights = model_frame.reduce(
        lambda chunk: pooled(chunk.observed, chunk.row_weights), lambda a, b: pooled(*a.joined(b)), 16
    )
    return Tally(counts[counts > 0], weights[counts > 0])


def _theta(tally: Tally, spread: Any) -> Any:
    with np.errstate(divide="ignore"):
        return tally.values[-1] / np.expm1(spread)


@dataclass(frozen=True)
class _Trial:
    """The fit at one theta."""

    spread: float
    newton: Newton
    maximum: Maximum
    log_likelihood: float
    tally: Tally

    @cached_property
    def slope(self) -> float:
        """The derivative of the profile in the spread, which is that of the likelihood at the fitted means."""
        family, blocks, model_frame = self.newton.family, self.newton.blocks, self.newton.model_frame
        coefficients, direction = self.maximum.coefficients, self.maximum.direction
        assert isinstance(family, NegativeBinomial)

        def score(chunk: Chunk) -> float:
            eta = complete_eta(chunk.combine(blocks, coefficients), chunk, blocks, direction)
            y, mean = chunk.observed, family.link.inverse(np.minimum(eta, family.link.range[1]))
            if family.theta == np.inf:  # the derivative in 1 / theta
                scores = (np.square(y - mean) - (1 + _LEAST_EXCESS) * y) / 2
            else:
                scores = family.theta_scores(y, mean)
            # A long dot product would wake NumPy's threads, which then hold up SciPy's in the next pass.
            return float(np.sum(scores * chunk.row_weights))

        total, largest = model_frame.reduce(score, add, model_frame.design.working_width), self.tally.values[-1]
        return total / largest if family.theta == np.inf else -total * (1 + family.theta / largest)


class _Profile:
    """The fits of one model at some thetas, in order of their spread."""

    def __init__(self, poisson: Newton, first: Maximum, tally: Tally) -> None:
        assert isinstance(poisson.family, NegativeBinomial)
        self.poisson, self.family, self.tally = poisson, poisson.family, tally
        self.trials: list[_Trial] = []
        self._bounds: dict[tuple[float, float], tuple[float, float]] = {}
        self.record(0.0, poisson, first)

    def record(self, spread: float, newton: Newton, maximum: Maximum) -> _Trial:
        saturated = float(newton.family.constant(self.tally.values, self.tally.weights, None).sum())
        trial = _Trial(spread, newton, maximum, saturated - maximum.objective / 2, self.tally)
        insort(self.trials, trial, key=attrgetter("spread"))
        return trial

    def at(self, spread: float, restarts: bool = False) -> _Trial:
        """Fit at one spread, starting between the fits on either side."""
        position = bisect(self.trials, spread, key=attrgetter("spread"))
        below = self.trials[position - 1]
        if below.spread == spread:
            return below
        start = below.maximum.coefficients
        if position < len(self.trials):
            above = self.trials[position]
            share = (spread - below.spread) / (above.spread - below.spread)
            start = start + share * (above.maximum.coefficients - start)
        newton = self.poisson.under(replace(self.family, theta=float(_theta(self.tally, spread))))
        found = resumed_supremum(newton, below.maximum, start, precise=False)
        if restarts:  # other ones at each theta
            found = best_of_restarts(newton, found, precise=False, seed=len(self.trials))
        return self.record(spread, newton, found)

    @property
    def best(self) -> _Trial:
        return max(self.trials, key=attrgetter("log_likelihood"))

    def search(self) -> _Trial:
        """Return the fit at the highest peak."""
        if len(self.trials) == 1:
            self.at(float(np.log1p(self.tally.values[-1])), restarts=True)  # a theta of 1
        while (spread := self._most_promising()) is not None:
            self.at(spread, restarts=True)
        best, poisson = self.best, self.trials[0]
        gaps = [gap for gap in pairwise(self.trials) if self._may_beat(best, *gap)]
        peaks = [peak for gap in gaps for peak in self._peaks(*gap)]
        if poisson is best and poisson.slope <= 0:
            peaks.append(poisson)
        return max(peaks, key=attrgetter("log_likelihood"), default=best)

    def _most_promising(self) -> float | None:
        """Return the spread with the highest bound, in the wide gaps that may hold a better fit than any so far."""
        best, last = self.best, self.trials[-1]
        wide = [(below, above) for below, above in pairwise(self.trials) if above.spread - below.spread > _RESOLUTION]
        highest, spread = max(self._bound(*gap) for gap in [*wide, (last, None)])
        if highest > best.log_likelihood:
            return spread
        return last.spread + _RESOLUTION if last is best else None

    def _may_beat(self, best: _Trial, below: _Trial, above: _Trial) -> bool:
        if below is best:
            return best.slope > 0
        if above is best:
            return best.slope < 0
        return self._bound(below, above)[0] > best.log_likelihood

    def _bound(self, below: _Trial, above: _Trial | None) -> tuple[float, float]:
        """Return the most that the likelihood can be between two fits or past the last, and where to fit next."""
        key = below.spread, np.inf if above is None else above.spread
        if key not in self._bounds:
            if above is None:
                spreads, theta, deviance = below.spread + _BEYOND, 0.0, 0.0
                allowed = below.spread + _RESOLUTION, np.inf
            else:
                width = above.spread - below.spread
                spreads, theta, deviance = (
                    below.spread + _WITHIN * width,
                    _theta(self.tally, above.spread),
                    above.maximum.objective,
                )
                allowed = below.spread + width / 4, above.spread - width / 4
            thetas = _theta(self.tally, spreads)
            shares = (thetas - theta) / (_theta(self.tally, below.spread) - theta)
            chord = deviance + shares * (below.maximum.objective - deviance)
            bounds = saturated_negative_binomial(self.tally.values, thetas[:, None]) @ self.tally.weights - chord / 2
            self._bounds[key] = float(bounds.max()), float(np.clip(spreads[bounds.argmax()], *allowed))
        return self._bounds[key]

    def _peaks(self, below: _Trial, above: _Trial) -> list[_Trial]:
        """Return the peaks that the slopes and the heights of two fits show to lie between them."""
        from scipy.optimize import brentq  # slow to import

        if below.slope > 0 > above.slope:
            return [self.at(brentq(lambda spread: self.at(spread).slope, below.spread, above.spread, xtol=1e-10))]
        rises = above.log_likelihood > below.log_likelihood
        turns = above.slope < 0 if rises else below.slope > 0
        if not turns or above.spread - below.spread < _NARROWEST:
            return []
        middle = self.at((below.spread + above.spread) / 2)
        return self._peaks(below, middle) + self._peaks(middle, above)
