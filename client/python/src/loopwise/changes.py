"""What `Client.watch` yields."""

from collections.abc import Generator
from dataclasses import dataclass

from loopwise import values
from loopwise.history import History
from loopwise.labels import Labels
from loopwise.rpc import Rpc
from loopwise.status import SessionInfo
from loopwise.v1 import sessions_pb2 as pb


@dataclass(frozen=True)
class Change:
    """What has changed since the one before.

    sessions: Those that are new to this watch, or have stepped.
    deleted: The ids of those that are gone.
    history: The new steps of the one session that is watched, if there are any.
    more: More is waiting, and follows at once.
    """

    sessions: list[SessionInfo]
    deleted: list[str]
    history: History | None
    more: bool


def watch(
    rpc: Rpc, session: str | None, start: int | None, member: int | None
) -> Generator[Change, None, None]:
    request = pb.WatchRequest(
        session="" if session is None else values.text("session", session),
        start=values.optional_integer("start", start, 2**64 - 1),
        member=values.optional_integer("member", member),
    )
    watched = pb.Session()
    for response in rpc.stream("SessionService/Watch", request, pb.WatchResponse):
        history = None
        if session and response.sessions:
            watched = response.sessions[0]
        if response.HasField("steps"):
            members = watched.members if member is None else 0
            history = History.decode(
                [response.steps.SerializeToString()], members, Labels.from_proto(watched.config)
            )
        sessions = [SessionInfo.from_proto(each) for each in response.sessions]
        yield Change(sessions, list(response.deleted), history, response.more)
