from loopwise.v1 import common_pb2 as _common_pb2
from loopwise.v1 import loop_pb2 as _loop_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class AllowedValues(_message.Message):
    __slots__ = ["name", "pieces"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    name: str
    pieces: _containers.RepeatedCompositeFieldContainer[_common_pb2.Piece]
    def __init__(self, name: _Optional[str] = ..., pieces: _Optional[_Iterable[_Union[_common_pb2.Piece, _Mapping]]] = ...) -> None: ...

class BallSignal(_message.Message):
    __slots__ = ["radius"]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    radius: float
    def __init__(self, radius: _Optional[float] = ...) -> None: ...

class Comparators(_message.Message):
    __slots__ = ["clairvoyant", "linear", "lqr", "policy", "policy_memory"]
    CLAIRVOYANT_FIELD_NUMBER: _ClassVar[int]
    LINEAR_FIELD_NUMBER: _ClassVar[int]
    LQR_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    POLICY_MEMORY_FIELD_NUMBER: _ClassVar[int]
    clairvoyant: bool
    linear: bool
    lqr: bool
    policy: bool
    policy_memory: int
    def __init__(self, clairvoyant: bool = ..., linear: bool = ..., policy: bool = ..., policy_memory: _Optional[int] = ..., lqr: bool = ...) -> None: ...

class ConstantSignal(_message.Message):
    __slots__ = ["value"]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    value: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, value: _Optional[_Iterable[float]] = ...) -> None: ...

class Contender(_message.Message):
    __slots__ = ["controller", "cost", "delay", "disturbances", "name", "plants", "preview", "probe", "references"]
    CONTROLLER_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PLANTS_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    PROBE_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    controller: _loop_pb2.Controller
    cost: _common_pb2.Cost
    delay: int
    disturbances: _containers.RepeatedScalarFieldContainer[str]
    name: str
    plants: _containers.RepeatedScalarFieldContainer[str]
    preview: int
    probe: _containers.RepeatedScalarFieldContainer[float]
    references: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., controller: _Optional[_Union[_loop_pb2.Controller, _Mapping]] = ..., probe: _Optional[_Iterable[float]] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ..., delay: _Optional[int] = ..., preview: _Optional[int] = ..., plants: _Optional[_Iterable[str]] = ..., disturbances: _Optional[_Iterable[str]] = ..., references: _Optional[_Iterable[str]] = ...) -> None: ...

class CostChange(_message.Message):
    __slots__ = ["cost", "step"]
    COST_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    cost: _common_pb2.Cost
    step: int
    def __init__(self, step: _Optional[int] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ...) -> None: ...

class CurveOptions(_message.Message):
    __slots__ = ["points", "seeds"]
    POINTS_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    points: int
    seeds: int
    def __init__(self, points: _Optional[int] = ..., seeds: _Optional[int] = ...) -> None: ...

class Dwell(_message.Message):
    __slots__ = ["name", "steps"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    name: str
    steps: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., steps: _Optional[_Iterable[int]] = ...) -> None: ...

class Equation(_message.Message):
    __slots__ = ["expression", "name"]
    EXPRESSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    expression: str
    name: str
    def __init__(self, name: _Optional[str] = ..., expression: _Optional[str] = ...) -> None: ...

class ExosystemSignal(_message.Message):
    __slots__ = ["f", "s", "z0"]
    F_FIELD_NUMBER: _ClassVar[int]
    S_FIELD_NUMBER: _ClassVar[int]
    Z0_FIELD_NUMBER: _ClassVar[int]
    f: _common_pb2.Matrix
    s: _common_pb2.Matrix
    z0: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, s: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., f: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., z0: _Optional[_Iterable[float]] = ...) -> None: ...

class GaussianSignal(_message.Message):
    __slots__ = ["covariance", "mean", "std"]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    covariance: _common_pb2.Matrix
    mean: _containers.RepeatedScalarFieldContainer[float]
    std: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, std: _Optional[_Iterable[float]] = ..., mean: _Optional[_Iterable[float]] = ..., covariance: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ...) -> None: ...

