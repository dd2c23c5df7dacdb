"""Finds named channels in a table, and gives them a row per step.

A table is wide, with a column for each channel, or long, with a row for each change of a channel.
Where it has times, they decide the order, the gaps and the steps. Without them, each row is a step.
"""

from __future__ import annotations

import datetime
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.recordings import resample
from loopwise.recordings.clock import Clock, Times
from loopwise.recordings.numerals import BAD
from loopwise.recordings.resample import Spacing
from loopwise.recordings.table import CsvFile, Frame, Table
from loopwise.values import Array

MAX_STEPS = 50_000_000

_FOOTER_ROWS = 10  # so many rows without a time, at the end, are a summary
_UNIT = re.compile(r"\s*[(\[]\D.*[)\]]\s*$|\s+[(\[].*[)\]]\s*$")  # but y[0] has none
_TAG_COLUMNS = ("entity_id", "tag", "tagname", "tag name", "name", "variable", "channel", "point")
_VALUE_COLUMNS = ("state", "value", "val")
_QUALITY_COLUMNS = ("quality", "status")
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u2060\ufeff]")

_log = logging.getLogger("loopwise")


class NoSuchChannel(InvalidArgument):
    """The table has no column or tag of that name."""


@dataclass(frozen=True, eq=False)
class Recording:
    """values: A row per step and a column per channel, with NaN in the gaps.

    dt: The seconds in a step, if they are known.
    start: The time of the first step, if the log has dates.
    rows: How many data rows the log has.
    statuses: Per channel, how many cells hold a word such as `Bad` in place of a number.
    units: Per channel, the unit that the header gives, if any.
    resampled: Whether the steps differ from the log's own samples.
    place: Where a step of a channel is in the log, for a message.
    """

    values: Array
    dt: float | None
    start: datetime.datetime | None
    rows: int
    statuses: list[int]
    units: list[str]
    resampled: bool
    place: Callable[[int, int], str]


def open_table(log: str | os.PathLike[str] | pd.DataFrame) -> Table:
    return Frame(log) if isinstance(log, pd.DataFrame) else CsvFile(Path(log))


def read(
    table: Table,
    names: Sequence[Any],
    *,
    held: Collection[int] = (),
    dt: float | None = None,
    timezone: str | None = None,
    timed: bool = True,
) -> Recording:
    """The channels that `names` give, by name or by a column's position.

    held: The positions in `names` of the inputs, which keep their value from a sample to the next.
    timed: False ignores any times, and takes each row as a step.
    """
    layout = _Layout(table, names)
    clock = Clock.find(table, layout.taken) if timed else None
    if layout.tag is not None and clock is None:
        raise InvalidArgument(
            f"{table.source}: a log with a row per change needs a column of times"
        )
    rows, channels = layout.load(clock)
    times = clock.finish(timezone) if clock else None
    if clock is None or times is None:
        return _by_position(table, layout, rows, [values for values, _ in channels], dt)
    _refuse_untimed_rows(table, clock, times, rows, channels)

    samples, statuses = [], []
    while channels:
        samples.append(_Samples(table, clock, times, rows, *channels.pop(0)))
        statuses.append(samples[-1].statuses)
    for label, each in zip(layout.labels, samples, strict=True):
        _require_numbers(table, label, each.values)
    spacings = [Spacing.of(each.times) for each in samples]
    dt = dt or _own_period(table, samples, spacings, held)
    start = min(each.times[0] for each in samples)
    steps = _steps(table, samples, spacings, start, dt)
    values = np.empty((len(steps), len(names)), order="F")
    for i, each in enumerate(samples):
        values[:, i] = resample.onto_steps(
            each.times, each.values, spacings[i], steps, dt, held=i in held
        )
    resampled = any(not each.has_period(dt) for each in spacings)
    zone = None if times.local else datetime.timezone.utc
    date = (
        datetime.datetime(1970, 1, 1, tzinfo=zone) + datetime.timedelta(seconds=start)
        if times.dated
        else None
    )

    def place(step: int, channel: int) -> str:
        label = layout.labels[channel]
        return f"{table.source}, {step * dt:g} s after its start, channel {label!r}"

    return Recording(values, dt, date, len(rows), statuses, layout.units(), resampled, place)


_Channel = tuple[Array, NDArray[np.intp] | None]  # values, and the rows that have them if not all


