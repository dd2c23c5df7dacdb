"""Spreads a spec's runs over a Dask cluster.

Each task is a share of the runs, and depends on nothing but the spec, so Dask may run it anywhere
and again. Shares are taken in order, a few at a time, which bounds the memory on every side. Each
is cut as it is submitted, for the workers that there are then, and to last a few seconds. So little
work is ever promised, and workers that join get their part of the rest.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from loopwise.benchmark import tasks
from loopwise.errors import Error, FailedPrecondition, Timeout, Unavailable
from loopwise.jobs.progress import progress_bar
from loopwise.jobs.spec import count_seeds
from loopwise.jobs.trajectory import Trajectory
from loopwise.v1 import jobs_pb2
from loopwise.v1.spec_pb2 import Spec

MAX_SHARE = 10_000  # runs
_SHARE_SECONDS = 5.0  # a hundred times what a task costs to start
_SHARES_PER_THREAD = 8
_IN_FLIGHT_PER_THREAD = 4
_LANES = 8  # the server steps this many seeds together
_RETRIES = 2
_INLINE_BYTES = 1 << 18
_CONNECT_SECONDS = 10
_POLL_SECONDS = 1  # how soon new workers are noticed
_NO_WORKER_SECONDS = 1800  # long, since workers may be waiting in a batch queue


@contextlib.contextmanager
def connect_scheduler(scheduler: Any) -> Iterator[Any]:
    """A Dask client for an address or a cluster. One that is given is used, and left open."""
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise FailedPrecondition("scheduler: needs Dask; pip install 'loopwise[dask]'") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    try:
        if isinstance(scheduler, str):
            get_address_host_port(scheduler)  # a client with a malformed address hangs as it closes
        client: Any = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise Unavailable(f"scheduler: cannot reach Dask at {scheduler}: {error}") from None
    with client:
        yield client


class ClusterSource:
    """A spec's runs on a cluster, as the source of a report. They begin at once."""

    def __init__(self, client: Any, spec: Spec, isa: str | None) -> None:
        self._client = client
        self._isa = isa
        self.spec = spec
        # Dask prefers the workers that hold a task's inputs, so only a large spec is stored there.
        # It is the result of a task, which unlike scattered data comes back if its worker dies.
        data = spec.SerializeToString()
        large = len(data) > _INLINE_BYTES
        self._shared_spec = client.submit(bytes, data, pure=False) if large else data
        self._origin, layout = self._result(self._submit(tasks.check_spec, retries=0))
        self.layout = jobs_pb2.Layout.FromString(layout)
        self.build = jobs_pb2.Build(
            version=self._origin.version, instruction_level=self._origin.instruction_level
        )
        self._submitted = 0  # runs
        self._affordable = 0  # the runs that take _SHARE_SECONDS, going by the latest share
        self._pending: deque[tuple[range, Any]] = deque()
        self._top_up()

    def chunks(self, *, quiet: bool) -> Iterator[jobs_pb2.ResultsResponse]:
        with progress_bar(self.layout.runs, quiet=quiet) as show:
            while self._pending:
                share, future = self._pending[0]
                show(share.start, "on the cluster")
                chunks, seconds = self._checked(future, meanwhile=self._top_up)
                self._affordable = int(len(share) * _SHARE_SECONDS / seconds)
                self._pending.popleft()
                self._top_up()
                yield from map(jobs_pb2.ResultsResponse.FromString, chunks)

    def close(self) -> None:
        """Withdraws the shares that have not begun."""
        while self._pending:
            self._pending.pop()[1].release()

    def trajectories(self, windows: Sequence[tuple[int, int]]) -> list[Trajectory]:
        size = max(1, math.ceil(len(windows) / max(self._threads(), 1)))
        batches = [windows[i : i + size] for i in range(0, len(windows), size)]
        futures = [self._submit(tasks.run_trajectories, batch) for batch in batches]
        return [trajectory for future in futures for trajectory in self._checked(future)]

    def _top_up(self) -> None:
        runs, threads = self.layout.runs, max(self._threads(), 2)
        sizes = runs, count_seeds(self.spec), len(self.spec.controllers)
        while self._submitted < runs and len(self._pending) < _IN_FLIGHT_PER_THREAD * threads:
            share = cut_share(self._submitted, *sizes, threads, self._affordable)
            self._submitted = share.stop
            future = self._submit(tasks.run_share, share, priority=-share.start)
            self._pending.append((share, future))

    def _submit(self, task: Callable[..., Any], *arguments: Any, **options: int) -> Any:
        options = {"retries": _RETRIES} | options
        return self._client.submit(
            task, self._shared_spec, self._isa, *arguments, pure=False, **options
        )

    def _threads(self) -> int:
        return int(sum(self._client.nthreads().values()))

    def _checked(self, future: Any, meanwhile: Callable[[], None] = lambda: None) -> Any:
        origin, value = self._result(future, meanwhile)
        if origin != self._origin:
            raise FailedPrecondition(
                f"the workers' servers differ, and so would their numbers: {self._origin}, but "
                f"{origin}. Install one build everywhere, and pin the level with --isa"
            )
        return value

    def _result(self, future: Any, meanwhile: Callable[[], None] = lambda: None) -> Any:
        """Waits for as long as the cluster has workers."""
        deadline = time.monotonic() + _NO_WORKER_SECONDS
        try:
            while True:
                with contextlib.suppress(asyncio.TimeoutError):
                    return future.result(timeout=_POLL_SECONDS)
                if future.status == "error":
                    return future.result()
                meanwhile()
                if self._threads():
                    deadline = time.monotonic() + _NO_WORKER_SECONDS
                elif time.monotonic() > deadline:
                    raise Timeout(f"the cluster has had no worker for {_NO_WORKER_SECONDS} s")
        except Error:
            raise
        except (Exception, asyncio.CancelledError) as error:
            # Dask passes on whatever went wrong, such as a worker that lacks this package.
            cause = repr(error) if self._client.status == "running" else "the scheduler has gone"
            raise Unavailable(f"the cluster could not run a task: {cause}") from error


def cut_share(
    start: int, runs: int, seeds: int, controllers: int, threads: int, affordable: int
) -> range:
    """The share that begins at `start`. The last ones shrink, so that all threads finish together.

    It has at most `affordable` runs, or one batch. A scenario's runs are seeds × controllers. Its
    controllers share each seed's draw, and the server steps a batch of seeds together, so the cuts
    keep both whole where they can.
    """
    scenario, batch = seeds * controllers, _LANES * controllers
    longest = min(runs // (_SHARES_PER_THREAD * threads), MAX_SHARE, max(affordable, batch))
    shortest = max(batch, longest // 8)
    wanted = min(longest, max((runs - start) // (2 * threads), shortest))
    left = scenario - start % scenario
    if wanted >= left:
        size = wanted - (wanted - left) % scenario
    elif wanted >= batch:
        size = wanted - wanted % batch
    else:
        # Runs are few, so each scenario is dealt evenly to all the threads.
        parts = threads * math.ceil(seeds / (_LANES * threads))
        size = min(controllers * math.ceil(seeds / parts), left)
    return range(start, min(start + size, runs))
