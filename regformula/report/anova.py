"""The tables of ``anova``, ``add1`` and ``drop1``. Least squares speaks of sums of squares, other fits of deviance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula.errors import counted
from regformula.fitting.fit import Fit
from regformula.formula.terms import term_label
from regformula.inference.anova import TermTest
from regformula.numerics.families import NegativeBinomial
from regformula.report.hypotheses import covariance_notes
from regformula.report.summary import dropped_rows, shortened
from regformula.report.table import Table, number
from regformula.selection.single_moves import SingleMoves

_TYPES = {
    1: "Type 1: each term after those above it",
    2: "Type 2: each term after all that do not contain it",
    3: "Type 3: each term after all others, sum-to-zero coding",
}


class _Words(NamedTuple):
    title: str
    fall: str
    left: str


def _words(fit: Fit) -> _Words:
    if fit.least_squares:
        return _Words("Analysis of variance", "sum_sq", "ssr")
    return _Words("Analysis of deviance", "deviance", "resid_deviance")


def _statistics(fit: Fit, tests: Sequence[TermTest | None]) -> dict[str, list[float]]:
    """Return the columns of the tests, blank for None. With a known dispersion the fall is itself the statistic."""
    names = ["F"] if fit.family.estimates_dispersion else ["chi_square"] if fit.estimates.covariance.robust else []
    return {name: [np.nan if test is None else getattr(test, name) for test in tests] for name in [*names, "p_value"]}


def _notes(fit: Fit, tests: Sequence[TermTest]) -> list[str]:
    notes = dropped_rows(fit) + covariance_notes(fit)
    if fit.method == "firth":
        notes.append("Each fall in deviance includes Firth's penalty.")
    blank = [test.df for test in tests if test.df and np.isnan(test.chi_square)]
    if blank and fit.separation is not None:
        notes.append('Separation leaves no Wald test. For likelihood ratios, use fit(cov_type="nonrobust").')
    elif blank and fit.estimates.covariance.robust:
        cause = fit.estimates.covariance.why_undefined(max(blank))
        notes.append(f"Where a test is blank, the covariance cannot test the coefficients together: {cause}")
    return notes


def terms_table(fit: Fit, kind: int, tests: Sequence[TermTest]) -> Table:
    words = _words(fit)
    df = [*(test.df for test in tests), fit.df_resid]
    falls = [*(test.fall for test in tests), fit.deviance]
    columns: dict[str, Sequence[float]] = {"df": df, words.fall: falls}
    if fit.least_squares:
        columns["mean_sq"] = [fall / count if count else np.nan for fall, count in zip(falls, df, strict=True)]
    sizes = _effect_sizes(fit, tests) if fit.least_squares else {}
    return Table(
        columns | _statistics(fit, [*tests, None]) | sizes,
        [*map(term_label, fit.design.formula.terms), "Residual"],
        heading=[f"{words.title}: {shortened(fit.design.formula.text)}", _TYPES[kind]],
        notes=["eta² and omega² are partial."] * bool(sizes) + _notes(fit, tests),
    )


def _effect_sizes(fit: Fit, tests: Sequence[TermTest]) -> dict[str, np.ndarray]:
    """Return each term's share of itself and the residual: as observed (eta²), and less what chance gives (omega²)."""
    df = np.array([*(test.df or np.nan for test in tests), np.nan])
    falls = np.array([*(test.fall if test.df else np.nan for test in tests), np.nan])
    variance = fit.estimates.dispersion
    with np.errstate(invalid="ignore"):
        return {
            "eta_sq": falls / (falls + fit.deviance),
            "omega_sq": (falls - df * variance) / (falls + (fit.nobs - df) * variance),
        }


def models_table(fits: Sequence[Fit], tests: Sequence[TermTest]) -> Table:
    largest, words = fits[-1], _words(fits[-1])
    columns = {
        "df_resid": [fit.df_resid for fit in fits],
        words.left: [fit.deviance for fit in fits],
        "df": [np.nan, *(test.df for test in tests)],
        words.fall: [np.nan, *(test.fall for test in tests)],
    }
    notes = _notes(largest, tests)
    if largest.family.parameters:
        thetas = ", ".join(
            number(fit.family.theta if isinstance(fit.family, NegativeBinomial) else np.inf) for fit in fits
        )
        notes.append(f"Each model has its own theta ({thetas}), so deviance is twice the rise in log-likelihood.")
    formulas = [f"Model {place}: {shortened(fit.design.formula.text)}" for place, fit in enumerate(fits, start=1)]
    return Table(
        columns | _statistics(largest, [None, *tests]),
        range(1, len(fits) + 1),
        heading=[words.title, *formulas],
        notes=notes,
    )


def moves_table(action: str, fit: Fit, found: SingleMoves) -> Table:
    """Return the table of ``add1`` or ``drop1``, whose ``action`` opens the heading."""
    start, words = found.start, _words(fit)
    tests = [move.test for move in found.moves]
    models = [(start.rank, start.deviance), *((move.rank, move.deviance) for move in found.moves)]
    columns = {
        "df": [np.nan, *(test.df for test in tests)],
        words.fall: [np.nan, *(test.fall for test in tests)],
        words.left: [deviance for _, deviance in models],
        "aic": [start.family.criterion(deviance, rank, start.totals, 2) for rank, deviance in models],
    }
    if fit.method == "firth":  # whose falls include a penalty that differs from model to model
        del columns[words.left], columns["aic"]
    notes = _notes(fit, tests)
    if start.nobs < fit.nobs:
        notes.insert(0, f"On the {counted(start.nobs, 'row')} complete for every candidate, of the fit's {fit.nobs:,}.")
    return Table(
        columns | _statistics(fit, [None, *tests]),
        ["<none>", *(term_label(move.term) for move in found.moves)],
        heading=[f"{action} {shortened(fit.design.formula.text)}"],
        notes=notes,
    )
