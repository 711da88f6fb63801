"""A variable's share is what the fitted model loses when it is shuffled."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regformula as rf


def every_shuffle(data, name):
    """Return each row with each row's value of one column."""
    values = np.tile(data[name].to_numpy(), len(data))
    return data.loc[data.index.repeat(len(data))].assign(**{name: values})


def shuffled_shares(fit, data, loss):
    names = fit.importance().index
    with warnings.catch_warnings(action="ignore"):
        losses = pd.Series({name: loss(every_shuffle(data, name)) - loss(data) for name in names})
    return losses / losses.sum()


def test_shares_are_the_mean_loss_over_every_shuffle(ozone):
    data = ozone.assign(season=pd.Categorical(ozone["doy"] // 92), w=np.linspace(1, 3, len(ozone)))
    fit = rf.mars("O3 ~ . - doy - w", data, degree=2, weights="w", bounds=None)
    expected = shuffled_shares(fit, data, lambda rows: (rows["w"] * (rows["O3"] - fit.predict(rows)) ** 2).mean())
    np.testing.assert_allclose(fit.importance()["share"], expected, atol=1e-9)
    assert fit.importance()["share"].is_monotonic_decreasing


def test_shares_of_two_outcomes_are_close_to_those_of_the_log_loss(ozone):
    data = ozone.assign(O3=ozone["O3"] > 12)
    fit = rf.mars("O3 ~ .", data, family="binomial", degree=2)
    expected = shuffled_shares(fit, data, lambda rows: -np.log(np.abs(~rows["O3"] - fit.predict(rows))).mean())
    np.testing.assert_allclose(fit.importance()["share"], expected, atol=0.03)


def test_temperature_leads_on_ozone_in_the_table_the_words_and_the_plots(ozone):
    fit = rf.mars("O3 ~ .", ozone, degree=2)
    assert fit.importance().index[0] == fit.segments().index[0] == fit.plot_effects().axes[0].get_xlabel() == "temp"
    shuffled = rf.mars("O3 ~ .", ozone.sample(frac=1, random_state=0), degree=2)
    pd.testing.assert_frame_equal(shuffled.importance(), fit.importance())


def test_a_table_has_the_shares_of_its_rows(ozone):
    rows = ozone.assign(smog=ozone["O3"] > 12, warm=ozone["temp"] // 10, high=ozone["ibh"] // 2000)
    table = rows.groupby(["warm", "high"], as_index=False).agg(yes=("smog", "sum"), days=("smog", "size"))
    counted = rf.mars("cbind(yes, days - yes) ~ warm + high", table, family="binomial").importance()
    pd.testing.assert_frame_equal(counted, rf.mars("smog ~ warm + high", rows, family="binomial").importance())


def test_a_level_without_events_has_a_finite_share():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(list("abc"), 600), "x": rng.random(600)})
    data["y"] = rng.poisson(np.exp(1 + data["x"])) * (data["g"] != "a")
    with warnings.catch_warnings(action="ignore"):
        shares = rf.mars("y ~ x + g", data, family="poisson").importance()["share"]
    assert shares.index.tolist() == ["g", "x"] and shares.sum() == pytest.approx(1) and shares.min() > 0


def test_shares_are_saved_and_an_older_file_has_none(ozone, tmp_path):
    fit = rf.mars("O3 ~ temp + ibh + wind", ozone)
    fit.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(rf.load(tmp_path / "model.json").importance(), fit.importance())
    released = rf.load(Path(__file__).parent / "saved" / "mars-2.json").importance()
    assert released["share"].isna().all() and released["subsets"].is_monotonic_decreasing
