"""What the tests of jobs share."""

import json
import subprocess
import sys

from rig import ROOT

EXAMPLES = ROOT / "client/python/examples/specs"
COMMAND = [sys.executable, "-m", "loopwise"]

SMALL = {
    "name": "small",
    "plants": ["paper"],
    "disturbances": ["gaussian", "uniform"],
    "references": [{"sinusoidal": {"period": 40}}],
    "controllers": ["auto", {"tracker": {"identification": 100}}, "lqr"],
    "Q": 20,
    "R": 1,
    "steps": 400,
    "warmup": 100,
    "seeds": 10,
}

# Far more than any test waits for.
ENDLESS = {"plants": ["paper"], "controllers": ["lqr"], "steps": 100_000, "seeds": 100_000}


def save(folder, spec):
    path = folder / "spec.json"
    path.write_text(json.dumps(spec))
    return path


def run(*arguments, status=0):
    """Runs the `loopwise` command."""
    command = [*COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == status, result.stderr
    assert "Traceback" not in result.stderr and "Warning" not in result.stderr
    return result
