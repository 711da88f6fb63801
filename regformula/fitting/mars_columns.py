"""From the variables of a formula to the columns that MARS searches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from regformula.design.chunks import Chunk
from regformula.design.coding import Variable, block_columns
from regformula.design.model_frame import ModelFrame
from regformula.errors import DataError, FormulaError, listing, suggestion
from regformula.fitting.cross_products import check_magnitude
from regformula.formula.parser import parse_expression
from regformula.formula.terms import Formula
from regformula.formula.tree import Node
from regformula.formula.value import Value
from regformula.numerics import mars
from regformula.numerics.families import Family

MAX_INDICATOR_CELLS = 10**9  # 8 GB
_MOST_COUNTED = 2**53  # beyond this every float is whole, so weights with a greater sum are taken for no counts


class Column(NamedTuple):
    """A column of the search: a variable's numbers, or the indicator of one of its levels or of its gaps."""

    variable: Variable
    role: Literal["number", "level", "gap"]
    has_gaps: bool  # the variable does, in the rows searched
    level: str = ""
    fill: float = np.nan  # the number that stands in for a gap
    code: int = -1  # of the level, or of a factor's gaps

    def values(self, data: np.ndarray) -> np.ndarray:
        """Return the column, from its variable's numbers or codes."""
        if self.variable.kind == "factor":
            return (data == self.code).astype(float)
        x = np.ascontiguousarray(Value(data).widened().data, float)
        if self.role == "gap":
            return np.isnan(x).astype(float)
        return np.where(np.isnan(x), self.fill, x) if self.has_gaps else x


def check_candidates(formula: Formula) -> None:
    """Refuse a formula that asks for what the search itself decides."""
    _check_one_response(formula.response)
    if not formula.intercept:
        raise FormulaError("a MARS model always has an intercept. Remove the 0 or the - 1.")
    if products := [term for term in formula.terms if len(term) > 1]:
        a, b = products[0][:2]
        raise FormulaError(
            f"mars finds interactions itself, so join the variables with + and pass degree=2. To allow only some, add "
            f'interactions=["{a.text}:{b.text}"]; to offer a product as one variable, write I({a.text} * {b.text}).'
        )


def _check_one_response(response: Node) -> None:
    """Refuse a + b, which is two responses to R's earth and would be their sum here."""
    if response.kind != "chain" or "+" not in response.joints:
        return
    added = [part for joint, part in zip(("+", *response.joints), response.args, strict=True) if joint == "+"]
    if sum(bool(part.names) for part in added) > 1:
        raise response.error(
            f"mars fits one response, so fit each on its own. To model their sum, write I({response.text})."
        )


def check_variables(model_frame: ModelFrame) -> None:
    for node, variable in model_frame.design.variables.items():
        if variable.kind == "matrix":
            raise node.error("mars finds the curve itself, and takes one column per variable. Name the plain variable.")


def search_problem(
    model_frame: ModelFrame, linear: Sequence[str], interactions: Sequence[Any] | None, family: Family
) -> tuple[mars.Problem, list[Column]]:
    """Return the arrays to search, and what each column is."""
    _check_size(model_frame)
    chunk, variables = _as_observations(model_frame.whole("mars"), family), model_frame.design.variables
    check_magnitude(chunk.y)
    nodes = list(variables)
    straight = {find_candidate(name, nodes, "linear") for name in linear}
    columns, arrays, owners, is_linear = [], [], [], []
    for number, (node, variable) in enumerate(variables.items()):
        if variable.kind == "number":
            found = _number_columns(variable, chunk.values[node], chunk.repeats)
        else:
            found = _factor_columns(variable, chunk.values[node])
        for column in found:
            columns.append(column)
            arrays.append(column.values(chunk.values[node]))
            owners.append(number)
            is_linear.append(column.role != "number" or number in straight)
    problem = mars.Problem(
        columns=arrays,
        y=chunk.observed,
        weights=chunk.weights,
        variable=np.array(owners, int),
        linear=np.array(is_linear, bool),
        may_interact=None if interactions is None else _allowed_pairs(interactions, nodes),
        offset=chunk.offset,
        family=family,
        repeats=chunk.repeats,
    )
    return mars.tabulated(problem) if family.weights_count else problem, columns


def on_rows(problem: mars.Problem, columns: Sequence[Column], model_frame: ModelFrame) -> mars.Problem:
    """Return a problem with the same columns, on other rows."""
    chunk = _as_observations(model_frame.whole("mars"), problem.family)
    arrays = [column.values(chunk.values[column.variable.node]) for column in columns]
    return replace(
        problem, columns=arrays, y=chunk.observed, weights=chunk.weights, offset=chunk.offset, repeats=chunk.repeats
    )


