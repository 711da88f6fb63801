"""Absorbed effects: every route to them, and all that follows a fit, against the same model with dummies."""

import pickle
import tracemalloc
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.design import chunks
from regformula.numerics import absorption, linear_systems

DUMMIES = "factor(worker) + factor(year)"


@pytest.fixture
def panel():
    return pd.read_csv(Path(__file__).parent / "reference" / "panel.csv")


def assert_as_dummies(data, effects, weights=None):
    fit = rf.ols(f"y ~ x | {' + '.join(effects)}", data, weights=weights)
    terms = " + ".join(f"factor({effect})" for effect in effects)
    dummies = rf.ols(f"y ~ {terms} + x", data, weights=weights, subset=fit.rows)
    assert fit.df_resid == dummies.df_resid
    np.testing.assert_allclose([fit.params["x"], fit.bse["x"]], [dummies.params["x"], dummies.bse["x"]], rtol=1e-8)
    np.testing.assert_allclose(fit.resid, dummies.resid, atol=1e-6)
    return fit, dummies


ROUTES = {
    "direct": {},
    "iterative": {(linear_systems, "_FACTOR_WORK"): 0},
    "never formed": {(absorption, "_CHEAP"): -1, (absorption, "_AFFORDABLE"): -1},
}


@pytest.mark.filterwarnings("ignore:the data cannot determine")
@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
@pytest.mark.parametrize("seed", range(12))
def test_any_pattern_of_levels_gives_the_fit_and_the_predictions_of_dummies(route, seed, monkeypatch):
    for (module, name), value in route.items():
        monkeypatch.setattr(module, name, value)
    rng, n = np.random.default_rng(seed), 160
    a = rng.integers(0, 40, n)
    b = 10 * (a % (1 + seed % 4)) + rng.integers(0, 6, n)  # in one to four sets that no row connects
    c = [rng.integers(0, 25, n), a % 7 - b, b // 2][seed % 3]
    data = pd.DataFrame({"a": a, "b": b, "c": c, "d": rng.integers(0, 3, n), "w": rng.lognormal(size=n)})
    data["x"], data["y"] = rng.normal(size=(2, n)) + a
    fit, dummies = assert_as_dummies(data, list("bacd"[: 2 + seed % 5 % 3]), weights="w" if seed % 2 else None)
    new = data[fit.rows].apply(lambda column: rng.permutation(column.to_numpy()))
    np.testing.assert_allclose(fit.predict(new), dummies.predict(new), atol=1e-6)


def test_a_long_chain_of_firms_is_solved_exactly():
    rng, worker = np.random.default_rng(0), np.arange(60_000) // 3
    firm = worker + (np.arange(60_000) % 3 == 2)  # each worker links one firm to the next
    x, planted = rng.normal(size=worker.size), rng.normal(size=(2, 20_001)).cumsum(axis=1)
    data = {"worker": worker, "firm": firm, "x": x, "y": 2 * x + planted[0][worker] + planted[1][firm]}
    data = pd.concat([pd.DataFrame(data)] * 2, ignore_index=True)
    fit = rf.ols("y ~ x | worker + firm", data)
    assert fit.params["x"] == pytest.approx(2, rel=1e-9)
    np.testing.assert_allclose(fit.effects()["firm"], planted[1] - planted[1][0], atol=1e-4)


@pytest.mark.filterwarnings("ignore:the data cannot determine")
def test_the_error_of_a_slow_iteration_is_not_taken_for_a_redundant_effect(monkeypatch):
    monkeypatch.setattr(linear_systems, "_FACTOR_WORK", 0)
    rng, (worker, year) = np.random.default_rng(0), np.divmod(np.arange(9000), 6)
    firm = worker // 3 + (year >= rng.integers(1, 6, 1500)[worker]) + 5 * (worker >= 750)  # two long chains
    data = pd.DataFrame({"worker": worker, "firm": firm, "year": year, "w": rng.lognormal(0, 2, 1500)[worker]})
    data["x"], data["y"] = rng.normal(size=(2, 9000))
    three = rf.ols("y ~ x | worker + firm + year", data, weights="w")
    two = rf.ols("y ~ x + factor(year) | worker + firm", data, weights="w")
    assert three.df_resid == two.df_resid
    new = data.assign(firm=rng.permutation(firm))
    np.testing.assert_allclose(three.predict(new), two.predict(new), atol=1e-4)


def test_a_fit_can_be_pickled(panel):
    fit = rf.ols("y ~ x | worker + firm", panel)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).influence(), fit.influence())


