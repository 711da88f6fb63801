"""The coefficients, with their intervals."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regformula.fitting.fit import Fit
from regformula.report.hypotheses import undefined_error_notes
from regformula.report.plots.sheet import BLUE, GREY, SMALL, Sheet, literal, name_rows, open_list
from regformula.report.summary import UNDETERMINED, undetermined
from regformula.report.table.numbers import confidence_level

MOST_ROWS = 250


def coefficients(fit: Fit, alpha: float, ax: Axes | None, units: np.ndarray | None = None) -> Figure:
    """Draw a row for each coefficient, times its ``units`` if it is standardised.

    The intercept, whose size would flatten the others, is drawn only if alone.
    """
    (lower, upper), labels = fit.estimates.conf_int(alpha), fit.design.labels
    first = int(fit.design.formula.intercept and (len(labels) > 1 or units is not None))
    if len(labels) == first:
        raise ValueError("the model has no coefficient to draw. Add a term.")
    shown, notes = np.arange(first, len(labels)), ["The intercept is not shown." * first]
    if shown.size > MOST_ROWS:
        notes.append(f"These are the {MOST_ROWS} of {shown.size:,} coefficients with the largest |t|.")
        shown = np.sort(shown[np.argsort(-np.abs(fit.estimates.tvalues[shown]), kind="stable")[:MOST_ROWS]])
    if units is not None:
        link, response = fit.family.link.name, fit.design.formula.response.text
        scale = f"in standard deviations of {response}" if link == "identity" else f"on the {link} scale"
        notes.insert(0, f"Each is the change, {scale}, for one standard deviation of its column.")
    if fit.estimates.covariance.robust:
        notes.append(f"Standard errors {fit.estimates.covariance.description}.")
    names, estimates = [labels[column] for column in shown], fit.estimates
    notes += undefined_error_notes(fit, names, (np.isnan(estimates.bse) & np.isfinite(estimates.params))[shown])
    loose = np.isin(shown, undetermined(fit))
    if loose.any():
        notes.append(
            f"The data do not determine a coefficient marked {UNDETERMINED}: a collinear column was not estimated, "
            "so it is measured against that column too, and not only against its baseline."
        )
    if not fit.estimates.df:
        notes.append("No degrees of freedom are left for intervals.")

    sheet = open_list(shown.size, ax)
    values = np.array([fit.estimates.params, lower, upper])[:, shown] * (1 if units is None else units[shown])
    marked = [f"{name} {UNDETERMINED}" if is_loose else name for name, is_loose in zip(names, loose, strict=True)]
    draw_intervals(sheet, marked, *values)
    panel, estimate = sheet.panels[0], "Estimate" if units is None else "Standardised estimate"
    panel.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    panel.set_xlabel(literal(f"{estimate} and {confidence_level(alpha)} interval", 60))
    return sheet.finish(*notes)


def draw_intervals(
    sheet: Sheet, labels: Sequence[str], estimate: np.ndarray, lower: np.ndarray, upper: np.ndarray, least: str = "-inf"
) -> None:
    """Draw a named row for each estimate. One that has no place on the axis is written, -inf as ``least``."""
    panel, places = sheet.panels[0], np.arange(len(labels))
    bounded, finite = np.isfinite(lower) & np.isfinite(upper), np.isfinite(estimate)
    panel.hlines(places[bounded], lower[bounded], upper[bounded], color=BLUE, gid="intervals")
    panel.plot(np.where(finite, estimate, np.nan), places, "o", color=BLUE, markersize=4.5, gid="estimates")
    for place in places[~finite]:
        word = "not estimated" if np.isnan(estimate[place]) else "inf" if estimate[place] > 0 else least
        x, side = (0.99, "right") if estimate[place] > 0 else (0.01, "left")
        panel.text(x, place, word, transform=panel.get_yaxis_transform(), ha=side, va="center", size=SMALL, c=GREY)
    name_rows(sheet, panel, labels)
    panel.grid(axis="y", alpha=0.2)
    panel.tick_params(labeltop=len(labels) > 40 and not sheet.borrowed)  # a long list is read from its top
