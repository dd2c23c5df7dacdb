"""The server as a process: starting, stopping, its flags and its limits."""

import json
import os
import socket
import stat
import subprocess
import time

import grpc
import loopwise
import numpy as np
import psutil
import pytest
from loops import Plant, open_loop
from loopwise.v1 import sessions_pb2 as pb
from rig import METRICS, SERVER, eventually

LONG_JOB = {
    "plants": ["paper"],
    "disturbances": ["gaussian"],
    "controllers": ["auto"],
    "steps": 1_000_000,
    "seeds": 1000,
}


def run_server(*flags, **environment):
    return subprocess.run(
        [SERVER, *flags], capture_output=True, text=True, timeout=60, env=os.environ | environment
    )


def test_sigterm_with_idle_streams_and_a_running_job_loses_nothing(start_server):
    server = start_server()
    with server.connect() as client:
        sessions = [open_loop(client) for _ in range(5)]
        for session in sessions:
            Plant().run(session, 7)
        job = client.submit(LONG_JOB)
        assert server.stop(timeout=5) == 0
        server.start()
        assert [info.next_step for info in client.sessions()] == [7] * 5
        assert [each.id for each in client.jobs()] == [job.id]


@pytest.mark.parametrize("shared", ["port", "socket", "folder"])
def test_a_second_server_refuses_what_the_first_holds(start_server, tmp_path, shared):
    first = start_server(listen=f"unix:{tmp_path}/s" if shared == "socket" else "127.0.0.1:0")
    second = run_server(
        f"--listen={'127.0.0.1:0' if shared == 'folder' else first.address}",
        f"--data_dir={first.data_dir if shared == 'folder' else tmp_path / 'data'}",
    )
    assert second.returncode == 1
    assert "in use by another server" in second.stderr
    with loopwise.connect(first.address, timeout=60) as client:
        assert client.sessions() == []


def test_the_socket_of_a_killed_server_is_reused(start_server, tmp_path):
    server = start_server(listen=f"unix:{tmp_path}/s")
    server.restart()
    assert run_server("--check_health", f"--listen={server.address}").returncode == 0
    server.kill()
    assert run_server("--check_health", f"--listen={server.address}").returncode == 1


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--listen=50051", "--listen: '50051' is neither"),
        ("--max_sessions=0", "--max_sessions: 0 is outside"),
        ("--idle_seconds=nan", "--idle_seconds"),
        ("--isa=mmx", "isa"),
        ("--tls_cert=a.pem", "give both or neither"),
        ("--token_file=/nonexistent", "--token_file"),
        ("serve", "'serve' is not a flag"),
    ],
)
def test_a_bad_flag_is_named(tmp_path, flag, cause):
    result = run_server("--listen=127.0.0.1:0", f"--data_dir={tmp_path}", flag)
    assert (result.returncode, cause in result.stderr) == (1, True), result.stderr


def test_the_environment_sets_flags_and_the_command_line_outranks_it(start_server):
    assert "LOOPWISE_MAX_STREAMS" in run_server(LOOPWISE_MAX_STREAMS="many").stderr
    environment = {"LOOPWISE_MAX_STORED_SESSIONS": "1", "LOOPWISE_ISA": "nonsense"}
    server = start_server("--isa=baseline", env=environment)
    assert "level baseline" in server.log()
    with server.connect() as client:
        first = open_loop(client)
        with pytest.raises(loopwise.Error, match="--max_stored_sessions"):
            open_loop(client)
        first.delete()
        open_loop(client)


def test_at_the_session_limit_there_is_a_refusal_and_then_room(start_server):
    server = start_server("--max_sessions=2")
    with server.connect() as client:
        held = [open_loop(client) for _ in range(2)]
        for session in held:
            Plant().run(session, 3)
        with pytest.raises(loopwise.Error, match="--max_sessions"):
            open_loop(client)
        for session in held:
            session.close()

        def opens():
            try:
                return open_loop(client)
            except loopwise.Error:
                return None

        eventually(opens).delete()
        assert client.attach(held[0].id).step([0, 0], 1).shape == (2,)
        assert held[0].info().next_step == 4


def test_sizes_and_memory_past_their_limits_are_refused(start_server):
    server = start_server("--max_memory_mb=4")
    with server.connect() as client:
        with pytest.raises(loopwise.Error, match="--max_memory_mb"):
            open_loop(client, count=50_000)
        with pytest.raises(loopwise.Error, match="at most 100000 members"):
            open_loop(client, count=100_001)
        with pytest.raises(loopwise.Error, match="name: it holds a control character"):
            open_loop(client, name="a\nb")
        assert open_loop(client, count=10).step(np.zeros((10, 2)), 1).shape == (10, 2)


