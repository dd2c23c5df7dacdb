"""Controllers on the client's side: simulations, `contenders=`, and Gymnasium environments."""

import contextlib
import runpy
import threading

import grpc
import loopwise
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from loopwise.benchmark.envs import PlantEnv, PlantVectorEnv
from loopwise.jobs.spec import load_spec
from loopwise.v1.jobs_pb2 import SimulateRequest
from rig import ROOT

LAG = {"A": 0.9, "B": 0.5, "sensor_noise": 0.1, "u_min": -1, "u_max": 1, "delay": 1}
SPEC = {
    "plants": [LAG],
    "disturbances": ["gaussian"],
    "references": ["sinusoidal"],
    "controllers": [{"pid": {"kp": 0.5}}],
    "R": 0.1,
    "steps": 130,
    "warmup": 10,
    "seeds": 10,
}
FALLING = {"plants": ["pendulum"], "steps": 120, "episode_steps": 50}


def proportional(**_):
    return lambda y, r: 0.5 * (r - y)


@pytest.mark.usefixtures("each_transport")
def test_an_outside_controller_meets_the_very_draws_of_a_job(client):
    plants = [LAG, {"catalogue": "building", "episode_steps": 50}, {"random": 1}, {"A": 3, "B": 1}]
    plants[3] |= {"name": "unstable"}
    spec = SPEC | {"plants": plants}
    job = client.submit(spec)
    for scenario, (_, inside) in enumerate(job.results().groupby("plant", sort=False)):
        actions = np.zeros((130, 10, 1))
        for row, run in enumerate(inside.run):
            u = job.trajectory(run).u
            actions[: len(u), row] = u
        with client.simulate(spec, scenario=scenario) as simulation:
            while not simulation.done:
                simulation.step(actions[simulation.steps_taken])
            outside = simulation.results()
            assert outside.equals(simulation.results())
        same = [c for c in outside if c not in ("controller", "message")]
        assert outside[same].equals(inside[same].reset_index(drop=True))
    assert set(outside.status) == {"diverged"}


def test_a_simulation_outlives_a_mistake_and_clips_its_actions(client):
    with client.simulate(SPEC, seeds=3) as simulation:
        with pytest.raises(loopwise.InvalidArgument, match=r"shape \(3, 1\).*\(2,\)"):
            simulation.step([1, 2])
        with pytest.raises(loopwise.FailedPrecondition, match="only 0 of their 130"):
            simulation.results()
        simulation.step([5, np.nan, -0.5])
        assert list(simulation.u[::2, 0]) == [1, -0.5]
        assert list(simulation.lost) == [False, True, False]
    with pytest.raises(loopwise.Closed):
        simulation.step([0, 0, 0])
    with pytest.raises(loopwise.LimitExceeded, match="ask for fewer runs"):
        client.simulate(SPEC, seeds=10_000_000)
    with pytest.raises(loopwise.InvalidArgument, match="scenario: it is 1"):
        client.simulate(SPEC, scenario=1)


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        ([{"actions": {}}], "open: it must be in the first request"),
        (["open", "open"], "and in no other"),
        (["open", {"actions": {"u": [1]}}], "u: it has 1 values, but 10 runs of 1 inputs take 10"),
        (["open", {"results": True}], "results: the runs have taken only 0"),
    ],
)
def test_the_server_names_a_request_that_is_out_of_turn(server, requests, message):
    opening = {"open": {"spec": load_spec(SPEC)}}
    messages = [SimulateRequest(**opening if each == "open" else each) for each in requests]
    with grpc.insecure_channel(server.address) as channel:
        simulate = channel.stream_stream("/loopwise.v1.JobService/Simulate")
        with pytest.raises(grpc.RpcError, match=message):
            list(simulate((each.SerializeToString() for each in messages), timeout=30))


