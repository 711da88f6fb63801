"""How a number is written, and how ``digits`` changes that for each kind of number."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral

DIGITS = 4
_LEAST_P = 2e-16
STAR_LEVELS = (0.05, 0.01, 0.001)

Form = Callable[[float, int | None], str]  # writes a value to the user's digits, or to its own if there are none


def check_digits(digits: object) -> None:
    """Refuse a number of significant digits that a float cannot have."""
    if isinstance(digits, bool) or not isinstance(digits, Integral) or not 1 <= int(digits) <= 17:
        raise ValueError(f"digits must be a whole number from 1 to 17, not {digits!r}.")


def number(value: float, digits: int | None = None) -> str:
    """Format a number to its significant digits, with an exponent only where a reader would count zeros."""
    if value == 0 or not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value + 0:g}"
    digits = digits or DIGITS
    text = f"{value:#.{digits}g}"
    if "e" not in text:
        return f"{value:.6f}" if digits == DIGITS and abs(value) < 1e-3 else text.rstrip(".")
    mantissa, _, exponent = text.partition("e")
    if 0 < int(exponent) < 2 * max(digits, DIGITS) - 1:
        return f"{value:.0f}"
    return f"{mantissa.rstrip('.')}e{exponent}"


def decimals(value: float, places: int) -> str:
    """Format a test statistic or a criterion to fixed places."""
    return f"{value:z.{places}f}" if abs(value) < 1e9 else number(value)


def p_value(p: float, digits: int | None = None) -> str:
    """Format a p-value to three places, or with an exponent below that. More than four digits add to both."""
    extra = digits - DIGITS if digits and digits > DIGITS else 0
    if p >= 0.001:
        return f"{p:.{3 + extra}f}"
    return "NaN" if math.isnan(p) else f"<{_LEAST_P:g}" if p < _LEAST_P else f"{p:.{1 + extra}e}"


def stated_test(name: str, statistic: float, p: float, digits: int | None) -> str:
    """Return a test as running text has it, such as "F(2, 29) = 69.21, p = 9.1e-12"."""
    relation = f"< {_LEAST_P:g}" if p < _LEAST_P else f"= {p_value(p, digits)}"
    return f"{name} = {number(statistic, digits)}, p {relation}"


def stars(p: float) -> str:
    return "***" if p < 0.001 else "**" if p < 0.01 else "*" if p < 0.05 else "." if p < 0.1 else ""


def star_legend(levels: Sequence[float]) -> str:
    """Say what each number of stars means, given the levels from the laxest to the strictest."""
    return ", ".join(f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, 1)) + "."


def confidence_level(alpha: float) -> str:
    return f"{100 - 100 * alpha:g}%"


def whole(value: float, digits: int | None = None) -> str:
    """Format a count. Degrees of freedom that were estimated keep one place."""
    return f"{value:.0f}" if value % 1 == 0 else f"{value:.1f}"


def share(value: float, digits: int | None = None) -> str:
    """Format R² and its kind, whose digits are all decimal places."""
    return decimals(value, digits or DIGITS)


def fixed(places: int) -> Form:
    """Return the form of a statistic that is read to fixed places. More than four digits add to them."""
    return partial(_to_places, places)


def _to_places(places: int, value: float, digits: int | None) -> str:
    return decimals(value, places + digits - DIGITS if digits and digits > DIGITS else places)


criterion = fixed(1)  # AIC, a deviance or a log-likelihood, beside a model


def sum_of_squares(value: float, digits: int | None = None) -> str:
    """Format a sum that is compared with its neighbours, and so has a fifth digit."""
    return number(value, digits or DIGITS + 1)


def held_within(low: float, high: float, digits: int) -> str:
    """Return the words for bounds, of which either may be infinite."""
    if low == -math.inf:
        return "not held" if high == math.inf else f"held at or below {number(high, digits)}"
    if high == math.inf:
        return f"held at or above {number(low, digits)}"
    return f"held between {number(low, digits)} and {number(high, digits)}"
