"""The speed peer: the fastest Python versions found of the tracking paper's second stage.

Each is compiled by numba for one size. They take a constant step on a quadratic cost, clip blocks
by their Frobenius norm, and check nothing. Gains here follow the paper: u = +Kx.
"""

import enum
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
import numpy.typing as npt
import scipy.linalg

Array = npt.NDArray[np.float64]

RADIUS, RADIUS_DECAY = 10.0, 0.9

inline = numba.njit(fastmath=True, error_model="numpy", inline="always")
index = numba.uint64  # An unsigned index skips the test for counting from the end.


def jit(variant: int) -> Any:
    """Counting references would cost a third of a small step, and only np.dot needs it."""
    return numba.njit(fastmath=True, error_model="numpy", cache=True, _nrt=variant == Variant.BLAS)


class Variant(enum.IntEnum):
    """How the policy meets its history. All give the same result."""

    LOOPS = 0  # takes inputs in pairs
    BLAS = 1
    DELAYED = 2  # delays each update behind the Gram matrix of the history's windows


def variants(inputs: int) -> list[Variant]:
    return [variant for variant in Variant if variant != Variant.LOOPS or inputs % 2 == 0]


class Problem(NamedTuple):
    """A plant, an inexact model of it, a cost, and a row of w and r for each step."""

    plant_a: Array
    plant_b: Array
    a: Array
    b: Array
    q: Array
    r: Array
    gain: Array
    disturbances: Array
    references: Array
    memory: int
    step_size: float


def make_problem(n: int, m: int, memory: int, steps: int = 2000) -> Problem:
    """The paper's plant for two states and two inputs, else a random stable one."""
    rng = np.random.default_rng(n)
    if (n, m) == (2, 2):
        plant_a, plant_b = np.array([[1.0, 1], [0, 1]]), np.eye(2)
    else:
        plant_a = rng.normal(size=(n, n))
        plant_a *= 0.95 / max(abs(np.linalg.eigvals(plant_a)))
        plant_b = rng.normal(size=(n, m)) / n**0.5
    a = plant_a + 0.01 * rng.normal(size=(n, n)) / n**0.5
    b = plant_b + 0.01 * rng.normal(size=(n, m)) / n**0.5
    q, r = 20 * np.eye(n), np.eye(m)
    p = scipy.linalg.solve_discrete_are(a, b, q, r)
    gain = -np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)
    k = np.arange(steps)[:, None]
    disturbances = 0.1 * rng.normal(size=(steps, n)) + 0.5 * np.sin(0.25 * k + np.arange(n))
    references = np.sin(0.7 * k + 2 * np.arange(n))
    step_size = 1e-4 if n == 2 else 4e-5 / n
    return Problem(plant_a, plant_b, a, b, q, r, gain, disturbances, references, memory, step_size)


def constants(problem: Problem) -> tuple[Array, ...]:
    """The matrices that a step reads, each flat and row by row."""
    ages = np.arange(problem.memory)[::-1]
    closed_loop = problem.a + problem.b @ problem.gain
    powers = [np.linalg.matrix_power(closed_loop, age) for age in ages]
    from_w, from_v = np.hstack(powers), np.hstack([power @ problem.b for power in powers])
    model = (problem.a, problem.b, problem.q, problem.r, problem.gain, problem.gain.T)
    parts = (*model, from_w, from_v, from_v.T, RADIUS * RADIUS_DECAY**ages)
    return tuple(np.array(part, order="C").ravel() for part in parts)


@inline
def add_product(out, matrix, vector, rows, columns, factor):
    for i in range(rows):
        total = 0.0
        for j in range(columns):
            total += matrix[i * columns + j] * vector[j]
        out[i] += factor * total


@inline
def evaluate_in_loops(policy, history, start, v, n, m, h):
    """v[q] = policy · window q, for each of the h + 1 windows."""
    size = 2 * n * h
    for q in range(h + 1):
        for a in range(0, m, 2):
            first, second = 0.0, 0.0
            for d in range(size):
                z = history[index(start + q * 2 * n + d)]
                first += policy[index(a * size + d)] * z
                second += policy[index(a * size + size + d)] * z
            v[q * m + a], v[q * m + a + 1] = first, second


@inline
def descend_in_loops(policy, history, start, slopes, n, m, h):
    """Returns the policy's squared norm, as the other variants do."""
    size, norm = 2 * n * h, 0.0
    for a in range(m):
        for d in range(size):
            weight = policy[index(a * size + d)]
            for q in range(h + 1):
                weight -= slopes[q * m + a] * history[index(start + q * 2 * n + d)]
            policy[index(a * size + d)] = weight
            norm += weight * weight
    return norm


