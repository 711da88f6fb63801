"""The fit over two columns: a contour map, a curve for each level, or a grid of cells."""

from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regformula.design.model_frame import ModelFrame
from regformula.errors import listing
from regformula.fitting.fit import Fit
from regformula.report.plots.page import Size
from regformula.report.plots.points import dots
from regformula.report.plots.predictors import PredictorAxis
from regformula.report.plots.sheet import SMALL, add_legend, clipped, explain, open_sheet
from regformula.report.plots.slices import UNDETERMINED, Slices
from regformula.report.table import number

# The darkest reds are left out, so that black points show everywhere.
_COLOURS = ListedColormap(mpl.colormaps["YlOrRd"](np.linspace(0, 0.7, 256)))
_STEPS = 60
_MOST_CURVES = 8
_MOST_WRITTEN = 8  # levels along each side of a grid whose cells show their numbers
_CELL_INCHES = 0.55  # the width of such a cell


class Surface(NamedTuple):
    """The fit at each crossing of two axes' places, with a row of ``heights`` for each place of ``y``."""

    x: PredictorAxis
    y: PredictorAxis
    x_places: np.ndarray
    y_places: np.ndarray
    heights: np.ndarray
    response: str

    @property
    def written(self) -> bool:
        """Whether it is a grid of cells that show their numbers."""
        return self.x.levelled and self.y.levelled and max(self.heights.shape) <= _MOST_WRITTEN

    @property
    def size(self) -> Size:
        """The room that it needs to name every level, with a colour bar or a legend."""
        across = _CELL_INCHES * self.x_places.size if self.written else self.x.length
        return Size(max(2.5, across), 1.8 + self.y.name_length, max(2.9, 0.7 + self.y.length))


def surface(fit: Fit, model_frame: ModelFrame, x: str, y: str, ax: Axes | None) -> Figure:
    """Draw the fit over ``x`` and ``y``; in perspective, if ``ax`` is three-dimensional."""
    fit.refuse_absorbed("plot_surface()")
    slices = Slices(fit, model_frame, "plot_surface()")
    x, y = slices.grid.find(x), slices.grid.find(y)
    if x == y:
        raise ValueError(f"a surface needs two different columns. For one, use plot_effects({x!r}).")
    found, sheet = measure_surface(slices, x, y), open_sheet(1, ax, size=(6.4, 5.0))
    panel = sheet.panels[0]
    draw_surface(panel, found)
    notes = [*surface_notes([found], [panel]), _unnamed_note(panel, found), gaps_note([found.heights])]
    return sheet.finish(*slices.notes([(x, y)]), *notes)


def _unnamed_note(ax: Axes, found: Surface) -> str:
    """Count the levels of a drawn surface whose names there was no room for."""
    counts = []
    for column, axis in ((found.x, ax.xaxis), (found.y, ax.yaxis)):
        named, levels = len(axis.get_ticklocs()), column.observed.size
        if column.levelled and levels > _MOST_CURVES and named < levels:
            counts.append(f"{named} of the {levels} levels of {clipped(column.name)}")
    return f"There is room to name only {' and '.join(counts)}." if counts else ""


def surface_notes(surfaces: list[Surface], panels: list[Axes]) -> list[str]:
    """Say of some drawn surfaces whose missing values have no place, and whether any lines coincide."""
    names = []
    for column in (column for found in surfaces for column in (found.x, found.y)):
        gaps = column.values.data[column.values.absent()]
        if np.isnan(column.places(gaps[:1])).any():
            names.append(clipped(column.name))
    coincide = any(len({line.get_color() for line in panel.lines}) < len(panel.lines) for panel in panels)
    return [
        f"A panel of two columns leaves out missing values of {listing(dict.fromkeys(names))}." if names else "",
        "In a legend, levels of one colour share a line." if coincide else "",
    ]


def gaps_note(fitted: list[np.ndarray]) -> str:
    """Explain the gaps in some fitted values, if they have any."""
    partly = any(0 < np.isnan(values).sum() < values.size for values in fitted)
    return "Gaps are where the model has no value, as in an empty cell." if partly else ""


