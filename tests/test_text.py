"""Text that holds numbers, dates or two spellings of one level is refused. Ordinary categories are not."""

import io

import numpy as np
import pandas as pd
import pytest

import regformula as rf


def read(cells):
    text = "y;x\n" + "".join(f"{row * row % 7};{cell}\n" for row, cell in enumerate(cells * 3))
    return pd.read_csv(io.StringIO(text), sep=";", keep_default_na=False)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["3,5", "4,25", "7"], "numbers, such as '3,5'.*decimal="),
        (["1 200", "13 400", "900"], "numbers, such as '1 200'"),
        (["1\u00a0200", "13\u00a0400", "900"], "numbers"),
        (["1,200.5", "2,000.0", "7.5"], "numbers, such as '1,200.5'"),
        (["$12", "$15.50", "-$3"], r"numbers, such as '\$12'"),
        (["12 €", "15,50 €", "3 €"], "numbers"),
        (["12%", "15.5%", "3%"], "numbers"),
        (["(12)", "15", "−3"], "numbers"),
        (["1.5", "n/a", "2.5"], r"because of 'n/a'.*na_values=\['n/a'\]"),
        (["0", "1", "?"], r"because of '\?'"),
        (["<0.1", "0.4", "0.7"], "numbers, because of '<0.1'"),
        ([*map(str, range(18, 90)), "90+"], r"numbers, such as '90\+'"),
        ([f"${n / 10}{'KMB'[n % 3]}" for n in range(11, 41)], "numbers.*all in one unit"),
        ([f"CAD {n / 4:.2f}" for n in range(44, 74)], "numbers, such as 'CAD 11.00'"),
        ([f"Rs {n}" for n in range(100, 3000, 100)], "numbers"),
        ([f"{n / 10} million" for n in range(11, 41)], "numbers"),
        ([f"{year} {month}" for year in (1960, 1961) for month in ("Jan", "Feb")], "dates"),
        ([f"{year}-{month:02}" for year in (2020, 2021) for month in range(1, 13)], "dates"),
        ([f"{kg} kg" for kg in range(50, 70)], "numbers, such as '50 kg'"),
        (["2020-01-31", "2020-02-01"], "dates, such as '2020-01-31'.*to_datetime"),
        (["31/01/2020", "1/2/2020"], "dates"),
        (["Jan 5, 2020", "5 March 2021"], "dates"),
        (["2020-01-31T10:00:00Z", "2020-01-31 11:30"], "dates"),
        (["north", "North", "south"], "'North' and 'north'"),
        (["north", "north ", "south"], "'north' and 'north '"),
        (["north", "north.", "south"], r"replace\('north.', 'north'\)"),
        (["north", "ｎｏｒｔｈ", "south"], "how they are typed"),
        (["north", "K\u00f6ln", "Ko\u0308ln"], "how they are typed"),
        (["north", "north\u200b", "south"], "how they are typed"),
        (["north", " ", "south"], "blank"),
    ],
)
def test_text_that_is_not_what_it_seems_is_refused(cells, message):
    data = read(cells)
    for formula in ("y ~ x", "y ~ ."):
        with pytest.raises(rf.DataError, match=f"column 'x' .*{message}"):
            rf.ols(formula, data)
    if message != "blank":
        assert rf.ols("y ~ x", data.astype({"x": "category"})).df_model == len(cells) - 1
    if cells[0] != "north":
        assert rf.ols("y ~ factor(x)", data).df_model == len(cells) - 1


@pytest.mark.parametrize(
    "cells",
    [
        ["18-24", "25-34", "65+"],
        ["<25", "25-29", "30-35", ">35"],
        ["<=60", ">60"],
        ["<7.25", ">=7.25"],
        ["0", "1", "2", "3+"],
        ["50-", "55-", "60-"],
        [*(f"{age}-{age + 4}" for age in range(0, 85, 5)), "85+"],
        ["10 mg", "20 mg"],
        ["Jan", "Feb"],
        ["A1", "B2", "3"],
        ["2009-10", "2010-11", "2011-12"],
        [f"Decile {n}" for n in range(1, 11)],
        [f"Market {n}" for n in range(1, 41)],
        ["1 Junior", "2 Marketing"],
        [f"E{n}.9" for n in range(10, 40)],
        [f"{n}. {letter * 3}" for n, letter in enumerate("abcdefghijklmnop")],
    ],
)
def test_real_categories_pass(cells):
    assert rf.ols("y ~ x", read(cells)).df_model == len(cells) - 1


