"""The Python client over a link that fails, on each transport.

A wait that should end by a short timeout is given a generous bound, which only tells it from a wait
for the long default.
"""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import loopwise
import numpy as np
import pytest
from lag import AUTO, PID, Lag
from loopwise.v1.sessions_pb2 import StepRequest
from rig import eventually

pytestmark = pytest.mark.usefixtures("each_transport")


@pytest.fixture
def link(server, proxy):
    return proxy(server.address)


@pytest.fixture
def far(link, each_transport):
    """A client on the other side of the link."""
    with loopwise.connect(link.address, timeout=30) as connected:
        yield connected


def test_a_lost_reply_is_sent_again_and_counts_once(far, link, client):
    plant, session = Lag(), far.open(**PID)
    actions = [*plant.drive(session, 500)]
    lost = link.lose_reply()
    actions += [*plant.drive(session, 10)]
    assert lost.is_set()
    assert np.array_equal(actions, Lag().drive(client.open(**PID), 510))


def test_a_retried_open_makes_one_session(far, link, each_transport):
    lost = link.lose_reply()
    session = far.open(**PID, name=f"retried on {each_transport}")
    assert lost.is_set()
    assert [each.id for each in far.sessions() if each.name == session.name] == [session.id]
    lost = link.lose_reply()
    session.delete()
    assert lost.is_set()


@pytest.mark.parametrize("stalled", ["replies", "requests"])
def test_a_late_answer_is_never_taken_for_a_new_one(far, link, stalled):
    session = far.open(1, 1, controller=loopwise.Pid(kp=1))
    for step in range(7):
        session.step(-step, 0)
    link.stall(stalled)
    started = time.monotonic()
    with pytest.raises(loopwise.Timeout, match="step 7"):
        session.step(-7, 0, timeout=0.1)
    assert 0.1 <= time.monotonic() - started < 3
    assert session.last.step == 6
    link.resume()
    assert session.step(-8, 0) == 8 and session.last.step == 8
    assert session.history().y.ravel().tolist() == [-step for step in range(9)]


def test_the_server_is_told_how_many_steps_went_unanswered(far, link, monkeypatch):
    session = far.open(**PID)
    session.step(0, 1)
    link.stall()
    for _ in range(3):
        with pytest.raises(loopwise.Timeout):
            session.step(0, 1, timeout=0.05)
    link.resume()
    sent, exchange = [], session._stepper._exchange

    def record(request, *rest):
        sent.append(StepRequest.FromString(request))
        return exchange(request, *rest)

    monkeypatch.setattr(session._stepper, "_exchange", record)
    session.step(0, 1), session.step(0, 1)
    assert [(each.step, each.unanswered) for each in sent] == [(1, 0), (2, 3), (3, 0)]


def test_a_connection_that_stays_silent_is_replaced(far, link):
    session = far.open(**PID)
    session.step(0, 1)
    link.blackhole()
    with pytest.raises(loopwise.Timeout):
        session.step(0, 1, timeout=0.1)
    session.step(0, 1, timeout=10)
    assert session.last.step == 2
    eventually(lambda: link.connections == 1)


def test_every_other_call_has_a_deadline_too(link):
    with loopwise.connect(link.address, timeout=30) as far:
        session = far.open(**PID)
        far.rpc.call_timeout = 0.05
        link.stall()
        calls = [session.model, session.history, session.snapshot, session.freeze, far.sessions]
        for call in (*calls, lambda: far.open(**PID), lambda: far.restore(b"x"), session.delete):
            with pytest.raises(loopwise.Timeout):
                call()


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_step_waits_for_a_restart_and_nothing_is_lost(start_server, client, how):
    server = start_server()
    with loopwise.connect(server.address, timeout=60) as near:
        plant, session = Lag(), near.open(**AUTO)
        actions = [*plant.drive(session, 100)]
        getattr(server, how)()
        restart = threading.Timer(0.1, server.start)
        restart.start()
        actions += [*plant.drive(session, 100)]
        restart.join()
    assert np.array_equal(actions, Lag().drive(client.open(**AUTO), 200))


def test_a_session_never_restarts_from_nothing_in_silence(client):
    session = client.open(**PID)
    session.step(0, 1)
    client.attach(session.id).delete()
    with pytest.raises(loopwise.NotFound):
        session.step(0, 1)


def test_the_session_limit_is_a_clear_refusal_and_then_there_is_room(start_server):
    with loopwise.connect(start_server("--max_sessions=1").address, timeout=30) as near:
        first = near.open(**PID)
        with pytest.raises(loopwise.LimitExceeded, match="max_sessions"):
            near.open(**PID)
        first.delete()
        assert near.open(**PID).step(0, 1) > 0


def test_an_absent_server_is_named(tmp_path):
    absent = loopwise.connect(f"unix:{tmp_path}/absent", timeout=0.2)
    with absent, pytest.raises(loopwise.Unavailable, match="cannot reach a server at unix:"):
        absent.open(**PID)


def test_threads_share_a_client_and_take_turns_on_a_session(client):
    shared = client.open(**PID)

    def work(seed):
        for _ in range(50):
            shared.step(0, 0)
        return Lag(seed).drive(client.open(**PID), 50)

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(work, range(4)))
    assert shared.last.step == 199
    assert np.array_equal(together, [Lag(seed).drive(client.open(**PID), 50) for seed in range(4)])


def test_closing_the_client_ends_a_step_on_another_thread(far, link):
    session = far.open(**PID)
    link.stall()
    threading.Timer(0.1, far.close).start()
    with pytest.raises(loopwise.Closed):
        session.step(0, 1)


def test_ctrl_c_while_grpcio_begins_a_call_spoils_nothing(server, each_transport, monkeypatch):
    if each_transport != "grpcio":
        pytest.skip("only grpcio begins a call in Python")

    def interrupt(state):
        raise KeyboardInterrupt

    with loopwise.connect(server.address) as near:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("grpc._channel._run_channel_spin_thread", interrupt)
            near.sessions()
        assert near.open(**PID).step(0, 1) > 0


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


FORK = """
import os, sys, loopwise
with loopwise.connect() as client:
    session = client.open(1, 1, controller=loopwise.Pid(kp=1))
    session.step(0, 1)
    if os.fork() == 0:
        for call in (lambda: session.step(0, 1), session.model, loopwise.connect):
            try:
                call()
            except loopwise.Closed as error:
                print("spawn" in str(error), flush=True)
        sys.exit()
    print(os.wait()[1], session.step(0, 2)[0])
"""


def test_a_forked_child_gets_advice_and_does_no_harm():
    with run_python(FORK) as process:
        assert process.communicate(timeout=60)[0].split() == ["True"] * 3 + ["0", "2.0"]


INTERRUPT = """
import signal, sys, loopwise
signal.signal(signal.SIGINT, signal.default_int_handler)
session = loopwise.connect(sys.argv[1], timeout=600).open(1, 1, controller=loopwise.Pid(kp=1))
print(session.step(0, 1)[0], session.id, flush=True)
input()
try:
    session.step(0, 2)
except KeyboardInterrupt:
    print("interrupted", flush=True)
print(session.step(0, 3)[0], session.last.step)
"""


def test_ctrl_c_ends_a_step_and_the_loop_can_go_on(link, client):
    with run_python(INTERRUPT, link.address) as process:
        watched = client.attach(process.stdout.readline().split()[1])
        link.stall("replies")
        print(file=process.stdin, flush=True)
        while watched.info().next_step < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        link.resume()
        assert process.communicate(timeout=60)[0].split() == ["3.0", "2"]
