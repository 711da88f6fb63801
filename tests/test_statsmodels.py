"""Scripts in the manner of statsmodels' manual give the same numbers when only the import changes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api

import regformula as rf


def usual_attributes(smf, anova_lm, df):
    res = smf.ols(formula="y ~ x + z + a", data=df).fit()
    names = "params bse tvalues pvalues fittedvalues resid rsquared rsquared_adj fvalue f_pvalue llf aic bic nobs"
    names += " df_model df_resid scale mse_resid mse_model mse_total ssr ess centered_tss"
    return [getattr(res, name) for name in names.split()]


def categories_and_interactions(smf, anova_lm, df):
    res = smf.ols("y ~ C(cyl) * x + C(a, Treatment('mid')) + C(b, Sum) + flag", data=df).fit()
    return [res.params, res.conf_int(alpha=0.1), res.cov_params().loc["x"]]


def no_intercept(smf, anova_lm, df):
    return [smf.ols(formula, df).fit().params for formula in ("y ~ C(a) + x - 1", "y ~ 0 + x:z")]


def functions_in_the_formula(smf, anova_lm, df):
    res = smf.ols("np.log(y) ~ np.sqrt(x) + I(z**2) + center(u) + standardize(w) + Q('my var')", data=df).fit()
    return [res.params, res.rsquared]


def prediction_out_of_sample(smf, anova_lm, df):
    res = smf.ols("y ~ x + np.sin(x) + I((x - 5) ** 2) + bs(u, df=4)", data=df).fit()
    return [res.predict({"x": np.linspace(10, 12, 5), "u": np.full(5, 0.5)}), res.predict(df.tail()), res.predict()]


def missing_rows_and_a_subset(smf, anova_lm, df):
    res = smf.ols("y ~ xna + ana", data=df, subset=df["k"] > 2, missing="drop").fit()
    return [res.params, res.resid, res.nobs]


def hypotheses(smf, anova_lm, df):
    res = smf.ols("y ~ x + z + u", data=df).fit()
    joint = [res.f_test(given) for given in ("(x = z), (u = 2)", np.eye(4)[2:], ([[0, 1, -1, 0]], [1]))]
    single = res.t_test("x = 2 * z, u")
    return [*(test.fvalue for test in joint), joint[0].pvalue, single.effect, single.sd, single.tvalue, single.pvalue]


def robust_errors(smf, anova_lm, df):
    model = smf.ols("y ~ x + z", data=df)
    return [model.fit(cov_type="HC3", use_t=True).pvalues, model.fit(cov_type="HC1", use_t=False).conf_int()]


def clustered_errors(smf, anova_lm, df):
    model, complete = smf.ols("y ~ xna + z", data=df), df.dropna(subset="xna")
    one_way = model.fit(cov_type="cluster", cov_kwds={"groups": complete["k"]}, use_t=True)
    two_way = model.fit(cov_type="cluster", cov_kwds={"groups": np.column_stack([complete["k"], complete.index // 4])})
    return [one_way.pvalues, one_way.fvalue, two_way.bse]


def analysis_of_variance(smf, anova_lm, df):
    small, large = (smf.ols(f"y ~ C(a, Sum) {join} C(b, Sum)", data=df).fit() for join in "+*")
    table = anova_lm(large, typ=2)
    return [table["sum_sq"], table["F"], anova_lm(large, typ=3)["F"]["C(a, Sum)"], anova_lm(small, large)["F"].iloc[1]]


@pytest.mark.parametrize(
    "script",
    [
        *(usual_attributes, categories_and_interactions, no_intercept, functions_in_the_formula, hypotheses),
        *(prediction_out_of_sample, missing_rows_and_a_subset, robust_errors, clustered_errors, analysis_of_variance),
    ],
)
def test_a_script_ports_by_changing_the_import(script, synthetic):
    ported, original = script(rf, rf.anova, synthetic), script(statsmodels.formula.api, sm.stats.anova_lm, synthetic)
    for ours, theirs in zip(ported, original, strict=True):
        if isinstance(ours, pd.Series | pd.DataFrame) and isinstance(theirs, pd.Series | pd.DataFrame):
            ours = ours.loc[theirs.index]  # the same labels, in R's order
        np.testing.assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.parametrize(("theirs", "ours"), [("get_prediction", "predict"), ("get_influence", "influence")])
def test_a_member_with_another_name_points_to_ours(theirs, ours, cars):
    with pytest.raises(AttributeError, match=rf"use {ours}\("):
        getattr(rf.ols("dist ~ speed", cars), theirs)


def test_anova_lm_points_to_anova():
    with pytest.raises(AttributeError, match=r"Use anova\("):
        rf.anova_lm()


@pytest.mark.parametrize(
    ("formula", "family", "link"),
    [
        ("am ~ wt", "Binomial", None),
        ("am ~ wt", "Binomial", "CLogLog"),
        ("am ~ wt", "Binomial", "Cauchy"),
        ("carb ~ wt", "Poisson", "Sqrt"),
        ("mpg ~ wt", "Gamma", None),
        ("mpg ~ wt", "Gaussian", "Log"),
    ],
)
@pytest.mark.filterwarnings("ignore:The .* link function does not respect")
def test_its_families_are_understood(formula, family, link, mtcars):
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    given = getattr(families, family)(*([getattr(families.links, link)()] if link else []))
    theirs = GLM.from_formula(formula, mtcars, family=given).fit(tol=1e-13, maxiter=1000)
    np.testing.assert_allclose(rf.glm(formula, data=mtcars, family=given).fit().params, theirs.params, rtol=1e-5)


def test_its_other_arguments_name_our_spelling(mtcars):
    from statsmodels.genmod import families

    for call in (rf.logit, rf.probit, rf.poisson, lambda *given, **options: rf.glm(*given, "poisson", **options)):
        for name, ours in {"offset": "offset.column", "exposure": "offset.log", "freq_weights": "weights="}.items():
            with pytest.raises(TypeError, match=ours):
                call("am ~ wt", mtcars, **{name: mtcars["hp"]})
    with pytest.raises(ValueError, match='family="negative_binomial"'):
        rf.glm("carb ~ wt", mtcars, families.NegativeBinomial(alpha=1))
    with pytest.raises(ValueError, match="family must be one of"):
        rf.glm("carb ~ wt", mtcars, families.InverseGaussian())
    with pytest.warns(UserWarning, match="maxiter=1 does not stop the fit"):
        rf.logit("am ~ wt", mtcars).fit(maxiter=1)
