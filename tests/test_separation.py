"""Separation is decided exactly: infinite coefficients beside the limits of the rest, and no false alarm."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import regformula as rf


def words(table):
    return " ".join(str(table).split())


@pytest.fixture
def trial():
    """Everyone in arm c recovered."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"arm": np.repeat(list("abc"), 30), "x": rng.normal(size=90)})
    return data.assign(y=(rng.logistic(size=90) < data["x"]) | (data["arm"] == "c"))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_a_level_with_only_successes(link, trial):
    fit = rf.glm("y ~ arm + x", trial, "binomial", link=link)
    rest = rf.glm("y ~ arm + x", trial, "binomial", link=link, subset="arm != 'c'")
    assert fit.params["arm[T.c]"] == np.inf
    assert np.isnan([fit.bse["arm[T.c]"], fit.pvalues["arm[T.c]"]]).all()
    np.testing.assert_allclose(fit.params.drop("arm[T.c]"), rest.params, rtol=1e-8)
    np.testing.assert_allclose(fit.bse.drop("arm[T.c]"), rest.bse, rtol=1e-8)
    assert (fit.deviance, fit.df_resid) == (pytest.approx(rest.deviance), 86)
    assert (fit.fittedvalues[60:] == 1).all()
    assert "Infinite: arm[T.c]" in str(fit)
    assert 'method="firth"' in str(fit)


def test_a_separated_baseline_makes_the_intercept_and_its_contrasts_infinite(trial):
    fit, plain = rf.logit("y ~ relevel(arm, 'c') + x", trial), rf.logit("y ~ arm + x", trial)
    assert fit.params.tolist() == [np.inf, -np.inf, -np.inf, pytest.approx(plain.params["x"])]
    contrast = fit.t_test("relevel(arm, 'c')[T.b] - relevel(arm, 'c')[T.a]")
    np.testing.assert_allclose([contrast.effect, contrast.sd], [[plain.params["arm[T.b]"]], [plain.bse["arm[T.b]"]]])
    pd.testing.assert_frame_equal(*(each.predict(trial, interval="confidence") for each in (fit, plain)))


def test_likelihood_ratios_still_work_and_wald_tests_say_why_not(trial):
    fit, smaller = rf.logit("y ~ arm + x", trial), rf.logit("y ~ x", trial)
    fall = smaller.deviance - fit.deviance
    assert rf.drop1(fit).loc["arm", ["df", "deviance"]].tolist() == [2, pytest.approx(fall)]
    assert rf.anova(smaller, fit)["deviance"][2] == pytest.approx(fall)
    assert sorted(rf.step(smaller, scope="~ x * arm").terms) == ["arm", "x"]
    with pytest.raises(rf.DataError, match="no Wald test"):
        fit.f_test("arm")


def test_an_infinite_estimate_has_one_finite_profile_limit(trial):
    fit = rf.logit("y ~ arm + x", trial)
    lower, upper = fit.conf_int(method="profile").loc["arm[T.c]"]
    held = rf.logit("y ~ I(arm == 'b') + x + offset(b * (arm == 'c'))", trial, env={"b": lower})
    assert (held.deviance - fit.deviance, upper) == (pytest.approx(3.841458820694124), np.inf)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e6, 0), (86400, 1.7e9)])
def test_a_tie_on_the_boundary(unit, origin):
    x = np.array([1, 2, 3, 4, 4, 4, 5, 6]) * unit + origin
    fit = rf.logit("y ~ x", {"x": x, "y": [0, 0, 0, 0, 1, 1, 1, 1]})
    assert fit.params.tolist() == [-np.inf, np.inf]
    np.testing.assert_allclose(fit.fittedvalues, [0, 0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1])
    assert fit.deviance == pytest.approx(-2 * np.log(4 / 27))


