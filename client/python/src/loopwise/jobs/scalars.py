"""Turns a spec's values into numbers, text and arrays. `where` is the field that an error names."""

from __future__ import annotations

import math
import numbers
import os
import reprlib
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument

MAX_VALUES = 1 << 22
FILE_KEYS = {"file", "columns", "dt", "timezone"}  # of a dict that names a file of values

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def refuse(where: str, wanted: str, value: Any) -> InvalidArgument:
    got = "nothing" if value is None else reprlib.repr(value)
    return InvalidArgument(f"{where}: expected {wanted}, got {got}")


def number(where: str, value: Any) -> float:
    """A float. It may be infinite, as limits can be."""
    if isinstance(value, (str, numbers.Real)) and not isinstance(value, bool):
        try:
            result = float(
                value.lower().replace(".inf", "inf").replace("−", "-")
                if isinstance(value, str)
                else value
            )
        except (ValueError, OverflowError):
            result = math.nan
        if not math.isnan(result):
            return result
    raise refuse(where, "a number", value)


def whole(where: str, value: Any, bits: int) -> int:
    """An unsigned integer, which may be written like 1e6."""
    try:
        exact = Decimal(str(value)) if isinstance(value, (str, numbers.Real)) else Decimal(-1)
        if 0 <= exact < 1 << bits and exact == exact.to_integral_value():
            return int(exact)
    except InvalidOperation:
        pass
    raise refuse(where, f"a whole number from 0 to {(1 << bits) - 1}", value)


def truth(where: str, value: Any) -> bool:
    if isinstance(value, (str, bool, np.bool_)) and str(value).lower() in _TRUTH:
        return _TRUTH[str(value).lower()]
    raise refuse(where, "true or false", value)


def text(where: str, value: Any) -> str:
    if isinstance(value, (str, numbers.Real)):
        return str(value).encode(errors="replace").decode()
    raise refuse(where, "text", value)


def array(where: str, value: Any, folder: Path) -> NDArray[np.float64]:
    """A number, a list, a list of rows, or a file's contents. Files are sought in `folder`."""
    if isinstance(value, Mapping):
        unknown = set(value) - FILE_KEYS
        if unknown or not isinstance(value.get("file"), (str, os.PathLike)):
            raise refuse(where, "numbers, a file's name, or {file: NAME, columns: [...]}", value)
        dt = number(f"{where}.dt", value["dt"]) if "dt" in value else None
        if dt is not None and not 0 < dt < np.inf:
            raise refuse(f"{where}.dt", "a positive number of seconds", dt)
        zone = text(f"{where}.timezone", value["timezone"]) if "timezone" in value else None
        return _from_file(where, folder, value["file"], value.get("columns"), dt, zone)
    if isinstance(value, os.PathLike) or (isinstance(value, str) and is_file_name(value)):
        return _from_file(where, folder, value, None, None, None)
    if hasattr(value, "__array__"):
        return _real(where, np.asarray(value))
    if not isinstance(value, (list, tuple, range)):
        return np.array(number(where, value))
    rows = [row for row in value if isinstance(row, (list, tuple, np.ndarray))]
    if not rows:
        return np.array([number(f"{where}[{i}]", x) for i, x in enumerate(value)])
    if len(value) * len(rows[0]) > MAX_VALUES:
        raise InvalidArgument(f"{where}: more than the limit of {MAX_VALUES:,} values")
    for i, row in enumerate(value):
        if not isinstance(row, (list, tuple, np.ndarray)) or len(row) != len(rows[0]):
            raise refuse(f"{where}[{i}]", f"a row of {len(rows[0])} numbers", row)
    return np.array(
        [[number(f"{where}[{i}][{j}]", x) for j, x in enumerate(row)] for i, row in enumerate(rows)]
    )


def is_file_name(value: str) -> bool:
    return Path(value.strip()).suffix[1:].isalpha() and not value.lower().endswith((".inf", ".nan"))


def _from_file(
    where: str, folder: Path, name: Any, columns: Any, dt: float | None, timezone: str | None
) -> NDArray[np.float64]:
    from loopwise.recordings.signals import read_array

    path = folder / Path(os.fspath(name).strip().replace("\\", "/")).expanduser()
    if columns is not None:
        columns = columns if isinstance(columns, (list, tuple)) else [columns]
        columns = [int(c) if text(f"{where}.columns", c).isdecimal() else c for c in columns]
        if not columns:
            raise refuse(f"{where}.columns", "at least one column", columns)
    try:
        if path.suffix.lower() != ".npy":
            return read_array(path, columns, dt, timezone)
        values: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
        if columns is not None:
            values = values.reshape(len(values), -1)[:, columns]
    except InvalidArgument as error:
        raise InvalidArgument(f"{where}: {error}") from None
    except OSError as error:
        raise InvalidArgument(f"{where}: cannot read {path}: {error.strerror}") from None
    except (ValueError, IndexError, TypeError, EOFError) as error:
        raise InvalidArgument(f"{where}: cannot read {path}: {error}") from None
    return _real(f"{where} ({path})", values)


def _real(where: str, values: NDArray[Any]) -> NDArray[np.float64]:
    if values.dtype.kind not in "iuf":
        raise InvalidArgument(f"{where}: expected real numbers, got an array of {values.dtype}")
    if values.ndim > 2:
        raise InvalidArgument(f"{where}: expected rows and columns, got the shape {values.shape}")
    if values.size > MAX_VALUES:
        raise InvalidArgument(f"{where}: more than the limit of {MAX_VALUES:,} values")
    return np.array(values, dtype=np.float64)
