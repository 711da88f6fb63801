"""A fit's statistics and predictions are those of R's lm."""

import numpy as np
from reference import assert_close, assert_same_fit, assert_same_inference, cases, data_of, fit_of, squeezed


@cases("ols")
def test_coefficients(case):
    fit = fit_of(case)
    assert squeezed(fit.terms) == squeezed(case["terms"])
    assert_same_fit(fit, case)
    assert_same_inference(fit, case)
    assert_close(fit.conf_int(alpha=0.01), case["conf_int_99"])


@cases("ols")
def test_statistics(case):
    fit = fit_of(case)
    for name, expected in case["statistics"].items():
        assert_close(getattr(fit, name), expected, what=name)


@cases("ols")
def test_rows_keep_their_labels(case):
    fit, index = fit_of(case), data_of(case).index
    used, sample = index.delete(case["dropped"]), index[case["sample"]]
    assert list(fit.resid.index) == list(fit.fittedvalues.index) == list(used)
    assert_close(fit.fittedvalues.loc[sample], case["fitted"], what="fitted")
    assert_close(fit.resid.loc[sample], case["resid"], scale=case["statistics"]["sigma"], what="resid")
    design = np.asarray(fit.design_matrix())[used.get_indexer(sample)]
    assert_close(design, case["design"], scale=np.abs(case["design"]).max(axis=0), what="design matrix")


@cases("ols")
def test_predictions(case):
    """A weighted fit finds each new row's weight by its own column or expression."""
    fit, new = fit_of(case), data_of(case).iloc[case["sample"]]
    assert_close(fit.predict(new), case["fitted"], what="fit")
    assert_close(fit.predict(new, interval="confidence"), case["confidence"], what="confidence")
    assert_close(fit.predict(new, interval="prediction"), case["prediction"], what="prediction")
    assert_close(fit.predict(new, interval="prediction", alpha=0.2), case["prediction_80"], what="80% prediction")
