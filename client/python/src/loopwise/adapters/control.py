"""python-control's systems as plants. `Model.to_statespace` goes the other way."""

from typing import Any

import control
import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp
from scipy.linalg import block_diag

from loopwise import values
from loopwise.errors import Error, InvalidArgument
from loopwise.values import Array

# Poles this close are taken for the same, or for lying on the edge of stability. Rounding moves a
# triple root by about a tenth of this.
_POLE_TOLERANCE = 1e-4


class Plant:
    """A `StateSpace`, `TransferFunction` or nonlinear system, for `simulation.run`.

    dt: The time between steps, for which each input is held. A continuous system needs it.
    x0, u0: The state at the start, and the input until then; zero by default. A reading comes
        before the next action, so any direct feedthrough is of the action before.
    """

    def __init__(
        self, system: Any, dt: float | None = None, *, x0: ArrayLike = 0.0, u0: ArrayLike = 0.0
    ) -> None:
        if isinstance(system, control.TransferFunction):
            system = _to_state_space(system)
        if not isinstance(system, control.NonlinearIOSystem):
            raise InvalidArgument(f"system must be one of python-control's, not {system!r:.80}")
        if system.isdtime(strict=True):
            if dt is not None and system.dt is not True and dt != system.dt:
                raise InvalidArgument(f"dt is {dt}, but the system's own is {system.dt}")
            dt = float(system.dt) if dt is None else dt
        if dt is None:
            raise InvalidArgument("the system is continuous, so give dt, the time between steps")
        self.dt = values.seconds("dt", dt)
        if isinstance(system, control.StateSpace) and not system.isdtime(strict=True):
            system = system.sample(self.dt)
        self.outputs: list[str] = system.output_labels
        self.inputs: list[str] = system.input_labels
        self.time = 0.0
        self.x = values.vector("x0", x0, system.nstates)
        self._u = values.vector("u0", u0, system.ninputs)
        self._system = system

    def read(self) -> Array:
        return np.ravel(self._system.output(self.time, self.x, self._u))

    def apply(self, u: Array) -> None:
        self._u = u
        if self._system.isdtime(strict=True):
            self.x = np.ravel(self._system.dynamics(self.time, self.x, u))
        else:
            span = (self.time, self.time + self.dt)
            solution = solve_ivp(
                self._system.dynamics, span, self.x, args=(u,), rtol=1e-6, atol=1e-9
            )
            if not solution.success:
                raise Error(f"the simulation failed at time {self.time:g}: {solution.message}")
            self.x = solution.y[:, -1]
        self.time += self.dt


def _to_state_space(system: Any) -> Any:
    """Without Slycot, python-control converts only one entry at a time."""
    if system.issiso() or control.slycot_check():
        return control.ss(system)
    outputs, inputs = np.eye(system.noutputs), np.eye(system.ninputs)
    parts = {(i, j): control.ss(system[i, j]) for i, j in np.ndindex(len(outputs), len(inputs))}
    _refuse_shared_unstable_poles(list(parts.values()))
    return control.ss(
        block_diag(*(part.A for part in parts.values())),
        np.vstack([part.B * inputs[j] for (_, j), part in parts.items()]),
        np.hstack([outputs[:, [i]] * part.C for (i, _), part in parts.items()]),
        np.reshape([part.D for part in parts.values()], (len(outputs), len(inputs))),
        system.dt,
        inputs=system.input_labels,
        outputs=system.output_labels,
    )


def _refuse_shared_unstable_poles(parts: list[Any]) -> None:
    """Each part would have its own copy of such a pole, and no controller could hold them all."""
    seen: list[complex] = []
    for part in parts:
        poles = part.poles()
        growth = np.abs(poles) - 1 if part.isdtime(strict=True) else poles.real
        unstable = poles[growth > _POLE_TOLERANCE * np.abs(poles)]
        for pole in unstable:
            if np.isclose(pole, seen, rtol=_POLE_TOLERANCE, atol=0).any():
                raise InvalidArgument(
                    f"system: several of its entries have the unstable pole {pole:.4g}; give it "
                    "as a StateSpace, or pip install slycot"
                )
        seen.extend(unstable)
