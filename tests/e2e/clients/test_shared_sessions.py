"""On a sound link, every client gets what the protocol's unary calls get."""

import math

import pytest
from drivers import Code
from loopwise.v1 import sessions_pb2 as pb
from shared_loop import Loop, learner, outcome, refusal


def test_every_field_of_a_step_arrives(connect, server, unary):
    def play(driver):
        loop = Loop(driver).run(60)
        loop.run(applied=[0.25]).run(3, preview=[1, 2, 3]).run(new_episode=True).run(5)
        loop.run(y=[math.nan]).run(y=[math.inf]).run(5)
        driver("update", pb.UpdateRequest(frozen=True))
        return loop.run(5).outcomes

    outcomes = play(connect(server.address))
    assert outcomes == play(unary)
    assert pb.FLAG_BAD_READING in outcomes[70][3]
    assert outcomes[-1][2] == pb.PHASE_FROZEN


def test_matrices_travel_row_by_row(connect, server):
    def matrix(*rows):
        values = [value for row in rows for value in row]
        return {"rows": len(rows), "columns": len(rows[0]), "values": values}

    driver = connect(server.address)
    lqr = {"a": matrix([1, 1], [0, 1]), "b": matrix([0], [1])}
    cost = {"q": matrix([1, 0], [0, 1]), "r": matrix([1])}
    config = {"outputs": 2, "inputs": 1, "controller": {"lqr": lqr}, "cost": cost}
    driver("open", pb.OpenRequest(config=config))
    assert driver("step", pb.StepRequest(y=[1, 2], r=[0, 0])).u == pytest.approx([-2.9099401482])
    assert driver("model").k.values == pytest.approx([0.4220824404, 1.2439288539])
    assert driver("model").ready


def test_a_rejected_step_does_not_count(connect, server, unary):
    loop = Loop(connect(server.address)).run(5)
    assert refusal(loop.driver, "step", loop.reading(y=[1, 2, 3])).code == Code.INVALID_ARGUMENT
    assert loop.run(20).outcomes == Loop(unary).run(25).outcomes


def test_a_fleet_steps_in_one_message(connect, server, unary):
    def play(driver):
        driver("open", learner(members=3))
        x, outcomes = [0.0, 1.0, 2.0], []
        for step in range(40):
            y = [x[0], math.nan, x[2]] if step == 20 else x
            reset = [2] if step == 30 else []
            response = driver("step", pb.StepRequest(y=y, r=[1, 2, 3], new_episode_members=reset))
            x = [0.9 * each + 0.5 * u for each, u in zip(x, response.u, strict=True)]
            outcomes.append((outcome(response), list(response.member_flags)))
        return outcomes

    outcomes = play(connect(server.address))
    assert outcomes == play(unary)
    assert [mask >> pb.FLAG_BAD_READING & 1 for mask in outcomes[20][1]] == [0, 1, 0]


def test_the_history_says_when_and_why_the_phase_changed(connect, server):
    driver = connect(server.address)
    config = {"outputs": 1, "inputs": 1, "controller": {"pid": {"kp": [1]}}}
    driver("open", pb.OpenRequest(config=config))
    for y in (0, 1, math.nan, math.nan, 2, 3):
        driver("step", pb.StepRequest(y=[y], r=[0]))
    assert [(e.step, e.members, e.phase, e.reason) for e in driver("history").events] == [
        (0, [0], pb.PHASE_CONTROLLING, ""),
        (2, [0], pb.PHASE_HOLDING, "y is not finite, or absurd"),
        (4, [0], pb.PHASE_CONTROLLING, ""),
    ]


def test_a_model_says_why_it_is_not_ready(connect, server):
    driver = connect(server.address)
    lqr = {"gain": {"rows": 1, "columns": 1, "values": [0.5]}}
    limits = {"u_min": [-1], "u_max": [1]}
    config = {"outputs": 1, "inputs": 1, "limits": limits, "controller": {"lqr": lqr}}
    driver("open", pb.OpenRequest(config=config))
    model = driver("model")
    assert not model.ready
    assert model.verdict == "There is no model yet, because the probing has not ended."


