"""Power cuts, and disks that are slow, full or damaged. Nothing is lost in silence."""

import contextlib
import resource
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import loopwise
import numpy as np
import pytest
from loops import Plant, open_loop, unbroken
from power import PoweredServer
from rig import METRICS, SERVER, Server, eventually

JOB = {"plants": ["paper"], "controllers": ["lqr"], "steps": 100, "Q": 1, "R": 1}


@pytest.fixture
def powered(tmp_path: Path) -> Iterator[PoweredServer]:
    with PoweredServer(tmp_path) as server:
        yield server


def test_a_power_cut_keeps_what_was_promised(powered: PoweredServer) -> None:
    with powered.connect() as client:
        kiln = open_loop(client, name="kiln")
        powered.cut_power()
        kiln.update(Q=3)
        job = client.submit(JOB)
        powered.cut_power()
        assert client.attach("kiln").info().config.cost.q.values[0] == 3
        assert client.job(job.id).wait(60).state == "done"


def test_a_power_cut_keeps_a_checkpoint_that_is_too_large_to_log(powered: PoweredServer) -> None:
    with powered.connect() as client:
        snapshot = open_loop(client, "tracker", 4000, name="ovens").snapshot()
        assert len(snapshot) > 5 << 20
        powered.cut_power()
        assert client.attach("ovens").snapshot() == snapshot


def test_a_power_cut_forgets_no_limit_and_no_trip(powered: PoweredServer) -> None:
    with powered.connect() as client:
        kiln = open_loop(client, name="kiln")
        ovens = open_loop(client, count=10, name="ovens", y_max=70, fallback=-1)
        powered.slow_disk(True)  # so no step and no checkpoint gets there
        kiln.update(u_max=0.25)
        hot = np.zeros((10, 2))
        hot[[1, 9]] = 75
        ovens.step(hot, 1)
        powered.cut_power()
        assert list(client.attach("kiln").info().config.limits.u_max) == [0.25, 0.25]
        assert kiln.step([0, 0], 100).tolist() == [0.25, 0.25]
        u = ovens.step(np.zeros((10, 2)), 1)
        assert np.flatnonzero(u[:, 0] == -1).tolist() == [1, 9]

        ovens.resume()
        powered.cut_power()
        assert (ovens.step(np.zeros((10, 2)), 1) > 0).all()


def test_steps_are_flagged_once_the_disk_is_a_second_behind(
    powered: PoweredServer, client: loopwise.Client
) -> None:
    with powered.connect() as ours:
        session, plant = open_loop(ours, name="kiln"), Plant()

        def flagged() -> bool:
            plant.run(session, 1)
            return "unsaved" in session.last.flags

        powered.slow_disk(True)
        assert not flagged()
        time.sleep(1.1)
        assert flagged()
        assert "behind" in session.last.message

        powered.kill()  # which loses no step, flagged or not
        powered.slow_disk(False)
        powered.start()
        plant.run(session, 18)
        np.testing.assert_array_equal(plant.actions, unbroken(client, 20))

        # An answer without the flag vouches for the steps that are over a second old.
        time.sleep(1.1)
        eventually(lambda: not flagged())
        powered.cut_power()
        assert session.info().next_step >= 20


def test_made_credentials_outlast_a_power_cut(tmp_path: Path) -> None:
    with PoweredServer(tmp_path, "--secure") as server:
        files = [server.data_dir / name for name in ("token", "server.pem", "connection.json")]
        made = [file.read_text() for file in files]
        server.cut_power()
        assert [file.read_text() for file in files] == made


def test_a_full_disk_forgets_no_limit_and_no_trip(start_server) -> None:
    server = start_server(METRICS)
    with server.connect() as client:
        kiln, oven = open_loop(client, name="kiln"), open_loop(client, name="oven", y_max=70)
        server.limit_files(0)
        kiln.update(u_max=0.25)
        oven.step([75, 0], 1)
        with pytest.raises(loopwise.ServerError, match="cannot be saved"):
            open_loop(client, name="late")
        with pytest.raises(loopwise.ServerError, match="nothing has changed"):
            kiln.update(Q=2, u_max=4)
        assert kiln.step([0, 0], 100).tolist() == [0.25, 0.25]
        server.restart()
        assert kiln.step([0, 0], 100).tolist() == [0.25, 0.25]
        oven.step([0, 0], 1)
        assert "out_of_bounds" in oven.last.flags
        assert [info.name for info in client.sessions()] == ["kiln", "oven"]


def test_an_update_that_cannot_be_kept_changes_nothing(start_server) -> None:
    server = start_server()
    with server.connect() as client:
        kiln = open_loop(client, count=3, name="kiln", y_max=70)
        kiln.step([[0, 0], [75, 0], [0, 0]], 1)
        server.stop()
        (server.data_dir / "sessions/safety").unlink()  # as in a folder from 0.1.0
        server.start(largest_file=2000)
        with pytest.raises(loopwise.ServerError, match="nothing has changed"):
            kiln.update(u_max=0.25, resume=True)
        assert kiln.step(np.zeros((3, 2)), 100)[:, 0].tolist() == [5, 0, 5]


