"""`auto`'s time per step, beside an adaptive controller in NumPy on the same plants."""

import statistics
import subprocess
import time

import numpy as np
from harness import Programs, duration, next_line, table
from peer_auto import Auto

PROGRAM = "build/bin/auto_speed"
PLANTS = ("tanks", "motor", "dead_time", "inverse_response", "column", "pendulum")
FIGURES = ("mean", "act", "slowest", "bytes")


def ours():
    output = subprocess.run([PROGRAM], capture_output=True, text=True, check=True).stdout
    rows = (line.split() for line in output.splitlines())
    return {name: dict(zip(FIGURES, map(float, rest), strict=True)) for name, *rest in rows}


def peer(plant):
    """The peer's seconds per step, leaving out the plant and the pipe."""
    with Programs() as programs:
        process = programs.start(PROGRAM, plant)
        *weights, u0, low, high = (np.array(next_line(process), float) for _ in range(6))
        squares = (weight.reshape(round(weight.size**0.5), -1) for weight in weights)
        controller, times = Auto(*squares, u0, low, high), []
        while words := next_line(process):
            y, r = np.array(words, float).reshape(2, -1)
            start = time.perf_counter()
            u = controller(y, r)
            times.append(time.perf_counter() - start)
            print(*u, file=process.stdin, flush=True)
    return statistics.mean(times)


def main():
    peers, runs = {}, []
    for plant in PLANTS:
        peers[plant] = peer(plant)
        runs.append(ours())

    def row(plant):
        mean, act, slowest, size = (
            statistics.median(run[plant][figure] for run in runs) for figure in FIGURES
        )
        versus = ["", ""]
        if plant in peers:
            versus = [duration(peers[plant]), f"{peers[plant] / mean * 1e9:.0f}×"]
        times = [duration(1e-9 * nanoseconds) for nanoseconds in (mean, act, slowest)]
        return [plant, times[0], *versus, *times[1:], f"{size / 1024:.0f} KiB"]

    table(
        "`auto` per step, over 3,000 steps from a cold start",
        ["Plant", "auto", "NumPy", "Speed-up", "Act, median", "Step, 99.9th centile", "Memory"],
        map(row, (*PLANTS, "32x8")),
    )


if __name__ == "__main__":
    main()
