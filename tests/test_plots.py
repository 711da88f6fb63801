"""What the plots draw. Any warning fails a test."""

import io
import sys
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text
from scipy import stats

import regformula as rf

mpl.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(ax, gid):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid]


def words(figure):
    figure.savefig(io.BytesIO(), dpi=40)
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def test_residuals_are_weighted_and_extremes_named_without_overlap(mtcars):
    fit = rf.ols("mpg ~ wt + hp", mtcars, weights="cyl")
    figure, found = fit.plot(), fit.influence()
    expected = np.column_stack([fit.fittedvalues, fit.resid * mtcars["cyl"] ** 0.5])
    assert np.allclose(drawn(figure.axes[0], "rows")[0].get_offsets(), expected)
    quantiles = np.column_stack([stats.norm.ppf((np.arange(32) + 0.5) / 32), np.sort(found["std_resid"])])
    assert np.allclose(drawn(figure.axes[2], "rows")[0].get_offsets(), quantiles)
    h, r = drawn(figure.axes[4], "cook 0.5")[0].get_data()
    assert np.allclose(r**2 * h / (3 * (1 - h)), 0.5)
    named = [label.get_text() for label in drawn(figure.axes[5], "row name")]
    assert named == found["cooks_d"].nlargest(3).index.tolist()
    figure.canvas.draw()
    for ax in figure.axes:
        boxes = [Text.get_window_extent(label) for label in drawn(ax, "row name")]
        assert len(boxes) == 3 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_many_rows_are_counted_in_cells():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    y[123] = 30
    ax = rf.ols("y ~ x", {"x": x, "y": y}).plot("residuals").axes[0]
    assert ax.collections[0].get_array().sum() == 20_000
    assert drawn(ax, "row name")[0].get_text() == "123"


@pytest.mark.parametrize("table", [pd.DataFrame, pl.from_pandas])
def test_effects_are_adjusted_means(mtcars, table):
    fit = rf.ols("mpg ~ wt + I(wt^2) + log(hp)*factor(cyl) + offset(qsec)", table(mtcars))
    held = {"wt": mtcars["wt"].mean(), "hp": mtcars["hp"].mean(), "qsec": 0}

    def over_cylinders(wt):
        return np.mean([fit.predict(held | {"wt": wt, "cyl": cyl}) for cyl in (4, 6, 8)], axis=0)

    figure = fit.plot_effects(["wt", "factor(cyl)"], alpha=0.1)
    x, y = drawn(figure.axes[0], "fit")[0].get_data()
    assert np.allclose(y, over_cylinders(x))
    partial = over_cylinders(mtcars["wt"].to_numpy()) + fit.resid.to_numpy()
    assert np.allclose(drawn(figure.axes[0], "rows")[0].get_offsets()[:, 1], partial)
    band = fit.predict(held | {"cyl": [4, 6, 8]}, "confidence", 0.1)[["lower", "upper"]]
    assert np.allclose(np.array(drawn(figure.axes[1], "band")[0].get_segments())[:, :, 1], band)
    assert "hp = 146.688" in words(figure) and "offset(qsec) = 0" in words(figure)


def test_knots_are_on_the_scale_of_the_column(trees):
    fit = rf.mars("Volume ~ log(Girth)", trees, max_knots=1, prune="none")
    assert [line.get_xdata()[0] for line in drawn(fit.plot_effects().axes[0], "knot")] == pytest.approx([12.9])


def test_mars_plots(ozone):
    fit = rf.mars("O3 ~ temp + humidity", ozone, degree=2)
    pruning, importance, _ = fit.plot().axes
    assert np.allclose(pruning.lines[1].get_ydata()[::-1], fit.pruning_path["grsq"])
    assert [bar.get_width() for bar in importance.containers[0]] == fit.importance()["share"].tolist()
    surface = fit.plot_effects().axes[2]
    assert {surface.get_xlabel(), surface.get_ylabel()} == {"temp", "humidity"}


def test_the_surface_bends_only_in_high_wind_and_low_visibility(ozone):
    ax = rf.ols("O3 ~ temp + h(wind - 7):h(200 - vis)", ozone).plot_surface("wind", "vis").axes[0]
    wind, vis = np.concatenate([path.vertices for path in ax.collections[1].get_paths()]).T
    assert wind.min() >= 7 and vis.max() <= 200


