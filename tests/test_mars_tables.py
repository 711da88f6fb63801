"""MARS on tables as people have them: gaps, new and rare levels, and rows far from the rest."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import regformula as rf


@pytest.fixture
def messy():
    """Each kind of column has gaps, and each gap carries signal."""
    rng, n = np.random.default_rng(0), 900
    data = pd.DataFrame(
        {
            "x": rng.uniform(0, 10, n).round(1),
            "size": rng.lognormal(size=n),
            "whole": rng.normal(size=n),
            "kind": rng.choice(["flat", "house", "barn"], n),
            "code": rng.choice([10.0, 20, 35], n),
            "on": pd.array(rng.random(n) < 0.5, "boolean"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 300, n), unit="D"),
            "empty": np.nan,
        }
    )
    signal = 2 * (data["x"] - 4).clip(0) + 2 * np.log(data["size"]) + 2 * data["whole"]
    signal += data["day"].dt.day_of_year / 50
    signal += 4 * (data["kind"] == "house") + 4 * (data["code"] == 20) + 4 * data["on"].astype(float)
    for name in ("x", "size", "kind", "code", "on", "day"):
        gaps = rng.random(n) < 0.08
        data[name], signal = data[name].mask(gaps), signal + 15 * gaps
    return data.assign(y=signal + rng.normal(size=n))


MESSY = "y ~ x + log(size) + whole + kind + factor(code) + on + day + empty"


@pytest.mark.parametrize("degree", [1, 2])
def test_every_row_with_a_response_is_used_and_scored(degree, messy, tmp_path):
    messy.loc[:9, "y"] = np.nan
    fit = rf.mars(MESSY, messy, degree=degree)
    assert fit.nobs == 890
    assert fit.ssr == pytest.approx(fit.pruning_path.to_frame().set_index("terms")["ssr"][len(fit.params)])
    assert fit.predict(messy).notna().all()
    pd.testing.assert_series_equal(rf.ols(fit.formula, messy).params, fit.params, rtol=1e-9)
    for name in ("x", "log(size)", "kind", "code", "on", "day"):
        assert f"is.na({name})" in fit.formula
    assert f"coalesce(x, {messy['x'][10:].quantile(0.5, 'lower'):g})" in fit.formula
    fit.save(tmp_path / "fit.json")
    loaded = rf.load(tmp_path / "fit.json")
    pd.testing.assert_series_equal(loaded.predict(messy), fit.predict(messy))
    assert str(loaded) == str(fit)


def test_an_undefined_value_is_no_gap(messy):
    with pytest.raises(rf.DataError, match=r"log\(size\) is undefined on 1 row"):
        rf.mars("y ~ log(size)", messy).predict({"size": [-1.0, None]})
    with pytest.raises(rf.DataError, match=r"log\(whole\) is undefined"):
        rf.mars("y ~ log(whole)", messy)


@pytest.mark.parametrize("missing", ["keep", "drop", "raise"])
def test_a_removed_variable_costs_no_row(missing, messy):
    assert rf.mars("y ~ . - x - empty", messy[["y", "x", "whole", "empty"]], missing=missing).nobs == 900
    with pytest.raises(rf.FormulaError, match="Did you mean 'whole'"):
        rf.mars("y ~ . - wohle", messy, missing=missing)


def test_dropping_says_above_the_table_how_many_rows_it_searched(messy):
    fit = rf.mars("y ~ x + kind", messy, missing="drop")
    complete = len(messy.dropna(subset=["x", "kind"]))
    assert f"only the {complete} rows complete" in str(fit).partition("Coefficient")[0]
    assert "coalesce" not in fit.formula
    assert "rows complete" not in str(rf.mars("y ~ x + kind", messy))
    with pytest.raises(rf.DataError, match="missing values"):
        rf.mars("y ~ x + kind", messy, missing="raise")


def test_new_levels_warn_once(messy):
    fit = rf.mars("y ~ kind + factor(code)", messy.dropna(subset=["kind", "code"]))
    with pytest.warns(UserWarning, match="in 3 rows: kind 'castle' and 1 more, code '99'") as caught:
        fit.predict({"kind": ["castle", "tent", "house", "flat"], "code": [10, 99, 99, 10]})
    assert len(caught) == 1


@pytest.mark.parametrize("level", ["House", "house ", "FLAT", ""])
def test_a_respelling_of_a_known_level_is_an_error(level, messy):
    with pytest.raises(rf.DataError, match=f"kind.* has .*{level!r}"):
        rf.mars("y ~ kind", messy).predict({"kind": [level]})


def test_the_summary_counts_the_rows_behind_each_term_and_none_has_under_five(messy):
    messy.loc[:3, ["kind", "y"]] = "palace", 500.0
    messy.loc[4:8, ["kind", "y"]] = "hut", -500.0
    fit = rf.mars(MESSY, messy, degree=2)
    rows = fit.summary()["rows"]
    assert rows.tolist() == (fit.basis() != 0).sum().tolist()
    assert rows.min() == 5
    assert 'as.numeric(kind %in% "hut")' in fit.terms
    assert 'as.numeric(kind %in% "palace")' not in fit.terms


def test_the_other_levels_do_not_leave_a_rare_one_with_a_fit_of_its_own(messy):
    messy.loc[:1, ["kind", "y"]] = "palace", 500.0
    assert rf.mars("y ~ kind", messy).fittedvalues[0] < 100


def test_a_wild_prediction_is_held_and_counted(ozone):
    fit, bare = (rf.mars("O3 ~ .", ozone, degree=2, bounds=bounds) for bounds in ("auto", None))
    low, high = 0, ozone["O3"].mean() + 6 * ozone["O3"].std(ddof=0)  # just beyond 38 + 18.5
    assert (fit.bounds, bare.bounds) == (pytest.approx((low, high)), None)
    new = ozone[:3].assign(ibt=[1e5, -1e5, 100])
    with pytest.warns(UserWarning, match="for 2 rows was held"):
        held = fit.predict(new)
    with warnings.catch_warnings(action="error"):
        wild = bare.predict(new)
        fit.predict(ozone[fit.fittedvalues >= 0])
    assert wild[0] > 1000
    assert held.tolist() == pytest.approx([high, low, wild[2]])
    for text in (str(fit), fit.equation(), fit.equation("latex")):
        assert "held between 0 and 59.77" in text
    assert "held" not in str(bare) + bare.equation()


@pytest.mark.filterwarnings("ignore:the prediction for")
def test_automatic_bounds_leave_out_the_offset_and_your_own_take_it_in():
    data = pd.DataFrame({"x": np.arange(50.0), "base": 1000.0 * np.arange(50) - 1}).eval("y = x + base")
    new = {"x": [1e4, 1, -1e4], "base": [0, 1e6, 0]}
    low, high = data["x"].mean() + np.array([-4, 4]) * data["x"].std(ddof=0)
    assert rf.mars("y ~ x + offset(base)", data).predict(new).tolist() == pytest.approx([high, 1e6 + 1, low])
    assert rf.mars("y ~ x + offset(base)", data, bounds=(0, 2e4)).predict(new).tolist() == pytest.approx([1e4, 2e4, 0])
    assert rf.mars("y ~ x + offset(base)", data, bounds=(0, None)).bounds == (0, np.inf)


@pytest.mark.filterwarnings("ignore:the prediction for")
@pytest.mark.parametrize("offset", ["", " + offset(base)"])
def test_a_response_that_is_never_negative_gets_no_negative_prediction(offset):
    rng = np.random.default_rng(3)
    data = pd.DataFrame({"x": rng.uniform(0, 3, 300), "base": rng.normal(size=300)})
    data["y"] = np.exp(2 * data["x"]) * rng.lognormal(0, 0.3, 300)
    fit, bare = (rf.mars("y ~ x" + offset, data, linear="x", bounds=bounds) for bounds in ("auto", None))
    new = pd.concat([data, pd.DataFrame({"x": [-50, 0], "base": [0, -1e4]})], ignore_index=True)
    assert bare.predict(new).min() < 0
    np.testing.assert_allclose(fit.predict(new), bare.predict(new).clip(0))
    floored = rf.mars("y ~ x" + offset, data, linear="x", bounds=(0, None))
    assert fit.cv_deviance == pytest.approx(floored.cv_deviance)
    assert fit.cv_deviance < bare.cv_deviance
    assert rf.mars("I(y - 2) ~ x" + offset, data, linear="x").predict(new).min() < 0


def test_the_lower_bound_of_a_response_far_from_zero_is_not_its_least_value(ozone):
    low, _ = rf.mars("vh ~ temp", ozone).bounds
    assert 0 < low < ozone["vh"].min() - np.ptp(ozone["vh"]) / 2


@pytest.mark.parametrize("response", ["O3 + wind", "log(O3) + wind", "O3 + wind + 1", "O3 + wind - temp"])
def test_a_sum_of_responses_is_refused(response, ozone):
    with pytest.raises(rf.FormulaError, match=re.escape(f"write I({response})")):
        rf.mars(f"{response} ~ .", ozone)


@pytest.mark.parametrize("response", ["I(O3 + wind)", "O3 + 1", "O3 - wind", "log(O3 + wind)"])
def test_arithmetic_that_gives_one_response_is_fitted(response, ozone):
    fit = rf.mars(f"{response} ~ temp", ozone, linear="temp")
    np.testing.assert_allclose(fit.params, rf.ols(f"{response} ~ temp", ozone).params)


def test_cross_validation_scores_the_bounded_predictions():
    rng = np.random.default_rng(1)
    x = np.append(rng.uniform(0, 10, 199), 1e6)
    data = {"x": x, "y": np.minimum(x, 10) + rng.normal(size=200)}
    assert rf.mars("y ~ x", data).cv_rsquared > 0.5 > -100 > rf.mars("y ~ x", data, bounds=None).cv_rsquared


@pytest.mark.parametrize("bounds", ["none", 3, (1, 1), (0, 1, 2), ("a", "b"), (0, np.nan), True])
def test_bad_bounds_are_explained(bounds, ozone):
    with pytest.raises(ValueError, match="bounds must be"):
        rf.mars("O3 ~ temp", ozone, bounds=bounds)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("variable", ["town", "factor(zone)"])
def test_a_group_of_levels_is_one_term(variable, gaps):
    rng = np.random.default_rng(2)
    zone = rng.integers(0, 12, 600).astype(float)
    data = pd.DataFrame(
        {"zone": zone, "town": [f"t{z:.0f}" for z in zone], "y": 5.0 * (zone < 4) + np.sin(np.arange(600))}
    )
    data.loc[gaps & (zone == 0), ["zone", "town"]] = np.nan
    fit = rf.mars(f"y ~ {variable}", data)
    assert fit.summary()["rows"].tolist() == [600, np.sum(zone < 4)]
    assert ("1, 2 or 3, or is missing" if gaps else "0, 1, 2 or 3") in str(fit).replace(" t", " ")
    np.testing.assert_allclose(rf.ols(fit.formula, data).params, fit.params)
    in_group = {"zone": [1, None if gaps else 0], "town": ["t1", None if gaps else "t0"]}
    np.testing.assert_array_equal(fit.predict(in_group), [fit.params.sum()] * 2)
