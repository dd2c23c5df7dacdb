"""What a controller has learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from loopwise import values
from loopwise.errors import FailedPrecondition
from loopwise.v1 import common_pb2, sessions_pb2
from loopwise.values import Array


@dataclass(frozen=True, eq=False)
class Model:
    """The plant x′ = Ax + Bu + offset, y = Cx + y_offset, and the feedback u = −Kx + ….

    Each part is None where the controller has none, or none yet.

    fit: Per output, the share of its step-to-step change that the model predicts; 1 is perfect.
    matrices: Further parts of the control law, by name.
    figures: Further figures, by name.
    ready: Whether the controller has a model or a law that is fit to be in charge.
    verdict: Why the data do or do not prove a model, in a sentence. It may be empty.
    """

    A: Array | None
    B: Array | None
    C: Array | None
    K: Array | None
    offset: Array | None
    y_offset: Array | None
    fit: Array | None
    matrices: dict[str, Array]
    figures: dict[str, float]
    ready: bool
    verdict: str

    @classmethod
    def from_proto(cls, model: sessions_pb2.ModelResponse) -> "Model":
        return cls(
            A=_matrix(model.a),
            B=_matrix(model.b),
            C=_matrix(model.c),
            K=_matrix(model.k),
            offset=np.array(model.offset) if model.offset else None,
            y_offset=np.array(model.y_offset) if model.y_offset else None,
            fit=np.array(model.fit) if model.fit else None,
            matrices={name: values.to_array(each) for name, each in sorted(model.matrices.items())},
            figures=dict(sorted(model.figures.items())),
            ready=model.ready,
            verdict=model.verdict,
        )

    def to_statespace(self, dt: float | bool = True) -> Any:
        """The plant, without its offsets, as a python-control `StateSpace`.

        dt: The time between steps; True leaves it unspecified.
        """
        import control

        if self.A is None or self.B is None:
            raise FailedPrecondition("the controller has no model of the plant, or none yet")
        c = np.eye(len(self.A)) if self.C is None else self.C
        return control.ss(self.A, self.B, c, 0, dt=dt)


def _matrix(message: common_pb2.Matrix) -> Array | None:
    return values.to_array(message) if message.values else None
