"""Values as people pass them."""

import loopwise
import numpy as np
import pandas as pd
import pytest

A, B = np.array([[1, 1], [0, 1]]), np.array([[0], [1]])
GAIN = [[0.4220824404, 1.2439288539]]


@pytest.fixture
def integrator(client):
    return client.open(2, 1, controller=loopwise.Lqr(A=A, B=B), Q=1, R=1)


@pytest.mark.parametrize(
    "x",
    [
        np.array([1, 2], dtype=np.int64),
        np.array([1, 2], dtype=np.float32),
        np.array([1, 2], dtype=">f8"),
        [1, 2],
        (1.0, 2.0),
        np.array([[1.0], [2.0]]),
        np.array([[1.0, 2.0]]),
        np.array([1.0, 9.0, 2.0])[::2],
        np.array([2.0, 1.0])[::-1],
        pd.Series([1, 2], index=["b", "a"]),
    ],
)
def test_any_array_of_the_right_size_is_a_reading(integrator, x):
    u = integrator.step(x, [0, 0])
    assert (u.dtype, u.shape) == (np.float64, (1,))
    assert u[0] == pytest.approx(-2.9099401482, abs=1e-9)


@pytest.mark.parametrize("x", [1, 1.0, np.float32(1), np.float64(1), np.array(1.0), [1]])
def test_a_bare_number_serves_one_output_and_gains_mean_minus_k(client, x):
    session = client.open(1, 1, controller=loopwise.Lqr(A=1.2, B=-1), Q=1, R=1)
    assert session.step(x, 0).tolist() == pytest.approx([0.79352812], abs=1e-8)


@pytest.mark.parametrize("shape", [(3,), (2, 2), ()])
def test_a_wrong_shape_names_both_and_the_session_goes_on(integrator, shape):
    with pytest.raises(loopwise.InvalidArgument) as refusal:
        integrator.step(np.ones(shape), 0)
    assert str(shape) in str(refusal.value) and "(2,)" in str(refusal.value)
    assert integrator.step([1, 2], 0)[0] == pytest.approx(-2.9099401482)
    assert integrator.last.step == 0


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_order_in_memory_does_not_change_the_gain(client, order):
    controller = loopwise.Lqr(A=np.array(A, order=order), B=np.array(B, order=order))
    model = client.open(2, 1, controller=controller, Q=1, R=1).model()
    np.testing.assert_allclose(model.K, GAIN, atol=1e-9)
    assert np.array_equal(model.A, A) and np.array_equal(model.B, B)


@pytest.mark.parametrize(
    "x", [[np.nan, 2], [1, np.inf], [None, 2], np.ma.array([1, 2], mask=[0, 1])]
)
def test_a_missing_reading_is_flagged_and_holds_the_action(integrator, x):
    before = integrator.step([1, 2], 0)
    assert integrator.step(x, 0) == before
    assert integrator.last.phase == "holding" and "bad_reading" in integrator.last.flags


@pytest.mark.parametrize("x", [None, "12", ["1", "2"], [1j, 2], {"a": 1}])
def test_what_is_not_numbers_is_refused(integrator, x):
    with pytest.raises(loopwise.InvalidArgument, match="y must be real numbers"):
        integrator.step(x, 0)


@pytest.mark.parametrize("timeout", [0, -1.0, np.nan, np.inf, "5"])
def test_every_step_has_a_deadline(integrator, timeout):
    with pytest.raises(loopwise.InvalidArgument, match="timeout"):
        integrator.step([1, 2], 0, timeout=timeout)


def test_probing_needs_limits_or_a_size(client):
    with pytest.raises(loopwise.InvalidArgument) as refusal:
        client.open(1, 1)
    assert "probe" in str(refusal.value) and "u_min" in str(refusal.value)