def test_contenders_join_the_tables_and_fail_alone(client, tmp_path):
    never = threading.Event()

    def faulty(outputs, inputs, seed):
        def act(y, r):
            while seed == 2:
                pass
            if seed == 3:
                never.wait()
            return {1: lambda: 1 / 0, 4: lambda: [1, 2]}.get(seed, lambda: 0)()

        return None if seed == 5 else act

    spec = SPEC | {"disturbances": ["gaussian", "none"], "controllers": [{"pid": {"kp": 0.5}}]}
    contenders = {"mine": proportional, "faulty": faulty}
    options = {"server": client, "quiet": True, "contender_timeout": 0.5}
    summary = loopwise.bench(spec, tmp_path, contenders=contenders, **options)
    never.set()
    assert list(summary.controller) == ["pid", "mine", "faulty"] * 2
    assert list(summary.failed) == [0, 0, 5] * 2
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert list(runs.run) == list(range(60))
    by_name = runs.set_index("controller")
    assert list(by_name.loc["mine"].regret) == pytest.approx(list(by_name.loc["pid"].regret))
    messages = list(by_name.loc["faulty"].message[1:6])
    assert "ZeroDivisionError: division by zero (test_contenders.py, line" in messages[0]
    assert all("no answer within 0.5 s" in message for message in messages[1:3])
    assert "has 2 values" in messages[3] and "in make" in messages[4]
    assert "ZeroDivisionError" in (tmp_path / "report.html").read_text()
    with pytest.raises(loopwise.InvalidArgument, match='"pid" is taken'):
        loopwise.bench(spec, tmp_path, contenders={"pid": proportional}, **options)


def test_a_contender_may_stand_alone_and_ask_for_more(client, tmp_path):
    seen = []

    def make(u0, dt):
        return lambda y, r, d, new_episode: seen.append((dt, len(d), new_episode)) or u0

    spec = {"plants": ["building"], "steps": 4, "episode_steps": 2}
    loopwise.bench(spec, tmp_path, contenders={"mine": make}, server=client, quiet=True)
    assert seen == [(0.25, 2, new) for new in (False, False, True, False)]
    assert "They are left out" in (tmp_path / "report.html").read_text()


def test_the_deepc_example_beats_the_open_loop(client, tmp_path):
    example = runpy.run_path(str(ROOT / "client/python/examples/deepc.py"))
    spec = example["SPEC"] | {"controllers": ["hold"], "seeds": 1}
    contenders = {"deepc": example["DeePC"]}
    summary = loopwise.bench(spec, tmp_path, contenders=contenders, server=client, quiet=True)
    hold, deepc = summary.mean_cost_median
    assert deepc < 0.5 * hold


@pytest.mark.filterwarnings("ignore:.*(Box|recommend)")
@pytest.mark.parametrize("plant", ["cart_pole", "building", "paper"])
def test_an_env_passes_gymnasiums_checker(client, plant):
    with PlantEnv({"plants": [plant], "steps": 20}, server=client) as env:
        check_env(env, skip_render_check=True)


def test_envs_have_a_jobs_draws_and_reset_as_gymnasium_does(client):
    job = client.submit(FALLING | {"controllers": ["hold"], "seeds": [7, 8]})
    with contextlib.closing(PlantVectorEnv(FALLING, 2, server=client)) as envs:
        first, _ = envs.reset(seed=7)
        steps = [envs.step(np.zeros((2, 1))) for _ in range(120)]
    observations, rewards, terminated, truncated, infos = zip(*steps, strict=True)
    assert all(each in envs.observation_space for each in observations) and all(truncated[-1])
    run = job.trajectory(1)
    assert (np.array([first, *observations[:-1]])[:, 1, :2] == run.y).all()
    assert (np.array(rewards)[:, 1] == -run.cost).all()
    ended = np.logical_or(terminated, truncated)[:, 1]
    assert (ended[:-1] == run.new_episode[1:]).all()
    with PlantEnv(FALLING, server=client) as env:
        env.reset(seed=8)
        alone = [env.step([0]) for _ in range(ended.argmax() + 1)]
    assert (alone[-1][0] == infos[len(alone) - 1]["final_obs"][1]).all()
    assert alone[-1][2] == (abs(alone[-1][0][0]) > 1) != alone[-1][3]
