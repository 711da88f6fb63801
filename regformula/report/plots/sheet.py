"""The figure that panels are drawn on, and users' words made safe to write on it."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any

import matplotlib as mpl
from matplotlib import pyplot as plt
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec, GridSpecFromSubplotSpec

from regformula.errors import check_choice
from regformula.report.table import escape_latex, printable

BLUE, RED, GREY = "#2a6aa6", "#c8402f", "#6b6b6b"  # the data, the model, and everything that only guides the eye
SMALL = 8
ROW_INCHES = 0.15  # the least that a line of small text needs
LONE_PANEL = (6.4, 4.6)  # inches


def clipped(text: object, most: int = 36) -> str:
    """Return text on one line, cut in the middle if it is long, as names tend to differ at their ends."""
    line = printable(str(text))
    return line if len(line) <= most else f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"


def literal(text: object, most: int = 36) -> str:
    """Return clipped text that matplotlib draws as it stands, never as mathematics."""
    line = clipped(text, most)
    if mpl.rcParams["text.usetex"]:
        return escape_latex(line)
    return line.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else line


def wrapped(text: str, width: int) -> str:
    """Return ``literal`` text on several lines, broken after a space, a hyphen or an underscore where there is one."""
    lines = [""]
    for word in re.findall(rf"[^ _-]{{1,{width}}}[ _-]?|.", clipped(text, 5 * width)):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width:
            lines.append("")
        lines[-1] += word
    return "\n".join(literal(line.rstrip(), 2 * width) for line in lines)


@dataclass(frozen=True)
class Sheet:
    """The panels of a new figure, or the user's own axes."""

    figure: Figure
    panels: list[Axes]
    borrowed: bool

    def finish(self, *notes: str) -> Figure:
        """Write the notes beneath the panels, or above the user's axes, where there is room for them."""
        inches = size_of(self.panels[0])[0] if self.borrowed else self.figure.get_figwidth()
        width = max(30, int(15 * inches))
        lines = textwrap.wrap(" ".join(filter(None, notes)), width)
        text = "\n".join(literal(line, width) for line in lines)
        if text and self.borrowed:
            title = self.panels[0].get_title()
            self.panels[0].set_title(f"{title}\n{text}".strip(), fontsize=SMALL)
        elif text:
            self.figure.supxlabel(text, fontsize=SMALL, color=GREY)
        if "inline" in mpl.get_backend():
            vars(self.figure)["_repr_mimebundle_"] = partial(_shown, self.figure)
        return self.figure


def _shown(figure: Figure, **_: object) -> None:
    """A notebook shows a cell's value and then every open figure, so a figure shown as a value must close."""
    plt.close(figure)


def open_sheet(count: int, ax: Axes | None, remedy: str = "", size: tuple[float, float] = LONE_PANEL) -> Sheet:
    """Return ``count`` panels. ``size`` is that of a lone one; ``remedy`` says how to ask for only one."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
        if count > 1:
            raise ValueError(f"ax holds one panel, and this plot has {count}. {remedy}, or leave ax out.")
        root = ax.figure.figure  # the axes may lie in a subfigure
        assert isinstance(root, Figure)
        return Sheet(root, [ax], True)
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4 if count <= 24 else 5
    rows = ceil(count / columns)
    if count > 1:
        size = (3.9 * columns, 3.1 * rows + 0.5) if columns <= 3 else (3.2 * columns, 2.5 * rows + 0.5)
    figure = plt.figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    return Sheet(figure, add_panels(figure, grid, count), False)


def add_panels(figure: Figure, grid: GridSpec | GridSpecFromSubplotSpec, count: int) -> list[Axes]:
    """Return panels in the first ``count`` cells of a grid."""
    panels = [figure.add_subplot(grid[divmod(place, grid.ncols)]) for place in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
    return panels


def open_panels(
    names: Sequence[str], which: str | None, ax: Axes | None, others: Sequence[str] = ()
) -> tuple[Sheet, dict[str, Axes]]:
    """Return a panel for each name, or for the one that ``which`` picks. An error also offers the ``others``."""
    check_choice("which", which, (None, *names, *others))
    chosen = names if which is None else [which]
    sheet = open_sheet(len(chosen), ax, f'Name one, as in plot("{names[0]}", ax=ax)')
    return sheet, dict(zip(chosen, sheet.panels, strict=True))


def open_list(count: int, ax: Axes | None) -> Sheet:
    """Return one panel that is tall enough to name ``count`` rows."""
    return open_sheet(1, ax, size=(7.0, 1.6 + max(min(0.3 * count, 6), 1.1 * ROW_INCHES * count)))


def size_of(ax: Axes) -> tuple[float, float]:
    """Return a panel's width and height in inches, before any layout."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def name_rows(sheet: Sheet, ax: Axes, labels: Sequence[str]) -> None:
    """Name the rows at 0, 1, ... from the top down; every few of them, if the panel was not made to hold them all."""
    fitted = not sheet.borrowed and len(sheet.panels) == 1
    stride = 1 if fitted else ceil(len(labels) * 0.8 * ROW_INCHES / size_of(ax)[1])
    names = [literal(label, 44 if fitted else 22) for label in labels[::stride]]
    ax.set_yticks(range(0, len(labels), stride), names, fontsize=SMALL if len(labels) > 12 else None)
    ax.set_ylim(len(labels) - 0.4, -0.6)


def explain(ax: Axes, reason: str) -> None:
    """Say why a panel is empty."""
    write = getattr(ax, "text2D", ax.text)  # on 3D axes, text wants a depth
    write(0.5, 0.5, textwrap.fill(reason, 32), transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.tick_params(which="both", left=False, bottom=False, labelleft=False, labelbottom=False)


def add_legend(ax: Axes, lines: Sequence[Artist], names: Sequence[str], title: str, most: int, **style: Any) -> None:
    """Name some lines in the user's own words, clipped to ``most`` characters."""
    legend = ax.legend(lines, ["level"] * len(lines), title=literal(title, most), fontsize=SMALL, **style)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(literal(name, most))  # set afterwards, as a legend may skip a label that starts with _
