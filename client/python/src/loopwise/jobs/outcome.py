"""What is kept of a spec's runs as they stream past."""

from __future__ import annotations

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loopwise.errors import FailedPrecondition
from loopwise.jobs.runs import to_frame, with_swept
from loopwise.jobs.summary import Summarizer
from loopwise.jobs.trajectory import Trajectory
from loopwise.v1 import jobs_pb2
from loopwise.v1.spec_pb2 import Spec

# Curves are kept, and figures drawn, for this many settings, controllers and seeds.
MAX_SETTINGS = 24
MAX_CONTROLLERS = 20
MAX_CURVES = 100

# A regret under this share of the cost is rounding: the controller is its own comparator.
_ROUNDING = 1e-10

Setting = tuple[str, str, str]  # a plant, a disturbance and a reference
SETTING = ["plant", "disturbance", "reference"]


class Source(Protocol):
    """Where a spec's runs come from: a server or a cluster."""

    spec: Spec
    layout: jobs_pb2.Layout
    build: jobs_pb2.Build

    def chunks(self, *, quiet: bool) -> Iterator[jobs_pb2.ResultsResponse]:
        """The runs in order, with their curves."""

    def trajectories(self, windows: Sequence[tuple[int, int]]) -> list[Trajectory]:
        """For each run's number and first step, the steps from there on."""


@dataclass(frozen=True)
class Curves:
    """The cost so far of one controller in one setting, a row per seed."""

    steps: NDArray[np.int64]
    cost: NDArray[np.float64]
    regrets: dict[str, NDArray[np.float64]]  # by comparator, where it applies


@dataclass(frozen=True)
class Outcome:
    source: Source
    summary: pd.DataFrame
    settings: list[Setting]  # those to draw
    curves: dict[tuple[Setting, str], Curves]  # by controller; of the longest runs


def collect(
    source: Source,
    write: Callable[[pd.DataFrame], None] | None = None,
    scratch: Path | None = None,
    *,
    quiet: bool = True,
) -> Outcome:
    """Passes each chunk of runs to `write`, and keeps their statistics and some curves."""
    layout = source.layout
    has_cuts = {"cuts", "cut_bound"} <= set(layout.columns)
    curves = _CurveKeeper(layout, max(source.spec.steps))
    with tempfile.TemporaryFile(dir=scratch) as spill:
        summarizer = Summarizer([*layout.columns, *["cut_share"] * has_cuts], spill)
        for chunk in source.chunks(quiet=quiet):
            runs = to_frame(layout, chunk)
            if write:
                write(runs)
            curves.add(runs, chunk.curves)
            if has_cuts:
                runs = runs.assign(cut_share=runs["cuts"] / runs["cut_bound"])
            summarizer.add(runs)
        if not curves.settings:
            raise FailedPrecondition("no run has finished, so there is nothing to report")
        return Outcome(
            source, with_swept(layout, summarizer.finish()), curves.settings, curves.finish()
        )


class _CurveKeeper:
    def __init__(self, layout: jobs_pb2.Layout, steps: int) -> None:
        self.settings: list[Setting] = []
        self._controllers = layout.controllers[:MAX_CONTROLLERS]
        self._comparators = list(layout.comparators)
        self._steps = steps
        self._kept: dict[tuple[Setting, str], list[jobs_pb2.Curve]] = defaultdict(list)

    def add(self, runs: pd.DataFrame, curves: Sequence[jobs_pb2.Curve]) -> None:
        if len(self.settings) < MAX_SETTINGS:
            seen = runs[SETTING].drop_duplicates().itertuples(index=False, name=None)
            self.settings = list(dict.fromkeys([*self.settings, *seen]))[:MAX_SETTINGS]
        if not curves:
            return
        rows = runs.set_index("run").loc[[c.run for c in curves], [*SETTING, "controller", "steps"]]
        for curve, row in zip(curves, rows.itertuples(index=False, name=None), strict=True):
            setting, (controller, steps) = row[:3], row[3:]
            if (
                setting in self.settings
                and controller in self._controllers
                and steps == self._steps
            ):
                kept = self._kept[setting, controller]
                if len(kept) < MAX_CURVES:
                    # A copy, since a part of a message keeps the whole chunk alive.
                    kept.append(jobs_pb2.Curve.FromString(curve.SerializeToString()))

    def finish(self) -> dict[tuple[Setting, str], Curves]:
        return {key: _stack(kept, self._comparators) for key, kept in self._kept.items()}


def _stack(curves: list[jobs_pb2.Curve], comparators: list[str]) -> Curves:
    steps = np.array(curves[0].steps, dtype=np.int64)
    cost = np.array([curve.cost for curve in curves])
    others = np.array([curve.comparator_costs for curve in curves])
    regrets = {}
    for i, name in enumerate(comparators):
        other = others[:, i * len(steps) : (i + 1) * len(steps)]
        if not np.isnan(other).all():
            regret = cost - np.where(np.isinf(cost), 0, other)
            regrets[name] = np.where(np.abs(regret) < _ROUNDING * cost, 0, regret)
    return Curves(steps, cost, regrets)
