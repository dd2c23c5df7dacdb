"""What a controller has learned."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from loopwise import tuning, values
from loopwise.controllers import Pid
from loopwise.errors import FailedPrecondition
from loopwise.labels import Labels
from loopwise.v1 import common_pb2, sessions_pb2
from loopwise.values import Array

# A 95% interval reaches this many standard errors to each side.
Z_95 = 1.96
_MAX_RESPONSE_STEPS = 1_000_000
_UNSETTLED_STEPS = 200  # of a step response that never settles
_SETTLING_HORIZONS = (512, 4096)
_SETTLED_SHARE = 0.01


class Response(NamedTuple):
    """A step response and its 95% band, each indexed by step, output, and input or disturbance."""

    mean: Array
    low: Array
    high: Array


@dataclass(frozen=True, eq=False)
class Model:
    """The plant x′ = Ax + Bu + Ed + offset, y = Cx + y_offset, and the feedback u = −Kx + ….

    Each part is None where the controller has none, or none yet.

    fit: Per output, the share of its step-to-step change that the model predicts; 1 is perfect.
    matrices: Further parts of the control law, by name.
    figures: Further figures, by name.
    ready: Whether the controller has a model or a law that is fit to be in charge.
    verdict: Why the data do or do not prove a model, in a sentence. It may be empty.
    labels: The session's names, units and dt.
    """

    A: Array | None
    B: Array | None
    C: Array | None
    K: Array | None
    E: Array | None
    offset: Array | None
    y_offset: Array | None
    fit: Array | None
    matrices: dict[str, Array]
    figures: dict[str, float]
    ready: bool
    verdict: str
    labels: Labels
    _cost: common_pb2.Cost = field(default_factory=common_pb2.Cost, repr=False)

    @classmethod
    def from_proto(cls, model: sessions_pb2.ModelResponse, labels: Labels) -> "Model":
        return cls(
            A=_matrix(model.a),
            B=_matrix(model.b),
            C=_matrix(model.c),
            K=_matrix(model.k),
            E=_matrix(model.e),
            offset=np.array(model.offset) if model.offset else None,
            y_offset=np.array(model.y_offset) if model.y_offset else None,
            fit=np.array(model.fit) if model.fit else None,
            matrices={name: values.to_array(each) for name, each in sorted(model.matrices.items())},
            figures=dict(sorted(model.figures.items())),
            ready=model.ready,
            verdict=model.verdict,
            labels=labels,
            _cost=model.cost,
        )

    @property
    def gain(self) -> Array | None:
        """The lasting effect on each output of a unit of each input, and then of each disturbance.

        It is infinite where the model integrates or is unstable. Only `Auto` gives one.
        """
        return self.matrices.get("gain")

    @property
    def gain_std(self) -> Array | None:
        """The standard error of each gain."""
        return self.matrices.get("gain_std")

    @property
    def delay_left_out(self) -> int:
        """Steps by which the inputs are later than A, B and C say. Only long delays have any."""
        return int(self.figures.get("delay_left_out", 0))

    def system(self) -> tuple[Array, Array, Array]:
        """A, [B E] and C."""
        if self.A is None or self.B is None:
            raise FailedPrecondition("the controller has no model of the plant, or none yet")
        b = self.B if self.E is None else np.hstack([self.B, self.E])
        return self.A, b, np.eye(len(self.A)) if self.C is None else self.C

    def step_response(self, steps: int | None = None) -> Response:
        """What a unit step at step 0 adds to each reading; by default, until that has settled.

        Past the steps for which the controller gives a band, the band keeps its last width. It is
        NaN where the controller gives none.
        """
        a, b, c = self.system()
        known = self.matrices.get("step_response")
        if steps is None:
            steps = self._settling_steps()
        steps = values.integer("steps", steps, 1, _MAX_RESPONSE_STEPS)
        mean, x = np.zeros((steps, len(c), b.shape[1])), np.zeros_like(b)
        std = np.full_like(mean, np.nan)
        with np.errstate(over="ignore", invalid="ignore"):
            for step in range(self.delay_left_out + 1, steps):
                x = a @ x + b
                mean[step] = c @ x
            if known is not None:
                known, known_std = (
                    each.reshape(len(each), len(c), -1)[:steps, :, : b.shape[1]]
                    for each in (known, self.matrices["step_response_std"])
                )
                rows, _, columns = known.shape
                mean[rows:, :, :columns] += known[-1] - mean[rows - 1, :, :columns]
                mean[:rows, :, :columns] = known
                std[..., :columns] = known_std[np.minimum(np.arange(steps), rows - 1)]
            return Response(mean, mean - Z_95 * std, mean + Z_95 * std)

    def _settling_steps(self) -> int:
        """Until each response stays near its gain, as a share of its own peak."""
        if self.gain is None or not np.isfinite(self.gain).all():
            return _UNSETTLED_STEPS
        for steps in _SETTLING_HORIZONS:
            mean = self.step_response(steps).mean
            error = np.abs(mean - self.gain[:, : mean.shape[2]])
            moving = (error > _SETTLED_SHARE * np.abs(mean).max(axis=0)).any(axis=(1, 2))
            if not moving[-1]:
                return int(np.flatnonzero(moving).max(initial=0)) + 2
        return steps

    def to_pid(self) -> Pid:
        """A PID for one output and one input, tuned on this model and the session's Q and S."""
        a, b, c = self.system()
        if (self.labels.outputs.count, self.labels.inputs.count) != (1, 1):
            raise FailedPrecondition("a PID is tuned for a loop with one output and one input")
        q, s = self._cost.q.values, self._cost.s.values
        move_weight = s[0] / q[0] if q and s and q[0] > 0 and s[0] > 0 else None
        return Pid(**asdict(tuning.tune(a, b[:, 0], c[0], self.delay_left_out, move_weight)))

    def to_statespace(self, dt: float | bool | None = None) -> Any:
        """The plant, without its offsets, as a python-control `StateSpace`.

        Its inputs are the loop's, and then any disturbances that the model has.

        dt: The time between steps; by default the session's. True leaves it unspecified.
        """
        import control

        a, b, c = self.system()
        labels = self.labels
        inputs = labels.inputs.names + (() if self.E is None else labels.disturbances.names)
        # python-control keeps the dot for "system.signal".
        names = {
            kind: [name.replace(".", "_") for name in given]
            for kind, given, size in (
                ("outputs", labels.outputs.names, len(c)),
                ("inputs", inputs, b.shape[1]),
            )
            if len(given) == size
        }
        return control.ss(a, b, c, 0, dt=(labels.dt or True) if dt is None else dt, **names)


def _matrix(message: common_pb2.Matrix) -> Array | None:
    return values.to_array(message) if message.values else None
