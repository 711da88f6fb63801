"""The programs that run exported code. Each is a context manager that yields a function from cases to answers.

An answer is an array with NaN for no prediction, or the exception that the program raised. Servers are started here,
in a temporary folder, and listen on a socket in that folder only.
"""

import glob
import json
import math
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

ORDER = "row_number_"
POSTGRES_PATH = os.pathsep.join([*glob.glob("/usr/lib/postgresql/*/bin"), os.environ["PATH"]])
MARIADB_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])


def records(rows):
    return rows.astype(object).where(rows.notna(), None).to_dict("records")


def python_function(fit):
    namespace = {}
    exec(fit.export("python"), namespace)
    assert set(namespace) == {"__builtins__", "predict"}
    return namespace["predict"]


def kind_of(column):
    """Return the type that a column has outside pandas."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return kind_of(column.cat.categories)
    if column.dtype == np.float32:
        return "single"
    kinds = {"floating": "double", "integer": "integer", "boolean": "boolean", "datetime64": "date"}
    return kinds.get(pd.api.types.infer_dtype(column.dropna()), "text")


def cells(case, nan=math.nan):
    """Return the rows as lists. A missing number is None, or ``nan`` if the case asks for that."""
    gaps = [nan if case.stores_nan and kind_of(column) == "double" else None for _, column in case.rows.items()]
    rows = case.rows.assign(**{name: pd.Series(held, dtype=object) for name, (_, held) in case.stored.items()})
    return [
        [gap if value is None else value for value, gap in zip(row.values(), gaps, strict=True)]
        for row in records(rows)
    ]


def columns_of(case, types, quote):
    declared = [f"{ORDER} INTEGER"]
    for name, column in case.rows.items():
        sql_type = types[kind_of(column)]
        if name in case.stored:
            sql_type, _ = case.stored[name]
        if sql_type == "TEXT":
            sql_type = types["text"]
        declared.append(f"{quote}{name.replace(quote, quote * 2)}{quote} {sql_type}")
    return ", ".join(declared)


def query(case, dialect, summed):
    """Return the query that scores each row. If ``summed``, it takes the SUM of groups of one row."""
    sql = case.fit.export("sql", dialect=dialect)
    if summed:
        return f"SELECT SUM({sql}) FROM scored GROUP BY {ORDER} ORDER BY {ORDER}"
    return f"SELECT {sql} FROM scored ORDER BY {ORDER}"


def each(answer):
    def answers(cases, *options, **keywords):
        for case in cases:
            try:
                yield np.array(answer(case, *options, **keywords), float).ravel()
            except Exception as error:
                yield error

    return answers


def database(cursor, types, quote='"', mark="%s", stored=cells, translate=str):
    """Return the scoring function of any DB-API cursor."""
    loaded = None

    def answer(case, dialect, summed=False):
        nonlocal loaded
        if case.rows is not loaded:
            cursor.execute("DROP TABLE IF EXISTS scored")
            cursor.execute(f"CREATE TABLE scored ({columns_of(case, types, quote)})")
            marks = ", ".join([mark] * (1 + case.rows.shape[1]))
            numbered = [[number, *row] for number, row in enumerate(stored(case))]
            cursor.executemany(f"INSERT INTO scored VALUES ({marks})", numbered)
            loaded = case.rows
        cursor.execute(translate(query(case, dialect, summed)))
        found = cursor.fetchall()
        assert all(value is None or math.isfinite(value) for (value,) in found), "no prediction must be NULL"
        return found

    return each(answer)


TYPES = {"double": "DOUBLE PRECISION", "single": "REAL", "integer": "INTEGER", "boolean": "BOOLEAN", "text": "TEXT"}


@contextmanager
def python():
    yield each(lambda case: list(map(python_function(case.fit), case.rows.astype(object).to_dict("records"))))


def strict(function):
    """SQLite answers NULL outside a function's domain, where other databases fail. Here it must fail too."""
    return lambda *args: None if None in args else function(*args)


