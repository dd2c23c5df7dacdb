"""Many streams and a fleet beside the service peer, and a live loop beside a job."""

import asyncio
import base64
import queue
import sys
import time
from pathlib import Path

import grpc
import loopwise
import numpy as np
from harness import Programs, compare, duration, next_line, table, timed
from loopwise.v1 import loop_pb2
from loopwise.v1 import sessions_pb2 as pb
from peer_service import PROBLEM, SERVICE

STREAMS = 1000
OPTIONS = {"memory": 5, "step_size": PROBLEM.step_size, "rollout": 5}
TRACKER = loopwise.Tracker(A=PROBLEM.a, B=PROBLEM.b, gain=-PROBLEM.gain, **OPTIONS)
LOOP = {"outputs": 2, "inputs": 2, "Q": PROBLEM.q, "R": PROBLEM.r}


def as_message(matrix):
    return {"rows": 2, "columns": 2, "values": matrix.ravel()}


def loop_config():
    model = {"a": PROBLEM.a, "b": PROBLEM.b, "gain": -PROBLEM.gain}
    return loop_pb2.LoopConfig(
        outputs=2,
        inputs=2,
        controller={"tracker": {name: as_message(m) for name, m in model.items()} | OPTIONS},
        cost={"q": as_message(PROBLEM.q), "r": as_message(PROBLEM.r)},
    )


def rounds_of(load):
    def measure():
        print(file=load.stdin, flush=True)
        return float(next_line(load)[0])

    return measure


def cpp_load(programs, address):
    flags = [f"--address={address}", f"--config={loop_config()}", f"--streams={STREAMS}"]
    return rounds_of(programs.start("build/bin/stream_load", *flags))


def go_load(programs, address):
    config = base64.b64encode(loop_config().SerializeToString()).decode()
    return rounds_of(programs.start(programs.build_go("streamload"), address, config, STREAMS))


def grpcio_load(programs, address):
    loop = asyncio.new_event_loop()

    async def connect():
        channel = grpc.aio.insecure_channel(address)
        method = channel.stream_stream(
            f"/{SERVICE}/Stream", pb.StepRequest.SerializeToString, pb.StepResponse.FromString
        )
        return channel, [method() for _ in range(STREAMS)]

    async def drive(call):
        for step in range(5):
            await call.write(pb.StepRequest(step=step, y=[0.1, 0.2], r=[1, 1]))
            await call.read()

    async def drive_all():
        await asyncio.gather(*map(drive, calls))

    channel, calls = loop.run_until_complete(connect())
    programs.callback(lambda: loop.run_until_complete(channel.close()))
    seconds = timed(lambda: loop.run_until_complete(drive_all()), 5 * STREAMS)
    return lambda: 1 / seconds()


def streams(programs, ours, peer):
    rates = compare(
        {
            "Loopwise, from C++": cpp_load(programs, ours),
            "Loopwise, from Go": go_load(programs, ours),
            "The peer, from grpcio": grpcio_load(programs, peer),
            "The peer, from C++": cpp_load(programs, peer),
            "A bare C++ echo, from C++": cpp_load(
                programs, programs.serve("build/bin/echo_server")
            ),
        },
    )
    for name, rate in rates.items():
        yield name, f"{rate:,.0f}", f"{rates['Loopwise, from C++'] / rate:.2f}×"


def closed_loop(step, count, steps):
    """A contender that times `step` alone, on `count` noisy plants that it controls."""
    rng, y = np.random.default_rng(0), np.zeros((count, 2))

    def measure():
        seconds = 0.0
        for reference in PROBLEM.references[:steps]:
            r = np.tile(reference, (count, 1))
            start = time.perf_counter()
            u = step(y, r)
            seconds += time.perf_counter() - start
            y[:] = y @ PROBLEM.plant_a.T + u @ PROBLEM.plant_b.T + rng.uniform(-0.1, 0.1, y.shape)
        return seconds / steps

    return measure


def peer_fleet(programs, address):
    requests = queue.SimpleQueue()
    channel = programs.enter_context(grpc.insecure_channel(address))
    replies = channel.stream_stream(f"/{SERVICE}/Fleet")(iter(requests.get, None))
    programs.callback(requests.put, None)

    def step(y, r):
        requests.put(y.tobytes() + r.tobytes())
        return np.frombuffer(next(replies)).reshape(-1, 2)

    return step


def fleets(programs, client, peer):
    for count in (64, 1024, 10_240):
        fleet = client.open_fleet(count, controller=TRACKER, **LOOP)
        steps = {"ours": fleet.step, "peer": peer_fleet(programs, peer)}
        times = compare(
            {
                name: closed_loop(step, count, min(300, 300_000 // count))
                for name, step in steps.items()
            }
        )
        fleet.delete()
        yield f"{count:,}", *map(duration, times.values()), f"{times['peer'] / times['ours']:.2f}×"


def beside_a_job(client):
    session = client.open(controller=TRACKER, **LOOP)
    spec = {"plants": ["paper"], "disturbances": ["gaussian"], "controllers": ["tracker"]}
    y = np.zeros(2)

    def round_trips(period):
        for _ in range(250 if period else 3000):
            if period:
                time.sleep(period)
            start = time.perf_counter()
            session.step(y, y)
            yield time.perf_counter() - start

    for pace, period in (("1 kHz", 1e-3), ("Flat out", 0)):
        idle, busy = [], []
        for _ in range(4):
            idle += round_trips(period)
            job = client.submit(spec | {"steps": 100_000, "seeds": 100_000})
            time.sleep(0.1)
            busy += round_trips(period)
            job.cancel().delete()
            time.sleep(0.1)
        idle, busy = np.percentile([idle, busy], 99, axis=1)
        yield pace, duration(idle), duration(busy), f"{busy / idle:.2f}"


def main():
    with Programs() as programs:
        peer = programs.start(sys.executable, Path(__file__).with_name("peer_service.py"))
        peer_streams, peer_fleets = next_line(peer)
        client = programs.enter_context(loopwise.connect(programs.loopwise("one")))
        header = ["Members", "Loopwise", "The peer", "Speed-up"]
        table(
            "One step of a fleet of trackers, from NumPy",
            header,
            fleets(programs, client, peer_fleets),
        )
        header = ["Pace", "Idle", "Beside a job", "Ratio"]
        table("A live loop's p99 while a job fills every core", header, beside_a_job(client))
        rows = streams(programs, programs.loopwise("many"), peer_streams)
        table(
            f"{STREAMS:,} streams",
            ["Server and client", "Steps a second", "Loopwise's ratio"],
            rows,
        )


if __name__ == "__main__":
    main()
