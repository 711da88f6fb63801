"""A fit that exists is found, at its greatest maximum, and a smaller model needs only its least deviance."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import regformula as rf

THETAS = np.geomspace(1e-3, 1e6, 2000)


def least(function, low, high):
    """Return the minimum of a function of one number, from a fine grid and a search about its best point."""
    grid = np.linspace(low, high, 2001)
    best = int(np.argmin([function(value) for value in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, grid.size - 1)]
    found = optimize.minimize_scalar(function, bounds=bounds, options={"xatol": 1e-12})
    return min(found.fun, function(grid[best]))


def poisson_deviance(y, mean):
    return 2 * special.kl_div(y, mean).sum()


def profile_of_groups(data):
    """Return the log-likelihood of y ~ g at each of the thetas. Its means are those of the groups at any theta."""
    mean, thetas = data.groupby("g")["y"].transform("mean").to_numpy(), THETAS[:, None]
    return stats.nbinom.logpmf(data["y"].to_numpy(), thetas, thetas / (thetas + mean)).sum(axis=1)


@pytest.fixture
def lone_count():
    """The last count is fitted exactly, which at an infinite theta looks like underdispersion."""
    y = [0, 0, 1, 9, 0, 14, 2, 0, 7, 1, 0, 22, 3, 0, 11, 1000]
    return pd.DataFrame({"y": y, "g": ["a"] * 15 + ["b"]})


@pytest.mark.parametrize("link", ["log", "identity", "sqrt"])
def test_one_large_count_does_not_make_theta_infinite(link, lone_count):
    fit = rf.glm("y ~ g", lone_count, "negative_binomial", link=link)
    assert [fit.theta, fit.llf] == pytest.approx([0.414235909144, -45.461885958914], rel=1e-8)  # MASS::glm.nb
    if link == "log":
        np.testing.assert_allclose(fit.bse, [0.418598378494, 1.609443358852], rtol=1e-8)


@pytest.mark.parametrize("steady_rows", [2, 6, 12, 25, 50])
@pytest.mark.parametrize("steady_theta", [300, 1e9])
def test_theta_is_at_the_highest_of_two_peaks(steady_rows, steady_theta, lone_count):
    rng = np.random.default_rng(steady_rows)
    steady = rng.poisson(rng.gamma(steady_theta, 5000 / steady_theta, steady_rows))
    data = pd.concat([lone_count[:15], pd.DataFrame({"y": steady, "g": "b"})], ignore_index=True)
    fit = rf.glm("y ~ g", data, "negative_binomial")
    highest = max(profile_of_groups(data).max(), rf.poisson("y ~ g", data).llf)
    assert highest - 1e-7 <= fit.llf <= highest + 1e-3


def test_theta_does_not_depend_on_the_model_that_came_before(lone_count):
    data = pd.concat([lone_count, *[lone_count[15:]] * 11], ignore_index=True)
    small, large = (rf.glm(formula, data, "negative_binomial") for formula in ("y ~ 1", "y ~ g"))
    assert (small.theta < 1, large.theta) == (True, np.inf)
    assert large.llf > profile_of_groups(data).max()
    stepped = rf.step(small, scope="~ g")
    assert (stepped.theta, stepped.steps["criterion"].iloc[-1]) == (np.inf, pytest.approx(large.aic))
    assert large.update(data=lone_count).theta == pytest.approx(rf.glm("y ~ g", lone_count, "negative_binomial").theta)


def test_theta_is_the_same_for_weights_repeated_rows_and_partitions(lone_count):
    repeated = pd.concat([lone_count] * 1100, ignore_index=True)
    fits = [rf.glm("y ~ g", table, "negative_binomial") for table in (repeated, dd.from_pandas(repeated, 2))]
    fits.append(rf.glm("y ~ g", lone_count.assign(w=3), "negative_binomial", weights="w"))
    expected = rf.glm("y ~ g", lone_count, "negative_binomial").theta
    assert [fit.theta for fit in fits] == pytest.approx([expected] * 3, rel=1e-8)


def skewed_counts(seed):
    """Counts over several orders of magnitude, beside a column with a heavy tail and a level of zeros."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(0, 2.5, 50)
    data = pd.DataFrame({"x": size * rng.normal(1, 1, 50), "g": rng.choice(list("abc"), 50)})
    return data.assign(y=rng.poisson(50 * size * rng.gamma(2, 0.5, 50)) * (data["g"] != "a"))


