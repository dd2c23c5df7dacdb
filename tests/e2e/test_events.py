"""Each change of phase or reason reaches the history once, and a model says whether it is ready."""

from collections.abc import Callable

import loopwise
import numpy as np
import pytest
from loops import Plant, open_loop
from loopwise import Event, Phase
from rig import Server, eventually

NOT_FINITE = "y is not finite, or absurd"
BAD_REFERENCE = "r is not finite, or absurd; the last good one stands"


def play(fleet: loopwise.Fleet, between_steps: Callable[[], None] = lambda: None) -> None:
    """Member 1 loses its sensor for five steps, and member 2 its reference for two."""
    for step in range(10):
        y, r = np.full((3, 2), step / 10), np.zeros((3, 2))
        y[1] = np.nan if 2 <= step < 7 else y[1]
        r[2] = np.nan if step in (2, 3) else 0
        fleet.step(y, r)
        between_steps()


EVENTS = [
    *(Event(0, member, Phase.CONTROLLING, "") for member in range(3)),
    Event(2, 1, Phase.HOLDING, NOT_FINITE),
    Event(2, 2, Phase.CONTROLLING, BAD_REFERENCE),
    Event(4, 2, Phase.CONTROLLING, ""),
    Event(5, 1, Phase.FALLBACK, NOT_FINITE),
    Event(7, 1, Phase.CONTROLLING, ""),
]


def test_each_member_of_a_fleet_has_its_own_events(client: loopwise.Client) -> None:
    with open_loop(client, count=3) as fleet:
        play(fleet)
        assert fleet.history().events == EVENTS
        assert fleet.history(3, 7).events == EVENTS[5:7]
        assert fleet.history(member=2).events == [each for each in EVENTS if each.member == 2]
        for table in (
            fleet.history().to_frame().query("member == 1"),
            fleet.history(member=1).to_frame(),
        ):
            assert table.step[table.reason == NOT_FINITE].tolist() == [2, 5]


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_restart_neither_loses_an_event_nor_repeats_one(
    start_server: Callable[..., Server], checkpoint: bool
) -> None:
    server = start_server()
    with server.connect() as client:
        fleet = open_loop(client, count=3)

        def restart() -> None:
            if checkpoint:
                fleet.update(u_max=4)
            server.restart()

        play(fleet, restart)
        assert fleet.history().events == EVENTS


def test_a_trackers_lost_plant_is_an_event(client: loopwise.Client) -> None:
    tracker = loopwise.Tracker(gain=[[2]], A=[[1.05]], B=[[0.1]])
    with client.open_fleet(8, outputs=1, inputs=1, controller=tracker, u_min=-1, u_max=1) as fleet:
        x, rng = np.zeros((8, 1)), np.random.default_rng(0)
        for step in range(200):
            load = 1.3 * (np.arange(8) == 5)[:, None] * (step >= 100)
            x = 1.05 * x + 0.1 * (fleet.step(x, 0) + load) + rng.normal(0, 0.001, x.shape)
        history = fleet.history(1)
        (event,) = history.events
        assert event.member == 5 and 100 < event.step < 150 and "at its limit" in event.reason
        assert history.flagged("cannot_control").sum() == 200 - event.step


@pytest.mark.parametrize("outputs", [2, ["left", "right"]])
def test_the_guard_and_the_controller_both_give_their_reasons(
    client: loopwise.Client, outputs: int | list[str]
) -> None:
    with client.open(outputs, 1, u_min=-1, u_max=1) as session:
        session.freeze()
        for y in np.random.default_rng(0).normal(0, 0.1, (40, 2)):
            session.step(y, 0)
        own = session.last.message
        assert "frozen" in own
        name = "" if outputs == 2 else "right: "
        session.step([0.01, np.nan], 0)
        session.step([0.02, 0.03], np.nan)
        session.step([0.03, 0.02], 0)
        assert [event.reason for event in session.history(40).events] == [
            f"{name}{NOT_FINITE}; also, {own}",
            f"{BAD_REFERENCE}; also, {own}",
            own,
        ]


def test_a_restored_snapshot_does_not_repeat_an_event(client: loopwise.Client) -> None:
    with open_loop(client) as session:
        session.step([0, 0], 0)
        session.step([np.nan, 0], 0)
        with client.restore(session.snapshot()) as copy:
            copy.step([np.nan, 0], 0)
            copy.step([0, 0], 0)
            assert copy.history().events == [Event(3, 0, Phase.CONTROLLING, "")]


def test_events_are_dropped_with_their_steps(start_server: Callable[..., Server]) -> None:
    count, steps = 500, 100  # some 2.5 MB of history
    with start_server("--history_mb=1").connect() as client:
        fleet = open_loop(client, count=count)
        for step in range(steps):
            fleet.step(np.full((count, 2), step / steps), np.nan if step % 2 else 0)
        eventually(lambda: fleet.history(member=7).steps[0] > 0)
        history = fleet.history(member=7)
        assert [event.step for event in history.events] == history.steps.tolist()


@pytest.mark.parametrize("kind", ["pid", "lqr", "hinf", "ellipsoid"])
def test_a_controller_that_identifies_nothing_is_ready_at_once(
    client: loopwise.Client, kind: str
) -> None:
    with open_loop(client, kind) as session:
        assert (session.model().ready, session.model().verdict) == (True, "")


@pytest.mark.parametrize("kind", [loopwise.Lqr, loopwise.Tracker])
def test_a_model_is_ready_once_it_is_identified(client: loopwise.Client, kind: type) -> None:
    with open_loop(client, controller=kind(gain=np.eye(2), identification_steps=60)) as session:
        model = session.model()
        assert not model.ready and "probing has not ended" in model.verdict
        Plant().run(session, 70)
        model = session.model()
        assert model.ready and "has identified the model" in model.verdict
        phases = [event.phase for event in session.history().events]
        assert phases == ["identifying", "controlling"]


def test_the_verdict_says_what_keeps_a_model_from_being_ready(client: loopwise.Client) -> None:
    lqr = loopwise.Lqr(gain=np.eye(2), identification_steps=60)
    with open_loop(client, controller=lqr) as session:
        for y in np.random.default_rng(0).normal(0, 0.1, (70, 2)):  # the actuator is dead
            session.step(y, 0)
        model, reason = session.model(), session.history().events[-1].reason
        assert not model.ready and "check the actuator" in reason and reason in model.verdict
