"""Maximum likelihood by Newton's method. Each step is one weighted least-squares pass over the rows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from regformula.design.chunks import Chunk
from regformula.design.coding import Block
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError
from regformula.fitting.cross_products import BlockLayout, CrossProducts, Regressand, Times
from regformula.fitting.feasible import feasible_coefficients
from regformula.fitting.separation import complete_eta, find_cone
from regformula.numerics.families import Family
from regformula.numerics.reduction import triangle
from regformula.numerics.separation import Cone
from regformula.numerics.solution import ROUNDING, Solution, solve
from regformula.numerics.working import Working

# The decrement is the fall in deviance that the next step promises. At these shares of the dispersion, the weights
# behind the covariance have nine digits, or the deviance less the decrement has twelve decimals.
_PRECISE_PER_ROW = 1e-18
_DEVIANCE_ONLY = 1e-8
_TRUSTED = 1e-6
_LEAST_GAIN = 1e-3  # of the decrement; a step that gains less may have leapt to where the likelihood is flat
_MOST_HALVINGS, _ALL_HALVINGS = 80, 600  # of one step, and of all
_FIRST_TEST, _TEST_EVERY = 7, 3  # steps; a sound fit has converged by then, so only a slow one is tested for separation
_MOST_DRAWS = 7  # of an impossible start towards a possible one
_SLOW = 20  # steps, after which each is doubled for as long as that gains
_FLATTEST = 1e-6  # the least curvature that a step counts on, as a share of what the weights give


class Ending(Enum):
    """How a search for the maximum ended, in the words of an error."""

    MAXIMUM = "converged"
    EDGE = "has no maximum within the family's range"
    IMPOSSIBLE = "has no coefficients that keep every mean within the family's range"
    STALLED = "did not converge"
    SINGULAR = "lost all information on a coefficient"


class Point(NamedTuple):
    """Some coefficients, and what a pass over the rows found there."""

    coefficients: np.ndarray
    products: CrossProducts  # of the working residuals
    objective: float  # the deviance, with any penalty; infinite if some mean is impossible


class _Move(NamedTuple):
    """What came of a step."""

    point: Point | None  # None if no part of it gained
    halvings: int
    met_edge: bool  # whether a longer one would have made a mean impossible


@dataclass(frozen=True)
class Maximum:
    """Where the likelihood is greatest. Under separation, the coefficients are those of the rows that are left.

    With any other ``ending`` this is the best point that was found.
    """

    coefficients: np.ndarray
    objective: float
    point: Point  # the last that was read, a negligible step away
    span: Solution  # for its rank and collinear relations alone
    span_weight: float
    cone: Cone | None = None
    fixed: np.ndarray | None = None  # marks the coefficients that were held
    ending: Ending = Ending.MAXIMUM

    @property
    def direction(self) -> np.ndarray | None:
        """Coefficients that single out every separated row, if there are any."""
        return None if self.cone is None else self.cone.interior

    @property
    def columns(self) -> np.ndarray:
        """Marks the coefficients that are neither collinear nor held."""
        return self.span.kept if self.fixed is None else self.span.kept & ~self.fixed

    def at(self, point: Point, ending: Ending) -> "Maximum":
        """Return the same search, as having ended at a point."""
        return replace(self, coefficients=point.coefficients, objective=point.objective, point=point, ending=ending)

    @property
    def receding(self) -> bool:
        """Whether the coefficients were still moving when the likelihood stopped, as some rows' weights vanished."""
        moved = np.abs(self.coefficients - self.point.coefficients) @ self.span.sizes
        return bool(moved > 1e-5 * np.abs(self.coefficients) @ self.span.sizes + 1e-9 * np.sqrt(self.span_weight))


