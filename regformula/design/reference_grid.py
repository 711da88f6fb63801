"""The reference grid: every combination of the inputs' settings, averaged over those that are not of interest.

The grid itself is never built. A term's columns depend on its own few inputs, so each is averaged over those alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from regformula.data.rows import SelectedRows
from regformula.design.chunks import chunk_rows
from regformula.design.coding import Block, block_width, is_lone_factor
from regformula.design.inputs import Inputs, Setting
from regformula.design.model_frame import reduce_selections
from regformula.design.scenario import Scenario, grouped_column_sums, used_column, variables_of
from regformula.errors import DataError, listing
from regformula.formula.tree import Node

MOST_COMBINATIONS = 20_000_000
MOST_CELLS = 30_000_000  # means times coefficients

Places = dict[Node, np.ndarray]  # for each of some rows, which of an input's values it has
Nests = Mapping[Node, Mapping[Node, Mapping[str, str]]]  # factor -> one that it lies within -> level -> its level there


class Averages(NamedTuple):
    """For each mean: its values of the inputs of interest, its row of the model matrix (transposed), its offset."""

    places: Places
    rows: np.ndarray
    offset: np.ndarray


@dataclass(frozen=True)
class ReferenceGrid:
    inputs: Inputs
    settings: Mapping[Node, Setting]
    nests: Nests
    overall: dict[Block, np.ndarray]  # averages over whole default settings, which grids of one fit may share

    @property
    def offsets(self) -> list[Node]:
        """The offsets that count: those whose columns have values, as the user set them or the terms read them."""
        offsets = self.inputs.design.formula.offsets
        return [offset for offset in offsets if self.settings.keys() >= set(self.inputs.columns_of([offset]))]

    def inputs_of(self, variables: Iterable[Node]) -> list[Node]:
        """Return the inputs that some variables read."""
        read = ([node] if node in self.settings else self.inputs.columns_of([node]) for node in variables)
        return list(dict.fromkeys(node for nodes in read for node in nodes))

    def with_outer(self, nodes: Sequence[Node]) -> list[Node]:
        """Return some inputs, and after them the factors that they are nested in."""
        return list(dict.fromkeys([*nodes, *(outer for node in nodes for outer in self.nests.get(node, ()))]))

    def averages(self, focal: Sequence[Node]) -> Averages:
        """Average over all inputs but the ``focal`` ones, of which the first varies fastest."""
        design = self.inputs.design
        places, count = self._combinations(focal)
        if count * len(design.labels) > MOST_CELLS:
            raise DataError(
                f"{count:,} means of {len(design.labels):,} coefficients each pass the limit of {MOST_CELLS:,} "
                "numbers. Name fewer predictors, or choose some of their levels with at=."
            )
        rows, offset = np.empty((len(design.labels), count)), np.zeros(count)
        for block, span in zip(design.blocks, design.columns, strict=True):
            rows[span.start : span.stop] = self._block_average(block, places, count)
        if self.offsets:
            offset = self._average(None, self.offsets, places, count)[0]
        return Averages(places, rows, offset)

    def _block_average(self, block: Block, means: Places, count: int) -> np.ndarray:
        variables = variables_of([block])
        nodes = self.with_outer(self.inputs_of(variables))
        if any(node in means or self.settings[node].source == "given" for node in nodes):
            return self._average(block, variables, means, count)
        if block not in self.overall:
            self.overall[block] = self._average(block, variables, {}, 1)
        return self.overall[block]

    def _combinations(self, nodes: Sequence[Node]) -> tuple[Places, int]:
        """Cross some inputs, the first varying fastest. A nested level meets only the one that it lies within."""
        sizes = [self.settings[node].size for node in nodes]
        if prod(sizes) > MOST_COMBINATIONS:
            raise DataError(
                f"{listing(self.settings[node].name for node in nodes)} have {prod(sizes):,} combinations; the limit "
                f"is {MOST_COMBINATIONS:,}. Name fewer predictors, or choose some of their levels with at=."
            )
        every = np.arange(prod(sizes))
        places = dict(zip(nodes, np.unravel_index(every, sizes, order="F") if nodes else (), strict=True))
        exists = np.ones(every.size, bool)
        for node in nodes:
            for outer in self.nests.get(node, ()):
                exists &= self._outer_places(node, outer)[places[node]] == places[outer]
        if not exists.any():
            raise DataError("at= chooses levels of nested factors that never occur together. Choose others.")
        return {node: place[exists] for node, place in places.items()}, int(exists.sum())

    def _outer_places(self, node: Node, outer: Node) -> np.ndarray:
        within = [self.nests[node][outer][level] for level in self.settings[node].values.labels()]
        return pd.Index(self.settings[outer].values.labels()).get_indexer(within)

    def _average(self, block: Block | None, variables: list[Node], means: Places, count: int) -> np.ndarray:
        """Return a block's columns, or with no block the sum of some offsets, averaged for each of the means."""
        if not variables:
            return np.ones((1, 1))
        nodes = self.with_outer(self.inputs_of(variables))
        places, size = self._combinations(nodes)
        focal = [node for node in nodes if node in means]
        groups, codes = pd.factorize(self._codes(focal, places, size))
        weights = self._weights([node for node in nodes if node not in means], places, size)
        weights /= np.bincount(groups, weights)[groups]
        given = {node: self.settings[node].values.take(places[node]) for node in nodes}
        scenario = Scenario(self.inputs.design, size, given)

        chunk, defined = scenario.chunk([], variables) if block is None else scenario.chunk([block])
        if block is None:
            sums = np.bincount(groups, weights * chunk.offset)[None]
        else:
            sums, start = np.zeros((block_width(block), codes.size)), 0
            for part in chunk.split(size if is_lone_factor(block) else chunk_rows(len(sums))):
                rows = slice(start, start := start + part.size)
                local, met = pd.factorize(groups[rows])
                sums[:, met] += grouped_column_sums(part, block, weights[rows], local, met.size)
        sums[:, groups[~defined]] = np.nan
        return sums[:, pd.Index(codes).get_indexer(self._codes(focal, means, count))]

    def _codes(self, nodes: Sequence[Node], places: Places, size: int) -> np.ndarray:
        """Number each row's combination of some inputs."""
        codes = np.zeros(size, np.int64)
        for node in nodes:
            codes = codes * self.settings[node].size + places[node]
        return codes

    def _weights(self, averaged: list[Node], places: Places, size: int) -> np.ndarray:
        """Equal weights, save that the levels of a nested factor share the weight of the one that they lie within."""
        weights = np.ones(size)
        for node in averaged:
            if outers := list(self.nests.get(node, ())):
                outer_places = {outer: self._outer_places(node, outer) for outer in outers}
                nest = pd.DataFrame(dict(enumerate(outer_places.values()))).groupby(list(range(len(outers)))).ngroup()
                weights /= np.bincount(nest)[nest][places[node]]
        return weights


