"""The tracking paper's plant, driven through a real server under the paper's six disturbances.

    x′ = [1 1; 0 1] x + u + w, at a cost of 20‖x − r‖² + ‖u‖² a step.

`auto` is told only the cost and how hard it may probe. `tracker`, the paper's Algorithm 1, is also
given a stabilising gain. The costs are printed beside the paper's Table 2.
"""

import argparse
from pathlib import Path

import loopwise
import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.table import Column, Table

A = np.array([[1.0, 1.0], [0.0, 1.0]])
B, Q, R = np.eye(2), 20 * np.eye(2), np.eye(2)
WARM_UP, STEPS = 464, 10_464
SEEDS = 5
# Table 2's average costs: Algorithm 1, and LQR with the true model.
PAPER = {
    "constant": (8.04, 57.76),
    "amplitude_modulation": (7.83, 17.58),
    "sinusoidal": (15.21, 30.21),
    "gaussian": (5.62, 5.25),
    "random_walk": (17.75, 236.68),
    "uniform": (10.09, 21.99),
}


def make_references() -> np.ndarray:
    """A sine for the first state and a constant for the second."""
    generator = np.array([[0, 1, 0], [-1, 1.5, 0], [0, 0, 1]])
    z = [np.array([1, -2, 0.5])]
    while len(z) < STEPS:
        z.append(generator @ z[-1])
    return np.array(z)[:, [0, 2]]


def make_disturbances() -> np.ndarray:
    """w[step, disturbance, seed, state], in PAPER's order."""
    rng = np.random.default_rng(0)
    shape = (STEPS, SEEDS, 2)
    k = np.broadcast_to(np.arange(STEPS)[:, None, None], shape)
    walk = np.zeros(shape)
    for step in range(1, STEPS):
        walk[step] = 0.999 * walk[step - 1] + rng.normal(0, 0.1, shape[1:])
    series = {
        "constant": np.ones(shape),
        "amplitude_modulation": np.sin(6 * np.pi * k / 500) * np.sin(8 * np.pi * k / 500),
        "sinusoidal": np.sin(8 * np.pi * k / 100),
        "gaussian": rng.normal(0, 0.1, shape),
        "random_walk": walk,
        "uniform": rng.random(shape),
    }
    return np.stack([series[name] for name in PAPER], axis=1)


def lqr_gain(client: loopwise.Client) -> np.ndarray | None:
    session = client.open(2, 2, controller=loopwise.Lqr(A=A, B=B), Q=Q, R=R)
    gain = session.model().K
    session.delete()
    return gain


def close_loops(
    client: loopwise.Client, controller: loopwise.Auto | loopwise.Tracker, w: np.ndarray
) -> np.ndarray:
    """Runs every disturbance and seed as one fleet. Returns cost[step, disturbance, seed]."""
    count = len(PAPER) * SEEDS
    fleet = client.open_fleet(count, 2, 2, controller=controller, Q=Q, R=R, probe=1)
    x, costs = np.zeros((count, 2)), np.empty((STEPS, count))
    for step, r in enumerate(make_references()):
        u = fleet.step(x, r)
        costs[step] = np.sum((x - r) @ Q * (x - r), axis=1) + np.sum(u @ R * u, axis=1)
        x = x @ A.T + u @ B.T + w[step].reshape(count, 2)
    fleet.delete()
    return costs.reshape(STEPS, len(PAPER), SEEDS)


def print_table(costs: dict[str, np.ndarray]) -> None:
    table = Table(
        Column("disturbance", no_wrap=True),
        title="Average cost of a step",
        caption=f"Medians of {SEEDS} seeds. Like the paper's Table 2, the first four columns leave "
        f"out the first {WARM_UP} steps. The last two leave out nothing.",
    )
    headings = [*costs, "paper:\nAlg. 1", "paper:\nLQR", *(f"{name}\nin all" for name in costs)]
    for heading in headings:
        table.add_column(heading, justify="right")
    for row, (name, published) in enumerate(PAPER.items()):
        settled = [np.median(each[WARM_UP:, row].mean(axis=0)) for each in costs.values()]
        whole = [np.median(each[:, row].mean(axis=0)) for each in costs.values()]
        table.add_row(name, *(f"{cost:.2f}" for cost in (*settled, *published, *whole)))
    Console().print(table)


def save_plot(costs: dict[str, np.ndarray], path: Path) -> None:
    figure = Figure(figsize=(12, 7), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True).ravel()
    steps = np.arange(1, STEPS + 1)
    for row, (axes, (name, (algorithm_1, lqr))) in enumerate(
        zip(panels, PAPER.items(), strict=True)
    ):
        for controller, each in costs.items():
            total = np.cumsum(each[:, row], axis=0)
            first = steps // 2
            recent = (total - np.vstack([np.zeros(SEEDS), total])[first]) / (steps - first)[:, None]
            low, median, high = np.percentile(recent, [0, 50, 100], axis=1)
            axes.loglog(steps, median, label=controller)
            axes.fill_between(steps, low, high, alpha=0.2)
        axes.axhline(algorithm_1, color="k", ls="--", lw=1, label="paper: Algorithm 1")
        axes.axhline(lqr, color="k", ls=":", lw=1, label="paper: LQR with the true model")
        axes.set(title=name, xlim=(10, STEPS), ylim=(2, None))
    figure.suptitle(f"Learning to track: the median and range of {SEEDS} seeds")
    figure.supxlabel("step k")
    figure.supylabel("average cost from step k/2 to step k")
    panels[0].legend(loc="upper right", fontsize="small")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the plot")
    path = parser.parse_args().out / "demo.png"
    w = make_disturbances()
    with loopwise.connect() as client:
        print(f"Stepping {len(PAPER) * SEEDS} plants {STEPS:,} times under each controller")
        controllers = (loopwise.Auto(), loopwise.Tracker(gain=lqr_gain(client)))
        costs = {each.kind: close_loops(client, each, w) for each in controllers}
    print_table(costs)
    save_plot(costs, path)
    print(f"The plot is in {path}")


if __name__ == "__main__":
    main()