def test_singletons_leave_until_none_is_left():
    data = pd.DataFrame({"a": [1, 1, 2, 2, 2, 3, 3, 4, 4], "b": [1, 2, 1, 2, 3, 3, 4, 4, 5], "g": list("uvvuwwwww")})
    data["y"] = np.sin(np.arange(9))
    fit = rf.ols("y ~ g | a + b", data)
    assert fit.rows.tolist() == [True] * 4 + [False] * 5
    assert list(fit.params.index) == ["g[T.v]"]
    assert "5 singletons" in str(fit)
    with pytest.raises(rf.DataError, match="every row is alone"):
        rf.ols("y ~ 1 | a + b", data[4:])


def test_effects_are_the_coefficients_of_dummies(panel):
    fit = rf.ols("y ~ x | year + worker", panel)
    dummies = rf.ols("y ~ 0 + factor(year) + factor(worker) + x", panel, subset=fit.rows)
    year, worker = fit.effects().values()
    np.testing.assert_allclose([*year, *worker.iloc[1:]], dummies.params.iloc[:-1])
    assert (worker.iloc[0], year.index.name, year.index[0]) == (0, "year", 2001)
    combined = rf.ols("y ~ 1 | region^year", panel).effects()["region:year"]
    np.testing.assert_allclose(combined, panel.groupby(["region", "year"])["y"].mean()[combined.index])


LABELS = {
    "text": lambda worker: "w" + worker.astype(str),
    "category": lambda worker: pd.Categorical(worker, range(60, 0, -1)),
    "float": lambda worker: worker.astype(float),
    "fraction": lambda worker: worker / 7,
    "long": lambda worker: worker + 10**17,
    "long, with a gap": lambda worker: (worker + 10**17).astype("Int64").mask(worker == 27),
    "sparse": lambda worker: (worker - 20) * 10**9,
    "date": lambda worker: pd.to_datetime(worker, unit="D"),
}


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_any_labels_serve_and_outlive_a_file(labels, panel, tmp_path):
    data = panel.assign(worker=labels(panel["worker"]))
    fit = rf.ols("y ~ x + educ | worker + region^year", data)
    expected = rf.ols(fit.formula, panel, subset=data["worker"].notna())
    np.testing.assert_allclose(fit.bse, expected.bse)
    fit.save(tmp_path / "fit.json")
    loaded = rf.load(tmp_path / "fit.json")
    assert str(loaded) == str(fit)
    np.testing.assert_allclose(loaded.predict(data[fit.rows][::-7]), expected.fittedvalues[::-7], equal_nan=False)
    np.testing.assert_array_equal(loaded.effects()["worker"], fit.effects()["worker"])


def test_a_prediction_that_the_effects_do_not_determine_is_nan(panel):
    fit = rf.ols("y ~ x + educ | worker + firm", panel)
    row = panel.iloc[0].to_dict()
    changes = [{}, {"firm": "north2"}, {"worker": 99}, {"worker": 1.5}, {"firm": "east1"}, {"educ": 20}]
    with pytest.warns(UserWarning, match="for 4 rows"):
        predicted = fit.predict(pd.DataFrame([row | change for change in changes]))
    assert predicted.notna().tolist() == [True, True, False, False, False, False]
    assert predicted[0] == pytest.approx(fit.fittedvalues[0])
    assert np.isnan(fit.predict(row | {"worker": None})[0])


@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_what_the_effects_span_is_nan_and_what_lies_far_from_zero_is_not(unit, panel):
    time = np.float32(panel["year"] + panel["worker"] / 7).astype(float)
    data = panel.assign(late=panel["year"] > 2003, time=time, stamp=(1.7e9 + 100 * panel["x"]) * unit)
    fit = rf.ols("y ~ late + time + stamp + educ | worker + year", data)
    assert list(fit.params.dropna().index) == ["stamp"]
    assert fit.tvalues["stamp"] == pytest.approx(rf.ols("y ~ x | worker + year", data).tvalues["x"], rel=1e-6)
    assert "span them: late[T.True], time, educ" in " ".join(str(fit).split())


