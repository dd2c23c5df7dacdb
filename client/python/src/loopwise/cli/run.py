"""`loopwise run`: control a co-simulation FMU."""

from __future__ import annotations

import argparse
import contextlib
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loopwise
from loopwise.cli import options
from loopwise.text import printable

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
    "band_cost": "what one unit outside the band costs in a step (default: it outranks all else)",
    "direction": "the sign of each input's lasting effect, output by output: 1, -1 or 0",
    "du_min": "the smallest move worth making",
    "period": "the value at which each reading wraps, or 0",
}
_SCHEDULES = {
    "y_low": "the lower edge of each output's band",
    "y_high": "the upper edge of each output's band",
    "price": "the price of each input",
    "d": "values to set the disturbances to (default: they are only read)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("fmu", metavar="MODEL.fmu", type=Path, help="it runs as native code, so trust its source")
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--outputs", **names, help="the variables to control (default: every real output)")
    add("--inputs", **names, help="the variables to drive (default: every real input)")
    add("--disturbances", **names, help="variables that the controller sees but does not move")
    add(
        "--reference",
        nargs="+",
        metavar="VALUE",
        help="a setpoint for all outputs or one for each; or a CSV file with a row per step and a "
        "column per output, whose last row then holds. With a band it may be left out",
    )
    add("--step-size", type=float, metavar="SECONDS", help="default: the FMU's")
    add("--stop-time", type=float, metavar="SECONDS", help="default: the FMU's, else 1000 steps")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a start value")
    add("--out", type=Path, default=Path("out"), metavar="DIR", help="default: out")
    group = parser.add_argument_group("controller", "One value stands for every channel.")
    for name, meaning in _SETTINGS.items():
        group.add_argument(*_spellings(name), type=float, nargs="+", metavar="X", help=meaning)
    group.add_argument(
        "--allowed",
        nargs="+",
        metavar="[NAME=]LIST",
        help="the values and ranges that an input can take, such as 0,3.5:24",
    )
    group.add_argument(
        "--dwell",
        nargs="+",
        metavar="[NAME=]LIST",
        help="the fewest steps to stay in a piece of --allowed, for all or for each, such as 10,6",
    )
    group.add_argument(
        "--patience",
        type=int,
        metavar="STEPS",
        help="how long a reading may be missing (default: 3)",
    )
    group.add_argument("--delay", type=int, metavar="STEPS", help="a known delay of the inputs")
    group.add_argument("--seed", type=int, help="seeds the probes")
    group.add_argument("--name", help="keep the session on the server under this name")
    group = parser.add_argument_group(
        "schedules", "Each takes numbers or a CSV file, as --reference does."
    )
    for name, meaning in _SCHEDULES.items():
        group.add_argument(*_spellings(name), nargs="+", metavar="VALUE", help=meaning)
    group.add_argument(
        "--forecast",
        type=int,
        default=96,
        metavar="STEPS",
        help="how many rows of each the controller is shown (default: 96)",
    )
    options.add_connection(parser)
    parser.set_defaults(run=_run)


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}")))


def _run(args: argparse.Namespace) -> None:
    if find_spec("fmpy") is None:
        raise loopwise.Error("this command needs FMPy: pip install fmpy")
    if not (args.reference or args.y_low or args.y_high):
        raise loopwise.InvalidArgument("give --reference, or a band with --y-low or --y-high")
    if args.d and not args.disturbances:
        raise loopwise.InvalidArgument("--d needs --disturbances, which names the variables to set")

    from loopwise import tables
    from loopwise.adapters import fmi, simulation

    start_values = dict(_assignment(text) for text in args.set)
    plant = fmi.Plant(
        args.fmu,
        args.outputs,
        args.inputs,
        disturbances=args.disturbances,
        dt=args.step_size,
        start_values=start_values,
    )
    with plant, options.connect(args) as client:
        steps = _count_steps(plant, args.stop_time)
        references = args.reference and _schedule(
            "--reference", args.reference, len(plant.outputs), plant.dt
        )
        sizes = {"price": len(plant.inputs), "d": len(plant.disturbances)}
        schedules: dict[str, Any] = {
            name: _schedule(
                _spellings(name)[0], words, sizes.get(name, len(plant.outputs)), plant.dt
            )
            for name in _SCHEDULES
            if (words := getattr(args, name))
        }
        given = _settings(args, plant)
        args.out.mkdir(parents=True, exist_ok=True)
        session = plant.open(client, named=True, **given)
        try:
            history = simulation.run(
                session, plant, references, steps=steps, forecast=args.forecast, **schedules
            )
        finally:
            # If the server is away, its retention does this later.
            if args.name is None:
                with contextlib.suppress(loopwise.Error):
                    session.delete()

    times = plant.start_time + plant.dt * history.steps
    frame = history.to_frame(units=True).assign(time=times).drop(columns="seconds")
    table, picture = (args.out / f"{args.fmu.stem}.{suffix}" for suffix in ("csv", "png"))
    tables.write_csv(frame, table)
    history.plot(picture, title=args.fmu.name, times=times)
    _summarize(history, given.get("period", 0))
    print(f"Wrote {picture} and {table}")


