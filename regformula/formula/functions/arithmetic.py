"""Operators and the functions that work row by row. A missing input gives a missing output, as in R."""

from dataclasses import replace
from functools import partial, reduce
from operator import and_
from typing import Any

import numpy as np
import pandas as pd

from regformula.formula.call import Call, check_truth_spelling, fixed, numbers, scalar, whole, words
from regformula.formula.dates import calendar_days, check_compared, on_one_clock, read_dates
from regformula.formula.text_checks import check_sought, check_spelling, check_words
from regformula.formula.value import Kind, Unsuitable, Value, from_array, has_long_numbers

MAX_SEQUENCE = 100_000
_FINE_MODULUS = 1e6  # 64-bit integers round by up to 1,024 as floats

ARITHMETIC: dict[str, Any] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "**": np.power,
    "%%": np.mod, "%/%": np.floor_divide,
}  # fmt: skip
COMPARISONS: dict[str, Any] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip


def unary(operator: str, value: Value) -> Value:
    """Apply ``-``, ``+`` or ``!``."""
    x = numbers(value)
    if operator == "!":
        return _truth(x == 0, np.isnan(x))
    return Value(-x if operator == "-" else x)


def binary(call: Call, operator: str, left: Value, right: Value) -> Value:
    """Apply an operator that stands between two values."""
    left, right = on_one_clock([left, right])
    if operator == "%in%":
        return _among(*_for_equality(call, left, right))
    if operator == ":":
        if left.per_row or right.per_row:
            raise Unsuitable("inside a function, : counts from one number to another. Use * or interaction(a, b).")
        return seq(call, left, right)
    check_lengths(left, right)
    if operator in COMPARISONS:
        if call.state.mode != "predict":
            check_compared(call.node, [left, right])
        return _compare(call, operator, left, right)
    a, b = numbers(left), numbers(right)
    if operator == "%%" and left.long_integers and (np.abs(b) < _FINE_MODULUS).any() and call.state.mode != "predict":
        raise Unsuitable("floating point would round away the last digits of these numbers. Compute it as a column.")
    if operator in ARITHMETIC:
        if operator in "+-" and (left.kind == "date") != (right.kind == "date"):
            return Value(ARITHMETIC[operator](a, b), "date", zone=left.zone or right.zone)
        return Value(ARITHMETIC[operator](a, b))
    # A known side can decide the answer: FALSE & NA is FALSE, and TRUE | NA is TRUE.
    unknown = np.isnan(a) | np.isnan(b)
    if operator.startswith("&"):
        true = (a != 0) & (b != 0)
        return _truth(true, unknown & true)
    true = (np.abs(a) > 0) | (np.abs(b) > 0)
    return _truth(true, unknown & ~true)


def check_lengths(*values: Value) -> None:
    """Refuse what R would recycle."""
    lengths = {len(value.data) for value in values if not value.per_row} - {1}
    if len(lengths) + any(value.per_row for value in values) > 1:
        raise Unsuitable("a list of values cannot be paired with the rows. To test membership, write x %in% c(...).")


def _truth(true: np.ndarray, unknown: np.ndarray) -> Value:
    return Value(np.where(unknown, np.nan, true) if unknown.any() else true, "logical")


def _comparable(left: Value, right: Value) -> tuple[Value, Value]:
    """Bring two values to one footing: both categories, or both numbers."""
    if "matrix" in (left.kind, right.kind):
        raise Unsuitable("a matrix cannot be compared. Compare the column that it was made from.")
    if left.kind == "date" and right.categorical:
        return left, read_dates(right, left.zone)
    if right.kind == "date" and left.categorical:
        return read_dates(left, right.zone), right
    if not (left.categorical or right.categorical):
        return left, right
    for one, other in ((left, right), (right, left)):
        check_truth_spelling(one, other.levels)
        if one.kind == "text" and one.origin and not other.per_row:
            if not other.categorical:
                check_words(one.origin, one.levels)
            check_sought(one.origin, one.levels, other.categories().levels)
    return left.categories(), right.categories()


def _for_equality(call: Call, left: Value, right: Value) -> tuple[Value, Value]:
    """Match long identifiers by their digits, since floating point would take neighbours for equal."""
    if left.categorical or right.categorical or not (left.long_integers or right.long_integers):
        return left, right
    for side in (left, right):
        if not side.per_row and has_long_numbers(side.data) and call.state.mode != "predict":
            raise Unsuitable('a number this long is rounded. Write it in quotes, as in id == "12345678901234567".')
    return (left.categories(), right.categories()) if left.per_row and right.per_row else (left, right)


