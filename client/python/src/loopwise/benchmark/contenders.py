"""A spec's runs with those of the user's own controllers after them, as the source of a report."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from loopwise.benchmark.contender import Make, drive
from loopwise.benchmark.watchdog import Watchdog
from loopwise.errors import InvalidArgument, LimitExceeded
from loopwise.jobs.job import check
from loopwise.jobs.progress import progress_bar
from loopwise.jobs.simulation import Simulation
from loopwise.jobs.spec import count_seeds, load_spec
from loopwise.jobs.trajectory import TAIL, Trajectory
from loopwise.rpc import Rpc
from loopwise.v1 import jobs_pb2
from loopwise.v1.spec_pb2 import Plant, Spec

if TYPE_CHECKING:
    from loopwise.jobs.outcome import Source

_RUNS_AT_ONCE = 256  # enough to make a message's own cost small


def check_contenders(contenders: Mapping[str, Make], specs: Sequence[Spec]) -> None:
    if not isinstance(contenders, Mapping):
        raise InvalidArgument("contenders: expected a dict from names to functions")
    taken = {
        each.name or each.controller.WhichOneof("kind") or "auto"
        for spec in specs
        for each in spec.controllers
    }
    for name, make in contenders.items():
        if not (isinstance(name, str) and name and name.isprintable()):
            raise InvalidArgument(f"contenders: {name!r:.80} is not a name")
        if name in taken:
            raise InvalidArgument(f'contenders: "{name}" is taken by a controller of the spec')
        if not callable(make):
            raise InvalidArgument(f"contenders: {name} must be a function that makes a controller")


class ContenderSource:
    """`own` has the runs of the spec's controllers, if it has any. They keep their numbers."""

    def __init__(
        self,
        rpc: Rpc,
        spec: Spec,
        own: Source | None,
        contenders: Mapping[str, Make],
        timeout: float,
    ) -> None:
        self._rpc, self._own, self._contenders, self._timeout = rpc, own, contenders, timeout
        self._scenarios = load_spec(spec)
        self._scenarios.ClearField("controllers")
        self._scenarios.controllers.add().controller.hold.SetInParent()
        checked = check(rpc, self._scenarios)
        self._columns = list(checked.layout.columns)
        self._runs_each = checked.layout.runs

        self.spec = load_spec(spec)
        self.build = own.build if own else checked.build
        self.layout = jobs_pb2.Layout()
        self.layout.CopyFrom(own.layout if own else checked.layout)
        if own is None:
            self.layout.ClearField("controllers")
            self.layout.runs = 0
        self._first_run = self.layout.runs
        self.layout.runs += len(contenders) * self._runs_each
        self.layout.controllers.extend(contenders)
        for name in contenders:
            self.spec.controllers.add(name=name)
        self._tails: dict[int, Trajectory] = {}

    def chunks(self, *, quiet: bool) -> Iterator[jobs_pb2.ResultsResponse]:
        if self._own:
            yield from self._own.chunks(quiet=quiet)
        scenarios = range(self._runs_each // count_seeds(self.spec))
        with progress_bar(self.layout.runs - self._first_run, quiet=quiet) as show:
            finished = 0
            for name, scenario in itertools.product(self._contenders, scenarios):
                show(finished, name)
                for chunk in self._run(name, scenario):
                    finished += len(chunk.runs)
                    show(finished, name)
                    yield chunk

    def trajectories(self, windows: Sequence[tuple[int, int]]) -> list[Trajectory]:
        """A contender's run cannot be run again, so its last steps were kept as it went."""
        built_in = [window for window in windows if window[0] < self._first_run]
        replayed = iter(self._own.trajectories(built_in) if self._own else [])
        return [
            self._tails[run] if run >= self._first_run else next(replayed) for run, _ in windows
        ]

    def _run(self, name: str, scenario: int) -> Iterator[jobs_pb2.ResultsResponse]:
        seeds = count_seeds(self.spec)
        offset = self._first_run + list(self._contenders).index(name) * self._runs_each
        start = 0
        with contextlib.closing(Watchdog(self._timeout)) as watchdog:
            while start < seeds:
                with self._open(scenario, range(start, min(start + _RUNS_AT_ONCE, seeds))) as runs:
                    tail = _run_keeping_tail(runs, drive(runs, self._contenders[name], watchdog))
                    if start == 0:
                        self._tails[offset + scenario * seeds] = tail
                    yield from (self._relabel(chunk, name, offset) for chunk in runs.chunks())
                    start += len(runs.seeds)

    def _open(self, scenario: int, share: range) -> Simulation:
        """As many of these seeds as the server has memory for."""
        try:
            return Simulation(
                self._rpc, self._scenarios, scenario=scenario, share=share, reveal=True
            )
        except LimitExceeded:
            if len(share) == 1:
                raise
            return self._open(scenario, share[: len(share) // 2])

    def _relabel(
        self, chunk: jobs_pb2.ResultsResponse, name: str, offset: int
    ) -> jobs_pb2.ResultsResponse:
        count, columns = len(chunk.runs), list(self.layout.columns)
        chunk.runs[:] = [run + offset for run in chunk.runs]
        chunk.controllers[:] = [list(self.layout.controllers).index(name)] * count
        for curve in chunk.curves:
            curve.run += offset
        messages = {run + offset: message for run, message in chunk.messages.items()}
        chunk.messages.clear()
        chunk.messages.update(messages)
        values = np.full((count, len(columns)), np.nan)
        values[:, [columns.index(c) for c in self._columns]] = np.reshape(chunk.values, (count, -1))
        chunk.values[:] = values.ravel().tolist()
        return chunk


def _run_keeping_tail(runs: Simulation, steps: Iterator[None]) -> Trajectory:
    """Takes the steps, and returns the last ones of the first run."""
    first = max(0, runs.setup.steps - TAIL)
    shown = ("x", "y", "r", "d", "y_low", "y_high", "price", "w", "noise", "new_episode")
    before = {name: getattr(runs, name)[:1] for name in shown}
    kept = {name: [getattr(runs, name)[:0]] for name in (*shown, "u", "cost")}
    runs.reveal = first <= 1
    for _ in steps:
        if runs.steps_taken > first and not runs.lost[0]:
            for name, row in (before | {"u": runs.u[:1], "cost": runs.cost[:1]}).items():
                kept[name].append(row.copy())
        if runs.steps_taken >= first:
            before = {name: getattr(runs, name)[:1] for name in shown}
        runs.reveal = runs.steps_taken + 1 >= first
    columns = {name: np.concatenate(rows) for name, rows in kept.items()}
    return Trajectory(
        step=first + np.arange(len(columns["cost"])),
        config=runs.setup.config,
        plant=Plant(name=runs.setup.plant),
        cost_changes=[],
        **columns,
    )
