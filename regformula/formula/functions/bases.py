"""Terms of several columns: orthogonal polynomials and splines, with R's knots and R's extrapolation."""

from itertools import product
from math import comb, prod

import numpy as np

from regformula.formula.call import Call, constants, numbers, scalar, whole
from regformula.formula.functions.statistics import limits, moments, quantiles
from regformula.formula.value import Unsuitable, Value, from_matrix

MAX_DEGREE = 25
MAX_BASIS = 1000


def poly(call: Call, *columns: Value, degree: Value | None = None, raw: Value | None = None) -> Value:
    if len(columns) == 2 and not columns[-1].per_row:
        degree, columns = columns[-1], columns[:1]
    if not columns or not all(column.per_row for column in columns):
        raise Unsuitable("write poly(x, 3), poly(x, 3, raw = TRUE) or poly(x, z, degree = 2).")
    top = whole(degree, "degree", 1, 1, MAX_DEGREE)
    if comb(len(columns) + top, top) > MAX_BASIS or (top + 1) ** len(columns) > MAX_BASIS**2:
        raise Unsuitable(f"this has more than the limit of {MAX_BASIS:,} columns.")
    if scalar(raw, "raw", 0):
        bases = [np.stack([numbers(column) ** power for power in range(1, top + 1)]).T for column in columns]
    else:
        bases = [orthogonal(call.about(position), numbers(x), top) for position, x in enumerate(columns)]
    if len(bases) == 1:
        return from_matrix(bases[0])
    powers = exponents(len(bases), top)
    products = [prod(basis[:, k - 1] for basis, k in zip(bases, cell, strict=True) if k) for cell in powers]
    return Value(np.array(products).T, "matrix", tuple(".".join(map(str, cell)) for cell in powers))


def exponents(variables: int, degree: int) -> list[tuple[int, ...]]:
    """Return each variable's power in each column of a polynomial of several, the first varying fastest."""
    return [cell[::-1] for cell in product(range(degree + 1), repeat=variables) if 0 < sum(cell) <= degree]


def orthogonal(call: Call, x: np.ndarray, degree: int) -> np.ndarray:
    """The three-term recurrence is read off the R factor of the powers of x, and such factors merge."""
    count, mean, squares = moments(call, x)
    z = (x - mean) / ((squares / max(count, 1)) ** 0.5 or 1)

    def factor(rows: np.ndarray | list[list[float]]) -> list[list[float]]:
        return np.asarray(np.linalg.qr(rows, mode="r")).tolist() if len(rows) else []

    def powers() -> list[list[float]]:
        known, repeats = call.sample(z)
        rows = np.polynomial.polynomial.polyvander(known, degree)
        return factor(rows if repeats is None else rows * np.sqrt(repeats)[:, None])

    R = np.array(call.learn("powers", powers, lambda first, second: factor(first + second)))
    if len(R) <= degree or (np.abs(np.diag(R)) <= 1e-12 * np.linalg.norm(R, axis=0)).any():
        raise Unsuitable("the degree must be less than the number of distinct values.")
    shifts, norms = np.diff(np.diag(R, 1) / np.diag(R)[:-1], prepend=0), np.abs(np.diag(R))
    monic = np.ones((degree + 1, z.size))
    for k in range(degree):
        monic[k + 1] = (z - shifts[k]) * monic[k]
        if k:
            monic[k + 1] -= norms[k] ** 2 / norms[k - 1] ** 2 * monic[k - 1]
    return (monic[1:] / norms[1:, None]).T


def knot_vector(
    call: Call, x: np.ndarray, df: Value | None, knots: Value | None, boundary: Value | None, least: int, degree: int
) -> np.ndarray:
    """Return the full knot vector. ``least`` is the number of columns with no inner knot."""
    ends = np.array(limits(call, x)) if boundary is None else np.sort(constants(boundary, "Boundary.knots"))
    if ends.size != 2 or not ends[0] < ends[1]:
        raise Unsuitable("a spline needs two different boundary knots, and so a column that varies.")
    if knots is not None:
        inner = np.sort(constants(knots, "knots"))
        if inner.size > MAX_BASIS or not ((ends[0] < inner) & (inner < ends[1])).all():
            raise Unsuitable(f"give at most {MAX_BASIS:,} knots, all strictly between {ends[0]:g} and {ends[1]:g}.")
    elif count := whole(df, "df", least, least, MAX_BASIS) - least:
        inside = np.where((ends[0] <= x) & (x <= ends[1]), x, np.nan)
        inner = quantiles(call, inside, np.linspace(0, 1, count + 2)[1:-1])
        # With many ties a quantile can fall on a boundary. R moves it an eighth of the way to the next knot.
        for end, nearest in zip(ends, (np.min, np.max), strict=True):
            if (inner == end).all():
                raise Unsuitable("every inner knot falls on a boundary. Give knots = c(...) yourself.")
            inner[inner == end] += (nearest(inner[inner != end]) - end) / 8
    else:
        inner = np.empty(0)
    return np.pad(np.concatenate([ends[:1], inner, ends[1:]]), degree, mode="edge")


def bs(
    call: Call,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    boundary_knots: Value | None = None,
    *,
    include_intercept: Value | None = None,
) -> Value:
    from scipy.interpolate import BSpline  # slow to import, and few formulas need it

    order, first = whole(degree, "degree", 3, 1, MAX_DEGREE), not scalar(intercept or include_intercept, "intercept", 0)
    vector = knot_vector(call, numbers(x), df, knots, boundary_knots, order + 1 - first, order)
    return from_matrix(BSpline(vector, np.eye(vector.size - order - 1)[:, int(first) :], order)(numbers(x)))


def ns(
    call: Call,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    boundary_knots: Value | None = None,
) -> Value:
    """Cubic B-splines combined so that the second derivative is zero at both ends, and straight beyond them."""
    from scipy.interpolate import BSpline

    data, first = numbers(x), int(not scalar(intercept, "intercept", 0))
    vector = knot_vector(call, data, df, knots, boundary_knots, 2 - first, 3)
    ends, cubic = vector[[0, -1]], np.eye(vector.size - 4)[:, first:]
    straight_ends = np.linalg.qr(BSpline(vector, cubic, 3)(ends, nu=2).T, mode="complete")[0][:, 2:]
    spline = BSpline(vector, cubic @ straight_ends, 3)
    nearest = np.clip(data, *ends)
    basis, beyond = spline(nearest), np.flatnonzero(np.abs(data - nearest) > 0)
    basis[beyond] += (data - nearest)[beyond, None] * spline(nearest[beyond], nu=1)
    return from_matrix(basis)
