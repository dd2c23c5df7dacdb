"""How often a gain's 95% interval holds the true gain, over random plants and kinds of log.

A plant has one to three lags of 3 to 40 steps, perhaps a zero, up to 8 steps of dead time, and
noise on its reading. Half of the plants have a wandering load. Logs have 500 to 3,000 rows.
"""

import sys

import loopwise
import numpy as np
from harness import table
from scipy import signal

PLANTS = int(sys.argv[1]) if len(sys.argv) > 1 else 100  # for each kind of log


def steps(rng, rows, hold):
    return np.repeat(rng.uniform(-1, 1, rows // hold + 1), hold)[:rows]


def make_log(rng, kind):
    """The readings, the inputs, the true gain, and whether there is a load."""
    lags = np.exp(rng.uniform(np.log(3), np.log(40), rng.integers(1, 4)))
    delay, rows = rng.integers(0, 9), rng.integers(500, 3001)
    gain = rng.choice([-1, 1]) * np.exp(rng.uniform(-2, 2))
    a = np.poly(np.exp(-1 / lags))
    b = np.poly([rng.choice([0.5, 1.3])]) if len(lags) > 1 and rng.random() < 0.3 else np.ones(1)
    b = np.r_[np.zeros(1 + delay), b * gain * a.sum() / b.sum()]
    loaded = rng.random() < 0.5
    load = signal.lfilter([0.1 * np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(size=rows)) * loaded
    noise = abs(gain) * np.exp(rng.uniform(np.log(0.005), np.log(0.1))) * rng.normal(size=rows)
    unexplained = signal.lfilter(b, a, load) + noise
    span = lags.sum() + delay
    if kind in ("Steps of the input", "Random inputs"):
        u = steps(rng, rows, int(2 * span) if kind == "Steps of the input" else 3)
        return signal.lfilter(b, a, u) + unexplained, u, gain, loaded
    # A PI loop: u = (c / d)(r − y).
    kp = 0.5 * lags.max() / (gain * (span - lags.max() + 0.3 * lags.max() + 4))
    c, d = kp * np.array([1 + 1 / lags.max(), -1]), np.array([1, -1])
    r = gain * steps(rng, rows, int(4 * span)) * (kind == "Closed loop, setpoint steps")
    closed = np.polynomial.polynomial.polyadd(np.convolve(a, d), np.convolve(b, c))
    u = signal.lfilter(np.convolve(a, c), closed, r - unexplained)
    return signal.lfilter(b, a, u) + unexplained, u, gain, loaded


def trial(client, seed, kind):
    """Whether it is ready, its error in standard errors and as a share, and if it is loaded."""
    y, u, gain, loaded = make_log(np.random.default_rng(seed), kind)
    auto = loopwise.Auto(log_y=y + 20, log_u=u + 5)
    session = client.open(1, 1, u_min=0, u_max=10, controller=auto)
    model = session.model()
    session.delete()
    if model.gain is None or not np.isfinite(model.gain).all():
        return model.ready, np.nan, np.nan, loaded
    error = model.gain.item() - gain
    return model.ready, error / model.gain_std.item(), error / gain, loaded


def row(client, number, kind):
    seeds = range(number * PLANTS, (number + 1) * PLANTS)
    ready, z, error, _ = np.array([trial(client, seed, kind) for seed in seeds]).T
    given = ~np.isnan(z)
    if not given.any():
        return [kind, int(ready.sum()), 0, "–", "–"]
    held = np.mean(np.abs(z[given]) <= loopwise.model.Z_95)
    return [
        kind,
        int(ready.sum()),
        given.sum(),
        f"{held:.0%}",
        f"{np.median(abs(error[given])):.1%}",
    ]


KINDS = [
    "Steps of the input",
    "Random inputs",
    "Closed loop, setpoint steps",
    "Closed loop, one setpoint",
]

if __name__ == "__main__":
    with loopwise.connect() as client:
        header = ["Log", "Ready", "With a gain", "Interval holds it", "Median error"]
        table(
            f"{PLANTS} random plants for each kind",
            header,
            (row(client, *k) for k in enumerate(KINDS)),
        )
