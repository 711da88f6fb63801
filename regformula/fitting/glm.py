"""Generalised linear models: each set of blocks is fitted by iteration, from the last fit where there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.coding import Block, block_columns, block_width
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame
from regformula.fitting.auc import area_under_curve
from regformula.fitting.estimates import Covariance, Estimates
from regformula.fitting.firth import Firth
from regformula.fitting.fit import Fit, Method
from regformula.fitting.newton import Ending, Maximum, Newton, Point, regressand
from regformula.fitting.response import check_response
from regformula.fitting.restarts import supremum
from regformula.fitting.separation import limits_on
from regformula.fitting.supremum import nearby_supremum
from regformula.fitting.theta import best_theta
from regformula.numerics.families import Family, NegativeBinomial, Totals
from regformula.numerics.moves import Move
from regformula.numerics.separation import Separation
from regformula.numerics.solution import ROUNDING, Solution
from regformula.numerics.tally import Tally

_HELD_ROWS = 2**14  # up to here, fetching the rows anew would be much of a pass
_PILOT_SHARE = 32  # a large fit starts from the fit to one row in so many
_PILOT_ROWS_PER_COLUMN = 600  # or from more, if it has many columns
_PILOT_ROWS = 2**18  # at most
_LEAST_STRIDE = 5  # beneath which that start costs as much as it saves
_PILOT_STEPS = 7
_NEEDED = 1e-3  # a column is needed if the deviance is greater by this share without it
_PERFECT = 16 * ROUNDING  # residuals of this share of the response are the rounding of the link and its inverse


class Likelihood:
    """Fits models of one family on one set of rows."""

    def __init__(self, model_frame: ModelFrame, family: Family, method: Method) -> None:
        self.family, self.method = family, method
        self.model_frame = model_frame.thinned(1) if model_frame.counts.used <= _HELD_ROWS else model_frame
        self.weight, self.mean_response = check_response(self.model_frame, family)
        self._last: Maximised | None = None
        self._baselines: dict[Family, tuple[float, Totals]] = {}

    def prepare(self, blocks: Sequence[Block]) -> None:
        """No pass serves two models."""

    def solve(self, blocks: Sequence[Block]) -> "Maximised":
        """Fit some blocks, and any parameter of the family."""
        last = self._last
        if last is None or last.blocks != list(blocks):
            start = self._pilot(blocks) if last is None else last.start_for(blocks)
            if isinstance(self.family, NegativeBinomial):
                last = self._with_theta(blocks, self.family, start)
            else:
                last = self.maximise(blocks, self.family, start)
            if last.maximum.ending is not Ending.MAXIMUM:
                raise last.newton.failure(last.maximum.ending)
            self._last = last
        return last

    def maximiser(self, model_frame: ModelFrame, blocks: Sequence[Block], family: Family) -> Newton:
        return (Firth if self.method == "firth" else Newton)(model_frame, blocks, family, self.mean_response)

    def maximise(
        self, blocks: Sequence[Block], family: Family, start: np.ndarray | None, precise: bool = True
    ) -> "Maximised":
        """Return the greatest likelihood of some blocks, even if only the edge of the possible means attains it."""
        newton = self.maximiser(self.model_frame, blocks, family)
        found = supremum(newton, start, self._ceiling(family), precise)
        return Maximised(self, newton, _settled(newton, found), precise)

    def _ceiling(self, family: Family) -> float:
        """A start far worse than a constant is worse than none."""
        return 2 * self.baseline(family)[0]

    def _pilot(self, blocks: Sequence[Block]) -> np.ndarray | None:
        """Fit evenly spaced rows, which saves a large fit two or three passes."""
        rows, columns = self.model_frame.counts.used, max(sum(map(block_width, blocks)), 1)
        wanted = min(max(rows // _PILOT_SHARE, _PILOT_ROWS_PER_COLUMN * columns), _PILOT_ROWS)
        stride = rows // wanted | 1  # odd, so as not to keep step with a pattern of rows
        if rows <= _HELD_ROWS or stride < _LEAST_STRIDE:
            return None
        return Newton(self.model_frame.thinned(stride), blocks, self.family, self.mean_response).approach(_PILOT_STEPS)

    def _with_theta(self, blocks: Sequence[Block], family: NegativeBinomial, start: np.ndarray | None) -> "Maximised":
        """Estimate theta afresh, since the one that another model has may lie at a lesser peak of this one."""
        poisson = self.maximiser(self.model_frame, blocks, replace(family, theta=np.inf))
        first = nearby_supremum(poisson, start, self._ceiling(poisson.family), precise=False)
        newton, maximum = best_theta(poisson, first)
        return Maximised(self, newton, _settled(newton, maximum), precise=True)

    def baseline(self, family: Family) -> tuple[float, Totals]:
        """Return the deviance of the mean response, and what the log-likelihood needs besides a deviance."""
        if family not in self._baselines:
            mean = np.array([self.mean_response])

            def sums(chunk: Chunk) -> np.ndarray:
                weights = chunk.row_weights
                deviances = family.unit_deviance(chunk.observed, mean) * weights
                return np.array([deviances.sum(), family.constant(chunk.observed, weights, chunk.trials).sum()])

            deviance, constant = self.model_frame.reduce(sums, add, 16).tolist()
            precisions = self._log_precisions() if family.needs_precisions else None
            self._baselines[family] = deviance, Totals(self.model_frame.counts.used, self.weight, constant, precisions)
        return self._baselines[family]

    def _log_precisions(self) -> Tally | None:
        def pooled(logs: np.ndarray, rows: np.ndarray) -> Tally:
            return Tally.of(logs, rows, logs)

        if self.model_frame.design.weights is None:
            return None
        return self.model_frame.reduce(
            lambda chunk: pooled(np.log(chunk.row_weights), np.ones(chunk.size)), lambda a, b: pooled(*a.joined(b)), 16
        )

    @cached_property
    def rounding(self) -> float:
        """The deviance that rounding leaves in a perfect fit. It matters only where it would pass for a dispersion."""
        if not self.family.estimates_dispersion:
            return 1e-300
        of_mean = self.weight * self.mean_response**2 / (self.family.variance(np.array(self.mean_response)) or 1)
        return float(_PERFECT**2 * (self.baseline(self.family)[0] + of_mean)) or 1e-300

    def null_deviance(self, family: Family, centered: bool) -> float:
        """Return the deviance of the offset with a constant, or if not ``centered`` of the offset alone."""
        if not centered:

            def deviance(chunk: Chunk) -> float:
                eta = np.zeros(chunk.size) if chunk.offset is None else chunk.offset
                return regressand(family, chunk, eta, observed=False).total

            return self.model_frame.reduce(deviance, add, 16)
        if not self.model_frame.design.formula.offsets:
            return self.baseline(family)[0]
        null = supremum(Newton(self.model_frame, [()], family, self.mean_response), precise=False)
        return np.nan if null.ending is Ending.STALLED else null.objective


def _settled(newton: Newton, found: Maximum) -> Maximum:
    """Refuse a search that stalled. Any other has found the least deviance, whether or not a fit attains it."""
    if found.ending is Ending.STALLED:
        raise newton.failure(found.ending)
    return found


@dataclass(frozen=True)
class Maximised:
    """One generalised linear model. A Firth fit's ``deviance`` includes the penalty."""

    solver: Likelihood
    newton: Newton
    maximum: Maximum
    precise: bool

    @property
    def blocks(self) -> list[Block]:
        return self.newton.blocks

    @property
    def family(self) -> Family:
        return self.newton.family

    @property
    def rank(self) -> int:
        return int(self.maximum.columns.sum())  # held columns count in Firth's penalty, but not here

    @property
    def deviance(self) -> float:
        return self.maximum.objective if abs(self.maximum.objective) > self.rounding else 0.0

    @property
    def rounding(self) -> float:
        return self.solver.rounding

    @property
    def totals(self) -> Totals:
        return self.solver.baseline(self.family)[1]

    @cached_property
    def _spans(self) -> dict[Block, range]:
        return dict(zip(self.blocks, block_columns(self.blocks), strict=True))

    def start_for(self, blocks: Sequence[Block]) -> np.ndarray:
        """Return coefficients for other blocks: zero for any that enter, the others making up for any that leave."""
        span, coefficients = self.maximum.span, self.maximum.coefficients
        staying = set(blocks)
        leaving = [column for block, columns in self._spans.items() if block not in staying for column in columns]
        if leaving and span.kept.all() and self.maximum.cone is None:
            shift = np.linalg.lstsq(span.root[leaving], coefficients[leaving], rcond=None)[0]
            coefficients = coefficients - span.root @ shift
        parts = [
            coefficients[self._spans[block]] if block in self._spans else np.zeros(len(columns))
            for block, columns in zip(blocks, block_columns(blocks), strict=True)
        ]
        return np.concatenate([[], *parts])

    def prepare(self, blocks: Sequence[Block]) -> None:
        """No pass serves two models."""

    def solve(self, blocks: Sequence[Block]) -> "Maximised":
        if list(blocks) == self.blocks:
            return self
        if self.solver.method == "firth" and set(blocks) <= set(self.blocks):  # a test keeps the larger one's penalty
            fixed = np.repeat([block not in blocks for block in self.blocks], list(map(len, self._spans.values())))
            start = np.zeros(fixed.size)
            start[~fixed] = self.start_for([block for block in self.blocks if block in blocks])
            found = supremum(self.newton, start, self._ceiling, fixed=fixed)
            return replace(self, maximum=_settled(self.newton, found))
        return self.solver.maximise(blocks, self.family, self.start_for(blocks), precise=self.solver.method == "firth")

    @property
    def _ceiling(self) -> float:
        """The deviance above which a start for a restricted fit is worse than none."""
        return self.deviance + 2 * self.solver.baseline(self.family)[0]

    def holding(self, column: int, value: float, near: np.ndarray | None = None, restarts: bool = False) -> Maximum:
        """Return the maximum with one coefficient held at a value. Its deviance is infinite if no means are possible.

        It follows the fit's own maximum, or the one ``near`` some coefficients. ``restarts`` look for others too.
        """
        span, start = self.maximum.span, (self.maximum.coefficients if near is None else near).copy()
        if self.maximum.cone is None and near is None:  # the others move as their correlations with it suggest
            covariances = span.root @ span.root[column]
            start += covariances / covariances[column] * (value - start[column])
        start[column] = value
        fixed = np.arange(start.size) == column
        search = supremum if restarts else nearby_supremum
        found = search(self.newton, start, self._ceiling, self.solver.method == "firth", fixed)
        return _settled(self.newton, found)

    def without_each(self, positions: Sequence[int]) -> list[Move]:
        smaller = (self.solve(self.blocks[:position] + self.blocks[position + 1 :]) for position in positions)
        return [(self.rank - submodel.rank, submodel.deviance) for submodel in smaller]

    def with_each(self, added: Sequence[Block]) -> list[Move]:
        larger = (self.solve([*self.blocks, block]) for block in added)
        return [(submodel.rank - self.rank, submodel.deviance) for submodel in larger]

    def as_fit(self, design: Design) -> Fit:
        if not self.precise:
            return self.solver.maximise(self.blocks, self.family, self.maximum.coefficients).as_fit(design)
        solver, family = self.solver, self.family
        point, solution = self._final_regression()
        separation = self._separation()
        span = solution if separation is None else separation.span
        separated = 0 if separation is None else separation.rows  # with no variance, they say nothing of the dispersion
        df_resid = self.totals.rows - separated - solution.rank
        dispersion, df = 1.0, np.inf
        if family.estimates_dispersion:
            dispersion, df = solution.ssr / (df_resid or np.nan), df_resid
        deviance = max(point.objective, 0.0) if solution.ssr else 0.0
        centered = span.constant is not None
        null_deviance = solver.null_deviance(family, centered)
        fit = Fit(
            design=design,
            counts=solver.model_frame.counts,
            family=family,
            method=solver.method,
            estimates=Estimates(solution, dispersion, df, Covariance(), separation),
            deviance=deviance,
            explained=(0.0 if null_deviance <= self.rounding else null_deviance) - deviance,
            totals=self.totals,
            total_weight=point.products.weight,
        )
        return replace(fit, auc=area_under_curve(fit, solver.model_frame))

    def _final_regression(self) -> tuple[Point, Solution]:
        """Return the pass and the weighted regression from which the covariance follows."""
        maximum, firth = self.maximum, self.solver.method == "firth"
        point, direction = maximum.point, maximum.direction
        if self.newton.observed or firth:  # the covariance is that of the expected information
            point = self.newton.read(maximum.coefficients, direction, observed=False)
        solution = self.newton.solution(point)
        if not firth:
            self._check_columns(solution)
        # The regression takes one more step of Fisher's scoring, which heads for another maximum than Firth's, and
        # overshoots where the observed information is far greater than the expected.
        same_columns = maximum.cone is None and np.array_equal(solution.kept, maximum.columns)
        if firth or (self.newton.observed and same_columns and self.deviance and solution.ssr):
            X = point.products.take(self.blocks)[0]
            effects = (X @ solution.root).T @ (X @ maximum.coefficients)
            pearson = float(point.products.y @ point.products.y)
            solution = replace(solution, coefficients=maximum.coefficients, effects=effects, ssr=pearson)
        if self.family.estimates_dispersion and not self.deviance:
            solution = replace(solution, ssr=0.0)
        return point, solution

    def _check_columns(self, solution: Solution) -> None:
        """Refuse a fit whose final weights are so uneven that they hide a column which it needs."""
        maximum = self.maximum
        if maximum.cone is None and maximum.ending is Ending.MAXIMUM and (maximum.columns & ~solution.kept).any():
            without = self.newton.read(solution.coefficients).objective
            if without > (1 + _NEEDED) * maximum.objective + self.rounding:
                raise self.newton.failure(Ending.SINGULAR)

    def _separation(self) -> Separation | None:
        if (cone := self.maximum.cone) is None:
            return None
        blocks, direction = self.blocks, cone.interior

        def count(chunk: Chunk) -> float:
            separated = limits_on(chunk, blocks, direction) != 0
            return separated.sum() if chunk.repeats is None else chunk.repeats[separated].sum()

        rows = self.solver.model_frame.reduce(count, add, 16)
        return Separation(cone.extremes(), int(rows), self.maximum.span, self.maximum.span_weight)
