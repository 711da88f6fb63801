"""How MARS scores what its fit never saw: a new level as the average level, and a gap as that or as the median."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import regformula as rf
from regformula.sklearn import MARSRegressor


@pytest.fixture(scope="module")
def homes():
    rng, n = np.random.default_rng(0), 1500
    data = pd.DataFrame(
        {
            "size": rng.lognormal(size=n),
            "age": rng.uniform(0, 10, n),
            "kind": rng.choice(["flat", "house", "barn", "loft"], n, p=[0.5, 0.3, 0.15, 0.05]),
            "zone": rng.choice([1, 2, 3], n, p=[0.2, 0.2, 0.6]),
            "lift": rng.random(n) < 0.3,
        }
    )
    house = data["kind"] == "house"
    signal = np.log(data["size"]) + (data["age"] - 4).clip(0) * (1 + house) + 3 * data["lift"]
    signal += 2 * (data["kind"] == "barn") + 4 * house * (data["zone"] == 2) + 2 * (data["zone"] == 1)
    return data.assign(y=20 + signal + rng.normal(size=n) / 2, sold=rng.random(n) < 1 / (1 + np.exp(3 - signal / 2)))


CANDIDATES = "log(size) + age + kind + factor(zone) + lift"


def averaged(fit, rows, training, *names):
    """Return the linear predictor averaged over the levels of some columns, each by its own shares."""
    if not names:
        return fit.predict(rows, scale="link")
    shares = training[names[0]].value_counts(normalize=True)
    parts = (averaged(fit, rows.assign(**{names[0]: level}), training, *names[1:]) for level in shares.index)
    return sum(share * part for share, part in zip(shares, parts, strict=True))


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("sold", "binomial")])
@pytest.mark.parametrize(
    "unseen", [{"kind": "tent"}, {"kind": None}, {"lift": None}, {"kind": "tent", "zone": 9}, {"zone": np.nan}]
)
def test_a_new_or_missing_level_is_the_average_level(unseen, response, family, homes):
    fit, rows = rf.mars(f"{response} ~ {CANDIDATES}", homes, degree=2, family=family), homes.head(30)
    with pytest.warns(UserWarning, match=f"never saw.* {next(iter(unseen))}") as caught:
        scores = fit.predict(rows.assign(**unseen), scale="link")
    assert len(caught) == 1 and "30 rows" in str(caught[0].message)
    np.testing.assert_allclose(scores, averaged(fit, rows, homes, *unseen), rtol=1e-10)


def test_a_new_level_is_no_gap_where_the_fit_had_gaps(homes):
    gaps = homes.index % 10 == 0
    data = homes.assign(kind=homes["kind"].mask(gaps), y=homes["y"] + 9 * gaps)
    fit, rows = rf.mars("y ~ age + kind", data), homes.head(5)
    assert "is.na(kind)" in fit.formula
    with pytest.warns(UserWarning, match="kind 'tent'"):
        np.testing.assert_allclose(fit.predict(rows.assign(kind="tent")), averaged(fit, rows, data, "kind"))


def test_a_missing_number_is_the_median(homes):
    data = homes.iloc[1:]  # of an odd number of rows, the median of the logs is the log of the median
    fit, rows = rf.mars(f"y ~ {CANDIDATES}", data, degree=2), homes.head(30)
    gappy = rows.assign(size=rows["size"].mask(rows.index < 4), age=rows["age"].mask(rows.index.isin([3, 7])))
    with pytest.warns(UserWarning, match=r"missing value of (size, age|age, size), as there is in 5 rows"):
        scores, parts, basis = fit.predict(gappy), fit.contributions(gappy), fit.basis(gappy)
    np.testing.assert_allclose(scores, fit.predict(gappy.fillna(data[["size", "age"]].median())))
    np.testing.assert_allclose(parts.sum(axis=1), scores)
    np.testing.assert_allclose(basis @ fit.params, scores)
    with pytest.raises(rf.DataError, match=r"log\(size\)\)? is undefined on 1 row"):
        fit.predict(rows.head(2).assign(size=[-1.0, np.nan]))


def test_a_frequency_table_has_the_shares_of_its_rows(homes):
    table = homes.value_counts(["sold", "kind", "zone"]).reset_index()
    fits = [
        rf.mars("sold ~ kind + zone", table, weights="count", family="binomial"),
        rf.mars("sold ~ kind + zone", homes, family="binomial"),
    ]
    with pytest.warns(UserWarning, match="never saw"):
        counted, raw = (fit.predict({"kind": ["tent", "flat"], "zone": [1, None]}) for fit in fits)
    np.testing.assert_allclose(counted, raw)


def test_a_level_without_events_does_not_take_the_average_level_to_zero(homes):
    data = homes.assign(visits=np.random.default_rng(1).poisson(4, len(homes)) * (homes["kind"] != "barn"))
    with warnings.catch_warnings(action="ignore"):
        score = rf.mars("visits ~ kind", data, family="poisson").predict({"kind": ["tent"]})
    assert score.item() == pytest.approx(data["visits"][data["kind"] != "barn"].mean())


@pytest.mark.parametrize("missing", ["drop", "raise"])
def test_a_gap_has_no_score_if_gaps_were_not_kept(missing, homes):
    fit, rows = rf.mars("y ~ age + kind", homes, missing=missing), homes.head(3)
    with pytest.warns(UserWarning, match="kind 'tent'"):
        scores = fit.predict(rows.assign(age=[None, 1, 1], kind=["flat", None, "tent"]))
    assert scores.isna().tolist() == [True, True, False]


def test_one_gap_spoils_no_fold(homes):
    data = homes.assign(age=homes["age"].mask(homes.index == 7))
    with pytest.warns(UserWarning, match="missing value of age"):
        scores = cross_val_score(MARSRegressor(), data[["age", "kind", "lift"]], data["y"], cv=3)
    assert (scores > 0.6).all()


def test_a_saved_model_keeps_its_rule(homes, tmp_path):
    fit, rows = rf.mars("y ~ age + kind", homes), {"age": [None, 1], "kind": ["flat", "tent"]}
    fit.save(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="never saw"):
        np.testing.assert_array_equal(rf.load(tmp_path / "model.json").predict(rows), fit.predict(rows))
    released = rf.load(Path(__file__).parent / "saved" / "mars-2.json")
    assert np.isnan(released.predict({"Ozone": [40], "Wind": [None], "Month": [6], "Solar.R": [100]})).all()


def test_a_fold_scores_a_level_that_it_lacks_as_predict_does():
    rng = np.random.default_rng(0)
    g = np.array([*"abc" * 10, "lone"])
    data = pd.DataFrame({"g": g, "y": 10 * (g == "a") + 30 * (g == "b") + rng.normal(size=31)})
    with pytest.warns(UserWarning, match="g"):
        errors = [
            data["y"][row] - rf.mars("y ~ g", data.drop(row)).predict(data.loc[[row]]).item() for row in range(31)
        ]
    assert rf.mars("y ~ g", data, folds=31).cv_deviance == pytest.approx(np.mean(np.square(errors)))
