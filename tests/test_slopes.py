"""Slopes: exact derivatives in any units, corners and jumps, limits, and other sources of rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import regformula as rf
from regformula.design import chunks

BIRTHS = rf.datasets.load("birthwt")


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, k, g = rng.uniform(1, 5, 150), rng.integers(0, 6, 150), rng.choice(["a", "b", "c"], 150)
    counts = np.where(g == "b", 0, rng.poisson(x))
    return pd.DataFrame({"y": x + k + rng.normal(size=150), "x": x, "k": k, "g": g, "counts": counts})


def slope(fit, name, **options):
    return fit.slopes(name, **options)["estimate"].iloc[0]


def test_logistic_slopes_are_statsmodels_marginal_effects():
    expected = smf.logit("low ~ age + lwt + smoke", BIRTHS).fit(disp=0, tol=1e-14).get_margeff()
    slopes = rf.logit("low ~ age + lwt + smoke", BIRTHS).slopes()
    assert list(slopes.columns) == ["estimate", "std_error", "p_value", "lower", "upper"]
    np.testing.assert_allclose(slopes["estimate"], expected.margeff, rtol=1e-8)
    np.testing.assert_allclose(slopes["std_error"], expected.margeff_se, rtol=1e-6)  # which it finds by differences


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_only_rescale_a_slope_and_its_error(unit):
    formula, columns = "low ~ ns(lwt, df = 3) + age + log(lwt):age", ["estimate", "std_error"]
    expected = rf.logit(formula, BIRTHS).slopes("lwt")[columns]
    found = rf.logit(formula, BIRTHS.assign(lwt=BIRTHS["lwt"] * unit)).slopes("lwt")[columns]
    np.testing.assert_allclose(found * unit, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("term", "x", "derivative"),
    [
        ("log(x)", np.logspace(-9, 9, 150), lambda x: 1 / x),
        ("log(x - 1000)", 1000 + np.logspace(-3, 3, 150), lambda x: 1 / (x - 1000)),
        ("I((x - 1.7e9)^2)", 1.7e9 + np.arange(150.0) * 60, lambda x: 2 * (x - 1.7e9)),
        ("exp(x)", np.append(1e-17, np.linspace(-1, 1, 149)), np.exp),
        ("h(x - 2)", np.arange(150.0) % 5, lambda x: (np.sign(x - 2) + 1) / 2),
        ("I(x^2 + floor(x))", np.arange(150.0) % 5 + 1, lambda x: 2 * x),
        ("I(x * (x > 2))", np.arange(150.0) % 5, lambda x: 1.0 * (x > 2)),
        ("cube(x)", np.linspace(-1, 2, 150), lambda x: 3 * x**2),
    ],
)
def test_the_derivative_is_exact(data, term, x, derivative):
    fit = rf.ols(f"y ~ {term}", data.assign(x=x), env={"cube": lambda x: x**3})
    assert slope(fit, "x") == pytest.approx(fit.params.iloc[1] * derivative(x).mean(), rel=1e-8)


def test_an_infinite_or_undetermined_slope_is_nan(data, mtcars):
    assert np.isnan(slope(rf.ols("y ~ sqrt(k)", data), "k"))
    for unit in (1e-12, 1, 1e12):
        tied = rf.ols("y ~ x + twice + k", data.assign(x=unit * data["x"], twice=2 * unit * data["x"]))
        assert tied.slopes()["estimate"].isna().tolist() == [True, True, False]
    for fit in (rf.ols, rf.poisson):
        found = fit("carb ~ factor(cyl) * factor(gear) + wt", mtcars).slopes()["estimate"]
        assert found.index[found.isna()].tolist() == ["cyl: 8 - 4", "gear: 4 - 3"]


def test_levels_are_compared_with_the_formulas_baseline(data):
    fit = rf.ols('y ~ C(g, Treatment("b")) + cut(x, 2)', data)
    assert fit.slopes().index.tolist()[:2] == ["g: a - b", "g: c - b"]
    np.testing.assert_allclose(fit.slopes()[["estimate", "std_error"]], np.column_stack([fit.params, fit.bse])[1:])


def test_under_separation_slopes_are_limits_or_nan(data):
    slopes = rf.poisson("counts ~ g + x", data).slopes()
    rest = rf.poisson("counts ~ g + x", data, subset='g != "b"')
    share = (data["g"] != "b").mean()
    np.testing.assert_allclose(slopes.loc["x"][:2], share * rest.slopes("x").iloc[0, :2], rtol=1e-8)
    np.testing.assert_allclose(slopes.loc["g: b - a"][:2], [-rest.predict(data.assign(g="a")).mean(), np.nan])
    tied = data.assign(success=np.where(data["k"] == 3, data["y"] > 6, data["k"] > 3))
    assert np.isnan(slope(rf.logit("success ~ k", tied), "k"))
    assert rf.logit("I(x > 3) ~ x + k", data).slopes()["estimate"].isna().all()


def test_grouped_trials_count_as_their_rows():
    groups = BIRTHS.groupby(["race", "ftv"], as_index=False).agg(low=("low", "sum"), n=("low", "size"))
    grouped = rf.logit("cbind(low, n - low) ~ factor(race) + ftv", groups).slopes()
    pd.testing.assert_frame_equal(grouped.to_frame(), rf.logit("low ~ factor(race) + ftv", BIRTHS).slopes().to_frame())


def test_absorbed_effects_give_the_slopes_of_their_dummies(data):
    absorbed, dummies = rf.ols("y ~ x * g + I(x^2) | k", data), rf.ols("y ~ x * g + I(x^2) + factor(k)", data)
    pd.testing.assert_frame_equal(absorbed.slopes().to_frame(), dummies.slopes(["x", "g"]).to_frame(), rtol=1e-8)
    with pytest.raises(rf.DataError, match="the slope of k needs the effects as coefficients"):
        absorbed.slopes("k")


def test_chunks_and_partitions_change_nothing(data, monkeypatch):
    formula, options = "k ~ g * poly(x, 2) + y", {"by": "g", "at": {"y": [1, 5]}}
    expected = rf.poisson(formula, data).slopes(["x", "g"], **options).to_frame()
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 64)
    for table in (data, dd.from_pandas(data.sort_values("g"), npartitions=4)):
        found = rf.poisson(formula, table).slopes(["x", "g"], **options).to_frame()
        pd.testing.assert_frame_equal(found, expected, rtol=1e-8)


def test_a_loaded_model_gives_the_slopes_that_need_no_rows(data, tmp_path):
    fit = rf.ols("y ~ x * g + k", data)
    fit.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json")
    assert str(loaded.slopes(["x", "k"], by="g")) == str(fit.slopes(["x", "k"], by="g"))
    with pytest.raises(rf.DataError, match="needs the values of g, and a saved model holds no data"):
        loaded.slopes("x")


@pytest.mark.filterwarnings("ignore:.*held to the model's bounds")
@pytest.mark.parametrize("bounds", [None, (5, 20)])
def test_mars_has_the_slopes_of_its_predictions_and_no_errors(ozone, bounds):
    fit = rf.mars("O3 ~ .", ozone, degree=2, bounds=bounds)
    slopes = fit.slopes()
    assert list(slopes.columns) == ["estimate"]
    for name, found in slopes["estimate"].items():
        up, down = (fit.predict(ozone.assign(**{name: ozone[name] + step})) for step in (1e-4, -1e-4))
        assert found == pytest.approx((up - down).mean() / 2e-4, rel=1e-6)


def test_mars_compares_the_levels_of_its_factors_and_leaves_gaps_out_of_a_slope(data):
    gaps = data.assign(x=data["x"].where(data.index % 5 > 0))
    fit = rf.mars("y ~ x + factor(k)", gaps, linear=["x"])
    slopes = fit.slopes()["estimate"]
    assert slopes["k: 5 - 0"] == pytest.approx((fit.predict(gaps.assign(k=5)) - fit.predict(gaps.assign(k=0))).mean())
    assert slopes["x"] == pytest.approx(np.diff(fit.predict({"x": [2, 3], "k": 0}))[0])


def test_refusals(data):
    fit = rf.ols("y ~ x * g", data)
    for call, message in [
        (lambda: fit.slopes("g", by="x"), "too many to make groups"),
        (lambda: fit.slopes("g", at={"g": "a"}), "leave it out of at="),
        (lambda: fit.slopes(["x", "x"]), "named twice"),
        (rf.ols("y ~ 1", data).slopes, "no predictor left"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("effects", ["| g + t", "+ factor(g) + factor(t)"])
@pytest.mark.parametrize("treated", [float, bool])
def test_an_input_that_the_effects_span_has_no_slope(effects, treated, tmp_path):
    rng, (g, t) = np.random.default_rng(0), np.divmod(np.arange(200), 10)
    data = pd.DataFrame(
        {"g": g, "t": t, "tr": (g < 10).astype(treated), "po": 1.0 * (t >= 5), "x": rng.normal(size=200)}
    )
    fit = rf.ols(f"y ~ tr:po + x:po {effects}", data.assign(y=data["tr"] * data["po"] + rng.normal(size=200)))
    slopes = fit.slopes(["tr", "po", "x"])
    assert slopes["estimate"].isna().tolist() == slopes["p_value"].isna().tolist() == [True, True, False]
    assert "determine tr, po on every row" in " ".join(str(slopes).split())
    fit.save(tmp_path / "fit.json")
    assert rf.load(tmp_path / "fit.json").slopes("tr", at={"po": 1})["estimate"].isna().all()
    if "factor" in effects and treated is float:
        assert fit.means("tr").pairs()["estimate"].isna().all()
