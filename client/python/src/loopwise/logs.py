"""Data logged from a running plant, for `Auto` to learn from."""

import os
from typing import TYPE_CHECKING, Any, Union

import numpy as np

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.history import History
from loopwise.values import Array, column_names

if TYPE_CHECKING:
    import pandas as pd

Log = Union[str, os.PathLike[str], "pd.DataFrame", History]


def read(
    log: Log | None, log_y: Any, log_u: Any, outputs: int, inputs: int
) -> tuple[Array, Array] | None:
    """The readings, and the input applied after each. A row with a NaN marks a gap."""
    if log is not None:
        return read_columns(log, log_y, log_u, outputs, inputs)
    if log_y is None and log_u is None:
        return None
    if log_y is None or log_u is None:
        raise InvalidArgument("log_y and log_u go together; one is missing")
    y = values.table("log_y", log_y, None, outputs)
    return y, values.table("log_u", log_u, len(y), inputs)


def read_columns(
    log: Log, log_y: Any, log_u: Any, outputs: int | None = None, inputs: int | None = None
) -> tuple[Array, Array]:
    """As `read`, from the named columns or else a history's. A size of None may be anything."""
    frame = _load(log)
    if "member" in frame and frame["member"].nunique() > 1:
        raise InvalidArgument("log holds several members of a fleet; give one member's history")
    y = _columns(frame, "log_y", _names(frame, "y", log_y, outputs))
    u = _columns(frame, "log_u", _names(frame, "u", log_u, inputs))
    applied_names = column_names("applied", u.shape[1])
    if log_u is None and {*applied_names, "step", "new_episode", "flags"} <= set(frame.columns):
        return _from_history(frame, y, u, _columns(frame, "log", applied_names))
    return y, u


def _load(log: Log) -> "pd.DataFrame":
    import pandas as pd

    from loopwise import tables

    if isinstance(log, History):
        return log.to_frame()
    if isinstance(log, str | os.PathLike):
        return tables.read_table(log)
    if not isinstance(log, pd.DataFrame):
        raise InvalidArgument(
            "log must be a CSV file's path, a pandas frame or a History; "
            "give arrays as log_y and log_u"
        )
    return log


def _from_history(frame: "pd.DataFrame", y: Array, u: Array, applied: Array) -> tuple[Array, Array]:
    """A history also says what was really applied, which readings were bad, and where it breaks."""
    u[:-1] = np.where(np.isnan(applied[1:]), u[:-1], applied[1:])
    y[["bad_reading" in str(flags) for flags in frame["flags"]]] = np.nan
    marks = _columns(frame, "log", ["step", "new_episode"])
    breaks = 1 + np.flatnonzero((np.diff(marks[:, 0]) != 1) | (marks[1:, 1] != 0))
    return np.insert(y, breaks, np.nan, axis=0), np.insert(u, breaks, np.nan, axis=0)


def _names(frame: "pd.DataFrame", signal: str, given: Any, size: int | None) -> list[Any]:
    """The columns that hold the signal y or u."""
    if given is None:
        channels = sum(str(name).startswith(f"{signal}[") for name in frame.columns)
        return column_names(signal, size or channels or 1)
    names = [given] if np.ndim(given) == 0 else list(given)
    if not names or size not in (None, len(names)):
        raise InvalidArgument(
            f"with log, log_{signal} must name {size or '1 or more'} column(s), not {len(names)}"
        )
    return names


def _columns(frame: "pd.DataFrame", option: str, names: list[Any]) -> Array:
    import pandas as pd

    present = list(frame.columns)
    columns = []
    for name in names:
        if present.count(name) != 1:
            raise InvalidArgument(
                f"the log must have one column {name!r}, and its columns are {present}; "
                f"name the right ones in {option}"
            )
        numbers = pd.to_numeric(frame[name], errors="coerce")
        if (unread := np.flatnonzero(numbers.isna() & frame[name].notna())).size:
            raise InvalidArgument(
                f"the log's column {name!r} holds {frame[name].iloc[unread[0]]!r} in data row "
                f"{unread[0] + 1}, which is not a number; leave a cell empty to mark a gap"
            )
        columns.append(numbers.to_numpy(dtype=np.float64, na_value=np.nan))
    return np.column_stack(columns)
