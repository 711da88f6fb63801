"""An equation reads as a textbook's, and says what the model computes."""

import pickle
import re

import numpy as np
import pytest

import regformula as rf


def unnumbered(fit, style="text"):
    """Return what each line multiplies its coefficient by."""
    return re.findall(r"[=+-] -?[\d.]+ (?:\*|\\cdot) (.*?)(?: \\\\)?$", fit.equation(style), re.MULTILINE)


def test_the_textbook_s_hinges(trees):
    fit = rf.ols("Volume ~ h(Girth - 12.9) + h(12.9 - Girth)", trees)
    assert fit.equation(digits=2).splitlines() == [
        "Volume = 25",
        "       + 6.1 * max(0, Girth - 12.9)",
        "       - 3.1 * max(0, 12.9 - Girth)",
    ]


@pytest.mark.parametrize(
    "terms",
    [
        "h(x - 5.123456789) * h(1 - z) + big",
        "0 + I(x - z):I(-u) + I(x / (w * u)) + I((-z)^2) + I(-u^2) + offset(x - z)",
        "a * b * x + flag:z + factor(cyl)",
        "0 + C(a, Sum):z + C(g, Sum) + relevel(factor(b), 'yes')",
        "x + twice + poly(z - 1, 3, raw = TRUE)",
        "I(x > 3 & !flag | a == 'hi') + I(z * (u < 0.5)) + as.numeric(b == 'no')",
    ],
)
def test_the_text_computes_the_fit(synthetic, terms):
    fit = rf.ols(f"y ~ {terms}", synthetic)
    right = fit.equation(digits=17).removeprefix("y =").replace(" = ", " == ").replace("^", "**")
    code = compile("(" + right.replace("[", "(").replace("]", ")") + ")", "equation", "eval")
    np.testing.assert_allclose([eval(code, row) for row in synthetic.to_dict("records")], fit.fittedvalues, 1e-10)


def test_knots_keep_their_digits(synthetic):
    assert "max(0, x - 5.123456789)" in rf.ols("y ~ h(x - 5.123456789)", synthetic).equation(digits=1)


def test_small_coefficient_is_not_rounded_to_zero():
    assert "3e-04 * x" in rf.ols("y ~ 0 + x", {"x": [1, 2], "y": [3e-4, 6e-4]}).equation(digits=1)


def test_bases_keep_their_labels_and_renamed_levels_their_call(synthetic):
    fit = rf.ols("y ~ ns(x, 2) + ordered(b) + factor(flag, labels = c('off', 'on'))", synthetic)
    assert unnumbered(fit) == [*fit.params.index[1:4], '[factor(flag, labels = c("off", "on")) = "on"]']


def test_own_function_is_not_taken_for_a_hinge(synthetic):
    assert unnumbered(rf.ols("y ~ h(x)", synthetic, env={"h": np.sqrt})) == ["h(x)"]


def test_latex(synthetic):
    data = synthetic.assign(**{"cost_$": synthetic.w, "b": synthetic.b.replace("yes", "y{50%}")})
    fit = rf.ols("log(y) ~ h(x - 5) + I(`cost_$`^2) + b", data)
    assert unnumbered(fit, "latex") == [
        r"\max(0, \text{x} - 5)",
        r"\text{cost}\_\$^{2}",
        r"\mathbf{1}[\text{b} = \text{y}\{\text{50}\%\}]",
    ]
    assert fit.equation("latex").startswith("\\begin{aligned}\n\\log(\\text{y}) =")


def test_shows_unquoted_and_as_mathematics(trees):
    fit = rf.ols("Volume ~ Girth", trees)
    equation = pickle.loads(pickle.dumps(fit.equation()))
    assert repr(equation) == equation
    assert equation._repr_latex_() == f"$$\n{fit.equation('latex')}\n$$"


@pytest.mark.parametrize("options", [{"style": "html"}, {"digits": 0}, {"digits": 2.5}])
def test_bad_options(trees, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        rf.ols("Volume ~ Girth", trees).equation(**options)
