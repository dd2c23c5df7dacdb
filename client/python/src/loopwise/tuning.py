"""Tunes a PID on a linear model of one loop, by search in the frequency domain.

The law is u = kp·(b·r − y) + ki·Σ(r − y) − kd·F·Δy, with the filter F = (1 − f)/(1 − f·z⁻¹). With
the plant P, the feedback part C and S = 1/(1 + PC), the gains minimise Σe² + λ·ΣΔu² over a step of
the setpoint, a step of a load at the plant's input, and the sensor's noise. By Parseval's theorem
those sums are integrals over frequency. A model is never exact, so the peaks of |S| and of
|1 − S| are held down: they guard against more gain than the model has, and against less.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from loopwise.errors import FailedPrecondition
from loopwise.values import Array

# The peak that is allowed. 1.6 leaves a gain margin of 2.7 and a phase margin of 36°.
MAX_SENSITIVITY = 1.6
# A tenth past that peak doubles the cost. A hard limit might rule out an unstable plant.
_PEAK_PENALTY = 100.0
# Noise this share of a setpoint's step, for this many steps, keeps the derivative action calm.
_NOISE = 0.01
_NOISY_STEPS = 300
# The load that is rejected is this share of the lasting move that the setpoint's step calls for.
_LOAD = 0.3
# Without weights, a move costs as much as the error that it makes within about this many steps.
_SOON = 5

_FREQUENCIES = np.geomspace(1e-6, np.pi, 700)  # in radians per step
_Z_INVERSE = np.exp(-1j * _FREQUENCIES)
_DIFFERENCE = 1 - _Z_INVERSE
_WEIGHTS = np.gradient(_FREQUENCIES) / np.pi
# The search draws this many candidates in each round, around the best of the round before.
_CANDIDATES = 200
_ELITE = 20
_ROUNDS = 25
_MAX_FILTER = 0.95

Complex = NDArray[np.complex128]


@dataclass(frozen=True)
class Gains:
    kp: float
    ki: float
    kd: float
    setpoint_weight: float
    derivative_filter: float


def tune(a: Array, b: Array, c: Array, delay: int, move_weight: float | None) -> Gains:
    """For x′ = ax + bu, y = cx, with u `delay` steps late. `move_weight` is λ."""
    poles = np.linalg.eigvals(a).astype(complex)
    plant = _frequency_response(a, b, c) * _Z_INVERSE**delay
    if move_weight is None:
        move_weight = _gain_within(plant, _SOON) ** 2
    loop = _Loop(plant, poles, move_weight)
    rng = np.random.default_rng(0)
    candidates = loop.first_guesses()
    for _ in range(_ROUNDS):
        costs = loop.costs(candidates)
        if not np.isfinite(costs).any():
            raise FailedPrecondition("no PID was found that makes this model stable")
        elite = candidates[np.argsort(costs)[: min(_ELITE, np.isfinite(costs).sum())]]
        elite = elite[elite[:, 0] == elite[0, 0]]
        spread = np.r_[0, np.maximum(1.5 * elite[:, 1:].std(axis=0), 0.03)]
        drawn = elite[rng.integers(len(elite), size=_CANDIDATES)]
        candidates = np.vstack([elite, drawn + spread * rng.normal(size=drawn.shape) / 2])
    return Gains(*(float(each[0, 0]) for each in _decode(candidates[:1])))


def _decode(candidates: Array) -> tuple[Array, ...]:
    """A candidate is the sign, the logarithms of kp, ki/kp and kd/kp, and then b and f."""
    sign, log_kp, log_integral, log_derivative, weight, pole = candidates.T[..., None]
    kp = sign * np.exp(log_kp)
    ki, kd = kp * np.exp(log_integral), kp * np.exp(log_derivative)
    return kp, ki, kd, weight.clip(0, 1), pole.clip(0, _MAX_FILTER)


class _Loop:
    def __init__(self, plant: Complex, poles: Complex, move_weight: float) -> None:
        self._plant = plant
        self._move_weight = move_weight
        # The open loop's characteristic polynomial, with the PID's integrator, has this phase.
        self._open_phase = np.angle(1 - np.outer(poles, _Z_INVERSE)).sum(0) + np.angle(_DIFFERENCE)

    def first_guesses(self) -> Array:
        """Of either sign, with crossovers at all frequencies, and with a few shapes at each."""
        picks = np.linspace(len(_FREQUENCIES) // 4, len(_FREQUENCIES) - 1, 30).astype(int)
        return np.array(
            [
                [
                    sign,
                    np.log(share / abs(self._plant[i])),
                    np.log(w * slow),
                    -np.log(4 * w),
                    0.7,
                    0.5,
                ]
                for sign in (1, -1)
                for i, w in zip(picks, _FREQUENCIES[picks], strict=True)
                for share, slow in ((1, 0.05), (1, 0.3), (0.5, 1.5), (0.1, 10))
            ]
        )

    def costs(self, candidates: Array) -> Array:
        kp, ki, kd, weight, pole = _decode(candidates)
        integral = ki / _DIFFERENCE
        feedback = kp + integral + kd * (1 - pole) * _DIFFERENCE / (1 - pole * _Z_INVERSE)
        sensitivity = 1 / (1 + self._plant * feedback)
        tracking = (weight * kp + integral) * sensitivity  # from r to u
        load = _LOAD / _gain_within(self._plant, _NOISY_STEPS)
        cost = (
            self._energy((1 - self._plant * tracking) / _DIFFERENCE, tracking)
            + self._energy(self._plant * sensitivity / _DIFFERENCE, 1 - sensitivity) * load**2
            + self._energy(1 - sensitivity, feedback * sensitivity * _DIFFERENCE)
            * (_NOISY_STEPS * _NOISE**2)
        )
        peak = np.maximum(np.abs(sensitivity), np.abs(1 - sensitivity)).max(axis=1)
        excess = np.maximum(peak / MAX_SENSITIVITY - 1, 0)
        return np.where(
            self._is_stable(sensitivity), cost * (1 + _PEAK_PENALTY * excess**2), np.inf
        )

    def _energy(self, error: Complex, move: Complex) -> Array:
        return np.asarray((np.abs(error) ** 2 + self._move_weight * np.abs(move) ** 2) @ _WEIGHTS)

    def _is_stable(self, sensitivity: Complex) -> NDArray[np.bool_]:
        """Nyquist's test: the closed loop's polynomial in z⁻¹ ends at the phase it began at."""
        phase = np.unwrap(self._open_phase - np.angle(sensitivity), axis=1)
        return np.asarray(np.abs(phase[:, -1] - phase[:, 0]) < np.pi / 2)


def _frequency_response(a: Array, b: Array, c: Array) -> Complex:
    identity = np.eye(len(a))
    return np.array([c @ np.linalg.solve(identity / z - a, b) for z in _Z_INVERSE])


def _gain_within(plant: Complex, steps: int) -> float:
    """Unlike a step response, this is moderate for a plant that integrates or is unstable too."""
    return float(np.abs(plant[np.searchsorted(_FREQUENCIES, 1 / steps)]))
