"""A server of the client's own, which never outlives this process."""

import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

from loopwise import transport
from loopwise.errors import Unavailable

_READY = "listening on "
_START_SECONDS = 60.0
_STOP_SECONDS = 10.0


def find_binary() -> str:
    """The server: LOOPWISE_SERVER, else the one in `loopwise_native`, else the one on PATH."""
    if named := os.environ.get("LOOPWISE_SERVER"):
        return named
    native = transport.native()
    if native and os.path.isfile(bundled := native.server_path()):
        return str(bundled)
    if found := shutil.which("loopwise-server"):
        return found
    raise Unavailable(
        "no address was given, and there is no loopwise-server to start. Give an address or set "
        "LOOPWISE_ADDRESS; or install loopwise-native, or set LOOPWISE_SERVER to the binary"
    )


class PrivateServer:
    """Runs `loopwise-server --private`, which exits when its input closes or its parent dies."""

    def __init__(self, data_dir: str | os.PathLike[str] | None, flags: Sequence[str]) -> None:
        command = [find_binary(), "--private", *flags]
        if data_dir is not None:
            command.append(f"--data_dir={Path(data_dir).expanduser().absolute()}")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it is open for the server's life)
        weakref.finalize(self, self._log.close)
        try:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                # Ctrl-C in the terminal is for the program, which may well go on afterwards.
                start_new_session=True,
            )
        except OSError as error:
            raise Unavailable(f"cannot start {command[0]}: {error.strerror}") from None
        self.stop = weakref.finalize(self, _stop, self.process, os.getpid())
        line = self._first_line()
        if not line.startswith(_READY):
            self.stop()
            raise Unavailable(f"{command[0]} did not start: {self._last_words()}")
        self.address = line.removeprefix(_READY).strip()

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise Unavailable(f"the private server has stopped: {self._last_words()}") from None

    def _last_words(self) -> str:
        self._log.seek(0)
        logged = self._log.read().decode(errors="replace").strip()[-2000:]
        return f"{logged} (exit status {self.process.returncode})".lstrip()

    def _first_line(self) -> str:
        assert self.process.stdout is not None
        timer = threading.Timer(_START_SECONDS, self.process.kill)
        timer.start()
        try:
            return os.fsdecode(self.process.stdout.readline())
        finally:
            timer.cancel()


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() != owner:
        return
    assert process.stdin is not None and process.stdout is not None
    # Closing the input is not enough while a forked child holds a copy of it.
    process.stdin.close()
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    process.stdout.close()
