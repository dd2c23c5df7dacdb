"""kill -9 and bad links at random moments change no action. `make soak` runs the long form."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import loopwise
import numpy as np
import pytest
from loops import Plant, open_loop, unbroken

KILLS = 200 if os.environ.get("LOOPWISE_LONG") else 6
CASES = [("auto", None), ("tracker", None), ("ellipsoid", None), ("tracker", 20), ("auto", 3)]
JOB = {
    "plants": ["paper"],
    "disturbances": ["gaussian"],
    "controllers": ["tracker", "auto"],
    "steps": 2000,
    "seeds": 4 * KILLS,
}


def misbehave(server, link, rng):
    time.sleep(rng.uniform(0, 0.1))
    fault = rng.choice(["drop", "delay", "stall", "lose_reply"])
    if fault == "delay":
        link.delay = 0.005
    else:
        getattr(link, fault)()
    time.sleep(rng.uniform(0, 0.3))
    if rng.random() < 0.5:
        link.resume()
        time.sleep(rng.uniform(0, 0.3))
    server.kill()
    link.delay = 0
    link.resume()
    server.start()


@pytest.mark.timeout(3600)
def test_histories_and_results_equal_an_unbroken_runs(start_server, proxy, client):
    server = start_server("--job_workers=1")
    link = proxy(server.address)
    done = threading.Event()

    def drive(session, plant):
        while not done.is_set() or len(plant.actions) < 500:
            plant.run(session, 5)
            time.sleep(0.002)

    with (
        loopwise.connect(link.address, timeout=120) as ours,
        ThreadPoolExecutor(len(CASES)) as pool,
    ):
        loops = [(open_loop(ours, *case), Plant(case[1])) for case in CASES]
        job = ours.submit(JOB)
        drivers = [pool.submit(drive, *loop) for loop in loops]
        rng = random.Random(1)
        try:
            for _ in range(KILLS):
                misbehave(server, link, rng)
        finally:
            done.set()
        for driver in drivers:
            driver.result()
        for case, (session, plant) in zip(CASES, loops, strict=True):
            expected = unbroken(client, len(plant.actions), *case)
            np.testing.assert_array_equal(plant.actions, expected, str(case))
            np.testing.assert_array_equal(session.history().u, expected, str(case))
        print(f"{KILLS} kills over {sum(len(plant.actions) for _, plant in loops)} steps")
        assert job.results().equals(client.submit(JOB).results())