def test_complete_separation_predicts_nothing_within_its_gap():
    fit = rf.logit("y ~ x", {"x": [1, 2, 3, 6, 7], "y": [0, 0, 0, 1, 1]})
    assert (fit.params.tolist(), fit.deviance, fit.auc) == ([-np.inf, np.inf], 0, 1)
    with pytest.warns(UserWarning, match="cannot determine the prediction for 1 row"):
        np.testing.assert_array_equal(fit.predict({"x": [0, 3, 4, 6, 9]}), [0, 0, np.nan, 1, 1])


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "negative_binomial"])
def test_a_level_with_only_zero_counts(family):
    quine = rf.datasets.load("quine")
    data = quine.assign(Days=quine["Days"] * (quine["Age"] != "F2"))
    fit, rest = rf.glm("Days ~ Age + Eth", data, family), rf.glm("Days ~ Age + Eth", data, family, subset="Age != 'F2'")
    assert fit.params["Age[T.F2]"] == -np.inf
    np.testing.assert_allclose([*fit.params.drop("Age[T.F2]"), fit.theta], [*rest.params, rest.theta], rtol=1e-8)


def test_a_saturated_poisson_model_is_no_fault():
    fit = rf.poisson("n ~ a * b", {"a": list("ppqq"), "b": list("rsrs"), "n": [12, 1, 7, 30]})
    np.testing.assert_allclose(fit.fittedvalues, [12, 1, 7, 30])
    assert fit.bse.iloc[-1] == pytest.approx(np.sqrt(1 / 12 + 1 + 1 / 7 + 1 / 30))
    assert (fit.deviance, "Separation" in str(fit)) == (0, False)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("far", [50, 1e4, 1e8])
def test_extreme_rows_that_are_not_separated_are_no_fault(link, far, trial):
    rows = trial[:60]
    fit = rf.glm("y ~ x", {"x": [*rows["x"], far, -far], "y": [*rows["y"], True, False]}, "binomial", link=link)
    plain = rf.glm("y ~ x", rows, "binomial", link=link)
    np.testing.assert_allclose([fit.params, fit.bse], [plain.params, plain.bse], rtol=1e-8)
    assert "Separation" not in str(fit)


def test_one_overlapping_pair_is_enough_for_a_finite_fit():
    x = np.append(np.linspace(-1, 1, 200), [1e-4, -1e-4])
    fit = rf.logit("y ~ x", {"x": x, "y": np.append(x[:200] > 0, [False, True])})
    assert np.isfinite(fit.params).all()
    np.testing.assert_allclose(fit.design_matrix().T @ fit.resid, 0, atol=1e-12)


def test_separation_and_collinearity_are_told_apart(trial):
    fit = rf.logit("y ~ x + I(2 * x) + arm", trial)
    assert np.isnan(fit.params["I(2 * x)"])
    assert (fit.params["arm[T.c]"], fit.df_model) == (np.inf, 3)
    assert "Not estimated, being empty or collinear with earlier columns: I(2 * x)." in words(fit)


def reach(signed, objective):
    """The most that a combination of the coefficients gains in a direction that harms no row."""
    return -linprog(-objective, -signed, np.zeros(len(signed)), bounds=(-1, 1)).fun


@pytest.mark.parametrize("seed", range(40))
def test_small_tables_agree_with_a_programme_for_each_row_and_coefficient(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"g": rng.choice(list("abc"), 16), "k": rng.integers(0, 4, 16), "x": rng.normal(size=16)})
    y = (rng.logistic(size=16) < data["k"] - 1.5 + data["x"]).to_numpy()
    fit = rf.logit("y ~ g + k + x", data.assign(y=y))
    signed = fit.design_matrix().to_numpy() * np.where(y, 1, -1)[:, None]
    assert np.isinf(fit.predict(scale="link")).tolist() == [reach(signed, row) > 1e-7 for row in signed]
    for axis, estimate in zip(np.eye(signed.shape[1]), fit.params, strict=True):
        up, down = reach(signed, axis) > 1e-7, reach(signed, -axis) > 1e-7
        assert (up, down) == (not estimate < np.inf, not estimate > -np.inf)


def test_a_separated_fit_is_saved_whole(trial, tmp_path):
    fit = rf.logit("y ~ arm + x", trial)
    fit.save(tmp_path / "model.json")
    twin = rf.load(tmp_path / "model.json")
    assert str(twin) == str(fit)
    pd.testing.assert_frame_equal(*(each.predict(trial, interval="confidence") for each in (fit, twin)))


