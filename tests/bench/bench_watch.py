"""What watchers do to a step's p99, on a server with 1,000 other loops.

The rounds with and without watchers take turns. The watchers run at the lowest priority and parse
nothing, so that the figure is the server's: real ones are on another machine, or have a core.
"""

import contextlib
import subprocess
import sys
import time

import loopwise
import numpy as np
from harness import Programs, compare, duration, table

SECONDS = 2.0
PERIOD = 0.001
WATCH = """
import os, sys, threading, time, loopwise
from loopwise.v1.sessions_pb2 import WatchRequest
address, session, count, stalls = sys.argv[1:]
os.nice(19)
def watch(i):
    request = WatchRequest(session=session * (1 - i % 2), start=0 if int(stalls) else None)
    for _ in loopwise.connect(address).rpc.stream("SessionService/Watch", request, None):
        if i >= 0:
            started.release()
            i = -1
        time.sleep(3600 * int(stalls))
started = threading.Semaphore(0)
for i in range(int(count)):
    threading.Thread(target=watch, args=[i], daemon=True).start()
    started.acquire()
print(flush=True)
sys.stdin.read()
"""


def p99(session):
    times, due = [], time.perf_counter()
    for _ in range(round(SECONDS / PERIOD)):
        due += PERIOD
        time.sleep(max(due - time.perf_counter(), 0))
        began = time.perf_counter()
        session.step(0.0, 1.0)
        times.append(time.perf_counter() - began)
    return float(np.quantile(times, 0.99))


def watched(address, session, count, stalls):
    def measure():
        command = [sys.executable, "-c", WATCH, address, session.id, str(count), str(int(stalls))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watchers:
            watchers.stdout.readline()
            with contextlib.ExitStack() as stack:
                stack.callback(watchers.kill)
                return p99(session)

    return measure


with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
    sessions = [client.open(1, 1, controller=loopwise.Pid(kp=1)) for _ in range(1001)]
    cases = {
        "None": (0, False),
        "Ten: five of all loops, five of this one": (10, False),
        "One that has stalled": (1, True),
    }
    figures = compare({k: watched(client.address, sessions[0], *v) for k, v in cases.items()})
    rows = [
        [name, duration(each), f"{each / figures['None']:.2f}"] for name, each in figures.items()
    ]
    table("A step's p99 at 1,000 steps a second", ["Watchers", "p99", "Ratio"], rows)
