"""What any release stored opens whole in this one. format_samples.py writes the samples."""

import json
import shutil

import numpy as np
import pytest
from format_samples import SAMPLES, U_MAX
from loops import Plant
from rig import Server

# What the first sample does not say of its sessions.
UNSTATED = {"steps": 520, "load": 0, "applied": None, "next_phase": "controlling"}
# How far `auto` may stray from the action of the release that stored it, apart from a probe.
BUMP = 0.3
# The most error of a loop that controls this plant. Its reference has an amplitude of 1.
ERROR = 0.3


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_sample_opens_whole(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    with (
        Server(tmp_path, "--job_retention_days=100000") as server,
        server.connect() as client,
    ):
        assert {info.name for info in client.sessions()} == set(expected["sessions"])
        for name, stated in expected["sessions"].items():
            stored = UNSTATED | stated
            history = client.attach(name).history()
            np.testing.assert_array_equal(history.steps, range(stored["steps"]), name)
            if stored["steps"]:
                np.testing.assert_array_equal(history.u[-1], stored["last_u"], name)
            for session in (client.attach(name), client.restore(tmp_path / f"{name}.snapshot")):
                u = session.step(stored["next_y"], stored["next_r"], applied=stored["applied"])
                assert session.last.step == stored["steps"], name
                assert set(session.info().config.limits.u_max) == {U_MAX}, name
                if name.startswith("auto"):
                    check_auto_goes_on(session, name, stored, u)
                else:
                    # Another build or instruction level may round differently.
                    np.testing.assert_allclose(u, stored["next_u"], atol=1e-6, err_msg=name)
                    assert session.last.phase == stored["next_phase"], name
        (job,) = client.jobs()
        assert job.results()["total_cost"].tolist() == expected["costs"]


def check_auto_goes_on(session, name, stored, u):
    """`auto` may change between releases. It has just sent `u`, its first action in this one."""
    phase = stored["next_phase"]
    probe = max(session.info().config.probe) if "probing" in session.last.flags else 0
    assert phase == "identifying" or session.last.phase == phase, name
    assert ("out_of_bounds" in session.last.flags) == (phase == "fallback"), name
    if phase == "shadow":
        u = np.array(stored["applied"])
        assert session.model().A is not None, name
        session.take_over()
    else:
        np.testing.assert_allclose(u, stored["next_u"], atol=BUMP + probe, rtol=0, err_msg=name)
    if phase == "fallback":
        session.resume()

    plant = Plant(size=session.outputs, load=stored["load"])
    plant.x, plant.actions = np.array(stored["next_y"]), [None] * stored["steps"]
    plant.move(u)
    if phase == "shadow":
        plant.run(session, 1, applied=u)
    # One that was in charge with a model has no time to settle.
    in_charge = phase in ("controlling", "frozen") and stored["steps"] > 0
    plant.run(session, 0 if in_charge else 150 if phase == "identifying" else 20)
    for _ in range(60):
        assert np.abs(plant.x - plant.reference()).max() < ERROR, name
        plant.run(session, 1)
        assert session.last.phase == ("frozen" if phase == "frozen" else "controlling"), name

    # The limit that an update set still binds.
    highest = -np.inf
    for _ in range(40):
        plant.move(session.step(plant.x, 50))
        highest = max(highest, plant.actions[-1].max())
    assert highest == U_MAX, name
