"""`auto` holds two levels of the quadruple-tank process, which python-control simulates.

Each pump feeds a lower tank, and the upper tank that drains into the other lower one. Outflows go
with the square root of the level, and the upper levels are not measured.
"""

from pathlib import Path

import control
import loopwise
import numpy as np
from loopwise.adapters import simulation
from loopwise.adapters.control import Plant

AREAS = np.array([28, 32, 28, 32])  # cm²
OUTLETS = np.array([0.071, 0.057, 0.071, 0.057])  # cm²
# The flow from each pump into each tank, in cm³/s per volt.
FEEDS = np.array([[0.7, 0], [0, 0.6], [0, 0.4], [0.3, 0]]) * [3.33, 3.35]
RESTING_VOLTS = [3.0, 3.0]


def level_rates(time: float, levels: np.ndarray, volts: np.ndarray, params: object) -> np.ndarray:
    outflows = OUTLETS * np.sqrt(2 * 981 * np.maximum(levels, 0))
    from_above = np.array([outflows[2], outflows[3], 0, 0])
    return np.asarray((FEEDS @ volts + from_above - outflows) / AREAS)


def main(out: Path = Path("out")) -> loopwise.History:
    tanks = control.nlsys(level_rates, lambda t, x, u, p: x[:2], states=4, inputs=2, outputs=2)
    rest, _ = control.find_eqpt(tanks, [10, 10, 2, 2], RESTING_VOLTS)
    plant = Plant(tanks, dt=5.0, x0=rest)
    references = np.repeat([rest[:2], [15, 13], [15, 17], [10, 12]], 150, axis=0)

    with loopwise.connect() as client:
        session = client.open(outputs=2, inputs=2, u_min=0, u_max=10, u0=RESTING_VOLTS)
        history = simulation.run(session, plant, references)
        learned = session.model().to_statespace(plant.dt)

    true = control.linearize(tanks, plant.x, history.u[-1])
    print("Steady gains in cm/V, as learned:", learned.dcgain().round(1).tolist())
    print("and of the true plant, linearised:", true.dcgain().round(1).tolist())
    history.plot(
        out / "four_tanks.png",
        title="The quadruple-tank process under auto",
        output_names=["level 1 (cm)", "level 2 (cm)"],
        input_names=["pump 1 (V)", "pump 2 (V)"],
        times=plant.dt * history.steps,
    )
    print(f"The plot is in {out / 'four_tanks.png'}")
    return history


if __name__ == "__main__":
    main()
