"""A fresh copy of each data set, for any test that names it."""

import os
from pathlib import Path

import pandas as pd
import pytest

from regformula import datasets

pytest.register_assert_rewrite("reference")
# The workers of pytest -n inherit this. Each has one core, on which more threads would only wait for one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def _bundled(name):
    return pytest.fixture(name=name)(lambda: datasets.load(name))


airquality = _bundled("airquality")
cars = _bundled("cars")
iris = _bundled("iris")
mtcars = _bundled("mtcars")
ozone = _bundled("ozone")
trees = _bundled("trees")
warpbreaks = _bundled("warpbreaks")


@pytest.fixture
def synthetic():
    """96 rows with numbers, factors, a logical, missing values, a collinear pair and awkward column names."""
    return pd.read_csv(Path(__file__).parent / "reference" / "data.csv")