def test_separation_is_found_in_a_large_table_and_across_partitions():
    import dask.dataframe as dd

    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=40_000), "rare": np.arange(40_000) % 9_000 == 5})
    data["y"] = (rng.logistic(size=40_000) < data["x"]) & ~data["rare"]
    expected = [*rf.logit("y ~ x", data, subset="!rare").params, -np.inf]
    for table in (data, dd.from_pandas(data, 3)):
        np.testing.assert_allclose(rf.logit("y ~ x + rare", table).params, expected)


@pytest.mark.parametrize("origin", [0, -5, -20, 2000])
def test_a_row_in_the_gap_has_no_prediction_wherever_the_origin_is(origin):
    fit = rf.logit("y ~ x", {"x": np.array([1, 2, 3, 7, 8, 9]) + origin, "y": [0, 0, 0, 1, 1, 1]})
    with pytest.warns(UserWarning, match="cannot determine the prediction for 3 rows"):
        predicted = fit.predict({"x": np.array([0, 3, 3.1, 5, 6.9, 7, 20]) + origin})
    np.testing.assert_array_equal(predicted, [0, 0, np.nan, np.nan, np.nan, 1, 1])


@pytest.mark.parametrize("width", [2, 3])
def test_a_new_row_is_certain_just_when_the_other_outcome_would_end_the_separation(width):
    rng = np.random.default_rng(width)
    data, new = (pd.DataFrame(rng.normal(3, 1, (rows, width))).add_prefix("x") for rows in (14, 25))
    data["y"] = (data.x0 > data.x1).astype(int)
    with pytest.warns(UserWarning, match="cannot determine"):
        predicted = rf.logit("y ~ .", data).predict(new)
    for row, value in predicted.items():
        separable = [rf.logit("y ~ .", pd.concat([data, new.loc[[row]].assign(y=y)])).deviance == 0 for y in (0, 1)]
        assert separable == [value != 1, value != 0]


@pytest.mark.parametrize("seed", range(12))
def test_ties_on_a_boundary_survive_units_and_origins(seed):
    rng = np.random.default_rng(seed)
    grid = pd.DataFrame(rng.integers(0, 3, (24, 4)), columns=list("abcd"))
    side = grid.a - grid.b + grid.c - 1
    y = np.where(side == 0, rng.integers(0, 2, 24), side > 0)
    moved = (grid + np.array([0, 2000, 0, 2000])) * [1e-3, 0.1, 1e3, 1]
    fits = [rf.logit("y ~ .", data.assign(y=y)) for data in (grid, moved)]
    assert fits[1].fittedvalues.to_numpy() == pytest.approx(fits[0].fittedvalues.to_numpy(), abs=1e-7)


def test_separated_rows_do_not_shrink_the_dispersion():
    quine = rf.datasets.load("quine")
    quine["Days"] *= quine.Age != "F1"
    whole = rf.glm("Days ~ Eth + Age", quine, "quasipoisson")
    rest = whole.update(subset='Age != "F1"')
    assert whole.scale == pytest.approx(rest.scale)
    assert whole.pvalues[rest.params.index].to_numpy() == pytest.approx(rest.pvalues.to_numpy())


@pytest.mark.parametrize("seed", [0, 1, 274])
def test_the_smaller_models_of_a_separated_fit_equal_their_own_fits(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(60, 15, 50), "g": [*"aabbd", *"c" * 45]})
    data["h"] = [*"pqpppr", *rng.choice(list("pq"), 44)]
    data["y"] = [1, 1, 0, 1, 1, 0, *(rng.logistic(size=44) < (90 - data["x"][6:]) / 15)]
    fit = rf.logit("y ~ x + h + g", data)
    expected = [fit.update(f". ~ . - {term}").deviance for term in fit.terms]
    np.testing.assert_allclose(rf.drop1(fit)["resid_deviance"].iloc[1:], expected)
