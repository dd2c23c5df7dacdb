"""What any release stored opens whole in this one.

Each archive in formats/ holds snapshots and a data folder as `kill -9` left it. When a format's
version changes, add one with `python tests/e2e/test_formats.py NAME`, and keep the others.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest
from loops import CONTROLLERS, Plant, open_loop
from rig import Server

SAMPLES = Path(__file__).with_name("formats")
STEPS = 520
JOB = {
    "plants": ["paper"],
    "disturbances": ["gaussian"],
    "controllers": ["lqr"],
    "steps": 100,
    "seeds": 3,
}


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_sample_opens_whole(sample, tmp_path):
    shutil.unpack_archive(sample, tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    with (
        Server(tmp_path, "--job_retention_days=100000") as server,
        server.connect() as client,
    ):
        assert {info.name for info in client.sessions()} == set(expected["sessions"])
        for name, stored in expected["sessions"].items():
            np.testing.assert_array_equal(client.attach(name).history().u[-1], stored["last_u"])
            assert len(client.attach(name).history().steps) == STEPS
            for session in (client.attach(name), client.restore(tmp_path / f"{name}.snapshot")):
                # Another build or instruction level may round differently.
                u = session.step(stored["next_y"], stored["next_r"])
                np.testing.assert_allclose(u, stored["next_u"], atol=1e-6, err_msg=name)
                assert session.last.step == STEPS
        (job,) = client.jobs()
        assert job.results()["total_cost"].tolist() == expected["costs"]


def write_sample(name):
    with tempfile.TemporaryDirectory() as temporary:
        folder, sessions = Path(temporary), {}
        with Server(folder) as server, server.connect() as client:
            costs = client.submit(JOB).results()["total_cost"].tolist()
            for kind, count in [(kind, None) for kind in CONTROLLERS] + [("tracker", 3)]:
                label = f"{kind}-fleet" if count else kind
                session = open_loop(client, kind, count, name=label)
                plant = Plant(count).run(session, STEPS - 20)
                session.update(u_max=4)
                plant.run(session, 20)
                snapshot = session.snapshot()
                (folder / f"{label}.snapshot").write_bytes(snapshot)
                twin, r = client.restore(snapshot), session.history().r[-1]
                sessions[label] = {
                    "last_u": plant.actions[-1].tolist(),
                    "next_y": plant.x.tolist(),
                    "next_r": r.tolist(),
                    "next_u": twin.step(plant.x, r).tolist(),
                }
                twin.delete()
        (folder / "expected.json").write_text(json.dumps({"sessions": sessions, "costs": costs}))
        with tarfile.open(SAMPLES / f"{name}.tar.xz", "x:xz") as archive:
            for path in sorted(set(folder.iterdir()) - {server.log_path}):
                archive.add(path, path.name)


if __name__ == "__main__":
    write_sample(sys.argv[1])
