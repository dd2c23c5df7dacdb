"""Reads YAML and JSON files into lists and dicts, refusing keys that are given twice.

YAML's scalars all stay text, and the field that takes one decides what it means. So `1e-4` is a
number where a number is wanted, and `no`, `010` and `1:30` are themselves where a label is.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from loopwise.errors import InvalidArgument
from loopwise.text import read_text

_STANDARD_TAG = "tag:yaml.org,2002:"


def read_document(path: Path) -> Any:
    """The contents of a file: JSON if its name ends in .json, else YAML."""
    text = _source(path)
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=_unique)
        return _plain(yaml.compose(text, yaml.SafeLoader), {})
    except json.JSONDecodeError as error:
        raise InvalidArgument(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InvalidArgument(f"{path}, line {line}: not YAML: {cause}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InvalidArgument(f"{path}: {error}") from None
    except RecursionError:
        raise InvalidArgument(f"{path}: nested too deeply, or an anchor holds itself") from None


def line_of(path: Path, keys: Iterable[object]) -> int:
    """The line of the entry that `keys` lead to in a YAML file, or of the last one on the way."""
    node, line = yaml.compose(_source(path), yaml.SafeLoader), 0
    for key in keys:
        for name, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if name.value == key:
                node, line = value, name.start_mark.line
                break
    return line + 1


def _source(path: Path) -> str:
    """Text that was copied from a web page has no-break spaces, which YAML takes for letters."""
    return read_text(path).replace("\xa0", " ")


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the key {key!r} is given twice")
        mapping[key] = value
    return mapping


def _plain(node: yaml.Node | None, seen: dict[int, Any]) -> Any:
    """Converts each node once, however many aliases name it."""
    if node is None or node.tag == _STANDARD_TAG + "null":
        return None
    if not node.tag.startswith(_STANDARD_TAG):
        raise ValueError(f"line {node.start_mark.line + 1}: specs have no tag {node.tag}")
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if id(node) not in seen:
        if isinstance(node, yaml.MappingNode):
            seen[id(node)] = _mapping(node, seen)
        else:
            seen[id(node)] = [_plain(item, seen) for item in node.value]
    return seen[id(node)]


def _mapping(node: yaml.MappingNode, seen: dict[int, Any]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"line {line}: a key must be a name")
        if key.value in own:
            raise ValueError(f"line {line}: the key {key.value!r} is given twice")
        own[key.value] = _plain(value, seen)
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if not isinstance(base, dict):
            raise ValueError(f"line {node.start_mark.line + 1}: << takes mappings only")
        own = base | own
    return own