def test_a_row_of_zeros_keeps_a_rounded_relation(panel):
    cigs = panel["site"] * (panel["x"] > 1)
    data = panel.assign(cigs=cigs, packs=np.float32(cigs / 21).astype(float))
    fit = rf.ols("y ~ cigs + packs | worker + year", data)
    assert np.isnan(fit.params["packs"])
    assert fit.predict(data[fit.rows]).notna().all()


@pytest.mark.parametrize("seed", range(20))
def test_effects_that_nearly_repeat_each_other_are_solved(seed):
    rng, (person, year) = np.random.default_rng(seed), np.divmod(np.arange(700), 7)
    experience = rng.integers(0, 45, 100)[person] + year
    data = pd.DataFrame({"person": person, "experience": experience, "weeks": rng.integers(0, 30, 700)})
    data = data.assign(x=rng.normal(size=700), y=year + rng.normal(size=700), w=rng.lognormal(0, 3, 700))
    assert_as_dummies(data, ["person", "experience", "weeks"], weights="w" if seed % 2 else None)


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_columns_and_effects_whose_sums_cancel_are_solved(route, monkeypatch):
    for (module, name), value in route.items():
        monkeypatch.setattr(module, name, value)
    rng, (unit, year) = np.random.default_rng(0), np.divmod(np.arange(800), 8)
    data = pd.DataFrame({"unit": unit, "year": year, "x": rng.normal(size=800), "y": rng.normal(size=800)})
    data["x"] = rf.ols("x ~ 1 | unit + year", data).resid
    assert_as_dummies(data, ["unit", "year"])
    a, b = rng.integers(0, 9, (2, 800))
    assert_as_dummies(data.assign(a=a, b=b, c=a + b), ["unit", "a", "b", "c"])


def test_an_error_in_the_effects_is_not_fitted_as_a_regressor(monkeypatch):
    monkeypatch.setattr(linear_systems, "_FACTOR_WORK", 0)
    monkeypatch.setattr(absorption, "_TOLERANCE", 1e-6)  # as if the system were far harder
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 100, (2, 1000))
    data = {"a": a, "b": b, "x": np.sin(a) + np.cos(b), "y": rng.normal(size=1000)}
    assert rf.ols("y ~ x | a + b", data).params.isna().all()


def test_degenerate_responses_are_recognised(panel):
    assert "response is constant" in str(rf.ols("I(0 * y + 0.1) ~ x | worker + year", panel))
    for response in ("educ + age", "0.3 * x + sqrt(educ)"):
        assert "fit is perfect" in str(rf.ols(f"I({response}) ~ x | worker + year", panel))


def test_tests_searches_and_diagnostics_are_those_of_dummies(panel):
    fit = rf.ols("y ~ x * grade + w + site | worker + year", panel, weights="w")
    dummies = rf.ols(f"y ~ {DUMMIES} + x * grade + w + site", panel, weights="w", subset=fit.rows)
    for table in (lambda f: rf.anova(f, type=2), lambda f: rf.anova(f, type=3), rf.drop1):
        terms = table(fit)["F"].dropna().index
        np.testing.assert_allclose(table(fit)["F"][terms], table(dummies)["F"][terms])
    np.testing.assert_allclose(*(rf.add1(f, "~ . + I(x^2) + educ")["aic"] for f in (fit, dummies)))
    assert fit.f_test("x = 1, w = site").fvalue == pytest.approx(dummies.f_test("x = 1, w = site").fvalue)
    pd.testing.assert_frame_equal(fit.influence(), dummies.influence())
    pd.testing.assert_frame_equal(fit.dfbetas(), dummies.dfbetas()[fit.params.index])
    assert fit.check()["p_value"]["linearity"] == pytest.approx(dummies.check()["p_value"]["linearity"])
    chosen, expected = rf.step(fit), rf.step(dummies, keep=DUMMIES)
    assert chosen.formula.endswith("| worker + year")
    np.testing.assert_allclose(chosen.steps["criterion"], expected.steps["criterion"])
    forward = rf.step(rf.ols("y ~ 1 | worker + year", panel[["y", "x", "educ", "worker", "year"]]), scope="y ~ .")
    assert forward.terms == ["x"]


