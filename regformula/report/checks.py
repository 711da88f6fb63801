"""The table of ``check()``: each assumption's test, and what its outcome means."""

import numpy as np

from regformula.design.model_frame import ModelFrame
from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.formula.terms import term_label
from regformula.inference import assumptions
from regformula.inference.assumptions import Test
from regformula.inference.collinearity import variance_inflation
from regformula.inference.influence import LEVEL, RowMeasures, Shift, influence_columns, largest_shift
from regformula.report.table import Table, number

Finding = tuple[Test, str]

UNTESTED: Finding = Test(""), "Not tested: the fit leaves too little residual variation."

BY_FITTED = "variance by fit"
_HIGH_VIF = 10
_LARGE_SAMPLE = 100
_FEWEST_SORTED = 10  # a trend in time may rise on every row, but hardly repeats a value as it does


def check_table(fit: Fit, findings: dict[str, Finding]) -> Table:
    tests, words = zip(*findings.values(), strict=True)
    columns = dict(zip(("test", "statistic", "p_value"), zip(*tests, strict=True), strict=True)) | {"finding": words}
    notes = [f"Tests are at the {LEVEL:.0%} level. In a large sample they find faults too small to matter: see plot()."]
    return Table(columns, list(findings), heading=[f"Checks of {fit.design.formula.text}"], notes=notes)


