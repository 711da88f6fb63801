"""Ranks among the values of the fitted column, so that a new row is ranked against the fit's rows."""

import numpy as np

from regformula.errors import WithheldValue
from regformula.formula.call import Call, numbers, words
from regformula.formula.value import Unsuitable, Value


def rank(call: Call, x: Value, na_last: Value | None = None, ties_method: Value | None = None) -> Value:
    """A missing value stays missing, where R's default would rank it last. A new value falls between two ranks."""
    if na_last is not None and words(na_last, "na.last") != ["keep"]:
        raise Unsuitable('a missing value has no rank here, so na.last can only be "keep".')
    ties = "average" if ties_method is None else "".join(words(ties_method, "ties.method"))
    if ties not in ("average", "min", "max"):
        raise Unsuitable('ties.method must be "average", "min" or "max". The others depend on the order of the rows.')
    data = numbers(x)

    def tally() -> list[list[float]]:
        if np.isinf(data).any():
            raise Unsuitable("the column has infinite values. Replace them with NaN.")
        known, repeats = call.sample(data)
        distinct, places = np.unique(known, return_inverse=True)
        return [distinct.tolist(), np.bincount(places, repeats).astype(int).tolist()]

    values, counts = call.learn("distinct values", tally, among=data)
    distinct = np.array(values, float)  # NaN for a run of values that a saved model withholds
    known = np.append(np.flatnonzero(~np.isnan(distinct)), distinct.size)
    first, after = (np.searchsorted(distinct[known[:-1]], data, side) for side in ("left", "right"))
    beside_withheld = np.diff(known, prepend=-1) > 1
    if (unplaced := (first == after) & beside_withheld[first] & ~np.isnan(data)).any():
        raise WithheldValue(
            f"{call.node.text} cannot place {data[unplaced][0]:g}: its rank depends on rows that were left out of the "
            "fit, whose values a saved model does not hold. Select the rows before fitting, as in data[fit.rows]."
        )
    so_far = np.append(0.0, np.cumsum(counts))
    lowest = so_far[known[first]] + 1
    highest = so_far[known[first] + after - first]
    ranks = {"average": (lowest + highest) / 2, "min": lowest, "max": highest}[ties]
    return Value(np.where(np.isnan(data), np.nan, ranks))
