"""An office on a time-of-use tariff, heated from nothing by `auto`.

It is told the comfort band, the price and the weather forecast, and nothing of the building. It
learns to ride the cheap edge of the band, and to store heat before the dear hours.
"""

import argparse
from pathlib import Path

import loopwise
import numpy as np
from matplotlib.figure import Figure

DAY = 96  # steps of 15 minutes
DAYS = 14
HOURS = np.arange(DAY * (DAYS + 1)) * 24 / DAY
CLOCK = HOURS % 24
OCCUPIED = (CLOCK >= 8) & (CLOCK < 18)
LOW, HIGH = np.where(OCCUPIED, 20.5, 15.0), np.where(OCCUPIED, 23.5, 26.0)
PRICE = np.select([(CLOCK >= 15) & (CLOCK < 20), CLOCK >= 6], [0.40, 0.18], 0.09)  # per kWh
OUTDOOR = 4 - 4 * np.cos(2 * np.pi * (CLOCK - 4) / 24) + 3 * np.sin(HOURS / 17)


class Office:
    """Radiators, air and walls, with heat flows in kW and capacities in kWh/K."""

    def __init__(self) -> None:
        self.radiators, self.air, self.walls = 20.0, 19.0, 18.0

    def heat(self, power: float, outdoor: float) -> None:
        given, stored = 1.2 * (self.radiators - self.air), 1.5 * (self.air - self.walls)
        hours = 24 / DAY
        self.radiators += hours * (power - given) / 0.6
        self.air += hours * (given - stored - 0.08 * (self.air - outdoor)) / 1.0
        self.walls += hours * (stored - 0.15 * (self.walls - outdoor)) / 6.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the plot")
    path = parser.parse_args().out / "building.png"
    office, noise = Office(), np.random.default_rng(0)
    air, power = np.zeros((2, DAY * DAYS))
    with loopwise.connect() as client:
        session = client.open(["air"], ["heat"], disturbances=["outdoor"], u_min=0, u_max=12, u0=3)
        for k in range(DAY * DAYS):
            ahead = np.s_[k : k + DAY, None]
            air[k] = office.air
            (power[k],) = session.step(
                office.air + noise.normal(0, 0.03),
                d=OUTDOOR[ahead],
                y_low=LOW[ahead],
                y_high=HIGH[ahead],
                price=PRICE[ahead] * 24 / DAY,
            )
            office.heat(power[k], OUTDOOR[k])
        session.delete()

    week = slice(DAY * (DAYS - 7), DAY * DAYS)
    paid = PRICE[week] @ power[week] / power[week].sum()
    miss = np.maximum(LOW[week] - air[week], air[week] - HIGH[week]).max()
    print(f"In the second week it paid {paid:.3f} a kWh, where the mean is {PRICE.mean():.3f}")
    print(f"It left the band by at most {max(miss, 0):.2f} K")

    shown = slice(DAY * (DAYS - 3), DAY * DAYS)
    hours = HOURS[shown] - HOURS[shown][0]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True)
    above.fill_between(hours, LOW[shown], HIGH[shown], step="post", alpha=0.15, label="band")
    above.plot(hours, air[shown], label="air")
    above.set(ylabel="°C", title=f"The last three of {DAYS} days")
    above.legend(loc="lower right")
    below.step(hours, power[shown], where="post")
    below.set(xlabel="hours", ylabel="heat, kW")
    tariff = below.twinx()
    tariff.fill_between(hours, PRICE[shown], step="post", color="C1", alpha=0.2)
    tariff.set_ylabel("price per kWh (shaded)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    print(f"The plot is in {path}")


if __name__ == "__main__":
    main()
