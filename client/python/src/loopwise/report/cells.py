"""Tables of a summary. A row of the summary is a dict from its columns' names."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from loopwise.jobs.runs import SCENARIO
from loopwise.jobs.summary import regret_slopes
from loopwise.report.document import Cell, Table, amount

MAX_ROWS = 2000

Row = Mapping[Any, Any]

INTERVALS = "Medians over seeds, with 95% intervals (the whole range, below six seeds)."
COMPARATORS = {
    "clairvoyant": "the clairvoyant optimum",
    "linear": "the best linear controller in hindsight",
    "policy": "the best fixed policy in hindsight",
    "lqr": "the true plant's LQR",
}


def median_cell(row: Row, column: str) -> Cell:
    median, low, high = (amount(row[f"{column}_{s}"]) for s in ("median", "low", "high"))
    return Cell(median, interval="" if low == high else f"{low} to {high}")


def cost_cell(row: Row, *, best: bool) -> Cell:
    """The mean cost, with a count of the runs that did not end well."""
    lost = [f"{row[how]} of {row['runs']} {how}" for how in ("diverged", "failed") if row[how]]
    return replace(median_cell(row, "mean_cost"), warning=", ".join(lost), best=best)


def with_best(summary: pd.DataFrame) -> pd.DataFrame:
    """Adds `best`: whether a row has its scenario's lowest median cost."""
    costs = summary["mean_cost_median"]
    lowest = summary.groupby(SCENARIO, sort=False)["mean_cost_median"].transform("min")
    return summary.assign(best=(costs == lowest) & (costs < math.inf))


def regret_names(summary: pd.DataFrame) -> dict[str, str]:
    """The summary's regret columns over whole runs, and what each is measured against."""
    columns = {"regret" if c == "clairvoyant" else f"regret_{c}": c for c in COMPARATORS}
    return {column: c for column, c in columns.items() if f"{column}_median" in summary}


def results_table(summary: pd.DataFrame) -> Table:
    keys = _telling_keys(summary)
    columns = {"total_cost": "total cost"}
    columns |= {c: f"regret ({name})" for c, name in regret_names(summary).items()}
    columns |= {"rms_error": "RMS error"}
    for name, heading in (
        ("max_violation", "furthest outside band"),
        ("mean_price", "price per step"),
    ):
        if f"{name}_median" in summary:
            columns[name] = heading
    if "terminations_median" in summary:
        columns["terminations"] = "terminations"
    rows = [
        [
            *_labels(row, keys),
            Cell(f"{row['runs']:,}"),
            cost_cell(row, best=row["best"]),
            Cell(amount(row["mean_cost_max"])),
            *(median_cell(row, column) for column in columns),
        ]
        for row in with_best(summary).head(MAX_ROWS).to_dict("records")
    ]
    caption = (
        f"{INTERVALS} Mean cost and RMS error leave out the warm-up. A run that diverged or failed "
        "counts as infinite. The worst seed is the one with the highest mean cost. "
        "The lowest mean cost of each scenario is bold."
    )
    header = [*keys, "runs", "mean cost", "worst seed", *columns.values()]
    return Table("Costs", caption + _cut(summary), header, rows, len(keys), headline=True)


def slopes_table(summary: pd.DataFrame) -> Table | None:
    slopes = regret_slopes(summary)
    columns = {}
    for column, name in regret_names(summary).items():
        columns[column] = name
        if summary["warmup"].any():
            columns[f"{column}_after_warmup"] = f"{name}, after warm-up"
    if slopes.empty or not columns:
        return None
    keys = _telling_keys(slopes)
    rows = [
        [*_labels(row, keys), *(Cell(_slope(row[column])) for column in columns)]
        for row in slopes.head(MAX_ROWS).to_dict("records")
    ]
    caption = (
        "The least-squares slope of log(median regret) against log(length), for each comparator. "
        "Linear growth is 1, and none is 0. A dash means that a median was not positive and finite."
    )
    header = [*keys, *columns.values()]
    return Table("Regret slopes", caption + _cut(slopes), header, rows, len(keys), headline=True)


def cuts_table(summary: pd.DataFrame) -> Table | None:
    if "cut_share_max" not in summary:
        return None
    cutting = summary[summary["cut_share_max"].notna()]
    cutting = cutting[cutting["steps"] == cutting["steps"].max()]
    keys = _telling_keys(cutting)
    rows = [
        [
            *_labels(row, keys),
            Cell(
                f"{row['cuts_median']:,.0f}", f"{row['cuts_low']:,.0f} to {row['cuts_high']:,.0f}"
            ),
            Cell(f"{row['cuts_max']:,.0f}"),
            Cell(f"{row['cut_bound_median']:,.0f}"),
            Cell(f"{row['cut_share_max']:.1%}"),
            median_cell(row, "peak_state"),
            cost_cell(row, best=False),
        ]
        for row in cutting.head(MAX_ROWS).to_dict("records")
    ]
    caption = (
        f"{INTERVALS} The bound is 2(mn)² ln(R/r), and differs from plant to plant. The worst "
        "share is the largest ratio of a run's cuts to its own bound."
    )
    header = [*keys, "cuts", "most cuts", "bound", "worst share", "peak state", "mean cost"]
    return Table("Cuts against their bound", caption + _cut(cutting), header, rows, len(keys))


def messages_table(summary: pd.DataFrame) -> Table | None:
    troubled = summary[summary["message"] != ""]
    if troubled.empty:
        return None
    keys = [*_telling_keys(summary), "message"]
    rows = [_labels(row, keys) for row in troubled.head(MAX_ROWS).to_dict("records")]
    caption = "The first message of each group of runs. runs.csv has them all." + _cut(troubled)
    failed = bool(troubled["failed"].any())
    return Table("What controllers reported", caption, keys, rows, len(keys), headline=failed)


def _telling_keys(rows: pd.DataFrame) -> list[str]:
    return [*(key for key in SCENARIO if key in rows and rows[key].nunique() > 1), "controller"]


def _labels(row: Row, keys: list[str]) -> list[Cell]:
    return [Cell(f"{row[key]:,}" if key == "steps" else row[key]) for key in keys]


def _slope(value: float) -> str:
    return "–" if math.isnan(value) else f"{round(value, 2) + 0:.2f}"


def _cut(rows: pd.DataFrame) -> str:
    return f" These are the first {MAX_ROWS:,} of {len(rows):,} rows." * (len(rows) > MAX_ROWS)
