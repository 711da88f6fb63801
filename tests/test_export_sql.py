"""The SQL on SQLite and DuckDB; and what can be checked of the dialects whose databases are not at hand."""

import csv
import io
import re
import sqlite3

import numpy as np
import pandas as pd
import pytest
import sqlglot
from exports import engines
from exports.cases import ALIASES, AS_TEXT, BY_TYPE, DATA, FORMULAS, IN_SQL, NEW, ONLY_IN_SQL, Case, case_named, fitted
from scipy import special

import regformula as rf
from regformula.report import export

DIALECTS = ["postgres", "duckdb", "sqlite", "mysql", "spark", "bigquery", "snowflake", "tsql"]


@pytest.fixture(scope="module")
def sqlite():
    with engines.sqlite() as answers:
        yield answers


@pytest.fixture(scope="module")
def duckdb():
    with engines.duckdb() as answers:
        yield answers


@pytest.mark.parametrize("name", [*IN_SQL, *AS_TEXT])
def test_sqlite_gives_the_predictions(name, sqlite):
    case = case_named(name)
    for dialect in ("sqlite", None):
        case.check(*sqlite([case], dialect))


@pytest.mark.parametrize("name", [*IN_SQL, *BY_TYPE])
def test_duckdb_gives_the_predictions(name, duckdb):
    case = case_named(name)
    for dialect in ("duckdb", None):
        case.check(*duckdb([case], dialect))


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_dialects_that_are_only_written_mean_the_same_to_sqlglot(dialect):
    names = [name for name in IN_SQL if name.startswith(("unseen", "numbered", "boolean", "mars"))]
    names += [f"glm: binomial, {link}, extreme rows" for link in ("logit", "probit", "cloglog", "log")]
    names += [name for name in FORMULAS if "tanh" in name or "log1p" in name or "is.na(xna) |" in name]
    cases = list(map(case_named, names))
    with engines.duckdb(lambda query: sqlglot.transpile(query, dialect, "duckdb")[0]) as answers:
        for case, answer in zip(cases, answers(cases, dialect), strict=True):
            case.check(answer)


@pytest.mark.parametrize("name", [*AS_TEXT, *ONLY_IN_SQL])
def test_mysql_s_patterns_accept_only_whole_values(name):
    """SQLite also casts text to the number that it begins with. run_exports.py runs these on MySQL itself."""
    case = case_named(name)
    with engines.sqlite_connection() as connection:
        connection.create_function("regexp", 2, engines.strict(lambda pattern, text: bool(re.search(pattern, text))))
        connection.create_function("coalesce", 1, lambda value: value)
        connection.create_function("greatest", -1, engines.strict(max))
        connection.create_function("least", -1, engines.strict(min))
        answers = engines.database(connection.cursor(), engines.TYPES, mark="?")
        case.check(*answers([case], "mysql"))


def test_a_factor_of_numbers_tests_its_cell_once():
    assert case_named("levels as text: cyl").fit.export("sql", dialect="mysql").count("REGEXP") == 1


@pytest.mark.parametrize("dialect", ["duckdb", None])
def test_duckdb_keeps_the_order_of_the_rows(dialect):
    import duckdb

    fit = case_named("glm: binomial, probit, new rows").fit
    rows = DATA[["u", "a"]].sample(5000, replace=True, random_state=0)
    with duckdb.connect() as connection:
        found = connection.from_df(rows).query("new", f"SELECT {fit.export('sql', dialect=dialect)} FROM new").df()
    Case(fit, rows).check(found.to_numpy().ravel())


@pytest.mark.parametrize("dialect", [dialect for dialect in DIALECTS if dialect not in ("snowflake", "tsql")])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "log"])
def test_the_linear_predictor_is_written_once(link, dialect):
    fit = case_named(f"glm: binomial, {link}, new rows").fit
    assert fit.export("sql", dialect=dialect).count(repr(abs(float(fit.params["u"])))) == 1


def imported(text):
    """Return a database with a CSV file in it as SQLite's .import leaves one: every cell is text."""
    header, *rows = csv.reader(io.StringIO(text))
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE new ({', '.join(f'{name} TEXT' for name in header)})")
    connection.executemany(f"INSERT INTO new VALUES ({', '.join('?' * len(header))})", rows)
    return connection


def selected(connection, sql):
    try:
        return np.array(connection.execute(f"SELECT {sql} FROM new").fetchall(), float).ravel()
    finally:
        connection.close()


@pytest.mark.parametrize("dialect", ["sqlite", None])
@pytest.mark.parametrize("terms", ["xna + flag + a", "I(xna > 5) + factor(cyl)", "coalesce(xna, 3) + is.na(xna)"])
def test_a_csv_file_that_sqlite_imported(terms, dialect):
    text = "xna,flag,a,cyl\n10,TRUE,hi,4\n,False,lo,6\nNA,TRUE,hi,4\n0,,hi,8\n-2.5e0,FALSE,,8\n 6,FALSE,lo,\n"
    fit = fitted(f"y ~ {terms}")
    Case(fit, pd.read_csv(io.StringIO(text))).check(selected(imported(text), fit.export("sql", dialect=dialect)))


