"""Lift: what was observed and what was predicted, in groups of rows from the lowest prediction to the highest."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from regformula.data.frame import Frame
from regformula.data.row_summary import check_faults
from regformula.data.rows import SelectedRows
from regformula.data.specification import Specification
from regformula.design.chunks import Chunker
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError, listing
from regformula.fitting.fit import Fit
from regformula.fitting.prediction import Output, new_source, predict, predict_fitted
from regformula.numerics.families import Binomial

GROUPS = 10
_ROUNDING = 1e-12
_ON_LINK = Output(scale="link")


class Lift(NamedTuple):
    """The arrays have an entry for each group. Where there is an exposure, the means are rates."""

    shares: np.ndarray  # of the total weight, or exposure
    predicted: np.ndarray
    observed: np.ndarray
    rows: int  # in a frequency table, those that it counts
    left_out: int  # new rows that lack a response, a weight or a prediction
    is_new: bool

    @property
    def average(self) -> float:
        """The observed mean of all rows."""
        return float(self.shares @ self.observed)


def has_exposure(fit: Fit) -> bool:
    """Tell whether the offset multiplies the mean, so that the rest of the model is a rate."""
    return bool(fit.design.formula.offsets) and fit.family.link.name == "log"


def fitted_lift(fit: Fit, model_frame: ModelFrame) -> Lift:
    """Return the lift on the rows of the fit."""
    rows = model_frame.in_memory('plot("lift") without new=')
    eta = predict_fitted(fit, model_frame, _ON_LINK).to_numpy()
    return _lift(fit, rows, eta, is_new=False)


def new_lift(fit: Fit, new: Any) -> Lift:
    """Return the lift on new rows, which hold the response and any weights as well as the predictors."""
    frame = new_source(fit.design, new)
    if not isinstance(frame, Frame):
        raise DataError('plot("lift") needs the new rows in memory. Pass new.compute(), or a sample of them.')
    eta = predict(fit, frame, _ON_LINK).to_numpy()
    rows = _observed_rows(fit, frame)
    return _lift(fit, rows, eta[rows.positions], is_new=True)


def _observed_rows(fit: Fit, frame: Frame) -> SelectedRows:
    """Select the new rows that have a response and a weight, reading both as the fit did."""
    design = fit.design
    if design.weights is not None and design.weights.is_array:
        raise DataError(
            "lift weighs the new rows as the fit did its own, and the fit's weights came as an array. "
            "Keep them in a column of both tables, and fit with its name as weights=."
        )
    binomial = isinstance(fit.family, Binomial)
    spec = Specification(design.formula, frame, design.env, design.weights, binomial=binomial)
    expressions = replace(spec.expressions, variables=(), removed=())
    needed = dict.fromkeys(name for node in expressions.nodes for name in node.names if name in design.inputs)
    if absent := [repr(name) for name in needed if name not in frame.names]:
        raise DataError(f"the new data have no column {listing(absent)}, which lift needs for what was observed.")
    rows = SelectedRows(design.evaluator(frame), expressions)
    check_faults(rows.faults, fitting=False)
    return rows


def _lift(fit: Fit, rows: SelectedRows, eta: np.ndarray, is_new: bool) -> Lift:
    scored = ~np.isnan(eta)
    if not scored.any():
        raise DataError("no new row has both a response and a prediction, so there is no lift to draw.")
    chunk = Chunker({}, outcomes=fit.design.outcomes).chunk(rows, 0, rows.count).take(np.flatnonzero(scored))
    observed, weights, eta = chunk.observed, chunk.row_weights, eta[scored]
    _check_response(fit, observed)
    count = chunk.size
    if fit.nobs > fit.rows:  # the weights are frequencies, and any trials are not rows
        count = round(np.sum(weights if chunk.trials is None else weights / chunk.trials))
    if has_exposure(fit):
        assert chunk.offset is not None
        exposure = np.exp(chunk.offset)
        observed, weights, eta = observed / exposure, weights * exposure, eta - chunk.offset

    predicted = fit.family.link.inverse(eta)
    group = _groups(predicted, weights)
    totals = np.bincount(group, weights)
    return Lift(
        shares=totals / totals.sum(),
        predicted=np.bincount(group, weights * predicted) / totals,
        observed=np.bincount(group, weights * observed) / totals,
        rows=count,
        left_out=rows.incomplete + int(np.count_nonzero(~scored)) if is_new else 0,
        is_new=is_new,
    )


def _check_response(fit: Fit, observed: np.ndarray) -> None:
    """Refuse a response that the model cannot have meant. A category that the fit never saw has the code -1."""
    (low, high), outcomes = fit.family.mean_range, fit.design.outcomes
    if count := np.count_nonzero((observed < low) | (observed > high)):
        fault = f"is neither {outcomes[0]!r} nor {outcomes[1]!r}" if outcomes else f"lies outside {low:g} to {high:g}"
        raise DataError(
            f"the response {fit.design.formula.response.text} {fault} on {count:,} of the new rows. "
            "Code it as the fit had it, with NaN where it is unknown."
        )


def _groups(predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Number groups of about equal weight, in the order of the predictions.

    Rows with the same prediction stay together, in the group where the middle of their weight falls. Rates that differ
    only by the rounding of an offset are the same.
    """
    order = np.argsort(predicted)
    ranked = predicted[order]
    rises = ~np.isclose(ranked[1:], ranked[:-1], rtol=_ROUNDING, atol=0)
    tie = np.empty(order.size, np.intp)
    tie[order] = np.cumsum(np.append(0, rises))
    shares = np.bincount(tie, weights) / weights.sum()
    middles = np.cumsum(shares) - shares / 2
    edges = np.arange(1, GROUPS) / GROUPS - _ROUNDING  # a middle that is on an edge goes up, however it was rounded
    return np.unique(np.searchsorted(edges, middles), return_inverse=True)[1][tie]
