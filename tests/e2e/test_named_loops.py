"""Names, units, disturbances and the guard's settings, through the Python client."""

import io

import loopwise
import numpy as np
import pandas as pd
import pytest
from loopwise import Auto, InvalidArgument, Pid
from loopwise.cli.main import main

ROOM = {
    "outputs": ["temperature", "phase"],
    "inputs": ["heat", "fan"],
    "disturbances": ["outdoor", "sun"],
    "units": {"temperature": "°C", "heat": "kW"},
    "dt": 900,
    "controller": Pid(kp={"heat": 2, "fan": 1}),
}


def test_dicts_stand_for_lists_and_an_update_keeps_what_they_leave_out(client):
    session = client.open(**ROOM, u_max={"heat": 10, "fan": 3}, Q={"phase": 5})
    y, r = {"phase": 1, "temperature": 18}, pd.Series({"phase": 9, "temperature": 20})
    assert session.step(y, r, d={"sun": [1, 2, 3], "outdoor": 4}).tolist() == [4, 3]
    session.update(u_max={"heat": 1}, Q={"temperature": 2})
    assert session.step(y, r, d=pd.DataFrame({"sun": [5], "outdoor": [6]})).tolist() == [1, 3]
    assert session.info().config.cost.q.values == [2, 0, 0, 5]
    assert session.history().d.tolist() == [[4, 1], [6, 5]]

    session.step({"temperature": 18}, r)
    assert session.last.phase == "holding" and session.last.message.startswith("phase: y is not")
    with pytest.raises(InvalidArgument, match=r"y: 'temp' is none of the outputs \(temperature, "):
        session.step({"temp": 18}, r)
    with pytest.raises(InvalidArgument, match="r: it has no value for phase"):
        session.step(y, {"temperature": 20})


def test_labels_reach_tables_plots_exports_and_logs(client, server, capsys):
    session = client.open(**ROOM)
    for k in range(20):
        session.step([18 + k / 10, k], 20, d=[k, -k], applied=[k, 1])
    history = client.attach(session.id).history()
    frame = history.to_frame()
    assert frame.attrs == {"units": ROOM["units"], "dt": 900}
    assert frame["phase (y)"].tolist() == frame["outdoor"].tolist() == list(range(20))
    assert frame["seconds"][2] == 1800 and frame["temperature reference"][0] == 20
    panels = history.plot().axes
    captions = ["temperature (°C)", "phase", "heat (kW)", "fan", "outdoor", "sun"]
    assert [axes.get_ylabel() for axes in panels] == captions
    assert panels[-1].get_xlabel() == "time (h)"

    main(["sessions", "export", session.id, "--server", server.address])
    exported = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert exported["heat unit"][0] == "kW"
    for log, labels in (exported, session.labels), (history, loopwise.Labels.of(2, 2, 2)):
        auto = Auto(log=log).for_loop(labels)
        np.testing.assert_array_equal(auto.log_d, history.d)
        np.testing.assert_array_equal(auto.log_u[:-1], history.applied[1:])
    with pytest.raises(InvalidArgument, match="another dt than 60 s"):
        Auto(log=history).for_loop(loopwise.Labels.of(2, 2, 2, dt=60))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (
            {"inputs": ["heat", "sun"], "controller": "auto"},
            "disturbances: two channels are called 'sun'",
        ),
        ({"outputs": ["a", "b\n"], "units": None}, "outputs: a name holds a control character"),
        ({"outputs": ["a", 1]}, "a name in outputs must be Unicode text"),
        ({"units": {"hat": "kW"}}, "units: no channel is called 'hat'"),
        ({"dt": 0}, "dt is 0"),
        (
            {"y_low": {"phase": 3}, "y_high": 2},
            "y_low: the value for phase is 3, which is above y_high",
        ),
        ({"band_cost": 0}, "band_cost: the value for temperature is 0"),
        ({"direction": {"temperature": {"fan": 2}}}, "direction: it holds 2"),
        ({"allowed": {"fan": [0, (0, 1)]}}, r"allowed: fan has 0 and \(0, 1\), which overlap"),
        ({"allowed": {"fan": [(2, 1)]}}, "allowed: fan has the range"),
        ({"allowed": []}, "allowed is empty"),
        ({"allowed": [0, np.nan]}, "allowed: heat has nan"),
        ({"allowed": [0, 5], "u_min": 1, "u_max": 4}, "`allowed` has no value"),
        ({"allowed": [0, 5], "fallback": 1}, "fallback: the value for heat is 1, which is not in"),
        ({"dwell": 3}, "dwell: it needs `allowed`"),
        ({"allowed": [0, 1], "dwell": [1, 2, 3]}, "dwell has shape"),
        ({"allowed": [0, 1], "dwell": -1}, "dwell is -1"),
        ({"allowed": [0, 1], "dwell": 1.5}, "dwell must be a whole number"),
        ({"du_min": 2, "du_max": 1}, "du_min: the value for heat is 2, which is above du_max"),
        ({"period": -1}, "period: the value for temperature is -1"),
        ({"patience": 10**7}, "patience: it is 10000000"),
        ({"controller": Auto(log_y=np.ones((5, 2)), log_u=np.ones((5, 2))), "probe": 1}, "log_d: "),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused_by_name(client, given, cause):
    with pytest.raises(InvalidArgument, match=cause):
        client.open(**ROOM | given)


