"""An adaptive controller in NumPy, which `auto` is timed against.

It fits ARX models of several orders by square-root least squares, designs an LQ tracker on the best
one, and feeds forward a forecast of the reference.
"""

import numpy as np
from scipy.linalg import solve_triangular

ORDERS = (1, 2, 3, 4, 6, 9, 12, 16)
MEMORY = 3000  # steps over which old data fades
PREVIEW = 60  # steps of forecast reference
OBSERVER_GAINS = np.array([0, 0.02, 0.05, 0.12, 0.3, 0.6, 1])[:, None]
EVIDENCE = 5  # standard errors by which an input's effect must stand out
CREEP, LEAP = 1.02, 3  # growth of the trust region, without and with that evidence
TINY = 1e-300


class Fit:
    """Least squares on [1, the last `order` blocks of history], as a triangular factor."""

    def __init__(self, order, block, targets):
        self.order, self.size = order, 1 + order * block
        self.factor = np.zeros((self.size, self.size + targets))
        self.count, self.weight, self.variance = 0.0, 0.0, np.zeros(targets)

    def add(self, history, target, keep, keep_variance):
        row = np.concatenate([history[: self.size], target])
        triangle = np.linalg.qr(np.vstack([np.sqrt(keep) * self.factor, row]), mode="r")
        self.factor, self.count = triangle[:-1], self.count * keep + 1
        if self.count > self.size:
            self.weight = self.weight * keep_variance + 1
            self.variance += (triangle[-1, self.size :] ** 2 - self.variance) / self.weight

    def solve(self):
        """The coefficients, and their covariance per unit of noise variance."""
        size = self.size
        scale = np.linalg.norm(self.factor[:, :size], axis=0)
        scale[scale == 0] = 1
        scaled = np.hstack([self.factor[:, :size] / scale, self.factor[:, size:]])
        triangle = np.linalg.qr(np.vstack([scaled, 1e-7 * np.eye(*scaled.shape)]), mode="r")[:size]
        root = (
            solve_triangular(triangle[:, :size], np.eye(size), check_finite=False) / scale[:, None]
        )
        return (root @ triangle[:, size:]).T, root @ root.T


class Bank:
    """One fit per order, ranked by a BIC-like score."""

    def __init__(self, block, targets):
        self.fits, self.age = [Fit(order, block, targets) for order in ORDERS], 0

    def add(self, history, target):
        """Lags from before the start count as rest."""
        self.age += 1
        for fit in self.fits:
            fit.add(history, target, 1 - 1 / MEMORY, 1 - 1 / min(max(self.age / 3, 5), MEMORY))

    def ranked(self, floor):
        ready = [
            f for f in self.fits if f.weight >= 1 and (f.order == 1 or f.count >= 1.2 * f.size)
        ]
        return sorted(
            ready,
            key=lambda f: (
                np.log(f.variance + floor).mean()
                + f.size * np.log(f.count) / f.count
                + 2 / f.weight
            ),
        )


class Forecast:
    """One reference channel: constant, unless an autoregression predicts it far better."""

    def __init__(self):
        self.fits, self.history = [Fit(order, 1, 1) for order in (2, 4, 6)], np.eye(7)[0]
        self.step, self.weight, self.hold_variance, self.model = 0, 0.0, 0.0, None

    def __call__(self, r):
        if self.step:
            self.weight = self.weight * 0.98 + 1
            self.hold_variance += ((r - self.history[1]) ** 2 - self.hold_variance) / self.weight
            for fit in self.fits:
                if self.step >= fit.order:
                    fit.add(self.history, [r], 0.99, 0.98)
        self.history[1:] = [r, *self.history[1:-1]]
        self.step += 1
        if self.step < 30 or self.step % 10 == 0:
            self.model, best = None, self.hold_variance
            for fit in self.fits:
                score = fit.variance[0] + 1e-12 * self.hold_variance
                if fit.weight >= 2 and score < best / 4:
                    self.model, best = fit.solve()[0][0].tolist(), score
        if self.model:
            path = self.history[:0:-1].tolist()
            for _ in range(PREVIEW):
                path.append(
                    self.model[0]
                    + sum(c * past for c, past in zip(self.model[1:], reversed(path), strict=False))
                )
            if np.abs(path).max() < 10 * np.abs(self.history[1:]).max() + 100 * np.sqrt(
                self.hold_variance
            ):
                return path[-PREVIEW:]
        return [r] * PREVIEW


