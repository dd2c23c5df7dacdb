from loopwise.v1 import loop_pb2 as _loop_pb2
from loopwise.v1 import spec_pb2 as _spec_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
JOB_STATE_CANCELLED: JobState
JOB_STATE_DONE: JobState
JOB_STATE_FAILED: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_UNSPECIFIED: JobState
RUN_STATUS_DIVERGED: RunStatus
RUN_STATUS_FAILED: RunStatus
RUN_STATUS_OK: RunStatus
RUN_STATUS_UNSPECIFIED: RunStatus
STEP_ENDING_LOST: StepEnding
STEP_ENDING_TERMINATED: StepEnding
STEP_ENDING_TRUNCATED: StepEnding
STEP_ENDING_UNSPECIFIED: StepEnding

class Actions(_message.Message):
    __slots__ = ["failures", "u"]
    class FailuresEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    failures: _containers.ScalarMap[int, str]
    u: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, u: _Optional[_Iterable[float]] = ..., failures: _Optional[_Mapping[int, str]] = ...) -> None: ...

class Build(_message.Message):
    __slots__ = ["instruction_level", "version"]
    INSTRUCTION_LEVEL_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    instruction_level: str
    version: str
    def __init__(self, version: _Optional[str] = ..., instruction_level: _Optional[str] = ...) -> None: ...

