from loopwise.v1 import auto_pb2 as _auto_pb2
from loopwise.v1 import classic_pb2 as _classic_pb2
from loopwise.v1 import common_pb2 as _common_pb2
from loopwise.v1 import ellipsoid_pb2 as _ellipsoid_pb2
from loopwise.v1 import tracker_pb2 as _tracker_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Controller(_message.Message):
    __slots__ = ["auto", "ce", "ellipsoid", "hinf", "hold", "lqg", "lqr", "pid", "tracker"]
    AUTO_FIELD_NUMBER: _ClassVar[int]
    CE_FIELD_NUMBER: _ClassVar[int]
    ELLIPSOID_FIELD_NUMBER: _ClassVar[int]
    HINF_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    LQG_FIELD_NUMBER: _ClassVar[int]
    LQR_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    TRACKER_FIELD_NUMBER: _ClassVar[int]
    auto: _auto_pb2.Auto
    ce: _classic_pb2.OnlineLqr
    ellipsoid: _ellipsoid_pb2.Ellipsoid
    hinf: _classic_pb2.HInfinity
    hold: _classic_pb2.Hold
    lqg: _classic_pb2.Lqg
    lqr: _classic_pb2.Lqr
    pid: _classic_pb2.Pid
    tracker: _tracker_pb2.Tracker
    def __init__(self, auto: _Optional[_Union[_auto_pb2.Auto, _Mapping]] = ..., tracker: _Optional[_Union[_tracker_pb2.Tracker, _Mapping]] = ..., ellipsoid: _Optional[_Union[_ellipsoid_pb2.Ellipsoid, _Mapping]] = ..., lqr: _Optional[_Union[_classic_pb2.Lqr, _Mapping]] = ..., hinf: _Optional[_Union[_classic_pb2.HInfinity, _Mapping]] = ..., pid: _Optional[_Union[_classic_pb2.Pid, _Mapping]] = ..., hold: _Optional[_Union[_classic_pb2.Hold, _Mapping]] = ..., lqg: _Optional[_Union[_classic_pb2.Lqg, _Mapping]] = ..., ce: _Optional[_Union[_classic_pb2.OnlineLqr, _Mapping]] = ...) -> None: ...

class LoopConfig(_message.Message):
    __slots__ = ["allowed", "band_cost", "controller", "cost", "delay", "direction", "disturbances", "du_min", "inputs", "labels", "limits", "outputs", "patience", "period", "price", "probe", "seed", "u0", "y_high", "y_low"]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    BAND_COST_FIELD_NUMBER: _ClassVar[int]
    CONTROLLER_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    DU_MIN_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    U0_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    allowed: _containers.RepeatedCompositeFieldContainer[_common_pb2.Allowed]
    band_cost: _containers.RepeatedScalarFieldContainer[float]
    controller: Controller
    cost: _common_pb2.Cost
    delay: int
    direction: _common_pb2.Matrix
    disturbances: int
    du_min: _containers.RepeatedScalarFieldContainer[float]
    inputs: int
    labels: _common_pb2.Labels
    limits: _common_pb2.Limits
    outputs: int
    patience: int
    period: _containers.RepeatedScalarFieldContainer[float]
    price: _containers.RepeatedScalarFieldContainer[float]
    probe: _containers.RepeatedScalarFieldContainer[float]
    seed: int
    u0: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, outputs: _Optional[int] = ..., inputs: _Optional[int] = ..., controller: _Optional[_Union[Controller, _Mapping]] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ..., limits: _Optional[_Union[_common_pb2.Limits, _Mapping]] = ..., u0: _Optional[_Iterable[float]] = ..., probe: _Optional[_Iterable[float]] = ..., delay: _Optional[int] = ..., seed: _Optional[int] = ..., disturbances: _Optional[int] = ..., labels: _Optional[_Union[_common_pb2.Labels, _Mapping]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., band_cost: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ..., direction: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., allowed: _Optional[_Iterable[_Union[_common_pb2.Allowed, _Mapping]]] = ..., du_min: _Optional[_Iterable[float]] = ..., period: _Optional[_Iterable[float]] = ..., patience: _Optional[int] = ...) -> None: ...
