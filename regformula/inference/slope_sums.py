"""What some rows add to an average slope, and to its gradient in the coefficients.

With mean m(eta) and eta = x'b, a row's slope is m'(eta) dx'b, whose gradient in b is m'(eta) dx + m''(eta) (dx'b) x.
A level's effect is the mean with every row given that level, less the same for the baseline.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from regformula.design.chunks import Chunk, chunk_rows
from regformula.design.coding import Block, is_lone_factor
from regformula.design.inputs import Setting
from regformula.design.scenario import Scenario, column_sums, variables_of
from regformula.fitting.fit import Fit
from regformula.fitting.residuals import FittedRows
from regformula.formula.tree import Node
from regformula.formula.value import Value

# What is summed over rows: the effect, the weight, the weight of rows whose mean can move, and then the gradient.
EFFECT, WEIGHT, FREE, GRADIENT = 0, 1, 2, slice(3, None)


class FocalInput(NamedTuple):
    """One input, and where it enters the model."""

    node: Node
    levels: Setting | None  # of a factor, the baseline first
    x_range: float  # of a number
    blocks: list[int]
    offsets: list[Node]

    @property
    def height(self) -> int:
        return 1 if self.levels is None else self.levels.size


def is_linear(fit: Fit) -> bool:
    return fit.family.link.name == "identity" and fit.bounds is None


def combinations_of(settings: Sequence[Setting]) -> Iterator[dict[Node, Value]]:
    """Yield each combination of some settings' values, the first varying fastest."""
    for places in product(*(range(setting.size) for setting in settings[::-1])):
        chosen = zip(settings, places[::-1], strict=True)
        yield {setting.node: setting.values.take(slice(place, place + 1)) for setting, place in chosen}


def built_spans(fit: Fit) -> list[range]:
    return [
        span for block, span in zip(fit.design.blocks, fit.design.columns, strict=True) if not is_lone_factor(block)
    ]


class _Response:
    """The mean of some rows, and its first two derivatives in the linear predictor, each times the row's weight."""

    def __init__(self, fit: Fit, scenario: Scenario, weights: np.ndarray) -> None:
        self.fit, design, link = fit, fit.design, fit.family.link
        self.chunk, defined = scenario.chunk(design.blocks, design.formula.offsets)
        if not fit.span.kept.all():
            parts = self.chunk.split(chunk_rows(len(design.labels)))
            defined &= np.concatenate([fit.determined(part.columns(design.blocks)) for part in parts])
        eta = np.where(defined, FittedRows(fit, self.chunk).eta, np.nan)
        bare, eta = eta, eta if fit.bounds is None else fit.bounds.hold(eta, self.chunk.offset)
        self.eta, self.weights, self.held = eta, weights, (bare < eta) | (bare > eta)
        self.free = weights * ~np.isinf(eta)  # separation pins the other rows to the edge
        self.slope = self.free * link.slope(np.clip(eta, *link.range))

    @property
    def mean(self) -> np.ndarray:
        return self.weights * self.fit.family.link.inverse(self.eta)

    @cached_property
    def curvature(self) -> np.ndarray:
        link = self.fit.family.link
        return self.slope * link.curvature(np.clip(self.eta, *link.range))

    @cached_property
    def _built(self) -> tuple[list[int], np.ndarray]:
        blocks = [block for block in self.fit.design.blocks if not is_lone_factor(block)]
        return [column for span in built_spans(self.fit) for column in span], self.chunk.columns(blocks)

    def column_sums(self, weights: np.ndarray) -> np.ndarray:
        design = self.fit.design
        sums, (columns, matrix) = np.zeros(len(design.labels)), self._built
        sums[columns] = matrix @ weights
        for block, span in zip(design.blocks, design.columns, strict=True):
            if is_lone_factor(block):
                sums[span.start : span.stop] = column_sums(self.chunk, block, weights)
        return sums


def sum_effects(fit: Fit, focals: Sequence[FocalInput], scenario: Scenario, weights: np.ndarray) -> list[np.ndarray]:
    """Return each focal input's sums over some rows, with a row for each level."""
    found = []
    with np.errstate(all="ignore"):
        numbers = any(focal.levels is None for focal in focals)
        response = _Response(fit, scenario, weights) if numbers and not is_linear(fit) else None
        for focal in focals:
            if focal.levels is None:
                found.append(_slope_sums(fit, focal, scenario, weights, response)[None])
            else:
                levels = map(scenario.changed, combinations_of([focal.levels]))
                found.append(np.array([_level_sums(fit, focal, level, weights) for level in levels]))
    return found


def _level_sums(fit: Fit, focal: FocalInput, scenario: Scenario, weights: np.ndarray) -> np.ndarray:
    design = fit.design
    if not is_linear(fit):
        response = _Response(fit, scenario, weights)
        totals = [response.mean.sum(), weights.sum(), response.free.sum()]
        return np.concatenate([totals, response.column_sums(response.slope)])
    # The terms without the factor are the same at every level, and cancel.
    chunk, defined = scenario.chunk([design.blocks[position] for position in focal.blocks], focal.offsets)
    gradient = np.zeros(len(design.labels))
    for position in focal.blocks:
        span = design.columns[position]
        gradient[span.start : span.stop] = column_sums(chunk, design.blocks[position], weights)
    total = gradient @ fit.solution.coefficients + (0 if chunk.offset is None else chunk.offset @ weights)
    return np.concatenate([[total if defined.all() else np.nan, weights.sum(), weights.sum()], gradient])


def _slope_sums(
    fit: Fit, focal: FocalInput, scenario: Scenario, weights: np.ndarray, response: _Response | None
) -> np.ndarray:
    design, column = fit.design, focal.node
    present = ~scenario.given[column].absent()  # a row whose gap the formula fills has no slope
    slope, free = (weights, weights) if response is None else (response.slope, response.free)
    slope, free = slope * present, free * present

    def derivative(node: Node) -> np.ndarray:
        found = scenario.derivative(node, column, focal.x_range)
        found[free == 0] = 0
        return found

    chunk, defined = scenario.chunk([design.blocks[position] for position in focal.blocks])
    moving = (node for node in chunk.values if column.value in node.names and design.variables[node].kind != "factor")
    derivatives = {node: derivative(node) for node in moving}
    through_offsets = sum(map(derivative, focal.offsets), np.where(defined, 0.0, np.nan))
    change = through_offsets.copy()
    gradient = np.zeros(len(design.labels))
    for position in focal.blocks:
        block, span = design.blocks[position], design.columns[position]
        for part in _product_rule(chunk, block, derivatives):
            columns = part.columns([block])
            change += fit.solution.coefficients[span.start : span.stop] @ columns
            gradient[span.start : span.stop] += columns @ slope
    if response is not None and fit.bounds is not None:  # a prediction that is held to a bound moves only with it
        is_fixed = fit.bounds.with_offset | (response.eta == fit.bounds.floor)
        change = np.where(response.held, np.where(is_fixed, 0, through_offsets), change)
    if response is not None:
        gradient += response.column_sums(response.curvature * change)
    return np.concatenate([[slope @ change, weights @ present, free.sum()], gradient])


def _product_rule(chunk: Chunk, block: Block, derivatives: Mapping[Node, np.ndarray]) -> Iterator[Chunk]:
    """Yield the chunk with each moving variable of a block in turn replaced by its derivative."""
    for node in variables_of([block]):
        if node in derivatives:
            yield replace(chunk, values={**chunk.values, node: derivatives[node]})
