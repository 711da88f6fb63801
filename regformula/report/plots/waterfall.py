"""One row's contributions, as bars that lead from the baseline to its prediction."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regformula.data.frame import Frame
from regformula.errors import DataError, counted, listing
from regformula.fitting.contributions import contributions
from regformula.fitting.fit import Fit
from regformula.fitting.prediction import new_source
from regformula.report.means import response_name
from regformula.report.plots.curves import undone_for
from regformula.report.plots.predictors import LONGEST_LEVEL, MISSING
from regformula.report.plots.sheet import BLUE, GREY, RED, ROW_INCHES, SMALL, clipped, literal, open_sheet, size_of
from regformula.report.table import number
from regformula.report.table.keyed import key_text

_MOST_BARS = 12
_BETWEEN_ROWS = 0.1  # inches
_LINKS_IN_WORDS = {"logit": "Log odds"}


class _Bar(NamedTuple):
    name: list[str]  # a line for each column that it reads
    change: float


class _Scale:
    """The way from the linear predictor to the number that a reader knows."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.link, self.undone = fit, fit.family.link, undone_for(fit, None)
        self.name = self.undone.original.text if self.undone else response_name(fit)
        self.axis_name = _LINKS_IN_WORDS.get(self.link.name) or response_name(fit, on_link=True)
        self.differs = self.undone is not None or self.link.name != "identity"
        self.falls = self.link.falls != (self.undone is not None and self.undone.falls)

    def words(self, eta: float) -> str:
        """Write the prediction for a linear predictor. Part of the way along, it may be no possible mean."""
        with np.errstate(all="ignore"):
            mean = self.link.inverse(np.array([eta]))
            value = self.undone.inverse(mean) if self.undone else mean
        low, high = self.fit.family.mean_range
        return number(float(value[0])) if low <= mean[0] <= high else "out of range"


def waterfall(fit: Fit, row: Any, ax: Axes | None) -> Figure:
    """Draw a bar for each of a row's largest contributions, and one for the sum of the others."""
    frame = _one_row(fit, row)
    parts = contributions(fit, frame).iloc[0]
    if parts.isna().any():
        gaps = [name for name in fit.design.predictors if frame.read(name).absent()[0]]
        cause = f"it has no value of {listing(gaps)}" if gaps else "the data cannot determine one"
        raise DataError(f"this row has no prediction to explain, as {cause}. Pass a row that predict() scores.")
    bars = sorted(_bars(fit, frame, parts), key=lambda bar: -abs(bar.change))
    pitch = _BETWEEN_ROWS + ROW_INCHES * max((len(bar.name) for bar in bars[:_MOST_BARS]), default=1)
    room = int(size_of(ax)[1] / pitch) - 2 if isinstance(ax, Axes) else _MOST_BARS  # two rows are not bars
    bars = _summed_beyond(bars, int(np.clip(room, 2, _MOST_BARS)))

    scale = _Scale(fit)
    totals = np.cumsum([parts.iloc[0], *(bar.change for bar in bars)])
    sheet = open_sheet(1, ax, size=(9.5, max(3.4, 1.6 + pitch * (len(bars) + 2))))
    panel = sheet.panels[0]
    _draw_bars(panel, bars, totals, scale)
    _name_rows(panel, bars, totals, scale)
    panel.set_title(f"Predicted {literal(scale.name)}: {scale.words(totals[-1])}")
    panel.set_xlabel(literal(scale.axis_name))
    return sheet.finish(
        _baseline_note(fit),
        "Red raises the prediction and blue lowers it.",
        f"The changes add up on the axis; after each arrow is {clipped(scale.name)}." if scale.differs else "",
        "The prediction, transformed back, is a median." if scale.undone else "",
        "An infinite bar is cut short." if np.isinf(totals).any() else "",
    )


def _one_row(fit: Fit, row: Any) -> Frame:
    if np.isscalar(row):
        raise DataError(f"plot_contributions() takes the row itself, as in data.loc[[{row!r}]], and not its label.")
    frame = new_source(fit.design, row)
    if not isinstance(frame, Frame):
        raise DataError("plot_contributions() needs its row in memory. Pass data.head(1), or row.compute().")
    if len(frame.index) != 1:
        raise DataError(
            f"plot_contributions() explains one row, and was given {len(frame.index):,}. "
            "Pick one, as in data.iloc[[0]]; contributions() has the numbers for many."
        )
    return frame


