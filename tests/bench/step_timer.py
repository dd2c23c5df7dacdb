"""Times steps from Python. bench_step.py describes how it is used.

A last argument says what to step through: native, grpcio, or bare for grpcio_echo.py.
"""

import base64
import os
import sys
import time

import loopwise
import numpy as np
from loopwise.v1.loop_pb2 import LoopConfig


def open_loop(address, encoded, transport):
    """Returns step(y, r), and the type of vector that it likes best."""
    if transport == "bare":
        import grpcio_echo

        return grpcio_echo.connect(address), list
    os.environ["LOOPWISE_TRANSPORT"] = transport
    config = LoopConfig.FromString(base64.b64decode(encoded))
    controller = loopwise.Auto()
    if config.controller.HasField("tracker"):
        tracker = config.controller.tracker
        A, B, K = (np.reshape(m.values, (2, 2)) for m in (tracker.a, tracker.b, tracker.gain))
        controller = loopwise.Tracker(A=A, B=B, gain=K)
    client = loopwise.connect(address or None)
    return client.open(2, 2, controller=controller, probe=list(config.probe)).step, np.array


def main():
    step, vector = open_loop(*sys.argv[1:])
    y, r, steps = vector([0.0, 0.0]), vector([1.0, -1.0]), 0
    for line in sys.stdin:
        count, period_us = map(int, line.split())
        times, due = [], time.perf_counter()
        for _ in range(count):
            if period_us:
                due += period_us * 1e-6
                time.sleep(max(due - time.perf_counter(), 0))
            start = time.perf_counter_ns()
            u = step(y, r)
            times.append(time.perf_counter_ns() - start)
            steps += 1
            w = (steps * steps % 101 - 50) * 1e-3
            y[0], y[1] = 0.8 * y[0] + 0.1 * y[1] + 0.1 * u[0] + w, 0.7 * y[1] + 0.1 * u[1] - w
        print(*times, flush=True)


if __name__ == "__main__":
    main()
