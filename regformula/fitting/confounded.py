"""Inputs whose own effect the data cannot tell from that of other terms, though no coefficient is collinear.

In ``y ~ treated:after | unit + year``, being treated is the same on all of a unit's rows. The formula has no term for
it only because the effects stand in for one, so it says nothing of what changing it would do.
"""

from dataclasses import replace

from regformula.design.coding import Block, Coding, block_term
from regformula.fitting.cross_products import factorise
from regformula.fitting.fit import Fit
from regformula.fitting.model import Model
from regformula.formula.tree import Node


def with_confounded(model: Model, fit: Fit) -> Fit:
    """Return a model's fit with its confounded columns, if it lacks them and has the rows to find them."""
    if fit.confounded is not None or model.data is None:
        return fit
    design = fit.design
    lone = {name for term in design.formula.terms if len(term) == 1 for name in term[0].names}
    crossed = dict.fromkeys(node for term in design.formula.terms for node in term if lone.isdisjoint(node.names))
    if not crossed:
        return replace(fit, confounded=())
    own: dict[Node, Block] = {node: (Coding(design.variables[node]),) for node in crossed}
    products = factorise(model.data.model_frame, [*design.blocks, *own.values()])
    confounded: list[str] = []
    for node, block in own.items():
        names = [name for name in node.names if name in design.inputs]
        others = [each for each in design.blocks if not _reads(each, names)]
        gained = products.solve([*others, block]).rank - products.solve(others).rank
        if gained < block[0].width:
            confounded += names
    return replace(fit, confounded=tuple(dict.fromkeys(confounded)))


def _reads(block: Block, names: list[str]) -> bool:
    return any(name in node.names for node in block_term(block) for name in names)
