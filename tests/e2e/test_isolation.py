"""What one client does, however large or slow, leaves the server to the others."""

import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import loopwise
import numpy as np
import psutil
import pytest
from loops import open_loop
from loopwise.v1 import sessions_pb2 as pb
from power import PoweredServer
from rig import METRICS, Server, eventually

CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
SERVING = b"\x08\x01"


def peak_mib(server: Server) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def code_of(call) -> str:
    with pytest.raises(grpc.RpcError) as failure:
        call()
    return failure.value.code().name


def test_a_message_past_the_limit_is_refused(server: Server) -> None:
    with grpc.insecure_channel(server.address) as channel:
        request = pb.GetRequest(session="x" * (65 << 20)).SerializeToString()
        get = channel.unary_unary("/loopwise.v1.SessionService/Get")
        assert code_of(lambda: get(request, timeout=60)) == "RESOURCE_EXHAUSTED"


@pytest.mark.footprint
def test_a_caller_without_the_token_cannot_fill_the_memory(start_server) -> None:
    server = start_server("--secure")
    authority = json.loads((server.data_dir / "connection.json").read_text())["ca_certificate"]
    credentials = grpc.ssl_channel_credentials(authority.encode())
    before = peak_mib(server)
    with grpc.secure_channel(server.address, credentials) as channel:
        check, request = channel.unary_unary(CHECK), bytes(300 << 20)
        assert code_of(lambda: check(request, timeout=60)) == "RESOURCE_EXHAUSTED"
        assert check(b"", timeout=60) == SERVING
    assert peak_mib(server) - before < 200


def test_watchers_cannot_fail_the_health_check(start_server) -> None:
    with grpc.insecure_channel(start_server().address) as channel:
        watches = [channel.unary_stream(WATCH)(b"", timeout=60) for _ in range(300)]
        answers = []
        for watch in watches:
            with contextlib.suppress(grpc.RpcError):
                answers.append(next(watch))
        assert answers == [SERVING] * 256
        check = channel.unary_unary(CHECK)
        assert check(b"", timeout=60) == SERVING
        assert code_of(lambda: check(b"\x0a\x04nope", timeout=60)) == "NOT_FOUND"


def test_slow_opens_hold_up_no_update_and_stop_when_abandoned(start_server) -> None:
    server = start_server(METRICS, "--max_memory_mb=1000000")
    # Each of these trackers works out the response of a plant that takes long to settle.
    tracker = loopwise.Tracker(gain=np.zeros((2, 2)), A=0.999 * np.eye(2), B=np.eye(2))
    opens = 2 * psutil.cpu_count() + 8  # more than there are workers for them
    with server.connect() as client, ThreadPoolExecutor(opens) as pool:
        kiln = open_loop(client)
        with server.connect() as hasty:
            calls = [
                pool.submit(open_loop, hasty, count=20_000, controller=tracker)
                for _ in range(opens)
            ]
            eventually(lambda: server.metric("loopwise_streams") >= opens)
            kiln.update(u_max=1)
            assert not any(call.done() for call in calls)
        eventually(lambda: server.metric("loopwise_streams") == 0)
        assert server.metric("loopwise_sessions") == 1
        assert server.metric("loopwise_sessions_in_memory") == 1


def test_calls_that_wait_for_one_session_hold_one_worker(tmp_path: Path) -> None:
    with PoweredServer(tmp_path, METRICS) as server, server.connect() as client:
        busy, other = open_loop(client), open_loop(client, y_max=70)
        server.slow_disk(True)
        calls = psutil.cpu_count() + 80  # more than there are workers for them
        with ThreadPoolExecutor(calls + 1) as pool:
            change = pool.submit(busy.update, Q=2)  # it waits for the disk, in the session's turn
            eventually(lambda: (server.data_dir / "sessions/safety").read_bytes().strip(b"\0"))
            waiting = [pool.submit(busy.update, u_max=3) for _ in range(calls)]
            eventually(lambda: server.metric("loopwise_streams") > calls)
            other.update(u_max=1)
            other.step([75, 0], 1)
            assert not change.done()
            server.slow_disk(False)
            for call in [change, *waiting]:
                call.result()


def test_members_that_share_a_design_get_what_a_lone_loop_gets(client: loopwise.Client) -> None:
    fleet = open_loop(client, "hinf", count=3)
    for weight in (2, 5, 2):
        fleet.update(Q=weight)
        alone = open_loop(client, "hinf", Q=weight)
        np.testing.assert_array_equal(fleet.model(2).K, alone.model().K)


@pytest.mark.footprint
@pytest.mark.parametrize("kind", ["auto", "tracker", "pid"])
def test_the_largest_fleet_stays_near_the_memory_limit_and_can_be_moved(
    start_server, kind: str
) -> None:
    limit = 96
    server = start_server(f"--max_memory_mb={limit}")
    with server.connect() as client:
        small = open_loop(client, kind)
        small.step([0, 0], 1)
        idle, count = peak_mib(server), 100_000
        while True:
            with contextlib.suppress(loopwise.LimitExceeded):
                fleet = open_loop(client, kind, count, name="fleet")
                break
            count = count * 9 // 10
        y = np.ones((count, 2))
        fleet.step(y, 0)
        fleet.update(u_max=4, Q=2)
        snapshot = fleet.snapshot()
        expected = fleet.step(y, 0)
        assert "unsaved" not in fleet.last.flags or "behind" in fleet.last.message
        fleet.delete()
        np.testing.assert_array_equal(client.restore(snapshot).step(y, 0), expected)
    assert peak_mib(server) - idle < 1.25 * limit


def test_the_memory_limit_counts_the_previews_of_readings_that_wrap(start_server) -> None:
    with start_server("--max_memory_mb=64").connect() as client:
        open_loop(client, "pid", 4000).delete()
        with pytest.raises(loopwise.LimitExceeded, match="max_memory_mb"):
            open_loop(client, "pid", 4000, period=360)  # a full preview would be 61 MiB


def test_a_long_name_is_quoted_in_whole_characters(server: Server) -> None:
    name = "x" + "é" * 200
    with grpc.insecure_channel(server.address) as channel:
        stream = channel.stream_stream("/loopwise.v1.SessionService/Stream")
        (reply,) = stream(iter([pb.StepRequest(session=name).SerializeToString()]), timeout=60)
    assert f"'{name[:64]}'" in pb.StepResponse.FromString(reply).error.message
