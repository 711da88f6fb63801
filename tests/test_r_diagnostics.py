"""Influence, collinearity and the tests of assumptions agree with R's stats, car and lmtest."""

from reference import assert_close, cases, data_of, fit_of, squeezed


@cases("influence")
def test_influence_measures(case):
    rows = fit_of(case).influence().loc[data_of(case).index[case["sample"]]]
    assert_close(rows["leverage"], case["leverage"], what="leverage")
    assert_close(rows["resid"], case["resid"], scale=case["sigma"], what="resid")
    for column, expected in case["measures"].items():
        # A zero residual leaves rounding error in these measures, and its square in Cook's distance.
        scale = {"outlier_p": 0, "cooks_d": 1e-11}.get(column, 1)
        assert_close(rows[column], expected, scale=scale, what=column)


@cases("influence")
def test_flags(case):
    table, index = fit_of(case).influence(), data_of(case).index
    assert list(table.index[table["outlier"]]) == list(index[case["outlier"]])
    # A leverage that equals the threshold is not above it, though in R rounding may put it there.
    tied = table.index[(table["leverage"] - 2 * table["leverage"].mean()).abs() < 1e-12]
    assert list(table.index[table["high_leverage"]]) == [row for row in index[case["high_leverage"]] if row not in tied]


@cases("influence")
def test_dfbeta(case):
    fit, sample = fit_of(case), data_of(case).index[case["sample"]]
    assert_close(fit.dfbeta().loc[sample], case["dfbeta"], scale=case["bse"], what="dfbeta")
    assert_close(fit.dfbetas().loc[sample], case["dfbetas"], scale=1, what="dfbetas")


@cases("vif")
def test_vif(case):
    table = fit_of(case).vif()
    assert squeezed(table.index) == squeezed(case["terms"])
    for column in ("gvif", "df", "adjusted"):
        assert_close(table[column], case[column], what=column)


@cases("assumptions")
def test_check(case):
    table = fit_of(case).check().to_frame()
    for assumption, expected in case["tests"].items():
        assert_close(table.loc[assumption, ["statistic", "p_value"]], expected, what=assumption)