@pytest.mark.parametrize("options", [{"formula": "y ~ I(x == 'north')"}, {"subset": "x == 'north'"}, {"cluster": "x"}])
def test_a_misspelt_level_cannot_slip_through_elsewhere(options):
    with pytest.raises(rf.DataError, match="has both 'North ' and 'north'"):
        rf.ols(**{"formula": "y ~ 1", "data": read(["north", "North ", "south"])} | options)


@pytest.mark.parametrize(
    ("cells", "harmless", "merging"),
    [(["AA", "Aa", "aa"], "astype('category')", "lower()"), (["1", "2", "K"], "factor(x)", "na_values")],
)
def test_advice_that_may_destroy_levels_comes_last(cells, harmless, merging):
    with pytest.raises(rf.DataError) as caught:
        rf.ols("y ~ x", read(cells))
    assert str(caught.value).index(harmless) < str(caught.value).index(merging)


def test_stray_spaces_are_mended_without_touching_case():
    with pytest.raises(rf.DataError, match=r"str.strip\(\); if"):
        rf.ols("y ~ x", read(["AA", "AA ", "Aa"]))


def test_a_column_is_not_said_to_have_a_value_that_only_the_expression_has():
    with pytest.raises(rf.DataError, match="has 'North' where the expression has 'north'"):
        rf.ols("y ~ I(x == 'north')", read(["North", "South"]))


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize(
    "subset", ["x != 'setossa'", "'setos' == x", "x %in% c('virginica', 'stosa')", "y > 0 & !(factor(x) == 'Setosa')"]
)
def test_a_subset_cannot_misspell_a_level(subset, dtype):
    with pytest.raises(rf.DataError, match=r"no level of .*Did you mean 'setosa'"):
        rf.ols("y ~ 1", read(["setosa", "versicolor", "virginica"]).astype({"x": dtype}), subset=subset)


@pytest.mark.parametrize("subset", ["x != 'unknown'", "x != 'Market 3'", "!(x %in% c('male', 'female')) | y >= 0"])
def test_a_subset_may_name_a_level_that_is_simply_absent(subset):
    assert rf.ols("y ~ 1", read(["Market 1", "Market 2", "female"]), subset=subset).nobs == 9


def from_stata(data, labels=None, **options):
    file = io.BytesIO()
    data.to_stata(file, write_index=False, value_labels=labels)
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ .", "y ~ log(x)", "y ~ as.numeric(x)", "x ~ y"])
def test_a_number_with_one_labelled_value_is_not_taken_for_categories(formula):
    plain = pd.DataFrame({"y": np.arange(32.0) ** 0.5, "x": np.tile(np.arange(50, 201, 10), 2)})
    data = from_stata(plain, {"x": {200: "200 or more"}})
    with pytest.raises(rf.DataError, match=r"'x' is .* looks like numbers.*200 or more"):
        rf.ols(formula, data)
    assert rf.ols("y ~ factor(x)", data).df_model == 15


def test_a_labelled_scale_keeps_its_order():
    data = from_stata(pd.DataFrame({"y": np.arange(8.0) ** 2, "x": [0, 1, 2, 3] * 2}), {"x": {0: "0 (none)", 3: "3+"}})
    assert rf.ols("y ~ x", data).params.index.tolist() == ["Intercept", "x[T.1]", "x[T.2]", "x[T.3+]"]


def test_a_blank_category_is_refused_while_a_row_has_it():
    data = pd.DataFrame({"y": np.arange(9.0) ** 2, "x": pd.Categorical(["a", "b", ""] * 3)})
    for options in ({"formula": "y ~ x"}, {"formula": "y ~ 1", "cluster": "x"}, {"formula": "y ~ 1 | x"}):
        with pytest.raises(rf.DataError, match="blank value"):
            rf.ols(data=data, **options)
    assert rf.ols("y ~ x", data.assign(x=data["x"].mask(data["x"] == ""))).nobs == 6


def test_tagged_missing_values_are_missing():
    plain = pd.DataFrame({"y": np.arange(8.0) ** 2, "x": [1.5, 2, np.nan, 4, 5, np.nan, 7, 9]})
    tagged = from_stata(plain, convert_missing=True)
    assert tagged["x"].dtype == object
    assert str(rf.ols("y ~ x", tagged)) == str(rf.ols("y ~ x", plain))