def test_a_fleet_takes_rows_or_forecasts_for_all_or_for_each(client):
    fleet = client.open_fleet(3, **ROOM)
    each = np.arange(6.0).reshape(3, 2)
    ahead = np.stack([each, -each], axis=1)
    for d in [7, 8], each, ahead, ahead[1:2], {"outdoor": [1, 2, 3], "sun": [[4, 5]]}:
        fleet.step({"temperature": [1, 2, 3], "phase": 0}, 0, d=d)
    expected = [[[7, 8]] * 3, each, each, [each[1]] * 3, [[1, 4], [2, 4], [3, 4]]]
    np.testing.assert_array_equal(fleet.history().d, expected)
    np.testing.assert_array_equal(fleet.history(member=2).d, np.array(expected)[:, 2])
    with pytest.raises(InvalidArgument, match=r"d has shape \(9, 2\).*\(1 or 3, steps, 2\)"):
        fleet.step(each, 0, d=np.ones((9, 2)))
    with pytest.raises(InvalidArgument, match="d: it has 10001 steps, and the limit is 10000"):
        fleet.step(each, 0, d=np.ones((1, 10_001, 2)))


@pytest.mark.parametrize("applied", [False, True])
def test_a_pi_on_a_relay_keeps_its_dwells_and_its_setpoint(client, applied):
    session = client.open(1, 1, controller=Pid(kp=1, ki=0.02), allowed=[1, 0], dwell=[4, 7])
    x, u = 0.0, None
    for _ in range(1500):
        u = session.step(x, 0.3, applied=u if applied else None)
        x += 0.01 * (u[0] - x)
    history = session.history()
    u = history.u[:, 0]
    switches = np.flatnonzero(np.diff(u)) + 1
    assert set(u) == {0, 1}
    assert (np.diff(switches) >= np.where(u[switches[:-1]] == 1, 4, 7)).all()
    assert history.y[1000:].mean() == pytest.approx(0.3, abs=0.01)


def test_dwells_turns_and_labels_survive_a_crash_and_a_snapshot(start_server):
    server = start_server()
    settings = ROOM | {"allowed": {"fan": [-1, 0, (1, 3)]}, "dwell": 6, "period": {"phase": 1}}
    settings["controller"] = Pid(kp=5, ki=0.1, kd=1)
    readings = np.random.default_rng(0).normal(0.1, 0.1, (60, 2)).cumsum(axis=0) % 1
    with server.connect() as client:
        steady, crashed = client.open(**settings), client.open(**settings)
        expected = [steady.step(y, 0.5, d=y) for y in readings]
        found = []
        for k, y in enumerate(readings):
            if k == 20:
                server.restart()
            if k > 40:
                crashed = client.restore(crashed.snapshot())
            found.append(crashed.step(y, 0.5, d=y))
        np.testing.assert_array_equal(found, expected)
        assert all(info.labels == steady.labels for info in client.sessions())
