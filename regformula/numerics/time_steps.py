"""How long a lag is: times counted in the steps of their own series, so that a gap keeps its length."""

from typing import NamedTuple

import numpy as np

_SPARSEST = 10  # steps in the typical gap, beyond which the times are not a series with gaps but irregular
_JITTER = 0.05  # of a step, by which a time may miss its place
_SHORTEST_MONTH = 25  # days between, say, the last trading days of two months
_WEEKS_SEEN = 14  # days, after which the absence of weekends is no accident
_UNITS = {"day": 1, "hour": 24, "minute": 1440, "second": 86400}  # in a day
_PERIODS = {"half-year": 2, "quarter": 4, "month": 12}  # in a year
_PERIOD_SPELLINGS = ((1, 2), (1, 1), (10, 1), (100, 2))  # what makes the number whole, and the period's digits
_FIRST_YEAR, _LAST_YEAR = 1500, 2200


class Steps(NamedTuple):
    counts: np.ndarray  # from the first time to each
    size: float
    unit: str = ""

    @property
    def name(self) -> str:
        return f"{self.size:.4g} {self.unit}{'s' * (f'{self.size:.4g}' != '1')}" if self.unit else f"{self.size:.4g}"


def number_steps(times: np.ndarray) -> Steps:
    """Count distinct, ascending numbers. Those that all spell periods of a year, or dates, are taken as such."""
    if (periods := _spelt_periods(times)) is not None:
        return periods
    days = _spelt_dates(times)
    return _steps(times) if days is None else date_steps(days, days)


def date_steps(instants: np.ndarray, clock: np.ndarray) -> Steps:
    """Count distinct, ascending times in days since 1970, given too as their own ``clock`` shows them."""
    days = np.floor(clock + 1e-9)
    if np.ptp(clock - days) > 1e-6 or not np.diff(days).all():
        counts, size, _ = _steps(instants)
        unit = next((unit for unit, per_day in _UNITS.items() if size * per_day > 0.999), "second")
        return Steps(counts, size * _UNITS[unit], unit)
    dates, gaps = days.astype("datetime64[D]"), np.diff(days)
    if gaps.min() >= _SHORTEST_MONTH and (gaps % gaps.min()).any():
        months = dates.astype("datetime64[M]").astype(float)
        if np.diff(months).all():
            return _steps(months, "month")
    if gaps.min() == 1 and np.ptp(days) >= _WEEKS_SEEN and np.is_busday(dates).all():
        return _steps(np.busday_count(dates[0], dates).astype(float), "weekday")
    return _steps(days, "day")


def _steps(times: np.ndarray, unit: str = "") -> Steps:
    """Use the step of a grid on which all times lie; if there is none, the typical gap."""
    gaps = np.diff(times)
    if gaps.min() == gaps.max():
        return Steps(np.arange(float(times.size)), float(gaps[0]), unit)
    typical = float(np.median(gaps))
    whole = gaps.max() < 2**62 and (gaps == np.floor(gaps)).all()
    size = float(np.gcd.reduce(gaps.astype(np.int64)) if whole else gaps.min())
    multiples = np.round(gaps / size)
    if typical <= _SPARSEST * size and np.abs(gaps / size - multiples).max() <= _JITTER:
        counts = np.append(0, np.cumsum(multiples))
        return Steps(counts, float(np.ptp(times) / counts[-1]), unit)
    return Steps((times - times[0]) / typical, typical, unit)


def _spelt_periods(numbers: np.ndarray) -> Steps | None:
    """Count numbers that are a year and then its half, quarter, month or week: 197004, 19704, 1970.4 or 1970.04.

    The periods are the longest that the highest number allows, so 197004 is a quarter if 197005 never occurs.
    """
    for scale, places in _PERIOD_SPELLINGS:
        scaled = numbers * scale
        if not (np.abs(scaled - np.round(scaled)) < 1e-6).all():
            continue
        year, period = np.divmod(np.round(scaled), 10**places)
        if not (_FIRST_YEAR <= year[0] < year[-1] <= _LAST_YEAR and period.min() >= 1):
            continue
        for unit, per_year in _PERIODS.items():
            if period.max() <= per_year < 10**places:
                return _steps(year * per_year + period, unit)
        if places == 2 and period.max() <= 53:
            return _steps(_first_weeks(year) + period, "week")
    return None


def _first_weeks(years: np.ndarray) -> np.ndarray:
    """Number the first week of each year, which by ISO 8601 is the one that holds 4 January."""
    days = (years - 1970).astype(np.int64).astype("datetime64[Y]").astype("datetime64[D]").astype(float) + 3
    return (days + 3) // 7  # day 0 was a Thursday


def _spelt_dates(numbers: np.ndarray) -> np.ndarray | None:
    """Return YYYYMMDD as days since 1970, or None if some number is not such a date."""
    if not (numbers[0] >= 1500_01_01 and numbers[-1] <= 2200_12_31 and (numbers == np.floor(numbers)).all()):
        return None
    year, month, day = (part.astype(np.int64) for part in (numbers // 10_000, numbers // 100 % 100, numbers % 100))
    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + day - 1
    valid = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return dates.astype(float) if valid.all() else None
