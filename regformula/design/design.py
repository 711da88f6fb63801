"""The design: all that turns rows, old or new, into the columns of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regformula.data.evaluator import Evaluator
from regformula.data.frame import Frame
from regformula.data.row_summary import check_faults
from regformula.data.rows import Expressions, SelectedRows
from regformula.data.specification import Argument
from regformula.design.chunks import Chunker
from regformula.design.coding import (
    Block,
    Variable,
    block_columns,
    block_labels,
    block_term,
    block_width,
    code_terms,
    is_lone_factor,
)
from regformula.design.margins import Margins
from regformula.design.stand_ins import StandIn, fill_unseen
from regformula.errors import DataError, UnseenLevels, listing, suggestion
from regformula.formula.evaluate import Namespace, evaluate
from regformula.formula.learnt import Learnt, TransformState
from regformula.formula.terms import Formula
from regformula.formula.tree import Node, Term
from regformula.formula.value import Kind


@dataclass(frozen=True)
class Design:
    """A formula, and what a fit learnt about its variables."""

    formula: Formula
    variables: dict[Node, Variable]  # those of the terms, and any factor whose levels must be known
    inputs: dict[str, Kind]  # the kind of each column that was read
    learnt: Learnt
    weights: Argument | None = None
    env: Mapping[str, Any] = field(default_factory=dict)
    outcomes: tuple[str, ...] = ()  # the failure and the success, for a binomial response that is not numbers
    coded: tuple[Block, ...] | None = None  # blocks that keep the coding of another model, as in a search
    absorbed_levels: tuple[pd.Index, ...] = ()  # those of each effect
    sources: tuple[Variable, ...] = ()  # in no term, but behind some, as the factor behind the indicators of MARS
    stand_ins: dict[Node, StandIn] = field(default_factory=dict)  # of variables, for inputs that the fit never saw

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        if self.coded is not None:
            return self.coded
        return code_terms(self.formula.terms, self.formula, self.variables)

    def with_blocks(self, blocks: Sequence[Block]) -> "Design":
        """Return the design of some blocks of these variables, in the order given."""
        terms = tuple(block_term(block) for block in blocks if block)
        return replace(self, formula=replace(self.formula, terms=terms), coded=tuple(blocks))

    @cached_property
    def columns(self) -> list[range]:
        """Each block's columns."""
        return block_columns(self.blocks)

    @cached_property
    def margins(self) -> Margins:
        return Margins(self.formula.terms)

    @cached_property
    def working_width(self) -> int:
        """The most columns held at once to compute fitted values, in which a lone factor's are looked up."""
        built = (block for block in self.blocks if not is_lone_factor(block))
        return 4 + max(map(block_width, built), default=0)

    @property
    def term_columns(self) -> dict[Term, range]:
        return dict(zip(self.formula.terms, self.columns[self.formula.intercept :], strict=True))

    @cached_property
    def labels(self) -> list[str]:
        return [label for block in self.blocks for label in block_labels(block)]

    @cached_property
    def predictors(self) -> list[str]:
        """The columns that a prediction reads."""
        nodes = (*self.variables, *self.formula.offsets, *self.formula.absorbed_variables)
        names = (name for node in nodes for name in node.names)
        return [name for name in dict.fromkeys(names) if name in self.inputs]

    @cached_property
    def chunker(self) -> Chunker:
        return Chunker(self.variables)

    @cached_property
    def _filled(self) -> frozenset[Node]:
        """The variables that have a value even where an input is missing."""
        return frozenset(node for node, stand_in in self.stand_ins.items() if stand_in.for_gaps)

    def evaluator(self, frame: Frame, fresh: Node | None = None) -> Evaluator:
        """Return the evaluator of new rows, in which a name means what it meant in the fit, whatever else they hold.

        ``fresh`` is an expression that came with the new rows: it may read any of their columns, and learn from them.
        """
        evaluator = Evaluator(frame, self.inputs, TransformState(self.learnt, "predict"), self.env, self.inputs)
        if fresh is None:
            return evaluator
        return replace(evaluator, columns=frame.names, state=TransformState(self.learnt.copy()))

    def new_rows(self, frame: Frame, quiet: bool = False) -> SelectedRows:
        """Return the complete rows of new data, refusing what the fit could not have meant.

        A source may have a new level, and a variable with a stand-in a gap, with a warning unless ``quiet``.
        """
        names = frame.names
        if absent := [name for name in self.predictors if name not in names]:
            raise DataError(
                f"the new data have no column {listing(map(repr, absent))}, which the model needs."
                + (suggestion(absent[0], names.keys() - self.inputs.keys()) or " Add it.")
            )
        sources = tuple(source.node for source in self.sources if source.node not in self.variables)
        expressions = Expressions(
            (*self.variables, *sources),
            offsets=self.formula.offsets,
            absorbed=self.formula.absorbed,
            with_gaps=frozenset(sources) | self._filled,
        )
        rows = SelectedRows(self.evaluator(frame), expressions)
        check_faults(rows.faults, fitting=False)
        if self.sources or self.stand_ins:
            fill_unseen(rows, self.sources, self.stand_ins, quiet)
        rows.code_effects(self.absorbed_levels)
        return rows

    def defined_rows(self, frame: Frame) -> np.ndarray:
        """Return the positions of the rows on which every variable has a finite value, a stand-in or a known level.

        This serves rows that the user did not choose, as in a fold or on a grid, where ``new_rows`` would refuse.
        """
        positions = np.arange(len(frame.index))
        pending = [*self.variables, *self.formula.offsets]
        while pending and positions.size:
            try:
                defined = self._defined(pending[-1], self.evaluator(frame).namespace())
                pending.pop()
            except UnseenLevels as error:  # inside an expression, which is tried again without those rows
                defined = ~error.rows
            if not defined.all():
                kept = np.flatnonzero(defined)
                positions, frame = positions[kept], frame.take(kept)
        return positions

    def _defined(self, node: Node, namespace: Namespace) -> np.ndarray:
        value = evaluate(node, namespace)
        if node in self.variables and self.variables[node].kind == "factor":
            return ~value.categories().recoded(self.variables[node].levels).absent()
        defined = np.isfinite(value.data).reshape(len(value.data), -1).all(axis=1)
        if node in self._filled and not defined.all():
            gaps = [namespace.read(name).absent() for name in node.names if name in namespace.columns]
            defined |= value.absent() & (node.mentions_na or np.logical_or.reduce(gaps))
        return defined
