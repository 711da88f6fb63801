"""What each row does to a fit."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError
from regformula.fitting.fit import Fit
from regformula.fitting.model import make_solver
from regformula.fitting.residuals import FittedRows
from regformula.inference.collinearity import exact_relations
from regformula.numerics.collinearity import norms
from regformula.numerics.covariance import adjusted_residuals
from regformula.numerics.influence import (
    Influence,
    approximate_influence,
    cook_limit,
    influence,
    leverage_limit,
    outlier_p,
)
from regformula.numerics.wide import as_array, entries

LEVEL = 0.05
MAX_HAT_ROWS = 10_000


class RowMeasures(NamedTuple):
    response: np.ndarray
    fitted: np.ndarray
    resid: np.ndarray
    pearson: np.ndarray
    influence: Influence
    repeats: np.ndarray  # the observations that each row stands for; the measures are those of one


def row_measures(fit: Fit, model_frame: ModelFrame) -> RowMeasures:
    """Return what one pass tells about each row."""

    def compute(chunk: Chunk) -> np.ndarray:
        rows = FittedRows.with_matrix(fit, chunk)
        pearson, deviance = chunk.root_per_row(rows.pearson), chunk.root_per_row(rows.deviance)
        return np.stack([rows.response, rows.mean, pearson, deviance, chunk.per_row(rows.leverage)])

    columns = model_frame.gather(compute, 5, fit.matrix_width, "a row-by-row diagnostic")
    y, fitted, pearson, deviance, leverage = columns
    found = influence(leverage, deviance, fit.rank, fit.df_resid, fit.deviance)
    if not fit.least_squares:
        known = not fit.family.estimates_dispersion
        found = approximate_influence(found, deviance, pearson, fit.rank, fit.estimates.dispersion, known)
    if fit.family.link.falls:
        found = replace(found, deleted_resid=-found.deleted_resid)
    repeats = model_frame.in_memory("a row-by-row diagnostic").repeats
    return RowMeasures(y, fitted, y - fitted, pearson, found, np.ones(y.size) if repeats is None else repeats)


def press(fit: Fit, model_frame: ModelFrame) -> float:
    """Return the sum of squares of the residuals that each row would have if it were left out."""

    def compute(chunk: Chunk) -> float:
        rows = FittedRows.with_matrix(fit, chunk)
        return float(np.square(adjusted_residuals(rows.pearson, rows.leverage, 2)).sum())

    return model_frame.reduce(compute, add, fit.solution.kept.size)


def influence_columns(fit: Fit, rows: RowMeasures) -> dict[str, np.ndarray]:
    """Return the measures of influence, then the three flags."""
    found = rows.influence
    p = outlier_p(found.student_resid, fit.estimates.df_dispersion - 1, fit.nobs)
    return {
        "leverage": found.leverage,
        "resid": rows.resid,
        **{name: getattr(found, name) for name in ("std_resid", "student_resid", "cooks_d", "dffits")},
        "outlier_p": p,
        "high_leverage": (found.leverage > leverage_limit(fit.nobs, fit.rank) * (1 + 1e-12)) | (found.leverage == 1),
        "outlier": p < LEVEL,
        "influential": found.cooks_d > cook_limit(fit.nobs, fit.rank),
    }


def coefficient_changes(fit: Fit, model_frame: ModelFrame, rows: RowMeasures, standardised: bool) -> np.ndarray:
    """Return DFBETA or DFBETAS, transposed: (X'WX)⁻¹ x √w times the deleted residual."""
    solution, width = fit.solution, fit.solution.kept.size
    sizes = np.where(solution.kept, norms(entries(solution.coefficient_vectors)) if standardised else 1, np.nan)

    def compute(chunk: Chunk) -> np.ndarray:
        moves = solution.coefficients_of(chunk.root_per_row(FittedRows.with_matrix(fit, chunk).Q))
        moves *= 1 / sizes[:, None]
        return moves

    changes = model_frame.gather(compute, width, width, "DFBETA")
    with np.errstate(divide="ignore", invalid="ignore"):
        changes *= rows.influence.deleted_resid / (rows.influence.deleted_sigma if standardised else 1)
    return changes


class Shift(NamedTuple):
    """What leaving one row out does to the coefficient that it moves most."""

    row: int
    column: int
    without: float  # the estimate without the row; NaN if the model then has none
    standard_errors: float  # the size of the move


def largest_shift(fit: Fit, model_frame: ModelFrame, rows: RowMeasures) -> Shift | None:
    """Find the row with the largest Cook's distance, and the coefficient that it moves by most standard errors."""
    cooks = np.nan_to_num(rows.influence.cooks_d)
    if not (cooks.any() and fit.solution.rank):
        return None
    row, solution = int(cooks.argmax()), fit.solution
    changes = _changes_without(fit, model_frame, rows, row)
    classical = np.sqrt(fit.estimates.dispersion) * norms(entries(solution.coefficient_vectors))
    movable = (classical > 0) & np.isfinite(fit.estimates.params) & ~np.isnan(changes)
    if not movable.any():
        return Shift(row, 0, np.nan, np.nan)
    sizes = np.divide(np.abs(changes), classical, out=np.zeros(changes.size), where=movable)
    reported = np.where(_reported(fit), sizes, 0)
    column = int((reported if reported.any() else sizes).argmax())
    error = fit.estimates.bse[column] if fit.estimates.bse[column] > 0 else classical[column]
    return Shift(row, column, float(solution.coefficients[column] - changes[column]), abs(changes[column]) / error)


def _changes_without(fit: Fit, model_frame: ModelFrame, rows: RowMeasures, row: int) -> np.ndarray:
    """Return the coefficients less those without one row: in closed form for least squares, and else by a refit."""
    if fit.least_squares:
        chunk = model_frame.chunker.chunk(model_frame.in_memory("check()"), row, row + 1)
        return (
            fit.solution.coefficients_of(FittedRows.with_matrix(fit, chunk).Q[:, 0]) * rows.influence.deleted_resid[row]
        )
    others = model_frame.holding(model_frame.whole("check()").without_one(row))
    try:
        refit = make_solver(others, fit.design.blocks, fit.options).solve(fit.design.blocks).as_fit(fit.design)
    except DataError:
        return np.full(fit.solution.kept.size, np.nan)
    return fit.solution.coefficients - refit.estimates.params


def _reported(fit: Fit) -> np.ndarray:
    """Mark the coefficients that a reader reports: not the intercept, a wide factor's, or an undetermined one."""
    reported = np.ones(fit.span.kept.size, bool)
    reported[: int(fit.design.formula.intercept)] = False
    if fit.solution.wide is not None:
        reported[fit.solution.wide.span] = False
    return reported if fit.span.kept.all() else reported & ~exact_relations(fit).undetermined


def hat_matrix(fit: Fit, model_frame: ModelFrame) -> np.ndarray:
    """Return H such that H y is the fitted values, X (X'WX)⁻¹ X'W."""
    fit.refuse_absorbed("the hat matrix")
    if fit.rows > MAX_HAT_ROWS:
        raise DataError(
            f"the hat matrix of {fit.rows:,} rows would take {fit.rows**2 * 8 / 1e9:,.1f} GB; the limit is "
            f'{MAX_HAT_ROWS:,} rows. Its diagonal is influence()["leverage"].'
        )
    rows = FittedRows.with_matrix(fit, model_frame.whole("the hat matrix"))
    return as_array(fit.solution.coordinates(rows.X)).T @ rows.weigh(rows.Q)
