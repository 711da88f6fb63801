"""Predictions, one for each row given: NaN where an input is missing or the data cannot say."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from regformula.data.frame import EVERY, Frame
from regformula.data.partitions import Partitions
from regformula.data.rows import SelectedRows
from regformula.data.selector import used_entries
from regformula.data.specification import Source, as_source, per_row
from regformula.design.chunks import Chunk
from regformula.design.design import Design
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError, counted, warn
from regformula.fitting.fit import Fit
from regformula.fitting.original_scale import errors_through, limits_through
from regformula.fitting.residuals import FittedRows
from regformula.fitting.spread import Spread
from regformula.formula.inverse import Transformation
from regformula.formula.tree import Node
from regformula.numerics.links import IDENTITY, Link

Scale = Literal["response", "link"]
Limits = tuple[np.ndarray, np.ndarray]

_ROUNDING = 1e-12
_SLIGHT_MEAN = 0.01  # of a probability or a count, which its bounds routinely keep from 0 or 1
_ABSORBED = (
    "a level that has no effect (it is new, or was a singleton), levels that no rows of the fit connect, or a new "
    "value of a column that the effects span."
)
_COLLINEAR = "an empty cell, or a break in a relation that held between the columns in every row of the fit."
_SEPARATED = 'boundaries that separate the outcomes equally well disagree there. Fit with method="firth".'


@dataclass(frozen=True)
class Interval:
    """Limits on the scale of the link, from (linear predictor, variance of its estimate, weight of the row)."""

    limits: Callable[[np.ndarray, np.ndarray, np.ndarray | None], Limits]
    needs_variance: bool
    needs_weights: bool
    spread: Spread | None = None  # which changes each row's weight


@dataclass(frozen=True)
class Output:
    """What to give for each row, and on which scale."""

    interval: Interval | None = None
    scale: Scale = "response"
    std_error: bool = False
    undone: Transformation | None = None  # of the response, which turns means into medians

    @property
    def needs_variance(self) -> bool:
        return self.std_error or (self.interval is not None and self.interval.needs_variance)

    @property
    def needs_weights(self) -> bool:
        return self.interval is not None and self.interval.needs_weights

    @property
    def spread(self) -> Spread | None:
        return None if self.interval is None else self.interval.spread

    def weighted(self, weights: np.ndarray | None, frame: Frame, rows: np.ndarray | slice = EVERY) -> np.ndarray | None:
        """Return the weights that the interval is to have, on some rows of a frame."""
        if self.spread is None:
            return weights
        precisions = self.spread.precisions(frame)[rows]
        return precisions if weights is None else precisions * weights

    @property
    def name(self) -> str:
        return "fit" if self.undone is None else f"median of {self.undone.original.text}"

    @property
    def columns(self) -> list[str]:
        return ["fit", *["std_error"] * self.std_error, *(["lower", "upper"] if self.interval else [])]

    def labelled(self, values: np.ndarray, index: pd.Index) -> pd.Series | pd.DataFrame:
        if len(values) == 1:
            return pd.Series(values[0], index, name=self.name, copy=False)
        columns = pd.Index(self.columns, name=None if self.undone is None else self.name)
        return pd.DataFrame(values.T, index, columns, copy=False)

    def meta(self) -> Any:
        """Describe the result to Dask."""
        return (self.name, "f8") if len(self.columns) == 1 else dict.fromkeys(self.columns, "f8")


def normal_interval(fit: Fit, kind: str, alpha: float) -> Interval:
    """Return the interval for the mean ("confidence") or for a new response ("prediction")."""
    critical = fit.estimates.critical(alpha)
    noise = fit.estimates.dispersion if kind == "prediction" else 0.0

    def limits(eta: np.ndarray, variance: np.ndarray, weights: np.ndarray | None) -> Limits:
        margin = critical * np.sqrt(variance + (noise if weights is None else noise / weights))
        return eta - margin, eta + margin

    return Interval(limits, True, kind == "prediction")


def with_gaps(rows: SelectedRows, values: np.ndarray) -> np.ndarray:
    """Return values for the usable rows in their places among all rows, with NaN between."""
    if rows.mask is None:
        return values
    every = np.full((len(values), rows.total), np.nan)
    every[:, rows.positions] = values
    return every


def new_source(design: Design, new: Any) -> Source:
    """Return whatever a user gave as new rows."""
    if isinstance(new, pd.Series) and design.predictors == [new.name] and new.name not in new.index:
        new = new.to_frame()  # the model's one column; any other Series is a row
    return new if isinstance(new, Frame | Partitions) else as_source(new)


def for_workers(fit: Fit, others: Sequence[Node] = ()) -> Fit:
    """Return the fit as it goes to every worker, with only as much of ``env`` as it and some ``others`` use."""
    design = fit.design
    nodes = [*design.variables, *design.formula.offsets, *others]
    return replace(fit, design=replace(design, env=used_entries(design.env, nodes)))


def predict(fit: Fit, new: Any, output: Output, weights: Any = None) -> Any:
    """Predict the rows of any table; lazily, for a Dask frame."""
    _check_output(fit, output)
    source, node = new_source(fit.design, new), None
    if output.needs_weights:
        source, node = _weights_expression(fit.design, source, weights)
    fresh = None if weights is None else node
    if isinstance(source, Partitions):
        fit = for_workers(fit, [node] if node else [])
    design = fit.design

    def on_frame(frame: Frame) -> Any:
        rows = design.new_rows(frame)
        values = with_gaps(rows, linear_predictor(fit, rows, output.needs_variance, check=True))
        row_weights = None if node is None else _checked(design.evaluator(frame, fresh).numbers(node, "weights"))
        return output.labelled(_on_scale(fit, values, output, output.weighted(row_weights, frame)), frame.index)

    if isinstance(source, Partitions):
        for_interval = [*(node.names if node else ()), *(output.spread.design.predictors if output.spread else ())]
        return source.map({*design.predictors, *for_interval}, on_frame, output.meta())
    return on_frame(source)


def predict_fitted(fit: Fit, model_frame: ModelFrame, output: Output) -> Any:
    """Predict the rows that the model was fitted on."""
    _check_output(fit, output)

    def on_rows(rows: SelectedRows) -> Any:
        weights = None
        if output.needs_weights and fit.design.weights is not None:
            weights = rows.held[fit.design.weights.node].data[rows.positions]
        weights = output.weighted(weights, rows.evaluator.frame, rows.positions)
        values = linear_predictor(fit, rows, output.needs_variance, check=False)
        return output.labelled(_on_scale(fit, values, output, weights), rows.index)

    return model_frame.per_frame(on_rows, output.meta())


def predict_defined(fit: Fit, frame: Frame, scale: Scale = "response") -> np.ndarray:
    """Predict rows that the user did not choose, as in a fold or on a grid: any without a value is NaN, unannounced."""
    values = np.full(len(frame.index), np.nan)
    positions = fit.design.defined_rows(frame)
    if positions.size:
        rows = fit.design.new_rows(frame.take(positions), quiet=True)
        eta = linear_predictor(fit, rows, with_variance=False, check=True, quiet=True)
        values[positions] = _on_scale(fit, eta, Output(scale=scale), None)[0]
    return values


def _check_output(fit: Fit, output: Output) -> None:
    """Refuse at once, and not when a Dask frame is computed."""
    if output.needs_variance:
        fit.refuse_absorbed("an interval or a standard error for a prediction")


def _weights_expression(design: Design, source: Source, given: Any) -> tuple[Source, Node | None]:
    """Return the new rows with the expression of their weights: the one given, or else the fit's."""
    source, argument = per_row(source, repr(float(given)) if isinstance(given, Real) else given, "weights")
    if argument is not None or design.weights is None:
        return source, None if argument is None else argument.node
    node, is_array = design.weights
    if is_array or any(name in design.inputs and name not in source.names for name in node.names):
        origin = "an array" if is_array else f"{node.text}, which the new data cannot give"
        raise DataError(
            f"a prediction interval depends on each new row's weight, and the fit's weights were {origin}. "
            "Pass weights= to predict: a column, an expression, a number or one value per row."
        )
    return source, node


