"""MARS on a Dask frame: a seeded sample is searched, and the terms are fitted on all rows."""

import dask.dataframe as dd
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import special

import regformula as rf
from regformula.fitting import mars_sample

ROWS, SAMPLE = 60_000, 3000


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(mars_sample, "MOST_ROWS", SAMPLE)


@pytest.fixture(scope="module")
def table():
    """Twelve rows have the level "rare", and ten a gap. The rows are sorted, so no partition is typical."""
    rng = np.random.default_rng(0)
    x, z = np.sort(rng.uniform(0, 10, ROWS)), rng.normal(size=ROWS)
    g = rng.choice(["a", "b"], ROWS, p=[0.9, 0.1]).astype(object)
    g[rng.choice(ROWS, 12, replace=False)] = "rare"
    y = np.maximum(x - 4, 0) + z + (g == "b") + 50 * (g == "rare") + rng.normal(size=ROWS)
    z[rng.choice(ROWS, 10, replace=False)] = np.nan
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g})


def test_a_frame_that_fits_in_the_sample_gives_the_fit_in_memory(table):
    few = table[::30].assign(g=lambda data: data["g"].astype("category"))
    options = {"degree": 2, "subset": "x > 0.1 * mean(x)", "weights": "1 + x"}
    whole, parted = (rf.mars("y ~ scale(x) + z + g", data, **options) for data in (few, dd.from_pandas(few, 3)))
    assert str(parted) == str(whole)
    pd.testing.assert_frame_equal(parted.importance(), whole.importance())


def test_the_sample_finds_what_is_rare_and_the_fit_is_of_all_rows(table):
    frame = dd.from_pandas(table, 4)
    fit = rf.mars("y ~ .", frame)
    assert fit.nobs == ROWS and "searched on a sample of 3," in str(fit)
    pd.testing.assert_series_equal(fit.params, rf.ols(fit.formula, table).params, rtol=1e-8)
    assert fit.rsquared > rf.mars("y ~ .", table).rsquared - 0.002
    assert fit.predict({"x": [0], "z": [0], "g": ["rare"]}).item() == pytest.approx(50, abs=2)
    assert fit.bounds[1] > table["y"].max()
    assert fit.summary()["rows"].tolist() == (fit.basis(table) != 0).sum().tolist()
    np.testing.assert_allclose(fit.predict(frame).compute(), fit.predict(table))
    assert rf.mars("y ~ .", frame).formula == fit.formula != rf.mars("y ~ .", frame, seed=1).formula


def test_a_new_level_is_the_average_of_all_rows_and_not_of_those_searched(table):
    fit = rf.mars("y ~ x + g", dd.from_pandas(table, 4))
    with pytest.warns(UserWarning, match="g"):
        new = fit.predict({"x": [5], "g": ["other"]}).item()
    assert new == pytest.approx(fit.predict(table.assign(x=5)).mean(), abs=0.05)


@pytest.mark.parametrize("family", ["binomial", "poisson", "tweedie"])
def test_a_rare_outcome_is_searched_in_full(family, table):
    """A plain sample would hold about ten events."""
    rng = np.random.default_rng(1)
    events = rng.random(ROWS) < special.expit(-6.3 + 0.7 * table["z"].fillna(0) + 0.1 * table["x"])
    fit = rf.mars("y ~ x + z", dd.from_pandas(table.assign(y=1.0 * events), 4), family=family)
    assert 150 < events.sum() < 300
    assert fit.importance().index[0] == "z"
    assert fit.predict(table).mean() == pytest.approx(events.mean(), rel=0.02)


def test_it_is_monotone_and_explains_draws_and_saves_itself(table, tmp_path):
    matplotlib.use("agg")
    fit = rf.mars("y ~ .", dd.from_pandas(table, 4), monotone={"z": "decreasing"})
    assert "coalesce(z" not in fit.formula
    assert fit.importance().index[0] == "x" and 0.5 < fit.cv_rsquared < 0.8
    band = fit.predict(table, interval="prediction")
    assert table["y"].between(band["lower"], band["upper"]).mean() == pytest.approx(0.95, abs=0.015)
    for figure in (fit.plot(), fit.plot_effects(), fit.plot("lift"), fit.plot_surface("x", "g")):
        assert figure.axes
        matplotlib.pyplot.close(figure)
    fit.save(tmp_path / "model.json")
    assert str(rf.load(tmp_path / "model.json")) == str(fit)
