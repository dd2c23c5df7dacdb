"""What the server promises of jobs: their numbers, their durability and their footprint."""

import os
import resource
import time

import grpc
import loopwise
import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.optimize
from loopwise.v1 import jobs_pb2, sessions_pb2
from rig import METRICS, eventually

MIXED = {
    "plants": ["paper", {"random": 3, "sensor_noise": 0.001, "u_min": -20, "u_max": 20}],
    "disturbances": ["gaussian", "sign_flipping"],
    "references": [{"square": {"period": 200}}],
    "controllers": ["auto", "tracker", "lqr", "ellipsoid", {"pid": {"kp": 3}}],
    "Q": 5,
    "R": 0.1,
    "cost_changes": [{"step": 600, "Q": 1, "R": 0.5}],
    "steps": 700,
    "seeds": 5,
}


def simple(**changes):
    spec = {"plants": ["paper"], "disturbances": ["gaussian"], "steps": 1000}
    return spec | {"controllers": [{"pid": {"kp": 0.8}}]} | changes


ENDLESS = simple(controllers=["auto"], steps=3_000_000, seeds=1000)


def call(channel, method, request, response):
    return channel.unary_unary(
        f"/loopwise.v1.{method}", type(request).SerializeToString, response.FromString
    )(request, timeout=60)


def workers_of(server):
    threads = psutil.Process(server.process.pid).threads()
    return [t for t in threads if os.sched_getscheduler(t.id) == os.SCHED_IDLE]


def busy_seconds(server):
    return sum(thread.user_time + thread.system_time for thread in workers_of(server))


def test_results_do_not_depend_on_workers_shares_or_company(start_server, client):
    whole = client.submit(MIXED).results()
    assert set(whole.status) == {"ok", "diverged"}
    assert (whole.regret >= 0).all()
    with start_server("--job_workers=1").connect() as other:
        pd.testing.assert_frame_equal(other.submit(MIXED).results(), whole, check_exact=True)
    shares = [
        client.submit(MIXED, runs=runs) for runs in (range(37), range(37, 38), range(38, 100))
    ]
    joined = pd.concat([share.results() for share in shares], ignore_index=True)
    pd.testing.assert_frame_equal(joined, whole, check_exact=True)
    alone = client.submit(MIXED | {"seeds": [3], "controllers": ["tracker"]}).results()
    among = whole[(whole.seed == 3) & (whole.controller == "tracker")]
    assert list(alone.regret) == list(among.regret)


def test_a_live_session_redoes_a_run_with_the_same_numbers(server, client):
    job = client.submit(MIXED | {"disturbances": ["gaussian"], "seeds": 2})
    results = job.results()
    draws = []
    with grpc.insecure_channel(server.address) as channel:
        for run in range(15, 19):
            steps = job.trajectory(run)
            draws.append(np.hstack([steps.w, steps.noise]))
            assert np.cumsum(steps.cost)[-1] == results.total_cost[run]
            request = sessions_pb2.OpenRequest(config=steps.config)
            opened = call(channel, "SessionService/Open", request, sessions_pb2.OpenResponse)
            session, (change,) = client.attach(opened.session.id), steps.cost_changes
            for k, (y, r, u) in enumerate(zip(steps.y, steps.r, steps.u, strict=True)):
                if k == change.step:
                    update = sessions_pb2.UpdateRequest(session=session.id, cost=change.cost)
                    call(channel, "SessionService/Update", update, sessions_pb2.UpdateResponse)
                assert list(session.step(y, r)) == list(u)
    assert all(np.array_equal(draw, draws[0]) for draw in draws)


@pytest.mark.parametrize("shape", ["quadratic", "l1"])
def test_the_clairvoyant_bound_brackets_scipys_optimum_under_limits(client, shape):
    a, b, steps = np.array([[0.9, 0.3], [0, 0.8]]), np.array([[0], [1.0]]), 60
    plant = {"A": a, "B": b, "C": [[1, 0]], "delay": 2, "u_min": -0.05, "u_max": 0.1}
    spec = simple(plants=[plant], references=[{"square": {"period": 30}}], steps=steps)
    job = client.submit(spec | {"cost": {"shape": shape}})
    row, run = job.results().iloc[0], job.trajectory(0)

    def errors(u):
        x, result = np.zeros(2), []
        for k in range(steps):
            result.append(x[0] - run.r[k, 0])
            x = a @ x + b[:, 0] * (u[k - 2] if k >= 2 else 0) + run.w[k]
        return np.array(result)

    free, eye = errors(np.zeros(steps)), np.eye(steps)
    gains = np.column_stack([errors(unit) - free for unit in eye])
    if shape == "quadratic":
        optimum = 2 * scipy.optimize.lsq_linear(gains, -free, (-0.05, 0.1), method="bvls").cost
    else:
        optimum = scipy.optimize.linprog(
            np.repeat([0, 1], steps),
            np.block([[gains, -eye], [-gains, -eye]]),
            np.concatenate([-free, free]),
            bounds=[(-0.05, 0.1)] * steps + [(0, None)] * steps,
        ).fun
    assert -1e-7 <= optimum - row.clairvoyant_cost <= row.clairvoyant_gap + 1e-7
    assert row.clairvoyant_gap <= 1e-3 * optimum


