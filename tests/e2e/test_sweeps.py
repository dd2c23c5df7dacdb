"""A spec's `sweep`, what reports show of it, and the built-in spec `adaptive`."""

import loopwise
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from loopwise.jobs.job import JobSource
from loopwise.jobs.outcome import collect
from loopwise.jobs.spec import load_spec, load_specs
from loopwise.report import panels

SPEC = {
    "plants": ["laplacian"],
    "disturbances": ["gaussian"],
    "controllers": ["ce", "lqr"],
    "Q": 3,
    "R": 1,
    "steps": 200,
    "seeds": 2,
}


def test_each_point_of_a_grid_is_the_spec_with_those_values(client):
    sweep = {"ce.probe": [0.1, 3], "R": [1, 0.5], "std": [0.2, 1]}
    runs = client.submit(SPEC | {"sweep": sweep}).results()
    assert len(runs) == 2 * 2 * 3 * 2 and runs["ce.probe"].isna().sum() == 8
    point = runs.query("`ce.probe` == 3 and R == 0.5 and std == 0.2")
    assert set(point.controller) == {"ce (probe=3)"}
    plain = {"controllers": [{"ce": {}, "probe": 3}], "R": 0.5, "disturbances": [{"gaussian": 0.2}]}
    assert list(point.total_cost) == list(client.submit(SPEC | plain).results().total_cost)


def test_a_sweep_reaches_parameters_nested_options_and_scopes():
    controllers = [{"tracker": {"memory": 3}, "plants": ["pendulum"]}, "hold"]
    sweep = {"pendulum.parameters.mass": [1, 2], "identification.steps": [50], "delay": [0]}
    plants = [{"catalogue": "pendulum", "delay": 4}, "paper"]
    spec = load_spec(SPEC | {"plants": plants, "controllers": controllers, "sweep": sweep})
    assert [(p.delay, [e.expression for e in p.parameters]) for p in spec.plants] == [
        (0, ["1"]),
        (0, ["2"]),
        (0, []),
    ]
    tracker, hold = spec.controllers
    assert list(tracker.plants) == [plant.name for plant in spec.plants[:2]]
    options = tracker.controller.tracker
    assert (options.memory, options.identification.steps, hold.name) == (3, 50, "")


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"memory": [1, 2]}, "sweep.memory: no plant, controller or signal has this option"),
        ({"steps": [1, 2]}, "give steps itself a list"),
        ({"probe": 3}, "sweep.probe: expected a list"),
        ({"probe": [1, 1]}, "there twice"),
        ({"probe": ["big"]}, "sweep.probe: expected a number"),
        ({"probe.size": [1]}, "probe has no options"),
        ({"probe": range(100), "dither_decay": range(100)}, "more than the limit"),
    ],
)
def test_a_bad_sweep_is_refused(sweep, message):
    with pytest.raises(loopwise.InvalidArgument, match=message):
        load_spec(SPEC | {"sweep": sweep})


def test_a_misspelt_parameter_is_not_swept_in_silence():
    plant = {"states": {"x": "a * x + u"}, "inputs": "u", "parameters": {"a": 1}}
    with pytest.raises(loopwise.InvalidArgument, match="has this option"):
        load_spec(SPEC | {"plants": [plant], "sweep": {"parameters.b": [1, 2]}})


def test_the_report_has_a_figure_for_each_option_and_the_worst_seed(client, tmp_path):
    spec = SPEC | {"sweep": {"ce.probe": [0.1, 1, 3], "Q": [[1, 2, 3], 1]}, "comparators": "lqr"}
    summary = loopwise.bench(spec, tmp_path, server=client, quiet=True)
    assert list(summary["ce.probe"][:3]) == [0.1, 1, 3]
    assert set(pd.read_csv(tmp_path / "runs.csv")["Q"]) == {"[1, 2, 3]", "1"}
    page = BeautifulSoup((tmp_path / "report.html").read_text(), "html.parser")
    assert "Mean cost against ce.probe" in page.text and "Mean cost against Q" in page.text
    header, first = ([c.text.strip() for c in r(["th", "td"])] for r in page.table("tr")[:2])
    assert float(first[header.index("worst seed")]) == pytest.approx(summary.mean_cost_max[0], 0.01)


def test_regret_against_itself_is_zero_and_flattens_no_panel(client):
    (spec,) = load_specs("adaptive", seeds=2)
    spec.steps[:], spec.warmup = [600], 0
    outcome = collect(JobSource(client.submit(spec), wait=True))
    assert outcome.summary.controller.tolist() == ["auto", "tracker", "ce", "lqr"] * 5
    for setting in outcome.settings:
        panel = panels.regret_panel("", outcome, setting, "lqr")
        assert not panel.series[-1].values.any() and panel.series[2].values[-1] > 0
        assert panels.regret_panel("", outcome, setting, "clairvoyant").series[-1].values[-1] > 0
