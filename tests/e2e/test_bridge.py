"""`loopwise bridge`, as a process between a real server and real PLC protocols."""

import contextlib
import math
import signal
import time

import loopwise
import numpy as np
import pytest
from plcs import BridgeProcess, ModbusPlc, MqttPlc, OpcUaPlc, free_port
from rig import eventually

DT = 0.2
# An integral controller moves by ki × error in a step, so its actions are easy to foresee.
HEAD = f"name: kiln\ndt: {DT}\ncontroller: pid\npid: {{ki: 0.02}}\n"


@pytest.fixture
def plc(request, proxy, tmp_path):
    """A kiln at 30 °C, in manual at 40% power, with a setpoint of 45 °C, behind a `cable`."""
    kind = getattr(request, "param", "modbus")
    port = free_port()
    cable = proxy(f"127.0.0.1:{port}")
    cable_port = cable.address.split(":")[1]
    if kind == "opcua":
        made = OpcUaPlc(tmp_path, port, cable_port)
    else:
        made = MqttPlc(tmp_path, port) if kind == "mqtt" else ModbusPlc(port)
    made.cable, made.file = cable, tmp_path / "kiln.yaml"
    made.file.write_text(HEAD + made.POINTS.format(port=cable_port))
    with contextlib.closing(made):
        for name, value in ("temperature", 30), ("setpoint", 45), ("power", 40), ("enable", False):
            made[name] = value
        yield made


def beats(plc, count=3):
    start = plc["heartbeat"]
    eventually(lambda: plc["heartbeat"] >= start + count)


def recent(session):
    return session.history(start=max(session.info().next_step - 1, 0))


@pytest.mark.parametrize("plc", ["modbus", "opcua", "mqtt"], indirect=True)
def test_a_shift_on_the_plant(plc, start_server):
    server, cable, file = start_server(), plc.cable, plc.file
    with server.connect() as client, BridgeProcess(file, "--server", server.address) as bridge:
        # In manual it writes no input, and learns from the operator's.
        beats(plc)
        session = client.attach("kiln")
        plc["power"] = 50
        eventually(lambda: recent(session).applied[-1] == 50)
        beats(plc)
        last = recent(session)
        assert (plc["power"], last.y[-1], last.r[-1]) == (50, 30, 45)
        assert last.in_phase("shadow").all()

        plc["enable"] = True
        eventually(lambda: plc["power"] > 50.5)
        history = session.history()
        assert history.u[history.in_phase("controlling")][0] == pytest.approx(50.3)

        plc.spoil_the_reading()
        eventually(lambda: plc["power"] == 7)
        assert np.isnan(recent(session).y).all()
        plc["temperature"] = 30
        eventually(lambda: plc["power"] > 7)

        # A cut cable is a missing reading, and the bridge finds its own way back.
        cable.stall()
        eventually(lambda: np.isnan(recent(session).y).all())
        cable.drop()
        cable.resume()
        eventually(lambda: recent(session).in_phase("controlling").all())
        beats(plc)

        server.kill()
        eventually(lambda: "the server is lost" in bridge.log() and plc["power"] == 7)
        server.start()
        eventually(lambda: plc["power"] > 7)

        assert bridge.stop() == 0
        eventually(lambda: plc["power"] == 7)
        assert "Traceback" not in bridge.log()


def test_it_resumes_its_session_and_leaves_a_plant_in_manual_alone(plc, tmp_path):
    """With no server named, it keeps a private one's data beside the file."""
    for _ in range(2):
        with BridgeProcess(plc.file) as bridge:
            eventually(lambda: plc["heartbeat"] == 3)
            beats(plc, 1)
            assert bridge.stop() == 0
    assert plc["power"] == 40 and "resumed the session kiln" in bridge.log()
    with loopwise.connect(data_dir=tmp_path / "kiln.data") as client:
        (info,) = client.sessions()
        assert info.next_step >= 8


