"""What the plot of one row's contributions draws. Any warning fails a test."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from figures import assert_legible, caption, drawn
from matplotlib import pyplot as plt
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose

import regformula as rf
from regformula.report.plots.sheet import BLUE, RED

mpl.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def names(figure):
    return [label.get_text() for label in figure.axes[0].get_yticklabels()]


def steps(figure):
    return [label.get_text() for label in figure.axes[0].child_axes[0].get_yticklabels()]


def widths(figure):
    return [bar.get_width() for bar in drawn(figure.axes[0], "contribution")]


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        (lambda data: rf.ols("mpg ~ poly(wt, 2) + log(hp) * factor(am)", data), "response"),
        (lambda data: rf.ols("log(mpg) ~ wt + hp", data), "original"),
        (lambda data: rf.ols("mpg ~ wt | cyl", data), "response"),
        (lambda data: rf.ols("mpg ~ 0 + wt", data), "response"),
        (lambda data: rf.ols("mpg ~ 1", data), "response"),
        (lambda data: rf.glm("am ~ wt + hp", data, "binomial"), "response"),
        (lambda data: rf.glm("carb ~ hp + offset(log(cyl))", data, "poisson"), "response"),
        (lambda data: rf.mars("mpg ~ wt + hp + qsec", data, degree=2), "response"),
    ],
)
def test_bars_lead_from_the_baseline_to_the_prediction_and_a_loaded_model_agrees(mtcars, tmp_path, model, scale):
    fit, row = model(mtcars), mtcars.loc[["Ferrari Dino"]]
    figure, parts = fit.plot_contributions(row), fit.contributions(row).iloc[0]
    changes = sorted(parts.drop(["baseline", "bounds"], errors="ignore"), key=abs, reverse=True)
    assert_allclose(widths(figure), changes)
    starts = [bar.get_x() for bar in drawn(figure.axes[0], "contribution")]
    assert_allclose(starts, np.cumsum([parts["baseline"], *changes])[:-1])
    ends = drawn(figure.axes[0], "ends")[0].get_xdata()
    assert_allclose(ends, [parts["baseline"], fit.predict(row, scale="link").iloc[0]])
    stated = figure.axes[0].get_title().rpartition(": ")[2]
    assert float(stated) == pytest.approx(fit.predict(row, scale=scale).iloc[0], rel=1e-3)
    assert steps(figure)[-1] == stated
    assert_legible(figure)

    fit.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json").plot_contributions(row)
    assert (names(loaded), steps(loaded)) == (names(figure), steps(figure))


def test_bars_are_named_with_the_rows_own_values_as_plain_text():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"cost: $a$": random.uniform(size=40), "g": ["$x^$", "b"] * 20, "y": random.normal(size=40)})
    data = data.assign(day=pd.date_range("2020-01-01", periods=40), n=random.integers(1, 9, 40), ok=data["y"] > 0)
    fit = rf.ols("y ~ `cost: $a$` * g + day + ok + offset(log(n))", data)
    row = {"cost: $a$": 0.25, "g": "$x^$", "day": pd.Timestamp("2020-01-05"), "n": 1234567, "ok": True}
    cost, g = r"cost: \$a\$ = 0.25", r"g = \$x^\$"
    bars = {cost, g, f"{cost}\nwith {g}", "day = 2020-01-05", "ok = True", "n = 1234567 (offset)"}
    for given in (row, pd.Series(row), pl.DataFrame([row])):
        figure = fit.plot_contributions(given)
        assert set(names(figure)) == {"Baseline", *bars, "Prediction"}
    assert_legible(figure)


def test_small_contributions_are_summed_and_counted():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 21))).add_prefix("x")
    fit = rf.ols("x0 ~ .", data)
    figure, parts = fit.plot_contributions(data.iloc[0]), fit.contributions(data[:1]).iloc[0].drop("baseline")
    assert names(figure)[-2] == "9 smaller contributions"
    assert widths(figure)[-1] == pytest.approx(parts[parts.abs().nsmallest(9).index].sum())
    assert_legible(figure)
    small, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
    assert fit.plot_contributions(data.iloc[0], ax) is small
    assert names(small)[-2] == f"{21 - len(widths(small))} smaller contributions"
    assert_legible(small)


def test_a_gap_and_the_bounds_are_named(airquality):
    fit = rf.mars("Temp ~ Ozone + Wind", airquality)
    with pytest.warns(UserWarning, match="held to the model's bounds") as caught:
        figure = fit.plot_contributions({"Ozone": None, "Wind": 900})
    assert names(figure)[1:-1] == ["Wind = 900", "Held to the model's bounds", "Ozone = (missing)"]
    assert len(caught) == 1 and float(steps(figure)[-1]) == pytest.approx(fit.bounds[0], rel=1e-3)


@pytest.mark.parametrize("link", ["log", "inverse"])
def test_red_raises_the_prediction_whichever_way_the_link_runs(mtcars, link):
    fit = rf.glm("mpg ~ wt", mtcars, "gamma", link=link)
    light, heavy = (drawn(fit.plot_contributions({"wt": wt}).axes[0], "contribution")[0] for wt in (2, 5))
    assert (to_hex(light.get_facecolor()), to_hex(heavy.get_facecolor())) == (RED, BLUE)


def test_an_infinite_contribution_is_drawn_short_and_written_out():
    data = {"g": list("aaaabbbbcccc"), "y": [0, 0, 0, 0, 1, 2, 3, 1, 4, 2, 5, 3]}
    figure = rf.poisson("y ~ g", data).plot_contributions({"g": "a"})
    assert steps(figure)[1] == "-inf → 0" and -np.inf < widths(figure)[0] < 0
    assert "An infinite bar is cut short." in caption(figure)


def test_anything_but_one_row_with_a_prediction_is_refused(mtcars):
    fit = rf.ols("mpg ~ wt + hp", mtcars)
    for row, message in [
        (mtcars, "one row, and was given 32"),
        (mtcars[:0], "was given 0"),
        ("Valiant", "not its label"),
        ({"wt": 3, "hp": None}, "no value of hp"),
        ({"wt": 3}, "no column 'hp'"),
    ]:
        with pytest.raises(rf.DataError, match=message):
            fit.plot_contributions(row)
    assert not plt.get_fignums()
