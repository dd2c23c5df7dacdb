"""The short ways of writing a spec, each as a rewriting into the protocol's own fields."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from loopwise import logs
from loopwise.controllers import KINDS, Controller
from loopwise.errors import InvalidArgument
from loopwise.jobs import scalars

# The parts of a message whose keys may stand beside its own.
INLINED = {
    "Spec": ("cost",),
    "CostChange": ("cost",),
    "Plant": ("linear", "limits"),
    "Contender": ("controller",),
}

# The field that a bare value sets, as in `gaussian: 0.2`.
_MAIN_FIELD = {
    "BallSignal": "radius",
    "ConstantSignal": "value",
    "GaussianSignal": "std",
    "Identification": "steps",
    "ModulatedSignal": "amplitude",
    "RandomPlant": "states",
    "RandomWalkSignal": "std",
    "RecordedSignal": "values",
    "SignFlippingSignal": "amplitude",
    "WaveSignal": "amplitude",
}

# The Python controllers' options that are fields of Identification.
_IDENTIFICATION = {
    "identification_steps": "steps",
    "horizon": "horizon",
    "lags": "lags",
    "identification_as_published": "as_published",
}

# The messages whose lists of named entries may be written as dicts, as in `states: {x: "-x"}`.
BY_NAME = ("Plant", "NonlinearPlant")

_NONLINEAR_KEYS = {"states", "inputs", "outputs", "sample_time", "substeps", "until"}
_COVARIANCES = {"covariance", "sensor_covariance", "w", "v"}
_COLUMN_FIELDS = {"b", "levels", "log_d", "log_u", "log_y", "values"}


def expand(kind: str, value: Any, where: str, folder: Path) -> Any:
    """The keys and values that `value` stands for, as a message of type `kind`."""
    if value is None or value is True:
        return {}
    if isinstance(value, Controller):
        value = _object(kind, value, where)
    if kind == "Plant":
        return _plant(value, where)
    if kind == "Auto" and isinstance(value, Mapping) and "log" in value:
        return _with_log(value, where, folder)
    if kind == "Equation" and isinstance(value, str):
        return {"name": value}
    if isinstance(value, Mapping):
        return _mapping(kind, value)
    if kind == "Exosystem" and isinstance(value, (list, tuple)) and len(value) == 2:
        return {"S": value[0], "F": value[1]}
    if kind == "Signal" and isinstance(value, str) and value.lower() in ("none", "zero"):
        return {"name": value.lower()}
    if kind in ("Signal", "Contender", "Controller") and isinstance(value, str):
        return {value: {}}
    if kind == "Comparators" and isinstance(value, (str, list, tuple)):
        names = [value] if isinstance(value, str) else value
        return {scalars.text(where, name): True for name in names}
    return {_MAIN_FIELD[kind]: value} if kind in _MAIN_FIELD else value


def named_entries(field: Any, entries: Mapping[Any, Any], where: str) -> list[tuple[str, Any]]:
    """The place and the keys of each equation or signal in a dict by name."""
    if field.message_type is None:
        raise scalars.refuse(where, "a list of names", entries)
    named = []
    for name, value in entries.items():
        place = f"{where}.{name}"
        if value is None:
            raise InvalidArgument(f"{place}: it is empty; quote any expression that holds a comma")
        if field.message_type.name == "Equation":
            value = {"expression": scalars.text(place, value)}
        elif isinstance(value, str) and value.isidentifier():
            value = expand("Signal", value, place, Path())
        elif not isinstance(value, Mapping):
            value = {"constant": scalars.number(place, value)}
        named.append((place, {**value, "name": name}))
    return named


def as_matrix(field: Any, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reads a flat list as a weight's diagonal, as a column of B or of a series, else as a row."""
    if values.ndim == 2:
        return values
    if field.containing_type.name == "Cost" or field.name in _COVARIANCES:
        return np.diag(values.ravel())
    return values.reshape((-1, 1) if field.name in _COLUMN_FIELDS else (1, -1))


