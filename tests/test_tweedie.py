"""The Tweedie family against statsmodels, and against the families at the ends of its powers."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import regformula as rf

FORMULA = "premium ~ age + area"


@pytest.fixture
def policies():
    """A Poisson number of gamma claims on each policy, over its years."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.uniform(18, 80, 600), "area": rng.choice(list("abc"), 600)})
    data["years"] = rng.uniform(0.2, 3, 600)
    claims = rng.poisson(data["years"] * np.exp(0.3 - 0.02 * data["age"] + 0.5 * (data["area"] == "b")))
    return data.assign(premium=rng.gamma(2 * claims, 400) / data["years"])


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
@pytest.mark.parametrize("weights", [None, "years"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_it_matches_statsmodels(power, weights, cov_type, policies):
    ours = rf.glm(FORMULA, policies, "tweedie", power=power, weights=weights, cov_type=cov_type)
    family, precisions = sm.families.Tweedie(var_power=power), policies[weights] if weights else None
    theirs = smf.glm(FORMULA, policies, family=family, var_weights=precisions).fit(tol=1e-13, maxiter=500)
    errors = theirs.bse
    if cov_type == "HC0":  # statsmodels' own takes the observed information for its bread, and R's the expected
        scores, bread = theirs.model.score_obs(theirs.params, scale=1), theirs.normalized_cov_params
        errors = pd.Series(np.sqrt(np.diag(bread @ (scores.T @ scores) @ bread.to_numpy())), theirs.params.index)
    np.testing.assert_allclose(ours.params, theirs.params[ours.params.index], rtol=1e-6)
    np.testing.assert_allclose(ours.bse, errors[ours.params.index], rtol=1e-6)
    expected = [theirs.deviance, theirs.null_deviance, theirs.pearson_chi2]
    np.testing.assert_allclose([ours.deviance, ours.null_deviance, ours.pearson_chi2], expected, rtol=1e-6)
    assert rf.glm(FORMULA, policies, family, weights=weights).params.equals(ours.params)


@pytest.mark.parametrize(("power", "family"), [(1 + 1e-9, "quasipoisson"), (2 - 1e-9, "gamma")])
def test_the_ends_of_its_powers_are_other_families(power, family, policies):
    paid = policies.query("premium > 0")
    near, end = rf.glm(FORMULA, paid, "tweedie", power=power), rf.glm(FORMULA, paid, family, link="log")
    np.testing.assert_allclose([*near.params, *near.bse, near.deviance], [*end.params, *end.bse, end.deviance], 1e-6)


def test_units_and_partitions_change_no_test(policies):
    fit = rf.glm(FORMULA, policies, "tweedie", weights="years")
    rescaled = policies.assign(premium=policies["premium"] / 1e9, years=policies["years"] * 365)
    for data in (rescaled, dd.from_pandas(policies, 3)):
        np.testing.assert_allclose(rf.drop1(fit.update(data=data))["F"], rf.drop1(fit)["F"], rtol=1e-7)


def test_a_level_without_claims_is_separated(policies):
    data = policies.assign(premium=policies["premium"] * (policies["area"] != "c"))
    fit, rest = (rf.glm(FORMULA, rows, "tweedie") for rows in (data, data.query("area != 'c'")))
    assert fit.params["area[T.c]"] == -np.inf
    np.testing.assert_allclose(fit.bse[rest.bse.index], rest.bse, rtol=1e-7)


def test_the_power_is_saved(policies, tmp_path):
    fit = rf.glm(FORMULA, policies, "tweedie", power=1.3)
    fit.save(tmp_path / "model.json")
    loaded = rf.load(tmp_path / "model.json")
    assert (loaded.power, str(loaded)) == (1.3, str(fit))


def test_what_makes_no_sense_is_refused(policies):
    for power in (1, 2, "1.5", np.nan):
        with pytest.raises(ValueError, match="power must be a number above 1 and below 2"):
            rf.glm(FORMULA, policies, "tweedie", power=power)
    with pytest.raises(ValueError, match='power= is for family="tweedie"'):
        rf.glm(FORMULA, policies, "quasipoisson", power=1.5)
    with pytest.raises(rf.DataError, match="differ in family"):
        rf.anova(rf.glm("premium ~ age", policies, "tweedie", power=1.3), rf.glm(FORMULA, policies, "tweedie"))
    with pytest.raises(rf.DataError, match='family="tweedie"'):
        rf.glm(FORMULA, policies, "gamma")
