"""Sandwich covariances: a second pass over the rows, now that the residuals are known."""

from dataclasses import replace
from functools import partial
from math import prod
from numbers import Real
from operator import add
from typing import Any, get_args

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError, check_choice
from regformula.fitting.absorbed import nested_in_clusters
from regformula.fitting.essential import Grouping, essential_directions
from regformula.fitting.estimates import ClusterSet, Covariance, CovType, Lags
from regformula.fitting.fit import Fit, Options
from regformula.fitting.newey_west import by_time, newey_west
from regformula.fitting.residuals import FittedRows
from regformula.numerics.covariance import NEGLIGIBLE, ClusterScores, adjusted_residuals
from regformula.numerics.wide import LevelVectors, entries
from regformula.numerics.wide_covariance import Middle, WideMiddle, largest

_MOST_CELLS = 2**62


def resolve_cov_type(cov_type: Any, clustered: bool, serial: bool = False) -> CovType:
    """Check that a kind of covariance agrees with the presence of clusters, and of lags or times. Return the kind."""
    cov_type = cov_type.upper() if str(cov_type).startswith(("hc", "hac")) else cov_type
    check_choice("cov_type", cov_type, get_args(CovType))
    if clustered and cov_type.startswith("H"):
        raise ValueError(f"clusters were given with cov_type={cov_type!r}. Choose one or the other.")
    if serial and (clustered or cov_type not in ("nonrobust", "HAC")):
        raise ValueError('lags, times and their options are for cov_type="HAC" alone. Choose one kind of covariance.')
    if cov_type == "cluster" and not clustered:
        raise ValueError('cov_type="cluster" needs the labels: pass cluster="g", or cov_kwds={"groups": ...} to fit().')
    return "cluster" if clustered else "HAC" if serial else cov_type


def read_lags(maxlags: Any, corrected: bool = False) -> Lags:
    whole = isinstance(maxlags, Real) and not isinstance(maxlags, bool) and float(maxlags).is_integer()
    if maxlags is not None and not (whole and maxlags >= 0):
        raise ValueError(f"maxlags must be a whole number of at least 0, or None for the usual rule, not {maxlags!r}.")
    return Lags(None if maxlags is None else int(maxlags), bool(corrected))


def covariance_options(cov_type: Any, cluster: Any, maxlags: Any, time: Any) -> Options:
    """Read the arguments that ``ols`` and ``glm`` share."""
    kind = resolve_cov_type(cov_type, cluster is not None, maxlags is not None or time is not None)
    return Options(cov_type=kind, lags=read_lags(maxlags))


def with_covariance(fit: Fit, model_frame: ModelFrame, options: Options) -> Fit:
    """Return the fit under the covariance that the options name."""
    kind = options.cov_type
    if kind == "nonrobust":
        return fit.under(Covariance(kind, options.use_t))
    if not fit.df_resid:
        raise DataError("robust standard errors need more rows than coefficients. Use fewer terms.")
    serial = None
    if kind == "HAC":
        middle, serial, clusters = newey_west(fit, model_frame, options.lags)
    else:
        clusters = _cluster_sets(fit, model_frame) if kind == "cluster" else ()
        middle = _clustered(fit, model_frame, clusters) if clusters else _heteroskedastic(fit, model_frame, kind)
    # The residuals of a perfect fit are rounding, as is each cluster's score if the model is just their means.
    noise = NEGLIGIBLE * fit.solution.ssr / fit.df_resid
    informative = bool(fit.solution.ssr) and (not clusters or largest(middle) > noise)
    middle = middle * informative
    covariance = Covariance(kind, options.use_t, middle, clusters, serial)
    if fit.solution.ssr:
        essential = essential_directions(fit, model_frame, groupings(model_frame, covariance), middle)
        covariance = replace(covariance, essential=essential)
    return fit.under(covariance)


def groupings(model_frame: ModelFrame, covariance: Covariance) -> list[Grouping]:
    """Return the ways in which a sandwich sums the rows; none if it takes each row alone."""
    if covariance.serial is not None:
        return [by_time(model_frame) for _ in covariance.clusters]
    return [Grouping(size, partial(_labels, way)) for way, (_, size) in enumerate(covariance.clusters)]


def _labels(way: int, chunk: Chunk) -> np.ndarray:
    return chunk.clusters[way]


def _cluster_sets(fit: Fit, model_frame: ModelFrame) -> tuple[ClusterSet, ...]:
    names = ["the given labels" if is_array else node.text for node, is_array in model_frame.spec.clusters]
    sizes = list(map(len, model_frame.chunker.clusters))
    levels = 1 if fit.solution.wide is None else fit.solution.wide.columns.size  # which are numbered with them
    if min(sizes) < 2:
        raise DataError("the rows used are all in one cluster. Clustered errors need two or more, and better 40.")
    if prod(sizes) * levels > _MOST_CELLS:
        raise DataError("the sets of clusters have too many combinations to number. Cluster fewer ways.")
    return tuple(map(ClusterSet, names, sizes))


def _clustered(fit: Fit, model_frame: ModelFrame, clusters: tuple[ClusterSet, ...]) -> Middle:
    shape, wide = tuple(size for _, size in clusters), fit.solution.wide

    def scores(chunk: Chunk) -> ClusterScores:
        rows = FittedRows.with_matrix(fit, chunk)
        cells, vectors = np.ravel_multi_index(chunk.clusters, shape), rows.basis * rows.scores
        if isinstance(vectors, LevelVectors):
            cells = cells * vectors.count + vectors.level
        return ClusterScores.of(cells, entries(vectors).T)

    found = model_frame.reduce(scores, add, fit.matrix_width)
    middle: Middle
    if fit.absorbed is None:
        middle = found.middle(shape) if wide is None else WideMiddle.of_clusters(found, shape, wide.columns.size)
        middle = middle * ((fit.nobs - 1) / fit.df_resid)
    else:  # as in fixest
        middle = found.middle(shape, min(shape)) * (fit.nobs - 1) / (fit.nobs - _charged(fit, model_frame))
    return middle


def _charged(fit: Fit, model_frame: ModelFrame) -> int:
    """Count the parameters, but not absorbed effects that lie within clusters: G - 1 already allows for those."""
    effects = zip(fit.design.absorbed_levels, nested_in_clusters(model_frame), strict=True)
    return min(fit.rank, fit.solution.rank + 1 + sum(len(levels) - 1 for levels, nested in effects if not nested))


def _heteroskedastic(fit: Fit, model_frame: ModelFrame, kind: CovType) -> Middle:
    power = {"HC2": 1, "HC3": 2}.get(kind, 0)

    def part(chunk: Chunk) -> Middle:
        rows = FittedRows.with_matrix(fit, chunk)
        resid = chunk.root_per_row(rows.scores)
        scores = rows.basis * (adjusted_residuals(resid, chunk.per_row(rows.leverage), power) if power else resid)
        return WideMiddle.of_rows(scores) if isinstance(scores, LevelVectors) else scores @ scores.T

    middle = model_frame.reduce(part, add, fit.matrix_width)
    if np.isnan(largest(middle)):
        raise DataError(
            f"{kind} divides by 1 - leverage, and a row has leverage 1 (it is alone in its level, for instance). "
            'Leave that row out, or use cov_type="HC1" for the estimates that do not rest on it.'
        )
    return middle * (fit.nobs / fit.df_resid if kind == "HC1" else 1)
