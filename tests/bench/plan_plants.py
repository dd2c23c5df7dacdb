"""Three plants that make `auto` plan. Each has its settings, and closes a loop around `step`."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import expm

Step = Callable[..., Any]
DAY = 96  # steps of 15 minutes


def sampled(rates: Any, period: float) -> np.ndarray:
    """[A B] of x' = Ax + Bu, from [A B] of dx/dt = Ax + Bu."""
    states, columns = np.shape(rates)
    return expm(period * np.vstack([rates, np.zeros((columns - states, columns))]))[:states]


class Building:
    """An office with a comfort band, a tariff, and a day's forecast of the weather."""

    sizes = (1, 1, 2)  # outputs, inputs, disturbances
    settings: ClassVar = {"u_min": 0, "u_max": 10, "u0": 3, "band_cost": 0.25}
    banded = 1
    # The air, the radiator and the walls in °C; then kW of heat, °C outdoors and kW of sun.
    FLOWS = np.array([[-7.2, 6, 1, 0, 0.2, 1], [6, -6, 0, 1, 0, 0], [1, 0, -1.1, 0, 0.1, 0.5]])
    model = sampled(FLOWS / [[0.2], [0.9], [3.5]], 0.25)

    def __init__(self, days: int = 21) -> None:
        self.steps = days * DAY
        self.x = np.array([20.0, 21, 18])

    def run(self, step: Step) -> None:
        random, hours = np.random.default_rng(0), np.arange(self.steps + DAY)[:, None] / 4
        clock, noon = hours % 24, -np.cos(2 * np.pi * hours / 24)
        occupied = (clock >= 8) & (clock < 18) & (hours // 24 % 7 < 5)
        low, high = np.where(occupied, 21.0, 15.0), np.where(occupied, 24.0, 28.0)
        price = np.select([(clock >= 16) & (clock < 21), clock >= 7], [0.11, 0.05], 0.02)
        outdoors = 5 + 4 * noon + 3 * np.sin(hours / 17)
        weather = np.hstack([outdoors, np.maximum(noon, 0) * (1 + 0.6 * np.sin(hours / 11))])
        for k in range(self.steps):
            day = slice(k, k + DAY)
            error = random.normal(0, [0.2, 0.01], (DAY, 2)).cumsum(0)
            d, y = weather[day] + error - error[0], self.x[:1] + random.normal(0, 0.05)
            u = step(y, d=d, y_low=low[day], y_high=high[day], price=price[day])
            self.x = self.model @ np.r_[self.x, u, weather[k]]


class Fractionator:
    """Shell's heavy-oil column (Prett and Morari, 1987), with its delays in whole steps."""

    sizes = (3, 3, 2)
    settings: ClassVar = {
        "u_min": [-0.5] * 3,
        "u_max": [0.5] * 3,
        "du_max": [0.2] * 3,
        "Q": [1, 1, 0],
        "S": [2] * 3,
        "price": [0, 0, 0.005],
        "y_low": [-0.5, -np.inf, -0.5],
        "y_high": [0.5, np.inf, np.inf],
    }
    banded = 2
    GAINS = np.array(
        [
            [4.05, 1.77, 5.88, 1.2, 1.44],
            [5.39, 5.72, 6.9, 1.52, 1.83],
            [4.38, 4.42, 7.2, 1.14, 1.26],
        ]
    )
    POLES = np.exp(
        -4 / np.array([[50, 60, 50, 45, 40], [50, 60, 40, 25, 20], [33, 44, 19, 27, 32]])
    )
    DELAYS = np.array([[7, 7, 7, 7, 7], [4, 4, 4, 4, 4], [5, 5, 0, 0, 0]])

    def run(self, step: Step) -> None:
        random, lags, past = np.random.default_rng(0), np.zeros((3, 5)), np.zeros((8, 5))
        for d in np.repeat(random.uniform(-0.5, 0.5, (10, 2)), 160, axis=0):
            u = step(lags.sum(1) + random.normal(0, 0.005, 3), np.zeros(3), d=d)
            past = np.vstack([np.r_[u, d], past[:-1]])
            lags += (1 - self.POLES) * (self.GAINS * past[self.DELAYS, range(5)] - lags)


class Motor:
    """A DC motor at 10 kHz, whose speed follows steps while its current stays within 120 A."""

    sizes = (2, 1, 0)
    settings: ClassVar = {
        "u_min": -48,
        "u_max": 48,
        "probe": 1,
        "Q": [1, 0],
        "S": 0.01,
        "y_low": [-np.inf, -120],
        "y_high": [np.inf, 120],
    }
    banded = 1
    model = sampled([[-0.5, 8, 0], [-7500, -900, 50000]], 1e-4)

    def run(self, step: Step) -> None:
        random, x = np.random.default_rng(0), np.zeros(2)
        for speed in np.repeat([50, -30, 60, 0], 1200):
            x = self.model @ np.r_[x, step(x + random.normal(0, [0.02, 0.3]), [speed, 0])]
