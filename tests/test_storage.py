"""Saved models: the same answers after loading, no rows, no code, and no half-written files."""

import contextlib
import copy
import functools
import json
import operator
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regformula as rf
from regformula.results.storage import checksum

RELEASED = Path(__file__).parent / "saved"
FORMULAS = (Path(__file__).parent / "reference" / "formulas.txt").read_text(encoding="utf-8").splitlines()

FITS = {
    "weighted": lambda d: rf.ols("log(y) ~ a * poly(x, 2) + offset(u)", d, weights="1/w", subset="z > -3"),
    "collinear": lambda d: rf.ols("y ~ x + twice + xna", d, cov_type="HC3"),
    "clustered": lambda d: rf.ols("y ~ x + ns(z, 3)", d, cluster=["k", "g"]).fit(use_t=False),
    "constants": lambda d: rf.ols("y ~ cut(x, at) + I(a %in% top)", d, env={"at": [-np.inf, 4, np.inf], "top": ["hi"]}),
    "unsorted": lambda d: rf.ols("y ~ z + xna + ana + I(x - top)", d, env={"top": 2.0}, cluster="k"),
    "stepwise": lambda d: rf.step(rf.ols("y ~ x + z + u + xna + a", d), criterion="bic"),
    "mars": lambda d: rf.mars("y ~ x + z + log(w) + a + flag", d, degree=2, weights="w"),
    "mars by cv": lambda d: rf.mars("y ~ x + z + xna", d, prune="cv"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


def reloaded(fit, path, **options):
    fit.save(path)
    return rf.load(path, **options)


@pytest.mark.parametrize("make", FITS.values(), ids=FITS)
@pytest.mark.parametrize("through", ["file", "pickle", "deepcopy"])
def test_a_copy_prints_and_predicts_the_same(make, through, synthetic, path):
    fit = make(synthetic)
    copies = {"file": lambda: reloaded(fit, path), "pickle": lambda: pickle.loads(pickle.dumps(fit))}
    twin = copies.get(through, lambda: copy.deepcopy(fit))()
    assert type(twin) is type(fit)
    assert str(twin) == str(fit)
    assert twin.export("python") == fit.export("python")
    assert str(twin.equation()) == str(fit.equation())
    pd.testing.assert_frame_equal(*(m.predict(synthetic, interval="prediction") for m in (twin, fit)), rtol=1e-13)
    if through != "file":
        pd.testing.assert_series_equal(twin.resid, fit.resid)


def test_every_kind_of_formula_survives_saving(synthetic, path):
    for formula in FORMULAS:
        fit = rf.ols(formula, synthetic)
        row = synthetic[fit.rows].iloc[[3]]
        assert reloaded(fit, path).predict(row).iloc[0] == pytest.approx(fit.fittedvalues.iloc[3], rel=1e-12), formula


def test_a_new_process_gives_the_same_summary(synthetic, path):
    fit = FITS["weighted"](synthetic)
    fit.save(path)
    script = "import sys, regformula as rf; print(ascii(str(rf.load(sys.argv[1]))))"
    printed = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert printed.stdout.strip() == ascii(str(fit))


@pytest.mark.parametrize("kind", ["ols", "step", "mars"])
def test_files_of_format_1_still_open(kind, synthetic):
    """These files were written by a release. Never write them again: a later format gets files of its own."""
    fit, expected = rf.load(RELEASED / f"{kind}-1.json"), pd.read_csv(RELEASED / "predictions-1.csv")
    predicted = fit.predict(synthetic.head(8), interval="prediction")
    np.testing.assert_allclose(predicted, expected[expected["model"] == kind][["fit", "lower", "upper"]], rtol=1e-10)
    assert fit.params.index[1] in str(fit) and fit.summary().index.equals(fit.params.index)


EXPECTED_2 = json.loads((RELEASED / "expected-2.json").read_text(encoding="utf-8"))


def assert_as_expected(fit, expected):
    predicted = fit.predict(expected["new"], interval=expected["interval"])
    np.testing.assert_allclose(predicted, np.array(expected["predicted"], float), rtol=1e-10)
    np.testing.assert_allclose(fit.summary().to_frame(), np.array(expected["summary"], float), rtol=1e-9)
    assert fit.rsquared == pytest.approx(float(expected["rsquared"]))


@pytest.mark.parametrize("kind", EXPECTED_2)
def test_files_of_format_2_still_open(kind):
    """As with format 1, these are never written again."""
    fit = rf.load(RELEASED / f"{kind}-2.json")
    assert_as_expected(fit, EXPECTED_2[kind])
    assert f"{fit.nobs} observations" in str(fit)


@pytest.mark.parametrize("kind", EXPECTED_2)
def test_a_file_of_format_2_is_the_same_model_once_saved_again(kind, path):
    old, new = rf.load(RELEASED / f"{kind}-2.json"), EXPECTED_2[kind]["new"]
    again = reloaded(old, path)
    assert str(again) == str(old)
    pd.testing.assert_series_equal(again.predict(new), old.predict(new))


EXPECTED_3 = json.loads((RELEASED / "expected-3.json").read_text(encoding="utf-8"))


@pytest.mark.filterwarnings("ignore::UserWarning")  # of new levels, and of intervals that a file withholds
@pytest.mark.parametrize("kind", EXPECTED_3)
def test_files_of_format_3_open(kind):
    assert_as_expected(rf.load(RELEASED / f"{kind}-3.json"), EXPECTED_3[kind])


@pytest.mark.parametrize("kind", EXPECTED_3)
def test_what_is_written_changes_only_with_the_version(kind, path):
    released = RELEASED / f"{kind}-3.json"
    rf.load(released).save(path)
    assert json.loads(path.read_text()) == json.loads(released.read_text())


def test_a_loaded_model_still_tests_and_saves(synthetic, path):
    fit = rf.ols("y ~ x * z + a", synthetic)
    twin = pickle.loads(pickle.dumps(reloaded(reloaded(fit, path), path)))
    assert str(rf.anova(twin, type=2)) == str(rf.anova(fit, type=2))
    assert twin.f_test("x = z").pvalue == pytest.approx(fit.f_test("x = z").pvalue)


@pytest.mark.parametrize("ask", ["resid", "fittedvalues", "rows", "influence", "check", "predict", "design_matrix"])
def test_a_loaded_model_says_why_it_has_no_rows(ask, cars, path):
    with pytest.raises(rf.DataError, match="saved model holds no data"):
        getattr(reloaded(rf.ols("dist ~ speed", cars), path), ask)()


def test_the_file_holds_nothing_about_single_rows(path):
    rng, sizes = np.random.default_rng(0), []
    for n in (300, 30_000):
        data = pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n), "who": [f"p{i // 2}" for i in range(n)]})
        chosen = {"subset": "!(who %in% gone)", "env": {"gone": ["p1", "p2"]}}
        rf.ols("y ~ bs(x, 4)", data, weights=rng.uniform(1, 2, n), cluster="who:who", **chosen).save(path)
        sizes.append(path.stat().st_size)
        assert "p1" not in path.read_text()
    assert sizes[1] < 1.1 * sizes[0]