@contextmanager
def sqlite_connection():
    with closing(sqlite3.connect(":memory:")) as connection:
        for name in ("sqrt", "exp", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"):
            connection.create_function(name, 1, strict(getattr(math, name)))
        connection.create_function("ln", 1, strict(math.log))
        connection.create_function("floor", 1, strict(lambda x: x // 1))
        connection.create_function("power", 2, strict(math.pow))
        yield connection


@contextmanager
def sqlite():
    with sqlite_connection() as connection:  # it has no NaN, but keeps a blank cell of a CSV file as text
        yield database(connection.cursor(), TYPES, mark="?", stored=lambda case: cells(case, ""))


@contextmanager
def duckdb(translate=str):
    import duckdb

    def stored(case):  # a NaN among parameters would become NULL
        return cells(case, "NaN")

    with duckdb.connect(config={"threads": 1}) as connection:
        yield database(connection, TYPES, mark="?", stored=stored, translate=translate)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def server_folder(account):
    """Yield a folder and the user to run a server as, since servers refuse to run as root."""
    user = account if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        yield folder, user


@contextmanager
def postgres():
    import psycopg

    control = shutil.which("pg_ctl", path=POSTGRES_PATH)
    with server_folder("postgres") as (folder, user):

        def pg_ctl(*arguments):
            run(control, "-D", f"{folder}/data", *arguments, user=user, cwd=folder)

        pg_ctl("init", "-o", "--username=postgres --encoding=UTF8 --no-locale --no-sync")
        pg_ctl("start", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses='' -c fsync=off")
        try:
            with psycopg.connect(host=folder, user="postgres", autocommit=True) as connection:
                yield database(connection.cursor(), TYPES)
        finally:
            pg_ctl("stop", "-m", "immediate")


@contextmanager
def mysql_server(program, initialise):
    """Yield the scoring function of MySQL or MariaDB. ``initialise`` is the command that fills the data folder."""
    import pymysql

    def stored(case):  # it has neither NaN nor infinity
        largest = {math.inf: 1.7e308, -math.inf: -1.7e308}
        return [[largest.get(value, value) for value in row] for row in cells(case, None)]

    with server_folder("nobody") as (folder, user):
        options, socket = ("--no-defaults", f"--datadir={folder}/data"), Path(folder, "socket")
        run(initialise[0], *options, *initialise[1:], user=user, cwd=folder)
        # MySQL's X plugin would open a second socket, outside the folder.
        command = [program, *options, f"--socket={socket}", "--skip-networking", "--loose-mysqlx=OFF"]
        server = subprocess.Popen(command, user=user, cwd=folder, stderr=subprocess.DEVNULL)
        try:
            while not socket.exists() and server.poll() is None:
                time.sleep(0.1)
            with pymysql.connect(unix_socket=str(socket), user="root", autocommit=True) as connection:
                cursor = connection.cursor()
                cursor.execute("CREATE DATABASE exports CHARACTER SET utf8mb4")
                cursor.execute("USE exports")
                yield database(cursor, TYPES | {"single": "FLOAT"}, "`", stored=stored)
        finally:
            server.terminate()
            server.wait()


def mysql():
    return mysql_server("mysqld", ["mysqld", "--initialize-insecure"])


def mariadb():
    program = shutil.which("mariadbd", path=MARIADB_PATH)
    return mysql_server(program, ["mariadb-install-db", "--auth-root-authentication-method=normal"])


@contextmanager
def spark():
    types = TYPES | {"double": "DOUBLE", "single": "FLOAT", "text": "STRING"}
    local = ("--master", "local[1]", "--conf", "spark.ui.enabled=false", "--conf", "spark.driver.host=127.0.0.1")

    def answers(cases, dialect, summed=False):
        jobs = [(columns_of(case, types, "`"), cells(case), query(case, dialect, summed)) for case in cases]
        Path(folder, "jobs.json").write_text(json.dumps(jobs))
        script, environment = Path(__file__).with_name("on_spark.py"), os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
        run("spark-submit", *local, script, cwd=folder, env=environment)
        found = json.loads(Path(folder, "answers.json").read_text())
        return [RuntimeError(answer) if isinstance(answer, str) else np.array(answer, float) for answer in found]

    with tempfile.TemporaryDirectory() as folder:
        yield answers


def r_vector(column):
    def spelt(value):
        if pd.isna(value):
            return "NA"
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, float):
            return value.hex().replace("inf", "Inf")
        return str(value) if isinstance(value, int) else json.dumps(str(value), ensure_ascii=False)

    vector = f"c({', '.join(map(spelt, column.astype(object)))})"
    return f'as.POSIXct({vector}, tz = "UTC")' if kind_of(column) == "date" else vector


@contextmanager
def r():
    def answer(case):
        columns = ", ".join(r_vector(column) for _, column in case.rows.items())
        script = Path(folder, "score.R")
        script.write_text(
            f"options(warn = 2)\n{case.fit.export('r')}"
            f"rows <- setNames(data.frame({columns}), {r_vector(case.rows.columns)})\n"
            'cat(sprintf("%.17g", predict_model(rows)))\n',
            encoding="utf-8",
        )
        printed = run("Rscript", "--default-packages=stats", script, env=os.environ | {"LC_ALL": "C.UTF-8"})
        return printed.replace("NA", "nan").split()

    with tempfile.TemporaryDirectory() as folder:
        yield each(answer)


@contextmanager
def libreoffice():
    import openpyxl
    from openpyxl.formula.translate import Translator

    def fill(sheet, case):
        formula = case.fit.export("excel")
        names = sorted(
            (name for name in case.rows if header(name) in formula), key=lambda name: formula.index(header(name))
        )
        sheet.append(["" if not names else names[0], *names[1:], "prediction"])
        for number, row in enumerate(records(case.rows[names]) if names else [{"": 0}] * len(case.rows), start=2):
            sheet.append([*row.values(), Translator(formula, "A2").translate_formula(f"A{number}")])

    def header(name):
        return '$1,"' + name.replace('"', '""').replace("\n", '"&CHAR(10)&"') + '")'

    def answers(cases):
        book = openpyxl.Workbook()
        for case in cases:
            fill(book.create_sheet(), case)
        book.save(f"{folder}/book.xlsx")
        profile = f"-env:UserInstallation={Path(folder, 'profile').as_uri()}"
        run("soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done", "book.xlsx", cwd=folder)
        for sheet in openpyxl.load_workbook(f"{folder}/done/book.xlsx", data_only=True).worksheets[1:]:
            found = [row[-1] for row in sheet.iter_rows(min_row=2, values_only=True)]
            errors = {value for value in found if isinstance(value, str)}
            numbers = np.array([None if value in errors else value for value in found], float)
            yield numbers if errors <= {"#N/A", "#NUM!"} else RuntimeError(errors)

    with tempfile.TemporaryDirectory() as folder:
        yield answers
