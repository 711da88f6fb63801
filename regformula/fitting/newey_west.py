"""Covariances that allow for serial correlation: Newey and West's, and where times repeat Driscoll and Kraay's."""

from collections.abc import Iterator
from operator import add

import numpy as np

from regformula.data.partitions import merge_all
from regformula.data.rows import SelectedRows
from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame, reduce_selections
from regformula.errors import DataError
from regformula.fitting.essential import Grouping
from regformula.fitting.estimates import ClusterSet, Lags, Serial
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.formula.value import Value
from regformula.formula.zones import UNNAMED, to_clock
from regformula.numerics.covariance import ClusterScores
from regformula.numerics.newey_west import Run, Windows, bartlett_sum, default_lags
from regformula.numerics.reduction import renumber
from regformula.numerics.time_steps import Steps, date_steps, number_steps
from regformula.numerics.wide import LevelVectors, Vectors, entries
from regformula.numerics.wide_covariance import Middle, WideMiddle


def newey_west(fit: Fit, model_frame: ModelFrame, lags: Lags) -> tuple[Middle, Serial, tuple[ClusterSet, ...]]:
    """Return the covariance of Q'y and how it was found. Times that repeat are its clusters."""
    argument = model_frame.spec.time
    if argument is None:
        serial = Serial(lags, _lag_count(lags, fit.rows, fit.rows - 1))
        middle, clusters = _in_row_order(fit, model_frame, serial.lags + 1), tuple[ClusterSet, ...]()
    else:
        times = _times(model_frame)
        steps, count = _steps(times), times.data.size
        name = "the given times" if argument.is_array else argument.node.text
        serial = Serial(lags, _lag_count(lags, count, steps.counts[-1]), name, steps.name)
        middle = _middle(fit, _sums_by_time(fit, model_frame, times.data), steps.counts, serial.lags + 1)
        clusters = (ClusterSet(name, count),) if count < fit.nobs else ()
    return middle * (fit.nobs / fit.df_resid if lags.corrected else 1), serial, clusters


def _lag_count(lags: Lags, times: int, span: float) -> int:
    if lags.maxlags is None:
        return default_lags(times)
    if lags.maxlags > max(span, times - 1):
        raise DataError(
            f"maxlags is {lags.maxlags:,}, and the times are at most {span:,.0f} steps apart. Use far fewer."
        )
    return lags.maxlags


def by_time(model_frame: ModelFrame) -> Grouping:
    """Return the times as clusters."""
    times = _times(model_frame).data
    return Grouping(times.size, lambda chunk: np.searchsorted(times, np.asarray(chunk.times)))


def _times(model_frame: ModelFrame) -> Value:
    """Return the distinct times, in order."""
    return reduce_selections([model_frame], lambda selections: _distinct(selections[0].times), _joined)


def _distinct(times: Value) -> Value:
    return Value(np.unique(times.data), times.kind, zone=times.zone)


def _joined(first: Value, second: Value) -> Value:
    known = first if first.data.size else second
    return Value(np.union1d(first.data, second.data), known.kind, zone=known.zone)


def _steps(times: Value) -> Steps:
    if times.data.size < 2:
        raise DataError("the rows used all have the same time. Newey-West errors need a series, and better a long one.")
    if times.kind != "date":
        return number_steps(times.data)
    return date_steps(times.data, times.data if times.zone == UNNAMED else to_clock(times.data, times.zone))


def _scores(fit: Fit, chunk: Chunk) -> Vectors:
    rows = FittedRows.with_matrix(fit, chunk)
    return rows.basis * rows.scores


def _by_cell(positions: np.ndarray, scores: Vectors) -> ClusterScores:
    """Sum the scores by their times' positions, and beside a wide factor by its levels too."""
    cells = positions * scores.count + scores.level if isinstance(scores, LevelVectors) else positions
    return ClusterScores.of(cells, entries(scores).T)


def _in_row_order(fit: Fit, model_frame: ModelFrame, reach: int) -> Middle:
    if (wide := fit.solution.wide) is None:
        runs = model_frame.reduce(lambda chunk: Run.of(entries(_scores(fit, chunk)), reach), add, fit.matrix_width)
        return runs.total

    def chained(first: ClusterScores, later: ClusterScores) -> ClusterScores:
        return first + ClusterScores(later.cells + first.cells.size * wide.columns.size, later.sums)

    def by_row(chunk: Chunk) -> ClusterScores:
        return _by_cell(np.arange(chunk.size), _scores(fit, chunk))

    return _middle(fit, model_frame.reduce(by_row, chained, fit.matrix_width), np.arange(float(fit.rows)), reach)


def _sums_by_time(fit: Fit, model_frame: ModelFrame, times: np.ndarray) -> ClusterScores:
    chunker = model_frame.chunker

    def parts(rows: SelectedRows, positions: np.ndarray) -> Iterator[tuple[np.ndarray, Vectors]]:
        start = 0
        for chunk in chunker.chunks(rows, fit.matrix_width):
            yield positions[start : start + chunk.size], _scores(fit, chunk)
            start += chunk.size

    def add_up(selections: list[SelectedRows]) -> ClusterScores:
        (rows,) = selections
        positions, present = renumber(np.searchsorted(times, rows.times.data))
        if fit.solution.wide is not None:
            return merge_all((_by_cell(present[own], scores) for own, scores in parts(rows, positions)), add)
        sums = np.zeros((fit.solution.rank, present.size))  # filled in place, as a series has a time for every row
        for own, scores in parts(rows, positions.astype(np.intp)):
            for total, column in zip(sums, entries(scores), strict=True):
                np.add.at(total, own, column)
        return ClusterScores(present, sums.T)

    return reduce_selections([model_frame], add_up, add)


def _middle(fit: Fit, found: ClusterScores, times: np.ndarray, reach: int) -> Middle:
    if (wide := fit.solution.wide) is None:
        return bartlett_sum(found.sums.T, times, reach)
    return WideMiddle.of_windows(found, Windows.over(times, reach), wide.columns.size)