def test_a_controller_that_is_optimal_has_no_regret(client):
    plant = {"random": {"states": 3, "spectral_radius": 1.1}, "x0": 1}
    spec = {"plants": [plant], "controllers": ["lqr"], "R": 1, "steps": 200, "seeds": 20}
    results = client.submit(spec | {"comparators": ["linear", "lqr"]}).results()
    for column in ("regret", "regret_linear", "regret_lqr", "loss_regret"):
        assert results[column].between(0, 1e-9).all(), column


def test_a_long_trajectory_arrives_whole_through_default_limits(server, client):
    job = client.submit(simple(steps=100_000))
    with grpc.insecure_channel(server.address) as channel:
        fetch = channel.unary_stream(
            "/loopwise.v1.JobService/Trajectory",
            jobs_pb2.TrajectoryRequest.SerializeToString,
            jobs_pb2.TrajectoryResponse.FromString,
        )
        chunks = list(fetch(jobs_pb2.TrajectoryRequest(job=job.id), timeout=120))
        for _ in range(70):  # more than may be open at once
            abandoned = fetch(jobs_pb2.TrajectoryRequest(job=job.id, stop=20_000), timeout=120)
            next(abandoned)
            abandoned.cancel()
    cost = np.concatenate([chunk.cost for chunk in chunks])
    assert len(cost) == 100_000
    assert np.cumsum(cost)[-1] == job.results().total_cost[0]
    np.testing.assert_array_equal(job.trajectory(0, 777, 900).cost, cost[777:900])
    with pytest.raises(loopwise.InvalidArgument, match="run: it is 1"):
        job.trajectory(1)


def test_a_killed_server_goes_on_without_redoing_finished_runs(start_server, client):
    spec, server = simple(steps=5000, seeds=2000), start_server(METRICS, "--job_workers=1")
    with server.connect() as ours:
        job = ours.submit(spec, request_id="once")
        eventually(lambda: job.refresh().finished > 0)
        server.restart()
        assert ours.submit(spec, request_id="once").id == job.id
        before = job.finished
        results = job.results()
        assert server.metric("loopwise_job_runs_total") <= job.runs - before
    pd.testing.assert_frame_equal(results, client.submit(spec).results(), check_exact=True)


def test_jobs_share_the_workers(start_server):
    with start_server("--job_workers=1").connect() as ours:
        many = simple() | {"controllers": ["auto"], "steps": 2000, "seeds": 1_000_000}
        first, second = ours.submit(many), ours.submit(many)
        eventually(lambda: first.refresh().finished > 0 and second.refresh().finished > 0)
        assert ours.submit(simple()).wait(60).state == "done"
        assert [first.refresh().state, second.refresh().state] == ["running"] * 2


def test_workers_yield_to_sessions_and_stop_promptly_within_a_run(start_server):
    server = start_server()
    with server.connect() as ours:
        assert workers_of(server) == []
        first, second = ours.submit(ENDLESS), ours.submit(simple())
        eventually(lambda: busy_seconds(server) > 0)
        eventually(lambda: len(workers_of(server)) == len(os.sched_getaffinity(0)))
        assert first.cancel().state == "cancelled"
        assert second.wait(120).state == "done"
        assert second.cancel().state == "done"

        def asleep():
            before = busy_seconds(server)
            time.sleep(0.2)
            return busy_seconds(server) == before

        eventually(asleep)
        third = ours.submit(ENDLESS)
        eventually(lambda: third.refresh().state == "running")
        assert server.stop() == 0
        server.start()
        assert [job.state for job in ours.jobs()[:2]] == ["cancelled", "done"]
        eventually(lambda: third.refresh().state == "running")
        third.delete()
        with pytest.raises(loopwise.NotFound):
            third.refresh()


def test_a_failing_disk_fails_the_job_and_nothing_else(start_server):
    server = start_server()

    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with server.connect() as ours:
        earlier = ours.submit(simple()).wait()
        limit_files(100_000)
        job = ours.submit(simple(steps=100, seeds=5000))
        with pytest.raises(loopwise.Error, match="its results cannot be saved"):
            job.wait(120)
        with pytest.raises(loopwise.Error, match="the job cannot be saved"):
            ours.submit(simple())
        assert len(earlier.results()) == 1
        assert ours.open(1, 1, controller=loopwise.Pid(kp=2)).step(0, 1) == 2
        server.restart()
        assert list(job.refresh().results().seed) == list(range(5000))


@pytest.mark.footprint
def test_a_job_of_100000_runs_keeps_the_server_under_300_mb(start_server):
    server = start_server()
    with server.connect() as ours:
        results = ours.submit(simple(steps=100, seeds=100_000)).results()
    assert list(results.seed) == list(range(100_000))
    with open(f"/proc/{server.process.pid}/status") as status:
        peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak_kb < 300_000
