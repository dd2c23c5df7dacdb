"""The keywords of `open` and `update`, and the messages that they become."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from loopwise import controllers, values
from loopwise.errors import InvalidArgument
from loopwise.v1 import common_pb2, loop_pb2

# The server's limit, checked here too because a number is expanded to these sizes.
MAX_CHANNELS = 256

_SHAPES = {
    "quadratic": common_pb2.COST_SHAPE_QUADRATIC,
    "l1": common_pb2.COST_SHAPE_L1,
    "huber": common_pb2.COST_SHAPE_HUBER,
    "dead_band": common_pb2.COST_SHAPE_DEAD_BAND,
}


class CostSettings(TypedDict, total=False):
    """A step costs penalty(e) + uᵀRu + ΔuᵀSΔu with e = y − r; by default the penalty is eᵀQe."""

    Q: ArrayLike | None
    R: ArrayLike | None
    S: ArrayLike | None
    shape: Literal["quadratic", "l1", "huber", "dead_band"] | None
    width: ArrayLike | None


class LimitSettings(TypedDict, total=False):
    u_min: ArrayLike | None
    u_max: ArrayLike | None
    du_max: ArrayLike | None
    y_min: ArrayLike | None
    y_max: ArrayLike | None
    fallback: ArrayLike | None


class Changes(CostSettings, LimitSettings, total=False):
    """The keywords of `update`."""

    frozen: bool | None
    shadow: bool | None
    resume: bool


class Settings(CostSettings, LimitSettings, total=False):
    """The keywords of `open`."""

    controller: controllers.Controller | str | None
    u0: ArrayLike | None
    probe: ArrayLike | None
    delay: int | None
    seed: int | None


def check_keywords(given: Collection[str], allowed: Collection[str]) -> None:
    for key in given:
        if key not in allowed:
            raise InvalidArgument(f"unknown setting {key!r}; the settings are {', '.join(allowed)}")


def cost(outputs: int, inputs: int, given: Mapping[str, Any]) -> common_pb2.Cost:
    """The `CostSettings` among `given`."""
    shape = given.get("shape")
    if shape is not None and shape not in list(_SHAPES):
        raise InvalidArgument(f"shape is {shape!r}, but it must be one of {', '.join(_SHAPES)}")
    return common_pb2.Cost(
        q=_weight("Q", given.get("Q"), outputs),
        r=_weight("R", given.get("R"), inputs),
        s=_weight("S", given.get("S"), inputs),
        shape=None if shape is None else _SHAPES[shape],
        width=values.channels("width", given.get("width"), outputs),
    )


def limits(outputs: int, inputs: int, given: Mapping[str, Any]) -> common_pb2.Limits:
    """The `LimitSettings` among `given`."""
    return common_pb2.Limits(
        **{
            name: values.channels(name, given.get(name), outputs if name[0] == "y" else inputs)
            for name in LimitSettings.__annotations__
        }
    )


def loop_config(outputs: int, inputs: int, given: Mapping[str, Any]) -> loop_pb2.LoopConfig:
    """The loop that `Settings` describe."""
    check_keywords(given, Settings.__annotations__)
    outputs = values.integer("outputs", outputs, 1, MAX_CHANNELS)
    inputs = values.integer("inputs", inputs, 1, MAX_CHANNELS)
    return loop_pb2.LoopConfig(
        outputs=outputs,
        inputs=inputs,
        controller=controllers.choose(given.get("controller")).to_proto(outputs, inputs),
        cost=cost(outputs, inputs, given),
        limits=limits(outputs, inputs, given),
        u0=values.channels("u0", given.get("u0"), inputs),
        probe=values.channels("probe", given.get("probe"), inputs),
        delay=values.optional_integer("delay", given.get("delay")),
        seed=values.optional_integer("seed", given.get("seed"), 2**64 - 1),
    )


def _weight(name: str, value: ArrayLike | None, size: int) -> common_pb2.Matrix | None:
    """A flat array is the diagonal."""
    if value is not None and (given := values.array(name, value)).shape == (size,):
        value = np.diag(given)
    return values.matrix(name, value, size, size)
