"""MQTT, on Eclipse Paho. A point is a topic, and perhaps a field of its JSON payload.

Actions are sent with QoS 0 and are not retained, so that no broker keeps one to deliver later.
"""

import asyncio
import contextlib
import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from loopwise.bridge.config import Bridge, Point
from loopwise.bridge.link import TIMEOUT_SECONDS, Link, Sample, discard_unsent
from loopwise.text import SWITCH_WORDS

# Leaving a topic that was never joined changes nothing, and the broker must acknowledge it.
_PING_TOPIC = "loopwise/ping"
_MAX_PAYLOAD_BYTES = 1 << 20


class MqttLink(Link):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        assert bridge.mqtt is not None
        self._options = bridge.mqtt
        self._client: Client | None = None
        self._latest: dict[str, tuple[bytes, float]] = {}  # by topic: the payload, and when it came
        self._answers: asyncio.Queue[Exception | None] = asyncio.Queue()

    def locate(self, point: Point, written: bool) -> set[Any]:
        if set(point.at) & set("+#\0"):
            raise ValueError("a topic must have no wildcard")
        fields = {other.field for _, other in self.bridge.points() if other.at == point.at}
        return {(point.at, field) for field in (fields if point.field is None else [point.field])}

    async def connect(self) -> None:
        options = self._options
        self._client = client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.connect_timeout = TIMEOUT_SECONDS
        if options.username:
            password = options.password.reveal() if options.password else None
            client.username_pw_set(options.username, password)
        if options.tls:
            client.tls_set_context(options.tls.context())
        self._listen(client)
        port = options.port or (8883 if options.tls else 1883)
        await asyncio.to_thread(client.connect, options.host, port)
        client.loop_start()
        await self._answer()
        client.subscribe([(topic, 0) for topic in {point.at for _, point in self.bridge.points()}])
        await self._answer()

    def _listen(self, client: Client) -> None:
        """The library calls these on its own thread."""
        loop = asyncio.get_running_loop()

        def answer(error: Exception | None) -> None:
            with contextlib.suppress(RuntimeError):  # the bridge has ended
                loop.call_soon_threadsafe(self._answers.put_nowait, error)

        def judge(what: str, codes: Sequence[Any]) -> None:
            failed = [code for code in codes if code.is_failure]
            answer(ConnectionError(f"the broker refuses {what}: {failed[0]}") if failed else None)

        def keep(_client: Client, _data: Any, message: MQTTMessage) -> None:
            # A retained message may be of any age.
            came = -math.inf if message.retain else time.monotonic()
            self._latest[message.topic] = bytes(message.payload), came

        client.on_connect = lambda _c, _d, _f, code, _p: judge("the connection", [code])
        client.on_subscribe = lambda _c, _d, _m, codes, _p: judge("a subscription", codes)
        client.on_unsubscribe = lambda *_: answer(None)
        client.on_disconnect = lambda *_: answer(ConnectionError("the broker hung up"))
        client.on_message = keep

    async def _answer(self) -> None:
        if error := await self._answers.get():
            raise error

    async def _ping(self) -> None:
        assert self._client is not None
        self._client.unsubscribe(_PING_TOPIC)
        await self._answer()

    async def read(self, points: Sequence[Point]) -> list[Sample | str]:
        await self._ping()
        return [self._sample(point) for point in points]

    def _sample(self, point: Point) -> Sample | str:
        if point.at not in self._latest:
            return "no message has come"
        payload, came = self._latest[point.at]
        if len(payload) > _MAX_PAYLOAD_BYTES:
            return f"its payload is larger than {_MAX_PAYLOAD_BYTES >> 20} MiB"
        try:
            value = payload.decode("utf-8-sig")
            if point.field:
                value = _field(json.loads(value), point.field)
            word = str(value).strip().strip('"').lower()
            return Sample(float(SWITCH_WORDS.get(word, word)), time.monotonic() - came)
        except (ValueError, LookupError, TypeError, RecursionError):
            return f"its payload has no number{f' in {point.field}' if point.field else ''}"

    async def write(self, values: Mapping[Point, float]) -> None:
        assert self._client is not None
        payloads: dict[str, Any] = {}
        for point, raw in values.items():
            *parents, last = [point.at, *point.field.split(".")] if point.field else [point.at]
            holder = payloads
            for key in parents:
                holder = holder.setdefault(key, {})
            holder[last] = int(raw) if raw == int(raw) else raw
        for topic, payload in payloads.items():
            self._client.publish(topic, json.dumps(payload))
        await self._ping()

    async def close(self) -> None:
        assert self._client is not None
        self._client.disconnect()
        await asyncio.to_thread(self._client.loop_stop)

    def abort(self) -> None:
        if self._client is not None:
            discard_unsent(self._client.socket())
            self._client.disconnect()
            threading.Thread(target=self._client.loop_stop, daemon=True).start()


def _field(document: Any, path: str) -> Any:
    """`a.b.0` is document["a"]["b"][0]."""
    for key in path.split("."):
        document = document[int(key)] if isinstance(document, list) else document[key]
    return document
