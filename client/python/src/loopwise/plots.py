"""A picture of a loop."""

from collections.abc import Sequence
from typing import Any, Protocol

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from loopwise.errors import InvalidArgument
from loopwise.status import Flag, Phase
from loopwise.values import Array, column_names

_MAX_PANELS = 8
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
    """A panel for each of the first 8 outputs and inputs. `times`, in seconds, replace steps."""
    if history.y.ndim == 3:
        raise InvalidArgument("a plot shows one member of a fleet: use history(member=0)")
    if len(history.steps) == 0:
        raise InvalidArgument("there are no steps to plot")
    outputs = _labels("output_names", output_names, "y", history.y.shape[1])
    inputs = _labels("input_names", input_names, "u", history.u.shape[1])
    x = history.steps if times is None else times
    # One absurd value would flatten all the others.
    unused = history.flagged(Flag.BAD_READING)
    y = np.where(unused[:, None], np.nan, history.y)
    r = np.where(history.flagged(Flag.BAD_REFERENCE)[:, None], np.nan, history.r)

    with matplotlib.rc_context({"text.parse_math": False}):
        count = len(outputs) + len(inputs)
        figure = Figure(figsize=(10, 1.2 + 1.7 * count), layout="constrained")
        panels = figure.subplots(count, sharex=True)
        for index, (axes, name) in enumerate(zip(panels, outputs, strict=False)):
            axes.plot(x, y[:, index], color="C0", linewidth=1, label="reading")
            axes.plot(x, r[:, index], "k--", linewidth=1, drawstyle="steps-post", label="reference")
            _mark(axes, x[unused], "x", "C3", "bad reading")
            axes.set_ylabel(name)
        for index, (axes, name) in enumerate(zip(panels[len(outputs) :], inputs, strict=True)):
            u = history.u[:, index]
            axes.plot(x, u, color="C2", linewidth=1, drawstyle="steps-post", label="action")
            axes.set_ylabel(name)
        for axes in panels:
            _shade_phases(axes, x, history)
            _mark(axes, x[history.new_episodes], "^", "C4", "new episode")
            axes.grid(alpha=0.3)
            axes.margins(x=0)
        panels[-1].set_xlabel("step" if times is None else "time (s)")
        keys: dict[str, Any] = {}
        for axes in panels:
            handles, labels = axes.get_legend_handles_labels()
            keys.update(zip(labels, handles, strict=True))
        figure.legend(keys.values(), list(keys), loc="outside lower center", ncols=6, frameon=False)
        figure.suptitle(title)
    return figure


def _labels(option: str, given: Sequence[str] | None, signal: str, size: int) -> list[str]:
    if given is None:
        given = column_names(signal, size)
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
