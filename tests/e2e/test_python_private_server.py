"""`connect()` with no address."""

import os
import select
import shutil
import subprocess
import sys

import loopwise
import pytest
from lag import PID


def test_it_stops_with_its_client_and_leaves_nothing():
    with loopwise.connect() as client:
        socket = client.address.removeprefix("unix:")
        assert os.stat(os.path.dirname(socket)).st_mode & 0o077 == 0
        session = client.open(**PID)
        with pytest.raises(loopwise.Error, match="data_dir"):
            client.open(**PID, name="kiln")
    assert client.rpc.server.process.returncode == 0
    assert not os.path.exists(os.path.dirname(socket))
    with pytest.raises(loopwise.Closed):
        session.step(0, 1)


def test_a_session_keeps_it_alive():
    assert loopwise.connect().open(**PID).step(0, 1) > 0


def test_it_keeps_its_data_only_in_a_data_dir(tmp_path):
    with loopwise.connect(data_dir=tmp_path / "my data") as client:
        client.open(**PID, name="kiln").step(0, 1)
        with pytest.raises(loopwise.Unavailable, match=r"did not start: .*my data"):
            loopwise.connect(data_dir=tmp_path / "my data")
    with loopwise.connect(data_dir=tmp_path / "my data") as client:
        assert client.attach("kiln").info().next_step == 1


def test_a_refused_connect_frees_the_data_dir_while_its_traceback_lives(tmp_path):
    with pytest.raises(loopwise.InvalidArgument) as refusal:
        loopwise.connect(data_dir=tmp_path, timeout=0)
    loopwise.connect(data_dir=tmp_path).close()
    assert "timeout" in str(refusal.value)


def test_it_never_outlives_a_killed_parent():
    code = "import loopwise; c = loopwise.connect(); print(c.rpc.server.process.pid); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", code], **pipes) as parent:
        exited = os.pidfd_open(int(parent.stdout.readline()))
        parent.kill()
    assert select.select([exited], [], [], 30)[0]
    os.close(exited)


def test_its_death_is_reported_at_once():
    with loopwise.connect(timeout=600) as client:
        session = client.open(**PID)
        client.rpc.server.process.kill()
        client.rpc.server.process.wait()
        with pytest.raises(loopwise.Unavailable, match=r"has stopped: .*exit status -9"):
            session.step(0, 1)
    shutil.rmtree(os.path.dirname(client.address.removeprefix("unix:")))


def test_the_environment_can_name_another_server(server, monkeypatch):
    monkeypatch.setenv("LOOPWISE_ADDRESS", server.address)
    with loopwise.connect() as client:
        assert client.address == server.address and client.rpc.server is None


def test_a_missing_binary_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("LOOPWISE_SERVER", str(tmp_path / "absent"))
    with pytest.raises(loopwise.Unavailable, match=r"cannot start .*absent"):
        loopwise.connect()
