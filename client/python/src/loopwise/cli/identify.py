"""`loopwise identify`: what a log proves about a plant."""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from loopwise.cli import options
from loopwise.text import printable

_FIT_SECONDS = 600.0  # a long log of many channels keeps the server busy


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", type=Path, help="a CSV file, as the historian exported it")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--outputs", **names, required=True, help="the columns or tags of the readings")
    add("--inputs", **names, required=True, help="those of the inputs that the loop will drive")
    add("--disturbances", **names, help="those of what is measured, but cannot be moved")
    add("--dt", type=float, metavar="SECONDS", help="the loop's step (default: the log's own)")
    add("--timezone", metavar="ZONE", help="of a log in local time, such as Europe/Berlin")
    add("--out", type=Path, default=Path("out"), metavar="DIR", help="default: out")
    options.add_connection(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from loopwise import logs
    from loopwise.identify import study
    from loopwise.identify.report import Report
    from loopwise.labels import Labels

    labels = Labels.of(args.outputs, args.inputs, args.disturbances, dt=args.dt)
    logged = logs.read_for(labels, args.log, None, None, None, args.timezone)
    assert logged is not None and logged.recording is not None
    names = [*args.outputs, *args.inputs, *(args.disturbances or ())]
    units = {name: unit for name, unit in zip(names, logged.recording.units, strict=True) if unit}
    labels = dataclasses.replace(labels, dt=logged.recording.dt, units=units)
    with options.connect(args) as client:
        client.rpc.call_timeout = _FIT_SECONDS
        model = study.fit(client, labels, logged)
        report = Report(args.log.name, logged, model, study.free_run(client, labels, logged))
    report.write(args.out)
    for line in ("Ready." if model.ready else "Not ready.", model.verdict, *report.tests):
        print(printable(line))
    print(f"Wrote {args.out / 'report.html'} and {args.out / 'model.json'}")
