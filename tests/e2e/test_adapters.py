"""The adapters, each against the real package, and the examples that use them."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import control
import gymnasium
import loopwise
import numpy as np
import pandas as pd
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from loopwise.adapters import simulation
from loopwise.adapters.control import Plant
from loopwise.adapters.gymnasium import Agent
from rig import ROOT

EXAMPLES = ROOT / "client/python/examples"


class Resetting(gymnasium.Env):
    """x′ = 0.9x + 0.5u, in episodes that start at 10."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Box(-2, 3, (1,), np.float32)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.x, self.steps = np.array([10.0]), 0
        return self.x, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.x, self.steps = 0.9 * self.x + 0.5 * action.astype(float), self.steps + 1
        return self.x, 1.0, self.steps == self.length, False, {}


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_reset_is_never_shown_as_a_transition(client, mode):
    makers = [lambda: Resetting(7), lambda: Resetting(11)]
    env = makers[1]() if mode is None else SyncVectorEnv(makers, autoreset_mode=mode)
    # In Gymnasium 1.1, any vector env that is made later does this.
    other = AutoresetMode.SAME_STEP if mode is AutoresetMode.NEXT_STEP else AutoresetMode.NEXT_STEP
    env.metadata = {"autoreset_mode": other}
    agent = Agent(client, env, controller=loopwise.Pid(kp=1))
    episodes = agent.run(40, reference=lambda step: step / 40)

    history = agent.session.history(member=None if mode is None else 1)
    y, u, fresh = history.y[:, 0], history.u[:, 0], history.new_episodes
    assert np.array_equal(fresh, y == 10) and fresh.sum() == 4
    np.testing.assert_allclose(y[1:][~fresh[1:]], (0.9 * y + 0.5 * u)[:-1][~fresh[1:]], atol=1e-6)
    assert u.min() == -2
    whole = [(each.steps, each.reward) for each in episodes if each.terminated]
    assert set(whole) == ({(11, 11)} if mode is None else {(7, 7), (11, 11)})


def test_discrete_actions_are_refused(client):
    with pytest.raises(loopwise.InvalidArgument, match="Box"):
        Agent(client, gymnasium.make("CartPole-v1"))


def test_a_fleet_balances_gymnasiums_pendulums(client):
    def upright():
        env = gymnasium.make("Pendulum-v1", max_episode_steps=100)
        reset = env.reset
        env.reset = lambda seed=None, options=None: reset(
            seed=seed, options={"x_init": 0.2, "y_init": 0.0}
        )
        return env

    def observe(observation):
        cosine, sine, speed = observation
        return [np.arctan2(sine, cosine), speed]

    episodes = Agent(client, SyncVectorEnv([upright] * 2), observe=observe).run(1010, seed=0)
    # An episode in which the pendulum falls scores below −100.
    assert min(each.reward for each in episodes[-6:]) > -5


LAG = control.tf([2], [5, 1])


@pytest.mark.parametrize(
    "plant",
    [
        lambda: Plant(LAG, dt=0.5),
        lambda: Plant(control.ss(LAG).sample(0.5)),
        lambda: Plant(control.nlsys(lambda t, x, u, p: (2 * u - x) / 5, states=1, inputs=1), 0.5),
    ],
    ids=["transfer function", "discrete", "nonlinear"],
)
def test_a_python_control_system_steps_as_python_control_simulates_it(client, plant):
    session = client.open(1, 1, controller=loopwise.Pid(kp=1, ki=0.2))
    history = simulation.run(session, plant(), np.ones(20), preview=3)
    expected = control.forced_response(LAG.sample(0.5), inputs=history.u[:, 0]).outputs
    np.testing.assert_allclose(history.y[:, 0], expected, atol=1e-5)


def test_a_multivariable_transfer_function_needs_no_slycot(monkeypatch) -> None:
    monkeypatch.setattr(control, "slycot_check", lambda: False)
    numerators = [[[2], [1, 1], [0]], [[0.5], [3], [1]]]
    denominators = [[[5, 1], [6, 5, 1], [1]], [[1, 0], [5, 1], [2, 0]]]
    system = control.tf(numerators, denominators, outputs=["top", "bottom"])
    plant = Plant(system, dt=0.5)
    assert plant.outputs == ["top", "bottom"]
    u, y = np.random.default_rng(0).standard_normal((20, 3)), []
    for action in u:
        y.append(plant.read())
        plant.apply(action)
    expected = np.zeros((20, 2))
    for i, j in [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]:
        expected[:, i] += control.forced_response(system[i, j].sample(0.5), inputs=u[:, j]).outputs
    np.testing.assert_allclose(y, expected, atol=1e-9)

    with pytest.raises(loopwise.InvalidArgument, match=r"unstable pole 1.*StateSpace"):
        Plant(control.tf([[[1], [2]]], [[[1, -1], [1, 1, -2]]]), dt=0.1)


