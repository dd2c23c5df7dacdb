"""What a loop is doing. Phases and flags are strings too, so `"clipped" in step.flags` works."""

import enum
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone

import numpy as np
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.labels import Labels
from loopwise.v1 import loop_pb2, sessions_pb2


class _Name(str, enum.Enum):
    """A value of one of the protocol's enums, which number theirs in the same order."""

    def __str__(self) -> str:
        return str(self.value)

    def __repr__(self) -> str:
        return repr(self.value)

    @classmethod
    def _missing_(cls, value: object) -> None:
        known = ", ".join(cls)
        raise InvalidArgument(f"{value!r} is no {cls.__name__.lower()}; they are {known}")


class Phase(_Name):
    """What the loop was doing at a step."""

    UNSPECIFIED = "unspecified"
    IDENTIFYING = "identifying"
    CONTROLLING = "controlling"
    SHADOW = "shadow"
    FROZEN = "frozen"
    HOLDING = "holding"
    FALLBACK = "fallback"

    @property
    def number(self) -> int:
        return _PHASES.index(self)


class Flag(_Name):
    """What was unusual about a step."""

    CLIPPED = "clipped"
    RATE_LIMITED = "rate_limited"
    PROBING = "probing"
    FALLBACK = "fallback"
    BAD_READING = "bad_reading"
    OUTLIER = "outlier"
    STUCK = "stuck"
    OUT_OF_BOUNDS = "out_of_bounds"
    BAD_REFERENCE = "bad_reference"
    CANNOT_CONTROL = "cannot_control"
    UNSAVED = "unsaved"
    GAP = "gap"
    BAD_FORECAST = "bad_forecast"
    OUT_OF_BAND = "out_of_band"
    ROUNDED = "rounded"

    @property
    def mask(self) -> int:
        return 2 << _FLAGS.index(self)


_PHASES = list(Phase)
_FLAGS = list(Flag)


def phase_of(number: int) -> Phase:
    return _PHASES[number] if 0 <= number < len(_PHASES) else Phase.UNSPECIFIED


@functools.cache
def flags_of(mask: int) -> frozenset[Flag]:
    return frozenset(flag for flag in Flag if mask & flag.mask)


def _flags(numbers: Iterable[int]) -> frozenset[Flag]:
    return flags_of(sum(1 << number for number in set(numbers)))


def flagged(masks: NDArray[np.uint32], flag: Flag | str) -> NDArray[np.bool_]:
    return np.asarray((masks & Flag(flag).mask) != 0)


@dataclass(frozen=True)
class Step:
    """The answer to a step, but for its action.

    step: Its number, counted from 0.
    phase: In a fleet, the highest among the members.
    flags: In a fleet, those of any member.
    message: Why, in words, when something is amiss.
    """

    step: int
    phase: Phase
    flags: frozenset[Flag]
    message: str
    _response: sessions_pb2.StepResponse = field(repr=False, compare=False)

    @classmethod
    def from_proto(cls, step: int, response: sessions_pb2.StepResponse) -> "Step":
        flags = _flags(response.flags)
        return cls(step, phase_of(response.phase), flags, response.message, response)

    @property
    def member_phases(self) -> list[Phase]:
        """Each member's phase, in a fleet."""
        return [phase_of(number) for number in self._response.member_phases]

    @property
    def member_flags(self) -> list[frozenset[Flag]]:
        """Each member's flags, in a fleet."""
        return [flags_of(mask) for mask in self._response.member_flags]

    def flagged(self, flag: Flag | str) -> NDArray[np.bool_]:
        """Whether each member of a fleet has the flag."""
        return flagged(np.array(self._response.member_flags, dtype=np.uint32), flag)


@dataclass(frozen=True)
class SessionInfo:
    """A session as it stands. `members` is 0 unless it is a fleet.

    `flags` and `message` are those of its last step since the server started.
    """

    id: str
    name: str
    controller: str
    outputs: int
    inputs: int
    members: int
    next_step: int
    phase: Phase
    created: datetime
    active: datetime
    config: loop_pb2.LoopConfig = field(repr=False)
    flags: frozenset[Flag] = frozenset()
    message: str = ""

    @property
    def labels(self) -> Labels:
        return Labels.from_proto(self.config)

    @classmethod
    def from_proto(cls, session: sessions_pb2.Session) -> "SessionInfo":
        return cls(
            id=session.id,
            name=session.name,
            controller=session.config.controller.WhichOneof("kind") or "auto",
            outputs=session.config.outputs,
            inputs=session.config.inputs,
            members=session.members,
            next_step=session.next_step,
            phase=phase_of(session.phase),
            created=datetime.fromtimestamp(session.created_ms / 1000, timezone.utc),
            active=datetime.fromtimestamp(session.active_ms / 1000, timezone.utc),
            config=session.config,
            flags=_flags(session.flags),
            message=session.message,
        )
