"""Statistics over seeds."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from loopwise.jobs.summary import Summarizer, median_interval, regret_slopes
from scipy.stats import binom

SETTING = {"plant": "p", "disturbance": "d", "reference": "r"}


def summarize(folder, runs, chunk):
    runs = runs.assign(**SETTING, steps=10, warmup=0, message="", run=range(len(runs)))
    with (folder / "spill").open("w+b") as spill:
        summarizer = Summarizer(["unused", "cost"], spill)
        for start in range(0, len(runs), chunk):
            summarizer.add(runs[start : start + chunk].assign(unused=np.nan))
        return summarizer.finish().set_index("controller")


@pytest.mark.parametrize("n", [6, 7, 20, 101, 5000])
def test_the_interval_is_the_narrowest_that_covers_95_percent(n):
    median, low, high = median_interval(np.arange(1.0, n + 1))
    assert (median, low + high) == ((n + 1) / 2, n + 1)
    assert binom.cdf(low - 1, n, 0.5) <= 0.025 < binom.cdf(low, n, 0.5)


@pytest.mark.parametrize("chunk", [7, 1000])
def test_statistics_match_pandas_however_the_runs_arrive(tmp_path, chunk):
    costs = np.random.default_rng(0).lognormal(size=100)
    runs = pd.DataFrame({"controller": ["b", "a"] * 50, "cost": costs, "status": "ok"})
    expected = runs.groupby("controller", sort=False)["cost"].agg(["median", "mean", "min", "max"])
    summary = summarize(tmp_path, runs, chunk)
    assert summary["first_run"].to_dict() == {"b": 0, "a": 1}
    np.testing.assert_allclose(summary[[f"cost_{name}" for name in expected]], expected)


def test_a_million_runs_are_summarized_in_the_memory_of_one_column(tmp_path):
    columns = list("abcd")
    chunk = pd.DataFrame(dict.fromkeys(columns, np.arange(10_000.0)))
    chunk = chunk.assign(
        **SETTING, controller="c", status="ok", message="", steps=1, warmup=0, run=0
    )
    with (tmp_path / "spill").open("w+b") as spill:
        summarizer = Summarizer(columns, spill)
        tracemalloc.start()
        try:
            for _ in range(100):
                summarizer.add(chunk)
            row = summarizer.finish().iloc[0]
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert (row["runs"], row["d_median"]) == (1_000_000, 4999.5)
    assert peak < 12e6


def test_a_diverged_run_counts_as_infinite(tmp_path):
    status = ["ok", "diverged", "ok"]
    runs = pd.DataFrame({"controller": "a", "cost": [1, np.inf, 2], "status": status})
    row = summarize(tmp_path, runs, 2).loc["a"]
    assert (row["runs"], row["diverged"]) == (3, 1)
    assert (row["cost_median"], row["cost_mean"], row["cost_high"]) == (2, np.inf, np.inf)


def test_a_slope_is_fitted_only_to_positive_regrets():
    steps = np.array([10, 100, 1000])
    regrets = {"regret_median": 3 * steps**0.5, "regret_linear_median": [1, -1, 2]}
    summary = pd.DataFrame({**SETTING, "controller": "a", "steps": steps, **regrets})
    slopes = regret_slopes(summary).iloc[0]
    assert slopes["regret"] == pytest.approx(0.5)
    assert np.isnan(slopes["regret_linear"])