class CancelJobRequest(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class CancelJobResponse(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class CheckSpecRequest(_message.Message):
    __slots__ = ["spec"]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: _spec_pb2.Spec
    def __init__(self, spec: _Optional[_Union[_spec_pb2.Spec, _Mapping]] = ...) -> None: ...

class CheckSpecResponse(_message.Message):
    __slots__ = ["build", "layout"]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    build: Build
    layout: Layout
    def __init__(self, layout: _Optional[_Union[Layout, _Mapping]] = ..., build: _Optional[_Union[Build, _Mapping]] = ...) -> None: ...

class Curve(_message.Message):
    __slots__ = ["comparator_costs", "cost", "run", "steps"]
    COMPARATOR_COSTS_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    comparator_costs: _containers.RepeatedScalarFieldContainer[float]
    cost: _containers.RepeatedScalarFieldContainer[float]
    run: int
    steps: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, run: _Optional[int] = ..., steps: _Optional[_Iterable[int]] = ..., cost: _Optional[_Iterable[float]] = ..., comparator_costs: _Optional[_Iterable[float]] = ...) -> None: ...

class DeleteJobRequest(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class DeleteJobResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetJobRequest(_message.Message):
    __slots__ = ["job", "with_spec"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    WITH_SPEC_FIELD_NUMBER: _ClassVar[int]
    job: str
    with_spec: bool
    def __init__(self, job: _Optional[str] = ..., with_spec: bool = ...) -> None: ...

class GetJobResponse(_message.Message):
    __slots__ = ["job", "layout", "spec"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    job: Job
    layout: Layout
    spec: _spec_pb2.Spec
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., layout: _Optional[_Union[Layout, _Mapping]] = ..., spec: _Optional[_Union[_spec_pb2.Spec, _Mapping]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ["build", "created_ms", "ended_ms", "error", "id", "name", "runs", "runs_diverged", "runs_failed", "runs_finished", "start", "state"]
    BUILD_FIELD_NUMBER: _ClassVar[int]
    CREATED_MS_FIELD_NUMBER: _ClassVar[int]
    ENDED_MS_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RUNS_DIVERGED_FIELD_NUMBER: _ClassVar[int]
    RUNS_FAILED_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    RUNS_FINISHED_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    build: Build
    created_ms: int
    ended_ms: int
    error: str
    id: str
    name: str
    runs: int
    runs_diverged: int
    runs_failed: int
    runs_finished: int
    start: int
    state: JobState
    def __init__(self, id: _Optional[str] = ..., name: _Optional[str] = ..., state: _Optional[_Union[JobState, str]] = ..., error: _Optional[str] = ..., start: _Optional[int] = ..., runs: _Optional[int] = ..., runs_finished: _Optional[int] = ..., runs_diverged: _Optional[int] = ..., runs_failed: _Optional[int] = ..., created_ms: _Optional[int] = ..., ended_ms: _Optional[int] = ..., build: _Optional[_Union[Build, _Mapping]] = ...) -> None: ...

class Layout(_message.Message):
    __slots__ = ["columns", "comparators", "controllers", "disturbances", "plants", "plants_without_comparators", "references", "runs", "steps", "swept"]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    COMPARATORS_FIELD_NUMBER: _ClassVar[int]
    CONTROLLERS_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    PLANTS_FIELD_NUMBER: _ClassVar[int]
    PLANTS_WITHOUT_COMPARATORS_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    SWEPT_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    comparators: _containers.RepeatedScalarFieldContainer[str]
    controllers: _containers.RepeatedScalarFieldContainer[str]
    disturbances: _containers.RepeatedScalarFieldContainer[str]
    plants: _containers.RepeatedScalarFieldContainer[str]
    plants_without_comparators: _containers.RepeatedScalarFieldContainer[str]
    references: _containers.RepeatedScalarFieldContainer[str]
    runs: int
    steps: int
    swept: _containers.RepeatedCompositeFieldContainer[_spec_pb2.SweptValue]
    def __init__(self, runs: _Optional[int] = ..., plants: _Optional[_Iterable[str]] = ..., disturbances: _Optional[_Iterable[str]] = ..., references: _Optional[_Iterable[str]] = ..., controllers: _Optional[_Iterable[str]] = ..., columns: _Optional[_Iterable[str]] = ..., comparators: _Optional[_Iterable[str]] = ..., steps: _Optional[int] = ..., plants_without_comparators: _Optional[_Iterable[str]] = ..., swept: _Optional[_Iterable[_Union[_spec_pb2.SweptValue, _Mapping]]] = ...) -> None: ...

class ListJobsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListJobsResponse(_message.Message):
    __slots__ = ["jobs"]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    jobs: _containers.RepeatedCompositeFieldContainer[Job]
    def __init__(self, jobs: _Optional[_Iterable[_Union[Job, _Mapping]]] = ...) -> None: ...

class OpenSimulation(_message.Message):
    __slots__ = ["scenario", "spec", "start", "stop"]
    SCENARIO_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    scenario: int
    spec: _spec_pb2.Spec
    start: int
    stop: int
    def __init__(self, spec: _Optional[_Union[_spec_pb2.Spec, _Mapping]] = ..., scenario: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ...) -> None: ...

class Readings(_message.Message):
    __slots__ = ["cost", "d", "endings", "final_y", "noise", "price", "r", "step", "u", "w", "x", "y", "y_high", "y_low"]
    COST_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    ENDINGS_FIELD_NUMBER: _ClassVar[int]
    FINAL_Y_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    W_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    cost: _containers.RepeatedScalarFieldContainer[float]
    d: _containers.RepeatedScalarFieldContainer[float]
    endings: bytes
    final_y: _containers.RepeatedScalarFieldContainer[float]
    noise: _containers.RepeatedScalarFieldContainer[float]
    price: _containers.RepeatedScalarFieldContainer[float]
    r: _containers.RepeatedScalarFieldContainer[float]
    step: int
    u: _containers.RepeatedScalarFieldContainer[float]
    w: _containers.RepeatedScalarFieldContainer[float]
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, step: _Optional[int] = ..., y: _Optional[_Iterable[float]] = ..., r: _Optional[_Iterable[float]] = ..., d: _Optional[_Iterable[float]] = ..., u: _Optional[_Iterable[float]] = ..., cost: _Optional[_Iterable[float]] = ..., endings: _Optional[bytes] = ..., final_y: _Optional[_Iterable[float]] = ..., x: _Optional[_Iterable[float]] = ..., w: _Optional[_Iterable[float]] = ..., noise: _Optional[_Iterable[float]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ...) -> None: ...

class ResultsRequest(_message.Message):
    __slots__ = ["job", "start", "stop", "with_curves"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    WITH_CURVES_FIELD_NUMBER: _ClassVar[int]
    job: str
    start: int
    stop: int
    with_curves: bool
    def __init__(self, job: _Optional[str] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ..., with_curves: bool = ...) -> None: ...

class ResultsResponse(_message.Message):
    __slots__ = ["controllers", "curves", "disturbances", "messages", "plants", "references", "runs", "seeds", "statuses", "steps", "values", "warmups"]
    class MessagesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: int
        value: str
        def __init__(self, key: _Optional[int] = ..., value: _Optional[str] = ...) -> None: ...
    CONTROLLERS_FIELD_NUMBER: _ClassVar[int]
    CURVES_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    PLANTS_FIELD_NUMBER: _ClassVar[int]
    REFERENCES_FIELD_NUMBER: _ClassVar[int]
    RUNS_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    WARMUPS_FIELD_NUMBER: _ClassVar[int]
    controllers: _containers.RepeatedScalarFieldContainer[int]
    curves: _containers.RepeatedCompositeFieldContainer[Curve]
    disturbances: _containers.RepeatedScalarFieldContainer[int]
    messages: _containers.ScalarMap[int, str]
    plants: _containers.RepeatedScalarFieldContainer[int]
    references: _containers.RepeatedScalarFieldContainer[int]
    runs: _containers.RepeatedScalarFieldContainer[int]
    seeds: _containers.RepeatedScalarFieldContainer[int]
    statuses: _containers.RepeatedScalarFieldContainer[RunStatus]
    steps: _containers.RepeatedScalarFieldContainer[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    warmups: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, runs: _Optional[_Iterable[int]] = ..., plants: _Optional[_Iterable[int]] = ..., disturbances: _Optional[_Iterable[int]] = ..., references: _Optional[_Iterable[int]] = ..., controllers: _Optional[_Iterable[int]] = ..., seeds: _Optional[_Iterable[int]] = ..., steps: _Optional[_Iterable[int]] = ..., warmups: _Optional[_Iterable[int]] = ..., statuses: _Optional[_Iterable[_Union[RunStatus, str]]] = ..., values: _Optional[_Iterable[float]] = ..., messages: _Optional[_Mapping[int, str]] = ..., curves: _Optional[_Iterable[_Union[Curve, _Mapping]]] = ...) -> None: ...

class SimulateRequest(_message.Message):
    __slots__ = ["actions", "open", "results", "reveal"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    REVEAL_FIELD_NUMBER: _ClassVar[int]
    actions: Actions
    open: OpenSimulation
    results: bool
    reveal: bool
    def __init__(self, open: _Optional[_Union[OpenSimulation, _Mapping]] = ..., actions: _Optional[_Union[Actions, _Mapping]] = ..., results: bool = ..., reveal: bool = ...) -> None: ...

class SimulateResponse(_message.Message):
    __slots__ = ["readings", "results", "setup"]
    READINGS_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    readings: Readings
    results: ResultsResponse
    setup: SimulationSetup
    def __init__(self, setup: _Optional[_Union[SimulationSetup, _Mapping]] = ..., readings: _Optional[_Union[Readings, _Mapping]] = ..., results: _Optional[_Union[ResultsResponse, _Mapping]] = ...) -> None: ...

class SimulationSetup(_message.Message):
    __slots__ = ["config", "layout", "plant", "sample_time", "seeds", "steps"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    PLANT_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    config: _loop_pb2.LoopConfig
    layout: Layout
    plant: str
    sample_time: float
    seeds: _containers.RepeatedScalarFieldContainer[int]
    steps: int
    def __init__(self, config: _Optional[_Union[_loop_pb2.LoopConfig, _Mapping]] = ..., steps: _Optional[int] = ..., sample_time: _Optional[float] = ..., plant: _Optional[str] = ..., seeds: _Optional[_Iterable[int]] = ..., layout: _Optional[_Union[Layout, _Mapping]] = ...) -> None: ...

class SubmitJobRequest(_message.Message):
    __slots__ = ["request_id", "spec", "start", "stop"]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    request_id: str
    spec: _spec_pb2.Spec
    start: int
    stop: int
    def __init__(self, spec: _Optional[_Union[_spec_pb2.Spec, _Mapping]] = ..., request_id: _Optional[str] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ...) -> None: ...

class SubmitJobResponse(_message.Message):
    __slots__ = ["job", "layout"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    job: Job
    layout: Layout
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ..., layout: _Optional[_Union[Layout, _Mapping]] = ...) -> None: ...

class TrajectoryRequest(_message.Message):
    __slots__ = ["job", "run", "spec", "start", "stop"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    job: str
    run: int
    spec: _spec_pb2.Spec
    start: int
    stop: int
    def __init__(self, job: _Optional[str] = ..., spec: _Optional[_Union[_spec_pb2.Spec, _Mapping]] = ..., run: _Optional[int] = ..., start: _Optional[int] = ..., stop: _Optional[int] = ...) -> None: ...

class TrajectoryResponse(_message.Message):
    __slots__ = ["config", "cost", "cost_changes", "d", "flags", "new_episode", "noise", "phases", "plant", "price", "r", "start", "u", "w", "x", "y", "y_high", "y_low"]
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    COST_CHANGES_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    D_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    NEW_EPISODE_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    PHASES_FIELD_NUMBER: _ClassVar[int]
    PLANT_FIELD_NUMBER: _ClassVar[int]
    PRICE_FIELD_NUMBER: _ClassVar[int]
    R_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    U_FIELD_NUMBER: _ClassVar[int]
    W_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    Y_HIGH_FIELD_NUMBER: _ClassVar[int]
    Y_LOW_FIELD_NUMBER: _ClassVar[int]
    config: _loop_pb2.LoopConfig
    cost: _containers.RepeatedScalarFieldContainer[float]
    cost_changes: _containers.RepeatedCompositeFieldContainer[_spec_pb2.CostChange]
    d: _containers.RepeatedScalarFieldContainer[float]
    flags: _containers.RepeatedScalarFieldContainer[int]
    new_episode: _containers.RepeatedScalarFieldContainer[bool]
    noise: _containers.RepeatedScalarFieldContainer[float]
    phases: bytes
    plant: _spec_pb2.Plant
    price: _containers.RepeatedScalarFieldContainer[float]
    r: _containers.RepeatedScalarFieldContainer[float]
    start: int
    u: _containers.RepeatedScalarFieldContainer[float]
    w: _containers.RepeatedScalarFieldContainer[float]
    x: _containers.RepeatedScalarFieldContainer[float]
    y: _containers.RepeatedScalarFieldContainer[float]
    y_high: _containers.RepeatedScalarFieldContainer[float]
    y_low: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, config: _Optional[_Union[_loop_pb2.LoopConfig, _Mapping]] = ..., plant: _Optional[_Union[_spec_pb2.Plant, _Mapping]] = ..., cost_changes: _Optional[_Iterable[_Union[_spec_pb2.CostChange, _Mapping]]] = ..., start: _Optional[int] = ..., x: _Optional[_Iterable[float]] = ..., y: _Optional[_Iterable[float]] = ..., r: _Optional[_Iterable[float]] = ..., u: _Optional[_Iterable[float]] = ..., w: _Optional[_Iterable[float]] = ..., noise: _Optional[_Iterable[float]] = ..., cost: _Optional[_Iterable[float]] = ..., phases: _Optional[bytes] = ..., flags: _Optional[_Iterable[int]] = ..., d: _Optional[_Iterable[float]] = ..., new_episode: _Optional[_Iterable[bool]] = ..., y_low: _Optional[_Iterable[float]] = ..., y_high: _Optional[_Iterable[float]] = ..., price: _Optional[_Iterable[float]] = ...) -> None: ...

class WatchJobRequest(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: str
    def __init__(self, job: _Optional[str] = ...) -> None: ...

class WatchJobResponse(_message.Message):
    __slots__ = ["job"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    job: Job
    def __init__(self, job: _Optional[_Union[Job, _Mapping]] = ...) -> None: ...

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class RunStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class StepEnding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
