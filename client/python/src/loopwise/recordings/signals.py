"""Matrices and recorded signals in CSV files. Unlike a log, they may have no gaps."""

import os
import re
from collections.abc import Sequence

import numpy as np

from loopwise.errors import InvalidArgument
from loopwise.recordings import channels, numerals
from loopwise.recordings.clock import Clock
from loopwise.recordings.table import Table
from loopwise.values import Array

_COUNTER = re.compile(r"(t|k|time|timestamp|date|step|index|sample)\b.*", re.IGNORECASE)


def read_array(
    path: str | os.PathLike[str],
    columns: Sequence[str | int] | None = None,
    dt: float | None = None,
    timezone: str | None = None,
) -> Array:
    """The `columns` given by name or position; by default, all but the times.

    With times and `dt`, each value holds until the next, and there is a row for every `dt` seconds.
    """
    table = channels.open_table(path)
    names = _value_columns(table) if columns is None else columns
    recording = channels.read(table, names, held=range(len(names)), dt=dt, timezone=timezone)
    for step, channel in np.argwhere(np.isnan(recording.values))[:1].tolist():
        raise InvalidArgument(f"{recording.place(step, channel)}: there is no finite number")
    return np.ascontiguousarray(recording.values)


def _value_columns(table: Table) -> list[int]:
    columns = [i for i, name in enumerate(table.names) if table.sample[i] or name != i]
    if len(columns) == 1:
        return columns
    # A first column without a name holds the row labels that pandas and R write.
    if table.names[0] == 0 and any(isinstance(name, str) for name in table.names):
        columns = [i for i in columns if i]
    if clock := Clock.find(table, ()):
        columns = [i for i in columns if i not in clock.columns]
    for i in columns:
        name, cells = table.names[i], table.sample[i]
        is_text = all(numerals.is_status(cell) for cell in cells)
        if len(columns) > 1 and (is_text or _COUNTER.fullmatch(str(name))):
            raise InvalidArgument(
                f"{table.source}: the column {name!r} may be no part of the values; say which "
                f"`columns` are, of {table.names}"
            )
    return columns
