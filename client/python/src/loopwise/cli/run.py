"""`loopwise run`: control a co-simulation FMU."""

from __future__ import annotations

import argparse
import contextlib
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loopwise
from loopwise.cli import options

if TYPE_CHECKING:
    from loopwise.adapters.fmi import Plant
    from loopwise.values import Array

_MAX_STEPS = 10_000_000
_SETTINGS = {
    "u_min": "the lowest value of each input (default: the FMU's min)",
    "u_max": "the highest value of each input (default: the FMU's max)",
    "du_max": "the largest move of each input in a step",
    "u0": "the inputs that the plant rests at (default: the FMU's start values)",
    "probe": "the size of a probe, for inputs without limits",
    "Q": "the weight of each output's error",
    "R": "the weight of each input",
    "S": "the weight of each input's move",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fmu", metavar="MODEL.fmu", type=Path, help="it runs as native code, so trust its source")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--outputs", **names, help="the variables to control (default: every real output)")
    add("--inputs", **names, help="the variables to drive (default: every real input)")
    add(
        "--reference",
        nargs="+",
        required=True,
        metavar="VALUE",
        help="a setpoint for all outputs or one for each; or a CSV file with a row per step and a "
        "column per output, whose last row then holds",
    )
    add("--step-size", type=float, metavar="SECONDS", help="default: the FMU's")
    add("--stop-time", type=float, metavar="SECONDS", help="default: the FMU's, else 1000 steps")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a start value")
    add("--out", type=Path, default=Path("out"), metavar="DIR", help="default: out")
    group = parser.add_argument_group("controller", "One value stands for every channel.")
    for name, meaning in _SETTINGS.items():
        spellings = dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}"))
        group.add_argument(*spellings, type=float, nargs="+", metavar="X", help=meaning)
    group.add_argument("--delay", type=int, metavar="STEPS", help="a known delay of the inputs")
    group.add_argument("--seed", type=int, help="seeds the probes")
    group.add_argument("--name", help="keep the session on the server under this name")
    options.add_connection(parser)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    if find_spec("fmpy") is None:
        raise loopwise.Error("this command needs FMPy: pip install fmpy")
    import numpy as np

    from loopwise import tables
    from loopwise.adapters import fmi, simulation

    start_values = dict(_assignment(text) for text in args.set)
    plant = fmi.Plant(
        args.fmu, args.outputs, args.inputs, dt=args.step_size, start_values=start_values
    )
    with plant, options.connect(args) as client:
        references = _references(args.reference, plant, _count_steps(plant, args.stop_time))
        given = {
            name: numbers[0] if len(numbers) == 1 else numbers
            for name in _SETTINGS
            if (numbers := getattr(args, name))
        }
        args.out.mkdir(parents=True, exist_ok=True)
        session = plant.open(client, **given, delay=args.delay, seed=args.seed, name=args.name)
        try:
            history = simulation.run(session, plant, references)
        finally:
            # If the server is away, its retention does this later.
            if args.name is None:
                with contextlib.suppress(loopwise.Error):
                    session.delete()

    times = plant.start_time + plant.dt * history.steps
    frame = history.to_frame().assign(time=times)
    frame.columns = np.array(
        [
            *("step", "time", *plant.outputs),
            *(f"{name} reference" for name in plant.outputs),
            *plant.inputs,
            *frame.columns[2 + 2 * len(plant.outputs) + len(plant.inputs) :],
        ]
    )
    table, picture = (args.out / f"{args.fmu.stem}.{suffix}" for suffix in ("csv", "png"))
    tables.write_csv(frame, table)
    history.plot(
        picture,
        title=args.fmu.name,
        output_names=plant.outputs,
        input_names=plant.inputs,
        times=times,
    )
    errors = (history.y - history.r)[-max(len(history) // 10, 1) :]
    for name, error in zip(plant.outputs, np.sqrt(np.mean(errors**2, axis=0)), strict=True):
        print(f"{name}: RMS error {error:.3g} over the last tenth of the run")
    print(f"Wrote {picture} and {table}")


def _assignment(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise loopwise.InvalidArgument(f"--set takes NAME=VALUE, not {text!r}")
    return name, value


def _count_steps(plant: Plant, stop_time: float | None) -> int:
    stop_time = plant.stop_time if stop_time is None else stop_time
    if stop_time is None:
        return 1000
    steps = (stop_time - plant.start_time) / plant.dt
    if not 1 <= steps <= _MAX_STEPS:
        raise loopwise.InvalidArgument(
            f"--stop-time {stop_time:g} and --step-size {plant.dt:g} make {steps:.0f} steps; "
            f"there must be from 1 to {_MAX_STEPS:,}"
        )
    return int(steps + 1e-9)


def _references(words: list[str], plant: Plant, steps: int) -> Array:
    import numpy as np

    from loopwise import values
    from loopwise.recordings.signals import read_array

    size = len(plant.outputs)
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        if len(words) != 1:
            raise loopwise.InvalidArgument("--reference takes numbers, or one CSV file") from None
        rows = read_array(words[0], dt=plant.dt)
        rows = values.table(f"--reference {words[0]}", rows, None, size)
    else:
        rows = values.vector("--reference", numbers[0] if len(words) == 1 else numbers, size)[None]
    return rows[np.minimum(np.arange(steps), len(rows) - 1)]