@inline
def evaluate_delayed(policy, history, start, v, pending, gram, lags, slot, n, m, h):
    width, size = 2 * n, 2 * n * h
    for q in range(h + 1):
        total = 0.0
        for d in range(width):
            newest = history[index(start + (2 * h - 1) * width + d)]
            total += history[index(start + (h - 1 + q) * width + d)] * newest
        lags[index(slot * (h + 1) + q)] = total
    for i in range(h * (h + 1) - 1):
        gram[i] = gram[i + h + 2]
    for q in range(h + 1):
        total = 0.0
        for i in range(h):
            total += lags[i * (h + 1) + q]
        gram[h * (h + 1) + q] = gram[q * (h + 1) + h] = total
    for i in range(h * m):
        v[i], pending[i] = v[i + m], pending[i + m]
    for a in range(m):
        total = 0.0
        for d in range(size):
            total += policy[index(a * size + d)] * history[index(start + h * width + d)]
        for q in range(h):
            total -= pending[q * m + a] * gram[h * (h + 1) + q]
        v[h * m + a], pending[h * m + a] = total, 0.0


@inline
def descend_delayed(policy, history, start, slopes, v, pending, gram, norm, n, m, h):
    size = 2 * n * h
    for q in range(h + 1):
        for a in range(m):
            change = 0.0
            for i in range(h + 1):
                change += slopes[i * m + a] * gram[q * (h + 1) + i]
            norm -= slopes[q * m + a] * (2 * v[q * m + a] - change)
            v[q * m + a] -= change
            pending[q * m + a] += slopes[q * m + a]
    for a in range(m):
        oldest, pending[a] = pending[a], 0.0
        for d in range(size):
            policy[index(a * size + d)] -= oldest * history[index(start + d)]
    return norm


