"""The package as it is installed."""

import ast
import filecmp
import graphlib
import os
import subprocess
import sys

import loopwise
from rig import ROOT

PACKAGE = ROOT / "client/python"

STEP = """
import sys, loopwise
with loopwise.connect(sys.argv[1], timeout=30) as client:
    session = client.open(1, 1, controller=loopwise.Pid(kp=2))
    print(session.step(0, 1)[0], session.step(0, 2)[0], len(session.history()))
    import loopwise.v1.jobs_pb2
print(*sys.modules)
"""


def output(*command, **environment):
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=600)


def test_the_committed_messages_are_those_of_the_protocol(tmp_path):
    output(PACKAGE / "generate.sh", tmp_path)
    fresh, committed = tmp_path / "loopwise/v1", PACKAGE / "src/loopwise/v1"
    names = [path.name for path in committed.glob("*_pb2.py*")]
    assert sorted(names) == sorted(os.listdir(fresh))
    assert filecmp.cmpfiles(fresh, committed, names, shallow=False)[1] == [], "run generate.sh"


def test_it_steps_on_the_oldest_supported_libraries(server, tmp_path):
    requirements = (PACKAGE / "pyproject.toml").read_text().split('"')
    needed = ("grpcio>=", "numpy>=", "protobuf>=")
    oldest = [each for each in requirements if each.startswith(needed)]
    assert len(oldest) == 3
    # A newer Python takes the oldest releases that were built for it.
    oldest += ["--resolution=lowest-direct", "--only-binary=:all:"]
    uv = [sys.executable, "-m", "uv"]
    output(*uv, "pip", "install", "-q", "--python", sys.executable, "--target", tmp_path, *oldest)
    # -S leaves out this environment's own packages.
    path = f"{tmp_path}{os.pathsep}{PACKAGE / 'src'}"
    printed = output(sys.executable, "-Sc", STEP, server.address, PYTHONPATH=path)
    assert printed.startswith("2.0 4.0 2\n")


def test_a_loop_imports_only_what_it_needs(server, each_transport):
    modules = set(output(sys.executable, "-c", STEP, server.address).split())
    assert not modules & {"pandas", "matplotlib", "rich", "yaml"}
    assert ("grpc" in modules) == (each_transport == "grpcio")


def test_the_import_and_the_commands_start_load_no_library():
    code = "import sys, loopwise.cli.main, loopwise.cli.sessions; print(*sys.modules)"
    assert not set(output(sys.executable, "-c", code).split()) & {
        "numpy",
        "grpc",
        "google.protobuf",
    }


def test_no_modules_import_each_other() -> None:
    """Imports count wherever they stand: in a function, or only for the type checker."""
    source = PACKAGE / "src"
    files = {
        ".".join(path.relative_to(source).with_suffix("").parts).removesuffix(".__init__"): path
        for path in source.glob("loopwise/**/*.py")
    }
    imports: dict[str, set[str]] = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imports[module] |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module:
                names = (f"{node.module}.{each.name}" for each in node.names)
                imports[module] |= {name if name in files else node.module for name in names}
    order = list(graphlib.TopologicalSorter(imports).static_order())  # a cycle raises
    layers = ["plots", "history", "session", "jobs", "client", "benchmark.run"]
    assert sorted(layers, key=lambda name: order.index(f"loopwise.{name}")) == layers


def test_every_exported_name_exists():
    assert all(getattr(loopwise, name) for name in loopwise.__all__)
    errors = [each for each in vars(loopwise.errors).values() if isinstance(each, type)]
    assert all(issubclass(each, loopwise.Error) for each in errors)
    assert {each.__name__ for each in errors} <= set(loopwise.__all__)