def find_nests(inputs: Inputs) -> Nests:
    """Find the factors each of whose levels occurs with just one level of another, as classes do within schools."""
    factors = [node for node in inputs.nodes() if node in inputs.factors and node.kind == "name"]
    if inputs.model_frame is None or len(factors) < 2:
        return {}
    sizes = {node: setting.size for node, setting in inputs.settings(factors).items()}
    ordered = sorted(factors, key=lambda node: -sizes[node])
    candidates = [(inner, outer) for inner, outer in combinations(ordered, 2) if sizes[inner] > sizes[outer]]
    Meetings = dict[tuple[Node, Node], set[tuple[str, str]]]

    def meetings(selections: list[SelectedRows]) -> Meetings:
        """Return the pairs of levels that occur: all, or enough to show that there is no nesting."""
        values = {node: used_column(selections[0], node).categories() for node in factors}
        found = {}
        for inner, outer in candidates:
            codes = (values[inner].data.astype(np.int64) + 1) * (len(values[outer].levels) + 1) + values[outer].data
            firsts = np.flatnonzero(~pd.Index(codes).duplicated())[: sizes[inner] + 1]
            found[inner, outer] = set(zip(*(values[n].take(firsts).labels() for n in (inner, outer)), strict=True))
        return found

    met = reduce_selections([inputs.model_frame], meetings, lambda a, b: {pair: a[pair] | b[pair] for pair in a})
    nests: dict[Node, dict[Node, dict[str, str]]] = {}
    for (inner, outer), pairs in met.items():
        if len(pairs) == len(dict(pairs)):
            nests.setdefault(inner, {})[outer] = dict(pairs)
    return nests
