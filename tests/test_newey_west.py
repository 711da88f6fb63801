"""Newey-West and Driscoll-Kraay errors: sandwich's numbers, distances in time, and the features that they reach."""

import numpy as np
import pandas as pd
import pytest
from reference import assert_close, cases, data_of

import regformula as rf
from regformula.design import chunks
from regformula.numerics import newey_west

OZONE = rf.datasets.load("ozone")
AIR = rf.datasets.load("airquality")
FORMULA = "O3 ~ temp + ibh"
STEPS = np.flatnonzero(np.random.default_rng(0).random(500) < 0.8)[: len(OZONE)]  # a series with gaps


def by_definition(fit, times, lags):
    """The sandwich, with a weight for every pair of rows."""
    X = fit.design_matrix().to_numpy()
    scores = np.linalg.pinv(X) * fit.resid.to_numpy()
    weights = np.clip(1 - np.abs(np.subtract.outer(times, times)) / (lags + 1), 0, None)
    return scores @ weights @ scores.T


@cases("newey_west")
def test_sandwich(case):
    options = {name: case[name] for name in ("weights", "subset", "maxlags", "time", "family") if name in case}
    fit = (rf.glm if "family" in case else rf.ols)(case["formula"], data_of(case), cov_type="HAC", **options)
    kept, expected = fit.params.dropna().index, np.array(case["cov"])
    errors = np.sqrt(expected.diagonal())
    assert_close(fit.cov_params().loc[kept, kept], expected, scale=100 * np.outer(errors, errors))


@pytest.mark.parametrize("keywords", [{"maxlags": 4}, {"maxlags": 9, "use_correction": True, "kernel": "bartlett"}])
def test_a_statsmodels_script(keywords):
    theirs, ours = (
        package.ols(FORMULA, OZONE).fit(cov_type="HAC", cov_kwds=keywords, use_t=False)
        for package in (pytest.importorskip("statsmodels.formula.api"), rf)
    )
    assert_close(ours.pvalues, theirs.pvalues)
    assert_close(ours.fvalue, theirs.fvalue)
    assert_close(ours.update().bse, theirs.bse)


@pytest.mark.parametrize(
    ("times", "step"),
    [
        (STEPS, "1"),
        (1950 + 5 * STEPS, "5"),
        (np.round(1949 + STEPS / 12, 3), "0.08333"),
        (pd.Categorical(STEPS), "1"),
        (pd.to_timedelta(STEPS, "h"), "0.04167"),
        (pd.period_range("1900", periods=500, freq="Q")[STEPS], "3 months"),
        (pd.period_range("1700", periods=500, freq="Y")[STEPS], "12 months"),
        (pd.date_range("2000", periods=500, freq="MS")[STEPS], "1 month"),
        (pd.date_range("2000", periods=500, freq="BME")[STEPS], "1 month"),
        (pd.date_range("2000", periods=500, freq="MS")[STEPS].strftime("%Y%m").astype(int), "1 month"),
        (pd.date_range("2000", periods=500, freq="6W")[STEPS], "42 days"),
        (pd.date_range("2000", periods=500, freq="D", tz="Europe/London")[STEPS], "1 day"),
        (pd.date_range("2000", periods=500, freq="B")[STEPS], "1 weekday"),
        (pd.date_range("2000", periods=500, freq="B")[STEPS].strftime("%Y%m%d").astype(int), "1 weekday"),
        (pd.date_range("2021-10-25", periods=500, freq="h", tz="Europe/Berlin")[STEPS], "1 hour"),
        (pd.date_range("2021", periods=500, freq="15min")[STEPS], "15 minutes"),
    ],
    ids=lambda item: item if isinstance(item, str) else type(item).__name__,
)
def test_distance_is_counted_in_the_steps_of_the_series(times, step):
    shuffled = OZONE.assign(t=times).sample(frac=1, random_state=1)
    fit = rf.ols(FORMULA, shuffled, time="t", maxlags=3)
    assert_close(fit.cov_params(), by_definition(rf.ols(FORMULA, OZONE), STEPS, 3))
    assert f"Newey-West (HAC; 3 lags of {step} in t)" in str(fit)


