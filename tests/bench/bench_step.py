"""The round trip of one step on a 2 × 2 plant, through every client, beside bare echoes.

Each client is a timer program, started with an address and a LoopConfig in base64. It reads lines
"COUNT PERIOD_IN_MICROSECONDS", closes the loop for that many steps, and writes each step's
nanoseconds. The timers take turns, and each one's steps are pooled. The server has its defaults,
durability included.
"""

import base64
import os
import sys
from pathlib import Path

import numpy as np
from harness import Programs, duration, next_line, run_chosen, table
from loopwise.v1.loop_pb2 import LoopConfig

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PRIVATE = ""


def square(*values):
    return {"rows": 2, "columns": 2, "values": values}


MODEL = {"a": square(0.8, 0.1, 0, 0.7), "b": square(0.1, 0, 0, 0.1), "gain": square(1, 0, 0, 1)}
CONTROLLERS = {"tracker": {"tracker": MODEL}, "auto": {"auto": {}}}


class Bench(Programs):
    def __init__(self):
        super().__init__()
        python = [sys.executable, HERE / "step_timer.py"]
        # The program, and what follows the address and the settings.
        self.clients = {
            "C++": ([ROOT / "build/bin/step_timer"], []),
            "Go": ([self.build_go("steptimer")], []),
            "Python, native": (python, ["native"]),
            "Python, pure": (python, ["grpcio"]),
            "bare": (python, ["bare"]),
        }

    def timer(self, client, address, controller="tracker"):
        config = LoopConfig(outputs=2, inputs=2, controller=CONTROLLERS[controller], probe=[1, 1])
        program, last = self.clients[client]
        return self.start(
            *program, address, base64.b64encode(config.SerializeToString()).decode(), *last
        )


def measure(timers, rounds=10, count=500, period_us=0):
    """Each timer's median and 99th percentile, in seconds, after one round of warming up."""

    def run(timer, period_us):
        print(count, period_us, file=timer.stdin, flush=True)
        return np.array(next_line(timer), float) * 1e-9

    for timer in timers:
        run(timer, 0)
    times = [[run(timer, period_us) for timer in timers] for _ in range(rounds)]
    return np.percentile(times, [50, 99], axis=(0, 2)).T


def beside(ours, theirs):
    """The cells for a median and for a 99th percentile."""
    for mine, other in zip(ours, theirs, strict=True):
        yield from (duration(mine), duration(other), f"{mine / other:.2f}")


def header(peer):
    return ["Client", "Median", peer, "Ratio", "p99", peer, "Ratio"]


def against_grpcio(bench, tcp):
    cases = {
        f"{place}, `{controller}`": bench.timer("Python, native", address, controller)
        for place, address in (("TCP", tcp), ("Private server", PRIVATE))
        for controller in CONTROLLERS
    }
    peer = bench.timer("bare", bench.serve(sys.executable, HERE / "grpcio_echo.py"))
    (echo, _), *figures = measure([peer, *cases.values()])
    for case, (median, p99) in zip(cases, figures, strict=True):
        yield case, duration(median), duration(p99), duration(echo), f"{echo / median:.2f}×"


def against_echo(bench, tcp, echo):
    for client in ("C++", "Go", "Python, native", "Python, pure"):
        timers = [bench.timer(client, tcp, controller) for controller in CONTROLLERS]
        bare, *figures = measure([bench.timer(client, echo), *timers])
        for controller, ours in zip(CONTROLLERS, figures, strict=True):
            yield f"{client}, `{controller}`", *beside(ours, bare)


def paced(bench, tcp, echo):
    for client in ("C++", "Python, native"):
        timers = [bench.timer(client, tcp, "auto"), bench.timer(client, echo)]
        yield client, *beside(*measure(timers, count=200, period_us=1000))


def over_tls(bench, tcp):
    bench.loopwise("secure", "--secure")
    file = bench.folder / "secure/connection.json"
    for client in ("C++", "Go", "Python, native"):
        yield client, *beside(*measure([bench.timer(client, file), bench.timer(client, tcp)]))


def python():
    with Bench() as bench:
        table(
            "A step from Python with loopwise-native, beside a bare grpcio echo",
            ["Work", "Median", "p99", "Echo", "Speed-up"],
            against_grpcio(bench, bench.loopwise("plain")),
        )


def clients():
    with Bench() as bench:
        tcp, echo = bench.loopwise("plain"), bench.serve(ROOT / "build/bin/echo_server")
        title = "beside a bare echo through the same client"
        table(f"A step over TCP, {title}", header("Echo"), against_echo(bench, tcp, echo))
        table(f"An `auto` step at 1 kHz, {title}", header("Echo"), paced(bench, tcp, echo))
        table("A `tracker` step over TLS, with a token", header("Clear"), over_tls(bench, tcp))


if __name__ == "__main__":
    os.environ.pop("LOOPWISE_ADDRESS", None)
    run_chosen(python, clients)
