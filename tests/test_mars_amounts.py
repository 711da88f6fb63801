"""MARS for amounts: the gamma and Tweedie families."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf

FAMILIES = {"gamma": {}, "tweedie": {"power": 1.4}}


def claims(family, seed=0, rows=3000, effect=1.0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["x", "z", "idle"]).assign(w=rng.integers(1, 5, rows))
    mean = 500 * np.exp(effect * (0.8 * data["x"].clip(0) - 0.3 * data["z"]))
    if family == "gamma":
        return data.assign(y=rng.gamma(data["w"], mean / data["w"]), mean=mean)
    count = data["w"] * (mean / 500) ** 0.6 / 2
    return data.assign(y=rng.gamma(1.5 * rng.poisson(count), mean / count / 1.5), mean=mean)


def fitted(family, data, **options):
    return rf.mars("y ~ x + z + idle", data, family=family, weights="w", **FAMILIES[family], **options)


@pytest.mark.parametrize("family", FAMILIES)
def test_it_finds_the_curve_and_its_summary_names_the_refit(family):
    data = claims(family)
    fit = fitted(family, data)
    assert np.log(fit.predict(data) / data["mean"]).std() < 0.08 and "idle" not in fit.formula
    call = next(line for line in str(fit).splitlines() if "from glm(" in line).split("from ")[1].rstrip(".")
    again = eval(call.replace("...", '"w"'), {"glm": rf.glm, "fit": fit, "data": data})
    pd.testing.assert_series_equal(again.params, fit.params)
    assert 0 < fit.cv_rsquared < fit.rsquared


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_units_of_amounts_and_weights_change_nothing(family, unit):
    data = claims(family, rows=600)
    fit, scaled = fitted(family, data), fitted(family, data.assign(y=data["y"] * unit, w=data["w"] / 365))
    assert scaled.formula == fit.formula
    np.testing.assert_allclose(
        [*np.divide(scaled.bounds, unit), scaled.cv_rsquared], [*fit.bounds, fit.cv_rsquared], 1e-6
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_noise_is_mostly_the_intercept_alone(family):
    assert sum(not fitted(family, claims(family, seed, 400, effect=0)).terms for seed in range(60)) >= 48


def test_amounts_over_many_powers_of_ten_are_fitted_at_the_small_end_too():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1000)
    log_mean = np.interp(x, [0, 2, 10], [2, 0, 16])
    fit = rf.mars("y ~ x", {"x": x, "y": rng.gamma(10, np.exp(log_mean) / 10)}, family="gamma")
    assert np.abs(fit.predict(scale="link") - log_mean).max() < 0.2


def test_a_level_without_claims_gets_the_least_prediction():
    data = claims("tweedie", rows=800).assign(g=np.arange(800) % 4 == 0)
    fit = rf.mars("y ~ x + g", data.assign(y=data["y"] * ~data["g"]), family="tweedie")
    assert fit.predict({"x": [0], "g": [True]}).item() == pytest.approx(fit.bounds[0])
    assert 0 < fit.cv_rsquared < 1