def _checked(weights: np.ndarray) -> np.ndarray:
    if (weights < 0).any():
        raise DataError(f"the weights include {weights[weights < 0][0]:g}. A weight must be zero or more.")
    return weights


def linear_predictor(fit: Fit, rows: SelectedRows, with_variance: bool, check: bool, quiet: bool = False) -> np.ndarray:
    """Return the linear predictor, and beneath it its variance if that is wanted."""
    design = fit.design
    check = check and (fit.absorbed is not None or not fit.span.kept.all())

    held = 0

    def bounded(chunk: Chunk, X: np.ndarray | None = None) -> np.ndarray:
        nonlocal held
        eta = FittedRows(fit, chunk, X).eta
        if fit.bounds is None:
            return eta
        within = fit.bounds.hold_extremes(eta, chunk.offset)
        held += _count_moved(fit, eta, within)
        return fit.bounds.floored(within)

    def compute(chunk: Chunk) -> np.ndarray:
        if not (with_variance or check):
            return bounded(chunk)
        X = fit.matrix(chunk)
        eta = bounded(chunk, X)
        if check:
            eta = np.where(_determined(fit, chunk, X), eta, np.nan)
        return np.stack([eta, fit.estimates.variances(X)]) if with_variance else eta

    width = fit.matrix_width if with_variance or check else design.working_width
    values = design.chunker.gather(rows, compute, 1 + with_variance, width)
    if not quiet and (check or fit.separation or (with_variance and fit.estimates.covariance.robust)):
        _explain_gaps(fit, values)
    if not (quiet or fit.least_squares):
        _warn_of_impossible_means(fit, values[0])
    if held and not quiet:
        warn(
            f"the prediction for {counted(held, 'row')} was held to the model's bounds: look for an extreme or "
            "mistyped input. Fit with bounds=None for the bare formula."
        )
    return values


