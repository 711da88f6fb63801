"""What the rows of one or many frames showed, and the refusal of those that cannot be used."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from regformula.data.levels import join_levels
from regformula.data.rows import Fault, Faults, SelectedRows
from regformula.data.specification import Missing
from regformula.data.subset_levels import Matches, merge_matches
from regformula.errors import DataError, counted, listing
from regformula.formula.learnt import LevelUse
from regformula.formula.tree import Node
from regformula.formula.value import Kind, Value, merge_levels

_IDENTIFIER = re.compile(r"(?i:Unnamed: \d+|\.\.\.1|id|index|level_0|row_?names?|(.*[_. ]id))|.*[a-z]I[dD]|")


@dataclass(frozen=True)
class RowCounts:
    """Where the rows of the data went."""

    used: int
    outside: int = 0  # of the subset
    incomplete: int = 0
    weightless: int = 0
    missing: dict[str, int] = field(default_factory=dict)  # by column
    no_response: int = 0  # of the incomplete rows, those that lack the response
    singletons: int = 0  # rows that an absorbed effect would fit exactly
    repeated: int = 0  # the further rows that those used stand for, if the weights are frequencies

    @property
    def observations(self) -> int:
        return self.used + self.repeated

    def __add__(self, other: "RowCounts") -> "RowCounts":
        return RowCounts(
            self.used + other.used,
            self.outside + other.outside,
            self.incomplete + other.incomplete,
            self.weightless + other.weightless,
            dict(Counter(self.missing) + Counter(other.missing)),
            self.no_response + other.no_response,
            self.singletons + other.singletons,
            self.repeated + other.repeated,
        )

    def by_column(self) -> str:
        return listing(f"{name} {count:,}" for name, count in Counter(self.missing).most_common())


@dataclass(frozen=True)
class RowSummary:
    """Facts about some rows. Summaries add, so partitions need not meet."""

    counts: RowCounts
    kinds: dict[Node, Value]  # each value without its rows, but with all its declared levels
    present: dict[Node, set[str]]
    clusters: list[pd.Index]  # none where there are faults, as a label may be missing
    inputs: dict[str, Kind]
    faults: Faults
    counters: set[Node]  # brought in by the dot, named like an identifier, and all different whole numbers
    matches: Matches
    level_use: LevelUse

    def __add__(self, other: "RowSummary") -> "RowSummary":
        faults = other.faults | self.faults
        for key in self.faults.keys() & other.faults.keys():
            faults[key] = Fault(self.faults[key].rows + other.faults[key].rows, faults[key].example)
        return RowSummary(
            self.counts + other.counts,
            {node: _join(node, kind, other.kinds[node]) for node, kind in self.kinds.items()},
            {node: self.present.get(node, set()) | other.present.get(node, set()) for node in self.kinds},
            list(map(join_levels, zip(self.clusters, other.clusters, strict=False))),
            self.inputs | {name: kind for name, kind in other.inputs.items() if kind != "missing"},
            faults,
            self.counters & other.counters,
            merge_matches(self.matches, other.matches),
            self.level_use + other.level_use,
        )


def _join(node: Node, first: Value, second: Value) -> Value:
    if "missing" in (first.kind, second.kind):
        return second if first.kind == "missing" else first
    if first.kind != second.kind:
        raise DataError(f"{node.text} is {first.kind} in one partition and {second.kind} in another. Convert it.")
    levels = merge_levels(first.levels, second.levels, first.numbered or second.numbered)
    return replace(first, levels=tuple(levels), accidental=first.accidental or second.accidental)


def summarise_rows(rows: SelectedRows, dot_columns: frozenset[str]) -> RowSummary:
    """Sum up the rows of one frame."""
    used = rows.count
    weightless = rows.total - used - rows.outside - rows.incomplete - rows.singletons
    coded = {rows.expressions.response, *rows.expressions.variables}  # not the effects, whose levels are many
    present = {
        node: set(value.present_levels(rows.positions))
        for node, value in rows.held.items()
        if value.categorical and node in coded
    }
    counters = {
        node
        for node, variable in rows.kinds.items()
        if node.value in dot_columns and variable.kind == "number" and _IDENTIFIER.fullmatch(node.value)
        if _counts_rows(rows.evaluator.frame.read(node.value).data[rows.positions])
    }
    repeated = 0 if rows.repeats is None or rows.faults else int(rows.repeats.sum()) - used
    missing = dict(rows.missing)
    return RowSummary(
        RowCounts(
            used, rows.outside, rows.incomplete, weightless, missing, rows.no_response, rows.singletons, repeated
        ),
        rows.kinds,
        present,
        [] if rows.faults else [labels for _, labels in rows.clusters],
        rows.evaluator.inputs,
        rows.faults,
        counters,
        rows.matches,
        LevelUse.of(rows.evaluator.state, rows.positions, rows.in_subset),
    )


def _counts_rows(x: np.ndarray) -> bool:
    return bool((x == np.floor(x)).all()) and np.unique(x).size == x.size


def check_faults(faults: Faults, fitting: bool) -> None:
    """Refuse rows whose inputs are present but whose value is not usable. R would drop some of them unannounced."""
    for (node, cause), (count, example) in faults.items():
        where = f"on {counted(count, 'row')}, such as {example}"
        if cause == "negative":
            raise DataError(f"the weights are negative {where}. A weight is a precision: make it zero or more.")
        if cause == "miscounted":
            raise DataError(f"{node.text} is negative {where}. cbind takes counts of successes and of failures.")
        if cause == "untimed":
            raise DataError(f"the time is missing {where}. Give every row a time, or leave those out with subset=.")
        if cause == "unlabelled":
            raise DataError(f"the cluster is missing {where}. Label every row, or leave those out with subset=.")
        test = f"!is.na({node.text})" if cause == "undefined" else f"is.finite({node.text})"
        remedy = f"leave those rows out with subset={test!r}" if fitting else "set those inputs to NaN"
        raise DataError(f"{node.text} is {cause} {where}. Correct the data or the formula, or {remedy}.")


def check_counts(counts: RowCounts, missing: Missing) -> None:
    """Refuse data with no usable row, and incomplete rows if the user asked for that."""
    if missing == "raise" and counts.incomplete:
        raise DataError(
            f"missing values in {counted(counts.incomplete, 'row')} ({counts.by_column()}). "
            'Fill them in, or pass missing="drop".'
        )
    if counts.used:
        return
    if counts.weightless:
        raise DataError("every usable row has a weight of zero. Give some rows a positive weight.")
    if counts.incomplete:
        raise DataError(
            f"there is no complete row among {counts.incomplete:,}. Missing values by column: {counts.by_column()}. "
            "Leave the emptiest columns out of the formula (out of the data, if a dot brings them in), or fill them in."
        )
    raise DataError("the subset selects no rows. Loosen it." if counts.outside else "the data have no rows.")