class _Layout:
    """Where in the table each channel is. `labels` are what a message calls the channels."""

    def __init__(self, table: Table, names: Sequence[Any]) -> None:
        self._table, self._names = table, names
        self.tag, self._value = _first_of(table, _TAG_COLUMNS), _first_of(table, _VALUE_COLUMNS)
        if self._value is None or any(_matches(name, table.names) for name in names):
            self.tag = None
        self._quality = _first_of(table, _QUALITY_COLUMNS)
        if self.tag is None:
            self.taken = [_column(table, name) for name in names]
            self.labels = [table.names[i] for i in self.taken]
        else:
            self.taken = [self.tag, self._value or 0]
            self.labels = list(names)

    def units(self) -> list[str]:
        if self.tag is not None:
            return [""] * len(self._names)
        found = (
            (_UNIT.search(str(self._table.names[i])), self._table.units[i]) for i in self.taken
        )
        return [(beside[0] if beside else below).strip("()[] ") for beside, below in found]

    def load(self, clock: Clock | None) -> tuple[pd.Index[int], list[_Channel]]:
        """The index of each data row, and the channels."""
        table = self._table
        texts = [*(clock.columns if clock and clock.is_text else ())]
        texts += [] if self.tag is None else [self.tag]
        indexes: list[pd.Index[int]] = []
        parts: list[list[Array]] = [[] for _ in self._names]
        tags: dict[str, list[tuple[Array, Any]]] = {}  # in lower case
        for block in table.blocks(texts):
            if self.tag is None:
                for part, column in zip(parts, self.taken, strict=True):
                    part.append(table.numbers(block[column], column).copy())
            else:
                self._load_tags(block, sum(map(len, indexes)), tags)
            indexes.append(block.index)
            if clock:
                clock.take(block)
        if not any(len(index) for index in indexes):
            raise InvalidArgument(f"{table.source}: it has no rows")
        rows = indexes[0].append(indexes[1:])
        if self.tag is None:
            return rows, [(np.concatenate(parts.pop(0)), None) for _ in self._names]
        known = list(tags)
        chosen = [known[_only(table, name, known, "tag")] for name in self._names]
        _warn_of_similar_tags(table, chosen, known)
        found = [tags[tag] for tag in chosen]
        return rows, [
            (np.concatenate([v for v, _ in part]), np.concatenate([at for _, at in part]))
            for part in found
        ]

    def _load_tags(self, block: pd.DataFrame, offset: int, tags: dict[str, list[Any]]) -> None:
        assert self._value is not None
        codes, spellings = pd.factorize(block[self.tag])
        folded = np.array([_folded(each) for each in spellings])
        for tag in dict.fromkeys(folded.tolist()):
            part = tags.setdefault(tag, [])
            if any(_matches(name, [tag]) for name in self._names):
                at = np.flatnonzero(np.append(folded == tag, False)[codes])
                values = self._table.numbers(block[self._value].iloc[at], self._value)
                bad = np.isnan(values)
                if self._quality is not None:
                    quality = block[self._quality].iloc[at].astype(str)
                    bad |= quality.str.match("(?i)bad|uncertain").to_numpy(bool, na_value=False)
                part.append((np.where(bad, BAD, values), at + offset))


class _Samples:
    """One channel's times and values, oldest first."""

    def __init__(
        self,
        table: Table,
        clock: Clock,
        times: Times,
        rows: pd.Index[int],
        values: Array,
        at: NDArray[np.intp] | None,
    ) -> None:
        seconds = times.seconds if at is None else times.seconds[at]
        kept = ~np.isnan(seconds)
        # Where most cells are empty, an empty one means that the channel had nothing new.
        if at is None and 2 * np.count_nonzero(np.isnan(values[kept])) >= np.count_nonzero(kept):
            kept &= ~np.isnan(values)
        if not kept.all():
            at = np.flatnonzero(kept) if at is None else at[kept]
            seconds, values = seconds[kept], values[kept]
        self.statuses = _mark_gaps(values)

        def refuse(sample: int, cause: str) -> InvalidArgument:
            return table.error(rows[sample if at is None else at[sample]], clock.columns[0], cause)

        self.times, self.values = resample.in_order(seconds, values, times.local, refuse)
        self._refuse, self._unordered = refuse, seconds

    def refuse_at(self, time: float, cause: str) -> InvalidArgument:
        return self._refuse(int(np.argmax(self._unordered == time)), cause)


def _by_position(
    table: Table, layout: _Layout, rows: pd.Index[int], columns: list[Array], dt: float | None
) -> Recording:
    statuses = [_mark_gaps(column) for column in columns]
    for label, column in zip(layout.labels, columns, strict=True):
        _require_numbers(table, label, column)
    values = np.column_stack(columns)
    # Spreadsheets leave empty rows at the end.
    values = values[: len(values) - int(np.argmax(~np.isnan(values[::-1]).all(axis=1)))]

    def place(step: int, channel: int) -> str:
        return f"{table.place(rows[step])}, column {layout.labels[channel]!r}"

    return Recording(values, dt, None, len(rows), statuses, layout.units(), False, place)


