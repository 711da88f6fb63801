"""The prediction intervals of MARS cover where the noise is large as well as where it is small."""

import warnings

import numpy as np
import pandas as pd
import pytest

import regformula as rf

NOISE = {
    "a step in a column with no effect": lambda data: np.where(data["z"] > 0.5, 3, 0.5),
    "a slope in a column with an effect": lambda data: 0.3 + 2 * data["b"],
    "a level": lambda data: np.where(data["g"] == "p", 3, 1),
    "both": lambda data: np.exp(2 * data["z"] + 2 * data["b"] - 2),
}


def table(rows, noise, seed=0):
    """Return some rows, with the noise's standard deviation in the column sd."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((rows, 3)), columns=list("abz")).assign(g=rng.choice(list("pqrs"), rows))
    sd = NOISE[noise](data)
    return data.assign(sd=sd, y=10 * (data["a"] - 0.4).clip(0) + 3 * data["b"] + sd * rng.normal(size=rows))


def covered(band, data):
    return (data["y"] >= band["lower"]) & (data["y"] <= band["upper"])


@pytest.mark.parametrize("noise", NOISE)
def test_intervals_cover_the_noisiest_rows_and_the_calmest(noise):
    new = table(20_000, noise, seed=9).sort_values("sd")
    fits = [rf.mars("y ~ a + b + z + g", table(1500, noise, seed)) for seed in range(5)]
    inside = np.mean([covered(fit.predict(new, interval="prediction"), new) for fit in fits], axis=0)
    assert [inside[:4000].mean(), inside.mean(), inside[-4000:].mean()] == pytest.approx([0.95] * 3, abs=0.02)


def test_rows_without_the_noise_s_column_get_intervals_that_are_right_on_average():
    fit, new = rf.mars("y ~ a + b + z", table(3000, "both")), table(20_000, "both", seed=1).sort_values("b")
    assert "z" not in fit.formula
    with pytest.warns(UserWarning, match="errors depends on z, which the new data lack"):
        inside = covered(fit.predict(new[["a", "b"]], interval="prediction"), new)
    assert [inside[:4000].mean(), inside[-4000:].mean()] == pytest.approx([0.95] * 2, abs=0.025)


def test_every_way_to_ask_gives_the_same_interval(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    data = table(600, "both").assign(w=np.linspace(1, 2, 600))
    fit = rf.mars("y ~ a + b + log(z) + g", data, weights="w", subset="a > 0.1")
    band = fit.predict(data, interval="prediction")
    assert (band["upper"] - band["lower"]).corr(data["z"]) > 0.3
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(fit.predict(interval="prediction"), band[fit.rows])
    pd.testing.assert_frame_equal(rf.load(tmp_path / "model.json").predict(data, interval="prediction"), band)
    pd.testing.assert_frame_equal(fit.predict(dd.from_pandas(data, 3), interval="prediction").compute(), band)


def test_a_strange_value_in_the_noise_s_column_costs_no_interval():
    fit = rf.mars("y ~ a + b + log(z)", table(1000, "both"))
    band = fit.predict({"a": 0.9, "b": 0.5, "z": [np.nan, -1, 1e300, 0.5]}, interval="prediction")
    widths = band["upper"] - band["lower"]
    assert widths.between(widths[3] / 2, widths[3] * 10).all()


def test_a_function_of_the_user_s_that_the_model_does_not_use_is_not_needed_to_load_it(tmp_path):
    fit = rf.mars("y ~ a + b + own(z)", table(1000, "both"), env={"own": lambda z: z})
    fit.save(tmp_path / "model.json")
    new = {"a": [0.5], "b": [0.5]}
    expected = fit.predict(new, interval="prediction")
    pd.testing.assert_frame_equal(rf.load(tmp_path / "model.json").predict(new, interval="prediction"), expected)


def test_a_response_that_is_never_negative_gets_no_negative_limit(ozone):
    with warnings.catch_warnings(action="ignore"):
        lowest = {
            bounds: rf.mars("O3 ~ .", ozone, bounds=bounds).predict(ozone, interval="prediction")["lower"].min()
            for bounds in ("auto", (0, None), (-5, None), None)
        }
    assert lowest["auto"] == lowest[0, None] == 0
    assert lowest[-5, None] < 0 and lowest[None] < 0


def test_an_interval_beyond_the_data_is_as_wide_as_at_their_end():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 1, (2, 1000))
    fit = rf.mars("y ~ x + z", {"x": x, "z": z, "y": x + rng.normal(size=1000) * np.exp(z)})
    band = fit.predict({"x": 0.5, "z": [-9, z.min(), z.max(), 9]}, interval="prediction")
    below, lowest, highest, above = band["upper"] - band["lower"]
    assert [below, above] == pytest.approx([lowest, highest]) and highest > 2 * lowest
