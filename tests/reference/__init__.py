"""R's answers, and the means to make the same calls here and compare.

Each JSON file in this folder holds cases: a data set, a formula, options, and what R returned. README.md says which
script writes which file.
"""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regformula as rf

FOLDER = Path(__file__).parent
RELATIVE = 1e-8
ROUNDING = 1e-11
OPTIONS = ("weights", "subset", "cov_type", "cluster")


def cases(*names, having="id"):
    """Run a test once for each case of the named files that has the given entry."""
    found = [case for name in names for case in _read(name) if having in case]
    assert found, f"no case in {names} has {having!r}"
    return pytest.mark.parametrize("case", found, ids=[case["id"] for case in found])


@functools.cache
def _read(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))["cases"]


@functools.cache
def _frame(name):
    files = {"synthetic": "data.csv", "panel": "panel.csv"}
    return pd.read_csv(FOLDER / files[name]) if name in files else rf.datasets.load(name)


def data_of(case):
    return _frame(case["data"]).copy()


def fit_of(case, formula=None):
    """Fit the case's model, or another formula with the case's data and options."""
    options = {name: case[name] for name in OPTIONS if name in case}
    return rf.ols(formula or case["formula"], data_of(case), **options)


def numbers(values):
    """Return a float array, with NaN for R's NA."""
    return np.atleast_1d(np.array(values, dtype=float))


def assert_close(actual, expected, scale=0.0, what=""):
    """Agree with R to a relative 1e-8, with NaN in the same places.

    A value that should be zero comes out as rounding error, which has no relative accuracy. Where that can happen,
    ``scale`` gives the quantity's natural size, such as a coefficient's standard error.
    """
    actual, expected = numbers(actual), numbers(expected)
    assert actual.shape == expected.shape, what
    allowed = np.fmax(RELATIVE * np.abs(expected), ROUNDING * numbers(scale))
    agree = (np.abs(actual - expected) <= allowed) | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    assert agree.all(), f"{what} at {np.argwhere(~agree).tolist()}: {actual[~agree]} here, {expected[~agree]} in R"


def assert_same_fit(fit, case):
    """The rows used, and the coefficients in order with their standard errors."""
    assert np.flatnonzero(~np.asarray(fit.rows)).tolist() == case["dropped"]
    assert_close(fit.params, case["params"], scale=case["bse"], what="params")
    assert_close(fit.bse, case["bse"], what="bse")


def assert_same_inference(fit, case):
    """Everything that follows from the coefficients and their covariance."""
    bse = numbers(case["bse"])
    assert_close(fit.params, case["params"], scale=bse, what="params")
    assert_close(fit.bse, bse, what="bse")
    assert_close(fit.tvalues, case["tvalues"], scale=1, what="t")
    assert_close(fit.pvalues, case["pvalues"], what="p")
    assert_close(fit.cov_params(), case["cov"], scale=np.outer(bse, bse), what="covariance")
    assert_close(fit.conf_int()[["lower", "upper"]], case["conf_int"], what="interval")


def squeezed(labels):
    """Return term labels without the spaces and backticks that R's printing adds or removes."""
    return [label.replace(" ", "").replace("`", "") for label in labels]
