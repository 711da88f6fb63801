"""What a term's coefficients mean beyond their labels, so that two models' are set side by side only if they agree."""

from typing import Any, NamedTuple

import numpy as np

from regformula.design.coding import Block, Coding
from regformula.design.design import Design
from regformula.formula.learnt import Statistic
from regformula.formula.tree import Node

_OF_LEVELS: tuple[Statistic, ...] = ("levels", "levels in use", "cells")


class Meaning(NamedTuple):
    """By variable: the level that its dummies are measured against, and all else that its columns depend on."""

    baselines: dict[Node, str]
    learnt: dict[Node, list[Any]]

    def agrees_with(self, other: "Meaning") -> bool:
        if self.baselines != other.baselines or self.learnt.keys() != other.learnt.keys():
            return False
        return all(_close(values, other.learnt[node]) for node, values in self.learnt.items())


def block_meaning(block: Block, design: Design) -> Meaning:
    """Return what a block's coefficients mean in a design."""
    contrasted = [coding for coding in block if coding.variable.kind == "factor" and not coding.full]
    baselines = {each.variable.node: each.variable.levels[each.baseline] for each in contrasted if each.indicators}
    return Meaning(baselines, {coding.variable.node: _learnt(coding, design) for coding in block})


def _learnt(coding: Coding, design: Design) -> list[Any]:
    """Return the means, knots and values of ``env`` behind a variable. A dummy does not depend on the other levels."""
    node, kind, levels, _ = coding.variable
    if node.kind == "name":
        return [] if kind != "factor" or coding.indicators else [levels]
    parts, learnt = list(node.walk()), design.learnt
    keys = {part.key for part in parts}
    found: list[Any] = [learnt.constants.get(part.value) for part in parts if part.kind == "name"]
    for key, values in sorted(learnt.statistics.items(), key=lambda item: item[0]):
        if key.expression in keys and not (kind == "factor" and key.statistic in _OF_LEVELS):
            found.append(_unsigned(values) if key.statistic == "powers" else values)
    return found if kind != "factor" or coding.indicators else [*found, levels]


def _unsigned(triangle: list[Any]) -> list[Any]:
    """A row of a QR factorisation's triangle may have either sign. A saved model may withhold it."""
    return [None if row is None else list(map(abs, row)) for row in triangle]


def _close(first: Any, second: Any, scale: float = 0.0) -> bool:
    """Compare nested lists, allowing numbers the rounding that another order of the rows would give."""
    if isinstance(first, float) and isinstance(second, float):
        return first == second or abs(first - second) <= 1e-9 * max(abs(first), scale)
    if not (isinstance(first, list | tuple) and isinstance(second, list | tuple)):
        return bool(first == second)
    largest = max((abs(item) for item in first if isinstance(item, float) and np.isfinite(item)), default=0.0)
    return len(first) == len(second) and all(_close(a, b, 1e-3 * largest) for a, b in zip(first, second, strict=True))
