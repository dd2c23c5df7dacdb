"""Where a server is, and how to prove who we are."""

import ipaddress
import json
import os
import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from loopwise.errors import InvalidArgument
from loopwise.transport import Arguments, Metadata, Tls

MAX_MESSAGE_BYTES = 64 << 20

_HOST_AND_PORT = re.compile(r"(?:dns:///)?(?P<host>\[[^\]]+\]|[^\s:/\[\]]+):(?P<port>\d{1,5})")
_UNIX = ("unix:", "unix-abstract:")


@dataclass(frozen=True)
class Endpoint:
    """The contents of a connection file."""

    address: str = ""
    token: str = field(default="", repr=False)
    tls: bool = False
    ca_certificate: str = field(default="", repr=False)
    server_name: str = ""
    client_certificate: str = field(default="", repr=False)
    client_key: str = field(default="", repr=False)

    @property
    def is_local(self) -> bool:
        """Whether the address is a unix socket or loopback. No name is looked up."""
        if self.address.startswith(_UNIX):
            return True
        if (match := _HOST_AND_PORT.fullmatch(self.address)) is None:
            return False
        host = match["host"].strip("[]")
        try:
            return ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host.lower() == "localhost"

    def credentials(self) -> Tls | None:
        if not (self.tls or self.ca_certificate):
            return None
        roots, key, chain = self.ca_certificate, self.client_key, self.client_certificate
        return roots.encode(), key.encode(), chain.encode()

    def metadata(self) -> Metadata:
        return [("authorization", f"Bearer {self.token}")] if self.token else []

    def channel_arguments(self) -> Arguments:
        arguments: Arguments = [
            ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
            ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
            ("grpc.keepalive_time_ms", 20_000),
            ("grpc.keepalive_timeout_ms", 10_000),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 250),
            # A new channel must get a new connection, not share one that has stalled.
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.enable_retries", 0),
        ]
        if self.is_local:
            arguments.append(("grpc.enable_http_proxy", 0))
        if self.server_name:
            arguments.append(("grpc.ssl_target_name_override", self.server_name))
        return arguments


def resolve(
    address: str | os.PathLike[str] | None,
    *,
    file: str | os.PathLike[str] | None = None,
    token: str | None = None,
    allow_clear_token: bool = False,
) -> Endpoint | None:
    """The endpoint that `connect`'s arguments and the environment name, if they name one."""
    if address is None and file is None:
        address = os.environ.get("LOOPWISE_ADDRESS") or None
    if address is not None and not isinstance(address, str | os.PathLike):
        raise InvalidArgument(f"address must be text such as '127.0.0.1:50051', not {address!r}")
    if address is not None and os.fspath(address).endswith(".json"):
        if file is not None:
            raise InvalidArgument("address and file both name a connection file; give one")
        address, file = None, address
    if address is None and file is None:
        return None
    endpoint = Endpoint() if file is None else _read(Path(file).expanduser())
    if token is None:
        token = endpoint.token or os.environ.get("LOOPWISE_TOKEN", "")
    target = endpoint.address if address is None else os.fspath(address)
    endpoint = replace(endpoint, address=target.strip(), token=token.strip())
    _check(endpoint, allow_clear_token)
    return endpoint


def _read(path: Path) -> Endpoint:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidArgument(f"the connection file {path}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidArgument(f"the connection file {path} is not JSON: {error}") from None
    if not isinstance(content, dict):
        raise InvalidArgument(f"the connection file {path} must hold one JSON object")
    kinds = {each.name: type(each.default) for each in fields(Endpoint)}
    for key, value in content.items():
        # A misspelt key could turn TLS off.
        if key not in kinds:
            raise InvalidArgument(f"{path}: unknown key {key!r}; the keys are {', '.join(kinds)}")
        if not isinstance(value, kinds[key]):
            wanted = "true or false" if kinds[key] is bool else "text"
            raise InvalidArgument(f"{path}: {key} must be {wanted}")
    return Endpoint(**content)


def _check(endpoint: Endpoint, allow_clear_token: bool) -> None:
    match = _HOST_AND_PORT.fullmatch(endpoint.address)
    if not (endpoint.address.startswith(_UNIX) or (match and 0 < int(match["port"]) < 65536)):
        raise InvalidArgument(
            f"address {endpoint.address!r} must be HOST:PORT, unix:PATH, or a connection file "
            "whose name ends in .json"
        )
    if not (endpoint.token.isascii() and endpoint.token.isprintable()):
        raise InvalidArgument("token must be printable ASCII")
    for key in ("ca_certificate", "client_certificate", "client_key"):
        if (pem := getattr(endpoint, key)) and "-----BEGIN " not in pem:
            raise InvalidArgument(f"{key} must be the PEM text itself, from '-----BEGIN' on")
    if bool(endpoint.client_certificate) != bool(endpoint.client_key):
        raise InvalidArgument("client_certificate and client_key go together; one is missing")
    if endpoint.credentials() is not None:
        return
    if endpoint.client_certificate:
        raise InvalidArgument('client_certificate needs TLS: add ca_certificate, or "tls": true')
    if endpoint.token and not endpoint.is_local and not allow_clear_token:
        raise InvalidArgument(
            f"the token would travel to {endpoint.address} in clear text. Connect with the "
            "server's connection file, which turns TLS on, or on a network that you trust pass "
            "allow_clear_token=True (--allow-clear-token)"
        )
