"""The arguments of a fit, brought to one form: a table, and expressions over its columns."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from regformula.data.columns import library
from regformula.data.frame import Frame, as_frame
from regformula.data.partitions import Partitions, is_dask_series
from regformula.data.rows import Expressions
from regformula.errors import DataError, FormulaError, check_choice
from regformula.formula.from_formulaic import FormulaLike
from regformula.formula.parser import parse_expression
from regformula.formula.terms import Formula, read_formula
from regformula.formula.tree import Node, column_node

Source = Frame | Partitions
Missing = Literal["drop", "raise"]


class Argument(NamedTuple):
    """Weights, a subset, times or clusters. Those given as an array stand beside the table, as one more column."""

    node: Node
    is_array: bool = False


@dataclass(frozen=True)
class Specification:
    """Which model to fit, on which rows of which data."""

    formula: Formula
    source: Source
    env: Mapping[str, Any]
    weights: Argument | None = None
    subset: Argument | None = None
    clusters: tuple[Argument, ...] = ()
    missing: Missing = "drop"
    with_gaps: frozenset[Node] = frozenset()  # variables whose missing values cost no row
    binomial: bool = False  # whether the response may be two categories, or cbind(successes, failures)
    time: Argument | None = None
    counting: bool = False  # whether the weights count rows or trials, and are not precisions

    @property
    def expressions(self) -> Expressions:
        response, failures = _successes_and_failures(self.formula.response, self.binomial)
        return Expressions(
            variables=self.formula.variables,
            with_gaps=self.with_gaps,
            response=response,
            failures=failures,
            binomial=self.binomial,
            offsets=self.formula.offsets,
            removed=self.formula.removed,
            weights=None if self.weights is None else self.weights.node,
            subset=None if self.subset is None else self.subset.node,
            clusters=tuple(cluster.node for cluster in self.clusters),
            absorbed=self.formula.absorbed,
            time=None if self.time is None else self.time.node,
        )

    def on(self, frame: Frame) -> "Specification":
        """Return the specification for every row of a part of its own table."""
        return replace(self, source=frame, subset=None, clusters=(), time=None)

    def changed(self, changes: Mapping[str, Any]) -> "Specification":
        """Return the specification with other "data", "weights" or "subset"."""
        source = as_source(changes["data"], snapshot=True) if "data" in changes else self.source
        weights, subset = self.weights, self.subset
        if "data" in changes:
            carried = [("weights", weights), ("subset", subset), ("time", self.time)]
            carried += [("cluster", labels) for labels in self.clusters]
            for name, argument in carried:
                if name not in changes and argument is not None and argument.is_array:
                    raise DataError(
                        f"the fit's {name} came as an array, whose values belong to the old rows. "
                        f"Fit the new data with their own {name}=, or keep such values in a column and name it."
                    )
        if "weights" in changes:
            source, weights = per_row(source, changes["weights"], "weights")
        if "subset" in changes:
            source, subset = per_row(source, changes["subset"], "subset")
        return replace(self, source=source, weights=weights, subset=subset)

    def clustered(self, cluster: Any, used: np.ndarray | None = None) -> "Specification":
        """Return the specification with other clusters: one set of labels, or several in a list, a frame or "a + b".

        If ``used`` marks the rows of a fit, labels may be given for those rows alone, as statsmodels wants them.
        """
        source, clusters = self.source, list[Argument]()
        for labels in _cluster_sets(cluster, source):
            source, argument = per_row(source, _on_all_rows(labels, source, used, "cluster"), "cluster")
            assert argument is not None
            clusters += [Argument(node, argument.is_array) for node in _cluster_terms(argument.node)]
        return replace(self, source=source, clusters=tuple(clusters))

    def timed(self, time: Any, used: np.ndarray | None = None) -> "Specification":
        """Return the specification with another time for each row, or with none. ``used`` is as for clusters."""
        source, argument = per_row(self.source, _on_all_rows(time, self.source, used, "time"), "time")
        return replace(self, source=source, time=argument)


def _successes_and_failures(response: Node, binomial: bool) -> tuple[Node, Node | None]:
    if not response.calls("cbind"):
        return response, None
    if not binomial:
        raise response.error('cbind(successes, failures) needs family="binomial". Fit other responses one at a time.')
    if len(response.args) != 2:
        raise response.error("write cbind(successes, failures).")
    return response.args[0], response.args[1]


def specify(
    formula: FormulaLike,
    data: Any,
    weights: Any,
    subset: Any,
    missing: Any,
    env: Mapping[str, Any] | None,
    absorbing: bool = False,
) -> Specification:
    """Check and snapshot what the user passed."""
    check_choice("missing", missing, ("drop", "raise"))
    if not isinstance(formula, FormulaLike):
        raise FormulaError(f'the formula comes first, as text such as "y ~ x", not a {type(formula).__name__}.')
    source = as_source(data, snapshot=True)
    expanded = read_formula(formula, source.keys, absorbing)
    source, own = _split_env(env, source, expanded)
    source, weights = per_row(source, weights, "weights")
    source, subset = per_row(source, subset, "subset")
    return Specification(expanded, source, own, weights, subset, missing=missing)


def _split_env(env: Mapping[str, Any] | None, source: Source, formula: Formula) -> tuple[Source, dict[str, Any]]:
    """Put the entries that have a value per row beside the table, and return the others."""
    if not isinstance(env, Mapping | None):
        raise TypeError(f"env must map names to values, as in env={{'k': 3}}, not be a {type(env).__name__}.")
    own = {}
    for name, item in (env or {}).items():
        if isinstance(item, ModuleType) or name.startswith("__") or (name in source.keys and not callable(item)):
            continue
        if _has_length(item, len(source.index)) if isinstance(source, Frame) else is_dask_series(item):
            try:
                source = source.beside(name, item, f"env[{name!r}]")
            except DataError:
                if any(name in node.names for node in formula.variables):  # env may be globals(), mostly unrelated
                    raise
        else:
            own[name] = copy.copy(item) if isinstance(item, np.ndarray | list | pd.Series) else item
    return source, own


def as_source(data: Any, snapshot: bool = False) -> Source:
    return Partitions.of(data) if library(data).startswith("dask") else as_frame(data, snapshot)


def per_row(source: Source, given: Any, what: str) -> tuple[Source, Argument | None]:
    """Turn a column's name, an expression or one value per row into an expression; values go beside the data."""
    if given is None:
        return source, None
    if isinstance(given, str):
        return source, Argument(column_node(given) if given in source.names else parse_expression(given))
    name = what
    while name == what or name in source.names:
        name = f"({name})"
    return source.beside(name, given, what), Argument(column_node(name), is_array=True)


