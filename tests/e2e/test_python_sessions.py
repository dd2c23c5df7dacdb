"""What a session and a fleet can do, from Python."""

import uuid

import loopwise
import numpy as np
import pytest
from lag import AUTO, PID, Lag
from loopwise.v1.sessions_pb2 import StepRequest, StepResponse


def test_auto_tracks_and_gives_its_model(client):
    plant = Lag()
    with client.open(**AUTO) as session:
        assert session.last is None
        plant.drive(session, 600)
    assert plant.x[0] == pytest.approx(1, abs=0.03)
    assert (session.last.step, session.last.phase) == (599, loopwise.Phase.CONTROLLING)
    model = session.model()
    assert model.matrices["law_D"].shape == (1, 2) and model.fit.shape == (1,)
    system = model.to_statespace(dt=0.5)
    assert system.dt == 0.5
    assert abs(system(np.exp(0.3j))) == pytest.approx(0.5 / abs(np.exp(0.3j) - 0.9), rel=0.15)


def test_leaving_with_detaches_and_deletes_nothing(client):
    name, plant = f"kiln/ü {uuid.uuid4()}", Lag()
    with client.open(**PID, name=name) as session:
        first = plant.drive(session, 5)
    with pytest.raises(loopwise.Closed, match="attach"):
        session.step(0, 0)
    with pytest.raises(loopwise.AlreadyExists):
        client.open(**PID, name=name)

    again = client.attach(name)
    assert (again.id, again.name) == (session.id, name)
    assert np.array_equal([*first, *plant.drive(again, 5)], Lag().drive(client.open(**PID), 10))
    [info] = [each for each in client.sessions() if each.name == name]
    assert (info.controller, info.next_step, info.members) == ("pid", 10, 0)

    again.delete()
    with pytest.raises(loopwise.NotFound):
        client.attach(name)


def test_looking_and_updating_steal_nothing_and_stepping_does(client):
    first = client.open(**PID)
    first.step(0, 1)
    second = client.attach(first.id)
    second.model(), second.history(), second.snapshot(), second.update(u_max=0.25)
    assert first.step(0, 1) == 0.25

    second.step(0, 1)
    assert second.last.step == 2
    for _ in range(2):
        with pytest.raises(loopwise.Superseded):
            first.step(0, 1)
    first.claim()
    first.step(0, 1)
    assert first.last.step == 3


def test_history_holds_what_was_sent_and_answered(client):
    session = client.open(**PID)
    actions = [session.step(0, 1), session.step(np.nan, 2, applied=0.25)]
    actions.append(session.step(-1000, 3, new_episode=True))
    history = session.history()
    np.testing.assert_array_equal(history.y, [[0], [np.nan], [-1000]])
    np.testing.assert_array_equal(history.applied, [[np.nan], [0.25], [np.nan]])
    assert np.array_equal(history.u, actions) and history.r.ravel().tolist() == [1, 2, 3]
    assert history.flagged("clipped").tolist() == [False, False, True]
    assert history.in_phase("holding").tolist() == [False, True, False]
    assert history.new_episodes.tolist() == [False, False, True]
    assert abs(history.times[0] - np.datetime64("now")) < np.timedelta64(10, "m")
    assert history.to_frame()["flags"].tolist() == ["", "bad_reading", "clipped"]
    assert session.history(1, 2).steps.tolist() == [1]
    assert len(session.history(3)) == 0


def test_a_plot_takes_a_name_for_each_channel(client):
    session = client.open(**PID)
    Lag().drive(session, 3)
    figure = session.history().plot(output_names="level")
    assert [axes.get_ylabel() for axes in figure.axes] == ["level", "u"]
    with pytest.raises(loopwise.InvalidArgument, match="input_names must have 1 name"):
        session.history().plot(input_names=["pump", "valve"])


def test_a_history_of_100000_steps_arrives_whole(start_server):
    steps = 100_000
    readings = np.random.default_rng(0).normal(size=(steps, 2))
    with loopwise.connect(start_server().address, timeout=30) as client:
        session = client.open(2, 2, controller=loopwise.Pid(kp=1))
        # Requests go a thousand ahead of their answers, which saves as many round trips.
        stream, actions = client.rpc.start("SessionService/Stream"), []
        naming = {"session": session.id, "writer": session._writer}
        for start in range(0, steps, 1000):
            for step in range(start, start + 1000):
                request = StepRequest(**naming, step=step, y=readings[step].tolist(), r=[1, 1])
                stream.send(request.SerializeToString(), False, 30)
            actions += [list(StepResponse.FromString(stream.receive(30)).u) for _ in range(1000)]
        history = session.history()
    assert np.array_equal(history.steps, np.arange(steps))
    assert np.array_equal(history.y, readings) and np.array_equal(history.u, actions)


def test_a_live_loop_moves_between_servers_with_the_same_actions(client, start_server):
    unbroken = Lag().drive(client.open(**AUTO), 300)
    plant, session = Lag(), client.open(**AUTO)
    actions = [*plant.drive(session, 100)]
    with loopwise.connect(start_server().address, timeout=30) as other:
        there = other.restore(session.snapshot(), name="kiln")
        actions += [*plant.drive(there, 100)]
        with pytest.raises(loopwise.AlreadyExists):
            session.move(other, name="kiln")
        session.step(0, 0)
        back = there.move(client, name=str(uuid.uuid4()))
    actions += [*plant.drive(back, 100)]
    assert np.array_equal(actions, unbroken) and back.last.step == 299


