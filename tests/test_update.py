"""What every kind of result shares: update, the model matrix and the tidy frames."""

import numpy as np
import pandas as pd
import pytest

import regformula as rf

FITTERS = {
    "ols": rf.ols,
    "glm": lambda *arguments, **options: rf.glm(*arguments, "poisson", **options),
    "mars": lambda *arguments, **options: rf.mars(*arguments, degree=2, **options),
}
each_kind = pytest.mark.parametrize("fit", FITTERS.values(), ids=FITTERS)


@each_kind
def test_update_is_the_fit_with_those_arguments(fit, ozone):
    first, formula = fit("O3 ~ temp + ibh", ozone, weights="vis + 1", subset="doy > 60"), "O3 ~ temp + ibh"
    half = ozone[::2]
    for changed, expected in [
        (first.update(". ~ . + dpg"), fit(f"{formula} + dpg", ozone, weights="vis + 1", subset="doy > 60")),
        (first.update(data=half), fit(formula, half, weights="vis + 1", subset="doy > 60")),
        (first.update(subset=None, weights=ozone["doy"]), fit(formula, ozone, weights="doy")),
        (first.update(weights=None, subset=ozone["doy"] < 300), fit(formula, ozone, subset="doy < 300")),
    ]:
        assert type(changed) is type(first)
        pd.testing.assert_series_equal(changed.params, expected.params)


@pytest.mark.parametrize("argument", ["weights", "subset", "cluster"])
def test_an_array_does_not_follow_the_fit_to_other_rows(argument, cars):
    fit = rf.ols("dist ~ speed", cars, **{argument: (cars["speed"] > 10).to_numpy()})
    with pytest.raises(rf.DataError, match=f"{argument} came as an array"):
        fit.update(data=cars[::-1])


def test_update_keeps_the_covariance(mtcars):
    assert "clustered by carb (5 clusters)" in str(rf.ols("mpg ~ wt", mtcars, cluster="carb").update(data=mtcars[:30]))


@each_kind
def test_the_matrix_of_new_rows_gives_their_predictions(fit, ozone):
    result = fit("O3 ~ temp + log(ibh) + cut(doy, 3)", ozone, missing="drop")
    new = ozone[5:9].assign(temp=[50, np.nan, 70, 80])
    matrix = result.design_matrix(new)
    pd.testing.assert_frame_equal(result.design_matrix(ozone), result.design_matrix())
    assert matrix.isna().all(axis=1).tolist() == [False, True, False, False]
    scale = {"scale": "link"} if isinstance(result, rf.GLMResult) else {}
    np.testing.assert_allclose(matrix @ result.params, result.predict(new, **scale))


@each_kind
def test_tidy_frames_have_one_shape(fit, ozone):
    result = fit("O3 ~ temp + ibh", ozone, subset="doy > 60")
    assert result.tidy().set_index("term")["estimate"].to_dict() == result.params.to_dict()
    assert result.glance().loc[0, ["nobs", "rsquared"]].tolist() == [result.nobs, result.rsquared]
    rows = result.augment()
    assert rows.index.equals(result.resid.index)
    np.testing.assert_allclose(rows["fitted"] + rows["resid"], rows["O3"])
