"""Statistics over seeds, of tables of runs that need not fit in memory.

A diverged or failed run has infinite costs, and takes part in every statistic as such. The interval
around a median is the distribution-free one: with n runs, it spans the order statistics k and
n + 1 − k, for the largest k with P(Binomial(n, ½) < k) ≤ 0.025. Below six runs it is their range,
and covers less than 95%.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loopwise.jobs.runs import GROUP

STATISTICS = ("median", "low", "high", "mean", "min", "max")


class Summarizer:
    """Spills each column to `folder` as the runs come, and later reads them one at a time."""

    def __init__(self, columns: Sequence[str], folder: Path) -> None:
        self._files = {column: folder / str(i) for i, column in enumerate(columns)}
        self._members = folder / "groups"
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._groups: list[dict[str, Any]] = []

    def add(self, runs: pd.DataFrame) -> None:
        members = np.empty(len(runs), np.int32)
        statuses = runs["status"].to_numpy()
        messages = runs["message"].to_numpy()
        found = runs.groupby(GROUP, sort=False).indices
        for key, rows in sorted(found.items(), key=lambda item: item[1][0]):
            assert isinstance(key, tuple)
            if key not in self._numbers:
                self._numbers[key] = len(self._groups)
                self._groups.append(_new_group(key, runs, int(rows[0])))
            members[rows] = self._numbers[key]
            group = self._groups[self._numbers[key]]
            group["runs"] += len(rows)
            group["diverged"] += int(np.sum(statuses[rows] == "diverged"))
            group["failed"] += int(np.sum(statuses[rows] == "failed"))
            group["message"] = group["message"] or next(filter(None, messages[rows]), "")
        _append(self._members, members)
        for column, path in self._files.items():
            _append(path, runs[column].to_numpy(np.float64))

    def finish(self) -> pd.DataFrame:
        """A row per scenario and controller, with COLUMN_STATISTIC for each column that applies."""
        members = np.fromfile(self._members, np.int32)
        order = np.argsort(members, kind="stable")
        ends = np.cumsum(np.bincount(members))[:-1]
        columns: dict[str, NDArray[np.float64]] = {}
        for column, path in self._files.items():
            values = np.fromfile(path)
            if not np.isnan(values).all():
                described = np.array([_describe(v) for v in np.split(values[order], ends)])
                columns |= {f"{column}_{s}": described[:, i] for i, s in enumerate(STATISTICS)}
        return pd.DataFrame(self._groups).join(pd.DataFrame(columns))


def median_interval(ordered: NDArray[np.float64]) -> tuple[Any, Any, Any]:
    """The median and its interval's ends, of values sorted along the first axis."""
    n = len(ordered)
    k = _interval_rank(n)
    return ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2, ordered[k - 1], ordered[n - k]


def regret_slopes(summary: pd.DataFrame) -> pd.DataFrame:
    """For a sweep over lengths: the least-squares slope of log(median regret) against log(steps).

    There is a column per regret. A slope is NaN unless every median is positive and finite.
    """
    keys = [key for key in GROUP if key != "steps"]
    medians = [c for c in summary.columns if "regret" in c and c.endswith("_median")]
    rows = [
        dict(zip(keys, key, strict=True))
        | {c.removesuffix("_median"): _slope(sweep["steps"], sweep[c]) for c in medians}
        for key, sweep in summary.groupby(keys, sort=False)
        if len(sweep) > 1
    ]
    return pd.DataFrame(rows)


def _new_group(key: tuple[Any, ...], runs: pd.DataFrame, row: int) -> dict[str, Any]:
    first = {"warmup": runs["warmup"].iat[row], "first_run": runs["run"].iat[row]}
    counts = {"runs": 0, "diverged": 0, "failed": 0, "message": ""}
    return dict(zip(GROUP, key, strict=True)) | first | counts


def _append(path: Path, values: NDArray[Any]) -> None:
    with path.open("ab") as file:
        file.write(values.tobytes())


def _describe(values: NDArray[np.float64]) -> tuple[float, ...]:
    """The STATISTICS of the values that apply."""
    values = values[~np.isnan(values)]
    if not len(values):
        return (np.nan,) * len(STATISTICS)
    values.sort()
    return (*median_interval(values), values.sum() / len(values), values[0], values[-1])


@functools.cache
def _interval_rank(n: int) -> int:
    j = np.arange(1, n // 2 + 1)
    log_masses = np.concatenate([[0.0], np.cumsum(np.log((n - j + 1) / j))]) - n * np.log(2)
    return max(1, int(np.searchsorted(np.cumsum(np.exp(log_masses)), 0.025, side="right")))


def _slope(steps: pd.Series[int], regrets: pd.Series[float]) -> float:
    if not (np.isfinite(regrets) & (regrets > 0)).all():
        return np.nan
    return float(np.polyfit(np.log(steps), np.log(regrets), 1)[0])
