"""From a spec to a folder of results, in one call."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loopwise import values
from loopwise.benchmark.contender import Make
from loopwise.benchmark.contenders import ContenderSource, check_contenders
from loopwise.client import Client, connect
from loopwise.errors import InvalidArgument
from loopwise.jobs.job import JobSource, submit
from loopwise.jobs.spec import SpecLike, load_specs
from loopwise.v1.spec_pb2 import Spec

if TYPE_CHECKING:
    import pandas as pd

    from loopwise.jobs.outcome import Source


def bench(
    spec: SpecLike,
    out: str | os.PathLike[str],
    *,
    contenders: Mapping[str, Make] | None = None,
    contender_timeout: float = 10.0,
    seeds: int | None = None,
    server: str | Client | None = None,
    scheduler: Any = None,
    isa: str | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Runs a spec, and writes runs.csv, summary.csv and report.html into `out`.

    It returns the summary.

    spec: A file, a dict, "paper" for the experiments of both papers, or "adaptive".
    contenders: Your own controllers, by name. `make(outputs=, inputs=, seed=, **more)` is called
        for each run, and returns a function (y, r) → u. They run in this process.
    contender_timeout: The seconds that one such call may take before its run fails.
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
    check_contenders(contenders or {}, specs)
    timeout = values.seconds("contender_timeout", contender_timeout)
    Path(out).mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if scheduler is None or contenders:
            client = server if isinstance(server, Client) else stack.enter_context(connect(server))
        if scheduler is not None:
            from loopwise.benchmark.cluster import ClusterSource, connect_scheduler

            cluster = stack.enter_context(connect_scheduler(scheduler))

        def start(each: Spec) -> Source:
            if scheduler is not None:
                return stack.enter_context(contextlib.closing(ClusterSource(cluster, each, isa)))
            job = submit(client.rpc, each)
            # Nothing is left of a job on a server that ends with this call.
            if client.rpc.server is None or client is server:
                stack.enter_context(job.advising())
            return JobSource(job, wait=True)

        sources: list[Source] = []
        for each in specs:
            if contenders:
                own = start(each) if each.controllers else None
                sources.append(ContenderSource(client.rpc, each, own, contenders, timeout))
            else:
                sources.append(start(each))

        # This import takes about a second, during which the runs go on.
        from loopwise.report.files import publish

        return publish(sources, Path(out), quiet=quiet)
