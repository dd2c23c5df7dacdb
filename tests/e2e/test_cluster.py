"""Sweeps on a real Dask scheduler, with worker processes on loopback."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import loopwise
import numpy as np
import pytest
from benches import SMALL, run, save
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise.benchmark.cluster import MAX_SHARE, ClusterSource, cut_share
from loopwise.jobs import load_spec
from rig import SERVER

SPEC = SMALL | {"disturbances": "gaussian", "seeds": 40, "steps": 200}


@pytest.fixture(scope="module")
def dask():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**options, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def expected(server, tmp_path_factory):
    out = tmp_path_factory.mktemp("single")
    loopwise.bench(SPEC, out, server=server.address, quiet=True)
    return contents(out)


def contents(folder):
    return {
        name: (folder / name).read_bytes() for name in ("runs.csv", "summary.csv", "report.html")
    }


def test_a_cluster_writes_the_same_files_as_one_server(dask, expected, tmp_path):
    run("bench", save(tmp_path, SPEC), "--scheduler", dask.scheduler.address, "--out", tmp_path)
    assert contents(tmp_path) == expected


def test_so_it_does_with_equations_a_sweep_and_a_contender(dask, server, tmp_path):
    spec = {"plants": ["cart_pole"], "controllers": ["ce"], "R": 1, "steps": 100, "seeds": 11}
    spec |= {"disturbances": [{"gaussian": 0.01}], "sweep": {"probe": [0.1, 1]}}
    options = {"contenders": {"mine": lambda: lambda y, r: 20 * y[2]}, "quiet": True}
    loopwise.bench(spec, tmp_path / "one", server=server.address, **options)
    loopwise.bench(spec, tmp_path / "many", scheduler=dask, **options)
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


def test_so_it_does_when_a_worker_is_killed_midway(dask, expected, tmp_path):
    def busy_with_a_share(dask_scheduler):
        tasks = (task for worker in dask_scheduler.workers.values() for task in worker.processing)
        return [task.processing_on.address for task in tasks if "run_share" in task.key]

    before = dask.run(os.getpid)
    with ThreadPoolExecutor() as pool:
        sweep = pool.submit(loopwise.bench, SPEC, tmp_path, scheduler=dask, quiet=True)
        while not (busy := dask.run_on_scheduler(busy_with_a_share)):
            assert not sweep.done()
        os.kill(before[busy[0]], signal.SIGKILL)
        sweep.result()
    assert contents(tmp_path) == expected
    dask.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("difference", ["build", "level"])
def test_workers_that_would_disagree_are_refused(dask, tmp_path, difference):
    if difference == "build":
        name, value = "LOOPWISE_SERVER", shutil.copy(SERVER, tmp_path)
        with open(value, "ab") as binary:
            binary.write(b"\0")
    else:
        name, value = "LOOPWISE_ISA", "baseline"
        with loopwise.connect() as client:
            if client.submit(SPEC).build.instruction_level == value:
                pytest.skip("this processor has one instruction level")
    one = list(dask.nthreads())[:1]
    saved = dask.run(lambda: dict(os.environ), workers=one)[one[0]]
    dask.run(lambda: os.environ.update({name: value}), workers=one)
    try:
        with pytest.raises(loopwise.FailedPrecondition, match="servers differ"):
            loopwise.bench(SPEC, tmp_path / "out", scheduler=dask, quiet=True)
        assert not (tmp_path / "out/runs.csv").exists()
        if difference == "level":
            pinned = loopwise.bench(SPEC, tmp_path / "out", scheduler=dask, isa=value, quiet=True)
            assert pinned["runs"].sum() == 120
    finally:
        dask.run(lambda: (os.environ.pop(name), os.environ.update(saved)), workers=one)


def test_a_spec_with_a_long_series_gives_the_same_runs_too(dask, client, tmp_path):
    series = {"recorded": np.random.default_rng(0).normal(size=(40_000, 2))}
    spec = SPEC | {"disturbances": [series], "controllers": "lqr", "seeds": 2}
    spread = loopwise.bench(spec, tmp_path, scheduler=dask, quiet=True)
    assert spread["total_cost_max"][0] == client.submit(spec).results()["total_cost"].max()


def test_a_bad_spec_is_refused_as_by_one_server(dask, tmp_path):
    with pytest.raises(loopwise.InvalidArgument, match=r"plants\[0\]"):
        loopwise.bench(SPEC | {"plants": "nonesuch"}, tmp_path, scheduler=dask)


def test_a_malformed_address_is_refused(tmp_path):
    with pytest.raises(loopwise.Unavailable, match="scheduler: cannot reach Dask at nonesuch://"):
        loopwise.bench(SPEC, tmp_path, scheduler="nonesuch://127.0.0.1:1")


def cut_shares(
    runs: int, seeds: int, controllers: int, threads: int, affordable: int = MAX_SHARE
) -> list[range]:
    shares = [cut_share(0, runs, seeds, controllers, threads, affordable)]
    while shares[-1].stop < runs:
        shares.append(cut_share(shares[-1].stop, runs, seeds, controllers, threads, affordable))
    return shares


def test_a_cluster_that_grows_gets_a_share_for_every_thread(dask, monkeypatch) -> None:
    source = ClusterSource(dask, load_spec(SPEC, seeds=4000), None)
    try:
        promised = sum(len(share) for share, _ in source._pending)
        assert promised < source.layout.runs / 50
        monkeypatch.setattr(dask, "nthreads", lambda: {"as if a large worker had joined": 200})
        next(source.chunks(quiet=True))
        assert len(source._pending) >= 200
    finally:
        source.close()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(*(st.integers(1, most) for most in (10**5, 10**4, 64, 20)), st.integers(0, 10**5))
def test_shares_cover_every_run_once_and_are_bounded(runs, seeds, controllers, threads, affordable):
    shares = cut_shares(runs, seeds, controllers, threads, affordable)
    assert [share.start for share in shares] == [0, *(share.stop for share in shares[:-1])]
    assert shares[-1].stop == runs and all(0 < len(share) <= MAX_SHARE for share in shares)


def test_shares_keep_batches_whole_and_shrink_at_the_end():
    sizes = [len(share) for share in cut_shares(2 * 800 * 3, 800, 3, threads=2)]
    assert all(size % 24 == 0 for size in sizes)
    assert (sizes[0], sizes[-3:]) == (288, [24, 24, 24])
