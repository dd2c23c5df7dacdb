"""Handles on sessions and fleets."""

from __future__ import annotations

import contextlib
import io
import logging
import secrets
import time
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import ArrayLike

from loopwise import errors, settings, values
from loopwise.history import ABSENT, History
from loopwise.labels import Labels, PerChannel
from loopwise.model import Model
from loopwise.plan import Plan
from loopwise.readings import Encoder
from loopwise.rpc import Rpc, check_size
from loopwise.status import SessionInfo, Step
from loopwise.stepper import Stepper
from loopwise.v1 import common_pb2, loop_pb2
from loopwise.v1 import sessions_pb2 as pb
from loopwise.values import Array

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

_MAX_STEP = 2**64 - 1
_CHUNK_BYTES = 1 << 20


class Destination(Protocol):
    """Where a session can move to. A `Client` is one."""

    def restore(self, snapshot: bytes, *, name: str | None = None) -> Session: ...


class Session:
    """One control loop on the server, as `Client.open`, `attach` and `restore` return it.

    Leaving `with` detaches from it and deletes nothing. Any thread may use it; steps take turns.
    """

    def __init__(self, rpc: Rpc, session: pb.Session, writer: int | None) -> None:
        """`writer` is None unless the server already knows this handle as the writer."""
        self.id: str = session.id
        self.name: str | None = session.name or None
        self.outputs: int = session.config.outputs
        self.inputs: int = session.config.inputs
        self.disturbances: int = session.config.disturbances
        self.labels = Labels.from_proto(session.config)
        self._members: int = session.members
        self._rpc = rpc
        self._writer = writer or _new_writer()
        self._claimed = writer is not None
        self._detached = False
        self._encoder = Encoder(self._members, self.labels)
        self._encode = self._encoder.encode
        shape = (self._members, self.inputs) if self._members else (self.inputs,)
        self._stepper = Stepper(rpc, self.id, self._writer, shape)
        self._stepper.restart(session.next_step)
        # The band and price as this handle last read or set them, and the last answer at that time.
        self._own: tuple[Any, pb.StepResponse] = (session.config, self._stepper.response)
        weakref.finalize(self, self._stepper.hang_up)

    def step(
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
        """Sends a reading and its reference, and returns the action: finite, and within its limits.

        y: NaN, or a name left out of a dict, is a missing reading.
        r: With a band it may be left out; any earlier one then stands.
        d: The measured disturbances. This and the next three take the present value, or a table
            with a row per step from now on, whose last row holds.
        y_low, y_high, price: The band and the price, in place of the session's own for this step.
        applied: What the actuator really did after the previous step.
        preview: The references after `r`, a row per step.
        new_episode: The plant was reset, so this reading does not follow from the last.
        timeout: Seconds to wait, reconnecting if need be; by default the client's, 5. After a
            `Timeout`, just step again with a new reading.
        """
        body = self._encode(y, r, applied, preview, new_episode)
        if d is not None or y_low is not None or y_high is not None or price is not None:
            tables = self._encoder.forecasts(
                self._standing, d=d, y_low=y_low, y_high=y_high, price=price
            )
            body = check_size(body + tables)
        timeout = self._rpc.timeout if timeout is None else values.seconds("timeout", timeout)
        if self._detached or self._rpc.process.forked:
            self._check_attached()
        stepper = self._stepper
        with stepper.lock:
            if not self._claimed:
                deadline = time.monotonic() + timeout
                self._claim(timeout)
                timeout = deadline - time.monotonic()
            return stepper.step(body, timeout)

    def skip(self) -> None:
        """Says that the plant has gone on without steps, so that nothing is learned across them."""
        with self._stepper.lock:
            self._stepper.resume(2)  # after one, `applied` would still join the two readings

    @property
    def last(self) -> Step | None:
        """The number, phase and flags of the last step that this handle got an answer to."""
        return self._stepper.last

    def info(self) -> SessionInfo:
        """The session as it stands on the server."""
        return SessionInfo.from_proto(_describe(self._rpc, self.id))

    def model(self, member: int = 0) -> Model:
        """What the controller has learned; in a fleet, that member's."""
        request = pb.ModelRequest(session=self.id, member=self._member(member))
        model = self._rpc.unary("SessionService/Model", request, pb.ModelResponse)
        return Model.from_proto(model, self.labels)

    def plan(self, member: int = 0) -> Plan:
        """The readings and actions that the controller now expects; in a fleet, that member's."""
        request = pb.PlanRequest(session=self.id, member=self._member(member))
        plan = self._rpc.unary("SessionService/Plan", request, pb.PlanResponse)
        return Plan.from_proto(plan, self.labels)

    def history(
        self, start: int = 0, stop: int | None = None, *, member: int | None = None
    ) -> History:
        """The recorded steps from `start` to just before `stop`, of one member or of all."""
        request = pb.HistoryRequest(
            session=self.id,
            start=values.integer("start", start, 0, _MAX_STEP),
            stop=values.optional_integer("stop", stop, _MAX_STEP),
            member=None if member is None else self._member(member),
        )
        chunks = self._rpc.stream("SessionService/History", request, None)
        members = self._members if member is None else 0
        return History.decode(chunks, members, self.labels)

    def snapshot(self) -> bytes:
        """The settings and state, without the history, for `Client.restore` on any server."""
        request = pb.SnapshotRequest(session=self.id)
        parts = self._rpc.stream("SessionService/Snapshot", request, pb.SnapshotResponse)
        whole = io.BytesIO()  # unlike a join, it never holds the snapshot twice
        whole.writelines(part.chunk for part in parts)
        return whole.getvalue()

    def update(self, **changes: Unpack[settings.Changes]) -> str:
        """Changes weights, limits, the band or the price from the next step on.

        What is not given stays as it is, and so does a channel that a dict leaves out. It
        returns the server's warning, if there is one, and logs it too.
        """
        settings.check_keywords(changes, settings.Changes.__annotations__)
        switches: dict[str, Any] = {
            name: values.boolean(name, value)
            for name in ("frozen", "shadow", "resume")
            if (value := changes.get(name)) is not None
        }
        given = {name for name, value in changes.items() if value is not None}
        replans = not given.isdisjoint(settings.PlanSettings.__annotations__)
        partial = replans or any(hasattr(value, "keys") for value in changes.values())
        partial = partial or not given.isdisjoint(settings.CostSettings.__annotations__)
        standing = _describe(self._rpc, self.id).config if partial else loop_pb2.LoopConfig()
        fields = settings.changeable(self.labels, changes, standing)
        fields["cost"] = _merged(standing.cost, fields["cost"])
        request = pb.UpdateRequest(session=self.id, **fields, **switches)
        warning = self._rpc.unary("SessionService/Update", request, pb.UpdateResponse).warning
        if replans:
            own = {
                name: fields[name] or getattr(standing, name)
                for name in ("y_low", "y_high", "price")
            }
            self._own = (pb.StepResponse(**own), self._stepper.response)
        if warning:
            logging.getLogger("loopwise").warning("session %s: %s", self.id, warning)
        return warning

    def freeze(self, frozen: bool = True) -> None:
        """Stops learning and probing, and keeps controlling. `freeze(False)` starts them again."""
        self.update(frozen=frozen)

    def take_over(self) -> str:
        """Ends the shadow that `Auto(shadow=True)` began: the next action is the session's own.

        It returns a warning if the model is not ready, so that the loop will probe the plant.
        """
        return self.update(shadow=False)

    def resume(self) -> None:
        """Ends the fallback that a reading outside y_min…y_max began."""
        self.update(resume=True)

    def claim(self) -> None:
        """Makes this handle the one writer. The former writer's steps raise `Superseded`."""
        self._check_attached()
        with self._stepper.lock:
            self._claim(None)

    def move(self, to: Destination, *, name: str | None = None) -> Session:
        """Returns a session on another server that goes on with the actions this one would give.

        This handle is detached, and any other writer is stopped. The original stays, with its
        history, until it is deleted. `name` is the new session's; by default it is this one's.
        """
        name = self.name if name is None else name
        # A rehearsal, so that a server which would refuse the session does not stop the loop.
        to.restore(self.snapshot(), name=name).delete()
        with self._stepper.lock:
            self._claim(None)
            moved = to.restore(self.snapshot(), name=name)
            moved._stepper.resume(self._stepper.unanswered)
            self.close()
        return moved

    def delete(self) -> None:
        """Deletes the session and its history, if they are still there."""
        self.close()
        request = pb.DeleteRequest(session=self.id)
        # A retry finds nothing when the first try worked.
        with contextlib.suppress(errors.NotFound):
            self._rpc.unary("SessionService/Delete", request, pb.DeleteResponse)

    def close(self) -> None:
        """Detaches. The session stays on the server, and this handle can still read it."""
        self._detached = True
        self._stepper.interrupt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        sizes = f"outputs={self.outputs}, inputs={self.inputs}"
        return f"<{type(self).__name__} {self.id}{name}: {sizes}>"

    def _check_attached(self) -> None:
        self._rpc.check()
        if self._detached:
            raise errors.Closed(f"this handle is detached; go on with client.attach({self.id!r})")

    def _claim(self, timeout: float | None) -> None:
        request = pb.ClaimRequest(session=self.id, writer=self._writer)
        claimed = self._rpc.unary("SessionService/Claim", request, pb.ClaimResponse, timeout)
        self._stepper.restart(claimed.session.next_step)
        self._claimed = True

    def _member(self, member: int) -> int:
        return values.integer("member", member, 0, max(self._members - 1, 0))

    def _standing(self, name: str) -> ArrayLike:
        """The session's own y_low, y_high or price, by the latest word of it; NaN for d."""
        own, answer = self._own
        if self._stepper.response is not answer:
            own = self._stepper.response
        return list(getattr(own, name, ())) or ABSENT[name]


class Fleet(Session):
    """Loops with the same settings that step in one message, and learn separately.

    `step(Y, R)` takes and returns a row for each member. `R` may also be one row or one number for
    all, `preview` has the shape (count, steps, outputs) or (steps, outputs), and `new_episode` is
    one bool or one for each member. `d`, `y_low`, `y_high` and `price` are one row for all or a row
    for each; as forecasts they have the shape (count or 1, steps, channels). Member i gives the
    bits of a session with the seed `seed + i`.
    """

    @property
    def count(self) -> int:
        """The number of members."""
        return self._members

    def __len__(self) -> int:
        return self._members


def open_session(
    rpc: Rpc, config: loop_pb2.LoopConfig, members: int = 0, name: str | None = None
) -> Session:
    request = pb.OpenRequest(config=config, members=members, **_identity(name))
    opened = rpc.unary("SessionService/Open", request, pb.OpenResponse)
    return _handle(rpc, opened.session, request.writer)


def attach_session(rpc: Rpc, id_or_name: str) -> Session:
    return _handle(rpc, _describe(rpc, id_or_name), None)


class _Upload:
    """A snapshot's requests. Each is made as it is sent, so the snapshot is never held twice."""

    def __init__(self, snapshot: bytes, first: pb.RestoreRequest) -> None:
        self._snapshot, self._first = snapshot, first
        self._starts = range(0, max(len(snapshot), 1), _CHUNK_BYTES)

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[pb.RestoreRequest]:
        for start in self._starts:
            request = pb.RestoreRequest(chunk=self._snapshot[start : start + _CHUNK_BYTES])
            if start == 0:
                request.MergeFrom(self._first)
            yield request


def restore_session(rpc: Rpc, snapshot: bytes, name: str | None) -> Session:
    first = pb.RestoreRequest(**_identity(name))
    restored = rpc.unary("SessionService/Restore", _Upload(snapshot, first), pb.RestoreResponse)
    return _handle(rpc, restored.session, first.writer)


def _describe(rpc: Rpc, id_or_name: str) -> pb.Session:
    request = pb.GetRequest(session=id_or_name)
    return rpc.unary("SessionService/Get", request, pb.GetResponse).session


def _merged(cost: common_pb2.Cost, change: common_pb2.Cost) -> common_pb2.Cost | None:
    """`cost` with a change laid over it, as the protocol replaces it whole."""
    if not change.ListFields():
        return None
    if change.shape in (common_pb2.COST_SHAPE_QUADRATIC, common_pb2.COST_SHAPE_L1):
        cost.ClearField("width")
    for field, _ in change.ListFields():
        cost.ClearField(field.name)
    cost.MergeFrom(change)
    return cost


def _handle(rpc: Rpc, session: pb.Session, writer: int | None) -> Session:
    return (Fleet if session.members else Session)(rpc, session, writer)


def _identity(name: str | None) -> dict[str, Any]:
    """The fields that name a new session, make its request safe to retry, and own it."""
    return {
        "name": "" if name is None else values.text("name", name),
        "request_id": secrets.token_hex(16),
        "writer": _new_writer(),
    }


def _new_writer() -> int:
    return secrets.randbits(64) | 1
