"""Specs as people write them."""

import json
import re

import control
import loopwise
import numpy as np
import pandas as pd
import pytest
import yaml
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise.jobs import load_spec
from loopwise.jobs.spec import is_paper, load_specs
from loopwise.values import to_array


def load(folder, text, name="spec.yaml", encoding="utf-8"):
    (folder / name).write_text(text, encoding=encoding)
    return load_spec(folder / name)


def test_short_forms_mean_the_long_ones():
    short = {
        "plants": ["paper", {"A": 0.9, "B": 0.5, "u_max": 2}, {"random": 3}],
        "disturbances": ["none", "uniform", {"gaussian": 0.2}],
        "controllers": ["auto", {"lqr": {"identification": 100}}],
        "Q": [1, 2],
        "shape": "l1",
        "seeds": [3, 5],
        "steps": 1e3,
        "comparators": ["linear"],
    }
    long = {
        "plants": [
            {"catalogue": "paper"},
            {"linear": {"a": [[0.9]], "b": [[0.5]]}, "limits": {"u_max": [2]}},
            {"random": {"states": 3}},
        ],
        "disturbances": [{"name": "none"}, {"uniform": {}}, {"gaussian": {"std": [0.2]}}],
        "controllers": [
            {"controller": {"auto": {}}},
            {"controller": {"lqr": {"identification": {"steps": 100}}}},
        ],
        "cost": {"q": [[1, 0], [0, 2]], "shape": "COST_SHAPE_L1"},
        "seed_list": [3, 5],
        "steps": [1000],
        "comparators": {"linear": True},
    }
    assert load_spec(short) == load_spec(long)
    assert MessageToDict(load_spec(short))["plants"][1] == {
        "linear": {
            "a": {"rows": 1, "columns": 1, "values": [0.9]},
            "b": {"rows": 1, "columns": 1, "values": [0.5]},
        },
        "limits": {"uMax": [2.0]},
    }


