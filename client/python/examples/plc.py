"""A simulated PLC with a small hot plate, for docs/commissioning.md. It speaks Modbus TCP.

Its holding registers are 0: the temperature × 100, 1: the power × 100, 2: the switch, which is 1 in
automatic, and 3: the heartbeat.
"""

import argparse
import random
import time
from datetime import datetime, timedelta
from pathlib import Path

from pyModbusTCP.client import ModbusClient
from pyModbusTCP.server import ModbusServer

HOST = "127.0.0.1"
DT = 0.25  # seconds
TEMPERATURE, POWER, SWITCH, HEARTBEAT = range(4)
WATCHDOG_STEPS = 20


class Plate:
    """Each percent of power adds 0.6 °C in the end. It starts at rest, at 30%."""

    def __init__(self) -> None:
        self._element = self._sensor = 38.0
        self._noise = random.Random(0)

    def step(self, power: float) -> float:
        self._sensor += 0.25 * (self._element - self._sensor)
        self._element += 0.06 * (20 + 0.6 * power - self._element)
        return self._sensor + self._noise.gauss(0, 0.05)


def export(path: Path) -> None:
    """An operator's step test, as a historian gives it: newest first, and with a sensor's fault."""
    plate, temperature, rows = Plate(), 38.0, []
    for step in range(1200):
        power = (30, 45, 30, 15, 35, 50, 25, 40, 20, 30)[step // 120]
        when = datetime(2025, 6, 2, 9) + timedelta(seconds=step * DT)
        reading = "Bad" if 500 <= step < 520 else f"{temperature:.2f}".replace(".", ",")
        rows.append(f"{when.isoformat(' ', 'milliseconds')};{reading};{power}\n")
        temperature = plate.step(power)
    path.write_text("Time;Temperature (°C);Power (%)\n" + "".join(reversed(rows)), encoding="utf-8")


def serve(port: int) -> None:
    server = ModbusServer(HOST, port, no_block=True)
    registers, plate = server.data_bank, Plate()
    registers.set_holding_registers(TEMPERATURE, [3800, 3000, 0, 0])
    server.start()
    print(f"The PLC is at {HOST}:{port}, in manual.", flush=True)
    last_beat, still, due = 0, 0, time.monotonic()
    while True:
        _, power, switch, beat = registers.get_holding_registers(TEMPERATURE, 4)
        last_beat, still = beat, still + 1 if beat == last_beat else 0
        if switch and still > WATCHDOG_STEPS:
            print("The heartbeat has stopped: power off, and back to manual.", flush=True)
            registers.set_holding_registers(POWER, [0, 0])
        registers.set_holding_registers(TEMPERATURE, [round(100 * plate.step(power / 100))])
        due += DT
        time.sleep(max(due - time.monotonic(), 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["export", "serve", "automatic", "manual"])
    parser.add_argument("--port", type=int, default=5020)
    args = parser.parse_args()
    if args.action == "export":
        export(Path("history.csv"))
    elif args.action == "serve":
        serve(args.port)
    elif not ModbusClient(HOST, args.port).write_single_register(
        SWITCH, int(args.action == "automatic")
    ):
        parser.error(f"no PLC answers at {HOST}:{args.port}")


if __name__ == "__main__":
    main()
