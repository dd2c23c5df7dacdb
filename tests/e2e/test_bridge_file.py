"""Bridge files: their mistakes, and `--check` on each type of value and kind of login."""

import asyncio
import contextlib
import ssl
import struct
import subprocess
import threading
import time

import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise.bridge import config
from loopwise.bridge.link import whole_number
from loopwise.bridge.plant import Plant
from loopwise.cli.main import main
from plcs import ModbusPlc, Mosquitto, free_port

FILE = """name: kiln
dt: 2
modbus: {host: 127.0.0.1, port: 502}
outputs:
  temperature: {at: "holding:0", scale: 0.01, unit: °C, setpoint: 45}
inputs:
  power: {at: "holding:1", scale: 0.01, min: 0, max: 100, fallback: 0}
enable: {at: "holding:2"}
heartbeat: {at: "holding:3"}
"""
LINK = "modbus: {host: 127.0.0.1, port: 502}"


@pytest.fixture
def plc():
    with contextlib.closing(ModbusPlc()) as made:
        yield made


@pytest.fixture
def check(tmp_path, capsys):
    """check(text) gives the exit status of --check on that file, and all that it printed."""

    def run(text):
        (tmp_path / "kiln.yaml").write_text(text)
        status = main(["bridge", str(tmp_path / "kiln.yaml"), "--check"])
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dt: 2", "dt: 2 s", "line 2: dt: it must be a valid number"),
        ("dt: 2", "dt: 0", "line 2: dt: it must be greater"),
        ("setpoint", "setpont", "line 5: outputs.temperature.setpont: there is no such key"),
        ("45", "{scale: 2}", "line 5: outputs.temperature.setpoint.at: it is missing"),
        ("holding:0", "40001", "line 5: outputs.temperature.at: '40001' is no address"),
        ("holding:1", "input:1", "line 7: inputs.power.at: the input table cannot be written"),
        ("max: 100", "max: 1000", "line 7: inputs.power.at: the limit 1000 is the raw value"),
        ("max: 100", "max: -1", "line 7: inputs.power.max: it must be above min"),
        ("fallback: 0", "fallback: -1", "line 7: inputs.power.fallback: it must be from 0 to 100"),
        ("min: 0", "min: 0, type: int32", "line 7: inputs.power.at: it would overwrite enable"),
        ("min: 0", "min: 0, field: a", "line 7: inputs.power.field: only mqtt points"),
        ("dt: 2", "dt: 2\nmqtt: {host: localhost}", "line 3: mqtt: give exactly one of"),
        (LINK, "mqtt: {host: localhost, password: x}", "line 3: mqtt.password: keep a secret out"),
        (
            LINK,
            "mqtt: {host: localhost, tls: {ca: no.pem}}",
            "line 3: mqtt.tls.ca: there is no file",
        ),
        ('{at: "holding:2"}', "holding:2", "line 8: enable: it must hold keys and values"),
        ("heartbeat", "enable", "line 9: the key 'enable' is given twice"),
        ("outputs:", "outputs: [", "line 6: not YAML"),
    ],
)
def test_a_mistake_is_refused_with_its_line(check, plc, old, new, message):
    status, printed = check(FILE.replace(old, new).replace("502", str(plc.port)))
    assert status == 1 and message in printed


def test_check_reads_every_point_and_writes_none(check, plc):
    plc.bank.set_holding_registers(0, [65536 - 250, 4000, 1, 9])
    text = FILE.replace("502", str(plc.port))
    status, printed = check(text)
    assert status == 0 and "holding:0 -2.5 °C" in printed and "holding:1 40 enable" in printed
    assert plc.bank.get_holding_registers(0, 4) == [65536 - 250, 4000, 1, 9]

    status, printed = check(text.replace("unit:", "valid: [0, 200], unit:"))
    assert status == 1 and "outside its valid range" in printed
    status, printed = check(FILE.replace("502", str(free_port())))
    assert status == 1 and "takes no connection" in printed


@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize(
    ("kind", "code", "value"),
    [
        ("int16", "h", -1234),
        ("uint16", "H", 54321),
        ("int32", "i", -123456789),
        ("uint32", "I", 3123456789),
        ("float32", "f", -12.625),
    ],
)
def test_each_modbus_type_is_written_and_read(plc, tmp_path, kind, code, value, order):
    point = (
        f'"holding:10", type: {kind}, word_order: {order}, min: {min(value, 0)}, max: {abs(value)}'
    )
    text = FILE.replace('"holding:1", scale: 0.01, min: 0, max: 100', point)
    (tmp_path / "kiln.yaml").write_text(text.replace("502", str(plc.port)))
    bridge = config.read(tmp_path / "kiln.yaml")

    async def write_and_read(plant, power, deadline):
        await plant.scan(deadline)
        assert await plant.write({power: value}, deadline) == ""
        scan = await plant.scan(deadline)
        await plant.close()
        return scan[power]

    power = bridge.inputs["power"]
    assert asyncio.run(write_and_read(Plant(bridge), power, time.monotonic() + 30)) == value
    data = struct.pack(f">{code}", value)
    words = list(struct.unpack(f">{len(data) // 2}H", data))
    assert plc.bank.get_holding_registers(10, len(words)) == words[:: 1 if order == "big" else -1]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.floats(-100, 100), st.floats(3, 100), st.floats(0, 1), st.sampled_from([1, -1, 0.3]))
