"""The keywords `allowed` and `dwell`, as the protocol's pieces."""

from typing import Any

import numpy as np

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.labels import Channels
from loopwise.v1.common_pb2 import Allowed, Piece

_EXAMPLE = "a list of values and (low, high) ranges, such as [0, (3.5, 24)]"


def to_proto(inputs: Channels, allowed: Any, dwell: Any) -> list[Allowed]:
    """Each is a dict by input, or stands for every input that it can apply to."""
    if allowed is None and dwell is None:
        return []
    if not inputs.is_keyed(allowed):
        allowed = dict.fromkeys(range(inputs.count), allowed)
    by_input = inputs.by_index("allowed", allowed)
    pieces = [_pieces(by_input.get(index)) for index in range(inputs.count)]
    if dwell is not None:
        if not inputs.is_keyed(dwell):
            switching = [index for index, each in enumerate(pieces) if len(each) > 1]
            dwell = dict.fromkeys(switching or [0], dwell)
        for index, steps in inputs.by_index("dwell", dwell).items():
            _set_dwell(pieces[index], steps, inputs.name(index))
    return [Allowed(pieces=each) for each in pieces]


def _pieces(allowed: Any) -> list[Piece]:
    if allowed is None:
        return []
    if isinstance(allowed, set | frozenset):
        allowed = sorted(allowed, key=lambda piece: values.array("allowed", piece).min())
    if isinstance(allowed, str) or not np.iterable(allowed):
        raise InvalidArgument(f"allowed must be {_EXAMPLE}, not {allowed!r:.80}")
    pieces = []
    for piece in allowed:
        ends = values.array("allowed", piece)
        if ends.shape not in ((), (2,)):
            raise InvalidArgument(f"allowed holds {piece!r:.80}, but it must be {_EXAMPLE}")
        pieces.append(Piece(low=ends.flat[0], high=ends.flat[-1]))
    if not pieces:
        raise InvalidArgument(f"allowed is empty, but it must be {_EXAMPLE}")
    return pieces


def _set_dwell(pieces: list[Piece], dwell: Any, name: str) -> None:
    if dwell is None:
        return
    if len(pieces) < 2:
        raise InvalidArgument(f"dwell: it needs `allowed` to give {name} two pieces or more")
    steps = values.array("dwell", dwell)
    if steps.shape not in ((), (len(pieces),)):
        raise InvalidArgument(
            f"dwell has shape {steps.shape}, but it must be one number, or one for each of the "
            f"{len(pieces)} pieces that `allowed` gives {name}"
        )
    for piece, count in zip(pieces, np.broadcast_to(steps, len(pieces)).tolist(), strict=True):
        piece.dwell = values.integer("dwell", count)
