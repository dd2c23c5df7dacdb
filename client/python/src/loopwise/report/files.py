"""Writes a folder of results. A file appears under its name only once it is whole."""

from __future__ import annotations

import functools
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import pandas as pd

from loopwise.jobs.outcome import Outcome, Source, collect
from loopwise.jobs.runs import to_frame
from loopwise.jobs.spec import count_seeds, is_paper
from loopwise.jobs.summary import regret_slopes
from loopwise.report import general, page, paper, terminal
from loopwise.report.document import Section, Table
from loopwise.tables import write_csv
from loopwise.text import printable
from loopwise.v1.jobs_pb2 import ResultsResponse

# Of these statistics, summary.csv keeps only the main columns'.
_MINOR = re.compile(r"(?!(mean_cost|total_cost|regret|cuts)_[a-z]+$).*_(mean|min|max)$|cut_share")


def publish(sources: Sequence[Source], out: Path, *, quiet: bool) -> pd.DataFrame:
    """Writes the sources' runs, summary and report into `out`, and returns the summary.

    With several sources, each row names its `spec`. Unless `quiet`, it prints the main tables.
    """
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as name:
        scratch = Path(name)
        outcomes: list[Outcome] = []
        sections: list[Section] = []
        with (scratch / "runs.csv").open("w", encoding="utf-8", newline="") as file:
            runs = _RunsFile(file, sources)
            for source in sources:
                # One spec's figures are drawn while the next one runs.
                sections += _describe(outcomes[-1]) if outcomes else []
                write = functools.partial(runs.write, source)
                outcomes.append(collect(source, write, scratch, quiet=quiet))
        summary = _write_summary(outcomes, scratch)
        # Nothing from an earlier run may stay beside the new tables, even if drawing fails.
        for stale in ("slopes.csv", "report.html"):
            (out / stale).unlink(missing_ok=True)
        for path in scratch.glob("*.csv"):
            path.replace(out / path.name)

        sections += _describe(outcomes[-1])
        title = paper.TITLE if len(sources) > 1 else sources[0].spec.name or "Benchmark"
        facts = _facts(outcomes)
        (scratch / "report.html").write_text(page.render(title, facts, sections), encoding="utf-8")
        (scratch / "report.html").replace(out / "report.html")

    if not quiet:
        for block in (block for section in sections for block in section.blocks):
            if isinstance(block, Table) and block.headline:
                terminal.print_table(block)
        print(facts[0], f"Results are in {printable(str(out))}; open report.html.")
    return summary


def _describe(outcome: Outcome) -> list[Section]:
    whole = outcome.summary["runs"].sum() == outcome.source.layout.runs
    if whole and is_paper(outcome.source.spec):
        return paper.sections(outcome)
    return general.sections(outcome)


class _RunsFile:
    """runs.csv, with the columns of all the sources."""

    def __init__(self, file: IO[str], sources: Sequence[Source]) -> None:
        self._file = file
        names = [name for source in sources for name in to_frame(source.layout, ResultsResponse())]
        named = ["spec"] * (len(sources) > 1)
        self._columns = [*named, *dict.fromkeys(n for n in names if n != "message"), "message"]
        write_csv(pd.DataFrame(columns=self._columns), file)

    def write(self, source: Source, runs: pd.DataFrame) -> None:
        rows = runs.assign(spec=source.spec.name).reindex(columns=self._columns)
        write_csv(rows, self._file, header=False)


def _write_summary(outcomes: Sequence[Outcome], folder: Path) -> pd.DataFrame:
    summary = pd.concat({o.source.spec.name: o.summary for o in outcomes}, names=["spec"])
    summary = summary.reset_index(level="spec", drop=len(outcomes) == 1).reset_index(drop=True)
    summary = summary[[c for c in summary.columns if c != "message" and not _MINOR.match(c)]]
    write_csv(summary, folder / "summary.csv")
    slopes = regret_slopes(summary)
    if not slopes.empty:
        write_csv(slopes, folder / "slopes.csv")
    return summary


def _facts(outcomes: Sequence[Outcome]) -> list[str]:
    """What was run and by which build."""
    runs, diverged, failed = (
        sum(int(outcome.summary[column].sum()) for outcome in outcomes)
        for column in ("runs", "diverged", "failed")
    )
    planned = sum(outcome.source.layout.runs for outcome in outcomes)
    count = f"{runs:,} runs" if runs == planned else f"Only {runs:,} of the spec's {planned:,} runs"
    source = outcomes[0].source
    seeds = count_seeds(source.spec)
    return [
        f"{count}, {seeds:,} seed{'s' * (seeds > 1)}: {diverged:,} diverged, {failed:,} failed.",
        f"Loopwise {source.build.version}, at instruction level {source.build.instruction_level}.",
    ]
