"""What a printed fit says."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from operator import attrgetter

import numpy as np

from regformula.design.coding import Block, block_term, block_width, has_factor
from regformula.errors import counted, listing
from regformula.fitting.fit import Fit
from regformula.fitting.searches import StepSearch
from regformula.formula.terms import term_label
from regformula.formula.tree import Node
from regformula.inference.collinearity import exact_relations
from regformula.report import glm_summary
from regformula.report.hypotheses import undefined_error_notes
from regformula.report.table import WIDTH, Table, number
from regformula.report.table.numbers import criterion, share, stated_test

UNDETERMINED = "?"

_LONGEST_FORMULA = 1000
_MOST_RELATIONS = 5
_MOST_DUMMIES = 50


def coefficient_columns(fit: Fit, alpha: float) -> dict[str, np.ndarray]:
    """Return the coefficient table's numbers."""
    estimates = fit.estimates
    lower, upper = estimates.conf_int(alpha)
    return {
        "estimate": estimates.params,
        "std_error": estimates.bse.copy(),
        "t": estimates.tvalues,
        "p_value": estimates.pvalues,
        "lower": lower,
        "upper": upper,
    }


def shortened(formula: str) -> str:
    """Return a formula for a heading. The rows beneath name every term anyway."""
    return formula if len(formula) <= _LONGEST_FORMULA else formula[:_LONGEST_FORMULA].rpartition(" + ")[0] + " + ..."


def summary_table(fit: Fit, alpha: float = 0.05, digits: int | None = None, fold: bool = True) -> Table:
    """Return the coefficients with their tests and intervals, and the statistics of the fit."""
    columns = coefficient_columns(fit, alpha)
    df, covariance = fit.estimates.df, fit.estimates.covariance
    titles = {
        "estimate": "Estimate",
        "std_error": "Std. error",
        "t": "t" if df < np.inf else "z",
        "p_value": "p",
        "lower": f"{50 * alpha:g}%",
        "upper": f"{100 - 50 * alpha:g}%",
    }
    if ratio := fit.family.ratios.get(fit.family.link.name):
        columns, titles = glm_summary.with_ratios(columns, titles, ratio)
    title = "Linear regression" if fit.least_squares else glm_summary.title(fit)
    heading = [f"{title}: {shortened(fit.design.formula.text)}", *observations(fit), *glm_summary.outcome(fit)]
    heading += _absorbed(fit)
    if covariance.robust:
        tests = f"t on {df:,.0f} df" if df < np.inf else "normal tests"
        heading.append(f"Standard errors {covariance.description}; {tests}")
    heading += _relations(fit) + glm_summary.separation(fit)
    collapsed = _collapsed(fit) if fold else {}
    return Table(
        columns,
        fit.design.labels,
        heading=heading,
        facts=partial(_facts if fit.least_squares else glm_summary.facts, fit),
        notes=_notes(fit) + ["summary(fold=False) lists every coefficient."] * bool(collapsed),
        titles=titles,
        marks=dict.fromkeys(undetermined(fit), UNDETERMINED),
        collapsed=collapsed,
        blank="NaN",
        digits=digits,
    )


def _absorbed(fit: Fit) -> list[str]:
    if fit.absorbed is None:
        return []
    effects = zip(fit.design.formula.absorbed, fit.design.absorbed_levels, strict=True)
    named = ", ".join(f"{term_label(effect)} ({counted(len(levels), 'level')})" for effect, levels in effects)
    return [f"Absorbed effects: {named}; {fit.absorbed.rank:,} df"]


def is_collapsed(block: Block) -> bool:
    """Whether a term has too many dummies to be worth a row for each."""
    return block_width(block) > _MOST_DUMMIES and has_factor(block)


def _collapsed(fit: Fit) -> dict[str, range]:
    return {
        f"{term_label(block_term(block))}: {len(columns):,} dummies": columns
        for block, columns in zip(fit.design.blocks, fit.design.columns, strict=True)
        if is_collapsed(block)
    }


def undetermined(fit: Fit) -> list[int]:
    """Return the positions of the coefficients that a collinear relation leaves undetermined."""
    return [] if fit.span.kept.all() else np.flatnonzero(exact_relations(fit).undetermined).tolist()


def _relations(fit: Fit) -> list[str]:
    """Name the terms of each collinear relation. This goes above the table, whose numbers would else mislead."""
    if fit.span.kept.all() or fit.rank >= fit.nobs or not (relations := exact_relations(fit).blocks):
        return []
    formula = fit.design.formula
    names = [*["the intercept"] * formula.intercept, *map(term_label, formula.terms)]
    lead = "Collinear" if fit.absorbed is None else "Collinear, given the absorbed effects"
    lines = [f"{lead}: {listing((names[block] for block in blocks), 40)}" for blocks in relations[:_MOST_RELATIONS]]
    if others := [names[block] for blocks in relations[_MOST_RELATIONS:] for block in blocks]:
        lines.append(f"Collinear in further relations: {listing(dict.fromkeys(others), 40)}")
    return [*lines, f"The data do not determine a coefficient marked {UNDETERMINED}: it includes those not estimated."]


