"""The table of runs: from the protocol's chunks to pandas."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from loopwise.errors import InvalidArgument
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
    runs = pd.DataFrame(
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
    return with_swept(layout, runs)


def with_swept(layout: jobs_pb2.Layout, rows: pd.DataFrame) -> pd.DataFrame:
    """Adds a column for each swept option after `controller`. It is NaN where it does not apply."""
    options: dict[tuple[str, str], dict[str, Any]] = {}
    for each in layout.swept:
        options.setdefault((each.kind, each.option), {})[each.label] = each.value
    place = list(rows.columns).index("controller") + 1
    for (kind, option), values in reversed(options.items()):
        if kind not in GROUP or option in rows:
            raise InvalidArgument(f"swept: {kind!r} and {option!r} do not make a new column")
        with contextlib.suppress(ValueError):
            values = {label: float(value) for label, value in values.items()}
        rows.insert(place, option, rows[kind].map(values))
    return rows


def _labels(labels: Sequence[str], indices: Sequence[int]) -> Any:
    return np.array(labels, dtype=object)[np.array(indices, dtype=np.intp)]
