"""`loopwise bridge`: run a loop on a real plant."""

from __future__ import annotations

import argparse
import asyncio
import logging
import signal
import time
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import loopwise
from loopwise.cli import options
from loopwise.text import printable

if TYPE_CHECKING:
    from loopwise.bridge.config import Bridge
    from loopwise.bridge.plant import Plant

_CHECK_SECONDS = 10.0
_CHECK_PAUSE_SECONDS = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="the bridge file, in YAML")
    parser.add_argument("--check", action="store_true", help="read every point, and write none")
    options.add_connection(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    if find_spec("pydantic") is None:
        raise loopwise.Error("install loopwise with one of its extras [modbus], [opcua] or [mqtt]")
    from loopwise.bridge import config
    from loopwise.bridge.plant import Plant

    bridge = config.read(args.file)
    try:
        plant = Plant(bridge)
    except config.Mistake as mistake:
        raise config.refusal(args.file, mistake) from None
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for library in ("pymodbus", "asyncua"):  # they would repeat each fault at every period
        logging.getLogger(library).setLevel(logging.CRITICAL)
    if args.check:
        return asyncio.run(_check(bridge, plant))
    if not options.names_a_server(args):
        args.data_dir = args.file.with_suffix(".data")
    with options.connect(args) as client:
        logging.info("the server is at %s", client.address)
        return 0 if asyncio.run(_control(bridge, plant, client)) else 1


async def _control(bridge: Bridge, plant: Plant, client: loopwise.Client) -> bool:
    from loopwise.bridge.cycle import Cycle
    from loopwise.bridge.remote import Remote

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        return await Cycle(bridge, plant, Remote(client, bridge)).run(stop)
    finally:
        client.close()  # it ends a call that a thread still waits for


async def _check(bridge: Bridge, plant: Plant) -> int:
    # A topic that only the bridge writes has nothing to read.
    silent = {point for _, point in bridge.written()} if bridge.mqtt else set()
    wait_until = time.monotonic() + (_CHECK_SECONDS if bridge.mqtt else 0)
    while True:
        scan = await plant.scan(time.monotonic() + _CHECK_SECONDS)
        failed = scan.faults.keys() - silent
        if not failed or time.monotonic() >= wait_until:
            break
        await asyncio.sleep(_CHECK_PAUSE_SECONDS)
    await plant.close()
    if scan.link_fault:
        raise loopwise.Unavailable(printable(f"{bridge.protocol}: {scan.link_fault}"))
    rows = [
        [
            ".".join(place),
            point.at,
            scan.faults.get(point) or f"{scan[point]:g} {getattr(point, 'unit', None) or ''}",
        ]
        for place, point in bridge.points()
    ]
    options.print_table([["POINT", "AT", "VALUE"], *rows])
    return 1 if failed else 0
