"""What an expression evaluates to: numbers, truth values, dates or categories, all able to be missing."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from regformula.errors import DataError
from regformula.formula.zones import UNNAMED, clock_readings, to_days, zone_name

Kind = Literal["number", "date", "logical", "text", "factor", "ordered", "matrix", "missing"]
ContrastName = Literal["treatment", "sum", "helmert", "poly", "SAS"]

CATEGORICAL: tuple[Kind, ...] = ("text", "factor", "ordered")
LOGICAL_LEVELS = ("False", "True")
_NUMERIC = ("integer", "integer-na", "floating", "mixed-integer-float", "decimal")


class Unsuitable(Exception):
    """A function cannot take its arguments. The evaluator adds the place in the formula."""


class Contrast(NamedTuple):
    """How a factor is coded, and for treatment coding the baseline level (None is the first)."""

    name: ContrastName = "treatment"
    base: str | None = None


@dataclass(frozen=True)
class Value:
    """A column, or a constant, with its kind.

    ==========================  ====================================================
    ``number``, ``date``        ``data`` is numeric (dates in days), NaN if missing
    ``logical``                 0, 1 or NaN
    ``text``                    codes into the sorted ``levels``, -1 if missing
    ``factor``, ``ordered``     codes into ``levels`` in their declared order
    ``matrix``                  rows by columns; ``levels`` names the columns
    ``missing``                 all NaN, and of no known kind
    ==========================  ====================================================
    """

    data: np.ndarray
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    contrast: Contrast = Contrast()  # noqa: RUF009 (immutable)
    per_row: bool = True
    origin: str = ""  # the column that it was read from, for messages
    numbered: bool = False  # whether the levels stand for numbers, and so sort as numbers
    zone: str = ""  # of dates that have one; ``data`` then counts in UTC
    exact: Any = None  # the column itself, where ``data`` has rounded its long whole numbers
    accidental: bool = False  # whether a file's reader, and not the user, may have made these categories

    @property
    def undeclared(self) -> bool:
        """Whether it has levels that nobody declared, which may be numbers or one level spelt two ways."""
        return self.kind == "text" or self.accidental

    @property
    def categorical(self) -> bool:
        return self.kind in CATEGORICAL

    @property
    def single_precision(self) -> bool:
        """Whether the numbers were stored in single precision."""
        return self.data.dtype.kind == "f" and self.data.itemsize < 8

    @property
    def long_integers(self) -> bool:
        """Whether it holds whole numbers that floating point would merge, such as long identifiers."""
        wide = self.kind == "number" and self.data.dtype.kind in "iu" and self.data.itemsize == 8
        return self.exact is not None or (wide and has_long_numbers(self.data))

    def widened(self) -> "Value":
        """Return single-precision numbers as the decimals that they stand for, so that a stored 3.92 equals 3.92."""
        if not self.single_precision:
            return self
        with np.errstate(all="ignore"):
            exact = self.data.astype(float)
            unit = 10.0 ** np.maximum(np.finfo(self.data.dtype).precision - np.floor(np.log10(np.abs(exact))), 0)
            decimal = np.round(exact * unit) / unit
            return replace(self, data=np.where(decimal.astype(self.data.dtype) == self.data, decimal, exact))

    def take(self, rows: Any) -> "Value":
        """Return some of the entries."""
        return replace(self, data=self.data[rows], exact=None if self.exact is None else self.exact[rows])

    def absent(self) -> np.ndarray:
        """Mark the missing rows."""
        if self.categorical:
            return self.data < 0
        absent = self.data != self.data
        return absent.any(axis=1) if absent.ndim == 2 else absent

    def categories(self) -> "Value":
        """Return the value as codes and levels, whatever its kind. Numbers keep their numeric order."""
        if self.categorical:
            return self
        if self.kind == "matrix":
            raise Unsuitable("a matrix cannot be a factor.")
        if self.kind == "logical":
            codes = np.nan_to_num(self.data, nan=-1).astype(np.int8)
            return replace(self, data=codes, kind="factor", levels=LOGICAL_LEVELS)
        codes, distinct = pd.factorize(self.data if self.exact is None else self.exact)
        order = np.argsort(distinct)
        items = clock_readings(distinct, self.zone) if self.kind == "date" else distinct.tolist()
        labelled = Value(codes, "factor", tuple(map(label, items)), per_row=self.per_row)
        labelled = replace(labelled, numbered=self.kind == "number")
        # Labels, not values, decide: 0.1 + 0.2 and 0.3 are one level.
        return labelled.recoded(tuple(dict.fromkeys(map(labelled.levels.__getitem__, order))))

    def recoded(self, levels: Sequence[str]) -> "Value":
        """Return the same categories as codes into ``levels``; those not among them become missing."""
        if tuple(levels) == self.levels and self.data.itemsize <= 4:
            return self
        position = {level: code for code, level in enumerate(levels)}
        lookup: np.ndarray = np.array(
            [*(position.get(level, -1) for level in self.levels), -1], _code_type(len(levels))
        )
        return replace(self, data=lookup[self.data], levels=tuple(levels))

    def occurring(self, rows: Any = slice(None)) -> np.ndarray:
        """Mark the levels that occur in ``rows``."""
        seen = np.zeros(len(self.levels) + 1, bool)  # the last takes the missing rows
        seen[self.data[rows]] = True
        return seen[:-1]

    def present_levels(self, rows: Any = slice(None)) -> tuple[str, ...]:
        """Return the levels that occur in ``rows``, in order."""
        return tuple(self.levels[code] for code in np.flatnonzero(self.occurring(rows)))

    def labels(self) -> np.ndarray:
        """Return each entry's level, None where it is missing."""
        value = self.categories()
        return np.array([*value.levels, None], object)[value.data]


