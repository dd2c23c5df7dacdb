"""Calls with deadlines and retries, over either backend."""

import os
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, Protocol, TypeVar, overload

from google.protobuf.message import Message

from loopwise import errors, transport, values
from loopwise.endpoint import MAX_MESSAGE_BYTES, Endpoint
from loopwise.private_server import PrivateServer

Response = TypeVar("Response", bound=Message)

# What a broken link or a server that is stopping looks like. Every call is safe to repeat.
_TRANSIENT = (errors.UNAVAILABLE, errors.CANCELLED, errors.UNKNOWN)
_RETRY_SECONDS = 0.02
_HANDSHAKE_SECONDS = 2.0
# TCP, TLS, HTTP/2 and a first answer take at most this many round trips.
_HANDSHAKE_ROUND_TRIPS = 5


class Requests(Protocol):
    """The requests of one call, which can be gone through again if it is repeated."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Message]: ...


class _Process:
    """gRPC's threads do not survive a fork, so a child must leave it alone once it has started."""

    started = False
    forked = False

    @classmethod
    def after_fork(cls) -> None:
        cls.forked = cls.started

    @classmethod
    def check(cls) -> None:
        if cls.forked:
            raise errors.Closed(
                "this process was forked after loopwise.connect(), and gRPC does not survive a "
                "fork. Connect only after forking, or start processes with "
                "multiprocessing.get_context('spawn')"
            )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Process.after_fork)