def _bars(fit: Fit, frame: Frame, parts: pd.Series) -> list[_Bar]:
    """Name the contributions. The baseline comes first, and any offset and bounds last, whatever their labels."""
    design, labels, changes = fit.design, list(parts.index[1:]), parts.tolist()[1:]
    bars = []
    if fit.bounds is not None:
        labels.pop()
        if moved := changes.pop():
            bars.append(_Bar(["Held to the model's bounds"], moved))
    if design.formula.offsets:
        labels.pop()
        read = [name for name in design.predictors if any(name in node.names for node in design.formula.offsets)]
        bars.append(_Bar([f"{_setting(frame, name)} (offset)" for name in read] or ["Offset"], changes.pop()))
    for label, change in zip(labels, changes, strict=True):
        first, *others = [_setting(frame, name) for name in _columns(label, design.predictors)] or [clipped(label)]
        bars.append(_Bar([first, *(f"with {other}" for other in others)], change))
    return bars


def _columns(label: str, predictors: list[str]) -> list[str]:
    """Return the columns that a label such as ``a:b`` joins, whose own names may hold colons; or else none."""
    any_name = "|".join(map(re.escape, sorted(predictors, key=len, reverse=True)))
    names = re.findall(f"({any_name})(?::|$)", label)
    return names if ":".join(names) == label else []


def _setting(frame: Frame, name: str) -> str:
    """Write a column with the row's own value, in which a whole number keeps every digit."""
    value = frame.read(name)
    if value.absent()[0]:
        text = MISSING
    elif value.kind == "number" and not float(value.data[0]).is_integer():
        text = key_text(float(value.data[0]))
    else:
        text = value.labels()[0]
    return f"{clipped(name, 28)} = {clipped(text, LONGEST_LEVEL)}"


def _summed_beyond(bars: list[_Bar], most: int) -> list[_Bar]:
    if len(bars) <= most:
        return bars
    rest = bars[most - 1 :]
    return [*bars[: most - 1], _Bar([counted(len(rest), "smaller contribution")], sum(bar.change for bar in rest))]


def _draw_bars(ax: Axes, bars: list[_Bar], totals: np.ndarray, scale: _Scale) -> None:
    """Draw the baseline on row 0, a bar on each row after it, and the prediction on the last."""
    reach = 1 + sum(abs(bar.change) for bar in bars if np.isfinite(bar.change))
    ends = np.nan_to_num(totals, posinf=totals[0] + reach, neginf=totals[0] - reach)
    places = np.arange(totals.size)
    colours = [RED if (bar.change > 0) != scale.falls else BLUE for bar in bars]
    ax.use_sticky_edges = False
    ax.barh(places[1:], np.diff(ends), 0.6, ends[:-1], color=colours, gid="contribution")
    ax.vlines(ends, places, places + 1, color=GREY, linewidth=0.8)
    ax.plot(ends[[0, -1]], [0, totals.size], "D", color="black", gid="ends")
    ax.set_ylim(totals.size + 0.6, -0.6)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="y", alpha=0.2)
    ax.set_axisbelow(True)


def _name_rows(ax: Axes, bars: list[_Bar], totals: np.ndarray, scale: _Scale) -> None:
    """Name each row on the left, and write its change and the prediction so far on the right."""
    places = range(totals.size + 1)
    names = ["\n".join(literal(line, 2 * LONGEST_LEVEL) for line in bar.name) for bar in bars]
    ax.set_yticks(places, ["Baseline", *names, "Prediction"], fontsize=SMALL + 1)
    steps = [f"{_signed(bar.change)} → {scale.words(total)}" for bar, total in zip(bars, totals[1:], strict=True)]
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, [scale.words(totals[0]), *steps, scale.words(totals[-1])], fontsize=SMALL + 1)
    right.set_ylabel("Change → prediction so far", fontsize=SMALL + 1)
    right.spines["right"].set_visible(False)
    right.tick_params(length=0)
    for labels in (ax.get_yticklabels(), right.get_yticklabels()):
        labels[0].set_fontweight("bold")
        labels[-1].set_fontweight("bold")


def _signed(change: float) -> str:
    return f"+{number(change, 3)}" if change > 0 else number(change, 3)


def _baseline_note(fit: Fit) -> str:
    if not fit.centered:
        return "The model has no constant, so the bars start from 0."
    without = ", without the offset" if fit.design.formula.offsets else ""
    return f"The baseline is the average on this axis of the rows that the model was fitted on{without}."
