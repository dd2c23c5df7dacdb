from loopwise.v1 import classic_pb2 as _classic_pb2
from loopwise.v1 import common_pb2 as _common_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Auto(_message.Message):
    __slots__ = ["a", "b", "c", "gain", "log_d", "log_u", "log_y", "pid", "shadow"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    LOG_D_FIELD_NUMBER: _ClassVar[int]
    LOG_U_FIELD_NUMBER: _ClassVar[int]
    LOG_Y_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    SHADOW_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    c: _common_pb2.Matrix
    gain: _common_pb2.Matrix
    log_d: _common_pb2.Matrix
    log_u: _common_pb2.Matrix
    log_y: _common_pb2.Matrix
    pid: _classic_pb2.Pid
    shadow: bool
    def __init__(self, shadow: bool = ..., log_y: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., log_u: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., c: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., gain: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., pid: _Optional[_Union[_classic_pb2.Pid, _Mapping]] = ..., log_d: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ...) -> None: ...
