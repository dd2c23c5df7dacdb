"""Addresses, connection files and tokens. Nothing here connects."""

import json

import pytest
from loopwise import InvalidArgument
from loopwise.endpoint import resolve

PEM = "-----BEGIN CERTIFICATE-----\n"


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    monkeypatch.delenv("LOOPWISE_ADDRESS", raising=False)
    monkeypatch.delenv("LOOPWISE_TOKEN", raising=False)


@pytest.fixture
def saved(tmp_path):
    def save(encoding="utf-8", **content):
        path = tmp_path / "connection.json"
        path.write_text(json.dumps(content), encoding=encoding)
        return path

    return save


@pytest.mark.parametrize(
    "address", ["127.0.0.1:1", "127.8.9.1:1", "localhost:1", "[::1]:1", "unix:/run/x"]
)
def test_a_token_may_travel_in_clear_on_this_machine(address):
    endpoint = resolve(address, token="secret")
    assert endpoint.metadata() == [("authorization", "Bearer secret")]
    assert ("grpc.enable_http_proxy", 0) in endpoint.channel_arguments()


@pytest.mark.parametrize(
    "address",
    ["192.0.2.1:1", "0.0.0.0:1", "localhost.example:1", "127.0.0.1.example:1", "[2001:db8::1]:1"],
)
def test_beyond_loopback_a_token_needs_tls_or_consent(address, saved):
    with pytest.raises(InvalidArgument, match="allow_clear_token") as refusal:
        resolve(address, token="secret")
    assert "secret" not in str(refusal.value)
    assert resolve(address, token="secret", allow_clear_token=True).credentials() is None
    assert resolve(saved(address=address, token="secret", tls=True)).credentials() == (b"",) * 3
    assert resolve(address).metadata() == []


def test_a_silent_plant_pings_no_more_often_than_the_server_permits():
    assert dict(resolve("localhost:1").channel_arguments())["grpc.keepalive_time_ms"] > 10_000


def test_the_environment_supplies_what_is_missing(monkeypatch, saved):
    assert resolve(None) is None
    monkeypatch.setenv("LOOPWISE_ADDRESS", str(saved(address="localhost:1")))
    monkeypatch.setenv("LOOPWISE_TOKEN", "from-environment\n")
    assert (resolve(None).address, resolve(None).token) == ("localhost:1", "from-environment")
    assert resolve(saved(address="localhost:1", token="from-file")).token == "from-file"
    with pytest.raises(InvalidArgument, match="clear text"):
        resolve("plant.example:1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_can_be_sent_to_another_address(saved, encoding):
    file = saved(encoding, address="a:1", token="secret", ca_certificate=PEM, server_name="a")
    endpoint = resolve("b.example:2", file=file)
    assert (endpoint.address, endpoint.credentials()[0]) == ("b.example:2", PEM.encode())
    assert ("grpc.ssl_target_name_override", "a") in endpoint.channel_arguments()
    assert "secret" not in repr(endpoint)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({}, "HOST:PORT"),
        ({"address": "http://a:1"}, "HOST:PORT"),
        ({"address": "a:70000"}, "HOST:PORT"),
        ({"address": "a:1", "ca_cert": PEM}, "unknown key 'ca_cert'"),
        ({"address": "a:1", "tls": "false"}, "tls must be true or false"),
        ({"address": "a:1", "ca_certificate": "ca.pem"}, "PEM text"),
        ({"address": "a:1", "tls": True, "client_key": PEM}, "go together"),
        ({"address": "a:1", "client_key": PEM, "client_certificate": PEM}, "needs TLS"),
        ({"address": "localhost:1", "token": "a\r\nx-other: b"}, "printable ASCII"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(InvalidArgument, match=cause):
        resolve(saved(**content))


def test_a_missing_or_damaged_file_is_named(tmp_path):
    path = tmp_path / "connection.json"
    with pytest.raises(InvalidArgument, match=r"connection\.json: No such file"):
        resolve(path)
    path.write_text('{"token": "secret"')
    with pytest.raises(InvalidArgument, match="not JSON") as refusal:
        resolve(path)
    assert "secret" not in str(refusal.value)
