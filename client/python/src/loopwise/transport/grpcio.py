"""The portable backend, on grpcio."""

import contextlib
import os
import queue
import ssl
import threading
import time
import weakref
from pathlib import Path
from typing import Any

import grpc

from loopwise.errors import CANCELLED, DEADLINE_EXCEEDED
from loopwise.transport import Arguments, Metadata, Tls
from loopwise.transport.watchdog import Watchdog

_CLOSE_SECONDS = 0.5
_watchdog = Watchdog()


class Failure(Exception):
    """A gRPC status code and its message."""


def _system_roots() -> bytes | None:
    """The roots that this machine trusts, as PEM. Left to itself, grpcio trusts its own bundle.

    None leaves the choice to grpcio: when its variable names a file, or Python finds no roots.
    """
    if os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"):
        return None
    found = ssl.create_default_context().get_ca_certs(binary_form=True)
    roots = "".join(map(ssl.DER_cert_to_PEM_cert, found)).encode()
    # OpenSSL reads a folder of roots only on demand, each from a file named by its hash.
    if not roots and (folder := ssl.get_default_verify_paths().capath):
        files = (path for path in Path(folder).glob("*.[0-9]") if path.is_file())
        roots = b"\n".join(path.read_bytes() for path in files)
    return roots or None


class Channel:
    def __init__(
        self, target: str, arguments: Arguments, metadata: Metadata, tls: Tls | None
    ) -> None:
        if tls is None:
            self.channel = grpc.insecure_channel(target, arguments)
        else:
            roots, key, chain = tls
            credentials = grpc.ssl_channel_credentials(
                roots or _system_roots(), key or None, chain or None
            )
            self.channel = grpc.secure_channel(target, credentials, arguments)
        self.metadata = tuple(metadata)

    def start(self, method: str) -> "Call":
        try:
            return Call(self, method)
        except ValueError as error:  # the channel is closed
            raise Failure(CANCELLED, str(error)) from None

    def close(self) -> None:
        # grpcio waits for its calls to end, and one that Ctrl-C caught half begun never does.
        closing = threading.Thread(target=self.channel.close, name="loopwise-close", daemon=True)
        # No thread can start while Python exits, and then the connection ends anyway.
        with contextlib.suppress(RuntimeError):
            closing.start()
            closing.join(_CLOSE_SECONDS)


class Call:
    def __init__(self, channel: Channel, method: str) -> None:
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        begin: Any = channel.channel.stream_stream(method)
        self._responses = begin(iter(self._requests.get, None), metadata=channel.metadata)
        # grpcio reads the requests on a thread, which ends only when they do.
        self._end_requests = weakref.finalize(self, self._requests.put, None)

    def send(self, data: bytes, last: bool, timeout: float) -> None:
        self._requests.put(data)
        if last:
            self._end_requests()

    def receive(self, timeout: float) -> bytes | None:
        deadline = _watchdog.watch(self.cancel, timeout)
        try:
            return next(self._responses, None)
        except grpc.RpcError as error:
            if time.monotonic() >= deadline:
                raise Failure(DEADLINE_EXCEEDED, "no answer in time") from None
            raise Failure(error.code().value[0], error.details() or "") from None
        finally:
            _watchdog.release(self.cancel)

    def exchange(self, data: bytes, timeout: float) -> bytes | None:
        self._requests.put(data)
        return self.receive(timeout)

    def cancel(self) -> None:
        self._responses.cancel()
        self._end_requests()