def test_a_recorded_signal_in_local_time_takes_its_zone_and_step(tmp_path):
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin").tz_localize(None)
    pd.DataFrame({"time": times, "load": range(6)}).to_csv(tmp_path / "load.csv", index=False)
    text = "disturbances: [{recorded: {file: load.csv, %s}}]"
    with pytest.raises(loopwise.InvalidArgument, match=r"summer time.*timezone"):
        load(tmp_path, text % "repeat: true")
    (signal,) = load(tmp_path, text % "timezone: Europe/Berlin, dt: 1800").disturbances
    assert to_array(signal.recorded.values).ravel().tolist() == [k // 2 for k in range(11)]


def test_a_spec_may_be_pasted_from_a_web_page(tmp_path):
    text = "plants:\n  - A: 0.5\n    B: 1\nsteps: 10\n"
    assert load(tmp_path, text.replace(" ", "\xa0")) == load(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_json_and_dicts_agree_in_any_encoding(tmp_path, encoding):
    spec = {"name": "Café", "plants": [{"A": [[1, 1], [0, 1]], "B": [0, 1]}], "R": 1e-4}
    as_yaml = load(tmp_path, yaml.safe_dump(spec, allow_unicode=True), encoding=encoding)
    as_json = load(tmp_path, json.dumps(spec, ensure_ascii=False), "spec.JSON", encoding)
    assert as_yaml == as_json == load_spec(spec)
    assert to_array(as_yaml.plants[0].linear.a).tolist() == [[1, 1], [0, 1]]
    assert to_array(as_yaml.plants[0].linear.b).tolist() == [[0], [1]]


def test_yaml_scalars_mean_what_their_fields_want(tmp_path):
    spec = load(
        tmp_path,
        """
        plants: [{name: 1.10, catalogue: paper, u_min: -.inf, u_max: .5}]
        controllers:
          - &first {name: no, tracker: {step_size: 1e-4, memory: 010}}
          - {<<: *first, name: 1:30}
          - auto:
        steps: [1e3, 10_000]
        first_seed: 18446744073709551615
        warmup_by_horizon: yes
        """,
    )
    assert [each.name for each in (*spec.plants, *spec.controllers)] == ["1.10", "no", "1:30", ""]
    assert (spec.plants[0].limits.u_min, spec.plants[0].limits.u_max) == ([-np.inf], [0.5])
    tracker = spec.controllers[1].controller.tracker
    assert (tracker.step_size, tracker.memory) == (1e-4, 10)
    assert spec.controllers[2].controller.WhichOneof("kind") == "auto"
    assert (spec.steps, spec.first_seed, spec.warmup_by_horizon) == ([1000, 10000], 2**64 - 1, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no spec"),
        ("- 1", "the spec: expected keys and values"),
        ("seeds: 1\nseeds: 2", "line 2: the key 'seeds' is given twice"),
        ("Q: 1\nq: 2", "q: give either this or Q"),
        ("Q: 1\ncost: {R: 2}", "Q: give either this or cost"),
        ("plants: [{catalogue: paper, A: 1}]", "plants[0].A: give either this or catalogue"),
        ("controllers: [{auto: {}, lqr: {}}]", "controllers[0].lqr: give either this or auto"),
        ("plant: paper", "plant: unknown key; did you mean plants?"),
        ("controllers: [trakcer]", "controllers[0].trakcer: unknown key; did you mean tracker?"),
        ("controllers: [{tracker: {memory: 2.5}}]", "tracker.memory: expected a whole number"),
        ("controllers:\n  -\n", "controllers[0]: the entry is empty"),
        ("steps: -1", "steps: expected a whole number"),
        ("steps:", "steps: expected a whole number from 0 to 4294967295, got nothing"),
        ("seeds: []", "seeds: expected a count"),
        ("R: 0,1", "R: expected a number, got '0,1'"),
        ("R: .nan", "R: expected a number"),
        ("shape: l3", "shape: expected one of quadratic, l1"),
        ("plants: [{A: [[1, 2], [3]]}]", "plants[0].A[1]: expected a row of 2 numbers"),
        ("plants: [{A: missing.csv}]", "missing.csv: No such file"),
        ("plants:\n\t- paper", "line 2: not YAML"),
        ("plants: &p [*p]", "an anchor holds itself"),
        ("Q: !include q.yaml", "specs have no tag !include"),
    ],
)
def test_a_mistake_is_refused_with_its_field_and_cause(tmp_path, text, message):
    with pytest.raises(loopwise.InvalidArgument, match=re.escape(message)):
        load(tmp_path, text)


def test_json_refuses_a_key_given_twice(tmp_path):
    with pytest.raises(loopwise.InvalidArgument, match="'Q' is given twice"):
        load(tmp_path, '{"Q": 1, "Q": 2}', "spec.json")


def test_files_beside_the_spec_are_inlined(tmp_path):
    a = np.asfortranarray([[1, 2], [3, 4]], dtype=">i4")
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "r.npy", np.arange(3, dtype=np.float32))
    (tmp_path / "b.csv").write_text("0\n1\n")
    (tmp_path / "log.csv").write_text("t;y;u\n0;0,5;1\n1;;2\n")
    spec = load(
        tmp_path,
        """
        plants: [{A: a.npy, B: b.csv, x0: b.csv}]
        disturbances: [{recorded: {file: log.csv, columns: u, repeat: true}}]
        references: [{recorded: r.npy}]
        controllers: [{auto: {log: log.csv, log_y: y, log_u: [u]}}]
        """,
    )
    assert to_array(spec.plants[0].linear.a).tolist() == a.tolist()
    assert to_array(spec.plants[0].linear.b).tolist() == [[0], [1]]
    assert spec.plants[0].x0 == [0, 1]
    assert to_array(spec.disturbances[0].recorded.values).tolist() == [[1], [2]]
    assert to_array(spec.references[0].recorded.values).tolist() == [[0], [1], [2]]
    np.testing.assert_array_equal(spec.controllers[0].controller.auto.log_y.values, [0.5, np.nan])


