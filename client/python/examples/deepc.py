"""Scores DeePC, written here in NumPy, beside the built-in controllers.

Data-enabled predictive control has no model. It records one experiment, and takes every short
trajectory of the plant to be a combination g of that record's windows. Each step it solves

    min  Σ ‖y − r‖²_Q + ‖u − u0‖²_R + ‖Δu‖²_S + λ_g ‖(I − Π)g‖² + λ_p ‖past(g) − past‖²

and applies the first input, clipped to its limits. Π projects onto the rows of the past and of the
future inputs, so that λ_g penalises only the part of g that fits noise.
"""

import sys
from collections import deque
from typing import Any

import loopwise
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[np.float64]

RECORD, PAST, HORIZON = 300, 4, 20  # steps
LAMBDA_G, LAMBDA_PAST = 1e4, 1e4

SPEC = {
    "name": "DeePC on four tanks",
    "plants": [{"catalogue": "four_tanks", "sensor_noise": 0.02}],
    "references": [{"square": {"offset": [12.3, 12.8], "amplitude": [1, -1], "period": 300}}],
    "controllers": ["auto", {"pid": {"kp": 3, "ki": 0.3}}, "hold"],
    "S": 0.01,
    "steps": 1200,
    "warmup": 600,
    "seeds": 8,
}


class DeePC:
    def __init__(self, inputs: int, seed: int, u0: Array, probe: Array, **more: Any) -> None:
        self.m, self.u0, self.more = inputs, u0, more
        self.experiment = probe * np.random.default_rng(seed).choice([-1, 1], (RECORD, inputs))
        self.rows: deque[Array] = deque(maxlen=RECORD)  # each is u − u0 and the y after it
        self.move: Array | None = None  # the last u − u0
        self.law: Array | None = None

    def __call__(self, y: Array, r: Array) -> Array:
        if self.move is None:
            self.origin = y
        else:
            self.rows.append(np.concatenate([self.move, y - self.origin]))
        if len(self.rows) < RECORD:
            move = self.experiment[len(self.rows)]
        else:
            self.law = self.design() if self.law is None else self.law
            assert self.move is not None
            past = [self.rows[k] for k in range(-PAST, 0)]
            move = self.law @ np.concatenate([*past, np.tile(r - self.origin, HORIZON), self.move])
        u: Array = np.clip(self.u0 + move, self.more["u_min"], self.more["u_max"])
        self.move = u - self.u0
        return u

    def design(self) -> Array:
        """Without its limits the problem is least squares, so the first input is a linear law."""
        windows = sliding_window_view(np.array(self.rows), PAST + HORIZON, axis=0).T
        count = windows.shape[-1]
        past = windows[:PAST].reshape(-1, count)
        u = windows[PAST:, : self.m].reshape(-1, count)
        y = windows[PAST:, self.m :].reshape(-1, count)
        q, r, s = (np.kron(np.eye(HORIZON), self.more[name]) for name in "QRS")
        du = u - np.vstack([np.zeros((self.m, count)), u[: -self.m]])
        causes = np.vstack([past, u])
        noise = np.eye(count) - np.linalg.pinv(causes) @ causes
        hessian = y.T @ q @ y + u.T @ r @ u + du.T @ s @ du
        hessian += LAMBDA_G * noise + LAMBDA_PAST * past.T @ past
        pull = np.hstack([LAMBDA_PAST * past.T, y.T @ q, (du.T @ s)[:, : self.m]])
        law: Array = u[: self.m] @ np.linalg.solve(hessian, pull)
        return law


if __name__ == "__main__":
    loopwise.bench(SPEC, sys.argv[1] if sys.argv[1:] else "deepc", contenders={"deepc": DeePC})
