"""Opening, saving and reading sessions, at a usual size and at ten times that; and start-up."""

import subprocess
import sys
from pathlib import Path

import loopwise
import numpy as np
from harness import Programs, compare, duration, next_line, table, timed

LOOP = {"outputs": 2, "inputs": 2, "u_min": -1, "u_max": 1}
TRACKER = loopwise.Tracker(gain=0.2 * np.eye(2), A=0.9 * np.eye(2), B=np.eye(2))
PID = loopwise.Pid(kp=0.5)


def at_two_sizes(label, prepare, size):
    """`prepare(size)` returns a contender."""
    usual, large = compare({"usual": prepare(size), "large": prepare(10 * size)}, rounds=3).values()
    return label.format(f"{size:,}"), duration(usual), duration(large), f"{large / usual:.1f}×"


def rows(programs, client):
    def opening(count):
        return timed(lambda: [client.open(**LOOP) for _ in range(count)])

    def fleet(count):
        return client.open_fleet(count, controller=TRACKER, **LOOP)

    def restoring(count):
        snapshot = fleet(count).snapshot()
        return timed(lambda: client.restore(snapshot))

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
    yield at_two_sizes("Open a fleet of {} trackers", lambda n: timed(lambda: fleet(n)), 1000)
    yield at_two_sizes("Snapshot a fleet of {}", lambda n: timed(fleet(n).snapshot), 1000)
    yield at_two_sizes("Restore a fleet of {}", restoring, 1000)
    yield at_two_sizes("From `kill -9` to a step, with {} stored sessions", restarting, 1000)
    yield at_two_sizes("Fetch {} steps of history", history, 100_000)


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
    return [(name, duration(seconds)) for name, seconds in times.items()]


if __name__ == "__main__":
    with Programs() as programs, loopwise.connect(programs.loopwise("main")) as client:
        header = ["Work", "Time", "At ten times the size", "Growth"]
        table("Sessions and their storage", header, rows(programs, client))
    table("Starting a Python process", ["Work", "Time"], starts())
