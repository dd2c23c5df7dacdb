"""The keywords of `open` and `update`, and the messages that they become."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np
from google.protobuf.message import Message

from loopwise import allowed, controllers, values
from loopwise.errors import InvalidArgument
from loopwise.labels import Channels, Labels, PerChannel
from loopwise.v1 import common_pb2, loop_pb2

# A count of channels, or their names.
Counted = int | str | Sequence[str]

# The settings that have a value per channel: the signal whose channels those are, and the value of
# a channel that a dict leaves out. With None, a dict must be whole.
_LISTS = {
    "u_min": ("u", -np.inf),
    "u_max": ("u", np.inf),
    "du_max": ("u", np.inf),
    "y_min": ("y", -np.inf),
    "y_max": ("y", np.inf),
    "fallback": ("u", None),
    "y_low": ("y", -np.inf),
    "y_high": ("y", np.inf),
    "band_cost": ("y", np.inf),
    "price": ("u", 0),
    "u0": ("u", None),
    "probe": ("u", None),
    "du_min": ("u", 0),
    "period": ("y", 0),
}

_SHAPES = {
    "quadratic": common_pb2.COST_SHAPE_QUADRATIC,
    "l1": common_pb2.COST_SHAPE_L1,
    "huber": common_pb2.COST_SHAPE_HUBER,
    "dead_band": common_pb2.COST_SHAPE_DEAD_BAND,
}


class CostSettings(TypedDict, total=False):
    """A step costs penalty(e) + uᵀRu + ΔuᵀSΔu with e = y − r; by default the penalty is eᵀQe."""

    Q: PerChannel | None
    R: PerChannel | None
    S: PerChannel | None
    shape: Literal["quadratic", "l1", "huber", "dead_band"] | None
    width: PerChannel | None


class LimitSettings(TypedDict, total=False):
    u_min: PerChannel | None
    u_max: PerChannel | None
    du_max: PerChannel | None
    y_min: PerChannel | None
    y_max: PerChannel | None
    fallback: PerChannel | None


class PlanSettings(TypedDict, total=False):
    y_low: PerChannel | None
    y_high: PerChannel | None
    band_cost: PerChannel | None
    price: PerChannel | None


class Changes(CostSettings, LimitSettings, PlanSettings, total=False):
    """The keywords of `update`."""

    frozen: bool | None
    shadow: bool | None
    resume: bool


class Settings(CostSettings, LimitSettings, PlanSettings, total=False):
    """The keywords of `open`."""

    controller: controllers.Controller | str | None
    u0: PerChannel | None
    probe: PerChannel | None
    delay: int | None
    seed: int | None
    disturbances: Counted | None
    units: Mapping[str, str] | None
    dt: float | None
    direction: PerChannel | None
    allowed: Iterable[Any] | None
    dwell: PerChannel | None
    du_min: PerChannel | None
    period: PerChannel | None
    patience: int | None


def check_keywords(given: Collection[str], known: Collection[str]) -> None:
    for key in given:
        if key not in known:
            raise InvalidArgument(f"unknown setting {key!r}; the settings are {', '.join(known)}")


def cost(labels: Labels, given: Mapping[str, Any], standing: common_pb2.Cost) -> common_pb2.Cost:
    """The `CostSettings` among `given`. A dict takes what it leaves out from `standing`."""
    shape = given.get("shape")
    if shape is not None and shape not in list(_SHAPES):
        raise InvalidArgument(f"shape is {shape!r}, but it must be one of {', '.join(_SHAPES)}")
    return common_pb2.Cost(
        q=_weight("Q", given.get("Q"), labels.outputs, standing.q, 1),
        r=_weight("R", given.get("R"), labels.inputs, standing.r, 0),
        s=_weight("S", given.get("S"), labels.inputs, standing.s, 0),
        shape=None if shape is None else _SHAPES[shape],
        width=labels.outputs.listed("width", given.get("width"), list(standing.width) or None),
    )


def lists(
    labels: Labels, given: Mapping[str, Any], names: Iterable[str], standing: Message
) -> dict[str, Any]:
    """The settings `names` for the wire. A dict takes what it leaves out from `standing`."""
    listed = {}
    for name in names:
        signal, default = _LISTS[name]
        rest = list(getattr(standing, name)) or default
        listed[name] = labels.channels(signal).listed(name, given.get(name), rest)
    return listed


def changeable(
    labels: Labels, given: Mapping[str, Any], standing: loop_pb2.LoopConfig
) -> dict[str, Any]:
    """The fields that a LoopConfig and an UpdateRequest share."""
    limits = lists(labels, given, LimitSettings.__annotations__, standing.limits)
    return {
        "cost": cost(labels, given, standing.cost),
        "limits": common_pb2.Limits(**limits),
        **lists(labels, given, PlanSettings.__annotations__, standing),
    }


def loop_config(outputs: Counted, inputs: Counted, given: Mapping[str, Any]) -> loop_pb2.LoopConfig:
    """The loop that `Settings` describe."""
    check_keywords(given, Settings.__annotations__)
    labels = Labels.of(outputs, inputs, *map(given.get, ("disturbances", "units", "dt")))
    controller = controllers.choose(given.get("controller")).for_loop(labels)
    blank = loop_pb2.LoopConfig()
    return loop_pb2.LoopConfig(
        outputs=labels.outputs.count,
        inputs=labels.inputs.count,
        disturbances=labels.disturbances.count,
        labels=labels.to_proto(),
        controller=controller.to_proto(labels.outputs.count, labels.inputs.count),
        **changeable(labels, given, blank),
        **lists(labels, given, ("u0", "probe", "du_min", "period"), blank),
        direction=_direction(labels, given.get("direction")),
        allowed=allowed.to_proto(labels.inputs, given.get("allowed"), given.get("dwell")),
        patience=values.optional_integer("patience", given.get("patience")),
        delay=values.optional_integer("delay", given.get("delay")),
        seed=values.optional_integer("seed", given.get("seed"), 2**64 - 1),
    )


def _weight(
    name: str, value: Any, channels: Channels, standing: common_pb2.Matrix, default: float
) -> common_pb2.Matrix | None:
    """A flat array or a dict is the diagonal."""
    size = channels.count
    if channels.is_keyed(value):
        weight = values.to_array(standing) if standing.values else default * np.eye(size)
        np.fill_diagonal(weight, channels.listed(name, value, weight.diagonal()))
        value = weight
    elif value is not None and (given := values.array(name, value)).shape == (size,):
        value = np.diag(given)
    return values.matrix(name, value, size, size)


def _direction(labels: Labels, value: Any) -> common_pb2.Matrix | None:
    """A dict is by output, with a sign or a dict by input for each; or by input's name."""
    outputs, inputs = labels.outputs, labels.inputs
    if isinstance(value, Mapping) and set(value) <= set(inputs.names):
        value = dict.fromkeys(range(outputs.count), value)
    if isinstance(value, Mapping):
        rows = outputs.in_order("direction", value, 0)
        value = [inputs.listed("direction", row, 0) for row in rows]
    elif value is not None and min(outputs.count, inputs.count) == 1:
        size = max(outputs.count, inputs.count)
        value = values.vector("direction", value, size) if np.ndim(value) < 2 else value
    return values.matrix("direction", value, outputs.count, inputs.count)
