"""`loopwise jobs`: the jobs on a server."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import loopwise
from loopwise.cli import options
from loopwise.cli.bench import add_spec
from loopwise.text import printable

if TYPE_CHECKING:
    from loopwise import Client, Job

_Action = Callable[["Client", argparse.Namespace], None]


def configure(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(name: str, action: _Action, *, takes_id: bool = True) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        if takes_id:
            command.add_argument("job", metavar="ID", help="as `submit` and `list` print it")
        options.add_connection(command)
        command.set_defaults(run=_run, action=action)
        return command

    add_spec(add("submit", _submit, takes_id=False))
    check = add("check", _check, takes_id=False)
    check.set_defaults(run=_run_anywhere)
    add_spec(check)
    add("list", _list, takes_id=False)
    add("show", _show)
    add("follow", _follow)
    add("cancel", _cancel)
    plot = add("plot", _plot)
    plot.add_argument("--out", metavar="FILE", default="report.html", help="default: %(default)s")
    export = add("export", _export)
    export.add_argument("--out", metavar="DIR", required=True, help="the folder to write into")
    export.add_argument(
        "--run",
        dest="number",
        type=int,
        metavar="N",
        help="write only this run's steps, as run-N.csv",
    )
    add("delete", _delete)


def _run(args: argparse.Namespace) -> None:
    with options.connect(args, needs_data=True, creates=args.action is _submit) as client:
        args.action(client, args)


def _run_anywhere(args: argparse.Namespace) -> None:
    with options.connect(args) as client:
        args.action(client, args)


def _submit(client: Client, args: argparse.Namespace) -> None:
    """queue a spec, print its job's id, and disconnect"""
    from loopwise.jobs.spec import load_specs

    for spec in load_specs(args.spec, seeds=args.seeds):
        print(client.submit(spec).id)


def _check(client: Client, args: argparse.Namespace) -> None:
    """check a spec and count its runs, without running it"""
    from loopwise.jobs.job import check
    from loopwise.jobs.spec import load_specs

    for spec in load_specs(args.spec, seeds=args.seeds):
        layout = check(client.rpc, spec).layout
        print(f"{printable(spec.name)}: {layout.runs:,} runs, {layout.steps:,} steps")


def _list(client: Client, args: argparse.Namespace) -> None:
    """list the jobs, oldest first"""
    _print_jobs(client.jobs())


def _show(client: Client, args: argparse.Namespace) -> None:
    """describe a job, and print the costs of the runs that have finished"""
    job = client.job(args.job)
    _print_jobs([job])
    if job.finished:
        from loopwise.jobs.job import JobSource
        from loopwise.jobs.outcome import collect
        from loopwise.report.cells import results_table
        from loopwise.report.terminal import print_table

        print_table(results_table(collect(JobSource(job, wait=False)).summary))


def _follow(client: Client, args: argparse.Namespace) -> None:
    """show a job's progress until it ends, and then its costs"""
    client.job(args.job).wait()
    _show(client, args)


def _cancel(client: Client, args: argparse.Namespace) -> None:
    """stop a job, and keep the runs that have finished"""
    _print_jobs([client.job(args.job).cancel()])


def _plot(client: Client, args: argparse.Namespace) -> None:
    """write the report on the runs that have finished"""
    if Path(args.out).suffix.lower() not in (".html", ".htm") and not Path(args.out).is_dir():
        raise loopwise.InvalidArgument(f"--out: the report is a page; end {args.out} in .html")
    with tempfile.TemporaryDirectory() as folder:
        _finished(client, args).export(folder, wait=False, quiet=True)
        print(shutil.copy(Path(folder) / "report.html", args.out))


def _export(client: Client, args: argparse.Namespace) -> None:
    """write runs.csv, summary.csv and report.html for the runs that have finished"""
    if args.number is None:
        _finished(client, args).export(args.out, wait=False)
        return
    from loopwise.tables import write_csv

    steps = client.job(args.job).trajectory(args.number).to_frame()
    path = Path(args.out) / f"run-{args.number}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_csv(steps, path)
    print(path)


def _delete(client: Client, args: argparse.Namespace) -> None:
    """stop a job, and delete it with its results"""
    client.job(args.job).delete()


def _finished(client: Client, args: argparse.Namespace) -> Job:
    job = client.job(args.job)
    if job.state != "done":
        print(f"loopwise: the job is {job.state}, and some runs are missing", file=sys.stderr)
    return job


def _print_jobs(jobs: list[Job]) -> None:
    from loopwise.report.document import Cell, Table
    from loopwise.report.terminal import print_table

    header = ["id", "name", "state", "submitted", "runs", "finished", "diverged", "failed"]
    rows = [
        [
            Cell(job.id),
            Cell(job.name),
            Cell(f"{job.state}: {job.error}" if job.error else job.state),
            Cell(f"{job.created.astimezone():%Y-%m-%d %H:%M:%S}"),
            *(Cell(f"{n:,}") for n in (job.runs, job.finished, job.diverged, job.failed)),
        ]
        for job in jobs
    ]
    print_table(Table("", "", header, rows, labels=4), limit=len(rows))
