"""The response of a generalised linear model: whether it suits the family."""

from collections.abc import Callable
from operator import add
from typing import NamedTuple

import numpy as np

from regformula.data.rows import SelectedRows
from regformula.design.chunks import Chunk
from regformula.design.model_frame import ModelFrame, reduce_selections
from regformula.errors import DataError, counted
from regformula.fitting.cross_products import check_magnitude
from regformula.numerics.families import Family, Support


class _Rule(NamedTuple):
    broken: Callable[[np.ndarray, np.ndarray | float], np.ndarray]  # of the response and the trials
    fault: str
    remedy: str  # {y} is the response


def _fractional(count: np.ndarray, tolerance: np.ndarray | float) -> np.ndarray:
    return np.abs(count - np.round(count)) > tolerance


_NOT_NEGATIVE = _Rule(
    lambda y, trials: y < 0,
    "is negative",
    "If that marks a missing value, make it NaN; otherwise use ols, as no mean of this family is negative.",
)
_SHARE = _Rule(
    lambda y, trials: (y < 0) | (y > 1),
    "lies outside 0 to 1",
    "For two outcomes, name the success, as in ({y} == 2); for counts of successes, write cbind({y}, failures); "
    "for percentages, divide by 100.",
)
_RULES: dict[Support, tuple[_Rule, ...]] = {
    "real": (),
    "positive": (
        _NOT_NEGATIVE,
        _Rule(
            lambda y, trials: y == 0,
            "is zero",
            'Use family="tweedie", which allows zeros, or leave those rows out with subset="{y} > 0".',
        ),
    ),
    "not negative": (_NOT_NEGATIVE,),
    "count": (
        _NOT_NEGATIVE,
        _Rule(
            lambda y, trials: _fractional(y, 1e-7),
            "is no whole number",
            'For a rate, model the count and add offset(log(exposure)); for an amount, use family="quasipoisson".',
        ),
    ),
    "share": (_SHARE,),
    "successes": (
        _SHARE,
        _Rule(  # a share may have been rounded to two decimals
            lambda y, trials: (y > 0) & (y < 1) & _fractional(y * trials, np.maximum(0.005 * trials, 1e-7)),
            "is no whole number of successes",
            'Give the trials behind each share as weights=, or if there are none use family="quasibinomial".',
        ),
    ),
}


def _broken(rule: _Rule, chunk: Chunk) -> np.ndarray:
    trials = next((given for given in (chunk.trials, chunk.weights) if given is not None), 1.0)
    return rule.broken(chunk.observed, trials)


def check_response(model_frame: ModelFrame, family: Family) -> tuple[float, float]:
    """Refuse a response outside the family's range. Return the total weight, and the mean response."""
    rules = _RULES[family.support]

    def sums(chunk: Chunk) -> np.ndarray:
        weights = chunk.row_weights
        faults = [np.count_nonzero(_broken(rule, chunk)) for rule in rules]
        return np.array([weights.sum(), (weights * chunk.observed).sum(), *faults])

    weight, total, *faults = model_frame.reduce(sums, add, 16).tolist()
    for rule, count in zip(rules, faults, strict=True):
        if count:
            raise _refusal(model_frame, family, rule, int(count))
    check_magnitude(np.array(total / weight))
    return weight, total / weight


def _refusal(model_frame: ModelFrame, family: Family, rule: _Rule, count: int) -> DataError:
    chunker, response = model_frame.chunker, model_frame.design.formula.response

    def example(selections: list[SelectedRows]) -> str:
        (rows,) = selections
        broken = chunker.gather(rows, lambda chunk: _broken(rule, chunk), 1, 16)[0]
        positions = np.arange(rows.total)[rows.positions][broken > 0]
        return rows.describe(response, int(positions[0])) if positions.size else ""

    where = reduce_selections([model_frame], example, lambda first, second: first or second)
    remedy = rule.remedy.format(y=response.text)
    if model_frame.selector.expressions.failures is not None:
        remedy = 'Give whole numbers of successes and failures, or use family="quasibinomial".'
    return DataError(
        f"the response {response.text} {rule.fault} on {counted(count, 'row')}, such as {where}, "
        f"which the {family.name} family cannot have. {remedy}"
    )
