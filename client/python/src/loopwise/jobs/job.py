"""Jobs on one server."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import shlex
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from loopwise.errors import FailedPrecondition, NotFound, Timeout, Unavailable
from loopwise.jobs import scalars
from loopwise.jobs.progress import progress_bar
from loopwise.jobs.runs import to_frame
from loopwise.jobs.spec import SpecLike, load_spec
from loopwise.jobs.trajectory import Trajectory, fetch_trajectory
from loopwise.rpc import Rpc
from loopwise.session import Session, open_session
from loopwise.v1 import jobs_pb2 as pb
from loopwise.v1.spec_pb2 import Spec

if TYPE_CHECKING:
    import pandas as pd

PATIENCE = 120.0  # seconds for which a server may be away before waiting or fetching gives up
_QUIET_SECONDS = 10.0  # after which a silent watch is begun anew
_SUBMIT_TIMEOUT = 60.0
_UNDER_WAY = ("queued", "running")


class Job:
    """A job on a server. Its attributes date from the last `refresh`, `wait` or `cancel`."""

    def __init__(self, rpc: Rpc, info: pb.Job) -> None:
        self._rpc = rpc
        self._info = info

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.name!r}: {self.state}, {self.finished} of {self.runs} runs>"

    @property
    def id(self) -> str:
        return self._info.id

    @property
    def name(self) -> str:
        return self._info.name

    @property
    def state(self) -> str:
        """queued, running, done, cancelled or failed."""
        return pb.JobState.Name(self._info.state).removeprefix("JOB_STATE_").lower()

    @property
    def error(self) -> str:
        """Why the job failed, if it did."""
        return self._info.error

    @property
    def runs(self) -> int:
        return self._info.runs

    @property
    def finished(self) -> int:
        """How many runs have a result, those that diverged or failed included."""
        return self._info.runs_finished

    @property
    def diverged(self) -> int:
        return self._info.runs_diverged

    @property
    def failed(self) -> int:
        """How many runs had a plant or weights that their controller refused."""
        return self._info.runs_failed

    @property
    def created(self) -> datetime:
        return datetime.fromtimestamp(self._info.created_ms / 1000, timezone.utc)

    @property
    def build(self) -> pb.Build:
        """The server's version and instruction level."""
        return self._info.build

    @property
    def spec(self) -> Spec:
        return self._details.spec

    @property
    def layout(self) -> pb.Layout:
        """The labels and columns of the results."""
        return self._details.layout

    def refresh(self) -> Job:
        request = pb.GetJobRequest(job=self.id)
        self._info = self._rpc.unary("JobService/GetJob", request, pb.GetJobResponse).job
        return self

    def wait(self, timeout: float | None = None, *, quiet: bool = False) -> Job:
        """Returns once the job is done or cancelled, showing progress unless `quiet`.

        It waits through a restart of the server. Ctrl-C and `Timeout` leave the job running.
        """
        with self.advising():
            self._wait(timeout, quiet)
        return self

    def cancel(self) -> Job:
        """Stops the job, and keeps the runs that have finished."""
        request = pb.CancelJobRequest(job=self.id)
        self._info = self._rpc.unary("JobService/CancelJob", request, pb.CancelJobResponse).job
        return self

    def delete(self) -> None:
        """Stops the job, and deletes it with its results, if they are still there."""
        request = pb.DeleteJobRequest(job=self.id)
        # A retry finds nothing when the first try worked.
        with contextlib.suppress(NotFound):
            self._rpc.unary("JobService/DeleteJob", request, pb.DeleteJobResponse)

    def results(self, *, wait: bool = True) -> pd.DataFrame:
        """A row per run, as in runs.csv. Without `wait`, the runs that have finished so far."""
        import pandas as pd

        if wait:
            self.wait()
        chunks = list(self.chunks(curves=False)) or [pb.ResultsResponse()]
        return pd.concat([to_frame(self.layout, chunk) for chunk in chunks], ignore_index=True)

    def export(
        self, out: str | os.PathLike[str], *, wait: bool = True, quiet: bool = False
    ) -> pd.DataFrame:
        """Writes runs.csv, summary.csv and report.html into `out`, and returns the summary."""
        from loopwise.report.files import publish

        with self.advising():
            return publish([JobSource(self, wait=wait)], Path(out), quiet=quiet)

    def trajectory(self, run: int, start: int = 0, stop: int | None = None) -> Trajectory:
        """Steps `start` up to `stop` of the run with this number, which the server runs again."""
        request = pb.TrajectoryRequest(
            job=self.id,
            run=scalars.whole("run", run, 64),
            start=scalars.whole("start", start, 32),
            stop=None if stop is None else scalars.whole("stop", stop, 32),
        )
        return fetch_trajectory(self._rpc, request)

    def open_session(self, run: int) -> Session:
        """A live session with a run's controller, settings and seed.

        Given the run's readings and references, it answers with the run's actions.
        """
        return open_session(self._rpc, self.trajectory(run, stop=1).config)

    def chunks(self, *, curves: bool) -> Iterator[pb.ResultsResponse]:
        """The finished runs in order, as the server sends them. It resumes a broken stream."""
        request = pb.ResultsRequest(job=self.id, with_curves=curves)
        contact = _Contact(self._rpc)
        while True:
            with contact.tolerating():
                for chunk in self._rpc.stream("JobService/Results", request, pb.ResultsResponse):
                    if chunk.runs:
                        request.start = chunk.runs[-1] + 1
                        yield chunk
                    contact.made()
                return

    @contextlib.contextmanager
    def advising(self) -> Iterator[None]:
        """On Ctrl-C, says how to find the job again."""
        try:
            yield
        except KeyboardInterrupt:
            print(self._advice(), file=sys.stderr)
            raise

    def _advice(self) -> str:
        if self._rpc.server is not None:
            return (
                f"Job {self.id} runs while this private server does, and again when one starts on "
                f"the same data folder. To find it: client.job({self.id!r})"
            )
        address = shlex.quote(self._rpc.endpoint.address)
        command = f"loopwise jobs follow {self.id} --server {address}"
        return f"Job {self.id} stays on the server. To find it again: {command}"

    @functools.cached_property
    def _details(self) -> pb.GetJobResponse:
        request = pb.GetJobRequest(job=self.id, with_spec=True)
        return self._rpc.unary("JobService/GetJob", request, pb.GetJobResponse)

    def _wait(self, timeout: float | None, quiet: bool, abandoned: Event | None = None) -> None:
        seconds = math.inf if timeout is None else scalars.number("timeout", timeout)
        with progress_bar(self.runs, quiet=quiet) as show:
            for _ in self._watch(time.monotonic() + seconds):
                if abandoned is not None and abandoned.is_set():
                    return
                lost = f", {self.diverged} diverged" if self.diverged else ""
                show(self.finished, self.state + lost)
        if self.state == "failed":
            raise FailedPrecondition(f"job {self.id} failed: {self.error}")

    def _watch(self, deadline: float) -> Iterator[None]:
        """Yields whenever the job has moved on, until it has ended."""
        request = pb.WatchJobRequest(job=self.id)
        contact = _Contact(self._rpc)
        while self.state in _UNDER_WAY:
            # Each message has a timeout of its own, so near the deadline a watch is begun anew.
            silence = min(max(deadline - time.monotonic(), 0.1), _QUIET_SECONDS)
            updates = self._rpc.stream(
                "JobService/WatchJob", request, pb.WatchJobResponse, timeout=silence
            )
            with contact.tolerating(), contextlib.closing(updates):
                for count, update in enumerate(updates):
                    self._info = update.job
                    contact.made()
                    yield
                    if count and time.monotonic() + silence > deadline:
                        break
            if self.state in _UNDER_WAY and time.monotonic() >= deadline:
                raise Timeout(f"job {self.id} goes on: {self.finished} of {self.runs} runs done")


