"""Average slopes: how the response changes with one input, on average over the rows of the fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from operator import add
from typing import Any, NamedTuple

import numpy as np

from regformula.data.rows import SelectedRows
from regformula.design.chunks import Chunker, chunk_rows
from regformula.design.coding import Coding
from regformula.design.inputs import Inputs, Setting, input_name
from regformula.design.model_frame import reduce_selections
from regformula.design.reference_grid import MOST_CELLS
from regformula.design.scenario import Scenario, used_column, variables_of
from regformula.errors import DataError, listing
from regformula.fitting.fit import Fit
from regformula.formula.tree import Node
from regformula.formula.value import Value
from regformula.inference.linear_combinations import with_errors
from regformula.inference.slope_sums import (
    EFFECT,
    FREE,
    GRADIENT,
    WEIGHT,
    FocalInput,
    built_spans,
    combinations_of,
    is_linear,
    sum_effects,
)
from regformula.numerics.subspace import TOUCHING

_MOST_VALUES = 50  # of a number that divides the rows into groups
# Through a link, every slope depends a little on every coefficient, those of a lone cluster too. It keeps its standard
# error if at most this share of its variance comes from those.
_THROUGH_THE_LINK = 0.1


class Slopes(NamedTuple):
    """A row for each input or level, within which the ``settings`` vary, the first fastest."""

    focals: list[FocalInput]
    settings: list[Setting]  # those of ``by``, then those of ``at``
    effects: list[tuple[FocalInput, int]]  # for each row, its input and which level; 0 for a number
    keys: list[tuple[Any, ...]]  # for each row, its values of the settings
    estimate: np.ndarray
    std_error: np.ndarray


def average_slopes(
    fit: Fit, inputs: Inputs, nodes: Sequence[Node], by: Sequence[Node], given: Mapping[Node, Setting]
) -> Slopes:
    """Average within each group of ``by``, after giving all rows each combination of the ``given`` values."""
    groups = [_groups(inputs, node) for node in by if node not in given]
    settings = [*groups, *given.values()]
    focals = _focals(fit, inputs, nodes, given)
    cells = prod(setting.size for setting in settings)
    if (count := cells * sum(focal.height for focal in focals)) * len(fit.design.labels) > MOST_CELLS:
        raise DataError(
            f"{count:,} slopes of {len(fit.design.labels):,} coefficients each pass the limit of {MOST_CELLS:,} "
            "numbers. Name fewer predictors."
        )
    keys = [key[::-1] for key in product(*(setting.keys() for setting in settings[::-1]))]
    sums = _sum_over_rows(fit, inputs, focals, groups, list(given.values()))
    effects, kept_keys, found = [], [], []
    for focal, totals in zip(focals, sums, strict=True):
        occurs = np.flatnonzero(totals[:, 0, WEIGHT])
        for level in range(focal.levels is not None, focal.height):
            effects += [(focal, level)] * occurs.size
            kept_keys += [keys[cell] for cell in occurs]
        found.append(_averages(fit, focal, totals[occurs]))
    return Slopes(focals, settings, effects, kept_keys, *np.concatenate(found, axis=1))


def _groups(inputs: Inputs, node: Node) -> Setting:
    setting = inputs.every_value(node)
    if node not in inputs.factors and setting.size > _MOST_VALUES:
        raise DataError(
            f"{setting.name} has {setting.size:,} values, too many to make groups of. "
            f"Choose some, as in at={{{setting.name!r}: [...]}}."
        )
    return setting


def _focals(fit: Fit, inputs: Inputs, nodes: Sequence[Node], given: Mapping[Node, Setting]) -> list[FocalInput]:
    design = fit.design
    levels = inputs.settings(node for node in nodes if node in inputs.factors)
    blocks: dict[str, list[int]] = {}
    for position, block in enumerate(design.blocks):
        for column in inputs.columns_of(variables_of([block])):
            blocks.setdefault(column.value, []).append(position)
    computed = [node for node in (*design.variables, *design.formula.offsets) if node.kind != "name"]
    curved = [node for node in inputs.columns_of(computed) if node in nodes and node not in levels]
    if curved and inputs.model_frame is None:
        raise _needs_rows(curved)
    ranges = inputs.ranges(curved)
    focals = []
    for node in nodes:
        name = inputs.columns_of([node])[0].value
        if node in levels and node in given:
            raise DataError(f"slopes() compares the levels of {input_name(node)}, so leave it out of at=.")
        ordered = _baseline_first(inputs, levels[node]) if node in levels else None
        offsets = [offset for offset in design.formula.offsets if node.kind == "name" and name in offset.names]
        focals.append(FocalInput(node, ordered, ranges.get(node, np.nan), blocks.get(name, []), offsets))
    return focals


def _baseline_first(inputs: Inputs, setting: Setting) -> Setting:
    labels = setting.values.labels().tolist()
    variables = inputs.readers.get(setting.node) or [inputs.design.variables[setting.node]]
    variables = [*variables, *(each for each in inputs.design.sources if each.node.names == setting.node.names)]
    baselines = [each.levels[Coding(each).baseline] for each in variables if set(each.levels) == set(labels) - {None}]
    first = labels.index(baselines[0]) if baselines else 0
    order = np.array([first, *(place for place in range(len(labels)) if place != first)])
    return setting._replace(values=setting.values.take(order))


def _needs_rows(nodes: Sequence[Node]) -> DataError:
    return DataError(
        f"slopes() needs the values of {listing(map(input_name, nodes))}, and a saved model holds no data. "
        "Fit the formula again on the data."
    )


def _columns_read(fit: Fit, inputs: Inputs, focal: FocalInput, fixed: Sequence[Node]) -> list[Node]:
    """Return the columns, besides the ``fixed`` ones, on whose values an input's effect depends."""
    design, node = fit.design, focal.node
    if is_linear(fit):  # only the input's own terms count, and where it stands bare its derivative is 1
        own = variables_of(design.blocks[position] for position in focal.blocks)
        variables = [variable for variable in (*own, *focal.offsets) if variable != node]
    else:
        variables = [*variables_of(design.blocks), *design.formula.offsets]
    held = set(fixed) if focal.levels is None else {*fixed, node}
    columns = inputs.columns_of(variable for variable in variables if variable not in held)
    return [column for column in columns if column not in held]


