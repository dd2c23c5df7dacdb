"""The Watch call, and the page of `loopwise watch` in Chromium."""

import asyncio
import contextlib
import http.client
import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import loopwise
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopwise.watch.trend import Trend
from playwright.sync_api import expect, sync_playwright

PID = {"outputs": 1, "inputs": 1, "controller": loopwise.Pid(kp=1), "y_max": 10}
MARKUP = "<img src=x onerror=alert(1)><b>kiln</b>"


def first(changes, holds):
    return next(change for change in changes if holds(change))


def test_a_watcher_of_all_learns_of_each_change_once(start_server, each_transport):
    with start_server().connect() as client:
        idle, busy = client.open(**PID), client.open(**PID)
        changes = client.watch()
        assert {each.id for each in next(changes).sessions} == {idle.id, busy.id}
        busy.step(11, 0)
        (tripped,) = first(changes, lambda change: change.sessions).sessions
        assert (tripped.id, tripped.phase) == (busy.id, "fallback")
        assert "out_of_bounds" in tripped.flags and "y_max" in tripped.message
        idle.delete()
        gone = first(changes, lambda change: change.deleted)
        assert (gone.deleted, gone.sessions) == ([idle.id], [])


def test_a_watcher_of_one_gets_every_step_however_late_it_reads(client):
    fleet = client.open_fleet(2000, **PID)
    fleet.step(np.zeros((2000, 1)), 1)
    from_now, from_start = client.watch(fleet.id, member=7), client.watch(fleet.id, start=0)
    assert next(from_now).history is None and len(next(from_start).history) == 1
    for step in range(1, 100):  # several chunks, while neither watcher reads
        fleet.step(np.full((2000, 1), step / 100), 1)
    for changes, shape in (from_now, (1,)), (from_start, (2000, 1)):
        steps = []
        while len(steps) < 99:
            history = first(changes, lambda change: change.history).history
            assert history.y.shape[1:] == shape
            steps += history.steps.tolist()
        assert steps == list(range(1, 100))
    fleet.delete()
    with pytest.raises(loopwise.NotFound):
        list(from_now)


def test_asyncio_watches_too(server, client):
    session = client.open(**PID)
    session.step(3, 0)

    async def watch():
        async with loopwise.aio.connect(server.address) as awaited:
            async for change in awaited.watch(session.id, start=0):
                return change.history.y.tolist()

    assert asyncio.run(watch()) == [[3]]


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 9000), min_size=1, max_size=6), st.integers(0, 2**32))
def test_a_trend_keeps_the_newest_steps_and_their_extremes(sizes, seed):
    trend = Trend(1, capacity=5000)
    rows = np.column_stack([np.arange(sum(sizes)), np.random.default_rng(seed).random(sum(sizes))])
    for part in np.split(rows, np.cumsum(sizes)[:-1]):
        trend.add(part)
    outline = trend.outline(10**6)
    assert len(outline) <= 1200 and (np.diff(outline[:, 0]) >= 0).all()
    for end in (np.min, np.max):
        assert (end(outline, axis=0) == end(rows[-5000:], axis=0)).all()


@contextlib.contextmanager
def watching(server):
    command = [
        sys.executable,
        "-m",
        "loopwise",
        "watch",
        "--server",
        server.address,
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_the_page_needs_its_secret_its_host_and_its_origin(server, client):
    session = client.open(**PID)
    with watching(server) as (_, address):
        url = urlsplit(address)

        def status(method, path, **headers):
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
                connection.request(method, path, headers=headers)
                return connection.getresponse().status

        hand_back = f"{url.path}hand_back?session={session.id}"
        assert url.hostname == "127.0.0.1" and status("GET", url.path) == 200
        assert status("GET", "/") == status("GET", "/wrong/loops") == 403
        assert status("GET", url.path, Host=f"other.invalid:{url.port}") == 403
        assert status("POST", hand_back, Origin="http://other.invalid") == 403
        assert status("GET", hand_back) == 404
        session.step(0, 1)
        assert session.last.phase == "controlling"


def test_an_operator_watches_and_takes_over(start_server):
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if browser is None:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    server = start_server()
    with (
        server.connect() as client,
        watching(server) as (process, url),
        sync_playwright() as driver,
    ):
        kiln = client.open(
            [MARKUP],
            ["power"],
            name=MARKUP,
            u_min=0,
            u_max=9,
            controller=loopwise.Auto(shadow=True),
        )
        tank = client.open(**PID, name="tank")
        for reading in (1, 2, 11):
            kiln.step(reading, 5, applied=3)
            tank.step(reading, 5)
        page = driver.chromium.launch(executable_path=browser).new_page()
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        expect.set_options(timeout=60_000)
        page.goto(url)

        def press(button, answer):
            page.locator("#commands").get_by_text(button, exact=True).click()
            page.locator("#confirm button").get_by_text(answer, exact=True).click()

        expect(page.locator("#loops b")).to_have_text(["tank", MARKUP])
        expect(page.locator("#events tr").first).to_contain_text("y_max")
        expect(page.locator("#trends .scatterlayer path.js-line")).to_have_count(3)
        press("Resume", "Resume")
        expect(page.locator("#outcome")).to_have_text("Resume: done.")
        tank.step(1, 5)
        expect(page.locator("#state")).to_have_text("controlling")

        page.locator("#loops b").get_by_text(MARKUP).click()
        expect(page.locator("#trends figcaption")).to_have_text([MARKUP, "power"])
        press("Take over", "Cancel")
        kiln.step(3, 5, applied=3)
        assert kiln.last.phase == "shadow"
        press("Take over", "Take over")
        expect(page.locator("#outcome")).to_contain_text("will probe")
        kiln.step(3, 5, applied=3)
        assert kiln.last.phase != "shadow"

        server.kill()
        expect(page.locator("#lost")).to_contain_text("Lost the server")
        expect(page.locator("#commands button").first).to_be_disabled()
        server.start()
        kiln.step(4, 5)
        expect(page.locator("#lost")).to_be_hidden()
        expect(page.locator("#facts")).to_contain_text("step 6")
        process.kill()
        expect(page.locator("#lost")).to_contain_text("Lost loopwise watch")

        assert not problems and page.locator("img").count() == 0
        assert all(each.startswith(url) for each in requests)
