"""The table of runs: from the protocol's chunks to pandas."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from loopwise.v1 import jobs_pb2

if TYPE_CHECKING:
    import pandas as pd

# Runs that agree in these differ only in controller and seed.
SCENARIO = ["plant", "disturbance", "reference", "steps"]
GROUP = [*SCENARIO, "controller"]

_STATUSES = [name.removeprefix("RUN_STATUS_").lower() for name in jobs_pb2.RunStatus.keys()]  # noqa: SIM118


def to_frame(layout: jobs_pb2.Layout, chunk: jobs_pb2.ResultsResponse) -> pd.DataFrame:
    """A row per run of `chunk`."""
    import pandas as pd

    values = np.array(chunk.values).reshape(len(chunk.runs), len(layout.columns))
    messages = dict(chunk.messages)
    return pd.DataFrame(
        {
            "run": np.array(chunk.runs, dtype=np.int64),
            "plant": _labels(layout.plants, chunk.plants),
            "disturbance": _labels(layout.disturbances, chunk.disturbances),
            "reference": _labels(layout.references, chunk.references),
            "steps": np.array(chunk.steps, dtype=np.int64),
            "warmup": np.array(chunk.warmups, dtype=np.int64),
            "controller": _labels(layout.controllers, chunk.controllers),
            "seed": np.array(chunk.seeds, dtype=np.uint64),
            "status": _labels(_STATUSES, chunk.statuses),
            **dict(zip(layout.columns, values.T, strict=True)),
            "message": [messages.get(run, "") for run in chunk.runs],
        }
    )


def _labels(labels: Sequence[str], indices: Sequence[int]) -> Any:
    return np.array(labels, dtype=object)[np.array(indices, dtype=np.intp)]
