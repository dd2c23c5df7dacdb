"""From `open`'s keywords to the protocol."""

import numpy as np
import pandas as pd
import pytest
from loopwise import Auto, Ellipsoid, HInfinity, InvalidArgument, Lqr, Pid, Tracker, values
from loopwise.settings import loop_config

PID = Pid(kp=1, ki=1, kd=1, setpoint_weight=1, derivative_filter=0.5)
MODEL = {"A": 1, "B": 1, "gain": 1, "identification_steps": 9, "horizon": 1e6, "lags": 2}
MODEL["identification_as_published"] = True
TRACKER = Tracker(
    **MODEL, memory=2, step_size=1, radius=1, radius_decay=1, rollout=4, as_published=True
)


def unset_fields(message):
    """Of a message and of the options nested in it."""
    present = dict(message.ListFields())
    for field in message.DESCRIPTOR.fields:
        if field not in present:
            yield field.full_name
        elif field.message_type:
            yield from unset_fields(present[field])


@pytest.mark.parametrize(
    "controller",
    [
        PID,
        TRACKER,
        Auto(shadow=True, log_y=[1, 2], log_u=[1, 2], log_d=[1, 2], A=1, B=1, C=1, gain=1, pid=PID),
        Lqr(**MODEL, exosystem=(1, 1), disturbance_decay=0.9),
        HInfinity(**MODEL, exosystem=(1, 1), level=5, margin=2),
        Ellipsoid(B=1, noise_bound=1, radius=1, contraction=0.5, central_cuts=True, then=TRACKER),
    ],
    ids=lambda controller: controller.kind,
)
def test_every_option_of_the_protocol_can_be_given(controller):
    assert list(unset_fields(getattr(controller.to_proto(1, 1), controller.kind))) == []


def test_a_number_stands_for_every_channel_or_a_multiple_of_the_identity():
    config = loop_config(2, 3, {"Q": 5, "R": [1, 2, 3], "u_max": 4, "y_min": -1})
    assert values.to_array(config.cost.q).tolist() == [[5, 0], [0, 5]]
    assert np.array_equal(values.to_array(config.cost.r), np.diag([1, 2, 3]))
    assert (config.limits.u_max, config.limits.y_min) == ([4, 4, 4], [-1, -1])
    assert not config.cost.HasField("s") and not config.limits.u_min
    assert config.controller.WhichOneof("kind") == "auto"


def test_matrices_travel_row_by_row():
    a = np.asfortranarray([[1, 2], [3, 4]])
    lqr = loop_config(2, 1, {"controller": Lqr(A=a, B=[0, 1])}).controller.lqr
    assert lqr.a.values == [1, 2, 3, 4]
    assert (lqr.b.rows, lqr.b.columns) == (2, 1)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"Q": np.eye(3)}, r"Q has shape \(3, 3\), but it must have shape \(2, 2\)"),
        ({"Q": [[1, 0], [0]]}, "Q must be real numbers"),
        ({"u_max": [1, 2]}, r"u_max has shape \(2,\), but it must have shape \(1,\)"),
        ({"u_max": "100"}, "u_max must be real numbers"),
        ({"u0": 1j}, "u0 must be real numbers"),
        ({"umax": 1}, "unknown setting 'umax'.*u_max"),
        ({"delay": 1.5}, "delay must be a whole number"),
        ({"seed": -1}, "seed is -1"),
        ({"shape": "l2"}, "shape is 'l2'"),
        ({"controller": Auto}, r"such as loopwise.Auto\(\)"),
        ({"controller": "mpc"}, "one of auto, tracker"),
        ({"controller": Tracker(gain=[[1], [2]])}, r"gain has shape \(2, 1\).*\(1, 2\)"),
        ({"controller": Tracker(gain=2)}, r"gain has shape \(\)"),
        ({"controller": Ellipsoid(then=Auto())}, "then must be a loopwise.Tracker"),
        ({"controller": Auto(log_y=np.ones((5, 2)))}, "go together"),
        ({"controller": Auto(log_y=np.ones((5, 2)), log_u=np.ones(4))}, r"log_u has shape \(4,\)"),
    ],
)
def test_a_bad_setting_is_named(given, cause):
    with pytest.raises(InvalidArgument, match=cause):
        loop_config(2, 1, given)


def test_a_huge_size_is_refused_before_anything_is_expanded():
    with pytest.raises(InvalidArgument, match="outputs is 1000000000"):
        loop_config(10**9, 1, {"Q": 1})


def logged(**options):
    auto = Auto(**options).to_proto(1, 1).auto
    return np.column_stack([auto.log_y.values, auto.log_u.values])


@pytest.mark.parametrize(
    "content",
    [
        b"time,temp,power\n10:00,20.5,1\n10:01,,2\n10:02,21.5,3\n",
        b"\xef\xbb\xbfpower;temp\r\n1;20,5\r\n2;\r\n3;21,5\r\n",
    ],
)
def test_a_log_is_read_by_its_columns_names(tmp_path, content):
    (tmp_path / "log.csv").write_bytes(content)
    found = logged(log=tmp_path / "log.csv", log_y="temp", log_u=["power"])
    np.testing.assert_array_equal(found, [[20.5, 1], [np.nan, 2], [21.5, 3]])


def test_a_log_with_other_columns_or_with_damaged_numbers_is_refused():
    frame = pd.DataFrame({"temp": [1, "2 K"], "power": [1, 2]})
    with pytest.raises(InvalidArgument, match=r"\['temp', 'power'\].*log_y"):
        logged(log=frame)
    with pytest.raises(InvalidArgument, match="data row 2, column 'temp': '2 K' is not a number"):
        logged(log=frame, log_y="temp", log_u="power")


def test_a_history_as_a_log_gives_what_was_applied_and_its_breaks():
    frame = pd.DataFrame(
        {
            "step": [0, 1, 2, 3],
            "y": [1.0, 1e9, 3, 4],
            "u": [5.0, 6, 7, 8],
            "applied": [np.nan, 50, np.nan, np.nan],
            "flags": ["", "bad_reading outlier", "", ""],
            "new_episode": [0, 0, 0, 1],
        }
    )
    expected = [[1, 50], [np.nan, 6], [3, 7], [np.nan, np.nan], [4, 8]]
    np.testing.assert_array_equal(logged(log=frame), expected)
