"""Times tracker jobs beside the numba peer, from submission to the job's end.

Both sides run the published update on the same plant, model and reference. The peer is handed its
disturbances, and only adds up the cost. A job also draws them, guards each step, finds the
clairvoyant optimum for its regret, and saves its results.
"""

import functools
from typing import Any

import loopwise
import numpy as np
import peer_tracker
from harness import compare, duration, table, timed

# States, inputs and memory, and the number of seeds, which makes a job last 0.3 s or more.
SIZES = {(2, 2, 5): 512, (3, 1, 5): 512, (8, 4, 10): 48, (32, 8, 10): 16}
STEPS = 10_000


def spec_of(problem: peer_tracker.Problem, seeds: int, *, published: bool) -> dict[str, Any]:
    options: dict[str, Any] = {"gain": -problem.gain, "memory": problem.memory}
    if published:
        options |= {"A": problem.a, "B": problem.b, "step_size": problem.step_size}
        options |= {"radius": peer_tracker.RADIUS, "as_published": True}
    wave = {"period": 2 * np.pi / 0.7, "phase": 2.0 * np.arange(len(problem.a))}
    return {
        "plants": [{"A": problem.plant_a, "B": problem.plant_b}],
        "disturbances": ["gaussian"],
        "references": [{"sinusoidal": wave}],
        "controllers": [{"tracker": options}],
        "Q": problem.q,
        "R": problem.r,
        "steps": STEPS,
        "seeds": seeds,
    }


def run(client: loopwise.Client, spec: dict[str, Any]) -> None:
    job = client.submit(spec).wait(quiet=True)
    assert (job.state, job.diverged, job.failed) == ("done", 0, 0)


def row(one: loopwise.Client, two: loopwise.Client, size: tuple[int, int, int]) -> list[str]:
    problem, seeds = peer_tracker.make_problem(*size, steps=STEPS), SIZES[size]
    peers = {
        variant.name: timed(peer_tracker.episode(problem, variant), STEPS)
        for variant in peer_tracker.variants(size[1])
    }
    jobs = {
        name: timed(
            functools.partial(run, client, spec_of(problem, cores * seeds, published=published)),
            cores * seeds * STEPS,
        )
        for name, client, cores, published in (
            ("one", one, 1, True),
            ("two", two, 2, True),
            ("defaults", one, 1, False),
        )
    }
    times = compare(jobs | peers, rounds=3)
    best = min(times[name] for name in peers)
    return [
        str(size),
        duration(times["one"]),
        duration(best),
        f"{best / times['one']:.2f}×",
        f"{times['one'] / times['two']:.2f}×",
        duration(times["defaults"]),
    ]


if __name__ == "__main__":
    header = ["States, inputs, memory", "Job, one core", "Best numba", "Speed-up"]
    header += ["Two cores against one", "Job with the tracker's defaults"]
    with (
        loopwise.connect(server_flags=["--job_workers=1"]) as one_core,
        loopwise.connect(server_flags=["--job_workers=2"]) as two_cores,
    ):
        table("A step of a tracker job", header, (row(one_core, two_cores, s) for s in SIZES))
