"""A CSV file or a pandas frame, read a block of rows at a time.

CleverCSV finds a file's dialect, and pandas parses it. What is left to find here is where the table
starts: titles and settings may stand above its header, and a row of units below it.
"""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

import clevercsv
import numpy as np
import pandas as pd

from loopwise.errors import InvalidArgument
from loopwise.recordings import numerals
from loopwise.text import open_text
from loopwise.values import Array

_SAMPLE_LINES = 1000
_DIALECT_CHARACTERS = 6000  # finding a dialect is slow, and the sample's last lines are enough
_MAX_LINE_CHARACTERS = 1 << 20
_BLOCK_CELLS = 1 << 20
_COMMENT = re.compile(r"^[ \t]*\"?(#(?!N/A|[A-Z/0]+[!?])|%|sep=).*", re.MULTILINE)
_DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(\b|T).*|(\d* ?[A-Z][a-z]{2,8}[.,]? ){0,2}[\d ,]*\d:\d\d\b.*"
)
_SPACED_NUMBERS = re.compile(r"^[-+.\deE]+( +[-+.\deE]+)+$", re.MULTILINE)
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)


class Table:
    """Columns are known by position, and rows by their index among the data rows.

    names: The header's cells; in a file without a header, the positions.
    units: The cells of the row under the header, where that holds no data.
    sample: The first rows of each column, as text.
    """

    source: str
    names: list[Any]
    units: list[str]
    sample: list[list[str]]

    def blocks(self, as_text: Collection[int] = ()) -> Iterator[pd.DataFrame]:
        raise NotImplementedError

    def place(self, row: int) -> str:
        raise NotImplementedError

    def decimal_mark(self, column: int) -> str | None:
        return "."

    def numbers(self, cells: pd.Series[Any], column: int) -> Array:
        """Cells of a column, as `numerals` reads them."""
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(dtype=np.float64, na_value=np.nan)
        codes, texts = pd.factorize(cells)
        mark = self.decimal_mark(column)
        values = np.append(numerals.plain_values(map(str, texts.tolist()), mark), np.nan)
        for code in np.flatnonzero(~np.isfinite(values[:-1])).tolist():
            text = texts[code]
            try:
                values[code] = numerals.value(str(text), mark)
            except ValueError as cause:
                row = cells.index[int(np.argmax(codes == code))]
                raise self.error(row, column, f"{text!r:.80} {cause}") from None
        return values[codes]

    def error(self, row: int, column: int, cause: str) -> InvalidArgument:
        return InvalidArgument(f"{self.place(row)}, column {self.names[column]!r}: {cause}")


class Frame(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) or frame.index.name:
            frame = frame.reset_index(allow_duplicates=True)
        self.source, self.names = "the log", list(frame.columns)
        self.units = [""] * len(self.names)
        self._frame = frame.set_axis(range(len(self.names)), axis=1).reset_index(drop=True)
        head = self._frame.head(_SAMPLE_LINES)
        self.sample = [[str(cell) for cell in head[i].dropna()] for i in head.columns]

    def blocks(self, as_text: Collection[int] = ()) -> Iterator[pd.DataFrame]:
        yield self._frame

    def place(self, row: int) -> str:
        return f"the log, data row {row + 1}"


