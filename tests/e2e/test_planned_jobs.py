"""Bands, prices, periods and the actuator's rules in job specs."""

import loopwise
import numpy as np
import pytest

BUILDING = {
    "catalogue": "building",
    "y_low": {"air": {"square": {"offset": 19, "amplitude": 2, "period": 96}}},
    "y_high": [21.2],
    "band_cost": 0.25,
    "price": {"uniform": {"low": 0.1, "high": 0.3}},
    "allowed": [0, [4, 10]],
    "dwell": [5, 3],
    "du_min": 0.2,
    "cost": {"Q": 0},
}


def spec(plant, **more):
    controller = {"pid": {"kp": 4, "ki": 0.2}}
    return {"plants": [plant], "controllers": [controller], "steps": 300, "warmup": 50} | more


def assert_keeps_the_rules(u):
    switches = np.flatnonzero(np.diff(u > 0)) + 1
    assert len(switches) > 4 and ((u == 0) | (u >= 4)).all()
    assert (np.diff(switches) >= np.where(u[switches[:-1]] > 0, 3, 5)).all()
    assert not ((np.diff(u) != 0) & (np.abs(np.diff(u)) < 0.2)).any()


def test_a_controller_is_scored_on_the_band_and_price_and_keeps_the_rules(client):
    job = client.submit(spec(BUILDING, seeds=3))
    run, steps = job.results().iloc[2], job.trajectory(2)
    violation = np.maximum(np.maximum(steps.y_low - steps.y, steps.y - steps.y_high), 0)[:, 0]
    paid = (steps.price * steps.u)[:, 0]
    assert violation[50:].max() > 0 and np.ptp(steps.y_low) == 4
    np.testing.assert_allclose(steps.cost, paid + 0.25 * violation)
    expected = [
        steps.cost[50:].mean(),
        paid[50:].mean(),
        violation[50:].mean(),
        violation[50:].max(),
    ]
    columns = ["mean_cost", "mean_price", "mean_violation", "max_violation"]
    assert run[columns].tolist() == pytest.approx(expected)
    assert_keeps_the_rules(steps.u[:, 0])

    session = job.open_session(2)
    assert session.labels.disturbances.names == ("outdoor", "sun")
    live = [session.step(y, r) for y, r in zip(steps.y, steps.r, strict=True)]
    np.testing.assert_array_equal(live, steps.u)


def test_an_outside_controller_sees_the_band_and_is_held_to_the_rules(client):
    actions = []
    with client.simulate(spec(BUILDING, seeds=2)) as runs:
        while not runs.done:
            runs.step(30 * (runs.y_low - runs.y) + runs.price)
            actions.append(runs.u[1, 0])
    assert_keeps_the_rules(np.array(actions))


def test_an_angle_goes_and_is_scored_the_short_way_round(client):
    plant = {"A": 1, "B": 0.1, "x0": 350, "period": 360, "setpoint": 10}
    job = client.submit(spec(plant, warmup=0))
    assert job.trajectory(0).y[-1] == pytest.approx(370)
    assert job.results()["max_error"][0] == 20


def test_a_band_that_crosses_fails_its_run(client):
    plant = BUILDING | {"y_high": {"steps": {"at": [0, 100], "levels": [30, 10]}}}
    run = client.submit(spec(plant)).results().iloc[0]
    assert (run["status"], run["message"]) == ("failed", "y_low: it is above y_high at step 100")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"y_low": 22}, r"plants\[0\].y_low: the value for air is 22, which is above y_high"),
        ({"y_low": {"wall": 1}}, 'y_low: there is no channel "wall"'),
        ({"price": [1, 2]}, 'price: there is no channel "1"'),
        ({"allowed": [0, [1, 2, 3]]}, r"allowed\[1\]: expected a value, or"),
        ({"allowed": {"heat": [0, [0, 5]]}}, "allowed: heat has 0 and"),
        ({"dwell": [1, 2, 3]}, "dwell: it has 3 values"),
        ({"direction": 2}, "direction: it holds 2"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused_by_name(client, given, cause):
    with pytest.raises(loopwise.InvalidArgument, match=cause):
        client.submit(spec(BUILDING | given))
