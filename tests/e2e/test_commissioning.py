"""Runs each command of docs/commissioning.md, and the parts of the Compose example."""

import contextlib
import json
import os
import re
import select
import shlex
import subprocess
import sys
from pathlib import Path

import loopwise
import pandas as pd
import pytest
import yaml
from plcs import BridgeProcess, Mosquitto, free_port
from rig import ROOT, SERVER, eventually


def last_step(client, name):
    if any(info.name == name and info.next_step for info in client.sessions()):
        session = client.attach(name)
        return session.history(start=session.info().next_step - 1)


def test_the_manuals_path_from_a_log_to_a_plc(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    page = (ROOT / "docs/commissioning.md").read_text().replace("5020", str(free_port()))
    page = page.replace("127.0.0.1:50051", address).replace(
        "client/python", f"{ROOT}/client/python"
    )
    page = page.replace("build/bin/loopwise-server", SERVER)
    (tmp_path / "plate.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    path = str(Path(sys.executable).parent)
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "BROWSER": "/bin/true"}}
    printed = ""

    with contextlib.ExitStack() as stack:
        client = stack.enter_context(loopwise.connect(address, timeout=60))
        for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
            words = shlex.split(line.removesuffix("&"))
            if "automatic" in words:
                assert eventually(lambda: last_step(client, "plate")).in_phase("shadow").all()
            if "manual" in words:
                eventually(lambda: last_step(client, "plate").y[-1] > 44)
            if not line.endswith("&"):
                printed += subprocess.check_output(words, text=True, **options)
                continue
            process = stack.enter_context(
                subprocess.Popen(words, stdout=subprocess.PIPE, **options)
            )
            stack.callback(process.kill)
            if "bridge" not in words:  # the others say when they are there
                assert select.select([process.stdout], [], [], 60)[0] and process.stdout.readline()

    model = json.loads((tmp_path / "study/model.json").read_text())
    assert model["ready"] and model["gain"] == [[pytest.approx(0.6, rel=0.05)]]
    assert re.search(r"outputs.temperature +holding:0 +3[78]\S* °C", printed)
    record = pd.read_csv(tmp_path / "plate.csv")
    assert record["power applied"].iloc[0] == 30 and record["temperature"].max() > 44


def test_the_compose_examples_parts_close_a_loop(start_server, tmp_path):
    folder, server = ROOT / "docker/bridge", start_server()
    services = yaml.safe_load((folder / "compose.yaml").read_text())["services"]
    mounted = [each for service in services.values() for each in service["volumes"]]
    assert all((folder / each.split(":")[0]).exists() for each in mounted if each[0] == ".")
    with contextlib.closing(Mosquitto(tmp_path)) as broker, server.connect() as client:
        text = (folder / "plate.yaml").read_text().replace("mosquitto", "127.0.0.1")
        (tmp_path / "plate.yaml").write_text(text.replace("1883", str(broker.port)))
        command = [sys.executable, folder / "plate.py", "127.0.0.1", str(broker.port)]
        with (
            subprocess.Popen(command) as plate,
            BridgeProcess(tmp_path / "plate.yaml", "--server", server.address),
        ):
            try:
                eventually(lambda: (last := last_step(client, "plate")) and last.y[-1] > 21)
            finally:
                plate.kill()