@pytest.mark.parametrize("seed", [*range(8), 107])
@pytest.mark.parametrize("terms", ["x", "x + g"])
def test_skewed_counts_have_a_negative_binomial_fit(seed, terms):
    data = skewed_counts(seed)
    fit = rf.glm(f"y ~ {terms}", data, "negative_binomial")
    y, mean, theta = data["y"].to_numpy(), fit.fittedvalues.to_numpy(), fit.theta
    terms = fit.design_matrix().to_numpy() * ((y - mean) / (1 + mean / theta))[:, None]
    assert (np.abs(terms.sum(axis=0)) <= 1e-7 * np.abs(terms).sum(axis=0)).all()
    below, here, above = (stats.nbinom.logpmf(y, t, t / (t + mean)).sum() for t in theta * np.array([0.999, 1, 1.001]))
    assert below < here > above
    assert fit.llf == pytest.approx(here)


LIMITED = [
    ("poisson", "identity"),
    ("poisson", "sqrt"),
    ("negative_binomial", "identity"),
    ("gamma", "identity"),
    ("gamma", "inverse"),
    ("binomial", "log"),
    ("binomial", "identity"),
]


def mild(family, rows=120):
    """A response whose means stay well inside their range under any link."""
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 10, (2, rows))
    responses = {"binomial": rng.random(rows) < 0.35 + x / 50, "gamma": rng.gamma(6, (4 + x) / 6)}
    counts = rng.poisson((4 + x) * rng.gamma(8, 1 / 8, rows))
    return pd.DataFrame({"x": x, "z": z, "y": responses.get(family, counts).astype(float)})


@pytest.mark.parametrize(("family", "link"), LIMITED)
@pytest.mark.parametrize("multiple", [-3, 40])
def test_an_offset_that_a_column_spans_only_moves_its_coefficient(family, link, multiple):
    data = mild(family)
    plain = rf.glm("y ~ x", data, family, link=link)
    moved = rf.glm("y ~ x + offset(k * x)", data, family, link=link, env={"k": multiple})
    np.testing.assert_allclose([moved.params + np.array([0, multiple]), moved.bse], [plain.params, plain.bse], 1e-6)
    assert moved.null_deviance > plain.null_deviance
    assert rf.drop1(moved)["resid_deviance"]["x"] == pytest.approx(moved.null_deviance)


@pytest.mark.parametrize("partitions", [0, 2])
def test_a_start_is_found_where_no_regression_gives_one(partitions):
    data = mild("poisson", 17_000 if partitions else 120).assign(y=lambda data: data["y"] + 1)
    data["o"] = -30 * (data["z"] > 9)
    table = dd.from_pandas(data, partitions) if partitions else data
    fit = rf.glm("y ~ 0 + I(x + 5) + offset(o)", table, "poisson", link="identity")
    y, x, offset = data["y"].to_numpy(), data["x"].to_numpy() + 5, data["o"].to_numpy()
    assert fit.deviance == pytest.approx(least(lambda b: poisson_deviance(y, b * x + offset), 0, 10), rel=1e-10)


def test_a_model_with_no_possible_means_is_refused_and_its_test_is_certain(tmp_path):
    data = mild("binomial")
    with pytest.raises(rf.DataError, match="has no coefficients that keep every mean"):
        rf.glm("y ~ z + offset(x)", data, "binomial", link="identity")
    fit = rf.glm("y ~ z + x + offset(x)", data, "binomial", link="identity")
    assert rf.drop1(fit).loc["x", ["deviance", "p_value"]].tolist() == [np.inf, 0]
    assert (fit.null_deviance, "x" in rf.step(fit).terms) == (np.inf, True)
    fit.save(tmp_path / "model.json")
    assert str(rf.load(tmp_path / "model.json")) == str(fit)


