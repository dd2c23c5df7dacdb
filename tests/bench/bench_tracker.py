"""Times the tracker's step beside the numba peer, on the same episode, plant and cost included.

Ours runs inside its guard, as a session does. The first run also compiles the peer, which numba
then caches.
"""

import contextlib
import math
import subprocess
from collections.abc import Callable, Iterator

import peer_tracker
from harness import compare, duration, table, timed

PROGRAM = "build/bin/tracker_step"
SIZES = [(2, 2, 5), (3, 1, 5), (6, 3, 8), (8, 4, 10), (20, 5, 10), (32, 8, 10)]


@contextlib.contextmanager
def ours(problem: peer_tracker.Problem, expected_cost: float) -> Iterator[Callable[[], float]]:
    """A contender that runs the problem, and checks that it did the peer's work."""
    sizes = [*problem.b.shape, problem.memory, len(problem.references), problem.step_size]
    model = (problem.a, problem.b, problem.q, problem.r, -problem.gain)
    matrices = (problem.plant_a, problem.plant_b, *model, problem.disturbances, problem.references)
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM], stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout
        print(*sizes, *(value for matrix in matrices for value in matrix.flat), file=requests)

        def measure() -> float:
            print("run", file=requests, flush=True)
            seconds, cost = map(float, replies.readline().split())
            assert math.isclose(cost, expected_cost, rel_tol=1e-9), (cost, expected_cost)
            return seconds

        yield measure


def row(n: int, m: int, memory: int) -> list[str]:
    problem = peer_tracker.make_problem(n, m, memory)
    episodes = {v.name: peer_tracker.episode(problem, v) for v in peer_tracker.variants(m)}
    peers = {name: timed(episode, len(problem.references)) for name, episode in episodes.items()}
    with ours(problem, episodes["DELAYED"]()) as measure:
        times = compare({"ours": measure, **peers}, rounds=21)
    best = min(peers, key=times.__getitem__)
    return [
        f"({n}, {m}, {memory})",
        duration(times["ours"]),
        f"{duration(times[best])} ({best.lower()})",
        f"{times[best] / times['ours']:.2f}×",
    ]


if __name__ == "__main__":
    header = ["States, inputs, memory", "Loopwise", "Best numba", "Speed-up"]
    table("One tracker step", header, (row(*size) for size in SIZES))
