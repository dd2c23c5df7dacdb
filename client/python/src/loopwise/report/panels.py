"""What each kind of panel shows of an outcome."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from loopwise.jobs.outcome import MAX_CONTROLLERS, SETTING, Outcome, Setting
from loopwise.jobs.summary import median_interval
from loopwise.jobs.trajectory import TAIL, Trajectory
from loopwise.report.plots import Panel, Scale, Series

Tails = dict[Setting, dict[str, Trajectory]]


def controllers(outcome: Outcome) -> list[str]:
    """The controllers that figures show, in the order of their colours."""
    return list(outcome.source.layout.controllers[:MAX_CONTROLLERS])


def drawn_rows(outcome: Outcome) -> pd.DataFrame:
    """The rows of the summary that figures show."""
    summary = outcome.summary
    in_setting = pd.MultiIndex.from_frame(summary[SETTING]).isin(outcome.settings)
    return summary[in_setting & summary["controller"].isin(controllers(outcome))]


def setting_name(outcome: Outcome, setting: Setting) -> str:
    """The labels that tell a setting from the spec's others."""
    layout = outcome.source.layout
    choices = (layout.plants, layout.disturbances, layout.references)
    varying = [label for label, all_ in zip(setting, choices, strict=True) if len(all_) > 1]
    return " · ".join(varying or setting[:2])


def fetch_tails(outcome: Outcome, names: Sequence[str]) -> Tails:
    """The last steps of these controllers' first seed, at the spec's shortest length."""
    rows = drawn_rows(outcome)
    steps = min(outcome.source.spec.steps)
    rows = rows[(rows["steps"] == steps) & rows["controller"].isin(names) & (rows["failed"] == 0)]
    found = outcome.source.trajectories([(run, max(0, steps - TAIL)) for run in rows["first_run"]])
    tails: Tails = {setting: {} for setting in outcome.settings}
    keys = rows[[*SETTING, "controller"]].itertuples(index=False, name=None)
    for key, tail in zip(keys, found, strict=True):
        tails[key[:3]][key[3]] = tail
    return tails


def error_panel(title: str, tails: dict[str, Trajectory], output: int | None) -> Panel:
    """The error of one output, or the norm of all of them."""
    series = [
        Series(
            name,
            tail.step,
            np.linalg.norm(tail.error, axis=1) if output is None else tail.error[:, output],
        )
        for name, tail in tails.items()
    ]
    if output is None:
        return Panel(title, series, "step", "‖y − r‖")
    return Panel(title, series, "step", "y − r", scale="linear")


def average_panel(title: str, outcome: Outcome, setting: Setting) -> Panel:
    """The mean cost from the end of the warm-up to each step."""
    summary = outcome.summary
    warmup = summary["warmup"].iat[int(summary["steps"].argmax())]
    series = []
    for name in controllers(outcome):
        if curves := outcome.curves.get((setting, name)):
            # An average of the first few steps says little, and would set the scale.
            after = curves.steps - warmup > min(9, (curves.steps[-1] - warmup) // 10)
            before = curves.cost[:, curves.steps == warmup].sum(axis=1, keepdims=True)
            steps = curves.steps[after] - warmup
            spent = curves.cost[:, after] - np.where(np.isinf(before), 0, before)
            series.append(_over_seeds(name, steps, spent / steps))
    xlabel = "steps after the warm-up" if warmup else "steps"
    return Panel(title, series, xlabel, "average cost", log_at=True)


def regret_panel(title: str, outcome: Outcome, setting: Setting, comparator: str) -> Panel:
    series = [
        _over_seeds(name, curves.steps, curves.regrets[comparator])
        for name in controllers(outcome)
        if (curves := outcome.curves.get((setting, name))) and comparator in curves.regrets
    ]
    beaten = any(np.asarray(each.values)[-1] < 0 for each in series)  # a log axis would hide that
    scale: Scale = "linear" if beaten or _alike(series) else "log"
    return Panel(title, series, "steps", "regret", scale=scale)


def sweep_panel(title: str, rows: pd.DataFrame, column: str, ylabel: str) -> Panel:
    """A column of one setting against the length of the run."""
    series = [
        from_summary(str(name), sweep["steps"].to_numpy(), sweep, column)
        for name, sweep in rows.sort_values("steps").groupby("controller", sort=False)
    ]
    return Panel(title, series, "length of the run", ylabel, log_at=True, scale="log")


def dot_panel(title: str, outcome: Outcome, column: str, scale: Scale = "either") -> Panel:
    """A column's medians and intervals, a row per setting, at the longest length."""
    rows = drawn_rows(outcome)
    rows = rows[(rows["steps"] == rows["steps"].max()) & rows[f"{column}_median"].notna()]
    series = [
        from_summary(str(name), _places(outcome, group), group, column)
        for name, group in rows.groupby("controller", sort=False)
    ]
    return Panel(
        title, series, scale=scale, rows=[setting_name(outcome, s) for s in outcome.settings]
    )


def in_setting(rows: pd.DataFrame, setting: Setting) -> pd.DataFrame:
    return rows[(rows[SETTING] == list(setting)).all(axis=1)]


def _alike(series: Sequence[Series]) -> bool:
    """Whether the curves end near enough to one another to share a linear axis."""
    ends = [end for each in series if 0 < (end := np.asarray(each.values)[-1]) < np.inf]
    return not ends or max(ends) < 100 * min(ends)


def _places(outcome: Outcome, rows: pd.DataFrame) -> NDArray[np.intp]:
    settings = rows[SETTING].itertuples(index=False, name=None)
    return np.array([outcome.settings.index(setting) for setting in settings])


def from_summary(name: str, at: NDArray[np.intp], rows: pd.DataFrame, column: str) -> Series:
    return Series(name, at, *(rows[f"{column}_{s}"].to_numpy() for s in ("median", "low", "high")))


def _over_seeds(name: str, steps: NDArray[np.int64], values: NDArray[np.float64]) -> Series:
    return Series(name, steps, *median_interval(np.sort(values, axis=0)))