def riccati(A, B, W):
    """Doubling for the stage cost [x; u]' W [x; u]."""
    n = len(A)
    inverse, cross = np.linalg.inv(W[n:, n:]), W[:n, n:]
    A, H, G = A - B @ inverse @ cross.T, W[:n, :n] - cross @ inverse @ cross.T, B @ inverse @ B.T
    for _ in range(11):
        X = np.linalg.solve(np.eye(n) + G @ H, np.hstack([A, G]))
        growth, G, A = A.T @ H @ X[:, :n], G + A @ X[:, n:] @ A.T, A @ X[:, :n]
        H, G = H + (growth + growth.T) / 2, (G + G.T) / 2
        if np.abs(growth).max() < 1e-9 * np.abs(H).max():
            break
    return H


class Law:
    """The discounted LQ tracker for one fit, on the state [recent outputs, recent inputs]."""

    def __init__(self, fit, Q, R, S, u0, discount, amplification):
        ny, m, p = len(Q), len(R), fit.order
        held, block = max(p - 1, 1), ny + m
        n, first_input = p * ny + held * m, p * ny
        self.fit, (self.model, covariance) = fit, fit.solve()
        place = np.concatenate(
            [
                np.r_[
                    i * ny + np.arange(ny), (first_input + (i - 1) * m if i else n) + np.arange(m)
                ]
                for i in range(p)
            ]
        )
        self.state = 1 + np.concatenate(
            [i * block + np.arange(ny) for i in range(p)]
            + [(i + 1) * block + ny + np.arange(m) for i in range(held)]
        )
        AB = np.zeros((n, n + m))
        AB[:ny, place] = self.model[:, 1:]
        AB[ny:first_input, : first_input - ny] = np.eye(first_input - ny)
        AB[first_input : first_input + m, n:] = np.eye(m)
        AB[first_input + m :, first_input : n - m] = np.eye((held - 1) * m)
        move = np.eye(m, n + m, n) - np.eye(m, n + m, first_input)
        W, linear = move.T @ S @ move, np.r_[np.zeros(n), R @ u0]
        W[:ny, :ny] += Q
        W[n:, n:] += R
        # An input is proven once the sum of its coefficients is clear of the noise.
        lags = np.vstack([np.zeros(m), np.tile(np.eye(block, m, -ny), (p, 1))])
        effect = ((self.model @ lags) ** 2 / (fit.variance[:, None] + TINY)).sum(0)
        self.proven = effect > EVIDENCE**2 * np.diag(lags.T @ covariance @ lags)
        # Caution: charge for going where the data say little.
        noise = np.diag(Q) @ fit.variance
        W[np.ix_(place, place)] += amplification * noise * covariance[1:, 1:]
        linear[place] += amplification * noise * covariance[1:, 0]
        root = np.sqrt(discount)
        P = riccati(root * AB[:, :n], root * AB[:, n:], W)
        if not np.diag(P)[:ny].min() >= 0:
            raise np.linalg.LinAlgError("the Riccati solution lost its sign")
        H = W + discount * AB.T @ P @ AB
        self.curvature = H[n:, n:]
        np.linalg.cholesky(self.curvature)
        inverse = np.linalg.inv(self.curvature)
        self.gain = -inverse @ H[n:, :n]
        policy = np.vstack([np.eye(n), self.gain])
        back = discount * (AB @ policy).T
        if not np.abs(np.linalg.eigvals(back)).max() < root * (1 + 1e-9):
            raise np.linalg.LinAlgError("the design does not stabilise its own model")
        total, to_input = np.linalg.inv(np.eye(n) - back), -discount * inverse @ AB[:, n:].T
        self.offset_gain = to_input @ total @ P[:, :ny]
        self.constant = -inverse @ linear[n:] + to_input @ total @ policy.T @ linear
        pull, taps = -np.eye(n, ny) @ Q, []
        for _ in range(PREVIEW - 1):
            taps.append(to_input @ pull)
            pull = back @ pull
        self.preview_gain = (
            np.array([*taps, to_input @ total @ pull]).transpose(1, 2, 0).reshape(m, -1)
        )
        size = np.abs(taps).sum((1, 2)) + TINY
        # The steps from an input to the output that it serves.
        self.lag = np.arange(1, PREVIEW) @ size / size.sum()
        self.amplification = min(np.diag(P)[:ny] @ fit.variance / (noise + TINY), 30)
        self.noise_cost = self.amplification * noise


