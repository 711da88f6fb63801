"""A factor of many levels is kept as a diagonal. Every answer must be that of the full matrix, and cost far less."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.design import chunks
from regformula.fitting import cross_products

FORMULAS = [
    "y ~ g",
    "y ~ x + g + grade * w",
    "y ~ 0 + g + x",
    "y ~ 0 + grade + x + g",
    "y ~ educ + region + x + g + z",  # the last dummies make way for the columns that they span
    "y ~ x + g + educ + I(x + educ) + factor(year) + age",
    "y ~ I(educ + x) + x + rounded + relevel(g, 'w20') + offset(w)",
    "y ~ stamp + g",
]
COVARIANCES = [{}, {"cov_type": "HC1"}, {"cov_type": "HC3"}, *({"cluster": c} for c in ("g", "pair", "site + year"))]


@pytest.fixture
def panel():
    data = pd.read_csv(Path(__file__).parent / "reference" / "panel.csv").dropna()
    data = data[data.groupby("worker")["y"].transform("size") > 2]
    rounded = np.float32(data["x"] / 3 + data["worker"]).astype(float)
    pair = np.random.default_rng(0).permutation(len(data)) // 2
    return data.assign(g="w" + data["worker"].astype(str), stamp=1.7e9 + 1e4 * data["x"], rounded=rounded, pair=pair)


def both_routes(monkeypatch, compute):
    dense = compute()
    monkeypatch.setattr(cross_products, "_MANY_LEVELS", 20)
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 500)
    for name, values in compute().items():
        values, expected = np.asarray(values, float), np.asarray(dense[name], float)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-8 * scale, err_msg=name)


def f_or_nan(fit, hypothesis):
    try:
        return fit.f_test(hypothesis).fvalue
    except rf.DataError:
        return np.nan


@pytest.mark.filterwarnings("ignore:the data cannot determine", "ignore:the interval is NaN")
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("covariance", COVARIANCES, ids=str)
def test_estimates_and_tests_are_those_of_the_full_matrix(formula, covariance, panel, monkeypatch, tmp_path):
    def compute():
        fit = rf.ols(formula, panel, weights="w", **covariance)
        fit.save(tmp_path / "fit.json")
        loaded = rf.load(tmp_path / "fit.json")
        factor = next(term for term in fit.terms if term == "g" or "(g," in term)
        first, second = fit.params.dropna().filter(like=factor + "[").index[:2]
        new = pd.concat([panel, panel.assign(educ=panel["educ"].to_numpy()[::-1])])
        return {
            "coefficients": fit.params,
            "errors": fit.bse,
            "saved": [*loaded.bse, *loaded.predict(new), loaded.fvalue],
            "covariance": fit.cov_params() / np.outer(fit.bse, fit.bse),
            "statistics": [fit.fvalue, fit.rsquared, fit.aic, fit.df_model, fit.centered_tss],
            "intervals": fit.predict(new, interval="confidence"),
            "joint tests": [f_or_nan(fit, factor), f_or_nan(fit, f"{first} = 1, {second} = 0")],
            "single tests": [*fit.t_test(factor).sd, *fit.t_test(f"{first} = {second}").sd],
            **{f"anova {kind}": rf.anova(fit, type=kind)[["df", "sum_sq", "F"]] for kind in (1, 2)},
        }

    both_routes(monkeypatch, compute)


@pytest.mark.parametrize("formula", FORMULAS)
def test_diagnostics_and_searches_are_those_of_the_full_matrix(formula, panel, monkeypatch):
    def compute():
        fit = rf.ols(formula, panel, weights="w")
        return {
            "influence": fit.influence(),
            "dfbetas": fit.dfbetas(),
            "added": fit.plot_added("x").axes[0].collections[0].get_offsets() if "x" in fit.terms else [],
            "subsets": rf.step(fit, scope="~ . + site", direction="exhaustive").ssr,
            "hat": fit.hat_matrix(),
            "vif": fit.vif(),
            "check": fit.check()[["statistic", "p_value"]],
            "add1": rf.add1(fit, "~ . + site + worker")[["df", "ssr", "F"]],
            "step": rf.step(fit, scope="~ . + site + grade").steps["criterion"],
        }

    both_routes(monkeypatch, compute)


@pytest.mark.parametrize("small", ["1", "x + educ", "g", "educ + g + offset(x)", "0 + g + x"])
@pytest.mark.parametrize("large", ["x + g + grade", "region + grade + x + g", "g * x"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_nested_fits_compare_as_with_the_full_matrix(small, large, cov_type, panel, monkeypatch):
    def compute():
        fits = (rf.ols(f"y ~ {right}", panel, cov_type=cov_type) for right in (small, large))
        return {"anova": rf.anova(*fits)[["df", "sum_sq", "F"]]}

    both_routes(monkeypatch, compute)


@pytest.mark.parametrize("lone", [1, 4])
def test_levels_of_one_row_leave_a_robust_test_as_they_do_in_the_full_matrix(lone, panel, monkeypatch):
    panel.loc[panel.index[:lone], "g"] = [f"x{row}" for row in range(lone)]

    def compute():
        fit = rf.ols("y ~ x + g", panel, cov_type="HC1")
        return {"F": [fit.fvalue, f_or_nan(fit, "g")], "errors": fit.bse}

    both_routes(monkeypatch, compute)


@pytest.mark.filterwarnings("ignore:the interval is NaN")  # as each level is a cluster
@pytest.mark.parametrize("covariance", [{}, {"cov_type": "HC3"}, {"cluster": "g"}, {"cluster": "year"}], ids=str)
def test_memory_and_the_file_grow_with_the_levels_and_not_their_square(covariance, tmp_path):
    rng, levels = np.random.default_rng(0), 4000
    g, year = np.divmod(np.arange(5 * levels), 5)
    data = {"g": g, "year": year, "x": rng.normal(size=g.size), "y": rng.normal(size=g.size), "size": np.sqrt(g)}
    tracemalloc.start()
    fit = rf.ols("y ~ size + x + factor(g)", data, **covariance)
    for table in (fit, fit.influence(), fit.check(), fit.predict(data, interval="confidence"), rf.anova(fit, type=2)):
        assert str(table)
    assert f_or_nan(fit, "factor(g)") > 0 or "cluster" in covariance
    assert rf.anova(fit.update(". ~ . - x"), fit)["df"][2] == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    fit.save(tmp_path / "fit.json")
    assert peak < 8 * levels**2 / 2  # half of one dense matrix
    assert (tmp_path / "fit.json").stat().st_size < 500 * levels
