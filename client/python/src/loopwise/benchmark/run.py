"""From a spec to a folder of results, in one call."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loopwise.client import Client, connect
from loopwise.errors import InvalidArgument
from loopwise.jobs.job import JobSource, submit
from loopwise.jobs.spec import SpecLike, load_specs

if TYPE_CHECKING:
    import pandas as pd

    from loopwise.jobs.outcome import Source


def bench(
    spec: SpecLike,
    out: str | os.PathLike[str],
    *,
    seeds: int | None = None,
    server: str | Client | None = None,
    scheduler: Any = None,
    isa: str | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Runs a spec, and writes runs.csv, summary.csv and report.html into `out`.

    It returns the summary.

    spec: A file, a dict, or "paper" for the experiments of both papers.
    seeds: Replaces the spec's number of seeds.
    server: An address or a client; by default LOOPWISE_ADDRESS, else a private server.
    scheduler: In place of `server`: a Dask scheduler's address, a cluster or a Dask client.
    isa: With `scheduler`: the instruction level for every worker's server.
    quiet: Show neither progress nor tables.
    """
    if scheduler is not None and server is not None:
        raise InvalidArgument("give either a server or a scheduler, not both")
    if scheduler is None and isa is not None:
        raise InvalidArgument("isa is for a scheduler's workers; start a server with its own --isa")
    specs = load_specs(spec, seeds=seeds)
    Path(out).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        sources: list[Source] = []
        if scheduler is None:
            client = server if isinstance(server, Client) else stack.enter_context(connect(server))
            for each in specs:
                job = submit(client.rpc, each)
                # Nothing is left of a job on a server that ends with this call.
                if client.rpc.server is None or client is server:
                    stack.enter_context(job.advising())
                sources.append(JobSource(job, wait=True))
        else:
            from loopwise.benchmark.cluster import ClusterSource, connect_scheduler

            cluster = stack.enter_context(connect_scheduler(scheduler))
            for each in specs:
                source = ClusterSource(cluster, each, isa)
                sources.append(stack.enter_context(contextlib.closing(source)))

        # This import takes about a second, during which the runs go on.
        from loopwise.report.files import publish

        return publish(sources, Path(out), quiet=quiet)
