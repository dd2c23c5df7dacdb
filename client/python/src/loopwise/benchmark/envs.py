"""A spec's plant as a Gymnasium environment.

An observation is y, r and d, end to end. The reward is minus the step's cost. A seed gives the
draws that a job's controllers meet with it. An episode is terminated by the plant's `until` or by
the divergence bound, and truncated by `episode_steps` or `steps`.
"""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from loopwise.client import Client, connect
from loopwise.errors import FailedPrecondition, InvalidArgument
from loopwise.jobs import scalars
from loopwise.jobs.simulation import Simulation
from loopwise.jobs.spec import SpecLike, load_spec

Array = NDArray[np.float64]


class _Plants:
    """Some runs of one scenario, with consecutive seeds, that can be started again."""

    def __init__(
        self, spec: SpecLike, count: int, scenario: int, server: str | Client | None
    ) -> None:
        self._spec = load_spec(spec, seeds=count)
        self._spec.divergence_ends_episode = True
        self._scenario = scenario
        self._client = server if isinstance(server, Client) else connect(server)
        self._owns_client = self._client is not server
        try:
            self.runs = Simulation(self._client.rpc, self._spec, scenario=scenario)
        except BaseException:
            self._release()
            raise
        size = self.observe(self.runs.y).shape[1]
        self.observation_space = Box(-np.inf, np.inf, (size,), np.float64)
        self.action_space = Box(self.runs.u_min, self.runs.u_max, dtype=np.float64)

    def start(self, seed: int | None, random: np.random.Generator) -> Array:
        self.runs.close()
        self._spec.first_seed = int(random.integers(2**63)) if seed is None else seed
        self.runs = Simulation(self._client.rpc, self._spec, scenario=self._scenario)
        return self.observe(self.runs.y)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, NDArray[np.bool_], NDArray[np.bool_]]:
        """The observations before any new episode, the rewards, and the two kinds of ending."""
        runs = self.runs
        if runs.done:
            raise FailedPrecondition("the run has ended; call reset()")
        if not np.isfinite(np.asarray(actions)).all():
            raise InvalidArgument("action: it is not finite")
        runs.step(actions)
        if runs.lost.any():
            raise FailedPrecondition("an output or the cost is not finite; call reset()")
        truncated = (runs.truncated | runs.done) & ~runs.terminated
        return self.observe(runs.final_y), -runs.cost, runs.terminated, truncated

    def observe(self, y: Array) -> Array:
        return np.hstack([y, self.runs.r, self.runs.d])

    def close(self) -> None:
        self.runs.close()
        self._release()

    def _release(self) -> None:
        if self._owns_client:
            self._client.close()


class PlantEnv(gymnasium.Env[Array, Array]):
    """One scenario of a spec, whose controllers and seeds are ignored. Each reset starts a run.

    server: An address or a client; by default LOOPWISE_ADDRESS, else a private server.
    """

    def __init__(
        self, spec: SpecLike, *, scenario: int = 0, server: str | Client | None = None
    ) -> None:
        self._plants = _Plants(spec, 1, scenario, server)
        self.observation_space = self._plants.observation_space
        self.action_space = self._plants.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        return self._plants.start(seed, self.np_random)[0], {}

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated = self._plants.step(np.ravel(action))
        return observation[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._plants.close()


class PlantVectorEnv(VectorEnv[Array, Array, NDArray[Any]]):
    """`num_envs` runs that step in one message. With the seed s, they have the seeds s, s + 1, …

    An episode that ends is reset in the same step, and its last observation is in
    `info["final_obs"]`. After the spec's `steps`, all are truncated and go on with new seeds.
    """

    def __init__(
        self,
        spec: SpecLike,
        num_envs: int,
        *,
        scenario: int = 0,
        server: str | Client | None = None,
    ) -> None:
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.num_envs = scalars.whole("num_envs", num_envs, 32)
        self._plants = _Plants(spec, self.num_envs, scenario, server)
        self.single_observation_space = self._plants.observation_space
        self.single_action_space = self._plants.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise InvalidArgument("reset_mask: these environments can only be reset together")
        super().reset(seed=seed)
        return self._plants.start(seed, self.np_random), {}

    def step(
        self, actions: ArrayLike
    ) -> tuple[Array, Array, NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]:
        plants = self._plants
        last, rewards, terminated, truncated = plants.step(actions)
        ended = terminated | truncated
        if not ended.any():
            return last, rewards, terminated, truncated, {}
        final = np.full(self.num_envs, None, dtype=object)
        for row in np.flatnonzero(ended):
            final[row] = last[row]
        info = {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended}
        if plants.runs.done:
            return plants.start(None, self.np_random), rewards, terminated, truncated, info
        return plants.observe(plants.runs.y), rewards, terminated, truncated, info

    def close_extras(self, **options: Any) -> None:
        self._plants.close()
