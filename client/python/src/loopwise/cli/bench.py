"""`loopwise bench`: runs a spec and writes its results."""

import argparse
import contextlib

import loopwise
from loopwise.cli import options


def add_spec(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "spec", metavar="SPEC", help="a YAML or JSON file, or a built-in spec: paper, adaptive"
    )
    parser.add_argument("--seeds", type=int, metavar="N", help="replaces the spec's seeds")


def configure(parser: argparse.ArgumentParser) -> None:
    add_spec(parser)
    parser.add_argument(
        "--out", metavar="DIR", required=True, help="for runs.csv, summary.csv and report.html"
    )
    parser.add_argument("--quiet", action="store_true", help="show neither progress nor tables")
    options.add_connection(parser)
    cluster = parser.add_argument_group("cluster")
    cluster.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, to run on")
    cluster.add_argument("--isa", metavar="LEVEL", help="the instruction level for every worker")
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    named = args.server or args.connection or args.data_dir or args.allow_clear_token
    with options.connect(args) if named else contextlib.nullcontext() as client:
        loopwise.bench(
            args.spec,
            args.out,
            seeds=args.seeds,
            server=client,
            scheduler=args.scheduler,
            isa=args.isa,
            quiet=args.quiet,
        )