def _has_length(item: Any, count: int) -> bool:
    if isinstance(item, list | tuple | range):
        return len(item) == count
    return library(item) in ("numpy", "pandas", "polars") and getattr(item, "shape", None) == (count,)


def _on_all_rows(labels: Any, frame: Source, used: np.ndarray | None, what: str) -> Any:
    """Place the labels of the rows used among all rows. The others have none, so a fit that needs them is refused."""
    if used is None or not isinstance(frame, Frame) or not _has_length(labels, int(used.sum())):
        return labels
    checked = replace(frame, index=frame.index[used]).beside("labels", labels, what).extra["labels"]
    positions = np.where(used, np.cumsum(used) - 1, -1)
    declared = isinstance(checked.dtype, pd.api.extensions.ExtensionDtype)
    return pd.array(checked if declared else np.asarray(checked)).take(positions, allow_fill=True)


def _cluster_sets(cluster: Any, source: Source) -> list[Any]:
    if cluster is None:
        return []
    if isinstance(cluster, str):
        return [cluster.removeprefix("~")]  # as sandwich and fixest write it
    if isinstance(cluster, pd.MultiIndex):
        raise DataError("cluster is a MultiIndex. Pass one level (get_level_values), or to_frame() to cluster on each.")
    if hasattr(cluster, "columns") and getattr(cluster, "ndim", 2) == 2:  # a Dask Series has columns too
        return [cluster[name] for name in getattr(cluster, "column_names", cluster.columns)]
    if isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        return list(cluster.T)
    if isinstance(cluster, list | tuple) and _lists_sets(cluster, source):
        return list(cluster)
    return [cluster]


def _lists_sets(items: list[Any] | tuple[Any, ...], source: Source) -> bool:
    """Tell a list of names, expressions or arrays from a list with one label per row."""
    if not items or (pd.api.types.is_list_like(items[0]) and not isinstance(items[0], tuple)):
        return True
    if not isinstance(items[0], str):
        return library(items[0]).startswith("dask")
    texts = [item for item in items if isinstance(item, str)]
    if len(set(texts)) < len(texts):  # labels repeat
        return False
    names = source.names
    one_per_row = isinstance(source, Frame) and len(items) == len(source.index)
    return all(text in names for text in texts) or not one_per_row


def _cluster_terms(node: Node) -> list[Node]:
    """Read ``a + b`` as two sets of clusters, and ``a:b`` or fixest's ``a^b`` as one for each combination."""
    operators = set(node.joints) if node.kind == "chain" else set()
    if node.kind == "group" or operators == {"+"}:
        return [term for arg in node.args for term in _cluster_terms(arg)]
    if operators & {":", "^"}:
        parts = tuple(term for arg in node.args for term in _cluster_terms(arg))
        return [replace(node, kind="call", value="interaction", args=parts, joints=("",) * len(parts))]
    if operators & {"-", "*", "/", "**"}:
        raise node.error("write a + b to cluster two ways, a:b for each combination, or I(...) for arithmetic.")
    return [node]
