from loopwise.v1 import common_pb2 as _common_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Identification(_message.Message):
    __slots__ = ["as_published", "horizon", "lags", "steps"]
    AS_PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    as_published: bool
    horizon: int
    lags: int
    steps: int
    def __init__(self, steps: _Optional[int] = ..., horizon: _Optional[int] = ..., lags: _Optional[int] = ..., as_published: bool = ...) -> None: ...

class Tracker(_message.Message):
    __slots__ = ["a", "as_published", "b", "gain", "identification", "memory", "radius", "radius_decay", "rollout", "step_size"]
    AS_PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    IDENTIFICATION_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    RADIUS_DECAY_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    ROLLOUT_FIELD_NUMBER: _ClassVar[int]
    STEP_SIZE_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    as_published: bool
    b: _common_pb2.Matrix
    gain: _common_pb2.Matrix
    identification: Identification
    memory: int
    radius: float
    radius_decay: float
    rollout: int
    step_size: float
    def __init__(self, gain: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., memory: _Optional[int] = ..., identification: _Optional[_Union[Identification, _Mapping]] = ..., a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., step_size: _Optional[float] = ..., radius: _Optional[float] = ..., radius_decay: _Optional[float] = ..., rollout: _Optional[int] = ..., as_published: bool = ...) -> None: ...