def measure_surface(slices: Slices, x: str, y: str) -> Surface:
    """Predict on a grid over two columns."""
    x_places, y_places = slices.steps(x, _STEPS), slices.steps(y, _STEPS)
    heights = slices.predict({x: np.tile(x_places, y_places.size), y: np.repeat(y_places, x_places.size)}).reshape(
        y_places.size, -1
    )
    return Surface(
        slices[x], slices[y], slices[x].places(x_places), slices[y].places(y_places), heights, slices.response
    )


def draw_surface(ax: Axes, found: Surface) -> None:
    """Draw a surface in the form that suits its two columns."""
    x, y, known = found.x, found.y, np.isfinite(found.heights)
    if x.levelled and not y.levelled and x.observed.size <= _MOST_CURVES and ax.name != "3d":
        draw_surface(ax, Surface(y, x, found.y_places, found.x_places, found.heights.T, found.response))
        return
    x.mark(ax.xaxis)
    # Along a continuous column, a value is of no use without its neighbour's.
    known = known if x.levelled else known[:, 1:] & known[:, :-1]
    known = known if y.levelled else known[1:] & known[:-1]
    if y.levelled and not x.levelled and y.observed.size <= _MOST_CURVES and ax.name != "3d" and known.any():
        _curves(ax, found)
        return
    y.mark(ax.yaxis, upright=True)
    if not known.any():
        explain(ax, UNDETERMINED)
    elif ax.name == "3d":
        _perspective(ax, found)
    elif x.levelled or y.levelled:
        _cells(ax, found)
    else:
        _contours(ax, found)


def _curves(ax: Axes, found: Surface) -> None:
    """Draw a line for each level. Levels whose lines coincide share a colour, so that none seems to be absent."""
    colours: dict[bytes, str] = {}
    lines = []
    for curve in found.heights:
        colour = colours.setdefault(curve.tobytes(), f"C{len(colours)}")
        lines += ax.plot(found.x_places, curve, color=colour, linewidth=2, gid="fit")
    add_legend(ax, lines, found.y.words(found.y.observed), found.y.name, 20)
    ax.set_ylabel(f"Fitted {found.response}")


def _contours(ax: Axes, found: Surface) -> None:
    low, high = float(np.nanmin(found.heights)), float(np.nanmax(found.heights))
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        ax.set_title(f"Fitted {found.response} is {low:.4g} throughout", fontsize="medium")
        dots(ax, found.x.scattered(), found.y.scattered())
        return
    levels = np.asarray(MaxNLocator(14, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    # Rounding noise would draw a maze on a plateau that lies exactly at a level, so lift it clear.
    heights = np.ma.masked_invalid(np.clip(found.heights + 1e-7 * (high - low), levels[0], levels[-1]))
    bands = ax.contourf(found.x_places, found.y_places, heights, levels, cmap=_COLOURS)
    if inner := [level for level in levels if heights.min() < level < heights.max()]:
        ax.contour(found.x_places, found.y_places, heights, inner, colors="white", linewidths=0.4, linestyles="solid")
    ax.figure.colorbar(bands, ax=ax, label=f"Fitted {found.response}", ticks=MaxNLocator(7, steps=[1, 2, 5, 10]))
    dots(ax, found.x.scattered(), found.y.scattered(), "black", strength=0.6)  # where the surface rests on data


def _cells(ax: Axes, found: Surface) -> None:
    heights = np.ma.masked_invalid(found.heights)
    edges = _edges(found.x_places, found.x.levelled), _edges(found.y_places, found.y.levelled)
    mesh = ax.pcolormesh(*edges, heights, cmap=_COLOURS, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=f"Fitted {found.response}")
    if found.written:
        for (row, column), height in np.ma.ndenumerate(heights):
            ax.text(column, row, number(float(height), 3), color="black", fontsize=SMALL, ha="center", va="center")


def _edges(places: np.ndarray, levelled: bool) -> np.ndarray:
    margin = 0.5 * levelled
    return np.concatenate([places[:1] - margin, (places[1:] + places[:-1]) / 2, places[-1:] + margin])


def _perspective(ax: Any, found: Surface) -> None:
    x_places, y_places = np.meshgrid(found.x_places, found.y_places)
    ax.plot_surface(
        x_places, y_places, found.heights, rcount=30, ccount=30, cmap=_COLOURS, edgecolor="0.3", linewidth=0.2
    )
    ax.set_zlabel(f"Fitted {found.response}")
