"""What users install works outside the checkout, and the examples and the protocol page work."""

import os
import re
import shutil
import subprocess

import pytest
from rig import BUILD, ROOT


def run(*command, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def last_number(text):
    return float(text.split()[-1])


def build_against(component, project, folder):
    run("cmake", "--install", BUILD, "--component", component, "--prefix", folder / "usr")
    source = shutil.copytree(ROOT / project, folder / "source")
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={folder}/usr")
    run("cmake", "--build", folder)


def test_an_outside_project_builds_against_the_cpp_client(tmp_path, server):
    build_against("client", "client/cpp/examples", tmp_path)
    output = run(tmp_path / "heater", LOOPWISE_ADDRESS=server.address)
    assert last_number(output) == pytest.approx(45, abs=0.5)


def test_an_outside_project_builds_against_the_core(tmp_path):
    build_against("core", "tests/clients/core_user", tmp_path)
    assert run(tmp_path / "gain") == "0.4220824404 1.2439288539\n"


def test_the_go_examples_run(go_programs, server):
    plant = run(go_programs / "plant", LOOPWISE_ADDRESS=server.address)
    assert last_number(plant) == pytest.approx(45, abs=0.5)
    assert run(go_programs / "benchmark", LOOPWISE_ADDRESS=server.address).count("mean cost") == 6


def test_the_readmes_loop_runs_after_installing_from_a_git_url(tmp_path):
    """The short form, which packs this build's server rather than compiling another."""
    for package in ("python", "python-native"):
        shutil.copytree(ROOT / "client" / package, tmp_path / "client" / package)
    shutil.copy(ROOT / ".gitignore", tmp_path)
    run("git", "init", cwd=tmp_path)
    run("git", "add", ".", cwd=tmp_path)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-mTest", cwd=tmp_path)
    script = ROOT / "client/python-native/check-install.sh"
    assert "45." in run(script, "--git", tmp_path, LOOPWISE_BUILD=BUILD)


def test_the_protocol_pages_script_closes_a_loop_with_grpcurl(server, tmp_path):
    page = (ROOT / "docs/protocol.md").read_text()
    (script,) = re.findall(r"^```bash\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    output = run("bash", "-c", script, cwd=tmp_path, LOOPWISE_ADDRESS=server.address)
    assert last_number(output) == pytest.approx(1, abs=0.01)
