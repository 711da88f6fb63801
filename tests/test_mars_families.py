"""MARS for binary and count responses."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import regformula as rf
from regformula.numerics.families import family_named
from regformula.numerics.mars import Hinge, Problem, Settings, out_of_fold, search
from regformula.numerics.mars.folds import splits
from regformula.numerics.mars.likelihood import fit_terms
from regformula.numerics.mars.tables import pilot_rows


def table(rows, seed=0):
    """A bend, a level and gaps, behind an outcome, a count with an exposure, and counts of successes."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.uniform(0, 10, rows), "z": rng.normal(size=rows), "idle": rng.normal(size=rows)})
    data["kind"], data["years"] = rng.choice(["a", "b", "c"], rows), rng.uniform(0.5, 20, rows)
    data["eta"] = -2 + 0.8 * (data["x"] - 6).clip(0) + 0.5 * data["z"] + (data["kind"] == "b")
    data["paid"] = np.where(rng.random(rows) < expit(data["eta"]), "yes", "no")
    data["claims"] = rng.poisson(data["years"] * np.exp(data["eta"]))
    data["hits"] = rng.binomial(6, expit(data["eta"]))
    return data.assign(idle=data["idle"].mask(data.index % 9 == 0))


RIGHT = " ~ x + z + kind + idle"
MODELS = {
    "text": ("paid" + RIGHT, "binomial", {}),
    "logical": ('(paid == "yes")' + RIGHT, "binomial", {}),
    "successes": ("cbind(hits, 6 - hits)" + RIGHT, "binomial", {}),
    "shares": ("I(hits / 6)" + RIGHT, "binomial", {"weights": np.full(2000, 6)}),
    "counts": ("claims" + RIGHT + " + offset(log(years))", "poisson", {}),
}


@pytest.mark.parametrize(("formula", "family", "options"), MODELS.values(), ids=MODELS)
def test_the_stated_glm_call_gives_the_same_coefficients(formula, family, options, tmp_path):
    data = table(2000)
    fit = rf.mars(formula, data, family=family, folds=3, **options)
    refit = rf.glm(fit.formula, data, family, method=fit.method, **options)
    pd.testing.assert_series_equal(refit.params, fit.params, rtol=1e-7)
    np.testing.assert_allclose(fit.predict(data), refit.predict(data), rtol=1e-7)
    assert f'glm(fit.formula, data, "{family}"' + ', method="firth"' * (family == "binomial") in str(fit)
    assert "idle" not in fit.formula
    assert fit.knots["x"] == [pytest.approx(6, abs=0.7)]
    eta = fit.predict(data, scale="link") - (np.log(data["years"]) if family == "poisson" else 0)
    assert np.std(eta - data["eta"]) < 0.2
    fit.save(tmp_path / "fit.json")
    loaded = rf.load(tmp_path / "fit.json")
    assert str(loaded.summary(cv=True)) == str(fit.summary(cv=True))
    pd.testing.assert_series_equal(loaded.predict(data), fit.predict(data))


def test_rare_events_get_the_straight_line_that_made_them():
    rng = np.random.default_rng(1)
    x = rng.normal(size=30_000)
    fit = rf.mars("y ~ x", {"x": x, "y": rng.random(30_000) < expit(-8 + 2.5 * x)}, family="binomial")
    assert (fit.terms, fit.method) == (["x"], "ml")
    assert fit.params.tolist() == pytest.approx([-8, 2.5], rel=0.08)


def test_a_large_fit_that_separates_falls_back_on_firths_method():
    data = table(21_000).assign(paid=lambda d: d["paid"].mask(d["kind"] == "c", "no"))
    fit = rf.mars("paid ~ kind", data, family="binomial")
    assert fit.method == "firth"
    assert np.isfinite(fit.params).all()


@pytest.mark.parametrize("rows", [60, 1000])
def test_probabilities_are_never_zero_or_one(rows):
    x = np.linspace(-1, 1, rows)
    fit = rf.mars("y ~ x", {"x": x, "y": x > 0.3}, family="binomial")
    assert fit.terms == ["x"]
    low, high = fit.predict({"x": [-1e9, 1e9]})
    assert 0 < low < 0.01 < 0.99 < high < 1


