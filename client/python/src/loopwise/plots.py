"""A picture of a loop."""

from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.labels import Labels
from loopwise.status import Flag, Phase
from loopwise.values import Array

_MAX_PANELS = 8
# An axis of time takes the longest unit of which it spans at least three.
_TIME_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))
_SHADES = {
    Phase.IDENTIFYING: "#fdebc8",
    Phase.SHADOW: "#e4e4e4",
    Phase.FROZEN: "#dcecf8",
    Phase.HOLDING: "#f8d0d0",
    Phase.FALLBACK: "#f0a8a8",
}


class Steps(Protocol):
    """What a picture needs of a `History`."""

    @property
    def steps(self) -> NDArray[np.int64]: ...
    @property
    def y(self) -> Array: ...
    @property
    def r(self) -> Array: ...
    @property
    def u(self) -> Array: ...
    @property
    def d(self) -> Array: ...
    @property
    def y_low(self) -> Array: ...
    @property
    def y_high(self) -> Array: ...
    @property
    def price(self) -> Array: ...
    @property
    def labels(self) -> Labels: ...
    @property
    def new_episodes(self) -> NDArray[np.bool_]: ...
    def flagged(self, flag: Flag) -> NDArray[np.bool_]: ...
    def in_phase(self, phase: Phase) -> NDArray[np.bool_]: ...


def plot_history(
    history: Steps,
    *,
    title: str = "",
    output_names: Sequence[str] | None = None,
    input_names: Sequence[str] | None = None,
    times: NDArray[np.float64] | None = None,
) -> Figure:
    """A panel for each of the first 8 outputs, inputs and disturbances.

    The names, and `times` in seconds, replace those that the session's labels give.
    """
    if history.y.ndim == 3:
        raise InvalidArgument("a plot shows one member of a fleet: use history(member=0)")
    if len(history.steps) == 0:
        raise InvalidArgument("there are no steps to plot")
    outputs = _labels("output_names", output_names, history.labels.captions("y"))
    inputs = _labels("input_names", input_names, history.labels.captions("u"))
    disturbances = history.labels.captions("d")[:_MAX_PANELS]
    x, x_label = _time_axis(history, times)
    # One absurd value would flatten all the others.
    unused = history.flagged(Flag.BAD_READING)
    absent = np.isnan(history.y)
    # A sensor that is slower than the others does not hide them.
    y = np.where((unused & ~absent.any(axis=1))[:, None], np.nan, _plausible(history.y))
    r = np.where(history.flagged(Flag.BAD_REFERENCE)[:, None], np.nan, history.r)

    with matplotlib.rc_context({"text.parse_math": False}):
        count = len(outputs) + len(inputs) + len(disturbances)
        figure = Figure(figsize=(10, 1.2 + 1.7 * count), layout="constrained")
        panels = figure.subplots(count, sharex=True)
        for index, (axes, name) in enumerate(zip(panels, outputs, strict=False)):
            dots = "." if absent[:, index].mean() > 0.25 else ""
            axes.plot(
                x, y[:, index], color="C0", linewidth=1, marker=dots, markersize=2, label="reading"
            )
            _held(axes, x, r[:, index], "reference", color="k", linestyle="--")
            for edge in history.y_low, history.y_high:
                _held(axes, x, _plausible(edge[:, index]), "band", color="C1")
            _mark(axes, x[unused & np.isnan(y[:, index])], "x", "C3", "bad reading")
            axes.set_ylabel(name)
        for index, (axes, name) in enumerate(zip(panels[len(outputs) :], inputs, strict=False)):
            _held(axes, x, history.u[:, index], "action", color="C2")
            axes.set_ylabel(name)
            if history.price[:, index].any():
                beside = axes.twinx()
                _held(beside, x, _plausible(history.price[:, index]), "price", color="C7")
                beside.set_ylabel("price")
        for index, name in enumerate(disturbances):
            axes = panels[len(outputs) + len(inputs) + index]
            _held(axes, x, _plausible(history.d[:, index]), "disturbance", color="C5")
            axes.set_ylabel(name)
        for axes in panels:
            _shade_phases(axes, x, history)
            _mark(axes, x[history.new_episodes], "^", "C4", "new episode")
            axes.grid(alpha=0.3)
            axes.margins(x=0)
        panels[-1].set_xlabel(x_label)
        keys: dict[str, Any] = {}
        for axes in figure.axes:
            handles, labels = axes.get_legend_handles_labels()
            keys.update(zip(labels, handles, strict=True))
        figure.legend(keys.values(), list(keys), loc="outside lower center", ncols=6, frameon=False)
        figure.suptitle(title)
    return figure


def _time_axis(history: Steps, times: NDArray[np.float64] | None) -> tuple[NDArray[Any], str]:
    if times is not None:
        return times, "time (s)"
    if history.labels.dt is None:
        return history.steps, "step"
    seconds = history.steps * history.labels.dt
    unit, length = next((each for each in _TIME_UNITS if np.ptp(seconds) >= 3 * each[1]), ("s", 1))
    return seconds / length, f"time ({unit})"


def _plausible(signal: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without what the server calls absurd."""
    return np.where(np.abs(signal) <= 1e100, signal, np.nan)


def _held(
    axes: Axes, x: NDArray[Any], signal: NDArray[np.float64], label: str, **style: Any
) -> None:
    """Draws a signal that holds between steps, unless it has no value at all."""
    if not np.isnan(signal).all():
        axes.plot(x, signal, linewidth=1, drawstyle="steps-post", label=label, **style)


def _labels(option: str, given: Sequence[str] | None, own: list[str]) -> list[str]:
    size = len(own)
    if given is None:
        given = own
    names = [given] if isinstance(given, str) else list(given)
    if len(names) != size:
        raise InvalidArgument(f"{option} must have {size} name(s), not {len(names)}")
    return names[:_MAX_PANELS]


def _mark(axes: Axes, x: NDArray[Any], marker: str, color: str, label: str) -> None:
    if len(x):
        along_foot = axes.get_xaxis_transform()
        axes.plot(x, np.full(len(x), 0.04), marker, color=color, transform=along_foot, label=label)


def _shade_phases(axes: Axes, x: NDArray[Any], history: Steps) -> None:
    for phase, color in _SHADES.items():
        edges = np.flatnonzero(np.diff(history.in_phase(phase), prepend=False, append=False))
        spans = x[np.minimum(edges, len(x) - 1)].reshape(-1, 2)
        if len(spans):
            axes.broken_barh(
                [(start, stop - start) for start, stop in spans],
                (0, 1),
                transform=axes.get_xaxis_transform(),
                color=color,
                zorder=0,
                label=phase.value,
            )