@pytest.fixture
def rising():
    """The best line in x alone would pass beneath zero at x = 0, but with z every mean is positive."""
    x, y = [0, *[2, 3, 4, 5] * 20], [0, *[1, 6, 11, 16, 14, 19, 24, 29] * 10]
    return pd.DataFrame({"x": x, "z": [1, *[0, 0, 0, 0, 1, 1, 1, 1] * 10], "y": y})


def through_the_origin(data):
    return poisson_deviance(data["y"], data["x"] * data["y"].sum() / data["x"].sum())


def test_a_maximum_on_the_edge_is_refused_and_still_gives_its_deviance(rising):
    with pytest.raises(rf.DataError, match="has no maximum within the family's range"):
        rf.glm("y ~ x", rising, "poisson", link="identity")
    added = rf.add1(rf.glm("y ~ 1", rising, "poisson", link="identity"), "~ x")
    assert added["resid_deviance"]["x"] == pytest.approx(through_the_origin(rising), rel=1e-8)


@pytest.mark.parametrize("repeats", [1, 210])
def test_a_smaller_model_on_the_edge_is_tested_by_its_least_deviance(repeats, rising):
    data = pd.concat([rising] * repeats, ignore_index=True)
    fit = rf.glm("y ~ x + z", dd.from_pandas(data, 2) if repeats > 1 else data, "poisson", link="identity")
    assert rf.drop1(fit)["resid_deviance"]["z"] == pytest.approx(through_the_origin(data), rel=1e-8)
    assert rf.anova(fit)["deviance"]["z"] == pytest.approx(through_the_origin(data) - fit.deviance, rel=1e-8)


def test_a_smaller_model_whose_mean_can_only_be_zero_is_tested(rising):
    fit = rf.glm("y ~ 0 + x + I(z + 1)", rising, "poisson", link="identity")
    assert rf.drop1(fit)["resid_deviance"].iloc[2] == pytest.approx(through_the_origin(rising), rel=1e-8)


def test_a_null_model_on_the_edge_does_not_refuse_the_fit():
    data = mild("poisson").assign(o=lambda data: 3 * data["x"])
    data.loc[data["x"].nsmallest(12).index, "y"] = 0
    fit = rf.glm("y ~ x + offset(o)", data, "poisson", link="identity")
    assert fit.null_deviance == pytest.approx(poisson_deviance(data["y"], data["o"] - data["o"].min()), rel=1e-8)


@pytest.mark.parametrize(("family", "link"), LIMITED)
def test_a_profile_limit_is_where_the_least_deviance_over_possible_means_reaches_its_level(family, link):
    data = mild(family, 12)
    data = data.assign(y=[0, 1, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1]) if family == "binomial" else data
    fit = rf.glm("y ~ x", data, family, link=link)
    y, x, alpha = data["y"].to_numpy(), data["x"].to_numpy(), 1e-4
    theta = fit.theta if fit.theta < np.inf else 1e9
    means = {"identity": np.asarray, "sqrt": np.square, "inverse": np.reciprocal, "log": np.exp}[link]

    def deviance(eta):
        mean = means(eta)
        if family == "binomial":
            return 2 * (special.kl_div(y, mean) + special.kl_div(1 - y, 1 - mean)).sum()
        if family == "gamma":
            return 2 * (y / mean - 1 - np.log(y / mean)).sum()
        return 2 * (special.rel_entr(y, mean) - (y + theta) * np.log1p((y - mean) / (mean + theta))).sum()

    critical = (fit.conf_int(alpha).loc["x"].iloc[1] - fit.params["x"]) / fit.bse["x"]
    for limit in fit.conf_int(alpha, method="profile").loc["x"]:
        lowest, highest = -(limit * x).min() + 1e-12, -(limit * x).max() - 1e-12  # intercepts with an eta of zero
        bounds = {"log": (highest - 5, highest), "inverse": (lowest, lowest + 1)}.get(link, (lowest, lowest + 30))
        if (family, link) == ("binomial", "identity"):
            bounds = lowest, highest + 1
        held = least(lambda intercept, slope=limit: deviance(intercept + slope * x), *bounds)
        assert (held - fit.deviance) / fit.scale == pytest.approx(critical**2, rel=1e-5)


