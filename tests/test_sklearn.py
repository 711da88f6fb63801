"""The scikit-learn estimators."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import regformula as rf
from regformula.sklearn import FormulaRegressor, MARSRegressor

WEIGHTS_ARE_PRECISIONS = {"check_sample_weight_equivalence_on_dense_data": "weights are precisions; GCV counts rows"}


@parametrize_with_checks([MARSRegressor()], expected_failed_checks=lambda estimator: WEIGHTS_ARE_PRECISIONS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_mars_regressor_is_mars_with_names_text_and_weights(convert, synthetic):
    X = convert(synthetic[["x", "z", "a", "my var"]])
    model = MARSRegressor(degree=2).fit(X, synthetic["y"], sample_weight=synthetic["w"])
    fit = rf.mars("y ~ x + z + a + `my var`", synthetic, degree=2, weights="w")
    assert list(model.get_feature_names_out()) == list(fit.params.index)
    np.testing.assert_allclose(model.predict(X), fit.fittedvalues)
    np.testing.assert_allclose(model.transform(X) @ model.coef_, fit.fittedvalues)


def test_the_basis_feeds_a_pipeline(ozone):
    X, y = ozone.drop(columns="O3"), ozone["O3"]
    pipeline = make_pipeline(StandardScaler(), MARSRegressor(), LinearRegression()).set_output(transform="pandas")
    np.testing.assert_allclose(pipeline.fit(X, y).predict(X), rf.mars("O3 ~ .", ozone).fittedvalues, rtol=1e-6)


def test_both_work_in_parallel_searches(ozone):
    X, y, folds = ozone.drop(columns="O3"), ozone["O3"], KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(make_pipeline(MARSRegressor()), {"marsregressor__max_terms": [1, 9]}, cv=folds, n_jobs=2)
    assert search.fit(X, y).best_params_ == {"marsregressor__max_terms": 9}
    formulas = GridSearchCV(FormulaRegressor(), {"formula": ["~ wind", "~ poly(temp, 2)"]}, cv=folds, n_jobs=2)
    assert formulas.fit(X, y).best_params_ == {"formula": "~ poly(temp, 2)"}
    ours, theirs = (cross_val_score(m, X, y, cv=folds, n_jobs=2) for m in (FormulaRegressor(), LinearRegression()))
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.parametrize("formula", ["wt + factor(cyl)", "~ wt + factor(cyl)", "mpg ~ wt + factor(cyl)"])
def test_formula_regressor_is_ols(formula, mtcars):
    model = FormulaRegressor(formula).fit(mtcars, mtcars["mpg"], sample_weight=mtcars["hp"])
    np.testing.assert_allclose(model.predict(mtcars), rf.ols("mpg ~ wt + factor(cyl)", mtcars, weights="hp").predict())


def test_a_column_called_y_stays_a_predictor(cars):
    model = FormulaRegressor().fit(cars[["speed"]].rename(columns={"speed": "y"}), cars["dist"])
    np.testing.assert_allclose(model.result_.params, rf.ols("dist ~ speed", cars).params)


def test_what_would_mislead_a_score_is_refused(airquality, cars):
    with pytest.raises(rf.FormulaError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(dist) ~ speed").fit(cars, cars["dist"])
    with pytest.raises(rf.DataError, match="Ozone 37"):
        MARSRegressor().fit(airquality[["Ozone"]], airquality["Wind"])
