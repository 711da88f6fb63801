"""The columns of a MARS model as axes: every level by name, numbers without their far tails, and gaps."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axis import Axis

from regformula.design.grid import Varied
from regformula.design.hinges import Condition, read_factor
from regformula.design.model_frame import ModelFrame
from regformula.design.predictors import Predictor
from regformula.errors import listing
from regformula.fitting.fit import Fit
from regformula.fitting.prediction import predict_defined
from regformula.formula.inverse import Transformation
from regformula.formula.tree import Node, column_node
from regformula.report.plots.predictors import LONGEST_LEVEL, MISSING, SLANTED, PredictorAxis, told_apart
from regformula.report.plots.sheet import SMALL, clipped, literal, size_of, wrapped
from regformula.report.plots.slices import Slices

_TAIL, _TAIL_ROWS, _LARGEST_TAIL = 0.01, 3, 0.05  # what lies beyond the bulk on each side
_BEYOND = 0.25  # how far an axis goes past the bulk and the knots, as a share of their range
_LETTERS_PER_INCH, _SHORTEST_LINE, _MOST_LINES = 12, 11, 3  # names that cannot be wrapped within these are slanted


@dataclass(frozen=True)
class LevelAxis(PredictorAxis):
    """Levels in the order of ``observed``, each with its name. A gap is a level too."""

    names: list[str]
    left_out: list[str]

    def places(self, values: np.ndarray) -> np.ndarray:
        found = pd.Index(self.observed).get_indexer(values)
        return np.where(found < 0, np.nan, found)

    def words(self, values: np.ndarray) -> list[str]:
        return [self.names[int(place)] for place in self.places(values)]

    def note(self) -> str:
        if not self.left_out:
            return ""
        return (
            f"There is no room for {len(self.left_out):,} of the {len(self.left_out) + len(self.names):,} levels of "
            f"{clipped(self.name)}, those with the most ordinary effects: {listing(map(clipped, self.left_out))}."
        )

    def mark(self, axis: Axis, upright: bool = False) -> None:
        axis.set_label_text(literal(self.name, 28))
        places, longest = range(len(self.names)), max(map(len, self.names))
        room = int(_LETTERS_PER_INCH * size_of(axis.axes)[0] / len(self.names))
        if upright:
            axis.set_ticks(places, told_apart(self.names, LONGEST_LEVEL), fontsize=SMALL)
        elif longest <= room or (room >= _SHORTEST_LINE and longest <= _MOST_LINES * room):
            axis.set_ticks(places, [wrapped(name, room) for name in self.names], fontsize=SMALL)
        else:
            axis.set_ticks(places, told_apart(self.names, LONGEST_LEVEL), fontsize=SMALL, **SLANTED)


@dataclass(frozen=True)
class TrimmedAxis(PredictorAxis):
    """A number over the range of ``observed``. Values beyond that have no place."""

    def places(self, values: np.ndarray) -> np.ndarray:
        return np.where((values >= self.observed[0]) & (values <= self.observed[-1]), super().places(values), np.nan)


class MarsSlices(Slices):
    """Predictions near the typical row, on the scale of the response or with its transformation ``undone``."""

    def __init__(self, fit: Fit, model_frame: ModelFrame, undone: Transformation | None, most_levels: int) -> None:
        self.undone, self.most_levels, self.axes = undone, most_levels, dict[str, PredictorAxis]()
        super().__init__(fit, model_frame, "plot_effects()")
        if self.typical:
            self.held = {name: self._commonest(self.grid[name]) for name in self.names}

    def __getitem__(self, name: str) -> PredictorAxis:
        if name not in self.axes:
            column = super().__getitem__(name)
            is_factor = any(source.node == column_node(name) for source in self.fit.design.sources)
            self.axes[name] = self._levels(column) if column.levelled or is_factor else self._bulk(column)
        return self.axes[name]

    def predict(self, varied: Varied) -> np.ndarray:
        return self.shown_as(super().predict(varied))

    def linear_predictor(self, varied: Varied) -> np.ndarray:
        return predict_defined(self.fit, self.grid.frame(varied, self.held), scale="link")

    def shown_as(self, means: np.ndarray) -> np.ndarray:
        return means if self.undone is None else self.undone.inverse(means)

    def knots(self, name: str) -> np.ndarray:
        return np.empty(0) if self[name].levelled else super().knots(name)

    def crossed(self, pair: tuple[str, str], factors: Sequence[Node]) -> "MarsSlices":
        """Return slices for two columns that share some ``factors``.

        A number of which those ask only whether it is missing has two levels: its median and the gap.
        """
        crossed = copy(self)
        crossed.axes = dict(self.axes)
        for name in pair:
            own = [read_factor(node, self.fit.design) for node in factors if name in node.names]
            only_gaps = all(isinstance(factor, Condition) and factor.test.value == "is.na" for factor in own)
            if only_gaps and not self[name].levelled:
                column = self[name]
                names = [f"{column.words(np.array([column.typical]))[0]} (median)", MISSING]
                crossed.axes[name] = _level_axis(column, np.array([column.typical, np.nan]), names, [])
        return crossed

    def _held_at(self, name: str) -> str:
        return _words(self.grid[name], np.array([self.held[name]]))[0]

    def _commonest(self, column: Predictor) -> Any:
        """Return the typical value, which for a factor that is mostly missing is a gap."""
        gaps = column.values.absent()
        mostly_missing = column.levelled and gaps.sum() > np.count_nonzero(column.values.data == column.typical)
        return column.values.data[gaps][0] if mostly_missing else column.typical

    def _bulk(self, column: PredictorAxis) -> TrimmedAxis:
        data, observed = column.values.data.astype(float), column.observed.astype(float)
        data = data[np.isfinite(data)]
        tail = np.clip(_TAIL_ROWS / data.size, _TAIL, _LARGEST_TAIL)
        core = np.append(np.quantile(data, [tail, 1 - tail]), super().knots(column.name))
        margin = _BEYOND * np.ptp(core)
        if not margin or np.ptp(data) <= np.ptp(core) + 2 * margin:  # every row fits in an axis of that length
            margin = np.inf
        low, high = core.min() - margin, core.max() + margin
        ends = np.clip([np.floor(low), np.ceil(high)] if column.whole else [low, high], observed[0], observed[-1])
        inside = observed[(observed >= ends[0]) & (observed <= ends[1])]
        return TrimmedAxis(**vars(replace(column, observed=np.union1d(inside, ends) if column.between else inside)))

    def _levels(self, column: PredictorAxis) -> LevelAxis:
        """Put unordered levels in the order of their effects, others in their own order, and any gap last.

        Of too many levels, keep the commonest, any gap, and those whose effects are furthest from the median effect.
        """
        levels, counts = np.unique(column.values.data, return_counts=True)
        effects, gaps = self.predict({column.name: levels}), _absent(column, levels)
        always = gaps | (np.arange(levels.size) == counts.argmax())
        distance = np.abs(effects - pd.Series(effects).median())
        by_claim = np.lexsort([-counts, -distance, ~always])
        kept, rest = np.sort(by_claim[: self.most_levels]), by_claim[self.most_levels :]
        along = effects if column.values.kind in ("text", "factor") else levels
        shown = levels[kept[np.lexsort([along[kept], gaps[kept]])]]
        return _level_axis(column, shown, _words(column, shown), _words(column, levels[rest]))


def _level_axis(column: PredictorAxis, levels: np.ndarray, names: list[str], left_out: list[str]) -> LevelAxis:
    levelled = replace(column, observed=levels, levelled=True, between=False)
    return LevelAxis(**vars(levelled), names=names, left_out=left_out)


def _absent(column: Predictor, values: np.ndarray) -> np.ndarray:
    return values < 0 if column.values.categorical else values != values


def _words(column: Predictor, values: np.ndarray) -> list[str]:
    gaps = _absent(column, values)
    present = iter(column.words(values[~gaps]))
    return [MISSING if gap else next(present) for gap in gaps]
