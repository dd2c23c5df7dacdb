"""What a loop's channels are called, and values that are given by those names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.v1 import common_pb2, loop_pb2

# A value for each channel: a number for all of them, a list, or a dict by name or index.
PerChannel = ArrayLike | Mapping[Any, Any]

# The server's limit, checked here too because a number is expanded to these sizes.
MAX_CHANNELS = 256

# A history's signals: whose they are, and what follows a channel's name in a table's heading.
_SIGNALS = {
    "y": ("outputs", ""),
    "u": ("inputs", ""),
    "d": ("disturbances", ""),
    "r": ("outputs", " reference"),
    "applied": ("inputs", " applied"),
    "y_low": ("outputs", " low"),
    "y_high": ("outputs", " high"),
    "price": ("inputs", " price"),
}
_OTHER_COLUMNS = ("step", "member", "time", "seconds", "phase", "flags", "new_episode", "reason")


@dataclass(frozen=True)
class Channels:
    """A loop's outputs, inputs or disturbances. `names` is empty if they were only counted."""

    kind: str
    count: int
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, kind: str, given: Any, least: int = 1) -> "Channels":
        """From a count, a list of names, or one name."""
        if isinstance(given, str):
            given = [given]
        if isinstance(given, Mapping | set | frozenset):
            raise InvalidArgument(f"{kind} must be a count or a list of names, not {given!r:.80}")
        if not np.iterable(given):
            return cls(kind, values.integer(kind, given, least, MAX_CHANNELS))
        names = tuple(str(values.text(f"a name in {kind}", name)) for name in given)
        return cls(
            kind, values.integer(f"the number of {kind}", len(names), least, MAX_CHANNELS), names
        )

    def is_keyed(self, value: Any) -> bool:
        """Whether `value` is a dict, or a pandas object that is labelled with these names."""
        if isinstance(value, Mapping):
            return True
        return (
            bool(self.names)
            and hasattr(value, "keys")
            and any(name in value for name in self.names)
        )

    def by_index(self, setting: str, keyed: Any) -> dict[int, Any]:
        found: dict[int, Any] = {}
        for key, value in keyed.items():
            if key in self.names:
                index = self.names.index(key)
            elif isinstance(key, int | np.integer) and 0 <= key < self.count:
                index = int(key)
            elif not self.names:
                raise InvalidArgument(
                    f"{setting} must be real numbers, or a dict by index from 0 to "
                    f"{self.count - 1}, as the {self.kind} have no names; it has the key {key!r}"
                )
            else:
                known = ", ".join(self.names)
                raise InvalidArgument(f"{setting}: {key!r} is none of the {self.kind} ({known})")
            if index in found:
                raise InvalidArgument(f"{setting}: it gives {self.name(index)} twice")
            found[index] = value
        return found

    def in_order(self, setting: str, value: Any, rest: ArrayLike | None = None) -> Any:
        """A dict as a list; anything else as it is.

        rest: For the channels that a dict leaves out or sets to None. Without it, all are needed.
        """
        if not self.is_keyed(value):
            return value
        given = {i: each for i, each in self.by_index(setting, value).items() if each is not None}
        if rest is None:
            if absent := [self.name(i) for i in range(self.count) if i not in given]:
                raise InvalidArgument(f"{setting}: it has no value for {', '.join(absent)}")
            rest = np.nan
        return [given.get(i, other) for i, other in enumerate(np.broadcast_to(rest, self.count))]

    def listed(self, setting: str, value: Any, rest: ArrayLike | None = None) -> list[float]:
        """A setting for the wire, which is empty if there is none."""
        return values.channels(setting, self.in_order(setting, value, rest), self.count)

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"{self.kind[:-1]} {index}"


@dataclass(frozen=True)
class Labels:
    """A loop's channels, their units by name, and the seconds in a step if those were given."""

    outputs: Channels
    inputs: Channels
    disturbances: Channels = Channels("disturbances", 0)
    units: dict[str, str] = field(default_factory=dict)
    dt: float | None = None

    @classmethod
    def of(
        cls, outputs: Any, inputs: Any, disturbances: Any = None, units: Any = None, dt: Any = None
    ) -> "Labels":
        """From the arguments of `open`."""
        if not isinstance(units, Mapping | None):
            raise InvalidArgument(f"units must be a dict by name, not {units!r:.80}")
        if (seconds := values.number("dt", dt)) is not None and not 0 < seconds < np.inf:
            raise InvalidArgument(f"dt is {dt!r}, but it must be a positive number of seconds")
        return cls(
            Channels.of("outputs", outputs),
            Channels.of("inputs", inputs),
            Channels.of("disturbances", 0 if disturbances is None else disturbances, least=0),
            {
                values.text("a name in units", name): values.text(f"units[{name!r}]", unit)
                for name, unit in (units or {}).items()
            },
            seconds,
        )

    @classmethod
    def from_proto(cls, config: loop_pb2.LoopConfig) -> "Labels":
        labels = config.labels
        return cls(
            Channels("outputs", config.outputs, tuple(labels.outputs)),
            Channels("inputs", config.inputs, tuple(labels.inputs)),
            Channels("disturbances", config.disturbances, tuple(labels.disturbances)),
            dict(sorted(labels.units.items())),
            labels.dt or None,
        )

    def to_proto(self) -> common_pb2.Labels | None:
        labels = common_pb2.Labels(
            outputs=self.outputs.names,
            inputs=self.inputs.names,
            disturbances=self.disturbances.names,
            units=self.units,
            dt=self.dt,
        )
        return labels if labels.ListFields() else None

    def channels(self, signal: str) -> Channels:
        """Those that y, r, u, d, applied, y_low, y_high or price has a value for."""
        found: Channels = getattr(self, _SIGNALS[signal][0])
        return found

    def columns(self) -> dict[str, Sequence[str]]:
        """The headings of each signal in a table. No two are alike."""
        taken = set(_OTHER_COLUMNS)
        columns: dict[str, Sequence[str]] = {}
        for signal, (_, suffix) in _SIGNALS.items():
            channels = self.channels(signal)
            headings = [name + suffix for name in channels.names]
            headings = headings or values.column_names(signal, channels.count)
            for index in range(channels.count):
                while headings[index] in taken:
                    headings[index] += f" ({signal})"
                taken.add(headings[index])
            columns[signal] = headings
        return columns

    def captions(self, signal: str) -> list[str]:
        """For the axes of y, u or d: each name with its unit."""
        channels = self.channels(signal)
        return [
            f"{name} ({self.units[name]})" if self.units.get(name) else name
            for name in channels.names
        ] or values.column_names(signal, channels.count)
