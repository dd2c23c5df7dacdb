"""The times of a table's rows: which columns hold them, and what they are in seconds."""

from __future__ import annotations

import contextlib
import re
import warnings
import zoneinfo
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from loopwise.errors import InvalidArgument
from loopwise.recordings import numerals
from loopwise.recordings.table import Table, is_date_or_time
from loopwise.values import Array

HOUR = 3600.0
DAY = 24 * HOUR

_NAME = re.compile(
    r"(?P<name>t|ts|(elapsed|unix|epoch|date|local|utc)[ _]?(time(stamp)?)?|time[ _]?(stamp)?|zeit|"
    r"last_changed|last_updated|(?P<own>seconds|minutes|hours))([ _/]+[(\[]?|[(\[]|$)"
    r"((?P<unit>[a-zµ]+)[)\]]?)?",
    re.IGNORECASE,
)
_SECONDS_IN = {
    **dict.fromkeys(("ns",), 1e-9),
    **dict.fromkeys(("us", "µs"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "seconds", "utc"), 1.0),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), HOUR),
    **dict.fromkeys(("d", "days"), DAY),
}
# A count since 1970 is in whichever of seconds, ms, µs and ns puts it in this range of seconds.
_UNIX_TIMES = (1e8, 1e11)
_STEADY_SHARE = 0.98  # of a clock's moves that go one way
_SAMPLE_ROWS = 1000
_SPREADSHEET_DAYS = (30_000, 70_000)  # a spreadsheet's dates from 1982 to 2091
_SPREADSHEET_DAYS_AT_1970 = 25_569
_OFFSET = re.compile(r":\d\d([.,]\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$")
_TIME_OF_DAY = re.compile(r"\d+:\d\d")
_MINUTES = re.compile(r"^([^:]*):([0-5]\d(?::[0-5]\d(?:[.,]\d+)?)?)(?!\d)(.*)$")
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}")


@dataclass(frozen=True)
class Times:
    """seconds: Each row's time, or NaN where it has none.

    dated: They count from 1970.
    local: They are a wall clock's, which summer time may have moved.
    """

    seconds: Array
    dated: bool = False
    local: bool = False


