"""Loads a log of ten million rows, beside pandas parsing the same file.

Each runs in a process of its own, and is timed by its CPU time, imports left out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROWS = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
DAY = 86_400
MEASURE = """
import resource, sys, time, pandas, loopwise.logs, loopwise.recordings.channels
began = time.process_time()
{}
print(time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)
"""
LOAD = "loopwise.logs.read(sys.argv[1], 'temp', 'power', dt={})"
# The name, the date's format, the separator, the decimal mark, and dt.
KINDS = [
    ("ISO times", "%Y-%m-%d", ",", ".", None),
    ("ISO times, resampled to 10 s", "%Y-%m-%d", ",", ".", 10),
    ("31.12.2024, decimal commas", "%d.%m.%Y", ";", ",", None),
    ("Dec 31 2024", "%b %d %Y", ",", ".", None),
]


def write(path, date_format, separator, mark):
    """A row a second."""
    temperatures = 20 + np.random.default_rng(0).normal(size=DAY)
    cells = (
        f"DATE {i // 3600:02}:{i // 60 % 60:02}:{i % 60:02}|{y:.3f}|{i // 600 % 100:.1f}\n"
        for i, y in enumerate(temperatures)
    )
    day = [row.replace(".", mark).replace("|", separator) for row in cells]
    with path.open("w") as file:
        file.write(separator.join(["time", "temp", "power\n"]))
        for start in range(0, ROWS, DAY):
            date = (np.datetime64("2024-01-01") + start // DAY).item().strftime(date_format)
            file.write("".join(day[: ROWS - start]).replace("DATE", date))


def measure(code, path):
    printed = subprocess.check_output([sys.executable, "-c", MEASURE.format(code), path])
    return map(float, printed.split())


print("| Log | Loopwise | pandas | Ratio | Peak memory |\n|---|--:|--:|--:|--:|")
with tempfile.TemporaryDirectory() as folder:
    path, written = Path(folder) / "log.csv", None
    for name, date_format, separator, mark, dt in KINDS:
        if written != date_format:
            write(path, written := date_format, separator, mark)
            parse = f"pandas.read_csv(sys.argv[1], sep={separator!r}, decimal={mark!r})"
            peer, _ = measure(parse, path)
        ours, megabytes = measure(LOAD.format(dt), path)
        print(f"| {name} | {ours:.1f} s | {peer:.1f} s | {ours / peer:.2f} | {megabytes:.0f} MB |")
