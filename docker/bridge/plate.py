"""A simulated hot plate on MQTT. Usage: plate.py HOST PORT."""

import json
import random
import sys
import time
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

DT = 0.05  # seconds
temperature, power = 20.0, 0.0


def set_power(_client: Client, _data: Any, message: MQTTMessage) -> None:
    global power
    power = float(message.payload)


client = Client(CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("plate/power")
client.on_message = set_power
client.connect_async(sys.argv[1], int(sys.argv[2]))
client.loop_start()
while True:
    temperature += DT / 4 * (20 + 0.6 * power - temperature)
    client.publish("plate/sensor", json.dumps({"celsius": temperature + random.gauss(0, 0.05)}))
    time.sleep(DT)
