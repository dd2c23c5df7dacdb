"""The classic controllers and the guard, through a real server."""

import loopwise
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

A, B = np.array([[1.0, 1.0], [0.0, 1.0]]), np.eye(2)
S = np.array([[0, 1, 0], [-1, 1.5, 0], [0, 0, 1]])
F = np.array([[1, 0, 0], [0, 0, 1]])
GAIN = np.array([[0.9, 0.9], [0.0, 0.9]])


def tracking_error(session, steps):
    """The last error on the tracking paper's plant and reference, with a faint disturbance."""
    rng = np.random.default_rng(0)
    x, z = np.zeros(2), np.array([1, -2, 0.5])
    for _ in range(steps):
        x = A @ x + B @ session.step(x, F @ z) + rng.uniform(-1e-3, 1e-3, 2)
        z = S @ z
    return np.linalg.norm(x - F @ z)


@pytest.mark.parametrize("model", [{"A": A, "B": B}, {"gain": GAIN, "identification_steps": 100}])
@pytest.mark.parametrize(
    ("kind", "options"),
    [(loopwise.Lqr, {}), (loopwise.Lqr, {"disturbance_decay": 0.999}), (loopwise.HInfinity, {})],
)
def test_each_baseline_tracks_an_exosystem(client, kind, options, model):
    controller = kind(exosystem=(S, F), **model, **options)
    with client.open(2, 2, controller=controller, Q=20, R=1, probe=1) as session:
        assert tracking_error(session, 130) < 0.01
        np.testing.assert_allclose(session.model().A, A, atol=1e-3)


def test_lqr_has_scipys_gain(client):
    rng = np.random.default_rng(1)
    for n, m in [(1, 1), (3, 1), (4, 6), (12, 3), (40, 10)]:
        a, b = rng.standard_normal((n, n)) / np.sqrt(n), rng.standard_normal((n, m))
        x = solve_discrete_are(a, b, np.eye(n), 0.1 * np.eye(m))
        gain = np.linalg.solve(0.1 * np.eye(m) + b.T @ x @ b, b.T @ x @ a)
        with client.open(n, m, controller=loopwise.Lqr(A=a, B=b), R=0.1) as session:
            np.testing.assert_allclose(session.model().K, gain, atol=1e-9)


def test_the_two_papers_together_need_no_gain(client):
    controller = loopwise.Ellipsoid(B=B, noise_bound=0.002, radius=4, then=loopwise.Tracker())
    with client.open(2, 2, controller=controller, probe=1) as session:
        assert tracking_error(session, 2500) < 0.1
        figures = session.model().figures
        assert figures["handed_over"] == 1
        assert 0 < figures["cuts"] < 2 * 4**2 * np.log(4 / 0.7)


@pytest.mark.parametrize(
    ("controller", "start"),
    [
        (loopwise.Lqr(), "A:"),
        (loopwise.Lqr(A=A), "B:"),
        (loopwise.Lqr(A=A, B=B, gain=GAIN), "gain:"),
        (loopwise.Lqr(gain=GAIN), "probe:"),
        (loopwise.Lqr(A=np.diag([2, 0.5]), B=np.diag([0, 1])), "mode at 2"),
        (loopwise.HInfinity(A=A, B=B, level=0.5), "level:"),
        (loopwise.Ellipsoid(B=B, radius=1), "noise_bound:"),
        (loopwise.Ellipsoid(B=B, noise_bound=1), "radius:"),
        (loopwise.Ellipsoid(B=B, noise_bound=1, radius=1, then=loopwise.Tracker()), "probe:"),
        (
            loopwise.Ellipsoid(B=B, noise_bound=1, radius=1, then=loopwise.Tracker(gain=GAIN)),
            "then:",
        ),
    ],
)
def test_a_refusal_names_the_option(client, controller, start):
    with pytest.raises(loopwise.InvalidArgument, match=start):
        client.open(2, 2, controller=controller)


@pytest.mark.parametrize(
    "controller",
    [
        loopwise.Auto(),
        loopwise.Tracker(gain=1),
        loopwise.Ellipsoid(B=0.1, noise_bound=0.05, radius=20),
        loopwise.Lqr(A=0.9, B=0.1),
        loopwise.Pid(kp=1, ki=0.2),
    ],
    ids=lambda controller: controller.kind,
)
def test_every_controller_is_shielded_from_a_bad_sensor(client, controller):
    rng = np.random.default_rng(0)
    faults = {700: np.nan, 701: np.inf, 702: 1e308, 800: 1000}
    x, y, flagged = 0.0, 0.0, {}
    with client.open(1, 1, controller=controller, u_min=-5, u_max=5, R=0.003) as session:
        for k in range(1300):
            if not 900 <= k < 1000:
                y = x + 0.01 * rng.standard_normal()
            u = session.step(faults.get(k, y), 1 if k < 910 else 1.5)[0]
            if "bad_reading" in session.last.flags:
                flagged[k] = session.last.flags
            if 700 <= k < 900:
                assert abs(x - 1) < 0.1
            if 900 <= k < 1000:
                assert abs(u) < 5 or k < 913
            x = 0.9 * x + 0.1 * u
    assert {k for k in flagged if not 900 <= k < 1000} == set(faults)
    assert "outlier" in flagged[800]
    assert all("stuck" in flagged[k] for k in range(915, 1000))
    assert abs(x - 1.5) < 0.1