@inline
def project(policy, history, start, v, pending, radii, n, m, h):
    """Settles what is pending, clips each block, and returns the policy's squared norm."""
    size = 2 * n * h
    for q in range(h + 1):
        for a in range(m):
            for d in range(size):
                policy[a * size + d] -= pending[q * m + a] * history[start + q * 2 * n + d]
            pending[q * m + a] = 0.0
    norm = 0.0
    for block in range(2 * h):
        square = 0.0
        for a in range(m):
            for i in range(n):
                square += policy[a * size + block * n + i] ** 2
        factor = min(1.0, radii[block // 2] / np.sqrt(square + 1e-300))
        for a in range(m):
            for i in range(n):
                policy[a * size + block * n + i] *= factor
        norm += square * factor**2
    for q in range(h + 1):
        for a in range(m):
            total = 0.0
            for d in range(size):
                total += policy[a * size + d] * history[start + q * 2 * n + d]
            v[q * m + a] = total
    return norm


def zeros(*shape: int) -> Array:
    """Zeros that start on a cache line. NumPy's own may not, which slows vector loads."""
    size = int(np.prod(shape))
    room = np.zeros(size + 8)
    return room[-room.ctypes.data % 64 // 8 :][:size].reshape(shape)


def new_state(n: int, m: int, h: int, count: int) -> tuple[Array, ...]:
    """For `count` trackers: history, policy, v, pending, Gram matrix, lags and predicted state."""
    return (
        zeros(count, 8 * n * h),
        zeros(count, 2 * n * h * m),
        zeros(count, (h + 1) * m),
        zeros(count, (h + 1) * m),
        zeros(count, (h + 1) ** 2),
        zeros(count, h * (h + 1)),
        zeros(count, n),
    )


def new_scratch(n: int, m: int, h: int) -> tuple[Array, ...]:
    size = 2 * n * h
    return (
        zeros((h + 1) * m),
        zeros(h * n),
        zeros(n),
        zeros(n),
        zeros(m),
        zeros(m),
        zeros(h + 1, size),
        zeros(m, size),
    )


@inline
def row_of(state, i):
    return state[0][i], state[1][i], state[2][i], state[3][i], state[4][i], state[5][i], state[6][i]


@inline
def step(fixed, state, scratch, norm, k, x, reference, u, eta, n, m, h, variant):
    """Writes step k's action to u, and learns. Returns the policy's squared norm."""
    a, b, q, r, gain, gain_t, from_w, from_v, from_v_t, radii = fixed
    history, policy, v, pending, gram, lags, predicted = state
    slopes, recent_w, error, error_slope, replayed_u, u_slope, windows, gradient = scratch
    width, size = 2 * n, 2 * n * h

    # The history is stored twice over, so that every window is contiguous.
    slot = index(k) % index(2 * h)
    for i in range(n):
        first, second = index(slot * width + i), index((slot + 2 * h) * width + i)
        history[first] = history[second] = x[i] - predicted[i]
        history[first + index(n)] = history[second + index(n)] = reference[i]
    start = numba.int64(index(k + 1) % index(2 * h)) * width
    if variant == 0:
        evaluate_in_loops(policy, history, start, v, n, m, h)
    elif variant == 1:
        for j in range(h + 1):
            for d in range(size):
                windows[j, d] = history[index(start + j * width + d)]
        np.dot(windows, policy.reshape(m, size).T, v.reshape(h + 1, m))
    else:
        lag_slot = numba.int64(index(k) % index(h))
        evaluate_delayed(policy, history, start, v, pending, gram, lags, lag_slot, n, m, h)

    for j in range(h):
        for i in range(n):
            recent_w[j * n + i] = history[index(start + (h + j) * width + i)]
    for i in range(n):
        error[i] = error_slope[i] = predicted[i] = 0.0
    add_product(error, from_v, v, n, h * m, 1.0)
    add_product(error, from_w, recent_w, n, h * n, 1.0)
    for i in range(m):
        u[i] = replayed_u[i] = v[h * m + i]
        u_slope[i] = 0.0
    add_product(u, gain, x, m, n, 1.0)
    add_product(replayed_u, gain, error, m, n, 1.0)
    add_product(u_slope, r, replayed_u, m, m, 2 * eta)
    for i in range(n):
        error[i] -= reference[i]
    add_product(error_slope, q, error, n, n, 2 * eta)
    add_product(error_slope, gain_t, u_slope, n, m, 1.0)
    for i in range(h * m):
        slopes[i] = 0.0
    add_product(slopes, from_v_t, error_slope, h * m, n, 1.0)
    for i in range(m):
        slopes[h * m + i] = u_slope[i]

    if variant == 0:
        norm = descend_in_loops(policy, history, start, slopes, n, m, h)
    elif variant == 1:
        np.dot(slopes.reshape(h + 1, m).T, windows, gradient)
        norm = 0.0
        for i in range(m):
            for d in range(size):
                policy[i * size + d] -= gradient[i, d]
                norm += policy[i * size + d] ** 2
    else:
        norm = descend_delayed(policy, history, start, slopes, v, pending, gram, norm, n, m, h)
    if norm > radii[0] ** 2:
        norm = project(policy, history, start, v, pending, radii, n, m, h)
    add_product(predicted, a, x, n, n, 1.0)
    add_product(predicted, b, u, n, m, 1.0)
    return norm


@functools.cache
def compile_episode(n: int, m: int, h: int, variant: int) -> Callable[..., float]:
    @jit(variant)
    def run(fixed, states, scratch, vectors, plant_a, plant_b, disturbances, references, eta):
        state = row_of(states, 0)
        x, following, reference, error = vectors[0], vectors[1], vectors[2], vectors[3]
        weighed, u, weighed_u = vectors[4], vectors[5], vectors[6]
        norm, cost, steps = 0.0, 0.0, len(references) // n
        for k in range(steps):
            for i in range(n):
                reference[i] = references[k * n + i]
            norm = step(fixed, state, scratch, norm, k, x, reference, u, eta, n, m, h, variant)
            for i in range(n):
                error[i], weighed[i] = x[i] - reference[i], 0.0
                following[i] = disturbances[k * n + i]
            for i in range(m):
                weighed_u[i] = 0.0
            add_product(weighed, fixed[2], error, n, n, 1.0)
            add_product(weighed_u, fixed[3], u, m, m, 1.0)
            add_product(following, plant_a, x, n, n, 1.0)
            add_product(following, plant_b, u, n, m, 1.0)
            for i in range(n):
                cost += error[i] * weighed[i]
                x[i] = following[i]
            for i in range(m):
                cost += u[i] * weighed_u[i]
        return cost / steps

    return run


@functools.cache
def compile_batch(n: int, m: int, h: int, variant: int) -> Callable[..., None]:
    @jit(variant)
    def run(fixed, state, scratch, norms, k, x, r, u, eta):
        for i in range(len(norms)):
            own = row_of(state, i)
            norms[i] = step(
                fixed, own, scratch, norms[i], k, x[i], r[i], u[i], eta, n, m, h, variant
            )

    return run


def episode(problem: Problem, variant: Variant) -> Callable[[], float]:
    """A function that runs the problem, plant and cost included, and returns the mean cost."""
    (n, m), h = problem.b.shape, problem.memory
    run = compile_episode(n, m, h, int(variant))
    fixed, state, scratch = constants(problem), new_state(n, m, h, 1), new_scratch(n, m, h)
    vectors = zeros(7, 8 * -(-max(n, m) // 8))
    series = (problem.plant_a, problem.plant_b, problem.disturbances, problem.references)
    flat = [values.ravel() for values in series]

    def from_rest() -> float:
        for values in (*state, vectors):
            values.fill(0)
        return run(fixed, state, scratch, vectors, *flat, problem.step_size)

    return from_rest


class Trackers:
    """`count` trackers that share one model, and step together."""

    def __init__(
        self, problem: Problem, count: int = 1, variant: Variant = Variant.DELAYED
    ) -> None:
        n, m = problem.b.shape
        h = problem.memory
        self._run = compile_batch(n, m, h, int(variant))
        self._arrays: tuple[Any, ...] = (
            constants(problem),
            new_state(n, m, h, count),
            new_scratch(n, m, h),
            zeros(count),
        )
        self._u = zeros(count, m)
        self._step_size = problem.step_size
        self._steps = 0

    def step(self, y: Array, r: Array) -> Array:
        """Takes a row of y and of r for each tracker. The next step overwrites the result."""
        rows = len(self._u)
        y, r = y.reshape(rows, -1), r.reshape(rows, -1)
        self._run(*self._arrays, self._steps, y, r, self._u, self._step_size)
        self._steps += 1
        return self._u