def test_a_level_with_no_counts_is_predicted_a_small_rate():
    data = table(300).assign(claims=lambda d: d["claims"].mask(d["kind"] == "c", 0))
    fit = rf.mars("claims ~ kind + x + offset(log(years))", data, family="poisson", folds=3)
    rates = (fit.predict(data) / data["years"])[data["kind"] == "c"]
    assert 0 < rates.min() <= rates.max() < 0.01
    assert 0.5 < fit.cv_rsquared < fit.rsquared
    with pytest.warns(UserWarning, match="1 row was held"):
        wild = fit.predict({"kind": ["b"], "x": [1e3], "years": [2]})
    assert wild.tolist() == pytest.approx([2 * fit.bounds[1]])
    assert 1.5 <= fit.bounds[1] / (data["claims"] / data["years"]).max() < 1.5**2


def test_bounds_are_given_as_probabilities():
    data = table(500)
    fit = rf.mars("paid ~ x", data, family="binomial", bounds=(0.25, 0.5))
    with pytest.warns(UserWarning, match="was held"):
        probabilities = fit.predict()
    assert (probabilities.min(), probabilities.max()) == pytest.approx((0.25, 0.5)) == fit.bounds
    with pytest.raises(ValueError, match="bounds must be"):
        rf.mars("paid ~ x", data, family="binomial", bounds=(0, 100))


def test_cross_validated_figures_are_those_of_the_predictions_out_of_fold():
    data = table(600)
    y = (data["paid"] == "yes").to_numpy(float)
    fit = rf.mars("paid ~ x + z", data, family="binomial", folds=4)
    problem = Problem([data["x"].to_numpy(), data["z"].to_numpy()], y, None, np.arange(2), np.zeros(2, bool))
    held_out = out_of_fold(Problem(**vars(problem) | {"family": family_named("binomial")}), Settings(folds=4))
    assert (fit.cv_log_loss, fit.cv_auc) == pytest.approx((log_loss(y, held_out), roc_auc_score(y, held_out)))
    assert fit.cv_rsquared == pytest.approx(1 - 2 * 600 * fit.cv_log_loss / fit.null_deviance)
    assert fit.auc == pytest.approx(roc_auc_score(y, fit.predict()))
    assert f"log loss  {fit.cv_log_loss:.4f}" in str(fit.summary(cv=True))
    (points,) = (line for line in fit.plot("calibration").axes[0].lines if line.get_gid() == "groups")
    assert np.mean(points.get_xdata()) == pytest.approx(held_out.mean(), abs=0.002)


@pytest.mark.parametrize(("response", "family"), [("paid", "binomial"), ("claims", "poisson")])
def test_pruning_by_cross_validation_uses_the_deviance(response, family):
    fit = rf.mars(f"{response} ~ x + z + idle", table(500), family=family, prune="cv", folds=3)
    path = fit.pruning_path.to_frame().set_index("terms")["cv_error"]
    assert path.idxmin() == len(fit.params) > 2
    assert path[1] == pytest.approx(fit.null_deviance / 500, rel=0.05)


def test_the_searchs_own_fit_is_firths():
    data = table(80).assign(y=lambda d: (d["x"] > 7) * 1.0, w=lambda d: d["hits"] + 1.0)
    y, weights, offset = (data[name].to_numpy() for name in ("y", "w", "z"))
    problem = Problem(
        [data["x"].to_numpy()], y, weights, np.arange(1), np.zeros(1, bool), None, offset, family_named("binomial")
    )
    expected = rf.glm("y ~ x + offset(z)", data, "binomial", weights="w", method="firth").params
    np.testing.assert_allclose(fit_terms(problem, [(Hinge(0, 0, 0.0),)], ["firth"]).coefficients, expected, rtol=1e-3)


def without_claims(data, rows):
    return data.assign(claims=data["claims"].mask(rows, 0))


FOLDED = {
    "counts": (table(120), "claims", "poisson", "ml"),
    "a level without counts": (
        table(300).pipe(lambda d: without_claims(d, d["kind"] == "c")),
        "claims",
        "poisson",
        "ml",
    ),
    "a range without counts": (table(300).pipe(lambda d: without_claims(d, d["x"] < 5)), "claims", "poisson", "ml"),
    "few outcomes": (table(300), "paid", "binomial", "firth"),
    "many outcomes": (table(21_000), "paid", "binomial", "ml"),
    "many separated outcomes": (table(21_000).eval("paid = paid.mask(kind == 'c', 'no')"), "paid", "binomial", "firth"),
}


