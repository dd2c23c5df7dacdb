"""Times plants with equations beside the same plants in numba and in Gymnasium, by CPU time.

Every side takes one classical Runge–Kutta step per sample, under a proportional-derivative law. The
peers are handed their noise. A job also draws it, guards each step, and saves its results.
Loopwise's time is the server's and the client's together.
"""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import loopwise
import numba
import numpy as np
import psutil
from harness import compare, duration, table

H, LIMIT, NOISE = 0.02, 10.0, 1e-3
JOB_SEEDS, JOB_STEPS = 256, 2_560_000  # the steps of all the seeds together
RUNS, RUN_STEPS = 1024, 1000


def pendulum(a: float, w: float, _p: float, _v: float, u: float) -> tuple[float, ...]:
    return w, 9.81 * math.sin(a) - 0.1 * w + u, 0.0, 0.0


def cart_pole(a: float, w: float, _p: float, v: float, u: float) -> tuple[float, ...]:
    sin, cos, lever = math.sin(a), math.cos(a), 0.05 / 1.1
    push = -u / 1.1 + lever * w * w * sin
    swing = (9.81 * sin - push * cos) / (2 / 3 - lever * cos * cos)
    return w, swing, v, push - lever * swing * cos


PLANTS: dict[Callable[..., Any], dict[str, Any]] = {
    pendulum: {"states": {"a": "w", "w": "9.81 * sin(a) - 0.1 * w + u"}},
    cart_pole: {
        "states": {"a": "w", "w": "swing", "p": "v", "v": "push - lever * swing * cos(a)"},
        "parameters": {
            "lever": "0.05 / 1.1",
            "push": "-u / 1.1 + lever * w * w * sin(a)",
            "swing": "(9.81 * sin(a) - push * cos(a)) / (2 / 3 - lever * cos(a) * cos(a))",
        },
    },
}
KP, KD = 30.0, 300.0


def runge_kutta(f: Callable[..., Any]) -> Callable[..., Any]:
    def step(a: float, w: float, p: float, v: float, u: float) -> tuple[float, ...]:
        k = f(a, w, p, v, u)
        m = f(a + H / 2 * k[0], w + H / 2 * k[1], p + H / 2 * k[2], v + H / 2 * k[3], u)
        n = f(a + H / 2 * m[0], w + H / 2 * m[1], p + H / 2 * m[2], v + H / 2 * m[3], u)
        o = f(a + H * n[0], w + H * n[1], p + H * n[2], v + H * n[3], u)
        return (
            a + H / 6 * (k[0] + o[0] + 2 * (m[0] + n[0])),
            w + H / 6 * (k[1] + o[1] + 2 * (m[1] + n[1])),
            p + H / 6 * (k[2] + o[2] + 2 * (m[2] + n[2])),
            v + H / 6 * (k[3] + o[3] + 2 * (m[3] + n[3])),
        )

    return step


def in_numba(rates: Callable[..., Any], steps: int) -> Callable[[], object]:
    step = numba.njit(runge_kutta(numba.njit(rates, inline="always")), inline="always")
    noise = np.random.default_rng(0).normal(0, NOISE, (steps, 2))

    @numba.njit
    def run(noise: Any) -> tuple[float, float]:
        a = w = p = v = last = cost = 0.0
        for k in range(len(noise)):
            u = min(max(-KP * a - KD * (a - last), -LIMIT), LIMIT)
            cost, last = cost + a * a, a
            a, w, p, v = step(a, w, p, v, u)
            a, w = a + noise[k, 0], w + noise[k, 1]
        return cost, p

    return lambda: run(noise)


class PythonEnv(gymnasium.Env[Any, Any]):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (1,), np.float64)

    def __init__(self, rates: Callable[..., Any]) -> None:
        self.move = runge_kutta(rates)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.x: tuple[float, ...] = (0.0,) * 4
        return np.zeros(1), {}

    def step(self, action: Any) -> Any:
        cost = self.x[0] ** 2
        a, w, p, v = self.move(*self.x, min(max(float(action[0]), -LIMIT), LIMIT))
        noise = self.np_random.normal(0, NOISE, 2).tolist()
        self.x = a + noise[0], w + noise[1], p, v
        return np.array(self.x[:1]), -cost, False, False, {}


def in_gymnasium(env: Any, steps: int) -> None:
    last = y = env.reset(seed=0)[0]
    for _ in range(steps):
        last, y = y, env.step(-KP * y - KD * (y - last))[0]


def outside(client: loopwise.Client, spec: dict[str, Any]) -> None:
    with client.simulate(spec | {"steps": RUN_STEPS, "seeds": RUNS}) as runs:
        last = runs.y
        while not runs.done:
            last, u = runs.y, -KP * runs.y - KD * (runs.y - last)
            runs.step(u)
        assert not runs.lost.any()


def job(client: loopwise.Client, spec: dict[str, Any], seeds: int) -> None:
    ended = client.submit(spec | {"steps": JOB_STEPS // seeds, "seeds": seeds}).wait(quiet=True)
    assert (ended.state, ended.diverged, ended.failed) == ("done", 0, 0)


def cpu_timed(work: Callable[[], object], count: int) -> Callable[[], float]:
    """Like `harness.timed`, by the CPU time of this process and its server."""

    def used() -> float:
        children = psutil.Process().children()
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)

    def measure() -> float:
        start = used()
        work()
        return (used() - start) / count

    return measure


def row(client: loopwise.Client, rates: Callable[..., Any]) -> list[str]:
    plant = PLANTS[rates] | {"inputs": ["u"], "outputs": ["a"], "sample_time": H}
    noise = [NOISE, NOISE, 0, 0][: len(plant["states"])]
    spec = {
        "plants": [plant | {"u_min": -LIMIT, "u_max": LIMIT}],
        "disturbances": [{"gaussian": {"std": noise}}],
        "controllers": [{"pid": {"kp": KP, "kd": KD}}],
    }
    vector = gymnasium.vector.SyncVectorEnv([functools.partial(PythonEnv, rates)] * RUNS)
    contenders = {
        "job": cpu_timed(lambda: job(client, spec, JOB_SEEDS), JOB_STEPS),
        "lone": cpu_timed(lambda: job(client, spec, 1), JOB_STEPS),
        "numba": cpu_timed(in_numba(rates, JOB_STEPS), JOB_STEPS),
        "env": cpu_timed(lambda: in_gymnasium(PythonEnv(rates), 30_000), 30_000),
        "outside": cpu_timed(lambda: outside(client, spec), RUNS * RUN_STEPS),
        "vector": cpu_timed(lambda: in_gymnasium(vector, 50), RUNS * 50),
    }
    t = compare(contenders, rounds=3)
    return [
        rates.__name__,
        duration(t["job"]),
        f"{duration(t['numba'])} ({t['numba'] / t['job']:.2f}×)",
        f"{duration(t['env'])} ({t['env'] / t['job']:.0f}×)",
        duration(t["lone"]),
        duration(t["outside"]),
        f"{duration(t['vector'])} ({t['vector'] / t['outside']:.0f}×)",
    ]


if __name__ == "__main__":
    header = ["Plant", "Job with `pid`", "numba", "Gymnasium env"]
    header += ["Job of one seed", "NumPy controller, 1,024 runs", "`SyncVectorEnv`"]
    with loopwise.connect(server_flags=["--job_workers=1"]) as one_core:
        table("A step of a nonlinear plant", header, (row(one_core, each) for each in PLANTS))
