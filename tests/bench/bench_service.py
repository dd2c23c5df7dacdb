"""Many streams beside the service peer, and a live loop beside a job."""

import asyncio
import base64
import sys
import time

import grpc
import loopwise
import numpy as np
import peer_service
from harness import Programs, compare, duration, next_line, run_chosen, table, timed
from loopwise.v1 import loop_pb2
from loopwise.v1 import sessions_pb2 as pb
from peer_service import LOOP, OPTIONS, PROBLEM, SERVICE, TRACKER

STREAMS = 1000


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


def cpp_load(programs, address, count=STREAMS):
    flags = [f"--address={address}", f"--config={loop_config()}", f"--streams={count}"]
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


def stream_rates(programs, ours, peer):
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


def tails(client):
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


def streams():
    with Programs() as programs:
        peer, _ = next_line(programs.start(sys.executable, peer_service.__file__))
        table(
            f"{STREAMS:,} streams",
            ["Server and client", "Steps a second", "Loopwise's ratio"],
            stream_rates(programs, programs.loopwise("data"), peer),
        )


def more_streams():
    with Programs() as programs:
        servers = {
            "Loopwise": lambda count: programs.loopwise(f"data-{count}"),
            "A bare C++ echo": lambda _: programs.serve("build/bin/echo_server"),
        }

        def row(name, start):
            loads = {n: cpp_load(programs, start(n), n) for n in (STREAMS, 10 * STREAMS)}
            few, many = compare(loads, rounds=5).values()
            return name, f"{few:,.0f}", f"{many:,.0f}", f"{many / few:.2f}"

        table(
            "Steps a second with ten times the streams, from C++",
            ["Server", f"{STREAMS:,} streams", f"{10 * STREAMS:,} streams", "Ratio"],
            (row(*server) for server in servers.items()),
        )


def beside_a_job():
    with Programs() as programs, loopwise.connect(programs.loopwise("data")) as client:
        header = ["Pace", "Idle", "Beside a job", "Ratio"]
        table("A live loop's p99 while a job fills every core", header, tails(client))


if __name__ == "__main__":
    run_chosen(streams, more_streams, beside_a_job)
