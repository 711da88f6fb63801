"""Tests of what a generalised linear model assumes: its link, its variance, its zeros and its probabilities."""

from operator import add
from typing import NamedTuple

import numpy as np
from scipy import special

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.inference.added_columns import score_test
from regformula.inference.assumptions import Test
from regformula.numerics.calibration import Groups, grouped_by_fit
from regformula.numerics.distributions import skewed_tail

_HOSMER_LEMESHOW_GROUPS = 10
_FEW_ZEROS = 5
_FAR_TAIL = 1e-12


class Outcomes(NamedTuple):
    """Each row's response and fitted mean."""

    y: np.ndarray
    mean: np.ndarray
    weights: np.ndarray
    trials: np.ndarray  # behind a share of successes; otherwise 1
    repeats: np.ndarray | None  # the observations that each row stands for, in a frequency table


def outcomes(fit: Fit, model_frame: ModelFrame) -> Outcomes:
    def compute(chunk: Chunk) -> np.ndarray:
        rows = FittedRows(fit, chunk)
        weights = chunk.row_weights
        return np.stack([rows.response, rows.mean, weights, weights if chunk.trials is None else chunk.trials])

    y, mean, weights, trials = model_frame.gather(compute, 4, fit.design.working_width, "a row-by-row diagnostic")
    counted = model_frame.selector.expressions.failures is not None or ((y > 0) & (y < 1)).any()
    has_trials = counted and fit.family.support == "successes"
    repeats = model_frame.in_memory("a row-by-row diagnostic").repeats
    return Outcomes(y, mean, weights, np.rint(trials) if has_trials else np.ones(y.size), repeats)


def calibration_groups(fit: Fit, rows: Outcomes, count: int) -> Groups:
    dispersion = fit.estimates.dispersion if fit.family.estimates_dispersion else 1
    variance = dispersion * fit.family.variance(rows.mean)
    return grouped_by_fit(rows.y, rows.mean, variance, rows.weights, count, rows.repeats)


def link_test(fit: Fit, model_frame: ModelFrame) -> Test:
    """Pregibon's score test: does the square of the linear predictor improve the fit?"""

    def square(rows: FittedRows) -> np.ndarray:
        return np.square(np.where(np.isfinite(rows.eta), rows.eta, 0))[None]

    statistic, _, p_value = score_test(fit, model_frame, 1, square)
    return Test("Pregibon", statistic, p_value)


def overdispersion(fit: Fit, rows: Outcomes, leverage: np.ndarray) -> Test:
    """Return Pearson's chi-square per degree of freedom, with the chance of as much variation under the model.

    That is a score test of Dean's kind, which unlike the chi-square holds when events are rare. Each row's excess is
    divided by 1 + its variance, so that one large count cannot decide it.
    """
    df = fit.df_resid if fit.separation is None else fit.nobs - fit.separation.rows - fit.solution.rank
    family, free = fit.family, 1 - leverage
    resid, variance = rows.trials * (rows.y - rows.mean), rows.trials * family.variance(rows.mean)
    slope, weights = family.variance_slope(rows.mean), rows.weights / rows.trials
    one_row = weights if rows.repeats is None else weights / rows.repeats
    # Among n trials there are n (n - 1) pairs to be correlated. A Poisson count is the limit of many trials.
    per_trial = 1 / rows.trials if family.support == "successes" else 0.0
    pairs, scale = 1 - per_trial, 1 + variance
    excess = weights @ ((resid**2 - variance - slope * resid + pairs * leverage * variance / one_row) / scale)
    second_moments = 2 * free * pairs * (variance / scale) ** 2
    second = weights @ second_moments
    if df < 1 or not second > 0:
        return Test("dispersion")
    third = weights @ (2 * second_moments * (slope**2 + 2 * (1 - 2 * per_trial) * variance) / scale)
    p_value = skewed_tail(excess / np.sqrt(second), third / second**1.5)
    return Test("dispersion", fit.solution.ssr / df, p_value)


def excess_zeros(fit: Fit, model_frame: ModelFrame) -> tuple[Test, float, float]:
    """Return a one-sided test of the number of zeros, that number, and the number that the model expects."""
    family, nudge = fit.family, 1e-5

    def sums(chunk: Chunk) -> np.ndarray:
        rows = FittedRows.with_matrix(fit, chunk)
        weights = chunk.row_weights
        chance, below, above = (
            family.cumulative(np.zeros(1), family.link.inverse(rows.eta + shift), 1) for shift in (0, -nudge, nudge)
        )
        gradient = np.asarray(rows.X) @ (weights * (above - below)) / (2 * nudge)
        return np.concatenate(
            [[weights @ (rows.response == 0), weights @ chance, weights @ (chance * (1 - chance))], gradient]
        )

    found = model_frame.reduce(sums, add, len(fit.design.labels))
    observed, expected, variance = found[:3]
    variance -= np.square(found[3:] @ fit.solution.root).sum()  # the fit has already adapted to these zeros
    if not observed or variance <= 0:
        return Test("zeros, z", np.nan, 1.0), observed, expected
    z = float((observed - expected - 0.5 * np.sign(observed - expected)) / np.sqrt(variance))
    p = special.ndtr(-z)
    if expected < _FEW_ZEROS:  # a count of rare events has a far longer tail than the normal
        p = max(p, special.gammainc(observed, expected))
    return Test("zeros, z", z, float(p)), observed, expected


def hosmer_lemeshow(fit: Fit, rows: Outcomes) -> Test:
    """Compare the successes with their expected number in tenths of the fitted probabilities."""
    groups = calibration_groups(fit, rows, _HOSMER_LEMESHOW_GROUPS)
    uncertain = groups.fitted * (1 - groups.fitted) > 0
    if uncertain.sum() < 3 or np.unique(rows.mean.round(12)).size <= fit.rank:  # a mean for each cell fits exactly
        return Test("Hosmer-Lemeshow")
    weights, fitted, observed, _ = (values[uncertain] for values in groups)
    statistic = float(weights @ (np.square(observed - fitted) / (fitted * (1 - fitted))))
    return Test("Hosmer-Lemeshow", statistic, float(special.chdtrc(fitted.size - 2, statistic)))


def quantile_residuals(fit: Fit, rows: Outcomes, positions: np.ndarray) -> np.ndarray:
    """Return Dunn and Smyth's residuals of some rows of counts, which are normal if the model is right.

    They repeat exactly. Where a count is so far out that its tail area loses its digits, the signed root of its
    deviance is all but the same.
    """
    y, mean, trials = rows.y[positions], rows.mean[positions], rows.trials[positions]
    counts = np.round(y * trials)
    below, through = (fit.family.cumulative(count, mean, trials) for count in (counts - 1, counts))
    chance = below + np.random.default_rng(0).uniform(size=counts.size) * (through - below)
    resid = special.ndtri(np.clip(chance, _FAR_TAIL, 1 - _FAR_TAIL))
    far = np.minimum(chance, 1 - chance) < _FAR_TAIL
    roots = np.sqrt(trials[far] * fit.family.unit_deviance(y[far], mean[far]))
    resid[far] = np.copysign(np.maximum(np.abs(resid[far]), roots), resid[far])
    return resid
