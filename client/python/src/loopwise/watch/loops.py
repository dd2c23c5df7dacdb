"""The list of loops, the troubled ones first."""

import functools
import heapq
import time
from collections.abc import Generator
from typing import Any

from loopwise.changes import Change
from loopwise.client import Client
from loopwise.status import Flag, Phase, SessionInfo
from loopwise.text import printable
from loopwise.watch.feed import Feed

# The page lists no more. The others are found by their names.
MAX_LISTED = 1000

ALARMS = frozenset(
    (Flag.FALLBACK, Flag.OUT_OF_BOUNDS, Flag.CANNOT_CONTROL, Flag.STUCK, Flag.UNSAVED)
)
WARNINGS = frozenset(
    (Flag.BAD_READING, Flag.BAD_REFERENCE, Flag.BAD_FORECAST, Flag.OUT_OF_BAND, Flag.GAP)
)
# A loop that has a dt is silent once it has missed this many steps, and at least this long.
_SILENT_STEPS = 3
_SILENT_SECONDS = 5.0
_LEVELS = ("alarm", "warning", "well")


class Loops(Feed):
    def __init__(self, client: Client) -> None:
        self._client = client
        self._sessions: dict[str, SessionInfo] = {}
        self._incoming = self._sessions
        super().__init__()

    def _call(self) -> Generator[Change, None, None]:
        self._incoming = {}  # the old list stays on show until the new one is whole
        return self._client.watch()

    def _take(self, change: Change) -> None:
        with self.lock:
            self._incoming.update((each.id, each) for each in change.sessions)
            for gone in change.deleted:
                self._incoming.pop(gone, None)
            if not change.more:
                self._sessions = self._incoming

    def to_json(self, search: str) -> dict[str, Any]:
        with self.lock:
            sessions = list(self._sessions.values())
        found = [
            summary(each)
            for each in sessions
            if search.casefold() in f"{each.name} {each.id}".casefold()
        ]
        return {
            "server": self._client.address,
            "fault": printable(self.fault),
            "count": len(found),
            "troubled": sum(each["level"] != "well" for each in found),
            "loops": heapq.nsmallest(MAX_LISTED, found, key=_rank),
        }


def _rank(loop: dict[str, str]) -> tuple[int, bool, str]:
    return _LEVELS.index(loop["level"]), loop["name"] == loop["id"], loop["name"]


def summary(info: SessionInfo) -> dict[str, str]:
    dt, quiet = info.config.labels.dt, time.time() - info.active.timestamp()
    silent = dt > 0 and quiet > max(_SILENT_STEPS * dt, _SILENT_SECONDS)
    names = {"id": info.id, "name": printable(info.name) or info.id}
    return names | state(info.phase, info.flags, silent) | {"message": printable(info.message)}


@functools.cache
def state(phase: Phase, flags: frozenset[Flag], silent: bool = False) -> dict[str, str]:
    """A loop's `state` in words, and the `level` of its trouble."""
    level = "well"
    if phase == Phase.FALLBACK or flags & ALARMS:
        level = "alarm"
    elif phase == Phase.HOLDING or flags & WARNINGS or silent:
        level = "warning"
    words = ["silent"] * silent + ["not started" if phase == Phase.UNSPECIFIED else phase.value]
    words += sorted(flag.value for flag in flags & (ALARMS | WARNINGS) if flag.value != phase.value)
    return {"level": level, "state": ", ".join(words).replace("_", " ")}
