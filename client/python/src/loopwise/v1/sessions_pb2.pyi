from loopwise.v1 import common_pb2 as _common_pb2
from loopwise.v1 import loop_pb2 as _loop_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
FLAG_BAD_FORECAST: Flag
FLAG_BAD_READING: Flag
FLAG_BAD_REFERENCE: Flag
FLAG_CANNOT_CONTROL: Flag
FLAG_CLIPPED: Flag
FLAG_FALLBACK: Flag
FLAG_GAP: Flag
FLAG_OUTLIER: Flag
FLAG_OUT_OF_BAND: Flag
FLAG_OUT_OF_BOUNDS: Flag
FLAG_PROBING: Flag
FLAG_RATE_LIMITED: Flag
FLAG_ROUNDED: Flag
FLAG_STUCK: Flag
FLAG_UNSAVED: Flag
FLAG_UNSPECIFIED: Flag
PHASE_CONTROLLING: Phase
PHASE_FALLBACK: Phase
PHASE_FROZEN: Phase
PHASE_HOLDING: Phase
PHASE_IDENTIFYING: Phase
PHASE_SHADOW: Phase
PHASE_UNSPECIFIED: Phase

class ClaimRequest(_message.Message):
    __slots__ = ["session", "writer"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    session: str
    writer: int
    def __init__(self, session: _Optional[str] = ..., writer: _Optional[int] = ...) -> None: ...

class ClaimResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class DeleteResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Event(_message.Message):
    __slots__ = ["members", "phase", "reason", "step"]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    members: _containers.RepeatedScalarFieldContainer[int]
    phase: Phase
    reason: str
    step: int
    def __init__(self, step: _Optional[int] = ..., members: _Optional[_Iterable[int]] = ..., phase: _Optional[_Union[Phase, str]] = ..., reason: _Optional[str] = ...) -> None: ...

class GetRequest(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class GetResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class HistoryRequest(_message.Message):
    __slots__ = ["member", "session", "start", "stop"]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    member: int
    session: str
    start: int
    stop: int
    def __init__(self, session: _Optional[str] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., member: _Optional[int] = ...) -> None: ...

class HistoryResponse(_message.Message):
    __slots__ = ["applied", "d", "events", "flags", "labels", "new_episodes", "phases", "price", "r", "steps", "times_us", "u", "y", "y_high", "y_low"]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NEW_EPISODES_FIELD_NUMBER: _ClassVar[int]
    PHASES_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TIMES_US_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    applied: _containers.RepeatedScalarFieldContainer[float]
    d: _containers.RepeatedScalarFieldContainer[float]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    flags: _containers.RepeatedScalarFieldContainer[int]
    labels: _common_pb2.Labels
    new_episodes: bytes
    phases: bytes
    price: _containers.RepeatedScalarFieldContainer[float]
    r: _containers.RepeatedScalarFieldContainer[float]
    steps: _containers.RepeatedScalarFieldContainer[int]
    times_us: _containers.RepeatedScalarFieldContainer[int]
    u: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, steps: _Optional[_Iterable[int]] = ..., times_us: _Optional[_Iterable[int]] = ..., y: _Optional[_Iterable[float]] = ..., r: _Optional[_Iterable[float]] = ..., u: _Optional[_Iterable[float]] = ..., applied: _Optional[_Iterable[float]] = ..., phases: _Optional[bytes] = ..., flags: _Optional[_Iterable[int]] = ..., new_episodes: _Optional[bytes] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., d: _Optional[_Iterable[float]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ..., labels: _Optional[_Union[_common_pb2.Labels, _Mapping]] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListResponse(_message.Message):
    __slots__ = ["sessions"]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ...) -> None: ...

class ModelRequest(_message.Message):
    __slots__ = ["member", "session"]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    member: int
    session: str
    def __init__(self, session: _Optional[str] = ..., member: _Optional[int] = ...) -> None: ...

class ModelResponse(_message.Message):
    __slots__ = ["a", "b", "c", "cost", "e", "figures", "fit", "k", "labels", "matrices", "offset", "ready", "verdict", "y_offset"]
    class FiguresEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class MatricesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _common_pb2.Matrix
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ...) -> None: ...
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    E_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    FIT_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MATRICES_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    Y_OFFSET_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    c: _common_pb2.Matrix
    cost: _common_pb2.Cost
    e: _common_pb2.Matrix
    figures: _containers.ScalarMap[str, float]
    fit: _containers.RepeatedScalarFieldContainer[float]
    k: _common_pb2.Matrix
    labels: _common_pb2.Labels
    matrices: _containers.MessageMap[str, _common_pb2.Matrix]
    offset: _containers.RepeatedScalarFieldContainer[float]
    ready: bool
    verdict: str
    y_offset: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., c: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., k: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., offset: _Optional[_Iterable[float]] = ..., y_offset: _Optional[_Iterable[float]] = ..., fit: _Optional[_Iterable[float]] = ..., matrices: _Optional[_Mapping[str, _common_pb2.Matrix]] = ..., figures: _Optional[_Mapping[str, float]] = ..., ready: bool = ..., verdict: _Optional[str] = ..., e: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., labels: _Optional[_Union[_common_pb2.Labels, _Mapping]] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ...) -> None: ...

