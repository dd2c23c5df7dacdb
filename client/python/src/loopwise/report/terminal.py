"""Tables in the terminal."""

from __future__ import annotations

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from loopwise.report.document import Cell, Table
from loopwise.text import printable


def print_table(table: Table, limit: int = 100) -> None:
    """Prints the medians, without their intervals. No number is ever cut short."""
    shown = rich.table.Table(
        title=Text(table.title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for i, name in enumerate(table.header):
        shown.add_column(Text(name), justify="left" if i < table.labels else "right")
    for row in table.rows[:limit]:
        shown.add_row(*map(_text, row))
    console = Console(width=10_000, force_jupyter=False)
    with console.capture() as captured:
        console.print(shown)
    print(captured.get().encode(console.encoding, "replace").decode(console.encoding), end="")
    if table.footnote:
        print(table.footnote, end="\n\n")
    if len(table.rows) > limit:
        print(f"These are the first {limit} rows.")


def _text(cell: Cell) -> Text:
    text = Text()
    text.append(printable(cell.text), "bold" if cell.best else "")
    for extra, style in ((cell.note, "dim"), (cell.warning, "red")):
        if extra:
            text.append(f"\n{extra}", style)
    return text