@pytest.mark.parametrize("dialect", ["sqlite", None])
def test_text_that_is_no_number_is_neither_zero_nor_a_gap(dialect):
    sql = fitted("y ~ coalesce(xna, 3)").export("sql", dialect=dialect)
    assert np.isnan(selected(imported('xna\n"1,200"\n12 kg\nunknown\n'), sql)).all()
    sql = case_named("numbered, stored with a fraction: dose").fit.export("sql", dialect=dialect)
    assert np.isnan(selected(imported("dose\nunknown\n0\n"), sql)).tolist() == [True, False]


@pytest.mark.parametrize("terms", ["I(a == 'hi')", "is.na(xna)", "I(flag %in% TRUE)", "x"])
def test_a_name_that_sqlite_reads_as_text_gives_no_number(terms):
    fit = fitted(f"y ~ {terms}")
    assert np.isnan(selected(imported("other\n1\n"), fit.export("sql"))).all()
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        selected(imported("other\n1\n"), fit.export("sql", dialect="sqlite"))


@pytest.mark.parametrize("name", ["y ~ I(a == 'hi')", "a column named as its level"])
def test_names_read_as_spark_reads_them_give_no_number(name):
    case = case_named(name) if name in IN_SQL else Case(fitted(name), DATA)
    with engines.duckdb(lambda query: sqlglot.transpile(query, "spark", "duckdb")[0]) as answers:
        (answer,) = answers([case], None)
    assert np.isnan(answer).all()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_names_and_levels_stay_text(dialect):
    case = case_named("awkward text")
    (parsed,) = sqlglot.parse(case.fit.export("sql", dialect=dialect), dialect)
    assert {column.name for column in parsed.find_all(sqlglot.exp.Column)} == set(case.rows) - {"y"}


def on_two_columns(first, second):
    data = pd.DataFrame({"y": DATA.y, first: DATA.x, second: DATA.z})
    return Case(rf.ols(f"y ~ `{first}` + `{second}`", data), data)


IGNORING_ALL_CASE = {"mysql", "spark", "bigquery", "tsql"}


@pytest.mark.parametrize("dialect", [*DIALECTS, None])
@pytest.mark.parametrize(
    ("first", "second", "confused"),
    [
        ("t", "T", {*IGNORING_ALL_CASE, "duckdb", "sqlite", None}),
        ("δ", "Δ", IGNORING_ALL_CASE),
        ("il", "İl", IGNORING_ALL_CASE),
        ("t", "t ", {"tsql"}),
        ("é" * 31 + "_a", "é" * 31 + "_b", {"postgres", None}),
        ("é" * 31 + "a", "é" * 31 + "b", set()),
    ],
)
def test_columns_that_a_database_takes_for_one_are_refused(first, second, confused, dialect):
    fit = on_two_columns(first, second).fit
    if dialect in confused:
        with pytest.raises(rf.FormulaError, match=f"columns '{first}' and '{second}', because .* Rename one"):
            fit.export("sql", dialect=dialect)
    else:
        parsed = sqlglot.parse_one(fit.export("sql", dialect=dialect), dialect)
        assert {column.name for column in parsed.find_all(sqlglot.exp.Column)} == {first, second}


def test_duckdb_and_sqlite_know_the_case_of_other_alphabets(duckdb, sqlite):
    case = on_two_columns("δ", "Δ")
    case.check(*duckdb([case], "duckdb"))
    case.check(*sqlite([case], "sqlite"))


@pytest.mark.parametrize(("formula", "options"), [("y ~ Y", {}), ("y ~ W", {"weights": "w"})])
def test_a_column_that_would_be_read_as_the_response_or_the_weights_is_refused(formula, options):
    fit = rf.ols(formula, DATA.assign(Y=DATA.x, W=DATA.z), **options)
    with pytest.raises(rf.FormulaError, match=r"columns ('y' and 'Y'|'w' and 'W')"):
        fit.export("sql", dialect="duckdb")


def test_a_column_that_would_be_read_as_an_unused_one_is_refused():
    fit = fitted("y ~ x")
    with pytest.raises(rf.FormulaError, match="columns 'x' and 'X'"):
        export.source(fit._fit, "sql", "duckdb", "response", table_columns=["X", "x", "y"])
    assert export.source(fit._fit, "sql", "duckdb", "response", ["x", "y", "Y"]) == fit.export("sql", dialect="duckdb")


