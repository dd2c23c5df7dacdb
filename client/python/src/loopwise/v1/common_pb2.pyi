from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

COST_SHAPE_DEAD_BAND: CostShape
COST_SHAPE_HUBER: CostShape
COST_SHAPE_L1: CostShape
COST_SHAPE_QUADRATIC: CostShape
COST_SHAPE_UNSPECIFIED: CostShape
DESCRIPTOR: _descriptor.FileDescriptor

class Allowed(_message.Message):
    __slots__ = ["pieces"]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    pieces: _containers.RepeatedCompositeFieldContainer[Piece]
    def __init__(self, pieces: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ...) -> None: ...

class Cost(_message.Message):
    __slots__ = ["q", "r", "s", "shape", "width"]
    Q_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    S_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    q: Matrix
    r: Matrix
    s: Matrix
    shape: CostShape
    width: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, q: _Optional[_Union[Matrix, _Mapping]] = ..., r: _Optional[_Union[Matrix, _Mapping]] = ..., s: _Optional[_Union[Matrix, _Mapping]] = ..., shape: _Optional[_Union[CostShape, str]] = ..., width: _Optional[_Iterable[float]] = ...) -> None: ...

class Labels(_message.Message):
    __slots__ = ["disturbances", "dt", "inputs", "outputs", "units"]
    class UnitsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    DT_FIELD_NUMBER: _ClassVar[int]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    UNITS_FIELD_NUMBER: _ClassVar[int]
    disturbances: _containers.RepeatedScalarFieldContainer[str]
    dt: float
    inputs: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedScalarFieldContainer[str]
    units: _containers.ScalarMap[str, str]
    def __init__(self, outputs: _Optional[_Iterable[str]] = ..., inputs: _Optional[_Iterable[str]] = ..., disturbances: _Optional[_Iterable[str]] = ..., units: _Optional[_Mapping[str, str]] = ..., dt: _Optional[float] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ["du_max", "fallback", "u_max", "u_min", "y_max", "y_min"]
    DU_MAX_FIELD_NUMBER: _ClassVar[int]
    FALLBACK_FIELD_NUMBER: _ClassVar[int]
    U_MAX_FIELD_NUMBER: _ClassVar[int]
    U_MIN_FIELD_NUMBER: _ClassVar[int]
    Y_MAX_FIELD_NUMBER: _ClassVar[int]
    Y_MIN_FIELD_NUMBER: _ClassVar[int]
    du_max: _containers.RepeatedScalarFieldContainer[float]
    fallback: _containers.RepeatedScalarFieldContainer[float]
    u_max: _containers.RepeatedScalarFieldContainer[float]
    u_min: _containers.RepeatedScalarFieldContainer[float]
    y_max: _containers.RepeatedScalarFieldContainer[float]
    y_min: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, u_min: _Optional[_Iterable[float]] = ..., u_max: _Optional[_Iterable[float]] = ..., du_max: _Optional[_Iterable[float]] = ..., y_min: _Optional[_Iterable[float]] = ..., y_max: _Optional[_Iterable[float]] = ..., fallback: _Optional[_Iterable[float]] = ...) -> None: ...

class Matrix(_message.Message):
    __slots__ = ["columns", "rows", "values"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    columns: int
    rows: int
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ..., values: _Optional[_Iterable[float]] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ["dwell", "high", "low"]
    DWELL_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    dwell: int
    high: float
    low: float
    def __init__(self, low: _Optional[float] = ..., high: _Optional[float] = ..., dwell: _Optional[int] = ...) -> None: ...

class CostShape(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