def _warn_of_impossible_means(fit: Fit, eta: np.ndarray) -> None:
    """Beyond the rows of the fit, a link such as the inverse may leave the family's range. R's number is kept."""
    family = fit.family
    if family.support == "real" or family.mean_range == (0, 1) == family.link.limits:
        return
    with np.errstate(divide="ignore"):
        low, high = np.sort(family.link.apply(np.array(family.mean_range)))
    if count := int(np.count_nonzero((eta < low) | (eta > high))):
        warn(
            f"the prediction for {counted(count, 'row')} means nothing: there the {family.link.name} link leaves the "
            f'range of the {family.name} family. Fit with link="{family.safe_link}" to predict so far from the data.'
        )


def _count_moved(fit: Fit, eta: np.ndarray, within: np.ndarray) -> int:
    """Count the predictions that their bounds moved by enough to mention."""
    changed = eta != within
    bare, held = fit.family.link.inverse(eta[changed]), fit.family.link.inverse(within[changed])
    negligible = _SLIGHT_MEAN if fit.family.weights_count else _ROUNDING * np.abs(held)
    if fit.family.support == "not negative":  # an amount's bounds routinely keep it from 0 too
        negligible = np.where(bare < held, np.inf, negligible)
    return int(np.count_nonzero(np.abs(bare - held) > negligible))


def _determined(fit: Fit, chunk: Chunk, X: np.ndarray) -> np.ndarray:
    if fit.absorbed is None:
        return fit.determined(X)
    return fit.absorbed.determined(chunk, X, fit.solution)


def _cause(fit: Fit) -> str:
    if fit.absorbed is not None:
        return _ABSORBED
    return _SEPARATED if fit.separation and fit.span.kept.all() else _COLLINEAR


def _explain_gaps(fit: Fit, values: np.ndarray) -> None:
    undetermined = np.isnan(values[0])
    if undetermined.any():
        warn(
            f"the data cannot determine the prediction for {counted(int(undetermined.sum()), 'row')}, so it is NaN: "
            + _cause(fit)
        )
    covariance = fit.estimates.covariance
    if covariance.robust and (count := int((np.isnan(values[-1]) & np.isfinite(values[0])).sum())):
        warn(f"the interval is NaN for {counted(count, 'row')}: {covariance.why_undefined(1)}")


def _on_scale(fit: Fit, values: np.ndarray, output: Output, weights: np.ndarray | None) -> np.ndarray:
    """Return the rows of ``output.columns``: limits transformed exactly, and errors by the delta method."""
    estimate, variance = values[0], values[-1]
    link = IDENTITY if output.scale == "link" else fit.family.link
    steps: list[Link | Transformation] = [link] if output.undone is None else [link, output.undone]
    with np.errstate(divide="ignore", invalid="ignore"):  # a weight of zero leaves the response unbounded
        errors = [np.sqrt(variance)] if output.std_error else []
        limits = list(output.interval.limits(estimate, variance, weights)) if output.interval else []
        for step in steps:
            errors = [errors_through(step, estimate, error) for error in errors]
            limits = list(limits_through(step, estimate, *limits)) if limits else []
            estimate = step.inverse(estimate)
    return np.stack([estimate, *errors, *limits]) if errors or limits else estimate[None]