class Auto:
    def __init__(self, Q, R, S, u0, u_min=None, u_max=None, probe=None, seed=0):
        self.weights, self.u0, self.rng = (Q, R, S), u0, np.random.default_rng(seed + 999)
        self.ny, self.block = len(Q), len(Q) + len(R)
        self.low, self.high = (-np.inf, np.inf) if u_min is None else (u_min - u0, u_max - u0)
        self.probe = 0.05 * (u_max - u_min) if probe is None else np.full(len(R), float(probe))
        self.bank, self.challenger, self.law = Bank(self.block, self.ny), None, None
        self.forecasts = [Forecast() for _ in range(self.ny)]
        # [1, y, u, previous y, previous u, ...]
        self.history = np.eye(1 + ORDERS[-1] * self.block)[0]
        self.offsets, self.offset_errors = np.zeros((2, len(OBSERVER_GAINS), self.ny))
        self.step = self.next_design = self.surprise = 0
        self.energy, self.trust = np.zeros(self.ny), 1.5 * self.probe

    def __call__(self, y, r):
        if self.step == 0:
            self.origin = y.copy()
        y, r = y - self.origin, r - self.origin
        self.energy += y * y
        floor = 1e-12 * self.energy / (self.step + 1) + TINY
        if self.law:
            self.watch(y, floor)
        for bank in (self.bank, self.challenger):
            if bank and self.step:
                bank.add(self.history, y)
        self.history[1 + self.block :] = self.history[1 : -self.block].copy()
        self.history[1 : 1 + self.ny] = y
        self.step += 1
        if self.step >= self.next_design:
            self.design(floor)
        u = np.clip(
            self.act(np.concatenate([f(x) for f, x in zip(self.forecasts, r, strict=True)])),
            self.low,
            self.high,
        )
        self.history[1 + self.ny : 1 + self.block] = u
        return u + self.u0

    def watch(self, y, floor):
        """Track loads; on lasting surprise start a fresh bank, and adopt it if it is better."""
        errors = y - self.law.model @ self.history[: self.law.fit.size] - self.offsets
        missed = errors[self.offset_errors.argmin(0), np.arange(self.ny)] ** 2 + floor
        self.offset_errors += 0.05 * (errors**2 - self.offset_errors)
        self.offsets += OBSERVER_GAINS * errors
        self.surprise = (
            0.8 * self.surprise + 0.2 * (missed > 9 * (self.law.fit.variance + floor)).any()
        )
        if self.challenger is None:
            if self.surprise > 0.5 and self.bank.age > 30:
                self.challenger, self.duel, self.rounds = Bank(self.block, self.ny), 0, 0
            return
        for fit in self.challenger.ranked(floor)[:1]:
            rival = (y - fit.solve()[0] @ self.history[: fit.size]) ** 2 + floor
            self.duel, self.rounds = 0.9 * self.duel + np.array([missed, rival]), self.rounds + 1
        if self.rounds >= 5 and np.log(self.duel[0] / self.duel[1]).mean() > 2:
            self.bank, self.challenger = self.challenger, None
            self.next_design, self.surprise = self.step, 0
            self.offsets[:] = self.offset_errors[:] = 0
        elif self.challenger.age > 100 or self.surprise < 0.02:
            self.challenger = None

    def design(self, floor):
        """The horizon is no longer than the data earn, or than the plant needs."""
        age = self.bank.age
        amplification, lag = (self.law.amplification, self.law.lag) if self.law else (1, 1)
        # A sluggish plant earns its horizon sooner.
        discount = min(age / (age + max(12 / lag**2, 1)), 1 - 1 / (20 * lag))
        for fit in self.bank.ranked(floor)[:3]:
            try:
                with np.errstate(all="ignore"):
                    self.law = Law(fit, *self.weights, self.u0, discount, amplification)
                break
            except np.linalg.LinAlgError:
                continue
        self.next_design = self.step + min(max(1, (age + 1) // 10), 25)

    def act(self, preview):
        law, age, signs = self.law, self.bank.age + 1, self.rng.choice([-1.0, 1.0], len(self.u0))
        if law is None:
            return self.probe * signs
        best = (self.offset_errors * (1 + 0.3 * OBSERVER_GAINS**0.3)).argmin(0)
        offset = law.model[:, 0] + self.offsets[best, np.arange(self.ny)]
        wish = (
            law.gain @ self.history[law.state]
            + law.offset_gain @ offset
            + law.constant
            + law.preview_gain @ preview
        )
        low, high = np.maximum(self.low, -self.trust), np.minimum(self.high, self.trust)
        pressed = np.abs(np.clip(wish, self.low, self.high)) > self.trust
        self.trust[pressed] *= np.where(law.proven, LEAP, CREEP)[pressed]
        u = np.clip(wish, low, high)
        for _ in range(20 if (u != wish).any() else 0):
            for i, row in enumerate(law.curvature):
                u[i] = np.clip(u[i] - row @ (u - wish) / row[i], low[i], high[i])
        # Dither costs a shrinking share of what the noise costs anyway.
        dither = np.sqrt(
            0.1 * np.sqrt(law.fit.size / age) * law.noise_cost / (len(u) * np.diag(law.curvature))
        )
        # Early on, an unproven input parked at a limit probes in full.
        dither[~law.proven & ((u <= self.low) | (u >= self.high)) & (age < 150)] = np.inf
        return u + signs * (
            self.probe if age < 3 * self.block + 3 else np.minimum(self.probe, dither)
        )
