"""A fleet's step from NumPy: trackers beside the service peer, and `auto` beside a job."""

import queue
import sys
import time

import grpc
import loopwise
import numpy as np
import peer_service
from harness import Programs, compare, duration, next_line, run_chosen, table, timed
from peer_service import LOOP, PROBLEM, SERVICE, TRACKER

AUTO_LOOPS = 1024
A, B, NOISE = np.array([[0.8, 0.1], [0, 0.7]]), 0.1 * np.eye(2), 0.01


def closed_loop(step, count, steps):
    """A contender that times `step` alone, on `count` noisy plants that it controls."""
    rng, y = np.random.default_rng(0), np.zeros((count, 2))

    def measure():
        seconds = 0.0
        for reference in PROBLEM.references[:steps]:
            r = np.tile(reference, (count, 1))
            start = time.perf_counter()
            u = step(y, r)
            seconds += time.perf_counter() - start
            y[:] = y @ PROBLEM.plant_a.T + u @ PROBLEM.plant_b.T + rng.uniform(-0.1, 0.1, y.shape)
        return seconds / steps

    return measure


def peer_fleet(programs, address):
    requests = queue.SimpleQueue()
    channel = programs.enter_context(grpc.insecure_channel(address))
    replies = channel.stream_stream(f"/{SERVICE}/Fleet")(iter(requests.get, None))
    programs.callback(requests.put, None)

    def step(y, r):
        requests.put(y.tobytes() + r.tobytes())
        return np.frombuffer(next(replies)).reshape(-1, 2)

    return step


def tracker_row(programs, client, peer, count):
    fleet = client.open_fleet(count, controller=TRACKER, **LOOP)
    steps = min(1000, 4_000_000 // count)
    contenders = {"ours": fleet.step, "peer": peer_fleet(programs, peer)}
    ours, theirs = compare(
        {name: closed_loop(step, count, steps) for name, step in contenders.items()}, rounds=5
    ).values()
    fleet.delete()
    return f"{count:,}", duration(ours), duration(theirs), f"{theirs / ours:.2f}×"


def trackers():
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        _, peer = next_line(programs.start(sys.executable, peer_service.__file__))
        table(
            "One step of a fleet of trackers, from NumPy",
            ["Members", "Loopwise", "The peer", "Speed-up"],
            (tracker_row(programs, client, peer, count) for count in (64, 1024, 10_240)),
        )


def auto_in_a_fleet(client, steps):
    """Times the whole loop, plant included, since members go on learning after each reply."""
    fleet = client.open_fleet(AUTO_LOOPS, 2, 2, u_min=-10, u_max=10)
    y = np.zeros((AUTO_LOOPS, 2))
    disturbances = np.random.default_rng(0).normal(0, NOISE, (steps, *y.shape))
    start = time.perf_counter()
    for w in disturbances:
        y = y @ A.T + fleet.step(y, 1) @ B.T + w
    seconds = time.perf_counter() - start
    fleet.delete()
    return seconds / steps


def auto_in_a_job(client, steps):
    spec = {
        "plants": [{"A": A, "B": B, "u_min": -10, "u_max": 10, "setpoint": 1}],
        "disturbances": [{"gaussian": {"std": NOISE}}],
        "controllers": ["auto"],
        "comparators": {"clairvoyant": False},
    }
    job = client.submit(spec | {"steps": steps, "seeds": AUTO_LOOPS}).wait(quiet=True)
    assert (job.state, job.diverged, job.failed) == ("done", 0, 0)


def auto_row(client, steps):
    """One round, since each takes many seconds."""
    fleet = auto_in_a_fleet(client, steps)
    job = timed(lambda: auto_in_a_job(client, steps), steps)()
    return f"{steps:,}", duration(fleet), duration(job), f"{fleet / job:.2f}"


def auto():
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        table(
            f"One step of {AUTO_LOOPS:,} `auto` loops",
            ["Steps from a cold start", "In a fleet", "In a job", "Ratio"],
            (auto_row(client, steps) for steps in (200, 2000)),
        )


if __name__ == "__main__":
    run_chosen(trackers, auto)
