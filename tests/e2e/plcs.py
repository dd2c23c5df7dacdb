"""Real Modbus, OPC UA and MQTT servers that hold a kiln's points, and a bridge process to them.

None is written on the library that the bridge uses for its protocol. A test plays the plant and
the operator, through `plc[name]`.
"""

import json
import math
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import threading
import time

from rig import ROOT, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ModbusPlc:
    """pyModbusTCP. The temperature is a float32 with its low word first, and has a quality bit."""

    POINTS = """
modbus: {{host: 127.0.0.1, port: {port}}}
outputs:
  temperature:
    at: "input:0"
    type: float32
    word_order: little
    quality: {{at: "discrete:0"}}
    setpoint: {{at: "holding:0", scale: 0.1}}
inputs:
  power: {{at: "holding:1", scale: 0.01, min: 0, max: 100, fallback: 7}}
enable: {{at: "coil:0"}}
heartbeat: {{at: "holding:3"}}
"""

    def __init__(self, port=None):
        from pyModbusTCP.server import ModbusServer

        self.port = port or free_port()
        self._server = ModbusServer("127.0.0.1", self.port, no_block=True)
        self._server.start()
        self.bank = self._server.data_bank

    def __setitem__(self, name, value):
        if name == "temperature":
            self.bank.set_input_registers(0, struct.unpack("<2H", struct.pack("<f", value)))
            self.bank.set_discrete_inputs(0, [True])
        elif name == "enable":
            self.bank.set_coils(0, [value])
        else:
            address, scale = {"setpoint": (0, 0.1), "power": (1, 0.01)}[name]
            self.bank.set_holding_registers(address, [round(value / scale)])

    def __getitem__(self, name):
        address, divisor = {"power": (1, 100), "heartbeat": (3, 1)}[name]
        return self.bank.get_holding_registers(address)[0] / divisor

    def spoil_the_reading(self):
        self.bank.set_discrete_inputs(0, [False])

    def close(self):
        self._server.stop()


class OpcUaPlc:
    """gopcua, in opcua_server/."""

    POINTS = """
opcua: {{url: "opc.tcp://127.0.0.1:{port}"}}
outputs:
  temperature: {{at: "ns=1;s=temperature", setpoint: {{at: "ns=1;s=setpoint"}}}}
inputs:
  power: {{at: "ns=1;s=power", min: 0, max: 100, fallback: 7}}
enable: {{at: "ns=1;s=enable"}}
heartbeat: {{at: "ns=1;s=heartbeat"}}
"""

    def __init__(self, folder, port, proxy_port):
        from asyncua.sync import Client

        self.port, program = port, folder / "opcua_server"
        subprocess.run(["go", "build", "-o", program], cwd=ROOT / "tests/e2e/opcua_server")
        self._process = subprocess.Popen([program, str(port), str(proxy_port)])
        eventually(lambda: listens(self.port))
        self._client = Client(f"opc.tcp://127.0.0.1:{self.port}", timeout=30)
        self._client.connect()

    def __setitem__(self, name, value):
        from asyncua import ua

        kind = {"enable": "Boolean", "power": "Float"}.get(name, "Double")
        value = value if name == "enable" else float(value)
        self._node(name).write_value(ua.Variant(value, ua.VariantType[kind]))

    def __getitem__(self, name):
        return self._node(name).read_value()

    def _node(self, name):
        return self._client.get_node(f"ns=1;s={name}")

    def spoil_the_reading(self):
        from asyncua import ua

        status = ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue)
        self._node("temperature").write_value(ua.DataValue(ua.Variant(30.0), status))

    def close(self):
        self._client.disconnect()
        self._process.kill()
        self._process.wait()


class Mosquitto:
    """Debian's broker on loopback. `settings` are lines of its configuration."""

    def __init__(self, folder, settings="allow_anonymous true", port=None):
        self.port = port or free_port()
        file = folder / "mosquitto.conf"
        # As root it would become another user, who cannot read the test's folder.
        user = "user root\n" * (os.geteuid() == 0)
        file.write_text(f"{user}set_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n")
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        self._process = subprocess.Popen([program, "-c", file], stderr=subprocess.DEVNULL)
        eventually(lambda: listens(self.port))

    def close(self):
        self._process.kill()
        self._process.wait()


class MqttPlc(Mosquitto):
    """A sensor that publishes JSON twenty times a second, and retained states."""

    POINTS = """
mqtt: {{host: 127.0.0.1, port: {port}}}
outputs:
  temperature:
    at: kiln/sensor
    field: probes.0.celsius
    stale_after: 1
    setpoint: {{at: kiln/setpoint}}
inputs:
  power: {{at: kiln/set, field: heater.power, min: 0, max: 100, fallback: 7}}
enable: {{at: kiln/enable}}
heartbeat: {{at: kiln/heartbeat}}
"""

    def __init__(self, folder, port):
        from paho.mqtt.client import CallbackAPIVersion, Client

        super().__init__(folder, port=port)
        self._values = {"power": math.nan, "heartbeat": 0}
        self._temperature = None
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = self._keep
        self._client.connect("127.0.0.1", self.port)
        self._client.subscribe([("kiln/set", 0), ("kiln/heartbeat", 0)])
        self._client.loop_start()
        threading.Thread(target=self._sense, daemon=True).start()

    def _keep(self, client, data, message):
        value = json.loads(message.payload)
        if message.topic == "kiln/set":
            self._values["power"] = value["heater"]["power"]
        else:
            self._values["heartbeat"] = value

    def _sense(self):
        while self._process.poll() is None:
            if (value := self._temperature) is not None:
                self._client.publish("kiln/sensor", json.dumps({"probes": [{"celsius": value}]}))
            time.sleep(0.05)

    def __setitem__(self, name, value):
        if name == "temperature":
            self._temperature = value
        elif name == "power":
            self._client.publish("kiln/set", json.dumps({"heater": {"power": value}}), retain=True)
            eventually(lambda: self["power"] == value)
        else:
            text = ("OFF", "ON")[value] if name == "enable" else str(value)
            self._client.publish(f"kiln/{name}", text, retain=True)

    def __getitem__(self, name):
        return self._values[name]

    def spoil_the_reading(self):
        self._temperature = None

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
        super().close()


class BridgeProcess:
    def __init__(self, file, *flags):
        self._log = file.with_suffix(".log")
        with self._log.open("ab") as log:
            command = [sys.executable, "-m", "loopwise", "bridge", file, *flags]
            self.process = subprocess.Popen(command, stderr=log)

    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        print(self.log())