def _compare(call: Call, operator: str, left: Value, right: Value) -> Value:
    ranked = operator not in ("==", "!=")
    if ranked and "ordered" not in (left.kind, right.kind) and "date" not in (left.kind, right.kind):
        left, right = Value(numbers(left)), Value(numbers(right))
    if not ranked:
        left, right = _for_equality(call, left, right)
    left, right = _comparable(left, right)
    unknown = left.absent() | right.absent()
    if left.categorical:
        levels = tuple(dict.fromkeys(left.levels + right.levels))
        if ranked:
            ordered, other = (left, right) if left.kind == "ordered" else (right, left)
            levels = call.with_fitted_levels(ordered, beside=other).levels
            if strange := {*left.present_levels(), *right.present_levels()} - set(levels):
                raise Unsuitable(f"{min(strange)!r} is not a level of the ordered factor.")
        left, right = left.recoded(levels), right.recoded(levels)
    return _truth(COMPARISONS[operator](left.data.astype(float), right.data.astype(float)), unknown)


def _among(left: Value, right: Value) -> Value:
    """R's ``%in%``, which is never missing: a missing value is simply not in the list."""
    words(right, "the right side of %in%")
    left, right = _comparable(left, right)
    found = left.recoded(right.present_levels()).data >= 0 if left.categorical else np.isin(left.data, right.data)
    return Value(found | (left.absent() & right.absent().any()), "logical")


def offset(call: Call, object: Value) -> Value:
    return Value(numbers(object))


def log(call: Call, x: Value, base: Value | None = None) -> Value:
    if base is None:
        return Value(np.log(numbers(x)))
    check_lengths(x, base)
    exact = None if base.per_row else {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(base.data))
    return Value(exact(numbers(x)) if exact else np.log(numbers(x)) / np.log(numbers(base)))


def round_(call: Call, x: Value, digits: Value | None = None) -> Value:
    """Round to the nearer candidate as floating point sees it, and to the even one in a tie."""
    exact, unit = numbers(x), 10.0 ** whole(digits, "digits", 0, -300, 300)
    below, above = np.floor(exact * unit), np.ceil(exact * unit)
    down, up = exact - below / unit, above / unit - exact
    return Value(np.where((down < up) | ((down == up) & (below % 2 == 0)), below, above) / unit)


def numpy_round(call: Call, a: Value, decimals: Value | None = None) -> Value:
    return Value(np.round(numbers(a), whole(decimals, "decimals", 0, -300, 300)))


def extreme(pick: Any, call: Call, *values: Value, na_rm: Value | None = None) -> Value:
    if not values:
        raise Unsuitable("give at least one value.")
    check_lengths(*values)
    if scalar(na_rm, "na.rm", 0):
        pick = np.fmax if pick is np.maximum else np.fmin
    return Value(reduce(pick, map(numbers, values)))


def clip(call: Call, a: Value, a_min: Value, a_max: Value) -> Value:
    return extreme(np.minimum, call, extreme(np.maximum, call, a, a_min), a_max)


def power(call: Call, x: Value, y: Value) -> Value:
    return binary(call, "^", x, y)


def ifelse(call: Call, test: Value, yes: Value, no: Value) -> Value:
    check_lengths(test, yes, no)
    truth = numbers(test)
    if yes.categorical or no.categorical:
        levels = tuple(sorted({*yes.categories().levels, *no.categories().levels}))
        codes = np.where(truth != 0, *(branch.categories().recoded(levels).data for branch in (yes, no)))
        return Value(np.where(np.isnan(truth), -1, codes), "text", levels)
    kind: Kind = "logical" if {yes.kind, no.kind} <= {"logical", "missing"} else "number"
    chosen = np.where(np.isnan(truth), np.nan, np.where(truth != 0, numbers(yes), numbers(no)))
    return Value(chosen, kind, exact=_exact_choice(truth != 0, yes, no, chosen))


def _exact_choice(test: np.ndarray, yes: Value, no: Value, chosen: np.ndarray) -> np.ndarray | None:
    """Choose again among long whole numbers, which ``chosen`` has rounded."""
    if not (yes.long_integers or no.long_integers):
        return None
    branches = (np.asarray(x.data if x.exact is None else x.exact.astype(object), object) for x in (yes, no))
    return np.where(np.isnan(chosen), np.array(None), np.where(test, *branches))


