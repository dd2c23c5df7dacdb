"""A fermenting vessel in a fridge, whose compressor is either on or off.

The compressor must run for three minutes once started, and rest for five. `auto` is told that, and
the setpoint.
"""

import argparse
from pathlib import Path

import loopwise
import numpy as np
from matplotlib.figure import Figure

DT = 30  # seconds
STEPS = 2880  # a day
SETPOINT = 12.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the plot")
    path = parser.parse_args().out / "fridge.png"
    noise = np.random.default_rng(0)
    air = vessel = 18.0
    readings, running = np.zeros((2, STEPS))
    with loopwise.connect() as client:
        session = client.open(["vessel"], ["compressor"], allowed=[0, 1], dwell=[10, 6])
        for k in range(STEPS):
            readings[k] = round(vessel + noise.normal(0, 0.01), 2)
            (running[k],) = session.step(readings[k], SETPOINT)
            taken = 8 * (vessel - air)  # watts
            air += DT * (taken + 2 * (22 - air) - 140 * running[k]) / 9000
            vessel -= DT * taken / 60_000
        session.delete()

    late = slice(STEPS // 2, None)
    error = np.sqrt(np.mean((readings[late] - SETPOINT) ** 2))
    starts = np.count_nonzero(np.diff(running[late]) > 0)
    print(f"In the last 12 hours the error was {error:.3f} K rms, with {starts} starts")

    shown = slice(STEPS // 3)
    hours = np.arange(STEPS)[shown] * DT / 3600
    figure = Figure(figsize=(8, 4), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    above.plot(hours, readings[shown])
    above.axhline(SETPOINT, color="k", ls="--", lw=1)
    above.set(ylabel="vessel, °C", title="The first eight hours, from no model")
    below.fill_between(hours, running[shown], step="post")
    below.set(xlabel="hours", yticks=[0, 1], yticklabels=["off", "on"])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"The plot is in {path}")


if __name__ == "__main__":
    main()
