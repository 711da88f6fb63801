"""A MARS model's effects: the curves of its most important columns, and a surface for each interacting pair."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regformula.design.grid import Varied
from regformula.design.model_frame import ModelFrame
from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.fitting.segments import columns_by_importance
from regformula.formula.tree import Node
from regformula.report.means import response_name
from regformula.report.plots.curves import undone_for
from regformula.report.plots.effect_panels import STEPS, Panel, chosen_columns, draw_panels
from regformula.report.plots.mars_axes import MarsSlices
from regformula.report.plots.mars_bands import Band, choose_band
from regformula.report.plots.page import Size, heighten, open_page
from regformula.report.plots.predictors import LEVEL_INCHES, LONGEST_LEVEL, MISSING, told_apart
from regformula.report.plots.residuals import fitted_and_resid
from regformula.report.plots.series import Series
from regformula.report.plots.sheet import GREY, RED, SMALL, clipped, literal, open_sheet, size_of
from regformula.report.plots.surfaces import Surface, draw_surface, gaps_note, measure_surface, surface_notes

_MOST_PANELS, _MOST_PAIRS = 12, 3
_MOST_LEVELS = 70  # as many as can be named across the page
_MOST_BINS, _BIN_ROWS = 20, 40
_FEWEST_ROWS = 10  # behind a point that stands for a group
_STRIP = (0.05, 0.17)  # where the missing values go, past the end of a number's axis, as shares of its range
_MARGIN = 0.1  # about the curves, as a share of their range
_POINTS_SHOWN = (0.05, 0.95)  # the quantiles of the points that the vertical axis must also reach
_WORTH_NARROWING = 0.8  # an axis that would keep more than this share of its range keeps every point

Pair = tuple[str, str]


class _Curve(NamedTuple):
    panel: Panel
    at_gap: float | None  # the fit where a number is missing, if it ever is
    gap_band: np.ndarray | None  # a column of limits for the gap, or no column if there is none; None without a band

    @property
    def heights(self) -> np.ndarray:
        heights = np.append(self.panel.series[0].mean, [] if self.at_gap is None else self.at_gap)
        return heights[np.isfinite(heights)]

    @property
    def limits(self) -> np.ndarray:
        """The finite limits of the band; none, if there is no band."""
        if self.gap_band is None:
            return np.empty(0)
        limits = np.append(np.asarray(self.panel.series[0].band), self.gap_band)
        return limits[np.isfinite(limits)]

    @property
    def band_has_gaps(self) -> bool:
        series = self.panel.series[0]
        return series.band is not None and bool(np.isnan(series.band[:, np.isfinite(series.mean)]).any())

    @property
    def size(self) -> Size:
        """The room that the panel needs. A slanted name reaches out to the left by about half of its length."""
        column = self.panel.column
        return Size(max(2.4, column.length), max(0.85, column.name_length / 2), 2.7)


def mars_effects(
    fit: Fit,
    model_frame: ModelFrame,
    variables: str | Sequence[str] | None,
    ax: Axes | None,
    scale: str | None,
    alpha: float | Literal["auto"] | None,
    predict: Callable[..., pd.DataFrame],
) -> Figure:
    """Draw each column's curve, and a surface for each pair among them that shares a term."""
    undone = undone_for(fit, scale)
    most_levels = max(2, int(size_of(ax)[0] / LEVEL_INCHES)) if isinstance(ax, Axes) else _MOST_LEVELS
    slices = MarsSlices(fit, model_frame, undone, most_levels)
    slices.response = literal(undone.original.text if undone else response_name(fit), 28)
    names = chosen_columns(slices, variables, columns_by_importance(fit))
    shared = _shared_factors(slices, model_frame, names)
    pairs, left_out = list(shared), ""
    if variables is None and len(names) + len(pairs) > _MOST_PANELS:
        names, pairs, left_out = _most_important(slices, names, pairs)

    rows = _Rows(slices, model_frame)
    band, band_note = choose_band(fit, rows.median_weight, alpha, predict)
    curves = [_measure(slices, name, rows, band) for name in names]
    grids = [_measure_pair(slices.crossed(pair, shared[pair]), pair) for pair in pairs]
    sizes = [curve.size for curve in curves] + [grid.size for grid in grids]
    remedy = f"Name one column, as in plot_effects({names[0]!r}, ax=ax)"
    sheet = open_page(sizes) if ax is None else open_sheet(len(sizes), ax, remedy)
    draw_panels(sheet, [curve.panel for curve in curves], slices.response)
    for panel, curve in zip(sheet.panels, curves, strict=False):
        _draw_gap(panel, curve)
    for panel, grid in zip(sheet.panels[len(curves) :], grids, strict=True):
        _draw_pair(panel, grid)
    unseen = _scale_to_curves(sheet.panels, curves, slices.shown_as(rows.response_range))
    points = "rows" if fit.least_squares else f"groups of at least {_FEWEST_ROWS} rows"
    figure = sheet.finish(
        "The most important come first." if variables is None and len(names) > 1 else "",
        f"Red is the prediction. Blue points are {points}, adjusted for the other columns (partial residuals).",
        band_note,
        "It is left out where it has no finite limit." if any(curve.band_has_gaps for curve in curves) else "",
        f"The model is of {clipped(response_name(fit))}, transformed back." if undone else "",
        "Dotted lines mark the knots, where a slope changes." if any(c.panel.knots.size for c in curves) else "",
        unseen,
        _tails_note(curves),
        *surface_notes(grids, sheet.panels[len(curves) :]),
        left_out,
        *slices.notes([*((name,) for name in names), *pairs]),
        gaps_note([curve.panel.series[0].mean for curve in curves] + [grid.heights for grid in grids]),
    )
    if ax is None:
        heighten(sheet)
    return figure


