"""Plants from equations, episodes, and noise covariances."""

import loopwise
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

PENDULUM = {
    "name": "pendulum",
    "states": {"angle": "speed", "speed": "9.81 * sin(angle) - 0.1 * speed + torque"},
    "inputs": ["torque"],
    "outputs": ["angle"],
    "sample_time": 0.02,
}
CATALOGUE = ["pendulum", "cart_pole", "reactor", "ph", "four_tanks", "building"]


def submit(client, plant, controller="hold", **more):
    return client.submit({"plants": [plant], "controllers": [controller], "steps": 200} | more)


def discrete(expression, **more):
    return {"states": {"x": expression}, "inputs": ["u"]} | more


def test_a_continuous_plant_follows_its_equations(client):
    plant = PENDULUM | {"x0": [0.5, 0], "substeps": 4, "delay": 1}
    steps = submit(client, plant, {"pid": {"kp": 30, "kd": 400}}).trajectory(0)
    for k in range(1, 60):
        exact = solve_ivp(
            lambda _, x, u: [x[1], 9.81 * np.sin(x[0]) - 0.1 * x[1] + u],
            (0, 0.02),
            steps.x[k],
            args=(steps.u[k - 1, 0],),
            rtol=1e-12,
            atol=1e-12,
        )
        assert steps.x[k + 1] == pytest.approx(exact.y[:, -1], abs=1e-9)
    assert (steps.y[:, 0] == steps.x[:, 0]).all() and abs(steps.y[-1, 0]) < 1e-3


def test_time_parameters_and_measured_disturbances_reach_the_equations(client):
    plant = {
        "states": {"x": "cos(w * t)", "z": "load"},
        "inputs": "u",
        "outputs": {"sum": "x + load"},
        "parameters": {"w": "2 * half", "half": 1.5},
        "disturbances": {"load": {"gaussian": 2}},
        "sample_time": 0.01,
        "substeps": 2,
    }
    steps = submit(client, plant).trajectory(0)
    assert steps.x[:, 0] == pytest.approx(np.sin(3 * 0.01 * steps.step) / 3, abs=1e-9)
    assert np.diff(steps.x[:, 1]) == pytest.approx(0.01 * steps.d[:-1, 0])
    assert (steps.y == steps.x[:, :1] + steps.d).all() and 1.5 < steps.d.std() < 2.5
    assert steps.config.disturbances == 1


FORMS = ["{} + {}", "{} - {}", "{} * {}", "{} / (2 + ({})**2)", "-{} - -{}", "-({})**2 + {}"]
FORMS += ["max({}, {})", "min({}, sin({}))", "atan2({}, 3 + cos({}))", "sqrt(abs({})) * tanh({})"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "z", "2", "0.25", "1e-1", "pi"]),
    lambda inner: st.builds(
        lambda form, a, b, brackets: brackets.format(form.format(a, b)),
        st.sampled_from(FORMS),
        inner,
        inner,
        st.sampled_from(["{}", "({})"]),
    ).filter(lambda text: "--" not in text),
    max_leaves=8,
)


def values_of(client, expressions):
    outputs = {f"y{i}": text for i, text in enumerate(expressions)}
    plant = {"states": {"x": "x", "z": "z"}, "inputs": ["u"], "outputs": outputs, "x0": [0.7, -1.3]}
    with client.simulate({"plants": [plant], "steps": 1}) as simulation:
        return simulation.y[0].tolist()


def test_expressions_mean_what_they_do_in_python(client):
    names = vars(np) | {"x": 0.7, "z": -1.3, "max": max, "min": min, "atan2": np.arctan2}

    @settings(max_examples=30, deadline=None, derandomize=True, database=None)
    @given(st.lists(EXPRESSIONS, min_size=1, max_size=5))
    def check(expressions):
        expected = [eval(text, names) for text in expressions]
        assert values_of(client, expressions) == pytest.approx(expected, rel=1e-12, abs=1e-12)

    check()
    cases = {
        "2^3^2": 512,
        "2^-1": 0.5,
        "x > 0 ? z > 0 ? 1 : 2 : 3": 2,
        "x < 0 ? sqrt(z) : +4": 4,
        "(x >= 0.7) + (x != x) + (x <= z || x == 0.7 && z < 0)": 2,
        "sign(z) + floor(z) + ceil(x) + log(exp(2)) + log10(100)": 2,
    }
    assert values_of(client, cases) == pytest.approx(list(cases.values()))


