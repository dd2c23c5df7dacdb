"""Jobs from Python and from the command."""

import re
import signal
import subprocess
import threading

import loopwise
import numpy as np
import pandas as pd
import pytest
from benches import COMMAND, ENDLESS, EXAMPLES, SMALL, run, save
from loopwise.cli.main import main
from rig import eventually


def test_results_are_a_row_per_run_that_its_trajectory_bears_out(client):
    job = client.submit(SMALL)
    runs = job.results()
    assert (job.state, job.finished, len(runs)) == ("done", 60, 60)
    assert runs["controller"][:3].tolist() == ["auto", "tracker", "lqr"]
    assert (runs["status"] == "ok").all() and (runs["regret"] > 0).all()
    steps = job.trajectory(31)
    costs = 20 * (steps.error**2).sum(axis=1) + (steps.u**2).sum(axis=1)
    assert runs["total_cost"][31] == pytest.approx(costs.sum())
    assert runs["mean_cost"][31] == pytest.approx(costs[100:].mean())
    np.testing.assert_array_equal(job.trajectory(30).w, steps.w)
    window = job.trajectory(31, 390).to_frame()
    assert window["step"].tolist() == list(range(390, 400))
    np.testing.assert_array_equal(window["u[1]"], steps.u[390:, 1])


def test_numbers_are_the_same_on_one_worker_on_two_and_alone():
    frames = []
    for workers in (1, 2):
        with loopwise.connect(server_flags=[f"--job_workers={workers}"]) as client:
            frames.append(client.submit(SMALL).results())
            alone = client.submit(SMALL | {"seeds": [7]}).results()
            share = client.submit(SMALL, runs=range(13, 14)).results()
    pd.testing.assert_frame_equal(*frames, check_exact=True)
    for part, rows in ((alone, frames[0]["seed"] == 7), (share, frames[0]["run"] == 13)):
        expected = frames[0][rows].reset_index(drop=True).drop(columns="run")
        pd.testing.assert_frame_equal(part.drop(columns="run"), expected, check_exact=True)


@pytest.mark.parametrize("number", [3, 4, 5])
def test_a_run_redone_through_a_live_session_takes_the_same_actions(client, number):
    job = client.submit(SMALL)
    steps = job.trajectory(number)
    with job.open_session(number) as session:
        actions = [session.step(y, r) for y, r in zip(steps.y, steps.r, strict=True)]
    np.testing.assert_array_equal(actions, steps.u)


def test_a_submission_or_a_deletion_counts_once_when_its_reply_is_lost(start_server, proxy):
    link = proxy(start_server().address)
    with loopwise.connect(link.address, timeout=30) as client:
        assert client.jobs() == []
        lost = link.lose_reply()
        job = client.submit(SMALL, request_id="first")
        assert lost.is_set()
        assert client.submit(SMALL, request_id="first").id == job.id
        assert [each.id for each in client.jobs()] == [job.id]
        lost = link.lose_reply()
        job.delete()
        assert lost.is_set() and client.jobs() == []


def test_a_bad_spec_is_refused_at_submission(client):
    with pytest.raises(loopwise.InvalidArgument, match=r"plants\[0\]"):
        client.submit(SMALL | {"plants": [{"A": [[1, 2]], "B": 1}]})


def test_cancelling_keeps_the_finished_runs_and_deleting_does_not():
    with loopwise.connect() as client:
        job = client.submit(ENDLESS)
        with pytest.raises(loopwise.Timeout, match="goes on"):
            job.wait(timeout=0.05)
        eventually(lambda: job.refresh().finished)
        assert job.cancel().state == "cancelled"
        assert 0 < len(job.results()) == job.refresh().finished < job.runs
        job.delete()
        with pytest.raises(loopwise.NotFound):
            client.job(job.id)


def test_waiting_outlasts_a_killed_server(start_server):
    spec = ENDLESS | {"disturbances": "gaussian", "steps": 10_000, "seeds": 400}
    server = start_server("--job_workers=1")
    with loopwise.connect(server.address, timeout=0.2) as client:
        job = client.submit(spec)
        server.kill()
        comeback = threading.Timer(0.6, server.start)
        comeback.start()
        runs = job.results()
        comeback.join()
        pd.testing.assert_frame_equal(runs, client.submit(spec).results(), check_exact=True)


def test_ctrl_c_leaves_the_job_running_and_says_how_to_find_it(start_server, tmp_path):
    server = start_server("--job_workers=1")
    command = ["env", "--default-signal=INT", *COMMAND]  # a shell's background job ignores it
    command += ["bench", save(tmp_path, ENDLESS), "--out", tmp_path / "out"]
    command += ["--server", server.address]
    with (
        loopwise.connect(server.address, timeout=30) as client,
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
    ):
        try:
            eventually(lambda: list(tmp_path.glob("out/.partial-*/runs.csv")))
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()
        found = re.search(r"loopwise jobs follow (\S+) --server", process.stderr.read())
        assert client.job(found[1]).state == "running"
    assert list((tmp_path / "out").iterdir()) == []


def test_the_command_submits_disconnects_and_collects_later(start_server, tmp_path, capsys):
    address = start_server().address

    def jobs(*arguments, status=0):
        assert main(["jobs", *map(str, arguments), "--server", address]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    spec = save(tmp_path, SMALL | {"disturbances": "gaussian"})
    assert jobs("check", spec) == "small: 30 runs, 12,000 steps\n"
    job = jobs("submit", spec, "--seeds", 2).strip()
    assert re.search(r"done(.|\n)*mean cost(.|\n)*tracker", jobs("follow", job))
    assert re.search(f"{job} +small +done", jobs("list"))
    assert "done" in jobs("cancel", job)
    jobs("export", job, "--out", tmp_path)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 6
    jobs("export", job, "--out", tmp_path, "--run", 4)
    assert len(pd.read_csv(tmp_path / "run-4.csv")) == 400
    jobs("plot", job, "--out", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    jobs("delete", job)
    assert job in jobs("show", job, status=1)


def test_the_command_refuses_in_one_line(tmp_path):
    spec = save(tmp_path, SMALL | {"seed": 3})
    error = run("bench", spec, "--out", tmp_path, status=1).stderr
    assert error == f"loopwise: {spec}: seed: unknown key; did you mean seeds?\n"
    assert "--server" in run("jobs", "submit", spec, status=1).stderr


@pytest.mark.parametrize("name", ["catalogue.yaml", "no_gain.yaml", "oven/oven.yaml"])
def test_the_examples_run(client, name):
    statuses = set(client.submit(EXAMPLES / name, seeds=1).results()["status"])
    assert "ok" in statuses and "failed" not in statuses


def test_auto_does_not_let_go_of_a_drifting_plant_that_it_holds(client):
    spec = {"plants": "quadrotor", "disturbances": "sinusoidal", "controllers": ["auto", "lqr"]}
    runs = client.submit(spec | {"R": 1, "steps": 2000, "warmup": 1500, "seeds": 12}).results()
    costs = runs.pivot(index="seed", columns="controller", values="mean_cost")
    assert (costs["auto"] < costs["lqr"]).sum() >= 10