def _facts(fit: Fit, digits: int | None) -> list[list[str]]:
    estimates = fit.estimates
    F = estimates.overall_f
    name = f"F({fit.df_model}, {estimates.df_denominator:.0f})"
    overall = stated_test(name, F, estimates.f_pvalue(F, fit.df_model), digits)
    error = f"Residual std. error  {number(estimates.dispersion**0.5, digits)} on {fit.df_resid} df "
    shares = [
        f"{'R²' if fit.centered else 'uncentred R²'}  {share(fit.rsquared, digits)}",
        f"adjusted R²  {share(fit.rsquared_adj, digits)}",
    ]
    tests = ["" if np.isnan(F) else overall, f"AIC {criterion(fit.aic, digits)}", f"BIC {criterion(fit.bic, digits)}"]
    if np.isnan(fit.rsquared_within):
        return [[error, *shares], tests]
    return [[error], [*shares, f"within R²  {share(fit.rsquared_within, digits)}"], tests]


def weighting(fit: Fit, name: Callable[[Node], str] = attrgetter("text")) -> str:
    """Say that a fit is weighted, if it is. ``name`` gives the words for a variable."""
    weights = fit.design.weights
    if weights is None:
        return ""
    how = f"counted in {counted(fit.rows, 'row')}" if fit.counts.repeated else "weighted"
    if weights.is_array:
        return f"{how} by the weights" if fit.counts.repeated else how
    return f"{how} by {name(weights.node)}"


def observations(fit: Fit) -> list[str]:
    """Say where the rows of the data went."""
    counts = fit.counts
    line = ", ".join(filter(None, [counted(fit.nobs, "observation"), weighting(fit)]))
    left_out = [
        f"{counts.outside:,} outside the subset" * bool(counts.outside),
        f"{counts.incomplete:,} dropped for missing values ({counts.by_column()})" if counts.incomplete else "",
        f"{counts.weightless:,} with zero weight" * bool(counts.weightless),
        f"{counted(counts.singletons, 'singleton')} dropped (alone in an absorbed level)" * bool(counts.singletons),
    ]
    parts = list(filter(None, [line, *left_out]))
    return ["; ".join(parts)] if len("; ".join(parts)) <= WIDTH else parts


def dropped_rows(fit: Fit) -> list[str]:
    """Say, beneath a table that has no count of its own, that the fit left out rows which the user did not exclude."""
    counts, causes = fit.counts, []
    if counts.incomplete:
        causes.append(f"{counts.incomplete:,} dropped for missing values ({counts.by_column()})")
    if counts.singletons:
        causes.append(f"{counted(counts.singletons, 'singleton')} dropped")
    return [f"On {counted(counts.used, 'row')}; {'; '.join(causes)}."] if causes else []


def fit_notes(fit: Fit) -> list[str]:
    """Say what happened, where the numbers alone would puzzle."""
    notes, solution = [], fit.span
    spanned = np.zeros_like(solution.kept)
    if fit.absorbed is not None:
        spanned[~solution.kept] = (solution.sizes[~solution.kept] > 0) & ~solution.aliases.any(axis=0)
    if lost := list(compress(fit.design.labels, spanned)):
        notes.append(f"Not estimated, since the absorbed effects span them: {listing(lost, 20)}.")
    if lost := list(compress(fit.design.labels, ~solution.kept & ~spanned)):
        notes.append(f"Not estimated, being empty or collinear with earlier columns: {listing(lost, 20)}.")
    if close := list(compress(fit.design.labels, solution.doubtful)):
        notes.append(
            f"Nearly collinear with earlier columns, so that R would drop it: {listing(close)}. "
            "It is kept, since rounding in the data does not explain the difference. Centring a power or a time helps."
        )
    if not fit.least_squares:
        notes += glm_summary.notes(fit)
    elif not fit.df_resid:
        coefficients = solution.kept.size + fit.rank - solution.rank  # any absorbed effects count too
        notes.append(
            f"With {counted(fit.nobs, 'row')} for {counted(coefficients, 'coefficient')} the fit passes "
            "through every point, and no degrees of freedom are left for standard errors or tests."
        )
    elif not fit.centered_tss and not solution.ssr:
        notes.append("The response is constant, so there is nothing to explain.")
    elif not solution.ssr:
        notes.append(glm_summary.PERFECT_FIT)
    return notes


def _notes(fit: Fit) -> list[str]:
    notes, estimates = fit_notes(fit), fit.estimates
    if fit.least_squares and not fit.centered:
        notes.append("With no intercept, R² and F compare the fit with zero, not with the mean.")
    elif fit.least_squares and not fit.df_model and fit.absorbed is None:
        notes.append("The model is a constant alone, so it explains nothing and has no F test.")
    if estimates.covariance.robust and fit.solution.ssr:
        notes += undefined_error_notes(fit, fit.design.labels, np.isnan(estimates.bse) & np.isfinite(estimates.params))
        if fit.df_model and fit.separation is None and np.isnan(estimates.overall_f):
            notes.append(f"There is no overall test: {estimates.covariance.why_undefined(fit.df_model)}")
    if isinstance(search := fit.search, StepSearch):
        notes.append(
            f"The terms were selected on these data by {search.criterion}, so the p-values and intervals are "
            "optimistic." + search_rows(search.rows, fit.nobs)
        )
    return notes


def search_rows(searched: int, fitted: int) -> str:
    if searched == fitted:
        return ""
    return f" The search used the {searched:,} rows complete for every candidate; this fit uses {fitted:,}."