SEVERAL_MAXIMA = {
    ("gaussian", "log"): (38, np.exp),
    ("gaussian", "inverse"): (6, np.reciprocal),
    ("gamma", "identity"): (32, np.asarray),
}


@pytest.mark.parametrize(("family", "link"), SEVERAL_MAXIMA)
def test_the_highest_of_several_maxima_is_found(family, link):
    seed, means = SEVERAL_MAXIMA[family, link]
    rng = np.random.default_rng(seed)
    x, y = rng.standard_t(2, 15), rng.lognormal(0, 1.5, 15)
    fit = rf.glm("y ~ x", {"x": x, "y": y}, family, link=link)

    def deviance(coefficients):
        mean = means(coefficients[0] + coefficients[1] * x)
        if family == "gaussian":
            return np.square(y - mean).sum()
        return 2 * (y / mean - 1 - np.log(y / mean)).sum() if mean.min() > 0 else 1e9

    with np.errstate(all="ignore"):
        minima = [optimize.minimize(deviance, start, method="Nelder-Mead").fun for start in rng.normal(0, 3, (60, 2))]
    assert deviance(fit.params.to_numpy()) == pytest.approx(fit.deviance)
    assert fit.deviance <= min(minima) + 1e-9


def test_a_cauchit_fit_may_give_up_on_its_outliers():
    x = np.append(np.linspace(-1, 1, 20), [-5, 5])
    y = np.append(x[:20] > 0, [True, False])
    y[[8, 11]] = y[[11, 8]]
    fit = rf.glm("y ~ 0 + x", {"x": x, "y": y}, "binomial", link="cauchit")
    signed = np.where(y, x, -x)
    assert fit.deviance == pytest.approx(least(lambda slope: -2 * stats.cauchy.logcdf(slope * signed).sum(), -20, 20))


@pytest.mark.parametrize(("link", "far"), [("logit", 3000), ("probit", 80), ("cloglog", 30)])
def test_a_row_that_is_all_but_impossible_counts_in_full(link, far):
    y, offset, weights = np.array([0, 1, 0]), np.array([0, 0, far]), np.array([2000, 2000, 1])
    fit = rf.glm("y ~ offset(o)", {"y": y, "o": offset}, "binomial", link=link, weights=weights)
    latent = {"logit": stats.logistic, "probit": stats.norm, "cloglog": stats.gumbel_l}[link]

    def deviance(intercept):
        return -2 * weights @ np.where(y, latent.logcdf(intercept + offset), latent.logsf(intercept + offset))

    assert fit.deviance == pytest.approx(least(deviance, -30, 5), rel=1e-10)


def test_a_huge_pearson_dispersion_does_not_end_the_iteration():
    data = mild("poisson").assign(y=lambda data: data["y"] + 0.5, o=lambda data: 3 * data["x"])
    fit = rf.glm("y ~ x + offset(o)", data, "quasipoisson")
    shares = np.exp(data["o"]) / np.exp(data["o"]).sum()
    expected = poisson_deviance(data["y"], data["y"].sum() * shares)
    assert [fit.null_deviance, rf.drop1(fit)["resid_deviance"]["x"]] == pytest.approx([expected] * 2, rel=1e-10)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@pytest.mark.parametrize("least", [1e-1, 1e-2, 1e-3, 1e-4])
def test_separation_by_a_narrow_gap_is_found_however_the_steps_fall(link, least):
    x = np.append(np.zeros(30), np.geomspace(least, 4e4, 300))
    fit = rf.glm("y ~ x", {"x": x, "y": x == 0}, "binomial", link=link)
    assert fit.params.tolist() == [np.inf, -np.inf]
