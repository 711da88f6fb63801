"""The questions that ``check()`` asks of a generalised linear model, and what their answers mean."""

from regformula.design.model_frame import ModelFrame
from regformula.errors import counted
from regformula.fitting.fit import Fit
from regformula.inference import glm_assumptions
from regformula.inference.assumptions import Test
from regformula.inference.glm_assumptions import Outcomes
from regformula.inference.influence import LEVEL, RowMeasures
from regformula.numerics.families import NegativeBinomial
from regformula.report.checks import UNTESTED, Finding, collinearity, independence, spread, unusual_rows, verdict

_FEWEST_EVENTS = 10  # per coefficient


def glm_findings(fit: Fit, model_frame: ModelFrame, measures: RowMeasures) -> dict[str, Finding]:
    findings, rows, support = {}, glm_assumptions.outcomes(fit, model_frame), fit.family.support
    if fit.separation is not None:
        exact = counted(fit.separation.rows, "row")
        findings["separation"] = Test(""), f"The model predicts {exact} exactly: see the summary."
    if fit.df_resid > 1 and fit.deviance:
        findings["link"] = _link(fit, model_frame)
        if fit.family.estimates_dispersion:
            findings |= _variance(fit, model_frame, measures)
        elif not isinstance(fit.family, NegativeBinomial) and (support == "count" or (rows.trials > 1).any()):
            findings["overdispersion"] = _overdispersion(fit, rows, measures)
        if support == "count":
            findings["zeros"] = _zeros(fit, model_frame)
        if support == "successes":
            findings["calibration"] = _calibration(fit, rows)
        findings["independence"] = independence(fit, model_frame, measures)
    else:
        findings["link"] = UNTESTED
    if support in ("successes", "count") and fit.df_model:
        findings["events"] = _events(fit, rows)
    return findings | {"collinearity": collinearity(fit), "unusual rows": unusual_rows(fit, model_frame, measures)}


def _link(fit: Fit, model_frame: ModelFrame) -> Finding:
    fault = "The fit misses a curve. Try another link, a log, poly() or an interaction."
    return verdict(glm_assumptions.link_test(fit, model_frame), "No sign of a wrong link or a missed curve.", fault)


def _variance(fit: Fit, model_frame: ModelFrame, measures: RowMeasures) -> dict[str, Finding]:
    remedy = 'so the standard errors are off. Use cov_type="HC3", or another family.'
    if fit.estimates.covariance.robust:
        remedy = "which the robust standard errors allow for."
    fault = f"The spread does not follow the family's, {remedy}"
    return spread(fit, model_frame, measures, "variance", "The spread follows the family's.", fault)


def _overdispersion(fit: Fit, rows: Outcomes, measures: RowMeasures) -> Finding:
    families = '"negative_binomial" or "quasipoisson"' if fit.family.support == "count" else '"quasibinomial"'
    remedy = f"so the standard errors are too small. Use family={families}."
    if fit.estimates.covariance.robust:
        remedy = "which the robust standard errors allow for, but AIC does not."
    test = glm_assumptions.overdispersion(fit, rows, measures.influence.leverage)
    return verdict(test, "The counts vary no more than they should.", f"The counts vary too much, {remedy}")


def _zeros(fit: Fit, model_frame: ModelFrame) -> Finding:
    test, observed, expected = glm_assumptions.excess_zeros(fit, model_frame)
    likely = f"{expected:,.1f}" if expected >= 1 else f"{expected:.2g}"
    counts = f"{counted(round(observed), 'zero')}, where the model expects {likely}."
    if test.p_value >= LEVEL:
        return test, f"The data have {counts}"
    first = "" if isinstance(fit.family, NegativeBinomial) else 'Try family="negative_binomial", or model'
    return test, f"Too many: {counts} {first or 'Model'} whether the count is zero apart, with logit()."


def _calibration(fit: Fit, rows: Outcomes) -> Finding:
    fault = 'The probabilities are off in some range: see plot("calibration").'
    return verdict(
        glm_assumptions.hosmer_lemeshow(fit, rows), "The probabilities match the shares of successes.", fault
    )


def _events(fit: Fit, rows: Outcomes) -> Finding:
    """The rarer outcome is what limits how many coefficients the data can support."""
    events = float(rows.weights @ rows.y)
    if fit.family.support == "successes":
        events = min(events, float(rows.weights.sum()) - events)
    each = events / fit.df_model
    test, counts = Test("per coefficient", each), f"{events:,.0f} events for {counted(fit.df_model, 'coefficient')}"
    if each >= _FEWEST_EVENTS:
        return test, f"Enough: {counts}."
    if fit.method == "firth":
        return test, f'Only {counts}, which Firth\'s method allows for. Use conf_int(method="profile").'
    firth = ', or method="firth"' * (fit.family.support == "successes")
    return test, f"Only {counts}, so estimates may be too extreme. Use fewer terms{firth}."