def test_a_long_run_is_fetched_in_parts_that_join_up(client, monkeypatch):
    monkeypatch.setattr(simulation, "_FETCH_STEPS", 7)
    session = client.open(1, 1, controller=loopwise.Pid(kp=1))
    session.step(0, 0)
    history = simulation.run(session, Plant(LAG, dt=0.5), np.arange(20))
    assert history.r.ravel().tolist() == list(range(20))
    pd.testing.assert_frame_equal(history.to_frame(), session.history(1).to_frame())


def test_a_continuous_system_needs_a_step():
    with pytest.raises(loopwise.InvalidArgument, match="give dt"):
        Plant(LAG)


def shell(*command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


FMI3_SOURCE = """
from pythonfmu3 import Float64, Fmi3Causality, Fmi3Slave, Fmi3Variability

class Lag(Fmi3Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.time, self.u, self.y, self.gain = 0.0, 0.0, 0.0, 1.0
        self.register_variable(Float64("time", causality=Fmi3Causality.independent))
        self.register_variable(Float64("u", causality=Fmi3Causality.input))
        self.register_variable(Float64("y", causality=Fmi3Causality.output))
        self.register_variable(
            Float64("gain", causality=Fmi3Causality.parameter, variability=Fmi3Variability.fixed)
        )

    def do_step(self, current_time, step_size):
        self.y += step_size * (self.gain * self.u - self.y)
        return True
"""


def test_the_command_sets_a_disturbance_and_drives_a_relay(tmp_path):
    source = FMI3_SOURCE.replace(
        "Fmi3Causality.parameter, variability=Fmi3Variability.fixed", "Fmi3Causality.input"
    )
    (tmp_path / "lag_source.py").write_text(source)
    (tmp_path / "d.csv").write_text("gain\n" + "2\n" * 50 + "3\n")
    shell("python", "-m", "pythonfmu3", "build", "-f", tmp_path / "lag_source.py", "-d", tmp_path)
    run = ["python", "-m", "loopwise", "run", tmp_path / "Lag.fmu", "--out", tmp_path]
    run += [
        "--step-size",
        "0.1",
        "--stop-time",
        "20",
        "--disturbances",
        "gain",
        "--d",
        tmp_path / "d.csv",
    ]
    done = shell(*run, "--reference", "1", "--allowed", "u=0,0.5:1", "--dwell", "3", "--probe", "1")
    assert done.returncode == 0, done.stderr
    frame = pd.read_csv(tmp_path / "Lag.csv")
    y, u, gain = (frame[name].to_numpy() for name in ("y", "u", "gain"))
    assert gain.tolist() == [2] * 50 + [3] * 150
    np.testing.assert_allclose(np.diff(y), 0.1 * (gain * u - y)[:-1], atol=1e-12)
    assert ((u == 0) | (u >= 0.5)).all() and u.any()


def test_the_command_runs_an_fmi3_model_on_references_from_a_file(tmp_path):
    (tmp_path / "lag_source.py").write_text(FMI3_SOURCE)
    (tmp_path / "r.csv").write_text("wanted\n" + "1\n" * 200 + "2\n")
    shell("python", "-m", "pythonfmu3", "build", "-f", tmp_path / "lag_source.py", "-d", tmp_path)
    run = ["python", "-m", "loopwise", "run", tmp_path / "Lag.fmu", "--out", tmp_path]
    run += ["--reference", tmp_path / "r.csv", "--u-min", "-5", "--u-max", "5"]

    assert "--step-size" in shell(*run).stderr
    assert "no real input 'uu'; it has u" in shell(*run, "--inputs", "uu").stderr
    done = shell(*run, "--step-size", "0.1", "--stop-time", "40", "--set", "gain=4")
    assert done.returncode == 0, done.stderr
    last = pd.read_csv(tmp_path / "Lag.csv").iloc[-50:].mean(numeric_only=True)
    assert last[["y", "y reference", "u"]].tolist() == pytest.approx([2, 2, 0.5], abs=0.03)


ARRAYS_SOURCE = """
import numpy as np
from pythonfmu3 import Dimension, Float64, Fmi3Causality, Fmi3Slave

class Zones(Fmi3Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.time, self.u, self.y = 0.0, np.array([1.0, 2.0, 3.0]), np.zeros(3)
        self.register_variable(Float64("time", causality=Fmi3Causality.independent))
        for name, causality in ("u", Fmi3Causality.input), ("y", Fmi3Causality.output):
            array = Float64(name, causality=causality, dimensions=[Dimension(start="3")])
            # PythonFMU3's own setter fails under the newest NumPy.
            array.setter = lambda values, name=name: setattr(self, name, np.array(values))
            self.register_variable(array)

    def do_step(self, current_time, step_size):
        self.y = 10 * self.u
        return True
"""


def test_an_fmi3_array_is_a_channel_for_each_element(tmp_path: Path) -> None:
    from loopwise.adapters import fmi

    (tmp_path / "zones_source.py").write_text(ARRAYS_SOURCE)
    shell("python", "-m", "pythonfmu3", "build", "-f", tmp_path / "zones_source.py", "-d", tmp_path)
    # An FMU is native code, so it runs in a process of its own.
    program = """
import sys
from loopwise.adapters import fmi
with fmi.Plant(sys.argv[1], inputs=["u[3]", "u[1]"], dt=1) as plant:
    plant.apply([7, 5])
    print(*plant.outputs, *plant.read())
"""
    done = shell("python", "-c", program, tmp_path / "Zones.fmu")
    assert done.stdout.split() == ["y[1]", "y[2]", "y[3]", "50.0", "20.0", "70.0"], done.stderr
    with pytest.raises(loopwise.InvalidArgument, match=r"no real input 'u\[4\]'; it has u\["):
        fmi.Plant(tmp_path / "Zones.fmu", inputs="u[4]")
    with pytest.raises(loopwise.InvalidArgument, match=r"names 'y\[2\]' twice"):
        fmi.Plant(tmp_path / "Zones.fmu", outputs=["y", "y[2]"])


def test_a_run_that_fails_leaves_no_session(start_server, tmp_path):
    source = FMI3_SOURCE.replace("return True", "raise RuntimeError('the model broke')")
    (tmp_path / "lag_source.py").write_text(source)
    shell("python", "-m", "pythonfmu3", "build", "-f", tmp_path / "lag_source.py", "-d", tmp_path)
    address = start_server().address
    run = ["python", "-m", "loopwise", "run", tmp_path / "Lag.fmu", "--out", tmp_path]
    done = shell(*run, "--reference", "1", "--probe", "1", "--step-size", "1", "--server", address)
    assert "Lag.fmu failed at time 0" in done.stderr
    with loopwise.connect(address, timeout=30) as client:
        assert client.sessions() == []


def test_a_file_that_is_no_fmu_is_named(tmp_path):
    from loopwise.adapters import fmi

    (tmp_path / "model.fmu").write_text("text")
    with pytest.raises(loopwise.Error, match=r"model\.fmu cannot be read as an FMU"):
        fmi.Plant(tmp_path / "model.fmu")


def test_the_fmu_example_reaches_its_temperatures(tmp_path):
    done = shell(EXAMPLES / "fmu/run.sh", tmp_path)
    assert done.returncode == 0, done.stderr
    settled = pd.read_csv(tmp_path / "HeaterLab.csv").iloc[-400:]
    assert np.abs(settled[["T1", "T2"]] - [50, 40]).to_numpy().max() < 1
    assert (tmp_path / "HeaterLab.png").exists()


def test_the_cart_pole_example_balances_within_a_few_episodes(tmp_path):
    episodes = runpy.run_path(EXAMPLES / "cart_pole.py")["main"](tmp_path)
    falls = [each.terminated for each in episodes]
    assert sum(falls) <= 10 and not any(falls[-2:])
    assert (tmp_path / "cart_pole.png").exists()


def test_the_four_tanks_example_reaches_each_level(tmp_path):
    history = runpy.run_path(EXAMPLES / "four_tanks.py")["main"](tmp_path)
    assert np.abs(history.y - history.r)[299::150].max() < 0.1
    assert (tmp_path / "four_tanks.png").exists()


def test_the_building_example_buys_cheap_heat_within_its_band(tmp_path):
    done = shell("python", EXAMPLES / "building.py", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    paid, mean, miss = map(float, re.findall(r"\d+\.\d+", done.stdout)[:3])
    assert paid < 0.75 * mean and miss < 0.3
    assert (tmp_path / "building.png").exists()


def test_the_fridge_example_holds_its_setpoint(tmp_path):
    done = shell("python", EXAMPLES / "fridge.py", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert float(re.findall(r"\d+\.\d+", done.stdout)[0]) < 0.1
    assert (tmp_path / "fridge.png").exists()


def test_the_demo_beats_the_papers_table(tmp_path):
    done = shell("python", EXAMPLES / "demo.py", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    rows = [line.split("│")[2:5] for line in done.stdout.splitlines() if line.startswith("│")]
    assert len(rows) == 6
    for auto, tracker, paper in rows:
        assert max(float(auto), float(tracker)) <= float(paper)
    assert (tmp_path / "demo.png").exists()