class Clock:
    """Takes in a table's blocks one by one, and then gives the times of all their rows."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self._table = table
        self.columns = columns
        self.is_text = _mostly(table.sample[columns[0]], is_date_or_time)
        self._parts: list[Array] = []
        # A date such as 01/02/2024 can be read only once all the others are known.
        self._dates: dict[str, int] = {}
        self._date_codes: list[Any] = []
        self._has_offset = any(_OFFSET.search(cell) for cell in table.sample[columns[-1]])
        self._first = next((c for c in table.sample[columns[0]] if is_date_or_time(c)), "")

    @classmethod
    def find(cls, table: Table, taken: Collection[int]) -> Clock | None:
        """The columns `taken` are channels, even one that is called T."""
        free = [i for i in range(len(table.names)) if i not in taken]
        named = [i for i in free if _may_be_a_clock(table, i)]
        texts = [
            i for i in dict.fromkeys(named + free) if _mostly(table.sample[i], is_date_or_time)
        ]
        dates = [i for i in texts if _mostly(table.sample[i], _DATE.fullmatch)]
        times_of_day = [i for i in texts if _mostly(table.sample[i], _TIME_OF_DAY.match)]
        if dates and times_of_day:
            return cls(table, [dates[0], times_of_day[0]])
        if texts:
            return cls(table, texts[:1])
        for i in named:
            if _mostly(table.sample[i], numerals.is_numeral):
                return cls(table, [i])
            if _mostly(table.sample[i], re.compile(r"\d.*\D.*\d").search):
                raise table.error(0, i, "its times cannot be read; write 2024-12-31 23:59:00")
        return None

    def take(self, block: pd.DataFrame) -> None:
        cells = block[self.columns[0]]
        if not self.is_text:
            numbers = self._table.numbers(cells, self.columns[0])
            self._parts.append(np.where(np.isfinite(numbers), numbers, np.nan))
        elif len(self.columns) == 2:
            self._take_dates(*pd.factorize(cells.fillna("")), _time_of_day(block[self.columns[1]]))
        elif re.match(r"\d{4}-\d", self._first):
            self._parts.append(_seconds(cells, "ISO8601"))
        elif _DATE.match(self._first):
            self._take_dates(*_split(cells.to_numpy(object, na_value="")))
        elif _TIME_OF_DAY.match(self._first):
            self._parts.append(_time_of_day(cells))
        else:  # such as Jan 4, 2024 10:00
            self._parts.append(_in_any_layout(cells))

    def _take_dates(self, codes: Any, dates: Any, times_of_day: Array) -> None:
        """Row i has the date dates[codes[i]]."""
        known = [self._dates.setdefault(str(text).strip(" ,"), len(self._dates)) for text in dates]
        self._date_codes.append(np.array(known, dtype=np.int32)[codes])
        self._parts.append(times_of_day)

    def finish(self, timezone: str | None) -> Times:
        seconds = np.concatenate(self._parts)
        self._parts.clear()
        if not self.is_text:
            return self._counted(seconds)
        if self._dates:
            seconds += self._days(seconds)[np.concatenate(self._date_codes)]
        elif _TIME_OF_DAY.match(self._first):  # they start again at midnight
            known = ~np.isnan(seconds)
            seconds[known] = np.unwrap(seconds[known], period=DAY)
            return Times(seconds)
        if self._has_offset or timezone is None:
            return Times(seconds, dated=True, local=not self._has_offset)
        return Times(self._in_utc(seconds, timezone), dated=True)

    def _counted(self, numbers: Array) -> Times:
        column, usual = self.columns[0], np.nanmedian(numbers[:_SAMPLE_ROWS])
        name = _name(self._table, column)
        assert name is not None
        for scale in (1, 1e-3, 1e-6, 1e-9):
            if _UNIX_TIMES[0] <= usual * scale < _UNIX_TIMES[1] and not name["unit"]:
                return Times(numbers * scale, dated=True)
        unit = name["unit"] or name["own"] or self._table.units[column].strip("[]() ")
        if not unit and _are_spreadsheet_dates(numbers[:_SAMPLE_ROWS]):
            seconds = np.round((numbers - _SPREADSHEET_DAYS_AT_1970) * DAY, 3)
            return Times(seconds, dated=True, local=True)
        return Times(numbers * _SECONDS_IN.get(unit.lower(), 1.0))

    def _days(self, times_of_day: Array) -> Array:
        """Each date in seconds. Of day first and month first, a log's days follow each other."""
        dates, first = pd.Series(list(self._dates), dtype=object), _DATE.match(self._first)
        assert first is not None
        readings = []
        for order in _date_formats(first[0]):
            days = _seconds(dates, order)
            if not np.isnan(days).all():
                readings.append((np.isnan(days).sum(), np.nanmax(days) - np.nanmin(days), days))
        if not readings:
            raise self._table.error(0, self.columns[0], f"{first[0]!r} is no date")
        best, *others = sorted(readings, key=lambda each: each[:2])
        if others and others[0][0] == best[0] and len(dates) >= len(times_of_day) > 1:
            raise self._table.error(
                0, self.columns[0], "days and months may be either way round; write 2024-12-31"
            )
        return best[2]

    def _in_utc(self, seconds: Array, timezone: str) -> Array:
        try:
            zone = zoneinfo.ZoneInfo(timezone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidArgument(f"{timezone!r} is no time zone, as Europe/Berlin is") from None
        known = np.flatnonzero(~np.isnan(seconds))
        known = known[:: 1 if seconds[known[0]] <= seconds[known[-1]] else -1]
        wall = pd.to_datetime(np.round(seconds[known] * 1e6).astype(np.int64), unit="us")
        summer, winter = (
            _since_1970(wall.tz_localize(zone, np.full(len(wall), dst), nonexistent="NaT"))
            for dst in (True, False)
        )
        for row in known[np.isnan(summer)][:1]:
            raise self._table.error(row, self.columns[0], f"{timezone} skips this time")
        # The hour that comes twice is in summer time until the clock has stepped back.
        twice = np.flatnonzero(summer != winter)
        for run in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
            back = np.flatnonzero(np.diff(summer[run]) < 0)
            later = run[back[0] + 1 :] if back.size else run[1:] if len(run) == 2 else run[:0]
            summer[later] = winter[later]
        seconds[known] = summer
        return seconds


def may_be_a_change_of_clocks(seconds: Array) -> Any:
    """Whether each wall-clock time is in the small hours of a Sunday in spring or autumn."""
    when = pd.to_datetime(seconds, unit="s")
    return (when.day_of_week == 6) & (when.hour < 5) & when.month.isin([3, 4, 9, 10, 11])


def _are_spreadsheet_dates(numbers: Array) -> bool:
    """Those count days, so their steps are odd fractions that make whole seconds."""
    numbers = np.unique(numbers[~np.isnan(numbers)])  # a row per change repeats each time
    if len(numbers) < 2 or not _SPREADSHEET_DAYS[0] < numbers[-1] < _SPREADSHEET_DAYS[1]:
        return False
    step = np.quantile(np.abs(np.diff(numbers)), 0.5, method="higher")
    return bool(abs(step - round(step, 3)) > 1e-6 and abs(step * DAY - round(step * DAY)) < 0.1)


def _name(table: Table, column: int) -> re.Match[str] | None:
    found = _NAME.fullmatch(str(table.names[column]).strip())
    return found if found and (found["unit"] or "s").lower() in _SECONDS_IN else None


def _may_be_a_clock(table: Table, column: int) -> bool:
    """T and Ts may be temperatures, and `hours` a pump's. Those count only if they keep moving."""
    name, cells = _name(table, column), table.sample[column]
    if name is None or not (name["own"] or name["name"] in ("T", "Ts", "TS")):
        return name is not None
    if 2 * len(cells) < max(map(len, table.sample)) or not _mostly(cells, numerals.is_numeral):
        return False
    moves = np.diff(table.numbers(pd.Series(cells, dtype=object), column))
    return bool(max(np.sum(moves > 0), np.sum(moves < 0)) >= _STEADY_SHARE * len(moves))


def _mostly(cells: list[str], holds: Any) -> bool:
    return 2 * sum(bool(holds(cell)) for cell in cells) > len(cells)


def _date_formats(example: str) -> list[str]:
    first, mark, middle, year = re.split(r"([-/.])(\w+)[-/.]", example)
    if len(first) == 4:
        return [f"%Y{mark}%m{mark}%d"]
    end = "%Y" if len(year) == 4 else "%y"
    day_first = mark.join(["%d", "%m" if middle.isdigit() else "%b", end])
    return [day_first] if mark == "." else [day_first, mark.join(["%m", "%d", end])]


def _split(texts: Any) -> tuple[Any, Any, Array]:
    """Timestamps as codes, the dates that those stand for, and times of day."""
    with contextlib.suppress(ValueError, IndexError, UserWarning), warnings.catch_warnings():
        warnings.simplefilter("error")  # NumPy warns of an offset
        return _split_aligned(texts.astype(bytes))
    parts = [text.partition(" ") for text in texts]
    dates = pd.Series([date for date, _, _ in parts], dtype=object)
    # A spreadsheet leaves out the time at midnight.
    times = pd.Series([time or "00:00" for _, _, time in parts], dtype=object)
    return *pd.factorize(dates), _time_of_day(times)


def _split_aligned(texts: Any) -> tuple[Any, Any, Array]:
    """The same, several times faster, if the dates are of one width and the times are 23:59:00."""
    width = texts[0].index(b" ")
    characters = texts.view(np.uint8).reshape(len(texts), -1)
    if (characters[:, width] != ord(" ")).any():
        raise ValueError
    epoch = np.broadcast_to(np.frombuffer(b"1970-01-01", np.uint8), (len(texts), 10))
    stamps = np.hstack([epoch, characters[:, width:]])
    # By way of objects, since NumPy crashes if it must complain while it casts an array of bytes.
    objects = stamps.view(f"S{stamps.shape[1]}")[:, 0].astype(object)
    microseconds = objects.astype("M8[us]").astype(np.int64)
    dates = texts.astype(f"S{width}")
    is_new = np.append(True, dates[1:] != dates[:-1])
    return np.cumsum(is_new) - 1, dates[is_new].astype(str), microseconds / 1e6


def _time_of_day(cells: pd.Series[Any]) -> Array:
    codes, texts = pd.factorize(cells)
    stamps = pd.Series([f"1970-01-01 {text}".replace(",", ".") for text in texts], dtype=object)
    seconds = _seconds(stamps, "ISO8601")
    if (unread := np.isnan(seconds)).any():  # such as 1:05:00 PM
        seconds[unread] = _in_any_layout(stamps[unread])
    return np.append(seconds, np.nan)[codes]


def _in_any_layout(cells: pd.Series[Any]) -> Array:
    """Such parsing is slow, so it is done once for each hour, and the minutes are added."""
    cells = cells.fillna("").astype(str)
    parts = cells.str.extract(_MINUTES)
    codes, hours = pd.factorize((parts[0] + ":00" + parts[2]).fillna(cells))
    minutes = _seconds("1970-01-01 00:" + parts[1].fillna("00").str.replace(",", "."), "ISO8601")
    return np.asarray(_seconds(pd.Series(hours), "mixed")[codes] + minutes)


def _seconds(cells: pd.Series[Any], layout: str) -> Array:
    return _since_1970(pd.to_datetime(cells, format=layout, utc=True, errors="coerce", cache=False))


def _since_1970(times: Any) -> Array:
    seconds = (times - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(seconds=1)
    return np.array(seconds, dtype=np.float64)
