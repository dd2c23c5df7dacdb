"""Data logged from a running plant, for `Auto` to learn from."""

import os
from typing import TYPE_CHECKING, Any, Union

import numpy as np

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.history import History, column_names
from loopwise.values import Array

if TYPE_CHECKING:
    import pandas as pd

Log = Union[str, os.PathLike[str], "pd.DataFrame", History]


def read(
    log: Log | None, log_y: Any, log_u: Any, outputs: int, inputs: int
) -> tuple[Array, Array] | None:
    """The readings, and the input applied after each. A row with a NaN marks a gap."""
    if log is not None:
        return _from_frame(_load(log), log_y, log_u, outputs, inputs)
    if log_y is None and log_u is None:
        return None
    if log_y is None or log_u is None:
        raise InvalidArgument("log_y and log_u go together; one is missing")
    y = values.table("log_y", log_y, None, outputs)
    return y, values.table("log_u", log_u, len(y), inputs)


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


def _from_frame(
    frame: "pd.DataFrame", log_y: Any, log_u: Any, outputs: int, inputs: int
) -> tuple[Array, Array]:
    if "member" in frame and frame["member"].nunique() > 1:
        raise InvalidArgument("log holds several members of a fleet; give one member's history")
    y = _columns(frame, "log_y", column_names("y", outputs) if log_y is None else log_y, outputs)
    u = _columns(frame, "log_u", column_names("u", inputs) if log_u is None else log_u, inputs)
    applied_names = column_names("applied", inputs)
    if log_u is None and {*applied_names, "step", "new_episode", "flags"} <= set(frame.columns):
        return _from_history(frame, y, u, _columns(frame, "log", applied_names, inputs))
    return y, u


def _from_history(frame: "pd.DataFrame", y: Array, u: Array, applied: Array) -> tuple[Array, Array]:
    """A history also says what was really applied, which readings were bad, and where it breaks."""
    u[:-1] = np.where(np.isnan(applied[1:]), u[:-1], applied[1:])
    y[["bad_reading" in str(flags) for flags in frame["flags"]]] = np.nan
    marks = _columns(frame, "log", ["step", "new_episode"], 2)
    breaks = 1 + np.flatnonzero((np.diff(marks[:, 0]) != 1) | (marks[1:, 1] != 0))
    return np.insert(y, breaks, np.nan, axis=0), np.insert(u, breaks, np.nan, axis=0)


def _columns(frame: "pd.DataFrame", option: str, names: Any, size: int) -> Array:
    import pandas as pd

    names = [names] if np.ndim(names) == 0 else list(names)
    if len(names) != size:
        raise InvalidArgument(f"with log, {option} must name {size} column(s), not {len(names)}")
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
