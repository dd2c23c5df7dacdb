"""A figure for each option of a spec's sweep."""

from __future__ import annotations

import numpy as np
import pandas as pd

from loopwise.jobs.outcome import MAX_CONTROLLERS, MAX_SETTINGS, SETTING, Outcome
from loopwise.jobs.sweep import variant_label
from loopwise.report import cells, panels
from loopwise.report.document import Figure, Section
from loopwise.report.plots import Panel, Series, draw
from loopwise.v1.jobs_pb2 import Layout

_KINDS = [*SETTING, "controller"]
_LOG_SPAN = 20  # values that differ by more than this factor get a logarithmic axis


def section(outcome: Outcome) -> Section:
    layout, summary = outcome.source.layout, outcome.summary
    longest = summary[summary["steps"] == summary["steps"].max()]
    options = dict.fromkeys(each.option for each in layout.swept)
    swept = [option for option in options if longest[option].notna().any()]
    return Section(
        "Sweeps", [_figure(_without(option, longest, layout), option) for option in swept]
    )


def _without(option: str, rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The rows, with one label for all the variants that differ only in `option`."""
    others: dict[tuple[str, str, str], dict[str, str]] = {}
    for each in layout.swept:
        settings = others.setdefault((each.kind, each.label, each.base), {})
        if each.option != option:
            settings[each.option.removeprefix(f"{each.base}.")] = each.value
    labels: dict[str, dict[str, str]] = {kind: {} for kind in _KINDS}
    for (kind, label, base), settings in others.items():
        labels.setdefault(kind, {})[label] = variant_label(base, settings)
    return rows.assign(**{kind: [labels[kind].get(x, x) for x in rows[kind]] for kind in _KINDS})


def _figure(rows: pd.DataFrame, option: str) -> Figure:
    telling = [kind for kind in SETTING if rows[kind].nunique() > 1] or SETTING[:1]
    settings = [each for _, each in rows.groupby(SETTING, sort=False) if each[option].notna().any()]
    names = list(dict.fromkeys(rows["controller"]))
    caption = f"{cells.INTERVALS} Infinite values are not drawn."
    if len(settings) > MAX_SETTINGS or len(names) > MAX_CONTROLLERS:
        caption += f" It shows at most {MAX_SETTINGS} panels and {MAX_CONTROLLERS} controllers."
    names = names[:MAX_CONTROLLERS]
    values = pd.Index(rows[option].dropna().unique())
    grid = [
        _panel(
            " · ".join(each[telling].iloc[0]), each[each["controller"].isin(names)], option, values
        )
        for each in settings[:MAX_SETTINGS]
    ]
    return Figure(
        f"Mean cost against {option}", caption, draw(grid, names, columns=min(2, len(grid)))
    )


def _panel(title: str, rows: pd.DataFrame, option: str, values: pd.Index[float]) -> Panel:
    """Lines over a number, or else dots. A controller without the option is level across it."""
    numeric = pd.api.types.is_numeric_dtype(values) and bool(np.isfinite(values).all())
    series: list[Series] = []
    for name, group in rows.groupby("controller", sort=False):
        if group[option].isna().all():
            group = group.iloc[[0] * len(values)].assign(**{option: values})
        group = group.sort_values(option)
        at = group[option].to_numpy() if numeric else values.get_indexer(pd.Index(group[option]))
        series.append(panels.from_summary(str(name), at, group, "mean_cost"))
    if not numeric:
        return Panel(title, series, "mean cost", rows=[str(value) for value in values])
    wide = 0 < _LOG_SPAN * values.min() < values.max()
    return Panel(title, series, option, "mean cost", log_at=wide)
