"""What a controller has learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loopwise import values
from loopwise.errors import FailedPrecondition
from loopwise.labels import Labels
from loopwise.v1 import common_pb2, sessions_pb2
from loopwise.values import Array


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
        )

    def to_statespace(self, dt: float | bool | None = None) -> Any:
        """The plant, without its offsets, as a python-control `StateSpace`.

        Its inputs are the loop's, and then any disturbances that the model has.

        dt: The time between steps; by default the session's. True leaves it unspecified.
        """
        import control

        if self.A is None or self.B is None:
            raise FailedPrecondition("the controller has no model of the plant, or none yet")
        c = np.eye(len(self.A)) if self.C is None else self.C
        b = self.B if self.E is None else np.hstack([self.B, self.E])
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
        return control.ss(self.A, b, c, 0, dt=(labels.dt or True) if dt is None else dt, **names)


def _matrix(message: common_pb2.Matrix) -> Array | None:
    return values.to_array(message) if message.values else None
