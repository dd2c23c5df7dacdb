"""The plan's quadratic programs beside DAQP and OSQP, and a whole step beside do-mpc."""

import subprocess
import time
from collections.abc import Iterator
from typing import Any

import loopwise
import numpy as np
from harness import Programs, duration, table
from peer_plan import Series, solve_daqp, solve_osqp, true_mpc
from plan_plants import Building, Fractionator, Motor, Step

Plant = Building | Fractionator | Motor
PROGRAM = "build/bin/plan_timer"
# In the order in which that program reads them.
SETTINGS = ("u_min", "u_max", "du_max", "u0", "probe", "y_low", "y_high", "band_cost", "price")
WEIGHTS = ("Q", "S")
TABLES = ("d", "y_low", "y_high", "price")
ROUNDS = 3
# OSQP is slow, so it solves only this many programs of each design.
OSQP_PROGRAMS = 8
# The most by which a planned input may differ from DAQP's, in probes.
AGREEMENT = 1e-3
# do-mpc is slow, and has nothing to learn.
MPC_DAYS = 2


def record(plant: Plant) -> Iterator[Series]:
    """Closes the loop with `auto`, and yields the programs of each design that it used."""
    with subprocess.Popen([PROGRAM], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as timer:

        def write(*messages: Any) -> None:
            assert timer.stdin
            for values in messages:
                timer.stdin.write(np.append(float(np.size(values)), values).tobytes())
            timer.stdin.flush()

        def read() -> np.ndarray:
            assert timer.stdout
            count = int(np.frombuffer(timer.stdout.read(8)).sum())
            return np.frombuffer(timer.stdout.read(8 * count))

        def step(y: Any, r: Any = (), **tables: Any) -> np.ndarray:
            write(y, r, *(tables.get(name, ()) for name in TABLES))
            return read()

        write(plant.sizes, *(plant.settings.get(name, ()) for name in SETTINGS + WEIGHTS))
        plant.run(step)
        write(())
        # Each span has its inputs and then its banded outputs. Any rate limits follow them all.
        m = plant.sizes[1]
        rows, rates = m + plant.banded, m * ("du_max" in plant.settings)
        while n := len(softness := read()):
            spans, rest = divmod(n + rates, rows + rates)
            assert rest == 0
            inputs = (np.arange(n) % rows < m) & (np.arange(n) < spans * rows)
            M, programs = read().reshape(n, n), read().reshape(-1, 4 * n + 1)
            low, high, caps, answers = np.hsplit(programs[:, :-1], 4)
            yield Series(softness, M, inputs, low, high, caps, answers, programs[:, -1])
    assert timer.returncode == 0


def measure(series: Series) -> np.ndarray:
    """For each program that breaks a bound: the three times, and the peers' differences."""
    ours = series.answers[:, series.inputs]
    assert np.isfinite(ours).all(), "a solve failed"
    rows = np.full((len(ours), 5), np.nan)
    rows[:, 0] = series.seconds
    for column, solve, part in (
        (1, solve_daqp, series),
        (2, solve_osqp, series.first(OSQP_PROGRAMS)),
    ):
        answers, seconds = zip(*(solve(part) for _ in range(ROUNDS)), strict=True)
        count = len(part.low)
        rows[:count, column] = np.min(seconds, axis=0)
        rows[:count, column + 2] = np.abs(answers[0] - ours[:count]).max(1)
    return rows[(series.low > 0).any(1) | (series.high < 0).any(1)]


def compare_solvers(plants: list[Plant]) -> None:
    speeds, agreements = [], []
    for plant in plants:
        name, designs = type(plant).__name__, list(record(plant))
        ours, daqp, osqp, *differences = np.vstack([measure(series) for series in designs]).T
        for peer, seconds, difference in zip(
            ("DAQP", "OSQP"), (daqp, osqp), differences, strict=True
        ):
            solved = np.isfinite(difference)
            row = [f"{name}, {peer}", solved.sum()]
            for figure in np.mean, np.median:
                own, theirs = figure(ours[solved]), figure(seconds[solved])
                row += [duration(own), duration(theirs), f"{theirs / own:.1f}×"]
            speeds.append(row)
        failures = np.isfinite(osqp).sum() - np.isfinite(differences[1]).sum()
        agreements.append(
            [name, len(designs[-1].M), len(designs), duration(ours.max()), duration(daqp.max())]
            + [f"{np.nanmax(difference):.1e}" for difference in differences]
            + [failures]
        )
        assert differences[0].max() < AGREEMENT, agreements[-1]
    table(
        "One solve of the plan's quadratic program",
        ["Plant and peer", "Programs", "Mean", "Peer", "Speed-up", "Median", "Peer", "Speed-up"],
        speeds,
    )
    header = ["Plant", "Bounds", "Designs", "Worst solve", "DAQP's worst"]
    table(
        "The worst solve, and the largest difference between answers",
        [*header, "From DAQP", "From OSQP", "OSQP gave up"],
        agreements,
    )


def step_times(name: str, building: Building, step: Step) -> list[object]:
    times = []

    def timed_step(y: np.ndarray, **tables: np.ndarray) -> Any:
        start = time.perf_counter()
        u = step(y, **tables)
        times.append(time.perf_counter() - start)
        return u

    building.run(timed_step)
    return [name, len(times), *map(duration, np.percentile(times, [50, 99, 100]))]


def compare_steps() -> None:
    outputs, inputs, disturbances = Building.sizes
    with Programs() as programs, loopwise.connect(programs.loopwise("plan")) as client:
        session = client.open(outputs, inputs, disturbances=disturbances, **Building.settings)
        ours = step_times("`auto`, from a cold start", Building(), session.step)
    known = Building(MPC_DAYS)
    table(
        "A whole step of the building, from Python",
        ["Controller", "Steps", "Median", "p99", "Worst"],
        [ours, step_times("do-mpc, given the true model", known, true_mpc(known))],
    )


if __name__ == "__main__":
    compare_solvers([Building(), Fractionator(), Motor()])
    compare_steps()
