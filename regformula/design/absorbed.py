"""The absorbed effects of a fit on its rows: their levels, the singletons that leave, and how the levels cross."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from regformula.data.levels import join_levels, locate
from regformula.data.rows import SelectedRows
from regformula.errors import DataError
from regformula.formula.terms import Formula
from regformula.formula.text_checks import check_spelling
from regformula.formula.tree import Node
from regformula.formula.value import Value
from regformula.numerics.absorption import Absorption, singletons
from regformula.numerics.reduction import renumber


@dataclass(frozen=True)
class Cells:
    """Rows, or sets of rows that share all their levels, with a code for each effect."""

    levels: list[pd.Index]
    codes: list[np.ndarray]
    weights: np.ndarray | None = None  # None: one each
    rows: np.ndarray | None = None

    @classmethod
    def of(cls, rows: SelectedRows) -> "Cells":
        codes, levels = zip(*rows.number_effects(), strict=True)
        node = rows.expressions.weights
        weights = None if node is None else rows.held[node].data[rows.positions].astype(float, copy=False)
        return cls(list(levels), list(codes), weights)

    @classmethod
    def joined(cls, parts: Sequence["Cells"]) -> "Cells":
        """Put the merged cells of several partitions together."""
        levels = [join_levels(indexes) for indexes in zip(*(part.levels for part in parts), strict=True)]
        codes = [
            np.concatenate([locate(part.levels[effect], known)[part.codes[effect]] for part in parts])
            for effect, known in enumerate(levels)
        ]
        weights, rows = np.hstack([np.array([part.weights, part.rows]) for part in parts])
        return cls(levels, codes, weights, rows)

    def merged(self) -> "Cells":
        """Return one cell for each combination of levels, which is all that need leave a partition."""
        cells = renumber(self.codes[0])[0]  # some levels may have no rows
        for codes, levels in zip(self.codes[1:], self.levels[1:], strict=True):
            cells = renumber(cells.astype(np.int64) * len(levels) + codes)[0]
        rows = np.bincount(cells)
        examples = np.empty(rows.size, np.intp)
        examples[cells] = np.arange(cells.size)
        return Cells(self.levels, [codes[examples] for codes in self.codes], np.bincount(cells, self.weights), rows)

    def sums(self, values: np.ndarray | None) -> list[np.ndarray]:
        """Return the sum of ``values`` in each level of each effect."""
        pairs = zip(self.codes, self.levels, strict=True)
        return [np.bincount(codes, values, len(levels)).astype(float) for codes, levels in pairs]

    def without(self, leaving: np.ndarray) -> "Cells":
        staying = ~leaving
        codes, present = zip(*(renumber(codes[staying]) for codes in self.codes), strict=True)
        levels = [known[positions] for known, positions in zip(self.levels, present, strict=True)]
        weights, rows = (None if values is None else values[staying] for values in (self.weights, self.rows))
        return Cells(levels, list(codes), weights, rows)


def check_effects(formula: Formula, kinds: Mapping[Node, Value]) -> None:
    """Refuse an effect whose values cannot be the labels that the user meant."""
    for node in formula.absorbed_variables:
        if kinds[node].kind == "matrix":
            raise node.error("an absorbed effect must be one column of labels. Put this term before the bar.")
        if kinds[node].undeclared and node.kind == "name":
            check_spelling(node.value, kinds[node].levels)


def absorb(cells: Cells) -> tuple[Cells, np.ndarray, Absorption]:
    """Return the cells that are not singletons, a mark for each that is, and the effects' equations on the former."""
    counts = cells.sums(cells.rows)
    leaving = singletons(cells.codes, counts)
    if leaving.all():
        raise DataError(
            "every row is alone in its level of an absorbed effect, or is once such rows have left, so the effects "
            "fit all rows exactly. Absorb a coarser grouping, or fewer effects."
        )
    if leaving.any():
        cells = cells.without(leaving)
    totals = [count[count > 0] for count in counts] if cells.weights is None else cells.sums(cells.weights)
    return cells, leaving, Absorption(cells.codes, cells.weights, totals)
