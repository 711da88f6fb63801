"""The lift chart: observed means as bars and predicted ones as a line, in groups of rising prediction."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regformula.errors import counted
from regformula.fitting.fit import Fit
from regformula.inference.lift import GROUPS, Lift, has_exposure
from regformula.report.means import response_name
from regformula.report.plots.curves import undone_for
from regformula.report.plots.sheet import BLUE, GREY, RED, SMALL, clipped, literal, open_sheet
from regformula.report.table import number

_NOTICEABLE_SHARE = 0.02  # as a difference between two groups


def lift_chart(fit: Fit, lift: Lift, ax: Axes | None) -> Figure:
    """Draw the groups. Bars and multiples of the average need a true zero, so without one there are only points."""
    has_zero = lift.observed.min() >= 0 and lift.average > 0 and undone_for(fit, None) is None
    sheet = open_sheet(1, ax, size=(7.4, 5.2))
    uneven = lift.shares.size < GROUPS or np.ptp(lift.shares) > _NOTICEABLE_SHARE
    panel, places = sheet.panels[0], np.arange(1, lift.shares.size + 1)
    if has_zero:
        panel.bar(places, lift.observed, 0.75, color=BLUE, alpha=0.55, label="Observed", gid="observed")
        there_and_back = partial(np.multiply, 1 / lift.average), partial(np.multiply, lift.average)
        panel.secondary_yaxis("right", functions=there_and_back).set_ylabel("Lift: times the average")
    else:
        panel.plot(places, lift.observed, "s", color=BLUE, markersize=8, label="Observed", gid="observed")
    panel.plot(places, lift.predicted, "o-", color=RED, markersize=4.5, label="Predicted", gid="predicted")
    panel.axhline(lift.average, color=GREY, linewidth=1, linestyle=":", label=f"Average: {number(lift.average, 3)}")
    panel.legend(fontsize=SMALL + 1, loc="best")

    whole = _what_is_shared(fit)
    ticks = [f"{place}\n{_percent(share)}" for place, share in zip(places, lift.shares, strict=True)]
    panel.set_xticks(places, ticks, fontsize=SMALL + 1)
    panel.set_xlim(0.2, places.size + 0.8)
    panel.set_xlabel(f"Group, from lowest to highest prediction, and its share of the {whole}")
    name = literal(response_name(fit), 28)
    panel.set_ylabel(f"{name} per unit of exposure" if has_exposure(fit) else name)
    panel.set_title("Lift on new rows" if lift.is_new else "Lift on the rows of the fit")
    return sheet.finish(
        _rows_note(lift),
        _ends_note(lift) if has_zero and places.size > 1 else "",
        _weights_note(fit),
        "Groups are uneven or fewer where rows share a prediction or weigh much." if uneven else "",
    )


def _percent(share: float) -> str:
    return literal("<1%" if share < 0.005 else f"{share:.0%}")


def _what_is_shared(fit: Fit) -> str:
    if has_exposure(fit):
        return "exposure"
    if fit.design.formula.response.calls("cbind"):
        return "trials"
    return "rows" if fit.design.weights is None or fit.nobs > fit.rows else "weight"


def _rows_note(lift: Lift) -> str:
    if not lift.is_new:
        return f"These are the {lift.rows:,} rows that the model was fitted on, which flatter it. Pass new= for others."
    left_out = (
        f", leaving out {lift.left_out:,} for want of a response, a weight or a prediction" if lift.left_out else ""
    )
    return f"Measured on {counted(lift.rows, 'new row')}{left_out}."


def _ends_note(lift: Lift) -> str:
    lowest, highest = lift.observed[[0, -1]] / lift.average
    return f"The highest group was observed at {highest:.2f} times the average, and the lowest at {lowest:.2f}."


def _weights_note(fit: Fit) -> str:
    """Say what the exposure is, and what else weighs a row."""
    design, notes = fit.design, []
    if has_exposure(fit):
        logs = [node.args[0] for node in design.formula.offsets]  # each is inside offset()
        factors = [log.args[0].text if log.calls("log") and len(log.args) == 1 else f"exp({log.text})" for log in logs]
        notes.append(f"Rows are ranked by rate and weighted by exposure ({clipped(' × '.join(factors), 60)}).")
    if design.weights is not None:
        source = "the fit's weights" if design.weights.is_array else clipped(design.weights.node.text)
        notes.append(f"Each row counts by {source}.")
    return " ".join(notes)
