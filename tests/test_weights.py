"""A weight counts rows in a binomial, Poisson or negative binomial fit, and is a precision in any other."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regformula as rf

TERMS = "g + poly(z, 2) + ns(x, 2) + I(rank(x) > 150) + scale(z):g"


@pytest.fixture(scope="module")
def raw():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.choice(["a", "b", "c"], 600, p=[0.7, 0.2, 0.1]), "x": rng.binomial(5, 0.3, 600)})
    data = data.assign(z=rng.geometric(0.5, 600).clip(max=5), site=rng.integers(0, 8, 600))
    mean = np.exp(0.4 * data["x"] + 0.5 * (data["g"] == "b") - 0.5)
    return data.assign(count=rng.negative_binomial(3, 3 / (3 + mean)), yes=1 * (rng.uniform(size=600) < mean / 4))


def both(raw, family, terms=TERMS, **options):
    """Return the fits of the rows and of their table, which has an empty cell far from the others."""
    response = "yes" if family == "binomial" else "count"
    columns = [response, "g", "x", "z", "site"]
    table = raw.value_counts(columns).rename("n").reset_index()
    table = pd.concat([table, table[:1].assign(x=9, z=20, n=0)], ignore_index=True)
    formula = f"{response} ~ {terms}"
    return rf.glm(formula, raw, family, **options), rf.glm(formula, table, family, weights="n", **options)


def assert_same(first, second):
    first, second = (each.to_frame() if isinstance(each, rf.Table) else each for each in (first, second))
    pd.testing.assert_frame_equal(pd.DataFrame(first), pd.DataFrame(second), rtol=1e-6, atol=1e-9)


FAMILIES = pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])


@FAMILIES
@pytest.mark.parametrize(
    "options", [{}, *({"cov_type": f"HC{k}"} for k in range(4)), {"cluster": "site"}, {"time": "site"}], ids=str
)
def test_a_table_gives_the_findings_of_its_rows(family, options, raw):
    rows, table = both(raw, family, **options)
    for ask in (
        lambda fit: fit.tidy(),
        lambda fit: fit.glance(),
        lambda fit: fit.slopes(["g", "x"]),
        lambda fit: fit.slopes("x", by="g"),
        lambda fit: fit.means("g"),
        lambda fit: fit.means("g").pairs(),
        lambda fit: rf.anova(fit, type=2),
        lambda fit: rf.drop1(fit),
        lambda fit: fit.contributions(raw[:5]),
        lambda fit: rf.compare(fit),
    ):
        assert_same(ask(table), ask(rows))
    assert (table.nobs, len(table.resid)) == (600, table.rows.sum())
    assert f"600 observations, counted in {len(table.resid)} rows by n" in str(table)


@FAMILIES
def test_a_table_gives_the_checks_and_the_choice_of_its_rows(family, raw):
    rows, table = both(raw, family)
    checks = [fit.check().to_frame().drop("independence") for fit in (rows, table)]
    assert_same(*(found[["statistic", "p_value"]] for found in checks))
    assert_same(
        *(
            found["finding"].str.replace(r"(one observation of )?row \d+|(Infl|Outl).*?\.", "", regex=True)
            for found in checks
        )
    )
    assert_same(*(rf.step(fit, criterion="bic").steps for fit in (rows, table)))


@FAMILIES
def test_each_row_of_a_table_is_measured_as_one_of_its_observations(family, raw):
    rows, table = both(raw, family, "g + x + z")
    keys = [rows.formula.split()[0], "g", "x", "z", "site"]
    first = table.augment()[keys].merge(raw.drop_duplicates(keys).reset_index(), on=keys)["index"]
    for ask in (lambda fit: fit.influence(), lambda fit: fit.dfbetas(), lambda fit: fit.resid_pearson):
        assert_same(ask(table).reset_index(drop=True), ask(rows).loc[first].reset_index(drop=True))


def test_the_figures_of_a_table_are_those_of_its_rows(raw):
    matplotlib.use("agg")
    for draw in (lambda fit: fit.plot_effects("x"), lambda fit: fit.plot("counts"), lambda fit: fit.plot("qq")):
        lines = [draw(fit).axes[0].lines[0].get_xydata() for fit in both(raw, "poisson", "g + x + z")]
        np.testing.assert_allclose(*lines, rtol=1e-6)
    matplotlib.pyplot.close("all")


def test_folds_divide_the_observations_and_not_the_table_s_rows(raw):
    table = raw.value_counts(["yes", "g"]).rename("n").reset_index()
    fits = rf.logit("yes ~ g", raw), rf.logit("yes ~ g", table, weights="n")
    errors = [rf.compare(fit, cv=10).loc["CV deviance"].item() for fit in fits]
    assert errors[1] == pytest.approx(errors[0], rel=0.02)


def test_a_table_in_partitions_and_in_a_file(raw, tmp_path):
    table = raw.value_counts(["count", "g", "x"]).rename("n").reset_index()
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=3)
    rows = rf.poisson("count ~ g + poly(x, 2)", raw, cov_type="HC3")
    fit = rf.poisson(rows.formula, parts, weights="n", cov_type="HC3")
    assert_same(fit.means("g"), rows.means("g"))
    fit.save(tmp_path / "fit.json")
    assert_same(rf.load(tmp_path / "fit.json").glance(), rows.glance())


def test_trials_count_in_means_and_slopes_but_a_group_stays_one_observation(raw):
    groups = raw.groupby(["g", "x"])["yes"].agg(s="sum", n="size").reset_index()
    rows = rf.logit("yes ~ g + x", raw)
    for fit in (rf.logit("cbind(s, n - s) ~ g + x", groups), rf.logit("I(s/n) ~ g + x", groups, weights="n")):
        assert fit.nobs == len(groups)
        assert_same(fit.means("g"), rows.means("g"))
        assert_same(fit.slopes(), rows.slopes())


def test_weights_that_are_not_whole_are_sampling_weights_to_a_sandwich(raw):
    weights = np.random.default_rng(1).lognormal(size=len(raw))
    small, large = (rf.logit("yes ~ x", raw, weights=unit * weights, cov_type="HC1") for unit in (1, 1000))
    assert_same(small.tidy(), large.tidy())
    assert small.nobs == len(raw)


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(400, 11))).add_prefix("x").assign(n=rng.geometric(0.05, 400))
    return data.assign(cost=rng.gamma(data["n"], np.exp(0.2 * data["x0"]) / data["n"]))


@pytest.mark.parametrize(("family", "link"), [("gamma", "log"), ("gamma", "inverse"), ("gaussian", "log")])
@pytest.mark.parametrize("unit", [1e-4, 1e3])
def test_the_units_of_precisions_change_nothing(family, link, unit, claims):
    fits = [rf.glm("cost ~ . - n", claims, family, link=link, weights=k * claims["n"]) for k in (1, unit)]
    for ask in (
        lambda fit: fit.tidy(),
        lambda fit: fit.glance()[["nobs", "llf", "aic", "bic"]],
        lambda fit: pd.Series([fit.llnull, fit.llr, fit.prsquared]),
        lambda fit: rf.drop1(fit)[["aic", "F", "p_value"]],
        lambda fit: rf.step(fit).steps[["move", "criterion"]],
        lambda fit: fit.check()[["statistic", "p_value"]],
        lambda fit: fit.slopes("x0"),
    ):
        assert_same(*map(ask, fits))


def test_a_gamma_row_s_shape_is_its_weight_over_the_dispersion(claims):
    fit = rf.glm("cost ~ . - n", claims, "gamma", link="log", weights="n")
    shape = claims["n"] / (fit.deviance / len(claims))
    assert fit.llf == pytest.approx(stats.gamma.logpdf(claims["cost"], shape, scale=fit.fittedvalues / shape).sum())
    assert "x0" in rf.step(fit).terms and len(rf.step(fit).terms) <= 4


def test_other_counts_are_other_data_but_other_precisions_are_not(raw):
    for family, comparable in (("poisson", False), ("gaussian", True)):
        fits = [rf.glm("count ~ x", raw, family, weights=weights) for weights in (None, "z")]
        assert rf.compare(*fits).loc["AIC"].notna().all() == comparable
