"""A session's recorded steps."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from loopwise import status, wire
from loopwise.errors import InvalidArgument
from loopwise.labels import Labels
from loopwise.v1.sessions_pb2 import Event as EventMessage
from loopwise.v1.sessions_pb2 import HistoryResponse
from loopwise.values import Array

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# What a step has in place of each of these, if it has none.
ABSENT = {"d": np.nan, "y_low": -np.inf, "y_high": np.inf, "price": 0.0}
_SIGNALS = ("y", "r", "u", "applied", *ABSENT)
_FIELDS = {field.number: field.name for field in HistoryResponse.DESCRIPTOR.fields}


@dataclass(frozen=True)
class Event:
    """A step at which a loop's phase or reason changed.

    member: In a fleet, whose it is; else 0.
    reason: Why, in words. It is empty when nothing is amiss or new any longer.
    """

    step: int
    member: int
    phase: status.Phase
    reason: str


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """Arrays with a row per step. In a fleet's, all but the first two have an axis of members.

    steps: The steps' numbers.
    times: When each came, in UTC.
    y, r, u: The readings, references and actions. `r` is NaN where a step gave none.
    applied: What each step said was applied after the one before; NaN where it did not say.
    d: The disturbances; NaN where a step gave none.
    y_low, y_high, price: The step's own, else the session's, else −∞, +∞ and 0.
    phases, flags: The protocol's numbers and bit masks; see `in_phase` and `flagged`.
    new_episodes: Whether the step was marked as a new episode.
    events: Not an array, but a list of the changes of phase or reason, by step and then by member.
    labels: The session's names, units and dt.
    """

    steps: NDArray[np.int64]
    times: NDArray[np.datetime64]
    y: Array
    r: Array
    u: Array
    applied: Array
    d: Array
    y_low: Array
    y_high: Array
    price: Array
    phases: NDArray[np.uint8]
    flags: NDArray[np.uint32]
    new_episodes: NDArray[np.bool_]
    events: list[Event]
    labels: Labels

    @classmethod
    def decode(cls, chunks: Iterable[bytes], members: int, labels: Labels) -> "History":
        """Joins serialized HistoryResponses. `members` is 0 unless they hold a whole fleet."""
        columns: defaultdict[str, bytearray] = defaultdict(bytearray)
        events: list[Event] = []
        fleet = (members,) if members else ()

        def fill(name: str, steps: int) -> None:
            """A chunk has no column for a band or a price that none of its steps had."""
            size = steps * (members or 1) * labels.channels(name).count
            columns[name] += np.full(size - len(columns[name]) // 8, ABSENT[name], "<f8").tobytes()

        for chunk in chunks:
            earlier = len(columns["steps"]) // 8
            for number, value in wire.fields(chunk):
                name = _FIELDS.get(number)
                if name is None or not isinstance(value, memoryview):
                    continue
                if name == "events":
                    events += _events(EventMessage.FromString(bytes(value)))
                    continue
                if name in ABSENT:
                    fill(name, earlier)
                columns[name] += value
        steps = len(columns["steps"]) // 8

        def column(name: str, dtype: str, *shape: int) -> Any:
            return np.frombuffer(columns[name], dtype).reshape(steps, *shape)

        def signal(name: str) -> Any:
            shape = (*fleet, labels.channels(name).count)
            if name in ABSENT:
                if not columns[name]:
                    return np.broadcast_to(ABSENT[name], (steps, *shape))
                fill(name, steps)
            return column(name, "<f8", *shape)

        return cls(
            steps=column("steps", "<i8"),
            times=column("times_us", "<M8[us]"),
            phases=column("phases", "u1", *fleet),
            flags=column("flags", "<u4", *fleet),
            new_episodes=column("new_episodes", "?", *fleet),
            events=sorted(events, key=lambda event: (event.step, event.member)),
            labels=labels,
            **{name: signal(name) for name in _SIGNALS},
        )

    def __len__(self) -> int:
        return len(self.steps)

    def __repr__(self) -> str:
        return f"<History of {len(self)} steps: y {self.y.shape}, u {self.u.shape}>"

    def flagged(self, flag: status.Flag | str) -> NDArray[np.bool_]:
        """Whether each step has the flag."""
        return status.flagged(self.flags, flag)

    def in_phase(self, phase: status.Phase | str) -> NDArray[np.bool_]:
        """Whether each step was in the phase."""
        return np.asarray(self.phases == status.Phase(phase).number)

    def to_frame(self, *, units: bool = False) -> "pd.DataFrame":
        """A table with a row per step, or per step and member, and phases and flags as words.

        `reason` is empty but in the rows of events. `seconds` is there if the session has a dt, and
        so is each band and price that was in force at some step.

        units: Add a column with each channel's unit, for a file. They are always in `attrs`.
        """
        import pandas as pd

        members = self.y.shape[1] if self.y.ndim == 3 else 1
        table: dict[str, Any] = {"step": self.steps.repeat(members)}
        if self.y.ndim == 3:
            table["member"] = np.tile(np.arange(members), len(self))
        table["time"] = pd.to_datetime(self.times.repeat(members), utc=True)
        if self.labels.dt:
            table["seconds"] = table["step"] * self.labels.dt
        headings = self.labels.columns()
        for name in _SIGNALS:
            for index, heading in enumerate(headings[name]):
                column = getattr(self, name)[..., index]
                if name not in ABSENT or name == "d" or (column != ABSENT[name]).any():
                    table[heading] = column.ravel()
        table["phase"] = _words(self.phases, lambda number: status.phase_of(number).value)
        table["flags"] = _words(self.flags, lambda mask: " ".join(sorted(status.flags_of(mask))))
        table["new_episode"] = self.new_episodes.ravel().astype(np.uint8)
        table["reason"] = np.full(len(self) * members, "", dtype=object)
        for event in self.events:
            row = np.searchsorted(self.steps, event.step) * members
            table["reason"][row + (event.member if members > 1 else 0)] = event.reason
        frame = pd.DataFrame(table)
        for name, unit in self.labels.units.items() if units else ():
            frame.insert(frame.shape[1], f"{name} unit", unit, allow_duplicates=True)
        frame.attrs.update(units=self.labels.units, dt=self.labels.dt)
        return frame

    def plot(self, path: str | os.PathLike[str] | None = None, **labels: Any) -> "Figure":
        """Draws the loop, and saves the picture if given a path. `labels` are `plot_history`'s."""
        from loopwise.plots import plot_history

        figure = plot_history(self, **labels)
        if path is not None:
            if Path(path).suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
                raise InvalidArgument(f"{path}: a picture's name must end in .png, .svg or .pdf")
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, dpi=110)
        return figure


def _events(message: EventMessage) -> list[Event]:
    phase = status.phase_of(message.phase)
    return [Event(message.step, member, phase, message.reason) for member in message.members]


def _words(codes: NDArray[Any], word: Callable[[int], str]) -> NDArray[Any]:
    distinct, positions = np.unique(codes.ravel(), return_inverse=True)
    words: NDArray[Any] = np.array([word(int(code)) for code in distinct], dtype=object)[positions]
    return words
