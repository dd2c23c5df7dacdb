"""Drives a simulation with a user's controller: an instance of it for each run."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopwise.benchmark.watchdog import Watchdog
from loopwise.jobs.simulation import Simulation

# make(outputs=, inputs=, seed=, **more) returns a function (y, r) → u.
Make = Callable[..., Callable[..., Any]]
_SIGNALS = ("d", "y_low", "y_high", "price")


def drive(simulation: Simulation, make: Make, watchdog: Watchdog) -> Iterator[None]:
    """Takes the simulation's steps, and yields after each."""
    controllers: dict[int, tuple[Callable[..., Any], list[str]]] = {}

    def build(row: int) -> None:
        settings = _settings(simulation, row)
        controller = make(**{name: settings[name] for name in _taken(make, settings, rest=True)})
        if not callable(controller):
            raise TypeError(f"make must return a function (y, r) → u, not {controller!r:.80}")
        controllers[row] = controller, _taken(controller, (*_SIGNALS, "new_episode"), rest=False)

    def act(row: int) -> NDArray[np.float64]:
        controller, extras = controllers[row]
        more = {name: offered[name][row] for name in extras}
        u = np.array(controller(y[row], r[row], **more), dtype=np.float64).ravel()
        if u.size != simulation.inputs:
            raise ValueError(f"the action has {u.size} values, but must have {simulation.inputs}")
        return u

    failures = _failures(watchdog.each(build, range(len(simulation.seeds))), "in make")
    while not simulation.done:
        y, r = simulation.y.copy(), simulation.r.copy()
        offered: dict[str, Any] = {
            **{name: getattr(simulation, name) for name in _SIGNALS},
            "new_episode": simulation.new_episode.tolist(),
        }
        rows = [row for row in np.flatnonzero(~simulation.lost).tolist() if row not in failures]
        answers = watchdog.each(act, rows)
        failures |= _failures(answers, f"at step {simulation.steps_taken}")
        actions = np.zeros_like(simulation.u)
        for row in answers.keys() - failures.keys():
            actions[row] = answers[row]
        simulation.step(actions, failures)
        failures = {}
        yield


def _settings(simulation: Simulation, row: int) -> dict[str, Any]:
    """What a built-in controller would be told, but for any model."""
    setup, config = simulation.setup, simulation.setup.config
    p, m = simulation.outputs, simulation.inputs

    def weight(matrix: Any, default: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.reshape(matrix.values, default.shape) if matrix.values else default

    return {
        "outputs": p,
        "inputs": m,
        "seed": simulation.seeds[row],
        "disturbances": config.disturbances,
        "u_min": simulation.u_min.copy(),
        "u_max": simulation.u_max.copy(),
        "u0": np.array(config.u0),
        "probe": np.array(config.probe),
        "Q": weight(config.cost.q, np.eye(p)),
        "R": weight(config.cost.r, np.zeros((m, m))),
        "S": weight(config.cost.s, np.zeros((m, m))),
        "delay": config.delay,
        "dt": setup.sample_time or None,
        "steps": setup.steps,
        "plant": setup.plant,
    }


def _taken(function: Callable[..., Any], names: Any, *, rest: bool) -> list[str]:
    """Those of `names` that are the function's parameters. With `rest`, `**more` takes all."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a compiled function may have no signature
        return list(names) if rest else []
    takes_all = rest and any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in names if takes_all or name in parameters]


def _failures(answers: dict[int, Any], when: str) -> dict[int, str]:
    errors = {row: each for row, each in answers.items() if isinstance(each, BaseException)}
    return {row: f"{when}: {_describe(error)}" for row, error in errors.items()}


def _describe(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [each for each in frames if Path(each.filename).parent != Path(__file__).parent]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return traceback.format_exception_only(error)[-1].strip() + place
