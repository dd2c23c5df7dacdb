"""Times `loopwise bench`: the papers, the report at two sizes, and Dask against one server.

With --full, the sweep takes about a minute on each side, and a million runs are merged too.
"""

import argparse
import filecmp
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import loopwise
from distributed import LocalCluster
from harness import compare, duration, table, timed

SPEC = {
    "plants": ["paper"],
    "disturbances": ["gaussian", "uniform"],
    "references": ["sinusoidal"],
    "controllers": ["auto", "tracker", "lqr"],
    "Q": 20,
    "R": 1,
    "steps": 1000,
    "warmup": 464,
    "seeds": 20,
}

# Runs the command, and prints the most memory that it ever held.
MEASURED = """import sys; from loopwise.cli.main import main; status = main()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]); sys.exit(status)"""


def command(folder, spec, out, *options):
    """The seconds and megabytes that a whole `loopwise bench` takes."""
    if spec != "paper":
        (folder / "spec.json").write_text(json.dumps(spec))
        spec = folder / "spec.json"
    line = [sys.executable, "-c", MEASURED, "bench", spec, "--quiet", "--out", folder / out]
    start = time.perf_counter()
    printed = subprocess.run([*line, *options], check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - start, int(printed) / 1000


def papers(folder):
    seconds, megabytes = command(folder, "paper", "paper")
    row = ["20 seeds, with a private server", duration(seconds), f"{megabytes:.0f} MB"]
    table("`loopwise bench paper`, from start to exit", ["", "Time", "Client's memory"], [row])


def reports(folder):
    noises = [{"name": f"noise {i}", "gaussian": 0.01 * i} for i in range(1, 21)]
    specs = {
        "usual": SPEC,
        "ten times the seeds": SPEC | {"seeds": 200},
        "ten times the disturbances": SPEC | {"disturbances": noises},
    }
    with loopwise.connect() as client:
        jobs = {name: client.submit(spec).wait(quiet=True) for name, spec in specs.items()}
        exports = {
            name: timed(lambda name=name: jobs[name].export(folder / name, quiet=True))
            for name in jobs
        }
        times = compare(exports, rounds=1)
    sizes = {name: (folder / name / "report.html").stat().st_size for name in jobs}
    rows = [[n, jobs[n].runs, duration(times[n]), f"{sizes[n] / 1e6:.1f} MB"] for n in jobs]
    table("Writing the CSV files and the report", ["Size", "Runs", "Time", "Page"], rows)


def sweep(folder, seeds):
    spec = SPEC | {"steps": 20_000, "seeds": seeds}
    os.environ["LOOPWISE_JOB_WORKERS"] = "2"

    # Each round has a new cluster, whose processes take nothing from the single server's turn.
    def on_dask():
        with cluster() as workers:
            return command(folder, spec, "spread", "--scheduler", workers.scheduler_address)[0]

    contenders = {"single": lambda: command(folder, spec, "single")[0], "spread": on_dask}
    single, spread = compare(contenders, rounds=3, warm_ups=0).values()
    same = filecmp.cmp(folder / "single/runs.csv", folder / "spread/runs.csv", shallow=False)
    header = ["Runs", "One two-core server", "Two one-core workers", "Ratio", "Same runs.csv"]
    row = [6 * seeds, duration(single), duration(spread), f"{spread / single:.2f}", same]
    table("A sweep on Dask, from start to exit; `--full` runs one of a minute", header, [row])


def merges(folder, scheduler):
    def row(runs):
        spec = SPEC | {"disturbances": "gaussian", "controllers": "lqr", "steps": 10, "warmup": 0}
        seconds, megabytes = command(folder, spec | {"seeds": runs}, "m", "--scheduler", scheduler)
        return [f"{runs:,}", duration(seconds), f"{megabytes:.0f} MB"]

    table(
        "Merging short runs from Dask",
        ["Runs", "Time", "Client's memory"],
        map(row, (10**5, 10**6)),
    )


def cluster():
    return LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    os.environ.pop("LOOPWISE_ADDRESS", None)
    with tempfile.TemporaryDirectory() as name:
        papers(Path(name))
        reports(Path(name))
        sweep(Path(name), 704 if full else 64)
        if full:
            with cluster() as workers:
                merges(Path(name), workers.scheduler_address)


if __name__ == "__main__":
    main()
