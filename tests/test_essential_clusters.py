"""An estimate that cannot be had without some one cluster has no robust error, and every table says why."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.design import chunks
from regformula.design.absorbed import Cells
from regformula.fitting import cross_products

REASON = "cannot be had without some one"


@pytest.fixture
def panel():
    """30 units over 10 years. Unit 0 is treated from year 5, and units 0 to 14 form the group ``st``."""
    rng = np.random.default_rng(0)
    unit, year = np.divmod(np.arange(300), 10)
    data = pd.DataFrame({"unit": unit, "year": year, "x": rng.normal(size=300), "y": rng.normal(size=300)})
    data = data.assign(st=1 * (unit < 15), post=1 * (year >= 5), w=rng.lognormal(size=300), k=rng.poisson(3, 300))
    return data.assign(one=data["post"] * (unit == 0), half=data["post"] * data["st"], once=1 * (data.index == 77))


def said(table):
    return " ".join(str(table).split())


def needs_a_group(X, groups, column):
    """The definition: without some group, the coefficient's unit vector adds to the rank of the rows."""
    unit = np.eye(X.shape[1])[column]
    others = (X[groups != group] for group in np.unique(groups))
    return any(np.linalg.matrix_rank(np.vstack([rows, unit])) > np.linalg.matrix_rank(rows) for rows in others)


TERMS = ["one + x", "half + x", "I(1 - one) + x", "I(one + x) + x", "one + one:x + x", "once + x", "I(one + post) + x"]


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("route", ["dense", "wide", "absorbed"])
@pytest.mark.parametrize(
    "options", [{"cluster": "unit"}, {"cluster": "year"}, {"time": "year"}, {"cov_type": "HC1"}], ids=str
)
def test_errors_are_missing_just_where_the_rank_needs_a_cluster(terms, route, options, panel, monkeypatch):
    panel = panel.sample(frac=0.9, random_state=1)
    dummies = f"y ~ {terms} + factor(unit) + factor(year)"
    X = rf.ols(dummies, panel).design_matrix()
    if route == "wide":
        monkeypatch.setattr(cross_products, "_MANY_LEVELS", 20)
    monkeypatch.setattr(chunks, "_CHUNK_CELLS", 500)
    fit = rf.ols(f"y ~ {terms} | unit + year" if route == "absorbed" else dummies, panel, weights="w", **options)
    groups = panel.reset_index()[options.get("cluster") or options.get("time") or "index"].to_numpy()
    shown = [label for label in fit.params.index if "[" not in label or label.endswith("7]")]
    expected = [needs_a_group(X.to_numpy(), groups, X.columns.get_loc(label)) for label in shown]
    assert fit.bse[shown].isna().tolist() == expected


def test_a_covariate_does_not_hide_that_the_cells_are_the_clusters(panel):
    fit = rf.ols("y ~ st*post + x", panel, cluster="st:post")
    assert fit.bse.isna().tolist() == [True, True, True, False, True]
    assert np.isnan(fit.fvalue)


def test_a_treated_unit_that_outweighs_the_others_is_found(panel):
    heavy = panel.assign(w=np.where(panel["unit"] == 0, 300.0, 1.0))
    assert rf.ols("y ~ one + x | unit + year", heavy, weights="w", cluster="unit").bse.isna().tolist() == [True, False]


def test_an_event_study_has_no_driscoll_kraay_errors(panel):
    fit = rf.ols("y ~ st:factor(year) + x | unit + year", panel, time="year")
    assert fit.bse.drop("x").isna().all() and fit.bse["x"] > 0
    assert "Cluster by unit" in said(fit)


def test_two_ways_of_clustering_are_both_examined(panel):
    data = panel.assign(shock=panel["st"] * (panel["year"] == 3))
    fit = rf.ols("y ~ one + shock + half", data, cluster="unit + year")
    assert fit.bse.isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize("family", [None, "poisson"])
def test_every_table_gives_nan_and_the_reason(family, panel, tmp_path):
    formula, data = "k ~ factor(one) + x", panel
    fit = rf.glm(formula, data, family, cluster="unit") if family else rf.ols(formula, data, cluster="unit")
    fit.save(tmp_path / "fit.json")
    tables = [fit.summary(), fit.t_test("factor(one)"), fit.means("one"), fit.means("one").pairs(), fit.slopes()]
    tables += [rf.anova(fit, type=2), rf.drop1(fit), rf.load(tmp_path / "fit.json").summary()]
    for table in tables:
        assert table.to_frame().filter(["p_value", "std_error"]).isna().any(axis=None)
        assert REASON in said(table) and "several clusters" in said(table)
    small = fit.update("~ x")
    for table in (rf.anova(small, fit), rf.add1(small, "~ . + factor(one)"), rf.compare(fit)):
        assert REASON in said(table)
    with pytest.raises(rf.DataError, match=REASON):
        fit.f_test("factor(one), x")
    with pytest.warns(UserWarning, match=REASON):
        bands = fit.predict({"one": [0, 1], "x": 0}, interval="confidence")
    assert bands["lower"].isna().tolist() == [False, True]
    assert fit.cov_params().isna().sum().tolist() == [1, 3, 1]
    assert fit.f_test("x").pvalue == pytest.approx(fit.pvalues["x"])
    matplotlib.use("agg")
    for figure in (fit.plot_coefficients(), fit.plot_effects("one")):
        assert REASON in said(" ".join(text.get_text() for text in figure.findobj(matplotlib.text.Text)))
        matplotlib.pyplot.close(figure)


def test_a_slope_through_a_link_survives_an_effect_for_each_cluster(panel):
    fit = rf.glm("k ~ x + factor(unit)", panel, "poisson", cluster="unit")
    assert fit.slopes("x")["p_value"].item() == pytest.approx(fit.pvalues["x"], rel=1e-3)


def test_partitions_give_the_same(panel):
    frame = pytest.importorskip("dask.dataframe").from_pandas(panel, npartitions=4)
    for formula in ("y ~ one + x", "y ~ one + x | unit + year"):
        parts, whole = (rf.ols(formula, data, cluster="unit").bse for data in (frame, panel))
        pd.testing.assert_series_equal(parts, whole)
        assert np.isnan(parts["one"])


def test_a_clustered_glm_tests_on_t(panel):
    from scipy import stats

    fit = rf.glm("k ~ x + half", panel, "poisson", cluster="unit")
    np.testing.assert_allclose(fit.pvalues, 2 * stats.t.sf(fit.tvalues.abs(), 29))
    assert fit.f_test("x, half").df_denom == 29
    assert fit.llr_pvalue == pytest.approx(stats.f.sf(fit.llr / 2, 2, 29))
    assert "t on 29 df" in str(fit)


def test_merged_cells_leave_out_a_level_that_has_no_rows():
    merged = Cells([pd.RangeIndex(4)], [np.array([3, 0, 3])]).merged()
    assert (merged.codes[0].tolist(), merged.rows.tolist()) == ([0, 3], [1, 2])