def coalesce(call: Call, *values: Value) -> Value:
    """Return each row's first value that is not missing. A factor keeps its order, and new levels follow its own."""
    if len(values) < 2:
        raise Unsuitable('give a column and what fills its gaps, as in coalesce(x, 0) or coalesce(g, "unknown").')
    check_lengths(*values)
    return reduce(partial(_filled, call), values)


def _filled(call: Call, x: Value, fill: Value) -> Value:
    if x.kind == "missing":
        x = _missing_like(fill, len(x.data))
    if fill.kind == "missing":
        fill = _missing_like(x, len(fill.data))
    if x.kind == "date" and fill.categorical:
        fill = read_dates(fill, x.zone)
    if x.kind in ("factor", "ordered") or (x.categorical and fill.categorical):
        if x.kind == "text" and x.origin and call.state.mode != "predict":
            check_spelling(x.origin, x.levels)
        fill = fill.categories()
        levels = list(dict.fromkeys(x.levels + fill.levels))
        if x.kind == "text":
            levels.sort()
        codes = np.where(x.absent(), fill.recoded(levels).data, x.recoded(levels).data)
        return Value(codes, x.kind, tuple(levels), x.contrast, numbered=x.numbered and fill.numbered)
    kind = x.kind if x.kind in (fill.kind, "date") else "number"
    chosen = np.where(x.absent(), numbers(fill), numbers(x))
    return Value(chosen, kind, zone=x.zone, exact=_exact_choice(x.absent(), fill, x, chosen))


def _missing_like(value: Value, count: int) -> Value:
    return replace(value, data=np.full(count, -1 if value.categorical else np.nan))


def is_na(call: Call, x: Value) -> Value:
    return Value(x.absent(), "logical")


def is_finite(call: Call, x: Value) -> Value:
    return Value(np.isfinite(numbers(x)), "logical")


def as_numeric(call: Call, x: Value) -> Value:
    """Text is read as numbers; a factor gives its level's position, from 1, as in R."""
    if x.kind == "text":
        parsed = pd.to_numeric(np.array(x.levels, object), errors="coerce")
        return Value(np.append(parsed.astype(float), np.nan)[x.data])
    if x.accidental and x.origin and call.state.mode != "predict":  # whose positions are not its numbers
        check_words(x.origin, x.present_levels(), categories_allowed=False, labelled=True)
    if x.categorical:
        return Value(np.where(x.data < 0, np.nan, call.with_fitted_levels(x).data + 1.0))
    return Value(numbers(x))


def as_integer(call: Call, x: Value) -> Value:
    return Value(np.trunc(as_numeric(call, x).data))


def as_date(call: Call, x: Value) -> Value:
    if not x.categorical:
        return calendar_days(replace(x, data=numbers(x)))
    # Text keeps its time of day where it is a constant, and in a model that was saved in format 1.
    floored = (
        call.knows("flooring") if call.state.mode == "predict" else call.learn("flooring", lambda: x.per_row, and_)
    )
    return calendar_days(x) if floored else read_dates(x)


def as_logical(call: Call, x: Value) -> Value:
    return _truth(numbers(x) != 0, x.absent())


def as_character(call: Call, x: Value) -> Value:
    coded = x.categories()
    return Value(coded.data, "text", coded.levels).recoded(sorted(coded.levels))


def combine(call: Call, *values: Value) -> Value:
    if call.per_row:
        raise Unsuitable("c() joins fixed values, not columns.")
    if any(value.categorical for value in values):
        return from_array(np.concatenate([value.labels() for value in values]))
    kinds = {value.kind for value in values} - {"missing"}
    joined = fixed(np.concatenate([[], *map(numbers, values)]), kinds.pop() if len(kinds) == 1 else "number")
    return replace(joined, zone=max(value.zone for value in values)) if joined.kind == "date" else joined


def seq(call: Call, from_: Value, to: Value, by: Value | None = None, length_out: Value | None = None) -> Value:
    start, stop = scalar(from_, "from"), scalar(to, "to")
    if length_out is not None:
        return fixed(np.linspace(start, stop, whole(length_out, "length.out", 0, 1, MAX_SEQUENCE)))
    step = scalar(by, "by", 1 if stop >= start else -1)
    steps = (stop - start) / step + 1e-10 if step else -1
    if not 0 <= steps < MAX_SEQUENCE:
        raise Unsuitable(f"a sequence must reach its end within {MAX_SEQUENCE:,} steps.")
    return fixed(start + step * np.arange(int(steps) + 1))
