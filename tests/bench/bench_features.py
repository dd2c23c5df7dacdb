"""Planning, identifying, bridging, watching and simulating, as users call them, small and large."""

import json
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import loopwise
import numpy as np
import pandas as pd
from harness import Programs, compare, duration, next_line, run_chosen, table, timed
from pyModbusTCP.server import DataHandler, ModbusServer

COMMAND = Path(sys.executable).with_name("loopwise")
PLC_SECONDS = 0.002  # to answer one request, which is quick for a real one
PLC_PORT = 15020


def median_time(work, rounds=5):
    return duration(compare({"work": timed(work)}, rounds)["work"])


def names(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def coupled_lags(size):
    """A and B of a plant in which each input mostly moves its own output."""
    rng = np.random.default_rng(size)
    gains = np.eye(size) + rng.uniform(0, 0.5 / size, (size, size))
    return np.diag(rng.uniform(0.7, 0.9, size)), 0.2 * gains


def planning_row(client, size, ahead, steps=1500):
    (a, b), rng, y = coupled_lags(size), np.random.default_rng(0), np.zeros(size)
    session = client.open(size, size, disturbances=1, u_min=0, u_max=5, y_low=1, y_high=2)
    day = np.sin(2 * np.pi * np.arange(steps + ahead) / 96)[:, None]
    prices, times = np.tile(1.5 + day, size), []
    for k in range(steps):
        start = time.perf_counter()
        u = session.step(y, d=day[k : k + ahead], price=prices[k : k + ahead])
        times.append(time.perf_counter() - start)
        y = a @ y + b @ u - 0.05 * day[k] + rng.normal(0, 0.01, size)
    assert len(session.plan()) > 0
    cells = map(duration, (np.median(times), np.percentile(times, 99), max(times)))
    return f"{size} × {size}, {ahead} steps", *cells, median_time(session.plan)


def planning():
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        table(
            "A step with a band, a price and a disturbance, from Python",
            ["Plant and forecast", "Median", "p99", "Worst", "`plan()`"],
            (planning_row(client, *size) for size in ((1, 24), (4, 96), (8, 1000))),
        )


def identify_row(folder, size, rows):
    (a, b), rng = coupled_lags(size), np.random.default_rng(0)
    u = rng.uniform(0, 5, (rows // 20, size)).repeat(20, axis=0)
    y = np.zeros_like(u)
    for k, push in enumerate(u[:-1] @ b.T):
        y[k + 1] = a @ y[k] + push
    outputs, inputs = names("y", size), names("u", size)
    values = np.hstack([y + rng.normal(0, 0.02, y.shape), u]).round(3)
    times = pd.date_range("2025-01-06", periods=rows, freq="10s", name="time")
    pd.DataFrame(values, times, outputs + inputs).to_csv(folder / "log.csv")
    command = [COMMAND, "identify", "log.csv", "--outputs", *outputs, "--inputs", *inputs]
    seconds = timed(lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True))()
    assert json.loads((folder / "out/model.json").read_text())["ready"]
    return f"{size} × {size}", f"{rows:,}", duration(seconds)


def identify():
    with Programs() as programs:
        sizes = ((1, 1000), (1, 1_000_000), (8, 100_000))
        table(
            "`loopwise identify`, from start to exit",
            ["Plant", "Rows", "Time"],
            (identify_row(programs.folder, *size) for size in sizes),
        )


class SlowPlc(DataHandler):
    """Times each period, from its first request to the heartbeat's, which is its last."""

    def __init__(self, heartbeat):
        super().__init__()
        self.heartbeat, self.requests, self.periods = heartbeat, [], []

    def take(self):
        self.requests.append(time.perf_counter())
        time.sleep(PLC_SECONDS)

    def read_h_regs(self, *request):
        self.take()
        return super().read_h_regs(*request)

    def write_h_regs(self, address, words, info):
        self.take()
        if address <= self.heartbeat < address + len(words):
            self.periods.append((len(self.requests), time.perf_counter() - self.requests[0]))
            self.requests = []
        return super().write_h_regs(address, words, info)


def bridge_row(size):
    def points(prefix, first, **more):
        return {n: {"at": f"holding:{first + i}"} | more for i, n in enumerate(names(prefix, size))}

    plc = SlowPlc(heartbeat=2 * size)
    settings = {
        "name": "bench",
        "dt": 0.5,
        "modbus": {"host": "127.0.0.1", "port": PLC_PORT},
        "controller": "pid",
        "pid": {"kp": 1},
        "outputs": points("y", 0, setpoint=1),
        "inputs": points("u", size, min=0, max=100, fallback=0),
        "heartbeat": {"at": f"holding:{plc.heartbeat}"},
    }
    with Programs() as programs:
        server = ModbusServer("127.0.0.1", PLC_PORT, no_block=True, data_hdl=plc)
        server.start()
        programs.callback(server.stop)
        (file := programs.folder / "bridge.yaml").write_text(json.dumps(settings))
        bridging = programs.start(COMMAND, "bridge", file, "--server", programs.loopwise("data"))
        while len(plc.periods) < 6:
            assert bridging.poll() is None
            time.sleep(0.1)
    requests, seconds = map(statistics.median, zip(*plc.periods[1:6], strict=True))
    return f"{size} × {size}", requests, duration(seconds)


def bridge():
    header = ["Plant", "Requests", "From the first read to the last write"]
    table("A period of `loopwise bridge` over Modbus", header, map(bridge_row, (1, 16)))


def watch_row(loops, steps):
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        for _ in range(loops):
            session = client.open(1, 1, controller=loopwise.Pid(kp=1))
        for y in np.random.default_rng(0).normal(size=steps).tolist():
            session.step(y, 0)
        page = programs.start(COMMAND, "watch", "--server", client.address, "--no-browser")
        url = next(word for word in next_line(page) if word.startswith("http"))

        def fetch(query):
            with urllib.request.urlopen(url + query) as answer:
                return json.load(answer)

        def trend():
            return fetch(f"loop?session={session.id}&steps={steps}")

        first = duration(timed(trend)())
        assert fetch("loops")["count"] == loops
        listing = median_time(lambda: fetch("loops"))
        return f"{loops:,}", f"{steps:,}", listing, first, median_time(trend)


def watch():
    table(
        "What the page of `loopwise watch` waits for",
        ["Loops", "Steps", "The list", "A loop's trend, at first", "Its refresh"],
        (watch_row(*size) for size in ((10, 1000), (10_000, 200_000))),
    )


def simulate_row(client, runs, steps=200):
    def run():
        with client.simulate({"plants": ["pendulum"], "steps": steps, "seeds": runs}) as simulation:
            opened = time.perf_counter()
            while not simulation.done:
                simulation.step(-simulation.y[:, :1])
            stepped = time.perf_counter()
            assert len(simulation.results()) == runs
            return opened, stepped, time.perf_counter()

    def parts():
        return np.diff([time.perf_counter(), *run()]) / [1, steps, 1]

    return f"{runs:,}", *map(duration, np.median([parts() for _ in range(3)], axis=0))


def simulate():
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        table(
            "`simulate` on the pendulum, from NumPy",
            ["Runs", "Opening", "A step of all runs", "The results"],
            (simulate_row(client, runs) for runs in (1, 100, 10_000)),
        )


if __name__ == "__main__":
    run_chosen(planning, identify, bridge, watch, simulate)
