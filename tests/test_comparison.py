"""The table of ``compare``, and summaries with many dummies."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import regformula as rf


@pytest.fixture
def fits(mtcars):
    formulas = ["mpg ~ wt", "mpg ~ wt * hp + factor(cyl)", "log(mpg) ~ hp * wt + factor(am) * wt + factor(cyl)"]
    return [rf.ols(formula, mtcars) for formula in formulas]


@pytest.fixture(scope="module")
def wide():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"firm": np.arange(600) % 200, "x": rng.normal(size=600), "z": rng.normal(size=600)})
    return rf.ols("y ~ x + factor(firm) + z", data.assign(y=data.x + rng.normal(size=600)))


def printed(table):
    """Return the printed rows, as lists of cells, in the sections that rules divide them into."""
    grid = next(part for part in str(table).split("\n\n") if "\n---" in part)
    return [[re.split(r" {2,}", line) for line in part.splitlines()] for part in re.split(r"\n-[- ]+\n", grid)]


def test_responses_head_the_columns_and_a_rule_the_statistics(fits):
    header, coefficients, statistics = printed(rf.compare(*fits))
    assert header == [["", "(1)", "(2)", "(3)"], ["", "mpg", "mpg", "log(mpg)"]]
    assert coefficients[0] == ["Intercept", "37.29", "47.34", f"{fits[2].params.iloc[0]:.3f}"]
    assert [row[0] for row in statistics] == ["n", "R-squared", "adjusted R-squared"]


def test_the_frame_keeps_the_criteria_that_are_not_printed(fits):
    assert rf.compare(*fits).loc["AIC"].isna().all()


def test_an_interaction_has_one_row_in_any_order(fits):
    table = rf.compare(*fits)
    assert table.loc["wt:hp"].tolist()[1:] == [fits[1].params["wt:hp"], fits[2].params["hp:wt"]]
    assert "hp:wt" not in table.index


@pytest.mark.parametrize(("stars", "levels"), [(True, [0.05, 0.01, 0.001]), ([0.01, 0.5, 0.1], [0.5, 0.1, 0.01])])
def test_stars_follow_each_fit_s_own_p_values(mtcars, stars, levels):
    fit = rf.ols("mpg ~ wt + qsec + am + hp + drat", mtcars, cov_type="HC3")
    table = rf.compare(fit, stars=stars)
    counts = [row[1].count("*") for row in printed(table)[1][::2]]
    assert counts == [sum(p < level for level in levels) for p in fit.pvalues]
    assert len(set(counts)) > 1
    assert str(table).endswith(f"* p < {levels[0]}, ** p < {levels[1]}, *** p < {levels[2]}.")
    assert "*" not in str(rf.compare(fit))


def test_an_undetermined_coefficient_has_no_stars(mtcars):
    table = rf.compare(rf.ols("mpg ~ wt + twice + hp", mtcars.assign(twice=2 * mtcars.wt)), stars=True)
    cells = {row[0]: row[1] for row in printed(table)[1]}
    assert [cells[name] for name in ("wt", "twice", "hp")] == ["-3.878", "NaN", "-0.03177**"]
    assert "do not determine wt." in str(table)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"keep": ["hp", "wt"]}, ["hp", "wt"]),
        ({"keep": "hp:wt"}, ["wt:hp"]),
        ({"keep": "cyl", "drop": "factor(cyl)[T.6]"}, ["factor(cyl)[T.8]"]),
        ({"drop": ["Intercept", re.compile("factor|:")]}, ["wt", "hp"]),
    ],
)
def test_keep_and_drop(fits, options, rows):
    assert [row[0] for row in printed(rf.compare(*fits, **options))[1] if row[0]] == rows


def test_a_dropped_factor_says_yes(fits):
    table = rf.compare(*fits, drop=["factor(cyl)", "am"])
    assert printed(table)[2] == [["factor(cyl)", "No", "Yes", "Yes"], ["factor(am)", "No", "No", "Yes"]]
    assert table.loc["factor(cyl)"].tolist() == [0, 1, 1]
    assert table.to_latex().count(r"\midrule") == 3


def test_labels_reach_levels_interactions_responses_and_statistics(fits):
    labels = {"wt": "Weight", "am": "Manual", "cyl": "Cylinders", "mpg": "Economy", "n": "Cars", "unused": "Unused"}
    table = rf.compare(*fits, labels=labels, drop="cyl")
    assert printed(table)[0][1] == ["", "Economy", "Economy", "log(mpg)"]
    names = {row[0] for section in printed(table) for row in section}
    assert names >= {"Weight", "hp", "Weight x hp", "Manual: 1", "Weight x Manual: 1", "Cylinders", "Cars"}
    assert "Weight × hp" in table.to_html()
    assert table.loc["wt", "(1)"] == fits[0].params["wt"]


def test_one_note_names_every_kind_of_error(mtcars):
    plain, robust = (rf.ols("mpg ~ wt", mtcars, cov_type=kind) for kind in ("nonrobust", "HC1"))
    assert str(rf.compare(robust, robust)).endswith("in parentheses, robust to unequal variances (HC1).")
    note = " ".join(str(rf.compare(robust, plain, robust)).split("\n\n")[-1].split())
    assert note.endswith("parentheses: robust to unequal variances (HC1) in (1), (3); classical in (2).")


def test_mars_has_no_errors_stars_or_empty_rows(ozone):
    table = rf.compare(rf.mars("O3 ~ temp + vis", ozone), stars=True)
    assert all(len(row) == 2 and row[0] for section in printed(table)[1:] for row in section)
    assert "*" not in str(table)
    assert "parentheses" not in str(table)


def test_digits(fits):
    assert printed(rf.compare(fits[0], digits=2))[1][2:] == [["wt", "-5.3"], ["", "(0.56)"]]
    assert "-5.34447" in rf.compare(fits[0], digits=2).to_latex(digits=6)
    assert re.search(r"wt +-5\.3 +0\.56 .*R-squared  0\.75 ", str(fits[0].summary(digits=2)), re.DOTALL)


def test_a_caption_replaces_the_formulas(fits):
    assert "factor(am) {*} wt" in rf.compare(*fits).to_latex()
    assert r"\sim" not in rf.compare(*fits).to_latex(caption="Fuel")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": "wtt"}, "keep names 'wtt'.*Did you mean 'wt'"),
        ({"drop": [3]}, "drop takes names"),
        ({"stars": [5, 1]}, "stars must"),
        ({"labels": ["Weight"]}, "labels must"),
        ({"digits": 0}, "digits must"),
    ],
)
def test_bad_options(fits, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rf.compare(*fits, **options)


def test_a_summary_folds_hundreds_of_dummies_unless_asked(wide):
    assert [row[0] for row in printed(wide.summary())[1]] == ["Intercept", "x", "factor(firm): 199 dummies", "z"]
    assert float(printed(wide.summary())[1][-1][1]) == pytest.approx(wide.params["z"], rel=1e-3)
    assert wide.summary()["estimate"].equals(wide.params)
    assert [row[0] for row in printed(wide.summary(fold=False))[1]] == wide.params.index.tolist()


def test_a_comparison_folds_them_too(wide):
    table = rf.compare(wide.update(". ~ x"), wide)
    assert printed(table)[2] == [["factor(firm)", "No", "Yes"]]
    assert table.loc["factor(firm)[T.7]", "(2)"] == wide.params["factor(firm)[T.7]"]
    assert len(printed(rf.compare(wide, keep="firm"))[1]) == 2 * 199


def test_generalised_models_show_their_family_and_deviance(mtcars):
    logit, probit = rf.logit("am ~ wt", mtcars), rf.probit("am ~ wt", mtcars)
    table = rf.compare(logit, probit)
    assert [row[0] for row in printed(table)[2]] == [
        "n",
        "pseudo-R-squared",
        "deviance",
        "log-likelihood",
        "AIC",
        "BIC",
    ]
    assert table.loc["deviance"].tolist() == [logit.deviance, probit.deviance]
    assert "(2): Binomial, probit link" in str(table)
    assert r"LR \ensuremath{\chi}" in logit.summary().to_latex()


def test_a_density_s_aic_is_not_set_beside_a_probability_s(mtcars):
    assert rf.compare(rf.poisson("carb ~ hp", mtcars), rf.ols("carb ~ hp", mtcars)).loc["AIC"].isna().all()


def test_cross_validation_scores_every_model_on_one_scale(mtcars):
    counts, linear = rf.poisson("carb ~ wt", mtcars), rf.ols("carb ~ wt", mtcars)
    left_out = np.array([counts.update(data=mtcars.drop(row)).predict(mtcars)[row] for row in mtcars.index])
    y = mtcars["carb"].to_numpy()
    deviance = np.mean(2 * (y * np.log(y / left_out) - (y - left_out)))
    assert rf.compare(counts, cv=32).loc["CV deviance", "(1)"] == pytest.approx(deviance)
    mixed = rf.compare(counts, linear, cv=32)
    assert mixed.loc["CV RMSE", "(1)"] == pytest.approx(np.mean((y - left_out) ** 2) ** 0.5)


def test_an_absorbed_factor_and_its_dummies_share_a_row(mtcars):
    fits = [rf.ols(f"mpg ~ wt {rest}", mtcars) for rest in ("+ gear", "| cyl", "+ factor(cyl)", "| cyl + gear")]
    table = rf.compare(*fits, drop="cyl")
    assert printed(table)[2] == [
        ["factor(cyl)", "No", "Yes", "Yes", "Yes"],
        ["gear (effects)", "No", "No", "No", "Yes"],
    ]
    assert table.loc["within R²", "(2)"] == fits[1].rsquared_within


def test_coefficients_against_other_baselines_have_rows_of_their_own(iris):
    reordered = iris.assign(Species=pd.Categorical(iris["Species"], ["versicolor", "setosa", "virginica"]))
    fits = [rf.ols("Sepal.Width ~ Species * Petal.Width", data) for data in (iris, reordered, iris[:-5])]
    table = rf.compare(*fits).to_frame()
    for name in ("Species[T.virginica]", "Species[T.virginica]:Petal.Width"):
        estimates = [fit.params[name] for fit in fits]
        np.testing.assert_array_equal(table.loc[f"{name} vs setosa"], [estimates[0], np.nan, estimates[2]])
        np.testing.assert_array_equal(table.loc[f"{name} vs versicolor"], [np.nan, estimates[1], np.nan])
    assert "Kind: virginica vs setosa" in str(rf.compare(*fits, labels={"Species": "Kind"}, keep="Species"))


@pytest.mark.parametrize("term", ["poly(wt, 2)", "scale(wt)", "ns(wt, 2)", "C(carb, contr.sum)"])
def test_a_basis_learnt_on_other_rows_has_rows_of_its_own(term, mtcars):
    tables = [mtcars, mtcars[::-1], mtcars[:20]]
    fits = [rf.ols(f"mpg ~ hp + {term}", data) for data in tables]
    table, label = rf.compare(*fits).to_frame(), fits[0].params.index[2]
    assert table.loc[f"{label} in (1), (2)"].notna().tolist() == [True, True, False]
    assert table.loc[f"{label} in (3)"].notna().tolist() == [False, False, True]
    assert table.loc["hp"].notna().all()


def test_other_values_of_env_have_rows_of_their_own(mtcars):
    table = rf.compare(*(rf.ols("mpg ~ h(wt - k)", mtcars, env={"k": k}) for k in (2, 3)))
    assert {"h(wt - k) in (1)", "h(wt - k) in (2)"} < set(table.index)


def test_the_notes_name_weights_successes_offsets_and_hidden_controls(mtcars):
    data = mtcars.assign(gearbox=mtcars["am"].map({0: "automatic", 1: "manual"}))
    fits = rf.logit("gearbox ~ wt", data), rf.ols("mpg ~ wt + hp + qsec + offset(drat)", data, weights="carb")
    table = rf.compare(*fits, keep="wt", labels={"carb": "Carburettors", "hp": "Power"})
    assert table.loc["other controls"].tolist() == [0, 1]
    for text in (str(table), table.to_html(caption="Cars")):
        text = " ".join(text.split())
        assert "(1): success is gearbox = manual, against automatic." in text
        assert "(2): weighted by Carburettors." in text and "(2): with offset(drat)." in text
        assert "Other controls: Power, qsec." in text
    assert "ther controls" not in str(rf.compare(*fits, drop="Intercept"))


def test_every_table_pickles(mtcars):
    fit, bent = rf.ols("mpg ~ wt + factor(cyl)", mtcars), rf.mars("mpg ~ wt", mtcars)
    tables = [rf.compare(fit, bent, cv=3), fit.summary(), fit.check(), fit.boxcox(), rf.anova(fit), rf.drop1(fit)]
    tables += [fit.means("cyl"), fit.means("cyl").pairs(), fit.slopes(), fit.f_test("wt"), fit.t_test("wt")]
    tables += [rf.step(fit).steps, bent.summary(), bent.segments(), bent.pruning_path]
    for table in tables:
        assert pickle.loads(pickle.dumps(table)).to_latex(digits=3) == table.to_latex(digits=3)
