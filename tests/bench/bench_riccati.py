"""Times the Riccati solver beside python-control with Slycot, on random unstable plants.

Each checks its inputs, and returns the solution and the gain. Ours also proves that the closed
loop is stable and that the residual is small. Each has one thread.
"""

import math
import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import control
import numpy as np
from harness import Programs, compare, duration, next_line, table, timed

PROGRAM = "build/bin/riccati_timer"
SIZES = [(2, 1, 200), (8, 2, 100), (32, 8, 10), (128, 32, 1)]  # states, inputs, solves in a round


def row(n: int, m: int, count: int) -> list[str]:
    random = np.random.default_rng(n)
    a = random.standard_normal((n, n))
    a *= 1.1 / np.abs(np.linalg.eigvals(a)).max()
    problem = (a, random.standard_normal((n, m)), np.eye(n), np.eye(m))
    expected = np.trace(control.dare(*problem, method="slycot")[0])

    def peer() -> None:
        for _ in range(count):
            control.dare(*problem, method="slycot")

    with Programs() as programs:
        timer = programs.start(PROGRAM)
        print(n, m, count, *(value for part in problem for value in part.flat), file=timer.stdin)

        def ours() -> float:
            print("run", file=timer.stdin, flush=True)
            seconds, trace = map(float, next_line(timer))
            assert math.isclose(trace, expected, rel_tol=1e-9), (trace, expected)
            return seconds

        times = compare({"ours": ours, "peer": timed(peer, count)})
    ratio = times["peer"] / times["ours"]
    return [f"({n}, {m})", duration(times["ours"]), duration(times["peer"]), f"{ratio:.1f}×"]


if __name__ == "__main__":
    table(
        "A Riccati solve, checks included",
        ["States, inputs", "Loopwise", "python-control with Slycot", "Speed-up"],
        (row(*size) for size in SIZES),
    )
