"""What each protocol provides: one connection to a plant, which moves raw values."""

import abc
import socket
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from loopwise.bridge.config import Bridge, Input, Mistake, Point

# How long a library may wait for a connection or an answer. A short period sets a sooner deadline.
TIMEOUT_SECONDS = 5.0


@dataclass(frozen=True)
class Sample:
    raw: float
    age: float  # the seconds since the plant last refreshed it


class Refused(Exception):
    """The link works, but the plant does not take a value."""


class Link(abc.ABC):
    """It is connected once. Any exception but `Refused` means that the connection is lost."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge = bridge

    @abc.abstractmethod
    def locate(self, point: Point, written: bool) -> set[Any]:
        """What the point occupies on the plant. It raises ValueError if `at` makes no sense."""

    @abc.abstractmethod
    async def connect(self) -> None: ...

    @abc.abstractmethod
    async def read(self, points: Sequence[Point]) -> list[Sample | str]:
        """Each point's value, or why it has none. An answer proves that the link is alive."""

    @abc.abstractmethod
    async def write(self, values: Mapping[Point, float]) -> None: ...

    @abc.abstractmethod
    async def close(self) -> None:
        """Takes leave of the peer."""

    @abc.abstractmethod
    def abort(self) -> None:
        """Drops the connection at once, and whatever has yet to be sent on it."""

    def is_switch(self, point: Point) -> bool:
        """Whether the point holds one bit."""
        return False

    def check_file(self) -> None:
        """Raises a `Mistake` for a bad address, or for a write that would land on another point."""
        written = dict(self.bridge.written())
        occupied = {}
        for place, point in self.bridge.points():
            try:
                occupied[place] = self.locate(point, place in written)
            except ValueError as error:
                raise Mistake((*place, "at"), str(error)) from None
        for place in written:
            for other, cells in occupied.items():
                if other not in (place, (*place, "readback")) and cells & occupied[place]:
                    raise Mistake((*place, "at"), f"it would overwrite {'.'.join(other)}")


def whole_number(point: Point, raw: float) -> int:
    """The nearest whole raw value, which for an input never lies past its limits."""
    nearest = round(raw)
    if isinstance(point, Input):
        low, high = sorted(round(point.to_raw(limit), 6) for limit in (point.min, point.max))
        nearest += (nearest < low) - (nearest > high)
    return nearest


def discard_unsent(connection: Any) -> None:
    """Makes closing a socket reset it. Else the system might yet deliver an old action."""
    if connection is not None and connection.fileno() >= 0:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
