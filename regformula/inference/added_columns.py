"""Would some further columns improve a fit? The residuals are regressed on them and on the model's own columns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.coding import Block, Coding, Variable
from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.fitting.least_squares import LeastSquares
from regformula.fitting.residuals import FittedRows
from regformula.fitting.robust import with_covariance
from regformula.formula.tree import column_node

_TINY = 1e-300  # the weight of a separated row


def score_test(
    fit: Fit, model_frame: ModelFrame, count: int, columns: Callable[[FittedRows], np.ndarray]
) -> tuple[float, int, float]:
    """Return F, its degrees of freedom and its p-value for ``count`` further ``columns``, which come transposed.

    The test uses the fit's kind of covariance. F is NaN if the model already spans the columns.
    """
    added = Variable(column_node("(added)"), "matrix", tuple(map(str, range(count))))

    def working(chunk: Chunk) -> Chunk:
        rows = FittedRows(fit, chunk)
        weights = np.maximum(np.square(rows.weigh(np.ones(chunk.size))), _TINY)
        values = chunk.values | {added.node: columns(rows).T}
        return replace(chunk, values=values, response=rows.scores / np.sqrt(weights), offset=None, weights=weights)

    blocks: list[Block] = [*fit.design.blocks, (Coding(added),)]
    regression = model_frame.transformed(working)
    larger = LeastSquares(regression, blocks).solve(blocks).as_fit(fit.design.with_blocks(blocks))
    directions = larger.solution.added(larger.design.columns[-1])
    df = int(larger.solution.kept[-count:].sum())
    if not df or larger.df_resid < 1 or not fit.estimates.dispersion > 0:
        return np.nan, df, np.nan
    if fit.estimates.covariance.robust:
        estimates = _under_the_null(larger, regression, fit).estimates
        F = estimates.chi_square(directions) / df
        return F, df, fit.estimates.f_pvalue(F, df)
    # Least squares has an exact test, on what the larger model leaves.
    estimates = larger.estimates if fit.least_squares else replace(fit.estimates, solution=larger.solution)
    F = estimates.chi_square(directions) / df
    return F, df, estimates.f_pvalue(F, df)


def _under_the_null(larger: Fit, regression: ModelFrame, fit: Fit) -> Fit:
    """Return the larger regression under a sandwich of the smaller's residuals, which keeps the test's size.

    The larger's own residuals are smallest on just the extreme rows that decide a test of powers.
    """
    solution = replace(larger.solution, coefficients=np.zeros(larger.solution.kept.size))
    null = replace(larger, estimates=replace(larger.estimates, solution=solution))
    if null.absorbed is not None:
        null = replace(null, absorbed=replace(null.absorbed, values=tuple(map(np.zeros_like, null.absorbed.values))))
    options = fit.options
    if options.cov_type in ("HC2", "HC3"):  # whose leverages would be the larger's
        options = replace(options, cov_type="HC1")
    return with_covariance(null, regression, options)
