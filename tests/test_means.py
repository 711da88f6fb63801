"""Adjusted means: what emmeans cannot check, their tables and notes, and the effect sizes of anova."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import regformula as rf

TEETH = rf.datasets.load("toothgrowth")


@pytest.fixture(scope="module")
def teeth():
    return rf.ols("len ~ supp * factor(dose)", TEETH)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, k, g = rng.uniform(1, 5, 120), rng.integers(0, 4, 120), rng.choice(["a", "b-c", "d"], 120)
    counts = np.where(g == "a", 0, rng.poisson(3, 120))
    return pd.DataFrame({"y": x + k + rng.normal(size=120), "x": x, "k": k, "g": g, "counts": counts})


def said(table):
    return " ".join(str(table).split())


def reloaded(fit, folder):
    fit.save(folder / "model.json")
    return rf.load(folder / "model.json")


def test_the_index_holds_the_values_as_the_data_have_them(teeth):
    means = teeth.means("supp", by="factor(dose)")
    cells = TEETH.groupby(["supp", "dose"])["len"].mean()
    pd.testing.assert_series_equal(means["estimate"].sort_index(), cells, check_names=False)
    assert list(means.columns) == ["estimate", "std_error", "lower", "upper"]
    assert means.pairs().loc["OJ - VC", 0.5]["estimate"] == pytest.approx(5.25)


def test_notes_say_what_was_averaged_and_held(teeth, data):
    assert "average over the interaction supp:factor(dose)" in said(teeth.means("supp").pairs())
    assert "interaction" not in said(teeth.means("supp", by="dose"))
    fit = rf.ols("y ~ g * x + offset(k)", data)
    assert "differences change with x" in said(fit.means("g")) and "At offset(k) = 0" in said(fit.means("g"))
    assert "x is a number, so it is at its mean" in said(fit.means("g", by="x"))
    assert fit.means("g").pairs().index[0] == "a - (b-c)"


def test_dunnett_is_scipys():
    chicks = rf.datasets.load("warpbreaks").iloc[5:].assign(cell=lambda d: d["wool"] + d["tension"])
    groups = dict(list(chicks.groupby("cell")["breaks"]))
    control = groups.pop("AL")
    np.random.seed(0)
    expected = stats.dunnett(*groups.values(), control=control)  # by quasi-Monte Carlo, so to three places
    pairs = rf.ols("breaks ~ cell", chicks).means("cell").pairs(control="AL")
    assert pairs.index.tolist() == [f"{name} - AL" for name in groups]
    np.testing.assert_allclose(pairs["p_value"], expected.pvalue, atol=1e-3)
    np.testing.assert_allclose(pairs["lower"], expected.confidence_interval().low, atol=0.1)


def test_a_factor_made_of_a_number_has_equal_weights_unless_the_number_is_given(data):
    made, stored = rf.ols("y ~ g + I(x > 2)", data), rf.ols("y ~ g + high", data.assign(high=data["x"] > 2))
    np.testing.assert_allclose(made.means("g").to_frame(), stored.means("g").to_frame())
    np.testing.assert_allclose(made.means("x").to_frame(), stored.means("high").to_frame())
    np.testing.assert_allclose(made.means("g", at={"x": 3}).to_frame(), stored.means("g", at={"high": True}).to_frame())


def test_levels_follow_the_formulas_order(data):
    plain = rf.ols("y ~ g + x", data).means("g")
    for term, order in [('factor(g, levels = c("d", "a", "b-c"))', [2, 0, 1]), ("C(g, Helmert)", [0, 1, 2])]:
        pd.testing.assert_frame_equal(rf.ols(f"y ~ {term} + x", data).means("g").to_frame(), plain.iloc[order])


def test_thirty_factors_need_no_grid():
    rng = np.random.default_rng(1)
    factors = pd.DataFrame({f"f{i}": rng.choice(list("abcde"), 400) for i in range(30)})
    fit = rf.ols("y ~ .", factors.assign(y=rng.normal(size=400)))
    others = fit.params.iloc[5:].sum() / 5
    assert fit.means("f0")["estimate"]["a"] == pytest.approx(fit.params["Intercept"] + others)


def test_a_difference_may_be_determined_where_the_means_are_not(mtcars):
    fit = rf.ols("mpg ~ factor(cyl) * factor(gear) + factor(vs)", mtcars)
    assert fit.means("vs")["estimate"].isna().all()
    assert fit.means("vs").pairs()["estimate"].iloc[0] == pytest.approx(-fit.params["factor(vs)[T.1]"])
    assert rf.ols("mpg ~ interaction(cyl, gear)", mtcars).means("cyl")["estimate"].isna().tolist() == [0, 0, 1]


def test_a_level_of_zero_counts_has_its_limit_and_leaves_the_others_alone(data):
    means = rf.glm("counts ~ g + x", data, "poisson").means("g", at={"x": 2})
    rest = rf.glm("counts ~ g + x", data, "poisson", subset='g != "a"').means("g", at={"x": 2})
    np.testing.assert_array_equal(means.iloc[0], [0, np.nan, np.nan, np.nan])
    np.testing.assert_allclose(means.iloc[1:], rest.to_frame(), rtol=1e-8)
    np.testing.assert_allclose(means.pairs().iloc[2:], rest.pairs().to_frame(), rtol=1e-8)
    assert means.pairs()["estimate"].tolist()[:2] == [0, 0]


def test_on_the_link_scale_pairs_are_differences():
    fit = rf.glm("low ~ age + factor(race)", rf.datasets.load("birthwt"), "binomial")
    ratios, differences = fit.means("race").pairs(), fit.means("race", scale="link").pairs()
    assert (ratios.index[0], differences.index[0]) == ("1 / 2", "1 - 2")
    np.testing.assert_allclose(np.log(ratios[["estimate", "lower"]]), differences[["estimate", "lower"]])


def test_an_interval_stops_at_the_pole_of_the_inverse_link():
    fit = rf.glm("y ~ g", {"y": [1, 9, 0.1, 30], "g": list("aabb")}, "gamma")
    assert (fit.means("g")["lower"] > 0).all() and np.isposinf(fit.means("g")["upper"]).all()


def test_dates_zones_and_single_precision(data):
    days = pd.date_range("2020-01-01", periods=120, tz="Asia/Tokyo")
    fit = rf.ols("y ~ day + factor(tenth)", data.assign(day=days, tenth=(data["k"] / 10).astype("float32")))
    means = fit.means("day", at={"day": pd.Timestamp("2020-02-01"), "tenth": 0.1})
    assert means["estimate"].iloc[0] == pytest.approx(fit.predict({"day": days[31:32], "tenth": 0.1}).iloc[0])


@pytest.mark.parametrize("table", [lambda data: dd.from_pandas(data, npartitions=4), pl.from_pandas])
def test_other_tables_give_the_same(data, table):
    data = data.assign(cell=data["g"] + (data["x"] > 2).astype(str), two=data["k"] % 2).sort_values("g")
    formula = "y ~ g / cell + poly(x, 2) * two + factor(k)"
    expected = rf.ols(formula, data).means("g", by="k", at={"two": 0}).to_frame()
    found = rf.ols(formula, table(data)).means("g", by="k", at={"two": 0}).to_frame()
    assert expected["estimate"].notna().any()
    pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_a_loaded_model_needs_only_the_values_of_its_numbers(data, tmp_path):
    fit = rf.ols("y ~ g * log(x) + factor(k)", data, cov_type="HC1")
    loaded = reloaded(fit, tmp_path)
    assert str(loaded.means("k", "g", {"x": 2}).pairs()) == str(fit.means("k", "g", {"x": 2}).pairs())
    with pytest.raises(rf.DataError, match="needs the values of x, and a saved model holds no data"):
        loaded.means("g")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.means("gg"), "Did you mean 'g'"),
        (lambda fit: fit.means("y"), "is the response"),
        (lambda fit: fit.means("g:k"), "pass a list"),
        (lambda fit: fit.means("g", by="g"), "Name it once"),
        (lambda fit: fit.means("g", at={"k": 9}), "no level '9'"),
        (lambda fit: fit.means("g", at={"x": []}), "one or more values"),
        (lambda fit: fit.means("g", at={"log(x)": 1}), "values of the column 'x'"),
        (lambda fit: fit.means("g", alpha=0.95), "pass alpha=0.05"),
        (lambda fit: fit.means("x").pairs(), "only one mean"),
        (lambda fit: fit.means("g").pairs(control="z"), "not among the levels"),
        (lambda fit: fit.means("g").pairs("scheffe"), "adjust must be"),
        (lambda fit: fit.means("x", at={"x": range(1, 500)}).pairs(), "the limit is 100,000"),
        (lambda fit: fit.update(". ~ g | k").means("g"), "absorbed"),
    ],
)
def test_refusals(data, call, message):
    with pytest.raises(ValueError, match=message):
        call(rf.ols("y ~ g + log(x) + factor(k)", data))


def test_a_test_inside_an_interaction_says_where_it_holds(teeth):
    test, at_baseline = teeth.f_test("supp"), teeth.means("supp", by="dose").pairs().iloc[0]
    assert test.pvalue == pytest.approx(at_baseline["p_value"])
    assert "holds only at the baseline of factor(dose) (0.5)" in said(test)
    assert "holds only at dose = 0" in said(rf.ols("len ~ supp * dose", TEETH).t_test("supp"))
    assert "holds only" not in said(teeth.f_test("supp, supp:factor(dose)"))
    assert "holds only" not in said(rf.ols("len ~ supp * C(dose, Sum)", TEETH).f_test("supp"))


def test_partial_effect_sizes_follow_from_f(mtcars):
    table = rf.anova(rf.ols("mpg ~ wt + factor(cyl) * factor(am)", mtcars), type=2).to_frame()
    F, df, df_resid = table["F"], table["df"], table["df"].iloc[-1]
    np.testing.assert_allclose(table["eta_sq"], df * F / (df * F + df_resid))
    np.testing.assert_allclose(table["omega_sq"], df * (F - 1) / (df * (F - 1) + 32))


def test_a_logged_response_gives_geometric_means_and_their_ratios():
    means = rf.ols("log2(len) ~ supp * factor(dose)", TEETH).means("supp", scale="original")
    expected = TEETH.groupby("supp")["len"].agg(stats.gmean)
    np.testing.assert_allclose(means["estimate"], expected)
    assert means.pairs()["estimate"]["OJ / VC"] == pytest.approx(expected["OJ"] / expected["VC"])
    assert rf.ols("sqrt(len) ~ supp", TEETH).means("supp", scale="original").pairs().index[0] == "OJ - VC"


def test_limits_are_in_order_where_a_square_root_link_turns():
    fit = rf.glm("carb ~ hp", rf.datasets.load("mtcars"), "poisson", link="sqrt")
    means = fit.means("hp", at={"hp": [-2000]})
    with pytest.warns(UserWarning, match="means nothing"):
        predicted = fit.predict({"hp": [-2000]}, interval="confidence")
    assert means["lower"].item() < means["estimate"].item() < means["upper"].item()
    assert np.allclose(means[["lower", "upper"]], predicted[["lower", "upper"]])


@pytest.mark.parametrize("offset", ["log(Holders)", "log(Holders * District)"])
def test_an_offset_moves_with_a_column_that_is_also_a_term(offset):
    claims = rf.datasets.load("insurance")
    fit = rf.poisson(f"Claims ~ Age + log(Holders) + offset({offset})", claims)
    for at in ({"Holders": 10}, {}):
        means = fit.means("Age", at=at)
        new = {"Age": means.index.tolist(), **claims[["Holders", "District"]].mean(), **at}
        np.testing.assert_allclose(means["estimate"], fit.predict(new))
        assert "= 0" not in str(means)


@pytest.mark.parametrize("response", ["log(len/1000)", "I(100*log(len) + 3)", "log10(5/len)", "log(len^2)"])
def test_any_multiple_of_a_logarithm_gives_the_same_ratios(response):
    teeth = rf.datasets.load("toothgrowth")
    plain, other = (rf.ols(f"{left} ~ factor(dose)", teeth) for left in ("log(len)", response))
    ratios = [fit.means("dose", scale="original").pairs().to_frame() for fit in (plain, other)]
    pd.testing.assert_frame_equal(*ratios)


def test_a_shifted_logarithm_gives_no_ratios():
    fit = rf.ols("log(len + 1) ~ factor(dose)", rf.datasets.load("toothgrowth"))
    assert str(fit.means("dose", scale="original").pairs()).startswith("Differences in log(len + 1)")


def test_tables_say_that_rows_were_dropped(airquality):
    fit = rf.ols("Ozone ~ factor(Month) + Wind", airquality)
    tables = [rf.anova(fit), rf.anova(fit.update("~ Wind"), fit), rf.drop1(fit), rf.add1(fit, "~ . + Day")]
    for table in (*tables, fit.means("Month"), fit.means("Month").pairs(), fit.slopes()):
        assert "On 116 rows; 37 dropped for missing values (Ozone 37)." in str(table)
    assert "dropped" not in str(rf.anova(rf.ols("Temp ~ Wind", airquality)))
