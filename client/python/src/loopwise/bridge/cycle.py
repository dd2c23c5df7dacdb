"""The bridge's period: scan the plant, step the session, write the action and the heartbeat.

Period k begins at start + k·dt, whatever the earlier ones took. An action is written within its
own period or not at all, and no input is written unless the plant's switch was just read as
automatic.
"""

import asyncio
import logging
import math
import time

from loopwise import errors
from loopwise.bridge.config import Bridge, Point
from loopwise.bridge.link import TIMEOUT_SECONDS
from loopwise.bridge.plant import Plant, Scan
from loopwise.bridge.remote import Remote
from loopwise.status import Step
from loopwise.text import printable

# The shares of a period by which the scan and the step must have ended. The rest is for writing.
_SCAN_SHARE = 0.4
_STEP_SHARE = 0.8
# One late answer only leaves the inputs where they are. The server counts as lost after this many
# in a row, or after TIMEOUT_SECONDS.
_MISSED_STEPS = 3
# The heartbeat counts within a signed 16-bit register.
_HEARTBEAT_WRAP = 1 << 15
# Trying again cannot mend these.
_FATAL = (errors.AlreadyExists, errors.InvalidArgument, errors.Superseded, errors.Unauthenticated)
_OVERRUN_REPORT_SECONDS = 10.0

_log = logging.getLogger("loopwise.bridge")


