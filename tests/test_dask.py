"""A Dask frame gives the answers of the same rows in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, Event, LocalCluster, get_worker

import regformula as rf


@pytest.fixture
def data(synthetic):
    """Sorted, so that partitions lack levels."""
    ordered = synthetic.sort_values(["a", "cyl"]).reset_index(drop=True)
    return ordered.assign(site=[f"s{row // 12}" for row in ordered.index], band=pd.cut(ordered["x"], 3))


def partitioned(data):
    """The second partition is empty, and the last is one row."""
    cuts = [(0, 20), (20, 20), (20, 60), (60, 95), (95, 96)]
    return dd.from_map(lambda cut: data.iloc[slice(*cut)], cuts, meta=data.iloc[:0])


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * a + flag + xna + ana + twice", {}),
        ("y ~ factor(cyl) + site + band", {"weights": "w", "subset": "z < 3"}),
        ("log(y) ~ poly(scale(x), 3) + center(z) + cut(u, 3) + offset(u)", {"cov_type": "HC3"}),
        ("y ~ interaction(a, b) + I((x - mean(x))/sd(x)) + ns(z, knots = c(0, 1))", {"cluster": "k + site"}),
        ("y ~ relevel(factor(a), 'mid') + ordered(cyl) + cube(x)", {"env": {"cube": lambda x: x**3}}),
    ],
)
def test_fit_and_lazy_rows_equal_those_in_memory(formula, options, data):
    frame = partitioned(data)
    fit, expected = rf.ols(formula, frame, **options), rf.ols(formula, data, **options)
    assert str(fit) == str(expected)
    pd.testing.assert_frame_equal(fit.tidy(), expected.tidy(), rtol=1e-9)
    pd.testing.assert_series_equal(fit.resid.compute(), expected.resid, atol=1e-9)
    pd.testing.assert_series_equal(fit.rows.compute(), expected.rows)
    lazy = fit.predict(frame, interval="prediction")
    assert isinstance(lazy, dd.DataFrame)
    pd.testing.assert_frame_equal(lazy.compute(), expected.predict(data, interval="prediction"), rtol=1e-9)


def test_numeric_categories_that_no_partition_has_in_full_keep_their_order(data):
    data = data.sort_values("cyl").reset_index(drop=True)
    frame, formula = dd.from_pandas(data, 6).astype({"cyl": "category"}), "y ~ cyl + as.numeric(cyl):x + ordered(cyl):z"
    assert str(rf.ols(formula, frame)) == str(rf.ols(formula, data.astype({"cyl": "category"})))


def analyses(table):
    full = rf.ols("y ~ a * x + z + xna", table)
    small = rf.ols("y ~ a + x", table, subset=full.rows)
    best = rf.step(small, scope="~ (. + u + b)^2")
    return [rf.anova(full, type=2), rf.anova(full, type=3), rf.anova(small, full), best.steps, best.summary()]


def test_anova_and_step_equal_those_in_memory(data):
    for table, expected in zip(analyses(partitioned(data)), analyses(data), strict=True):
        pd.testing.assert_frame_equal(table.to_frame(), expected.to_frame(), rtol=1e-8)


def test_parquet_is_read(data, tmp_path):
    dd.from_pandas(data.drop(columns="band"), 4).to_parquet(tmp_path)
    assert str(rf.ols("y ~ a + scale(x)", dd.read_parquet(tmp_path))) == str(rf.ols("y ~ a + scale(x)", data))


@pytest.mark.parametrize(
    ("attempt", "way_out"),
    [
        (lambda frame: rf.ols("y ~ bs(x, df = 5)", frame), r"knots = c\(3, 6\)"),
        (lambda frame: rf.ols("y ~ I(x - median(x))", frame), r"\.compute\(\)"),
        (lambda frame: rf.ols("y ~ f(x)", frame, env={"f": np.cumsum}), "depends on the other rows"),
        (lambda frame: rf.ols("y ~ x", frame).influence(), r"data\.compute\(\)"),
        (lambda frame: rf.ols("y ~ x", frame, weights=np.ones(96)), "column's name"),
        (lambda frame: rf.ols("y ~ x", frame, weights=frame.w[frame.z > 0]), "38 values, but the data have 96"),
        (lambda frame: rf.ols("y ~ x", frame[frame.z > 0], weights=frame.w), "96 values, but the data have 38"),
        (lambda frame: rf.ols("y ~ x", frame, weights=dd.from_pandas(pd.Series(1, range(1, 97)), 2)), "index differs"),
        (lambda frame: rf.ols("y ~ x", frame, subset="a != 'midd'"), "Did you mean 'mid'"),
        (lambda frame: rf.ols("y ~ xx", frame), "Did you mean 'x'"),
        (lambda frame: rf.ols("y ~ log(z)", frame), "undefined on 58 rows"),
    ],
)
def test_what_cannot_be_exact_is_refused_with_the_way_out(attempt, way_out, data):
    with pytest.raises(ValueError, match=way_out):
        attempt(partitioned(data))


def test_a_level_that_one_partition_lacks_is_no_misspelling(data):
    data = data.assign(a=data["a"].map({"hi": "female", "lo": "male", "mid": "other"}))
    assert rf.ols("y ~ x", partitioned(data), subset="a == 'male'").nobs == (data["a"] == "male").sum()


def test_a_zone_is_learnt_from_partitions(data):
    data = data.assign(t=pd.date_range("2020-01-01", periods=96, tz="Asia/Tokyo"))
    fit, expected = (rf.ols("y ~ as.Date(t)", table, subset="t >= '2020-02-01'") for table in (partitioned(data), data))
    assert fit.nobs == 65
    np.testing.assert_allclose(fit.predict(data), expected.predict(data))


def test_a_cluster_survives_losing_a_worker_mid_fit(data):
    formula, options = "y ~ scale(x) + a + factor(cyl)", {"cov_type": "HC1"}
    expected = str(rf.ols(formula, data, **options))
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=False, host="127.0.0.1", protocol="tcp://",
                     dashboard_address=None, silence_logs=50) as cluster,
        Client(cluster) as client,
    ):  # fmt: skip
        frame = dd.from_pandas(data.drop(columns="band"), 8)
        assert str(rf.ols(formula, frame, **options)) == expected

        def close_the_worker_once(partition):
            if not (closed := Event("closed")).is_set() and partition.index[0] == 48:
                closed.set()
                worker = get_worker()
                worker.loop.add_callback(worker.close, executor_wait=False)
            return partition

        assert str(rf.ols(formula, frame.map_partitions(close_the_worker_once, meta=frame), **options)) == expected
        assert len(client.nthreads()) == 1