@pytest.mark.filterwarnings("ignore:the prediction for")
@pytest.mark.parametrize(("data", "response", "family", "method"), FOLDED.values(), ids=FOLDED)
def test_the_folds_score_the_estimator_that_the_user_gets(data, response, family, method):
    data = data.assign(y=data[response].isin(["yes"]) if family == "binomial" else data[response])
    data = data.assign(c=(data["kind"] == "c") * 1.0, y=data["y"].astype(float))
    fit = rf.mars("y ~ x + c", data, family=family, folds=3)
    assert fit.method == method
    columns, variable = [data["x"].to_numpy(), data["c"].to_numpy()], np.arange(2)
    problem = Problem(columns, data["y"].to_numpy(), None, variable, variable < 0, family=family_named(family))
    deviance = 0.0
    for _, held_out, rows in splits(problem, 3, 0):
        training = data.drop(rows)
        fold = rf.mars("y ~ x + c", training, family=family)
        if fold.method != method:  # a fold is too small for the method of the whole
            fold = rf.glm(fold.formula, training, family, method=method)
        deviance += held_out.deviance(fold.predict(data.loc[rows]).to_numpy())
    assert fit.cv_deviance == pytest.approx(deviance / len(data), rel=1e-4 if method == "firth" else 1e-7)


def test_a_small_sample_of_two_outcomes_seldom_gets_a_false_bend():
    bent = 0
    for rng in map(np.random.default_rng, range(60)):
        data = pd.DataFrame(rng.normal(size=(150, 6))).add_prefix("x")
        data["y"] = rng.random(150) < expit(data["x0"] + data["x1"] + data["x2"])
        bent += bool(rf.mars("y ~ .", data, family="binomial").knots)
    assert bent <= 3


def test_a_large_search_depends_on_neither_row_order_nor_units():
    data = table(24_000)
    y, columns = (data["paid"] == "yes").to_numpy(float), [data["x"].to_numpy(), data["z"].to_numpy()]
    problem = Problem(columns, y, None, np.arange(2), np.zeros(2, bool), family=family_named("binomial"))
    changed = Problem(**vars(problem) | {"columns": [columns[0], 1e3 + 1e-3 * columns[1]]})
    changed = changed.take(np.random.default_rng(2).permutation(len(y)))
    np.testing.assert_allclose(search(changed, Settings()).rss, search(problem, Settings()).rss, rtol=1e-6)
    pilot = pilot_rows(problem)
    assert len(pilot.y) <= 10_000
    assert np.average(pilot.y, weights=pilot.weights) == pytest.approx(y.mean())


@pytest.mark.filterwarnings("ignore:the prediction for")
def test_awkward_responses_give_finite_predictions():
    rng = np.random.default_rng(3)
    for trial in range(40):
        rows, family = rng.choice([2, 5, 12, 40, 150]), ("binomial", "poisson")[trial % 2]
        data = pd.DataFrame({"a": rng.standard_cauchy(rows), "b": rng.integers(0, 3, rows), "c": rng.random(rows)})
        signal = rng.choice([0, 1, 30]) * np.tanh(data["a"]) + rng.choice([-4, 0, 2]) + data["b"]
        data["y"] = (
            rng.random(rows) < expit(signal) if family == "binomial" else rng.poisson(np.exp(signal.clip(-9, 9)))
        )
        fit = rf.mars("y ~ .", data, family=family, degree=2, folds=2)
        assert np.all(np.isfinite(fit.predict(data)) & (fit.predict(data) > 0))
        assert "nan" not in str(fit.summary(cv=True)).partition("pseudo")[0]
        assert np.isfinite(fit.cv_deviance)


def test_a_binary_response_without_its_family_is_pointed_to_it():
    data = table(100).assign(flag=lambda d: d["paid"] == "yes")
    for response in ("paid", "flag"):
        with pytest.raises(rf.DataError, match='family="binomial"'):
            rf.mars(f"{response} ~ x", data)
    assert "least squares on zeros and ones" in str(rf.mars("as.numeric(flag) ~ x", data))
    assert "zeros and ones" not in str(rf.mars("claims ~ x", data))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("claims ~ x", "binomial", "outside 0 to 1"),
        ("kind ~ x", "binomial", "has 3 levels"),
        ("z ~ x", "poisson", "is negative"),
        ("years ~ x", "poisson", "no whole number"),
        ("years ~ x", "negative_binomial", "family must be"),
    ],
)
def test_a_response_outside_the_family_is_refused(formula, family, message):
    with pytest.raises(ValueError, match=message):
        rf.mars(formula, table(100), family=family)


def test_intervals_are_refused_with_the_way_out():
    with pytest.raises(ValueError, match=r'glm\(fit.formula, data, "poisson"\).predict'):
        rf.mars("claims ~ x", table(100), family="poisson").predict(interval="prediction")