def test_a_large_history_and_snapshot_arrive_whole(connect, server):
    driver, members = connect(server.address), 1000
    config = {"outputs": 3, "inputs": 3, "controller": {"pid": {"kp": [1, 2, 3]}}}
    driver("open", pb.OpenRequest(config=config, members=members))
    reading = pb.StepRequest(y=range(3 * members), r=[0] * 3 * members)
    actions = [u for _ in range(15) for u in driver("step", reading).u]
    history = driver("history")
    assert list(history.u) == actions
    assert len(history.phases) == 15 * members

    snapshot = driver("snapshot")
    assert len(snapshot) > 1 << 20
    expected = outcome(driver("step", reading))
    driver("delete")
    driver("restore", pb.RestoreRequest(chunk=snapshot))
    assert outcome(driver("step", reading)) == expected
    driver("delete")


def test_a_restored_session_goes_on_and_a_damaged_snapshot_is_refused(connect, server, unary):
    loop = Loop(connect(server.address)).run(30)
    snapshot = loop.driver("snapshot")
    for damaged in (b"", snapshot[:-1]):
        error = refusal(loop.driver, "restore", pb.RestoreRequest(chunk=damaged))
        assert error.code == Code.INVALID_ARGUMENT
    assert loop.driver("restore", pb.RestoreRequest(chunk=snapshot)) != loop.id
    assert loop.run(30).outcomes == Loop(unary).run(60).outcomes


def test_a_session_has_one_writer(connect, server, unary):
    first, second = connect(server.address), connect(server.address)
    loop = Loop(first).run(10)
    second("attach", pb.GetRequest(session=loop.id))
    assert len(second("history").steps) == 10
    loop.run(10)  # looking has disturbed nothing
    loop.driver = second
    loop.run(10)
    assert refusal(first, "step", loop.reading()).code == Code.ABORTED
    assert loop.run(10).outcomes == Loop(unary).run(40).outcomes


def test_a_session_never_restarts_from_nothing(connect, server):
    loop = Loop(connect(server.address)).run(3)
    other = connect(server.address)
    other("attach", pb.GetRequest(session=loop.id))
    other("delete")
    for _ in range(2):
        assert refusal(loop.driver, "step", loop.reading()).code == Code.NOT_FOUND
    assert refusal(other, "attach", pb.GetRequest(session=loop.id)).code == Code.NOT_FOUND


def test_at_the_limit_there_is_a_refusal_and_then_room(connect, start_server, unary):
    server = start_server("--max_sessions=1")
    doomed, driver = connect(server.address), connect(server.address)
    loop = Loop(doomed, name="oven").run(10)
    assert refusal(driver, "open", learner(name="oven")).code == Code.ALREADY_EXISTS
    assert refusal(driver, "open", learner()).code == Code.RESOURCE_EXHAUSTED

    doomed.close()
    driver("attach", pb.GetRequest(session="oven"))
    loop.driver = driver
    assert loop.run(10).outcomes == Loop(unary).run(20).outcomes
    driver("delete")
    opened = driver("open", learner())
    assert [session.id for session in driver("list").sessions] == [opened]


def test_a_step_with_other_values_or_ahead_is_told_the_expected_number(unary):
    loop = Loop(unary).run(7)
    for step in (6, 8):
        with pytest.raises(Exception, match=r"FAILED_PRECONDITION.*\b7\b"):
            unary.call("Step", loop.reading(session=loop.id, step=step))


@pytest.mark.parametrize("connect", ["cpp"], indirect=True)
def test_the_cpp_client_takes_over_and_watches(connect, server):
    driver = connect(server.address)
    session = driver("open", learner())
    assert "will probe" in driver("take_over").warning
    driver("step", pb.StepRequest(y=[3], r=[1]))
    change = driver("watch", pb.WatchRequest(session=session, start=0))
    assert change.first and list(change.steps.y) == [3]
