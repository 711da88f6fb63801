"""The six diagnostic panels of a linear fit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy import special

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.errors import counted
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.inference.influence import RowMeasures
from regformula.numerics.influence import Influence, cook_limit
from regformula.report.plots.points import MOST_POINTS, cloud, dots, name_extremes, trend
from regformula.report.plots.sheet import BLUE, GREY, RED, SMALL, explain, open_panels

_STANDARDISED = "Standardised residual"
_PANELS = {  # the title and the two axes
    "residuals": ("Residuals against fitted", "Fitted value", "Residual"),
    "scale": ("Scale-location", "Fitted value", "√|standardised residual|"),
    "qq": ("Normal Q-Q", "Normal quantile", _STANDARDISED),
    "order": ("Residuals in order", "Observation", "Residual"),
    "leverage": ("Residuals against leverage", "Leverage (dashed: Cook's distance)", _STANDARDISED),
    "cooks": ("Cook's distance", "Observation", "Cook's distance"),
}
_MOST_STEMS = 1_000
_COOK_LEVELS = [level / 10**power for power in range(12) for level in (1, 0.5)]


def diagnostics(fit: Fit, model_frame: ModelFrame, rows: RowMeasures, which: str | None, ax: Axes | None) -> Figure:
    """Draw every panel, or the one named by ``which``."""
    index, found = model_frame.index("plot()"), rows.influence
    fitted, resid = fitted_and_resid(fit, model_frame, weighted=True)
    sheet, panels = open_panels(list(_PANELS), which, ax)
    for name, panel in panels.items():
        draw_panel(panel, name, fit, Points(found, fitted, resid, found.std_resid, index))
    alone = int(np.count_nonzero(found.leverage == 1)) if fit.df_resid else 0
    return sheet.finish(
        density_note(fit) if which not in ("qq", "cooks") else "",
        f"Standardised residuals leave out {counted(alone, 'row')} with leverage 1." if alone else "",
    )


class Points(NamedTuple):
    """What the panels draw of each row. ``standardised`` residuals are standard normal if the model is right."""

    influence: Influence
    fitted: np.ndarray
    resid: np.ndarray
    standardised: np.ndarray
    index: pd.Index
    randomised: bool = False  # whether the residuals are those of counts, with noise added and a known scale

    def extremity(self, drawn: np.ndarray) -> np.ndarray:
        """Return how far out each row is, by which the most extreme are named. Added noise has no say in that."""
        return np.abs(self.influence.std_resid if self.randomised else drawn)


def draw_panel(ax: Axes, name: str, fit: Fit, points: Points) -> None:
    """Draw one of the six panels."""
    found, fitted, resid, standardised, index, _ = points
    caption(ax, name, fit)
    if name == "residuals":
        residuals_against(ax, fitted, resid, index, points.extremity(resid))
    elif name == "order":
        residuals_against(ax, np.arange(1.0, resid.size + 1), resid, index, points.extremity(resid))
    elif not fit.solution.ssr or not fit.df_resid:
        explain(ax, "The fit is perfect, so residuals cannot be standardised.")
    elif name == "scale":
        _scatter(ax, fitted, np.sqrt(np.abs(standardised)), index, np.abs(standardised))
    elif name == "qq":
        _quantiles(ax, points)
    elif not fit.solution.rank:
        explain(ax, "The model has no coefficient for a row to move.")
    elif name == "leverage":
        _leverage(ax, found, fit.solution.rank, index)
    else:
        _cooks(ax, found.cooks_d, cook_limit(fit.nobs, fit.solution.rank), index)


def fitted_and_resid(fit: Fit, model_frame: ModelFrame, weighted: bool) -> np.ndarray:
    """Return both for every row, free of the rounding noise that a plot would magnify to fill its panel."""

    def compute(chunk: Chunk) -> np.ndarray:
        rows = FittedRows(fit, chunk)
        resid = rows.pearson if weighted else rows.resid
        return np.stack([rows.mean, resid if fit.deviance else np.zeros(chunk.size)])

    return model_frame.gather(compute, 2, fit.design.working_width, "a plot")


def caption(ax: Axes, name: str, fit: Fit) -> None:
    """Give a panel its title and the names of its axes."""
    title, x_label, y_label = _PANELS[name]
    weighted = y_label == "Residual" and fit.design.weights is not None
    ax.set(title=title, xlabel=x_label, ylabel="Residual × √weight" if weighted else y_label)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=x_label == "Observation"))


def density_note(fit: Fit) -> str:
    """Say what the shading means, if there is any."""
    return f"Darker cells hold more of the {fit.nobs:,} rows, on a log scale." if fit.nobs > MOST_POINTS else ""


def residuals_against(ax: Axes, x: np.ndarray, resid: np.ndarray, index: pd.Index, extremity: np.ndarray) -> None:
    """Draw residuals about their zero line."""
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    _scatter(ax, x, resid, index, extremity)


def _scatter(ax: Axes, x: np.ndarray, y: np.ndarray, index: pd.Index, extremity: np.ndarray) -> None:
    cloud(ax, x, y)
    trend(ax, x, y)
    name_extremes(ax, x, y, extremity, index)


def _quantiles(ax: Axes, points: Points) -> None:
    """Draw as R's ``qqnorm`` and ``qqline`` do: its plotting positions, and a line through the quartiles.

    Where the scale is known the line is y = x, since one that was fitted would hide too great a spread.
    """
    std_resid = points.standardised
    count = int(np.isfinite(std_resid).sum())
    ranks = np.arange(count)
    if count > MOST_POINTS:  # between the tails the points merge into a line, and a few draw it as well
        tail = MOST_POINTS // 4
        ranks = np.concatenate([ranks[:tail], ranks[tail : -tail : count // (2 * tail)], ranks[-tail:]])
    rows = np.argsort(std_resid)[ranks]  # NaN sorts last
    shift = 3 / 8 if count <= 10 else 1 / 2
    x, y = special.ndtri((ranks + 1 - shift) / (count + 1 - 2 * shift)), std_resid[rows]
    line = ends = x[[0, -1]]
    if not points.randomised:
        low, high = np.nanquantile(std_resid, [0.25, 0.75])
        line = (low + high) / 2 + ends * (high - low) / (2 * special.ndtri(0.75))
    ax.plot(ends, line, color=RED, linewidth=1)
    dots(ax, x, y, strength=1 if count <= MOST_POINTS else 4)
    name_extremes(ax, x, y, points.extremity(std_resid)[rows], points.index[rows])


def _leverage(ax: Axes, found: Influence, rank: int, index: pd.Index) -> None:
    leverage, std_resid = found.leverage, found.std_resid
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    cloud(ax, leverage, std_resid)
    name_extremes(ax, leverage, std_resid, found.cooks_d, index)
    greatest = float(leverage[leverage < 1].max())
    right, top = min(1.08 * greatest, (1 + greatest) / 2) or 0.5, 1.12 * float(np.nanmax(np.abs(std_resid)))
    ax.set(xlim=(0, right), ylim=(-top, top))

    # D = r² h / (rank (1 - h)). The usual contours, 1 and 0.5, give way to lower ones where they would be out of view.
    h = np.linspace(right / 200, right, 200)
    unit = np.sqrt(rank * (1 - h) / h)
    for level in [level for level in _COOK_LEVELS if level**0.5 * unit[-1] < 0.95 * top][:2]:
        for contour in (level**0.5 * unit, -(level**0.5) * unit):
            ax.plot(h, contour, color=RED, linewidth=0.8, linestyle="--", gid=f"cook {level:g}")
            ax.text(right, contour[-1], f" {level:g}", color=RED, fontsize=SMALL, va="center")


def _cooks(ax: Axes, distances: np.ndarray, limit: float, index: pd.Index) -> None:
    places = np.arange(1, distances.size + 1)
    starts = np.arange(0, distances.size, -(-distances.size // _MOST_STEMS))  # the tallest stem hides its neighbours
    ax.vlines(places[starts], 0, np.fmax.reduceat(np.nan_to_num(distances), starts), color=BLUE, linewidth=1)
    name_extremes(ax, places, distances, distances, index)
    top = 1.08 * float(np.nanmax(distances)) or 1.0
    ax.set_ylim(0, top)
    if limit < top:
        ax.axhline(limit, color=RED, linewidth=0.8, linestyle="--")
        ax.set_xlabel("Observation (dashed: influential above)")
