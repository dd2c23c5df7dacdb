"""Protobuf's encoding, for the paths where message objects are too slow.

A packed field of fixed-size numbers is a tag, a length and the numbers' little-endian bytes, so an
array goes on and off the wire with one copy. Tests hold all this to the generated classes.
"""

from collections.abc import Iterator

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_BYTES = [bytes([value]) for value in range(256)]


def varint(value: int) -> bytes:
    encoded = b""
    while value > 127:
        encoded += _BYTES[value & 127 | 128]
        value >>= 7
    return encoded + _BYTES[value]


def integer_tag(number: int) -> bytes:
    """What precedes the `varint` of an integer field."""
    return varint(number << 3 | _VARINT)


def header(number: int, size: int) -> bytes:
    """What precedes the `size` bytes of a packed field."""
    return varint(number << 3 | _DELIMITED) + varint(size)


def delimited(number: int, data: bytes) -> bytes:
    """A whole packed field."""
    return header(number, len(data)) + data


def fields(message: bytes) -> Iterator[tuple[int, int | memoryview]]:
    """The number and value of each field: an integer for a varint, else a view of its bytes."""
    view, position = memoryview(message), 0
    while position < len(view):
        tag, position = _read_varint(message, position)
        if tag & 7 in (_VARINT, _DELIMITED):
            value, position = _read_varint(message, position)
        else:
            value = {_FIXED64: 8, _FIXED32: 4}[tag & 7]
        if tag & 7 == _VARINT:
            yield tag >> 3, value
        else:
            yield tag >> 3, view[position : position + value]
            position += value


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, position
        shift += 7
