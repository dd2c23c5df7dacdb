"""Fixtures that run a test once for each client."""

import contextlib
import os
import subprocess

import drivers
import pytest
from rig import BUILD, ROOT


@pytest.fixture(scope="session")
def go_programs(tmp_path_factory):
    """The folder with the Go client's driver and examples, which a data race would stop."""
    folder = tmp_path_factory.mktemp("go")
    packages = ["./internal/driver", "./examples/..."]
    command = ["go", "build", "-race", "-o", folder, *packages]
    subprocess.run(command, cwd=ROOT / "client/go", check=True)
    os.environ["GORACE"] = "halt_on_error=1 atexit_sleep_ms=0"
    return folder


@pytest.fixture(params=["cpp", "go", "grpcio", "native"])
def connect(request, monkeypatch):
    """connect(address) returns a driver of the client under test."""

    def make(address, timeout):
        if request.param == "cpp":
            return drivers.Program(BUILD / "tests/scenario_driver", address, timeout)
        if request.param == "go":
            binary = request.getfixturevalue("go_programs") / "driver"
            return drivers.Program(binary, address, timeout)
        monkeypatch.setenv("LOOPWISE_TRANSPORT", request.param)
        return drivers.Python(address, timeout)

    with contextlib.ExitStack() as stack:
        yield lambda address, timeout=drivers.PATIENCE: stack.enter_context(
            contextlib.closing(make(str(address), timeout))
        )


@pytest.fixture
def unary(server):
    with contextlib.closing(drivers.Unary(server.address)) as driver:
        yield driver