class Newton:
    """Maximises the likelihood of some blocks on the rows of a model frame."""

    may_separate = True
    most_steps = 200
    most_blocked = 3  # steps that may run into the edge of the possible means, before the iteration gives up

    def __init__(self, model_frame: ModelFrame, blocks: Sequence[Block], family: Family, mean_response: float) -> None:
        self.model_frame, self.family, self.mean_response = model_frame, family, mean_response
        self.rows = model_frame.counts.used
        self.layout = BlockLayout(model_frame, blocks)
        self.blocks = self.layout.blocks
        self.observed = family.link.name != family.canonical_link  # whether Newton's weights differ from Fisher's

    def under(self, family: Family) -> "Newton":
        """Return the same model under another value of its family's parameter."""
        other = copy(self)
        other.family = family
        return other

    def maximise(
        self,
        start: np.ndarray | None = None,
        ceiling: float = np.inf,
        precise: bool = True,
        fixed: np.ndarray | None = None,
    ) -> Maximum:
        """Iterate until a step changes nothing, or with ``precise`` false until it leaves the deviance as it is.

        A ``start`` is used if its deviance is under ``ceiling``. Columns marked ``fixed`` keep their start's values.
        """
        if start is not None and (point := self.read(start)).objective < ceiling:
            span = self.solution(point)
            if span.kept.all():  # a start's weights may hide a column, so they are not trusted to drop one
                found = self._iterate(Maximum(start, np.inf, point, span, point.products.weight, None, fixed), precise)
                if found.ending is not Ending.STALLED:
                    return found
        return self.afresh(start, precise, fixed)

    def afresh(self, start: np.ndarray | None, precise: bool, fixed: np.ndarray | None) -> Maximum:
        """Iterate from the responses themselves. Of the ``start``, only the ``fixed`` coefficients count."""
        return self._iterate(self.begin(start, fixed), precise)

    def resume(self, earlier: Maximum, start: np.ndarray, precise: bool) -> Maximum:
        """Iterate from ``start``, with the rank, the separation and the held columns of an ``earlier`` search."""
        return self._iterate(replace(earlier, point=self.read(start, earlier.direction)), precise)

    @np.errstate(over="ignore", invalid="ignore")  # a step that overflows gains nothing, and so ends the search
    def _iterate(self, first: Maximum, precise: bool) -> Maximum:
        """Take steps from the point of ``first``, testing for separation if they are slow to converge."""
        point, cone, direction, columns = first.point, first.cone, first.direction, first.columns

        def ended(ending: Ending, step: np.ndarray | float = 0.0, decrement: float = 0.0) -> Maximum:
            coefficients, objective = point.coefficients + step, point.objective - decrement
            return Maximum(coefficients, objective, point, first.span, first.span_weight, cone, first.fixed, ending)

        if point.objective == np.inf:
            return ended(Ending.IMPOSSIBLE)
        free, previous, blocked, halvings = columns, np.inf, 0, 0
        if direction is not None:
            point, free = self._without_separated(point, columns)
        for count in range(1, self.most_steps):
            step, decrement, enough = self.step(point, free, precise)
            creeping = 1e-4 * previous < decrement < 0.9 * previous  # the steps still to come add up to more
            if creeping and precise:
                enough /= 1000
            if decrement <= enough:
                return ended(Ending.MAXIMUM, step, decrement)
            slow, previous = decrement > 1e-2 * previous, decrement
            if slow and (count >= _FIRST_TEST or halvings):
                step, decrement = self.corrected(step, decrement, point, free, direction)
            moved, halved, met_edge = self._advance(point, step, decrement, direction)
            blocked, halvings = blocked + met_edge, halvings + halved
            if moved is None or halvings > _ALL_HALVINGS or (blocked > self.most_blocked and self.family.edges):
                break
            if count >= _SLOW and decrement > _TRUSTED * point.objective / self.rows:
                moved = self._extend(point, moved, direction)
            point = moved
            # A doubled step can take separated rows all the way to their limits, and end the iteration between tests.
            test_is_due = count >= _SLOW or (count >= _FIRST_TEST and (count - _FIRST_TEST) % _TEST_EVERY == 0)
            if self.may_separate and test_is_due:
                found = find_cone(self.layout, self.family, point.coefficients, direction, columns, self.mean_response)
                if found is not None:
                    cone, direction = found, found.interior
                    point, free = self._without_separated(self.read(point.coefficients, direction), columns)
        return ended(Ending.STALLED)

    def approach(self, most_steps: int) -> np.ndarray | None:
        """Return coefficients within a standard error of the maximum, if a few steps find them."""
        first = self.begin()
        point: Point | None = first.point
        for _ in range(most_steps):
            if point is None or point.objective == np.inf:
                break
            step, decrement, enough = self.step(point, first.columns, precise=False)
            if decrement <= enough / _DEVIANCE_ONLY:
                return point.coefficients + step
            point = self._advance(point, step, decrement, None).point
        return None

    def read(self, coefficients: np.ndarray, direction: np.ndarray | None = None, observed: bool = True) -> Point:
        """Pass over the rows, leaving out those that ``direction`` separates."""
        family, blocks, observed = self.family, self.blocks, observed and self.observed

        def respond(chunk: Chunk, times: Times) -> Regressand:
            eta = complete_eta(times(coefficients), chunk, blocks, direction)
            return regressand(family, chunk, eta, observed)

        products = self.layout.read(respond)
        return Point(coefficients, products, products.total)

    def step(self, point: Point, free: np.ndarray, precise: bool) -> tuple[np.ndarray, float, float]:
        """Return the step of the ``free`` coefficients, its decrement, and the decrement that is small enough."""
        rank, step = int(free.sum()), np.zeros(free.size)
        columns = point.products.matrix[:, np.append(self.layout.positions[free], -1)]
        lengths = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        R = triangle(columns)
        effects = R[:rank, -1]
        if rank:
            step[free], singular = lapack.dtrtrs(R[:rank, :rank], effects)
            if singular:
                return np.full(free.size, np.nan), np.inf, 0.0
        dispersion = 1.0
        if self.family.estimates_dispersion:  # one row that is all but impossible can make Pearson's estimate huge
            dispersion = min(lengths[-1] ** 2, abs(point.objective)) / self.rows
        rounding = (ROUNDING * lengths[:-1] @ np.abs(point.coefficients[free])) ** 2
        tolerance = _PRECISE_PER_ROW * self.rows if precise else _DEVIANCE_ONLY
        return step, float(effects @ effects), dispersion * tolerance + rounding

    def corrected(
        self, step: np.ndarray, decrement: float, point: Point, free: np.ndarray, direction: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        """Return the step under the true curvature, which takes a pass to subtract what the weights overstate.

        Where that curvature is negative, its size is used, so that the step still leads uphill.
        """
        if not self.observed or not np.isfinite(step).all():
            return step, decrement
        family, blocks, coefficients = self.family, self.blocks, point.coefficients

        def respond(chunk: Chunk, times: Times) -> Regressand:
            eta = complete_eta(times(coefficients), chunk, blocks, direction)
            with np.errstate(all="ignore"):
                surplus = Working(family, chunk.observed, eta, chunk.weights).surplus
            return Regressand(np.zeros(chunk.size), np.nan_to_num(surplus), 0.0)

        surplus = self.layout.read(respond).take(blocks)[0][:, free]
        R = triangle(point.products.take(blocks)[0][:, free])
        whitened = lapack.dtrtrs(R, surplus.T, trans=1)[0]
        if not np.abs(whitened).max() < 1 / ROUNDING:
            return step, decrement
        overstated, axes = np.linalg.eigh(whitened @ whitened.T)
        curvatures = np.maximum(np.abs(1 - overstated), _FLATTEST)
        corrected, effects = np.zeros(free.size), R @ step[free] @ axes
        corrected[free] = lapack.dtrtrs(R, axes @ (effects / curvatures))[0]
        return corrected, float(effects @ (effects / curvatures))

    def solution(self, point: Point, columns: np.ndarray | None = None) -> Solution:
        """Return the weighted regression of the working response on the columns, or on those that are marked."""
        X, precision = point.products.take(self.blocks)
        if columns is not None:
            X = X * columns
        return solve(X, point.products.y + X @ point.coefficients, point.products.ones, precision)

    @property
    def typical_eta(self) -> float:
        """The linear predictor of a possible mean that is close to the mean response."""
        return float(self.family.link.apply(self.family.start(np.array([self.mean_response]), None))[0])

    def begin(self, start: np.ndarray | None = None, fixed: np.ndarray | None = None) -> Maximum:
        """Find a first point from the responses themselves, and the rank of the columns. It is possible if any is."""
        family, blocks, typical_eta = self.family, self.blocks, self.typical_eta

        def regression(flat: bool) -> CrossProducts:
            def respond(chunk: Chunk, times: Times) -> Regressand:
                offset = 0.0 if chunk.offset is None else chunk.offset
                if flat:
                    return Regressand(np.full(chunk.size, typical_eta) - offset, chunk.weights, 0.0)
                eta = family.link.apply(family.start(chunk.observed, chunk.weights))
                resid, weights, _ = regressand(family, chunk, eta, observed=False)
                return Regressand(resid + eta - offset, weights, 0.0)

            return self.layout.read(respond)

        def of_others(products: CrossProducts) -> Solution:
            X, precision = products.take(blocks)
            return solve(X * columns, products.y - X @ held, products.ones, precision)

        products = regression(flat=False)
        span = products.solve(blocks)
        if start is None or fixed is None:
            columns, held = span.kept, np.zeros(span.kept.size)
            point = self.read(span.coefficients)
        else:
            columns, held = span.kept & ~fixed, np.where(fixed, start, 0)
            point = self.read(of_others(products).coefficients + held)
        if point.objective == np.inf or fixed is not None:
            level = regression(flat=True)
            flat = of_others(level)
            anchor = self.read(flat.coefficients + held)
            if anchor.objective == np.inf:
                directions = flat.root * np.sqrt(level.weight)
                found = feasible_coefficients(
                    self.model_frame, blocks, family, anchor.coefficients, directions, typical_eta
                )
                anchor = anchor if found is None else self.read(found)
            point = self._best_between(point, anchor)
        return Maximum(point.coefficients, point.objective, point, span, products.weight, None, fixed)

    def _best_between(self, point: Point, anchor: Point) -> Point:
        """Draw a point towards a possible one by halves, for as long as it is impossible or that gains."""
        for _ in range(_MOST_DRAWS if anchor.objective < np.inf else 0):
            nearer = self.read((point.coefficients + anchor.coefficients) / 2)
            if nearer.objective > point.objective:
                break
            point = nearer
        return min(anchor, point, key=lambda point: point.objective)

    def _advance(self, point: Point, step: np.ndarray, decrement: float, direction: np.ndarray | None) -> _Move:
        """Take the step, or half of it and so on, until it gains a little of the ``decrement`` that it promises."""
        allowed = point.objective + 1e-9 * abs(point.objective) + ROUNDING * point.products.weight
        if decrement < _TRUSTED * point.objective / self.rows:  # the objective's own rounding may hide such a gain
            allowed += _TRUSTED * point.objective
        met_edge = False
        for halvings in range(_MOST_HALVINGS if np.isfinite(step).all() else 0):
            moved = self.read(point.coefficients + step, direction)
            if moved.objective <= allowed - _LEAST_GAIN * decrement:
                return _Move(moved, halvings, met_edge)
            met_edge |= moved.objective == np.inf
            step, decrement = step / 2, decrement / 2
        return _Move(None, _MOST_HALVINGS, met_edge)

    def _extend(self, point: Point, moved: Point, direction: np.ndarray | None) -> Point:
        """Double a move for as long as that gains. Far up an exponential, Newton's step changes eta by only 1."""
        for _ in range(_MOST_HALVINGS):
            further = self.read(2 * moved.coefficients - point.coefficients, direction)
            if not further.objective < moved.objective:
                break
            moved = further
        return moved

    def _without_separated(self, point: Point, columns: np.ndarray) -> tuple[Point, np.ndarray]:
        """Restate a point on the rows that are left in the columns that they determine, and mark those."""
        left = self.solution(point, columns)
        spanned = np.where(columns & ~left.kept, point.coefficients, 0)
        coefficients = point.coefficients - spanned + left.aliases @ spanned[~left.kept]
        return point._replace(coefficients=coefficients), left.kept

    def failure(self, ending: Ending) -> DataError:
        family, safe = self.family, self.family.safe_link
        if family.link.name == safe or family.link.limits == (0, 1):
            advice = "Look for extreme values in the columns or the offset, or use fewer terms."
        else:
            advice = f'Under this link the best fit may lie on the edge of the possible means. Try link="{safe}".'
        return DataError(f"the {family.name} fit with the {family.link.name} link {ending.value}. {advice}")


def regressand(family: Family, chunk: Chunk, eta: np.ndarray, observed: bool) -> Regressand:
    """Return a chunk's working residuals and weights at ``eta``, and its deviance; infinite if that is impossible."""
    with np.errstate(all="ignore"):
        working = Working(family, chunk.observed, eta, chunk.weights)
        if working.possible:
            resid, weights = working.least_squares(observed)
            deviance = float(working.deviances.sum())
            if np.isfinite(deviance + weights.sum() + resid.sum()):
                return Regressand(resid, weights, deviance)
    return Regressand(np.zeros(chunk.size), np.zeros(chunk.size), np.inf)
