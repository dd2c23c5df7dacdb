"""What runs on a Dask worker. Each task has a private one-core server, and leaves nothing."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ParamSpec, TypeVar

from loopwise.client import connect
from loopwise.errors import Error
from loopwise.jobs.job import check, submit
from loopwise.jobs.trajectory import Trajectory, fetch_trajectory
from loopwise.private_server import find_binary
from loopwise.rpc import Rpc
from loopwise.v1 import jobs_pb2
from loopwise.v1.spec_pb2 import Spec

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Origin:
    """All that decides a run's last bits, besides the spec."""

    version: str
    instruction_level: str
    digest: str  # of the server's binary
    worker: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.worker} has {self.version} (build {self.digest}) at {self.instruction_level}"


def _portable(task: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """Raises Loopwise's errors anew, since the gRPC errors behind them cannot be pickled."""

    @functools.wraps(task)
    def portable(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Value:
        try:
            return task(*arguments, **options)
        except Error as error:
            bare = type(error)(str(error))
        raise bare

    return portable


@_portable
def check_spec(spec: bytes, isa: str | None) -> tuple[Origin, bytes]:
    """The spec's layout."""
    with _server(isa) as rpc:
        reply = check(rpc, Spec.FromString(spec))
    return _origin(reply.build), reply.layout.SerializeToString()


@_portable
def run_share(
    spec: bytes, isa: str | None, runs: range
) -> tuple[Origin, tuple[list[bytes], float]]:
    """The chunks of these runs' results, and the seconds that they took."""
    with _server(isa) as rpc:
        start = time.perf_counter()
        job = submit(rpc, Spec.FromString(spec), runs=runs).wait(quiet=True)
        chunks = [chunk.SerializeToString() for chunk in job.chunks(curves=True)]
        return _origin(job.build), (chunks, time.perf_counter() - start)


@_portable
def run_trajectories(
    spec: bytes, isa: str | None, windows: Sequence[tuple[int, int]]
) -> tuple[Origin, list[Trajectory]]:
    """For each run's number and first step, the steps from there on."""
    parsed = Spec.FromString(spec)
    requests = (jobs_pb2.TrajectoryRequest(spec=parsed, run=r, start=s) for r, s in windows)
    with _server(isa) as rpc:
        return _origin(check(rpc, parsed).build), [fetch_trajectory(rpc, r) for r in requests]


@contextlib.contextmanager
def _server(isa: str | None) -> Iterator[Rpc]:
    with connect(server_flags=["--job_workers=1", *([f"--isa={isa}"] if isa else [])]) as client:
        yield client.rpc


def _origin(build: jobs_pb2.Build) -> Origin:
    from distributed import get_worker

    binary = find_binary()
    digest = _digest(binary, os.stat(binary).st_mtime_ns)
    return Origin(build.version, build.instruction_level, digest, get_worker().address)


@functools.cache
def _digest(binary: str, modified: int) -> str:
    """`modified` keeps a replaced binary from meeting its forerunner's digest in the cache."""
    return hashlib.sha256(Path(binary).read_bytes()).hexdigest()[:12]
