"""Runs every Python sample in README.md and docs/, and follows their links.

A page's samples run in order, in one namespace and one empty folder, against a server of their own.
They may use `heater`. A comment on the line before a block changes what is done with it:

    <!-- not run: REASON -->   only compiles it
    <!-- file: NAME -->        saves it, in whatever language, for later samples
"""

import contextlib
import re
import textwrap

import pytest
from rig import ROOT

BLOCK = re.compile(
    r"^(?: *<!-- (?P<order>not run|file): (?P<detail>.+?) -->\n+)?"
    r" *```(?P<language>\w*)\n(?P<code>.*?\n) *```$",
    re.MULTILINE | re.DOTALL,
)
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in MANUAL if "```python" in page.read_text()]
LINK = re.compile(r'(?:\]\(|src=")(?!https://)([^)"#]*)#?([^)"]*)')


class Heater:
    """A room at 20 °C, and a heater that can add 60 °C. Each `set` is one step."""

    def __init__(self):
        self._element = self._sensor = 20.0

    def temperature(self):
        return self._sensor

    def set(self, power):
        (power,) = getattr(power, "flat", [power])
        assert 0 <= power <= 100
        self._sensor += 0.2 * (self._element - self._sensor)
        self._element += 0.05 * (20 + 0.6 * float(power) - self._element)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_run(page, start_server, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPWISE_ADDRESS", start_server().address)
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    namespace = {"__name__": "__main__", "heater": Heater()}
    samples = 0
    for block in BLOCK.finditer(text):
        code = textwrap.dedent(block["code"])
        if block["order"] == "file":
            (tmp_path / block["detail"]).write_text(code)
        if block["language"] == "python":
            samples += 1
            # Blank lines in front make a traceback point at the page's own lines.
            lines_before = "\n" * text.count("\n", 0, block.start("code"))
            program = compile(lines_before + code, str(page), "exec")
            if block["order"] is None:
                exec(program, namespace)
    assert samples == text.count("```python")
    with contextlib.suppress(KeyError):
        namespace["client"].close()


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in LINK.findall(BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]
