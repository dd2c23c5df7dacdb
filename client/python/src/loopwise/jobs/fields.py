"""Fills a message from lists and dicts whose keys are its fields' names, in any case.

The protocol's descriptors drive it, so a new option needs no code here. `shorthand` lists the
shorter ways of writing some messages.
"""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from loopwise.errors import InvalidArgument
from loopwise.jobs import channels, scalars, shorthand

_MAX_ITEMS = 10_000


class Filler:
    """Fills one spec, whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._values_left = scalars.MAX_VALUES

    def fill(self, message: Any, value: Any, where: str = "") -> None:
        message.SetInParent()
        value = shorthand.expand(message.DESCRIPTOR.name, value, where, self._folder)
        if not isinstance(value, Mapping):
            raise scalars.refuse(where or "the spec", "keys and values", value)
        owners = _owners(message)
        given: dict[tuple[int, str], str] = {}
        for key, item in value.items():
            name = str(key).strip().lower()
            place = f"{where}.{key}" if where else str(key)
            if name not in owners:
                raise _unknown_key(place, name, sorted(owners))
            owner = owners[name]
            field = owner.DESCRIPTOR.fields_by_name[name]
            slot = field.containing_oneof.name if field.containing_oneof else name
            if (earlier := given.setdefault((id(owner), slot), key)) != key:
                raise InvalidArgument(f"{place}: give either this or {earlier}, not both")
            self._set(owner, field, item, place)
        for part in shorthand.INLINED.get(message.DESCRIPTOR.name, ()):
            inlined = [k for (owner, _), k in given.items() if owner == id(getattr(message, part))]
            group = message.DESCRIPTOR.fields_by_name[part].containing_oneof
            rival = given.get((id(message), group.name if group else part))
            if inlined and rival:
                place = f"{where}.{inlined[0]}" if where else inlined[0]
                raise InvalidArgument(f"{place}: give either this or {rival}, not both")

    def replace(self, message: Any, name: str, value: Any, where: str) -> None:
        """Gives one field a new value."""
        message.ClearField(name)
        self._set(message, message.DESCRIPTOR.fields_by_name[name], value, where)

    def _set(self, message: Any, field: Any, value: Any, where: str) -> None:
        target = getattr(message, field.name)
        if hasattr(target, "extend"):
            self._extend(target, field, value, where)
        elif field.message_type is None:
            setattr(message, field.name, _scalar(field, value, where))
        elif field.message_type.name == "Matrix":
            values = shorthand.as_matrix(field, self._array(value, where))
            target.rows, target.columns = values.shape
            target.values[:] = values.ravel().tolist()
        else:
            self.fill(target, value, where)

    def _extend(self, target: Any, field: Any, value: Any, where: str) -> None:
        if field.type == FieldDescriptor.TYPE_DOUBLE:
            values = self._array(value, where)
            if values.size != max(values.shape, default=1):
                raise InvalidArgument(f"{where}: expected a list, got the shape {values.shape}")
            target.extend(values.ravel().tolist())
            return
        if field.containing_type.name == "Plant" and field.name in channels.FIELDS:
            items = channels.entries(field.name, value, where)
        elif isinstance(value, Mapping) and field.containing_type.name in shorthand.BY_NAME:
            items = shorthand.named_entries(field, value, where)
        elif not isinstance(value, (list, tuple, range, np.ndarray)):
            items = [(where, value)]
        elif len(value) > _MAX_ITEMS:
            raise InvalidArgument(f"{where}: more than the limit of {_MAX_ITEMS:,} entries")
        else:
            items = [(f"{where}[{i}]", item) for i, item in enumerate(value)]
        self._spend(len(items), where)
        for place, item in items:
            if field.message_type is None:
                target.append(_scalar(field, item, place))
            elif item is None:
                raise InvalidArgument(f"{place}: the entry is empty")
            else:
                self.fill(target.add(), item, place)

    def _array(self, value: Any, where: str) -> Any:
        values = scalars.array(where, value, self._folder)
        if values.size == 0:
            raise scalars.refuse(where, "at least one number", value)
        self._spend(values.size, where)
        return values

    def _spend(self, count: int, where: str) -> None:
        self._values_left -= count
        if self._values_left < 0:
            raise InvalidArgument(f"{where}: a spec holds at most {scalars.MAX_VALUES:,} values")


def _owners(message: Any) -> dict[str, Any]:
    """For each key that `message` takes, the message that has the field."""
    parts = [getattr(message, name) for name in shorthand.INLINED.get(message.DESCRIPTOR.name, ())]
    return {field.name: owner for owner in (*parts, message) for field in owner.DESCRIPTOR.fields}


def _unknown_key(where: str, key: str, known: list[str]) -> InvalidArgument:
    known = ["sweep" if name == "swept" else name for name in known]  # the key that users write
    close = difflib.get_close_matches(key, known, n=1)
    advice = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"
    return InvalidArgument(f"{where}: unknown key; {advice}")


def _scalar(field: Any, value: Any, where: str) -> Any:
    match field.type:
        case FieldDescriptor.TYPE_DOUBLE:
            return scalars.number(where, value)
        case FieldDescriptor.TYPE_UINT32:
            return scalars.whole(where, value, 32)
        case FieldDescriptor.TYPE_UINT64:
            return scalars.whole(where, value, 64)
        case FieldDescriptor.TYPE_BOOL:
            return scalars.truth(where, value)
        case FieldDescriptor.TYPE_ENUM:
            unspecified, *choices = field.enum_type.values
            prefix = unspecified.name.removesuffix("UNSPECIFIED")
            numbers = {c.name.removeprefix(prefix).lower(): c.number for c in choices}
            name = scalars.text(where, value).upper().removeprefix(prefix).lower()
            if name not in numbers:
                raise scalars.refuse(where, f"one of {', '.join(numbers)}", value)
            return numbers[name]
    return scalars.text(where, value)
