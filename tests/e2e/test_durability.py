"""Sessions outlive their server, its memory and its disk's bad days."""

import resource
import shutil
import struct
import zlib

import loopwise
import numpy as np
import pytest
from loops import CONTROLLERS, Plant, open_loop, unbroken
from rig import METRICS, eventually


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_every_controller_resumes_with_the_same_actions(start_server, client, end):
    server = start_server()
    cases = [(kind, None) for kind in CONTROLLERS] + [("tracker", 9), ("auto", 3)]
    with server.connect() as ours:
        loops = [(open_loop(ours, *case), Plant(case[1])) for case in cases]
        for steps in (1, 40, 430, 60):
            for session, plant in loops:
                plant.run(session, steps)
            getattr(server, end)()
            server.start()
        for case, (session, plant) in zip(cases, loops, strict=True):
            expected = unbroken(client, 560, *case)
            np.testing.assert_array_equal(plant.run(session, 29).actions, expected, str(case))
            np.testing.assert_array_equal(session.history().u, expected, str(case))


def test_an_update_and_a_claim_survive_a_kill(start_server):
    server = start_server()
    with server.connect() as client:
        first = open_loop(client, name="kiln")
        Plant().run(first, 5)
        first.update(u_max=0.25)
        second = client.attach("kiln")
        second.claim()
        server.restart()
        assert second.step([0, 0], 100).tolist() == [0.25, 0.25]
        with pytest.raises(loopwise.Superseded):
            first.step([0, 0], 1)


def test_after_a_power_loss_the_client_is_told_and_goes_on(start_server, tmp_path):
    server = start_server()
    with server.connect() as client:
        session, plant = open_loop(client), Plant()
        plant.run(session, 20)
        server.kill()
        shutil.copytree(server.data_dir, tmp_path / "synced")
        server.start()
        plant.run(session, 10)
        server.kill()
        shutil.rmtree(server.data_dir)
        shutil.copytree(tmp_path / "synced", server.data_dir)
        server.start()
        plant.run(session, 1)
        assert (session.last.step, "gap" in session.last.flags) == (30, True)
        assert "20 to 29" in session.last.message
        server.restart()
        plant.run(session, 1)
        assert "gap" not in session.last.flags
        assert session.history().steps.tolist() == [*range(20), 30, 31]


def test_a_full_disk_stops_no_loop_and_saving_resumes(start_server, client):
    server = start_server(METRICS, "--log_level=info")

    with server.connect() as ours:
        session, plant = open_loop(ours, "auto"), Plant()
        plant.run(session, 100)
        server.limit_files(2048)
        plant.run(session, 99)
        eventually(lambda: server.metric("loopwise_store_healthy") == 0)
        plant.run(session, 1)
        assert "unsaved" in session.last.flags
        assert "not saved" in session.last.message
        late = open_loop(ours)
        late.step([0, 0], 1)
        assert "unsaved" in late.last.flags
        assert server.metric("loopwise_sessions_unsaved") == 2
        assert server.metric('loopwise_flagged_steps_total{flag="unsaved"}') >= 2

        server.limit_files(resource.RLIM_INFINITY)
        eventually(lambda: server.metric("loopwise_sessions_unsaved") == 0)
        plant.run(session, 100)
        assert "unsaved" not in session.last.flags
        server.restart()
        plant.run(session, 300)
        np.testing.assert_array_equal(plant.actions, unbroken(client, 600, "auto"))
        assert ours.attach(late.id).info().next_step == 1


def test_an_idle_session_leaves_memory_and_comes_back(start_server, client):
    server = start_server(METRICS, "--idle_seconds=0.2")
    with server.connect() as ours:
        session, plant = open_loop(ours, "auto"), Plant()
        plant.run(session, 50)
        eventually(lambda: server.metric("loopwise_sessions_in_memory") == 0)
        assert server.metric("loopwise_session_memory_bytes") == 0
        assert session.info().next_step == 50
        plant.run(session, 50)
    np.testing.assert_array_equal(plant.actions, unbroken(client, 100, "auto"))


def test_only_unnamed_sessions_expire(start_server):
    server = start_server("--idle_seconds=0.2", "--retention_days=0.00001")
    with server.connect() as client:
        open_loop(client, name="kept").close()
        gone = open_loop(client)
        gone.close()
        eventually(lambda: [info.name for info in client.sessions()] == ["kept"])
        server.restart()
        with pytest.raises(loopwise.NotFound, match="retention"):
            client.attach(gone.id)
        assert client.attach("kept").step([0, 0], 1).shape == (2,)


def test_history_and_disk_are_bounded_and_recovery_is_not_harmed(start_server, client):
    server = start_server(METRICS, "--history_mb=1", "--max_disk_mb=64")
    with server.connect() as ours:
        fleet, plant = open_loop(ours, count=2000), Plant(2000)
        plant.run(fleet, 800)  # 85 MB
        eventually(lambda: len(fleet.history(member=0).steps) <= 10)
        eventually(lambda: server.metric("loopwise_store_bytes") < 48 << 20)
        logs = list(server.data_dir.rglob("intake-*"))
        eventually(lambda: max(file.stat().st_size for file in logs) <= 2 << 20)
        assert fleet.history(member=0).steps[-1] == 799
        server.restart()
        plant.run(fleet, 1)
    np.testing.assert_array_equal(plant.actions[-1], unbroken(client, 801, count=2000)[-1])


def test_one_large_step_does_not_shorten_the_history_for_good(start_server):
    with start_server("--history_mb=1").connect() as client:
        session, trimmed = open_loop(client, "pid"), open_loop(client, "pid", 1000)
        session.step([0, 0], 1, preview=np.ones((50, 2)))
        for _ in range(3000):  # a quarter of the limit, or three times it at the first one's size
            session.step([0, 0], 1)
        for _ in range(2):  # so that maintenance has been round since
            for _ in range(40):
                trimmed.step(np.zeros((1000, 2)), 1)
            eventually(lambda: len(trimmed.history(member=0).steps) < 40)
        assert len(session.history().steps) == 3001


def test_a_damaged_or_newer_snapshot_is_refused(client):
    session = open_loop(client, "auto")
    Plant().run(session, 10)
    good = session.snapshot()

    def sealed(body):
        return body + struct.pack("<I", zlib.crc32(body))

    middle = len(good) // 2
    for snapshot, cause in [
        (b"", "not a Loopwise snapshot"),
        (good[:10], "ends after 10 bytes"),
        (good[:-1], "damaged"),
        (good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :], "checksum"),
        (sealed(good[:8] + struct.pack("<I", 2) + good[12:-4]), "newer"),
        (sealed(good[:-4].replace(b"\x06random", b"\x06rAndom")), "state.random"),
    ]:
        with pytest.raises(loopwise.InvalidArgument, match=cause):
            client.restore(snapshot)
    assert client.restore(good).info().next_step == 10
