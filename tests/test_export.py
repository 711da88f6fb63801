"""Exported code, when run, gives what predict gives. run_exports.py also runs it in R, LibreOffice and servers."""

import datetime
import math
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from exports import engines
from exports.cases import AWKWARD, DATA, NAMES, NEW, Case, awkward, case_named, fitted
from exports.engines import python_function, records

import regformula as rf


def assert_exports(fit, rows, sql=True):
    """Check the Python, with missing values as None and as NaN, and the SQL on SQLite. Return predict's answers."""
    case, function = Case(fit, rows), python_function(fit)
    for mappings in (records(rows), rows.to_dict("records")):
        case.check(np.array(list(map(function, mappings))))
    if sql:
        with engines.sqlite() as answers:
            case.check(*answers([case], None))
    return case.expected


@pytest.mark.parametrize("name", NAMES)
def test_python_gives_the_predictions(name):
    case = case_named(name)
    assert_exports(case.fit, case.rows, sql=False)
    assert case.fit.export("r").isascii()


@pytest.mark.parametrize(
    ("name", "none"),
    [
        ("unseen: a", [True, True, True, False]),
        ("unseen: factor(cyl)", [True, True, False]),
        ("numbered: dose", [True, False, True]),
        ("empty cell", [True, True, False]),
    ],
)
def test_an_unseen_level_or_an_empty_cell_is_never_the_baseline(name, none):
    assert np.isnan(case_named(name).expected).tolist() == none


def test_the_original_scale_is_named_and_refused_where_predict_refuses_it():
    assert "# The median of y, from log(y) ~ x" in fitted("log(y) ~ x").export("python", scale="original")
    with pytest.raises(rf.FormulaError, match="cannot undo"):
        fitted("I(y / w) ~ x").export("sql", scale="original")
    with pytest.raises(ValueError, match="scale must be"):
        fitted("y ~ x").export("sql", scale="link")


def test_python_reads_a_float32_as_its_decimal():
    case = case_named("float32 by type: floor(drat * 100) + I(drat - 1 > 2.92) + round(drat, 1)")
    function = python_function(case.fit)
    case.check(np.array([function({"drat": value}) for value in case.rows.drat.to_numpy()]))


def test_a_double_beside_a_threshold_stays_on_its_side():
    near = pd.DataFrame({"x": [3.92, np.nextafter(3.92, 4), 3.92000005, 3.9200001]})
    expected = assert_exports(fitted("y ~ I(x <= 3.92)"), near)
    assert expected[0] != expected[1] == expected[2] == expected[3]


def test_an_overflow_on_the_way_gives_no_wrong_number():
    function = python_function(fitted("y ~ I(log(exp(z)) > 900)"))
    assert math.isnan(function({"z": 800}))


def test_names_and_levels_stay_text():
    case = awkward([*AWKWARD, "é 日本 😀", "long " * 60 + "name"])
    assert np.isfinite(assert_exports(case.fit, case.rows)).all()
    r, excel = case.fit.export("r"), case.fit.export("excel")
    for literal in (
        r'''"it's \"so\""''',
        r'"back\\slash\\"',
        r'"two\U{a}lines"',
        r'"\U{e9} \U{65e5}\U{672c} \U{1f600}"',
    ):
        assert f"data[[{literal}]]" in r
    assert '''EXACT($A$1,"it's ""so""")''' in excel
    assert '"two"&CHAR(10)&"lines"' in excel
    assert max(map(len, excel.split('"'))) > 255 > max(map(len, excel.split('"')[1::2]))


def test_python_tells_names_apart_by_their_case():
    data = DATA.assign(t=DATA.x, T=DATA.z, Y=DATA.u)
    assert_exports(rf.ols("y ~ t + T + Y", data), data, sql=False)


def test_constants_from_env_are_written_in():
    fit = rf.ols("y ~ h(x - knot) + I(a %in% ends)", DATA, env={"knot": 10 / 3, "ends": ["lo", "hi"]})
    assert_exports(fit, NEW)


def test_two_text_columns_compare():
    data = DATA.assign(before=DATA.a.shift(fill_value="new"))
    assert_exports(rf.ols("y ~ I(a == before)", data), data)


def test_categorical_columns():
    data = DATA.assign(cyl=pd.Categorical(DATA.cyl), a=pd.Categorical(DATA.a, ["lo", "mid", "hi"], ordered=True))
    fit = rf.ols("y ~ cyl + as.numeric(a) + I(a > 'lo'):x", data)
    assert_exports(fit, DATA.assign(cyl=DATA.cyl.astype(str)))
    assert_exports(fit, DATA.assign(cyl=DATA.cyl.astype(float)), sql=False)