@pytest.mark.parametrize(
    "values", [np.array([{}], dtype=object), np.array([1j]), np.zeros((2, 2, 2)), np.zeros(0)]
)
def test_an_npy_file_must_hold_a_matrix_of_reals(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(loopwise.InvalidArgument, match=r"plants\[0\].A"):
        load(tmp_path, "plants: [{A: a.npy}]")


def test_controllers_may_be_the_python_objects():
    objects = [
        loopwise.Auto(pid=loopwise.Pid(kp=2)),
        {"name": "long", "controller": loopwise.Tracker(memory=10, identification_steps=99)},
        loopwise.Lqr(A=np.eye(2), B=[[0], [1]], exosystem=([[1]], [[1], [0]])),
        loopwise.Ellipsoid(then=loopwise.Tracker()),
        loopwise.HInfinity(level=5),
    ]
    written = [
        {"auto": {"pid": {"kp": 2}}},
        {"name": "long", "tracker": {"memory": 10, "identification": 99}},
        {"lqr": {"A": [[1, 0], [0, 1]], "B": [0, 1], "exosystem": {"S": 1, "F": [[1], [0]]}}},
        {"ellipsoid": {"then": {}}},
        {"hinf": {"level": 5}},
    ]
    assert load_spec({"controllers": objects}) == load_spec({"controllers": written})


def test_a_spec_takes_every_option_of_identification():
    tracker = loopwise.Tracker(
        identification_steps=9, horizon=100, lags=2, identification_as_published=True
    )
    assert load_spec({"controllers": [tracker]}).controllers[0].controller == tracker.to_proto(1, 1)


def test_a_log_in_a_spec_may_have_several_channels():
    log = pd.DataFrame([[1, 2, 3], [4, 5, 6]], columns=["y[0]", "y[1]", "u"])
    for auto in (loopwise.Auto(log=log), loopwise.Auto(log=log, log_y=log.columns[:2], log_u="u")):
        assert load_spec({"controllers": [auto]}).controllers[0].controller == auto.to_proto(2, 1)


def test_plants_may_be_python_control_systems():
    discrete = control.ss([[1, 1], [0, 1]], [[0], [1]], [[1, 0]], 0, dt=0.1)
    lag = control.tf(1, [1, 2])
    first, second = load_spec({"plants": [discrete, {"system": lag, "sample_time": 0.5}]}).plants
    assert to_array(first.linear.a).tolist() == [[1, 1], [0, 1]]
    assert to_array(first.c).tolist() == [[1, 0]]
    assert not first.linear.HasField("sample_time")
    assert (second.linear.a.values, second.linear.sample_time) == ([pytest.approx(-2)], 0.5)
    for system, cause in ((lag, "continuous"), (control.ss(1, 1, 1, 1, dt=1), "D must be 0")):
        with pytest.raises(loopwise.InvalidArgument, match=cause):
            load_spec({"plants": [system]})


def test_the_papers_are_known_with_any_seeds_but_not_once_changed():
    tracking, ellipsoid = load_specs("paper", seeds=3)
    assert tracking.seeds == 3 and is_paper(tracking) and is_paper(ellipsoid)
    tracking.warmup = 0
    assert not is_paper(tracking)


KEYS = st.sampled_from(
    [
        "plants",
        "controllers",
        "disturbances",
        "comparators",
        "seeds",
        "steps",
        "Q",
        "A",
        "system",
        "name",
        "auto",
        "tracker",
        "log",
        "log_y",
        "recorded",
        "file",
        "columns",
        "exosystem",
        "identification",
        "horizon",
        "shape",
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | KEYS
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3)
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["plants", "controllers", "references", "comparators", "seeds", "Q"]), TREES)
def test_any_tree_gives_a_spec_or_an_error_that_names_its_field(key, tree):
    try:
        assert load_spec({key: tree}).IsInitialized()
    except loopwise.InvalidArgument as error:
        assert str(error).startswith(key.removesuffix("s"))
