"""An ARM64 server beside this machine's own. `make test-arm64` runs it; `make test` does not.

LOOPWISE_ARM64_SERVER names a program that runs the ARM64 server.
"""

import os

import numpy as np
import pytest
from format_samples import cases
from loops import Plant, open_loop
from rig import Server

# The architectures round differently, and a few steps of feedback do not enlarge that beyond this.
ROUNDING = 1e-6


@pytest.fixture(scope="module")
def arm_server(tmp_path_factory):
    program = os.environ["LOOPWISE_ARM64_SERVER"]
    with Server(tmp_path_factory.mktemp("arm64"), program=program) as server:
        yield server


@pytest.fixture
def arm_client(arm_server):
    with arm_server.connect() as client:
        yield client


def test_it_uses_neon(arm_server):
    assert "at instruction level neon" in arm_server.log()


def test_auto_closes_a_loop_that_survives_a_kill(arm_server, arm_client):
    with open_loop(arm_client, "auto") as session:
        plant = Plant().run(session, 200)
        arm_server.restart()
        plant.run(session, 100)
        assert session.last.phase == "controlling"
        assert np.abs(plant.x - plant.reference()).max() < 0.15
    # Recovery replayed the journal to the same bits.
    with open_loop(arm_client, "auto") as session:
        np.testing.assert_array_equal(Plant().run(session, 300).actions, plant.actions)


@pytest.mark.parametrize("direction", ["to ARM64", "from ARM64"])
def test_a_snapshot_goes_on_as_it_would_have_at_home(direction, client, arm_client):
    home, abroad = (client, arm_client) if direction == "to ARM64" else (arm_client, client)
    for session, plant in cases(home):
        moved = abroad.restore(session.snapshot())
        shadow = session.info().phase == "shadow"
        for _ in range(20):
            applied = plant.actions[-1] if shadow else None
            u = session.step(plant.x, plant.reference(), applied=applied)
            moved_u = moved.step(plant.x, plant.reference(), applied=applied)
            np.testing.assert_allclose(moved_u, u, rtol=0, atol=ROUNDING, err_msg=session.name)
            np.testing.assert_equal(moved.last.phase, session.last.phase, session.name)
            plant.move(u)
        assert moved.last.step == session.last.step == len(plant.actions) - 1
