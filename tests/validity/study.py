"""A study draws data under the null and under a fault, and counts how often each test raises an alarm."""

import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05
TOLERATED = 0.06  # the size of a test that holds only in large samples
LEAST_POWER = 0.3
CHANCE = 1e-4  # of a sound test failing through the luck of its draws


class Study(NamedTuple):
    """``alarms(random, design, fault)`` draws one data set, and returns True for each test that finds something.

    An alarm is a p-value under 0.05, an interval that misses the null's value, or a verdict of a fault. An ``exact``
    study must not fall short of the level either. ``liberal`` gives, by label and design, the ceiling of a size that
    is known to be too large; the manual lists those.
    """

    name: str
    designs: tuple[str, ...]
    alarms: Callable[[np.random.Generator, str, bool], dict[str, bool]]
    exact: bool = False
    liberal: Mapping[tuple[str, str], float] = {}


class Outcome(NamedTuple):
    study: Study
    design: str
    label: str
    draws: int
    size: float
    power: float

    @property
    def ceiling(self):
        return self.study.liberal.get((self.label, self.design))

    def failure(self):
        """Say what is wrong, if the draws show beyond chance that something is."""
        where, alarms = f"{self.study.name}, {self.label}, {self.design}", round(self.size * self.draws)
        highest = self.ceiling or (LEVEL if self.study.exact else TOLERATED)
        if stats.binom.sf(alarms - 1, self.draws, highest) < CHANCE:
            return f"{where}: a size of {self.size:.1%} is above {highest:.1%}"
        if self.study.exact and stats.binom.cdf(alarms, self.draws, LEVEL) < CHANCE:
            return f"{where}: a size of {self.size:.1%} is below {LEVEL:.1%}"
        faulty = fault_draws(self.draws)
        if stats.binom.cdf(round(self.power * faulty), faulty, LEAST_POWER) < CHANCE:
            return f"{where}: the fault is found in only {self.power:.1%}"
        return None


def fault_draws(draws):
    return max(draws // 10, 30)


def simulate(study, design, draws):
    """Return the outcome of each of a study's tests in one design. The seed depends on their names alone."""
    random = np.random.default_rng(zlib.crc32(f"{study.name} {design}".encode()))

    def shares(fault, count):
        alarms = Counter()
        for _ in range(count):
            alarms.update({label: int(alarm) for label, alarm in study.alarms(random, design, fault).items()})
        return {label: total / count for label, total in alarms.items()}

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        sizes, powers = shares(False, draws), shares(True, fault_draws(draws))
    return [Outcome(study, design, label, draws, size, powers[label]) for label, size in sizes.items()]


def misses(table, value=0.0):
    """Tell whether the first interval of a table, or of a frame, excludes a value."""
    return bool(table["lower"].iloc[0] > value or table["upper"].iloc[0] < value)


def any_rejected(table):
    return bool((table["p_value"] < LEVEL).any())
