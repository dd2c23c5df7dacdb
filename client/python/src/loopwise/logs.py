"""Data logged from a running plant, for `Auto` to learn from."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Union

import numpy as np

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.history import History
from loopwise.labels import Labels
from loopwise.values import Array, column_names

if TYPE_CHECKING:
    import pandas as pd

    from loopwise.recordings.channels import Recording
    from loopwise.recordings.table import Table

Log = Union[str, os.PathLike[str], "pd.DataFrame", History]
Channels = int | Sequence[str] | None  # their number, their names, or None for any number

# A request holds 64 MiB, and this leaves room for the other settings.
MAX_VALUES = 8_000_000
_HISTORY_COLUMNS = {"step", "new_episode", "flags"}

_log = logging.getLogger("loopwise")


class Logged(NamedTuple):
    """The readings, the input applied after each, and the disturbances. A NaN marks a gap."""

    y: Array
    u: Array
    d: Array
    recording: "Recording | None" = None


def read(
    log: Log | None,
    log_y: Any,
    log_u: Any,
    outputs: Channels = None,
    inputs: Channels = None,
    *,
    log_d: Any = None,
    disturbances: Channels = 0,
    dt: float | None = None,
    timezone: str | None = None,
) -> Logged | None:
    """With `log`, the other `log_` options name its columns; without it, they are the values."""
    if log is not None:
        signals = {"y": (log_y, outputs), "u": (log_u, inputs), "d": (log_d, disturbances)}
        return _from_table(_open(log), signals, dt, timezone)
    if log_y is None and log_u is None and log_d is None:
        return None
    if log_y is None or log_u is None:
        raise InvalidArgument("log_y and log_u go together; one is missing")
    y = values.table("log_y", log_y, None, _count(outputs))
    u = values.table("log_u", log_u, len(y), _count(inputs))
    if log_d is None:
        return Logged(y, u, y[:, :0])
    return Logged(y, u, values.table("log_d", log_d, len(y), _count(disturbances)))


def read_for(
    labels: Labels, log: Log | None, log_y: Any, log_u: Any, log_d: Any, timezone: str | None
) -> Logged | None:
    """As `read`, for a loop. Each option may be a dict by channel."""
    options = []
    for signal, given in zip("yud", (log_y, log_u, log_d), strict=True):
        channels = labels.channels(signal)
        ordered = channels.in_order(f"log_{signal}", given)
        is_columns = log is None and channels.is_keyed(given)
        options.append(values.array(f"log_{signal}", ordered).T if is_columns else ordered)
    wanted = [each.names or each.count for each in map(labels.channels, "yud")]
    if isinstance(log, History) and all(option is None for option in options):
        own = [log.labels.channels(signal) for signal in "yud"]
        # Channels are matched by name where both loops have names, and else by their order.
        wanted = [
            names if each.names else labels.channels(signal).count
            for signal, names, each in zip("yud", wanted, own, strict=True)
        ]
        kept = (
            each.count if isinstance(names, int) else each.names
            for names, each in zip(wanted, own, strict=True)
        )
        log = replace(log, labels=replace(Labels.of(*kept), dt=log.labels.dt))
    return read(
        log,
        options[0],
        options[1],
        wanted[0],
        wanted[1],
        log_d=options[2],
        disturbances=wanted[2],
        dt=labels.dt,
        timezone=timezone,
    )


def _count(channels: Channels) -> int | None:
    return channels if channels is None or isinstance(channels, int) else len(channels)


def _open(log: Log) -> "Table":
    import pandas as pd

    from loopwise.recordings import channels

    if not isinstance(log, History | str | os.PathLike | pd.DataFrame):
        raise InvalidArgument(
            "log must be a CSV file's path, a pandas frame or a History; "
            "give arrays as log_y and log_u"
        )
    return channels.open_table(log.to_frame() if isinstance(log, History) else log)


def _from_table(
    table: "Table", signals: dict[str, tuple[Any, Channels]], dt: float | None, timezone: str | None
) -> Logged:
    from loopwise.recordings import channels

    y, u, d = (_names(table, signal, *given) for signal, given in signals.items())
    edges = np.cumsum([len(y), len(u)])
    # A history's rows are steps, whenever they came.
    is_history = set(table.names) >= _HISTORY_COLUMNS
    try:
        recording = channels.read(
            table, [*y, *u, *d], held=range(*edges), dt=dt, timezone=timezone, timed=not is_history
        )
    except channels.NoSuchChannel as error:
        if isinstance(signals["y"][1], Sequence):  # the loop's own names were sought
            raise
        raise InvalidArgument(f"{error}; name the right ones in log_y, log_u or log_d") from None
    rows = recording.values
    if is_history:
        rows = _as_applied(table, rows, len(y), u if signals["u"][0] is None else [], dt)
    for name, count in zip([*y, *u, *d], recording.statuses, strict=True):
        if count:
            _log.warning(
                "%s: %d cells of %r hold no number, and are gaps", table.source, count, name
            )
    if rows.size > MAX_VALUES:
        rows = rows[-(MAX_VALUES // rows.shape[1]) :]
        _log.warning("%s: only its newest %d steps are used", table.source, len(rows))
    readings, inputs, disturbances = np.split(rows, edges, axis=1)
    return Logged(readings, inputs, disturbances, recording)


def _as_applied(
    table: "Table", rows: Array, outputs: int, inputs: list[Any], dt: float | None
) -> Array:
    """A history also says what was really applied, which readings were bad, and where it breaks."""
    import pandas as pd

    frame = pd.concat(table.blocks()).iloc[: len(rows)]

    def column(name: str) -> Array:
        return table.numbers(frame[table.names.index(name)], table.names.index(name))

    if "member" in table.names and np.ptp(column("member")) > 0:
        raise InvalidArgument("log holds several members of a fleet; give one member's history")
    if dt and "seconds" in table.names and not np.allclose(column("seconds"), dt * column("step")):
        raise InvalidArgument(f"log is the history of a loop with another dt than {dt:g} s")
    applied = [name for name in table.names if "applied" in str(name)]
    if len(applied) == len(inputs):
        for j, name in enumerate(applied, outputs):
            after = column(name)[1:]
            rows[:-1, j] = np.where(np.isnan(after), rows[:-1, j], after)
    flags = frame[table.names.index("flags")].astype(str)
    # A reading that is merely missing says nothing against the others of its step.
    unexplained = flags.str.contains("bad_reading") & np.asarray(
        ~np.isnan(rows[:, :outputs]).any(1)
    )
    rows[np.asarray(unexplained | flags.str.contains("outlier|stuck")), :outputs] = np.nan
    breaks = 1 + np.flatnonzero((np.diff(column("step")) != 1) | (column("new_episode")[1:] != 0))
    return np.insert(rows, breaks, np.nan, axis=0)


def _names(table: "Table", signal: str, given: Any, channels: Channels) -> list[Any]:
    """The columns that hold the signal y, u or d."""
    size = _count(channels)
    if given is None:
        if isinstance(channels, Sequence):
            # A history marks a channel that is called like one of its own columns.
            return [
                f"{name} ({signal})" if f"{name} ({signal})" in table.names else name
                for name in channels
            ]
        found = sum(str(name).startswith(f"{signal}[") for name in table.names)
        return column_names(signal, (found or 1) if size is None else size)
    names = [given] if np.ndim(given) == 0 else list(given)
    if not names or size not in (None, len(names)):
        raise InvalidArgument(
            f"with log, log_{signal} must name {size or '1 or more'} column(s), not {len(names)}"
        )
    return names
