"""The diagnostic panels of a generalised linear model. Raw residuals of counts fall on stripes, so these avoid them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.inference.glm_assumptions import Outcomes, calibration_groups, outcomes, quantile_residuals
from regformula.inference.influence import RowMeasures
from regformula.numerics.calibration import group_count
from regformula.numerics.influence import Influence
from regformula.numerics.quantiles import quantiles_of
from regformula.report.plots.calibration import binned_residuals, calibration
from regformula.report.plots.residuals import Points, density_note, draw_panel
from regformula.report.plots.sheet import BLUE, RED, SMALL, open_panels

_SECOND = {"successes": "calibration", "count": "counts"}
_MOST_BARS = 30
_MOST_BINS = 60
_RANDOMISED = (
    "Quantile residuals add seeded noise within each count's probability, and are standard normal if the model is "
    "right. The rows that are named fit worst without that noise."
)
_MOST_OBSERVATIONS = 1_000_000


def glm_diagnostics(
    fit: Fit, model_frame: ModelFrame, measures: RowMeasures, which: str | None, ax: Axes | None
) -> Figure:
    """Draw every panel, or the one named by ``which``."""
    index, rows, support = model_frame.index("plot()"), outcomes(fit, model_frame), fit.family.support
    discrete = support in _SECOND
    drawn = _observations(measures.repeats)
    found = Influence(**{name: values[drawn] for name, values in vars(measures.influence).items()})
    resid = quantile_residuals(fit, rows, drawn) if discrete else found.std_resid
    points = Points(found, rows.mean[drawn], resid, resid, index[drawn], randomised=discrete)
    label = "Quantile residual" if discrete else "Standardised deviance residual"
    names = ("residuals", _SECOND.get(support, "scale"), "qq", "order", "leverage", "cooks")
    sheet, panels = open_panels(names, which, ax, others=["lift"])
    for name, panel in panels.items():
        if name == "calibration":
            calibration(panel, calibration_groups(fit, rows, group_count(fit.nobs)))
        elif name == "counts":
            _counts(panel, fit, rows)
        elif name == "residuals" and support == "successes" and (rows.trials == 1).all():
            binned_residuals(panel, calibration_groups(fit, rows, min(int(fit.nobs**0.5), _MOST_BINS)))
        else:
            draw_panel(panel, name, fit, points)
            if name in ("residuals", "qq", "order"):
                panel.set_ylabel(label)
    randomised = discrete and which in (None, "residuals", "qq", "order")
    return sheet.finish(
        _RANDOMISED if randomised else "",
        density_note(fit) if which in (None, "order", "leverage") else "",
    )


def _observations(repeats: np.ndarray) -> np.ndarray:
    """Return the row of each observation that a frequency table counts; of evenly spaced ones, if they are many."""
    so_far = np.cumsum(repeats)
    count = int(min(so_far[-1], max(repeats.size, _MOST_OBSERVATIONS)))
    return np.searchsorted(so_far, (np.arange(count) + 0.5) * so_far[-1] / count)


def _counts(ax: Axes, fit: Fit, rows: Outcomes) -> None:
    """Draw how many rows have each count, or each run of counts, beside how many the model expects."""
    top = int(max(quantiles_of(rows.y, np.array([0.99]), rows.repeats)[0], 3))
    width = top // _MOST_BARS + 1
    ends = np.arange(width - 1, top + width, width)
    observed = np.diff([0, *(rows.weights @ (rows.y <= end) for end in ends)])
    some = slice(None, None, 1 + fit.rows // 50_000)  # enough rows for a smooth curve
    weights = rows.weights[some] * rows.weights.sum() / rows.weights[some].sum()
    expected = np.diff([0, *(weights @ fit.family.cumulative(np.array([end]), rows.mean[some], 1) for end in ends)])
    middles = ends - (width - 1) / 2
    ax.bar(middles, observed, 0.85 * width, color=BLUE, alpha=0.55, label="Observed", gid="observed")
    ax.plot(middles, expected, "o-", color=RED, markersize=3, linewidth=1.2, label="Expected", gid="expected")
    ax.set(title="Counts, observed and expected", xlabel="Count" + f", in runs of {width}" * (width > 1), ylabel="Rows")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.legend(fontsize=SMALL)
