"""A real server that can be killed and restarted, and a link to it that can fail."""

import contextlib
import os
import re
import resource
import select
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

import loopwise

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LOOPWISE_BUILD", ROOT / "build"))
SERVER = os.environ.setdefault("LOOPWISE_SERVER", str(BUILD / "bin/loopwise-server"))
METRICS = "--metrics=127.0.0.1:0"


def eventually(check, seconds=60):
    """Returns `check()` once it is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


class Server:
    """A server process with its data and its log in `folder`. It starts at once."""

    def __init__(self, folder, *flags, listen="127.0.0.1:0", env=None, program=SERVER):
        Path(folder).mkdir(parents=True, exist_ok=True)
        self.data_dir = Path(folder) / "data"
        self.log_path = Path(folder) / "server.log"
        self.address = listen
        self.program = program
        self.flags = flags
        self.env = env or {}
        self.process = None
        self.start()

    def start(self, largest_file=None):
        """Starts the server, on the address and the data that it had before."""
        where = [f"--listen={self.address}", f"--data_dir={self.data_dir}"]
        command = [self.program, *where, *self.flags]
        if largest_file is not None:
            command = ["prlimit", f"--fsize={largest_file}:unlimited", *command]
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | self.env
            )
        ready, _, _ = select.select([self.process.stdout], [], [], 60)
        line = self.process.stdout.readline() if ready else ""
        if not line.startswith("listening on "):
            self.kill()
            raise RuntimeError(f"the server did not start: {self.log()}")
        self.address = line.removeprefix("listening on ").strip()

    def kill(self):
        """kill -9."""
        self.process.kill()
        self._wait(60)

    def stop(self, timeout=30):
        """SIGTERM. Returns the exit status."""
        self.process.terminate()
        return self._wait(timeout)

    def restart(self):
        self.kill()
        self.start()

    def limit_files(self, size):
        """To the server, a limit on the size of its files is a full disk."""
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def log(self):
        return self.log_path.read_text(errors="replace")

    def connect(self):
        """A client that is patient enough for a restart on a loaded machine."""
        return loopwise.connect(self.address, timeout=60)

    def metric(self, name):
        """A value from the metrics page. The server must have the flag METRICS."""
        url = re.findall(r"http://\S+/metrics", self.log())[-1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
            return float(re.search(rf"^{re.escape(name)} (\S+)", page.read().decode(), re.M)[1])

    def _wait(self, timeout):
        status = self.process.wait(timeout)
        self.process.stdout.close()
        return status

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


class Proxy:
    """Forwards TCP connections from `address` to a server's HOST:PORT.

    `delay` is the seconds for which each chunk is held, in each direction.
    """

    def __init__(self, target):
        host, port = target.rsplit(":", 1)
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.delay = 0.0
        self._links = []
        self._flowing = {"requests": threading.Event(), "replies": threading.Event()}
        self._cut_after = None
        self.resume()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def connections(self):
        """How many are open."""
        return sum(link.open for link in self._links)

    def stall(self, *directions):
        """Holds back "requests", "replies" or by default both, without closing, until `resume`."""
        for direction in directions or self._flowing:
            self._flowing[direction].clear()

    def resume(self):
        """Delivers what was held back, and forwards again."""
        for flowing in self._flowing.values():
            flowing.set()

    def drop(self):
        """Closes every connection, losing what was held back. New ones are accepted."""
        for link in list(self._links):
            link.close()

    def blackhole(self):
        """The present connections stay open and never deliver again. New ones work."""
        for link in list(self._links):
            link.silent = True

    def lose_reply(self):
        """Closes the connection in place of delivering the server's next message. Needs no TLS.

        Returns an event that is set once that has happened.
        """
        self._cut_after = threading.Event()
        return self._cut_after

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop()
        self.resume()

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                link = _Link(client, socket.create_connection(self._target))
            except OSError:
                client.close()
                continue
            self._links = [*(each for each in self._links if each.open), link]
            for direction in self._flowing:
                threading.Thread(target=self._pump, args=(link, direction), daemon=True).start()

    def _pump(self, link, direction):
        source, sink = link.ends if direction == "requests" else reversed(link.ends)
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                if direction == "replies" and self._cut_after and _has_message(chunk):
                    cut, self._cut_after = self._cut_after, None
                    cut.set()
                    break
                if self.delay:
                    time.sleep(self.delay)
                self._flowing[direction].wait()
                if not link.silent:
                    sink.sendall(chunk)
        link.close()
        source.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class _Link:
    def __init__(self, client, server):
        self.ends = (client, server)
        self.open = True
        self.silent = False
        for end in self.ends:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self.open = False
        for end in self.ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _has_message(chunk):
    """Whether the HTTP/2 frames in a chunk, which starts with one, include DATA."""
    position = 0
    while position + 9 <= len(chunk):
        if chunk[position + 3] == 0:
            return True
        position += 9 + int.from_bytes(chunk[position : position + 3], "big")
    return False
