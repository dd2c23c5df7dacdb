"""A loop's newest steps, and their outline at the resolution of a screen."""

import numpy as np

from loopwise.values import Array, outline

MAX_STEPS = 1_000_000
_MAX_VALUES = 16_000_000  # so a loop with many channels keeps fewer steps


class Trend:
    """A row per step: its time, and then its signals."""

    def __init__(self, signals: int, capacity: int = MAX_STEPS) -> None:
        self.capacity = min(capacity, _MAX_VALUES // (1 + signals))
        # Pages that are never written take no memory.
        self._rows = np.empty((self.capacity * 5 // 4, 1 + signals), order="F")
        self._count = 0

    def add(self, rows: Array) -> None:
        rows = rows[-self.capacity :]
        if self._count + len(rows) > len(self._rows):
            kept = self.capacity - len(rows)
            self._rows[:kept] = self._rows[self._count - kept : self._count]
            self._count = kept
        self._rows[self._count : self._count + len(rows)] = rows
        self._count += len(rows)

    def last(self, steps: int) -> Array:
        return self._rows[max(self._count - min(steps, self.capacity), 0) : self._count]

    def outline(self, steps: int, between: tuple[float, float] | None = None) -> Array:
        """The last `steps`, or those `between` two times."""
        rows = self.last(self.capacity if between else steps)
        if between:
            first, last = np.searchsorted(rows[:, 0], between)
            rows = rows[max(first - 1, 0) : last + 1]
        return outline(rows)
