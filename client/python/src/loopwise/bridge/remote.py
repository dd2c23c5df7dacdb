"""The bridge's named session. Every method blocks, and one thread at a time calls them."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from loopwise import controllers, errors
from loopwise.bridge.config import Bridge
from loopwise.bridge.plant import Scan
from loopwise.client import Client
from loopwise.session import Session
from loopwise.status import Phase, Step

# The server's default, for the inputs without a `probe` beside one that has it.
_PROBE_SHARE = 0.05

_log = logging.getLogger("loopwise.bridge")


class Remote:
    def __init__(self, client: Client, bridge: Bridge) -> None:
        self._client = client
        self._bridge = bridge
        self._session: Session | None = None
        self._automatic: bool | None = None  # the plant's switch, as the session was last told
        self._next_period: int | None = None
        self._has_past = True  # whether the session has taken steps, which a gap could follow
        self.shadow = bridge.shadow or bridge.enable is not None

    def is_changing_mode(self, automatic: bool | None) -> bool:
        """That waits for the server's disk, so it may take several short periods."""
        return automatic is not None and automatic != self._automatic

    @property
    def handed_back(self) -> bool:
        """Whether someone put the session in shadow while the plant's switch was on automatic."""
        return self.shadow and bool(self._automatic)

    def step(
        self, period: int, scan: Scan, automatic: bool | None, deadline: float
    ) -> tuple[list[float], Step]:
        """The action for this period. `automatic` is the plant's switch, if it has a known one."""
        bridge = self._bridge
        applied = [scan[each.readback or each] for each in bridge.inputs.values()]
        try:
            if self._session is None:
                self._session, self._automatic = self._resume_or_open(applied), None
            session = self._session
            self._follow(session, automatic)
            if time.monotonic() >= deadline:
                raise errors.Timeout("the period ended before its step could be sent")
            if period != self._next_period and self._has_past:
                session.skip()
            self._has_past = True
            self._next_period = period + 1
            action = session.step(
                [scan[each] for each in bridge.outputs.values()],
                **_goals(bridge, scan),
                applied=applied if self._tells(applied, scan) else None,
                timeout=max(deadline - time.monotonic(), 1e-3),
            )
        except (errors.NotFound, errors.FailedPrecondition):  # it was deleted, or replaced
            self._session = None
            raise
        step = session.last
        assert step is not None
        # Another client may have changed the mode. These two phases hide it.
        if step.phase not in (Phase.HOLDING, Phase.FALLBACK):
            self.shadow = step.phase == Phase.SHADOW
        return action.tolist(), step

    def _tells(self, applied: Sequence[float], scan: Scan) -> bool:
        """Without a value to read back, an action counts as applied while the link is up."""
        measured = any(each.readback for each in self._bridge.inputs.values())
        return measured or bool(scan.link_fault) or all(map(math.isfinite, applied))

    def _follow(self, session: Session, automatic: bool | None) -> None:
        """Manual always means shadow. Only a change to automatic takes over."""
        if automatic is False and (self._automatic is not False or not self.shadow):
            session.update(shadow=True)
            self.shadow = True
        elif automatic and not self._automatic:
            session.take_over()
            self.shadow = False
        if automatic is not None:
            self._automatic = automatic

    def _resume_or_open(self, applied: Sequence[float]) -> Session:
        bridge = self._bridge
        try:
            session = self._client.attach(bridge.name)
        except errors.NotFound:
            return self._open(applied)
        info = session.info()
        labels = info.labels
        has = [labels.outputs.names, labels.inputs.names, labels.disturbances.names]
        wanted = [tuple(each) for each in (bridge.outputs, bridge.inputs, bridge.disturbances)]
        if (has, labels.dt, info.controller, info.members) != (
            wanted,
            bridge.dt,
            bridge.controller,
            0,
        ):
            raise errors.AlreadyExists(
                f"the session {bridge.name!r} has other channels, dt or controller than the "
                "file; change `name`, or delete the session with `loopwise sessions delete`"
            )
        session.update(**_changeable(bridge))
        self.shadow = info.phase == Phase.SHADOW or (self.shadow and not info.next_step)
        _log.info("resumed the session %s at step %d", bridge.name, info.next_step)
        return session

    def _open(self, applied: Sequence[float]) -> Session:
        bridge = self._bridge
        inputs = list(bridge.inputs.values())
        channels: dict[str, Any] = bridge.outputs | bridge.inputs | bridge.disturbances
        probes = [each.probe or _PROBE_SHARE * (each.max - each.min) for each in inputs]
        session = self._client.open(
            list(bridge.outputs),
            list(bridge.inputs),
            disturbances=list(bridge.disturbances),
            units={name: each.unit for name, each in channels.items() if each.unit},
            dt=bridge.dt,
            patience=bridge.patience,
            allowed=_given(bridge.inputs, "allowed"),
            dwell=_given(bridge.inputs, "dwell"),
            du_min=_given(bridge.inputs, "min_move"),
            name=bridge.name,
            controller=_controller(bridge),
            # Starting from where the actuator is makes no bump.
            u0=[
                each.clip(value) if math.isfinite(value) and not each.allowed else each.safe
                for each, value in zip(inputs, applied, strict=True)
            ],
            probe=probes if any(each.probe for each in inputs) else None,
            delay=bridge.delay,
            seed=bridge.seed,
            **_changeable(bridge),
        )
        self.shadow = bridge.shadow or bridge.enable is not None
        if self.shadow:
            session.update(shadow=True)
        self._has_past = False
        _log.info("opened the session %s", bridge.name)
        return session


def _controller(bridge: Bridge) -> controllers.Controller:
    pid = controllers.Pid(**dict(bridge.pid)) if bridge.pid else None
    if bridge.controller == "pid" and pid is not None:
        return pid
    return controllers.Auto(pid=pid, log=bridge.log, log_timezone=bridge.log_timezone)


def _given(channels: Mapping[str, Any], key: str) -> dict[str, Any] | None:
    """A key's values by channel, where the file gives it."""
    values = {name: getattr(each, key) for name, each in channels.items()}
    return {name: value for name, value in values.items() if value is not None} or None


def _goals(bridge: Bridge, scan: Scan) -> dict[str, Any]:
    """The setpoints, bands, prices and disturbances of a step."""
    goals: dict[str, Any] = {"d": [scan[each] for each in bridge.disturbances.values()] or None}
    for argument, channels, key in (
        ("r", bridge.outputs, "setpoint"),
        ("y_low", bridge.outputs, "low"),
        ("y_high", bridge.outputs, "high"),
        ("price", bridge.inputs, "price"),
    ):
        if targets := _given(channels, key):
            goals[argument] = {name: scan[target] for name, target in targets.items()}
    return goals


def _changeable(bridge: Bridge) -> dict[str, Any]:
    """The settings that a session takes from the file each time that the bridge starts."""

    def column(entries: Any, key: str, default: float) -> list[float]:
        return [default if (value := getattr(each, key)) is None else value for each in entries]

    outputs, inputs = bridge.outputs.values(), bridge.inputs.values()
    settings = {
        "u_min": [each.min for each in inputs],
        "u_max": [each.max for each in inputs],
        "fallback": [each.safe for each in inputs],
        "du_max": column(inputs, "max_move", math.inf),
        "y_min": column(outputs, "min", -math.inf),
        "y_max": column(outputs, "max", math.inf),
    }
    weights = [*(each.weight for each in outputs), *(each.move_weight for each in inputs)]
    if any(weight is not None for weight in weights):
        settings |= {"Q": column(outputs, "weight", 1), "S": column(inputs, "move_weight", 0)}
    return settings
