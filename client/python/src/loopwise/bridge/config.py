"""A bridge file: the link to the plant, the points to read and write, and the loop's settings."""

from __future__ import annotations

import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from loopwise.errors import InvalidArgument
from loopwise.jobs.documents import line_of, read_document
from loopwise.text import printable, read_text

Place = tuple[str, ...]  # the keys that lead to an entry of the file

# A shorter period is mostly the jitter of an ordinary operating system and network.
MIN_PERIOD_SECONDS = 0.005


class Mistake(ValueError):
    """A fault in the entry at `place`."""

    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    assert info.context is not None
    found: Path = info.context["folder"] / path.expanduser()
    if not found.is_file():
        raise ValueError(f"there is no file {found}")
    return found


def _nonzero(value: float) -> float:
    if value == 0:
        raise ValueError("it must not be 0")
    return value


File = Annotated[Path, AfterValidator(_beside_the_file)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Port = Annotated[int, Field(ge=1, le=65535)]
Text = Annotated[str, Field(min_length=1)]
WordOrder = Literal["big", "little"]


class _Entry(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Secret(_Entry):
    """Names where a password is kept, so that the bridge file can be shared."""

    env: Text | None = None
    file: File | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_one_place(cls, given: Any) -> Any:
        if not isinstance(given, dict) or len(given) != 1:
            raise ValueError("keep a secret out of this file: write {env: NAME} or {file: PATH}")
        if "env" in given and str(given["env"]) not in os.environ:
            raise ValueError(f"the environment variable {given['env']} is not set")
        return given

    def reveal(self) -> str:
        return read_text(self.file).rstrip("\r\n") if self.file else os.environ[self.env or ""]


class Tls(_Entry):
    """The peer's certificate is always checked: against `ca`, else the system's authorities."""

    ca: File | None = None
    certificate: File | None = None
    key: File | None = None
    key_password: Secret | None = None

    @model_validator(mode="after")
    def _loads(self) -> Tls:
        if self.key and not self.certificate:
            raise ValueError("a key needs its certificate")
        try:
            self.context()
        except ssl.SSLError as error:
            raise ValueError(f"these files are no PEM certificates and key: {error}") from None
        return self

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        if self.certificate:
            password = self.key_password.reveal() if self.key_password else ""
            context.load_cert_chain(self.certificate, self.key, password)
        return context


OptionalTls = Annotated[
    Tls | None,
    BeforeValidator(lambda given: {"true": {}, "false": None}.get(str(given).lower(), given)),
]


class _Login(_Entry):
    username: Text | None = None
    password: Secret | None = None

    @model_validator(mode="after")
    def _has_a_user(self) -> _Login:
        if self.password and not self.username:
            raise Mistake(("password",), "a password needs a username")
        return self


class Modbus(_Entry):
    host: Text
    port: Port | None = None
    unit: Annotated[int, Field(ge=0, le=255)] = 1
    word_order: WordOrder = "big"
    tls: OptionalTls = None


class OpcUaSecurity(_Entry):
    """Messages are signed and encrypted, for the one server that `server_certificate` names."""

    certificate: File
    key: File
    key_password: Secret | None = None
    server_certificate: File
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = (
        "Basic256Sha256"
    )


class OpcUa(_Login):
    url: Annotated[str, Field(pattern=r"^opc\.tcp://[^@\s]+$")]
    security: OpcUaSecurity | None = None


class Mqtt(_Login):
    host: Text
    port: Port | None = None
    tls: OptionalTls = None


class Point(_Entry):
    """A value on the plant. In the user's units it is raw × scale + offset."""

    at: Text
    scale: Annotated[float, AfterValidator(_nonzero)] = 1
    offset: float = 0
    type: Literal["int16", "uint16", "int32", "uint32", "float32"] | None = None  # Modbus
    word_order: WordOrder | None = None  # Modbus
    field: Text | None = None  # MQTT
    stale_after: Positive | None = None
    valid: tuple[float, float] | None = None
    quality: Point | None = None

    def to_raw(self, value: float) -> float:
        return (value - self.offset) / self.scale

    def from_raw(self, raw: float) -> float:
        return raw * self.scale + self.offset


# A number in the file, or a point that is read at each step.
Target = Annotated[
    Annotated[float, pydantic.Tag("<number>")] | Annotated[Point, pydantic.Tag("<point>")],
    pydantic.Discriminator(lambda given: "<point>" if isinstance(given, dict) else "<number>"),
]


class Measured(Point):
    unit: Text | None = None


class Output(Measured):
    setpoint: Target | None = None
    low: Target | None = None
    high: Target | None = None
    min: float | None = None
    max: float | None = None
    weight: Weight | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Output:
        if self.setpoint is None and self.low is None and self.high is None:
            raise ValueError("give it a setpoint, or a band with low and high")
        if isinstance(self.low, float) and isinstance(self.high, float) and self.low > self.high:
            raise Mistake(("high",), f"it must not be below low, which is {self.low:g}")
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise Mistake(("max",), f"it must be above min, which is {self.min:g}")
        return self


class Input(Point):
    unit: Text | None = None
    min: float
    max: float
    fallback: float | None = None
    max_move: Positive | None = None
    move_weight: Weight | None = None
    probe: Positive | None = None
    readback: Point | None = None
    price: Target | None = None
    allowed: list[float | tuple[float, float]] | None = None
    dwell: int | list[int] | None = None
    min_move: Positive | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Input:
        if self.min >= self.max:
            raise Mistake(("max",), f"it must be above min, which is {self.min:g}")
        if self.fallback is not None and self.clip(self.fallback) != self.fallback:
            raise Mistake(("fallback",), f"it must be from {self.min:g} to {self.max:g}")
        return self

    @property
    def safe(self) -> float:
        if self.fallback is not None:
            return self.fallback
        pieces = [each if isinstance(each, tuple) else (each, each) for each in self.allowed or ()]
        return min((min(max(0, low), high) for low, high in pieces), key=abs, default=self.clip(0))

    def clip(self, value: float) -> float:
        return min(max(value, self.min), self.max)


class PidGains(_Entry):
    kp: float | list[float] | None = None
    ki: float | list[float] | None = None
    kd: float | list[float] | None = None
    setpoint_weight: float | list[float] | None = None
    derivative_filter: float | list[float] | None = None


class Bridge(_Entry):
    name: Text
    dt: Annotated[float, Field(ge=MIN_PERIOD_SECONDS)]
    modbus: Modbus | None = None
    opcua: OpcUa | None = None
    mqtt: Mqtt | None = None
    outputs: Annotated[dict[str, Output], Field(min_length=1)]
    inputs: Annotated[dict[str, Input], Field(min_length=1)]
    disturbances: dict[str, Measured] = {}
    enable: Point | None = None
    heartbeat: Point | None = None
    controller: Literal["auto", "pid"] = "auto"
    pid: PidGains | None = None
    log: File | None = None
    log_timezone: Text | None = None
    shadow: bool = False
    patience: Annotated[int, Field(ge=0)] | None = None
    delay: Annotated[int, Field(ge=0)] | None = None
    seed: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Bridge:
        if len(self._protocols()) != 1:
            raise Mistake(self._protocols()[1:2], "give exactly one of modbus, opcua and mqtt")
        if self.controller == "pid" and self.pid is None:
            raise Mistake(("controller",), "give its gains under pid")
        if self.shadow and self.enable:
            raise Mistake(("shadow",), "enable decides the mode, so leave this out")
        if len({each.setpoint is None for each in self.outputs.values()}) > 1:
            raise Mistake(("outputs",), "give a setpoint to every output, or to none")
        names = [*self.outputs]
        for kind, channels in ("inputs", self.inputs), ("disturbances", self.disturbances):
            for name in channels:
                if name in names:
                    raise Mistake((kind, name), "another channel has this name")
                names.append(name)
        for place, point in self.points():
            for key, protocol in ("type", "modbus"), ("word_order", "modbus"), ("field", "mqtt"):
                if getattr(point, key) is not None and protocol != self.protocol:
                    raise Mistake((*place, key), f"only {protocol} points have this")
        return self

    def _protocols(self) -> Place:
        return tuple(key for key in ("modbus", "opcua", "mqtt") if getattr(self, key))

    @property
    def protocol(self) -> str:
        return self._protocols()[0]

    def points(self) -> Iterator[tuple[Place, Point]]:
        """Every point in the file."""
        return _points((), self)

    def sensors(self) -> list[Point]:
        """The points that carry measurements, as opposed to states that last until changed."""
        return [*self.outputs.values(), *self.disturbances.values()]

    def written(self) -> Iterator[tuple[Place, Point]]:
        yield from ((("inputs", name), point) for name, point in self.inputs.items())
        if self.heartbeat:
            yield ("heartbeat",), self.heartbeat


def _points(place: Place, entry: object) -> Iterator[tuple[Place, Point]]:
    if isinstance(entry, Point):
        yield place, entry
    if isinstance(entry, _Entry | dict):
        for key, value in dict(entry).items():
            yield from _points((*place, key), value)


def read(path: Path) -> Bridge:
    document = read_document(path)
    if not isinstance(document, dict):
        raise InvalidArgument(f"{path}, line 1: a bridge file has name, dt, outputs and inputs")
    try:
        return Bridge.model_validate(document, context={"folder": path.parent})
    except pydantic.ValidationError as invalid:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        error = min(invalid.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = tuple(str(key) for key in error["loc"] if key not in ("<number>", "<point>"))
    cause = error.get("ctx", {}).get("error") or _CAUSES.get(error["type"], error["msg"])
    if isinstance(cause, Mistake):
        place += cause.place
    raise refusal(path, Mistake(place, str(cause).replace("Input should", "it must")))


_CAUSES = {
    "extra_forbidden": "there is no such key",
    "missing": "it is missing",
    "model_type": "it must hold keys and values, such as {at: …}",
}


def refusal(path: Path, mistake: Mistake) -> InvalidArgument:
    entry = f"{'.'.join(mistake.place)}: " if mistake.place else ""
    line = line_of(path, mistake.place)
    return InvalidArgument(printable(f"{path}, line {line}: {entry}{mistake}"))
