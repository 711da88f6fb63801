"""A saved model, an export or a pickled estimator gives back no row's response, and nothing of a left-out row."""

import json
import pickle
import struct

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.fitting import cross_products

DECLINED = "give back single rows"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def numbers_in(path):
    found = []
    json.loads(path.read_text(), parse_float=lambda text: found.append(float(text)))
    return np.array(found)


def payroll(people, years):
    rng = np.random.default_rng(0)
    person, year = np.divmod(np.arange(people * years), years)
    pay = rng.normal(5e4, 1e4, people)[person] + rng.normal(0, 3e3, person.size)
    return pd.DataFrame(
        {"person": [f"p{each}" for each in person], "year": year, "x": rng.normal(size=pay.size)}
    ).assign(pay=pay.round(2))


def with_other_residuals(data):
    """Shuffle each person's pay among the years, which keeps its mean and its sum of squares."""
    rng = np.random.default_rng(1)
    return data.assign(pay=data.groupby("person")["pay"].transform(lambda pay: rng.permutation(pay)))


@pytest.mark.parametrize("people", [12, 250])
@pytest.mark.parametrize("years", [2, 4])
@pytest.mark.parametrize("options", [{"cluster": "year"}, {"time": "year", "maxlags": 0}], ids=str)
def test_a_file_cannot_tell_who_earned_what_in_which_year(people, years, options, path):
    data = payroll(people, years)
    rf.ols("pay ~ 0 + person", data, **options).save(path)
    first = numbers_in(path)
    rf.ols("pay ~ 0 + person", with_other_residuals(data), **options).save(path)
    np.testing.assert_allclose(numbers_in(path), first, rtol=1e-9, atol=1e-4)


@pytest.mark.parametrize("people", [12, 250])
@pytest.mark.parametrize("options", [{"cluster": "year"}, {"time": "year"}, {"cluster": "year + person"}], ids=str)
def test_the_loaded_model_declines_only_what_would_tell(people, options, path):
    data = payroll(people, 5)
    fit = rf.ols("pay ~ x + person", data, **options)
    fit.save(path)
    loaded = rf.load(path)
    pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy())
    pd.testing.assert_series_equal(loaded.predict(data), fit.predict(data))
    np.testing.assert_allclose(loaded.t_test("x = 1").sd, fit.t_test("x = 1").sd)
    with pytest.raises(rf.DataError, match=DECLINED):
        loaded.f_test("person[T.p1] = person[T.p2]")
    with pytest.warns(UserWarning, match=DECLINED):
        assert loaded.predict(data, interval="confidence")["lower"].isna().all()
    loaded.save(path)
    assert str(rf.load(path)) == str(loaded)


@pytest.mark.parametrize("terms", ["person", "pair + x"])
@pytest.mark.parametrize("many_levels", [5, 200])
def test_a_level_of_two_rows_keeps_no_robust_error(terms, many_levels, path, monkeypatch):
    """Its coefficient is the two responses' mean, and its error would be their difference."""
    monkeypatch.setattr(cross_products, "_MANY_LEVELS", many_levels)
    data = payroll(20, 6).drop(range(6, 10))
    data["pair"] = 1.0 * (data["person"] == "p1")
    fit = rf.ols(f"pay ~ {terms}", data, cov_type="HC1")
    fit.save(path)
    loaded, small = rf.load(path), "pair" if "pair" in terms else "person[T.p1]"
    assert loaded.bse.index[loaded.bse.isna()].tolist() == [small]
    pd.testing.assert_frame_equal(*(m.cov_params().drop(index=small, columns=small) for m in (loaded, fit)))
    assert DECLINED in " ".join(str(loaded).split())


def test_an_ordinary_robust_fit_loses_nothing(path):
    data = payroll(100, 5)
    for options in ({"cluster": "person"}, {"cov_type": "HC3"}):
        fit = rf.ols("pay ~ x * factor(year)", data, **options)
        fit.save(path)
        pd.testing.assert_frame_equal(rf.load(path).cov_params(), fit.cov_params())


@pytest.mark.parametrize("rows", [8, 40, 1000])
def test_mars_keeps_no_residual_and_no_extreme(rows, path):
    rng = np.random.default_rng(rows)
    data = pd.DataFrame({"x": rng.normal(size=rows), "y": rng.normal(size=rows)})
    rf.mars("y ~ x", data, max_terms=1, folds=rows).save(path)
    fit = rf.load(path)
    left_out = (data["y"] - data["y"].mean()) * rows / (rows - 1)
    errors = fit._search.validation.errors
    stored = np.multiply.outer(errors.quantiles, np.exp(errors.log_scale))
    assert not np.isclose(stored.reshape(-1, 1), left_out, rtol=1e-9).any()
    nudged = data.assign(y=data["y"] + 1e-3 * (data["y"] == data["y"].max()))
    moves = np.subtract(rf.mars("y ~ x", nudged).bounds, fit.bounds)
    assert not np.allclose(moves, [-0.5e-3, 1.5e-3], rtol=0.05)
    assert fit.bounds[0] < data["y"].min() and data["y"].max() < fit.bounds[1]