class Cycle:
    def __init__(self, bridge: Bridge, plant: Plant, remote: Remote) -> None:
        self._bridge = bridge
        self._plant = plant
        self._remote = remote
        self._stepping: asyncio.Future[tuple[list[float], Step]] | None = None
        self._has_scanned = False
        self._engaged = False  # the server has answered a step, or proved out of reach
        self._excused = False  # no action has come since a change of mode began
        self._missed = 0
        self._beats = 0
        self._overruns = 0
        self._overruns_reported = 0, -math.inf  # how many, and when
        self._conditions: dict[str, str] = {}

    async def run(self, stop: asyncio.Event) -> bool:
        """Runs until `stop` is set, writes the fallback, and returns whether that worked."""
        stopping = asyncio.ensure_future(stop.wait())
        superseded = False
        try:
            await self._plant.scan(time.monotonic() + TIMEOUT_SECONDS)  # to connect
            start, period = time.monotonic(), 0
            while not stop.is_set():
                await self._run_period(period, start + period * self._bridge.dt)
                period = self._next_period(period, start)
                pause = start + period * self._bridge.dt - time.monotonic()
                await asyncio.wait([stopping], timeout=pause)
        except errors.Superseded:
            superseded = True  # the plant is the other writer's now
            raise errors.Superseded("another program has taken over the session") from None
        finally:
            stopping.cancel()
            if not superseded:
                is_safe = await self._leave_safe()
            await self._plant.close()
            _log.info("stopped, after %d overruns", self._overruns)
        return is_safe

    def _next_period(self, period: int, start: float) -> int:
        """Skips those periods that there is no longer time to scan."""
        now, dt = time.monotonic(), self._bridge.dt
        following = max(period + 1, math.ceil((now - start) / dt - _SCAN_SHARE / 2))
        self._overruns += following - period - 1
        reported, when = self._overruns_reported
        if self._overruns > reported and now - when >= _OVERRUN_REPORT_SECONDS:
            self._overruns_reported = self._overruns, now
            _log.warning("overrun: %d periods have been skipped so far", self._overruns)
        return following

    async def _run_period(self, period: int, began: float) -> None:
        bridge, dt = self._bridge, self._bridge.dt
        if time.monotonic() > began + _SCAN_SHARE * dt:  # the program was held up while it slept
            self._overruns += 1
            return
        scan = await self._plant.scan(began + min(_SCAN_SHARE * dt, TIMEOUT_SECONDS))
        self._report_scan(scan)
        # A new session starts from the actuators' positions, so it waits for a first scan.
        self._has_scanned |= not scan.link_fault
        if not self._has_scanned:
            return
        automatic = self._switch(scan)
        action = await self._step(period, scan, automatic, began)

        values: dict[Point, float] = {}
        waited = min(_STEP_SHARE * dt, TIMEOUT_SECONDS) * self._missed
        if self._remote.is_changing_mode(automatic):
            self._excused = True
        elif action is not None:
            self._excused = False
        lost = waited >= TIMEOUT_SECONDS or (self._missed >= _MISSED_STEPS and not self._excused)
        if self._may_write(scan):
            if action is not None:
                values.update(zip(bridge.inputs.values(), action, strict=True))
            elif lost:
                values.update(self._fallback())
        self._note("control", "the server is lost, so the inputs get their fallback" * lost)
        # The heartbeat vouches for the whole chain, so that the PLC can take over when it stops.
        knows_mode = bridge.enable is None or automatic is not None
        if bridge.heartbeat and action is not None and knows_mode:
            self._beats += 1
            wrap = 2 if self._plant.is_switch(bridge.heartbeat) else _HEARTBEAT_WRAP
            values[bridge.heartbeat] = self._beats % wrap
        deadline = min(began + dt, time.monotonic() + TIMEOUT_SECONDS)
        if values and not scan.link_fault and time.monotonic() < deadline:
            self._note("writing", await self._plant.write(values, deadline))

    async def _step(
        self, period: int, scan: Scan, automatic: bool | None, began: float
    ) -> list[float] | None:
        """The action, if the server gives it in time."""
        deadline = min(began + _STEP_SHARE * self._bridge.dt, time.monotonic() + TIMEOUT_SECONDS)
        # Opening a session can take many periods. Those go without a step.
        if self._stepping is not None and self._stepping.done():
            error, self._stepping = self._stepping.exception(), None
            if error and (isinstance(error, _FATAL) or not isinstance(error, errors.Error)):
                raise error
            self._engaged |= isinstance(error, errors.Error) and type(error) is not errors.Timeout
        fault = "it does not answer in time"
        if self._stepping is None:
            step = asyncio.to_thread(self._remote.step, period, scan, automatic, deadline)
            self._stepping = asyncio.ensure_future(step)
            await asyncio.wait([self._stepping], timeout=deadline - time.monotonic())
            try:
                if self._stepping.done():
                    action, answer = self._stepping.result()
                    self._missed, self._engaged = 0, True
                    self._note("server", "")
                    said = f"{answer.phase}{': ' * bool(answer.message)}{answer.message}"
                    self._note("loop", said, logging.INFO)
                    return action
            except _FATAL:
                raise
            except errors.Error as error:
                fault = fault if isinstance(error, errors.Timeout) else str(error)
        if self._engaged:
            self._missed += 1
            self._note("server", fault)
        return None

    def _switch(self, scan: Scan) -> bool | None:
        """Whether the plant is in automatic, or None if it has no switch or that is unreadable."""
        enable = self._bridge.enable
        return None if enable is None or math.isnan(scan[enable]) else scan[enable] != 0

    def _may_write(self, scan: Scan) -> bool:
        """A session that was handed back leaves the inputs alone, as one in manual does."""
        if self._bridge.enable is None:
            return not self._remote.shadow
        return bool(self._switch(scan)) and not self._remote.handed_back

    def _fallback(self) -> dict[Point, float]:
        return {each: each.safe for each in self._bridge.inputs.values()}

    async def _leave_safe(self) -> bool:
        scan = await self._plant.scan(time.monotonic() + TIMEOUT_SECONDS)
        fault = scan.link_fault
        if not fault and self._may_write(scan) and self._engaged:
            fault = await self._plant.write(self._fallback(), time.monotonic() + TIMEOUT_SECONDS)
            if not fault:
                _log.info("wrote the fallback")
        if fault:
            _log.error("the fallback could not be written: %s", printable(fault))
        return not fault

    def _report_scan(self, scan: Scan) -> None:
        self._note("link", scan.link_fault)
        if scan.link_fault:
            return
        for place, point in self._bridge.points():
            if place != ("heartbeat",):
                self._note(".".join(place), scan.faults.get(point, ""))
        if (automatic := self._switch(scan)) is not None:
            self._note("mode", "automatic" if automatic else "manual", logging.INFO)

    def _note(self, subject: str, condition: str, level: int = logging.WARNING) -> None:
        """Logs a condition when it begins, changes or ends."""
        if self._conditions.get(subject, "") != condition:
            self._conditions[subject] = condition
            text = printable(f"{subject}: {condition or 'good again'}")
            _log.log(level if condition else logging.INFO, "%s", text)
