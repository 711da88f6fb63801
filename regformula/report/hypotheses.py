"""The tables of ``f_test`` and ``t_test``, with statsmodels' names for their numbers."""

import numpy as np

from regformula.design.coding import Coding
from regformula.errors import listing
from regformula.fitting.fit import Fit
from regformula.formula.terms import term_label
from regformula.inference.hypothesis import Hypothesis, joint_test
from regformula.numerics.distributions import t_tails
from regformula.report.table import Table

_MOST_NOTES = 3
_MOST_NAMED = 50


def covariance_notes(fit: Fit) -> list[str]:
    """Name a robust covariance beneath any test that uses it."""
    covariance = fit.estimates.covariance
    if not covariance.robust:
        return []
    if covariance.clusters and not fit.family.estimates_dispersion:  # whose tables show a chi-square
        return [f"Wald tests, {covariance.description}; referred to F on {fit.estimates.df_denominator:,.0f} df."]
    return [f"Wald tests, {covariance.description}."]


def undefined_error_notes(fit: Fit, names: list[str], undefined: np.ndarray) -> list[str]:
    """Say why the standard errors that are marked are missing under a robust covariance."""
    covariance = fit.estimates.covariance
    if not (covariance.robust and undefined.any()):
        return []
    lacking = listing(names[position] for position in np.flatnonzero(undefined))
    return [f"There is no standard error for {lacking}: {covariance.why_undefined(1)}"]


def interaction_notes(fit: Fit, hypothesis: Hypothesis) -> list[str]:
    """Say where a test of a term holds, if that term lies within an interaction that the hypothesis leaves free."""
    design, involved = fit.design, hypothesis.involved
    terms, blocks = design.formula.terms, design.blocks[design.formula.intercept :]
    tested = {place for place, span in enumerate(design.term_columns.values()) if involved[span].any()}
    notes = []
    for place in sorted(tested):
        above = design.margins.above(place)
        if not above or above & tested:
            continue
        others = {c: None for outer in sorted(above) for c in blocks[outer] if c.variable.node not in terms[place]}
        if conditions := list(dict.fromkeys(filter(None, map(_where_columns_vanish, others)))):
            name = term_label(terms[place])
            notes.append(
                f"{name} is in an interaction, so this holds only at {' and '.join(conditions)}. "
                "For its effect over all, see means(), slopes() or anova(fit, type=2)."
            )
    return notes[:_MOST_NOTES]


def _where_columns_vanish(coding: Coding) -> str:
    """Return nothing for contrasts that sum to zero, under which a main effect is the average over the levels."""
    variable = coding.variable
    if variable.kind != "factor":
        return f"{variable.node.text} = 0"
    if coding.full or not coding.indicators:
        return ""
    return f"the baseline of {variable.node.text} ({variable.levels[coding.baseline]})"


class FTest(Table):
    """A joint test: one row, also as ``fvalue``, ``pvalue``, ``df_num`` and ``df_denom``."""

    def __init__(self, fit: Fit, hypothesis: Hypothesis) -> None:
        self.fvalue, self.df_num, self.pvalue = joint_test(fit, hypothesis)
        self.df_denom = fit.estimates.df_denominator
        columns = {"df": [self.df_num], "df_resid": [self.df_denom], "F": [self.fvalue], "p_value": [self.pvalue]}
        notes = [*interaction_notes(fit, hypothesis), *covariance_notes(fit)]
        named = _MOST_NAMED if len(hypothesis.names) <= _MOST_NAMED else 2
        super().__init__(columns, [listing(hypothesis.names, named)], notes=notes)


class TTest(Table):
    """A row for each part of a hypothesis, also as the arrays ``effect``, ``sd``, ``tvalue`` and ``pvalue``."""

    def __init__(self, fit: Fit, hypothesis: Hypothesis, alpha: float) -> None:
        estimates = fit.estimates
        self.effect = estimates.combination(hypothesis.matrix.T)
        self.sd = estimates.standard_errors(hypothesis.matrix.T)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.tvalue = (self.effect - hypothesis.target) / self.sd
        self.pvalue = t_tails(self.tvalue, estimates.df)
        margin = estimates.critical(alpha) * self.sd
        columns = {"estimate": self.effect, "std_error": self.sd, "t": self.tvalue, "p_value": self.pvalue}
        columns |= {"lower": self.effect - margin, "upper": self.effect + margin}
        notes = [
            "Each estimate is of the coefficients moved to the left side.",
            *interaction_notes(fit, hypothesis),
            *covariance_notes(fit),
            *undefined_error_notes(fit, hypothesis.names, np.isnan(self.sd) & np.isfinite(self.effect)),
        ]
        if not np.isfinite(self.effect).all() and fit.separation is not None:
            notes.append("An estimate that separation makes infinite has no Wald test. Use drop1() or anova().")
        super().__init__(columns, hypothesis.names, notes=notes)
