"""The Loopwise server, and a faster transport. The `loopwise` package uses both when it can."""

import os

from ._transport import Call, Channel, Failure

__all__ = ["Call", "Channel", "Failure", "server_path"]


def server_path() -> str:
    """The path of the bundled `loopwise-server`."""
    return os.path.join(os.path.dirname(__file__), "loopwise-server")
