"""Times a step of the guard, `pid`, `lqr` and `ellipsoid`, at the usual size and ten times that.

An ellipsoid's plain step grows as the number of gains, mn, and a cut as its square.
"""

import subprocess
from functools import partial

from harness import Programs, compare, duration, next_line, table

PROGRAM = "build/bin/classic_timer"
SIZES = [2, 8, 20]
ROWS = {
    "The guard, around u = −y": ("guard", 0),
    "`pid`": ("pid", 0),
    "`lqr`": ("lqr", 0),
    "`ellipsoid`, without a cut": ("ellipsoid", 0),
    "`ellipsoid`, with a cut": ("ellipsoid", 1),
}


def measure(timer: subprocess.Popen[str], controller: str, field: int, n: int) -> float:
    print(controller, n, file=timer.stdin, flush=True)
    return float(next_line(timer)[field])


def row(timer: subprocess.Popen[str], label: str) -> list[str]:
    times = compare({str(n): partial(measure, timer, *ROWS[label], n) for n in SIZES}, rounds=5)
    return [label, *map(duration, times.values())]


if __name__ == "__main__":
    with Programs() as programs:
        program = programs.start(PROGRAM)
        table(
            "A step of the classic controllers, guard included",
            ["States × inputs", *(f"{n} × {n}" for n in SIZES)],
            (row(program, label) for label in ROWS),
        )
