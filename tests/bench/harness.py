"""Times contenders in turn within one run, and prints the result as a Markdown table."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

SERVER = os.environ.setdefault("LOOPWISE_SERVER", "build/bin/loopwise-server")


def timed(work: Callable[[], object], count: int = 1) -> Callable[[], float]:
    """A contender that runs `work`, which does `count` operations, and returns seconds for each."""

    def measure() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) / count

    return measure


def compare(
    contenders: Mapping[str, Callable[[], float]], rounds: int = 7, warm_ups: int = 1
) -> dict[str, float]:
    """Each contender's median figure, over interleaved rounds after those for warming up."""
    figures = [
        {name: measure() for name, measure in contenders.items()} for _ in range(warm_ups + rounds)
    ]
    return {name: statistics.median(row[name] for row in figures[warm_ups:]) for name in contenders}


def duration(seconds: float) -> str:
    """`seconds` to three digits, in the unit that suits it."""
    for unit, size in (("ns", 1e-9), ("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def run_chosen(*parts: Callable[[], None]) -> None:
    """Runs the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"the parts of this benchmark are: {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


class Programs(contextlib.ExitStack):
    """Child processes with piped text, and a temporary folder, that end with the `with` block."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))

    def start(self, *command: object) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True)
        self.enter_context(process)
        self.callback(process.terminate)
        return process

    def build_go(self, name: str) -> Path:
        """Builds a program of client/go/internal, and returns its path."""
        build = ["go", "build", "-o", str(self.folder / name), f"./internal/{name}"]
        subprocess.run(build, cwd=Path(__file__).resolve().parents[2] / "client/go", check=True)
        return self.folder / name

    def serve(self, *command: object) -> str:
        """Starts a server, and returns the address that ends its first line."""
        return next_line(self.start(*command))[-1]

    def loopwise(self, name: str, *flags: str) -> str:
        """Starts a server with its defaults, durability included, and its data under `name`."""
        return self.serve(*self.loopwise_command(name), *flags)

    def loopwise_command(self, name: str) -> list[str]:
        data = f"--data_dir={self.folder / name}"
        return [SERVER, "--listen=127.0.0.1:0", "--log_level=error", data]


def next_line(process: subprocess.Popen[str]) -> list[str]:
    """The words of the next line that it prints."""
    assert process.stdout
    return process.stdout.readline().split()
