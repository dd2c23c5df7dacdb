"""One loop as the page shows it: its trends, its plan, its model and its events."""

import collections
import time
from collections.abc import Generator
from typing import Any

import numpy as np

from loopwise import errors, status
from loopwise.changes import Change
from loopwise.client import Client
from loopwise.history import History
from loopwise.model import Model
from loopwise.plan import Plan
from loopwise.status import Flag, Phase
from loopwise.text import printable
from loopwise.values import plain
from loopwise.watch import loops
from loopwise.watch.feed import Feed
from loopwise.watch.trend import Trend

# Each kind of channel: the signal that captions it, and the lines of its panel.
_PANELS = {
    "y": {"reading": "y", "setpoint": "r", "low": "y_low", "high": "y_high"},
    "u": {"action": "u", "applied": "applied"},
    "d": {"disturbance": "d"},
}
_MAX_PANELS = 12  # of each kind
_MAX_RESPONSES = 24
_MAX_EVENTS = 200
_UNWATCHED_SECONDS = 10.0  # then its feed ends
# A model and a plan are read under the session's lock, so they are asked for seldom.
_PLAN_SECONDS = 1.0
_MODEL_SECONDS = 5.0
_NOTED = sum(flag.mask for flag in loops.ALARMS | loops.WARNINGS)


class Loop(Feed):
    def __init__(self, client: Client, session: str, member: int) -> None:
        self._client = client
        self._session = client.attach(session)
        self._member = member
        self._info = self._session.info()
        self._model = self._session.model(member)
        self._plan: Plan | None = None
        self._plan_fetched = self._model_fetched = (-1, -np.inf)  # at which step, and when
        # The trend has a column for each of these: a kind of panel, its channel, and a line in it.
        self._columns = [
            (kind, channel, line)
            for kind, lines in _PANELS.items()
            for channel in range(min(self._session.labels.channels(kind).count, _MAX_PANELS))
            for line in lines
        ]
        self._trend = Trend(len(self._columns))
        self._next_step = max(self._info.next_step - self._trend.capacity, 0)
        self._events: collections.deque[dict[str, Any]] = collections.deque(maxlen=_MAX_EVENTS)
        self._flags = 0
        self._watched = time.monotonic()
        super().__init__()

    def _call(self) -> Generator[Change, None, None]:
        return self._client.watch(self._session.id, start=self._next_step, member=self._member)

    def _is_wanted(self) -> bool:
        return time.monotonic() - self._watched < _UNWATCHED_SECONDS

    def _take(self, change: Change) -> None:
        with self.lock:
            self._info = change.sessions[0] if change.sessions else self._info
            if change.history is not None:
                self._add(change.history)
        now = (self._info.next_step, time.monotonic())

        def is_due(fetched: tuple[int, float], pause: float) -> bool:
            return not change.more and now[0] != fetched[0] and now[1] >= fetched[1] + pause

        if is_due(self._plan_fetched, _PLAN_SECONDS):
            self._plan, self._plan_fetched = self._session.plan(self._member), now
        if is_due(self._model_fetched, _MODEL_SECONDS):
            self._model, self._model_fetched = self._session.model(self._member), now

    def _add(self, history: History) -> None:
        times = history.times.astype(np.int64) / 1e6
        # One absurd value would flatten all the others.
        unused = {"y": history.flagged(Flag.OUTLIER), "r": history.flagged(Flag.BAD_REFERENCE)}
        columns = []
        for kind, channel, line in self._columns:
            signal = _PANELS[kind][line]
            values = getattr(history, signal)[:, channel]
            columns.append(np.where(unused.get(signal, False) | np.isinf(values), np.nan, values))
        self._trend.add(np.column_stack([times, *columns]))
        self._next_step = int(history.steps[-1]) + 1

        flags = history.flags & _NOTED
        reasons = {int(np.searchsorted(history.steps, e.step)): e.reason for e in history.events}
        rows = {*reasons, *np.flatnonzero(np.diff(flags, prepend=self._flags)).tolist()}
        self._flags = int(flags[-1])
        for row in sorted(rows)[-_MAX_EVENTS:]:
            state = loops.state(
                status.phase_of(history.phases[row]), status.flags_of(int(flags[row]))
            )
            when = {"time": times[row], "step": int(history.steps[row])}
            self._events.appendleft(when | state | {"reason": printable(reasons.get(row, ""))})

    def to_json(self, steps: int, between: tuple[float, float] | None) -> dict[str, Any]:
        self._watched = time.monotonic()
        info, dt = self._info, self._session.labels.dt
        with self.lock:
            trends, events = self._trends(steps, between), list(self._events)
        facts = [info.controller, f"step {info.next_step:,}", *([f"every {dt:g} s"] if dt else [])]
        return loops.summary(info) | {
            "error": printable(self.fault),
            "members": info.members,
            "facts": ", ".join(facts),
            "trends": trends,
            "model": self._evidence(self._model),
            "events": events,
        }

    def _trends(self, steps: int, between: tuple[float, float] | None) -> dict[str, Any]:
        outline, labels = self._trend.outline(steps, between), self._session.labels
        panels: dict[tuple[str, int], dict[str, Any]] = {}
        for (kind, channel, line), values in zip(self._columns, outline.T[1:], strict=True):
            caption = printable(labels.captions(kind)[channel])
            lines = panels.setdefault((kind, channel), {"caption": caption, "lines": {}})["lines"]
            if not np.isnan(values).all():
                lines[line] = plain(values)
        ahead: Any = np.empty(0)
        recent = self._trend.last(_MAX_EVENTS)[:, 0]
        if self._plan and len(recent) > 1 and self._info.phase != Phase.SHADOW:
            # The plan goes on at the pace of the steps, which in a simulation is not dt.
            pace = np.median(np.diff(recent))
            ahead = recent[-1] + pace * (self._plan.steps - self._next_step + 1)
            coming = ahead >= recent[-1]
            ahead = ahead[coming]
            for (kind, channel), panel in panels.items():
                if kind != "d" and coming.any():
                    panel["lines"]["plan"] = plain(getattr(self._plan, kind)[coming, channel])
        return {
            "times": plain(outline[:, 0]),
            "planTimes": plain(ahead),
            "panels": [*panels.values()],
        }

    def _evidence(self, model: Model) -> dict[str, Any]:
        labels, auto = model.labels, self._info.controller == "auto"
        evidence: dict[str, Any] = {
            "ready": model.ready,
            "verdict": printable(model.verdict) or "This controller gives no verdict on a model.",
            "risk": "Unless it was given a safe gain or PID, it will probe the plant." * auto,
            "responses": [],
        }
        try:
            response = model.step_response()
        except errors.FailedPrecondition:
            return evidence
        causes = labels.captions("u") + labels.captions("d")
        for output, cause in list(np.ndindex(response.mean.shape[1:]))[:_MAX_RESPONSES]:
            caption = f"{labels.captions('y')[output]} after a unit step of {causes[cause]}"
            lines = {key: plain(each[:, output, cause]) for key, each in response._asdict().items()}
            evidence["responses"].append({"caption": printable(caption), **lines})
        lags = np.arange(len(response.mean), dtype=np.float64) * (labels.dt or 1.0)
        return evidence | {"lags": plain(lags), "lagUnit": "seconds" if labels.dt else "steps"}
