"""Draws grids of panels as SVG.

Margins are set by arithmetic, since matplotlib's layout engines would draw each figure twice.
"""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from loopwise.text import printable

# Okabe and Ito's colours, which stay apart under colour blindness, and three more.
_COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#222222", "#e69f00"),
    *("#882255", "#cc79a7", "#56b4e9", "#999999", "#999933"),
)
_MARKERS = "osD^v<>Ph*"
_WIDTH = 10.0  # inches, as are all lengths here
_CHARACTER = 0.07
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,
    "font.size": 8.5,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "loopwise",
    "text.parse_math": False,
    "text.usetex": False,
}

Scale = Literal["linear", "log", "either"]


@dataclass(frozen=True)
class Series:
    """Values at some positions, perhaps with an interval around each."""

    label: str
    at: ArrayLike
    values: ArrayLike
    low: ArrayLike | None = None
    high: ArrayLike | None = None


@dataclass(frozen=True)
class Panel:
    """Lines; or, with `rows`, dots and whiskers whose positions are indices into `rows`."""

    title: str
    series: Sequence[Series]
    xlabel: str = ""
    ylabel: str = ""
    log_at: bool = False
    scale: Scale = "either"
    rows: Sequence[str] = ()


def draw(panels: Sequence[Panel], labels: Sequence[str], *, columns: int) -> bytes:
    """A figure with one legend. A series takes its colour from its label's place in `labels`."""
    used = {series.label for panel in panels for series in panel.series}
    shown = [label for label in labels if label in used]
    entry = 0.7 + _CHARACTER * max((len(_short(label)) for label in shown), default=1)
    legend_columns = max(1, min(len(shown), int(_WIDTH / entry)))
    legend_height = 0.1 + 0.2 * math.ceil(len(shown) / legend_columns)

    names = panels[0].rows
    left = 0.2 + _CHARACTER * max(len(_short(name)) for name in names) if names else 0.8
    gap = 0.3 if names else 0.8
    width = (_WIDTH - left - 0.25 - gap * (columns - 1)) / columns
    height = max(0.9, len(names) * (0.12 + 0.06 * len(shown))) if names else 1.8
    pitch = height + 0.85
    total = legend_height + pitch * math.ceil(len(panels) / columns)

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The viewer's fonts draw the text, so it does not matter what matplotlib's lack.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(_WIDTH, total))
        for i, panel in enumerate(panels):
            row, column = divmod(i, columns)
            x, y = left + column * (width + gap), total - legend_height - (row + 1) * pitch + 0.55
            axes = figure.add_axes((x / _WIDTH, y / total, width / _WIDTH, height / total))
            if panel.rows:
                _draw_dots(axes, panel, labels, shown, named=column == 0)
            else:
                _draw_lines(axes, panel, labels)
            axes.set_title(_short(panel.title, int(width / _CHARACTER)), loc="left")
            # Fixed places spare matplotlib from measuring every tick's label.
            axes.set_xlabel(panel.xlabel)
            axes.xaxis.set_label_coords(0.5, -0.28 / height)
            axes.set_ylabel(panel.ylabel)
            axes.yaxis.set_label_coords(-0.55 / width, 0.5)
        if shown:
            handles = [Line2D([], [], **_look(label, labels, bool(names))) for label in shown]
            texts = [" " + _short(label) for label in shown]
            figure.legend(handles, texts, loc="upper center", ncols=legend_columns, frameon=False)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _draw_lines(axes: Axes, panel: Panel, labels: Sequence[str]) -> None:
    log = _set_scale(axes, "y", panel)
    if panel.log_at:
        axes.set_xscale("log")
        _log_ticks(axes.xaxis, decades=2)
    elif any(np.any(np.asarray(series.at) % 1) for series in panel.series):
        axes.xaxis.set_major_formatter(ticker.FuncFormatter(_tick))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
        axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    # The first controller is drawn last, and so on top.
    for series in reversed(panel.series):
        look = _look(series.label, labels, np.size(series.at) < 10)
        axes.plot(series.at, _visible(series.values, log), **look)
    # The lines alone set the range, so that one wide band cannot flatten them.
    axes.set_ylim(axes.get_ylim())
    for series in panel.series:
        if series.low is not None and series.high is not None:
            band = _visible(series.low, log), _visible(series.high, log)
            colour = _look(series.label, labels, False)["color"]
            axes.fill_between(series.at, *band, color=colour, alpha=0.15, linewidth=0)


