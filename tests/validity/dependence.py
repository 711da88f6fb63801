"""Errors that are related within clusters or over time."""

import numpy as np
import pandas as pd
from scipy import signal

import regformula as rf
from validity.designs import number
from validity.study import LEVEL, Study, any_rejected

CLUSTER_DESIGNS = ("balanced", "unbalanced", "weighted", "skewed", "few clusters")


def clustered_data(random, design, fault):
    """Fifty clusters, or ten, of about ten rows. Half of the variance of each column lies between clusters."""
    count = 10 if design == "few clusters" else 50
    sizes = random.integers(2, 19, count) if design == "unbalanced" else np.full(count, 10)
    unit = np.repeat(np.arange(count), sizes)

    def column(kind):
        return (number(random, kind, count)[unit] + number(random, kind, unit.size)) / np.sqrt(2)

    data = pd.DataFrame({"unit": unit, "x": column(design), "z": column(design), "v": column(design)})
    data["time"] = data.groupby("unit").cumcount()
    data["treated"] = 1.0 * (unit % 2) * (data["time"] >= sizes[unit] // 2)
    data["w"] = random.uniform(0.5, 3, unit.size) if design == "weighted" else 1.0
    data["y"] = 0.5 * data["x"] + fault * (0.5 * data["z"].clip(-2, 3) + data["treated"]) + column("normal")
    return data


def clusters(random, design, fault):
    data = clustered_data(random, design, fault)
    options = {"cluster": "unit", "weights": "w" if design == "weighted" else None}
    fit, binary = rf.ols("y ~ x + z + v", data, **options), rf.logit("(y > 0) ~ x + z", data, **options)
    absorbed = rf.ols("y ~ x + z + treated | unit + time", data, **options)
    return {
        "a coefficient": fit.pvalues["z"] < LEVEL,
        "a joint test of two": fit.f_test("z, v").pvalue < LEVEL,
        "with absorbed effects": absorbed.pvalues["treated"] < LEVEL,
        "a logit's coefficient": binary.pvalues["z"] < LEVEL,
    }


def two_ways(random, design, fault):
    unit, time = np.divmod(np.arange(1600), 40)

    def column(kind):
        return number(random, kind, 40)[unit] + number(random, kind, 40)[time] + number(random, kind, 1600)

    data = pd.DataFrame({"unit": unit, "time": time, "z": column(design)})
    fit = rf.ols("y ~ z", data.assign(y=fault * 0.3 * data["z"] + column("normal")), cluster="unit + time")
    return {"a coefficient": fit.pvalues["z"] < LEVEL}


def lone_cluster(random, design, fault):
    """Under the null one unit is treated, which no clustered test can judge. Under the fault, half of them are."""
    data = clustered_data(random, design, fault)
    if not fault:
        data["treated"] *= data["unit"] == 1
    options = {"cluster": "unit", "weights": "w" if design == "weighted" else None}
    dummies = rf.ols("y ~ x + factor(treated)", data, **options)
    return {
        "one treated unit": rf.ols("y ~ x + treated | unit + time", data, **options).pvalues["treated"] < LEVEL,
        "its pair of means": any_rejected(dummies.means("treated").pairs()),
    }


def autoregressive(random, design, shape):
    """Return series along the last axis whose neighbours have a correlation of 0.5."""
    shocks = number(random, design, int(np.prod(shape))).reshape(shape)
    return signal.lfilter([np.sqrt(0.75)], [1, -0.5], shocks)


def serial(random, design, fault):
    z, errors = autoregressive(random, design, 300), autoregressive(random, "normal", 300)
    series = rf.ols("y ~ z", {"z": z, "y": fault * 0.4 * z + errors}, cov_type="HAC")
    z, errors = (autoregressive(random, kind, (8, 100)) + autoregressive(random, kind, 100) for kind in (design, ""))
    unit, time = np.indices(z.shape).reshape(2, -1)
    data = {"unit": unit, "time": time, "z": z.ravel(), "y": (fault * 0.3 * z + errors).ravel()}
    panel = rf.ols("y ~ z | unit", data, time="time")
    return {"Newey-West": series.pvalues["z"] < LEVEL, "Driscoll-Kraay": panel.pvalues["z"] < LEVEL}


# A sandwich is too small where few clusters or times carry an estimate. These are the sizes that it must stay under.
LIBERAL_CLUSTERS = {
    ("a coefficient", "skewed"): 0.10,
    ("a coefficient", "few clusters"): 0.11,
    ("a joint test of two", "unbalanced"): 0.10,
    ("a joint test of two", "skewed"): 0.12,
    ("a joint test of two", "few clusters"): 0.17,
}
LIBERAL_TWO_WAYS = {("a coefficient", "balanced"): 0.09, ("a coefficient", "skewed"): 0.10}
LIBERAL_SERIAL = {
    ("Newey-West", "skewed"): 0.10,
    ("Driscoll-Kraay", "balanced"): 0.11,
    ("Driscoll-Kraay", "skewed"): 0.12,
}
STUDIES = [
    Study("clusters", CLUSTER_DESIGNS, clusters, liberal=LIBERAL_CLUSTERS),
    Study("two-way clusters", ("balanced", "skewed"), two_ways, liberal=LIBERAL_TWO_WAYS),
    Study("a lone cluster", ("balanced", "unbalanced", "weighted"), lone_cluster),
    Study("serial correlation", ("balanced", "skewed"), serial, liberal=LIBERAL_SERIAL),
]
