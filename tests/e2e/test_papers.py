"""What the two papers claim, through `loopwise bench`."""

import html
import re

import loopwise
import pandas as pd
import pytest
from benches import EXAMPLES, run
from loopwise.jobs import load_spec

DISTURBANCES = ["constant", "amplitude_modulation", "sinusoidal", "gaussian", "uniform"]
LQR = pd.Series([57.76, 17.58, 30.21, 5.25, 21.99], DISTURBANCES)
ALGORITHM_1 = pd.Series([8.04, 7.83, 15.21, 5.62, 10.09, 17.75], [*DISTURBANCES, "random_walk"])


def test_bench_paper_reproduces_both_papers(tmp_path):
    printed = run("bench", "paper", "--out", tmp_path).stdout
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert (runs["regret"] > 0).all()
    assert set(runs["controller"][runs["status"] != "ok"]) <= {"tracker_published"}

    table_2 = runs[runs["controller"].isin(["tracker", "lqr"])]
    assert len(table_2) == 2 * 6 * 20 and set(table_2["steps"]) == {10464}
    costs = runs.groupby(["controller", "disturbance"])["mean_cost"].median()
    assert costs["lqr"][LQR.index].tolist() == pytest.approx(LQR.tolist(), rel=0.02)
    assert (costs["tracker"][ALGORITHM_1.index] <= ALGORITHM_1).all()
    assert f"{costs['auto']['constant']:.2f}" in printed and "paper 57.76" in printed

    ellipsoid = runs[runs["spec"] == "ellipsoid"]
    assert (ellipsoid["cuts"] <= ellipsoid["cut_bound"]).all() and ellipsoid["cuts"].min() > 0
    summary = pd.read_csv(tmp_path / "summary.csv").query("spec == 'ellipsoid'")
    regrets = summary.pivot(
        index=["disturbance", "plant", "controller"], columns="steps", values="loss_regret_median"
    )
    growth = regrets[5000] / regrets[500]
    assert growth["shrinking_bound"].max() < 1.5 < growth["fixed_bound"].median()

    page = html.unescape((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert re.findall(r"<b>Table (\d)", page) == ["1", "2"]
    assert re.findall(r'<img alt="Figure (\d)', page) == list("12345678")
    assert all(f"paper {value:.2f}" in page for value in (*LQR, *ALGORITHM_1, 0.28))


def test_the_trackers_regret_grows_as_t_to_the_two_thirds_and_lqrs_does_not(client, tmp_path):
    spec = load_spec(EXAMPLES / "regret_slope.yaml", seeds=4)
    del spec.steps[-1]
    loopwise.bench(spec, tmp_path, server=client, quiet=True)
    slopes = pd.read_csv(tmp_path / "slopes.csv", index_col="controller")
    assert slopes.loc["tracker", ["regret_linear", "regret_linear_after_warmup"]].max() <= 0.72
    assert slopes.loc["lqr", "regret_linear_after_warmup"] > 0.72
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"{slopes.loc['tracker', 'regret_linear']:.2f}" in page.partition("Regret slopes")[2]
