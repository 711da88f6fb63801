"""What a MARS model takes for an input that its fit never saw: a gap where there were none, or a new level."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regformula.data.rows import SelectedRows
from regformula.design.coding import Variable
from regformula.errors import DataError, counted, listing, warn
from regformula.formula.text_checks import normalised
from regformula.formula.tree import Node

_AS_AVERAGE = "Such a level is scored as the average of the levels in the fit, by their shares of its rows."
_AS_LEFTOVER = "Such a level is scored like the levels that have no term of their own."  # in formats 1 and 2


class StandIn(NamedTuple):
    """The value of a hinge at its variable's median, or the share of the fit's rows that an indicator marks.

    A term holds a variable at most once, so the shares give the average of the linear predictor over the levels.
    """

    value: float
    for_gaps: bool  # whether it serves where an input is missing
    factor: Node | None = None  # the source for whose new levels it serves


def fill_unseen(
    rows: SelectedRows, sources: Sequence[Variable], stand_ins: Mapping[Node, StandIn], quiet: bool
) -> None:
    """Put the stand-ins in their places. Unless ``quiet``, warn of them, and refuse a known level spelt otherwise."""
    if not rows.count:
        return
    new_levels = _new_levels(rows, sources, quiet)
    gaps = {node: rows.gaps[node][rows.positions] for node in stand_ins if node in rows.gaps}
    gaps = {node: marked for node, marked in gaps.items() if marked.any()}
    for node, stand_in in stand_ins.items():
        if node in gaps:
            rows.fill(node, gaps[node], stand_in.value)
        if stand_in.factor in new_levels:
            rows.fill(node, new_levels[stand_in.factor].rows, stand_in.value)
    if quiet:
        return
    if new_levels:
        examples = [_example(node, found.levels) for node, found in new_levels.items()]
        affected = _count_any([found.rows for found in new_levels.values()])
        rule = _AS_AVERAGE if stand_ins else _AS_LEFTOVER
        warn(f"the fit never saw a level in {affected}: {listing(examples)}. {rule}")
    if gaps:
        columns = dict.fromkeys(name for node in gaps for name in node.names if rows.missing[name])
        warn(
            f"the fit never saw a missing value of {listing(columns)}, as there is in {_count_any([*gaps.values()])}. "
            "A missing number is scored as the median in the fit, and a missing level as the average level."
        )


class _NewLevels(NamedTuple):
    levels: Sequence[str]
    rows: np.ndarray  # marks those among the rows used


def _new_levels(rows: SelectedRows, sources: Sequence[Variable], quiet: bool) -> dict[Node, _NewLevels]:
    value_of, found = rows.values(0, rows.count), {}
    for node, kind, levels, _ in sources:
        if kind != "factor":
            continue
        value = value_of(node).categories()
        new = value.recoded(levels).absent() & ~value.absent()
        if new.any():
            found[node] = _NewLevels(value.present_levels(new), new)
            if not quiet:
                _check_spelling(node.text, found[node].levels, levels)
    return found


def _example(factor: Node, levels: Sequence[str]) -> str:
    first = f"{factor.text} {levels[0]!r}"
    return first if len(levels) == 1 else f"{first} and {len(levels) - 1:,} more"


def _count_any(marks: list[np.ndarray]) -> str:
    return counted(int(np.logical_or.reduce(marks).sum()), "row")


def _check_spelling(name: str, unseen: Sequence[str], levels: Sequence[str]) -> None:
    known = {normalised(level): level for level in levels}
    if len(known) < len(levels):  # the fit was told that spelling matters, as in the genotypes AA and Aa
        return
    for level in unseen:
        if (twin := known.get(normalised(level))) is not None:
            raise DataError(
                f"{name} has the level {level!r}, which the fit never saw, but it saw {twin!r}. "
                "Spell the level as the fit had it."
            )
        if not normalised(level):
            raise DataError(
                f"{name} has the blank level {level!r}, which the fit never saw. If it is missing, make it NaN."
            )
