"""The report on any spec."""

from __future__ import annotations

from loopwise.jobs.outcome import MAX_CONTROLLERS, SETTING, Outcome
from loopwise.report import cells, panels, sweeps
from loopwise.report.document import Figure, Section
from loopwise.report.plots import draw


def sections(outcome: Outcome) -> list[Section]:
    summary = outcome.summary
    tables = [
        cells.results_table(summary),
        cells.cuts_table(summary),
        cells.messages_table(summary),
    ]
    costs = draw(
        [panels.dot_panel(f"runs of {summary['steps'].max():,} steps", outcome, "mean_cost")],
        panels.controllers(outcome),
        columns=1,
    )
    overview = Figure(
        "Mean cost after the warm-up", f"{cells.INTERVALS} Infinite values are not drawn.", costs
    )
    found = [
        Section("Results", [*_omissions(outcome), overview, *filter(None, tables)]),
        sweeps.section(outcome),
        _sweep(outcome),
        _over_time(outcome),
        identification(outcome),
    ]
    return [section for section in found if section.blocks]


def identification(outcome: Outcome) -> Section:
    if "a_error_norm_median" not in outcome.summary:
        return Section("Identification")
    dots = [
        panels.dot_panel("‖Â − A‖", outcome, "a_error_norm", "linear"),
        panels.dot_panel("‖B̂ − B‖", outcome, "b_error_norm", "linear"),
    ]
    caption = f"The spectral norm of each identified model's error. {cells.INTERVALS}"
    svg = draw(dots, panels.controllers(outcome), columns=2)
    return Section("Identification", [Figure("Identification errors", caption, svg)])


def _omissions(outcome: Outcome) -> list[str]:
    settings = len(outcome.summary[SETTING].drop_duplicates())
    drawn = len(outcome.settings)
    notes = []
    if settings > drawn:
        notes.append(
            f"Figures show the first {drawn} of {settings:,} combinations of plant, disturbance "
            "and reference. summary.csv has them all."
        )
    if len(outcome.source.layout.controllers) > MAX_CONTROLLERS:
        notes.append(f"Figures show the first {MAX_CONTROLLERS} controllers.")
    if left_out := outcome.source.layout.plants_without_comparators:
        notes.append(
            "The comparators need one unbroken run of a linear plant, "
            "with no cost but the weights' and no rule but the "
            f"limits. They are left out, and so is regret, on these plants: {', '.join(left_out)}."
        )
    return notes


def _sweep(outcome: Outcome) -> Section:
    section = Section("Regret against the length of the run")
    table = cells.slopes_table(outcome.summary)
    if table is None:
        return section
    section.blocks.append(table)
    rows = panels.drawn_rows(outcome)
    parts = {"": "whole run"} | (
        {"_after_warmup": "after the warm-up"} if rows["warmup"].any() else {}
    )
    for column, name in cells.regret_names(outcome.summary).items():
        grid = [
            panels.sweep_panel(
                f"{panels.setting_name(outcome, setting)}: {part}",
                panels.in_setting(rows, setting),
                column + suffix,
                "regret",
            )
            for setting in outcome.settings
            for suffix, part in parts.items()
        ]
        caption = f"{cells.INTERVALS} Values that are not positive and finite are not drawn."
        svg = draw(grid, panels.controllers(outcome), columns=min(2, len(grid)))
        section.blocks.append(Figure(f"Regret against {cells.COMPARATORS[name]}", caption, svg))
    return section


def _over_time(outcome: Outcome) -> Section:
    names = panels.controllers(outcome)
    comparators = outcome.source.layout.comparators
    tails = panels.fetch_tails(outcome, names)
    seeds = max((len(curves.cost) for curves in outcome.curves.values()), default=0)
    method = "Tracking errors are those of the first seed's last steps."
    if seeds:
        method += f" Curves are medians over the first {seeds} seeds, with 95% bands."
        method += " A curve ends where half its runs have diverged."
    if seeds and comparators:
        against = "; ".join(f"{name} is {cells.COMPARATORS[name]}" for name in comparators)
        method += f" Regret counts from the first step. Of the comparators, {against}."
    if len(outcome.source.spec.steps) > 1:
        method += " Errors come from the shortest runs, and curves from the longest."
    section = Section("Over time", [method])
    for setting in outcome.settings:
        single = all(tail.y.shape[1] == 1 for tail in tails[setting].values())
        row = [
            panels.error_panel("Tracking error", tails[setting], 0 if single else None),
            panels.average_panel("Running average cost", outcome, setting),
            *(panels.regret_panel(f"Regret ({c})", outcome, setting, c) for c in comparators),
        ]
        if row := [panel for panel in row if panel.series]:
            svg = draw(row, names, columns=2 if len(row) == 4 else min(3, len(row)))
            section.blocks.append(Figure(panels.setting_name(outcome, setting), "", svg))
    return section
