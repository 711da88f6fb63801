"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import is_regressor
from sklearn.ensemble import AdaBoostClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import regformula as rf
from regformula.sklearn import FormulaRegressor, MARSClassifier, MARSRegressor

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": "weights are not counts, and its data have too few rows"
}


@pytest.mark.filterwarnings("ignore:the prediction for")  # a response that is never negative is held at zero
@parametrize_with_checks(
    [MARSRegressor(), MARSClassifier(), FormulaRegressor()],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES if is_regressor(estimator) else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_mars_regressor_is_mars_with_names_text_and_weights(convert, synthetic):
    X = convert(synthetic[["x", "z", "a", "my var"]])
    model = MARSRegressor(degree=2).fit(X, synthetic["y"], sample_weight=synthetic["w"])
    fit = rf.mars("y ~ x + z + a + `my var`", synthetic, degree=2, weights="w")
    assert list(model.get_feature_names_out()) == list(fit.params.index)
    np.testing.assert_allclose(model.predict(X), fit.fittedvalues)
    np.testing.assert_allclose(model.transform(X) @ model.basis_coef_, fit.fittedvalues)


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


def test_a_transformed_response_would_mislead_a_score(cars):
    with pytest.raises(rf.FormulaError, match="TransformedTargetRegressor"):
        FormulaRegressor("log(dist) ~ speed").fit(cars, cars["dist"])


def two_signals(rows=400):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=["a", "b", "c", "my var", "e", "f"])
    return X, np.abs(X["my var"]) + X["f"] + 0.2 * rng.normal(size=rows)


@pytest.mark.parametrize("selector", [SelectFromModel(MARSRegressor()), RFE(MARSRegressor(), n_features_to_select=2)])
def test_selectors_pick_the_columns_with_signal(selector):
    assert selector.fit(*two_signals()).get_feature_names_out().tolist() == ["my var", "f"]


def test_importances_are_shares_by_input_and_zero_without_terms(synthetic):
    X = synthetic[["x", "a", "z"]].assign(constant=1.0)
    shares = MARSRegressor().fit(X, synthetic["y"]).feature_importances_
    assert shares.sum() == pytest.approx(1) and shares[3] == 0
    assert MARSRegressor(max_terms=1).fit(X, synthetic["y"]).feature_importances_.tolist() == [0] * 4


def test_given_names_are_written_into_the_terms():
    X, y = two_signals()
    X.columns = ["x1", "x0", "x5", "my var", "e", "x3"]
    y = y + X["x1"] * X["x0"].clip(0)
    named, unnamed = (MARSRegressor(degree=2).fit(given, y) for given in (X, X.to_numpy()))
    assert unnamed.get_feature_names_out(X.columns).tolist() == list(named.result_.params.index)


@pytest.mark.parametrize("estimator", [MARSRegressor(), FormulaRegressor("~ f + poly(`my var`, 2)")])
def test_a_pickle_holds_no_training_rows(estimator):
    X, y = two_signals(5000)
    pickled = pickle.dumps(estimator.fit(X, y, sample_weight=np.linspace(1, 2, len(X))))
    assert len(pickled) < X["a"].to_numpy().nbytes / 2
    restored = pickle.loads(pickled)
    np.testing.assert_array_equal(restored.predict(X), estimator.predict(X))
    assert str(restored.result_) == str(estimator.result_) and len(estimator.result_.resid) == len(X)
    with pytest.raises(rf.DataError, match="holds no data"):
        restored.result_.augment()


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_formula_regressor_needs_only_the_columns_that_it_uses(convert, synthetic):
    model = FormulaRegressor("y ~ x + a").fit(convert(synthetic[["y", "x", "z", "a"]]))
    np.testing.assert_allclose(model.predict(convert(synthetic[["a", "x"]])), rf.ols("y ~ x + a", synthetic).predict())
    with pytest.raises(rf.DataError, match="no column 'a'"):
        model.predict(convert(synthetic[["x"]]))


def test_formula_regressor_drops_incomplete_rows_and_announces_their_predictions(airquality):
    X = airquality[["Ozone"]].to_numpy()
    with pytest.warns(UserWarning, match="NaN for 37 rows"):
        predicted = FormulaRegressor().fit(X, airquality["Wind"]).predict(X)
    np.testing.assert_allclose(predicted, rf.ols("Wind ~ Ozone", airquality).predict(airquality))


