"""The parts of a report, whether it goes to a page or a terminal. All text in them is plain."""

from __future__ import annotations

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    note: str = ""  # such as a published value
    warning: str = ""  # such as a count of diverged runs
    best: bool = False


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int  # how many columns at the left hold labels rather than numbers
    headline: bool = False  # shown in the terminal too
    footnote: str = ""  # explains a mark in the cells


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Section:
    heading: str
    blocks: list[Table | Figure | str] = field(default_factory=list)


def amount(value: float) -> str:
    """Two decimals, or three significant digits for what is very large or below 1."""
    if math.isnan(value):
        return "–"
    if 1000 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.2f}" if value == 0 or 1 <= abs(value) < 1000 else f"{value:#.3g}"
