"""The tables of adjusted means, their comparisons, and slopes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from regformula.design.inputs import Inputs, Names, input_name
from regformula.errors import FormulaError, check_alpha, check_choice, listing
from regformula.fitting.confounded import with_confounded
from regformula.fitting.model import Model
from regformula.fitting.original_scale import to_original
from regformula.formula.functions.record import Inverse
from regformula.formula.inverse import Transformation
from regformula.formula.tree import Node
from regformula.inference.linear_combinations import IntervalEstimates
from regformula.inference.means import Averager, Means, compare_means
from regformula.inference.slopes import average_slopes
from regformula.numerics.distributions import t_tails
from regformula.numerics.links import IDENTITY, LINKS
from regformula.numerics.multiplicity import ADJUSTMENTS, Adjustment
from regformula.report import means as words
from regformula.report.summary import shortened
from regformula.report.table import without_advice
from regformula.report.table.keyed import KeyedTable, key_text
from regformula.results.result import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MeansScale = Literal["response", "link", "original"]


def _inputs(model: Model, purpose: str) -> Inputs:
    return Inputs(model.fit.design, model.data and model.data.model_frame, purpose)


def _rules(*keys: list[Any]) -> list[int]:
    """Return the rows at which any key changes, if that leaves groups of more than one row."""
    rows = list(zip(*keys, strict=True))
    starts = [row for row in range(1, len(rows)) if rows[row] != rows[row - 1]]
    return starts if len(starts) < len(rows) - 1 else []


def means_table(
    model: Model, of: Names, by: Names, at: Mapping[str, Any] | None, alpha: float, scale: MeansScale
) -> "MeansTable":
    check_alpha(alpha)
    check_choice("scale", scale, get_args(MeansScale))
    model.fit.refuse_absorbed("means()")
    inputs = _inputs(model, "means()")
    given = inputs.read_at(at)
    compared, groups = inputs.find_all(of, given), inputs.find_all(by, given)
    if not compared:
        raise FormulaError(f"name the predictor whose means you want: {listing(model.fit.design.predictors)}.")
    _check_apart(compared, groups)
    return MeansTable(Averager(with_confounded(model, model.fit), inputs).means(compared, groups, given), alpha, scale)


def _check_apart(compared: list[Node], groups: list[Node]) -> None:
    if both := [node for node in compared if node in groups]:
        raise FormulaError(f"{input_name(both[0])!r} cannot be both compared and in by=. Name it once.")


class MeansTable(KeyedTable):
    """Adjusted means: ``estimate std_error lower upper``, indexed by the values of ``of`` and then of ``by``."""

    def __init__(self, means: Means, alpha: float, scale: MeansScale) -> None:
        fit, on_link = means.fit, means.on_link_scale(alpha)
        self._means, self._alpha = means, alpha
        self._link = IDENTITY if scale == "link" else fit.family.link
        self._undone = to_original(fit) if scale == "original" else None
        self._estimates = on_link.through(self._link)
        self._response = words.response_name(fit, on_link=scale == "link")
        self._title = f"Adjusted means of {self._response}"
        if self._undone is not None:
            self._estimates = self._estimates.through(self._undone)
            self._response = f"Median of {self._undone.original.text}"
            self._title = f"Adjusted medians of {self._undone.original.text}"
        super().__init__(
            self._estimates._asdict(),
            [(input_name(node), means.keys(node)) for node in (*means.of, *means.by)],
            heading=[f"{self._title}: {shortened(fit.design.formula.text)}"],
            notes=words.means_notes(means, on_link, alpha, self._link is not IDENTITY or self._undone is not None),
            rules=_rules(*map(means.keys, means.by)),
            blank="NaN",
        )

    def pairs(
        self, adjust: Adjustment | None = None, *, control: Any = None, alpha: float | None = None
    ) -> "EffectsTable":
        """Compare the means within each group of ``by``: the earlier against the later, or each against a control.

        Under a logit or a log link the comparisons are ratios, and under any other, differences on its scale.

        Parameters
        ----------
        adjust
            For multiplicity, within each group: "tukey" (the default), "dunnett" (the default with a control), "holm",
            "bonferroni" or "none". The intervals are adjusted too.
        control
            A level, or a tuple of levels for the means of several factors. "dunnett" alone takes the first.
        alpha
            By default, that of the means.

        Examples
        --------
        >>> import regformula as rf
        >>> fit = rf.ols("breaks ~ wool + tension", rf.datasets.load("warpbreaks"))
        >>> fit.means("tension").pairs()["p_value"].round(4).to_dict()
        {'H - L': 0.0011, 'H - M': 0.4474, 'L - M': 0.0336}
        """
        means, alpha = self._means, self._alpha if alpha is None else alpha
        check_alpha(alpha)
        if adjust is None:
            adjust = "tukey" if control is None else "dunnett"
        check_choice("adjust", adjust, ADJUSTMENTS)
        if adjust == "dunnett" and control is None:
            control = tuple(means.keys(node)[0] for node in means.of)
        pairs = compare_means(means, adjust, control, alpha)

        ratio, estimates = self._as_ratios(pairs.differences)
        names, sign = words.level_names(*map(means.keys, means.of)), "/" if ratio else "-"
        labels = [f"{names[first]} {sign} {names[second]}" for first, second in zip(*pairs[:2], strict=True)]
        groups = [(input_name(node), np.array(means.keys(node), object)[pairs.first].tolist()) for node in means.by]
        measure = ratio or f"Differences in {words.response_name(means.fit, on_link=True)}"
        return EffectsTable(
            estimates,
            pairs.p_value,
            [(" ".join(map(input_name, means.of)), labels), *groups],
            measure,
            "ratios" if ratio else "differences",
            heading=[f"{measure}: {shortened(means.fit.design.formula.text)}"],
            notes=words.pairs_notes(means, pairs, adjust, alpha, bool(ratio)),
            rules=_rules(*(values for _, values in groups)),
        )

    def _as_ratios(self, differences: IntervalEstimates) -> tuple[str | None, IntervalEstimates]:
        """Return ratios with their name, where the differences are between logarithms that the table has undone."""
        fit, undone = self._means.fit, self._undone
        if name := fit.family.ratios.get(self._link.name):
            return f"{name}s", differences.through(LINKS["log"])
        if undone is not None and self._link is IDENTITY and (rate := undone.log_rate) is not None:
            exponential = Transformation(undone.original, (Inverse.of_log(np.exp(rate)),))
            return f"Ratios of medians of {undone.original.text}", differences.through(exponential)
        return None, differences

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw the means with their intervals: the first variable along the axis, and a colour for the others."""
        return plots().means(
            self._keys, self._estimates, self._response, [f"{self._title}.", *without_advice(self._notes)], ax
        )


