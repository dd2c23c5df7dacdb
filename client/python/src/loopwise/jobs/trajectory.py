"""The steps of one run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from loopwise.rpc import Rpc
from loopwise.v1 import jobs_pb2, loop_pb2, spec_pb2
from loopwise.values import column_names

if TYPE_CHECKING:
    import pandas as pd

TAIL = 100  # the number of last steps whose tracking errors a report draws

# The server runs every step before the first one wanted, and is silent meanwhile.
_TIMEOUT = 600.0
_SIGNALS = ("x", "y", "r", "u", "w", "noise", "d", "y_low", "y_high", "price")


@dataclass(frozen=True)
class Trajectory:
    """Arrays with a row per step. A run that diverged ends early."""

    step: NDArray[np.int64]
    x: NDArray[np.float64]  # the states
    y: NDArray[np.float64]  # the readings, Cx + noise
    r: NDArray[np.float64]  # the references
    u: NDArray[np.float64]  # the actions
    w: NDArray[np.float64]  # the disturbances
    noise: NDArray[np.float64]  # the sensor noise
    d: NDArray[np.float64]  # the measured disturbances
    y_low: NDArray[np.float64]  # this and the next two have no column if the plant has none
    y_high: NDArray[np.float64]
    price: NDArray[np.float64]
    new_episode: NDArray[np.bool_]  # whether the plant started again just before the step
    cost: NDArray[np.float64]
    config: loop_pb2.LoopConfig  # a session with these settings answers y and r with u
    plant: spec_pb2.Plant  # as discrete matrices, or as equations
    cost_changes: list[spec_pb2.CostChange]

    @property
    def error(self) -> NDArray[np.float64]:
        """The true outputs less the references, the short way round where they wrap."""
        error = self.y - self.noise - self.r
        for index, period in enumerate(self.config.period):
            if period:
                error[:, index] -= period * np.round(error[:, index] / period)
        return error

    def to_frame(self) -> pd.DataFrame:
        """A row per step, with columns named as in a history."""
        import pandas as pd

        signals: dict[str, NDArray[np.float64]] = {}
        for name in _SIGNALS:
            columns = getattr(self, name).T
            signals.update(zip(column_names(name, len(columns)), columns, strict=True))
        return pd.DataFrame({"step": self.step, **signals, "cost": self.cost})


def fetch_trajectory(rpc: Rpc, request: jobs_pb2.TrajectoryRequest) -> Trajectory:
    chunks = list(
        rpc.stream("JobService/Trajectory", request, jobs_pb2.TrajectoryResponse, timeout=_TIMEOUT)
    )
    first = chunks[0]
    states, outputs = len(first.plant.x0), first.config.outputs
    widths = {
        "x": states,
        "w": states,
        "u": first.config.inputs,
        "d": len(first.plant.disturbances),
        "y_low": outputs if first.plant.y_low else 0,
        "y_high": outputs if first.plant.y_high else 0,
        "price": first.config.inputs if first.plant.price else 0,
    }

    def column(name: str) -> NDArray[np.float64]:
        return np.concatenate([np.array(getattr(chunk, name)) for chunk in chunks])

    cost = column("cost")
    return Trajectory(
        step=first.start + np.arange(len(cost)),
        cost=cost,
        new_episode=column("new_episode").astype(bool),
        config=first.config,
        plant=first.plant,
        cost_changes=list(first.cost_changes),
        **{name: column(name).reshape(len(cost), widths.get(name, outputs)) for name in _SIGNALS},
    )
