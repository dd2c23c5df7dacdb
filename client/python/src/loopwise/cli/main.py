"""The entry point. Each subcommand is a module with `configure(parser)`, which sets `run`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import loopwise

_COMMANDS = {
    "bench": "run a benchmark job, and write its tables and report",
    "jobs": "manage the jobs on a server",
    "sessions": "list, show, plot, export, move and delete the sessions on a server",
    "run": "control a co-simulation FMU, and plot the result",
    "bridge": "run a loop on a real plant, over Modbus TCP, OPC UA or MQTT",
    "identify": "fit a model to a log, and write a report on what the log proves",
    "watch": "serve a live page of the loops on a server",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="loopwise", description="Control a plant that nobody has a model of."
    )
    parser.add_argument("--version", action="version", version=f"loopwise {loopwise.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    try:
        for name, summary in _COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary)
            # Only the chosen one is imported, so that the command starts quickly.
            if arguments[:1] == [name]:
                import_module(f"loopwise.cli.{name}").configure(command)
        args = parser.parse_args(arguments)
        status: int = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (loopwise.Error, OSError) as error:
        print(f"loopwise: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