def test_irregular_times_are_counted_in_their_typical_gap():
    seconds = np.cumsum(np.random.default_rng(0).integers(1, 4000, len(OZONE)))
    fit = rf.ols(FORMULA, OZONE, time=pd.to_datetime(seconds, unit="s"))
    assert_close(fit.cov_params(), by_definition(fit, seconds / np.median(np.diff(seconds)), 5))


@pytest.mark.parametrize("time", [None, "doy", "doy %/% 7"])
@pytest.mark.parametrize("formula", [FORMULA, "O3 ~ temp + factor(unit)"])
def test_chunks_partitions_and_wide_factors(formula, time, monkeypatch, tmp_path):
    """Some partitions are shorter than the lags, and one has no usable row."""
    dask = pytest.importorskip("dask.dataframe")
    data = pd.concat([OZONE, OZONE.assign(doy=OZONE.doy + 400, O3=OZONE.O3[::-1].to_numpy())], ignore_index=True)
    data = data.assign(unit=data.index % 220, O3=data.O3.mask(data.index.isin(range(10, 14))))
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 256)
    monkeypatch.setattr(newey_west, "_BLOCK", 32)
    fit = rf.ols(formula, data, maxlags=6, time=time)
    days = data.doy[fit.rows].to_numpy()
    expected = by_definition(fit, {None: np.arange(fit.nobs), "doy": days}.get(time, days // 7), 6)
    fit.save(tmp_path / "fit.json")
    parts = dask.from_pandas(data, 1).repartition(divisions=[0, 8, 10, 14, 17, 300, len(data) - 1])
    assert_close(rf.load(tmp_path / "fit.json").t_test("temp").sd, fit.bse["temp"])
    for other in (fit, rf.ols(formula, parts, maxlags=6, time=time)):
        assert_close(other.cov_params(), expected, scale=100 * np.outer(fit.bse, fit.bse))
        assert_close(other.bse, np.sqrt(expected.diagonal()))
        assert str(other) == str(fit)


def test_a_panel_is_summed_by_time():
    dummies, absorbed = (rf.ols(f, AIR, time="Day") for f in ("Temp ~ Wind + factor(Month)", "Temp ~ Wind | Month"))
    assert "Driscoll-Kraay (rows summed within 31 times; 3 lags of 1 in Day); t on 30 df" in str(absorbed)
    assert_close(absorbed.conf_int().loc["Wind"], dummies.conf_int().loc["Wind"])
    means_alone = rf.ols("Temp ~ factor(Month)", AIR, time="Month")
    assert means_alone.bse.isna().all()
    assert "means of whole times" in " ".join(str(means_alone).split())


def test_the_covariance_reaches_tests_and_refits():
    fit = rf.ols("O3 ~ temp + ibh + wind", OZONE, time=STEPS, maxlags=8)
    small = fit.update("~ . - wind")
    assert_close(small.bse, rf.ols(FORMULA, OZONE, time=STEPS, maxlags=8).bse)
    for direction in ("both", "exhaustive"):
        assert_close(rf.step(fit, direction=direction, criterion="bic").bse, small.bse)
    tests = [rf.anova(small, fit), rf.anova(fit, type=2).loc[["wind"]], rf.add1(small, "~ . + wind"), rf.drop1(fit)]
    for table in (*tests, fit.f_test("wind = 0")):
        assert_close(table["F"].iloc[-1], fit.tvalues["wind"] ** 2)
    assert "Newey-West (HAC; 8 lags" in " ".join(str(rf.compare(small, fit, cv=3)).split())
    with pytest.raises(rf.DataError, match="different kinds of covariance"):
        rf.anova(small.update("~ 1"), small.fit(cov_kwds={"maxlags": 2}), fit)


def test_changing_the_covariance():
    plain = rf.ols("Ozone ~ Wind", AIR)
    timed = plain.fit(cov_type="HAC", cov_kwds={"time": AIR.index[plain.rows]})
    assert_close(timed.bse, rf.ols("Ozone ~ Wind", AIR, time=AIR.index).bse)
    assert_close(timed.fit(cov_kwds={"maxlags": 2}).bse, rf.ols("Ozone ~ Wind", AIR, time=AIR.index, maxlags=2).bse)
    assert_close(timed.fit(cov_kwds={"maxlags": 0}).bse, plain.fit(cov_type="HC0").bse)
    assert_close(timed.fit(cov_type="nonrobust").update(data=AIR[:50]).bse, plain.update(data=AIR[:50]).bse)
    with pytest.raises(rf.DataError, match="time came as an array"):
        timed.update(data=AIR)


def test_the_default_lags_follow_the_rows():
    fit = rf.ols(FORMULA, OZONE, cov_type="HAC")
    assert "5 lags by row" in str(fit)
    assert "4 lags by row" in str(fit.update(data=OZONE[:100]))
    assert "3 lags by row" in str(fit.update(data=OZONE[:99]))


def test_check_recommends_it():
    def finding(data, **options):
        return rf.ols("O3 ~ ibh", data, **options).check().loc["independence", "finding"]

    assert 'cov_type="HAC"' in finding(OZONE)
    assert "Newey-West standard errors allow for that over 5 lags" in finding(OZONE, time=STEPS)
    assert "Not tested" in finding(OZONE, time=np.roll(STEPS, 9))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"maxlags": -1}, "whole number"),
        ({"maxlags": 2.5}, "whole number"),
        ({"maxlags": 10**9}, "at most 329 steps apart"),
        ({"maxlags": 2, "cov_type": "HC1"}, "Choose one"),
        ({"time": "doy", "cluster": "vis"}, "Choose one"),
        ({"cov_type": "HAC", "cluster": "vis"}, "Choose one"),
        ({"time": "as.character(doy)"}, "numbers, dates or periods"),
        ({"time": OZONE.doy.mask(OZONE.index == 3)}, "time is missing on 1 row"),
        ({"time": "0 * doy"}, "the same time"),
        ({"time": "day"}, "Did you mean 'doy'"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        rf.ols(FORMULA, OZONE, **options)


@pytest.mark.parametrize(
    ("per_year", "spell", "step"),
    [
        (4, lambda year, period: 100 * year + period, "1 quarter"),
        (4, lambda year, period: 10 * year + period, "1 quarter"),
        (4, lambda year, period: year + period / 10, "1 quarter"),
        (4, lambda year, period: 100 * year + 3 * period, "3 months"),
        (4, lambda year, period: year + (period - 1) / 4, "0.25"),
        (2, lambda year, period: 100 * year + period, "1 half-year"),
        (12, lambda year, period: 100 * year + period, "1 month"),
        (12, lambda year, period: year + period / 100, "1 month"),
    ],
)
def test_the_periods_of_a_year_follow_one_another_however_they_are_spelt(per_year, spell, step):
    year, period = np.divmod(np.arange(60), per_year)
    fit = rf.ols("O3 ~ temp", OZONE[:60], time=spell(1970 + year, period + 1), maxlags=3)
    assert f"3 lags of {step} in" in str(fit)
    assert_close(fit.bse, rf.ols("O3 ~ temp", OZONE[:60], maxlags=3).bse)


def test_numbered_weeks_follow_one_another_through_a_long_year():
    weeks = pd.date_range("2019-10-07", periods=90, freq="7D").isocalendar()
    fit = rf.ols("O3 ~ temp", OZONE[:90], time=(100 * weeks["year"] + weeks["week"]).to_numpy(int), maxlags=3)
    assert_close(fit.bse, rf.ols("O3 ~ temp", OZONE[:90], maxlags=3).bse)
