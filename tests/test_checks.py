"""The verdicts and figures of ``check()`` and ``plot()``, on cases that a simpler test gets wrong."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regformula as rf


def test_a_spread_that_grows_with_the_fit_is_found_among_many_columns():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(120, 15))).add_prefix("x")
    mean = data.sum(axis=1) / 15**0.5
    found = rf.ols("y ~ .", data.assign(y=5 * mean + np.exp(0.3 * mean) * rng.normal(size=120))).check().to_frame()
    assert found["p_value"]["constant variance"] > 0.05 > 0.025 > found["p_value"]["variance by fit"]
    assert found["finding"]["constant variance"].startswith("The spread is unequal")


@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ x + factor(g)"])
def test_small_groups_are_not_taken_for_unequal_spread(formula):
    rng, alarms = np.random.default_rng(0), []
    for _ in range(40):
        sizes = rng.integers(2, 16, 300)
        g = np.repeat(np.arange(300), sizes)
        data = {"g": g, "x": np.log(sizes[g]) + 0.2 * rng.normal(size=g.size), "y": rng.normal(size=g.size)}
        alarms.append("is unequal" in rf.ols(formula, data).check()["finding"]["constant variance"])
    assert sum(alarms) <= 8  # of which a sound test has two on average, and more than eight once in 8,000


def test_a_factorial_with_two_replicates_is_not_always_unequal():
    cells = pd.MultiIndex.from_product([list("ab")] * 4, names=list("abcd")).to_frame(index=False)
    fit = rf.ols("y ~ a*b*c", cells.assign(y=np.random.default_rng(0).normal(size=16)))
    assert fit.check()["p_value"]["constant variance"] > 0.05


def test_one_large_count_does_not_hide_overdispersion():
    data = {"y": [0, 0, 1, 9, 0, 14, 2, 0, 7, 1, 0, 22, 3, 0, 11, 1000], "g": ["a"] * 15 + ["b"]}
    found = rf.poisson("y ~ g", data).check().loc["overdispersion"]
    assert found["statistic"] > 9 and found["p_value"] < 1e-6


@pytest.mark.parametrize(
    ("name", "formula", "family"),
    [("birthwt", "low ~ lwt + ptl + ht", "binomial"), ("quine", "Days ~ Eth + Age", "negative_binomial")],
)
def test_the_named_row_is_left_out_and_the_model_fitted_again(name, formula, family):
    data = rf.datasets.load(name).reset_index(drop=True)
    finding = rf.glm(formula, data, family).check()["finding"]["unusual rows"]
    row, label, moved = re.search(r"row (\d+)\. Without it (\S+) moves from \S+ to (\S+),", finding).groups()
    assert float(moved) == pytest.approx(rf.glm(formula, data.drop(int(row)), family).params[label], rel=5e-3)


def test_a_row_that_alone_prevents_separation_is_said_to():
    data = {"x": np.arange(12.0), "y": [0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0]}
    assert "row 11. Without it the outcomes are separated" in rf.logit("y ~ x", data).check()["finding"]["unusual rows"]


@pytest.fixture
def figures():
    matplotlib.use("agg")
    yield
    matplotlib.pyplot.close("all")


def test_the_quantile_plot_shows_overdispersion(figures):
    rng = np.random.default_rng(0)
    y = rng.negative_binomial(2, 2 / 302, 60)
    fit = rf.poisson("y ~ x", {"y": y, "x": rng.normal(size=60)})
    panel = fit.plot("qq").axes[0]
    line, points = (
        panel.lines[0].get_xydata(),
        np.concatenate([each.get_xydata() for each in panel.lines[1:]] or [panel.collections[0].get_offsets()]),
    )
    np.testing.assert_array_equal(line[:, 0], line[:, 1])
    assert points[:, 1].max() == pytest.approx(fit.resid_deviance.max(), rel=0.01) and points[:, 1].max() > 20
    worst = fit.resid_deviance.idxmin()
    exact = stats.norm.ppf(stats.poisson.cdf(y[worst], fit.fittedvalues[worst]))
    assert points[:, 1].min() == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize("which", ["qq", "order"])
def test_binary_rows_are_named_for_their_misfit_and_not_for_their_noise(which, figures):
    fit = rf.logit("low ~ lwt + smoke + ht", rf.datasets.load("birthwt"))
    named = {int(text.get_text()) for text in fit.plot(which).findobj(lambda artist: artist.get_gid() == "row name")}
    assert named == set(fit.influence()["std_resid"].abs().nlargest(len(named)).index) and named
