"""Linear hypotheses in any of the forms that users write, and their joint test."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from regformula.errors import DataError, FormulaError, counted, listing
from regformula.fitting.estimates import Estimates
from regformula.fitting.fit import Fit
from regformula.inference.hypothesis_parser import HypothesisReader
from regformula.numerics.collinearity import norms
from regformula.numerics.covariance import wald
from regformula.numerics.wide import as_array


class Hypothesis(NamedTuple):
    """The claim that matrix @ coefficients equals ``target``, with a name for each row.

    The matrix is sparse if it sets all of a wide factor's coefficients to zero, and perhaps others.
    """

    matrix: Any
    target: np.ndarray
    names: list[str]

    @property
    def involved(self) -> np.ndarray:
        """Marks the coefficients that it concerns."""
        return abs(self.matrix).sum(axis=0) > 0


def read_hypothesis(given: Any, fit: Fit) -> Hypothesis:
    """Read text such as "a = 2*b, c = 0", a list of texts, a mapping to values, a matrix, or (matrix, target)."""
    labels = fit.design.labels
    if isinstance(given, Mapping):
        given = [f"{name} = {float(value)!r}" for name, value in given.items()]
    paired = isinstance(given, tuple) and len(given) == 2 and np.ndim(given[0]) > 0
    left, right = given if paired else (given, 0.0)
    left = _by_label(left, labels)
    texts = [left] if isinstance(left, str) else list(left)
    if texts and not paired and all(isinstance(text, str) for text in texts):
        hypothesis = _from_text(texts, fit)
    else:
        hypothesis = _from_matrix(left, right, len(labels))
    sizes = abs(hypothesis.matrix)
    if not (sizes.sum(axis=1).all() and np.isfinite(sizes.sum())):
        raise FormulaError('each part of a hypothesis must involve a coefficient, as in "x = 0".')
    if (lost := np.flatnonzero(hypothesis.involved & ~fit.span.kept)).size:
        raise DataError(f"{labels[lost[0]]} is collinear with earlier columns, so it has no estimate to test.")
    return hypothesis


def _by_label(matrix: Any, labels: list[str]) -> Any:
    """Put the columns of a labelled matrix in the coefficients' order, with zeros for those that it lacks."""
    frame = matrix.to_frame().T if isinstance(matrix, pd.Series) and matrix.dtype.kind in "fiub" else matrix
    if not isinstance(frame, pd.DataFrame):
        return matrix
    if unknown := [repr(name) for name in frame.columns if name not in labels]:
        raise FormulaError(f"the hypothesis names {listing(unknown)}, but the coefficients are {listing(labels)}.")
    return frame.reindex(columns=labels, fill_value=0).to_numpy(float)


def _from_text(texts: list[str], fit: Fit) -> Hypothesis:
    reader = HypothesisReader(fit.design, fit.span.kept)
    rows, targets, names = zip(*(restriction for text in texts for restriction in reader.read(text)), strict=True)
    columns, wide = [column for row in rows for column in row], fit.solution.wide
    all_zero = not any(targets) and all(list(row.values()) == [1] for row in rows)
    if wide is not None and all_zero and np.isin(wide.columns, columns).all():
        matrix: Any = sparse.eye_array(len(fit.design.labels), format="csr")[columns]
    else:
        matrix = np.zeros((len(rows), len(fit.design.labels)))
        for dense, row in zip(matrix, rows, strict=True):
            dense[list(row)] = list(row.values())
    return Hypothesis(matrix, np.array(targets), list(names))


def _from_matrix(rows: Any, target: Any, width: int) -> Hypothesis:
    matrix = np.atleast_2d(np.asarray(rows, float))
    if matrix.shape[1:] != (width,):
        raise FormulaError(f"the hypothesis needs a column for each of the {width} coefficients.")
    return Hypothesis(matrix, np.broadcast_to(np.ravel(target), len(matrix)), [f"c{row}" for row in range(len(matrix))])


def joint_test(fit: Fit, hypothesis: Hypothesis) -> tuple[float, int, float]:
    """Return F, its numerator degrees of freedom and its p-value. Parts that repeat others count once."""
    estimates = fit.estimates
    if not np.isfinite(estimates.combination(hypothesis.matrix.T)).all():
        raise DataError(
            "separation makes an estimate in this hypothesis infinite, so it has no Wald test. "
            "Use the likelihood-ratio tests of drop1() or anova()."
        )
    if sparse.issparse(hypothesis.matrix):
        zeros = np.flatnonzero(hypothesis.involved | ~fit.solution.kept)
        df = int(fit.solution.kept[zeros].sum())
        F = estimates.chi_square(fit.solution.released(zeros)) / df
    else:
        df, chi_square = _restricted(estimates, hypothesis)
        F = chi_square / df
    if np.isnan(F) and estimates.covariance.robust:
        cause = estimates.covariance.why_undefined(df)
        raise DataError(f"this covariance cannot test {counted(df, 'restriction')} at once: {cause}")
    return F, df, estimates.f_pvalue(F, df)


def _restricted(estimates: Estimates, hypothesis: Hypothesis) -> tuple[int, float]:
    """Return the number of independent restrictions, and their Wald statistic."""
    directions = as_array(estimates.solution.coordinates(hypothesis.matrix.T)).T
    sizes = norms(directions, axis=1)
    gap = (hypothesis.matrix @ estimates.solution.coefficients - hypothesis.target) / sizes
    U, singular, axes = np.linalg.svd(directions / sizes[:, None], full_matrices=False)
    df = int((singular > 1e-12 * singular[0]).sum())
    target = hypothesis.target / sizes
    if np.linalg.norm(target - U[:, :df] @ (target @ U[:, :df])) > 1e-8 * np.linalg.norm(target):
        raise FormulaError("the parts of the hypothesis contradict each other.")
    if estimates.lacks(axes[:df].T):
        return df, np.nan
    return df, wald(gap @ U[:, :df] / singular[:df], axes[:df].T, estimates.middle)