def test_the_bound_on_a_rate_is_not_the_highest_count():
    data = pd.DataFrame({"x": np.arange(60), "y": np.arange(60) % 7 + 90 * (np.arange(60) == 5)})
    high = rf.mars("y ~ x", data, family="poisson").bounds[1]
    assert 1.5 * 95 < high < 1.5 * 1.5 * 95


def test_no_point_of_a_saved_calibration_is_a_few_rows(path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=23), "y": np.arange(23) % 2})
    rf.mars("y ~ x", data, family="binomial").save(path)
    assert rf.load(path)._search.validation.calibration.weights.min() >= 5


SECRET = 987.654321


@pytest.fixture
def with_secret():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 10, 50).round(3), "y": rng.normal(size=50), "agreed": np.arange(50) >= 10})
    data.loc[3, "x"] = SECRET
    return data


@pytest.mark.parametrize("how", ["subset", "missing", "weights"])
def test_rank_keeps_no_value_of_a_left_out_row(how, with_secret, path):
    data, used = with_secret, with_secret["agreed"]
    options = {"subset": {"subset": "agreed"}, "weights": {"weights": "1 * agreed"}}.get(how, {})
    fit = rf.ols("y ~ rank(x)", data.assign(y=data["y"].where(used | (how != "missing"))), **options)
    fit.save(path)
    assert not np.isin(data["x"][~used], numbers_in(path)).any()
    loaded, placed = rf.load(path), 0
    pd.testing.assert_series_equal(loaded.predict(data[used]), fit.predict(data[used]))
    for x in np.linspace(-1, 11, 60):
        try:
            assert loaded.predict({"x": x}).item() == pytest.approx(fit.predict({"x": x}).item())
            placed += 1
        except rf.DataError as error:
            assert "left out of the fit" in str(error)
    assert 10 < placed < 60


@pytest.mark.parametrize("term", ["bs(x, df = 4)", "ns(x, 2)", "I(x / max(x))", "h(x - quantile(x, 1))"])
@pytest.mark.parametrize("partitions", [0, 3])
def test_an_extreme_from_outside_the_subset_is_withheld(term, partitions, with_secret, path):
    data = with_secret
    if partitions:
        data, term = pytest.importorskip("dask.dataframe").from_pandas(data, partitions), "I(x / max(x))"
    fit = rf.ols(f"y ~ {term}", data, subset="agreed")
    with pytest.warns(UserWarning, match="will not predict"):
        fit.save(path)
    assert SECRET not in numbers_in(path)
    loaded = rf.load(path)
    assert str(loaded) == str(fit)
    for ask in (lambda: loaded.predict({"x": 1}), lambda: fit.export("python"), lambda: loaded.export("sql")):
        with pytest.raises(rf.DataError, match="Select the rows before fitting"):
            ask()


def test_sums_that_would_give_back_one_excluded_row_are_withheld(with_secret, path):
    with pytest.warns(UserWarning, match="will not predict"):
        rf.ols("y ~ scale(x)", with_secret, subset="x < 900").save(path)
    assert not np.isclose(numbers_in(path), with_secret["x"].mean()).any()
    among_many = rf.ols("y ~ poly(x, 2) + I(x - min(x))", with_secret, subset="agreed | x == min(x)")
    among_many.save(path)
    pd.testing.assert_series_equal(rf.load(path).predict(with_secret), among_many.predict(with_secret))


def test_a_pickled_estimator_holds_no_more_than_a_file(with_secret):
    from regformula.sklearn import FormulaRegressor

    X = with_secret[["x"]].assign(g=["hidden name", *"ab" * 24, "a"])
    model = FormulaRegressor("~ rank(x) + factor(g)").fit(X, with_secret["y"], 1 * with_secret["agreed"])
    pickled = pickle.dumps(model)
    assert b"hidden name" not in pickled
    assert not any(struct.pack(order + "d", SECRET) in pickled for order in "<>")
    np.testing.assert_array_equal(pickle.loads(pickled).predict(X[10:]), model.predict(X[10:]))
