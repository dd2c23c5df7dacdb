"""The report on the two papers, with their published values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from loopwise.jobs.outcome import Outcome, Setting
from loopwise.report import cells, general, panels
from loopwise.report.document import Cell, Figure, Section, Table, amount
from loopwise.report.plots import Panel, Series, draw

TITLE = "Two papers on learning to control, reproduced"

DISTURBANCES = (
    *("constant", "amplitude_modulation", "sinusoidal"),
    *("gaussian", "random_walk", "uniform"),
)

# The tracking paper's Table 1, by our column and then by disturbance.
TABLE_1 = {
    "a_error_max": (0.14, 0.11, 0.16, 0.07, 0.22, 0.06),
    "a_error_norm": (0.27, 0.17, 0.27, 0.07, 0.28, 0.08),
    "b_error_max": (0.03, 0.06, 0.03, 0.03, 0.07, 0.02),
    "b_error_norm": (0.04, 0.08, 0.04, 0.03, 0.10, 0.03),
}

# Its Table 2, by our controller and then by disturbance.
_ALGORITHM_1 = dict(zip(DISTURBANCES, (8.04, 7.83, 15.21, 5.62, 17.75, 10.09), strict=True))
TABLE_2 = {
    "tracker": _ALGORITHM_1,
    "tracker_published": _ALGORITHM_1,
    "lqr": dict(zip(DISTURBANCES, (57.76, 17.58, 30.21, 5.25, 236.68, 21.99), strict=True)),
    "lqr_ce": dict(zip(DISTURBANCES, (40.07, 16.74, 27.71, 5.32, 236.11, 19.51), strict=True)),
    "hinf_ce": dict(zip(DISTURBANCES, (29.18, 12.72, 20.08, 5.29, 163.02, 16.09), strict=True)),
    "lqr_random_walk": {"random_walk": 15.48},
    "lqr_random_walk_ce": {"random_walk": 19.22},
}

# Figures 2 to 7 show the paper's controllers, and `auto`.
_IN_ERROR_FIGURES = (
    *("tracker", "auto", "lqr", "lqr_ce", "hinf_ce"),
    *("lqr_random_walk", "lqr_random_walk_ce"),
)

_TRACKING_SETUP = (
    "From “Online Reference Tracking for Linear Systems with Unknown Dynamics and Unknown "
    "Disturbances”, section 5. The plant is x′ = [1 1; 0 1]x + u + w, and a step costs "
    "20‖x − r‖² + ‖u‖². A run has 464 steps of warm-up, in which the paper's controllers identify "
    "the plant, and 10,000 more. Every controller meets the same disturbances.",
    "tracker_published is the paper's Algorithm 1 to the letter. tracker is the same policy with "
    "Loopwise's defaults, among them a step size that adapts. Both are given the true plant's LQR "
    "gain, as are the certainty-equivalent controllers, whose names end in _ce. lqr, hinf and "
    "lqr_random_walk know the plant. auto is not in the paper, and is given neither a model nor a "
    "gain.",
)

_DIFFERENCES = (
    "The paper reports one draw, and these are medians over seeds. That matters most for the "
    "random walk, whose cost varies widely between draws, and for all that depends on an "
    "identified model: Table 1 and the certainty-equivalent rows. lqr on the other five "
    "disturbances hardly depends on the draw, and so checks that the experiment is the paper's.",
    "The paper states neither Algorithm 1's stabilising gain nor its projection radii. Ours are "
    "the LQR gain and radii that follow the identified model, and these are the likely reason why "
    "tracker_published costs less than the paper's figure. Its constant step of 0.0001 is too "
    "large for the largest random walks, on which it can diverge.",
    "Under five disturbances the paper's certainty-equivalent LQR beats LQR on the true plant. An "
    "error in the model does that only if it happens to offset the disturbance, so those "
    "rows depend on the luck of the draw. Our seeds do not always reach them.",
    "The paper does not state its H∞ level, and its H∞ column did not reproduce. Ours is the "
    "smallest feasible level, plus 5%.",
    "Table 2 leaves out identification, which often costs more than all the later steps together. "
    "The next table counts it.",
)

_STAR = "* The published value lies outside the range of our seeds, by more than 2%."

_ELLIPSOID_SETUP = (
    "“Learning to Control on the Fly” has theorems but no experiment, so this one tests the "
    "theorems. Each seed draws a fully actuated plant with spectral radius 1.2, which starts at "
    "x = 1 with no stabilising gain. The noise is uniform in a ball, whose radius is 0.5 "
    "(fixed_bound) or 5/√T (shrinking_bound). ellipsoid_central cuts through the centre, as "
    "published; ellipsoid cuts as deep as the violation allows."
)


def sections(outcome: Outcome) -> list[Section]:
    return _tracking(outcome) if outcome.source.spec.name == "tracking" else _ellipsoid(outcome)


def _tracking(outcome: Outcome) -> list[Section]:
    rows = {
        (row["controller"], row["disturbance"]): row
        for row in cells.with_best(outcome.summary).to_dict("records")
    }
    names = panels.controllers(outcome)
    messages = filter(None, [cells.messages_table(outcome.summary)])
    return [
        Section("Online tracking", [*_TRACKING_SETUP, _table_1(rows), _table_2(rows, names)]),
        Section("Why the figures differ", [*_DIFFERENCES, _totals(rows, names), *messages]),
        Section("Tracking errors", [*_error_figures(outcome)]),
        Section("Costs over time", [*_cost_figures(outcome)]),
        general.identification(outcome),
    ]


_Rows = Mapping[tuple[str, str], cells.Row]


def _table_1(rows: _Rows) -> Table:
    def cell(disturbance: str, column: str, published: float) -> Cell:
        # It has the published estimator, and no diverged run to lose an estimate with.
        row = rows["lqr_ce", disturbance]
        return _beside(cells.median_cell(row, column), row, column, published)

    body = [
        [Cell(name), *(cell(name, column, paper[i]) for column, paper in TABLE_1.items())]
        for i, name in enumerate(DISTURBANCES)
    ]
    header = ["disturbance", "A, largest entry", "A, norm", "B, largest entry", "B, norm"]
    caption = f"The error of the paper's estimate of the plant. {cells.INTERVALS}"
    return Table("Table 1. Identification errors", caption, header, body, 1, footnote=_STAR)


def _beside(cell: Cell, row: cells.Row, column: str, published: float | None) -> Cell:
    if published is None:
        return cell
    # Published values have two decimals.
    slack = 0.02 * published + 0.005
    within = row[f"{column}_min"] - slack <= published <= row[f"{column}_max"] + slack
    return replace(cell, note=f"paper {published:.2f}{'' if within else '*'}")


def _table_2(rows: _Rows, names: list[str]) -> Table:
    def cell(name: str, disturbance: str) -> Cell:
        row = rows.get((name, disturbance))
        if row is None:
            return Cell("–")
        published = TABLE_2.get(name, {}).get(disturbance)
        return _beside(cells.cost_cell(row, best=row["best"]), row, "mean_cost", published)

    body = [[Cell(name), *(cell(name, d) for d in DISTURBANCES)] for name in names]
    caption = (
        f"The mean cost of the 10,000 steps after the warm-up. {cells.INTERVALS} The lowest of "
        "each column is bold."
    )
    header = ["controller", *DISTURBANCES]
    return Table("Table 2. Average cost", caption, header, body, 1, headline=True, footnote=_STAR)


def _totals(rows: _Rows, names: list[str]) -> Table:
    def cell(row: cells.Row | None) -> Cell:
        if row is None:
            return Cell("–")
        warmup = f"warm-up {amount(row['warmup_cost_median'])}"
        return Cell(amount(row["total_cost_median"]), note=warmup)

    body = [[Cell(name), *(cell(rows.get((name, d))) for d in DISTURBANCES)] for name in names]
    best = [Cell(amount(rows["lqr", d]["clairvoyant_cost_median"])) for d in DISTURBANCES]
    caption = (
        "Medians of the cost of all 10,464 steps, and of the first 464. No controller can beat the "
        "clairvoyant optimum, which knows the plant and the future."
    )
    header = ["controller", *DISTURBANCES]
    return Table("Total cost", caption, header, [*body, [Cell("clairvoyant"), *best]], 1)


def _error_figures(outcome: Outcome) -> list[Figure]:
    tails = panels.fetch_tails(outcome, _IN_ERROR_FIGURES)
    sample = tails[outcome.settings[0]]["lqr"]
    outputs = [Series(f"r{i + 1}", sample.step, r) for i, r in enumerate(sample.r.T)]
    reference = draw([Panel("", outputs, "step", "reference")], ["r1", "r2"], columns=1)
    caption = "The last 100 steps of the first seed, here and in Figures 2 to 7."
    figures = [Figure("Figure 1. The reference", caption, reference)]
    for number, setting in enumerate(outcome.settings, 2):
        pair = [panels.error_panel(f"output {i + 1}", tails[setting], i) for i in (0, 1)]
        svg = draw(pair, panels.controllers(outcome), columns=2)
        figures.append(Figure(f"Figure {number}. Tracking error: {_words(setting)}", "", svg))
    return figures


def _cost_figures(outcome: Outcome) -> list[Figure]:
    names = panels.controllers(outcome)
    averages = [panels.average_panel(_words(s), outcome, s) for s in outcome.settings]
    regrets = [panels.regret_panel(_words(s), outcome, s, "clairvoyant") for s in outcome.settings]
    bands = "Medians over seeds, with 95% bands."
    return [
        Figure(
            "Figure 8. Running average cost",
            f"{bands} The curves end at Table 2's values.",
            draw(averages, names, columns=3),
        ),
        Figure(
            "Regret",
            f"Against the clairvoyant optimum, with identification counted. {bands}",
            draw(regrets, names, columns=3),
        ),
    ]


def _ellipsoid(outcome: Outcome) -> list[Section]:
    summary = outcome.summary
    cases = summary.assign(controller=summary["controller"] + ", " + summary["disturbance"])
    grid = [
        panels.sweep_panel(str(plant), rows, "loss_regret", "regret")
        for plant, rows in cases.groupby("plant", sort=False)
    ]
    regret = Figure(
        "Theorem 3.3. Regret against LQR",
        "The paper's loss, with η = β = 1, less that of the true plant's LQR. The theorem has it "
        f"grow at most linearly, and stop growing if the bound shrinks as 1/√T. {cells.INTERVALS}",
        draw(grid, list(dict.fromkeys(cases["controller"])), columns=3),
    )
    cuts = cells.cuts_table(summary)
    assert cuts is not None
    cuts = replace(cuts, title="Theorem 3.2. Cuts against their bound", headline=True)
    messages = filter(None, [cells.messages_table(summary)])
    return [Section("Control on the fly", [_ELLIPSOID_SETUP, cuts, regret, *messages])]


def _words(setting: Setting) -> str:
    return setting[1].replace("_", " ")