def test_an_update_keeps_the_weights_that_it_does_not_name(client):
    def regulator(**weights):
        return client.open(1, 1, controller=loopwise.Lqr(A=1.2, B=1), **weights)

    session = regulator(Q=20, R=1)
    session.update(R=7)
    assert session.model().K == regulator(Q=20, R=7).model().K
    session.update(Q=3)
    assert session.model().K == regulator(Q=3, R=7).model().K
    with pytest.raises(loopwise.InvalidArgument, match="R"):
        session.update(R=-1)


def test_a_trip_is_logged_once_and_lasts_until_resume(client, caplog):
    session = client.open(**PID, y_max=10, fallback=-2)
    assert [session.step(y, 1)[0] for y in (11, 0)] == [-2, -2]
    assert {"out_of_bounds", "fallback"} <= session.last.flags
    assert ["out_of_bounds" in each.message for each in caplog.records] == [True]
    session.resume()
    assert session.step(0, 1) > 0 and not session.last.flags


def test_a_frozen_session_stops_learning(client):
    plant, session = Lag(), client.open(**AUTO)
    plant.drive(session, 400)
    session.freeze()
    plant.drive(session, 1)
    before = session.model()
    plant.drive(session, 200, r=2)
    assert session.last.phase == "frozen" and "probing" not in session.last.flags
    assert np.array_equal(session.model().A, before.A)
    assert plant.x[0] == pytest.approx(2, abs=0.05)
    session.freeze(False)
    plant.drive(session, 1, r=2)
    assert session.last.phase == "controlling"


def test_auto_takes_over_from_a_shadow_or_from_its_log(client, tmp_path):
    plant, applied = Lag(), None
    shadow = client.open(**AUTO, controller=loopwise.Auto(shadow=True))
    for level in [*np.random.default_rng(0).uniform(-1, 1, 40), 0.2, 0.2, 0.2, 0.2, 0.2]:
        for _ in range(10):
            shadow.step(plant.x, 1, applied=applied)
            applied = plant.apply(level)
    assert shadow.last.phase == "shadow"
    shadow.history().to_frame().to_csv(tmp_path / "log.csv", index=False)
    from_log = client.open(**AUTO, u0=0.2, controller=loopwise.Auto(log=tmp_path / "log.csv"))
    shadow.take_over()

    for session, first in ((shadow, {"applied": applied}), (from_log, {})):
        assert plant.apply(session.step(plant.x, 1, **first)) == pytest.approx(0.2, abs=0.1)
        assert session.last.phase == "controlling"
        plant.drive(session, 50)
        assert plant.x[0] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("controller", [loopwise.Auto(), loopwise.Tracker(gain=0.5, horizon=500)])
def test_a_fleets_members_give_the_bits_of_single_sessions(client, controller):
    count, settings = 3, {**AUTO, "controller": controller}
    fleet = client.open_fleet(count, **settings, seed=10)
    singles = [client.open(**settings, seed=10 + member) for member in range(count)]
    plants = [Lag(member) for member in range(count)]
    for step in range(150):
        y, r = np.array([plant.x for plant in plants]), np.array([1.0, 2.0, -1.0])
        resets = np.arange(count) == step - 90
        if step == 100:
            y[1] = np.nan
        actions = fleet.step(y, r, new_episode=resets)
        for member, (single, plant) in enumerate(zip(singles, plants, strict=True)):
            alone = single.step(y[member], r[member], new_episode=resets[member])
            assert plant.apply(actions[member]).tobytes() == alone.tobytes()
        assert fleet.last.member_flags == [single.last.flags for single in singles]
        assert fleet.last.member_phases == [single.last.phase for single in singles]
        if step == 100:
            assert fleet.last.flagged("bad_reading").tolist() == [False, True, False]
    assert np.array_equal(fleet.model(2).A, singles[2].model().A)
    assert np.array_equal(fleet.history(member=1).u, singles[1].history().u)
    assert np.array_equal(fleet.history().u[:, 2], singles[2].history().u)


@pytest.mark.parametrize(
    "controller",
    [
        loopwise.Tracker(gain=0.5, A=0.9, B=1),
        loopwise.Tracker(gain=0.5, horizon=500),
        loopwise.HInfinity(A=0.9, B=1),
    ],
)
def test_a_fleet_spread_over_the_cores_gives_the_bits_of_single_sessions(client, controller):
    count, settings = 3001, {"controller": controller, "R": 1, "u_min": -9, "u_max": 9}
    fleet = client.open_fleet(count, 2, 2, **settings)
    singles = {at: client.open(2, 2, **settings, seed=at) for at in (0, 127, 128, 1500, 3000)}
    readings = np.random.default_rng(0).normal(size=(80, count, 2))
    readings[30, 128] = np.nan
    for y in readings:
        actions = fleet.step(y, [1, 0])
        for member, single in singles.items():
            assert actions[member].tobytes() == single.step(y[member], [1, 0]).tobytes()
    fleet.delete()


def test_a_fleet_of_10000_steps_and_is_restored(client):
    count = 10_000
    fleet = client.open_fleet(count, 2, 2, controller=loopwise.Tracker(gain=0.5, A=0.9, B=1), R=1)
    y = np.random.default_rng(0).normal(size=(4, count, 2))
    for each in y[:3]:
        assert fleet.step(each, [1, 0]).shape == (count, 2)
    snapshot = fleet.snapshot()
    copy = client.restore(snapshot)
    assert len(snapshot) > 1 << 20 and isinstance(copy, loopwise.Fleet) and copy.count == count
    assert np.array_equal(copy.step(y[3], 0), fleet.step(y[3], 0))
    assert np.array_equal(fleet.history().y, y)
    with pytest.raises(loopwise.InvalidArgument, match=r"\(2, 10000\).*\(10000, 2\)"):
        fleet.step(y[0].T, 0)
    fleet.delete(), copy.delete()
