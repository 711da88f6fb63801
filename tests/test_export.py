"""Exported code, when run, gives what predict gives."""

import datetime
import functools
import math
import sqlite3
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from reference import FOLDER

import regformula as rf

DATA = pd.read_csv(FOLDER / "data.csv")
SPELLINGS = [line.partition(" <=> ")[0] for line in (FOLDER / "spellings.txt").read_text("utf-8").splitlines()]
FORMULAS = [line for line in (FOLDER / "formulas.txt").read_text("utf-8").splitlines() + SPELLINGS if line[0] != "#"]
FORMULAS += [
    f"y ~ {terms}"
    for terms in (
        "0",
        "0 + offset(x) + offset(1)",
        "I(k / cyl) + I(x - (z - u)) + I(x / (w / u)) + I(-(-z)^3) + I(z - -u * w)",
        "I(-k %% 3) + I(z %% -2) + I(z %/% w) + I(k %% 0.1) + I(k %/% 0.1)",
        "round(k / 2) + round(k * 25, -1) + np.round(k / 4, 1) + trunc(z) + ceiling(z) + as.integer(-x)",
        "tan(u) + asin(u) + acos(u^2) + atan(z) + sinh(z) + cosh(z) + tanh(z)",
        "asinh(z) + acosh(x) + atanh(u) + plogis(900 * z) + qlogis(u) + np.cbrt(z) + np.reciprocal(w)",
        "log1p(u * 1e-12) + expm1(z * 1e-12) + expm1(z) + log(x, 3) + log(w, x + 1) + np.square(z) + I(w^z)",
        "h(log(x) - 1) + sqrt(sqrt(x) - 0.5) + log(log(x + 1))",
        "ifelse(is.na(xna), 0, xna) + is.na(ana)",
        "ifelse(x > 5, xna, z)",
        "ifelse(xna > 5, flag, NA)",
        "ifelse(is.finite(log(k - 1)), log(k - 1), -1) + is.na(log(k - 2)) + is.na(sqrt(z))",
        "I(xna > 5 & z > 0 & flag)",
        "I(is.na(xna) | log(xna) > 1.5 | k)",
        "I(ana %in% 'p') + I(xna %in% c(6.8, NA)) + I(cyl %in% 4:6) + I(cyl %in% c('8'))",
        "pmax(xna, z, 2, na.rm = TRUE) + pmin(x, w, k) + np.clip(z, 0, np.inf) + I(x * (x < Inf))",
        "ifelse(x > 5, a, 'none') + I(a != 'lo'):z + I(factor(cyl) == 6)",
        "I(ifelse(z > 0, 'hi', 'lo') == a) + as.character(flag)",
        "as.numeric(factor(a)) + as.numeric(as.character(factor(cyl)))",
        "I(ordered(a, levels = c('lo', 'mid', 'hi')) >= 'mid')",
        "factor(a, labels = c('H', 'L', 'H')) + factor(cyl, c(4, 6, 8, 12), 'n') + factor(k * 0.1)",
        "C(a, contr.SAS) * C(b, contr.sum) * z + C(g, Poly)",
        "interaction(flag, cyl, sep = '|')",
        "cut(k, c(1, 3, 9), include.lowest = TRUE) + cut(z, c(-Inf, 0, Inf), labels = c('down', 'up'))",
        "cut(k, c(1, 4, 9), right = FALSE, include.lowest = TRUE) + cut(x, 4, labels = FALSE)",
        "cut(x, quantile(x), include.lowest = TRUE)",
        "scale(x, 2, 3) + scale(z, center = FALSE) + standardize(u, ddof = 1) + I(w / max(x))",
        "poly(x, 8) + poly(big, 3)",
        "poly(x, z, degree = 2) + poly(u, w, degree = 2, raw = TRUE)",
        "poly(x, 2):ns(z, 2):w",
        "0 + bs(x, df = 6, intercept = TRUE) + bs(z, degree = 1, knots = 0)",
        "b / ns(x, df = 3, Boundary.knots = c(2, 8))",
        "a * factor(k)",
    )
]


def new_rows():
    """Rows of the fit; rows with columns mixed and stretched; and rows that lack one value each."""
    rng = np.random.default_rng(0)
    mixed = pd.DataFrame({name: rng.choice(DATA[name].to_numpy(), 12) for name in DATA})
    mixed[["x", "z"]] *= 1.5
    holed = DATA.dropna().iloc[: DATA.shape[1]].astype(object).mask(np.eye(DATA.shape[1], dtype=bool))
    rows = pd.concat([DATA.iloc[:12], mixed, holed], ignore_index=True)
    return rows.astype({"flag": object}).infer_objects()


NEW = new_rows()


@functools.cache
def fitted(formula):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return rf.ols(formula, DATA)


def predicted(fit, rows):
    """Return predict's answers, with NaN for each row that it refuses."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            return fit.predict(rows).to_numpy()
        except rf.DataError:
            if len(rows) == 1:
                return np.array([np.nan])
    half = len(rows) // 2
    return np.concatenate([predicted(fit, rows.iloc[:half]), predicted(fit, rows.iloc[half:])])


def records(rows):
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def python_function(fit):
    namespace = {}
    exec(fit.export("python"), namespace)
    assert set(namespace) == {"__builtins__", "predict"}
    return namespace["predict"]


def strict(function):
    """SQLite answers NULL outside a function's domain, where other databases fail. Here it must fail too."""
    return lambda *args: None if None in args else function(*args)


