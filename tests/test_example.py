"""The ozone example runs, and computes R's numbers."""

import contextlib
import io
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib as mpl
import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    mpl.use("Agg")
    folder = tmp_path_factory.mktemp("example") / "figures"
    with contextlib.redirect_stdout(io.StringIO()) as output:
        results = runpy.run_path(str(DOCS / "examples" / "ozone.py"))["main"](folder)
    return SimpleNamespace(**results, folder=folder, text=output.getvalue())


def test_trees(example):
    assert example.line.params.tolist() == pytest.approx([-36.943459, 5.065856], abs=1e-6)
    expected = {"Intercept": 24.753140, "h(Girth - 12.9)": 6.145976, "h(12.9 - Girth)": -3.131848}
    assert example.hinge.params.to_dict() == pytest.approx(expected, abs=1e-6)


def test_linear_models(example):
    assert example.full.rsquared == pytest.approx(0.6536, abs=5e-5)
    row = example.test.iloc[-1]
    assert row[["F", "df", "df_resid", "p_value"]].tolist() == pytest.approx([7.60393, 3, 324, 6.2828e-05], rel=1e-5)
    assert example.aic.terms == ["humidity", "temp", "ibt", "vis", "doy"]
    assert example.bic.terms == ["humidity", "temp", "ibt", "doy"]


def test_textbook_equation_as_printed_and_refitted(example):
    expected = [9.751951, 0.592580, -0.113417, -0.027956, -0.012634]
    assert example.refitted.params.tolist() == pytest.approx(expected, abs=1e-6)
    assert example.three.loc["R²"].tolist()[:2] == pytest.approx([0.2183, 0.6842], abs=5e-5)
    assert "has R² 0.2183" in example.text


def test_mars_predicts_best(example):
    assert example.found.rsquared > 0.78
    assert example.errors["CV RMSE"].idxmin() == "mars"


def test_it_saves_the_figures_of_the_tutorial(example):
    shown = set(re.findall(r"\(figures/(\w+\.png)\)", (DOCS / "tutorial.md").read_text(encoding="utf-8")))
    assert shown == {path.name for path in example.folder.iterdir()}
    assert shown <= {path.name for path in (DOCS / "figures").iterdir()}
