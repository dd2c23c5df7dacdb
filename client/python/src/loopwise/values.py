"""Values as people pass them, made float64 of a known shape. Errors call a value its `name`."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopwise.errors import InvalidArgument
from loopwise.v1.common_pb2 import Matrix

Array = NDArray[np.float64]

_MAX_SECONDS = 1e6


def array(name: str, value: ArrayLike) -> Array:
    """Real numbers, in any shape. Masked values, and None among others, become NaN."""
    try:
        given = np.asanyarray(value)
        if value is not None and given.dtype.kind in "biufO":
            if type(given) is not np.ndarray and isinstance(given, np.ma.MaskedArray):
                return np.asarray(np.ma.filled(given.astype(np.float64), np.nan))
            return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidArgument(f"{name} must be real numbers in rows of one length, not {value!r:.80}")


def vector(name: str, value: ArrayLike, size: int, *, broadcast: bool = True) -> Array:
    """`size` values, from a flat array, a row or a column. With `broadcast`, a number serves."""
    given = array(name, value)
    if given.size == size and (given.ndim == 0 or size in given.shape):
        return given.reshape(size)
    if given.ndim == 0 and broadcast:
        return np.full(size, given)
    raise InvalidArgument(f"{name} has shape {given.shape}, but it must have shape {(size,)}")


def table(name: str, value: ArrayLike, rows: int | None, columns: int | None) -> Array:
    """A 2-D array; a size of None may be anything. A flat array serves as a lone row or column."""
    given = shaped = array(name, value)
    if given.ndim < 2:
        is_column = columns == 1 or (columns is None and rows not in (1, None))
        shaped = given.reshape((-1, 1) if is_column else (1, -1))
    if shaped.ndim == 2 and rows in (None, shaped.shape[0]) and columns in (None, shaped.shape[1]):
        return shaped
    wanted = ", ".join("any" if size is None else str(size) for size in (rows, columns))
    raise InvalidArgument(f"{name} has shape {given.shape}, but it must have shape ({wanted})")


def matrix(
    name: str, value: ArrayLike | None, rows: int | None, columns: int | None
) -> Matrix | None:
    """A `table` for the wire, where a number stands for that multiple of the identity."""
    if value is None:
        return None
    given = array(name, value)
    if given.ndim == 0 and (rows == columns or rows is None or columns is None):
        given = np.diag(np.full(rows or columns or 1, given))
    return from_array(table(name, given, rows, columns))


def from_array(values: Array) -> Matrix:
    rows, columns = values.shape
    return Matrix(rows=rows, columns=columns, values=values.ravel().tolist())


def to_array(message: Matrix) -> Array:
    return np.array(message.values, dtype=np.float64).reshape(message.rows, message.columns)


def channels(name: str, value: ArrayLike | None, size: int) -> list[float]:
    """A `vector` for the wire, which is empty if there is none."""
    return [] if value is None else vector(name, value, size).tolist()


def number(name: str, value: float | None) -> float | None:
    return None if value is None else float(vector(name, value, 1)[0])


def integer(name: str, value: Any, low: int = 0, high: int = 2**32 - 1) -> int:
    """A whole number from `low` to `high`. It may be written as a float, such as 1e6."""
    try:
        whole = operator.index(int(value) if isinstance(value, float) and value % 1 == 0 else value)
    except TypeError:
        raise InvalidArgument(f"{name} must be a whole number, not {value!r:.80}") from None
    if not low <= whole <= high:
        raise InvalidArgument(f"{name} is {whole}, but it must be from {low} to {high}")
    return whole


def optional_integer(name: str, value: int | None, high: int = 2**32 - 1) -> int | None:
    return None if value is None else integer(name, value, 0, high)


def boolean(name: str, value: object) -> bool:
    if getattr(value, "ndim", 0) or value not in (False, True):
        raise InvalidArgument(f"{name} must be True or False, not {value!r:.80}")
    return bool(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or value.encode(errors="replace").decode() != value:
        raise InvalidArgument(f"{name} must be Unicode text, not {value!r:.80}")
    return value


def seconds(name: str, value: float) -> float:
    duration = value if type(value) is float else number(name, value)
    if duration is None or not 0 < duration <= _MAX_SECONDS:
        raise InvalidArgument(
            f"{name} is {value!r}, but it must be above 0 and at most {_MAX_SECONDS:.0f} seconds"
        )
    return duration


def column_names(name: str, size: int) -> list[str]:
    """What tables call a vector's channels: y for a lone one, else y[0], y[1] and so on."""
    return [name] if size == 1 else [f"{name}[{index}]" for index in range(size)]


def plain(values: Array) -> list[Any]:
    """For JSON, which has only finite numbers."""
    listed = values.astype(object)
    listed[~np.isfinite(values)] = None
    return list(listed.tolist())


def outline(rows: Array, runs: int = 600) -> Array:
    """Rows that are too many to draw, as the lowest and the highest values in each of `runs` runs.

    A spike of one row still shows.
    """
    if len(rows) <= 2 * runs:
        return rows.copy()
    starts = np.linspace(0, len(rows), runs, endpoint=False).astype(np.intp)
    ends = np.empty((2 * runs, rows.shape[1]))
    for i, column in enumerate(rows.T):
        ends[0::2, i] = np.fmin.reduceat(column, starts)
        ends[1::2, i] = np.fmax.reduceat(column, starts)
    return ends
