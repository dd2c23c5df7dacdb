"""Specs from files and dicts."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loopwise.errors import InvalidArgument
from loopwise.jobs import scalars
from loopwise.jobs.documents import read_document
from loopwise.jobs.fields import Filler
from loopwise.jobs.sweep import apply_sweep
from loopwise.v1.spec_pb2 import Spec

SpecLike = str | os.PathLike[str] | Mapping[str, Any] | Spec

_PAPERS = {
    name: Path(__file__).parent / f"papers/{name}.yaml" for name in ("tracking", "ellipsoid")
}
_BUILT_IN = {
    "paper": [*_PAPERS.values()],
    "adaptive": [Path(__file__).parent / "papers/adaptive.yaml"],
}


def load_spec(spec: SpecLike, *, seeds: int | None = None) -> Spec:
    """The message that a YAML file, a JSON file or a dict describes, with its files inlined.

    Files are sought beside the spec, or for a dict in the working folder. `seeds` replaces the
    spec's number of seeds. Sizes and ranges are left for the server to check.
    """
    message = Spec()
    if isinstance(spec, Spec):
        message.CopyFrom(spec)
    elif isinstance(spec, (str, os.PathLike)):
        _fill_from_file(message, Path(spec))
    else:
        _fill(message, spec, Path())
    if seeds is not None:
        message.ClearField("seed_list")
        message.seeds = scalars.whole("seeds", seeds, 32)
    return message


def load_specs(spec: SpecLike, *, seeds: int | None = None) -> list[Spec]:
    """As `load_spec`, but "paper" and "adaptive" stand for the specs that come with Loopwise."""
    chosen = _BUILT_IN[spec] if isinstance(spec, str) and spec in _BUILT_IN else [spec]
    return [load_spec(each, seeds=seeds) for each in chosen]


def count_seeds(spec: Spec) -> int:
    return len(spec.seed_list) or spec.seeds or 1


def is_paper(spec: Spec) -> bool:
    """Whether `spec` is one of the papers' experiments, with any number of seeds."""
    return spec.name in _PAPERS and spec == load_spec(_PAPERS[spec.name], seeds=spec.seeds)


def _fill(message: Spec, document: Any, folder: Path) -> None:
    filler = Filler(folder)
    keys = document if isinstance(document, Mapping) else {}
    sweep = next((key for key in keys if str(key).strip().lower() == "sweep"), None)
    if sweep is None:
        return filler.fill(message, document)
    filler.fill(message, {key: value for key, value in document.items() if key != sweep})
    apply_sweep(message, document[sweep], filler)


def _fill_from_file(message: Spec, path: Path) -> None:
    document = read_document(path)
    if document is None:
        raise InvalidArgument(f"{path}: the file holds no spec")
    try:
        _fill(message, document, path.parent)
    except InvalidArgument as error:
        raise InvalidArgument(f"{path}: {error}") from None
    message.name = message.name or scalars.text("name", path.stem)