def test_streams_past_the_limit_are_refused_and_health_still_answers(start_server):
    server = start_server("--max_streams=3", METRICS)
    with server.connect() as client:
        sessions = [open_loop(client) for _ in range(4)]
        eventually(lambda: server.metric("loopwise_streams") == 0)
        for session in sessions[:3]:
            session.step([0, 0], 1)
        with pytest.raises(loopwise.Error, match="--max_streams"):
            sessions[3].step([0, 0], 1)
        assert run_server("--check_health", f"--listen={server.address}").returncode == 0


@pytest.mark.footprint
def test_a_client_that_stops_reading_costs_bounded_memory(start_server):
    server = start_server(METRICS)
    with server.connect() as client:
        config = open_loop(client).snapshot()
    with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
        restore = channel.stream_unary("/loopwise.v1.SessionService/Restore")
        reply = restore(iter([pb.RestoreRequest(chunk=config).SerializeToString()]))
        session = pb.RestoreResponse.FromString(reply).session.id
        request = pb.StepRequest(session=session, y=[0, 0], r=[1, 1], preview=[1.0] * 2000)
        before = psutil.Process(server.process.pid).memory_info().rss
        sent = []

        def flood():
            payload = request.SerializeToString()
            while len(sent) < 100_000:  # 1.6 GB
                sent.append(None)
                yield payload

        unread = channel.stream_stream("/loopwise.v1.SessionService/Stream")(flood())

        def stalled():
            count = len(sent)
            time.sleep(1)
            return len(sent) == count

        eventually(stalled)
        assert len(sent) < 100_000
        assert psutil.Process(server.process.pid).memory_info().rss - before < 50 << 20
        unread.cancel()


def test_garbage_is_refused_and_harms_nobody(server, client):
    session = open_loop(client)
    session.step([0, 0], 1)
    host, port = server.address.split(":")
    with socket.create_connection((host, int(port))) as raw:
        raw.sendall(b"GET / HTTP/1.1\r\n\r\n")
    with grpc.insecure_channel(server.address) as channel:
        for method, code in [
            ("Open", "INVALID_ARGUMENT"),
            ("Step", "INVALID_ARGUMENT"),
            ("Nope", "UNIMPLEMENTED"),
        ]:
            with pytest.raises(grpc.RpcError) as failure:
                channel.unary_unary(f"/loopwise.v1.SessionService/{method}")(
                    b"\xff\xff", timeout=60
                )
            assert failure.value.code().name == code
    session.step([0, 0], 1)
    assert session.last.step == 1


def test_a_slow_loop_costs_no_polling(start_server):
    server = start_server("--poll_us=20000")
    process = psutil.Process(server.process.pid)
    with server.connect() as client:
        session = open_loop(client)
        Plant().run(session, 200)
        time.sleep(0.1)
        before = sum(process.cpu_times()[:2])
        for _ in range(25):
            session.step([0, 0], 1)
            time.sleep(0.04)
        assert sum(process.cpu_times()[:2]) - before < 0.25  # polling would take 0.5 s


def test_made_credentials_are_private_lasting_and_never_logged(start_server):
    server = start_server("--secure", METRICS)
    file = server.data_dir / "connection.json"
    made = json.loads(file.read_text())
    assert "PRIVATE" not in file.read_text()
    for path in [server.data_dir, *server.data_dir.iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert run_server("--check_health", "--secure", f"--listen={server.address}").returncode == 0
    with (
        loopwise.connect(file, token="x" * 64, timeout=60) as client,
        pytest.raises(loopwise.Error, match="token"),
    ):
        client.sessions()
    assert server.metric("loopwise_unauthenticated_calls_total") == 1
    server.restart()
    assert json.loads(file.read_text()) == made
    with loopwise.connect(file, timeout=60) as client:
        assert open_loop(client).step([0, 0], 1).shape == (2,)
    assert str(file) in server.log()
    assert made["token"] not in server.log()


def test_beyond_loopback_the_server_is_closed_by_default(start_server):
    server = start_server(listen="0.0.0.0:0")
    loopback = "127.0.0.1:" + server.address.rsplit(":", 1)[1]
    with loopwise.connect(loopback, timeout=1) as client, pytest.raises(loopwise.Error):
        client.sessions()
    with loopwise.connect(server.data_dir / "connection.json", timeout=60) as client:
        assert (client.address, client.sessions()) == (loopback, [])
