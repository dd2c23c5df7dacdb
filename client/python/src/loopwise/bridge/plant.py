"""The plant in the user's units, behind a link that is mended whenever it breaks."""

import asyncio
import contextlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

from loopwise.bridge.config import Bridge, Point
from loopwise.bridge.link import TIMEOUT_SECONDS, Link, Refused, Sample
from loopwise.errors import Error

_LINKS = {"modbus": "ModbusLink", "opcua": "OpcUaLink", "mqtt": "MqttLink"}
# Messages come when they come, so a sensor on MQTT is stale by default after this many periods.
_MQTT_STALE_PERIODS = 3


@dataclass(frozen=True)
class Scan:
    """One reading of every point. A point with a fault is NaN."""

    values: dict[Point, float]
    faults: dict[Point, str]
    link_fault: str = ""

    def __getitem__(self, point: Point | float) -> float:
        return self.values.get(point, math.nan) if isinstance(point, Point) else point


class Plant:
    """Deadlines are times of `time.monotonic`."""

    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        try:
            module = import_module(f"loopwise.bridge.{bridge.protocol}")
        except ImportError as error:
            raise Error(f"{error}: install loopwise with its extra [{bridge.protocol}]") from None
        self._kind: type[Link] = getattr(module, _LINKS[bridge.protocol])
        self._link: Link = self._kind(bridge)
        self._link.check_file()
        self._points = list(dict.fromkeys(point for _, point in bridge.points()))
        self._connecting: asyncio.Task[None] | None = None
        self._was_read = False

    async def scan(self, deadline: float) -> Scan:
        # A device may have closed an idle connection, so one that has worked gets a second try.
        for _ in range(1 + self._was_read):
            try:
                if self._connecting is None:
                    connect = asyncio.wait_for(self._link.connect(), 2 * TIMEOUT_SECONDS)
                    self._connecting = asyncio.ensure_future(connect)
                # Connecting may take longer than a period, so it goes on past the deadline.
                await asyncio.wait([self._connecting], timeout=deadline - time.monotonic())
                if not self._connecting.done():
                    return Scan({}, {}, "it is not connected yet")
                self._connecting.result()
                read = self._link.read(self._points)
                samples = await asyncio.wait_for(read, deadline - time.monotonic())
            except Exception as error:  # each library has many, and all mean the same here
                fault = self._drop(error)
                if time.monotonic() >= deadline:
                    break
            else:
                self._was_read = True
                return self._judge(dict(zip(self._points, samples, strict=True)))
        return Scan({}, {}, fault)

    async def write(self, values: Mapping[Point, float], deadline: float) -> str:
        """Returns why the values were not all written, or nothing."""
        if not self._was_read:
            return "there is no link"
        raw = {point: point.to_raw(value) for point, value in values.items()}
        try:
            await asyncio.wait_for(self._link.write(raw), deadline - time.monotonic())
        except Refused as refusal:
            return str(refusal)
        except Exception as error:
            return self._drop(error)
        return ""

    def is_switch(self, point: Point) -> bool:
        return self._link.is_switch(point)

    async def close(self) -> None:
        if self._connecting is not None:
            self._connecting.cancel()
        if self._was_read:
            with contextlib.suppress(Exception):
                await asyncio.wait_for(self._link.close(), TIMEOUT_SECONDS)

    def _drop(self, error: Exception) -> str:
        self._link.abort()
        self._link, self._connecting, self._was_read = self._kind(self._bridge), None, False
        return "no answer came in time" if isinstance(error, asyncio.TimeoutError) else str(error)

    def _judge(self, samples: dict[Point, Sample | str]) -> Scan:
        scan = Scan({}, {})
        for point in self._points:
            if fault := self._fault(point, samples):
                scan.faults[point] = fault
            elif isinstance(sample := samples[point], Sample):
                scan.values[point] = point.from_raw(sample.raw)
        return scan

    def _fault(self, point: Point, samples: dict[Point, Sample | str]) -> str:
        sample = samples[point]
        if isinstance(sample, str):
            return sample
        value, stale_after = point.from_raw(sample.raw), point.stale_after
        if stale_after is None and self._bridge.mqtt and point in self._bridge.sensors():
            stale_after = _MQTT_STALE_PERIODS * self._bridge.dt
        if not math.isfinite(value):
            return "it is not finite"
        if stale_after is not None and sample.age > stale_after:
            return f"it is stale: nothing new has come for {stale_after:g} s"
        if point.valid and not min(point.valid) <= value <= max(point.valid):
            return "it is outside its valid range"
        if quality := point.quality:
            flag = samples[quality]
            good = isinstance(flag, Sample) and (quality.valid or quality.from_raw(flag.raw) != 0)
            if not good or self._fault(quality, samples):
                return "its quality is bad"
        return ""
