"""What a MARS model takes for a gap or a level that its fit never saw, in primitives: see ``design.stand_ins``."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from regformula.design.coding import block_term
from regformula.design.design import Design
from regformula.formula.symbolic import categorical
from regformula.formula.symbolic.primitives import Expr, any_of, choose, literal, total
from regformula.formula.symbolic.symbols import Symbol
from regformula.formula.tree import Node
from regformula.report.export.sums import Sums
from regformula.report.export.walk import Walk


def filling_gaps(symbol: Symbol, node: Node, design: Design, walk: Walk) -> Symbol:
    """Return a variable with any stand-in that it has for a missing input."""
    stand_in = design.stand_ins.get(node)
    if stand_in is None or not stand_in.for_gaps:
        return symbol
    inputs = [walk.symbol(part) for part in node.walk() if part.kind == "name"]
    missing = any_of(each.missing for each in inputs)
    if symbol.unusable == any_of(each.unusable for each in inputs):  # nothing else can leave it without a value
        gap, unusable = missing, any_of(each.infinite for each in inputs)
    else:
        gap = symbol.unusable & ~symbol.beyond_recovery
        if not node.mentions_na:
            gap &= missing
        unusable = symbol.unusable & ~gap
    return Symbol(choose(gap, literal(stand_in.value), symbol.number), unusable)


@dataclass(frozen=True)
class SumsOverLevels(Sums):
    """Sums with a further term for each factor: what a new level adds, given that all its indicators are zero.

    A test in each indicator would list the known levels again each time, which soon fills a spreadsheet's cell.
    """

    is_new: Mapping[Node, Expr]  # the condition, for each factor, that its level is new

    @classmethod
    def of(cls, design: Design, symbols: Mapping[Node, Symbol], walk: Walk) -> "SumsOverLevels":
        is_new = {}
        for source in design.sources:
            if any(stand_in.factor == source.node for stand_in in design.stand_ins.values()):
                symbol = walk.symbol(source.node)
                is_new[source.node] = ~symbol.unusable & categorical.outside(symbol, source.levels)
        return cls(design, symbols, is_new)

    def terms(self, weights: np.ndarray) -> list[Expr]:
        return [*super().terms(weights), *self._new_level_terms(weights)]

    def _new_level_terms(self, weights: np.ndarray) -> Iterator[Expr]:
        """With a and b for indicators, and u and v for what new levels add, (a + u)(b + v) = ab + u(b + v) + av."""
        design, symbols = self.design, dict(self.symbols)
        for node, (share, _, factor) in design.stand_ins.items():
            if factor is not None:
                symbols[node] = Symbol(choose(self.is_new[factor], literal(share), symbols[node].number))
        for factor, condition in self.is_new.items():
            own = {
                node: Symbol(literal(each.value)) for node, each in design.stand_ins.items() if each.factor == factor
            }
            holds_factor = [not own.keys().isdisjoint(block_term(block)) for block in design.blocks]
            added = Sums(design, symbols | own).terms(np.where(holds_factor, weights, 0.0))
            yield choose(condition, total(added), 0)
            symbols |= {node: self.symbols[node] for node in own}
