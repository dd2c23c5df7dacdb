"""`loopwise sessions`."""

import loopwise
import numpy as np
import pandas as pd
import pytest
from lag import PID, Lag
from loopwise.cli.main import main

NAME = "kiln $\\frac$ \u202e"


@pytest.fixture
def own(start_server):
    with loopwise.connect(start_server().address, timeout=30) as client:
        yield client


@pytest.fixture
def sessions(own, capsys):
    def run(*arguments, status=0):
        assert main(["sessions", *map(str, arguments), "--server", own.address]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_list_show_and_delete(own, sessions):
    assert "no sessions" in sessions("list")
    session = own.open(1, 1, controller=loopwise.Lqr(A=1.2, B=-1), R=1, name=NAME)
    fleet = own.open_fleet(7, **PID)
    session.step(1, 0)

    _, first, second = sessions("list").splitlines()
    assert session.id in first and "controlling" in first and "\u202e" not in first
    assert second.split()[:6] == [fleet.id, "-", "pid", "1", "1", "7"]
    assert "K = [[-0.79353]]" in sessions("show", NAME)
    session.step(1, 0)

    assert "absent" in sessions("delete", NAME, "absent", status=1)
    assert len(own.sessions()) == 2
    sessions("delete", NAME, fleet.id)
    assert own.sessions() == []


def test_show_gives_the_verdict(own, sessions):
    session = own.open(1, 1, controller=loopwise.Lqr(gain=0.5), probe=1)
    assert "verdict: There is no model yet" in sessions("show", session.id)


def test_show_gives_a_learned_gain_but_not_every_step_of_its_response(own, sessions):
    session = own.open(1, 1, u_min=-5, u_max=5)
    Lag().drive(session, 100)
    shown = sessions("show", session.id)
    assert "step_response" in session.model().matrices
    assert "gain = " in shown and "step_response" not in shown


def test_export_and_plot(own, sessions, tmp_path):
    session = own.open(**PID, name=NAME)
    assert "no steps" in sessions("plot", NAME, status=1)
    actions = Lag().drive(session, 20)
    session.step(1e308, np.inf)

    sessions("export", NAME, "--stop", 20, "--out", tmp_path / "kiln.csv")
    table = pd.read_csv(tmp_path / "kiln.csv")
    assert np.allclose(table[["u"]], actions, rtol=1e-14) and set(table["phase"]) == {"controlling"}
    header, *_, last = sessions("export", NAME).splitlines()
    assert header == "step,time,y,r,u,applied,phase,flags,new_episode,reason"
    assert "not finite, or absurd" in last

    sessions("plot", NAME, "--out", tmp_path / "kiln.png")
    assert (tmp_path / "kiln.png").read_bytes().startswith(b"\x89PNG")
    assert ".png" in sessions("plot", NAME, "--out", tmp_path / "kiln.txt", status=1)


def test_snapshot_restore_and_move(own, sessions, client, tmp_path):
    unbroken = Lag().drive(client.open(**PID), 6)
    plant, session = Lag(), own.open(**PID)
    plant.drive(session, 5)

    sessions("snapshot", session.id, "--out", tmp_path / "saved")
    copy = sessions("restore", tmp_path / "saved", "--name", "copy").strip()
    moved = sessions("move", session.id, "--to", client.address).strip()

    assert own.attach("copy").id == copy
    for each in (own.attach(copy), client.attach(moved)):
        assert each.step(plant.x, 1) == unbroken[5]
    with pytest.raises(loopwise.Superseded):
        session.step(plant.x, 1)


def test_it_needs_a_server_to_look_at(capsys):
    assert main(["sessions", "list"]) == 1
    assert "--server" in capsys.readouterr().err


def test_only_a_command_that_adds_something_makes_a_data_folder(client, tmp_path, capsys):
    folder = ["--data-dir", str(tmp_path / "new")]
    for command in ("sessions", "jobs"):
        assert main([command, "list", *folder]) == 1
        assert "there is no folder" in capsys.readouterr().err
    (tmp_path / "saved").write_bytes(client.open(**PID).snapshot())
    assert main(["sessions", "restore", str(tmp_path / "saved"), *folder]) == 0
    assert main(["sessions", "list", *folder]) == 0