def test_it_keeps_its_period_and_writes_nothing_late(plc, start_server, proxy):
    server = start_server()
    network = proxy(server.address)
    plc["enable"] = True
    with (
        server.connect() as client,
        BridgeProcess(plc.file, "--server", network.address) as bridge,
    ):
        beats(plc, 6)
        bridge.process.send_signal(signal.SIGSTOP)
        time.sleep(3.5 * DT)
        bridge.process.send_signal(signal.SIGCONT)
        eventually(lambda: "overrun" in bridge.log())
        beats(plc, 8)
        # Half a period was lost in the pause, and yet the steps are on the same grid as before.
        session = client.attach("kiln")
        phases = session.history().times.astype(float) / 1e6 * 2 * math.pi / DT
        before, after = (np.exp(1j * part).mean() for part in (phases[1:6], phases[-5:]))
        assert abs(np.angle(after / before)) < math.pi / 2

        # Answers that come after their periods never reach the plant.
        network.delay = DT
        eventually(lambda: plc["power"] == 7)
        heartbeat = plc["heartbeat"]
        for _ in range(20):
            assert (plc["power"], plc["heartbeat"]) == (7, heartbeat)
            time.sleep(DT / 4)
        network.delay = 0
        beats(plc)

        # Once handed back, it writes no input, not even a fallback.
        session.update(shadow=True)
        beats(plc)
        plc["power"] = 33
        plc.spoil_the_reading()
        eventually(lambda: recent(session).in_phase("fallback").all())
        beats(plc)
        assert plc["power"] == 33

        session.claim()
        assert bridge.process.wait(30) == 1
        assert plc["power"] == 33 and "another program has taken over" in bridge.log()


def test_a_slow_change_to_automatic_makes_no_bump(plc, start_server, proxy):
    network = proxy(start_server().address)
    with BridgeProcess(plc.file, "--server", network.address):
        beats(plc)
        network.stall()
        plc["enable"] = True
        time.sleep(6 * DT)
        assert plc["power"] == 40
        network.resume()
        assert eventually(lambda: plc["power"] != 40 and plc["power"]) == pytest.approx(41, abs=1)


def test_names_disturbances_bands_and_prices_reach_the_session(plc, start_server):
    plc.bank.set_holding_registers(8, [65536 - 35, 12])
    text = plc.POINTS.format(port=plc.port).replace("setpoint:", "unit: °C\n    high: 50\n    low:")
    text = text.replace("fallback: 7", 'price: {at: "holding:9"}')
    weather = 'disturbances: {outdoor: {at: "holding:8", scale: 0.1}}'
    plc.file.write_text(f"name: kiln\ndt: {DT}\n{weather}\n{text}")
    server = start_server()
    with server.connect() as client, BridgeProcess(plc.file, "--server", server.address):
        beats(plc)
        last = recent(client.attach("kiln"))
    assert (last.labels.units, last.labels.dt) == ({"temperature": "°C"}, DT)
    row = last.to_frame().iloc[-1]
    columns = ["outdoor", "temperature low", "temperature high", "power price"]
    assert row[columns].tolist() == [-3.5, 45, 50, 12]


@pytest.mark.parametrize("most", [125, 1])
def test_neighbouring_registers_are_read_together_if_the_device_allows(plc, start_server, most):
    asked, read = set(), plc.bank.get_holding_registers

    def limited(address, number=1, srv_info=None):
        if srv_info is not None:
            asked.add((address, number))
        return read(address, number) if number <= most else None

    plc.bank.get_holding_registers = limited
    server = start_server()
    with server.connect() as client, BridgeProcess(plc.file, "--server", server.address):
        beats(plc)
        last = recent(client.attach("kiln"))
    assert (last.r[-1, 0], last.applied[-1, 0]) == (45, 40)
    # Register 2 is no point's, so it is never asked for.
    assert asked == {(0, 2), (3, 1)} | ({(0, 1), (1, 1)} if most == 1 else set())