def test_own_functions_are_asked_for_by_name(cars, path):
    fit = rf.ols("dist ~ log(speed)", cars, env={"log": np.cbrt})
    with pytest.raises(rf.FormulaError, match=r"env=\{'log': log\}"):
        reloaded(fit, path)
    pd.testing.assert_series_equal(rf.load(path, env={"log": np.cbrt}).predict(cars), fit.predict(cars))


def test_a_failed_save_keeps_the_old_file(cars, path, monkeypatch):
    rf.ols("dist ~ speed", cars).save(path)
    before = path.read_bytes()

    def full_disk(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        rf.ols("dist ~ 1", cars).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def resealed(text, **changes):
    document = json.loads(text)
    document["model"] |= changes
    document["checksum"] = checksum(document["model"])
    return json.dumps(document)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "cut short"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: '{"coefficients": [1]}', "not a model"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer format version 4"),
        (lambda text: text.replace("3.93", "4.93"), "edited"),
        (lambda text: resealed(text, labels=["speed"]), "malformed"),
        (lambda text: resealed(text.replace('[["speed"]]', '[["__import__(1).getcwd()"]]')), "malformed"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(spoil, cause, cars, path):
    rf.ols("dist ~ speed", cars).save(path)
    path.write_text(spoil(path.read_text()))
    with pytest.raises(rf.DataError, match=f"model.json.*{cause}"):
        rf.load(path)


def test_a_reformatted_file_is_the_same_model(cars, path):
    fit = rf.ols("dist ~ speed", cars)
    fit.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4), encoding="utf-8-sig", newline="\r\n")
    assert str(rf.load(path)) == str(fit)


def as_another_tool_writes(item):
    """Sorted keys, 1 for 1.0 and 0 for -0.0, as jq or JavaScript would leave them."""
    if isinstance(item, dict):
        return {key: as_another_tool_writes(item[key]) for key in sorted(item)}
    if isinstance(item, list):
        return list(map(as_another_tool_writes, item))
    return int(item) if isinstance(item, float) and item.is_integer() else item


@pytest.mark.parametrize("make", FITS.values(), ids=FITS)
def test_a_file_rewritten_by_another_tool_is_the_same_model(make, synthetic, path):
    fit = make(synthetic)
    fit.save(path)
    path.write_text(json.dumps(as_another_tool_writes(json.loads(path.read_text()))))
    twin = rf.load(path)
    assert (str(twin), twin.export("python")) == (str(fit), fit.export("python"))
    pd.testing.assert_series_equal(twin.predict(synthetic), fit.predict(synthetic), check_exact=True)


def places(item, route=()):
    """Yield the route to each part of a document; in a long list, only to its first two."""
    yield route
    keys = item if isinstance(item, dict) else range(min(len(item), 2)) if isinstance(item, list) else ()
    for key in keys:
        yield from places(item[key], (*route, key))


@pytest.mark.parametrize("kind", ["weighted", "clustered", "stepwise", "mars"])
def test_a_wrong_shape_is_refused_on_loading_or_does_no_harm(kind, synthetic, path):
    FITS[kind](synthetic).save(path)
    text, refused = path.read_text(), 0
    for *route, last in list(places(json.loads(text)["model"]))[1:]:
        for wrong in (None, "text", []):
            document = json.loads(text)
            functools.reduce(operator.getitem, route, document["model"])[last] = wrong
            path.write_text(resealed(json.dumps(document)))
            try:
                fit = rf.load(path)
            except (rf.DataError, rf.FormulaError):
                refused += 1
                continue
            assert str(fit), (route, last, wrong)
            with contextlib.suppress(rf.DataError, UserWarning):  # "text" may have replaced a level or a name
                fit.predict(synthetic.head(3), interval="prediction")
    assert refused > 200
