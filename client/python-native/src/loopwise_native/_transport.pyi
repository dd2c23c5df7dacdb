# Timeouts are in seconds. A wait releases the GIL and looks for signals ten times a second. A
# timeout, or an exception from a signal's handler, cancels the call.

class Failure(Exception):
    """A call failed. `args` are the gRPC status code and the message."""

class Call:
    """One call, as a bidirectional stream of bytes. Dropping it cancels it."""

    def send(self, data: bytes, last: bool, timeout: float, /) -> None:
        """Sends a request; `last` ends the requests."""

    def receive(self, timeout: float, /) -> bytes | None:
        """The next response, or None once the call has ended well."""

    def exchange(self, data: bytes, timeout: float, /) -> bytes | None:
        """`send` and `receive` in one."""

    def cancel(self) -> None:
        """Ends the call. Any thread may do this, even while another waits."""

class Channel:
    """The way to one server. `tls` is the roots, the key and the chain, each in PEM or empty."""

    def __init__(
        self,
        target: str,
        arguments: list[tuple[str, int | str]],
        metadata: list[tuple[str, str]],
        tls: tuple[bytes, bytes, bytes] | None,
        /,
    ) -> None: ...
    def start(self, method: str, /) -> Call:
        """Begins a call to "/package.Service/Method", without waiting."""

    def close(self) -> None:
        """Refuses new calls. The connection closes with the last call."""
