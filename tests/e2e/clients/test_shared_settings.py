"""Names, disturbances and the actuator's rules reach the server from every client."""

import math

import pytest
from drivers import Code
from loopwise.v1 import common_pb2
from loopwise.v1 import sessions_pb2 as pb
from shared_loop import refusal

LABELS = common_pb2.Labels(
    outputs=["angle"], inputs=["torque"], disturbances=["wind", "ice"], units={"angle": "°"}, dt=0.5
)


def request(**settings):
    return pb.OpenRequest(config={"labels": LABELS, "controller": {"pid": {"kp": [1]}}, **settings})


def test_the_guards_settings_and_the_labels_arrive(connect, server):
    driver = connect(server.address)
    pieces = [{"low": 3, "high": 50, "dwell": 3}, {"low": 0, "high": 0}]
    driver("open", request(allowed=[{"pieces": pieces}], du_min=[2], period=[360], patience=0))
    readings = [350, 351, 20, 20, 355, math.nan]
    steps = [pb.StepRequest(y=[y], r=[10], d=[k, -k, 7, 7]) for k, y in enumerate(readings)]
    # The short way round; too small a move; the dwell; off; on; and no patience.
    assert [driver("step", step).u[0] for step in steps] == [20, 20, 3, 0, 15, 0]

    history, plan = driver("history"), driver("plan")
    assert history.d == [value for k in range(6) for value in (k, -k)]
    assert history.events[-1].reason.startswith("angle: ")
    assert history.labels == plan.labels == driver("model").labels == LABELS
    assert not plan.y.values and not plan.u.values


def test_a_pid_refuses_each_thing_that_it_would_ignore(connect, server):
    driver = connect(server.address)
    given = {name: [1] for name in ("y_low", "y_high", "band_cost", "price")}
    for name, value in (given | {"direction": {"rows": 1, "columns": 1, "values": [1]}}).items():
        refused = refusal(driver, "open", request(**{name: value}))
        assert refused.code == Code.INVALID_ARGUMENT and f"{name}: this controller" in str(refused)
    driver("open", request())
    for name in "y_low", "y_high", "price":
        step = pb.StepRequest(y=[0], r=[0], **{name: [1, 2]})
        assert f"{name}: this controller" in str(refusal(driver, "step", step))
    assert "r: it is missing" in str(refusal(driver, "step", pb.StepRequest(y=[0])))
    assert driver("step", pb.StepRequest(y=[0], r=[2])).u == pytest.approx([2])
