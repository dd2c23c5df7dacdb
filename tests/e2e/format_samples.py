"""Writes a sample of what a release stores: snapshots, and a data folder as `kill -9` left it.

When a format's version changes, add one with `python tests/e2e/format_samples.py NAME`, and keep
the others. The server is the one that LOOPWISE_SERVER names.
"""

import json
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import loopwise
from loops import B, Plant, open_loop
from rig import Server

SAMPLES = Path(__file__).with_name("formats")
U_MAX = 4  # an update brings every loop's limit down to this
LOAD = 2.5  # keeps the input far from u0, so that a controller that starts over shows a bump
JOB = {
    "plants": ["paper"],
    "disturbances": ["gaussian"],
    "controllers": ["lqr"],
    "steps": 100,
    "seeds": 3,
}

Case = tuple[loopwise.Session, Plant]


def operate(plant: Plant) -> None:
    """A step under an operator, who moves the input at random."""
    plant.move(plant.load + plant.rng.uniform(-0.3, 0.3, plant.x.shape))


def cases(client: loopwise.Client) -> Iterator[Case]:
    """Every controller in each state that it stores differently."""

    def run(name: str, steps: int, count: int | None = None, size: int = 1, **options: Any) -> Case:
        kind = name.split("-")[0]
        plant = Plant(count, size=size, load=LOAD if kind == "auto" else 0)
        session = open_loop(
            client, kind, count, name=name, outputs=size, inputs=size, probe=0.1, **options
        )
        # An update writes a checkpoint, so the last steps are in the journal alone.
        plant.run(session, max(steps - 2, 0))
        session.update(u_max=U_MAX)
        return session, plant.run(session, min(steps, 2))

    for kind in ("pid", "lqr", "hinf", "ellipsoid"):
        yield run(kind, 30, size=2)
    quick = {"identification_steps": 60}
    tracker = loopwise.Tracker(gain=[[0.5]], **quick)
    yield run("tracker-identifying", 25, controller=tracker)
    yield run("tracker-fleet", 100, 3, controller=tracker)
    yield run("tracker-slow", 100, controller=loopwise.Tracker(gain=[[0]], **quick))
    learning = loopwise.Lqr(gain=[[0.5]], **quick)
    yield run("lqr-identifying", 25, controller=learning)
    yield run("lqr-identified", 100, controller=learning)
    chain = loopwise.Ellipsoid(
        B=B[:1, :1], noise_bound=0.05, radius=8, then=loopwise.Tracker(**quick)
    )
    yield run("ellipsoid-trial", 25, controller=chain)
    yield run("ellipsoid-handed-over", 200, controller=chain)

    yield run("auto-multivariable", 300, size=2)
    yield run("auto-fleet", 200, 3)
    yield run("auto-identifying", 3, u0=LOAD)
    yield run("auto-gain", 12, controller=loopwise.Auto(gain=[[1]]))
    yield run("auto-pid", 12, controller=loopwise.Auto(pid=loopwise.Pid(kp=1, ki=0.3)))

    session, plant = run("auto-frozen", 200)
    session.freeze()
    yield session, plant.run(session, 60)

    session, plant = run("auto-tripped", 200, fallback=LOAD)
    session.update(y_max=-2)
    plant.run(session, 2)
    session.update(y_max=1000)
    yield session, plant.run(session, 2)

    session, plant = run("auto-shadow", 0, controller=loopwise.Auto(shadow=True))
    for step in range(200):
        session.step(plant.x, plant.reference(), applied=plant.actions[-1] if step else LOAD)
        operate(plant)
    session.update(u_max=U_MAX)
    yield session, plant

    logged, readings = Plant(size=1, load=LOAD), []
    for _ in range(200):
        readings.append(logged.x)
        operate(logged)
    from_log = loopwise.Auto(log_y=readings, log_u=logged.actions)
    yield run("auto-log", 5, controller=from_log)
    yield run("auto-log-unstarted", 0, controller=from_log)


def describe(client: loopwise.Client, session: loopwise.Session, plant: Plant) -> dict[str, Any]:
    """What the session has done, and what it would do next."""
    shadow = session.info().phase == "shadow"
    applied, r = plant.actions[-1] if shadow else None, plant.reference()
    twin = client.restore(session.snapshot())
    next_u = twin.step(plant.x, r, applied=applied)
    twin.delete()
    return {
        "steps": len(plant.actions),
        "load": plant.load,
        "last_u": session.history().u[-1].tolist() if plant.actions else None,
        "applied": applied.tolist() if shadow else None,
        "next_y": plant.x.tolist(),
        "next_r": r.tolist(),
        "next_u": next_u.tolist(),
        "next_phase": twin.last.phase,
    }


def write_sample(name: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder, sessions = Path(temporary), {}
        with Server(folder) as server, server.connect() as client:
            costs = client.submit(JOB).results()["total_cost"].tolist()
            for session, plant in cases(client):
                (folder / f"{session.name}.snapshot").write_bytes(session.snapshot())
                sessions[session.name] = describe(client, session, plant)
        (folder / "expected.json").write_text(json.dumps({"sessions": sessions, "costs": costs}))
        with tarfile.open(SAMPLES / f"{name}.tar.xz", "x:xz") as archive:
            for path in sorted(set(folder.iterdir()) - {server.log_path}):
                archive.add(path, path.name)


if __name__ == "__main__":
    write_sample(sys.argv[1])
