"""Timeouts for waits that have none of their own."""

import math
import threading
import time
from collections.abc import Callable


class Watchdog:
    """Calls a function once its deadline has passed, unless it is released first.

    Its thread sleeps until the earliest deadline that it has seen, so a loop that steps with a
    timeout of 5 s wakes it once in 5 s, however fast it steps.
    """

    def __init__(self) -> None:
        self._deadlines: dict[Callable[[], None], float] = {}
        self._wake_at = math.inf
        self._changed = threading.Event()
        threading.Thread(target=self._run, name="loopwise-watchdog", daemon=True).start()

    def watch(self, expire: Callable[[], None], timeout: float) -> float:
        """Returns the deadline."""
        deadline = self._deadlines[expire] = time.monotonic() + timeout
        if deadline < self._wake_at:
            self._changed.set()
        return deadline

    def release(self, expire: Callable[[], None]) -> None:
        self._deadlines.pop(expire, None)

    def _run(self) -> None:
        while True:
            # Until the new time is set, every watch() counts as earlier, so none is missed.
            self._wake_at = math.inf
            self._changed.clear()
            self._wake_at = self._expire_overdue()
            self._changed.wait(min(self._wake_at - time.monotonic(), threading.TIMEOUT_MAX))

    def _expire_overdue(self) -> float:
        """Returns the earliest deadline that is left."""
        now, earliest = time.monotonic(), math.inf
        for expire, deadline in self._deadlines.copy().items():
            if deadline > now:
                earliest = min(earliest, deadline)
            elif self._deadlines.get(expire) == deadline:
                self.release(expire)
                expire()
        return earliest
