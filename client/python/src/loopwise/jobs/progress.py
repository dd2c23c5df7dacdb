"""A progress bar, on terminals and in notebooks."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(runs: int, *, quiet: bool) -> Iterator[Callable[[int, str], None]]:
    """Yields a function that takes the number of finished runs and a few words of state."""
    if quiet or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield lambda finished, state: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("runs"),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task("", total=runs)
        yield lambda finished, state: bar.update(task, completed=finished, description=state)