class EffectsTable(KeyedTable):
    """Comparisons or slopes: ``estimate std_error p_value lower upper``, or for MARS ``estimate`` alone."""

    def __init__(
        self,
        estimates: IntervalEstimates,
        p_value: np.ndarray | None,
        keys: list[tuple[str, list[Any]]],
        measure: str,
        kind: Literal["differences", "ratios", "slopes"],
        **layout: Any,
    ) -> None:
        self._estimates, self._measure, self._kind = estimates, measure, kind
        estimate, std_error, lower, upper = estimates
        errors = {"std_error": std_error, "p_value": p_value, "lower": lower, "upper": upper}
        super().__init__({"estimate": estimate} | ({} if p_value is None else errors), keys, blank="NaN", **layout)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw each estimate with its interval, against a line of no effect."""
        (compared, labels), *groups = self._keys
        if self._kind != "slopes":  # whose labels name their own predictors
            labels = [f"{compared}: {label}" for label in labels]
        for name, values in groups:
            labels = [f"{label}, {name} = {key_text(value)}" for label, value in zip(labels, values, strict=True)]
        return plots().intervals(
            labels, self._estimates, self._measure, self._kind == "ratios", without_advice(self._notes), ax
        )


def slopes_table(model: Model, variables: Names, by: Names, at: Mapping[str, Any] | None, alpha: float) -> EffectsTable:
    fit, inputs = with_confounded(model, model.fit), _inputs(model, "slopes()")
    critical = fit.estimates.critical(alpha)
    given = inputs.read_at(at)
    groups = inputs.find_all(by, given)
    absorbed = set(inputs.columns_of(fit.design.formula.absorbed_variables))
    if variables is None:
        held = absorbed | (inputs.factors & {*given, *groups})
        nodes = [node for node in inputs.nodes(given) if node not in held]
    else:
        nodes = inputs.find_all(variables, given)
    for node in absorbed.intersection(nodes):
        fit.refuse_absorbed(f"the slope of {input_name(node)}")
    if not nodes:
        raise FormulaError("there is no predictor left whose slope could be found. Name one, or add a term.")
    slopes = average_slopes(fit, inputs, nodes, groups, given)
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = t_tails(slopes.estimate / slopes.std_error, fit.estimates.df) if fit.testable else None
    keys = [(setting.name, [key[place] for key in slopes.keys]) for place, setting in enumerate(slopes.settings)]
    labels, measure = words.slope_labels(slopes), f"Average slopes of {words.response_name(fit)}"
    return EffectsTable(
        IntervalEstimates.around(slopes.estimate, slopes.std_error, critical),
        p_value,
        [("variable", labels), *keys],
        measure,
        "slopes",
        heading=[f"{measure}: {shortened(fit.design.formula.text)}"],
        notes=words.slopes_notes(fit, inputs, slopes, groups, alpha),
        rules=_rules(labels),
    )