class LinearPlant(_message.Message):
    __slots__ = ["a", "b", "sample_time"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    a: _common_pb2.Matrix
    b: _common_pb2.Matrix
    sample_time: float
    def __init__(self, a: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., sample_time: _Optional[float] = ...) -> None: ...

class ModulatedSignal(_message.Message):
    __slots__ = ["amplitude", "envelope_period", "period"]
    AMPLITUDE_FIELD_NUMBER: _ClassVar[int]
    ENVELOPE_PERIOD_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    amplitude: _containers.RepeatedScalarFieldContainer[float]
    envelope_period: float
    period: float
    def __init__(self, amplitude: _Optional[_Iterable[float]] = ..., period: _Optional[float] = ..., envelope_period: _Optional[float] = ...) -> None: ...

class NonlinearPlant(_message.Message):
    __slots__ = ["inputs", "outputs", "sample_time", "states", "substeps", "until"]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    SUBSTEPS_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedScalarFieldContainer[str]
    outputs: _containers.RepeatedCompositeFieldContainer[Equation]
    sample_time: float
    states: _containers.RepeatedCompositeFieldContainer[Equation]
    substeps: int
    until: str
    def __init__(self, states: _Optional[_Iterable[_Union[Equation, _Mapping]]] = ..., inputs: _Optional[_Iterable[str]] = ..., outputs: _Optional[_Iterable[_Union[Equation, _Mapping]]] = ..., sample_time: _Optional[float] = ..., substeps: _Optional[int] = ..., until: _Optional[str] = ...) -> None: ...

class Plant(_message.Message):
    __slots__ = ["allowed", "band_cost", "c", "catalogue", "cost", "delay", "direction", "disturbances", "du_min", "dwell", "episode_steps", "limits", "linear", "name", "nonlinear", "parameters", "patience", "period", "price", "random", "sensor_covariance", "sensor_noise", "setpoint", "u0", "x0", "x0_spread", "y_high", "y_low"]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    BAND_COST_FIELD_NUMBER: _ClassVar[int]
    CATALOGUE_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    DU_MIN_FIELD_NUMBER: _ClassVar[int]
    DWELL_FIELD_NUMBER: _ClassVar[int]
    EPISODE_STEPS_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    LINEAR_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NONLINEAR_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    PATIENCE_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    RANDOM_FIELD_NUMBER: _ClassVar[int]
    SENSOR_COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    SENSOR_NOISE_FIELD_NUMBER: _ClassVar[int]
    SETPOINT_FIELD_NUMBER: _ClassVar[int]
    U0_FIELD_NUMBER: _ClassVar[int]
    X0_FIELD_NUMBER: _ClassVar[int]
    X0_SPREAD_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    allowed: _containers.RepeatedCompositeFieldContainer[AllowedValues]
    band_cost: _containers.RepeatedScalarFieldContainer[float]
    c: _common_pb2.Matrix
    catalogue: str
    cost: _common_pb2.Cost
    delay: int
    direction: _common_pb2.Matrix
    disturbances: _containers.RepeatedCompositeFieldContainer[Signal]
    du_min: _containers.RepeatedScalarFieldContainer[float]
    dwell: _containers.RepeatedCompositeFieldContainer[Dwell]
    episode_steps: int
    limits: _common_pb2.Limits
    linear: LinearPlant
    name: str
    nonlinear: NonlinearPlant
    parameters: _containers.RepeatedCompositeFieldContainer[Equation]
    patience: int
    period: _containers.RepeatedScalarFieldContainer[float]
    price: _containers.RepeatedCompositeFieldContainer[Signal]
    random: RandomPlant
    sensor_covariance: _common_pb2.Matrix
    sensor_noise: _containers.RepeatedScalarFieldContainer[float]
    setpoint: _containers.RepeatedScalarFieldContainer[float]
    u0: _containers.RepeatedScalarFieldContainer[float]
    x0: _containers.RepeatedScalarFieldContainer[float]
    x0_spread: Signal
    y_high: _containers.RepeatedCompositeFieldContainer[Signal]
    y_low: _containers.RepeatedCompositeFieldContainer[Signal]
    def __init__(self, name: _Optional[str] = ..., catalogue: _Optional[str] = ..., linear: _Optional[_Union[LinearPlant, _Mapping]] = ..., random: _Optional[_Union[RandomPlant, _Mapping]] = ..., nonlinear: _Optional[_Union[NonlinearPlant, _Mapping]] = ..., c: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., x0: _Optional[_Iterable[float]] = ..., delay: _Optional[int] = ..., sensor_noise: _Optional[_Iterable[float]] = ..., limits: _Optional[_Union[_common_pb2.Limits, _Mapping]] = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ..., parameters: _Optional[_Iterable[_Union[Equation, _Mapping]]] = ..., disturbances: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., u0: _Optional[_Iterable[float]] = ..., setpoint: _Optional[_Iterable[float]] = ..., sensor_covariance: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., x0_spread: _Optional[_Union[Signal, _Mapping]] = ..., episode_steps: _Optional[int] = ..., y_low: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., y_high: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., price: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., band_cost: _Optional[_Iterable[float]] = ..., direction: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., allowed: _Optional[_Iterable[_Union[AllowedValues, _Mapping]]] = ..., dwell: _Optional[_Iterable[_Union[Dwell, _Mapping]]] = ..., du_min: _Optional[_Iterable[float]] = ..., patience: _Optional[int] = ..., period: _Optional[_Iterable[float]] = ...) -> None: ...

class RandomPlant(_message.Message):
    __slots__ = ["inputs", "seed", "spectral_radius", "states"]
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SPECTRAL_RADIUS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    inputs: int
    seed: int
    spectral_radius: float
    states: int
    def __init__(self, states: _Optional[int] = ..., inputs: _Optional[int] = ..., spectral_radius: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class RandomWalkSignal(_message.Message):
    __slots__ = ["decay", "std"]
    DECAY_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    decay: float
    std: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, std: _Optional[_Iterable[float]] = ..., decay: _Optional[float] = ...) -> None: ...

class RecordedSignal(_message.Message):
    __slots__ = ["repeat", "values"]
    REPEAT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    repeat: bool
    values: _common_pb2.Matrix
    def __init__(self, values: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ..., repeat: bool = ...) -> None: ...

class SetpointSignal(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class SignFlippingSignal(_message.Message):
    __slots__ = ["amplitude", "hold"]
    AMPLITUDE_FIELD_NUMBER: _ClassVar[int]
    HOLD_FIELD_NUMBER: _ClassVar[int]
    amplitude: _containers.RepeatedScalarFieldContainer[float]
    hold: int
    def __init__(self, amplitude: _Optional[_Iterable[float]] = ..., hold: _Optional[int] = ...) -> None: ...

class Signal(_message.Message):
    __slots__ = ["amplitude_modulation", "ball", "constant", "exosystem", "gaussian", "horizon_exponent", "name", "random_walk", "recorded", "setpoint", "sign_flipping", "sinusoidal", "square", "steps", "triangle", "uniform"]
    AMPLITUDE_MODULATION_FIELD_NUMBER: _ClassVar[int]
    BALL_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    EXOSYSTEM_FIELD_NUMBER: _ClassVar[int]
    GAUSSIAN_FIELD_NUMBER: _ClassVar[int]
    HORIZON_EXPONENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RANDOM_WALK_FIELD_NUMBER: _ClassVar[int]
    RECORDED_FIELD_NUMBER: _ClassVar[int]
    SETPOINT_FIELD_NUMBER: _ClassVar[int]
    SIGN_FLIPPING_FIELD_NUMBER: _ClassVar[int]
    SINUSOIDAL_FIELD_NUMBER: _ClassVar[int]
    SQUARE_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TRIANGLE_FIELD_NUMBER: _ClassVar[int]
    UNIFORM_FIELD_NUMBER: _ClassVar[int]
    amplitude_modulation: ModulatedSignal
    ball: BallSignal
    constant: ConstantSignal
    exosystem: ExosystemSignal
    gaussian: GaussianSignal
    horizon_exponent: float
    name: str
    random_walk: RandomWalkSignal
    recorded: RecordedSignal
    setpoint: SetpointSignal
    sign_flipping: SignFlippingSignal
    sinusoidal: WaveSignal
    square: WaveSignal
    steps: StepsSignal
    triangle: WaveSignal
    uniform: UniformSignal
    def __init__(self, name: _Optional[str] = ..., constant: _Optional[_Union[ConstantSignal, _Mapping]] = ..., amplitude_modulation: _Optional[_Union[ModulatedSignal, _Mapping]] = ..., sinusoidal: _Optional[_Union[WaveSignal, _Mapping]] = ..., gaussian: _Optional[_Union[GaussianSignal, _Mapping]] = ..., random_walk: _Optional[_Union[RandomWalkSignal, _Mapping]] = ..., uniform: _Optional[_Union[UniformSignal, _Mapping]] = ..., steps: _Optional[_Union[StepsSignal, _Mapping]] = ..., sign_flipping: _Optional[_Union[SignFlippingSignal, _Mapping]] = ..., recorded: _Optional[_Union[RecordedSignal, _Mapping]] = ..., exosystem: _Optional[_Union[ExosystemSignal, _Mapping]] = ..., square: _Optional[_Union[WaveSignal, _Mapping]] = ..., triangle: _Optional[_Union[WaveSignal, _Mapping]] = ..., ball: _Optional[_Union[BallSignal, _Mapping]] = ..., setpoint: _Optional[_Union[SetpointSignal, _Mapping]] = ..., horizon_exponent: _Optional[float] = ...) -> None: ...

class Spec(_message.Message):
    __slots__ = ["comparators", "controllers", "cost", "cost_changes", "curves", "disturbances", "divergence_bound", "divergence_ends_episode", "episode_steps", "first_seed", "name", "plants", "references", "seed_list", "seeds", "steps", "swept", "warmup", "warmup_by_horizon"]
    COMPARATORS_FIELD_NUMBER: _ClassVar[int]
    CONTROLLERS_FIELD_NUMBER: _ClassVar[int]
    COST_CHANGES_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    CURVES_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    DIVERGENCE_BOUND_FIELD_NUMBER: _ClassVar[int]
    DIVERGENCE_ENDS_EPISODE_FIELD_NUMBER: _ClassVar[int]
    EPISODE_STEPS_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEED_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PLANTS_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    SEED_LIST_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    SWEPT_FIELD_NUMBER: _ClassVar[int]
    WARMUP_BY_HORIZON_FIELD_NUMBER: _ClassVar[int]
    WARMUP_FIELD_NUMBER: _ClassVar[int]
    comparators: Comparators
    controllers: _containers.RepeatedCompositeFieldContainer[Contender]
    cost: _common_pb2.Cost
    cost_changes: _containers.RepeatedCompositeFieldContainer[CostChange]
    curves: CurveOptions
    disturbances: _containers.RepeatedCompositeFieldContainer[Signal]
    divergence_bound: float
    divergence_ends_episode: bool
    episode_steps: int
    first_seed: int
    name: str
    plants: _containers.RepeatedCompositeFieldContainer[Plant]
    references: _containers.RepeatedCompositeFieldContainer[Signal]
    seed_list: _containers.RepeatedScalarFieldContainer[int]
    seeds: int
    steps: _containers.RepeatedScalarFieldContainer[int]
    swept: _containers.RepeatedCompositeFieldContainer[SweptValue]
    warmup: int
    warmup_by_horizon: bool
    def __init__(self, name: _Optional[str] = ..., plants: _Optional[_Iterable[_Union[Plant, _Mapping]]] = ..., disturbances: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., references: _Optional[_Iterable[_Union[Signal, _Mapping]]] = ..., controllers: _Optional[_Iterable[_Union[Contender, _Mapping]]] = ..., seeds: _Optional[int] = ..., first_seed: _Optional[int] = ..., seed_list: _Optional[_Iterable[int]] = ..., steps: _Optional[_Iterable[int]] = ..., warmup: _Optional[int] = ..., warmup_by_horizon: bool = ..., cost: _Optional[_Union[_common_pb2.Cost, _Mapping]] = ..., cost_changes: _Optional[_Iterable[_Union[CostChange, _Mapping]]] = ..., comparators: _Optional[_Union[Comparators, _Mapping]] = ..., curves: _Optional[_Union[CurveOptions, _Mapping]] = ..., divergence_bound: _Optional[float] = ..., episode_steps: _Optional[int] = ..., divergence_ends_episode: bool = ..., swept: _Optional[_Iterable[_Union[SweptValue, _Mapping]]] = ...) -> None: ...

class StepsSignal(_message.Message):
    __slots__ = ["at", "levels"]
    AT_FIELD_NUMBER: _ClassVar[int]
    LEVELS_FIELD_NUMBER: _ClassVar[int]
    at: _containers.RepeatedScalarFieldContainer[int]
    levels: _common_pb2.Matrix
    def __init__(self, at: _Optional[_Iterable[int]] = ..., levels: _Optional[_Union[_common_pb2.Matrix, _Mapping]] = ...) -> None: ...

class SweptValue(_message.Message):
    __slots__ = ["base", "kind", "label", "option", "value"]
    BASE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    OPTION_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    base: str
    kind: str
    label: str
    option: str
    value: str
    def __init__(self, kind: _Optional[str] = ..., label: _Optional[str] = ..., base: _Optional[str] = ..., option: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class UniformSignal(_message.Message):
    __slots__ = ["high", "low"]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    high: _containers.RepeatedScalarFieldContainer[float]
    low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ...) -> None: ...

class WaveSignal(_message.Message):
    __slots__ = ["amplitude", "offset", "period", "phase"]
    AMPLITUDE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    amplitude: _containers.RepeatedScalarFieldContainer[float]
    offset: _containers.RepeatedScalarFieldContainer[float]
    period: _containers.RepeatedScalarFieldContainer[float]
    phase: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, amplitude: _Optional[_Iterable[float]] = ..., period: _Optional[_Iterable[float]] = ..., phase: _Optional[_Iterable[float]] = ..., offset: _Optional[_Iterable[float]] = ...) -> None: ...