def label(item: object) -> str:
    """Return the name of a level, the same for 6, 6.0 and "6"."""
    if isinstance(item, float | np.floating):
        return str(int(item)) if float(item).is_integer() and abs(float(item)) < 1e18 else f"{item:.15g}"
    if isinstance(item, datetime.datetime):
        return str(item).removesuffix(" 00:00:00")
    return str(item)


def has_long_numbers(x: np.ndarray) -> bool:
    """Tell whether any number is so large that floating point cannot tell it from the next whole one."""
    return bool(x.size) and bool(np.fmax.reduce(x) >= 2**53 or np.fmin.reduce(x) <= -(2**53))


def merge_levels(first: Sequence[str], second: Sequence[str], numbered: bool) -> list[str]:
    """Join the levels of two parts of one column: as they are if one has them all, else sorted."""
    levels = {*first, *second}
    whole = next((list(part) for part in (first, second) if len(part) == len(levels)), None)
    return whole or (sorted(levels, key=Decimal) if numbered else sorted(levels))


def from_codes(codes: np.ndarray, distinct: Sequence[object], kind: Kind) -> Value:
    """Return categories from codes into any objects. Text is sorted; a factor keeps its order."""
    labels = tuple(map(label, distinct))
    value = Value(codes.astype(_code_type(len(labels)), copy=False), kind, labels)
    return value.recoded(sorted(set(labels)) if kind == "text" else tuple(dict.fromkeys(labels)))


def from_array(array: Any) -> Value:
    """Read a NumPy array or a pandas Series. Plain numbers are not copied."""
    dtype = array.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return Value(getattr(array, "values", array), "logical" if dtype.kind == "b" else "number")
    lone = len(array) == 1 and isinstance(dtype, np.dtypes.ObjectDType | pd.StringDtype)  # services predict by row
    if lone and isinstance(text := getattr(array, "array", array)[0], str):
        return Value(np.zeros(1, np.int16), "text", (str(text),))
    if isinstance(dtype, pd.CategoricalDtype):
        codes = np.asarray(pd.Categorical(array).codes)
        value = from_codes(codes, dtype.categories.tolist(), "ordered" if dtype.ordered else "factor")
        return replace(
            value, numbered=dtype.categories.dtype.kind in "fiu", accidental=_is_accidental(dtype.categories, codes)
        )
    if isinstance(dtype, pd.PeriodDtype):
        return from_array(array.dt.to_timestamp())
    held = pd.api.types.infer_dtype(array) if dtype.kind == "O" else ""
    if dtype.kind in "fiub" or held in (*_NUMERIC, "boolean"):
        return _from_numbers(pd.Series(array), held)
    if dtype.kind == "M" or held in ("date", "datetime", "datetime64"):
        return _from_dates(array)
    if dtype.kind == "m" or held in ("timedelta", "timedelta64"):
        return Value(pd.TimedeltaIndex(np.asarray(array)).to_numpy() / np.timedelta64(1, "D"))
    if dtype.kind == "c" or held == "complex":
        raise DataError("it holds complex numbers. Take their real part or their modulus.")
    return _from_objects(array, mixed=held.startswith("mixed"))


