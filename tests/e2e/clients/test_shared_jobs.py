"""Every client runs jobs, and gets the same numbers."""

import threading

import numpy as np
import pytest
from drivers import Code
from loopwise.v1 import jobs_pb2 as pb
from loopwise.v1.spec_pb2 import Spec
from shared_loop import refusal


def spec(steps, seeds):
    def scalar(value):
        return {"rows": 1, "columns": 1, "values": [value]}

    return Spec(
        plants=[{"linear": {"a": scalar(0.9), "b": scalar(0.5)}}],
        disturbances=[{"gaussian": {}}],
        controllers=[{"controller": {"pid": {"kp": [0.5]}}}],
        comparators={"clairvoyant": False},
        steps=[steps],
        seeds=seeds,
    )


ENDLESS = spec(steps=200_000, seeds=20_000)


def test_results_and_a_long_trajectory_arrive_whole(connect, server, client):
    driver = connect(server.address)
    job = client.job(driver("submit", spec(steps=100_000, seeds=2)))
    assert driver("wait").state == pb.JOB_STATE_DONE
    results = driver("results")
    assert list(results.seeds) == [0, 1]
    assert list(results.values) == list(job.results()["mean_cost"])

    trajectory = driver("trajectory", pb.TrajectoryRequest(run=1))
    assert len(trajectory.u) == 100_000
    np.testing.assert_array_equal(trajectory.u, job.trajectory(1).u.ravel())


def test_a_job_outlives_its_client_a_timeout_and_a_restart(connect, start_server):
    server = start_server("--job_workers=1")
    first, second, third = (connect(server.address) for _ in range(3))
    job = pb.GetJobRequest(job=first("submit", ENDLESS))
    first.close()
    second("find", job)
    assert refusal(second, "wait", timeout=0.05).code == Code.DEADLINE_EXCEEDED

    def restart_and_cancel():
        server.restart()
        third("find", job)
        third("cancel")

    operator = threading.Timer(0.1, restart_and_cancel)
    operator.start()
    assert second("wait").state == pb.JOB_STATE_CANCELLED
    operator.join()


@pytest.mark.parametrize(
    ("verb", "message", "code"),
    [
        ("submit", spec(steps=0, seeds=1), Code.INVALID_ARGUMENT),
        ("find", pb.GetJobRequest(job="0123456789abcdef"), Code.NOT_FOUND),
    ],
    ids=["a bad spec", "an unknown job"],
)
def test_a_refusal_has_its_code(connect, server, verb, message, code):
    assert refusal(connect(server.address), verb, message).code == code
