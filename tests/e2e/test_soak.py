"""Memory stays flat over many sessions and many steps. `make soak` runs the long form."""

import os
from concurrent.futures import ThreadPoolExecutor

import loopwise
import psutil
import pytest
from loops import Plant, open_loop
from rig import METRICS

SESSIONS, STEPS = (10_000, 10_000_000) if os.environ.get("LOOPWISE_LONG") else (300, 30_000)


@pytest.mark.footprint
@pytest.mark.timeout(7200)
def test_memory_is_flat(start_server):
    server = start_server(METRICS)
    process = psutil.Process(server.process.pid)
    with loopwise.connect(server.address, timeout=120) as client, ThreadPoolExecutor(2) as pool:
        kinds = ["auto"] + 9 * ["tracker"]
        sessions = [open_loop(client, kinds[i % 10], seed=i) for i in range(SESSIONS)]
        plants = [Plant(seed=i) for i in range(SESSIONS)]

        def advance(session, plant):
            plant.run(session, STEPS // SESSIONS // 10)
            plant.actions[:] = [None] * len(plant.actions)

        memory = []
        for _ in range(10):
            list(pool.map(advance, sessions, plants))
            memory.append(process.memory_info().rss >> 20)
        print(f"MiB after each tenth of {STEPS} steps on {SESSIONS} sessions: {memory}")
        assert server.metric("loopwise_steps_total") == STEPS
        assert server.metric("loopwise_streams") == SESSIONS
        # The store's write buffers fill and empty, 16 MiB at a time.
        assert max(memory[5:]) <= max(memory[:5]) + 48
