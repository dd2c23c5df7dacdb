"""Times contenders in turn within one run, and prints the result as a Markdown table."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def timed(work: Callable[[], object], count: int = 1) -> Callable[[], float]:
    """A contender that runs `work`, which does `count` operations, and returns seconds for each."""

    def measure() -> float:
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) / count

    return measure


def compare(contenders: Mapping[str, Callable[[], float]], rounds: int = 7) -> dict[str, float]:
    """Each contender's median figure, over interleaved rounds after one round of warming up."""
    figures = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds + 1)]
    return {name: statistics.median(row[name] for row in figures[1:]) for name in contenders}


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
