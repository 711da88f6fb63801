"""Adjusted means, and comparisons between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from regformula.design.chunks import chunk_rows
from regformula.design.coding import Block
from regformula.design.inputs import Inputs, Setting
from regformula.design.reference_grid import Averages, ReferenceGrid, find_nests
from regformula.errors import DataError, listing
from regformula.fitting.fit import Fit
from regformula.formula.tree import Node
from regformula.formula.value import label
from regformula.inference.linear_combinations import IntervalEstimates, with_errors
from regformula.numerics.distributions import t_critical, t_tails
from regformula.numerics.multiplicity import Adjustment, LargestT, control_tail, holm, range_tail

MOST_PAIRS = 100_000
MOST_AGAINST_CONTROL = 500  # in one family, under Dunnett's adjustment


@dataclass(frozen=True)
class Means:
    """A mean for each combination of the inputs ``of`` and ``by``, the first varying fastest."""

    fit: Fit
    grid: ReferenceGrid
    of: list[Node]
    by: list[Node]
    averages: Averages

    @property
    def count(self) -> int:
        return self.averages.offset.size

    def keys(self, node: Node) -> list[Any]:
        """Return each mean's value of an input."""
        keys = self.grid.settings[node].keys()
        return [keys[place] for place in self.averages.places[node]]

    def on_link_scale(self, alpha: float) -> IntervalEstimates:
        estimate, std_error = with_errors(self.fit, self.averages.rows)
        return IntervalEstimates.around(estimate + self.averages.offset, std_error, self.fit.estimates.critical(alpha))

    def groups(self) -> list[np.ndarray]:
        """Return the positions of the means that share their values of ``by``."""
        changes = np.zeros(self.count - 1, bool)
        for node in self.by:
            changes |= np.diff(self.averages.places[node]) != 0
        return np.split(np.arange(self.count), np.flatnonzero(changes) + 1)


class Averager:
    """Finds the adjusted means of one fit, reading its rows and averaging each term no more often than it must."""

    def __init__(self, fit: Fit, inputs: Inputs) -> None:
        self.fit, self.inputs = fit, inputs
        # Nesting leaves some coefficient without an estimate, so no other fit need be searched for it.
        self.nests = {} if fit.span.kept.all() else find_nests(inputs)
        self._overall: dict[Block, np.ndarray] = {}

    def means(self, of: Sequence[Node], by: Sequence[Node], given: Mapping[Node, Setting]) -> Means:
        """Average the linear predictor with equal weights over all other factors, with numbers at their means."""
        nodes = list(dict.fromkeys([*self.inputs.nodes(given), *of, *by, *given]))
        for offset in self.fit.design.formula.offsets:  # one that moves with any of these needs all its columns
            columns = self.inputs.columns_of([offset])
            if not set(columns).isdisjoint(nodes):
                nodes = list(dict.fromkeys([*nodes, *columns]))
        found = self.inputs.settings(node for node in nodes if node not in given) | dict(given)
        grid = ReferenceGrid(self.inputs, {node: found[node] for node in nodes}, self.nests, self._overall)
        by = [node for node in grid.with_outer(by) if node not in of]
        of = [node for node in grid.with_outer(of) if node not in by]
        averages = grid.averages([*of, *by])
        outer = {node for outers in self.nests.values() for node in outers}  # whose means are of their own levels
        if any(self.fit.is_confounded(node) and node not in outer for node in of):
            averages = averages._replace(offset=averages.offset + np.nan)
        return Means(self.fit, grid, of, by, averages)


class Pairs(NamedTuple):
    """Differences on the scale of the link: the mean at ``first`` less the one at ``second``."""

    first: np.ndarray
    second: np.ndarray
    differences: IntervalEstimates
    p_value: np.ndarray
    families: list[int]  # the number of comparisons that could be made in each group