@pytest.mark.parametrize("level", ["baseline", "avx2", "auto"])
@pytest.mark.parametrize(("name", "spread"), [("sin", 6e4), ("cos", 6e4), ("exp", 709)])
def test_vector_functions_are_accurate_and_the_same_in_any_lane(start_server, level, name, spread):
    starts = {"uniform": {"low": -spread, "high": spread}}
    spec = {"plants": [discrete("x", outputs=["x", f"{name}(x)"], x0_spread=starts)], "steps": 1}
    with loopwise.connect(start_server(f"--isa={level}").address) as client:
        y = client.simulate(spec, seeds=2000).y
        assert all((client.simulate(spec | {"seeds": [k]}).y == y[k]).all() for k in range(10))
    np.testing.assert_array_max_ulp(y[:, 1], getattr(np, name)(y[:, 0]), 4)


@pytest.mark.parametrize(
    ("plant", "message"),
    [
        (discrete("0.9 * x + tork"), r'states\.x: at character 11 \("tork"\), tork is not a state'),
        (discrete("2 x"), r"states\.x: at character 3 .* an operator is missing"),
        (discrete("sin(x"), "at its end, a bracket is not closed"),
        (discrete("x +"), "at its end, a value is missing"),
        (discrete("x = 3"), "cannot assign"),
        (discrete("x; u"), "at character 2"),
        (discrete("0,9 * x"), "it must be one value"),
        (discrete("while(x)"), "at character 6 .* not a function"),
        (discrete('open("notes.txt")'), "at character 6"),
        (discrete("min(x)"), "min has the wrong number of arguments"),
        (discrete("0.9 · x"), "at character 5 .* only ASCII"),
        (discrete("x+" * 6000 + "x"), "the limit is 10000"),
        (discrete("a", parameters={"a": "b", "b": "a"}), r"parameters\.a: it depends on itself"),
        (discrete("a", parameters={"a": "1 / 0"}), r"parameters\.a: it comes to inf"),
        (discrete("x", parameters={"x": 1}), "the name x is taken"),
        (discrete("x", outputs=["x + u"]), r"outputs\[0\]: it depends on the input u"),
        (discrete("x", sample_time=1, substeps=10**9), "substeps: "),
        (discrete("x", disturbances={"d": {"gaussian": -1}}), r"disturbances\.d\.gaussian\.std"),
        ({"catalogue": "pendulum", "parameters": {"mas": 2}}, 'no "mas"; it has mass, length'),
        ({"catalogue": "paper", "parameters": {"a": 2}}, "only a plant with equations"),
        ({"catalogue": "paper", "sensor_covariance": [[1, 2], [2, 1]]}, "not positive semi"),
    ],
)
def test_a_mistake_is_refused_with_its_place(client, plant, message):
    with pytest.raises(loopwise.InvalidArgument, match=r"plants\[0\]\..*" + message):
        submit(client, plant)


def test_a_state_that_leaves_its_domain_diverges_even_unseen(client):
    plant = {"states": {"x": "sqrt(x) - 1", "z": "z"}, "inputs": ["u"], "outputs": ["z"]}
    runs = submit(client, plant, seeds=9).results()
    assert set(runs.status) == {"diverged"} and set(runs.diverged_step) == {2}


def test_the_catalogues_plants_rest_where_they_start_or_can_be_balanced(client):
    for name in ("reactor", "ph", "four_tanks"):
        steps = submit(client, name).trajectory(0)
        assert steps.x[-1] == pytest.approx(steps.x[0], rel=1e-3)
    assert submit(client, "ph").trajectory(0).y[0] == pytest.approx(-np.log10(5.265e-6), abs=1e-3)
    spec = {"plants": CATALOGUE[:2], "controllers": ["lqr", "hold"], "R": 0.1, "steps": 1000}
    runs = client.submit(spec).results().set_index("controller")
    assert (runs.loc["lqr"].terminations == 0).all() and (runs.loc["hold"].terminations > 5).all()
    with pytest.raises(loopwise.InvalidArgument, match="linearised only if"):
        submit(client, "reactor", "lqg")


