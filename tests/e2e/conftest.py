"""Fixtures for tests that go through a real server."""

import contextlib
import importlib.util
import os

import loopwise
import pytest
from rig import Proxy, Server

# Tests reach only the servers that they start.
for name in ("LOOPWISE_ADDRESS", "LOOPWISE_TOKEN"):
    os.environ.pop(name, None)
os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all the tests that neither stop it nor need it empty."""
    with Server(tmp_path_factory.mktemp("server")) as shared:
        yield shared


@pytest.fixture
def client(server):
    """A client of the shared server, patient enough for a loaded machine."""
    with loopwise.connect(server.address, timeout=30) as connected:
        yield connected


@pytest.fixture(params=["grpcio", "native"])
def each_transport(request, monkeypatch):
    """Runs the test on both of the Python client's transports."""
    if request.param == "native" and not importlib.util.find_spec("loopwise_native"):
        pytest.skip("loopwise-native is not installed")
    monkeypatch.setenv("LOOPWISE_TRANSPORT", request.param)
    return request.param


@pytest.fixture
def start_server(tmp_path_factory):
    """start_server(*flags, listen=…, env=…) returns a `Server` of the test's own."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(
            Server(tmp_path_factory.mktemp("server"), *flags, **options)
        )


@pytest.fixture
def proxy():
    """proxy(address) returns a `Proxy` in front of that server."""
    with contextlib.ExitStack() as stack:
        yield lambda address: stack.enter_context(Proxy(address))
