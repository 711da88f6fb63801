"""Panels of different sizes, set across a page in rows as words are set in lines."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import pyplot as plt

from regformula.report.plots.sheet import LONE_PANEL, ROW_INCHES, Sheet, add_panels

_PAGE_INCHES = 13.2
_MOST_STRETCH = 1.5  # of the panels of a short row
_MOST_TALLER = 1.5  # than its neighbours, for a panel that shares a row


class Size(NamedTuple):
    """The inches that a panel needs."""

    axis: float  # the length of the horizontal axis
    margins: float  # to its left and right together, for names, a legend or a colour bar
    height: float  # without the ticks beneath it

    @property
    def width(self) -> float:
        return self.axis + self.margins


def open_page(sizes: Sequence[Size]) -> Sheet:
    """Return a panel of at least each size, in order."""
    rows = _even_rows(sizes)
    width = max(LONE_PANEL[0], *map(_width, rows))
    heights = [max(size.height for size in row) for row in rows]
    if len(sizes) == 1:
        heights = [max(heights[0], LONE_PANEL[1])]
    figure = plt.figure(figsize=(width, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(rows), 1, height_ratios=heights)
    panels = []
    for place, row in enumerate(rows):
        widths = [size.axis for size in row]
        spare = width / _MOST_STRETCH - _width(row)
        if spare > 0 and len(rows) > 1:
            widths.append(spare)
        panels += add_panels(figure, grid[place].subgridspec(1, len(widths), width_ratios=widths), len(row))
    return Sheet(figure, panels, False)


def heighten(sheet: Sheet) -> None:
    """Add to a page the height that its caption and each row's slanted or wrapped ticks take."""
    figure, grid = sheet.figure, None
    ticks: dict[int, float] = {}  # the inches that they take, by row
    for panel in sheet.panels:
        place = panel.get_subplotspec()
        assert place is not None
        row = place.get_topmost_subplotspec()
        tallest = max((label.get_window_extent().height for label in panel.get_xticklabels()), default=0)
        ticks[row.num1] = max(ticks.get(row.num1, 0), tallest / figure.dpi)
        grid = row.get_gridspec()
    assert grid is not None
    heights = np.add(grid.get_height_ratios(), list(ticks.values()))
    grid.set_height_ratios(heights)
    figure.set_figheight(heights.sum() + ROW_INCHES * len(figure.get_supxlabel().splitlines()))


def _even_rows(sizes: Sequence[Size]) -> list[list[Size]]:
    """Return the rows of the narrowest page that needs no more of them than the widest does."""
    fewest = len(_rows(sizes, _PAGE_INCHES))
    trials = (_rows(sizes, width) for width in np.linspace(0, _PAGE_INCHES, 100))
    return next(rows for rows in trials if len(rows) == fewest)


def _rows(sizes: Sequence[Size], width: float) -> list[list[Size]]:
    rows = [[sizes[0]]]
    for size in sizes[1:]:
        row = [*rows[-1], size]
        heights = [each.height for each in row]
        if _width(row) > width or max(heights) > _MOST_TALLER * min(heights):
            rows.append([])
        rows[-1].append(size)
    return rows


def _width(row: Sequence[Size]) -> float:
    return sum(size.width for size in row)