def test_rounding_never_takes_an_input_past_its_limits(low, span, share, scale):
    point = config.Input(at="holding:0", min=low, max=low + span, scale=scale)
    written = point.from_raw(whole_number(point, point.to_raw(low + share * span)))
    assert low - 1e-5 <= written <= low + span + 1e-5
    assert abs(written - (low + share * span)) <= abs(scale)


@pytest.fixture
def certificates(tmp_path):
    """ca.pem vouches for server.pem, which has its key; stranger.pem does not."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "server.pem"
    )
    trustme.CA().cert_pem.write_to_path(tmp_path / "stranger.pem")
    return tmp_path


def test_mqtt_with_tls_and_a_login(check, certificates, monkeypatch):
    from paho.mqtt import publish

    passwords, pem = certificates / "passwords", certificates / "server.pem"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "kiln", "s3cret"], check=True)
    lines = f"password_file {passwords}\ncertfile {pem}\nkeyfile {pem}"
    with contextlib.closing(Mosquitto(certificates, lines)) as broker:
        link = f"mqtt: {{host: 127.0.0.1, port: {broker.port}, tls: {{ca: ca.pem}}, "
        text = FILE.replace(LINK, link + "username: kiln, password: {env: KILN_PASSWORD}}")
        assert "KILN_PASSWORD is not set" in check(text)[1]
        monkeypatch.setenv("KILN_PASSWORD", "wrong")
        assert "Not authorized" in check(text)[1]
        monkeypatch.setenv("KILN_PASSWORD", "s3cret")
        assert "certificate verify failed" in check(text.replace("ca.pem", "stranger.pem"))[1]

        login = {
            "hostname": "127.0.0.1",
            "port": broker.port,
            "auth": {"username": "kiln", "password": "s3cret"},
            "tls": ssl.create_default_context(cafile=certificates / "ca.pem"),
        }
        publish.multiple([("holding:0", "1111", 0, True), ("holding:2", "on", 0, True)], **login)
        # The retained reading may be of any age, so the check waits for this one.
        sensor = threading.Timer(1.5, publish.single, ("holding:0", "2050"), login)
        sensor.start()
        status, printed = check(text)
        sensor.join()
        assert status == 0 and "20.5 °C" in printed and "s3cret" not in printed


def test_modbus_with_tls(check, plc, certificates):
    """A TLS gateway stands in front of the device."""
    plc.bank.set_holding_registers(0, [2050])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "server.pem")

    async def relay(reader, writer):
        device_reader, device = await asyncio.open_connection("127.0.0.1", plc.port)
        with contextlib.closing(writer), contextlib.closing(device):
            while request := await reader.read(260):
                device.write(request)
                writer.write(await device_reader.read(260))

    async def both():
        async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as gateway:
            text = FILE.replace(
                "502", f"{gateway.sockets[0].getsockname()[1]}, tls: {{ca: ca.pem}}"
            )
            stranger = text.replace("ca.pem", "stranger.pem")
            return [await asyncio.to_thread(check, each) for each in (text, stranger)]

    trusted, untrusted = asyncio.run(both())
    assert trusted[0] == 0 and "20.5 °C" in trusted[1]
    assert untrusted[0] == 1 and "not trusted" in untrusted[1]


def test_opc_ua_with_encryption_a_login_and_a_stale_value(check, tmp_path):
    from datetime import datetime, timezone

    from asyncua import Server, ua
    from asyncua.crypto.permission_rules import User, UserRole

    for name in ("server", "client"):
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}-key.pem"
        more = f"-out {name}.pem -addext subjectAltName=URI:urn:test:{name}"
        command = ["openssl", *request.split(), *more.split()]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "password").write_text("s3cret\r\n")
    url = f"opc.tcp://127.0.0.1:{free_port()}"
    security = "{certificate: client.pem, key: client-key.pem, server_certificate: server.pem}"
    login = "username: kiln, password: {file: password}"
    link = f"opcua: {{url: {url!r}, {login}, security: {security}}}"
    text = FILE.replace(LINK, link).replace("holding:", "ns=1;i=10")

    class Users:
        def get_user(self, server, username=None, password=None, certificate=None):
            return User(role=UserRole.User) if (username, password) == ("kiln", "s3cret") else None

    async def serve():
        server = Server(user_manager=Users())
        await server.init()
        await server.set_application_uri("urn:test:server")
        server.set_endpoint(url)
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        await server.load_certificate(tmp_path / "server.pem")
        await server.load_private_key(tmp_path / "server-key.pem")
        old = ua.DataValue(2050.0, SourceTimestamp=datetime(2020, 1, 1, tzinfo=timezone.utc))
        for i in range(4):
            node = await server.nodes.objects.add_variable(f"ns=1;i=10{i}", f"1:v{i}", 0.0)
            await node.write_value(old)
        changes = [("", ""), ("kiln, pass", "oven, pass"), ("unit:", "stale_after: 60, unit:")]
        async with server:
            return [await asyncio.to_thread(check, text.replace(*each)) for each in changes]

    good, stranger, stale = asyncio.run(serve())
    assert good[0] == 0 and "20.5 °C" in good[1]
    assert stranger[0] == 1 and "BadUserAccessDenied" in stranger[1]
    assert stale[0] == 1 and "it is stale" in stale[1]
