"""The files that `bench` writes, and the page in a real browser."""

import base64
import os
import shutil
import subprocess
from xml.etree import ElementTree

import loopwise
import numpy as np
import pandas as pd
import pytest
from benches import SMALL
from bs4 import BeautifulSoup

LABELS = ["=1+1", "<script>document.title=1</script>", "_$x^$ [/bold] \u202e 制御"]

# Feedback of the wrong sign: the second controller always diverges.
TROUBLED = {
    "name": "<i>title</i>",
    "plants": [{"name": "</td>", "A": 1.1, "B": 1}],
    "disturbances": ["gaussian"],
    "controllers": [
        {"name": LABELS[0], "tracker": {"identification": 50}},
        {"name": LABELS[1], "pid": {"kp": -1}},
        {"name": LABELS[2], "lqr": {}},
    ],
    "R": 1,
    "steps": 300,
    "warmup": 50,
    "seeds": 6,
}

# Lists what the browser made of the page in the frame.
PROBE = """<iframe src="report.html" width="1100" height="800"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  document.querySelector("pre").textContent = [
    page.title,
    [...page.images].map(image => image.complete && image.naturalWidth > 0),
    page.scripts.length,
    page.documentElement.scrollWidth <= page.documentElement.clientWidth,
  ].join("|");
};
</script>"""


@pytest.fixture(scope="module")
def troubled(server, tmp_path_factory):
    out = tmp_path_factory.mktemp("troubled")
    loopwise.bench(TROUBLED, out, server=server.address, quiet=True)
    return out


def parse(out):
    return BeautifulSoup((out / "report.html").read_text(encoding="utf-8"), "html.parser")


def test_the_files_agree_with_the_frames(client, tmp_path):
    job = client.submit(SMALL)
    summary = job.export(tmp_path, quiet=True)
    assert {path.name for path in tmp_path.iterdir()} == {"runs.csv", "summary.csv", "report.html"}
    runs = pd.read_csv(tmp_path / "runs.csv")
    columns = ["plant", "disturbance", "controller", "seed", "status", "mean_cost", "regret"]
    pd.testing.assert_frame_equal(runs[columns], job.results()[columns], check_dtype=False)
    medians = runs.groupby(["disturbance", "controller"], sort=False)["total_cost"].median()
    np.testing.assert_allclose(summary["total_cost_median"], medians)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "summary.csv")["total_cost_median"], medians)


def test_diverged_runs_are_counted_and_shown(troubled):
    runs = pd.read_csv(troubled / "runs.csv")
    lost = runs[runs["status"] == "diverged"]
    assert len(lost) == 6 and np.isposinf(lost[["mean_cost", "total_cost", "regret"]]).all(
        axis=None
    )
    summary = pd.read_csv(troubled / "summary.csv")
    assert summary["diverged"].tolist() == [0, 6, 0] and summary["mean_cost_mean"][1] == np.inf
    assert parse(troubled).select_one(".warning").text == "6 of 6 diverged"


def test_labels_stay_text_everywhere(troubled, client, tmp_path, capsys):
    assert pd.read_csv(troubled / "summary.csv")["controller"].tolist() == ["'=1+1", *LABELS[1:]]
    shown = [label.replace("\u202e", "\\u202e") for label in LABELS]
    page = parse(troubled)
    assert page.h1.text == TROUBLED["name"] and not page.select("script, i")
    assert [cell.text.strip() for cell in page.table.select("td.label")] == shown
    figure = ElementTree.fromstring(base64.b64decode(page.img["src"].partition(",")[2]))
    assert set(shown) <= {text.strip() for text in figure.itertext()}

    loopwise.bench(TROUBLED, tmp_path, server=client)
    printed = capsys.readouterr().out
    assert all(label in printed for label in shown) and "6 of 6 diverged" in printed


def test_the_page_draws_in_a_browser_from_its_one_file(troubled, tmp_path):
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if browser is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    shutil.copy(troubled / "report.html", tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = [browser, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert BeautifulSoup(dump, "html.parser").pre.text == "<i>title</i>|true,true,true|0|true"
    links = [tag.get("src") or tag["href"] for tag in parse(tmp_path).select("[src], [href]")]
    assert all(link.startswith(("data:", "#")) for link in links)


@pytest.mark.parametrize(
    "change",
    [
        {"controllers": [{"pid": {"kp": -1}}], "steps": [300, 400]},
        {"disturbances": "none", "steps": 1, "warmup": 0, "seeds": 1, "controllers": "lqr"},
        {"curves": {"points": 0}, "comparators": {"clairvoyant": False}},
    ],
    ids=["all diverge", "one step at rest", "no curves or regret"],
)
@pytest.mark.filterwarnings("error")
def test_a_report_with_little_to_show_is_still_whole(client, tmp_path, change):
    summary = loopwise.bench(TROUBLED | change, tmp_path, server=client, quiet=True)
    assert len(parse(tmp_path).table.tbody.select("tr")) == len(summary)


def test_a_report_on_some_of_the_runs_says_so(client, tmp_path):
    client.submit(TROUBLED, runs=range(4)).export(tmp_path, quiet=True)
    assert "Only 4 of the spec's 18 runs" in parse(tmp_path).header.text


def test_an_old_report_never_stays_beside_new_tables(client, tmp_path, monkeypatch):
    def interrupt(outcome):
        raise KeyboardInterrupt

    (tmp_path / "report.html").write_text("an earlier run's")
    monkeypatch.setattr("loopwise.report.general.sections", interrupt)
    with pytest.raises(KeyboardInterrupt):
        loopwise.bench(TROUBLED, tmp_path, server=client, quiet=True)
    assert {path.name for path in tmp_path.iterdir()} == {"runs.csv", "summary.csv"}