def _shared_factors(slices: MarsSlices, model_frame: ModelFrame, names: list[str]) -> dict[Pair, list[Node]]:
    """Return the factors of the terms that each pair of columns shares; first the pair that interacts most."""
    fit, values = slices.fit, model_frame.whole("plot_effects()").values
    factors: dict[Pair, list[Node]] = {}
    sums: dict[Pair, np.ndarray] = {}
    for term, coefficient in zip(fit.design.formula.terms, fit.solution.coefficients[1:], strict=True):
        for pair in combinations([name for name in names if name in slices.grid.columns_of(term)], 2):
            factors.setdefault(pair, []).extend(term)
            centred = [values[node] - values[node].mean() for node in term]  # less what each does alone
            sums[pair] = sums.get(pair, 0) + coefficient * np.prod(centred, axis=0)
    return {pair: factors[pair] for pair in sorted(factors, key=lambda pair: -sums[pair].std())}


def _most_important(slices: MarsSlices, names: list[str], pairs: list[Pair]) -> tuple[list[str], list[Pair], str]:
    """Return as many panels as can be read. A column that acts only with others has a flat curve, so is left out."""
    sloping = [name for name in names if np.ptp(slices.predict(_along(slices, name))) != 0] or names
    kept_pairs = pairs[: max(_MOST_PAIRS, (_MOST_PANELS - len(sloping)) // _MOST_PAIRS * _MOST_PAIRS)]  # full rows
    kept = sloping[: _MOST_PANELS - len(kept_pairs)]
    rest = [*(name for name in names if name not in kept), *map(":".join, pairs[len(kept_pairs) :])]
    return kept, kept_pairs, f"Not drawn, unless named: {listing(map(clipped, rest))}."


def _along(slices: MarsSlices, name: str) -> Varied:
    """Return a column's steps, and last its gap, if it is a number that has any."""
    column, steps = slices[name], slices.steps(name, STEPS)
    has_gap = not column.levelled and column.values.absent().any()
    return {name: np.append(steps, np.nan) if has_gap else steps}


class _Rows:
    """The rows that are drawn, moved from their own fitted values to a curve."""

    def __init__(self, slices: MarsSlices, model_frame: ModelFrame) -> None:
        self.slices = slices
        self.fitted, self.resid = fitted_and_resid(slices.fit, model_frame, weighted=False)[:, slices.shown]
        chunk = model_frame.whole("plot_effects()")
        response = chunk.observed
        self.response, self.response_range = response[slices.shown], np.array([response.min(), response.max()])
        self.weights = chunk.row_weights[slices.shown]
        self.median_weight = None if chunk.weights is None else float(np.median(chunk.weights))

    def points(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        slices, column = self.slices, self.slices[name]
        distinct, where = np.unique(column.shown, return_inverse=True)
        eta = slices.linear_predictor({name: distinct})[where]
        in_strip = np.isnan(column.shown.astype(float)) & (not column.levelled)
        places = column.scattered() if slices.fit.least_squares else column.places(column.shown)
        if in_strip.any():
            start, stop = _strip(column.places(column.observed))
            jitter = np.random.default_rng(0).uniform(0.2, 0.8, in_strip.sum()) if slices.fit.least_squares else 0.5
            places[in_strip] = start + (stop - start) * jitter
        if slices.fit.least_squares:
            return places, slices.shown_as(eta + self.resid)
        return self._grouped(places, eta, column.levelled, in_strip)

    def _grouped(
        self, places: np.ndarray, eta: np.ndarray, levelled: bool, in_strip: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A single count, or yes or no, says little. Compare the mean response of neighbours with their mean fit."""
        placed, link = np.isfinite(places), self.slices.fit.family.link
        bins = places
        if not levelled:
            along = places[placed & ~in_strip]
            count = int(np.clip(along.size // _BIN_ROWS, 1, _MOST_BINS))
            bins = np.where(in_strip, -1, np.searchsorted(np.quantile(along, np.arange(1, count) / count), places))
        group, weights = np.unique(bins[placed], return_inverse=True)[1], self.weights[placed]

        def mean(values: np.ndarray) -> np.ndarray:
            return np.bincount(group, weights * values[placed]) / np.bincount(group, weights)

        enough = np.bincount(group) >= _FEWEST_ROWS
        with np.errstate(divide="ignore", invalid="ignore"):
            miss = link.apply(mean(self.response)) - link.apply(mean(self.fitted))
            return mean(places)[enough], link.inverse(mean(eta) + miss)[enough]


def _measure(slices: MarsSlices, name: str, rows: _Rows, band: Band | None) -> _Curve:
    column, steps, varied = slices[name], slices.steps(name, STEPS), _along(slices, name)
    fitted = slices.predict(varied)
    at_gap = float(fitted[-1]) if fitted.size > steps.size else None
    step_band = gap_band = None
    if band is not None:
        step_band, gap_band = np.hsplit(band.limits(slices, varied), [steps.size])
    series = Series("", column.places(steps), fitted[: steps.size], step_band, rows.points(name))
    return _Curve(Panel(column, [series], column.places(slices.knots(name))), at_gap, gap_band)


def _measure_pair(slices: MarsSlices, pair: Pair) -> Surface:
    """Put the column with more levels on the vertical axis, where names are easier to read."""
    return measure_surface(slices, *sorted(pair, key=lambda name: slices[name].length))


def _tails_note(curves: list[_Curve]) -> str:
    """Count the rows that lie beyond the ends of each number's axis."""
    counts = []
    for column in (curve.panel.column for curve in curves if not curve.panel.column.levelled):
        beyond = (column.values.data < column.observed[0]) | (column.values.data > column.observed[-1])
        if beyond.any():
            counts.append(f"{clipped(column.name)} ({counted(int(beyond.sum()), 'row')})")
    return f"The axes leave out far values of {listing(counts, _MOST_PANELS)}." if counts else ""


def _strip(places: np.ndarray) -> np.ndarray:
    return places[-1] + np.ptp(places) * np.array(_STRIP)


def _draw_gap(ax: Axes, curve: _Curve) -> None:
    """Draw the fit for a missing number in a strip of its own, which has no ticks."""
    if curve.at_gap is None:
        return
    places = curve.panel.series[0].places
    start, stop = _strip(places)
    left = places[0] - (start - places[-1])
    ax.set_xlim(left, stop)
    ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick < start])
    ax.axvspan(start, stop, color=GREY, alpha=0.1, linewidth=0)
    if curve.gap_band is not None:
        ax.vlines((start + stop) / 2, *curve.gap_band, color=RED, linewidth=2, gid="gap band")
    ax.plot((start + stop) / 2, curve.at_gap, color=RED, marker="o", ms=6, gid="gap")
    ax.text(stop, 1, MISSING, transform=ax.get_xaxis_transform(), ha="right", va="bottom", fontsize=SMALL)


def _draw_pair(ax: Axes, surface: Surface) -> None:
    """Draw a surface. Any legend goes beside its curves, like a colour bar, where there is room for whole names."""
    draw_surface(ax, surface)
    if legend := ax.get_legend():
        legend.set(loc="upper left", bbox_to_anchor=(1, 1), frame_on=False)
        names = told_apart(surface.y.words(surface.y.observed), LONGEST_LEVEL)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(name)


def _scale_to_curves(panels: list[Axes], curves: list[_Curve], response_range: np.ndarray) -> str:
    """Narrow the common vertical range to the curves, their bands and most points, and say what is then out of sight.

    Where a curve goes beyond every response, no row is like the one held, so that part does not set the scale.
    """
    heights = np.concatenate([curve.heights for curve in curves])
    places, points = np.hstack([curve.panel.series[0].rows or () for curve in curves])
    points = points[np.isfinite(places)]
    seen = points[np.isfinite(points)]
    low, high = panels[0].get_ylim()
    least, greatest = np.sort(response_range)
    likely = np.clip(heights, least, greatest)
    if likely.size and seen.size and np.ptp(likely):
        margin = _MARGIN * np.ptp(likely)
        limits = np.concatenate([curve.limits for curve in curves])
        reach = [*np.quantile(seen, _POINTS_SHOWN), *np.clip(limits, least - margin, greatest + margin)]
        narrow = max(low, min(likely.min() - margin, *reach)), min(high, max(likely.max() + margin, *reach))
        if 0 < narrow[1] - narrow[0] < _WORTH_NARROWING * (high - low):
            low, high = narrow
            for panel in panels[: len(curves)]:
                panel.set_ylim(low, high)
    if ((heights < low) | (heights > high)).any():
        return "A curve that leaves the axes has gone beyond any response: no row is like that."
    return "Some points lie above or below the axes." if ((seen >= low) & (seen <= high)).sum() < points.size else ""