def observation_counts(chunk: Chunk, family: Family) -> np.ndarray | None:
    """Return the rows or trials that each row stands for, or None if each is one observation whatever its weight."""
    if not family.weights_count:
        return chunk.repeats  # which only a sample has
    if chunk.weights is None or chunk.weights.sum() > _MOST_COUNTED:
        return None
    if chunk.trials is not None:
        return np.rint(chunk.trials) if chunk.repeats is None else np.rint(chunk.trials) * chunk.repeats
    return chunk.weights if (np.floor(chunk.weights) == chunk.weights).all() else None


def _as_observations(chunk: Chunk, family: Family) -> Chunk:
    """Return rows of equal observations: a share of successes becomes a row of successes and a row of failures."""
    counts = observation_counts(chunk, family)
    if counts is None or family.support != "successes":
        return replace(chunk, repeats=counts)
    successes = np.rint(chunk.observed * counts)
    by_outcome = np.column_stack([counts - successes, successes])
    rows, outcomes = by_outcome.nonzero()
    repeats = by_outcome[rows, outcomes]
    weights = (chunk.row_weights / counts)[rows] * repeats
    return replace(chunk.take(rows), response=outcomes.astype(float), weights=weights, trials=None, repeats=repeats)


def _lower_median(x: np.ndarray, repeats: np.ndarray | None) -> float:
    if repeats is None:
        return float(np.quantile(x, 0.5, method="lower"))
    order = x.argsort()
    so_far = repeats[order].cumsum()
    return float(x[order[so_far.searchsorted(so_far[-1] / 2)]])


def _number_columns(variable: Variable, data: np.ndarray, repeats: np.ndarray | None) -> list[Column]:
    """Return the numbers; if they have gaps, with the median in those, and then the indicator of the gaps."""
    gaps = np.isnan(data)
    if not gaps.any():
        return [Column(variable, "number", False)]
    present = Value(data).widened().data[~gaps]
    fill = _lower_median(present, None if repeats is None else repeats[~gaps]) if present.size else 0.0
    return [Column(variable, "number", True, fill=fill), Column(variable, "gap", True)]


def _factor_columns(variable: Variable, codes: np.ndarray) -> list[Column]:
    """Return the indicator of each level, and of any gaps. Of just two, the first would add nothing."""
    has_gaps = bool(codes.min() < 0)
    columns = [Column(variable, "level", has_gaps, level, code=code) for code, level in enumerate(variable.levels)]
    if has_gaps:
        columns.append(Column(variable, "gap", True))
    return columns[1:] if len(columns) == 2 else columns


def _check_size(model_frame: ModelFrame) -> None:
    """The search holds an indicator for every level of every factor, so refuse too many before building any."""
    block_columns(model_frame.design.blocks)
    factors = [variable for variable in model_frame.design.variables.values() if variable.kind == "factor"]
    if (cells := model_frame.counts.used * sum(len(factor.levels) for factor in factors)) > MAX_INDICATOR_CELLS:
        widest = max(factors, key=lambda factor: len(factor.levels))
        raise DataError(
            f"rows times levels comes to {cells:,}, and the limit for mars is {MAX_INDICATOR_CELLS:,}. "
            f"{widest.node.text} has {len(widest.levels):,} levels: merge the rare ones, or search on fewer rows."
        )


def find_candidate(name: str, nodes: Sequence[Node], argument: str) -> int:
    """Return the position of the variable that ``name`` means, as a column's name or as in the formula."""
    spellings = {node.value if node.kind == "name" else node.text: number for number, node in enumerate(nodes)}
    if name in spellings:
        return spellings[name]
    if (node := parse_expression(name)) in nodes:
        return nodes.index(node)
    hint = suggestion(name, spellings) or f" They are {listing(spellings)}."
    raise FormulaError(f"{argument} names {name!r}, which is not among the formula's variables.{hint}")


def _allowed_pairs(interactions: Sequence[Any], nodes: Sequence[Node]) -> np.ndarray:
    """A lone variable may interact with any other; a group, "a:b" or ("a", "b"), with one another."""
    allowed, plain = np.zeros((len(nodes),) * 2, bool), {node.value for node in nodes if node.kind == "name"}
    for entry in interactions:
        if isinstance(entry, str):
            parsed = None if entry in plain else parse_expression(entry)
            crossed = parsed is not None and parsed.kind == "chain" and parsed.joints[0] in ":*"
            entry = [arg.text for arg in parsed.args] if parsed and crossed else [entry]
        group = [find_candidate(name, nodes, "interactions") for name in entry]
        allowed[np.ix_(group, group) if len(group) > 1 else group] = True
    return allowed | allowed.T