def _warn_of_similar_tags(table: Table, chosen: list[str], known: list[str]) -> None:
    """`TI 101` and `TI101` may be one sensor or two, so their rows are not joined."""
    by_letters = {re.sub(r"\W", "", tag): tag for tag in chosen}
    for other in known:
        if other not in chosen and (tag := by_letters.get(re.sub(r"\W", "", other))):
            _log.warning(
                "%s: the rows of the tag %r are left out; if it is %r, spell it so",
                table.source,
                other,
                tag,
            )


def _mark_gaps(values: Array) -> int:
    bad = np.isinf(values)
    values[bad] = np.nan
    return int(np.count_nonzero(bad))


def _require_numbers(table: Table, name: Any, values: Array) -> None:
    if np.isnan(values).all():
        raise InvalidArgument(f"{table.source}: {name!r} holds no number")


def _refuse_untimed_rows(
    table: Table, clock: Clock, times: Times, rows: pd.Index[int], channels: list[_Channel]
) -> None:
    """Those above the first time, such as a sensor's zero and span, are simply not data."""
    untimed = np.isnan(times.seconds)
    if untimed.all():
        raise table.error(rows[0], clock.columns[0], "its time cannot be read")
    untimed[: np.argmin(untimed)] = False
    trailing = int(np.argmin(untimed[::-1]))
    if trailing <= _FOOTER_ROWS:
        untimed[len(untimed) - trailing :] = False
    for values, at in channels:
        lost = np.flatnonzero((untimed if at is None else untimed[at]) & np.isfinite(values))
        for i in lost[:1]:
            row = rows[int(i if at is None else at[i])]
            raise table.error(row, clock.columns[0], "its time is missing, or unlike the others")


def _own_period(
    table: Table, samples: list[_Samples], spacings: list[Spacing], held: Collection[int]
) -> float:
    """The one period at which the log was written. An input may be written only on change."""
    readings = [i for i in range(len(samples)) if i not in held] or range(len(samples))
    for i in readings:
        if (uneven := spacings[i].uneven) is not None:
            raise samples[i].refuse_at(
                samples[i].times[uneven],
                f"the times are uneven from here, where most are {spacings[i].period:g} s apart; "
                "give dt, the seconds in a step, and the log is resampled",
            )
    return min((spacings[i].period for i in readings if spacings[i].period), default=1.0)


def _steps(
    table: Table, samples: list[_Samples], spacings: list[Spacing], start: float, dt: float
) -> Array:
    """The time of each step."""
    span = max(each.times[-1] for each in samples) - start
    jitter = resample.JITTER * min(dt, *(each.period for each in spacings if each.period), dt)
    count = int((span + jitter) / dt) + 1
    for each, spacing in zip(samples, spacings, strict=True):
        # A logger's clock may run a little fast or slow, and its rows are the steps all the same.
        if spacing.complete and spacing.has_period(dt) and each.times[0] == start:
            count = len(each.times) if each.times[-1] == start + span else count
    if count > MAX_STEPS:
        raise InvalidArgument(
            f"{table.source}: its times span {span:g} s, which is more than {MAX_STEPS:,} steps of "
            f"{dt:g} s; check dt, and the first and last times"
        )
    return np.linspace(start, start + (count - 1) * dt, count)


def _first_of(table: Table, names: Sequence[str]) -> int | None:
    return next((i for name in names for i in _matches(name, table.names)), None)


def _column(table: Table, name: Any) -> int:
    if isinstance(name, int) and name not in table.names and 0 <= name < len(table.names):
        return name
    return _only(table, name, table.names, "column")


def _only(table: Table, name: Any, known: Sequence[Any], kind: str) -> int:
    found = _matches(name, known)
    if len(found) > 1:
        raise InvalidArgument(f"{table.source}: {len(found)} {kind}s are named {name!r}")
    if not found:
        raise NoSuchChannel(f"{table.source}: no {kind} {name!r}; there are {known!r:.2000}")
    return found[0]


def _matches(name: Any, known: Sequence[Any]) -> list[int]:
    """The name itself, else in any case, else before a unit, else after a prefix like `sensor.`"""
    spellings: list[Callable[[Any], Any]] = [
        lambda text: text,
        _folded,
        lambda text: _folded(_UNIT.sub("", str(text))),
        lambda text: _folded(str(text).partition(".")[2]),
    ]
    for i, spell in enumerate(spellings):
        wanted = _folded(name) if i else name
        if found := [at for at, text in enumerate(known) if spell(text) == wanted]:
            return found
    return []


def _folded(name: Any) -> str:
    """Without what typing and pasting vary: case, spacing, invisible marks and a final stop."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", str(name)))
    return re.sub(r"[\s_]+", " ", visible).rstrip(" .,;:").lstrip().casefold()