def test_dates():
    case = case_named("dates")
    assert_exports(rf.ols("y ~ factor(day)", case.rows), case.rows, sql=False)
    day = datetime.date(2024, 1, 7)
    assert python_function(case.fit)({"day": day}) == pytest.approx(case.fit.predict({"day": [day]}).item(), rel=1e-10)
    with pytest.raises(rf.FormulaError, match=r"day cannot be exported to SQL.*dates"):
        case.fit.export("sql")


def test_special_functions_are_not_in_sql():
    with pytest.raises(rf.FormulaError, match=r"gamma\(z\) cannot be exported to SQL"):
        case_named("special functions").fit.export("sql")


def test_every_spelling_of_missing_in_python():
    function = python_function(fitted("y ~ h(x - 5) + I(a == 'hi')"))
    for missing in (None, math.nan, np.float32("nan"), pd.NA):
        assert math.isnan(function({"x": missing, "a": "hi"}))
        assert math.isnan(function({"x": 1, "a": missing}))
    assert math.isfinite(function({"x": 1, "a": "nan"}))


def test_many_levels_pass_the_parsers_limits_but_not_a_cell_s():
    data = pd.DataFrame({"y": np.random.default_rng(2).normal(size=1100), "id": [f"n{i}" for i in range(1100)]})
    fit = rf.ols("y ~ 0 + factor(id)", data)
    assert_exports(fit, data.iloc[::100])
    with pytest.raises(rf.FormulaError, match="a cell takes 8,192"):
        fit.export("excel")


def test_excel_s_limit_on_length_holds_in_the_last_row():
    def exported(padding):
        """A name is written once, so it sets the length to the character. It looks like references, but cannot grow."""
        name = "$A2 " + "n" * padding
        data = pd.DataFrame({"y": DATA.y, name: DATA.x})
        hinges = " + ".join(f"offset(h(`{name}` - {knot}))" for knot in range(1000, 1366))
        return rf.ols(f"y ~ 0 + {hinges}", data).export("excel")

    def in_last_row(formula):
        return re.sub(r'(?<!")\$A2', "$A1048576", formula)

    room = 8192 - len(in_last_row(exported(0)))
    assert len(exported(room)) < 7000
    assert len(in_last_row(exported(room))) == 8192
    with pytest.raises(rf.FormulaError, match="row 1,048,576, its formula has 8,193 characters"):
        exported(room + 1)


def test_excel_s_limit_on_nesting():
    logs = " + ".join(f"log(sqrt(x) + {shift})" for shift in range(64))  # each is tested inside the test of the last
    with pytest.raises(rf.FormulaError, match="64 functions"):
        fitted(f"y ~ I({logs})").export("excel")


def test_excel_guards_blanks_case_and_signs():
    fit = rf.ols("y ~ 0 + offset(-z^2) + offset(a == 'hi')", DATA)
    assert fit.export("excel") == (
        '=IF(AND(EXACT($A$1,"z"),EXACT($B$1,"a")),IF(OR(NOT(ISNUMBER($A2)),IF(ISERROR($B2),TRUE,LEN($B2)=0)),NA(),'
        '-POWER($A2,2)+IF(EXACT($B2,"hi"),1,0)),#REF!)'
    )


@pytest.mark.parametrize("language", ["python", "r", "sql", "excel"])
def test_term_that_cannot_be_expressed_is_named(language):
    with pytest.raises(rf.FormulaError, match=r"sqrt\(log\(x\)\) cannot be exported.*your own function"):
        rf.ols("y ~ z + sqrt(log(x))", DATA, env={"log": np.exp}).export(language)
    with pytest.raises(rf.FormulaError, match=r"as.numeric\(code\) cannot be exported.*from text"):
        rf.ols("y ~ as.numeric(code)", DATA.assign(code=DATA.k.astype(str))).export(language)


def test_unknown_language():
    with pytest.raises(ValueError, match="'python', 'r', 'sql', 'excel'"):
        fitted("y ~ x").export("julia")


def test_code_shows_as_code():
    fit = rf.ols("y ~ a", DATA.assign(a=DATA.a.replace("hi", "```\n# hi")))
    code = fit.export("SQL")
    assert repr(code) == str(code)
    assert code._repr_markdown_() == f"````sql\n{code}\n````"
    assert fit.export("python")._repr_markdown_().startswith("````python\ndef predict(row):")
    assert pickle.loads(pickle.dumps(code))._repr_markdown_() == code._repr_markdown_()
