"""`loopwise sessions`: what is on a server."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import loopwise
from loopwise.cli import options
from loopwise.text import printable

_Action = Callable[["loopwise.Client", argparse.Namespace], None]


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def add(name: str, action: _Action, *, session: bool = True) -> argparse.ArgumentParser:
        def run(args: argparse.Namespace) -> None:
            with options.connect(args, needs_data=True, creates=action is _restore) as client:
                action(client, args)

        command = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        command.set_defaults(run=run)
        if session:
            command.add_argument("session", metavar="SESSION", help="an id or a name")
        options.add_connection(command)
        return command

    add("list", _list, session=False)
    add("show", _show).add_argument("--member", type=int, default=0, help="a fleet's member")
    plot = add("plot", _plot)
    plot.add_argument("--out", type=Path, help="a .png, .svg or .pdf file (default: ID.png)")
    export = add("export", _export)
    export.add_argument("--out", type=Path, help="the file (default: standard output)")
    for command, default in ((plot, "0"), (export, "all")):
        command.add_argument("--start", type=int, default=0, help="the first step")
        command.add_argument("--stop", type=int, help="the step after the last")
        command.add_argument("--member", type=int, help=f"a fleet's member (default: {default})")
    add("delete", _delete).add_argument("more", metavar="SESSION", nargs="*", help="further ones")
    add("snapshot", _snapshot).add_argument("--out", type=Path, required=True, help="the file")
    restore = add("restore", _restore, session=False)
    restore.add_argument("file", metavar="FILE", type=Path, help="a snapshot")
    restore.add_argument("--name", help="a name for the new session")
    move = add("move", _move)
    move.add_argument("--to", metavar="ADDRESS", required=True, help="the other server")
    move.add_argument("--name", help="its name there (default: its name here)")
    move.add_argument("--delete", action="store_true", help="delete the original and its history")


def _list(client: loopwise.Client, args: argparse.Namespace) -> None:
    """list every session and fleet"""
    described = [_describe(info) for info in client.sessions()]
    if not described:
        print("There are no sessions.")
        return
    rows = [[key.upper() for key in described[0]], *(list(each.values()) for each in described)]
    options.print_table(rows)


def _show(client: loopwise.Client, args: argparse.Namespace) -> None:
    """show a session's state, settings and learned model"""
    import numpy as np
    from google.protobuf import text_format

    session = client.attach(args.session)
    info, model = session.info(), session.model(args.member)
    for key, value in _describe(info).items():
        print(f"{key + ':':12}{value}")
    print("\nsettings:")
    settings = text_format.MessageToString(
        info.config, as_utf8=True, indent=2, use_short_repeated_primitives=True
    )
    print("\n".join(map(printable, settings.split("\n"))))
    parts: dict[str, Any] = {**vars(model), **model.matrices, **model.figures}
    for long in ("step_response", "step_response_std"):  # hundreds of rows; `watch` plots them
        parts.pop(long, None)
    known = {key: value for key, value in parts.items() if isinstance(value, np.ndarray | float)}
    if model.verdict:
        print(f"verdict: {printable(model.verdict)}")
    print("model:" if known else "model: none")
    for key, part in known.items():
        prefix = f"  {key} = "
        print(prefix + np.array2string(np.asarray(part), precision=5, prefix=prefix))


def _plot(client: loopwise.Client, args: argparse.Namespace) -> None:
    """plot a session's readings, references and actions"""
    session = client.attach(args.session)
    member = args.member or (0 if isinstance(session, loopwise.Fleet) else None)
    title = printable(session.name or session.id)
    path = args.out or Path(f"{session.id}.png")
    history = session.history(args.start, args.stop, member=member)
    history.plot(path, title=title if member is None else f"{title}, member {member}")
    print(path)


def _export(client: loopwise.Client, args: argparse.Namespace) -> None:
    """write a session's history as CSV"""
    from loopwise.tables import write_csv

    history = client.attach(args.session).history(args.start, args.stop, member=args.member)
    write_csv(history.to_frame(units=True), args.out or sys.stdout)


def _delete(client: loopwise.Client, args: argparse.Namespace) -> None:
    """delete sessions and their histories"""
    # A mistyped name stops the command before it has deleted anything.
    for session in [client.attach(each) for each in (args.session, *args.more)]:
        session.delete()


def _snapshot(client: loopwise.Client, args: argparse.Namespace) -> None:
    """save a session's settings and state in a file"""
    args.out.write_bytes(client.attach(args.session).snapshot())


def _restore(client: loopwise.Client, args: argparse.Namespace) -> None:
    """make a new session from a snapshot, and print its id"""
    print(client.restore(args.file, name=args.name).id)


def _move(client: loopwise.Client, args: argparse.Namespace) -> None:
    """stop a session's writer, go on from its state on another server, and print the new id"""
    session = client.attach(args.session)
    with loopwise.connect(args.to, allow_clear_token=args.allow_clear_token) as target:
        print(session.move(target, name=args.name).id)
    if args.delete:
        session.delete()


def _describe(info: loopwise.SessionInfo) -> dict[str, str]:
    return {
        "id": info.id,
        "name": printable(info.name) or "-",
        "controller": info.controller,
        "outputs": printable(", ".join(info.labels.outputs.names)) or str(info.outputs),
        "inputs": printable(", ".join(info.labels.inputs.names)) or str(info.inputs),
        "members": str(info.members or "-"),
        "steps": str(info.next_step),
        "phase": info.phase.value if info.next_step else "-",
        "opened": f"{info.created.astimezone():%Y-%m-%d %H:%M:%S}",
        "active": f"{info.active.astimezone():%Y-%m-%d %H:%M:%S}",
    }
