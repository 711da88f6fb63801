"""The growing model, kept as an orthonormal basis so that a new term needs no refit."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from regformula.numerics.mars.problem import EXACT, HingeTerm, Problem, term_values

# A column is taken to lie in the model's span when projection leaves less than this share of its squared length.
SPANNED = 1e-9


class RowStack:
    """Rows of equal length, added one at a time."""

    def __init__(self, width: int) -> None:
        self._store: np.ndarray = np.empty((32, width))
        self.rows = self._store[:0]

    def append(self, row: np.ndarray | float) -> None:
        """Add a row at the end."""
        count = len(self.rows)
        if count == len(self._store):
            self._store = np.empty((2 * count, self._store.shape[1]))
            self._store[:count] = self.rows
        self._store[count] = row
        self.rows = self._store[: count + 1]


@dataclass(frozen=True)
class ForwardPass:
    """The terms of a forward pass, and their weighted least-squares problem reduced to a triangle.

    With the intercept first, the terms' columns are Q ``R`` diag(``lengths``), and ``effects`` is Q'(y - ``mean``).
    A linear factor is x - min here, even on its own. ``Q`` is transposed, and ``resid`` carries √weight as it does.
    """

    terms: tuple[HingeTerm, ...]
    Q: np.ndarray
    resid: np.ndarray
    R: np.ndarray
    lengths: np.ndarray
    effects: np.ndarray
    mean: float
    rss: float
    stop_reason: str


class Basis:
    """The terms so far as an orthonormal basis. Rows carry √weight, and the total sum of squares is scaled to 1."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        y = problem.less_offset(problem.y)
        root = np.ones(len(y)) if problem.weights is None else np.sqrt(problem.weights)
        self.intercept = root / blas.dnrm2(root)
        # Taking off a value of y first leaves exact zeros for a constant, and loses nothing to a large offset.
        shifted = y - y[0]
        shift = float((self.intercept * self.intercept) @ shifted)
        residual = root * (shifted - shift)
        self.mean, self.total = float(y[0]) + shift, float(blas.dnrm2(residual))
        self.rss = 1.0
        self.vectors = RowStack(len(y))  # the residual, then the basis
        self.vectors.append(residual / (self.total or 1.0))
        self.vectors.append(self.intercept)
        self.terms: list[HingeTerm] = [()]
        self.lengths, self.effects = [float(blas.dnrm2(root))], [0.0]
        self.coordinates = [np.ones(1)]  # of each term's unit column in the basis: the columns of R

    def add(self, term: HingeTerm, column: np.ndarray, length: float, least_rows: int = 0) -> bool:
        """Add a term whose values are ``length`` times a unit ``column``, unless it adds nothing sound.

        What is new in it must be spread over about ``least_rows`` rows.
        """
        basis = self.vectors.rows[1:]
        along = basis @ column
        rest = column - along @ basis
        left = math.sqrt(rest @ rest)
        if left < 0.5:  # so much has cancelled that rounding shows; a second pass of Gram-Schmidt removes it
            again = basis @ rest
            rest -= again @ basis
            along += again
            left = math.sqrt(rest @ rest)
        if left * left <= SPANNED:
            return False
        rest /= left
        # A product that the model spans but for a sliver of a few rows would fit those with huge opposed coefficients.
        if len(term) > 1 and left < 0.1 and self._problem.per_observation(rest * rest).max() > 0.25:
            return False
        if least_rows and _effective_rows(rest / self.intercept, self._problem) < least_rows - 0.5:
            return False
        self.vectors.append(rest)
        residual = self.vectors.rows[0]
        effect = float(rest @ residual)
        residual -= effect * rest
        self.rss = float(residual @ residual)
        self.terms.append(term)
        self.lengths.append(length)
        self.effects.append(effect)
        self.coordinates.append(np.concatenate([along, [left]]))
        return True

    def add_whole(self, term: HingeTerm) -> np.ndarray | None:
        """Add a term that has no parent at hand. Return its unit column, or None if it adds nothing sound."""
        column = term_values([term], self._problem)[1] * self.intercept
        length = float(blas.dnrm2(column))
        column /= length or 1.0
        return column if self.add(term, column, length * self.lengths[0]) else None

    def forward_pass(self, size: int, stop_reason: str) -> ForwardPass:
        """Return the model of the first ``size`` terms, the intercept among them, in the response's units."""
        R = np.zeros((size, size))
        for position, column in enumerate(self.coordinates[:size]):
            R[: position + 1, position] = column
        effects = self.total * np.array(self.effects[:size])
        rss = max(self.rss + sum(effect**2 for effect in self.effects[size:]), EXACT) * self.total**2
        vectors = self.vectors.rows
        resid = self.total * (vectors[0] + np.array(self.effects[size:]) @ vectors[1 + size :])
        return ForwardPass(
            tuple(self.terms[1:size]),
            vectors[1 : 1 + size],
            resid,
            R,
            np.array(self.lengths[:size]),
            effects,
            self.mean,
            rss,
            stop_reason,
        )


def _effective_rows(values: np.ndarray, problem: Problem) -> float:
    """Return k for values that are equal on k observations and zero on the others."""
    squares = values * values
    return problem.total(squares) ** 2 / problem.total(squares * squares)
