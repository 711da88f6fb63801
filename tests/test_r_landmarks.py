"""Well-known results on the bundled data, to the last digit of R's printed numbers."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from reference import assert_close

import regformula as rf


def assert_rounds_to(values, printed):
    for value, text in zip(np.ravel(values), printed.split(), strict=True):
        last_digit = 10.0 ** Decimal(text).as_tuple().exponent
        assert abs(value - float(text)) <= last_digit / 2, f"{value} does not round to {text}"


def test_straight_line_through_the_trees(trees):
    assert_rounds_to(rf.ols("Volume ~ Girth", trees).params, "-36.943459 5.065856")


def test_one_knot_through_the_trees(trees):
    fit = rf.ols("Volume ~ h(Girth - 12.9) + h(12.9 - Girth)", trees)
    assert_rounds_to(fit.params, "24.753140 6.145976 -3.131848")


def test_square_of_an_integer_column(cars):
    assert_rounds_to(rf.ols("dist ~ speed + I(speed^2)", cars).params, "2.4701377851 0.9132876142 0.0999593021")


def test_ozone_summary(ozone):
    fit = rf.ols("O3 ~ temp + ibt + wind*vis", ozone)
    assert list(fit.params.index) == ["Intercept", "temp", "ibt", "wind", "vis", "wind:vis"]
    assert (fit.nobs, fit.df_model, fit.df_resid) == (330, 5, 324)
    assert_rounds_to(fit.params, "-7.588 0.2770 0.02895 -0.1330 -0.02814 0.002783")
    assert_rounds_to(fit.bse, "1.780 0.03761 0.007247 0.2294 0.007535 0.001357")
    assert_rounds_to(fit.pvalues, "2.6e-05 1.5e-12 8.0e-05 0.563 2.2e-04 0.041")
    assert_rounds_to([fit.sigma, fit.rsquared, fit.rsquared_adj, fit.fvalue], "4.752 0.6536 0.6482 122.2")
    assert_rounds_to([fit.aic, fit.bic], "1971.0 1993.8")


def test_wind_and_visibility_add_to_the_temperatures(ozone):
    small = rf.ols("O3 ~ temp + ibt", ozone)
    larger = rf.anova(small, small.update(". ~ . + wind*vis")).to_frame().iloc[-1]
    assert (larger["df"], larger["df_resid"]) == (3, 324)
    assert_rounds_to([larger["F"], larger["p_value"]], "7.60393 6.2828e-05")


@pytest.mark.parametrize(
    ("criterion", "terms"), [("aic", "humidity temp ibt vis doy"), ("bic", "humidity temp ibt doy")]
)
def test_ozone_selection(ozone, criterion, terms):
    assert list(rf.step(rf.ols("O3 ~ .", ozone), criterion=criterion).terms) == terms.split()


def test_textbook_hinges_refitted(ozone):
    fit = rf.ols("O3 ~ h(temp - 58) + h(temp - 68) + h(234 - ibt) + h(wind - 7):h(200 - vis)", ozone)
    assert_rounds_to(fit.params, "9.751951 0.592580 -0.113417 -0.027956 -0.012634")
    assert_rounds_to(fit.rsquared, "0.6842")


def test_a_discarded_variable_costs_no_rows(airquality):
    start = rf.ols("Wind ~ .", airquality)
    best = rf.step(start)
    assert (start.nobs, best.nobs, list(best.terms)) == (111, 116, ["Ozone", "Month"])


@pytest.mark.parametrize("cyl", ["factor(cyl)", 'relevel(factor(cyl), "8")'])
@pytest.mark.parametrize("gear", ["factor(gear)", 'relevel(factor(gear), "4")'])
def test_an_empty_cell_has_no_prediction(mtcars, cyl, gear):
    fit = rf.ols(f"mpg ~ {cyl} * {gear}", mtcars)
    with pytest.warns(UserWarning):
        predicted = fit.predict(pd.DataFrame({"cyl": [8, 4], "gear": [4, 4]}))
    assert_close(predicted, [np.nan, mtcars.query("cyl == 4 and gear == 4")["mpg"].mean()])


def test_sequential_sums_of_squares_follow_the_formula(mtcars):
    fit = rf.ols("mpg ~ wt + hp + factor(cyl)", mtcars)
    assert list(fit.params.index) == ["Intercept", "wt", "hp", "factor(cyl)[T.6]", "factor(cyl)[T.8]"]
    assert_rounds_to(rf.anova(fit)["sum_sq"].iloc[:3], "847.72525 83.274183 34.270121")


def test_variance_inflation(mtcars):
    assert_rounds_to(rf.ols("mpg ~ disp + hp + wt", mtcars).vif()["gvif"], "7.3245172 2.7366327 4.8446175")


def test_weighted_prediction_interval(cars):
    new = pd.DataFrame({"speed": [20]})
    by_expression = rf.ols("dist ~ speed", cars, weights="1/speed^2").predict(new, interval="prediction")
    assert_rounds_to(by_expression[["lower", "upper"]].to_numpy(), "17.3 98.4")
    by_values = rf.ols("dist ~ speed", cars, weights=1 / cars["speed"] ** 2)
    assert_close(by_values.predict(new, interval="prediction", weights=[1 / 400]), by_expression)