def in_sqlite(fit, rows):
    names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows)
    with closing(sqlite3.connect(":memory:")) as database:
        for name in ("sqrt", "exp", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"):
            database.create_function(name, 1, strict(getattr(math, name)))
        database.create_function("ln", 1, strict(math.log))
        database.create_function("floor", 1, strict(lambda x: x // 1))
        database.create_function("power", 2, strict(math.pow))
        database.execute(f"CREATE TABLE new ({names})")
        values = [list(row.values()) for row in records(rows)]
        database.executemany(f"INSERT INTO new VALUES ({', '.join('?' * rows.shape[1])})", values)
        return np.array(database.execute(f"SELECT {fit.export('sql')} FROM new").fetchall(), float).ravel()


def assert_exports(fit, rows, sql=True):
    expected = predicted(fit, rows)
    assert np.isfinite(expected).any()
    function = python_function(fit)
    answers = [list(map(function, records(rows))), list(map(function, rows.to_dict("records")))]
    for answer in answers + ([in_sqlite(fit, rows)] if sql else []):
        np.testing.assert_allclose(answer, expected, rtol=1e-10, atol=1e-12)
    return expected


@pytest.mark.parametrize("formula", FORMULAS)
def test_python_and_sql_give_the_predictions(formula):
    fit = fitted(formula)
    assert_exports(fit, NEW)
    assert fit.export("r").isascii()
    assert fit.export("excel").startswith("=")


def test_mars_with_factors_and_products():
    data = DATA.assign(y=DATA.y + 9 * (DATA.a == "hi") * np.maximum(DATA.z, 0) + 8 * DATA.flag)
    fit = rf.mars("y ~ log(x) + z + a + flag + xna", data, degree=2)
    assert 'as.numeric(a == "hi")' in fit.formula
    assert_exports(fit, NEW)
    assert np.isnan(assert_exports(fit, DATA.iloc[:2].assign(a=["HI", "hi"], xna=1.0))[0])


@pytest.mark.parametrize("terms", ["a", "factor(a)", "C(a, Sum)", "interaction(a, b)", "x:a", "factor(cyl)"])
def test_unseen_level_is_never_the_baseline(terms):
    rows = DATA.iloc[:3].assign(a=["other", "HI", "hi"], cyl=[5, 4.5, 4])
    assert np.isnan(assert_exports(fitted(f"y ~ {terms}"), rows)).tolist() == [True, True, False]


def test_no_prediction_where_the_data_cannot_say():
    fit = rf.ols("y ~ a * b + x + twice", DATA[(DATA.a != "hi") | (DATA.b != "no")])
    rows = DATA.iloc[:3].assign(a=["hi", "lo", "lo"], b="no", x=2.0, twice=[4, 4.001, 4])
    assert np.isnan(assert_exports(fit, rows)).tolist() == [True, True, False]


AWKWARD = ['it\'s "so"', "back\\slash\\", "two\nlines", "a -- b # c", "{0} %s {", "é 日本 😀", '"""', "row", "math"]
AWKWARD += ["lambda", "data", "fit", "column_1", "x); DROP TABLE new; --", "long " * 60 + "name"]


def awkward_fit():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.normal(size=60) for name in ["y", *AWKWARD]})
    data[AWKWARD[0]] = AWKWARD * 4
    names = ("`" + name.replace("\\", "\\\\") + "`" for name in AWKWARD)
    return rf.ols("y ~ " + " + ".join(names), data), data


def test_names_and_levels_stay_text():
    fit, data = awkward_fit()
    assert np.isfinite(assert_exports(fit, data)).all()
    r, excel = fit.export("r"), fit.export("excel")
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


def dated_fit():
    data = DATA[["y"]].assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(DATA.k * 30, unit="h"))
    data.loc[3, "day"] = pd.NaT
    return rf.ols("y ~ day + I(day > '2024-01-04') + I(as.Date(day) %in% c('2024-01-02', '2024-01-07'))", data), data


def test_dates():
    fit, data = dated_fit()
    assert_exports(fit, data, sql=False)
    assert_exports(rf.ols("y ~ factor(day)", data), data, sql=False)
    day = datetime.date(2024, 1, 7)
    assert python_function(fit)({"day": day}) == pytest.approx(fit.predict({"day": [day]}).item(), rel=1e-10)
    with pytest.raises(rf.FormulaError, match=r"day cannot be exported to SQL.*dates"):
        fit.export("sql")


def test_special_functions_are_not_in_sql():
    fit = fitted("y ~ gamma(z) + lgamma(z + 0.5) + pnorm(z) + qnorm(u)")
    assert_exports(fit, NEW, sql=False)
    with pytest.raises(rf.FormulaError, match=r"gamma\(z\) cannot be exported to SQL"):
        fit.export("sql")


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


def test_excel_s_limit_on_nesting():
    with pytest.raises(rf.FormulaError, match="64 functions"):
        fitted(f"y ~ pmax(x, {', '.join(['z'] * 65)})").export("excel")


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