def linear_findings(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> dict[str, Finding]:
    """Ask the questions of a linear model."""
    if fit.df_resid > 1 and fit.deviance:
        findings = {
            "linearity": _linearity(assumptions.reset(fit, model_frame, rows)),
            **_variance(fit, model_frame, rows),
            "normality": _normality(fit, rows),
            "independence": independence(fit, model_frame, rows),
        }
    else:
        questions = ("linearity", "constant variance", BY_FITTED, "normality", "independence")
        findings = dict.fromkeys(questions, UNTESTED)
    return findings | {
        "collinearity": collinearity(fit),
        "unusual rows": unusual_rows(fit, model_frame, rows),
        "response": _response(fit, rows),
    }


def verdict(test: Test, fine: str, fault: str) -> Finding:
    if np.isnan(test.p_value):
        return test, "Not tested: this model gives the test nothing to work on."
    return test, fault if test.p_value < LEVEL else fine


def _linearity(test: Test) -> Finding:
    fault = "The fit misses a curve. Try a log, poly(), an interaction or mars()."
    return verdict(test, "No sign of a missed curve.", fault)


def _variance(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> dict[str, Finding]:
    remedy = 'so the standard errors are off. Use cov_type="HC3", weights or a log.'
    if fit.estimates.covariance.robust:
        remedy = "which the robust standard errors allow for, but prediction intervals do not."
    fine, fault = "No sign of unequal spread.", f"The spread is unequal, {remedy}"
    return spread(fit, model_frame, rows, "constant variance", fine, fault)


def spread(
    fit: Fit, model_frame: ModelFrame, rows: RowMeasures, name: str, fine: str, fault: str
) -> dict[str, Finding]:
    """Test the variance against the columns and against the fitted values. One verdict rests on both."""
    by_columns, by_fitted = (
        assumptions.breusch_pagan(fit, model_frame, rows),
        assumptions.glejser(fit, model_frame, rows),
    )
    if np.isnan(by_fitted.p_value):
        return {name: verdict(by_columns, fine, fault), BY_FITTED: verdict(by_fitted, fine, fault)}
    level = LEVEL / 2
    unequal = np.fmin(by_columns.p_value, by_fitted.p_value) < level
    trend = (
        "It changes with the fitted value." if by_fitted.p_value < level else "No clear trend with the fitted value."
    )
    return {
        name: (by_columns, fault if unequal else fine),
        BY_FITTED: (by_fitted, f"{trend} These two tests are at {level:.1%} each."),
    }


def _normality(fit: Fit, rows: RowMeasures) -> Finding:
    resid = rows.pearson
    if assumptions.has_small_groups(fit):
        resid = rows.influence.std_resid[rows.influence.leverage < 1]
    harm = "Prediction intervals suffer; tests hardly do." if fit.df_resid > _LARGE_SAMPLE else "Distrust intervals."
    return verdict(assumptions.normality(resid), "The residuals look normal.", f"The residuals are not normal. {harm}")


def independence(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Finding:
    if fit.counts.repeated:
        return Test("Durbin-Watson"), "Not tested: the rows that a frequency table counts have no order."
    test = assumptions.independence(fit, model_frame, rows)
    covariance = fit.estimates.covariance
    if covariance.serial is not None and (fit.absorbed is not None or not assumptions.in_time_order(model_frame)):
        cause = "with absorbed effects" if fit.absorbed is not None else "as the rows are not one series in time order"
        return Test(test.name), f"Not tested {cause}. The standard errors allow for serial correlation."
    if fit.absorbed is not None:
        advice = "A unit's residuals are usually related: cluster by the unit."
        if covariance.clusters:
            advice = "The standard errors allow for any relation within a cluster."
        return test, f"Not tested with absorbed effects. {advice}"
    steps = np.diff(rows.response)
    if fit.nobs >= _FEWEST_SORTED and (steps == 0).any() and ((steps >= 0).all() or (steps <= 0).all()):
        return test, "The rows are sorted by the response, so their order says nothing."
    if covariance.serial is not None:
        remedy = f"The Newey-West standard errors allow for that over {counted(covariance.serial.lags, 'lag')}."
    elif not covariance.clusters:
        remedy = 'If the order is time or groups, the standard errors are off: use cov_type="HAC" or cluster=.'
    elif assumptions.neighbours_share_clusters(model_frame):
        remedy = "The clustered standard errors allow for that within a cluster."
    else:
        remedy = "Most neighbours are in different clusters, so if the order is time or groups, the errors are off."
    fault = f"Neighbouring rows have {'similar' if test.statistic < 2 else 'opposite'} residuals. {remedy}"
    return verdict(test, "No sign that neighbouring rows are related.", fault)


def collinearity(fit: Fit) -> Finding:
    factors = variance_inflation(fit)
    inflation = np.where(np.isnan(factors["unrelated"]), 1, factors["unrelated"])
    labels = list(map(term_label, fit.design.formula.terms))
    test = Test("largest VIF", float(inflation.max(initial=1)))
    if exact := [label for label, value in zip(labels, inflation, strict=True) if value == np.inf]:
        return test, f"Exactly collinear: {listing(exact, 5)}. Their effects cannot be told apart."
    if high := [labels[term] for term in np.argsort(-inflation) if inflation[term] > _HIGH_VIF]:
        return test, f"VIF above {_HIGH_VIF}: {listing(high, 5)}. Such effects are imprecise."
    aside = ", its own powers and interactions aside" if (factors["adjusted"] ** 2 > _HIGH_VIF).any() else ""
    return test, f"No term has a VIF above {_HIGH_VIF}{aside}."


def unusual_rows(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Finding:
    found, index = influence_columns(fit, rows), model_frame.index("check()")
    cooks = np.nan_to_num(found["cooks_d"])
    parts = []
    if shift := largest_shift(fit, model_frame, rows):
        counted_once = "one observation of " if rows.repeats[shift.row] > 1 else ""
        parts.append(f"Most influential: {counted_once}row {index[shift.row]}. Without it {_consequence(fit, shift)}.")
    kinds = {"Influential": found["influential"], "Outlying": found["outlier"], "Leverage 1": found["leverage"] == 1}
    for name, flagged in kinds.items():
        if (positions := np.flatnonzero(flagged)).size:
            parts.append(f"{name}: {listing(index[positions[np.argsort(-cooks[positions])]], 5)}.")
    if high := int(rows.repeats[found["high_leverage"]].sum()):
        parts.append(f"High leverage in {counted(high, 'row')}: see influence().")
    return Test("largest Cook's D", float(cooks.max())), " ".join(parts) or "No row moves the fit."


def _consequence(fit: Fit, shift: Shift) -> str:
    if np.isnan(shift.without):
        return "the model has no finite fit"
    label, estimate = fit.design.labels[shift.column], fit.estimates.params[shift.column]
    if np.isinf(shift.without):
        return f"the outcomes are separated, and {label} is infinite"
    distance = f"by {number(shift.standard_errors, 2)} standard errors"
    return f"{label} moves from {number(estimate, 3)} to {number(shift.without, 3)}, {distance}"


def _response(fit: Fit, rows: RowMeasures) -> Finding:
    y = rows.response
    low, high = y.min(), y.max()
    if low < high and ((y == low) | (y == high)).all():
        beyond = counted(int(((rows.fitted < low) | (rows.fitted > high)).sum()), "fitted value")
        name = fit.design.formula.response.text
        coded = "" if (low, high) == (0, 1) else f", with the response ({name} == {high:g})"
        return Test(""), f'It is binary, with {beyond} out of range. Use glm(formula, data, "binomial"){coded}.'
    negative = int((rows.fitted < 0).sum())
    if low >= 0 and low < high and (y == np.floor(y)).all() and (y.mean() < 10 or (low == 0 and negative)):
        below = counted(negative, "fitted value")
        return Test(""), f'It looks like a count, with {below} below zero. Try glm(formula, data, "poisson").'
    return Test(""), "Neither binary nor a small count."
