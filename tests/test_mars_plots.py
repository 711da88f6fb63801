"""What the effect plot of a MARS model draws. Any warning fails a test."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from figures import assert_legible, caption, drawn
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

import regformula as rf

mpl.use("Agg")

N = 1200


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def random():
    return np.random.default_rng(2)


def curve(ax):
    return drawn(ax, "fit")[0].get_data()


def ticks(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_a_large_model_shows_its_most_important_columns_without_collisions(random):
    data = pd.DataFrame(random.uniform(0, 50_000, (N, 16))).add_prefix("x")
    products = data["x15"] * (5 * data["x14"] + 4 * data["x13"] + 3 * data["x12"] + 2 * data["x11"]) / 5000
    data["y"] = data @ np.arange(11.0, 27) + products + random.normal(size=N)
    fit = rf.mars("y ~ .", data, degree=2, max_terms=60, linear=list(data.columns[:16]))
    figure = fit.plot_effects()
    panels = [ax for ax in figure.axes if ax.get_xlabel()]
    assert [ax.get_xlabel() for ax in panels[:9]] == list(fit.importance().index[:9])
    assert [{ax.get_xlabel(), ax.get_ylabel()} - {"x15"} for ax in panels[9:]] == [{"x14"}, {"x13"}, {"x12"}]
    assert f"Not drawn, unless named: {fit.importance().index[9]}," in caption(figure)
    assert_legible(figure)
    assert [ax.get_xlabel() for ax in fit.plot_effects(["x0", "x3"]).axes] == ["x0", "x3"]


def test_outliers_do_not_flatten_the_curve(random):
    x = np.append(random.uniform(0, 10, N - 1), 5000)
    y = np.minimum(x, 6) + random.normal(size=N) / 4
    y[0] += 30
    figure = rf.mars("y ~ x", {"x": x, "y": y}, max_terms=3).plot_effects()
    ax = figure.axes[0]
    assert ax.get_xlim()[1] < 15 and np.ptp(ax.get_ylim()) < 1.5 * np.ptp(curve(ax)[1])
    assert "Some points lie above or below the axes. The axes leave out far values of x (1 row)." in caption(figure)


def test_a_row_near_the_others_stays_on_the_axis():
    trees = rf.datasets.load("trees")
    ax = rf.mars("Volume ~ Girth", trees).plot_effects().axes[0]
    assert curve(ax)[0].max() == trees["Girth"].max()


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_every_level_and_the_gap_are_named_in_the_order_of_their_effects(random, table):
    g = pd.Series(random.choice([f"town {number}" for number in range(20)], N)).mask(random.random(N) < 0.1)
    y = 4.0 * (g == "town 3") - 7 * (g == "town 11") + 2 * g.isna() + np.tile([-0.01, 0.01], N // 2)
    fit = rf.mars("y ~ g", table(pd.DataFrame({"g": g, "y": y})), max_terms=4)
    ax = fit.plot_effects().axes[0]
    others = sorted(set(g.dropna()) - {"town 3", "town 11"})
    assert ticks(ax) == ["town 11", *others, "town 3", "(missing)"]
    assert_allclose(curve(ax)[1], fit.predict({"g": [*ticks(ax)[:-1], None]}))
    places, heights = drawn(ax, "rows")[0].get_offsets().T
    assert_allclose(heights, curve(ax)[1][places.round().astype(int)], atol=0.03)


def towns(random, count):
    """Return a fit in which only the last of some towns differs, and the towns."""
    names = np.array([f"Town number {number}" for number in range(count)])
    g, x = np.tile(names, 12), random.uniform(size=12 * count)
    y = x + 5 * (g == names[-1]) + random.normal(size=g.size) / 9
    return rf.mars("y ~ x + factor(g)", {"x": x, "g": g, "y": y}, max_terms=3), names


@pytest.mark.parametrize("count", [5, 13, 70])
def test_a_panel_is_as_wide_as_its_levels_need(random, count):
    fit, names = towns(random, count)
    figure = fit.plot_effects(["g", "x"])
    assert sorted(tick.replace("\n", " ") for tick in ticks(figure.axes[0])) == sorted(names)
    assert "no room" not in caption(figure)
    assert_legible(figure)


def test_levels_that_cannot_fit_are_counted_and_the_unusual_one_stays(random):
    fit, names = towns(random, 250)
    figure = fit.plot_effects("g")
    assert len(ticks(figure.axes[0])) == 70 and ticks(figure.axes[0])[-1] == names[-1]
    assert "There is no room for 180 of the 250 levels of g" in caption(figure)
    _, ax = plt.subplots(figsize=(4, 4))
    fit.plot_effects("g", ax)
    assert len(ticks(ax)) == len(curve(ax)[0]) < 20 and ticks(ax)[-1] == names[-1]
    assert f"no room for {250 - len(ticks(ax))} of the 250 levels" in " ".join(ax.get_title().split())


def test_long_levels_are_never_cut_alike(random):
    levels = [f"Residential zone of {size} density near the river" for size in ("low", "mid", "top")]
    codes = random.integers(0, 3, N)
    fit = rf.mars("y ~ g", {"g": np.array(levels)[codes], "y": codes**2 + random.normal(size=N) / 9})
    assert [tick.replace("\n", " ") for tick in ticks(fit.plot_effects().axes[0])] == levels
    many = pd.Series([f"Residential zone number {number} near the old river" for number in range(10)]).repeat(3)
    figure = rf.ols("y ~ g", {"g": many.to_numpy(), "y": random.normal(size=30)}).plot_effects()
    assert len(set(ticks(figure.axes[0]))) == 10


@pytest.mark.parametrize("dated", [False, True])
def test_a_missing_number_has_a_place_of_its_own(random, dated):
    x, gap = random.integers(0, 100, N), random.random(N) < 0.2
    column = pd.Series(pd.Timestamp("2020") + pd.to_timedelta(x, "D") if dated else x).mask(gap)
    data = pd.DataFrame({"x": column, "y": np.where(gap, -30, np.maximum(x, 40)) + random.normal(size=N)})
    fit = rf.mars("y ~ x", data)
    ax = fit.plot_effects().axes[0]
    (place,), (height,) = drawn(ax, "gap")[0].get_data()
    assert height == pytest.approx(fit.predict(data[gap]).iloc[0]) and ax.get_ylim()[0] < height
    assert max(ax.get_xticks()) < place and curve(ax)[0].max() < place < ax.get_xlim()[1]
    assert (drawn(ax, "rows")[0].get_offsets()[:, 0] > curve(ax)[0].max()).sum() == gap.sum()


def test_a_pair_shows_every_level_and_whether_a_number_is_missing(random):
    x, z = random.uniform(0, 1, (2, N))
    code, gap = random.choice(30, N, p=[0.3, 0.14, *[0.02] * 28]), random.random(N) < 0.3
    y = x * (1 + 9 * (code == 1) + 6 * gap) + random.normal(size=N) / 50
    data = {"x": x, "z": np.where(gap, np.nan, z), "code": code, "y": y}
    figure = rf.mars("y ~ x + z + factor(code)", data, degree=2, max_terms=8).plot_effects()
    legends = [ax.get_legend() for ax in figure.axes if ax.get_legend()]
    keys = {box.get_title().get_text(): [text.get_text() for text in box.get_texts()] for box in legends}
    assert keys == {"z": [f"{np.median(z[~gap]):.6g} (median)", "(missing)"]}
    (heat_map,) = [ax for ax in figure.axes if ax.get_ylabel() == "code"]
    assert rows(heat_map) == list(map(str, range(30)))
    assert_legible(figure)


def test_a_heat_map_has_a_cell_for_every_two_levels(random):
    a, b = random.choice(list("abcd"), N), pd.Series(random.choice([f"class {n}" for n in range(11)], N))
    b = b.mask(random.random(N) < 0.1)
    y = 2 * (a == "a") + 5 * ((a == "a") & (b == "class 3")) + random.normal(size=N) / 9
    fit = rf.mars("y ~ a + b", {"a": a, "b": b, "y": y}, degree=2)
    figure = fit.plot_effects()
    ax = figure.axes[2]
    assert sorted(ticks(ax)) == list("abcd") and set(rows(ax)) == {*b.dropna(), "(missing)"}
    expected = [fit.predict({"a": ticks(ax), "b": [level] * 4}) for level in [*rows(ax)[:-1], None]]
    assert_allclose(ax.collections[0].get_array(), expected)
    assert_legible(figure)
    assert "leaves out missing values of b" in caption(fit.plot_surface("a", "b"))


def test_levels_with_the_same_line_have_the_same_colour(random):
    x, g = random.uniform(size=N), random.choice(list("abc"), N)
    data = {"x": x, "g": g, "y": x * (1 + 5 * (g == "b")) + random.normal(size=N) / 50}
    figure = rf.mars("y ~ x + g", data, degree=2, max_terms=4).plot_effects()
    legend = figure.axes[2].get_legend()
    colours = {text.get_text(): line.get_color() for text, line in zip(legend.texts, legend.get_lines(), strict=True)}
    assert colours["a"] == colours["c"] != colours["b"] and "one colour share a line" in caption(figure)


def test_a_surface_counts_the_levels_that_it_cannot_name(random):
    data = {"g": random.integers(0, 60, N).astype(str), "x": random.uniform(size=N), "y": random.normal(size=N)}
    figure = rf.ols("y ~ factor(g) + x", data).plot_surface("g", "x")
    assert f"room to name only {len(ticks(figure.axes[0]))} of the 60 levels of g" in caption(figure)


def test_a_factor_that_is_mostly_missing_is_held_missing(random):
    x, flag = random.uniform(size=N), pd.Series(random.random(N) < 0.5, dtype="boolean").mask(random.random(N) < 0.8)
    fit = rf.mars("y ~ x + flag", {"x": x, "flag": flag, "y": x + flag.isna() + random.normal(size=N) / 9})
    figure = fit.plot_effects(["x", "flag"])
    along, heights = curve(figure.axes[0])
    assert_allclose(heights, fit.predict({"x": along, "flag": [None] * along.size}))
    assert "flag = (missing)" in caption(figure) and ticks(figure.axes[1])[-1] == "(missing)"


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_curves_and_groups_of_rows_are_on_the_scale_of_the_response(random, family):
    x, z = random.uniform(-2, 2, (2, 4000))
    eta = 2 * np.maximum(x, 0) - 1 + z / 2
    y = random.random(x.size) < 1 / (1 + np.exp(-eta)) if family == "binomial" else random.poisson(np.exp(eta))
    fit = rf.mars("y ~ x + z", {"x": x, "z": z, "y": y}, family=family)
    ax = fit.plot_effects("x").axes[0]
    along, heights = curve(ax)
    assert_allclose(heights, fit.predict({"x": along, "z": np.median(z)}))
    places, points = drawn(ax, "rows")[0].get_offsets().T
    assert len(places) == 20 and 0 < np.abs(points - np.interp(places, along, heights)).max() < 0.15 * heights.max()


def test_a_logged_response_is_drawn_in_its_own_units(trees):
    fit = rf.mars("log(Volume) ~ Girth", trees)
    ax, logged = fit.plot_effects().axes[0], fit.plot_effects(scale="response").axes[0]
    assert (ax.get_ylabel(), logged.get_ylabel()) == ("Volume", "log(Volume)")
    assert_allclose(np.log(curve(ax)[1]), curve(logged)[1])
    assert_allclose(drawn(ax, "rows")[0].get_offsets()[:, 1], trees["Volume"])


def test_a_column_outside_the_model_shows_the_residuals_at_every_level(iris):
    fit = rf.mars("Sepal.Length ~ Petal.Length", iris)
    _, ax = plt.subplots()
    assert fit.plot_effects("Species", ax) is ax.figure
    assert sorted(ticks(ax)) == sorted(iris["Species"].unique()) and "Not in the model" in ax.get_title()


def band(ax):
    """Return the lower and the upper edge of the band at each step of a curve."""
    corners = pd.DataFrame(drawn(ax, "band")[0].get_paths()[0].vertices)
    return corners.groupby(0)[1].agg(["min", "max"])


@pytest.mark.parametrize("response", ["O3", "log(O3)", "I(-log(O3))"])
def test_the_band_is_the_prediction_interval(ozone, response):
    fit = rf.mars(f"{response} ~ temp + ibt", ozone)
    figure = fit.plot_effects("temp", scale="original", alpha=0.2)
    rows = {"temp": curve(figure.axes[0])[0], "ibt": ozone["ibt"].median()}
    assert_allclose(band(figure.axes[0]), fit.predict(rows, "prediction", 0.2, scale="original")[["lower", "upper"]])
    assert "where 80% of new rows should fall" in caption(figure)


def test_levels_and_gaps_have_intervals_for_a_row_of_the_median_weight(random):
    x, g, w = random.uniform(size=N), random.choice(list("abc"), N), random.uniform(1, 9, N)
    gap = random.random(N) < 0.2
    y = np.where(gap, -2, x) + (g == "b") + random.normal(size=N) / w**0.5
    fit = rf.mars("y ~ x + g", {"x": np.where(gap, np.nan, x), "g": g, "y": y}, weights=w)
    figure = fit.plot_effects(["x", "g"])

    def limits(rows):
        return fit.predict(rows, "prediction", weights=np.median(w))[["lower", "upper"]]

    def bars(ax, gid):
        return np.array(drawn(ax, gid)[0].get_segments())[:, :, 1]

    by_x, by_g = figure.axes
    assert_allclose(bars(by_g, "band"), limits({"g": ticks(by_g), "x": np.median(x[~gap])}))
    assert_allclose(bars(by_x, "gap band"), limits({"g": pd.Series(g).mode(), "x": np.nan}))
    assert f"95% of new rows of the median weight, {np.median(w):.4g}," in caption(figure)


def test_a_large_table_is_not_searched_again_unless_a_band_is_asked_for(ozone, monkeypatch):
    monkeypatch.setattr("regformula.report.plots.mars_bands._MOST_CELLS", 2 * len(ozone) - 1)
    fit = rf.mars("O3 ~ temp + ibt", ozone)
    large, declined = fit.plot_effects(), fit.plot_effects(alpha=None)
    assert not drawn(large.axes[0], "band") and "alpha=0.05 adds them" in caption(large)
    assert not drawn(declined.axes[0], "band") and "band" not in caption(declined)
    assert "_validation" not in vars(fit)
    assert drawn(fit.plot_effects(alpha=0.05).axes[0], "band")


def test_a_band_along_a_curve_that_is_held_to_its_bounds_gives_no_warning(ozone):
    ax = rf.mars("O3 ~ temp", ozone, bounds=(5, 20)).plot_effects().axes[0]
    assert curve(ax)[1].max() == 20 and (band(ax)["max"] > curve(ax)[1]).all()


def test_a_band_that_cannot_be_drawn_is_refused_and_leaves_no_figure(ozone):
    fit, counts = rf.mars("O3 ~ temp", ozone), rf.mars("O3 ~ temp", ozone, family="poisson")
    for model, alpha, message in [(fit, 0.95, "pass alpha=0.05"), (fit, "yes", "'auto'"), (counts, 0.1, "no interval")]:
        with pytest.raises(ValueError, match=message):
            model.plot_effects(alpha=alpha)
    assert not plt.get_fignums()


def test_the_caption_explains_a_band_that_has_no_limit(mtcars):
    fit = rf.mars("I(1 / hp) ~ wt", mtcars)
    assert np.isinf(fit.predict({"wt": [5]}, "prediction", 0.01, scale="original")["upper"]).all()
    assert "left out where it has no finite limit" in caption(fit.plot_effects(scale="original", alpha=0.01))
