"""OPC UA, on asyncua. A point is a node id, such as ns=2;s=Kiln.Temperature."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any

from asyncua import Client, ua
from asyncua.crypto import security_policies, uacrypto
from cryptography import x509

from loopwise.bridge.config import Bridge, OpcUaSecurity, Point
from loopwise.bridge.link import (
    TIMEOUT_SECONDS,
    Link,
    Refused,
    Sample,
    discard_unsent,
    whole_number,
)

# A server has few sessions, and keeps that of a lost connection for this long.
_SESSION_TIMEOUT_MS = 30_000
_REALS = (ua.VariantType.Float, ua.VariantType.Double)


class OpcUaLink(Link):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        assert bridge.opcua is not None
        self._options = bridge.opcua
        self._client: Any = None
        self._types: dict[Point, ua.VariantType] = {}  # a server takes only a node's own type
        self._leaving: asyncio.Task[None] | None = None

    def locate(self, point: Point, written: bool) -> set[Any]:
        try:
            return {ua.NodeId.from_string(point.at)}
        except ua.UaError:
            raise ValueError(f"{point.at!r} is no node id, such as ns=2;s=Kiln or i=7") from None

    def is_switch(self, point: Point) -> bool:
        return self._types.get(point) is ua.VariantType.Boolean

    async def connect(self) -> None:
        options = self._options
        self._client = Client(options.url, TIMEOUT_SECONDS, watchdog_intervall=TIMEOUT_SECONDS)
        self._client.session_timeout = _SESSION_TIMEOUT_MS
        if options.username:
            self._client.set_user(options.username)
        if options.password:
            self._client.set_password(options.password.reveal())
        if options.security:
            await self._secure(options.security)
        await self._client.connect()
        for _, point in self.bridge.written():
            with contextlib.suppress(ua.UaStatusCodeError):  # reading it says what is wrong
                node = self._client.get_node(point.at)
                self._types[point] = await node.read_data_type_as_variant_type()

    async def _secure(self, security: OpcUaSecurity) -> None:
        # A server checks that the client calls itself what its certificate says.
        certificate = await uacrypto.load_certificate(security.certificate)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        for uri in names.get_values_for_type(x509.UniformResourceIdentifier)[:1]:
            self._client.application_uri = uri
        await self._client.set_security(
            getattr(security_policies, f"SecurityPolicy{security.policy}"),
            security.certificate,
            security.key,
            security.key_password.reveal() if security.key_password else None,
            server_certificate=security.server_certificate,
        )

    async def read(self, points: Sequence[Point]) -> list[Sample | str]:
        request = ua.ReadParameters(TimestampsToReturn=ua.TimestampsToReturn.Both)
        request.NodesToRead = [
            ua.ReadValueId(
                NodeId=ua.NodeId.from_string(point.at), AttributeId=ua.AttributeIds.Value
            )
            for point in points
        ]
        return [_sample(value) for value in await self._client.uaclient.read(request)]

    async def write(self, values: Mapping[Point, float]) -> None:
        nodes = [self._client.get_node(point.at) for point in values]
        # Many PLCs refuse a write that carries a status or a timestamp.
        data = [ua.DataValue(self._variant(point, raw), None) for point, raw in values.items()]
        results = await self._client.write_values(nodes, data, raise_on_partial_error=False)
        refusals = [
            f"{point.at}: {result.name}"
            for point, result in zip(values, results, strict=True)
            if not result.is_good()
        ]
        if refusals:
            raise Refused("; ".join(refusals))

    def _variant(self, point: Point, raw: float) -> ua.Variant:
        kind = self._types.get(point, ua.VariantType.Variant)
        if kind == ua.VariantType.Variant:  # the node takes any type
            kind = ua.VariantType.Double
        if kind in _REALS:
            return ua.Variant(float(raw), kind)
        number = whole_number(point, raw)
        return ua.Variant(bool(number) if self.is_switch(point) else number, kind)

    async def close(self) -> None:
        await self._client.disconnect()

    def abort(self) -> None:
        if self._client is not None:
            protocol = self._client.uaclient.protocol
            if protocol and protocol.transport:
                discard_unsent(protocol.transport.get_extra_info("socket"))
                protocol.transport.abort()
            self._leaving = asyncio.ensure_future(self.close())  # it ends the library's tasks


def _sample(data: Any) -> Sample | str:
    if data.StatusCode is not None and not data.StatusCode.is_good():
        return f"its status is {data.StatusCode.name}"
    value = data.Value.Value if data.Value else None
    if not isinstance(value, int | float):
        return f"it holds {value!r:.40}, which is no number"
    now = datetime.now(timezone.utc)
    return Sample(float(value), (now - (data.SourceTimestamp or now)).total_seconds())