def test_a_catalogue_plant_takes_other_parameters_signals_and_limits(client):
    plant = {"catalogue": "building", "u_max": 4, "parameters": {"windows": 0}}
    plant |= {"disturbances": {"outdoor": 5}}
    steps = submit(client, plant, {"pid": {"kp": 100}}, steps=6000).trajectory(0)
    assert (steps.u.max(), steps.config.limits.u_min, steps.r[0]) == (4, [0], 21)
    loss = 0.1 + 1 / (1 / 1 + 1 / 0.15)  # kW per degree: the leak, and the walls in series
    steps = submit(client, plant, steps=6000).trajectory(0)
    assert steps.y[-1, 0] == pytest.approx(5 + 3 / loss, abs=1e-3)


def test_a_run_has_the_same_bits_alone_as_in_a_batch(client):
    plants = [{"catalogue": name, "sensor_noise": 0.01, "episode_steps": 70} for name in CATALOGUE]
    spec = {"plants": plants, "disturbances": [{"gaussian": 1e-3}], "steps": 150, "seeds": 11}
    spec |= {"controllers": ["hold", {"name": "ce", "ce": {}, "plants": CATALOGUE[:2]}]}
    among = client.submit(spec).results().query("seed == 5").drop(columns="run")
    alone = client.submit(spec | {"seeds": [5]}).results().drop(columns="run")
    assert set(alone.status) == {"ok"} and alone.equals(among.reset_index(drop=True))


def test_episodes_start_afresh_from_the_same_draws_for_every_controller(client):
    plant = discrete("x + 1 + u", until="x > 6", delay=2, x0_spread="uniform")
    controllers = ["hold", {"pid": {"kp": 0.3}}]
    job = client.submit(
        {"plants": [plant], "controllers": controllers, "steps": 100, "episode_steps": 10}
    )
    held, controlled = job.trajectory(0), job.trajectory(1)
    assert list(np.flatnonzero(held.new_episode)) == list(range(6, 100, 6))
    assert list(np.flatnonzero(controlled.new_episode)) == list(range(10, 100, 10))
    starts = controlled.x[controlled.new_episode]
    assert (starts == held.x[held.new_episode][:9]).all() and len(np.unique(starts)) == 9
    assert controlled.x[12] == pytest.approx(controlled.x[10] + 2)  # no old input arrives
    assert list(job.results().terminations) == [16, 0]


def test_comparators_start_where_the_run_does_and_skip_other_plants(client):
    plants = [{"catalogue": "paper", "x0_spread": {"gaussian": 5}}, "pendulum"]
    spec = {"plants": plants, "controllers": ["lqr"], "R": 1, "steps": 100, "seeds": 9}
    job = client.submit(spec | {"comparators": ["lqr"]})
    runs = job.results().set_index("plant")
    assert runs.loc["paper"].total_cost.nunique() == 9
    assert (runs.loc["paper"][["regret", "regret_lqr"]] == 0).all(axis=None)
    assert runs.loc["pendulum"].regret.isna().all()
    assert job.layout.plants_without_comparators == ["pendulum"]


def test_noise_has_the_covariance_that_was_asked_for(client):
    w, v = np.array([[4, -1.8], [-1.8, 1]]), np.array([[1, 2], [2, 4]])
    plant = {"A": np.zeros((2, 2)), "B": np.eye(2), "sensor_covariance": v}
    job = submit(client, plant, disturbances=[{"gaussian": {"covariance": w}}], steps=20_000)
    steps = job.trajectory(0)
    assert np.cov(steps.w.T) == pytest.approx(w, rel=0.05)
    assert np.cov(steps.noise.T) == pytest.approx(v, rel=0.05)
