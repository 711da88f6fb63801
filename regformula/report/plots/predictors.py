"""A column of the data as an axis."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from regformula.design.predictors import MOST_LEVELS, Predictor
from regformula.formula.zones import to_times
from regformula.report.plots.sheet import SMALL, clipped, literal, size_of

MISSING = "(missing)"
LEVEL_INCHES = 0.18  # along an axis, for one level's name
LONGEST_LEVEL = 48
SLANTED: dict[str, Any] = {"rotation": 55, "ha": "right", "rotation_mode": "anchor"}
_LETTER_INCHES = 0.065


@dataclass(frozen=True)
class PredictorAxis(Predictor):
    shown: np.ndarray  # the values on the rows that are drawn

    @property
    def whole(self) -> bool:
        """Whether the column holds only whole numbers, to judge by its quantiles."""
        return not np.any(self.observed % 1)

    @property
    def length(self) -> float:
        """The inches that the axis needs to name every level; none for a number."""
        return LEVEL_INCHES * self.observed.size if self.levelled else 0.0

    @property
    def name_length(self) -> float:
        """The inches that the longest name of a level takes; none for a number."""
        if not self.levelled:
            return 0.0
        return _LETTER_INCHES * min(max(map(len, self.words(self.observed))), LONGEST_LEVEL)

    def places(self, values: np.ndarray) -> np.ndarray:
        """Return where values lie on the axis; NaN for one that has no place."""
        if self.levelled:
            return np.where(np.isin(values, self.observed), np.searchsorted(self.observed, values), np.nan)
        if self.values.kind == "date":
            return dates.date2num(to_times(values, self.values.zone).tz_localize(None))
        return values.astype(float)

    def scattered(self) -> np.ndarray:
        """Return the places of the rows shown, jittered within a level so that they do not hide each other."""
        places = self.places(self.shown)
        jitter = np.random.default_rng(list(self.name.encode(errors="replace"))).uniform(-0.2, 0.2, places.size)
        return places + jitter if self.levelled else places

    def note(self) -> str:
        """Say which levels are left out, if any are."""
        if not self.levelled or self.distinct == self.observed.size:
            return ""
        return f"Of the {self.distinct:,} levels of {clipped(self.name)}, the {MOST_LEVELS} most frequent are shown."

    def mark(self, axis: Axis, upright: bool = False) -> None:
        """Name an axis, and give it ticks that suit the column and the room."""
        axis.set_label_text(literal(self.name, 28))
        if self.levelled:
            mark_levels(axis, self.words(self.observed), upright)
        elif self.values.kind == "date":
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            axis.set_major_locator(locator)
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        else:
            long = np.abs(self.observed).max() >= 1e4
            axis.set_major_locator(MaxNLocator(4 if long else 6, steps=[1, 2, 5, 10], integer=self.whole))


def mark_levels(axis: Axis, names: list[str], upright: bool = False) -> None:
    """Name the places 0, 1, ... of an axis: all, or every few if there is no room."""
    names, inches = told_apart(names, 16), size_of(axis.axes)[upright]
    letters_per_inch = len(names) * (max(map(len, names)) + 1) / inches
    stride = ceil(len(names) / (6 * inches))
    style: dict[str, Any] = {"fontsize": SMALL} if letters_per_inch > 11 else {}
    if letters_per_inch > 14 and not upright:
        style |= SLANTED
    axis.set_ticks(range(0, len(names), stride), names[::stride], **style)


def told_apart(names: list[str], longest: int) -> list[str]:
    """Return ``literal`` names, cut to ``longest`` characters, or to more if two would then be alike."""
    while longest < max(map(len, names)) and len({clipped(name, longest) for name in names}) < len(set(names)):
        longest += 4
    return [literal(name, longest) for name in names]