def _sum_over_rows(
    fit: Fit, inputs: Inputs, focals: list[FocalInput], groups: list[Setting], given: list[Setting]
) -> list[np.ndarray]:
    """Return each focal input's sums: by cell of the settings, by level, and by what is summed."""
    fixed = [setting.node for setting in (*groups, *given)]
    read = {focal.node: _columns_read(fit, inputs, focal, fixed) for focal in focals}
    varying = [focal for focal in focals if read[focal.node]]
    sums = {}
    if varying:
        columns = list(dict.fromkeys(column for nodes in read.values() for column in nodes))
        if inputs.model_frame is None:
            raise _needs_rows(columns)
        work = _Pass(fit, varying, columns, groups, given, inputs.model_frame.chunker)
        found = reduce_selections([inputs.model_frame], work.on_rows, lambda a, b: list(map(add, a, b)))
        sums = {focal.node: totals for focal, totals in zip(varying, found, strict=True)}
    for focal in focals:
        if focal.node not in sums:  # the effect is the same on every row, so one will do
            row = Scenario(fit.design, 1, {focal.node: Value(np.zeros(1))})
            cells = [
                sum_effects(fit, [focal], row.changed(cell), np.ones(1))[0]
                for cell in combinations_of([*groups, *given])
            ]
            sums[focal.node] = np.array(cells)
    return [sums[focal.node] for focal in focals]


