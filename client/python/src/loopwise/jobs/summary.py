"""Statistics over seeds, of tables of runs that need not fit in memory.

A diverged or failed run has infinite costs, and takes part in every statistic as such. The interval
around a median is the distribution-free one: with n runs, it spans the order statistics k and
n + 1 − k, for the largest k with P(Binomial(n, ½) < k) ≤ 0.025. Below six runs it is their range,
and covers less than 95%.
"""

from __future__ import annotations

import functools
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loopwise.jobs.runs import GROUP, SCENARIO

STATISTICS = ("median", "low", "high", "mean", "min", "max")


@dataclass
class _Group:
    """The runs of one controller in one scenario."""

    warmup: int
    first_run: int
    runs: int = 0
    diverged: int = 0
    failed: int = 0
    message: str = ""
    # Each chunk's offset in the spill, where its values lie column by column, and its runs.
    pieces: list[tuple[int, int]] = field(default_factory=list)


class Summarizer:
    """Writes values to `spill` as they come, and later holds one column of one group at a time."""

    def __init__(self, columns: Sequence[str], spill: io.BufferedRandom) -> None:
        self._columns = list(columns)
        self._spill = spill
        self._groups: dict[Any, _Group] = {}
        self._applies = np.zeros(len(columns), dtype=bool)

    def add(self, runs: pd.DataFrame) -> None:
        values = runs[self._columns].to_numpy(np.float64)
        self._applies |= ~np.isnan(values).all(axis=0)
        numbers, warmups, statuses, messages = (
            runs[name].to_numpy() for name in ("run", "warmup", "status", "message")
        )
        found = runs.groupby(GROUP, sort=False).indices
        for key, rows in sorted(found.items(), key=lambda item: item[1][0]):
            group = self._groups.setdefault(key, _Group(warmups[rows[0]], numbers[rows[0]]))
            group.runs += len(rows)
            group.diverged += int(np.sum(statuses[rows] == "diverged"))
            group.failed += int(np.sum(statuses[rows] == "failed"))
            group.message = group.message or next(filter(None, messages[rows]), "")
            group.pieces.append((self._spill.tell(), len(rows)))
            self._spill.write(values[rows].T.tobytes())

    def finish(self) -> pd.DataFrame:
        """A row per scenario and controller, with COLUMN_STATISTIC for each column that applies."""
        wanted = np.flatnonzero(self._applies)
        statistics = np.empty((len(self._groups), len(wanted), len(STATISTICS)))
        for row, group in zip(statistics, self._groups.values(), strict=True):
            row[:] = [_describe(self._read(group, int(column))) for column in wanted]
        names = [f"{self._columns[i]}_{statistic}" for i in wanted for statistic in STATISTICS]
        keys = pd.DataFrame(list(self._groups), columns=GROUP)
        counts = pd.DataFrame(map(vars, self._groups.values())).drop(columns="pieces")
        rows = keys.join([counts, pd.DataFrame(statistics.reshape(len(keys), -1), columns=names)])
        # The user's own controllers come last, and belong with the others of their scenario.
        order = np.argsort(rows.groupby(SCENARIO, sort=False).ngroup(), kind="stable")
        return rows.take(order).reset_index(drop=True)

    def _read(self, group: _Group, column: int) -> NDArray[np.float64]:
        values = np.empty(group.runs)
        start = 0
        for offset, count in group.pieces:
            self._spill.seek(offset + column * count * values.itemsize)
            self._spill.readinto(values[start : start + count].data)
            start += count
        return values


def median_interval(ordered: NDArray[np.float64]) -> tuple[Any, Any, Any]:
    """The median and its interval's ends, of values sorted along the first axis."""
    n = len(ordered)
    k = _interval_rank(n)
    return ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2, ordered[k - 1], ordered[n - k]


def regret_slopes(summary: pd.DataFrame) -> pd.DataFrame:
    """For a sweep over lengths: the least-squares slope of log(median regret) against log(steps).

    There is a column per regret. A slope is NaN unless every median is positive and finite.
    """
    if summary["steps"].nunique() == 1:
        return pd.DataFrame()
    keys = [key for key in GROUP if key != "steps"]
    medians = [c for c in summary.columns if "regret" in c and c.endswith("_median")]
    rows = [
        dict(zip(keys, key, strict=True))
        | {c.removesuffix("_median"): _slope(sweep["steps"], sweep[c]) for c in medians}
        for key, sweep in summary.groupby(keys, sort=False)
        if len(sweep) > 1
    ]
    return pd.DataFrame(rows)


def _describe(values: NDArray[np.float64]) -> tuple[float, ...]:
    """The STATISTICS of the values that apply. It sorts them."""
    values.sort()
    values = values[: np.searchsorted(values, np.nan)]
    if not len(values):
        return (np.nan,) * len(STATISTICS)
    return (*median_interval(values), values.sum() / len(values), values[0], values[-1])


@functools.cache
def _interval_rank(n: int) -> int:
    # The mass more than 20 standard deviations below the mean is negligible.
    k = max(0, n // 2 - 10 * math.isqrt(n))
    scale = math.lgamma(n + 1) - n * math.log(2)
    below = 0.0
    while (below := below + math.exp(scale - math.lgamma(k + 1) - math.lgamma(n - k + 1))) <= 0.025:
        k += 1
    return max(k, 1)


def _slope(steps: pd.Series[int], regrets: pd.Series[float]) -> float:
    if not (np.isfinite(regrets) & (regrets > 0)).all():
        return np.nan
    return float(np.polyfit(np.log(steps), np.log(regrets), 1)[0])
