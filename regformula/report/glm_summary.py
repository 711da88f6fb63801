"""What the summary of a generalised linear model says beyond a linear model's."""

from collections.abc import Callable
from itertools import compress
from operator import attrgetter

import numpy as np

from regformula.errors import counted, listing
from regformula.fitting.firth import allows_firth
from regformula.fitting.fit import Fit
from regformula.formula.tree import Node
from regformula.formula.value import LOGICAL_LEVELS
from regformula.numerics.families import Binomial, NegativeBinomial
from regformula.report.table import number
from regformula.report.table.numbers import criterion, share, stated_test

PERFECT_FIT = "The fit is perfect: every residual is zero to rounding, so tests and intervals say nothing."


def title(fit: Fit) -> str:
    family = fit.family
    logistic = (family.name, family.link.name) == ("binomial", "logit")
    name = "Logistic regression" if logistic else f"{family.label} regression, {family.link.name} link"
    return name + (", by Firth's method" if fit.method == "firth" else "")


def outcome(fit: Fit, name: Callable[[Node], str] = attrgetter("text")) -> list[str]:
    """Say which outcome is the success. ``name`` gives the words for a variable."""
    response = fit.design.formula.response
    if not isinstance(fit.family, Binomial):
        return []
    if response.calls("cbind"):
        return [f"Successes are {name(response.args[0])}, and failures {name(response.args[1])}"]
    if not fit.design.outcomes:
        return [f"Success is {name(response)} = 1"]
    if fit.design.outcomes == LOGICAL_LEVELS and response.kind != "name":
        return [f"Success is {name(response)}"]
    failure, success = fit.design.outcomes
    return [f"Success is {name(response)} = {success}, against {failure}"]


def with_ratios(
    columns: dict[str, np.ndarray], titles: dict[str, str], name: str
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Put exp(coefficient) and its limits where the coefficient's limits were."""
    with np.errstate(over="ignore"):
        ratio, lower, upper = (np.exp(columns[key]) for key in ("estimate", "lower", "upper"))
    ratios = {"ratio": ratio, "ratio_lower": lower, "ratio_upper": upper}
    kept = {key: values for key, values in columns.items() if key not in ("lower", "upper")}
    return kept | ratios, titles | {"ratio": name, "ratio_lower": titles["lower"], "ratio_upper": titles["upper"]}


def separation(fit: Fit) -> list[str]:
    """Name the coefficients that have no finite estimate. This goes above the table."""
    if fit.separation is None:
        return []
    limits, labels = np.where(fit.span.kept, fit.separation.coefficient_limits, 0), fit.design.labels
    lines = [f"Separation: the model predicts {fit.separation.rows:,} of the rows exactly"]
    if infinite := list(compress(labels, np.isinf(limits))):
        lines.append(f"Infinite: {listing(infinite)}")
    if arbitrary := list(compress(labels, np.isnan(limits))):
        lines.append(f"Of any size and either sign: {listing(arbitrary)}")
    return lines


def overall_test(fit: Fit) -> tuple[float, float]:
    """Return the chi-square and p-value of all coefficients but the constant: Wald's if robust, else by deviance."""
    estimates, df = fit.estimates, fit.df_model
    if estimates.covariance.robust or fit.method == "firth":
        chi_square = np.nan if fit.separation else estimates.overall_f * df
    else:
        fall = 2 * (fit.llf - fit.llnull) if fit.family.parameters else fit.explained
        chi_square = max(fall, 0) / estimates.dispersion if df and estimates.dispersion else np.nan
    return chi_square, estimates.f_pvalue(chi_square / df, df) if df else np.nan


def _overall(fit: Fit, digits: int | None) -> str:
    chi_square, p = overall_test(fit)
    if np.isnan(chi_square):
        return ""
    df_denominator = fit.estimates.df_denominator
    if df_denominator < np.inf:
        return stated_test(f"F({fit.df_model}, {df_denominator:.0f})", chi_square / fit.df_model, p, digits)
    kind = "Wald" if fit.estimates.covariance.robust or fit.method == "firth" else "LR"
    return stated_test(f"{kind} chi²({fit.df_model})", chi_square, p, digits)


def facts(fit: Fit, digits: int | None) -> list[list[str]]:
    extra = ""
    if isinstance(fit.family, NegativeBinomial):
        extra = f"theta  {number(fit.family.theta, digits)}"
    elif fit.family.estimates_dispersion:
        extra = f"dispersion  {number(fit.estimates.dispersion, digits)}"
    elif not np.isnan(fit.auc):
        extra = f"AUC  {share(fit.auc, digits)}"
    criteria = [f"{name} {criterion(value, digits)}" for name, value in (("AIC", fit.aic), ("BIC", fit.bic))]
    null = f"null {number(fit.null_deviance, digits)} on {fit.nobs - fit.centered}"
    return [
        [
            f"Deviance  {number(fit.deviance, digits)} on {fit.df_resid} df; {null}",
            f"pseudo-R²  {share(fit.rsquared, digits)}",
            extra,
        ],
        [_overall(fit, digits), *(("", "") if np.isnan(fit.aic) else criteria)],
    ]


def _separation_note(fit: Fit, separated: int) -> str:
    left = fit.nobs - separated
    if not left and not fit.null_deviance:
        return "Every row has the same outcome, so there is nothing to explain. Check the response and any subset."
    cause, remedy = "whose counts are all zero", "Merge such a level with another."
    if isinstance(fit.family, Binomial):
        change = "" if allows_firth(fit.family) else "logit() and "
        cause, remedy = "that all have the same outcome", f'For finite estimates, fit with {change}method="firth".'
    sentences = [f"Some estimates are not finite because the columns single out rows {cause}."]
    if left:
        sentences.append(f"Any others are their limits, from the remaining {counted(left, 'row')}.")
    if fit.estimates.covariance.robust:
        sentences.append('drop1(), anova() and profile intervals hold only under cov_type="nonrobust".')
    elif fit.estimates.dispersion > 0:
        sentences.append('drop1(), anova() and conf_int(method="profile") still hold.')
    return " ".join([*sentences, remedy])


def notes(fit: Fit) -> list[str]:
    found = [] if fit.separation is None else [_separation_note(fit, fit.separation.rows)]
    if isinstance(fit.family, NegativeBinomial) and fit.family.theta == np.inf:
        found.append("The counts vary no more than a Poisson's, so theta is infinite and this is the Poisson fit.")
    if not fit.df_resid:
        untestable = " None are left to estimate the dispersion." * fit.family.estimates_dispersion
        found.append(f"The model is saturated: its coefficients use every degree of freedom.{untestable}")
    elif not fit.estimates.dispersion:
        found.append(PERFECT_FIT)
    if not fit.centered:
        found.append("With no intercept, the null model has a linear predictor of zero, plus any offset.")
    return found
