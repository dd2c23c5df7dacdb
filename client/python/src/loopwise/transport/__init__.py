"""Bytes in, bytes out: all that the client needs of gRPC.

A backend is a module with a class `Channel` and an exception `Failure`, whose `args` are a gRPC
status code and a message. There are two: `loopwise.transport.grpcio`, and the faster
`loopwise_native`. Every RPC, unary or not, is one `Call`. Retries and deadlines across calls are
the client's business, in `loopwise.rpc`.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Protocol

from loopwise.errors import InvalidArgument

Arguments = list[tuple[str, int | str]]
Metadata = list[tuple[str, str]]
# The roots, the client's key and the client's chain, as PEM. Each is empty if there is none.
Tls = tuple[bytes, bytes, bytes]


class Call(Protocol):
    """One RPC. One thread at a time uses it, though any may cancel it.

    A wait that outlasts its timeout, in seconds, cancels the call and raises `Failure` with
    DEADLINE_EXCEEDED. Ctrl-C ends a wait too.
    """

    def send(self, data: bytes, last: bool, timeout: float, /) -> None:
        """Sends a message. If the call has failed, this or the next `receive` says so."""

    def receive(self, timeout: float, /) -> bytes | None:
        """The next message, or None once the call has ended well."""

    def exchange(self, data: bytes, timeout: float, /) -> bytes | None:
        """Sends and then receives."""

    def cancel(self) -> None:
        """Ends the call, if it has not ended."""


class Channel(Protocol):
    """A connection, made as `Channel(target, arguments, metadata, tls)`. Nothing here waits."""

    def start(self, method: str, /) -> Call:
        """Starts a call, which fails with UNAVAILABLE if the server cannot be reached."""

    def close(self) -> None:
        """Gives up the connection."""


def native() -> ModuleType | None:
    """The package `loopwise_native`, if it is installed."""
    return import_module("loopwise_native") if find_spec("loopwise_native") else None


def backend() -> ModuleType:
    """The native backend if it is installed, unless LOOPWISE_TRANSPORT chooses."""
    choice = os.environ.get("LOOPWISE_TRANSPORT", "")
    if choice not in ("", "grpcio", "native"):
        raise InvalidArgument(f"LOOPWISE_TRANSPORT is {choice!r}; it must be grpcio or native")
    if choice != "grpcio" and (module := native()):
        return module
    if choice == "native":
        raise InvalidArgument("LOOPWISE_TRANSPORT is native, but loopwise-native is not installed")
    return import_module("loopwise.transport.grpcio")
