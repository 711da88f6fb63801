"""Dask frames: the same work as in memory, done on each partition and merged in a tree. The one home of Dask."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import and_
from typing import Any, TypeVar
from uuid import uuid4

import pandas as pd

from regformula.data.columns import library
from regformula.data.frame import Frame, as_frame, column_keys
from regformula.errors import DataError, require
from regformula.progress import progress

T = TypeVar("T")


def merge_all(parts: Iterable[T], merge: Callable[[T, T], T]) -> T:
    """Merge neighbours pairwise, in order, holding only a logarithmic number at once."""
    runs: list[tuple[int, T]] = []  # each with the number of parts in it, the longest first
    for part in parts:
        size, merged = 1, part
        while runs and runs[-1][0] == size:
            _, earlier = runs.pop()
            size, merged = 2 * size, merge(earlier, merged)
        runs.append((size, merged))
    _, merged = runs.pop()
    for _, earlier in reversed(runs):
        merged = merge(earlier, merged)
    return merged


def is_dask_series(item: Any) -> bool:
    return library(item).startswith("dask") and isinstance(item, require("dask.dataframe", "dask").Series)


@dataclass(frozen=True)
class _Task:
    """A function that Dask passes along whole. It would take a bare partial or a tuple apart, and hash its data."""

    function: Callable[..., Any]
    token: str = field(default_factory=lambda: uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.token

    def __call__(self, *partitions: pd.DataFrame) -> Any:
        return self.function(*map(as_frame, partitions))


@dataclass(frozen=True)
class Partitions:
    """A Dask frame, with the same names as a ``Frame``."""

    table: Any
    keys: dict[str, Any]
    names: dict[str, Any]

    @classmethod
    def of(cls, data: Any) -> "Partitions":
        if not isinstance(data, require("dask.dataframe", "dask").DataFrame):
            raise DataError(f"data must be a Dask DataFrame, not a Dask {type(data).__name__}.")
        keys = column_keys(list(data.columns))
        return cls(data.copy(), keys, keys)

    def beside(self, name: str, values: Any, what: str) -> "Partitions":
        if not library(values).startswith("dask") or getattr(values, "ndim", 1) > 1:
            raise DataError(f"with a Dask frame, {what} must be a column's name, an expression or a Dask Series.")
        if is_dask_series(values):
            self._check_pairing(values, what)
        return replace(self, table=self.table.assign(**{name: values}), names=self.names | {name: name})

    def _check_pairing(self, values: Any, what: str) -> None:
        """Dask pairs a Series with the rows by label, and leaves a gap wherever it finds none."""
        rows = self.select(())
        alike = values.npartitions == rows.npartitions
        if alike and reduce_partitions([rows, values.to_frame()], lambda a, b: a.index.equals(b.index), and_):
            return
        if (given := len(values)) != (total := len(rows)):
            raise DataError(f"{what} has {given:,} values, but the data have {total:,} rows.")
        if rows.assign(paired=values.isna())["paired"].count().compute() != total:
            raise DataError(f"{what} is a Series whose index differs from the data's. Make it a column of the frame.")

    def empty(self) -> Frame:
        """Return a frame with the columns and their types, and no rows."""
        return as_frame(require("dask.dataframe.utils", "dask").make_meta(self.table))

    def select(self, names: Collection[str]) -> Any:
        """Return the Dask frame of the named columns alone, so that no other is read from storage."""
        return self.table[[key for name, key in self.names.items() if name in names] or list(self.table.columns[:1])]

    def map(self, names: Collection[str], compute: Callable[[Frame], Any], meta: Any) -> Any:
        """Return a lazy Series or frame with a value for the rows of each partition."""
        return self.select(names).map_partitions(_Task(compute), meta=meta, enforce_metadata=False)


def stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join rows from several partitions, whose categoricals may each know other levels."""
    return require("dask.dataframe.dispatch", "dask").concat(list(tables))


def reduce_partitions(tables: Sequence[Any], compute: Callable[..., T], merge: Callable[[T, T], T]) -> T:
    """Compute on the matching partitions of ``tables`` and merge the results, on whichever scheduler is current."""
    delayed, callbacks = require("dask", "dask").delayed, require("dask.callbacks", "dask")
    leaves = _on_partitions(tables, compute)
    keys, total = {leaf.key for leaf in leaves}, merge_all(leaves, delayed(merge, pure=False))
    client = getattr(require("dask.base", "dask").get_scheduler(), "__self__", None)
    with progress("reading", len(leaves), "partitions") as advance:
        if client is None:
            with callbacks.Callback(posttask=lambda key, *_: advance(key in keys)):
                return total.compute()
        *reading, result = client.compute([*leaves, total])  # a cluster reports through futures, not callbacks
        for _ in require("distributed", "dask").as_completed(reading):
            advance()
        return result.result()


def _on_partitions(tables: Sequence[Any], compute: Callable[..., Any]) -> list[Any]:
    """Return a delayed result for each partition.

    The tables enter one graph. Optimised apart, each would read files in groups that suit its own columns, and would
    repeat any merge, whose rows need not come in the same order twice.
    """
    if len({table.npartitions for table in tables}) > 1:
        raise DataError("the fits are on Dask frames with different partitions. Fit them on one frame.")
    results = require("dask.dataframe", "dask").map_partitions(
        _Task(compute), *tables, meta=("result", object), enforce_metadata=False, align_dataframes=False
    )
    with require("dask", "dask").config.set({"optimization.tune.active": len(tables) == 1}):  # it regroups files
        return results.to_delayed()
