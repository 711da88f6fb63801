"""A column of the data that a model reads: its range or its levels, and its typical value."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from regformula.data.rows import SelectedRows
from regformula.design.design import Design
from regformula.formula.functions.registry import function_of
from regformula.formula.tree import Node
from regformula.formula.value import Value
from regformula.formula.zones import to_times

MOST_LEVELS = 200
_FEW_VALUES = 12
_QUANTILES = 200
_MATCHES = frozenset({"==", "!=", "%in%"})


@dataclass(frozen=True)
class Predictor:
    """Values are as the column was read: numbers, days, or codes into its levels."""

    name: str
    values: Value  # on the rows of the fit
    typical: Any  # the median, or the most frequent level
    observed: np.ndarray  # in order: the levels, or else quantiles from the least value to the greatest
    distinct: int
    levelled: bool
    between: bool  # whether the model has a value between the observed ones

    def grid(self, count: int) -> np.ndarray:
        """Return values across the range. Quantiles join the even steps, so that a skewed column's bulk is resolved."""
        if not self.between:
            return self.observed
        even = np.linspace(float(self.observed[0]), float(self.observed[-1]), count)
        return np.union1d(even, self.observed[:: ceil(4 * self.observed.size / count)])

    def column(self, values: np.ndarray) -> Any:
        """Return values as a column of new data."""
        if self.values.categorical:
            return pd.Categorical.from_codes(values, self.values.levels)
        if self.values.kind == "date":
            return to_times(values, self.values.zone)
        return values

    def words(self, values: np.ndarray) -> list[str]:
        """Return values as a reader knows them."""
        if self.values.kind == "number" and not self.levelled:
            return [f"{value:.6g}" for value in values]
        return list(map(str, Value(values, self.values.kind, self.values.levels, zone=self.values.zone).labels()))


def read_predictor(name: str, design: Design, rows: SelectedRows) -> Predictor:
    """Describe a column on the rows of a fit."""
    value = rows.evaluator.frame.read(name)
    data = value.data[rows.positions]
    if value.exact is not None and (np.abs(data) < 2**63).all():  # long codes, whose gaps are on other rows
        data = np.asarray(value.exact[rows.positions], np.int64)
    used = Value(data, value.kind, value.levels, zone=value.zone)
    known = data >= 0 if value.categorical else np.isfinite(data)
    if not known.any():
        return Predictor(name, used, data[0], data[:0], 0, True, False)
    distinct, counts = _tally(data[known], None if rows.repeats is None else rows.repeats[known])
    factor, matched = how_used(name, design.variables)
    if value.categorical or factor or distinct.size <= (_FEW_VALUES if matched else 2):
        commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
        return Predictor(name, used, distinct[commonest[0]], distinct[np.sort(commonest)], distinct.size, True, False)
    so_far, total = np.cumsum(counts), int(counts.sum())
    middle = distinct[np.searchsorted(so_far, [(total - 1) // 2, total // 2], "right")]
    median = middle[0] if matched or value.kind == "date" else middle.mean(dtype=float)
    ranks = np.linspace(0, total - 1, _QUANTILES).astype(int)
    quantiles = np.unique(distinct[np.searchsorted(so_far, ranks, "right")])
    return Predictor(name, used, median, quantiles, distinct.size, False, not matched)


def _tally(values: np.ndarray, repeats: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values in order, and the number of observations that have each."""
    if repeats is None:
        return np.unique(values, return_counts=True)
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, repeats)


def how_used(name: str, variables: Iterable[Node]) -> tuple[bool, bool]:
    """Tell whether the formula makes a factor of the column itself, and whether it matches exact values at all."""
    factor = matched = False
    for part in (part for node in variables if name in node.names for part in node.walk()):
        if (function := function_of(part)) and function.matches_values and name in part.names:
            factor |= any(arg.kind == "name" and arg.value == name for arg in part.args)
            matched = True
        matched |= part.kind == "chain" and name in part.names and not _MATCHES.isdisjoint(part.joints)
    return factor, matched
