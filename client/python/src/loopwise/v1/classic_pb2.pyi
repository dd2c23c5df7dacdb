from loopwise.v1 import common_pb2 as _common_pb2
from loopwise.v1 import tracker_pb2 as _tracker_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Exosystem(_message.Message):
    __slots__ = ["f", "s"]
    F_FIELD_NUMBER: _ClassVar[int]
    S_FIELD_NUMBER: _ClassVar[int]
    f: _common_pb2.Matrix
    s: _common_pb2.Matrix
    def __init__(self, s: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., f: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ...) -> None: ...

class HInfinity(_message.Message):
    __slots__ = ["a", "b", "exosystem", "gain", "identification", "level", "margin"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    EXOSYSTEM_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    IDENTIFICATION_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    MARGIN_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    exosystem: Exosystem
    gain: _common_pb2.Matrix
    identification: _tracker_pb2.Identification
    level: float
    margin: float
    def __init__(self, a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., exosystem: _Optional[_Union[Exosystem, _Mapping]] = ..., level: _Optional[float] = ..., gain: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., identification: _Optional[_Union[_tracker_pb2.Identification, _Mapping]] = ..., margin: _Optional[float] = ...) -> None: ...

class Hold(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Lqg(_message.Message):
    __slots__ = ["a", "b", "c", "exosystem", "v", "w"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    EXOSYSTEM_FIELD_NUMBER: _ClassVar[int]
    V_FIELD_NUMBER: _ClassVar[int]
    W_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    c: _common_pb2.Matrix
    exosystem: Exosystem
    v: _common_pb2.Matrix
    w: _common_pb2.Matrix
    def __init__(self, a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., c: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., w: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., v: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., exosystem: _Optional[_Union[Exosystem, _Mapping]] = ...) -> None: ...

class Lqr(_message.Message):
    __slots__ = ["a", "b", "disturbance_decay", "exosystem", "gain", "identification"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCE_DECAY_FIELD_NUMBER: _ClassVar[int]
    EXOSYSTEM_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    IDENTIFICATION_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    disturbance_decay: float
    exosystem: Exosystem
    gain: _common_pb2.Matrix
    identification: _tracker_pb2.Identification
    def __init__(self, a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., exosystem: _Optional[_Union[Exosystem, _Mapping]] = ..., disturbance_decay: _Optional[float] = ..., gain: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., identification: _Optional[_Union[_tracker_pb2.Identification, _Mapping]] = ...) -> None: ...

class OnlineLqr(_message.Message):
    __slots__ = ["dither_decay", "gain"]
    DITHER_DECAY_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    dither_decay: float
    gain: _common_pb2.Matrix
    def __init__(self, gain: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., dither_decay: _Optional[float] = ...) -> None: ...

class Pid(_message.Message):
    __slots__ = ["derivative_filter", "kd", "ki", "kp", "setpoint_weight"]
    DERIVATIVE_FILTER_FIELD_NUMBER: _ClassVar[int]
    KD_FIELD_NUMBER: _ClassVar[int]
    KI_FIELD_NUMBER: _ClassVar[int]
    KP_FIELD_NUMBER: _ClassVar[int]
    SETPOINT_WEIGHT_FIELD_NUMBER: _ClassVar[int]
    derivative_filter: _containers.RepeatedScalarFieldContainer[float]
    kd: _containers.RepeatedScalarFieldContainer[float]
    ki: _containers.RepeatedScalarFieldContainer[float]
    kp: _containers.RepeatedScalarFieldContainer[float]
    setpoint_weight: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, kp: _Optional[_Iterable[float]] = ..., ki: _Optional[_Iterable[float]] = ..., kd: _Optional[_Iterable[float]] = ..., setpoint_weight: _Optional[_Iterable[float]] = ..., derivative_filter: _Optional[_Iterable[float]] = ...) -> None: ...
