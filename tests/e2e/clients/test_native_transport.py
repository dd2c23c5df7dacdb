"""The extension in `loopwise_native`, below the Python client."""

import subprocess
import sys
import threading

import loopwise_native as native
import pytest
from loopwise.v1 import sessions_pb2 as pb

STREAM = "/loopwise.v1.SessionService/Stream"

BOTH_LIBRARIES = """
import sys
import {first}
import {second}

CHECK, SERVING = "/grpc.health.v1.Health/Check", b"\\x08\\x01"
theirs = grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)]).unary_unary(CHECK)
ours = loopwise_native.Channel(sys.argv[1], [("grpc.enable_http_proxy", 0)], [], None)
for _ in range(20):
    assert theirs(b"", timeout=60) == SERVING
    call = ours.start(CHECK)
    call.send(b"", True, 60)
    assert (call.receive(60), call.receive(60)) == (SERVING, None)
"""

FORK = """
import os, sys
import loopwise_native as native

channel = native.Channel(sys.argv[1], [("grpc.enable_http_proxy", 0)], [], None)
call = channel.start(sys.argv[2])
call.exchange(b"", 60)
if os.fork() == 0:
    for each in (call, channel.start(sys.argv[2])):
        try:
            each.exchange(b"", 60)
        except native.Failure as failure:
            print(failure.args[1])
else:
    assert os.wait()[1] == 0
    assert call.exchange(b"", 60)
"""


def run(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=50).stdout


@pytest.fixture
def channel(server):
    return native.Channel(server.address, [("grpc.enable_http_proxy", 0)], [], None)


@pytest.mark.parametrize("order", [("grpc", "loopwise_native"), ("loopwise_native", "grpc")])
def test_it_works_beside_grpcio(server, order):
    run(BOTH_LIBRARIES.format(first=order[0], second=order[1]), server.address)


def test_a_forked_child_fails_at_once_and_leaves_the_parents_stream_alone(server):
    assert run(FORK, server.address, STREAM).count("forked") == 2


def test_another_thread_runs_during_a_wait_and_can_cancel_it(channel):
    call = channel.start(STREAM)
    assert pb.StepResponse.FromString(call.exchange(b"", 60)).HasField("error")
    threading.Timer(0.05, call.cancel).start()
    for _ in range(2):
        with pytest.raises(native.Failure) as caught:
            call.receive(60)
        assert caught.value.args[0] == 1


def test_a_call_outlives_its_closed_channel(channel):
    call = channel.start(STREAM)
    channel.close()
    assert call.exchange(b"", 60)
    with pytest.raises(native.Failure, match="closed"):
        channel.start(STREAM)


def test_misuse_raises(channel):
    for arguments in ((), ("text", 1), (b"", None)):
        with pytest.raises(TypeError):
            channel.start(STREAM).exchange(*arguments)
    with pytest.raises(TypeError):
        native.Call()
    with pytest.raises(TypeError):
        native.Channel("unix:/s", [("key", 1.5)], [], None)
    with pytest.raises(native.Failure):
        channel.start(STREAM).receive(float("nan"))

    ended = channel.start(STREAM)
    ended.send(b"", True, 60)
    with pytest.raises(native.Failure):
        ended.send(b"", True, 60)