class JobSource:
    """A job as the source of a report."""

    def __init__(self, job: Job, *, wait: bool) -> None:
        self._job = job
        self._wait = wait
        self.spec, self.layout, self.build = job.spec, job.layout, job.build

    def chunks(self, *, quiet: bool) -> Iterator[pb.ResultsResponse]:
        if self._wait:
            self._job._wait(None, quiet)
        return self._job.chunks(curves=True)

    def trajectories(self, windows: Sequence[tuple[int, int]]) -> list[Trajectory]:
        pool = ThreadPoolExecutor(2)
        try:
            return list(pool.map(lambda window: self._job.trajectory(*window), windows))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


class _Contact:
    """Bears with a server that is away, for at most PATIENCE seconds on end."""

    def __init__(self, rpc: Rpc) -> None:
        self._may_return = rpc.server is None
        self.made()

    def made(self) -> None:
        self._last = time.monotonic()

    @contextlib.contextmanager
    def tolerating(self) -> Iterator[None]:
        try:
            yield
        except Timeout as error:
            gone = isinstance(error, Unavailable) and not self._may_return
            if gone or time.monotonic() - self._last > PATIENCE:
                raise
            time.sleep(0.05)


def submit(
    rpc: Rpc,
    spec: SpecLike,
    *,
    seeds: int | None = None,
    runs: range | None = None,
    request_id: str | None = None,
) -> Job:
    """Queues a spec, or only the `runs` with these numbers.

    A submission that is sent again makes no second job. To have that across calls or processes,
    give each the same `request_id`.
    """
    share: dict[str, Any] = {}
    if runs is not None:
        if not isinstance(runs, range) or runs.step != 1 or runs.start < 0 or not runs:
            raise scalars.refuse("runs", "a range such as range(0, 100)", runs)
        share = {"start": runs.start, "stop": runs.stop}
    request = pb.SubmitJobRequest(
        spec=load_spec(spec, seeds=seeds), request_id=request_id or uuid.uuid4().hex, **share
    )
    reply = rpc.unary(
        "JobService/SubmitJob", request, pb.SubmitJobResponse, timeout=_SUBMIT_TIMEOUT
    )
    return Job(rpc, reply.job)


def check(rpc: Rpc, spec: Spec) -> pb.CheckSpecResponse:
    """Has the server check a spec, without running it."""
    request = pb.CheckSpecRequest(spec=spec)
    return rpc.unary("JobService/CheckSpec", request, pb.CheckSpecResponse, timeout=_SUBMIT_TIMEOUT)


def list_jobs(rpc: Rpc) -> list[Job]:
    """Every job on the server, oldest first."""
    pages = rpc.stream("JobService/ListJobs", pb.ListJobsRequest(), pb.ListJobsResponse)
    return [Job(rpc, info) for page in pages for info in page.jobs]


def get_job(rpc: Rpc, job_id: str) -> Job:
    return Job(rpc, pb.Job(id=job_id)).refresh()