def _mapping(kind: str, value: Mapping[Any, Any]) -> Mapping[Any, Any]:
    if kind == "Spec" and isinstance(value.get("seeds"), (list, tuple, range, np.ndarray)):
        return _with_seed_list(value)
    if kind == "RecordedSignal" and "file" in value and "values" not in value:
        source = {key: value[key] for key in scalars.FILE_KEYS if key in value}
        return {key: value[key] for key in value if key not in source} | {"values": source}
    if kind in ("Tracker", "Lqr", "HInfinity") and "identification" not in value:
        inner = {name: value[key] for key, name in _IDENTIFICATION.items() if key in value}
        rest = {key: value[key] for key in value if key not in _IDENTIFICATION}
        return rest | ({"identification": inner} if inner else {})
    return value


def _object(kind: str, controller: Controller, where: str) -> Mapping[str, Any]:
    if kind in ("Contender", "Controller"):
        return {controller.kind: controller}
    if kind != KINDS[controller.kind].__name__:
        raise InvalidArgument(f"{where}: expected the options of {kind}, got {controller.kind}")
    return controller.given()


def _with_log(options: Mapping[Any, Any], where: str, folder: Path) -> Mapping[Any, Any]:
    """With `log`, `log_y`, `log_u` and `log_d` name its columns."""
    log = folder / options["log"] if isinstance(options["log"], str) else options["log"]
    try:
        logged = logs.read(
            log,
            options.get("log_y"),
            options.get("log_u"),
            log_d=options.get("log_d"),
            disturbances=None if "log_d" in options else 0,
            timezone=options.get("log_timezone"),
        )
    except (InvalidArgument, OSError) as error:
        raise InvalidArgument(f"{where}.log: {error}") from None
    rest = {key: value for key, value in options.items() if key not in ("log", "log_timezone")}
    if logged is None:
        return rest
    return (
        rest
        | {"log_y": logged.y, "log_u": logged.u}
        | ({"log_d": logged.d} if logged.d.size else {})
    )


def _with_seed_list(spec: Mapping[Any, Any]) -> Mapping[Any, Any]:
    seeds = spec["seeds"]
    if len(seeds) == 0:
        raise scalars.refuse("seeds", "a count, or at least one seed", seeds)
    for rival in {"first_seed", "seed_list"} & set(spec):
        raise InvalidArgument(f"{rival}: give either this or a list of seeds, not both")
    rest = {key: value for key, value in spec.items() if key != "seeds"}
    if isinstance(seeds, range) and seeds.step == 1:
        return rest | {"first_seed": seeds.start, "seeds": len(seeds)}
    return rest | {"seed_list": seeds}


def _plant(value: Any, where: str) -> Any:
    if isinstance(value, str):
        return {"catalogue": value}
    if hasattr(value, "dt"):
        value = {"system": value}
    if isinstance(value, Mapping) and "states" in (str(key).lower() for key in value):
        inner = {key: value[key] for key in value if str(key).lower() in _NONLINEAR_KEYS}
        return {"nonlinear": inner} | {key: value[key] for key in value if key not in inner}
    if not isinstance(value, Mapping) or "system" not in value:
        return value
    rest = {key: item for key, item in value.items() if key != "system"}
    return _system(value["system"], "sample_time" in rest, where) | rest


def _system(system: Any, has_sample_time: bool, where: str) -> dict[str, Any]:
    """The keys of a plant that is a python-control system."""
    if not hasattr(system, "dt"):
        raise scalars.refuse(f"{where}.system", "a python-control system", system)
    if not hasattr(system, "A"):
        import control

        try:
            system = control.ss(system)
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"{where}: not a proper linear system: {error}") from None
    if np.any(system.D):
        raise InvalidArgument(f"{where}: D must be 0, since a reading comes before its action")
    if not system.dt and not has_sample_time:
        raise InvalidArgument(
            f"{where}: the system is continuous; write {{'system': ..., 'sample_time': ...}}"
        )
    if system.dt and has_sample_time:
        raise InvalidArgument(f"{where}.sample_time: the system is discrete already")
    return {"a": system.A, "b": system.B, "c": system.C}
