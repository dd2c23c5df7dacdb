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
    """`count` copies of the plant for a fleet, or one for a session.

    size: With 1, only its first state and input.
    load: The input at which it rests at zero.
    """

    def __init__(self, count=None, seed=0, size=2, load=0.0):
        self.x = np.zeros((count, size) if count else size)
        self.A, self.B, self.load = A[:size, :size], B[:size, :size], load
        self.rng = np.random.default_rng(seed)
        self.actions = []

    def reference(self):
        return np.sin(len(self.actions) / 40 + np.arange(len(self.A)))

    def move(self, u):
        self.actions.append(u)
        noise = self.rng.uniform(-0.02, 0.02, self.x.shape)
        self.x = self.x @ self.A.T + (u - self.load) @ self.B.T + noise

    def run(self, session, steps, **options):
        for _ in range(steps):
            self.move(session.step(self.x, self.reference(), **options))
        return self


def open_loop(client, kind="pid", count=None, **options):
    settings = SETTINGS | {"controller": CONTROLLERS[kind]} | options
    return client.open_fleet(count, **settings) if count else client.open(**settings)


def unbroken(client, steps, kind="pid", count=None):
    """The actions of a run that nothing disturbs."""
    with open_loop(client, kind, count) as session:
        return np.array(Plant(count).run(session, steps).actions)
