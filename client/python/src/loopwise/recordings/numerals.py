"""What a cell of text means as a number.

An empty cell is NaN. A status in place of a value, such as `Bad` or `I/O Timeout`, is BAD. A number
with two readings, such as 1,234, is read by its column's decimal mark, and refused without one.
"""

import math
import re
from collections.abc import Iterable

from loopwise.text import SWITCH_WORDS

BAD = math.inf

_ASCII = str.maketrans("−－＋．", "--+.")
_NUMERAL = re.compile(r"[+\-−－＋]?[.,]?\d[\d.．,' \xa0\u202f]*([eE][+\-−]?\d+)?")
_MEANT_AS_A_NUMBER = re.compile(r"[-+−(<>'=\"$€£.,\s]*\d")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' \xa0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.' \xa0\u202f]\d{3})+(,\d*)?"),
}


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def is_status(cell: str) -> bool:
    return not _MEANT_AS_A_NUMBER.match(cell) and cell.lower() not in SWITCH_WORDS


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell can only be read with."""
    readings = (_readings(cell) for cell in cells if is_numeral(cell))
    return {mark for each in readings if len(each) == 1 for mark in each}


def value(cell: str, mark: str | None) -> float:
    """It raises ValueError, with the rest of a sentence about the cell."""
    cell = cell.strip().translate(_ASCII)
    if not cell:
        return math.nan
    if not _MEANT_AS_A_NUMBER.match(cell):
        return SWITCH_WORDS.get(cell.lower(), BAD)
    readings = _readings(cell)
    if not readings:
        raise ValueError("is not a number like the others")
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    if mark is None:
        low, high = sorted(readings.values())
        raise ValueError(f"may be {low} or {high}; write numbers with no thousands separator")
    return readings[mark]


def plain_values(cells: Iterable[str], mark: str | None) -> list[float]:
    """A quick first pass: each cell's value if it has only digits and the mark, and else NaN."""
    plain = re.compile(rf"-?[0-9]+(?:[{mark}][0-9]*)?" if mark else "-?[0-9]+").fullmatch
    return [float(cell.replace(",", ".")) if plain(cell) else math.nan for cell in cells]


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that fits it."""
    cell = cell.translate(_ASCII)
    readings = {}
    for mark, other in (".,", ",."):
        plain = re.sub(rf"[^-\d{mark}]", "", cell) if _GROUPED[mark].fullmatch(cell) else cell
        if other not in plain and "_" not in plain:
            try:
                readings[mark] = float(plain.replace(mark, "."))
            except ValueError:
                continue
    return readings
