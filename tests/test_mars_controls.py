"""``n_terms`` and ``keep``, and the errors that other packages' arguments get."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.sklearn import MARSClassifier, MARSRegressor


@pytest.fixture(scope="module")
def smog():
    return rf.datasets.load("ozone")


@pytest.fixture
def table():
    """Only ``x`` and the levels a and b of ``g`` matter."""
    rng = np.random.default_rng(0)
    x, idle, other = rng.uniform(0, 10, (3, 600))
    g, h = rng.choice(list("abcdef"), 600), rng.choice(list("pqr"), 600)
    y = np.maximum(x - 4, 0) + 2 * np.isin(g, ["a", "b"]) + rng.normal(size=600)
    return pd.DataFrame({"y": y, "x": x, "idle": idle, "other": other, "g": g, "h": h})


def test_n_terms_takes_that_model_of_the_pruning_path(smog):
    path = rf.mars("O3 ~ .", smog, degree=2).pruning_path.to_frame().set_index("terms")
    for size, ssr in path["ssr"].items():
        fit = rf.mars("O3 ~ .", smog, degree=2, n_terms=size)
        assert (len(fit.params), fit.ssr) == (size, pytest.approx(ssr))
    assert "n_terms kept 1," in str(fit)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "gamma"])
def test_the_search_goes_on_until_it_has_n_terms(family, smog):
    assert len(rf.mars("O3 ~ .", smog, family=family, n_terms=40).params) == 40


def test_n_terms_warns_where_there_are_not_so_many(table):
    with pytest.warns(UserWarning, match="n_terms is 9, but the search found only 3"):
        assert rf.mars("y ~ h", table, n_terms=9).ssr == pytest.approx(rf.ols("y ~ h", table).ssr)


def test_the_folds_use_n_terms_and_keep(smog):
    assert rf.mars("O3 ~ .", smog, n_terms=1).cv_rsquared < 0
    assert rf.mars("O3 ~ .", smog, n_terms=2, keep=["wind"]).cv_rsquared < 0.02


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"prune": "cv", "folds": 3}, {"family": "gamma"}])
@pytest.mark.parametrize(
    ("keep", "terms"),
    [
        (["idle"], ["idle"]),
        ("~ h", ['as.numeric(h == "q")', 'as.numeric(h == "r")']),
        ("h(idle-3) + idle:other", ["h(idle - 3)", "idle:other"]),
    ],
)
def test_kept_terms_stay_beside_those_that_are_found(keep, terms, options, table):
    data = table.assign(y=table["y"] + 10)
    fit = rf.mars("y ~ .", data, keep=keep, **options)
    assert set(terms) <= set(fit.terms) and not set(terms) & set(rf.mars("y ~ .", data, **options).terms)
    assert fit.importance().index[:2].tolist() == ["x", "g"]
    assert "Held in by keep: " in str(fit)


def test_a_kept_line_may_still_bend(table):
    fit = rf.mars("y ~ .", table, keep=["x"])
    assert "x" in fit.terms and fit.knots["x"] == [pytest.approx(4, abs=0.5)]


def test_keeping_everything_is_the_linear_model(table):
    linear = rf.ols("y ~ .", table)
    assert rf.mars("y ~ .", table, keep="~ .", n_terms=len(linear.params)).ssr == pytest.approx(linear.ssr)


def test_another_fit_stands_for_its_terms(table):
    data = table.assign(x=table["x"].mask(table["idle"] > 9), g=table["g"].mask(table["other"] > 9))
    for rows in (table, data):
        first = rf.mars("y ~ x + g", rows, degree=2)
        assert rf.mars("y ~ .", rows, keep=first, n_terms=len(first.params)).formula == first.formula


def test_a_wide_factor_can_be_kept(table):
    data = table.assign(site=pd.Categorical(np.arange(600) % 60))
    fit = rf.mars("y ~ x + site", data, keep=["site"], degree=2)
    assert sum("site" in term and ":" not in term for term in fit.terms) == 59 and "x" in fit.knots


def test_keep_and_monotone_agree_or_say_that_they_cannot(table):
    fit = rf.mars("y ~ .", table, keep=["x"], monotone={"x": "increasing"})
    assert "x" in fit.terms and (fit.segments()["slope"] >= 0).all()
    with pytest.raises(rf.DataError, match=r"keep names x.*against monotone"):
        rf.mars("y ~ .", table, keep=["x"], monotone={"x": "decreasing"})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"keep": ["log(x)"]}, r"keep names log\(x\), which is neither"),
        ({"keep": ["h(x - 99)"]}, "cannot hold: it is constant"),
        ({"keep": ["x:h(x - 2)"]}, "only once"),
        ({"keep": ["g"], "n_terms": 4}, "n_terms is 4, but the intercept and the terms in keep come to 6"),
        ({"n_terms": 0}, "whole number of at least 1"),
        ({"n_terms": 5, "max_terms": 3}, "only 3"),
        ({"n_terms": 5, "prune": "cv"}, "both choose the size"),
    ],
)
def test_controls_that_cannot_be_met_are_refused(options, cause, table):
    with pytest.raises(ValueError, match=cause):
        rf.mars("y ~ .", table, **options)


@pytest.mark.parametrize(
    ("theirs", "ours"), [("nprune", "n_terms"), ("nk", "max_terms"), ("linpreds", "linear"), ("max_degree", "degree")]
)
def test_an_argument_of_earth_names_ours(theirs, ours, table):
    for call in (lambda **given: rf.mars("y ~ .", table, **given), MARSRegressor, MARSClassifier().set_params):
        with pytest.raises(TypeError, match=f"'{theirs}'. Pass {ours}="):
            call(**{theirs: 2})


def test_the_estimators_take_the_controls(table):
    model = MARSRegressor(n_terms=3, keep=["idle"], family="tweedie", power=1.2)
    fit = model.fit(table.drop(columns="y"), table["y"].clip(0)).result_
    assert (len(fit.params), "idle" in fit.terms, fit.power) == (3, True, 1.2)
