"""Adjusted means along each column over its partial residuals, and for each interacting pair, by group."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regformula.design.inputs import Inputs, Setting
from regformula.design.model_frame import ModelFrame
from regformula.design.reference_grid import MOST_CELLS
from regformula.errors import check_alpha, check_choice, listing
from regformula.fitting.fit import Fit
from regformula.fitting.original_scale import response_transformation, to_original
from regformula.formula.functions.registry import FUNCTIONS, function_of
from regformula.formula.inverse import Transformation
from regformula.formula.tree import Node, column_node
from regformula.inference.linear_combinations import combination
from regformula.inference.means import Averager, Means
from regformula.numerics.families import Gaussian
from regformula.numerics.links import IDENTITY
from regformula.report.means import offset_note, response_name
from regformula.report.plots.effect_panels import STEPS, Panel, choose_panels, draw_panels
from regformula.report.plots.residuals import fitted_and_resid
from regformula.report.plots.series import MOST_SERIES, Series
from regformula.report.plots.sheet import clipped, literal, open_sheet
from regformula.report.plots.slices import Slices
from regformula.report.plots.surfaces import gaps_note
from regformula.report.table.keyed import key_text
from regformula.report.table.numbers import confidence_level

_PERCENTILES = (10, 50, 90)  # at which a number divides the rows into groups

Values = Mapping[str, np.ndarray]


class _Group(NamedTuple):
    name: str
    held: Values
    members: np.ndarray  # marks the rows of the fit


def effects(
    fit: Fit,
    model_frame: ModelFrame,
    variables: str | Sequence[str] | None,
    alpha: float,
    ax: Axes | None,
    by: str | None = None,
    scale: str | None = None,
) -> Figure:
    """Draw a panel for each column and each interacting pair; or with ``by``, each column in its groups."""
    check_alpha(alpha)
    fit.refuse_absorbed("plot_effects()")
    undone = undone_for(fit, scale)
    curves = _Curves(fit, model_frame, alpha, undone)
    slices = curves.slices
    if by is not None and not np.isscalar(by):
        raise TypeError("by= takes the name of one column. For more, draw means(of, by=[...]).plot().")
    by = None if by is None else slices.grid.find(by)
    default = [column.value for column in curves.inputs.readers]
    names, pairs, left_out = choose_panels(slices, variables, default, crossed=by is None)
    if by is not None and not (names := [name for name in names if name != by]):
        raise ValueError(f"by={by!r} makes the groups, so name another column to draw along.")
    wanted = [(name, by) for name in names] + [curves.oriented(*pair) for pair in pairs if not curves.nested(*pair)]
    panels = [curves.panel(name, groups) for name, groups in wanted]

    sheet = open_sheet(len(panels), ax, f"Name one column, as in plot_effects({names[0]!r}, ax=ax)")
    draw_panels(sheet, panels, literal(f"Median of {undone.original.text}" if undone else response_name(fit), 28))
    rows = "the responses" if fit.family.support == "successes" else "partial residuals"
    intervals = f"with {confidence_level(alpha)} intervals" if fit.estimates.df else "(no df are left for intervals)"
    return sheet.finish(
        f"Adjusted {'medians' if undone else 'means'} {intervals}, over {rows}.",
        f"They are the means of {clipped(response_name(fit))}, transformed back." if undone else "",
        left_out,
        "Dotted lines mark the knots." if any(panel.knots.size for panel in panels) else "",
        *curves.notes(),
        *slices.omissions(list(dict.fromkeys(name for pair in wanted for name in pair if name is not None))),
        gaps_note([series.mean for panel in panels if panel.determined for series in panel.series]),
    )


def undone_for(fit: Fit, scale: str | None) -> Transformation | None:
    """By default, undo a function such as log, but not arithmetic, which makes a quantity of the user's own."""
    check_choice("scale", scale, (None, "original", "response"))
    if scale is None:
        function = function_of(fit.design.formula.response, fit.design.learnt.functions)
        invertible = function is not None and response_transformation(fit.design).steps
        if not (invertible and function is not FUNCTIONS["I"] and isinstance(fit.family, Gaussian)):
            return None
    return None if scale == "response" else to_original(fit)


