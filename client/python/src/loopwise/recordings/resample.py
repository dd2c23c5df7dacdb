"""One channel's samples, put in order and then onto steps.

A reading is interpolated between its neighbours, but never across a silence. An input holds its
value until the next, and a step gets its mean over that step. NaN marks a gap.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.recordings.clock import HOUR, may_be_a_change_of_clocks
from loopwise.values import Array

# Samples are even if each interval is within this share of a period from a whole number of periods,
JITTER = 0.3
# and if all but this share of the intervals, or all but two, are one period.
_DROPOUTS = 0.1
# A logger whose period is within this share of dt runs at the loop's own rate.
_RATE_TOLERANCE = 0.02
# A channel that is written on change is silent after this many of its usual intervals.
_SILENT_INTERVALS = 10
# So many times in a row, each with several values, mean that the times cannot order the rows.
_CROWDED_TIMES = 5

Refusal = Callable[[int, str], InvalidArgument]  # from a sample's position, and the cause


@dataclass(frozen=True)
class Spacing:
    """period: The usual seconds between samples. `uneven` is the first sample that breaks it."""

    period: float
    uneven: int | None
    complete: bool  # no sample is left out

    @classmethod
    def of(cls, times: Array) -> Spacing:
        intervals = np.diff(times)
        if not intervals.size:
            return cls(0.0, None, True)
        median = float(
            np.quantile(intervals[:: len(intervals) // 100_000 + 1], 0.5, method="lower")
        )
        near = (intervals >= (1 - JITTER) * median) & (intervals <= (1 + JITTER) * median)
        period = float(f"{np.mean(intervals, where=near):.6g}")
        others = np.flatnonzero(~near)
        periods = intervals[others] / period
        odd = others[np.abs(periods - np.maximum(np.round(periods), 1)) > JITTER]
        # A logger that starts again after a long silence need not keep its phase.
        odd = odd[intervals[odd] < _SILENT_INTERVALS * period]
        if not odd.size and len(others) > max(2, _DROPOUTS * len(intervals)):
            odd = others
        return cls(period, int(odd[0]) + 1 if odd.size else None, not others.size)

    def has_period(self, dt: float) -> bool:
        return self.uneven is None and abs(self.period - dt) <= _RATE_TOLERANCE * dt


def in_order(times: Array, values: Array, local: bool, refuse: Refusal) -> tuple[Array, Array]:
    """Oldest first, with one sample at each time. `local` times are a wall clock's."""
    intervals = np.diff(times)
    last = len(times) - 1
    if np.count_nonzero(intervals < 0) > np.count_nonzero(intervals > 0):
        del intervals
        return in_order(times[::-1], values[::-1], local, lambda i, why: refuse(last - i, why))
    if local:
        _refuse_a_change_of_clocks(times, values, intervals, refuse)
    if (intervals > 0).all():
        return times, values
    order = np.argsort(times, kind="stable")
    times, values = times[order], values[order]
    repeats = np.diff(times) == 0
    differs = repeats & (values[1:] != values[:-1]) & ~np.isnan(values[1:] + values[:-1])
    ranks = np.unique(np.cumsum(~repeats)[differs])
    crowded = np.flatnonzero(
        ranks[_CROWDED_TIMES - 1 :] - ranks[: 1 - _CROWDED_TIMES] < _CROWDED_TIMES
    )
    if crowded.size:
        sample = np.flatnonzero(differs & (np.cumsum(~repeats) == ranks[crowded[0]]))[0] + 1
        raise refuse(
            order[sample],
            "from here, times come twice with different values; they are rounded, or the clock "
            "was set back",
        )
    kept = np.append(~repeats, True)
    # A step test may log the plant at rest, and then the step, both at its first instant.
    if repeats[:1].any() and kept.sum() > 1:
        times[0] -= np.median(np.diff(times[kept]))
        kept[0] = True
    return times[kept], values[kept]


def _refuse_a_change_of_clocks(
    times: Array, values: Array, intervals: Array, refuse: Refusal
) -> None:
    usual = np.median(intervals[:: len(intervals) // 1000 + 1]) if intervals.size else 0
    forward = (intervals >= HOUR + usual / 2) & (intervals <= HOUR + _SILENT_INTERVALS * usual)
    back = (intervals < 0) & (intervals >= -HOUR)
    twice = (intervals == 0) & (values[1:] != values[:-1]) & (usual >= HOUR)
    jumps = np.flatnonzero(forward | back | twice)
    for jump in jumps[may_be_a_change_of_clocks(times[jumps] + (usual >= HOUR) * HOUR)][:1]:
        raise refuse(
            jump + 1,
            "the time jumps here as it does when summer time begins or ends; give the log's time "
            "zone (--timezone, log_timezone, or timezone beside a spec's file), which is UTC if "
            "the clocks never change",
        )


def onto_steps(
    times: Array, values: Array, spacing: Spacing, steps: Array, dt: float, *, held: bool
) -> Array:
    """The channel at each of the times `steps`, which are `dt` apart."""
    if spacing.has_period(dt):
        return _by_row(times, values, steps, spacing, held)
    if held:
        return _mean_of_held(times, values, steps, dt)
    patience = _SILENT_INTERVALS if spacing.uneven is not None else 1 + 2 * JITTER
    silence = max(patience * spacing.period, (1 + 2 * JITTER) * dt)
    result = np.interp(steps, times, values, np.nan, np.nan)
    after = np.searchsorted(times, steps).clip(0, len(times) - 1)
    before = (after - 1).clip(0)
    silent = times[after] - times[before] > silence
    # Beside a silence or a gap, a sample stands for the step that it is nearest to.
    nearest = np.where(times[after] - steps <= steps - times[before], after, before)
    alone = np.where(np.abs(times[nearest] - steps) <= JITTER * dt, values[nearest], np.nan)
    return np.where(silent | np.isnan(result), alone, result)


def _by_row(times: Array, values: Array, steps: Array, spacing: Spacing, held: bool) -> Array:
    """Each sample is a step, whatever the jitter in its time."""
    first = round((times[0] - steps[0]) / spacing.period)
    if spacing.complete and first == 0 and len(values) == len(steps):
        return values
    slots = np.round(np.diff(times, prepend=times[0]) / spacing.period).astype(np.int64)
    np.cumsum(slots, out=slots)
    slots += first
    if held:
        latest = np.searchsorted(slots, np.arange(len(steps)), side="right") - 1
        return np.where(latest >= 0, values[latest], np.nan)
    result = np.full(max(len(steps), slots[-1] + 1), np.nan)
    result[slots] = values
    return result[: len(steps)]


def _mean_of_held(times: Array, values: Array, steps: Array, dt: float) -> Array:
    edges = np.append(steps, steps[-1] + dt)
    knots = np.append(times, max(edges[-1], times[-1]) + dt)

    def mean(signal: NDArray[Any]) -> Array:
        integral = np.diff(knots, prepend=knots[0])
        integral[1:] *= signal
        np.cumsum(integral, out=integral)
        return np.asarray(np.diff(np.interp(edges, knots, integral)) / np.diff(edges))

    # Where it does not change within a step, the value itself has no rounding error.
    slack = 1e-6 * dt + 4 * np.spacing(abs(knots[-1]))
    first = np.searchsorted(times, steps + slack) - 1
    constant = first == np.searchsorted(times, edges[1:] - slack) - 1
    means = np.where(mean(np.isnan(values)) > 1e-6, np.nan, mean(np.nan_to_num(values)))
    return np.where(first < 0, np.nan, np.where(constant, values[first], means))
