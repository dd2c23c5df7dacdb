"""A session on a Gymnasium `Env`, or a fleet on a `VectorEnv`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import ArrayLike

from loopwise import values
from loopwise.client import Client
from loopwise.errors import InvalidArgument
from loopwise.session import Session
from loopwise.values import Array


@dataclass(frozen=True)
class Episode:
    """`terminated` is False for one that ran out of time, or that the end of the run cut short."""

    member: int
    steps: int
    reward: float
    terminated: bool


class Agent:
    """Opens `session` for an env, with the limits of its action space. The rest is `Client.open`'s.

    observe: Turns one observation into the reading; by default it is flattened. The controllers
        fit linear models, so turn a sine and a cosine into their angle.
    """

    def __init__(
        self,
        client: Client,
        env: Env[Any, Any] | VectorEnv[Any, Any, Any],
        *,
        observe: Callable[[Any], ArrayLike] | None = None,
        **settings: Any,
    ) -> None:
        self._env = env
        if isinstance(env, VectorEnv):
            actions, observations = env.single_action_space, env.single_observation_space
        else:
            actions, observations = env.action_space, env.observation_space
        if not isinstance(actions, spaces.Box) or not np.issubdtype(actions.dtype, np.floating):
            raise InvalidArgument(f"the action space must be a Box of floats, not {actions}")
        self._observe = observe or (lambda each: np.asarray(spaces.flatten(observations, each)))
        self._is_flat = observe is None and isinstance(observations, spaces.Box)
        sizes = np.size(self._observe(observations.sample())), actions.low.size
        settings = {"u_min": actions.low.ravel(), "u_max": actions.high.ravel(), **settings}
        self.session: Session
        if isinstance(env, VectorEnv):
            self.session = client.open_fleet(env.num_envs, *sizes, **settings)
        else:
            self.session = client.open(*sizes, **settings)

    def run(
        self,
        steps: int,
        reference: ArrayLike | Callable[[int], ArrayLike] = 0.0,
        *,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> list[Episode]:
        """Resets the env and steps it `steps` times, resetting it whenever an episode ends.

        Each reset is marked as a new episode, so nothing is learned from the jump.

        reference: What the reading should be; or a function from the step's index to that.
        seed, options: For `env.reset`. The seed is for the first; a vector env that resets itself
            takes no options then.
        """
        steps = values.integer("steps", steps)
        wanted = reference if callable(reference) else lambda _: reference
        if isinstance(self._env, VectorEnv):
            return self._run_vector(self._env, steps, wanted, seed, options)
        return self._run_single(self._env, steps, wanted, seed, options)

    def _run_single(
        self,
        env: Env[Any, Any],
        steps: int,
        reference: Callable[[int], ArrayLike],
        seed: int | None,
        options: dict[str, Any] | None,
    ) -> list[Episode]:
        tally, fresh = _Tally(1), True
        observation, _ = env.reset(seed=seed, options=options)
        for index in range(steps):
            u = self.session.step(self._reading(observation), reference(index), new_episode=fresh)
            observation, reward, terminated, truncated, _ = env.step(self._action(u))
            fresh = bool(terminated or truncated)
            tally.add(True, float(reward), terminated, fresh)
            if fresh:
                # The move that ended the episode is real, and often the most telling.
                self.session.step(self._reading(observation), reference(index))
                observation, _ = env.reset(options=options)
        return tally.finish()

    def _run_vector(
        self,
        env: VectorEnv[Any, Any, Any],
        steps: int,
        reference: Callable[[int], ArrayLike],
        seed: int | None,
        options: dict[str, Any] | None,
    ) -> list[Episode]:
        mode = _autoreset_mode(env)
        tally = _Tally(env.num_envs)
        fresh, resetting = np.ones(env.num_envs, bool), np.zeros(env.num_envs, bool)
        observations, _ = env.reset(seed=seed, options=options)
        for index in range(steps):
            if self._is_flat:
                y = np.reshape(observations, (env.num_envs, -1))
            else:
                each = iterate(env.observation_space, observations)
                y = np.array([self._reading(observation) for observation in each])
            u = self.session.step(y, reference(index), new_episode=fresh)
            observations, rewards, terminated, truncated, _ = env.step(self._action(u))
            ended = np.logical_or(terminated, truncated)
            tally.add(~resetting, rewards, terminated, ended)
            if mode is AutoresetMode.NEXT_STEP:
                # An env that has just ended shows its last state, and spends a step on its reset.
                fresh, resetting = resetting, ended
                continue
            fresh = ended
            if mode is AutoresetMode.DISABLED and ended.any():
                observations, _ = env.reset(options={**(options or {}), "reset_mask": ended})
        return tally.finish()

    def _reading(self, observation: Any) -> Array:
        return values.array("the observation", self._observe(observation)).ravel()

    def _action(self, u: Array) -> Any:
        space = self._env.action_space
        return u.reshape(space.shape or ()).astype(space.dtype)


def _autoreset_mode(env: VectorEnv[Any, Any, Any]) -> AutoresetMode:
    """Vector envs of one class can share their `metadata`, which then has the newest one's mode."""
    declared = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", declared))


class _Tally:
    def __init__(self, members: int) -> None:
        self._steps = np.zeros(members, int)
        self._rewards = np.zeros(members)
        self._episodes: list[Episode] = []

    def add(self, stepped: Any, rewards: Any, terminated: Any, ended: Any) -> None:
        self._steps += stepped
        self._rewards += rewards
        for member in np.flatnonzero(ended):
            self._end(int(member), bool(np.ravel(terminated)[member]))

    def finish(self) -> list[Episode]:
        for member in np.flatnonzero(self._steps):
            self._end(int(member), False)
        return self._episodes

    def _end(self, member: int, terminated: bool) -> None:
        steps, reward = int(self._steps[member]), float(self._rewards[member])
        self._episodes.append(Episode(member, steps, reward, terminated))
        self._steps[member] = self._rewards[member] = 0
