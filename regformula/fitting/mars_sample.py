"""Two seeded samples of a Dask frame: one to search, with all that is rare, and a plain one to describe the model.

Rows are favoured for a rare level, gap or zero of a predictor, which needs no correction, since the search models the
response given the predictors. Where one outcome is rare, a row of the other is drawn k times less often, and counts as
k rows.
"""

import zlib
from dataclasses import dataclass, replace
from operator import add
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.data.frame import as_frame
from regformula.data.partitions import stacked
from regformula.data.rows import SelectedRows
from regformula.design.chunks import Chunk, Chunker
from regformula.design.coding import Variable
from regformula.design.model_frame import ModelFrame, reduce_selections
from regformula.numerics.families import Family

MOST_ROWS, FEWEST_ROWS = 200_000, 10_000
_MOST_CELLS = 50_000_000  # rows times the columns of the search
_LEVEL_ROWS = 200  # that each level should have in the sample
_RARE_SHARE = 0.1  # of the sample, that a rare outcome should have


class Samples(NamedTuple):
    """The rows that could be searched, those that are, and typical ones. In memory the three are the same."""

    every: ModelFrame
    searched: ModelFrame
    typical: ModelFrame

    @property
    def is_partial(self) -> bool:
        return self.searched is not self.typical


def _strata(variable: Variable, values: np.ndarray) -> np.ndarray:
    """Number each row's level, with 0 for a gap. A number's levels are zero and anything else."""
    if variable.kind == "factor":
        return values + 1
    return np.where(np.isnan(values), 0, 1 + (values != 0))


def _outcomes(family: Family, y: np.ndarray) -> np.ndarray:
    """Mark the rows that have each outcome which might be rare: any event, and for a binomial any failure."""
    if family.support == "successes":
        return np.array([y > 0, y < 1])
    return np.array([y > 0]) if family.support in ("count", "not negative") else np.empty((0, y.size), bool)


@dataclass(frozen=True)
class _Plan:
    """The chance with which a row is drawn. It holds no data, so it is cheap to send to a worker."""

    chunker: Chunker
    family: Family
    seed: int
    plain: float
    by_stratum: list[np.ndarray]  # for each variable
    rare: int | None  # the outcome
    of_rare: float
    of_common: float

    def draw(self, selections: list[SelectedRows]) -> list[tuple[pd.DataFrame, np.ndarray, np.ndarray]]:
        """Return a partition's rows in either sample, the rows that each counts as in the search, and the typical."""
        (rows,) = selections
        chunk = self.chunker.chunk(rows, 0, rows.count)
        favoured, contents = np.zeros(chunk.size), zlib.crc32(chunk.observed.tobytes())
        for (node, variable), chances in zip(self.chunker.variables.items(), self.by_stratum, strict=True):
            favoured = np.maximum(favoured, chances[_strata(variable, chunk.values[node])])
            contents = zlib.crc32(chunk.values[node][:1000].tobytes(), contents)
        chances, counts = np.maximum(favoured, self.of_rare), np.ones(chunk.size)
        if self.rare is not None:
            is_rare = _outcomes(self.family, chunk.observed)[self.rare]
            counts = np.where(is_rare, 1.0, np.floor(chances / np.maximum(favoured, self.of_common)))
        draws = np.random.default_rng([self.seed, contents]).random(chunk.size)
        counts, typical = counts * (draws < chances / counts), draws < self.plain
        taken = np.flatnonzero(typical | (counts > 0))
        return [(rows.take(taken).to_pandas(), counts[taken], typical[taken])]


def _plan(model_frame: ModelFrame, family: Family, seed: int, size: int) -> _Plan:
    variables, total = model_frame.design.variables, model_frame.counts.used

    def tally(chunk: Chunk) -> list[np.ndarray]:
        counts = [_outcomes(family, chunk.observed).sum(axis=1)]
        for node, variable in variables.items():
            counts.append(np.bincount(_strata(variable, chunk.values[node]), minlength=len(variable.levels) + 3))
        return counts

    outcomes, *strata = model_frame.reduce(tally, lambda a, b: list(map(add, a, b)), len(variables))
    plain = size / total
    level_rows = min(_LEVEL_ROWS, size / max(sum(map(np.count_nonzero, strata)), 1))  # which at most doubles the sample
    by_stratum = [np.minimum(level_rows / np.maximum(counts, 1), 1.0) for counts in strata]
    plan = _Plan(model_frame.chunker, family, seed, plain, by_stratum, None, plain, plain)
    events = outcomes.min(initial=total)
    if not 0 < events < _RARE_SHARE * total:
        return plan
    of_rare = min(_RARE_SHARE * size / events, 1.0)
    of_common = (size - of_rare * events) / (total - events)
    return replace(plan, rare=int(outcomes.argmin()), of_rare=of_rare, of_common=of_common)


def draw_samples(model_frame: ModelFrame, family: Family, seed: int) -> Samples:
    """Return the samples. A frame that fits in one is taken whole."""
    if model_frame.rows is not None:
        return Samples(model_frame, model_frame, model_frame)
    width = sum(max(len(variable.levels), 1) for variable in model_frame.design.variables.values())
    size = min(MOST_ROWS, max(FEWEST_ROWS, _MOST_CELLS // max(width, 1)))
    if model_frame.counts.used <= size:
        tables = reduce_selections([model_frame], lambda selections: [selections[0].take().to_pandas()], add)
        whole = model_frame.on(as_frame(stacked(tables)))
        return Samples(model_frame, whole, whole)
    parts = reduce_selections([model_frame], _plan(model_frame, family, seed, size).draw, add)
    tables, counts_by_part, typical_by_part = zip(*parts, strict=True)
    frame, counts = as_frame(stacked(tables)), np.concatenate(counts_by_part)
    searched = model_frame.on(frame.take(np.flatnonzero(counts)))
    if counts.max() > 1:
        searched = searched.transformed(lambda whole: _counted(whole, counts[counts > 0]))
    return Samples(model_frame, searched, model_frame.on(frame.take(np.flatnonzero(np.concatenate(typical_by_part)))))


def _counted(whole: Chunk, counts: np.ndarray) -> Chunk:
    repeats = counts if whole.repeats is None else counts * whole.repeats
    return replace(whole, weights=whole.row_weights * counts, repeats=repeats)