def _draw_dots(
    axes: Axes, panel: Panel, labels: Sequence[str], shown: Sequence[str], *, named: bool
) -> None:
    log = _set_scale(axes, "x", panel)
    for series in panel.series:
        look: dict[str, Any] = _look(series.label, labels, True) | {"linestyle": ""}
        y = np.add(series.at, 0.8 * ((shown.index(series.label) + 0.5) / len(shown) - 0.5))
        axes.plot(_visible(series.values, log), y, **look)
        if series.low is not None and series.high is not None:
            ends = _visible(series.low, log), _visible(series.high, log)
            axes.hlines(y, *ends, color=look["color"], linewidth=1)
    count = len(panel.rows)
    for row in range(0, count, 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f5f5f5", linewidth=0, zorder=0)
    axes.set_ylim(count - 0.5, -0.5)
    axes.set_yticks(range(count if named else 0), [_short(row) for row in panel.rows if named])
    axes.tick_params(axis="y", length=0, gridOn=False)


def _set_scale(axes: Axes, name: str, panel: Panel) -> bool:
    """Scales the axis that shows the values, and says whether it is logarithmic."""
    values = np.concatenate([[], *(_visible(series.values, False) for series in panel.series)])
    values = values[~np.isnan(values)]
    positive = values[values > 0]
    if not len(values) or (panel.scale == "log" and not len(positive)):
        axes.text(0.5, 0.5, "nothing to draw", transform=axes.transAxes, ha="center", color="gray")
    decades = np.ptp(np.log10(positive)) if len(positive) else 0.0
    wide = panel.scale == "either" and len(positive) == len(values) and decades > 1
    axis = getattr(axes, f"{name}axis")
    if len(positive) and (panel.scale == "log" or wide):
        axes.set(**{f"{name}scale": "log"})
        _log_ticks(axis, decades)
        return True
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(ticker.FuncFormatter(_tick))
    return False


def _log_ticks(axis: Any, decades: float) -> None:
    steps = (1,) if decades >= 2 else (1, 2, 5) if decades >= 0.5 else range(1, 10)
    axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(ticker.FuncFormatter(_tick))


def _tick(value: float, _: int) -> str:
    for unit, suffix, limit in ((1, "", 1e4), (1e3, "k", 1e6), (1e6, "M", 1e9)):
        if value == 0 or 1e-3 <= abs(value) < limit:
            return f"{value / unit:,.6g}{suffix}".replace("-", "−")
    mantissa, exponent = f"{value:.3e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}".replace("-", "−")


def _visible(values: ArrayLike, log: bool) -> Any:
    """NaN, which leaves a gap, in place of what the axis cannot show."""
    values = np.asarray(values, dtype=np.float64)
    return np.where(
        (np.abs(values) < 1e100) & (values > (1e-100 if log else -np.inf)), values, np.nan
    )


def _look(label: str, labels: Sequence[str], marked: bool) -> dict[str, Any]:
    turn, i = divmod(labels.index(label), len(_COLOURS))
    marker = _MARKERS[(i + turn) % len(_MARKERS)] if marked else ""
    return {"color": _COLOURS[i], "linestyle": "--" if turn else "-", "marker": marker}


def _short(label: str, width: int = 44) -> str:
    label = printable(label)
    return label if len(label) <= width else label[: width - 1] + "…"
