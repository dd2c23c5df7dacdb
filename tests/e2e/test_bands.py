"""A band and a price are kept, changed and recorded. How well `auto` plans is tested elsewhere."""

import loopwise
import numpy as np
import pytest

ROOM = {"outputs": ["air", "wall"], "inputs": ["heat"], "u_min": 0, "u_max": 10}


def test_the_history_has_the_band_and_price_in_force_and_they_survive_a_crash(start_server):
    server = start_server()
    with server.connect() as client:
        session = client.open(**ROOM, y_low={"wall": 12}, band_cost=2)
        session.step([20, 15], y_low={"air": [21, 22]}, price=[3, 4])
        session.update(y_high={"air": 25}, price=1)
        session.step([20.1, 15.1], y_high={"wall": 30})
        client.attach(session.id).update(y_low={"air": 18})
        session.step([20.2, 15.2])
        server.restart()
        session.step([20.3, 15.3], y_low={"wall": [13, np.nan]})
        assert "bad_forecast" in session.last.flags
        with pytest.raises(loopwise.InvalidArgument, match=r"y_low: .* for air is 26.*row 1"):
            session.step([20, 15], y_low={"air": [20, 26]})

        history, none = session.history(), np.inf
        assert history.y_low.tolist() == [[21, 12], [-none, 12], [18, 12], [18, 13]]
        assert history.y_high.tolist() == [[none, none], [25, 30], [25, none], [25, none]]
        assert history.price.ravel().tolist() == [3, 1, 1, 1] and np.isnan(history.r).all()
        assert history.to_frame()["wall low"].tolist() == [12, 12, 12, 13]
        config = client.restore(session.snapshot()).info().config
        assert (config.y_low, config.band_cost, config.price) == ([18, 12], [2, 2], [1])


def test_each_member_of_a_fleet_has_its_own_band(client):
    fleet = client.open_fleet(3, **ROOM, y_high=30)
    y = np.full((3, 2), 20.0)
    fleet.step(y, y_low={"air": [18, np.nan, 19]}, price=[[[1], [2]]])
    assert fleet.last.flagged("bad_forecast").tolist() == [False, True, False]
    assert fleet.history(member=2).y_low.tolist() == [[19, -np.inf]]
    with pytest.raises(loopwise.InvalidArgument, match=r"above y_high.*member 2"):
        fleet.step(y, y_low={"air": [18, 18, 31]})


def test_a_session_repeats_a_job_that_has_a_band_and_no_reference(client):
    plant = {"catalogue": "building", "y_low": 21, "band_cost": 1, "cost": {"Q": 0}}
    plant["price"] = {"square": {"offset": 0.2, "amplitude": 0.1, "period": 48}}
    spec = {"plants": [plant], "controllers": [{"auto": {}, "preview": 23}], "steps": 150}
    job = client.submit(spec)
    steps, session = job.trajectory(0), job.open_session(0)
    for k, y in enumerate(steps.y):
        ahead = slice(k, k + 24)
        u = session.step(y, d=steps.d[ahead], y_low=steps.y_low[ahead], price=steps.price[ahead])
        assert u == steps.u[k]
