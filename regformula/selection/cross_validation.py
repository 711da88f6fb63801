"""Errors out of fold, with each model's search repeated in every fold."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from regformula.design.model_frame import build_model_frame
from regformula.errors import DataError
from regformula.fitting.model import Model
from regformula.fitting.original_scale import response_transformation
from regformula.fitting.prediction import predict_defined
from regformula.numerics.families import LEAST_SQUARES, Family, NegativeBinomial
from regformula.numerics.folds import Fold, draw_folds
from regformula.numerics.links import IDENTITY
from regformula.progress import progress


class CrossValidation(NamedTuple):
    folds: int
    deviances: list[float]  # each model's mean
    squared: bool  # whether they are squared errors, as in least squares and wherever the families differ
    unscored: int  # the rows that some model could not predict, as when a level occurs in one fold alone
    original: str | None  # the scale of the errors, if the models' responses had to be undone to share one


def on_original_scale(model: Model) -> Model:
    """Return a model whose rows hold y where its formula says, for instance, log(y). It serves for scoring alone."""
    training, transformation = model.training("cv="), response_transformation(model.fit.design)
    if not transformation.steps:
        return model
    spec = training.model_frame.spec
    formula = replace(spec.formula, response=transformation.original)
    model_frame = build_model_frame(replace(spec, formula=formula), single_levels=True)
    return Model(model.fit, training._replace(model_frame=model_frame))


def cross_validate(models: Sequence[Model], count: int, seed: int, undo: bool = False) -> CrossValidation:
    """Score models of the same rows and response on the rows that all can predict.

    With ``undo`` the models come from ``on_original_scale``, and their predictions are transformed back.
    """
    nobs, model_frame = models[0].fit.nobs, models[0].model_frame("cv=")
    if not isinstance(count, Integral) or not 2 <= count <= nobs:
        raise ValueError(f"cv must be a number of folds from 2 to {nobs:,}, not {count!r}.")
    chunk = model_frame.whole("cv=")
    folds = draw_folds(chunk.size, chunk.repeats, count, seed)
    predicted = np.empty((len(models), sum(fold.rows.size for fold in folds)))
    with progress("cross-validating", len(models) * count, "fits") as advance:
        for model, row in zip(models, predicted, strict=True):
            parts = []
            for number, fold in enumerate(folds, start=1):
                parts.append(_held_out(model, fold, chunk.repeats, number))
                advance()
            row[:] = np.concatenate(parts)
            if undo:
                row[:] = response_transformation(model.fit.design).inverse(row)
    scored = ~np.isnan(predicted).any(axis=0)
    if not scored.any():
        raise DataError("no row could be predicted from the others, so there is nothing to cross-validate.")
    rows, held = np.concatenate([fold.rows for fold in folds]), np.concatenate([fold.repeats for fold in folds])
    y, weights = chunk.observed[rows], chunk.per_row(chunk.row_weights)[rows] * held
    scorer = LEAST_SQUARES if undo else _shared_family([model.fit.family for model in models])
    deviances = [
        float(np.average(_deviances(scorer, y[scored], means[scored]), weights=weights[scored])) for means in predicted
    ]
    original = model_frame.design.formula.response.text if undo else None
    return CrossValidation(count, deviances, scorer == LEAST_SQUARES, int(held[~scored].sum()), original)


def _shared_family(families: Sequence[Family]) -> Family:
    """Return the family whose deviance scores them all, or least squares if they differ.

    Negative binomials share the largest theta, as the tests of nested models share the dispersion of the largest.
    """
    if len({family.label for family in families}) > 1:
        return LEAST_SQUARES
    chosen = max(families, key=lambda family: family.theta if isinstance(family, NegativeBinomial) else 0)
    return replace(chosen, link=IDENTITY)


def _deviances(family: Family, y: np.ndarray, means: np.ndarray) -> np.ndarray:
    """A row has no likelihood if the family cannot have its mean, or if that mean rules out its response."""
    low, high = family.mean_range
    with np.errstate(divide="ignore", invalid="ignore"):
        deviances = family.unit_deviance(y, means)
    ruled_out = ((means == low) | (means == high)) & (y != means)
    return np.where((means < low) | (means > high) | ruled_out | np.isnan(deviances), np.inf, deviances)


def _held_out(model: Model, fold: Fold, repeats: np.ndarray | None, number: int) -> np.ndarray:
    """Predict one fold from the others."""
    model_frame, _, (run, spec), _ = model.training("cv=")
    rows = model_frame.in_memory("cv=")
    left = np.ones(rows.count) if repeats is None else repeats.copy()
    left[fold.rows] -= fold.repeats
    spec = spec.on(rows.take(left > 0))
    if repeats is not None:
        spec = spec.changed({"weights": left[left > 0]})
    try:
        trained = run(spec)
    except DataError as error:
        raise DataError(f"without fold {number} of the cross-validation, {error}") from None
    return predict_defined(trained.fit, rows.take(fold.rows))
