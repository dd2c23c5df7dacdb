"""The control laws and their options. Every gain means u = −Kx, and None means the default.

The .proto file of each one documents its options in full.
"""

import abc
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from loopwise import logs, values
from loopwise.errors import InvalidArgument
from loopwise.labels import Labels, PerChannel
from loopwise.v1 import auto_pb2, classic_pb2, ellipsoid_pb2, loop_pb2, tracker_pb2


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Controller(abc.ABC):
    kind: ClassVar[str]

    def for_loop(self, labels: Labels) -> "Controller":
        """The same law, with all that it gives by a channel's name as plain arrays."""
        return self

    def to_proto(self, outputs: int, inputs: int) -> loop_pb2.Controller:
        return loop_pb2.Controller(**{self.kind: self._options(outputs, inputs)})

    def given(self) -> dict[str, Any]:
        """The options that were set, as they were given."""
        options = vars(self).items()
        return {name: value for name, value in options if value is not None and value is not False}

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.given().items())
        return f"{type(self).__name__}({options})"

    @abc.abstractmethod
    def _options(self, outputs: int, inputs: int) -> Any:
        """The message of this kind."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pid(Controller):
    """u = u0 + kp·e + ki·Σe − kd·Δy with e = r − y, and anti-windup. Gains are per step."""

    kind: ClassVar[str] = "pid"
    kp: PerChannel | None = None
    ki: PerChannel | None = None
    kd: PerChannel | None = None
    setpoint_weight: PerChannel | None = None
    derivative_filter: PerChannel | None = None

    def for_loop(self, labels: Labels) -> "Pid":
        options = vars(self).items()
        return Pid(
            **{
                name: labels.inputs.in_order(name, value, 1 if name == "setpoint_weight" else 0)
                for name, value in options
            }
        )

    def _options(self, outputs: int, inputs: int) -> classic_pb2.Pid:
        return classic_pb2.Pid(
            **{name: values.channels(name, value, inputs) for name, value in vars(self).items()}
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Auto(Controller):
    """Learns a model of the plant and controls it. It needs no option: each is a head start.

    shadow: Only learn, while another controller acts, until `session.take_over()`.
    log: A CSV file, a pandas frame or a `History` to learn from first.
    log_y, log_u, log_d: With `log`, the names of the columns with the readings, the inputs applied
        after them, and the disturbances; by default the channels' names. Without it, those values
        themselves, a row per step.
    log_timezone: The zone of a log in local time, such as "Europe/Berlin".
    A, B, C: A rough model x′ = Ax + B(u − u0), y = Cx + a constant.
    gain, pid: A law that is known to be safe, which acts until a model has earned trust.
    """

    kind: ClassVar[str] = "auto"
    shadow: bool = False
    log: logs.Log | None = None
    log_y: ArrayLike | Sequence[str] | None = None
    log_u: ArrayLike | Sequence[str] | None = None
    log_d: ArrayLike | Sequence[str] | None = None
    log_timezone: str | None = None
    A: ArrayLike | None = None
    B: ArrayLike | None = None
    C: ArrayLike | None = None
    gain: ArrayLike | None = None
    pid: Pid | None = None

    def for_loop(self, labels: Labels) -> "Auto":
        auto = replace(self, pid=self.pid.for_loop(labels)) if isinstance(self.pid, Pid) else self
        logged = logs.read_for(
            labels, self.log, self.log_y, self.log_u, self.log_d, self.log_timezone
        )
        if logged is None:
            return auto
        return replace(
            auto,
            log=None,
            log_y=logged.y,
            log_u=logged.u,
            log_d=logged.d if logged.d.size else None,
        )

    def _options(self, outputs: int, inputs: int) -> auto_pb2.Auto:
        logged = logs.read(
            self.log,
            self.log_y,
            self.log_u,
            outputs,
            inputs,
            log_d=self.log_d,
            disturbances=0 if self.log_d is None else None,
            timezone=self.log_timezone,
        )
        size = outputs if self.C is None else None
        a = values.matrix("A", self.A, size, size)
        states = None if a is None else a.rows
        return auto_pb2.Auto(
            shadow=values.boolean("shadow", self.shadow),
            log_y=None if logged is None else values.from_array(logged[0]),
            log_u=None if logged is None else values.from_array(logged[1]),
            log_d=values.from_array(logged.d) if logged and logged.d.size else None,
            a=a,
            b=values.matrix("B", self.B, states, inputs),
            c=values.matrix("C", self.C, outputs, states),
            gain=values.matrix("gain", self.gain, inputs, outputs),
            pid=_nested("pid", self.pid, Pid, outputs, inputs),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _StateFeedback(Controller):
    """Reads the whole state of x′ = Ax + Bu + w. The model is given, or identified under `gain`."""

    A: ArrayLike | None = None
    B: ArrayLike | None = None
    gain: ArrayLike | None = None
    identification_steps: int | None = None
    horizon: int | None = None
    lags: int | None = None
    identification_as_published: bool = False

    def _model(self, outputs: int, inputs: int) -> dict[str, Any]:
        identification = tracker_pb2.Identification(
            steps=values.optional_integer("identification_steps", self.identification_steps),
            horizon=values.optional_integer("horizon", self.horizon, 2**64 - 1),
            lags=values.optional_integer("lags", self.lags),
            as_published=values.boolean(
                "identification_as_published", self.identification_as_published
            ),
        )
        return {
            "a": values.matrix("A", self.A, outputs, outputs),
            "b": values.matrix("B", self.B, outputs, inputs),
            "gain": values.matrix("gain", self.gain, inputs, outputs),
            "identification": identification if identification.ListFields() else None,
        }


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Tracker(_StateFeedback):
    """Learns to track any reference under any disturbance, given a stabilising `gain`.

    identification_steps, horizon, lags: It probes for 464 steps, or for horizon^(2/3).
    A, B: A known model, which replaces identification.
    memory: How many past disturbances and references the policy uses; 5 by default.
    step_size: A constant step. By default the step adapts, and does not depend on units.
    radius, radius_decay: Bounds on the policy's blocks.
    rollout: How many past steps are replayed to judge the policy.
    as_published, identification_as_published: Follow the tracking paper to the letter.
    """

    kind: ClassVar[str] = "tracker"
    memory: int | None = None
    step_size: float | None = None
    radius: float | None = None
    radius_decay: float | None = None
    rollout: int | None = None
    as_published: bool = False

    def _options(self, outputs: int, inputs: int) -> tracker_pb2.Tracker:
        return tracker_pb2.Tracker(
            **self._model(outputs, inputs),
            memory=values.optional_integer("memory", self.memory),
            step_size=values.number("step_size", self.step_size),
            radius=values.number("radius", self.radius),
            radius_decay=values.number("radius_decay", self.radius_decay),
            rollout=values.optional_integer("rollout", self.rollout),
            as_published=values.boolean("as_published", self.as_published),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Regulator(_StateFeedback):
    exosystem: tuple[ArrayLike, ArrayLike] | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Lqr(_Regulator):
    """The linear-quadratic regulator for `A` and `B`, or for a model identified under `gain`.

    exosystem: The pair (S, F) that generates the reference: z′ = Sz, r = Fz. By default the
        reference is taken as constant.
    disturbance_decay: Take the disturbance as the random walk w′ = decay · w + noise.
    """

    kind: ClassVar[str] = "lqr"
    disturbance_decay: float | None = None

    def _options(self, outputs: int, inputs: int) -> classic_pb2.Lqr:
        return classic_pb2.Lqr(
            **self._model(outputs, inputs),
            exosystem=_exosystem(self.exosystem, outputs),
            disturbance_decay=values.number("disturbance_decay", self.disturbance_decay),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HInfinity(_Regulator):
    """The state feedback that bounds the gain from disturbance to cost, with `Lqr`'s feedforward.

    level, margin: The bound γ; by default the smallest feasible one times `margin`, 1.05.
    """

    kind: ClassVar[str] = "hinf"
    level: float | None = None
    margin: float | None = None

    def _options(self, outputs: int, inputs: int) -> classic_pb2.HInfinity:
        return classic_pb2.HInfinity(
            **self._model(outputs, inputs),
            exosystem=_exosystem(self.exosystem, outputs),
            level=values.number("level", self.level),
            margin=values.number("margin", self.margin),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Ellipsoid(Controller):
    """Learns a gain that contracts x′ = Ax + Bu + w, knowing `B` but not A.

    noise_bound: A bound on the Euclidean norm of w.
    radius: A bound on the Frobenius norm of some gain that contracts.
    contraction: The contraction that is sought; 0.7 by default.
    central_cuts: Cut through the centre, as published, rather than deeply.
    then: A `Tracker`, with no gain, that takes over with the learned one.
    """

    kind: ClassVar[str] = "ellipsoid"
    B: ArrayLike | None = None
    noise_bound: float | None = None
    radius: float | None = None
    contraction: float | None = None
    central_cuts: bool = False
    then: Tracker | None = None

    def _options(self, outputs: int, inputs: int) -> ellipsoid_pb2.Ellipsoid:
        return ellipsoid_pb2.Ellipsoid(
            b=values.matrix("B", self.B, outputs, inputs),
            noise_bound=values.number("noise_bound", self.noise_bound),
            radius=values.number("radius", self.radius),
            contraction=values.number("contraction", self.contraction),
            central_cuts=values.boolean("central_cuts", self.central_cuts),
            then=_nested("then", self.then, Tracker, outputs, inputs),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hold(Controller):
    """Stays at `u0`: the open loop, as a baseline."""

    kind: ClassVar[str] = "hold"

    def _options(self, outputs: int, inputs: int) -> classic_pb2.Hold:
        return classic_pb2.Hold()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Lqg(Controller):
    """`Lqr` on a Kalman filter's estimate, for x′ = Ax + B(u − u0) + w and y = Cx + v.

    C, W, V: The output matrix, and the covariances of w and v. Each is by default the identity.
    exosystem: As for `Lqr`.
    """

    kind: ClassVar[str] = "lqg"
    A: ArrayLike | None = None
    B: ArrayLike | None = None
    C: ArrayLike | None = None
    W: ArrayLike | None = None
    V: ArrayLike | None = None
    exosystem: tuple[ArrayLike, ArrayLike] | None = None

    def _options(self, outputs: int, inputs: int) -> classic_pb2.Lqg:
        size = outputs if self.C is None else None
        a = values.matrix("A", self.A, size, size)
        states = None if a is None else a.rows
        return classic_pb2.Lqg(
            a=a,
            b=values.matrix("B", self.B, states, inputs),
            c=values.matrix("C", self.C, outputs, states),
            w=values.matrix("W", self.W, states, states),
            v=values.matrix("V", self.V, outputs, outputs),
            exosystem=_exosystem(self.exosystem, outputs),
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OnlineLqr(Controller):
    """`ce`: fits A and B by least squares as it goes, and acts by their LQR, with a dither.

    gain: The gain to act by until the first fit; 0 by default.
    dither_decay: The dither at step k is ±probe · k^−dither_decay; 0.25 by default.
    """

    kind: ClassVar[str] = "ce"
    gain: ArrayLike | None = None
    dither_decay: float | None = None

    def _options(self, outputs: int, inputs: int) -> classic_pb2.OnlineLqr:
        return classic_pb2.OnlineLqr(
            gain=values.matrix("gain", self.gain, inputs, outputs),
            dither_decay=values.number("dither_decay", self.dither_decay),
        )


KINDS: dict[str, type[Controller]] = {
    each.kind: each
    for each in (Auto, Tracker, Ellipsoid, Lqr, HInfinity, Pid, Hold, Lqg, OnlineLqr)
}


def choose(controller: object) -> Controller:
    """The controller that `open` was given: one of these classes' objects, a kind, or None."""
    if controller is None:
        return Auto()
    if isinstance(controller, str):
        if controller not in KINDS:
            raise InvalidArgument(
                f"controller is {controller!r}, but it must be one of {', '.join(KINDS)}"
            )
        return KINDS[controller]()
    if not isinstance(controller, Controller):
        raise InvalidArgument(
            f"controller must be an object such as loopwise.Auto(), not {controller!r:.80}"
        )
    return controller


def _nested(name: str, given: object, wanted: type[Controller], outputs: int, inputs: int) -> Any:
    if given is None:
        return None
    if not isinstance(given, wanted):
        raise InvalidArgument(f"{name} must be a loopwise.{wanted.__name__}, not {given!r:.80}")
    return given._options(outputs, inputs)


def _exosystem(pair: object, outputs: int) -> classic_pb2.Exosystem | None:
    if pair is None:
        return None
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise InvalidArgument("exosystem must be the pair (S, F) of z′ = Sz, r = Fz")
    s, f = pair
    return classic_pb2.Exosystem(
        s=values.matrix("exosystem's S", s, None, None),
        f=values.matrix("exosystem's F", f, outputs, None),
    )
