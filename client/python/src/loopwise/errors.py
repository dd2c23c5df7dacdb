"""Everything that Loopwise raises."""


class Error(Exception):
    """The base of every error of Loopwise."""


class InvalidArgument(Error, ValueError):
    """A value cannot be used. The message names it and the cause. Nothing has changed."""


class NotFound(Error, LookupError):
    """The server has no such session or job."""


class AlreadyExists(Error):
    """The name is taken."""


class LimitExceeded(Error):
    """The request is past one of the server's limits."""


class FailedPrecondition(Error):
    """The call does not fit the state that things are in, such as a step with the wrong number."""


class Superseded(Error):
    """Another writer has claimed the session."""


class Unauthenticated(Error):
    """The server did not accept the token."""


class Timeout(Error, TimeoutError):
    """No answer came in time. After a step's timeout, just step again with a new reading."""


class Unavailable(Timeout):
    """The server could not be reached in time, or could not be started."""


class Closed(Error):
    """The client was closed or belongs to another process, or the session was detached."""


class ServerError(Error):
    """The server failed, or does not know the call."""


# The gRPC status codes that the client acts on.
CANCELLED = 1
UNKNOWN = 2
DEADLINE_EXCEEDED = 4
UNAVAILABLE = 14

_BY_CODE: dict[int, type[Error]] = {
    3: InvalidArgument,
    DEADLINE_EXCEEDED: Timeout,
    5: NotFound,
    6: AlreadyExists,
    7: Unauthenticated,
    8: LimitExceeded,
    9: FailedPrecondition,
    10: Superseded,
    11: InvalidArgument,
    UNAVAILABLE: Unavailable,
    16: Unauthenticated,
}

_ADVICE: dict[type[Error], str] = {
    Superseded: " (call claim() to take the session back)",
    Unauthenticated: " (connect with the server's connection file, or set LOOPWISE_TOKEN)",
}


def from_status(code: int, message: str) -> Error:
    """The error that a gRPC status stands for."""
    kind = _BY_CODE.get(code)
    if kind is None:
        return ServerError(f"{message} (gRPC status {code})")
    return kind(message + _ADVICE.get(kind, ""))
