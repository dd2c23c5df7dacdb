"""A Watch call that is kept up on a thread of its own."""

import abc
import contextlib
import threading
import time
from collections.abc import Generator

from loopwise import errors
from loopwise.changes import Change

_RETRY_SECONDS = 0.5


class Feed(abc.ABC):
    """`fault` says why the server cannot be followed, if so. `lock` guards what was taken in."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.fault = ""
        self.caught_up = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @abc.abstractmethod
    def _call(self) -> Generator[Change, None, None]: ...

    @abc.abstractmethod
    def _take(self, change: Change) -> None: ...

    def _is_wanted(self) -> bool:
        return True

    def _run(self) -> None:
        while self._is_wanted():
            try:
                with contextlib.closing(self._call()) as changes:
                    for change in changes:
                        self._take(change)
                        if not change.more:
                            self.fault = ""
                            self.caught_up.set()
                        if not self._is_wanted():
                            return
            except errors.Closed:
                return
            except errors.Error as error:
                self.fault = str(error)
                self.caught_up.set()
            time.sleep(_RETRY_SECONDS)
