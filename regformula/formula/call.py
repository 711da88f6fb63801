"""What a function of the language is given: checked arguments, and a record of what it learns from the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regformula.errors import UnseenLevels, WithheldValue, listing
from regformula.formula.learnt import WITHHELD, Key, Statistic, TransformState, is_withheld
from regformula.formula.text_checks import check_words
from regformula.formula.tree import Node
from regformula.formula.value import LOGICAL_LEVELS, Kind, Unsuitable, Value, merge_levels

Merge = Callable[[Any, Any], Any]


class Pending(Exception):
    """One partition's share of a statistic that needs all partitions."""

    def __init__(self, key: Key, share: Any, merge: Merge) -> None:
        self.key, self.share, self.merge = key, share, merge


@dataclass(frozen=True)
class Call:
    """One call in an expression."""

    node: Node
    state: TransformState
    per_row: bool  # whether any argument is a column
    argument: int = 0

    def about(self, argument: int) -> "Call":
        """Return the call with separate statistics for another of its arguments."""
        return replace(self, argument=argument)

    def sample(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the finite values that a transform may learn from, and in a frequency table how often each occurs."""
        usable, repeats = np.isfinite(x), self.state.repeats if self.per_row else None
        if repeats is None:
            return x if usable.all() else x[usable], None
        usable &= repeats > 0
        return x[usable], repeats[usable]

    def _key(self, what: Statistic) -> Key:
        return Key(what, self.node.key, self.argument)

    def knows(self, what: Statistic) -> bool:
        """Tell whether a statistic has been learnt."""
        return self._key(what) in self.state.learnt.statistics

    def learn(
        self, what: Statistic, compute: Callable[[], Any], merge: Merge | None = None, among: np.ndarray | None = None
    ) -> Any:
        """Return a statistic of the fitted data, computing it on first use.

        ``merge`` joins the results of two partitions; without it the statistic needs the whole column. ``among`` is
        that column, if the statistic may hold single rows' values.
        """
        if not self.per_row:
            return compute()
        key, learnt = self._key(what), self.state.learnt.statistics
        if key not in learnt:
            if self.state.mode == "fit":
                learnt[key] = compute()
            elif merge is not None and self.state.mode == "partition":
                raise Pending(key, compute(), merge)
            else:
                otherwise = ", or give the numbers in the formula, as in knots = c(3, 6)" * (what == "quantiles")
                raise Unsuitable(
                    f"the {what} cannot be found exactly one partition at a time. "
                    f"Bring the data into memory with .compute(){otherwise}."
                )
        if is_withheld(key, learnt[key]):
            raise WithheldValue(f"a saved or exported model cannot predict, as {self.node.text} {WITHHELD}")
        if among is not None and self.state.mode != "predict":
            self.state.columns.setdefault(key, among)
        return learnt[key]

    def with_fitted_levels(self, value: Value, beside: Value | None = None) -> Value:
        """Return categories coded by the levels that the fitted data had, so that new rows get the same codes.

        ``beside`` is what they are compared with, and so needs those levels too.
        """
        coded = value.categories()
        if not value.per_row:
            return coded
        named = recode_known(coded, self.fitted_levels(coded), self.node.text)
        if self.state.mode != "predict":
            self._note_coded(named, beside)
        levels = self.state.learnt.statistics[self._key("levels")]
        if len(levels) == len(named.levels):
            return named
        return named.recoded([f"(withheld {code + 1})" if name is None else name for code, name in enumerate(levels)])

    def fitted_levels(self, value: Value) -> tuple[str, ...]:
        """Return the levels that a new row may have, in order."""
        coded = value.categories()
        merge = partial(merge_levels, numbered=coded.numbered)
        levels = self.learn("levels", lambda: list(coded.levels), merge) if value.per_row else coded.levels
        return tuple(level for level in levels if level is not None)

    def _note_coded(self, value: Value, beside: Value | None) -> None:
        """Keep the codes, so that the fit can tell which levels its own rows need."""
        if beside is not None and beside.per_row:
            value = replace(value, data=np.column_stack([value.data, beside.recoded(value.levels).data]))
        self.state.coded.setdefault(self._key("levels"), value)


def recode_known(value: Value, levels: Sequence[str], name: str) -> Value:
    """Code categories by ``levels``, refusing any that is not among them."""
    recoded = value.recoded(levels)
    if recoded is not value and (unseen := (recoded.data < 0) & (value.data >= 0)).any():
        error = UnseenLevels(
            f"{name} has the level {value.present_levels(unseen)[0]!r}, which the fit never saw. Its levels are "
            f"{listing(map(repr, levels))}. Correct or leave out those rows, or fit on data that have the level."
        )
        error.rows = unseen
        raise error
    return recoded


def numbers(value: Value) -> np.ndarray:
    """Return a value as float64, in which integers neither overflow nor wrap."""
    if value.categorical:
        if value.undeclared and value.origin:
            check_words(value.origin, value.levels)
        what = f"column {value.origin!r}" if value.origin else "this"
        example = f" such as {value.levels[0]!r}" if value.levels else ""
        raise Unsuitable(f"numbers are needed here, but {what} holds categories{example}.")
    if value.kind == "matrix":
        raise Unsuitable("one column of numbers is needed here, not a matrix.")
    return value.data.astype(float, copy=False)


def constants(value: Value, name: str) -> np.ndarray:
    """Return an argument that must be one or more fixed numbers."""
    if value.per_row or value.categorical or value.absent().any():
        raise Unsuitable(f"{name} must be given as fixed numbers.")
    return numbers(value)


def scalar(value: Value | None, name: str, default: float = np.nan) -> float:
    """Return an argument that must be one fixed number or truth value."""
    if value is None:
        return default
    if (given := constants(value, name)).size != 1:
        raise Unsuitable(f"{name} must be a single value.")
    return float(given[0])


def whole(value: Value | None, name: str, default: int, low: int, high: int) -> int:
    """Return an argument that must be a whole number within limits."""
    number = scalar(value, name, default)
    if not (low <= number <= high and number == int(number)):
        raise Unsuitable(f"{name} must be a whole number from {low} to {high:,}.")
    return int(number)


def words(value: Value, name: str) -> list[str]:
    """Return an argument that must be a fixed list of levels."""
    if value.per_row:
        raise Unsuitable(f'{name} must be fixed values, such as c("lo", "hi"), not a column.')
    return [level for level in value.labels() if level is not None]


def check_truth_spelling(value: Value, sought: Sequence[str]) -> None:
    """R turns a truth value into the text "TRUE", which here would match no row."""
    if (value.kind == "logical" or value.levels == LOGICAL_LEVELS) and {"TRUE", "FALSE"} & set(sought):
        raise Unsuitable("write TRUE and FALSE without quotes.")


def fixed(data: Any, kind: Kind = "number") -> Value:
    """Return numbers as a constant."""
    return Value(np.atleast_1d(np.asarray(data, float)), kind, per_row=False)
