"""A step's values, as the bytes of a StepRequest."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loopwise import values, wire
from loopwise.errors import InvalidArgument
from loopwise.labels import Channels, Labels, PerChannel
from loopwise.rpc import check_size
from loopwise.v1.sessions_pb2 import StepRequest
from loopwise.values import Array

_FLOAT64 = np.dtype("<f8")
_NUMBERS = frozenset((float, int, np.float64))
_pack_one = struct.Struct("<d").pack
_NEW_EPISODE = StepRequest(new_episode=True).SerializeToString()


class _Field:
    """A field with a value per channel for the session, or for each member of a fleet.

    rest: The value of a channel that a dict leaves out; None if it must be whole.
    """

    def __init__(
        self,
        name: str,
        members: int,
        channels: Channels,
        *,
        shared: bool,
        rest: float | None = None,
    ) -> None:
        size = channels.count
        self._channels = channels
        self._rest = rest
        self._name = name
        self._members = members
        self._size = size
        self._shared = shared
        self._shape = (members, size) if members else (size,)
        # How many times a bare number is repeated, or 0 if it will not do.
        self._repeats = size * (members or 1) if shared or self._shape == (1,) else 0
        self._pack_all = struct.Struct(f"<{size}d").pack
        number = StepRequest.DESCRIPTOR.fields_by_name[name].number
        self._header = wire.header(number, 8 * size * (members or 1))

    def encode(self, value: Any) -> bytes:
        """The commonest kinds of value skip NumPy's conversion, which is slow."""
        kind = type(value)
        try:
            if kind is np.ndarray:
                if value.shape == self._shape and value.dtype is _FLOAT64:
                    data: bytes = value.tobytes()
                    return self._header + data
            elif kind in _NUMBERS:
                if self._repeats:
                    return self._header + _pack_one(value) * self._repeats
            elif kind is list and not self._members and _NUMBERS.issuperset(map(type, value)):
                return self._header + self._pack_all(*value)
        except (struct.error, OverflowError):
            pass
        return self._header + np.asarray(self._convert(value), _FLOAT64).tobytes()

    def _convert(self, value: Any) -> Array:
        if self._channels.is_keyed(value):
            value = self._channels.in_order(self._name, value, self._rest)
            if self._members:
                return np.column_stack(
                    [values.vector(self._name, each, self._members) for each in value]
                )
        if not self._members:
            return values.vector(self._name, value, self._size, broadcast=self._shared)
        given = values.array(self._name, value)
        if self._shared and given.shape in ((), (self._size,)):
            return np.broadcast_to(given, self._shape)
        return values.table(self._name, given, self._members, self._size)


class Encoder:
    """For one session; `members` is 0 unless it is a fleet.

    A reference may be shared: a number for every channel, or a row for every member. What was
    measured may not, because that would hide a mistake.
    """

    def __init__(self, members: int, labels: Labels) -> None:
        self._members = members
        self._labels = labels
        self._outputs = labels.outputs.count
        self._y = _Field("y", members, labels.outputs, shared=False, rest=np.nan).encode
        self._r = _Field("r", members, labels.outputs, shared=True).encode
        self._applied = _Field("applied", members, labels.inputs, shared=False).encode

    def encode(
        self,
        y: PerChannel,
        r: PerChannel | None,
        applied: PerChannel | None,
        preview: PerChannel | None,
        new_episode: ArrayLike | None,
    ) -> bytes:
        body = self._y(y) if r is None else self._y(y) + self._r(r)
        if applied is not None:
            body += self._applied(applied)
        if preview is not None:
            body = check_size(body + self._preview(preview))
        if new_episode is not False and new_episode is not None:
            body += self._episodes(new_episode)
        return body

    def forecasts(self, standing: Callable[[str], ArrayLike], **tables: Any) -> bytes:
        """d, y_low, y_high and price. `standing(name)` gives what a dict leaves out."""
        body = b""
        for name, value in tables.items():
            if value is None:
                continue
            channels = self._labels.channels(name)
            if channels.count == 0:
                raise InvalidArgument(
                    "d: the session has no disturbances; give `open` their number or names"
                )
            if channels.is_keyed(value):
                rows = self._joined(name, channels.in_order(name, value, standing(name)))
            else:
                rows = self._forecast(name, values.array(name, value), channels.count)
            body += self._packed(name, rows)
        return body

    def _forecast(self, name: str, given: Array, size: int) -> Array:
        """Of the shape (members or 1, steps, size). In a fleet, two axes are a row per member."""
        if given.size == 0:
            raise InvalidArgument(f"{name} is empty; it needs at least the present value")
        if given.ndim == 0 and (name != "d" or size == 1):
            return np.full((1, 1, size), given)
        if not self._members:
            return values.table(name, given, None, size)[None]
        if given.shape == (size,):
            return given[None, None]
        if given.shape == (self._members, size) or (size == 1 and given.shape == (self._members,)):
            return given.reshape(self._members, 1, size)
        if given.ndim == 3 and given.shape[0] in (1, self._members) and given.shape[2] == size:
            return given
        raise InvalidArgument(
            f"{name} has shape {given.shape}, but in this fleet it must have shape ({size},) or "
            f"({self._members}, {size}); or, as a forecast, (1 or {self._members}, steps, {size})"
        )

    def _joined(self, name: str, columns: list[Any]) -> Array:
        """A table from each channel's value or forecast. The last value of a short one holds."""
        parts = []
        for column in columns:
            given = values.array(name, column)
            parts.append(self._forecast(name, given[..., None] if given.ndim else given, 1))
        steps = np.arange(max(part.shape[1] for part in parts))
        held = (part.take(steps, axis=1, mode="clip") for part in parts)
        return np.concatenate(np.broadcast_arrays(*held), axis=2)

    def _packed(self, name: str, rows: Array) -> bytes:
        if self._members:
            rows = np.broadcast_to(rows, (self._members, *rows.shape[-2:]))
        data = np.asarray(rows, _FLOAT64).tobytes()
        return wire.delimited(StepRequest.DESCRIPTOR.fields_by_name[name].number, data)

    def _preview(self, preview: Any) -> bytes:
        if self._labels.outputs.is_keyed(preview):
            columns = self._labels.outputs.in_order("preview", preview)
            preview = np.moveaxis(values.array("preview", columns), 0, -1)
        rows = values.array("preview", preview)
        if rows.size == 0:
            return b""
        if self._members and rows.ndim == 3:
            if (rows.shape[0], rows.shape[2]) != (self._members, self._outputs):
                raise InvalidArgument(
                    f"preview has shape {rows.shape}, but it must have shape "
                    f"({self._members}, any, {self._outputs})"
                )
        else:
            rows = values.table("preview", rows, None, self._outputs)
        return self._packed("preview", rows)

    def _episodes(self, new_episode: ArrayLike) -> bytes:
        marks = np.asarray(new_episode)
        if marks.ndim == 0:
            return _NEW_EPISODE if values.boolean("new_episode", new_episode) else b""
        if marks.dtype != np.bool_ or marks.shape != (self._members,):
            mask = f", or {self._members} such values, one for each member" if self._members else ""
            raise InvalidArgument(
                f"new_episode must be True or False{mask}, not {marks.dtype} of shape {marks.shape}"
            )
        return StepRequest(new_episode_members=np.flatnonzero(marks).tolist()).SerializeToString()