class Rpc:
    """The connection to one server. Any thread may use it.

    `timeout` is the deadline of a step, and how long any call keeps trying to reach the server.
    `call_timeout` is how long any other call waits for each message. A private `server` lives for
    as long as any client, session or job holds this.
    """

    process = _Process

    def __init__(
        self, endpoint: Endpoint, timeout: float, call_timeout: float, server: PrivateServer | None
    ) -> None:
        self.server = server
        self.timeout = values.seconds("timeout", timeout)
        self.call_timeout = values.seconds("call_timeout", call_timeout)
        self.endpoint = endpoint
        self.closed = False
        self.check()
        _Process.started = True
        self._backend = transport.backend()
        self.Failure: type[Exception] = self._backend.Failure
        self._calls: dict[transport.Call, transport.Channel] = {}
        self._channel = self._connect()

    def check(self) -> None:
        """Raises unless calls can be made."""
        _Process.check()
        if self.closed:
            raise errors.Closed("the client is closed; call loopwise.connect() again")

    def start(self, method: str) -> transport.Call:
        """Starts a call to "Service/Method", which the caller must pass to `finish`."""
        self.check()
        channel = self._channel
        try:
            call = channel.start(f"/loopwise.v1.{method}")
        except KeyboardInterrupt:
            # grpcio may be left without the thread that serves this connection's calls.
            self._replace_connection()
            raise
        self._calls[call] = channel
        return call

    def note_answer(self, call: transport.Call) -> None:
        """Says that the server has answered a call, so that its connection is up."""
        if self._calls.get(call) is self._channel:
            self._answered = True

    def finish(self, call: transport.Call) -> None:
        if not _Process.forked:
            call.cancel()
            self._release(self._calls.pop(call, self._channel))

    def close(self) -> None:
        self.closed = True
        if not _Process.forked:
            for call in self._calls.copy():
                self.finish(call)
            self._channel.close()
        if self.server is not None:
            self.server.stop()

    def unary(
        self,
        method: str,
        request: Message | Requests,
        response_type: type[Response],
        timeout: float | None = None,
    ) -> Response:
        """Makes a call that has one response, and one request or a sequence of them."""
        with closing(self.stream(method, request, response_type, timeout)) as responses:
            for response in responses:
                return response
        raise errors.ServerError(f"{method} ended without a response")

    @overload
    def stream(
        self,
        method: str,
        request: Message | Requests,
        response_type: type[Response],
        timeout: float | None = None,
    ) -> Generator[Response, None, None]: ...

    @overload
    def stream(
        self,
        method: str,
        request: Message | Requests,
        response_type: None,
        timeout: float | None = None,
    ) -> Generator[bytes, None, None]: ...

    def stream(
        self,
        method: str,
        request: Message | Requests,
        response_type: type[Message] | None,
        timeout: float | None = None,
    ) -> Generator[Any, None, None]:
        """Yields a call's responses, as bytes if there is no type. `timeout` is for each one.

        The call is repeated if the link breaks before the first response, but not after it.
        """
        timeout = self.call_timeout if timeout is None else timeout
        requests: Requests = [request] if isinstance(request, Message) else request
        give_up, answered = None, False
        while True:
            call, began = None, time.monotonic()
            try:
                call = self.start(method)
                for count, each in enumerate(requests, 1):
                    call.send(check_size(each.SerializeToString()), count == len(requests), timeout)
                while (data := call.receive(timeout)) is not None:
                    answered = True
                    self.note_answer(call)
                    yield data if response_type is None else response_type.FromString(data)
                return
            except self.Failure as failure:
                give_up = give_up or time.monotonic() + min(self.timeout, timeout)
                self.recover(failure, 0.0 if answered else give_up, method, timeout, began)
            finally:
                if call is not None:
                    self.finish(call)

    def recover(
        self, failure: Exception, give_up: float, what: str, timeout: float, began: float
    ) -> None:
        """Pauses if `what`, last tried at `began`, is worth another try before the time `give_up`.

        Otherwise it raises.
        """
        self.check()
        if self.server is not None:
            self.server.check_running()
        code, message = failure.args
        address = self.endpoint.address
        if code == errors.DEADLINE_EXCEEDED:
            self._suspect_connection(began)
            raise errors.Timeout(
                f"{what}: no answer from {address} within {timeout:.3g} s"
            ) from None
        if code not in _TRANSIENT:
            raise errors.from_status(code, message) from None
        if time.monotonic() + _RETRY_SECONDS >= give_up:
            raise errors.Unavailable(
                f"{what}: cannot reach a server at {address}. Check that it is running, and if it "
                f"uses TLS, connect with its connection file. The cause: {message}"
            ) from None
        time.sleep(_RETRY_SECONDS)

    def _release(self, channel: transport.Channel) -> None:
        """Closes a connection that has been replaced, once its last call has ended."""
        if channel is not self._channel and channel not in self._calls.copy().values():
            channel.close()

    def _connect(self) -> transport.Channel:
        self._answered, self._timeouts = False, 0
        self._connected_at = self._last_timeout = time.monotonic()
        endpoint = self.endpoint
        channel: transport.Channel = self._backend.Channel(
            endpoint.address,
            endpoint.channel_arguments(),
            endpoint.metadata(),
            endpoint.credentials(),
        )
        return channel

    def _suspect_connection(self, began: float) -> None:
        """Sends later calls over a new connection, as keepalive is slow to notice a stalled one.

        Calls that are under way keep the old one. A connection that has never answered may still
        be starting, at one round trip for each timeout, so it gets several. Calls that wait side
        by side count once.
        """
        now = time.monotonic()
        if began >= self._last_timeout:
            self._timeouts, self._last_timeout = self._timeouts + 1, now
        had_time = now - self._connected_at >= _HANDSHAKE_SECONDS
        if self._answered or (self._timeouts >= _HANDSHAKE_ROUND_TRIPS and had_time):
            self._replace_connection()

    def _replace_connection(self) -> None:
        old, self._channel = self._channel, self._connect()
        self._release(old)


def check_size(payload: bytes) -> bytes:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise errors.LimitExceeded(
            f"the request takes {len(payload) / 2**20:.0f} MiB; "
            f"the limit is {MAX_MESSAGE_BYTES >> 20} MiB"
        )
    return payload
