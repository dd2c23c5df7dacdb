"""Times the tracker's step beside the numba peer, on the same episode, plant and cost included.

The peer checks nothing, so the same work is the bare tracker's. Sessions add the guard, and jobs
and fleets step small trackers eight at a time. The first run also compiles the peer, which numba
then caches.
"""

import contextlib
import functools
import math
import subprocess
from collections.abc import Callable, Iterator

import peer_tracker
from harness import compare, duration, table, timed

PROGRAM = "build/bin/tracker_step"
MAIN_SIZES = [(2, 2, 5), (8, 4, 10), (32, 8, 10)]
# These meet only the delayed variant, which is the best at the sizes around them.
SIZES_BETWEEN = [(3, 1, 5), (6, 3, 8), (20, 5, 10)]
WAYS = ["bare", "guarded", "lanes"]


@contextlib.contextmanager
def ours(problem: peer_tracker.Problem, expected_cost: float) -> Iterator[Callable[[str], float]]:
    """A function that times the problem in one of WAYS, and checks that it did the peer's work."""
    sizes = [*problem.b.shape, problem.memory, len(problem.references), problem.step_size]
    model = (problem.a, problem.b, problem.q, problem.r, -problem.gain)
    matrices = (problem.plant_a, problem.plant_b, *model, problem.disturbances, problem.references)
    pipe = subprocess.PIPE
    with subprocess.Popen([PROGRAM], stdin=pipe, stdout=pipe, text=True) as process:
        assert process.stdin and process.stdout
        requests, replies = process.stdin, process.stdout
        print(*sizes, *(value for matrix in matrices for value in matrix.flat), file=requests)

        def measure(way: str) -> float:
            print(way, file=requests, flush=True)
            seconds, cost = map(float, replies.readline().split())
            assert math.isclose(cost, expected_cost, rel_tol=1e-9), (cost, expected_cost)
            return seconds

        yield measure


def warm(measure: Callable[[], float]) -> Callable[[], float]:
    """The best of five in a row: an episode is so short that the first runs on cold caches."""
    return lambda: min(measure() for _ in range(5))


def row(n: int, m: int, memory: int) -> list[str]:
    problem = peer_tracker.make_problem(n, m, memory)
    main = (n, m, memory) in MAIN_SIZES
    variants = peer_tracker.variants(m) if main else [peer_tracker.Variant.DELAYED]
    episodes = {variant.name: peer_tracker.episode(problem, variant) for variant in variants}
    peers = {name: timed(episode, len(problem.references)) for name, episode in episodes.items()}
    with ours(problem, episodes["DELAYED"]()) as measure:
        ways = {way: functools.partial(measure, way) for way in WAYS if way != "lanes" or n <= 8}
        times = compare({name: warm(contender) for name, contender in (ways | peers).items()})
    best = min(peers, key=times.__getitem__)
    return [
        f"({n}, {m}, {memory})",
        f"{duration(times[best])} ({best.lower()})",
        *(
            f"{duration(times[w])}, {times[best] / times[w]:.2f}×" if w in ways else ""
            for w in WAYS
        ),
    ]


if __name__ == "__main__":
    header = ["States, inputs, memory", "Best numba", "Tracker", "With its guard", "In lanes"]
    table("One tracker step", header, (row(*size) for size in sorted(MAIN_SIZES + SIZES_BETWEEN)))
