"""Co-simulation FMUs as plants, through FMPy. An FMU runs as native code, so trust its source."""

from __future__ import annotations

import contextlib
import difflib
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import fmpy
import numpy as np

from loopwise import allowed, values
from loopwise.client import Client
from loopwise.errors import Error, InvalidArgument
from loopwise.labels import Channels
from loopwise.session import Session
from loopwise.values import Array

if TYPE_CHECKING:
    from typing_extensions import Self

_REAL_TYPES = ("Real", "Float64", "Float32")
# Tools write the largest float where a variable has no bound.
_UNBOUNDED = 1e30


@dataclass(frozen=True, eq=False)
class _Channel:
    """A real scalar variable, or one element of an FMI 3 array, which has `size` of them."""

    name: str
    variable: Any
    index: int
    size: int


class Plant:
    """An FMU of FMI 1, 2 or 3, for `simulation.run`. Close it, or use it in `with`.

    outputs, inputs: The names of real variables. An array stands for all its elements, which are
        named as in Modelica: T[1], T[2] and so on. By default every scalar of that causality, or
        every array if there is no scalar.
    disturbances: Variables that the controller sees but does not move.
    dt: The seconds between steps; by default the FMU's own step size.
    start_values: Parameters and start values, by name.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        outputs: Sequence[str] | None = None,
        inputs: Sequence[str] | None = None,
        *,
        disturbances: Sequence[str] | None = None,
        dt: float | None = None,
        start_values: Mapping[str, Any] | None = None,
    ) -> None:
        self._path = os.fspath(path)
        with self._explained("cannot be read as an FMU"):
            description = fmpy.read_model_description(self._path, validate=False)
        if description.coSimulation is None:
            raise InvalidArgument(
                f"{self._path} is for model exchange; export it for co-simulation"
            )
        with self._explained("has an array whose size cannot be read"):
            channels = _real_channels(description, start_values or {})
        self._disturbances = _choose(channels, "disturbance", disturbances) if disturbances else []
        others = [each for each in channels if each not in self._disturbances]
        self._outputs = _choose(channels if outputs else others, "output", outputs)
        self._inputs = _choose(channels if inputs else others, "input", inputs)
        self.disturbances: list[str] = [channel.name for channel in self._disturbances]
        self.outputs: list[str] = [channel.name for channel in self._outputs]
        self.inputs: list[str] = [channel.name for channel in self._inputs]

        experiment = description.defaultExperiment
        dt = _attribute(experiment, "stepSize") if dt is None else dt
        if dt is None:
            raise InvalidArgument(f"{self._path} has no step size; give one (dt, --step-size)")
        self.dt = values.seconds("the step size", dt)
        self.start_time = _attribute(experiment, "startTime") or 0.0
        self.stop_time = _attribute(experiment, "stopTime")
        self._steps = 0
        self._is_fmi3 = description.fmiVersion.startswith("3")

        with contextlib.ExitStack() as stack, self._explained("did not start"):
            folder = fmpy.extract(self._path, stack.enter_context(tempfile.TemporaryDirectory()))
            if fmpy.platform not in fmpy.supported_platforms(folder):
                raise InvalidArgument(f"{self._path} has no binary for {fmpy.platform}")
            self._fmu = fmpy.instantiate_fmu(folder, description, "CoSimulation")
            stack.callback(self._fmu.freeInstance)
            # A run of no length, which leaves the initialisation of each FMI version to FMPy.
            fmpy.simulate_fmu(
                folder,
                fmi_type="CoSimulation",
                model_description=description,
                fmu_instance=self._fmu,
                start_values=dict(start_values or {}),
                start_time=self.start_time,
                stop_time=self.start_time,
                output_interval=self.dt,
                set_stop_time=False,
                terminate=False,
            )
            stack.callback(self._terminate)
            self._u0 = self._get(self._inputs)
            # An array is set whole, so its elements that are not driven keep their start values.
            self._held = self._get_variables(self._inputs + self._disturbances)
            self._resources = stack.pop_all()

    @property
    def time(self) -> float:
        return self.start_time + self._steps * self.dt

    def open(self, client: Client, *, named: bool = False, **settings: Any) -> Session:
        """Opens a session whose limits and `u0` default to the inputs' bounds and start values.

        named: Give it the FMU's names, units and step size too.
        """
        inputs = Channels.of("inputs", self.inputs)
        for name, side, none in (("u_min", "min", -np.inf), ("u_max", "max", np.inf)):
            own = [_bound(each, side, none) for each in self._inputs]
            settings[name] = inputs.listed(name, settings.get(name), own) or own
        low, high = np.array(settings["u_min"]), np.array(settings["u_max"])
        for index, each in enumerate(allowed.to_proto(inputs, settings.get("allowed"), None)):
            low[index] = max(low[index], min((piece.low for piece in each.pieces), default=-np.inf))
            high[index] = min(
                high[index], max((piece.high for piece in each.pieces), default=np.inf)
            )
        start = np.clip(self._u0, low, high)
        settings["u0"] = inputs.listed("u0", settings.get("u0"), start) or start
        if not named:
            settings.setdefault("disturbances", len(self.disturbances))
            return client.open(len(self.outputs), len(self.inputs), **settings)
        channels = self._outputs + self._inputs + self._disturbances
        units = {each.name: unit for each in channels if (unit := _unit(each))}
        labels: dict[str, Any] = {"disturbances": self.disturbances, "units": units, "dt": self.dt}
        return client.open(self.outputs, self.inputs, **(labels | settings))

    def read(self) -> Array:
        with self._explained(f"failed at time {self.time:g}"):
            return self._get(self._outputs)

    def read_disturbances(self) -> Array:
        with self._explained(f"failed at time {self.time:g}"):
            return self._get(self._disturbances)

    def disturb(self, d: Array) -> None:
        """Sets the disturbances, which must be inputs of the FMU."""
        for channel in self._disturbances:
            if channel.variable.causality != "input":
                raise InvalidArgument(
                    f"d: {channel.name} is no input of the FMU, so it cannot be set"
                )
        with self._explained(f"failed at time {self.time:g}"):
            self._set(self._disturbances, d)

    def apply(self, u: Array) -> None:
        with self._explained(f"failed at time {self.time:g}"):
            self._set(self._inputs, u)
            outcome = self._fmu.doStep(self.time, self.dt)
        if self._is_fmi3 and outcome[1]:
            raise Error(f"{self._path} ended the simulation at time {self.time:g}")
        self._steps += 1

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _set(self, channels: list[_Channel], given: Array) -> None:
        for channel, value in zip(channels, given, strict=True):
            self._held[channel.variable][channel.index] = value
        for variable in dict.fromkeys(channel.variable for channel in channels):
            getattr(self._fmu, f"set{variable.type}")(
                [variable.valueReference], self._held[variable]
            )

    def _get(self, channels: list[_Channel]) -> Array:
        found = self._get_variables(channels)
        return np.array([found[each.variable][each.index] for each in channels])

    def _get_variables(self, channels: list[_Channel]) -> dict[Any, list[float]]:
        found = {}
        for variable, size in {each.variable: each.size for each in channels}.items():
            get = getattr(self._fmu, f"get{variable.type}")
            references = [variable.valueReference]
            found[variable] = list(get(references, size) if self._is_fmi3 else get(references))
        return found

    def _terminate(self) -> None:
        # An FMU that has failed refuses this too, which must not hide the first failure.
        with contextlib.suppress(fmpy.fmi1.FMICallException):
            self._fmu.terminate()

    @contextlib.contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        """FMPy raises plain Exceptions."""
        try:
            yield
        except Error:
            raise
        except Exception as error:
            raise Error(f"{self._path} {what}: {error}") from error


def _real_channels(description: Any, start_values: Mapping[str, Any]) -> list[_Channel]:
    by_reference = {each.valueReference: each for each in description.modelVariables}

    def length(dimension: Any) -> int:
        if dimension.start is not None:
            return int(dimension.start)
        parameter = by_reference[dimension.valueReference]
        return int(start_values.get(parameter.name, parameter.start))

    channels = []
    for variable in description.modelVariables:
        if variable.type in _REAL_TYPES:
            shape = [length(dimension) for dimension in variable.dimensions]
            for index, position in enumerate(np.ndindex(*shape)):
                suffix = f"[{','.join(str(i + 1) for i in position)}]" if shape else ""
                channels.append(_Channel(variable.name + suffix, variable, index, math.prod(shape)))
    return channels


def _choose(real: list[_Channel], causality: str, names: Sequence[str] | None) -> list[_Channel]:
    declared = [each for each in real if each.variable.causality == causality]
    if not names:
        if not declared:
            raise InvalidArgument(f"the FMU has no real {causality} to choose")
        return [each for each in declared if not each.variable.dimensions] or declared
    # Any variable can be read, but only an input can be driven.
    known: dict[str, list[_Channel]] = {}
    for each in declared if causality == "input" else real:
        for name in {each.name, each.variable.name}:
            known.setdefault(name, []).append(each)
    chosen: list[_Channel] = []
    for name in [names] if isinstance(names, str) else names:
        if name not in known:
            hints = difflib.get_close_matches(name, known) or [c.name for c in declared[:20]]
            raise InvalidArgument(
                f"the FMU has no real {causality} {name!r}; it has {', '.join(hints) or 'none'}"
            )
        if any(each in chosen for each in known[name]):
            raise InvalidArgument(f"{causality}s names {name!r} twice")
        chosen += known[name]
    return chosen


def _attribute(element: Any, name: str) -> float | None:
    value = getattr(element, name, None)
    return None if value is None else float(value)


def _unit(channel: _Channel) -> str | None:
    return channel.variable.unit or getattr(channel.variable.declaredType, "unit", None)


def _bound(channel: _Channel, name: str, default: float) -> float:
    for element in (channel.variable, channel.variable.declaredType):
        if (bound := _attribute(element, name)) is not None and abs(bound) < _UNBOUNDED:
            return bound
    return default
