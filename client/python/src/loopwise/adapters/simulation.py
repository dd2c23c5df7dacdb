"""Closing a loop around a simulator."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from loopwise import values
from loopwise.errors import InvalidArgument
from loopwise.history import ABSENT, History
from loopwise.session import Session
from loopwise.settings import check_keywords
from loopwise.values import Array

# The server keeps only a session's newest steps, so they are fetched as the run goes.
_FETCH_STEPS = 10_000


class Plant(Protocol):
    def read(self) -> Array:
        """The outputs now."""

    def apply(self, u: Array) -> None:
        """Holds the inputs at `u` for one step."""


def run(
    session: Session,
    plant: Plant,
    references: ArrayLike | None = None,
    *,
    preview: int = 0,
    steps: int | None = None,
    forecast: int = 96,
    **schedules: ArrayLike,
) -> History:
    """Takes a step for each row of `references`, and returns those steps.

    preview: How many references ahead the controller is shown.
    steps: How many to take, if not one for each reference. The last row of each table holds.
    schedules: `d`, `y_low`, `y_high` and `price`, each with a row per step. The plant is given each
        row of `d` by its method `disturb`. Without `d`, a session's disturbances come from the
        plant's `read_disturbances`.
    forecast: How many rows of each schedule the controller is shown, from the present one on.
    """
    check_keywords(schedules, ABSENT)
    tables = {
        name: values.table(name, rows, None, session.labels.channels(name).count)
        for name, rows in schedules.items()
    }
    targets = (
        None
        if references is None
        else values.table("references", references, None, session.outputs)
    )
    if steps is None and targets is None:
        raise InvalidArgument("steps: without references, say how many to take")
    count = values.integer(
        "steps", len(targets) if steps is None and targets is not None else steps
    )
    preview = values.integer("preview", preview)
    forecast = values.integer("forecast", forecast, 1)
    disturbed: Any = plant
    first = session.info().next_step
    parts = []
    for start in range(0, max(count, 1), _FETCH_STEPS):
        for k in range(start, min(start + _FETCH_STEPS, count)):
            given: dict[str, Any] = {
                name: _from(rows, k, forecast) for name, rows in tables.items()
            }
            if "d" in given:
                disturbed.disturb(given["d"][0])
            elif session.disturbances:
                given["d"] = disturbed.read_disturbances()[None]
            if targets is not None:
                given["r"] = _from(targets, k, 1)[0]
                given["preview"] = targets[k + 1 : k + 1 + preview] if preview else None
            plant.apply(session.step(plant.read(), **given))
        parts.append(vars(session.history(first + start)))
    events = [event for part in parts for event in part.pop("events")]
    names = parts[0].keys() - {"labels"}
    arrays = {name: np.concatenate([part[name] for part in parts]) for name in names}
    return History(**arrays, events=events, labels=session.labels)


def _from(rows: Array, step: int, most: int) -> Array:
    return rows[min(step, len(rows) - 1) :][:most]
