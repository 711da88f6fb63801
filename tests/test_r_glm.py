"""Generalised linear models against R."""

import numpy as np
from reference import assert_close, assert_same_fit, cases, data_of, numbers, squeezed

import regformula as rf


def fit_of(case, **more):
    options = {name: case[name] for name in ("link", "method", "weights", "subset") if name in case}
    return rf.glm(case["formula"], data_of(case), case["family"], **options, **more)


def sampled(case):
    return data_of(case).index[case["sample"]]


@cases("glm", "glm_random")
def test_coefficients(case):
    fit = fit_of(case)
    assert_same_fit(fit, case)
    assert_close(fit.deviance, case["deviance"], what="deviance")


@cases("glm")
def test_statistics(case):
    fit = fit_of(case)
    for name in ("null_deviance", "scale", "pearson_chi2", "df_resid", "llf", "aic", "bic", "theta"):
        assert_close(getattr(fit, name), case[name], what=name)
    assert_close(fit.conf_int(), case["conf_int"], what="interval")
    assert_close(np.log(fit.pvalues + 1e-300), np.log(numbers(case["pvalues"]) + 1e-300), scale=1, what="log p")
    if "auc" in case:
        assert_close(fit.auc, case["auc"], what="auc")
    if "llnull" in case:
        assert_close([fit.llnull, fit.llr], [case["llnull"], 2 * (case["llf"] - case["llnull"])], what="null model")


@cases("glm")
def test_rows(case):
    fit, rows = fit_of(case), sampled(case)
    assert_close(fit.fittedvalues[rows], case["fitted"], what="fitted")
    for name in ("resid_deviance", "resid_pearson"):
        assert_close(getattr(fit, name)[rows], case[name], scale=1, what=name)
    band = fit.predict(data_of(case).loc[rows], interval="confidence")
    assert_close(band["fit"], case["fitted"], what="prediction")
    assert_close(band[["lower", "upper"]], case["band"], what="band")


@cases("glm", having="robust")
def test_robust_errors(case):
    for kind in ("HC0", "HC3"):
        assert_close(fit_of(case, cov_type=kind).bse, case["robust"][kind], what=kind)
    clusters = np.arange(1, len(data_of(case)) + 1) % 9
    assert_close(fit_of(case, cluster=clusters).bse, case["robust"]["cluster"], what="cluster")


@cases("glm", having="influence")
def test_influence(case):
    fit, rows = fit_of(case), sampled(case)
    for name, expected in case["influence"].items():
        assert_close(fit.influence()[name][rows], expected, what=name)
    if "dfbeta" in case:
        assert_close(fit.dfbeta().loc[rows], case["dfbeta"], scale=case["bse"], what="dfbeta")
    if "gvif" in case:
        assert_close(fit.vif()["gvif"], case["gvif"], what="gvif")


@cases("glm", having="tests")
def test_terms(case):
    fit = fit_of(case)
    tables = {f"type{kind}": rf.anova(fit, type=kind).iloc[:-1] for kind in (1, 2, 3)}
    for name, table in (tables | {"drop1": rf.drop1(fit).iloc[1:]}).items():
        expected = case["tests"][name]
        assert_close(table["df"], expected["df"], what=name)
        assert_close(table["deviance"], expected["deviance"], scale=fit.deviance, what=name)
        assert_close(np.log(table["p_value"]), np.log(numbers(expected["p_value"])), scale=fit.deviance, what=name)


@cases("glm", having="profile")
def test_profile_intervals(case):
    assert_close(fit_of(case).conf_int(method="profile"), case["profile"], what="profile")


@cases("glm_steps")
def test_step(case):
    start = fit_of(case)
    best = rf.step(start, scope=case.get("scope"))
    assert sorted(squeezed(best.terms)) == sorted(squeezed(case["terms"]))
    assert_close(best.steps["criterion"], case["criteria"], what="criteria")
    if "add1" in case:
        table = rf.add1(start, case["scope"])
        assert squeezed(table.index[1:]) == squeezed(case["add1"]["terms"])
        assert_close(table["aic"], case["add1"]["aic"], what="aic")
        assert_close(table["df"].iloc[1:], case["add1"]["df"], what="df")


@cases("glm_firth")
def test_firth(case):
    fit = fit_of(case)
    assert_close(fit.params, case["params"], what="params")
    assert_close(fit.bse, case["bse"], what="bse")
    assert_close(rf.drop1(fit)["deviance"].iloc[1:], case["drop1"], what="penalised likelihood ratio")
