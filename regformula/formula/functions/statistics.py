"""Functions of a whole column. Each is learnt once, so a prediction uses the fit's mean and not the new rows' own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from regformula.formula.call import Call, constants, fixed, numbers, scalar, whole
from regformula.formula.value import Unsuitable, Value
from regformula.numerics.quantiles import quantiles_of


def moments(call: Call, x: np.ndarray) -> list[float]:
    """Return the count, mean and centred sum of squares of the fitted column's finite values."""

    def compute() -> list[float]:
        known, repeats = call.sample(x)
        if not known.size:
            return [0, 0.0, 0.0]
        if repeats is None:
            mean = float(known.mean())
            return [known.size, mean, float(np.square(known - mean).sum())]
        mean = float(np.average(known, weights=repeats))
        return [int(repeats.sum()), mean, float(np.square(known - mean) @ repeats)]

    return call.learn("moments", compute, _merge_moments)


def _merge_moments(a: list[float], b: list[float]) -> list[float]:
    count, gap = a[0] + b[0], b[1] - a[1]
    share = b[0] / max(count, 1)
    return [count, a[1] + gap * share, a[2] + b[2] + gap * gap * a[0] * share]


def limits(call: Call, x: np.ndarray, ends: tuple[int, int] = (0, 1)) -> list[float]:
    """Return the least and the greatest finite value of the fitted column, or those of the two that ``ends`` picks."""

    def picked(values: np.ndarray) -> list[float]:
        return np.array([values.min(), values.max()])[list(ends)].tolist() if values.size else []

    found = call.learn("range", lambda: picked(call.sample(x)[0]), lambda a, b: picked(np.array(a + b)), among=x)
    if not found:
        raise Unsuitable("the column has no finite value.")
    return found


def _extreme(call: Call, x: np.ndarray, end: int) -> float:
    """Return the least (0) or the greatest (1) value. The other is not learnt, so a saved model does not hold it."""
    return limits(call, x, (end, end))[end]


def quantiles(call: Call, x: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return quantiles of the fitted column, by R's default rule."""

    def compute() -> list[float]:
        known, repeats = call.sample(x)
        if not known.size:
            raise Unsuitable("the column has no finite value.")
        return quantiles_of(known, probabilities, repeats).tolist()

    return np.array(call.learn("quantiles", compute, among=x))


def _column(call: Call, x: Value, na_rm: Value | None) -> np.ndarray:
    """Return the numbers to summarise. R's summaries are missing if any value is; NumPy's, on a Series, skip those."""
    data = numbers(x)
    if call.state.mode != "predict":
        if np.isinf(data).any():
            raise Unsuitable("the column has infinite values. Replace them with NaN.")
        if not scalar(na_rm, "na.rm", call.node.value.startswith(("np.", "numpy."))) and np.isnan(data).any():
            raise Unsuitable("the column has missing values, so this is missing too. Add na.rm = TRUE.")
    return data


def variance(call: Call, x: np.ndarray, ddof: int = 1, about: float | None = None) -> float:
    """Return the fitted column's mean square about its mean, or ``about`` another value."""
    count, mean, squares = moments(call, x)
    return (squares + (0 if about is None else count * (mean - about) ** 2)) / max(count - ddof, 1)


SUMMARIES: dict[str, Callable[[Call, np.ndarray], object]] = {
    "mean": lambda call, x: moments(call, x)[1],
    "sum": lambda call, x: np.prod(moments(call, x)[:2]),
    "sd": lambda call, x: variance(call, x) ** 0.5,
    "var": variance,
    "np.std": lambda call, x: variance(call, x, ddof=0) ** 0.5,
    "np.var": partial(variance, ddof=0),
    "min": partial(_extreme, end=0),
    "max": partial(_extreme, end=1),
    "range": limits,
    "median": lambda call, x: quantiles(call, x, np.array([0.5])),
    "IQR": lambda call, x: np.diff(quantiles(call, x, np.array([0.25, 0.75]))),
}


def summary(name: str, call: Call, x: Value, *others: Value, na_rm: Value | None = None) -> Value:
    if others:
        raise Unsuitable("this summarises one column. For the larger or smaller value in each row, use pmax or pmin.")
    dated = x.kind == "date" and name in ("mean", "min", "max", "range", "median")
    found = fixed(SUMMARIES[name](call, _column(call, x, na_rm)))
    return replace(found, kind="date", zone=x.zone) if dated else found


def quantile(call: Call, x: Value, probs: Value | None = None, na_rm: Value | None = None) -> Value:
    probabilities = np.linspace(0, 1, 5) if probs is None else constants(probs, "probs")
    if ((probabilities < 0) | (probabilities > 1)).any():
        raise Unsuitable("probs must lie between 0 and 1.")
    return fixed(quantiles(call, _column(call, x, na_rm), probabilities))


def scaling(call: Call, x: np.ndarray, center: Value | None, scale: Value | None) -> tuple[float, float]:
    """Return the shift and the divisor of R's ``scale``, whose options are each a truth value or a number."""
    shift, divisor = scalar(center, "center", 1), scalar(scale, "scale", 1)
    if center is None or center.kind == "logical":
        shift *= moments(call, x)[1]
    if scale is None or scale.kind == "logical":
        divisor = variance(call, x, about=shift) ** 0.5 if divisor else 1
    return shift, divisor


def scale(call: Call, x: Value, center: Value | None = None, scale: Value | None = None) -> Value:
    shift, divisor = scaling(call, numbers(x), center, scale)
    return _divided(numbers(x) - shift, divisor)


def center(call: Call, x: Value) -> Value:
    return Value(numbers(x) - moments(call, numbers(x))[1])


def standardize(call: Call, x: Value, *, ddof: Value | None = None) -> Value:
    """statsmodels' ``standardize``, which divides by n and not n - 1."""
    data = numbers(x)
    return _divided(data - moments(call, data)[1], variance(call, data, whole(ddof, "ddof", 0, 0, 1)) ** 0.5)


def _divided(x: np.ndarray, divisor: float) -> Value:
    if not divisor:
        raise Unsuitable("a constant column cannot be scaled. Remove the term.")
    return Value(x / divisor)
