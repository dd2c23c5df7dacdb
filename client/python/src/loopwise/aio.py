"""The client for asyncio: the same names, awaited.

    async with loopwise.aio.connect() as client:
        async with client.open(outputs=1, inputs=1, u_min=0, u_max=100) as session:
            u = await session.step(y, r)

Each call runs the blocking client's on a thread, which waits without the GIL. So both clients have
the same logic and the same transports, and the event loop is never held up.
"""

from __future__ import annotations

import asyncio
import functools
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from numpy.typing import ArrayLike

from loopwise import client as blocking_client
from loopwise import jobs as blocking_jobs
from loopwise import session as blocking_session
from loopwise.changes import Change
from loopwise.labels import PerChannel
from loopwise.status import Step
from loopwise.values import Array

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

    from loopwise.jobs.simulation import Simulation as BlockingSimulation
    from loopwise.v1.jobs_pb2 import Layout
    from loopwise.v1.spec_pb2 import Spec

# Threads start only as calls overlap. Calls beyond this many at once wait their turn.
_MAX_CALLS = 1024

P = ParamSpec("P")
T = TypeVar("T")


class _Handle:
    """Wraps an object of the blocking client."""

    def __init__(self, blocking: Any, threads: ThreadPoolExecutor) -> None:
        self._blocking = blocking
        self._threads = threads

    async def _run(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.wrap_future(self._threads.submit(function, *args, **kwargs))

    def __repr__(self) -> str:
        return f"<asyncio {repr(self._blocking).lstrip('<')}"


class _Closable(_Handle):
    async def close(self) -> None:
        await self._run(self._blocking.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


C = TypeVar("C", bound=_Closable)


class _Opening(Generic[C], Coroutine[Any, Any, C]):
    """A coroutine whose result can also be entered directly, by `async with`."""

    def __init__(self, coroutine: Coroutine[Any, Any, C]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, C]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self) -> C:
        self._opened = await self
        return self._opened

    async def __aexit__(self, *exception: object) -> None:
        await self._opened.close()


def _awaited(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: _Handle, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(method, self._blocking, *args, **kwargs)

    return call


class Session(_Closable):
    """`loopwise.Session`, awaited. A step that is cancelled counts as one that timed out."""

    def __init__(self, blocking: blocking_session.Session, threads: ThreadPoolExecutor) -> None:
        super().__init__(blocking, threads)
        self.id, self.name = blocking.id, blocking.name
        self.outputs, self.inputs = blocking.outputs, blocking.inputs
        self.disturbances, self.labels = blocking.disturbances, blocking.labels
        self._stepper = blocking._stepper
        self._turn = asyncio.Lock()
        self._cancelled: Future[Array] | None = None

    async def step(
        self,
        y: PerChannel,
        r: PerChannel | None = None,
        *,
        d: PerChannel | None = None,
        y_low: PerChannel | None = None,
        y_high: PerChannel | None = None,
        price: PerChannel | None = None,
        applied: PerChannel | None = None,
        preview: PerChannel | None = None,
        new_episode: ArrayLike = False,
        timeout: float | None = None,
    ) -> Array:
        """See `loopwise.Session.step`."""
        async with self._turn:
            if self._cancelled is not None:
                await _finished(self._cancelled)
                self._stepper.resume(lost=int(self._cancelled.exception() is None))
                self._cancelled = None
            step: Future[Array] = self._threads.submit(
                self._blocking.step,
                y,
                r,
                d=d,
                y_low=y_low,
                y_high=y_high,
                price=price,
                applied=applied,
                preview=preview,
                new_episode=new_episode,
                timeout=timeout,
            )
            try:
                await _finished(step)
            except asyncio.CancelledError:
                self._stepper.interrupt()
                self._cancelled = step
                raise
            return step.result()

    @property
    def last(self) -> Step | None:
        return self._stepper.last

    async def move(self, to: Client, *, name: str | None = None) -> Session:
        """See `loopwise.Session.move`."""
        moved = await self._run(self._blocking.move, to._blocking, name=name)
        return type(self)(moved, to._threads)

    info = _awaited(blocking_session.Session.info)
    model = _awaited(blocking_session.Session.model)
    plan = _awaited(blocking_session.Session.plan)
    history = _awaited(blocking_session.Session.history)
    snapshot = _awaited(blocking_session.Session.snapshot)
    update = _awaited(blocking_session.Session.update)
    freeze = _awaited(blocking_session.Session.freeze)
    take_over = _awaited(blocking_session.Session.take_over)
    resume = _awaited(blocking_session.Session.resume)
    claim = _awaited(blocking_session.Session.claim)
    skip = _awaited(blocking_session.Session.skip)
    delete = _awaited(blocking_session.Session.delete)


class Fleet(Session):
    """`loopwise.Fleet`, awaited."""

    @property
    def count(self) -> int:
        return len(self._blocking)

    def __len__(self) -> int:
        return self.count


def _finished(work: Future[Any]) -> Awaitable[None]:
    """Waits for `work`, which goes on if the wait is cancelled."""
    loop = asyncio.get_running_loop()
    done: asyncio.Future[None] = loop.create_future()

    def finish() -> None:
        if not done.cancelled():
            done.set_result(None)

    def wake(_: object) -> None:
        if not done.cancelled():
            loop.call_soon_threadsafe(finish)

    work.add_done_callback(wake)
    return done


def _opening(
    method: Callable[Concatenate[Any, P], blocking_session.Session], _: type[C]
) -> Callable[Concatenate[Any, P], _Opening[C]]:
    async def make(self: _Handle, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        session = await self._run(method, self._blocking, *args, **kwargs)
        is_fleet = isinstance(session, blocking_session.Fleet)
        return (Fleet if is_fleet else Session)(session, self._threads)

    @functools.wraps(method)
    def call(self: _Handle, /, *args: P.args, **kwargs: P.kwargs) -> _Opening[C]:
        return _Opening(make(self, *args, **kwargs))

    return call


class Job(_Handle):
    """`loopwise.Job`, awaited. Cancelling a wait leaves the job running."""

    _blocking: blocking_jobs.Job

    async def refresh(self) -> Job:
        await self._run(self._blocking.refresh)
        return self

    async def wait(self, timeout: float | None = None, *, quiet: bool = False) -> Job:
        abandoned = threading.Event()
        try:
            await self._run(self._blocking._wait, timeout, quiet, abandoned)
        finally:
            abandoned.set()
        return self

    async def cancel(self) -> Job:
        await self._run(self._blocking.cancel)
        return self

    async def results(self, *, wait: bool = True) -> pd.DataFrame:
        if wait:
            await self.wait()
        return await self._run(self._blocking.results, wait=False)

    async def export(
        self, out: str | os.PathLike[str], *, wait: bool = True, quiet: bool = False
    ) -> pd.DataFrame:
        if wait:
            await self.wait(quiet=quiet)
        return await self._run(self._blocking.export, out, wait=False, quiet=quiet)

    @property
    async def spec(self) -> Spec:
        return await self._run(lambda: self._blocking.spec)

    @property
    async def layout(self) -> Layout:
        return await self._run(lambda: self._blocking.layout)

    delete = _awaited(blocking_jobs.Job.delete)
    trajectory = _awaited(blocking_jobs.Job.trajectory)
    open_session = _opening(blocking_jobs.Job.open_session, Session)

    def __getattr__(self, name: str) -> Any:
        """The job's attributes, such as `id` and `state`."""
        return getattr(self._blocking, name)


class Simulation(_Closable):
    """What `loopwise.Client.simulate` returns, awaited."""

    _blocking: BlockingSimulation

    async def step(self, u: ArrayLike, failures: Mapping[int, str] | None = None) -> None:
        await self._run(self._blocking.step, u, failures)

    async def results(self) -> pd.DataFrame:
        return await self._run(self._blocking.results)

    def __getattr__(self, name: str) -> Any:
        """The runs' attributes, such as `y` and `done`."""
        return getattr(self._blocking, name)


class Client(_Closable):
    """`loopwise.Client`, awaited."""

    open = _opening(blocking_client.Client.open, Session)
    open_fleet = _opening(blocking_client.Client.open_fleet, Fleet)
    attach = _opening(blocking_client.Client.attach, Session)
    restore = _opening(blocking_client.Client.restore, Session)
    sessions = _awaited(blocking_client.Client.sessions)

    @property
    def address(self) -> str:
        return str(self._blocking.address)

    async def watch(
        self, session: str | None = None, *, start: int | None = None, member: int | None = None
    ) -> AsyncIterator[Change]:
        """See `loopwise.Client.watch`."""
        changes = self._blocking.watch(session, start=start, member=member)
        while change := await self._run(next, changes, None):
            yield change

    async def submit(self, spec: Any, **options: Any) -> Job:
        return Job(await self._run(self._blocking.submit, spec, **options), self._threads)

    async def simulate(self, spec: Any, **options: Any) -> Simulation:
        return Simulation(await self._run(self._blocking.simulate, spec, **options), self._threads)

    async def job(self, id: str) -> Job:
        return Job(await self._run(self._blocking.job, id), self._threads)

    async def jobs(self) -> list[Job]:
        return [Job(job, self._threads) for job in await self._run(self._blocking.jobs)]


def _connecting(function: Callable[P, blocking_client.Client]) -> Callable[P, _Opening[Client]]:
    async def make(*args: P.args, **kwargs: P.kwargs) -> Client:
        threads = ThreadPoolExecutor(_MAX_CALLS, thread_name_prefix="loopwise")
        return Client(await asyncio.wrap_future(threads.submit(function, *args, **kwargs)), threads)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> _Opening[Client]:
        return _Opening(make(*args, **kwargs))

    return call


connect = _connecting(blocking_client.connect)
