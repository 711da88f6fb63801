"""How a model was found: the moves of ``step``, and the pruning path and importance of ``mars``."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regformula.design.model_frame import ModelFrame
from regformula.errors import counted
from regformula.fitting.fit import Fit
from regformula.fitting.searches import MarsSearch, StepSearch
from regformula.report.plots.calibration import calibration
from regformula.report.plots.residuals import caption, density_note, fitted_and_resid, residuals_against
from regformula.report.plots.sheet import (
    BLUE,
    GREY,
    RED,
    SMALL,
    Sheet,
    explain,
    literal,
    name_rows,
    open_list,
    open_panels,
    open_sheet,
)
from regformula.report.steps import subset_scores
from regformula.report.table.columns import title

_MOST_BARS = 15


def steps(fit: Fit, ax: Axes | None) -> Figure:
    assert isinstance(fit.search, StepSearch)
    return _subsets(fit, fit.search, ax) if fit.search.subsets else _moves(fit.search, ax)


def _subsets(fit: Fit, search: StepSearch, ax: Axes | None) -> Figure:
    """Draw each criterion against the size; on the user's own axes, only the one that chose."""
    keys = subset_scores(fit, search) if ax is None else ["criterion"]
    sheet, sizes = open_sheet(len(keys), ax), np.array([subset.size for subset in search.subsets])
    for key, panel in zip(keys, sheet.panels, strict=True):
        values = np.array([getattr(subset, key) for subset in search.subsets])
        panel.set(xlabel="Size", ylabel=literal(search.criterion if key == "criterion" else title(key)))
        if not np.isfinite(values).any():
            explain(panel, "The largest model fits perfectly, so this is not defined.")
            continue
        best = np.nanargmax(values) if key == "rsquared_adj" else np.nanargmin(values)
        panel.plot(sizes, values, "o-", color=BLUE, markersize=4, gid=key)
        panel.plot(sizes[best], values[best], "o", color=RED, markersize=7, gid="best")
        panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        panel.ticklabel_format(axis="y", useOffset=False)
        _show_contenders(panel, values, best)
    return sheet.finish("The best subset of each size; red is the criterion's choice. Far worse sizes are out of view.")


def _show_contenders(ax: Axes, values: np.ndarray, best: np.intp) -> None:
    """Let the smallest models run off the panel, where they would flatten the differences that matter."""
    worse = np.abs(values - values[best])
    reach = 3 * worse[max(best - 1, 0) :].max()
    if 0 < reach < worse[0]:
        direction = np.sign(values[0] - values[best])
        ax.set_ylim(*sorted([values[best] - direction * reach / 15, values[best] + direction * reach]))


def _moves(search: StepSearch, ax: Axes | None) -> Figure:
    """Draw the criterion after each move, from the top down."""
    moves, values = [move[0] for move in search.moves], np.array([move[-1] for move in search.moves])
    sheet = open_list(len(moves), ax)
    panel = sheet.panels[0]
    panel.plot(values, np.arange(len(moves)), "o-", color=BLUE, markersize=5, gid="path")
    panel.plot(values[-1], len(moves) - 1, "o", color=RED, markersize=7)
    name_rows(sheet, panel, moves)
    panel.grid(axis="y", alpha=0.2)
    panel.ticklabel_format(axis="x", useOffset=False)
    panel.locator_params(axis="x", nbins=5)
    panel.set(title=f"Stepwise selection ({search.direction})", xlabel=literal(search.criterion))
    return sheet.finish(
        "No move improved on the starting model." if len(moves) == 1 else "",
        "" if np.isfinite(values).all() else "A perfect fit has no finite criterion, and so no point.",
    )


def mars_overview(fit: Fit, model_frame: ModelFrame, which: str | None, ax: Axes | None) -> Figure:
    """Draw the pruning path, the variables' importance and the residuals, or the one named by ``which``."""
    search = fit.search
    assert isinstance(search, MarsSearch)
    third = "calibration" if fit.family.name == "binomial" else "residuals"
    sheet, panels = open_panels(("pruning", "importance", third), which, ax, others=["lift"])
    notes = []
    if "pruning" in panels:
        _pruning(panels["pruning"], fit, search)
    if "importance" in panels:
        notes.append(_importance(sheet, panels["importance"], search))
    if "calibration" in panels:
        assert search.validation is not None and search.validation.calibration is not None
        calibration(panels["calibration"], search.validation.calibration)
        panels["calibration"].set(title="Calibration, out of fold", xlabel="Predicted probability")
    if "residuals" in panels:
        fitted, resid = fitted_and_resid(fit, model_frame, weighted=True)
        caption(panels["residuals"], "residuals", fit)
        residuals_against(panels["residuals"], fitted, resid, model_frame.index("plot()"), np.abs(resid))
        is_sample = model_frame.counts.used < fit.rows
        notes.append(f"The residuals are of a sample of {resid.size:,} rows." if is_sample else density_note(fit))
    return sheet.finish(*notes)


def _pruning(ax: Axes, fit: Fit, search: MarsSearch) -> None:
    ax.set(
        title="Pruning path",
        xlabel="Terms, with the intercept",
        ylabel="R²" if fit.least_squares else "R² of the linearised fit",
    )
    if not fit.solution.centered_tss or not search.path[-1].ssr:
        explain(ax, "The response is constant, so there is nothing to explain.")
        return
    sizes, ssr, grsq, errors = np.array([(s.terms, s.ssr, s.grsq, s.cv_error) for s in reversed(search.path)]).T
    ax.plot(sizes, 1 - ssr / ssr[0], ".--", color=GREY, linewidth=1, label="R²")
    ax.plot(sizes, grsq, ".-", color=BLUE, label="GCV R²")
    if errors[0] > 0:
        ax.plot(sizes, 1 - errors / errors[0], ".-", color="#d98c1f", label="Cross-validated R²")
    chosen = fit.solution.kept.size
    ax.axvline(chosen, color=RED, linewidth=1, label=f"Chosen: {counted(chosen, 'term')}")
    ax.set_ylim(bottom=max(ax.get_ylim()[0], -0.25), top=min(ax.get_ylim()[1], 1.03))  # GCV explodes as terms near n
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.legend(fontsize=SMALL, loc="best")


def _importance(sheet: Sheet, ax: Axes, search: MarsSearch) -> str:
    """Draw the bars, and return a note on the variables that have none."""
    assert search.shares is not None
    ax.set(title="Importance", xlabel="Share of the loss from shuffling")
    used = [name for name, share in search.shares.items() if share]
    if not used:
        explain(ax, "The model uses no variable.")
        return ""
    shown = used[:_MOST_BARS] if len(sheet.panels) > 1 else used
    ax.barh(np.arange(len(shown)), [search.shares[name] for name in shown], 0.7, color=BLUE)
    name_rows(sheet, ax, shown)
    rest = len(search.importance) - len(shown)
    kind = "unused" if len(shown) == len(used) else "lesser"
    return f"Importance leaves out {counted(rest, f'{kind} variable')}." if rest else ""