@dataclass(frozen=True)
class _Pass:
    """One pass over the rows. It holds no data, so it is cheap to send to a worker."""

    fit: Fit
    focals: list[FocalInput]
    columns: list[Node]
    groups: list[Setting]
    given: list[Setting]
    chunker: Chunker

    def on_rows(self, selections: list[SelectedRows]) -> list[np.ndarray]:
        rows, design = selections[0], self.fit.design
        nodes = dict.fromkeys([*self.columns, *(setting.node for setting in self.groups)])
        scenario = Scenario(design, rows.count, {node: used_column(rows, node) for node in nodes})
        for focal in self.focals:
            if focal.node not in nodes and focal.levels is None:  # it enters only as itself
                scenario = scenario.changed({focal.node: Value(np.zeros(1))})
        weights, changes = self._weights(rows), list(combinations_of(self.given))
        count = prod(setting.size for setting in self.groups)
        shapes = [(len(changes), count, focal.height, 3 + len(design.labels)) for focal in self.focals]
        sums = list(map(np.zeros, shapes))
        for group, positions, size in self._pieces(scenario):
            piece = scenario.take(positions, size)
            for cell, change in enumerate(changes):
                found = sum_effects(self.fit, self.focals, piece.changed(change), weights[positions])
                for totals, more in zip(sums, found, strict=True):
                    totals[cell, group] += more
        return [totals.reshape(-1, *totals.shape[2:]) for totals in sums]

    def _weights(self, rows: SelectedRows) -> np.ndarray:
        """A row stands for the rows or trials that its weight counts. Precisions leave each row counting once."""
        weights = self.chunker.weights(rows) if self.fit.family.weights_count else None
        return np.ones(rows.count) if weights is None else weights

    def _pieces(self, scenario: Scenario) -> Iterator[tuple[int, np.ndarray | slice, int]]:
        """Yield runs of rows that fit the cache and lie within one group: the group, the rows and their number."""
        most = chunk_rows(sum(len(span) for span in built_spans(self.fit)))
        if not self.groups:
            for start in range(0, scenario.size, most):
                yield 0, slice(start, start + most), min(most, scenario.size - start)
            return
        codes = np.zeros(scenario.size, np.intp)
        for setting in self.groups[::-1]:
            levels = setting.values.labels().tolist()
            places = scenario.given[setting.node].widened().categories().recoded(levels).data
            codes = codes * len(levels) + places.astype(np.intp) % len(levels)  # a gap is the last level
        counts = np.bincount(codes)
        order = np.argsort(codes.astype(np.min_scalar_type(counts.size)), kind="stable")
        for group, members in enumerate(np.split(order, np.cumsum(counts)[:-1])):
            for start in range(0, members.size, most):
                yield group, members[start : start + most], min(most, members.size - start)


def _averages(fit: Fit, focal: FocalInput, sums: np.ndarray) -> np.ndarray:
    """Return the estimates and, beneath them, their errors, with the cells varying fastest."""
    averages = (sums / sums[..., [WEIGHT]]).swapaxes(0, 1)
    pinned = averages[..., FREE] == 0
    if focal.levels is None:
        averages[pinned] = np.nan
    else:
        with np.errstate(invalid="ignore"):
            averages, pinned = averages[1:] - averages[0], pinned[1:] | pinned[0]
    estimate, gradient = averages[..., EFFECT].ravel(), averages[..., GRADIENT].reshape(pinned.size, -1).T
    # Whether a gradient is determined is judged as for a row of the data, so give it the size of one.
    typical = fit.span.sizes[:, None] / np.sqrt(fit.span_weight)
    size = np.divide(np.abs(gradient), typical, out=np.zeros_like(gradient), where=typical > 0).max(axis=0, initial=0)
    size[size == 0] = 1
    along, std_error = with_errors(fit, gradient / size, TOUCHING if is_linear(fit) else _THROUGH_THE_LINK)
    estimate = np.where(np.isfinite(along) & (not fit.is_confounded(focal.node)), estimate, np.nan)
    usable = np.isfinite(estimate) & ~pinned.ravel() & fit.testable
    return np.array([estimate, np.where(usable, size * std_error, np.nan)])