class _Curves:
    """Measures panels, and remembers what it held or averaged in any of them."""

    def __init__(self, fit: Fit, model_frame: ModelFrame, alpha: float, undone: Transformation | None) -> None:
        self.fit, self.alpha, self.undone = fit, alpha, undone
        self.slices = Slices(fit, model_frame, "plot_effects()")
        self.inputs = Inputs(fit.design, model_frame, "plot_effects()")
        self.averager = Averager(fit, self.inputs)
        self.fitted, self.resid = fitted_and_resid(fit, model_frame, weighted=False)[:, self.slices.shown]
        self._others: dict[Node, Setting] = {}
        self._at_one_row: list[str] = []
        self._remarks: dict[str, None] = {}

    def nested(self, first: str, second: str) -> bool:
        one, other = column_node(first), column_node(second)
        return one in self.averager.nests.get(other, ()) or other in self.averager.nests.get(one, ())

    def oriented(self, first: str, second: str) -> tuple[str, str]:
        """Put a number along the axis before a factor, and of two factors the one with more levels."""
        room = [self.slices[name].distinct if self.slices[name].levelled else np.inf for name in (first, second)]
        return (first, second) if room[0] >= room[1] else (second, first)

    def panel(self, name: str, by: str | None) -> Panel:
        panel = self._panel(name, by, {})
        if not self._informs(panel):  # an empty cell or a separated level of another factor spoils every average
            others = {column.value for column in self.inputs.readers} - {name, by}
            for row in self._typical_rows():
                at_one_row = self._panel(name, by, {other: np.array([row[other]]) for other in row if other in others})
                if self._informs(at_one_row):
                    self._at_one_row.append(name)
                    return at_one_row
        return panel

    def _typical_rows(self) -> Iterator[Mapping[str, float]]:
        """Yield the typical row; and since it may be separated too, the row of median fit among those that are not."""
        yield self.slices.held
        (free,) = np.nonzero(~np.isin(self.fitted, self.fit.family.link.limits))
        if self.fit.separation is not None and free.size:
            middle = free[np.argsort(self.fitted[free])[free.size // 2]]
            yield {name: self.slices[name].shown[middle] for name in self.slices.held}

    def _informs(self, panel: Panel) -> bool:
        at_limits = self.fit.separation is not None and all(np.isnan(np.asarray(s.band)).all() for s in panel.series)
        return panel.determined and not at_limits

    def _panel(self, name: str, by: str | None, held: Values) -> Panel:
        column = self.slices[name]
        everyone = _Group("", {}, np.ones(self.fit.rows, bool))
        series = []
        for group in [everyone] if by is None else self._groups(by):
            steps = self._steps(name, group, by)
            series.append(self._series(name, steps, group._replace(held={**held, **group.held})))
        return Panel(column, series, column.places(self.slices.knots(name)), by or "")

    def _groups(self, by: str) -> Iterator[_Group]:
        column = self.slices[by]
        data = column.values.data
        if column.levelled:
            levels, nearest = column.observed, data
            if levels.size > MOST_SERIES:
                counts = np.array([np.count_nonzero(data == level) for level in levels])
                levels = levels[np.sort(np.argsort(-counts, kind="stable")[:MOST_SERIES])]
                self._remarks[f"The {MOST_SERIES} largest groups of {clipped(by)} are shown."] = None
        else:
            levels = np.unique(np.nanpercentile(data, _PERCENTILES, method="nearest"))
            nearest = np.where(np.isnan(data), np.nan, levels[np.searchsorted(levels[:-1] + np.diff(levels) / 2, data)])
            where = "10th, 50th and 90th percentiles"
            self._remarks[f"Lines for {clipped(by)} are at its {where}, each with the rows nearest to it."] = None
        for level, word in zip(levels, column.words(levels), strict=True):
            yield _Group(word, {by: np.array([level])}, nearest == level)

    def _steps(self, name: str, group: _Group, by: str | None) -> np.ndarray:
        """Return the values to draw at: every level, or a number's own range within the group."""
        column, steps = self.slices[name], self.slices.steps(name, STEPS)
        own = column.values.data[group.members]
        if by is None or (column.levelled and not self.nested(name, by)):
            return steps
        if column.levelled:
            return steps[np.isin(steps, own)]
        if not (own := own[np.isfinite(own)]).size:
            return own
        return np.union1d(steps[(steps > own.min()) & (steps < own.max())], [own.min(), own.max()])

    def _series(self, name: str, steps: np.ndarray, group: _Group) -> Series:
        column, link, covariance = self.slices[name], self.fit.family.link, self.fit.estimates.covariance
        curve = np.full((4, steps.size), np.nan)
        if steps.size:
            means = self._means(name, steps, group.held)
            found = means.on_link_scale(self.alpha).through(link)
            curve[:, means.averages.places[column_node(name)]] = found.through(self.undone or IDENTITY)
            shown = {*means.of, *map(column_node, group.held)}
            self._others |= {node: setting for node, setting in means.grid.settings.items() if node not in shown}
            self._remarks[offset_note(means)] = None
            if covariance.gaps and (np.isfinite(found.estimate) & np.isnan(found.std_error)).any():
                self._remarks[f"Some intervals are missing: {covariance.why_undefined(1)}"] = None

        members = group.members[self.slices.shown]
        distinct, where = np.unique(column.shown[members], return_inverse=True)
        eta = np.full(distinct.size, np.nan)
        batch = MOST_CELLS // 10 // (len(self.fit.design.labels) + 1)
        for start in range(0, distinct.size, batch):
            places, rows, offset = self._means(name, distinct[start : start + batch], group.held).averages
            eta[start + places[column_node(name)]] = combination(self.fit, rows) + offset
        heights = self._moved(self.fitted[members], self.resid[members], eta[where])
        points = column.scattered()[members], (self.undone or IDENTITY).inverse(heights)
        curve[np.isinf(curve)] = np.nan
        return Series(group.name, column.places(steps), curve[0], curve[2:], points)

    def _means(self, name: str, values: np.ndarray, held: Values) -> Means:
        given = {}
        for column, data in {**held, name: values}.items():
            node = column_node(column)
            given[node] = Setting(node, replace(self.slices[column].values, data=data), "given")
        return self.averager.means([column_node(name)], [], given)

    def _moved(self, fitted: np.ndarray, resid: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Move each response from its own fitted value to the curve, within the range that a response can have."""
        link, response = self.fit.family.link, fitted + resid
        if link.name == "identity":
            return eta + resid
        with np.errstate(all="ignore"):
            if self.fit.family.support in ("successes", "share"):
                moved = link.inverse(link.apply(response) + eta - link.apply(fitted))
                return np.where((response > 1e-9) & (response < 1 - 1e-9), moved, response.round())
            return np.where(response == 0, 0, response * link.inverse(eta) / fitted)

    def notes(self) -> list[str]:
        # No-break spaces keep each name on the line of its value.
        others = self._others.values()
        averaged = [clipped(setting.name, 24) for setting in others if setting.source == "levels"]
        held = [f"{clipped(s.name, 24)}\xa0=\xa0{key_text(s.keys()[0])}" for s in others if s.source == "mean"]
        at_one_row = listing(map(clipped, dict.fromkeys(self._at_one_row)))
        return [
            f"Where not shown, these are averaged with equal weights: {listing(averaged, 12)}." if averaged else "",
            f"Other numbers are at their means: {listing(held, 12)}." if held else "",
            f"For {at_one_row} no average is estimable, so the rest is held at a typical row." if at_one_row else "",
            *self._remarks,
        ]
