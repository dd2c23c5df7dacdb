"""Runs whose plants the server hosts, and whose controller is the caller."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from loopwise import wire
from loopwise.errors import Closed, FailedPrecondition, InvalidArgument, ServerError
from loopwise.jobs import scalars
from loopwise.jobs.runs import to_frame
from loopwise.jobs.spec import SpecLike, load_spec
from loopwise.rpc import Rpc, check_size
from loopwise.transport import Call
from loopwise.v1 import jobs_pb2 as pb

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Self

_METHOD = "JobService/Simulate"
# Opening draws every signal, and results wait for the comparators.
_LONG_TIMEOUT = 600.0
_READINGS = {field.number: field.name for field in pb.Readings.DESCRIPTOR.fields}


class Simulation:
    """One scenario of a spec, with a run per seed. Arrays have a row per run.

    y, r, d: The readings, references and measured disturbances before the coming step.
    y_low, y_high, price: Its band and prices. Each has no column if the plant has none.
    u, cost: The last step's actions, after clipping, and its costs.
    terminated, truncated: Whether the plant's condition, or `episode_steps`, has just ended the
        run's episode. `y` is then the first reading of the next one, and `final_y` its own last.
    lost: Whether the run has diverged or failed. Its rows then mean nothing.
    x, w, noise: While `reveal` is set: the states, their disturbances, and the sensor noise.
    """

    def __init__(
        self,
        rpc: Rpc,
        spec: SpecLike,
        *,
        seeds: int | None = None,
        scenario: int = 0,
        share: range | None = None,
        reveal: bool = False,
    ) -> None:
        self._call: Call | None = None
        self._rpc = rpc
        self.reveal = reveal
        opening = pb.OpenSimulation(
            spec=load_spec(spec, seeds=seeds), scenario=scalars.whole("scenario", scenario, 32)
        )
        if share is not None:
            opening.start, opening.stop = share.start, share.stop
        request = pb.SimulateRequest(open=opening, reveal=reveal).SerializeToString()
        data = self._exchange(request, _LONG_TIMEOUT, opening=True)
        reply = pb.SimulateResponse.FromString(data)
        self.setup = reply.setup
        self.seeds: list[int] = list(reply.setup.seeds)
        self.outputs: int = reply.setup.config.outputs
        self.inputs: int = reply.setup.config.inputs
        limits = reply.setup.config.limits
        self.u_min = np.array(limits.u_min or [-np.inf] * self.inputs)
        self.u_max = np.array(limits.u_max or [np.inf] * self.inputs)
        self._results = pb.ResultsResponse()
        self._take(data)

    @property
    def done(self) -> bool:
        """Whether no run has a step left."""
        return self.steps_taken == self.setup.steps or bool(self.lost.all())

    @property
    def new_episode(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated

    def step(self, u: ArrayLike, failures: Mapping[int, str] | None = None) -> None:
        """Applies a row of actions to each run. A row that is not finite fails its run.

        failures: By row, why the controller has given up. Those runs fail.
        """
        if self.done:
            raise FailedPrecondition("every run has ended; ask for the results")
        shape = (len(self.seeds), self.inputs)
        actions = np.asarray(u)
        flat = (actions.size,) == actions.shape and 1 in shape and actions.size == max(shape)
        if actions.dtype.kind not in "biuf" or not (actions.shape == shape or flat):
            raise InvalidArgument(
                f"u: expected numbers of shape {shape}, got {actions.dtype} {actions.shape}"
            )
        request = pb.SimulateRequest(reveal=self.reveal)
        for row, cause in (failures or {}).items():
            request.actions.failures[row] = scalars.text("failures", cause)
        packed = wire.delimited(pb.Actions.U_FIELD_NUMBER, np.asarray(actions, "<f8").tobytes())
        request.actions.MergeFromString(packed)
        self._take(self._exchange(request.SerializeToString(), self._rpc.call_timeout))

    def results(self) -> pd.DataFrame:
        """Once it is done: a row per run, with the columns of runs.csv."""
        for chunk in self.chunks():
            self._results.MergeFrom(chunk)
        return to_frame(self.setup.layout, self._results).assign(controller="outside")

    def chunks(self) -> Iterator[pb.ResultsResponse]:
        """Once it is done: the results that have not been fetched yet, with their curves."""
        if not self.done:
            raise FailedPrecondition(
                f"the runs have taken only {self.steps_taken} of their {self.setup.steps} steps"
            )
        request = pb.SimulateRequest(results=True).SerializeToString()
        while self._call is not None or not self._results.runs:
            chunk = pb.SimulateResponse.FromString(self._exchange(request, _LONG_TIMEOUT)).results
            if not chunk.runs:
                return self.close()
            yield chunk

    def close(self) -> None:
        """Ends the runs, and frees their memory on the server."""
        if self._call is not None:
            call, self._call = self._call, None
            self._rpc.finish(call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def _exchange(self, request: bytes, timeout: float, *, opening: bool = False) -> bytes:
        """Only opening can be tried again: the runs end with their call."""
        rpc, payload = self._rpc, check_size(request)
        give_up = time.monotonic() + rpc.timeout if opening else 0.0
        while True:
            began = time.monotonic()
            try:
                rpc.check()
                if opening:
                    self._call = rpc.start(_METHOD)
                if self._call is None:
                    raise Closed("the simulation is closed")
                if (data := self._call.exchange(payload, timeout)) is None:
                    raise ServerError("the server ended the simulation")
                rpc.note_answer(self._call)
                return data
            except rpc.Failure as failure:
                self.close()
                rpc.recover(failure, give_up, _METHOD, timeout, began)
            except BaseException:
                self.close()
                raise

    def _take(self, response: bytes) -> None:
        """Takes in a serialized SimulateResponse."""
        message: Any = dict(wire.fields(response))[pb.SimulateResponse.READINGS_FIELD_NUMBER]
        readings: dict[Any, Any] = {_READINGS.get(n): v for n, v in wire.fields(bytes(message))}

        def rows(name: str) -> NDArray[np.float64]:
            return np.frombuffer(readings.get(name, b""), "<f8").reshape(len(self.seeds), -1).copy()

        self.steps_taken: int = readings.get("step", 0)
        self.y, self.r, self.d = rows("y"), rows("r"), rows("d")
        self.y_low, self.y_high, self.price = rows("y_low"), rows("y_high"), rows("price")
        self.u, self.cost = rows("u"), rows("cost")[:, 0]
        self.x, self.w, self.noise = rows("x"), rows("w"), rows("noise")
        endings = np.frombuffer(readings["endings"], np.uint8)
        self.terminated: NDArray[np.bool_] = endings == pb.STEP_ENDING_TERMINATED
        self.truncated: NDArray[np.bool_] = endings == pb.STEP_ENDING_TRUNCATED
        self.lost: NDArray[np.bool_] = endings == pb.STEP_ENDING_LOST
        self.final_y = self.y.copy()
        if "final_y" in readings:
            final = np.frombuffer(readings["final_y"], "<f8")
            self.final_y[self.new_episode] = final.reshape(-1, self.outputs)
