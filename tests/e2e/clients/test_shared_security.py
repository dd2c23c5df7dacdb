"""Every client gets in with the right credentials, and only with them."""

import json
import subprocess

import pytest
from drivers import Code
from rig import SERVER, Server
from shared_loop import Loop, learner, refusal


def certify(folder, name, issuer=None):
    """Writes NAME.pem and NAME.key."""
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if issuer:
        command += f" -CA {issuer}.pem -CAkey {issuer}.key -addext subjectAltName=DNS:{name}"
        command += " -addext basicConstraints=CA:FALSE"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    certify(folder, "authority")
    certify(folder, "stranger")
    certify(folder, "controller", issuer="authority")
    certify(folder, "plant", issuer="authority")
    return folder


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), "--secure") as server:
        yield server.data_dir / "connection.json"


@pytest.fixture(scope="module")
def mutual(tmp_path_factory, pki):
    """The settings that let a client in to a server that demands a certificate."""
    files = {"cert": "controller.pem", "key": "controller.key", "client_ca": "authority.pem"}
    flags = [f"--tls_{flag}={pki / name}" for flag, name in files.items()]
    with Server(tmp_path_factory.mktemp("server"), *flags) as server:
        yield {
            "address": server.address,
            "server_name": "controller",
            "ca_certificate": (pki / "authority.pem").read_text(),
            "client_certificate": (pki / "plant.pem").read_text(),
            "client_key": (pki / "plant.key").read_text(),
        }


@pytest.fixture
def connect_with(connect, tmp_path):
    def connect_with(settings, **options):
        path = tmp_path / "connection.json"
        path.write_text(json.dumps(settings))
        return connect(path, **options)

    return connect_with


def test_the_servers_connection_file_is_enough(connect, secure, unary):
    assert Loop(connect(secure)).run(20).outcomes == Loop(unary).run(20).outcomes


@pytest.mark.parametrize("token", ["", "not-the-servers-token"])
def test_a_missing_or_wrong_token_is_refused(connect_with, secure, token):
    driver = connect_with(json.loads(secure.read_text()) | {"token": token})
    assert refusal(driver, "open", learner()).code == Code.UNAUTHENTICATED


def test_a_token_from_the_environment_serves_on_loopback(
    connect, start_server, tmp_path, monkeypatch
):
    token = "a-token-of-the-users-own"
    (tmp_path / "token").write_text(token + "\n")
    server = start_server(f"--token_file={tmp_path / 'token'}")
    monkeypatch.setenv("LOOPWISE_TOKEN", token)
    assert len(Loop(connect(server.address)).run(3).outcomes) == 3


def test_mutual_tls(connect_with, mutual, unary):
    assert Loop(connect_with(mutual)).run(20).outcomes == Loop(unary).run(20).outcomes


# The other clients read the system's own files, which a test cannot change.
@pytest.mark.parametrize("connect", ["go", "grpcio"], indirect=True)
@pytest.mark.parametrize("store", ["file", "folder"])
def test_tls_alone_trusts_the_systems_roots(
    connect_with, mutual, pki, tmp_path, monkeypatch, store: str
) -> None:
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    (tmp_path / "roots").mkdir()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "roots"))
    trusted = tmp_path / ("roots.pem" if store == "file" else "roots/01234567.0")
    settings = mutual | {"ca_certificate": "", "tls": True}

    trusted.write_text((pki / "stranger.pem").read_text())
    error = refusal(connect_with(settings, timeout=0.2), "open", learner())
    assert error.code in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED)
    trusted.write_text(mutual["ca_certificate"])
    assert len(Loop(connect_with(settings)).run(3).outcomes) == 3


@pytest.mark.parametrize("kind", ["port", "socket"])
def test_the_health_check_works_under_mutual_tls(start_server, pki, tmp_path, kind):
    flag = f"--tls_client_ca={pki / 'authority.pem'}"
    server = start_server(flag, listen="127.0.0.1:0" if kind == "port" else f"unix:{tmp_path}/s")
    check = [SERVER, "--check_health", f"--listen={server.address}", flag]
    assert subprocess.run(check, timeout=60).returncode == 0
    server.kill()
    assert subprocess.run(check, timeout=60).returncode == 1


@pytest.mark.parametrize("fault", ["no certificate", "another authority", "another name"])
def test_a_handshake_that_proves_nothing_fails(connect_with, mutual, pki, fault):
    change = {
        "no certificate": {"client_certificate": "", "client_key": ""},
        "another authority": {"ca_certificate": (pki / "stranger.pem").read_text()},
        "another name": {"server_name": "plant"},
    }[fault]
    error = refusal(connect_with(mutual | change, timeout=0.2), "open", learner())
    assert error.code in (Code.UNAVAILABLE, Code.DEADLINE_EXCEEDED)