def test_an_empty_cell_is_a_gap(mtcars):
    ax = rf.ols("mpg ~ factor(cyl)*factor(gear)", mtcars).plot_surface("cyl", "gear").axes[0]
    means = mtcars.pivot_table("mpg", "gear", "cyl")
    assert np.allclose(ax.collections[0].get_array().filled(np.nan), means, equal_nan=True)


def test_coefficients_and_steps(ozone):
    fit = rf.step(rf.ols("O3 ~ .", ozone))
    ax = fit.plot_coefficients(alpha=0.2).axes[0]
    assert np.allclose(np.array(drawn(ax, "intervals")[0].get_segments())[:, :, 0], fit.conf_int(0.2)[1:])
    assert [label.get_text() for label in ax.get_yticklabels()] == fit.terms
    assert np.allclose(drawn(fit.plot_steps().axes[0], "path")[0].get_xdata(), fit.steps["criterion"])


@pytest.fixture
def awkward():
    rng = np.random.default_rng(1)
    x, z, y = rng.uniform(1, 5, (3, 60))
    text = np.resize(["_a", r"$\bad{$", "long" * 100], 60)
    columns = {"y": y, "x": x, "z": z, "total": x + z, "$x^$": text, "flag": z > 3}
    return pd.DataFrame(columns | {"day": pd.date_range("2020-01-01", periods=60)}).set_axis(text)


@pytest.mark.parametrize(
    ("formula", "plot", "expected"),
    [
        ("y ~ x*`$x^$`", lambda fit: fit.plot_surface("x", "$x^$"), r"_a"),
        ("y ~ `$x^$`", lambda fit: fit.plot_coefficients(), r"\$x^\$"),
        ("y ~ day + flag + `$x^$`", lambda fit: fit.plot_effects(), "day = 2020-01-30"),
        ("y ~ day + x", lambda fit: fit.plot_surface("day", "x"), "2020"),
        ("y ~ x + z + total + day", lambda fit: fit.plot_effects(["x", "day"]), "cannot determine"),
        ("y ~ log(total - x)", lambda fit: fit.plot_surface("x", "total"), "Gaps"),
        ("y ~ factor(round(x)) + cut(z, 3)", lambda fit: fit.plot_effects(), "equal weights: cut(z, 3)"),
        ("y ~ 1", lambda fit: fit.plot(), r"\$\bad{\$"),
        ("y ~ 1", lambda fit: fit.plot_surface("x", "z"), "Not in the model: x, z"),
        ("total ~ x + z", lambda fit: fit.plot(), "The fit is perfect"),
        ("y ~ x + I(z == max(z))", lambda fit: fit.plot("leverage"), "1 row with leverage 1"),
    ],
)
def test_awkward_fits_are_drawn_and_explained(awkward, formula, plot, expected):
    assert expected in words(plot(rf.ols(formula, awkward)))


def test_ax_takes_one_panel_and_errors_leave_no_figure(cars):
    fit = rf.ols("dist ~ speed", cars)
    figure, ax = plt.subplots()
    assert fit.plot("qq", ax=ax) is figure and drawn(ax, "rows")
    for call, message in [
        (lambda: fit.plot(ax=ax), "one panel"),
        (lambda: fit.plot("q"), "which must be"),
        (lambda: fit.plot_effects("sped"), "Did you mean 'speed'"),
        (lambda: fit.plot_effects("dist"), "is the response"),
        (lambda: fit.plot_surface("speed", "speed"), "two different"),
        (rf.ols("dist ~ 1", cars).plot_effects, "uses no column"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert plt.get_fignums() == [figure.number]


def test_a_figure_shown_as_a_cell_value_is_not_shown_again(cars, monkeypatch):
    monkeypatch.setattr(mpl, "get_backend", lambda: "inline")
    figure = rf.ols("dist ~ speed", cars).plot("qq")
    assert plt.get_fignums() == [figure.number]
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not plt.get_fignums()


def test_without_matplotlib_the_error_says_what_to_install(cars, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r'pip install "matplotlib".*\[plot\]'):
        rf.ols("dist ~ speed", cars).plot()


def test_the_coefficients_say_that_a_collinear_column_moved_the_baseline(mtcars):
    figure = rf.ols("mpg ~ eight + factor(cyl) + wt", mtcars.assign(eight=1 * (mtcars["cyl"] > 4))).plot_coefficients()
    texts = [" ".join(text.get_text().split()) for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]
    assert "factor(cyl)[T.6] ?" in texts and "wt" in texts
    assert any("not only against its baseline" in text for text in texts)
