"""Opening, saving and reading sessions, at a usual size and at ten times that; and start-up."""

import subprocess
import sys
import time
from pathlib import Path

import loopwise
import numpy as np
from harness import Programs, compare, duration, next_line, run_chosen, table, timed

LOOP = {"outputs": 2, "inputs": 2, "u_min": -1, "u_max": 1}
TRACKER = loopwise.Tracker(gain=0.2 * np.eye(2), A=0.9 * np.eye(2), B=np.eye(2))
PID = loopwise.Pid(kp=0.5)


def growth(label, usual, large):
    return label, duration(usual), duration(large), f"{large / usual:.1f}×"


def at_two_sizes(label, prepare, size):
    """`prepare(size)` returns a contender."""
    usual, large = compare({"usual": prepare(size), "large": prepare(10 * size)}, rounds=3).values()
    return growth(label.format(f"{size:,}"), usual, large)


def growth_table(title, rows):
    table(title, ["Work", "Time", "At ten times the size", "Growth"], rows)


def fleet_times(count):
    """The seconds to open, snapshot and restore a fleet.

    Most of that goes on touching fresh memory. On a shared server the small fleet would be spared
    it, by reusing what the large one had freed, so each has a server of its own.
    """
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        for members in (8, count):  # the first is to warm up
            start = time.perf_counter()
            fleet = client.open_fleet(members, controller=TRACKER, **LOOP)
            opened = time.perf_counter()
            snapshot = fleet.snapshot()
            saved = time.perf_counter()
            client.restore(snapshot)
            times = np.diff([start, opened, saved, time.perf_counter()])
        return times


def session_rows(programs, client):
    def opening(count):
        return timed(lambda: [client.open(**LOOP) for _ in range(count)])

    def restarting(count):
        def run(work):
            server = programs.start(*programs.loopwise_command(f"stored-{count}"))
            with loopwise.connect(next_line(server)[-1]) as restarted:
                work(restarted)
            server.kill()
            server.wait()

        def fill(filled):
            for i in range(count):
                with filled.open(controller=PID, name=str(i), **LOOP) as session:
                    session.step([0, 0], 1)

        run(fill)
        return timed(lambda: run(lambda again: again.attach("0").step([0, 0], 1)))

    def history(steps):
        session, y = client.open(controller=PID, **LOOP), np.zeros(2)
        for _ in range(steps):
            session.step(y, y)
        return timed(session.history)

    yield at_two_sizes("Open {} `auto` sessions, one by one", opening, 10)
    yield at_two_sizes("From `kill -9` to a step, with {} stored sessions", restarting, 1000)
    yield at_two_sizes("Fetch {} steps of history", history, 100_000)


def fleets():
    usual, large = np.median([(fleet_times(1000), fleet_times(10_000)) for _ in range(5)], axis=0)
    labels = ["Open a fleet of 1,000 trackers", "Snapshot it", "Restore it"]
    growth_table("Fleets and their storage", map(growth, labels, usual, large))


def sessions():
    with Programs() as programs, loopwise.connect(programs.loopwise("main")) as client:
        growth_table("Sessions and their storage", session_rows(programs, client))


def starts():
    def python(code):
        return [sys.executable, "-c", code]

    commands = {
        "`import grpc, numpy`, for scale": python("import grpc, numpy"),
        "`import loopwise`": python("import loopwise"),
        "The same, a private server and a first step": python(
            "import loopwise\nwith loopwise.connect() as c: c.open(1, 1, probe=1).step(0, 1)"
        ),
        "`loopwise --help`": [Path(sys.executable).with_name("loopwise"), "--help"],
    }
    times = compare(
        {
            name: timed(lambda c=command: subprocess.run(c, check=True, capture_output=True))
            for name, command in commands.items()
        },
        rounds=5,
    )
    rows = [(name, duration(seconds)) for name, seconds in times.items()]
    table("Starting a Python process", ["Work", "Time"], rows)


if __name__ == "__main__":
    run_chosen(fleets, sessions, starts)
