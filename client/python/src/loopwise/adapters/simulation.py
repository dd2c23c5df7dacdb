"""Closing a loop around a simulator."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from loopwise import values
from loopwise.history import History
from loopwise.session import Session
from loopwise.values import Array

# The server keeps only a session's newest steps, so they are fetched as the run goes.
_FETCH_STEPS = 10_000


class Plant(Protocol):
    def read(self) -> Array:
        """The outputs now."""

    def apply(self, u: Array) -> None:
        """Holds the inputs at `u` for one step."""


def run(session: Session, plant: Plant, references: ArrayLike, *, preview: int = 0) -> History:
    """Takes a step for each row of `references`, and returns those steps.

    preview: How many references ahead the controller is shown.
    """
    rows = values.table("references", references, None, session.outputs)
    preview = values.integer("preview", preview)
    first = session.info().next_step
    parts = []
    for start in range(0, max(len(rows), 1), _FETCH_STEPS):
        for index, r in enumerate(rows[start : start + _FETCH_STEPS], start + 1):
            ahead = rows[index : index + preview] if preview else None
            plant.apply(session.step(plant.read(), r, preview=ahead))
        parts.append(vars(session.history(first + start)))
    events = [event for part in parts for event in part.pop("events")]
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return History(**arrays, events=events)
