"""Prediction intervals from out-of-fold residuals: their own quantiles, times a scale that follows the prediction."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

_RUNS = 50  # of sorted errors, on each side of their median
_SHORTEST_RUN = 5
ROWS_PER_NODE = 20


@dataclass(frozen=True)
class ErrorModel:
    """The distribution of a prediction's error, as scale(prediction) / √weight times a standard error term.

    Attributes
    ----------
    nodes, log_scale
        The logarithm of the scale is linear between these predictions, and level beyond them.
    probabilities, quantiles
        The distribution of the error term.
    floor
        No limit lies below this.
    """

    nodes: tuple[float, ...]
    log_scale: tuple[float, ...]
    probabilities: tuple[float, ...]
    quantiles: tuple[float, ...]
    floor: float = -math.inf

    def scale(self, fitted: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Return the mean size of the errors of some predictions."""
        scale = np.exp(np.interp(fitted, self.nodes, self.log_scale))
        return scale if weights is None else scale / np.sqrt(weights)

    def limits(self, fitted: np.ndarray, weights: np.ndarray | None, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the limits that a new response falls below, and above, each with probability alpha / 2."""
        scale = self.scale(fitted, weights)
        lower, upper = fitted + scale * self._quantile(alpha / 2), fitted + scale * self._quantile(1 - alpha / 2)
        return np.maximum(lower, self.floor), np.maximum(upper, self.floor)

    def _quantile(self, probability: float) -> float:
        within = float(np.interp(probability, self.probabilities, self.quantiles))
        # Beyond the most extreme residuals, continue with Laplace's tails: the error term has a mean size of 1.
        beyond = max(0.0, math.log(self.probabilities[0] / max(min(probability, 1 - probability), 1e-300)))
        return within + math.copysign(beyond, probability - 0.5) * any(self.quantiles)


def fit_error_model(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> ErrorModel:
    """Summarise the errors of out-of-fold predictions."""
    residuals = (y - predictions) * (1.0 if weights is None else np.sqrt(weights))
    nodes, log_scale = _scale_curve(predictions, np.abs(residuals))
    errors = np.sort(residuals / np.exp(np.interp(predictions, nodes, log_scale)))
    probabilities, quantiles = (tuple(part.tolist()) for part in _averaged_quantiles(errors))
    return ErrorModel(tuple(nodes.tolist()), tuple(log_scale.tolist()), probabilities, quantiles)


def _averaged_quantiles(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities and quantiles from the means of runs of sorted errors, so that no row's own error is kept.

    In an exponential tail, the k-th error from the end is on average at the quantile exp(digamma(k) - digamma(n + 1)).
    """
    rows, half = len(errors), len(errors) // 2
    if half < _SHORTEST_RUN:  # the quartiles of Laplace's distribution
        return np.array([0.25, 0.75]), np.array([-1.0, 1.0]) * math.log(2) * errors.any()
    growth, starts = (half / _SHORTEST_RUN) ** (1 / _RUNS), [0]
    while (following := max(starts[-1] + _SHORTEST_RUN, int(starts[-1] * growth))) <= half - _SHORTEST_RUN:
        starts.append(following)

    def run_means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[:half], starts) / np.diff(starts, append=half)

    tails = np.exp(run_means(special.digamma(np.arange(1, half + 1))) - special.digamma(rows + 1))
    return np.append(tails, 1 - tails[::-1]), np.append(run_means(errors), run_means(errors[::-1])[::-1])


def _scale_curve(predictions: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit the mean size of a residual as a broken line on the log scale, with as many nodes as AIC supports."""
    typical = sizes.mean()
    best = np.array([predictions.mean()]), np.array([math.log(typical or 1.0)])
    if typical == 0:
        return best
    sizes = relative_sizes(sizes)
    lowest = 2 * sizes.sum() + 2
    for count in (2, 3, 5):
        nodes = np.quantile(predictions, np.linspace(0.025, 0.975, count))
        if len(sizes) < ROWS_PER_NODE * count or np.diff(nodes).min() <= 1e-9 * np.abs(nodes - nodes[0]).max():
            continue
        tents = np.array([np.interp(predictions, nodes, peak) for peak in np.eye(count)])
        heights = fit_log_mean(tents, sizes)
        curve = heights @ tents
        criterion = 2 * np.sum(curve + sizes * np.exp(-curve)) + 2 * count  # from Laplace's likelihood
        if criterion < lowest:
            lowest, best = criterion, (nodes, heights + math.log(typical))
    return best


def relative_sizes(sizes: np.ndarray) -> np.ndarray:
    """Return sizes over their mean. None is zero, as exact predictions must not send a logarithm to minus infinity."""
    return np.maximum(sizes / (sizes.mean() or 1.0), 1e-3)


def fit_log_mean(basis: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Fit a gamma regression with a log link by Fisher scoring, whose weights are all equal."""
    lengths = np.linalg.norm(basis, axis=1, keepdims=True)
    lengths[lengths == 0] = 1.0
    solver = np.linalg.pinv(basis.T / lengths.T) / lengths
    coefficients = np.zeros(len(basis))
    for _ in range(50):
        step = solver @ (sizes * np.exp(-coefficients @ basis) - 1)
        largest = np.abs(step @ basis).max()
        coefficients += step / max(1.0, largest)
        if largest < 1e-8:
            break
    return coefficients
