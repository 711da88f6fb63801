"""Tests of terms and between models agree with R's anova, add1 and drop1, and with car's Anova."""

import pytest
from reference import assert_close, cases, fit_of, numbers, squeezed

import regformula as rf


def assert_same_tests(rows, expected):
    """A term without degrees of freedom has no F, and its sum of squares is no more than rounding."""
    for column in ("df", "F", "p_value"):
        assert_close(rows[column], expected[column], what=column)
    tested = numbers(expected["df"]) > 0
    assert_close(rows["sum_sq"][tested], numbers(expected["sum_sq"])[tested], what="sum_sq")


def assert_same_moves(table, expected):
    assert squeezed(table.index) == squeezed(["<none>", *expected["terms"]])
    assert_close(table["ssr"], expected["ssr"], what="ssr")
    assert_close(table["aic"], expected["aic"], what="aic")
    assert_same_tests(table.to_frame().iloc[1:], expected)


@pytest.mark.parametrize("kind", [1, 2, 3])
@cases("anova")
def test_table_of_one_fit(case, kind):
    table = rf.anova(fit_of(case), type=kind).to_frame()
    assert squeezed(table.index) == squeezed([*case["terms"], "Residual"])
    assert_same_tests(table.iloc[:-1], case[f"type{kind}"])
    assert_close(table.loc["Residual", ["df", "sum_sq"]], [case["df_resid"], case["ssr"]])
    tested = table[table["df"] > 0]
    assert_close(tested["mean_sq"], tested["sum_sq"] / tested["df"])


@pytest.mark.parametrize("order", [1, -1], ids=["growing", "shrinking"])
@cases("chains")
def test_chain_of_nested_fits(case, order):
    fits = [fit_of(case, formula) for formula in [*case["smaller"], case["formula"]]]
    table = rf.anova(*fits[::order])
    for column, expected in case["table"].items():
        assert_close(table[column], expected, what=column)


@cases("anova")
def test_drop1(case):
    assert_same_moves(rf.drop1(fit_of(case)), case["drop1"])


@cases("add1")
def test_add1(case):
    assert_same_moves(rf.add1(fit_of(case), case["scope"]), case["add1"])
