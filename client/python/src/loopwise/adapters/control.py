"""python-control's systems as plants. `Model.to_statespace` goes the other way."""

from typing import Any

import control
import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from loopwise import values
from loopwise.errors import Error, InvalidArgument
from loopwise.values import Array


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
            system = control.ss(system)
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
