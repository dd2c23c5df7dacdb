"""A spec's `sweep`: it replaces each plant, signal or controller by a variant per point of a grid.

A key is an option, such as `memory` or `parameters.mass`. It may start with a label or a list's
name, as in `tracker.memory` or `controllers.delay`. Without one it goes to the first of plants,
controllers, disturbances and references in which some entry has that option.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from loopwise.errors import InvalidArgument
from loopwise.jobs import scalars, shorthand
from loopwise.jobs.fields import Filler
from loopwise.v1.spec_pb2 import Spec

_LISTS = ("plants", "controllers", "disturbances", "references")
_MAX_VARIANTS = 256  # of one list, as on the server


@dataclass(frozen=True)
class _Axis:
    key: str  # as written
    option: str  # less any label
    values: list[Any]
    entries: list[tuple[str, int]]  # the list and the place of each entry that it applies to

    @property
    def path(self) -> list[str]:
        return self.option.split(".")


def apply_sweep(spec: Spec, sweep: Any, filler: Filler) -> None:
    if not isinstance(sweep, Mapping):
        raise scalars.refuse("sweep", "options, each with a list of values", sweep)
    axes = [_axis(spec, str(key), values) for key, values in sweep.items()]
    variants = {name: _vary(spec, name, axes, filler) for name in _LISTS}
    for name, entries in variants.items():
        spec.ClearField(name)
        getattr(spec, name).extend(entries)
    # A controller that meets only some labels meets all their variants.
    for controller, name in itertools.product(spec.controllers, set(_LISTS) - {"controllers"}):
        only = getattr(controller, name)
        swept = [each for each in spec.swept if each.kind == name[:-1]]
        labels = [[each.label for each in swept if each.base == base] or [base] for base in only]
        only[:] = dict.fromkeys(itertools.chain(*labels))


def _axis(spec: Spec, key: str, values: Any) -> _Axis:
    if not isinstance(values, (list, tuple, range, np.ndarray)) or not len(values):
        raise scalars.refuse(f"sweep.{key}", "a list of values", values)
    if len(values) > _MAX_VARIANTS:
        raise InvalidArgument(f"sweep.{key}: more than the limit of {_MAX_VARIANTS} values")
    if len({_text(value) for value in values}) < len(values):
        raise InvalidArgument(f"sweep.{key}: a value is there twice")
    for name, labelled in [(name, labelled) for labelled in (True, False) for name in _LISTS]:
        found: dict[str, list[tuple[str, int]]] = {}
        for place, entry in enumerate(getattr(spec, name)):
            starts = (f"{_label(name, entry)}.", f"{name}.") if labelled else ("",)
            for option in (key.removeprefix(start) for start in starts if key.startswith(start)):
                if _takes(entry, option):
                    found.setdefault(option, []).append((name, place))
        for option, entries in found.items():
            return _Axis(key, option, list(values), entries)
    advice = "; a plant's parameter is written as parameters.NAME"
    if key in ("steps", "seeds"):
        advice = f"; give {key} itself a list"
    raise InvalidArgument(f"sweep.{key}: no plant, controller or signal has this option{advice}")


def _takes(entry: Any, option: str) -> bool:
    first, _, rest = option.partition(".")
    if first.lower() == "parameters" and hasattr(entry, "parameters") and not entry.catalogue:
        return rest in (parameter.name for parameter in entry.parameters)
    return first.lower() in _options(entry)


def _vary(spec: Spec, name: str, axes: list[_Axis], filler: Filler) -> list[Any]:
    variants: list[Any] = []
    for place, entry in enumerate(getattr(spec, name)):
        own = [axis for axis in axes if (name, place) in axis.entries]
        if own and len(variants) + math.prod(len(axis.values) for axis in own) > _MAX_VARIANTS:
            raise InvalidArgument(f"sweep: it makes more than the limit of {_MAX_VARIANTS} {name}")
        base = _label(name, entry)
        for point in itertools.product(*(axis.values for axis in own)):
            variant = type(entry)()
            variant.CopyFrom(entry)
            settings = list(zip(own, point, strict=True))
            if settings:
                variant.name = variant_label(base, {a.option: _text(v) for a, v in settings})
            for axis, value in settings:
                _set(spec, variant, axis, value, filler)
                spec.swept.add(
                    kind=name[:-1],
                    label=variant.name,
                    base=base,
                    option=axis.key,
                    value=_text(value),
                )
            variants.append(variant)
    return variants


def variant_label(base: str, settings: Mapping[str, str]) -> str:
    listed = ", ".join(f"{option}={value}" for option, value in settings.items())
    return f"{base} ({listed})" if listed else base


def _set(spec: Spec, entry: Any, axis: _Axis, value: Any, filler: Filler) -> None:
    where = f"sweep.{axis.key}"
    first = axis.path[0].lower()
    if first == "cost" or _options(entry)[first].DESCRIPTOR.name == "Cost":
        _inherit_cost(spec, entry, where)
    message, path = entry, axis.path
    while True:
        name, *path = path
        name = name.lower()
        if (owner := _options(message).get(name)) is None:
            raise InvalidArgument(f"{where}: there is no option {name!r}")
        if not path:
            return filler.replace(owner, name, value, where)
        message = getattr(owner, name)
        if name == "parameters" and len(path) == 1:
            message, path = _named(message, path[0]), ["expression"]
        elif name == "disturbances" and hasattr(message, "add") and len(path) > 1:
            message, path = _named(message, path[0]), path[1:]
        elif not hasattr(message, "DESCRIPTOR"):
            raise InvalidArgument(f"{where}: {name} has no options")


def _inherit_cost(spec: Spec, entry: Any, where: str) -> None:
    """The weights that the sweep leaves alone stay the spec's."""
    if entry.HasField("cost"):
        return
    if spec.cost_changes:
        raise InvalidArgument(f"{where}: a cost cannot be swept beside cost_changes")
    entry.cost.CopyFrom(spec.cost)


def _named(items: Any, name: str) -> Any:
    found = [item for item in items if item.name == name]
    return found[0] if found else items.add(name=name)


def _options(message: Any) -> dict[str, Any]:
    """For each option of a message or of its kind, the message that has the field."""
    fields = message.DESCRIPTOR.fields_by_name
    parts = [*shorthand.INLINED.get(message.DESCRIPTOR.name, ())]
    parts += ["cost"] * (message.DESCRIPTOR.name == "Plant")
    parts = [part for part in parts if not fields[part].containing_oneof] + [_kind(message) or ""]
    options: dict[str, Any] = {}
    for part in parts:
        if part and fields[part].message_type:
            options |= _options(getattr(message, part))
    groups = {name: field.containing_oneof for name, field in fields.items() if name != "name"}
    rivals = {name for name, group in groups.items() if group and group.name == "kind"}
    return options | dict.fromkeys(groups.keys() - (rivals - {_kind(message)}), message)


def _kind(message: Any) -> str | None:
    return message.WhichOneof("kind") if "kind" in message.DESCRIPTOR.oneofs_by_name else None


def _label(name: str, entry: Any) -> str:
    """The label that the server would give."""
    if name == "controllers":
        return str(entry.name or _kind(entry.controller) or "auto")
    unset = "zero" if name == "references" else "none"
    return str(entry.name or getattr(entry, "catalogue", "") or _kind(entry) or unset)


def _text(value: Any) -> str:
    plain = json.dumps(value, ensure_ascii=False, default=_plain)
    return plain.replace('"', "")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
