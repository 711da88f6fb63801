"""A monotone MARS model never turns the wrong way, on any row at any distance, and is still a formula."""

import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import optimize, special
from sklearn.base import clone

import regformula as rf
from regformula.sklearn import MARSClassifier, MARSRegressor

BOTH = {"x": "increasing", "z": "decreasing"}
SIGNS = {"increasing": 1, "decreasing": -1}


def unruly(seed, family="gaussian", rows=700):
    """A response with waves and products that run with and against any direction."""
    rng = np.random.default_rng(seed)
    x, z, v = rng.uniform(-2, 2, (3, rows))
    g, b = rng.choice(list("abcd"), rows), rng.normal(size=7)
    eta = 0.5 * x - 0.4 * z + b[0] * np.sin(2.5 * x) + b[1] * z**2 / 2 + b[2] * x * z / 2 + b[3] * x * v / 2
    eta = (eta + b[4] * x * (g == "a") + b[5] * np.maximum(v, 0) * z + b[6] * (g == "b") + x * z * v / 4) / 2
    responses = {
        "gaussian": lambda: eta + rng.normal(0, 0.3, rows),
        "binomial": lambda: rng.random(rows) < special.expit(3 * eta),
        "poisson": lambda: rng.poisson(3 * np.exp(eta)),
        "gamma": lambda: rng.gamma(5, np.exp(eta)),
        "tweedie": lambda: rng.gamma(rng.poisson(2 * np.exp(eta / 2)), np.exp(eta / 2)),
    }
    y, gaps = responses[family](), rng.random(rows) < 0.05
    return pd.DataFrame({"y": y, "x": x, "z": np.where(gaps, np.nan, z), "v": v, "g": g})


def worst_turn(fit, monotone):
    """Return the greatest move the wrong way, as a share of the curve's size, over rows far beyond the data."""
    rng = np.random.default_rng(0)
    others = pd.DataFrame(rng.uniform(-2, 2, (150, 3)) * rng.choice([1, 1, 3, 1e3], (150, 3)), columns=list("xzv"))
    others = others.mask(rng.random(others.shape) < 0.05).assign(g=rng.choice([*"abcd", "new", None], 150))
    along, worst = np.concatenate([[-1e4, -30], np.linspace(-3, 3, 121), [30, 1e4]]), 0.0
    for name, direction in monotone.items():
        rows = others.loc[others.index.repeat(along.size)].assign(**{name: np.tile(along, 150)})
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            curves = SIGNS[direction] * fit.predict(rows, scale="link").to_numpy().reshape(150, -1)
        assert np.isfinite(curves).all()
        worst = max(worst, (-np.diff(curves) / (1 + np.abs(curves[:, 1:]))).max())
    return worst


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_it_holds_everywhere_and_the_formula_refits(family, degree):
    free = []
    for seed in range(3):
        data = unruly(10 * degree + seed, family)
        fit = rf.mars("y ~ .", data, family=family, degree=degree, monotone=BOTH, bounds=None)
        assert worst_turn(fit, BOTH) < 1e-12
        if family == "gaussian":
            again = rf.ols(fit.formula, data)
        else:
            again = rf.glm(fit.formula, data, family, link=fit._fit.family.link.name, method=fit.method)
        pd.testing.assert_series_equal(again.params, fit.params)
        free.append(worst_turn(rf.mars("y ~ .", data, family=family, degree=degree, bounds=None), BOTH))
    assert max(free) > 0.01


@pytest.mark.parametrize("options", [{"prune": "none"}, {"prune": "cv", "folds": 3}, {"n_terms": 6}, {"linear": "x"}])
def test_it_holds_under_the_other_options(options):
    data = unruly(5).assign(w=np.arange(700) % 3 + 1)
    fit = rf.mars("y ~ . - w", data, degree=2, monotone=BOTH, weights="w", bounds=None, **options)
    assert worst_turn(fit, BOTH) < 1e-12
    assert len(fit.params) == options.get("n_terms", len(fit.params))


def test_it_holds_on_rows_that_the_search_left_out():
    rng = np.random.default_rng(0)
    x, complete = rng.uniform(0, 1, 1000), np.arange(1000) < 200
    data = pd.DataFrame({"x": x, "y": np.where(complete, x, -x), "idle": np.where(complete, x[::-1], np.nan)})
    assert rf.mars("y ~ .", data, missing="drop").params["x"] < 0
    assert rf.mars("y ~ .", data, missing="drop", monotone={"x": "increasing"}).terms == []


