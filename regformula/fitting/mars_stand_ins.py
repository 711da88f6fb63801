"""The medians and the shares of levels with which a MARS model scores inputs that its fit never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from regformula.design.design import Design
from regformula.design.stand_ins import StandIn
from regformula.fitting.mars_terms import TermWriter
from regformula.formula.tree import Node
from regformula.numerics import mars
from regformula.numerics.quantiles import median_of


def with_stand_ins(
    design: Design, writer: TermWriter, terms: Sequence[mars.HingeTerm], for_gaps: bool, separated: bool = False
) -> Design:
    """Return the design of some terms, ready for new levels and, if ``for_gaps``, for gaps where there were none."""
    problem, counts = writer.problem, writer.problem.row_counts
    if separated:  # any share of a level that never had an event would give the average level none either
        counts = counts * np.isfinite(mars.fit_terms(problem, terms, ["ml"]).eta(problem))
    medians: dict[int, np.ndarray] = {}
    found: dict[Node, StandIn] = {}
    for hinge in sorted({hinge for term in terms for hinge in term}):
        column, node = writer.columns[hinge.column], writer.node(hinge)
        fills_gaps = for_gaps and not column.has_gaps
        if column.variable.kind == "factor":
            found[node] = StandIn(_share(hinge, writer, counts), fills_gaps, writer.open_factor(column))
        elif fills_gaps:
            if hinge.column not in medians:
                medians[hinge.column] = np.array([median_of(problem.columns[hinge.column], problem.repeats)])
            as_written = writer.as_written(hinge)._replace(column=0)
            found[node] = StandIn(as_written.values([medians[hinge.column]]).item(), True)
    return replace(design, sources=writer.sources(terms), stand_ins=found)


def _share(indicator: mars.Hinge, writer: TermWriter, counts: np.ndarray) -> float:
    """Return the share that an indicator marks of the observations that have a level."""
    problem = writer.problem
    for position in np.flatnonzero(problem.variable == problem.variable[indicator.column]).tolist():
        if writer.columns[position].role == "gap":
            counts = counts * (1 - problem.columns[position])
    return float(indicator.values(problem.columns) @ counts / (counts.sum() or 1.0))
