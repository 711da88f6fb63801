"""What the lift chart draws. Any warning fails a test."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from figures import assert_legible, caption, drawn
from matplotlib import pyplot as plt
from numpy.testing import assert_allclose

import regformula as rf

mpl.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    x, z = random.uniform(-1, 1, (2, 600))
    years, n = random.uniform(0.1, 3, 600), random.integers(1, 5, 600)
    bad = np.where(random.random(600) < 1 / (1 + np.exp(-2 * x - z)), "yes", "no")
    claims, cost = random.poisson(years * np.exp(x + z)), random.gamma(4, np.exp(x + z))
    return pd.DataFrame({"x": x, "z": z, "years": years, "n": n, "bad": bad, "claims": claims, "cost": cost})


def groups(figure):
    """Return the observed and the predicted mean of each group."""
    ax = figure.axes[0]
    observed = [bar.get_height() for bar in ax.patches] or drawn(ax, "observed")[0].get_ydata()
    return np.array([observed, drawn(ax, "predicted")[0].get_ydata()])


def ticks(figure):
    return [label.get_text() for label in figure.axes[0].get_xticklabels()]


@pytest.mark.parametrize("fitter", [rf.glm, rf.mars])
@pytest.mark.parametrize(("response", "family"), [("bad", "binomial"), ("claims", "poisson"), ("cost", "tweedie")])
def test_groups_are_tenths_by_prediction_on_own_and_new_rows(data, tmp_path, fitter, response, family):
    old, new = data[:400], data[400:]
    fit = fitter(f"{response} ~ x + z", old, family=family)
    own, fresh = fit.plot("lift"), fit.plot("lift", new=new)
    for figure, rows in [(own, old), (fresh, new)]:
        both = pd.DataFrame({"y": rows["bad"] == "yes" if response == "bad" else rows[response]})
        both["fit"] = fit.predict(rows)
        assert_allclose(groups(figure), both.groupby(pd.qcut(both["fit"], 10), observed=True).mean().T)
    assert "the 400 rows that the model was fitted on" in caption(own) and "200 new rows." in caption(fresh)
    assert f"at {groups(fresh)[0, -1] / both['y'].mean():.2f} times the average" in caption(fresh)
    assert_legible(fresh)

    fit.save(tmp_path / "model.json")
    assert_allclose(groups(rf.load(tmp_path / "model.json").plot("lift", new=pl.from_pandas(new))), groups(fresh))


@pytest.mark.parametrize("fitter", [rf.glm, rf.mars])
def test_an_exposure_ranks_rates_and_weighs_the_groups(data, fitter):
    fit = fitter("claims ~ x + z + offset(log(years))", data, family="poisson")
    rows = data.assign(fit=fit.predict(), rate=fit.predict(data.assign(years=1))).sort_values("rate")
    tenth = (10 * (rows["years"].cumsum() - rows["years"] / 2) / rows["years"].sum()).astype(int)
    sums = rows[["claims", "fit", "years"]].groupby(tenth).sum()
    figure = fit.plot("lift")
    assert_allclose(groups(figure), [sums["claims"] / sums["years"], sums["fit"] / sums["years"]])
    assert figure.axes[0].get_ylabel() == "claims per unit of exposure" and "exposure (years)" in caption(figure)


def test_rows_of_one_rate_stay_together_whatever_their_exposure(data):
    figure = rf.poisson("claims ~ bad + offset(log(years))", data).plot("lift")
    sums = data.groupby("bad")[["claims", "years"]].sum()
    assert_allclose(groups(figure), [sums["claims"] / sums["years"]] * 2)
    assert ticks(figure)[0] == f"1\n{sums['years']['no'] / data['years'].sum():.0%}"


def test_a_frequency_table_has_the_lift_of_the_rows_that_it_counts(data):
    repeated = data.loc[data.index.repeat(data["n"])]
    table, rows = rf.logit("bad ~ x + z", data, weights="n"), rf.logit("bad ~ x + z", repeated)
    for figure, expected in [
        (table.plot("lift"), rows.plot("lift")),
        (table.plot("lift", new=data), rows.plot("lift", new=repeated)),
    ]:
        assert_allclose(groups(figure), groups(expected), rtol=1e-6)
        assert ticks(figure) == ticks(expected) and f"{len(repeated):,} " in caption(figure)


def test_trials_count_as_rows(data):
    data = data.assign(x=data["x"].round(1), yes=data["bad"] == "yes", no=data["bad"] == "no")
    table = data.groupby("x", as_index=False)[["yes", "no"]].sum()
    fit, expected = rf.logit("cbind(yes, no) ~ x", table), groups(rf.logit("bad ~ x", data).plot("lift"))
    assert_allclose(groups(fit.plot("lift")), expected, rtol=1e-6)
    assert_allclose(groups(fit.plot("lift", new=table)), expected, rtol=1e-6)


def test_the_units_of_precision_weights_do_not_matter(data):
    one, other = (rf.mars("cost ~ x + z", data, weights=weights).plot("lift") for weights in ("n", "n / 7"))
    assert_allclose(groups(one), groups(other))
    average = one.axes[0].lines[-1].get_ydata()[0]
    assert average == pytest.approx(np.average(data["cost"], weights=data["n"]))


def test_groups_rise_under_a_falling_link_and_a_logged_response_has_no_multiples(data):
    assert (np.diff(groups(rf.glm("cost ~ x", data, "gamma").plot("lift"))[1]) > 0).all()
    _, ax = plt.subplots()
    figure = rf.mars("log(cost) ~ x + z", data).plot("lift", ax)
    assert figure is ax.figure and groups(figure)[0].mean() == pytest.approx(np.log(data["cost"]).mean())
    assert not ax.child_axes and "times the average" not in ax.get_title()


def test_new_rows_that_cannot_be_used_are_counted(data):
    fit = rf.logit("bad ~ x", data)
    gappy = data.assign(x=data["x"].mask(data.index < 5), bad=data["bad"].mask(data.index.isin(range(3, 10))))
    figure = fit.plot("lift", new=gappy)
    assert "590 new rows, leaving out 10 " in caption(figure)
    assert_allclose(groups(figure), groups(fit.plot("lift", new=data[10:])))


def test_what_cannot_be_drawn_is_refused_and_leaves_no_figure(data):
    fit, counts = rf.logit("bad ~ x", data, weights="n"), rf.mars("claims ~ x", data, family="poisson")
    for call, message in [
        (lambda: fit.plot("lift", new=data.drop(columns="bad")), "no column 'bad'"),
        (lambda: fit.plot("lift", new=data.drop(columns="n")), "no column 'n'"),
        (lambda: fit.plot("lift", new=data.assign(bad="maybe")), "neither 'no' nor 'yes' on 600"),
        (lambda: fit.plot("lift", new=data.assign(x=np.nan)), "no new row has"),
        (lambda: fit.plot("lift", new=data[:0]), "no new row has"),
        (lambda: counts.plot("lift", new=data.assign(claims=-1)), "outside 0 to inf"),
        (lambda: fit.update(weights=data["n"]).plot("lift", new=data), "came as an array"),
        (lambda: fit.plot("qq", new=data), "lift chart alone"),
        (lambda: counts.plot(new=data), "lift chart alone"),
        (lambda: fit.plot("lfit"), "'lift', not 'lfit'"),
        (lambda: counts.plot("lfit"), "'lift', not 'lfit'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not plt.get_fignums()
