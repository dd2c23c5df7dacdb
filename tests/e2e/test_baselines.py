"""`hold`, `lqg` and `ce`, live and in jobs."""

import loopwise
import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

A = np.array([[1.05, 0.3], [0, 0.8]])
B = np.array([[0.0], [1.0]])
C = np.array([[1.0, 0.0]])


def test_hold_stays_at_u0(client):
    with client.open(1, 2, controller="hold", u0=[3, -1]) as session:
        assert [list(session.step(y, 5)) for y in (0, 1)] == [[3, -1]] * 2


def test_lqg_costs_what_the_separation_principle_says(client):
    w, v = np.diag([0.04, 0.01]), np.array([[0.09]])
    x = solve_discrete_are(A, B, C.T @ C, 1)
    k = np.linalg.solve(1 + B.T @ x @ B, B.T @ x @ A)
    p = solve_discrete_are(A.T, C.T, w, v)
    filtered = p - p @ C.T @ np.linalg.solve(C @ p @ C.T + v, C @ p)
    optimum = np.trace(x @ w) + np.trace(filtered @ k.T @ (1 + B.T @ x @ B) @ k)
    spec = {
        "plants": [{"A": A, "B": B, "C": C, "sensor_noise": 0.3}],
        "disturbances": [{"gaussian": {"std": [0.2, 0.1]}}],
        "controllers": ["lqg"],
    }
    runs = client.submit(spec | {"R": 1, "steps": 20_000, "seeds": 8}).results()
    assert runs.mean_cost.mean() == pytest.approx(optimum, rel=0.03)


@pytest.mark.parametrize(
    ("controller", "reading", "delay"),
    [(loopwise.Lqg(A=A, B=B, C=C, W=0.1), C, 2), (loopwise.OnlineLqr(), np.eye(2), 0)],
)
def test_they_track_live_and_go_on_from_a_snapshot(client, controller, reading, delay):
    target = reading @ [6, -1]  # a state that the plant can rest at
    session = client.open(len(reading), 1, controller=controller, R=1, probe=0.01, delay=delay)
    x, sent, copy = np.array([1.0, 0.0]), [np.zeros(1)] * delay, None
    for k in range(150):
        if k == 20:
            copy = client.restore(session.snapshot())
        sent.append(session.step(reading @ x, target))
        assert copy is None or (copy.step(reading @ x, target) == sent[-1]).all()
        x = A @ x + B @ sent.pop(0)
    assert reading @ x == pytest.approx(target, abs=0.02)
    assert pytest.approx(A) == session.model().A
    session.close()
    copy.close()


def test_ce_has_regret_that_grows_as_a_square_root(client):
    spec = {"plants": ["laplacian"], "disturbances": ["gaussian"], "controllers": ["ce"], "R": 1}
    spec |= {
        "steps": [1000, 16_000],
        "seeds": 8,
        "comparators": {"lqr": True, "clairvoyant": False},
    }
    short, long = client.submit(spec).results().groupby("steps").regret_lqr.median()
    assert 3 < long / short < 5


@pytest.mark.parametrize(
    ("controller", "message"),
    [
        (loopwise.Lqg(A=A, B=B, C=[[0, 1]]), "C: the model has no stable Kalman filter"),
        (loopwise.Lqg(A=A, B=B, C=C, V=-1), "V: it is not positive semidefinite"),
        (loopwise.Lqg(), "A: it has 0 rows"),
        (loopwise.OnlineLqr(dither_decay=2), "dither_decay: it is 2"),
    ],
)
def test_bad_options_are_refused_by_name(client, controller, message):
    with pytest.raises(loopwise.InvalidArgument, match=message):
        client.open(1, 1, controller=controller, probe=1)
