"""The root of a function of one variable, where only the side on which it lies is known."""

from collections.abc import Callable

import numpy as np

_SHORT_STRIDES, _MOST_STRIDES = 4, 40


def root_beyond(
    function: Callable[[float], float], start: float, value: float, stride: float, level: float = 0.0
) -> float:
    """Walk from ``start``, where the function has ``value``, in growing strides until its sign changes, then close in.

    If it never does, or a long stride changes the function by less than ``level``, the answer is infinite.
    """
    from scipy.optimize import brentq  # slow to import

    known, tolerance = {start: value}, 1e-11 * abs(stride)

    def remembered(x: float) -> float:
        if x not in known:
            known[x] = function(x)
        return known[x]

    for count in range(_MOST_STRIDES):
        if not value:
            return start
        if (remembered(start + stride) > 0) != (value > 0):
            return float(brentq(remembered, start, start + stride, xtol=tolerance, rtol=1e-13))
        if count >= _SHORT_STRIDES and abs(known[start + stride] - value) < level:
            break
        start, value, stride = start + stride, known[start + stride], 2 * stride
    return float(np.copysign(np.inf, stride))