def _is_accidental(categories: pd.Index, codes: np.ndarray) -> bool:
    """Tell whether the categories that occur mix numbers with text, or have a blank.

    The readers of Stata's and SPSS's files make such a categorical of a number that has a label for some values.
    """
    if categories.dtype.kind != "O" or not _mixed_or_blank(categories.tolist()):
        return False
    return _mixed_or_blank(categories[np.unique(codes[codes >= 0])].tolist())


def _mixed_or_blank(items: list[Any]) -> bool:
    texts = [item for item in items if isinstance(item, str)]
    if not all(map(str.strip, texts)):
        return True
    return 0 < len(texts) < len(items) and any(isinstance(item, Real) for item in items)


def _from_numbers(series: pd.Series, held: str) -> Value:
    """Read a nullable or an object column of numbers; ``held`` is what pandas makes of the objects."""
    dtype = series.dtype
    if dtype.kind in "iu" and not series.hasnans:
        return Value(series.to_numpy(np.uint64 if dtype.kind == "u" else np.int64))
    if dtype.kind == "b" or held == "boolean":
        return Value(series.to_numpy(float, na_value=np.nan), "logical")
    single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8
    floats = series.to_numpy(np.float32 if single else float, na_value=np.nan)
    if dtype.kind == "f" or held == "floating" or not has_long_numbers(floats):
        return Value(floats)
    exact = np.array(list(map(_whole_if_equal, series)), object) if held == "decimal" else series.array
    return Value(floats, exact=exact)


def _whole_if_equal(number: Any) -> Any:
    """A database's NUMERIC(20, 0) arrives as decimals."""
    return int(number) if isinstance(number, Decimal) and number == number.to_integral_value() else number


def _from_dates(array: Any) -> Value:
    if isinstance(array.dtype, np.dtypes.DateTime64DType | pd.DatetimeTZDtype):
        return Value(to_days(array), "date", zone=zone_name(getattr(array.dtype, "tz", None)))
    items = np.asarray(array)
    zones = {str(zone): zone for zone in (getattr(item, "tzinfo", None) for item in items[pd.notna(items)])}
    names = set(map(zone_name, zones.values())) or {""}
    return Value(to_days(pd.to_datetime(items, utc=True)), "date", zone=names.pop() if len(names) == 1 else UNNAMED)


def _from_objects(array: Any, mixed: bool) -> Value:
    try:
        codes, distinct = pd.factorize(array)
    except (TypeError, NotImplementedError) as error:
        from pandas.io.stata import StataMissingValue  # the tagged missing values .a to .z, which have no hash

        if any(tagged := [isinstance(item, StataMissingValue) for item in array]):
            return from_array(pd.Series(np.asarray(array, object), dtype=object).mask(tagged))
        raise DataError("it holds lists or other containers. Give each cell one value.") from error
    if not len(distinct):
        return Value(np.full(len(codes), np.nan), "missing")
    if mixed and (held := pd.api.types.infer_dtype(distinct)) in _NUMERIC:  # numbers with None or NA among them
        return _from_numbers(pd.Series(np.append(np.asarray(distinct, object), [None])[codes], dtype=object), held)
    return from_codes(codes, distinct.tolist(), "text")


def from_matrix(columns: np.ndarray) -> Value:
    """Return a matrix whose columns are named by their numbers, from 1."""
    return Value(columns, "matrix", tuple(str(column + 1) for column in range(columns.shape[1])))


def from_python(item: Any) -> Value:
    """Read a scalar, a list or an array."""
    return from_array(as_array(item))


def as_array(item: Any) -> Any:
    """Return a scalar or a sequence as an array or a Series, with missing entries still missing."""
    if isinstance(item, pd.Series):
        return item
    if isinstance(item, np.ma.MaskedArray) and item.dtype.kind in "iu":  # pandas would make floats of them
        return pd.Series(pd.arrays.IntegerArray(item.data, np.ma.getmaskarray(item)))
    if isinstance(item, np.ma.MaskedArray | pd.api.extensions.ExtensionArray | pd.Index):
        return pd.Series(item)
    array = np.asarray(item)
    rounded = array is not item and array.dtype.kind == "f" and has_long_numbers(array.reshape(-1))
    if rounded or array.dtype.kind in "US":  # a NaN makes floats of whole numbers, and among text is spelt "nan"
        array = np.asarray(item, object)
    if array.ndim > 1:
        raise DataError(f"it has shape {array.shape}, where one value per row is needed.")
    return array.reshape(-1)


def _code_type(levels: int) -> type:
    return np.int16 if levels < 2**15 else np.int32
