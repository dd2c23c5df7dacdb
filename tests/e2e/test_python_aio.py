"""The asyncio client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import loopwise
import numpy as np
import pytest
from lag import PID, Lag
from loopwise import aio


@pytest.mark.parametrize("name", ["Client", "Session", "Fleet"])
def test_it_has_the_blocking_clients_names(name):
    def public(kind):
        return {each for each in dir(kind) if not each.startswith("_")}

    assert public(getattr(aio, name)) == public(getattr(loopwise, name))


def test_concurrent_loops_give_the_blocking_clients_actions(server, client, each_transport):
    async def drive(client, seed):
        plant = Lag(seed)
        async with client.open(**PID) as session:
            actions = [plant.apply(await session.step(plant.x, 1)) for _ in range(10)]
        restored = await client.restore(await session.snapshot())
        actions += [plant.apply(await restored.step(plant.x, 1)) for _ in range(10)]
        assert len(await session.history()) == 10 and restored.last.step == 19
        return actions

    async def main():
        async with aio.connect(server.address, timeout=30) as client:
            fleet = await asyncio.create_task(client.open_fleet(3, **PID))
            assert (await fleet.step(np.zeros(3), 1)).shape == (len(fleet), 1)
            assert isinstance(await client.attach(fleet.id), aio.Fleet)
            with pytest.raises(loopwise.NotFound):
                await client.attach("absent")
            return await asyncio.gather(*(drive(client, seed) for seed in range(20)))

    expected = [Lag(seed).drive(client.open(**PID), 20) for seed in range(20)]
    assert np.array_equal(asyncio.run(main()), expected)


def test_a_simulation_is_awaited(server):
    spec = {"plants": [{"A": [[0.9]], "B": [[1]]}], "R": 1, "steps": 5}

    async def main():
        async with (
            aio.connect(server.address) as client,
            await client.simulate(spec, seeds=2) as simulation,
        ):
            while not simulation.done:
                await simulation.step(-0.5 * simulation.y)
            return await simulation.results()

    assert asyncio.run(main()).seed.tolist() == [0, 1]


def test_a_job_is_awaited_on_a_private_server():
    spec = {"plants": [{"A": [[0.9]], "B": [[1]]}], "controllers": ["lqr"], "R": 1, "steps": 50}

    async def main():
        async with aio.connect() as client:
            job = await client.submit(spec, seeds=2)
            assert (await job.wait(quiet=True)).state == "done"
            assert [each.id for each in await client.jobs()] == [job.id]
            assert (await job.spec).steps == [50] and (await job.layout).runs == 2
            assert isinstance(await job.open_session(0), aio.Session)
            return await (await client.job(job.id)).results()

    assert len(asyncio.run(main())) == 2


def test_a_cancelled_wait_gives_its_thread_back_and_leaves_the_job_running(server):
    spec = {"plants": ["paper"], "controllers": ["auto"], "steps": 10_000, "seeds": 100_000}

    async def main():
        async with aio.connect(server.address) as client:
            job = await client.submit(spec)
            while (await job.refresh()).state == "queued":
                await asyncio.sleep(0.01)
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(job.results(), 0.1)
            client._threads.shutdown()
            client._threads = ThreadPoolExecutor()
            job = await client.job(job.id)
            await job.delete()
            return job.state

    assert asyncio.run(main()) == "running"


def test_a_cancelled_step_is_settled_like_one_that_timed_out(server, proxy, each_transport):
    link = proxy(server.address)

    async def main():
        async with await aio.connect(link.address, timeout=600) as client:
            session = await client.open(1, 1, controller=loopwise.Pid(kp=1))
            await session.step(0, 1)
            link.stall()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(session.step(0, 2), 0.1)
            link.resume()
            assert await session.step(0, 3) == 3
            return await session.history()

    assert asyncio.run(main()).r.ravel().tolist() == [1, 2, 3]