def stairs():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 3000)
    return pd.DataFrame({"x": x, "y": np.interp(x, [0, 2, 4, 6, 8, 10], [1, 0, 4, 3, 8, 6]) + rng.normal(0, 0.5, 3000)})


def test_it_is_the_constrained_least_squares_fit_on_its_knots():
    data = stairs()
    fit = rf.mars("y ~ x", data, monotone={"x": "increasing"})
    edges = np.array([data["x"].min(), *fit.knots["x"], data["x"].max()])
    ramps = np.clip(data[["x"]].to_numpy(), edges[:-1], edges[1:])
    slopes, _ = optimize.nnls(ramps - ramps.mean(axis=0), data["y"] - data["y"].mean())
    np.testing.assert_allclose(fit.segments()["slope"], slopes, atol=1e-9)
    assert (slopes == 0).sum() == 3 and "pmin(x" in fit.formula
    assert "the prediction never falls with x" in str(fit)


def test_a_fit_that_is_monotone_anyway_is_left_as_it_is():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 1, (2, 800))
    data = {"x": x, "z": z, "y": 2 * x + 3 * np.maximum(x - 0.5, 0) + np.abs(z - 0.4) + rng.normal(0, 0.1, 800)}
    assert rf.mars("y ~ .", data, monotone={"x": "increasing"}).formula == rf.mars("y ~ .", data).formula


def test_a_product_that_weakens_a_slope_stays_and_levels_off():
    rng = np.random.default_rng(0)
    x, z, v = rng.uniform(-2, 2, (3, 1500))
    data = pd.DataFrame({"x": x, "z": z, "v": v, "g": "a", "y": x * (3 - v) + rng.normal(0, 0.3, 1500)})
    held, free = (rf.mars("y ~ .", data, degree=2, monotone=m, bounds=None) for m in ({"x": "increasing"}, None))
    assert held.rsquared == pytest.approx(free.rsquared, abs=1e-9)
    assert worst_turn(held, {"x": "increasing"}) < 1e-12 < 0.01 < worst_turn(free, {"x": "increasing"})


def test_units_and_row_order_change_nothing():
    data = unruly(3)
    fit = rf.mars("y ~ .", data, degree=2, monotone=BOTH)
    moved = data.assign(x=1000 * data["x"] + 5e4, z=data["z"] / 100, y=data["y"] * 1e-6)
    other = rf.mars("y ~ .", moved[::-1], degree=2, monotone=BOTH)
    np.testing.assert_allclose(other.predict(moved) * 1e6, fit.predict(data), atol=1e-6)


def test_it_saves_explains_and_draws(tmp_path):
    data = stairs().assign(day=lambda data: pd.Timestamp("2020-01-01") + pd.to_timedelta((data["x"] * 50).round(), "D"))
    for name in ("x", "day"):
        fit = rf.mars(f"y ~ {name}", data, monotone={name: "increasing"})
        fit.save(tmp_path / "model.json")
        assert str(rf.load(tmp_path / "model.json")) == str(fit)
        assert (fit.segments()["slope"] == 0).sum() == 3
        assert fit.plot_effects(alpha=None).axes
        pyplot.close("all")
    assert 'h(pmin(day, "2020-' in str(fit)


def test_the_folds_are_monotone_too():
    data = stairs().assign(y=lambda data: -data["y"])
    assert rf.mars("y ~ x", data).cv_rsquared > 0.9
    assert rf.mars("y ~ x", data, monotone={"x": "increasing"}).cv_rsquared < 0.2


def test_the_estimators_take_it():
    data = unruly(1, "binomial")
    for estimator in (MARSRegressor(monotone=BOTH, degree=2), MARSClassifier(monotone=BOTH, degree=2)):
        fitted = clone(estimator).fit(data.drop(columns="y"), data["y"])
        assert worst_turn(fitted.result_, BOTH) < 1e-12


@pytest.mark.parametrize(
    ("formula", "monotone", "cause"),
    [
        ("y ~ x + g", {"g": "increasing"}, r"g has levels.*as.numeric\(g\)"),
        ("y ~ x + v", {"xx": "increasing"}, "Did you mean 'x'"),
        ("y ~ x + I(x * v)", {"x": "increasing"}, r"also enters through I\(x \* v\)"),
        ("y ~ x + offset(x)", {"x": "decreasing"}, "also enters through offset"),
        ("y ~ x", {"x": "up"}, "'increasing'"),
        ("y ~ x", ["x"], "must map names to directions"),
    ],
)
def test_what_cannot_be_promised_is_refused(formula, monotone, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        rf.mars(formula, unruly(0), monotone=monotone)
