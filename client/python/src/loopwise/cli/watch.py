"""`loopwise watch`: a live page of the loops on a server."""

import argparse
import contextlib
import threading
import webbrowser

import loopwise
from loopwise.cli import options

# The server answers a watcher twice a second, so this much silence means that it is lost.
_SILENCE_SECONDS = 4.0
_MAX_PORT = 65535


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=0, help="on loopback (default: any free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options.add_connection(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from loopwise.watch.server import PageServer

    if not 0 <= args.port <= _MAX_PORT:
        raise loopwise.InvalidArgument(f"--port must be from 0 to {_MAX_PORT}")
    with options.connect(args, needs_data=True) as client:
        client.rpc.timeout, client.rpc.call_timeout = _SILENCE_SECONDS / 2, _SILENCE_SECONDS
        with PageServer(client, args.port) as page, contextlib.suppress(KeyboardInterrupt):
            print(page.url, flush=True)
            if not args.no_browser:
                threading.Thread(target=webbrowser.open, args=[page.url], daemon=True).start()
            page.serve_forever()