def _settings(args: argparse.Namespace, plant: Plant) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in ("patience", "delay", "seed", "name")}
    for name in _SETTINGS:
        if numbers := getattr(args, name):
            given[name] = numbers[0] if len(numbers) == 1 else numbers
    if len(args.direction or ()) > 1:
        width = len(plant.inputs)
        given["direction"] = [
            args.direction[i : i + width] for i in range(0, len(args.direction), width)
        ]
    for name in ("allowed", "dwell"):
        if texts := getattr(args, name):
            given[name] = _by_input(f"--{name}", texts)
    return given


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


def _schedule(flag: str, words: list[str], size: int, dt: float) -> Array:
    """Rows, of which the last holds."""
    from loopwise import values
    from loopwise.recordings.signals import read_array

    try:
        numbers = [float(word) for word in words]
    except ValueError:
        if len(words) != 1:
            raise loopwise.InvalidArgument(f"{flag} takes numbers, or one CSV file") from None
        return values.table(f"{flag} {words[0]}", read_array(words[0], dt=dt), None, size)
    return values.vector(flag, numbers[0] if len(words) == 1 else numbers, size)[None]


def _by_input(flag: str, texts: list[str]) -> Any:
    """From texts such as `0,3.5:24`, or `burner=0,3.5:24` for one input of several."""
    found: dict[str, Any] = {}
    for text in texts:
        name, _, listed = text.rpartition("=")
        try:
            pieces = [[float(end) for end in piece.split(":")] for piece in listed.split(",")]
        except ValueError:
            raise loopwise.InvalidArgument(
                f"{flag} takes numbers between commas, not {text!r}"
            ) from None
        found[name] = [ends[0] if len(ends) == 1 else ends for ends in pieces]
        if flag == "--dwell" and len(pieces) == 1:
            found[name] = found[name][0]
    if "" in found and len(texts) > 1:
        raise loopwise.InvalidArgument(
            f"{flag}: join one input's values with commas, and give several inputs as NAME=…"
        )
    return found.get("", found)


def _summarize(history: loopwise.History, period: Any) -> None:
    import numpy as np

    late = slice(-max(len(history) // 10, 1), None)
    y = history.y[late]
    errors = y - history.r[late]
    turn = np.where(np.equal(period, 0), np.inf, period)
    errors = np.minimum(np.abs(errors) % turn, turn - np.abs(errors) % turn)
    misses = np.maximum(np.maximum(history.y_low[late] - y, y - history.y_high[late]), 0)
    for index, name in enumerate(history.labels.outputs.names):
        unit = f" {history.labels.units.get(name, '')}".rstrip()
        if not np.isnan(history.r[late, index]).all():
            error = np.sqrt(np.mean(errors[:, index] ** 2))
            print(printable(f"{name}: RMS error {error:.3g}{unit} over the last tenth of the run"))
        band = np.stack([history.y_low[late, index], history.y_high[late, index]])
        if np.isfinite(band).any():
            miss = misses[:, index].max()
            print(printable(f"{name}: at most {miss:.3g}{unit} outside its band in the last tenth"))
    if history.price.any():
        print(f"The inputs cost {np.sum(history.price * history.u):.6g} at their prices")
