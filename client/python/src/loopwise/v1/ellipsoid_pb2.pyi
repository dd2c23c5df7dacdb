from loopwise.v1 import common_pb2 as _common_pb2
from loopwise.v1 import tracker_pb2 as _tracker_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ellipsoid(_message.Message):
    __slots__ = ["b", "central_cuts", "contraction", "noise_bound", "radius", "then"]
    B_FIELD_NUMBER: _ClassVar[int]
    CENTRAL_CUTS_FIELD_NUMBER: _ClassVar[int]
    CONTRACTION_FIELD_NUMBER: _ClassVar[int]
    NOISE_BOUND_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    THEN_FIELD_NUMBER: _ClassVar[int]
    b: _common_pb2.Matrix
    central_cuts: bool
    contraction: float
    noise_bound: float
    radius: float
    then: _tracker_pb2.Tracker
    def __init__(self, b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., noise_bound: _Optional[float] = ..., radius: _Optional[float] = ..., contraction: _Optional[float] = ..., central_cuts: bool = ..., then: _Optional[_Union[_tracker_pb2.Tracker, _Mapping]] = ...) -> None: ...
