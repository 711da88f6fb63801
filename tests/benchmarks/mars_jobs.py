"""The benchmark's jobs for MARS. The searches differ, so their answers need only be close."""

from functools import partial

import numpy as np
import pandas as pd
import pyearth
import pymars
from jobs import OZONE, US, Job, terms
from scipy.special import expit

import regformula as rf


def friedman(n, p, weighted=False):
    """Friedman's first problem."""
    rng = np.random.default_rng(n + p)
    x = rng.uniform(size=(p, n))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + rng.normal(size=n)
    weights = {"w": rng.uniform(0.5, 2, n)} if weighted else {}
    return pd.DataFrame({f"x{i}": column for i, column in enumerate(x)} | {"y": y} | weights)


def outcomes(n, p):
    """Zeros and ones whose log odds follow Friedman's first problem."""
    data = friedman(n, p)
    return data.assign(y=(np.random.default_rng(0).random(n) < expit((data["y"] - 14) / 3)).astype(float))


def mars_job(data, degree, formula="y ~ .", weights=None, monotone=None, **python_peers):
    """Fit, and answer with R²."""
    r = f"earth({formula}, d, degree = {degree}{f', weights = d${weights}' * bool(weights)})$rsq"
    python = {US: lambda d: rf.mars(formula, d, degree=degree, weights=weights, monotone=monotone).rsquared}
    return Job(data, python | python_peers, {"earth": r}, 0.04)


def on_ozone(estimator):
    """A peer that takes arrays, at degree 2."""

    def way(d):
        X, y = d.drop(columns="O3").to_numpy(float), d["O3"].to_numpy(float)
        return estimator(max_degree=2).fit(X, y).score(X, y)

    return way


def binary_job(data, degree):
    """Fit, format the summary, and answer with the deviance."""

    def ours(d):
        fit = rf.mars("y ~ .", d, family="binomial", degree=degree)
        return str(fit) and fit.deviance

    fit = f"earth(y ~ ., d, degree = {degree}, glm = list(family = binomial))"
    r = f"{{ m <- {fit}; capture.output(print(summary(m))); deviance(m$glm.list[[1]]) }}"
    return Job(data, {US: ours}, {"earth": r}, 0.04)


RISING = dict.fromkeys(["x3", "x4"], "increasing")  # earth has no such control, and fits freely
PYTHON_PEERS = {"py-earth2": on_ozone(pyearth.Earth), "mars-earth": on_ozone(pymars.Earth)}

JOBS = {
    "mars, ozone, degree 2": mars_job(OZONE, 2, "O3 ~ .", **PYTHON_PEERS),
    "mars, 400 x 10, degree 1": mars_job(partial(friedman, 400, 10), 1),
    "mars, 400 x 10, degree 2": mars_job(partial(friedman, 400, 10), 2),
    "mars, 1e4 x 10, degree 2": mars_job(partial(friedman, 10**4, 10), 2),
    "mars, 1e5 x 10, degree 1": mars_job(partial(friedman, 10**5, 10), 1),
    "mars, 1e5 x 10, degree 2": mars_job(partial(friedman, 10**5, 10), 2),
    "mars, weighted, 2,000 x 10, degree 2": mars_job(partial(friedman, 2000, 10, True), 2, f"y ~ {terms(10)}", "w"),
    "mars, 5,000 x 100, degree 2": mars_job(partial(friedman, 5000, 100), 2),
    "mars, 1e6 x 10, degree 1": mars_job(partial(friedman, 10**6, 10), 1),
    "mars, monotone in 2, 400 x 10, degree 2": mars_job(partial(friedman, 400, 10), 2, monotone=RISING),
    "mars, monotone in 2, 1e5 x 10, degree 2": mars_job(partial(friedman, 10**5, 10), 2, monotone=RISING),
    "mars, binary, 1e5 x 10, degree 1": binary_job(partial(outcomes, 10**5, 10), 1),
    "mars, binary, 1e5 x 10, degree 2": binary_job(partial(outcomes, 10**5, 10), 2),
}
