"""Fits a model to a log, and tries a second one on rows that it has not seen."""

from dataclasses import dataclass

import numpy as np

from loopwise.client import Client
from loopwise.controllers import Auto
from loopwise.labels import Labels
from loopwise.logs import Logged
from loopwise.model import Model
from loopwise.values import Array

HELD_OUT_SHARE = 0.3
_MAX_HELD_OUT = 20_000
# Directions of the starting state that the readings hardly show are left at zero.
_UNSEEN_STATE = 1e-6


@dataclass(frozen=True, eq=False)
class FreeRun:
    """What a model of the rows before `start` predicts for the rest, from their inputs alone.

    fit: Per output, 1 − ‖error‖ / ‖reading − its mean‖: 1 is perfect, and 0 is as good as the mean.
    """

    start: int
    predicted: Array
    fit: Array


def fit(client: Client, labels: Labels, logged: Logged, stop: int | None = None) -> Model:
    """The model of the rows before `stop`."""
    low, high = np.nanmin(logged.u, axis=0), np.nanmax(logged.u, axis=0)
    log_d = logged.d[:stop] if logged.d.size else None
    session = client.open(
        labels.outputs.names,
        labels.inputs.names,
        disturbances=labels.disturbances.names,
        units=labels.units,
        dt=labels.dt,
        controller=Auto(log_y=logged.y[:stop], log_u=logged.u[:stop], log_d=log_d, shadow=True),
        u_min=low,
        u_max=np.where(high > low, high, low + np.maximum(np.abs(low), 1)),
    )
    try:
        return session.model()
    finally:
        session.delete()


def free_run(client: Client, labels: Labels, logged: Logged) -> FreeRun | str:
    """The run, or why there is none."""
    known = np.flatnonzero(~np.isnan(logged.y).all(axis=1))
    start = max(int(known[int(len(known) * (1 - HELD_OUT_SHARE))]), len(logged.y) - _MAX_HELD_OUT)
    model = fit(client, labels, logged, start) if start else None
    if model is None or model.A is None:
        return "The earlier rows alone give no model, so none can be tried on the later ones."
    with np.errstate(all="ignore"):
        forced, free = _responses(model, logged, start)
    if not (np.isfinite(forced).all() and np.isfinite(free).all()):
        return "The model is unstable, so it cannot run without feedback."
    y = logged.y[start:]
    seen = ~np.isnan(y)
    state = np.linalg.lstsq(free[seen], (y - forced)[seen], rcond=_UNSEEN_STATE)[0]
    predicted = forced + free @ state
    with np.errstate(all="ignore"):
        mean = np.nansum(y, axis=0) / seen.sum(axis=0)
        error = np.nansum((y - predicted) ** 2, axis=0) / np.nansum((y - mean) ** 2, axis=0)
    return FreeRun(start, predicted, 1 - np.sqrt(error))


def _responses(model: Model, logged: Logged, start: int) -> tuple[Array, Array]:
    """The readings from `start` on are forced + free · (the state at `start`)."""
    import pandas as pd

    a, b, c = model.system()
    causes = np.hstack([logged.u, logged.d])[:, : b.shape[1]]
    causes = pd.DataFrame(causes).ffill().bfill().to_numpy()  # they hold across a gap
    late = np.maximum(np.arange(start, len(causes)) - model.delay_left_out, 0)
    causes = causes[late]
    x, seen_state, forced, free = np.zeros(len(a)), c, [], []
    for push in causes @ b.T + (0 if model.offset is None else model.offset):
        forced.append(c @ x)
        free.append(seen_state)
        x, seen_state = a @ x + push, seen_state @ a
    return np.array(forced) + (0 if model.y_offset is None else model.y_offset), np.array(free)
