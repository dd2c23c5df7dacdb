"""What a model says for itself before a take-over, and the report of `loopwise identify`."""

import json

import loopwise
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise import tuning
from loopwise.cli.main import main
from scipy import signal

# Two lags, three steps late, with a gain of 2.
A = np.poly([0.9, 0.7])
B = np.r_[np.zeros(4), 2 * A.sum()]


def step_test(rows=900):
    rng = np.random.default_rng(1)
    u = np.repeat(rng.uniform(-1, 1, rows // 60), 60)
    return signal.lfilter(B, A, u) + rng.normal(0, 0.02, rows), u


def shadow(client, **options):
    return client.open(1, 1, u_min=-5, u_max=5, controller=loopwise.Auto(shadow=True, **options))


def test_a_pid_from_the_model_settles_the_plant(client):
    y, u = step_test()
    pid = shadow(client, log_y=y, log_u=u).model().to_pid()
    session, state, readings = client.open(1, 1, controller=pid), np.zeros(len(B) - 1), [0.0]
    for _ in range(120):
        _, state = signal.lfilter(B, A, session.step(readings[-1], 1), zi=state)
        readings.append(state[0])
    assert max(readings) < 1.2 and readings[60:] == pytest.approx([1] * 61, abs=0.03)


@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(st.floats(0.3, 1), st.floats(0, 0.9), st.integers(0, 20), st.sampled_from([-1e3, 1e-3]))
def test_a_tuned_pid_is_stable_with_half_as_much_gain_again(slow, fast, delay, size):
    gains = tuning.tune(
        np.array([[slow, 1], [0, fast]]), np.array([0, size]), np.eye(2)[0], delay, None
    )
    difference, smoothing = np.array([1, -1]), np.array([1, -gains.derivative_filter])
    controller = np.convolve([gains.kp + gains.ki, -gains.kp], smoothing)
    controller += gains.kd * smoothing.sum() * np.convolve(difference, difference)
    closed = np.polynomial.polynomial.polyadd(
        np.convolve(np.poly([slow, fast]), np.convolve(difference, smoothing)),
        np.r_[np.zeros(delay + 2), 1.5 * size * controller],
    )
    assert np.abs(np.roots(closed)).max() < 1


def test_a_take_over_without_a_model_or_a_safe_law_says_that_it_will_probe(client, caplog):
    assert "will probe" in shadow(client).take_over() and "will probe" in caplog.text
    assert shadow(client, pid=loopwise.Pid(kp=1)).take_over() == ""
    assert shadow(client, gain=0.1).take_over() == ""
    with pytest.raises(loopwise.FailedPrecondition, match="no model"):
        shadow(client).model().to_pid()


@pytest.fixture
def identify(server, tmp_path):
    """identify(frame, *flags) gives model.json and the parsed report."""

    def run(frame, *flags):
        frame.to_csv(tmp_path / "log.csv", index=False)
        where = ["--server", server.address, "--out", str(tmp_path)]
        assert main(["identify", str(tmp_path / "log.csv"), *flags, *where]) == 0
        page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
        return json.loads((tmp_path / "model.json").read_text()), page

    return run


def test_a_log_that_proves_nothing_gets_a_test_to_run(identify):
    noise = np.random.default_rng(0).normal(20, 0.1, 300)
    frame = pd.DataFrame({"<i>temp</i>": noise, "power": 40})
    model, page = identify(frame, "--outputs", "<i>temp</i>", "--inputs", "power")
    assert (model["ready"], model["gain"], model["gain_std"]) == (False, None, None)
    assert "power never moves" in page.text and "step power up, back, down" in page.text
    assert "Not ready" in page.text and "<i>temp</i>" in page.text and not page.select("i")


def test_the_gain_and_the_step_response_hold_the_truth(client):
    y, u = step_test()
    session = shadow(client, log_y=y, log_u=u)
    model = session.model()
    assert model.ready and model.verdict and session.take_over() == ""
    assert abs(model.gain.item() - 2) < 3 * model.gain_std.item() < 0.2
    mean, low, high = (each[:, 0, 0] for each in model.step_response(2000))
    assert mean == pytest.approx(signal.lfilter(B, A, np.ones(2000)), abs=0.05)
    assert mean[-1] == pytest.approx(model.gain.item())
    assert (low[10:] < mean[10:]).all() and high[-1] - low[-1] == pytest.approx(
        high[999] - low[999]
    )
    np.testing.assert_array_equal(model.step_response(5).mean[:, 0, 0], mean[:5])


def test_the_report_has_the_data_the_gains_and_a_free_run(identify):
    y, u = step_test()
    wind = np.repeat(np.random.default_rng(2).uniform(0, 2, 20), 45)
    y = (20 + y + signal.lfilter([0, -0.2], [1, -0.8], wind)).round(3).astype(object)
    y[300:310] = "Bad"
    times = pd.date_range("2025-01-06", periods=len(y), freq="10s")
    frame = pd.DataFrame({"Time": times, "Temp (°C)": y, "power": u, "wind": wind})[::-1]
    model, page = identify(
        frame, "--outputs", "temp", "--inputs", "power", "--disturbances", "wind"
    )
    assert model["ready"] and not model["tests"] and model["pid"]["kp"] > 0
    assert model["gain"] == [pytest.approx([2, -1], rel=0.05)] and model["free_run_fit"][0] > 0.9
    assert (model["dt"], model["units"]) == (10, {"temp": "°C"})
    assert "2025-01-06 00:50:00 temp (°C) 10" in " ".join(page.text.split())
    assert [image["alt"] for image in page.select("img")] == [
        "The log",
        "Step responses",
        "Held-out rows",
    ]
