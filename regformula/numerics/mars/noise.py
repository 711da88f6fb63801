"""The noise on the rows where a product acts.

GCV takes the noise to be the same everywhere. But a product can single out the noisiest rows, such as the few with the
highest incomes, and chance alone gains there many times what GCV allows for.
"""

import numpy as np

from regformula.numerics.mars.basis import ForwardPass
from regformula.numerics.mars.knot_grid import BLOCK_ROWS
from regformula.numerics.mars.problem import EXACT, Problem

MOST_LEVERAGE = 0.9  # a row beyond this is a freak, and the bounds will deal with its like
_ORDINARY = 2  # times the mean variance, which the residuals of a few rows often reach by chance


class ParentNoise:
    """The residual variance under each parent of the forward pass, whose rows count by the square of its values."""

    def __init__(self, problem: Problem, most_parents: int) -> None:
        self._problem = problem
        self._concentration = np.zeros(most_parents)  # 1 / k for a parent that is equal on k observations

    def set_parent(self, row: int, values: np.ndarray) -> None:
        """Note the values, at unit length, of the parent in a row of the table."""
        squares = values * values
        self._concentration[row] = squares @ self._problem.per_observation(squares)

    def discounted(self, gains: np.ndarray, rows: np.ndarray, parents: np.ndarray, resid: np.ndarray) -> np.ndarray:
        """Divide each gain by the variance that it leaves under its parent, over the mean one, unless that is ordinary.

        ``rows`` holds each gain's position among the ``parents``, of which the first is the intercept.
        """
        squares, variances = self._problem.per_observation(resid * resid), np.zeros(len(parents))
        for start in range(0, len(resid), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            variances += np.square(parents[:, block]) @ squares[block]
        left = variances[rows] - gains * self._concentration[rows]
        ratio = left / (variances.item(0) or EXACT)
        return gains / np.where(ratio > _ORDINARY, ratio, 1.0)


def excess_noise(forward: ForwardPass, problem: Problem) -> np.ndarray:
    """Return the matrix M for which d'M d is the variance, beyond an ordinary one, of the effect of a unit vector d.

    The vector is in the basis ``forward.Q``. The variance is the sandwich's, with each residual scaled as in HC2.
    """
    Q = forward.Q
    leverage = np.minimum(problem.per_observation(np.einsum("ij,ij->j", Q, Q)), MOST_LEVERAGE)
    squares = problem.per_observation(forward.resid * forward.resid) / (1 - leverage)
    excess = squares - _ORDINARY * max(problem.mean(squares), forward.rss / problem.observations)
    matrix = np.zeros((len(Q), len(Q)))
    for start in range(0, len(excess), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        matrix += (Q[:, block] * excess[block]) @ Q[:, block].T
    return matrix
