"""The short ways of writing a plant's band, price, `allowed` and `dwell`, channel by channel."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from loopwise.jobs import scalars
from loopwise.v1.spec_pb2 import Signal

FIELDS = ("y_low", "y_high", "price", "allowed", "dwell")

_LISTS = (list, tuple, range, np.ndarray)
_SIGNAL_KEYS = {field.name for field in Signal.DESCRIPTOR.fields}


def entries(field: str, value: Any, where: str) -> list[tuple[str, Any]]:
    """The place and the keys of each of the field's messages."""
    if isinstance(value, _LISTS) and len(value) and all(_is_message(field, each) for each in value):
        return [(f"{where}[{index}]", each) for index, each in enumerate(value)]
    if field in ("allowed", "dwell"):
        entry = _allowed if field == "allowed" else _dwell
    else:
        entry = _signal
        if isinstance(value, _LISTS):
            value = dict(enumerate(value))
    if not isinstance(value, Mapping) or _is_message(field, value):
        return [(where, keys)] if (keys := entry(value, where)) else []
    found = [(f"{where}.{name}", name, each) for name, each in value.items() if each is not None]
    return [
        (place, {**keys, "name": str(name)})
        for place, name, each in found
        if (keys := entry(each, place))
    ]


def _is_message(field: str, value: Any) -> bool:
    known = {"allowed": {"name", "pieces"}, "dwell": {"name", "steps"}}.get(field, _SIGNAL_KEYS)
    return isinstance(value, Mapping) and {str(key).lower() for key in value} <= known


def _signal(value: Any, where: str) -> Mapping[Any, Any]:
    """It is empty for an edge at infinity, which is no edge."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, os.PathLike) or (isinstance(value, str) and scalars.is_file_name(value)):
        return {"recorded": value}
    number = scalars.number(where, value)
    is_open = np.isinf(number) and (".y_low" if number < 0 else ".y_high") in where.lower()
    return {} if is_open else {"constant": number}


def _allowed(value: Any, where: str) -> Mapping[Any, Any]:
    if isinstance(value, Mapping):
        return value
    if not isinstance(value, _LISTS):
        raise scalars.refuse(where, "a list of values and ranges, such as [0, [3.5, 24]]", value)
    pieces = []
    for index, piece in enumerate(value):
        if isinstance(piece, _LISTS) and len(piece) != 2:
            raise scalars.refuse(f"{where}[{index}]", "a value, or [low, high]", piece)
        low, high = piece if isinstance(piece, _LISTS) else (piece, piece)
        pieces.append({"low": low, "high": high})
    return {"pieces": pieces}


def _dwell(value: Any, where: str) -> Mapping[Any, Any]:
    return value if isinstance(value, Mapping) else {"steps": value}