@pytest.mark.parametrize("name", ALIASES)
def test_no_alias_hides_a_column_from_bigquery(name):
    """There, the name of a table also wins over that of a column."""
    sql = case_named(f"an alias in the model: {name}").fit.export("sql", dialect="bigquery")
    parsed = sqlglot.parse_one(sql, "bigquery")
    aliases = {part.alias.lower() for part in parsed.walk() if part.alias}
    assert len(aliases) == 2
    assert name.lower() not in aliases
    assert f"`{name}`" in sql.partition("FROM")[0]


@pytest.mark.parametrize("dialect", [*DIALECTS, None])
@pytest.mark.parametrize("terms", ["pmax({})", "pmin({}, na.rm = TRUE)"])
def test_many_arguments_stay_short(terms, dialect):
    length = len(case_named(f"wide: {terms}").fit.export("sql", dialect=dialect))
    assert length < (12_000 if dialect else 50_000)


def test_the_normal_distribution_is_accurate_in_the_far_tail(sqlite):
    z = np.linspace(-37, 9, 921)
    (answer,) = sqlite([Case(fitted("y ~ 0 + offset(pnorm(z))"), pd.DataFrame({"z": z}))], "sqlite")
    np.testing.assert_allclose(answer, special.ndtr(z), rtol=1e-12)


def test_what_categories_hold_is_saved_and_is_learnt_from_partitions(duckdb, tmp_path):
    import dask.dataframe as dd

    data = DATA[["y"]].assign(dose=pd.Categorical(np.resize([0.5, 1, 2.4], len(DATA))))
    rf.ols("y ~ dose", dd.from_pandas(data, npartitions=2)).save(tmp_path / "model.json")
    case = Case(rf.load(tmp_path / "model.json"), pd.DataFrame({"dose": [2.0, 1.0]}))
    case.check(*duckdb([case], None))


def test_sql_server_s_limit_on_nesting():
    nested = "".join(f"ifelse(k == {k}, {k * k}, " for k in range(10)) + "0" + ")" * 10
    with pytest.raises(rf.FormulaError, match="10 CASE expressions"):
        fitted(f"y ~ {nested}").export("sql", dialect="tsql")


def test_sql_server_s_limit_on_size():
    """Each pnorm writes its argument some 25 times."""
    assert "EXP(" in fitted("y ~ pnorm(pnorm(z))").export("sql", dialect="tsql")
    with pytest.raises(rf.FormulaError, match="names and constants, and this database takes 65,535"):
        fitted("y ~ pnorm(pnorm(pnorm(x + z + u)))").export("sql", dialect="tsql")


# The functions and types that the T-SQL may use.
IN_SQL_SERVER_2016 = {"CAST", "NVARCHAR", "VARBINARY", "LOWER", "LTRIM", "RTRIM", "ABS", "FLOOR", "SQRT", "POWER"}
IN_SQL_SERVER_2016 |= {"EXP", "LOG", "LOG10", "SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN"}


@pytest.mark.parametrize("name", IN_SQL)
def test_sql_server_2016_can_sum_the_expression(name):
    sql = case_named(name).fit.export("sql", dialect="tsql")
    assert sqlglot.parse_one(sql, "tsql").find(sqlglot.exp.Select) is None
    newer = set(re.findall(r"(\w+)\(", sql)) - IN_SQL_SERVER_2016
    if name.startswith("wide"):
        assert newer in ({"GREATEST"}, {"LEAST"})
    else:
        assert not newer


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_sql_server_needs_greatest_from_five_values_on(count):
    case = Case(fitted(f"y ~ pmax({', '.join(['z', 'u', 'w', 'x / 3', 'k / 3'][:count])})"), NEW)
    assert ("GREATEST" in case.fit.export("sql", dialect="tsql")) == (count == 5)
    with engines.duckdb(lambda query: sqlglot.transpile(query, "tsql", "duckdb")[0]) as answers:
        case.check(*answers([case], "tsql"))


def test_sql_server_s_own_spellings():
    sql = fitted("y ~ log(x) + tanh(z) + flag + I(is.na(xna) | log(xna) > 1)").export("sql", dialect="tsql")
    assert "LOG(CAST([x] AS DOUBLE PRECISION))" in sql
    assert "/ (-CAST([z]" in fitted("y ~ I(x / -z * u)").export("sql", dialect="tsql")
    assert not any(word in sql for word in ("LN(", "TANH(", "TRUE", "FALSE"))


def test_a_dialect_must_be_known_and_is_for_sql_only():
    with pytest.raises(ValueError, match="'postgres', 'duckdb'"):
        fitted("y ~ x").export("sql", dialect="oracle")
    with pytest.raises(ValueError, match="only SQL has dialects"):
        fitted("y ~ x").export("python", dialect="duckdb")


def test_a_column_that_the_model_does_not_use_can_hide_one_that_it_does(cars):
    fit = rf.ols("dist ~ T", cars.assign(t=1.0, T=cars["speed"]))
    with pytest.raises(rf.FormulaError, match="cannot tell apart the columns 'T' and 't'"):
        fit.export("sql", dialect="duckdb")
