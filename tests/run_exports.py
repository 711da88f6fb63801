"""Run exported code in the real programs, and compare its answers with predict's.

    python tests/run_exports.py                    # every program that is installed
    python tests/run_exports.py postgres spark     # these, which must be installed

It needs the "engines" extra. Spark is found by ``spark-submit`` on the PATH, and MySQL by ``mysqld``.
"""

import argparse
import shutil
import sys

import numpy as np
from exports import engines
from exports.cases import AS_TEXT, BY_TYPE, IN_MYSQL_TYPES, IN_SQL, NAMES, case_named

import regformula as rf

# The command that shows a program is installed, and the folders to look in.
PROGRAMS = {
    "python": (sys.executable, None),
    "sqlite": (sys.executable, None),
    "duckdb": (sys.executable, None),
    "postgres": ("pg_ctl", engines.POSTGRES_PATH),
    "mysql": ("mysqld", None),
    "mariadb": ("mariadbd", engines.MARIADB_PATH),
    "spark": ("spark-submit", None),
    "r": ("Rscript", None),
    "libreoffice": ("soffice", None),
}
DIALECTS = {name: name for name in ("sqlite", "duckdb", "postgres", "mysql", "spark")} | {"mariadb": "mysql"}
# The models that need types or conversions that only some programs have.
MORE_MODELS = {
    "sqlite": [*AS_TEXT],
    **{program: [*BY_TYPE] for program in ("duckdb", "postgres", "spark")},
    **{program: [*BY_TYPE, *AS_TEXT, *IN_MYSQL_TYPES] for program in ("mysql", "mariadb")},
}
READ_NAMES_AS_TEXT = ("mysql", "mariadb", "spark")


def agrees(case, answer):
    return case.check(answer)


def gives_no_wrong_number(case, answer):
    return 0.0 if isinstance(answer, Exception) or np.isnan(answer).all() else case.check(answer)


def fits_in_a_cell(name):
    if name.startswith("infinite") or (name.startswith("far") and "^" in name):
        return False  # no cell holds infinity, and POWER gives #NUM! where it underflows
    try:
        return bool(case_named(name).fit.export("excel"))
    except rf.FormulaError as error:
        print(f"  left out, {name}: {error}")
        return False


def report(title, names, answers, judge):
    """Print one line on a run, and one on each model that failed. Return whether all passed."""
    errors = []
    for name, answer in zip(names, answers, strict=True):
        try:
            errors.append(judge(case_named(name), answer))
        except Exception as failure:
            print(f"  FAILED {name}: {' '.join(str(failure).split())[:400]}")
    print(f"{title}: {len(errors)} of {len(names)} models pass; largest error {max(errors, default=0):.1e}", flush=True)
    return len(errors) == len(names)


def check(program, matching):
    names = [*(IN_SQL if program in DIALECTS else NAMES), *MORE_MODELS.get(program, ())]
    names = [name for name in names if matching in name]
    if program == "libreoffice":
        names = list(filter(fits_in_a_cell, names))
    cases = list(map(case_named, names))
    with getattr(engines, program)() as answers:
        if program not in DIALECTS:
            return report(program, names, answers(cases), agrees)
        passed = report(program, names, answers(cases, DIALECTS[program]), agrees)
        passed &= report(f"{program} inside SUM", names, answers(cases, DIALECTS[program], summed=True), agrees)
        judge = gives_no_wrong_number if program in READ_NAMES_AS_TEXT else agrees
        return report(f"{program} without a dialect", names, answers(cases, None), judge) and passed


def is_installed(program):
    command, path = PROGRAMS[program]
    if not shutil.which(command, path=path):
        return False
    if program == "mysql":  # MariaDB also installs a mysqld
        return "MariaDB" not in engines.run(command, "--version")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", help=f"any of {', '.join(PROGRAMS)}")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the models whose names hold this")
    options = parser.parse_args()
    installed = list(filter(is_installed, PROGRAMS))
    if absent := [program for program in options.programs or PROGRAMS if program not in installed]:
        print(f"not installed: {', '.join(absent)}")
        if options.programs:
            return 1
    passed = [check(program, options.k) for program in options.programs or installed]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
