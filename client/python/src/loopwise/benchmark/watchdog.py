"""Calls a user's functions so that one that raises or hangs costs only its own result.

They run on a thread of this process, so they may be closures, and share its memory. A thread that
hangs is interrupted if it is running Python, and else left behind.
"""

from __future__ import annotations

import ctypes
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

# After this many, the rest are not tried: a function that always hangs must not take all night.
MAX_HANGS = 3


class Watchdog:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._hangs = 0
        self._worker = _Worker()

    def each(self, call: Callable[[int], Any], rows: Iterable[int]) -> dict[int, Any]:
        """For each row, `call(row)`, or the exception that stands in its place."""
        results: dict[int, Any] = {}
        left = deque(rows)
        while left and self._hangs < MAX_HANGS:
            worker = self._worker
            worker.begin(call, left, results)
            if (hung := worker.wait(self._timeout)) is None:
                return results
            self._hangs += 1
            self._worker = _Worker()
            results[hung] = TimeoutError(f"no answer within {self._timeout:g} s")
        skipped = TimeoutError(f"not run further, since {MAX_HANGS} other runs have hung")
        return results | dict.fromkeys(left, skipped)

    def close(self) -> None:
        self._worker.dismiss()


class _Worker:
    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._current: tuple[int, float] | None = None  # the row being called, and since when
        self._dismissed = False
        self._thread = threading.Thread(target=self._work, name="loopwise-contender", daemon=True)
        self._thread.start()

    def begin(self, call: Callable[[int], Any], rows: deque[int], results: dict[int, Any]) -> None:
        self._tasks.put((call, rows, results))

    def wait(self, timeout: float) -> int | None:
        """None once the rows are done. Or else the row that hung, which dismisses this worker."""
        patience = timeout
        while True:
            try:
                return self._finished.get(timeout=min(patience, threading.TIMEOUT_MAX))
            except queue.Empty:
                with self._lock:
                    if self._current is not None:
                        row, since = self._current
                        patience = since + timeout - time.monotonic()
                        if patience <= 0:
                            self.dismiss()
                            return row

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            self._tasks.put(None)
            if self._current is not None:
                thread = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))

    def _work(self) -> None:
        while (task := self._tasks.get()) is not None:
            call, rows, results = task
            while rows and not self._dismissed:
                row = rows.popleft()
                self._current = row, time.monotonic()
                try:
                    result = call(row)
                except BaseException as error:  # even sys.exit() ends only its own run
                    result = error
                with self._lock:
                    self._current = None
                    if self._dismissed:
                        return
                    results[row] = result
            self._finished.put(None)
