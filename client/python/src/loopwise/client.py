"""The way in: `connect`."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loopwise import changes, endpoint, values
from loopwise.errors import InvalidArgument
from loopwise.private_server import PrivateServer
from loopwise.rpc import Rpc
from loopwise.session import Fleet, Session, attach_session, open_session, restore_session
from loopwise.settings import Counted, Settings, loop_config
from loopwise.status import SessionInfo
from loopwise.v1 import sessions_pb2 as pb

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from loopwise.jobs import Job
    from loopwise.jobs.simulation import Simulation


def connect(
    address: str | os.PathLike[str] | None = None,
    *,
    file: str | os.PathLike[str] | None = None,
    token: str | None = None,
    allow_clear_token: bool = False,
    data_dir: str | os.PathLike[str] | None = None,
    server_flags: Sequence[str] = (),
    timeout: float = 5.0,
    call_timeout: float = 30.0,
) -> Client:
    """Returns a client of the server at `address`, else LOOPWISE_ADDRESS, else a private one.

    address: HOST:PORT, unix:PATH, or a connection file, whose name ends in .json.
    file: A connection file; `address` then replaces the one in it.
    token: By default the file's, else LOOPWISE_TOKEN.
    allow_clear_token: Send the token beyond loopback even without TLS.
    data_dir: Start a private server that keeps its data here. Without it nothing is kept.
    server_flags: Start a private server with these flags.
    timeout: Seconds that a step may take, and that any call keeps trying to reach the server.
    call_timeout: Seconds that any other call waits for each part of its answer.
    """
    Rpc.process.check()
    found = None
    if data_dir is None and not server_flags:
        found = endpoint.resolve(
            address, file=file, token=token, allow_clear_token=allow_clear_token
        )
    elif address is not None or file is not None:
        raise InvalidArgument("data_dir and server_flags are for a private server; give no address")
    if found is not None:
        return Client(Rpc(found, timeout, call_timeout, None))
    server = PrivateServer(data_dir, server_flags)
    try:
        return Client(Rpc(endpoint.Endpoint(server.address), timeout, call_timeout, server))
    except BaseException:
        # A notebook keeps the traceback, and with it the server and its lock on the data folder.
        server.stop()
        raise


class Client:
    """A connection to one server. Any thread may use it. Leaving `with` closes it."""

    def __init__(self, rpc: Rpc) -> None:
        self.rpc = rpc

    @property
    def address(self) -> str:
        return self.rpc.endpoint.address

    def open(
        self,
        outputs: Counted,
        inputs: Counted,
        *,
        name: str | None = None,
        **settings: Unpack[Settings],
    ) -> Session:
        """Opens a loop that reads `outputs` and drives `inputs`: each a count, or a list of names.

        A number stands for every channel, or for that multiple of the identity. A dict gives
        channels by name or index.

        controller: `Auto()` by default; or another from `loopwise.controllers`, such as `Pid`.
        Q, R, S: A step costs eᵀQe + uᵀRu + ΔuᵀSΔu, with e = y − r. Give any, and the missing ones
            are Q = I, R = 0, S = 0. Give none, and `Auto` chooses its own.
        shape, width: "l1", "huber" or "dead_band" in place of eᵀQe, and the last two's width.
        u0: The input that the plant rests at; by default the in-range value nearest 0.
        u_min, u_max, du_max: Limits on the action, and on its move in one step.
        y_min, y_max: A reading outside these trips the loop to its fallback, until `resume()`.
        fallback: The safe action; by default `u0`.
        probe: The size of a probe. A controller that probes needs this or input limits.
        delay: Whole steps by which the input is known to be late.
        disturbances: The count or names of measured signals that it sees but cannot move.
        units, dt: Units by name, and the seconds in a step. They label what the session reports.
        y_low, y_high: The band that it plans to stay in.
        band_cost: What one unit outside the band costs in a step; by default it outranks all else.
        price: A step also costs priceᵀu.
        direction: The sign of each input's lasting effect on each output: 1, -1, or 0 for unknown.
        allowed: The values and ranges that an input can take, such as [0, (3.5, 24)].
        dwell: The fewest steps to stay in a piece of `allowed`: one number, or one for each piece.
        du_min: The smallest move worth making.
        period: The reading wraps at this value, and errors go the short way round.
        patience: The steps that a reading may be missing before the fallback; by default 3.
        seed: The same settings, seed and readings give the same actions.
        name: Unique on the server. A named session stays until it is deleted.
        """
        return open_session(self.rpc, loop_config(outputs, inputs, settings), name=name)

    def open_fleet(
        self,
        count: int,
        outputs: Counted,
        inputs: Counted,
        *,
        name: str | None = None,
        **settings: Unpack[Settings],
    ) -> Fleet:
        """Opens `count` loops that step together. The other arguments are `open`'s."""
        members = values.integer("count", count, 1)
        fleet = open_session(self.rpc, loop_config(outputs, inputs, settings), members, name)
        assert isinstance(fleet, Fleet)
        return fleet

    def attach(self, id_or_name: str) -> Session:
        """Returns a handle on a session or fleet that exists.

        It can read and update a live loop without stopping it. Its first step makes it the writer.
        """
        return attach_session(self.rpc, values.text("id_or_name", id_or_name))

    def restore(
        self, snapshot: bytes | str | os.PathLike[str], *, name: str | None = None
    ) -> Session:
        """Makes a new session or fleet that goes on from a snapshot, or from a file with one."""
        if isinstance(snapshot, os.PathLike | str):
            snapshot = Path(snapshot).read_bytes()
        if not isinstance(snapshot, bytes | bytearray | memoryview):
            raise InvalidArgument(f"snapshot must be bytes or a path, not {snapshot!r:.80}")
        return restore_session(self.rpc, bytes(snapshot), name)

    def sessions(self) -> list[SessionInfo]:
        """Every session and fleet on the server, oldest first."""
        parts = self.rpc.stream("SessionService/List", pb.ListRequest(), pb.ListResponse)
        return [SessionInfo.from_proto(session) for part in parts for session in part.sessions]

    def watch(
        self, session: str | None = None, *, start: int | None = None, member: int | None = None
    ) -> Generator[changes.Change, None, None]:
        """Yields what has changed twice a second: of every session, or of one with its steps.

        start: The first step wanted; by default the session's next.
        member: One member of a fleet, for the steps; by default all.
        """
        return changes.watch(self.rpc, session, start, member)

    def submit(self, spec: Any, **options: Any) -> Job:
        """Starts a benchmark job from a spec, or from its file."""
        from loopwise import jobs

        return jobs.submit(self.rpc, spec, **options)

    def simulate(self, spec: Any, **options: Any) -> Simulation:
        """Has the server host a spec's plant, a run per seed, for the caller to control."""
        from loopwise.jobs.simulation import Simulation

        return Simulation(self.rpc, spec, **options)

    def job(self, id: str) -> Job:
        """A job that was submitted before."""
        from loopwise import jobs

        return jobs.get_job(self.rpc, id)

    def jobs(self) -> list[Job]:
        """Every job on the server."""
        from loopwise import jobs

        return jobs.list_jobs(self.rpc)

    def close(self) -> None:
        """Ends every call under way, and stops the private server if there is one."""
        self.rpc.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self.address}>"