@pytest.mark.parametrize(
    ("small", "as_dummies"),
    [
        ("x | worker + year", f"x + {DUMMIES}"),
        ("offset(x) | year + worker", f"offset(x) + {DUMMIES}"),
        ("x + educ | region", "x + educ + region"),
        ("x + factor(year)", "x + factor(year)"),
    ],
)
def test_anova_compares_nested_fits_whatever_each_absorbs(small, as_dummies, panel):
    large = rf.ols("y ~ x + grade | worker + year", panel)
    small, inner, outer = (
        rf.ols(f"y ~ {right}", panel, subset=large.rows) for right in (small, as_dummies, f"x + grade + {DUMMIES}")
    )
    expected = rf.anova(inner, outer)[["df", "F"]]
    np.testing.assert_allclose(rf.anova(small, large)[["df", "F"]], expected)
    np.testing.assert_allclose(rf.anova(small, outer)[["df", "F"]], expected)


def test_anova_refuses_what_it_cannot_test(panel):
    large = rf.ols("y ~ x + grade | worker", panel, cluster="worker")
    assert rf.anova(large.update(". ~ x"), large)["F"][2] == pytest.approx(large.f_test("grade").fvalue)
    with pytest.raises(rf.DataError, match="not nested"):
        rf.anova(rf.ols("y ~ x | site", panel, subset=large.rows), large)
    with pytest.raises(rf.DataError, match="absorb different effects"):
        rf.anova(rf.ols("y ~ x", panel, subset=large.rows), large)


def test_update_moves_effects_in_and_out(panel):
    fit = rf.ols("y ~ grade", panel).update(". ~ . + x | year")
    assert list(fit.params.index) == ["grade[T.b]", "grade[T.c]", "x"]
    pd.testing.assert_series_equal(fit.update(". ~ . | 0").params, rf.ols("y ~ grade + x", panel).params)
    pd.testing.assert_series_equal(rf.ols("y ~ 0 + grade + x | year", panel).params, fit.params)


@pytest.mark.parametrize("covariance", [{"cov_type": "HC1"}, {"cluster": "worker + site"}])
def test_chunks_and_partitions_change_nothing(covariance, panel, monkeypatch):
    def results(data):
        fit = rf.ols("y ~ x + z + educ | worker + firm + region^year", data, weights="w", **covariance)
        return str(fit), np.concatenate([fit.bse, np.asarray(fit.resid)])

    summary, numbers = results(panel)
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 100)
    for data in (panel, dd.from_pandas(panel, npartitions=7)):
        found = results(data)
        assert found[0] == summary
        np.testing.assert_allclose(found[1], numbers, atol=1e-8)


def test_what_needs_the_effects_as_coefficients_is_refused(panel):
    fit = rf.ols("y ~ x | worker + region^year", panel)
    for call in (lambda: fit.predict(panel, interval="confidence"), fit.hat_matrix, lambda: fit.export("sql")):
        with pytest.raises(rf.DataError, match=r"\+ factor\(worker\) \+ factor\(region\):factor\(year\)"):
            call()
    with pytest.raises(rf.FormulaError, match="cannot absorb"):
        rf.mars("y ~ x | worker", panel)
    with pytest.raises(rf.FormulaError, match="one column of labels"):
        rf.ols("y ~ x | poly(w, 2)", panel)
    with pytest.raises(rf.FormulaError, match=r"\| factor\(g\)"):
        rf.ols("y ~ factor(g)", {"y": np.arange(24_000.0), "g": np.arange(24_000) // 2})


def test_memory_stays_within_twice_the_columns():
    rng, n = np.random.default_rng(0), 500_000
    data = pd.DataFrame(rng.normal(size=(n, 6)), columns=list("abcdey"))
    data = data.assign(worker=rng.integers(0, n // 10, n), firm=rng.integers(0, n // 100, n))
    if pd.__version__ < "3":
        pytest.skip("without copy-on-write, the snapshot is a copy")
    tracemalloc.start()
    rf.ols("y ~ . | worker + firm", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * data.memory_usage().sum()


@pytest.mark.parametrize(
    "right", ["wt + hp | gear + hp", "wt + log(hp) + factor(am) | gear + log(hp) + factor(am)", "wt*am | gear*am"]
)
def test_a_list_of_instruments_is_not_absorbed(right, mtcars):
    with pytest.raises(rf.FormulaError, match="both sides of the bar, as in ivreg's"):
        rf.ols(f"mpg ~ {right}", mtcars)


def test_a_margin_may_be_absorbed(mtcars):
    assert rf.ols("mpg ~ wt*am | gear + am", mtcars).params.isna().tolist() == [False, True, False]
