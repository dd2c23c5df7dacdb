"""Serves the page on loopback.

Whoever can ask it can take over a loop. So each path begins with a secret, and a request must name
this host and come from this origin, which shuts out other sites and their DNS names.
"""

import contextlib
import json
import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from loopwise import errors
from loopwise.client import Client
from loopwise.text import printable
from loopwise.watch.loop import Loop
from loopwise.watch.loops import Loops

_HOST = "127.0.0.1"
_FILES = {
    "": (files("loopwise.watch") / "page.html", "text/html"),
    "page.css": (files("loopwise.watch") / "page.css", "text/css"),
    "page.js": (files("loopwise.watch") / "page.js", "text/javascript"),
    "charts.js": (files("loopwise.watch") / "charts.js", "text/javascript"),
    "plotly.js": (files("plotly") / "package_data" / "plotly.min.js", "text/javascript"),
}
_HEADERS = {
    # Plotly writes its own styles into the page.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'; base-uri 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_COMMANDS: dict[str, dict[str, Any]] = {
    "take_over": {"shadow": False},
    "hand_back": {"shadow": True},
    "freeze": {"frozen": True},
    "unfreeze": {"frozen": False},
    "resume": {"resume": True},
}
_MAX_OPEN_LOOPS = 32
_PATIENCE_SECONDS = 1.0  # how long a request waits for a first answer from the server


class PageServer(ThreadingHTTPServer):
    def __init__(self, client: Client, port: int) -> None:
        super().__init__((_HOST, port), _Handler)
        self.secret = secrets.token_urlsafe(24)
        self.client = client
        self.loops = Loops(client)
        self._open: dict[tuple[str, int], Loop] = {}
        self._opening = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.server_port}/{self.secret}/"

    def loop(self, session: str, member: int) -> Loop:
        """Every browser that shows a loop shares one feed."""
        with self._opening:
            self._open = {key: loop for key, loop in self._open.items() if loop.running}
            if (session, member) not in self._open:
                if len(self._open) >= _MAX_OPEN_LOOPS:
                    raise errors.LimitExceeded(f"{_MAX_OPEN_LOOPS} loops are open; wait a moment")
                self._open[session, member] = Loop(self.client, session, member)
            return self._open[session, member]


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 30  # a stalled browser keeps its thread no longer

    def do_GET(self) -> None:
        if (request := self._admit()) is None:
            return
        name, query = request
        if name in _FILES:
            file, kind = _FILES[name]
            self._send(HTTPStatus.OK, kind, file.read_bytes())
        elif name == "loops":
            self.server.loops.caught_up.wait(_PATIENCE_SECONDS)
            self._answer(lambda: self.server.loops.to_json(query.get("search", "")))
        elif name == "loop":
            self._answer(lambda: self._loop(query))
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", b"There is no such page.")

    def do_POST(self) -> None:
        if (request := self._admit()) is None:
            return
        name, query = request
        if name in _COMMANDS:
            self._answer(lambda: self._command(query["session"], name))
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", b"There is no such command.")

    def _loop(self, query: dict[str, str]) -> dict[str, Any]:
        between = (float(query["from"]), float(query["to"])) if "from" in query else None
        loop = self.server.loop(query["session"], int(query.get("member", 0)))
        loop.caught_up.wait(_PATIENCE_SECONDS)
        return loop.to_json(int(query["steps"]), between)

    def _command(self, session: str, name: str) -> dict[str, Any]:
        return {"warning": self.server.client.attach(session).update(**_COMMANDS[name])}

    def _admit(self) -> tuple[str, dict[str, str]] | None:
        """The page and the query that were asked for, unless the request is refused."""
        url, host = urlsplit(self.path), self.headers.get("Host", "")
        secret, slash, name = url.path.removeprefix("/").partition("/")
        # Any port will do, since a tunnel may bring the page to another.
        if (
            host.rsplit(":", 1)[0] in (_HOST, "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
            and slash
        ):
            return name, dict(parse_qsl(url.query))
        self._send(HTTPStatus.FORBIDDEN, "text/plain", b"Open the address that was printed.")
        return None

    def _answer(self, work: Any) -> None:
        try:
            status, answer = HTTPStatus.OK, work()
        except errors.Error as error:
            status, answer = HTTPStatus.CONFLICT, {"error": printable(str(error))}
        except (KeyError, ValueError) as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": f"the query is wrong: {error}"}
        self._send(status, "application/json", json.dumps(answer).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        headers = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for key, value in (_HEADERS | headers).items():
            self.send_header(key, value)
        with contextlib.suppress(OSError):  # the browser has gone
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The paths hold the secret, so they are not logged."""