class OpenRequest(_message.Message):
    __slots__ = ["config", "members", "name", "request_id", "writer"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    config: _loop_pb2.LoopConfig
    members: int
    name: str
    request_id: str
    writer: int
    def __init__(self, config: _Optional[_Union[_loop_pb2.LoopConfig, _Mapping]] = ..., name: _Optional[str] = ..., members: _Optional[int] = ..., request_id: _Optional[str] = ..., writer: _Optional[int] = ...) -> None: ...

class OpenResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class PlanRequest(_message.Message):
    __slots__ = ["member", "session"]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    member: int
    session: str
    def __init__(self, session: _Optional[str] = ..., member: _Optional[int] = ...) -> None: ...

class PlanResponse(_message.Message):
    __slots__ = ["labels", "step", "u", "y"]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    labels: _common_pb2.Labels
    step: int
    u: _common_pb2.Matrix
    y: _common_pb2.Matrix
    def __init__(self, step: _Optional[int] = ..., y: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., u: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., labels: _Optional[_Union[_common_pb2.Labels, _Mapping]] = ...) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ["chunk", "name", "request_id", "writer"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    name: str
    request_id: str
    writer: int
    def __init__(self, chunk: _Optional[bytes] = ..., name: _Optional[str] = ..., request_id: _Optional[str] = ..., writer: _Optional[int] = ...) -> None: ...

class RestoreResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["active_ms", "config", "created_ms", "flags", "id", "members", "message", "name", "next_step", "phase"]
    ACTIVE_MS_FIELD_NUMBER: _ClassVar[int]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    CREATED_MS_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MEMBERS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEXT_STEP_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    active_ms: int
    config: _loop_pb2.LoopConfig
    created_ms: int
    flags: _containers.RepeatedScalarFieldContainer[Flag]
    id: str
    members: int
    message: str
    name: str
    next_step: int
    phase: Phase
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., config: _Optional[_Union[_loop_pb2.LoopConfig, _Mapping]] = ..., members: _Optional[int] = ..., next_step: _Optional[int] = ..., phase: _Optional[_Union[Phase, str]] = ..., created_ms: _Optional[int] = ..., active_ms: _Optional[int] = ..., flags: _Optional[_Iterable[_Union[Flag, str]]] = ..., message: _Optional[str] = ...) -> None: ...

class SnapshotRequest(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: str
    def __init__(self, session: _Optional[str] = ...) -> None: ...

class SnapshotResponse(_message.Message):
    __slots__ = ["chunk"]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: bytes
    def __init__(self, chunk: _Optional[bytes] = ...) -> None: ...

class StepError(_message.Message):
    __slots__ = ["code", "message"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class StepRequest(_message.Message):
    __slots__ = ["applied", "d", "new_episode", "new_episode_members", "preview", "price", "r", "session", "step", "unanswered", "writer", "y", "y_high", "y_low"]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    NEW_EPISODE_FIELD_NUMBER: _ClassVar[int]
    NEW_EPISODE_MEMBERS_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    UNANSWERED_FIELD_NUMBER: _ClassVar[int]
    WRITER_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    applied: _containers.RepeatedScalarFieldContainer[float]
    d: _containers.RepeatedScalarFieldContainer[float]
    new_episode: bool
    new_episode_members: _containers.RepeatedScalarFieldContainer[int]
    preview: _containers.RepeatedScalarFieldContainer[float]
    price: _containers.RepeatedScalarFieldContainer[float]
    r: _containers.RepeatedScalarFieldContainer[float]
    session: str
    step: int
    unanswered: int
    writer: int
    y: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, session: _Optional[str] = ..., writer: _Optional[int] = ..., step: _Optional[int] = ..., y: _Optional[_Iterable[float]] = ..., r: _Optional[_Iterable[float]] = ..., applied: _Optional[_Iterable[float]] = ..., preview: _Optional[_Iterable[float]] = ..., new_episode: bool = ..., new_episode_members: _Optional[_Iterable[int]] = ..., unanswered: _Optional[int] = ..., d: _Optional[_Iterable[float]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ...) -> None: ...

class StepResponse(_message.Message):
    __slots__ = ["error", "events", "flags", "member_flags", "member_phases", "message", "phase", "price", "step", "u", "y_high", "y_low"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_FLAGS_FIELD_NUMBER: _ClassVar[int]
    MEMBER_PHASES_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    error: StepError
    events: _containers.RepeatedCompositeFieldContainer[Event]
    flags: _containers.RepeatedScalarFieldContainer[Flag]
    member_flags: _containers.RepeatedScalarFieldContainer[int]
    member_phases: bytes
    message: str
    phase: Phase
    price: _containers.RepeatedScalarFieldContainer[float]
    step: int
    u: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, step: _Optional[int] = ..., u: _Optional[_Iterable[float]] = ..., phase: _Optional[_Union[Phase, str]] = ..., flags: _Optional[_Iterable[_Union[Flag, str]]] = ..., message: _Optional[str] = ..., member_phases: _Optional[bytes] = ..., member_flags: _Optional[_Iterable[int]] = ..., error: _Optional[_Union[StepError, _Mapping]] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ...) -> None: ...

class UpdateRequest(_message.Message):
    __slots__ = ["band_cost", "cost", "frozen", "limits", "price", "resume", "session", "shadow", "y_high", "y_low"]
    BAND_COST_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    FROZEN_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    band_cost: _containers.RepeatedScalarFieldContainer[float]
    cost: _common_pb2.Cost
    frozen: bool
    limits: _common_pb2.Limits
    price: _containers.RepeatedScalarFieldContainer[float]
    resume: bool
    session: str
    shadow: bool
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, session: _Optional[str] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ..., limits: _Optional[_Union[_common_pb2.Limits, _Mapping]] = ..., frozen: bool = ..., shadow: bool = ..., resume: bool = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., band_cost: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ...) -> None: ...

class UpdateResponse(_message.Message):
    __slots__ = ["warning"]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    warning: str
    def __init__(self, warning: _Optional[str] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ["member", "session", "start"]
    MEMBER_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    member: int
    session: str
    start: int
    def __init__(self, session: _Optional[str] = ..., start: _Optional[int] = ..., member: _Optional[int] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ["deleted", "first", "more", "sessions", "steps"]
    DELETED_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    deleted: _containers.RepeatedScalarFieldContainer[str]
    first: bool
    more: bool
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    steps: HistoryResponse
    def __init__(self, first: bool = ..., sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., deleted: _Optional[_Iterable[str]] = ..., steps: _Optional[_Union[HistoryResponse, _Mapping]] = ..., more: bool = ...) -> None: ...

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Flag(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
