"""Control a plant that nobody has a model of.

import loopwise

with loopwise.connect() as client:
    with client.open(outputs=1, inputs=1, u_min=0, u_max=100) as session:
        for _ in range(1000):
            heater.set(session.step(heater.temperature(), 45.0))
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loopwise.errors import (
    AlreadyExists,
    Closed,
    Error,
    FailedPrecondition,
    InvalidArgument,
    LimitExceeded,
    NotFound,
    ServerError,
    Superseded,
    Timeout,
    Unauthenticated,
    Unavailable,
)

if TYPE_CHECKING:
    import loopwise.aio as aio
    from loopwise.benchmark.run import bench
    from loopwise.changes import Change
    from loopwise.client import Client, connect
    from loopwise.controllers import (
        Auto,
        Ellipsoid,
        HInfinity,
        Hold,
        Lqg,
        Lqr,
        OnlineLqr,
        Pid,
        Tracker,
    )
    from loopwise.history import Event, History
    from loopwise.jobs import Job
    from loopwise.labels import Labels
    from loopwise.model import Model
    from loopwise.plan import Plan
    from loopwise.session import Fleet, Session
    from loopwise.status import Flag, Phase, SessionInfo, Step

__version__ = "0.2.0"

# These need NumPy and protobuf, which are slow to import, so they load on first use.
_MODULES = {
    "benchmark.run": ("bench",),
    "changes": ("Change",),
    "client": ("Client", "connect"),
    "controllers": (
        "Auto",
        "Ellipsoid",
        "HInfinity",
        "Hold",
        "Lqg",
        "Lqr",
        "OnlineLqr",
        "Pid",
        "Tracker",
    ),
    "history": ("Event", "History"),
    "jobs": ("Job",),
    "labels": ("Labels",),
    "model": ("Model",),
    "plan": ("Plan",),
    "session": ("Fleet", "Session"),
    "status": ("Flag", "Phase", "SessionInfo", "Step"),
}

__all__ = [
    "AlreadyExists",
    "Auto",
    "Change",
    "Client",
    "Closed",
    "Ellipsoid",
    "Error",
    "Event",
    "FailedPrecondition",
    "Flag",
    "Fleet",
    "HInfinity",
    "History",
    "Hold",
    "InvalidArgument",
    "Job",
    "Labels",
    "LimitExceeded",
    "Lqg",
    "Lqr",
    "Model",
    "NotFound",
    "OnlineLqr",
    "Phase",
    "Pid",
    "Plan",
    "ServerError",
    "Session",
    "SessionInfo",
    "Step",
    "Superseded",
    "Timeout",
    "Tracker",
    "Unauthenticated",
    "Unavailable",
    "aio",
    "bench",
    "connect",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "aio":
            return import_module("loopwise.aio")
        for module, names in _MODULES.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"loopwise.{module}"), name)
                return value
        raise AttributeError(f"module 'loopwise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