def compare_means(means: Means, adjust: Adjustment, control: Any, alpha: float) -> Pairs:
    """Compare, within each group, every mean with each later one, or each with the ``control``."""
    groups, df = means.groups(), means.fit.estimates.df
    if max(map(len, groups)) < 2:
        names = listing(means.grid.settings[node].name for node in means.of)
        raise DataError(
            f"there is only one mean of {names}, so there is no pair. Give a number several values with at=, "
            "or make it a factor in the formula."
        )
    if control is None and (count := sum(len(group) * (len(group) - 1) // 2 for group in groups)) > MOST_PAIRS:
        raise DataError(
            f"there are {count:,} pairs; the limit is {MOST_PAIRS:,}. Name a control, or choose levels with at=."
        )
    is_control = None if control is None else _mark_control(means, control)
    chosen = [_pairs_in(group, is_control) for group in groups]
    first, second = np.concatenate(chosen, axis=1)
    estimate, std_error = _differences(means, first, second)

    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimate / std_error

    @cache
    def tukey(size: int) -> tuple[LargestT, float]:
        largest = LargestT(range_tail(size), size * (size - 1) // 2, df)
        return largest, largest.critical(alpha)

    def adjusted(family: np.ndarray) -> tuple[np.ndarray, float]:
        if adjust not in ("tukey", "dunnett") or family.size == 1:
            return _adjusted(t[family], df, adjust, alpha)
        if adjust == "tukey":
            largest, half_width = tukey(np.union1d(first[family], second[family]).size)
        else:
            largest = LargestT(control_tail(_correlation(means, first[family], second[family])), family.size, df)
            half_width = largest.critical(alpha)
        return largest.tails(t[family]), half_width

    by_group = np.split(np.arange(first.size), np.cumsum([pairs.shape[1] for pairs in chosen])[:-1])
    families = [family[np.isfinite(std_error[family])] for family in by_group]
    p_value, critical = np.full((2, first.size), np.nan)
    for family in filter(len, families):
        p_value[family], critical[family] = adjusted(family)
    return Pairs(
        first, second, IntervalEstimates.around(estimate, std_error, critical), p_value, list(map(len, families))
    )


def _mark_control(means: Means, control: Any) -> np.ndarray:
    levels = list(zip(*(map(label, means.keys(node)) for node in means.of), strict=True))
    wanted = tuple(map(label, control if isinstance(control, tuple | list) else [control]))
    if wanted not in levels:
        known = [repr(level if len(level) > 1 else level[0]) for level in dict.fromkeys(levels)]
        raise DataError(f"the control {control!r} is not among the levels, which are {listing(known)}.")
    return np.array([level == wanted for level in levels])


def _pairs_in(group: np.ndarray, is_control: np.ndarray | None) -> np.ndarray:
    if is_control is None:
        return group[np.array(np.triu_indices(group.size, 1))]
    return np.array(np.meshgrid(group[~is_control[group]], group[is_control[group]])).reshape(2, -1)


def _differences(means: Means, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Work from the rows, not from the means: two undetermined means may have a determined difference."""
    _, rows, offset = means.averages
    found, size = np.empty((2, first.size)), chunk_rows(len(rows))
    for start in range(0, first.size, size):
        part = slice(start, start + size)
        found[:, part] = with_errors(means.fit, rows[:, first[part]] - rows[:, second[part]])
    found[0] += offset[first] - offset[second]
    return found


def _adjusted(t: np.ndarray, df: float, adjust: Adjustment, alpha: float) -> tuple[np.ndarray, float]:
    """Return the p-values of one family by a method that ignores their correlation, and its critical value."""
    p = t_tails(t, df)
    if adjust == "none":
        return p, t_critical(alpha, df)
    # Holm's steps have no intervals of their own.
    return holm(p) if adjust == "holm" else np.minimum(t.size * p, 1), t_critical(alpha / t.size, df)


def _correlation(means: Means, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.size > MOST_AGAINST_CONTROL:
        raise DataError(
            f"Dunnett's adjustment takes up to {MOST_AGAINST_CONTROL} comparisons, not {first.size:,}. "
            'Pass adjust="holm".'
        )
    rows = means.averages.rows[:, first] - means.averages.rows[:, second]
    covariance = means.fit.estimates.covariance_of(rows)
    errors = np.sqrt(covariance.diagonal())
    return covariance / np.outer(*[np.where(errors > 0, errors, 1)] * 2)
