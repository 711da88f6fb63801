"""Robust covariances agree with sandwich, and tests of hypotheses with car and lmtest."""

import pytest
from reference import assert_close, assert_same_inference, cases, data_of, fit_of, numbers, squeezed

import regformula as rf


@pytest.mark.filterwarnings("ignore:the interval is NaN")
@cases("robust")
def test_covariance_reaches_every_interval(case):
    fit = fit_of(case)
    assert_same_inference(fit, case)
    assert_close(fit.predict(data_of(case).iloc[case["sample"]], interval="confidence"), case["confidence"])


@cases("robust", having="overall")
def test_overall_f_is_a_wald_test(case):
    fit = fit_of(case)
    assert_close(fit.fvalue, case["overall"]["F"])
    assert_close(fit.f_pvalue, case["overall"]["p_value"])


@pytest.mark.parametrize("kind", [2, 3])
@cases("robust", having="type2")
def test_anova_of_a_robust_fit(case, kind):
    rows = rf.anova(fit_of(case), type=kind).to_frame().drop("Residual")
    assert squeezed(rows.index) == squeezed(case["terms"])
    for column, expected in case[f"type{kind}"].items():
        assert_close(rows[column], expected, what=column)


@cases("robust", having="between")
def test_anova_between_robust_fits(case):
    larger = rf.anova(fit_of(case, case["smaller"]), fit_of(case)).to_frame().iloc[-1]
    for column, expected in case["between"].items():
        assert_close(larger[column], expected, what=column)


@cases("hypotheses")
def test_f_test(case):
    test, expected = fit_of(case).f_test(case["hypothesis"]), case["joint"]
    assert (test.df_num, test.df_denom) == (expected["df"][0], expected["df_denom"])
    assert_close(test.fvalue, expected["F"])
    assert_close(test.pvalue, expected["p_value"])


@cases("hypotheses")
def test_t_test(case):
    table = fit_of(case).t_test(case["hypothesis"]).to_frame()
    for column in ("std_error", "t", "p_value"):
        assert_close(table[column], case[column], what=column)
    assert_close(table["upper"] - table["estimate"], case["half_width"])
    assert_close(table["estimate"] - table["lower"], case["half_width"])
    # The estimate is that of the combination of coefficients, as in statsmodels; t measures it from the constant.
    assert_close(table["estimate"], numbers(case["gap"]) + numbers(case["constant"]))
