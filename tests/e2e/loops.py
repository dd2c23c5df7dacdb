"""A small noisy plant for the server's tests, and a record of what it sent and got."""

import loopwise
import numpy as np

A, B = np.array([[0.9, 0.2], [0.0, 0.8]]), np.array([[0.5, 0.0], [0.1, 0.4]])
SETTINGS = {"outputs": 2, "inputs": 2, "u_min": -5, "u_max": 5, "Q": 1, "R": 0.1}
CONTROLLERS = {
    "auto": loopwise.Auto(),
    "tracker": loopwise.Tracker(gain=0.2 * np.eye(2)),
    "ellipsoid": loopwise.Ellipsoid(B=B, noise_bound=0.05, radius=8),
    "lqr": loopwise.Lqr(A=A, B=B),
    "hinf": loopwise.HInfinity(A=A, B=B),
    "pid": loopwise.Pid(kp=0.5, ki=0.1),
}


class Plant:
    """`count` copies of the plant for a fleet, or one for a session."""

    def __init__(self, count=None, seed=0):
        self.x = np.zeros((count, 2) if count else 2)
        self.rng = np.random.default_rng(seed)
        self.actions = []

    def run(self, session, steps, **options):
        for _ in range(steps):
            r = np.sin(len(self.actions) / 40 + np.arange(2))
            self.actions.append(session.step(self.x, r, **options))
            noise = self.rng.uniform(-0.02, 0.02, self.x.shape)
            self.x = self.x @ A.T + self.actions[-1] @ B.T + noise
        return self


def open_loop(client, kind="pid", count=None, **options):
    settings = SETTINGS | {"controller": CONTROLLERS[kind]} | options
    return client.open_fleet(count, **settings) if count else client.open(**settings)


def unbroken(client, steps, kind="pid", count=None):
    """The actions of a run that nothing disturbs."""
    with open_loop(client, kind, count) as session:
        return np.array(Plant(count).run(session, steps).actions)
