"""Tests of what a linear model assumes: a straight line, constant variance, normality and independence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from regformula.design.chunks import Chunk
from regformula.design.coding import block_width, has_factor
from regformula.design.model_frame import ModelFrame
from regformula.fitting.cross_products import BlockLayout, Regressand
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.inference.added_columns import score_test
from regformula.inference.influence import RowMeasures
from regformula.numerics.covariance import FULL_LEVERAGE
from regformula.numerics.durbin_watson import durbin_watson
from regformula.numerics.shapiro import SHAPIRO_ROWS, shapiro_wilk
from regformula.numerics.wide import LevelVectors

_FEW_GROUPS, _HARMLESS_BIAS = 12, 0.2


class Test(NamedTuple):
    name: str
    statistic: float = np.nan
    p_value: float = np.nan


def reset(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Test:
    """Ramsey's test: do the square and the cube of the fitted values improve the fit?"""
    # Shifting the fitted values leaves the test unchanged only if the model spans them and a constant.
    center = rows.fitted.mean() if fit.centered and not fit.design.formula.offsets else 0
    unit = np.abs(rows.fitted - center).max()
    if unit <= 1e-12 * abs(center):
        return Test("RESET")

    def powers(fitted: FittedRows) -> np.ndarray:
        z = (fitted.mean - center) / unit
        return np.stack([z * z, z * z * z])

    F, _, p_value = score_test(fit, model_frame, 2, powers)
    return Test("RESET", F, p_value)


def has_small_groups(fit: Fit) -> bool:
    """Tell whether the fit has so many means of so few rows each that its raw residuals would mislead a test.

    In a group of m rows, a residual has 1 - 1/m of the errors' variance, and shares some with the others. Over k
    groups and n rows, that moves a chi-square on k degrees of freedom by about k²/n, against a spread of √(2k).
    Among a few groups, the studentised tests are cautious enough to make up for that, unless the groups are tiny.
    """
    groups = sum(block_width(block) for block in fit.design.blocks if has_factor(block)) + fit.rank - fit.span.rank
    if groups <= _FEW_GROUPS and groups <= fit.nobs / 4:
        return False
    return groups**1.5 / fit.nobs > _HARMLESS_BIAS


def breusch_pagan(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Test:
    """Koenker's studentised test: n R² from regressing the squared residuals on the model's columns.

    In small groups the residuals are standardised, and each counts for 1 - leverage, since they are correlated.
    """
    grouped = has_small_groups(fit)

    def squared_residuals(chunk: Chunk) -> Chunk:
        if not grouped:
            return replace(chunk, response=FittedRows(fit, chunk).pearson ** 2, offset=None, weights=None)
        fitted = FittedRows.with_matrix(fit, chunk)
        free = 1 - fitted.leverage
        free[free <= 1 - FULL_LEVERAGE] = 0
        squares = np.divide(fitted.pearson**2, free, out=np.zeros(chunk.size), where=free > 0)
        return replace(chunk, response=squares, offset=None, weights=free)

    blocks = list(dict.fromkeys([(), *fit.design.blocks]))
    layout = BlockLayout(model_frame.transformed(squared_residuals), blocks)
    products = layout.read(lambda chunk, times: Regressand(chunk.y, chunk.weights, 0.0))
    solution = products.solve(blocks)
    if solution.rank < 2 or not solution.centered_tss:
        return Test("Breusch-Pagan")
    statistic, df = products.weight * solution.ess / solution.centered_tss, solution.rank - 1
    spread = 1 + _extra_variance(rows) / (2 * df) if grouped and fit.absorbed is None else 1.0
    return Test("Breusch-Pagan", statistic, float(special.chdtrc(df / spread, statistic / spread)))


def _extra_variance(rows: RowMeasures) -> float:
    """Return how far the statistic's variance passes a chi-square's, as a small group's mean square is not normal."""
    usable = rows.influence.leverage < 1
    leverage, free = rows.influence.leverage[usable], 1 - rows.influence.leverage[usable]
    squares = rows.pearson[usable] ** 2 / free
    excess = squares - np.average(squares, weights=free)
    kurtosis = np.average(excess**4, weights=free) / np.average(excess**2, weights=free) ** 2 - 3
    return max(float(kurtosis * (np.sum(leverage**2 / free) - leverage.sum() ** 2 / free.sum())), 0.0)


def glejser(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Test:
    """Does the size of a residual change with the fitted value? Unlike squares, sizes are not ruled by one outlier.

    Three steps keep the test's level under skewed errors. The size loses its part that is linear in the residual, as
    Im, and Machado and Santos Silva, showed. Each row gets the value that the others predict for it, since its own
    error would raise both. And the score's variance allows for each row's part in the others' predictions.
    """
    test, usable = Test("Glejser"), rows.influence.leverage < 1
    if has_small_groups(fit) or fit.rank < 2 or not np.ptp(rows.fitted):
        return test

    def compute(chunk: Chunk) -> np.ndarray:
        fitted = FittedRows(fit, chunk)
        return np.stack([fitted.eta, fitted.scores, fitted.weigh(np.ones(chunk.size))])

    columns = model_frame.gather(compute, 3, fit.design.working_width, "check()")
    usable &= np.isfinite(columns[0])
    (eta, resid, root_weights), leverage = columns[:, usable], rows.influence.leverage[usable]
    free = 1 - leverage
    predicted = eta - leverage / free * resid / root_weights
    predicted -= np.average(predicted, weights=free)
    standardised = resid / np.sqrt(free)
    excess = np.abs(standardised) - np.sign(standardised).mean() * standardised
    excess -= np.average(excess, weights=free)
    variance = np.average(excess**2, weights=free) * (free @ predicted**2)
    variance += np.average(excess * standardised, weights=free) ** 2 * np.sum(leverage / root_weights**2)
    if not variance > 0:
        return test
    statistic = float((free * excess @ predicted) ** 2 / variance)
    return Test(test.name, statistic, float(special.chdtrc(1, statistic)))


def normality(resid: np.ndarray) -> Test:
    if resid.size < 4 or not np.ptp(resid):
        return Test("Shapiro-Wilk")
    if resid.size <= SHAPIRO_ROWS:
        return Test("Shapiro-Wilk", *shapiro_wilk(resid))
    from scipy import stats  # slow to import

    return Test("Jarque-Bera", *map(float, stats.jarque_bera(resid)))


def independence(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Test:
    if fit.absorbed is not None:  # the statistic's mean and variance would need the effects' columns
        return Test("Durbin-Watson")
    parts = (FittedRows.with_matrix(fit, chunk).basis for chunk in model_frame.chunks(fit.matrix_width, "check()"))
    basis = (part.tosparse() if isinstance(part, LevelVectors) else part for part in parts)
    return Test("Durbin-Watson", *durbin_watson(rows.pearson, basis, fit.solution.rank))


def neighbours_share_clusters(model_frame: ModelFrame) -> bool:
    """Tell whether most rows are in the cluster of the row before, so that clustering covers their correlation."""
    rows = model_frame.in_memory("check()")
    labels = [codes for codes, _ in rows.clusters]
    return bool(labels) and np.logical_or.reduce([codes[1:] == codes[:-1] for codes in labels]).mean() >= 0.5


def in_time_order(model_frame: ModelFrame) -> bool:
    """Tell whether each row is later than the one before, or each earlier. Without times they are taken to be."""
    if model_frame.spec.time is None:
        return True
    gaps = np.diff(model_frame.in_memory("check()").times.data)
    return bool((gaps > 0).all() or (gaps < 0).all())
