"""MARS through its public interface."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf


@pytest.fixture
def bent():
    rng, n = np.random.default_rng(0), 600
    data = pd.DataFrame(rng.uniform(-5, 5, (n, 3)).round(2), columns=["x", "my `z`", "lambda"])
    data["size"], data["w"], data["on"] = rng.lognormal(size=n), rng.uniform(0.5, 2, n), rng.random(n) < 0.5
    data["kind"], data["noise"] = rng.choice(["plain", 'say "hi"', "back\\slash"], n), rng.normal(size=n)
    x, z, u = np.maximum(data[["x", "my `z`", "lambda"]].to_numpy().T + 3, 0)
    signal = x * z * u / 20 + 4 * np.abs(np.log(data["size"])) + (data["kind"] == 'say "hi"') * (4 + x) + 3 * data["on"]
    return data.assign(y=signal + rng.normal(size=n), noise=data["noise"].mask(data.index % 10 == 0))


CANDIDATES = r"y ~ x + `my \`z\`` + lambda + log(size) + kind + on + noise"


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "x > -4.5"}])
def test_ols_on_the_formula_gives_the_same_coefficients(degree, options, bent):
    bent.loc[::17, "x"] = np.nan
    fit = rf.mars(CANDIDATES + " + offset(w)", bent, degree=degree, **options)
    pd.testing.assert_series_equal(rf.ols(fit.formula, bent, **options).params, fit.params, rtol=1e-9)
    assert max(term.count("):") + term.count("`:") for term in fit.terms) <= degree - 1
    assert all(name in fit.formula for name in ("log(size)", r'kind == "say \"hi\""', "as.numeric(on)", "offset(w)"))
    assert "- -" not in fit.formula
    used = bent[fit.rows]
    np.testing.assert_allclose(fit.basis(used) @ fit.params + used["w"], fit.predict(used))


def test_the_formula_has_the_error_that_the_search_saw(bent):
    fit = rf.mars(CANDIDATES, bent.dropna(), degree=3, weights="w")
    chosen = fit.pruning_path.to_frame().set_index("terms").loc[len(fit.params)]
    assert (fit.ssr, fit.gcv, fit.grsq) == pytest.approx(tuple(chosen[["ssr", "gcv", "grsq"]]), rel=1e-8)
    assert fit.gcv == pytest.approx(fit.pruning_path["gcv"].min())


def test_a_discarded_variable_costs_no_rows(bent):
    fit = rf.mars("y ~ x + lambda + noise", bent, missing="drop")
    assert fit.nobs == 600
    assert "only the 540 rows complete for every candidate" in str(fit)
    assert fit.importance().index[-1] == "noise"
    assert fit.predict({"x": [1], "lambda": [1]}).notna().all()


def test_knots_print_short():
    x = np.arange(-89, 32) * 0.1  # the median is -2.9000000000000004
    fit = rf.mars("y ~ x", {"x": x, "y": np.abs(x + 2.9)}, max_knots=1)
    assert fit.knots == {"x": [-2.9]}
    assert "h(x + 2.9)" in fit.terms


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (60, 1.7e9), (1e9, -3e9)])
def test_units_offsets_and_row_order_change_nothing(unit, offset, ozone):
    changed = ozone.assign(temp=ozone["temp"] * unit + offset, O3=ozone["O3"] * unit).sample(frac=1, random_state=0)
    fit = rf.mars("O3 ~ .", changed, degree=2, weights=np.full(330, unit))
    np.testing.assert_allclose(
        fit.fittedvalues.sort_index() / unit, rf.mars("O3 ~ .", ozone, degree=2).fittedvalues, 1e-6
    )


def test_linear_interactions_and_max_terms_are_obeyed(bent):
    data = bent.rename(columns={"my `z`": "z"})[["y", "x", "z", "lambda", "size"]]

    def pairs(**options):
        fit = rf.mars("y ~ .", data, degree=2, **options)
        return {frozenset(n for node in term for n in node.names) for term in fit._fit.design.formula.terms if term[1:]}

    assert len(pairs()) > 1
    assert pairs(interactions=pd.Index(["x:z", "z:x"])) == pairs(interactions=[("z", "x")]) == {frozenset("xz")}
    assert all("lambda" in pair for pair in pairs(interactions="lambda"))
    assert not pairs(interactions=[])
    straight = rf.mars("y ~ .", data, linear="x", max_terms=np.int64(4), prune="none")
    assert "x" in straight.terms and "x" not in straight.knots and len(straight.params) <= 4


def test_a_penalty_gives_friedman_s_gcv(ozone):
    fit = rf.mars("O3 ~ .", ozone, penalty=3)
    cost = len(fit.params) + 3 * len(fit.terms) / 2
    assert fit.gcv == pytest.approx(fit.ssr / (330 * (1 - cost / 330) ** 2))


def test_cross_validation_is_seeded_and_below_the_training_r_squared(ozone):
    first, again, other = (rf.mars("O3 ~ .", ozone, prune="cv", folds=3, seed=seed) for seed in (1, 1, 2))
    assert first.pruning_path["cv_error"].tolist() == again.pruning_path["cv_error"].tolist()
    assert first.pruning_path["cv_error"].tolist() != other.pruning_path["cv_error"].tolist()
    assert 0.6 < first.cv_rsquared < first.rsquared


@pytest.mark.filterwarnings("ignore:the prediction for")  # a clear day may be held at zero
def test_intervals_cover_held_out_days(ozone):
    covered = []
    for fold in range(5):
        test = ozone[ozone.index % 5 == fold]
        band = rf.mars("O3 ~ .", ozone.drop(test.index)).predict(test, interval="prediction", alpha=0.1)
        covered += test["O3"].between(band["lower"], band["upper"]).tolist()
    assert np.mean(covered) == pytest.approx(0.9, abs=3 * np.sqrt(0.09 / 330))


def test_factors_of_every_kind_are_spelt_so_that_ols_agrees(bent):
    data = bent.assign(
        band=pd.cut(bent["x"], 3), code=(bent["lambda"] > 0) * 7, day=pd.to_datetime(bent["size"], unit="D")
    )
    fit = rf.mars(
        "y ~ band + factor(code) + cut(size, c(0, 3, Inf)) + I(w > 1 | on) + I(kind) + day", data, prune="none"
    )
    assert fit.ssr == pytest.approx(fit.pruning_path["ssr"][0])
    np.testing.assert_allclose(rf.ols(fit.formula, data).params, fit.params)


RNG = np.random.default_rng(1)
AWKWARD = {
    "constant columns": {"y": np.arange(40.0), "x": np.arange(40.0), "c": np.ones(40), "level": ["a"] * 40},
    "duplicate columns": {"y": np.abs(np.arange(40.0) - 20), "x": np.arange(40.0), "again": np.arange(40.0)},
    "constant response": {"y": np.full(40, 0.1), "x": np.arange(40.0)},
    "n < p": {name: RNG.normal(size=8) for name in ["y", *"abcdefghijklmnop"]},
    "ten rows": {"y": np.arange(10.0) ** 2, "x": np.arange(10.0)},
    "two rows": {"y": [1.0, 2], "x": [3.0, 5]},
    "no predictor": {"y": np.arange(9.0)},
}


@pytest.mark.parametrize("data", AWKWARD.values(), ids=AWKWARD)
def test_awkward_data_give_a_sensible_model(data, tmp_path):
    fit = rf.mars("y ~ .", data, degree=2)
    assert fit.params.notna().all()
    assert fit.ssr <= fit.centered_tss * (1 + 1e-12)
    assert len(fit.importance()) == len(data) - 1
    fit.save(tmp_path / "fit.json")
    assert str(rf.load(tmp_path / "fit.json")) == str(fit)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("O3 ~ temp * wind", {}, "degree=2"),
        ("O3 ~ 0 + temp", {}, "always has an intercept"),
        ("O3 ~ poly(temp, 2)", {}, "plain variable"),
        ("O3 ~ .", {"linear": ["tmep"]}, "Did you mean 'temp'"),
        ("O3 ~ .", {"interactions": ["temp:wind"]}, "degree=1"),
        ("O3 ~ .", {"subset": "doy == 33"}, "at least 2 complete rows"),
        ("O3 ~ .", {"degree": 0}, "degree must be"),
        ("O3 ~ .", {"penalty": -1}, "penalty must be"),
        ("O3 ~ .", {"prune": "backward"}, "prune must be"),
    ],
)
def test_bad_arguments_are_explained(formula, options, message, ozone):
    with pytest.raises(ValueError, match=message):
        rf.mars(formula, ozone, **options)


@pytest.mark.parametrize(("levels", "message"), [(50_000, "limit is 10,000"), (6_000, "merge the rare ones")])
def test_too_many_levels_are_refused_before_their_indicators_are_built(levels, message):
    rows = np.arange(200_000)
    with pytest.raises(ValueError, match=message):
        rf.mars("y ~ factor(g)", {"y": np.sin(rows), "g": rows % levels})