class CsvFile(Table):
    def __init__(self, path: Path) -> None:
        self.source, self._path = str(path), path
        with open_text(path) as file:
            read = iter(lambda: file.readline(_MAX_LINE_CHARACTERS), "")
            lines = [_COMMENT.sub("", line) for line in itertools.islice(read, _SAMPLE_LINES)]
        self._separator = _separator(lines)
        records = list(self._records(lines))
        widths = Counter(_extent(row) for _, row in records if _is_data(row))
        if not widths:
            raise InvalidArgument(f"{path}: no row holds a number")
        usual = max(widths, key=lambda width: (widths[width], width))
        self._header, units, start = _split_header([row for _, row in records], usual)
        self._skipped_lines = records[start - 1][0] if start else 0
        rows = [row for _, row in records[start:] if row != self._header]
        if 0 < _extent(self._header) < usual:
            if self._separator == "," and not any("." in cell for row in rows for cell in row):
                raise InvalidArgument(
                    f"{self.place(0)}: {usual} cells, under a header of {_extent(self._header)}. "
                    "Name every column, and write decimals with a point"
                )
            self._header = []  # it is a title
        # Without a header the table begins at its first filled row, and empty ones are no gaps.
        while not self._header and not lines[self._skipped_lines].strip(self._separator + " \n"):
            self._skipped_lines += 1
        self._width = _extent(self._header) or max(widths)
        self._cells_in_a_row = max(self._width, len(self._header), *map(len, rows))
        blank = [""] * self._width
        self.names = [name or i for i, name in enumerate([*self._header, *blank][: self._width])]
        self.units = [*units, *blank][: self._width]
        self.sample = [[r[i] for r in rows if i < len(r) and r[i]] for i in range(self._width)]
        self._marks = [numerals.decimal_marks(cells) for cells in self.sample]

    def decimal_mark(self, column: int) -> str | None:
        """What the column's own numbers show, else the other columns', else the custom."""
        marks = self._marks[column] or set().union(*self._marks)
        if marks:
            return next(iter(marks)) if len(marks) == 1 else None
        cells = self.sample[column]
        if any("," in cell for cell in cells):
            return "," if self._separator == ";" else None
        beside_999 = any(re.fullmatch(r"-?\d{3}", cell) for cell in cells)
        return None if beside_999 and self._separator != "," else "."

    def blocks(self, as_text: Collection[int] = ()) -> Iterator[pd.DataFrame]:
        marks = [self.decimal_mark(i) for i in range(self._width)]
        decimal = "," if "," in marks and self._separator != "," else "."
        as_text = {*as_text, *(i for i, mark in enumerate(marks) if mark != decimal)}
        with open_text(self._path) as file:
            blocks = pd.read_csv(
                self._body(file),
                sep=r"\s+" if self._separator == " " else self._separator,
                decimal=decimal,
                header=None,
                names=range(self._cells_in_a_row),
                dtype=dict.fromkeys(as_text, object),
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                chunksize=max(_BLOCK_CELLS // self._width, 1),
            )
            try:
                yield from map(self._data_rows, blocks)
            except pd.errors.ParserError as error:
                # pandas counts lines from the first data row.
                cause = re.sub(
                    r"(?<=line )\d+", lambda n: str(int(n[0]) + self._skipped_lines), str(error)
                )
                raise InvalidArgument(f"{self.source}: {cause.strip()}") from None

    def _data_rows(self, block: pd.DataFrame) -> pd.DataFrame:
        for row in block.index[block.iloc[:, self._width :].notna().any(axis=1)][:1]:
            raise InvalidArgument(f"{self.place(row)}: more than {self._width} cells")
        first = block[0]
        if not pd.api.types.is_numeric_dtype(first):
            for row, cell in first.dropna().tail(3).items():
                if _SUMMARY.fullmatch(str(cell).strip()):
                    place = self.place(int(str(row)))
                    raise InvalidArgument(f"{place}: {cell!r} is no data; delete the row")
        # Exports that were joined repeat their header, which makes each of its columns text.
        named = [(block[i], name) for i, name in enumerate(self._header[: self._width]) if name]
        if named and not any(pd.api.types.is_numeric_dtype(cells) for cells, _ in named):
            return block[np.any([cells != name for cells, name in named[-2:]], axis=0)]
        return block

    def place(self, row: int) -> str:
        with open_text(self._path) as file:
            body = itertools.islice(enumerate(file, 1), self._skipped_lines, None)
            blank = " \n" if self._separator == "\t" else " \t\n"
            lines = (number for number, line in body if _COMMENT.sub("", line).strip(blank))
            return f"{self.source}, line {next(itertools.islice(lines, row, None), '?')}"

    def _body(self, file: IO[str]) -> Any:
        for _ in range(self._skipped_lines):
            file.readline()
        return _WithoutComments(file)

    def _records(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """The last line and the cells of each row that is not blank."""
        if self._separator == " ":
            lines = [line.strip() for line in lines]
        reader = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
        try:
            for row in reader:
                if any(cells := [cell.strip() for cell in row]):
                    yield reader.line_num, cells
        except csv.Error as error:
            raise InvalidArgument(f"{self.source}, line {reader.line_num}: {error}") from None


class _WithoutComments(io.TextIOBase):
    """Comments become blank lines."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def read(self, size: int | None = -1, /) -> str:
        text = self._file.read(size or -1) + self._file.readline(_MAX_LINE_CHARACTERS)
        return _COMMENT.sub(" ", text) if "#" in text or "%" in text else text


def _separator(lines: list[str]) -> str:
    data = "".join(line.strip(" \n") + "\n" for line in lines if re.search(r"\d", line))
    sample = data[data.rfind("\n", 0, max(len(data) - _DIALECT_CHARACTERS, 0)) + 1 :]
    if 2 * len(_SPACED_NUMBERS.findall(sample)) > sample.count("\n"):
        return " "  # asked about spaces, the library would split timestamps
    dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _split_header(rows: list[list[str]], width: int) -> tuple[list[str], list[str], int]:
    """The header and the units, if any, and the first data row. Most data fill `width` cells."""
    # Settings such as "Rate, 10" may stand above a header that is wider than they are.
    wide = next(i for i, row in enumerate(rows) if _extent(row) >= width)
    top = 0 if _is_data(rows[wide]) else wide
    start = next(i for i in range(top, len(rows)) if _is_data(rows[i]))
    if rows[start] == ["", *map(str, range(width - 1))] and start + 1 < len(rows):
        return rows[start], [], start + 1  # pandas numbers the columns that have no name
    if start == 0:
        return [], [], 0
    # A title is narrower than the header, unless the table has one column.
    above = [i for i in range(start) if not _is_damaged_data(rows[i])] or [0]
    header = max(above[:: -1 if width == 1 else 1], key=lambda i: sum(map(bool, rows[i])))
    start = next(i for i in range(header + 1, start + 1) if i not in above)
    return rows[header], rows[header + 1] if header + 1 < start else [], start


def _extent(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def is_date_or_time(cell: str) -> bool:
    return _DATE_OR_TIME.fullmatch(cell) is not None


def _is_data(row: list[str]) -> bool:
    return any(numerals.is_numeral(c) or is_date_or_time(c) or c.lower() == "nan" for c in row)


def _is_damaged_data(row: list[str]) -> bool:
    return all(re.match(r"[-+−(]?\d|#|n/?a$|null$|bad$|$", cell, re.IGNORECASE) for cell in row)