def test_the_server_starts_on_a_full_disk(start_server, client: loopwise.Client) -> None:
    server = start_server("--secure")
    with loopwise.connect(server.data_dir / "connection.json", timeout=60) as ours:
        session = open_loop(ours, name="kiln")
        plant = Plant().run(session, 50)
        server.kill()
        server.start(largest_file=100)
        plant.run(session, 1)
        assert {"unsaved"} == session.last.flags & {"unsaved", "gap"}

        server.limit_files(resource.RLIM_INFINITY)
        eventually(lambda: plant.run(session, 1) and "unsaved" not in session.last.flags)
        server.restart()
        plant.run(session, 10)
    np.testing.assert_array_equal(plant.actions, unbroken(client, len(plant.actions)))


def test_files_that_are_no_tables_force_no_compaction(start_server) -> None:
    server = start_server("--max_disk_mb=64")
    folder = server.data_dir / "sessions"
    with (folder / "backup.tar").open("wb") as file:
        file.truncate(64 << 20)
    with server.connect() as client:
        open_loop(client, name="kiln")
        time.sleep(1.5)  # the server looks at its disk once a second
    assert not list(folder.glob("*.sst"))  # a compaction begins by writing one


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def largest(folder: Path, pattern: str) -> Path:
    return max(folder.glob(pattern), key=lambda path: path.stat().st_size)


@pytest.fixture
def used(start_server) -> Server:
    """A stopped server with the session `old` in its tables, and `new` only in its log."""
    server = start_server()
    with server.connect() as client:
        Plant().run(open_loop(client, "tracker", name="old"), 50)
        server.stop()
        server.start()
        Plant().run(open_loop(client, name="new"), 50)
    server.stop()
    return server


DAMAGE = {
    "a flipped bit": lambda data: data[:100] + bytes([data[100] ^ 16]) + data[101:],
    "a cut": lambda data: data[: len(data) // 2],
    "a loss": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.log", "MANIFEST*"])
def test_damage_is_refused_untouched_and_can_be_salvaged(
    used: Server, pattern: str, damage: str
) -> None:
    folder = used.data_dir / "sessions"
    path = largest(folder, pattern)
    if harm := DAMAGE[damage]:
        path.write_bytes(harm(path.read_bytes()))
    else:
        path.unlink()
    damaged = contents(folder)
    with pytest.raises(RuntimeError, match=f"is damaged: .*{path.name if harm else ''}.*--salvage"):
        used.start()
    assert contents(folder) == damaged

    subprocess.run([SERVER, f"--data_dir={used.data_dir}", "--salvage"], check=True, timeout=60)
    assert contents(folder.with_suffix(".damaged")) == damaged
    used.start()
    with used.connect() as client:
        for name in ["old"] if pattern == "*.log" else ["old", "new"]:
            session = client.attach(name)
            session.step([0, 0], 1)
            assert session.last.step == 50


def test_a_damaged_table_is_named_and_the_other_sessions_are_salvaged(start_server) -> None:
    server, count = start_server(), 1000  # one block of a table lists some 300
    with server.connect() as client:
        open_loop(client, name="kiln")
        for _ in range(count):
            open_loop(client).step([0, 0], 1)
    server.stop()
    server.start()  # which moves the log into a table
    server.stop()
    path = largest(server.data_dir / "sessions", "*.sst")
    data = bytearray(path.read_bytes())
    data[data.index(b"kiln")] ^= 16
    path.write_bytes(data)
    with pytest.raises(RuntimeError, match=f"{path.name}.*--salvage"):
        server.start()

    subprocess.run([SERVER, f"--data_dir={server.data_dir}", "--salvage"], check=True, timeout=60)
    assert (server.data_dir / "sessions.damaged" / path.name).read_bytes() == data
    server.start()
    steps = []
    with server.connect() as client:
        for info in client.sessions():
            with contextlib.suppress(loopwise.ServerError), client.attach(info.id) as session:
                session.step([0, 0], 1)
                steps.append(session.last.step)
    assert steps.count(1) > count / 2


def test_damage_to_the_safety_log_is_named(used: Server) -> None:
    path = used.data_dir / "sessions/safety"
    whole = path.read_bytes()
    path.write_bytes(b"\xff" + whole[1:])
    used.start()
    assert f"half of {path} cannot be read" in used.log()
    used.stop()
    path.write_bytes(b"\xff" * len(whole))
    with pytest.raises(RuntimeError, match="safety is damaged"):
        used.start()


@pytest.mark.parametrize("tail", [b"\x01\x02\x03", b"\x01\x02\x03\x04\x20\x00\x01" + bytes(4000)])
def test_a_torn_tail_is_routine(used: Server, tail: bytes) -> None:
    with largest(used.data_dir / "sessions", "*.log").open("ab") as log:
        log.write(tail)
    used.start()
    with used.connect() as client:
        assert [info.next_step for info in client.sessions()] == [50, 50]
