"""A step's values, as the bytes of a StepRequest."""

import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from loopwise import values, wire
from loopwise.errors import InvalidArgument
from loopwise.rpc import check_size
from loopwise.v1.sessions_pb2 import StepRequest
from loopwise.values import Array

_FLOAT64 = np.dtype("<f8")
_NUMBERS = frozenset((float, int, np.float64))
_pack_one = struct.Struct("<d").pack
_NEW_EPISODE = StepRequest(new_episode=True).SerializeToString()


class _Field:
    """A field with `size` values for the session, or for each member of a fleet."""

    def __init__(self, name: str, members: int, size: int, *, shared: bool) -> None:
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

    def _convert(self, value: ArrayLike) -> Array:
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

    def __init__(self, members: int, outputs: int, inputs: int) -> None:
        self._members = members
        self._outputs = outputs
        self._y = _Field("y", members, outputs, shared=False).encode
        self._r = _Field("r", members, outputs, shared=True).encode
        self._applied = _Field("applied", members, inputs, shared=False).encode

    def encode(
        self,
        y: ArrayLike,
        r: ArrayLike,
        applied: ArrayLike | None,
        preview: ArrayLike | None,
        new_episode: ArrayLike | None,
    ) -> bytes:
        body = self._y(y) + self._r(r)
        if applied is not None:
            body += self._applied(applied)
        if preview is not None:
            body = check_size(body + self._preview(preview))
        if new_episode is not False and new_episode is not None:
            body += self._episodes(new_episode)
        return body

    def _preview(self, preview: ArrayLike) -> bytes:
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
            rows = np.broadcast_to(rows, (self._members or 1, *rows.shape))
        data = np.asarray(rows, _FLOAT64).tobytes()
        return wire.header(StepRequest.PREVIEW_FIELD_NUMBER, len(data)) + data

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
