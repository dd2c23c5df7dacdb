"""Tables of numbers in CSV files: read as people save them, and written so that text stays text.

A table may have titles and comments above it, a header, a row of units and blank lines. Commas,
semicolons, tabs, bars or spaces separate its cells. Where a number has two readings, it is refused.
"""

from __future__ import annotations

import csv
import itertools
import math
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.text import read_text

if TYPE_CHECKING:
    import pandas as pd

_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMERAL = re.compile(r"[+\-−]?([.,]?\d[\d.．,' \xa0\u202f]*([eE][+\-−]?\d+)?|inf|Inf|infinity)")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.' \xa0\u202f]\d{3})+(,\d*)?"),
}
_EMPTY_CELL = '""\n'  # in a table of one column, which would else have a blank line
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|sep=)")
# A cell that makes its row data, though perhaps damaged data, rather than a row of units.
_DATUM = re.compile(r"(^|\s)[-+−(]?\d[\d.,]*(\s|\)|-?$)|^(#.*|n/?a|null|)$", re.IGNORECASE)
_CLOCK = re.compile(
    r"(t|k|time|timestamp|date|seconds|step|index|sample)(\b.*|_s|_ms)", re.IGNORECASE
)
_FORMULA = r"^(?=[=+\-@\t\r])"


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads a CSV file. Columns of numbers are float64, with NaN for empty cells.

    Other columns, such as timestamps, stay text. Without a header, columns are numbered from 0.
    """
    import pandas as pd

    table = _Table.read(Path(path))
    return pd.DataFrame(
        {
            name: table.numbers(i) if table.is_numeric(i) else table.texts(i)
            for i, name in enumerate(table.names)
        }
    )


def read_array(
    path: str | os.PathLike[str], columns: Sequence[str | int] | None = None
) -> NDArray[np.float64]:
    """Reads finite numbers from a CSV file: the `columns` given by name or position, or all."""
    table = _Table.read(Path(path))
    if columns is None and len(table.names) > 1:
        for i, name in enumerate(table.names):
            if _CLOCK.fullmatch(str(name)) or not table.is_numeric(i):
                raise InvalidArgument(
                    f"{path}: the column {name!r} may be no part of the values; say which "
                    f"`columns` are, of {table.names}"
                )
    chosen = range(len(table.names)) if columns is None else [table.find(c) for c in columns]
    array = np.column_stack([table.numbers(i) for i in chosen])
    for row, column in np.argwhere(~np.isfinite(array))[:1]:
        raise table.error(row, chosen[column], "is not a finite number")
    return array


def write_csv(
    frame: pd.DataFrame, path: str | os.PathLike[str] | IO[str], *, header: bool = True
) -> None:
    """Writes `frame` without its index. Text that looks like a formula gets a leading `'`."""
    import pandas as pd

    names = [str(_as_text(name)) for name in frame.columns]
    frame = frame.copy(deep=False)
    frame.columns = pd.RangeIndex(len(names))  # names may repeat
    for column in frame.select_dtypes(include=["object", "string", "category"]):
        codes, labels = pd.factorize(frame[column])
        frame[column] = np.array([*map(_as_text, labels), ""], dtype=object)[codes]
    frame.to_csv(path, index=False, header=names if header else False, lineterminator="\n")


def _as_text(value: object) -> object:
    return re.sub(_FORMULA, "'", value) if isinstance(value, str) else value


@dataclass
class _Table:
    """The cells of a file's data rows, as text."""

    path: Path
    names: list[str | int]
    rows: list[list[str]]
    lines: list[int]
    separator: str

    @classmethod
    def read(cls, path: Path) -> _Table:
        separator, records = _records(path)
        filled = Counter(_extent(row) for _, row in records if _has_number(row))
        if not filled:
            raise InvalidArgument(f"{path}: no row holds a number")
        usual = max(filled, key=lambda n: (filled[n], n))
        header, body = _split_header(records, usual)
        if 0 < _extent(header) < usual:
            if separator == "," and not any("." in cell for _, row in body for cell in row):
                raise InvalidArgument(
                    f"{path}, line {body[0][0]}: {usual} cells, under a header of "
                    f"{_extent(header)}. Name every column, and write decimals with a point"
                )
            header = []  # it is a title
        width = _extent(header) or max(filled)
        for line, row in body:
            if _SUMMARY.fullmatch(row[0]):
                raise InvalidArgument(f"{path}, line {line}: {row[0]!r} is no data; delete the row")
            if not _extent(row) <= width <= len(row):
                raise InvalidArgument(f"{path}, line {line}: {len(row)} cells, not {width}")
        # A first column without a name holds the row labels that pandas and R write.
        kept = [
            i
            for i in range(1 if header and not header[0] else 0, width)
            if (header and header[i]) or any(row[i] for _, row in body)
        ]
        names: list[str | int] = [
            header[i] if header and header[i] else position for position, i in enumerate(kept)
        ]
        for name, count in Counter(names).items():
            if count > 1:
                raise InvalidArgument(f"{path}: {count} columns are named {name!r}")
        rows = [[row[i] for i in kept] for _, row in body]
        return cls(path, names, rows, [line for line, _ in body], separator)

    def find(self, column: str | int) -> int:
        """The position of a column that is given by position, or by name in any case."""
        if isinstance(column, int) and 0 <= column < len(self.names):
            return column
        if column in self.names:
            return self.names.index(column)
        folded = [str(name).casefold() for name in self.names]
        if folded.count(str(column).casefold()) == 1:
            return folded.index(str(column).casefold())
        raise InvalidArgument(f"{self.path}: no column {column!r}; there are {self.names}")

    def texts(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def is_numeric(self, column: int) -> bool:
        """Whether most cells are numbers. Dates such as 01.02.2024 are not."""
        filled = (cell for cell in self.texts(column) if cell.lower() not in _MISSING)
        cells = list(itertools.islice(filled, 1000))
        numbers = sum(any(_parse(cell, point) is not None for point in ".,") for cell in cells)
        return 2 * numbers >= len(cells)

    def numbers(self, column: int) -> NDArray[np.float64]:
        """Reads a column with whichever decimal mark fits all of it."""
        cells = self.texts(column)
        with_point = [_parse(cell, ".") for cell in cells]
        if None not in with_point and not any("," in cell for cell in cells):
            return np.array(with_point)
        with_comma = [_parse(cell, ",") for cell in cells]
        if None in with_point and None in with_comma:
            row = max(with_point.index(None), with_comma.index(None))
            raise self.error(row, column, "is not a number like the others")
        if None in with_point or None in with_comma:
            return np.array(with_comma if None in with_point else with_point)
        if self.separator == ";":
            return np.array(with_comma)
        row = next(i for i, cell in enumerate(cells) if "," in cell)
        raise self.error(row, column, f"may be {with_comma[row]} or {with_point[row]}; use a point")

    def error(self, row: int, column: int, cause: str) -> InvalidArgument:
        place = f"{self.path}, line {self.lines[row]}, column {self.names[column]!r}"
        return InvalidArgument(f"{place}: {self.rows[row][column]!r} {cause}")


_Record = tuple[int, list[str]]  # a line's number and its cells


def _records(path: Path) -> tuple[str, list[_Record]]:
    """The separator, and the rows that are neither blank nor comments."""
    lines = [
        "" if _COMMENT.match(line) else line + "\n"
        for line in re.split(r"\r\n|\r|\n", read_text(path))
    ]
    sample = [line.strip(" \n") for line in lines[:1000] if re.search(r"\d", line)]
    separator = next((s for s in "\t;|," if 2 * sum(s in x for x in sample) > len(sample)), ",")
    if 2 * sum(bool(re.fullmatch(r"[-+.\deE]+( +[-+.\deE]+)+", x)) for x in sample) > len(sample):
        separator, lines = " ", [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        records = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InvalidArgument(f"{path}, line {reader.line_num}: {error}") from None
    return separator, [
        (line, row) for line, row in records if any(row) or lines[line - 1] == _EMPTY_CELL
    ]


def _split_header(records: list[_Record], width: int) -> tuple[list[str], list[_Record]]:
    """The header, if there is one, and the data rows. Most data rows fill `width` cells."""
    start = next(i for i, (_, row) in enumerate(records) if _has_number(row))
    # Settings such as "Rate, 10" may stand above a header that is wider than they are.
    wide = next(i for i, (_, row) in enumerate(records) if _extent(row) >= width)
    if wide > start and not _has_number(records[wide][1]):
        start = next(i for i in range(wide, len(records)) if _has_number(records[i][1]))
    if records[start][1] == ["", *map(str, range(width - 1))] and start + 1 < len(records):
        return records[start][1], records[start + 1 :]  # pandas numbers columns that have no name
    if wide >= start:
        return records[start - 1][1] if start else [], records[start:]
    named = max(range(wide, start), key=lambda i: sum(map(bool, records[i][1][:width])))
    if width == 1:  # a title is then as wide as the header
        named = max((i for i in range(start) if not _DATUM.search(records[i][1][0])), default=0)
    header = records[named][1]
    damaged = [r for r in records[named + 1 : start] if all(map(_DATUM.search, r[1]))]
    return header, [(line, row) for line, row in [*damaged, *records[start:]] if row != header]


def _extent(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def _has_number(row: list[str]) -> bool:
    return any(_NUMERAL.fullmatch(cell) or cell.lower() == "nan" for cell in row)


def _parse(cell: str, point: str) -> float | None:
    """The value of a cell whose decimal mark is `point`: NaN if missing, None if no number."""
    if cell.lower() in _MISSING:
        return math.nan
    cell = cell.replace("−", "-").replace("．", ".")
    if _GROUPED[point].fullmatch(cell):
        cell = re.sub(rf"[^-\d{point}]", "", cell)
    elif "_" in cell or (point == "," and "." in cell):
        return None
    try:
        return float(cell.replace(point, "."))
    except ValueError:
        return None
