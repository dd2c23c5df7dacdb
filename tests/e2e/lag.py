"""The small plant that the Python client's tests share."""

import numpy as np
from loopwise import Pid

# A PID's actions depend on every reading so far, so they show a step lost or counted twice.
PID = {"outputs": 1, "inputs": 1, "controller": Pid(kp=0.4, ki=0.1), "u_min": -50, "u_max": 50}
AUTO = {"outputs": 1, "inputs": 1, "u_min": -5, "u_max": 5}


class Lag:
    """x′ = 0.9x + 0.5u + a little seeded noise."""

    def __init__(self, seed=0):
        self.x = np.zeros(1)
        self._noise = np.random.default_rng(seed)

    def apply(self, u):
        self.x = 0.9 * self.x + 0.5 * u + self._noise.normal(0, 0.002)
        return u

    def drive(self, session, steps, r=1.0):
        """Returns the actions."""
        return np.array([self.apply(session.step(self.x, r)) for _ in range(steps)])
