"""What the commands share: the options that say which server to use, and a table."""

import argparse
from pathlib import Path

import loopwise
from loopwise.text import printable


def add_connection(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "server", "A token comes from the connection file, else from LOOPWISE_TOKEN."
    )
    group.add_argument(
        "--server",
        metavar="ADDRESS",
        help="HOST:PORT, unix:PATH or a connection file (default: LOOPWISE_ADDRESS)",
    )
    group.add_argument(
        "--connection",
        metavar="FILE",
        help="a connection file; --server then replaces the address in it",
    )
    group.add_argument(
        "--allow-clear-token",
        action="store_true",
        help="send the token beyond loopback even without TLS",
    )
    group.add_argument(
        "--data-dir",
        "--data_dir",
        metavar="DIR",
        help="in place of an address: start a private server on this data folder",
    )


def names_a_server(args: argparse.Namespace) -> bool:
    from loopwise import endpoint

    named = args.server or args.connection or args.data_dir
    return bool(named) or endpoint.resolve(None, allow_clear_token=True) is not None


def connect(
    args: argparse.Namespace, *, needs_data: bool = False, creates: bool = False
) -> "loopwise.Client":
    """With `needs_data`, refuses to start a private server that keeps nothing.

    Its data folder must then exist too, unless the command `creates` a session or a job.
    """
    if (
        needs_data
        and not creates
        and args.data_dir
        and not Path(args.data_dir).expanduser().is_dir()
    ):
        raise loopwise.InvalidArgument(f"--data-dir: there is no folder {args.data_dir}")
    if needs_data and not names_a_server(args):
        raise loopwise.InvalidArgument(
            "name a server with --server or LOOPWISE_ADDRESS, or a data folder with --data-dir"
        )
    return loopwise.connect(
        args.server,
        file=args.connection,
        allow_clear_token=args.allow_clear_token,
        data_dir=args.data_dir,
    )


def print_table(rows: list[list[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
