"""Modbus TCP, on pymodbus. A point is TABLE:ADDRESS, with the address counted from 0."""

import re
import struct
import time
from collections.abc import Mapping, Sequence
from typing import Any

from pymodbus import FramerType
from pymodbus.client import AsyncModbusTcpClient, AsyncModbusTlsClient

from loopwise.bridge.config import Bridge, Input, Point
from loopwise.bridge.link import (
    TIMEOUT_SECONDS,
    Link,
    Refused,
    Sample,
    discard_unsent,
    whole_number,
)

_ADDRESS = re.compile(r"(holding|input|coil|discrete): ?([0-9]{1,5})")
_LAST_ADDRESS = 65535
_MOST_IN_A_READ = 125  # the protocol's limit for registers
_BITS = ("coil", "discrete")
_EXCEPTIONS = {1: "illegal function", 2: "illegal address", 3: "illegal value", 4: "device failure"}


class ModbusLink(Link):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        assert bridge.modbus is not None
        self._options = bridge.modbus
        self._client: Any = None
        # A register has no timestamp, so its age is the time since it last changed.
        self._changes: dict[Point, tuple[float, float]] = {}

    def locate(self, point: Point, written: bool) -> set[Any]:
        table, address = _address(point)
        if written and table not in ("holding", "coil"):
            raise ValueError(f"the {table} table cannot be written; use holding or coil")
        if table in _BITS and point.type:
            raise ValueError(f"a {table} is one bit, and has no type")
        if _end(point) - 1 > _LAST_ADDRESS:
            raise ValueError(f"the last address is {_LAST_ADDRESS}")
        for limit in (point.min, point.max) if isinstance(point, Input) else ():
            try:
                self._encode(point, point.to_raw(limit))
            except (struct.error, OverflowError):
                kind = "one bit" if table in _BITS else f"its type, {_type(point).name.lower()}"
                raise ValueError(
                    f"the limit {limit:g} is the raw value {point.to_raw(limit):g}, which does not "
                    f"fit {kind}; set type or scale"
                ) from None
        return {(table, address + i) for i in range(_size(point))}

    def is_switch(self, point: Point) -> bool:
        return _address(point)[0] in _BITS

    async def connect(self) -> None:
        host, port, tls = self._options.host, self._options.port, self._options.tls
        # The library must neither resend nor reconnect: it would deliver an old action.
        common: dict[str, Any] = {"timeout": TIMEOUT_SECONDS, "retries": 0, "reconnect_delay": 0}
        if tls:
            self._client = AsyncModbusTlsClient(
                host, port=port or 802, sslctx=tls.context(), framer=FramerType.SOCKET, **common
            )
        else:
            self._client = AsyncModbusTcpClient(host, port=port or 502, **common)
        if not await self._client.connect():
            handshake = ", or its certificate is not trusted" if tls else ""
            raise ConnectionError(f"{host} takes no connection{handshake}")

    async def read(self, points: Sequence[Point]) -> list[Sample | str]:
        samples: dict[Point, Sample | str] = {}
        for block in _blocks(points):
            samples |= await self._read(block)
        return [samples[point] for point in points]

    async def _read(self, block: list[Point]) -> dict[Point, Sample | str]:
        """If the device refuses the block, each point is asked for alone, to find the culprit."""
        table, start = _address(block[0])
        request = {
            "holding": self._client.read_holding_registers,
            "input": self._client.read_input_registers,
            "coil": self._client.read_coils,
            "discrete": self._client.read_discrete_inputs,
        }[table]
        count = max(map(_end, block)) - start
        answer = await request(start, count=count, device_id=self._options.unit)
        if not answer.isError():
            words = answer.bits if table in _BITS else answer.registers
            return {
                p: self._sample(p, words[_address(p)[1] - start : _end(p) - start]) for p in block
            }
        if len(block) == 1:
            return {block[0]: _exception(answer)}
        return {point: (await self._read([point]))[point] for point in block}

    def _sample(self, point: Point, words: list[int]) -> Sample:
        if self.is_switch(point):
            raw = float(words[0])
        else:
            order = point.word_order or self._options.word_order
            raw = float(self._client.convert_from_registers(words, _type(point), order))
        if point not in self._changes or self._changes[point][0] != raw:
            self._changes[point] = raw, time.monotonic()
        return Sample(raw, time.monotonic() - self._changes[point][1])

    async def write(self, values: Mapping[Point, float]) -> None:
        refusals = []
        for point, raw in values.items():
            (table, address), words = _address(point), self._encode(point, raw)
            unit = self._options.unit
            if table == "coil":
                answer = await self._client.write_coil(address, bool(words[0]), device_id=unit)
            elif len(words) == 1:
                answer = await self._client.write_register(address, words[0], device_id=unit)
            else:
                answer = await self._client.write_registers(address, words, device_id=unit)
            if answer.isError():
                refusals.append(f"{point.at}: {_exception(answer)}")
        if refusals:
            raise Refused("; ".join(refusals))

    def _encode(self, point: Point, raw: float) -> list[int]:
        if self.is_switch(point):
            if round(raw) not in (0, 1):
                raise OverflowError
            return [round(raw)]
        value = raw if point.type == "float32" else whole_number(point, raw)
        order = point.word_order or self._options.word_order
        return AsyncModbusTcpClient.convert_to_registers(value, _type(point), order)

    async def close(self) -> None:
        self._client.close()

    def abort(self) -> None:
        if self._client is not None:
            if transport := self._client.ctx.transport:
                discard_unsent(transport.get_extra_info("socket"))
            self._client.close()


def _address(point: Point) -> tuple[str, int]:
    if not (found := _ADDRESS.fullmatch(point.at)):
        raise ValueError(
            f"{point.at!r} is no address; write holding:N, input:N, coil:N or discrete:N, with N "
            "counted from 0, so that 40001 is holding:0"
        )
    return found[1], int(found[2])


def _end(point: Point) -> int:
    return _address(point)[1] + _size(point)


def _blocks(points: Sequence[Point]) -> list[list[Point]]:
    """Groups neighbours, which one request can read. An address between points is never read."""
    blocks: list[list[Point]] = []
    table, start, end = "", 0, 0
    for point in sorted(points, key=_address):
        own_table, address = _address(point)
        if own_table != table or address > end or _end(point) - start > _MOST_IN_A_READ:
            blocks.append([])
            table, start, end = own_table, address, address
        blocks[-1].append(point)
        end = max(end, _end(point))
    return blocks


def _type(point: Point) -> Any:
    """Signed by default: a reading just under zero must not become 65535."""
    return AsyncModbusTcpClient.DATATYPE[(point.type or "int16").upper()]


def _size(point: Point) -> int:
    return int(_type(point).value[1])


def _exception(answer: Any) -> str:
    code = answer.exception_code
    return f"the device answers with exception {code} ({_EXCEPTIONS.get(code, 'see its manual')})"
