"""What selects a fit's rows in any one partition, and what it must first learn from all of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from regformula.data.evaluator import Evaluator
from regformula.data.frame import Frame
from regformula.data.partitions import Partitions, reduce_partitions
from regformula.data.rows import Expressions, SelectedRows
from regformula.formula.call import Pending
from regformula.formula.evaluate import evaluate
from regformula.formula.learnt import Key, Learnt, Mode, TransformState
from regformula.formula.tree import Node
from regformula.formula.value import Kind


@dataclass(frozen=True)
class RowSelector:
    """Selects the rows of a fit in any one partition. It holds no data, so it is cheap to send to a worker."""

    expressions: Expressions
    learnt: Learnt
    mode: Mode
    env: Mapping[str, Any]
    expected: Mapping[str, Kind]
    absorbed_levels: tuple[pd.Index, ...] = ()  # once the singletons have left

    @property
    def names(self) -> set[str]:
        return {name for node in self.expressions.nodes for name in node.names}

    def evaluator(self, frame: Frame) -> Evaluator:
        evaluator = Evaluator(frame, frame.names, TransformState(self.learnt, self.mode), self.env, self.expected)
        if self.expressions.weights is None or not self.expressions.frequencies:
            return evaluator
        weights = evaluator.numbers(self.expressions.weights, "weights")
        repeats = np.where(np.isfinite(weights) & (weights > 0), weights, 0.0)
        return replace(evaluator, state=replace(evaluator.state, repeats=repeats))

    def rows(self, frame: Frame) -> SelectedRows:
        rows = SelectedRows(self.evaluator(frame), self.expressions)
        if self.absorbed_levels:  # a singleton took one of its levels with it
            rows.code_effects(self.absorbed_levels)
            rows.drop_singletons(np.min(rows.effects, axis=0) < 0)
        return rows


def used_entries(env: Mapping[str, Any], nodes: Iterable[Node]) -> dict[str, Any]:
    """Return the values and functions of ``env`` that some expressions name."""
    named = {part.value for node in nodes for part in node.walk() if part.kind in ("name", "call")}
    return {name: item for name, item in env.items() if name in named}


def learn_partitions(
    source: Partitions, expressions: Expressions, learnt: Learnt, env: Mapping[str, Any]
) -> RowSelector:
    """Learn means, ranges and levels over all partitions: one pass for each depth at which they are nested."""
    empty = source.empty()
    selector = RowSelector(expressions, learnt, "partition", env, {})
    while _pending(selector, empty):
        shares = reduce_partitions([source.select(selector.names)], partial(_pending, selector), _merge_pending)
        if not shares:  # the frame's declared types promised something that its rows do not need
            break
        # A cluster sends the keys back as plain tuples.
        statistics = selector.learnt.statistics | {Key(*key): share for key, (share, _) in shares.items()}
        selector = replace(selector, learnt=replace(selector.learnt, statistics=statistics))
    return selector


def _pending(selector: RowSelector, frame: Frame) -> dict[Key, Any]:
    shares, namespace = {}, selector.evaluator(frame).namespace()
    for node in selector.expressions.nodes:
        try:
            if node.kind != "name" or not len(frame.index):  # a bare column has nothing to learn, but must exist
                evaluate(node, namespace)
        except Pending as pending:
            shares[pending.key] = pending.share, pending.merge
    return shares


def _merge_pending(first: dict[Key, Any], second: dict[Key, Any]) -> dict[Key, Any]:
    both = {key: (merge(share, second[key][0]), merge) for key, (share, merge) in first.items() if key in second}
    return first | second | both
