"""When the link or the server fails, every client still takes each step once."""

import contextlib
import os
import threading
import time

import pytest
from drivers import Code, Refused
from lag import PID
from rig import eventually
from shared_loop import Loop, learner, refusal


def test_a_lost_reply_is_asked_for_again(connect, server, proxy, unary):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(30)
    lost = link.lose_reply()
    loop.run(15)
    assert lost.is_set()
    link.drop()
    assert loop.run(15).outcomes == Loop(unary).run(60).outcomes


def test_a_retried_open_makes_one_session(connect, start_server, proxy):
    link = proxy(start_server().address)
    driver = connect(link.address)
    lost = link.lose_reply()
    opened = driver("open", learner(name="oven"))
    assert lost.is_set()
    assert [session.id for session in driver("list").sessions] == [opened]


@pytest.mark.parametrize("held", ["requests", "replies"])
@pytest.mark.parametrize("timeouts", [1, 2])
def test_a_late_answer_is_never_taken_for_a_new_one(connect, server, proxy, unary, held, timeouts):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(27)
    link.stall(held)
    for _ in range(timeouts):
        assert refusal(loop.driver, "step", loop.reading(), timeout=0.05).code == (
            Code.DEADLINE_EXCEEDED
        )
    link.resume()
    loop.run(applied=[0.5]).run(20)

    expected = Loop(unary).run(27)
    unary("step", expected.reading())
    expected.run(applied=[0.5], unanswered=timeouts).run(20)
    assert loop.outcomes == expected.outcomes


def test_a_stalled_link_gives_a_prompt_timeout(connect, server, proxy):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(3)
    link.stall()

    def wait():
        start = time.monotonic()
        error = refusal(loop.driver, "step", loop.reading(), timeout=0.1)
        assert error.code == Code.DEADLINE_EXCEEDED
        return time.monotonic() - start

    # A loaded machine may hold up any one try.
    assert any(0.1 <= wait() < 0.2 for _ in range(10))
    link.resume()
    assert loop.run().outcomes[-1][0] == 4


def test_steps_go_through_again_if_one_round_trip_fits_the_timeout(connect, server, proxy):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(3)
    link.stall()
    assert refusal(loop.driver, "step", loop.reading(), timeout=0.05).code == Code.DEADLINE_EXCEEDED
    link.delay = 0.08  # each way, so two round trips do not fit
    link.resume()

    def answered():
        with contextlib.suppress(Refused):
            return loop.driver("step", loop.reading(), timeout=0.3)

    eventually(answered, seconds=20)


def test_a_step_in_doubt_outlasts_a_refusal_for_want_of_room(connect, start_server, proxy, unary):
    server = start_server()
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(20)
    link.stall("replies")
    with server.connect() as other:
        assert refusal(loop.driver, "step", loop.reading(), timeout=0.1).code == (
            Code.DEADLINE_EXCEEDED
        )
        eventually(lambda: other.sessions()[0].next_step == 21)
        server.flags = ("--max_sessions=1",)
        server.restart()
        link.resume()
        rival = other.open(**PID)
        rival.step(0, 1)  # its stream keeps it in memory
        assert refusal(loop.driver, "step", loop.reading()).code == Code.RESOURCE_EXHAUSTED
        rival.delete()
    loop.run(10)

    expected = Loop(unary).run(20)
    unary("step", expected.reading())
    assert loop.outcomes == expected.run(unanswered=2).run(9).outcomes


def test_a_step_too_large_for_the_socket_times_out_too(connect, server, proxy):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(3)
    link.stall()
    reading = loop.reading(preview=[1.0] * 1000)
    reading.preview.extend(list(reading.preview) * 1500)
    assert refusal(loop.driver, "step", reading, timeout=0.2).code == Code.DEADLINE_EXCEEDED


def test_a_link_that_never_delivers_again_is_replaced(connect, server, proxy):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(3)
    link.blackhole()
    assert refusal(loop.driver, "step", loop.reading(), timeout=0.05).code == Code.DEADLINE_EXCEEDED
    assert loop.driver("step", loop.reading(), timeout=15).step == 4  # before keepalive could tell


def test_a_step_waits_for_the_server_to_come_back(connect, start_server, unary):
    server = start_server()
    loop = Loop(connect(server.address)).run(20)
    server.kill()
    revival = threading.Timer(0.1, server.start)
    revival.start()
    loop.run(20)
    revival.join()

    assert server.stop() == 0
    server.start()
    assert loop.run(20).outcomes == Loop(unary).run(60).outcomes


def test_with_no_server_a_call_says_so(connect, tmp_path_factory):
    driver = connect(f"unix:{tmp_path_factory.mktemp('empty')}/socket", timeout=0.5)
    assert refusal(driver, "open", learner()).code == Code.UNAVAILABLE


@pytest.mark.skipif("LOOPWISE_LONG" not in os.environ, reason="takes minutes; set LOOPWISE_LONG=1")
def test_a_silent_plant_keeps_its_connection(connect, server, proxy, unary):
    link = proxy(server.address)
    loop = Loop(connect(link.address)).run(10)
    before = list(link._links)
    time.sleep(130)
    assert loop.run(10).outcomes == Loop(unary).run(20).outcomes
    assert link._links == before
