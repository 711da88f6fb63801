"""MARS where chance has many tries: factors of many levels, and noise that gathers on a few rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import regformula as rf

RESPONSES = {
    "normal": ("gaussian", lambda rng, eta: eta + rng.normal(size=len(eta))),
    "skewed": ("gaussian", lambda rng, eta: eta + rng.exponential(size=len(eta))),
    "outcomes": ("binomial", lambda rng, eta: rng.random(len(eta)) < expit(2 * eta - 1)),
    "rare counts": ("poisson", lambda rng, eta: rng.poisson(0.3 * np.exp(eta))),
}


@pytest.mark.parametrize(("family", "draw"), RESPONSES.values(), ids=RESPONSES)
def test_a_factor_of_noise_gives_the_intercept_alone(family, draw):
    alone = []
    for seed, levels in enumerate([3, 10, 50, 100] * 30):
        rng = np.random.default_rng(seed)
        data = {"g": pd.Categorical(rng.integers(0, levels, 500)), "y": draw(rng, np.zeros(500))}
        alone.append(not rf.mars("y ~ g", data, family=family).terms)
    assert np.mean(alone) >= 0.85


@pytest.mark.parametrize(("family", "draw"), RESPONSES.values(), ids=RESPONSES)
def test_real_levels_are_found_among_many_idle_ones(family, draw):
    for rng in map(np.random.default_rng, range(5)):
        level = rng.integers(0, 50, 1000)
        data = {"g": pd.Categorical(level), "y": draw(rng, 2.0 * (level < 3))}
        by_level = rf.mars("y ~ g", data, family=family).fittedvalues.groupby(level).mean()
        assert by_level[:3].min() > by_level[3:].quantile(0.9)


def incomes(rows, seed):
    """An additive mean, with rare huge incomes that are mostly those of graduates."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.integers(20, 70, rows) for name in ("age", "year", "hours", "tenure")})
    data["graduate"], data["region"] = (rng.random(rows) < 0.08) * 1.0, rng.choice(list("abcdef"), rows)
    usual = 10 + 0.3 * data["age"].clip(upper=45) + 10 * data["graduate"]
    chance = 0.001 + 0.06 * data["graduate"]
    income = usual * rng.gamma(4, 1 / 4, rows) + 400 * (rng.random(rows) < chance)
    return data.assign(income=income), usual + 400 * chance


def test_products_do_not_chase_the_noisiest_rows():
    new, truth = incomes(5000, 99)
    fits = [rf.mars("income ~ .", incomes(4000, seed)[0], degree=2, bounds=None) for seed in range(12)]
    errors = [np.mean((fit.predict(new) - truth) ** 2) for fit in fits]
    assert np.mean(errors) < 0.01 * np.var(new["income"] - truth)


def test_a_true_product_on_few_rows_is_not_taken_for_noise():
    for rng in map(np.random.default_rng, range(10)):
        x, rare = rng.normal(size=400), np.arange(400) < 12
        fit = rf.mars(
            "y ~ x + rare", {"x": x, "rare": rare, "y": rare * (20 + 10 * x) + rng.normal(size=400)}, degree=2
        )
        assert fit.ssr / 400 < 1.1**2


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_rare_events_in_many_rows_give_the_true_terms_and_no_others(family):
    """There are about 300 events, so a plain pilot of 10,000 rows would hold 15."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(200_000, 5)), columns=list("abcde"))
    log_rate = -9.5 + 2.5 * data["a"] + 4 * np.abs(data["b"] - 0.5) + data["c"]
    fit = rf.mars("y ~ .", data.assign(y=1.0 * (rng.random(200_000) < np.exp(log_rate))), family=family, degree=2)
    assert ":" not in fit.formula and fit.summary()["rows"].min() > 5000
    assert (fit.predict(scale="link") - log_rate).std() < 0.35
