"""MARS on frequency tables and counts of successes, which must give what the rows that they count would give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regformula as rf
from regformula.numerics.families import family_named
from regformula.numerics.mars import Problem, Settings, search, tabulated
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.tables import pilot_rows

PREDICTORS = ["dose", "age", "site"]
RIGHT = " ~ " + " + ".join(PREDICTORS)


def raw_rows(rows, seed=0):
    """Coarse predictors of very unequal frequency, with a bend, an interaction and gaps."""
    rng = np.random.default_rng(seed)
    dose, age = rng.geometric(0.25, rows).clip(max=14), 10.0 * rng.binomial(6, 0.3, rows)
    site = rng.choice(list("abcdef"), rows, p=[0.4, 0.3, 0.15, 0.1, 0.04, 0.01])
    gap = rng.random(rows) < 0.1
    eta = -1 + 0.4 * (dose - 5).clip(0) + np.isin(site, ["b", "d"]) * (0.05 * age - 2) + gap
    data = pd.DataFrame({"dose": dose, "age": np.where(gap, np.nan, age), "site": site})
    return data.assign(ill=(rng.random(rows) < expit(eta)) * 1, visits=rng.poisson(np.exp(eta / 2)))


def frequencies(raw, response):
    return raw.value_counts([*PREDICTORS, response], dropna=False).reset_index()


def assert_same_model(fit, expected, raw):
    assert fit.terms == expected.terms
    assert (fit.method, fit.stop_reason) == (expected.method, expected.stop_reason)
    assert fit.bounds == pytest.approx(expected.bounds)
    assert fit.summary()["rows"].tolist() == expected.summary()["rows"].tolist()
    np.testing.assert_allclose(fit.predict(raw), expected.predict(raw), rtol=1e-6)
    np.testing.assert_allclose(fit.pruning_path["gcv"], expected.pruning_path["gcv"], rtol=1e-6)
    assert fit.cv_deviance == pytest.approx(expected.cv_deviance, rel=1e-6)


@pytest.mark.parametrize(
    ("rows", "options"), [(300, {}), (3000, {"degree": 2}), (1000, {"prune": "cv"}), (30_000, {"degree": 2})]
)
def test_every_layout_of_two_outcomes_gives_the_model_of_the_raw_rows(rows, options):
    raw, options = raw_rows(rows), options | {"family": "binomial", "folds": 3}
    expected = rf.mars("ill" + RIGHT, raw, **options)
    assert expected.terms
    table = rf.mars("ill" + RIGHT, frequencies(raw, "ill"), weights="count", **options)
    assert_same_model(table, expected, raw)
    for name in ("nobs", "gcv", "grsq", "cv_rsquared", "cv_log_loss", "cv_auc"):
        assert getattr(table, name) == pytest.approx(getattr(expected, name), rel=1e-6), name

    cells = raw.groupby(PREDICTORS, dropna=False)["ill"].agg(ill="sum", trials="size").reset_index()
    halves = cells.assign(count=2)
    assert_same_model(rf.mars("cbind(ill, trials - ill)" + RIGHT, cells, **options), expected, raw)
    assert_same_model(rf.mars("I(ill / trials)" + RIGHT, cells, weights="trials", **options), expected, raw)
    assert_same_model(
        rf.mars("cbind(ill, trials - ill)" + RIGHT, halves, weights="count", **options),
        rf.mars("ill" + RIGHT, pd.concat([raw, raw]), **options),
        raw,
    )


@pytest.mark.parametrize("offset", ["", " + offset(log(dose))"])
def test_a_table_of_counts_gives_the_model_of_the_raw_rows(offset):
    raw, options = raw_rows(3000), {"family": "poisson", "degree": 2, "folds": 3}
    expected = rf.mars("visits" + RIGHT + offset, raw, **options)
    table = rf.mars("visits" + RIGHT + offset, frequencies(raw, "visits"), weights="count", **options)
    assert expected.terms
    assert_same_model(table, expected, raw)
    assert (table.gcv, table.cv_rsquared) == pytest.approx((expected.gcv, expected.cv_rsquared))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(("seed", "rows"), [(1, 60), (2, 400), (3, 1500), (4, 7000)])
def test_the_search_counts_repeats_as_it_would_the_rows_written_out(seed, rows, family):
    raw = raw_rows(rows, seed).fillna({"age": 15})
    columns = [raw["dose"] ** 1.5, raw["age"], *(raw["site"] == site for site in "abcdef")]
    variable, y = np.array([0, 1] + [2] * 6), raw["ill" if family == "binomial" else "visits"].to_numpy(float)
    problem = Problem([x.to_numpy(float) for x in columns], y, None, variable, variable == 2)
    problem = replace(problem, family=family_named(family))
    table = tabulated(problem)
    assert len(table.y) < table.observations == rows
    found, expected = (search(each, Settings(2)) for each in (table, problem))
    assert (found.grown, found.terms) == (expected.grown, expected.terms)
    np.testing.assert_allclose(found.gcv, expected.gcv, rtol=1e-6)


def test_a_table_of_a_hundred_million_shows_a_bend_in_a_rare_risk():
    rng, age = np.random.default_rng(5), np.arange(100.0)
    log_odds = -11 + 0.06 * (age - 40).clip(0)
    table = {"age": age, "deaths": rng.binomial(10**6, expit(log_odds))}
    fit = rf.mars("cbind(deaths, 1e6 - deaths) ~ age", table, family="binomial", folds=3)
    assert (fit.method, fit.summary()["rows"].iloc[0]) == ("ml", 10**8)
    assert np.abs(fit.predict(table, scale="link") - log_odds).max() < 0.2
    assert fit.cv_rsquared == pytest.approx(fit.rsquared, abs=0.01)
    assert 0 < fit.grsq < fit.rsquared


def test_one_row_of_many_trials_is_enough():
    fit = rf.mars("cbind(s, f) ~ x", {"s": [3], "f": [6], "x": [1]}, family="binomial")
    assert fit.predict().tolist() == pytest.approx([3.5 / 10])


def test_gaussian_weights_stay_precisions():
    table = frequencies(raw_rows(3000), "visits")
    whole, scaled = (rf.mars("visits" + RIGHT, table, weights=table["count"] * unit) for unit in (1, 0.37))
    assert whole.terms == scaled.terms
    assert whole.summary()["rows"].iloc[0] == len(table)


@pytest.mark.parametrize("scale", [1, 10**6])
def test_the_folds_part_the_observations_of_a_table(scale):
    repeats = scale * np.array([1.0, 2, 30, 67])
    table = Problem([np.arange(4.0)], np.arange(4.0), repeats, np.zeros(1, int), np.zeros(1, bool), repeats=repeats)
    held = np.zeros(4)
    for training, held_out, rows in splits(table, 5, 0):
        assert held_out.observations == pytest.approx(20 * scale, rel=0.01)
        assert training.observations + held_out.observations == 100 * scale
        np.testing.assert_allclose(training.weights, training.repeats)
        held[rows] += held_out.repeats
    np.testing.assert_array_equal(held, repeats)


def test_the_sample_of_a_long_table_follows_its_counts():
    rng = np.random.default_rng(6)
    x, y = rng.random(30_000), rng.integers(0, 2, 30_000) * 1.0
    repeats = np.where(x > 0.99, 1000.0, 1.0)
    pilot = pilot_rows(Problem([x], y, repeats, np.zeros(1, int), np.zeros(1, bool), repeats=repeats))
    assert pilot.observations <= 10_000
    assert pilot.weights.sum() == pytest.approx(repeats.sum())
    assert pilot.mean(pilot.columns[0]) == pytest.approx(np.average(x, weights=repeats), abs=0.005)