@pytest.mark.parametrize("convert", [lambda frame: frame, pd.DataFrame.to_numpy, pl.from_pandas, pa.Table.from_pandas])
def test_mars_regressor_fits_and_scores_rows_with_gaps(convert, airquality):
    X = convert(airquality[["Ozone", "Solar.R", "Wind"]])
    model = MARSRegressor().fit(X, airquality["Temp"])
    np.testing.assert_allclose(model.predict(X), rf.mars("Temp ~ Ozone + Solar.R + Wind", airquality).predict())
    assert np.isfinite(model.transform(X)).all() and model.feature_importances_.argmax() == 0


def test_a_row_without_a_score_is_announced(cars):
    model = FormulaRegressor().fit(cars[["speed"]], cars["dist"])
    with pytest.warns(UserWarning, match="NaN for 1 row of X"):
        assert np.isnan(model.predict(pd.DataFrame({"speed": [np.nan, 9]}))).tolist() == [True, False]


def test_bounds_reach_the_predictions(cars):
    model = MARSRegressor(bounds=(None, 60)).fit(cars[["speed"]], cars["dist"])
    with pytest.warns(UserWarning, match="bounds"):
        assert model.predict(cars[["speed"]]).max() == 60


def test_mars_classifier_is_binomial_mars(airquality):
    data = airquality.assign(day=np.where(airquality["Temp"] > 80, "warm", "cool"))
    X = data[["Ozone", "Wind", "Month"]]
    model = pickle.loads(pickle.dumps(MARSClassifier().fit(X, data["day"])))
    expected = rf.mars("day ~ Ozone + Wind + Month", data, family="binomial").predict(data)
    np.testing.assert_allclose(model.predict_proba(X), np.column_stack([1 - expected, expected]), atol=1e-12)
    assert model.predict(X).tolist() == np.where(expected > 0.5, "warm", "cool").tolist()
    with pytest.warns(UserWarning, match="missing value of Month"):
        assert set(model.predict(X.assign(Month=np.nan))) == {"warm", "cool"}


def test_more_classes_take_one_model_each(iris):
    X, y = iris.drop(columns="Species"), iris["Species"]
    with pytest.raises(ValueError, match="OneVsRestClassifier"):
        MARSClassifier().fit(X, y)
    model = OneVsRestClassifier(MARSClassifier()).fit(X, y)
    assert model.score(X, y) > 0.9
    assert ((model.predict_proba(X) > 0) & (model.predict_proba(X) < 1)).all()


def ring(rows, seed):
    """Two classes that no additive model of the log odds parts well."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, X[:, 0] + np.abs(X[:, 1] - X[:, 2]) + 0.3 * rng.normal(size=rows) > 1


def test_the_classifier_takes_fractional_weights_as_relative():
    X, y = ring(400, 0)
    plain = MARSClassifier().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(MARSClassifier().fit(X, y, np.full(400, 1 / 400)).predict_proba(X), plain, atol=1e-6)
    weights = np.random.default_rng(1).uniform(0.5, 2, 400) * (np.arange(400) >= 20)
    small, large = (MARSClassifier().fit(X, y, weights * unit) for unit in (1e-9, 1e4))
    assert small.result_.terms
    np.testing.assert_allclose(small.predict_proba(X), large.predict_proba(X), atol=1e-6)


def test_the_classifier_counts_rows_by_whole_weights():
    (X, y), counts = ring(200, 2), np.random.default_rng(3).integers(0, 5, 200)
    counted, repeated = MARSClassifier().fit(X, y, counts), MARSClassifier().fit(X.repeat(counts, 0), y.repeat(counts))
    np.testing.assert_allclose(counted.predict_proba(X[counts > 0]), repeated.predict_proba(X[counts > 0]), atol=1e-6)


@pytest.mark.filterwarnings("ignore:the prediction for")
def test_adaboost_improves_on_one_short_classifier():
    training, test = ring(600, 4), ring(3000, 5)
    alone = MARSClassifier(max_terms=2).fit(*training)
    boosted = AdaBoostClassifier(MARSClassifier(max_terms=2), n_estimators=20).fit(*training)
    assert boosted.estimators_[0].result_.terms == alone.result_.terms != []
    assert boosted.score(*test) > alone.score(*test) > 0.7
