"""Evaluating each member, and the figures and replays that come of it."""

import statistics
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from factoriax import FactoriaxEnv
from factoriax.agents.agent import Agent, Weights
from factoriax.agents.evaluation import (
    Evaluation,
    Player,
    evaluate,
    network_player,
    random_player,
    state_player,
)
from factoriax.agents.learner import params_for
from factoriax.agents.settings import Tuning
from factoriax.agents.streams import VALIDATION, stream
from factoriax.analysis import Recording
from factoriax.env.base import Environment
from factoriax.runs.background import in_background, result_of
from factoriax.runs.building import teacher_for
from factoriax.runs.members import Member, alone, swept_terms
from factoriax.runs.memory import needed_by, require_memory
from factoriax.runs.rewards import reward_on
from factoriax.runs.schedule import validation_episodes
from factoriax.runs.schema import Config

Figures = dict[str, Any]
_WARM_START_SECONDS = 2


def member_of(tree: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Evaluator:
    """Compiled evaluation, on one device. `agent` is None for scripted and random play."""

    def __init__(
        self, config: Config, env: Environment[Any, Any], params: Any, agent: Agent | None
    ) -> None:
        self.config, self.env, self.params, self.agent = config, env, params, agent
        self._script = teacher_for(config, env) if config.agent.kind == "scripted" else None
        self._evaluate = jax.jit(self._play, static_argnums=4)
        self._validation_episodes = validation_episodes(config, params)
        self._compiling: Future[int] | None = None
        self._compiling_replay: Future[None] | None = None

    def compile_ahead(
        self, weights: Weights, tuning: Tuning, under_way: threading.Event
    ) -> Future[int]:
        """All that a run will need, in the background. Gives the bytes that evaluation takes.

        `weights` may be shapes. With a warm cache the first update is moments away, so this
        holds back until the run is `under_way`.
        """

        def evaluation() -> int:
            under_way.wait(_WARM_START_SECONDS)
            needed = self._compile(weights, tuning)
            self._lower(weights, tuning, self._validation_episodes).compile()
            return needed

        def replay() -> None:
            compiling.result()
            shapes = self._lower(weights, tuning, self.config.eval.episodes).out_info.first_start
            start = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), shapes)
            _record(self.env, self.params, start, [])

        self._compiling = compiling = in_background(evaluation)
        if self.config.replay.enabled and isinstance(self.env, FactoriaxEnv):
            self._compiling_replay = in_background(replay)
        return compiling

    def _lower(self, weights: Weights, tuning: Tuning, episodes: int) -> Any:
        return self._evaluate.lower(weights, tuning, 0, 0, episodes)

    def _compile(self, weights: Weights, tuning: Tuning) -> int:
        needed = needed_by(self._lower(weights, tuning, self.config.eval.episodes).compile())
        require_memory("Evaluation", needed, jax.local_devices()[:1])
        return needed

    def _play(
        self, weights: Weights, tuning: Tuning, seed: Array, purpose: Array, episodes: int
    ) -> Evaluation:
        config = self.config
        carry: Any = ()
        params = params_for(self.params, config.agent, tuning)
        player: Player
        if self.agent is not None:
            player = network_player(self.agent, self.env, params, weights, config.eval.greedy)
            carry = self.agent.network.initial_carry(episodes)
        elif self._script is not None:
            player = state_player(self._script, params)
        else:
            player = random_player(self.env, params, config.agent.action_mask)
        key = stream(seed, purpose)
        return evaluate(self.env, params, tuning, player, carry, key, episodes)

    def __call__(self, weights: Weights, tuning: Tuning, seed: int, purpose: int) -> Evaluation:
        """Of one member, on the layouts that this seed's stream for this purpose draws."""
        self._compiling = self._compiling or in_background(self._compile, weights, tuning)
        result_of(self._compiling)
        episodes = self._validation_episodes if purpose == VALIDATION else self.config.eval.episodes

        def play() -> Evaluation:
            on_device = self._evaluate(weights, tuning, seed, purpose, episodes)
            evaluation: Evaluation = jax.device_get(on_device)
            return evaluation

        return result_of(in_background(play))

    def figures(self, evaluation: Evaluation) -> Figures:
        means = evaluation.episodes.means(self.env.achievement_ids)
        return {
            "episodes": int(evaluation.episodes.count),
            "return": means["return"],
            "score": means["score"],
            "success_rate": means["success"],
            "length": means["length"],
            "achievements": {k: means[f"achievements/{k}"] for k in self.env.achievement_ids},
        }

    def save_replay(
        self, evaluation: Evaluation, member: Member, video: Path, recording: Path | None = None
    ) -> None:
        """Of the first episode, not a chosen one, with the rewards that this member was paid."""
        from factoriax.render import save_video

        actions = evaluation.first_actions[: evaluation.first_length]
        if self._compiling_replay is not None:
            result_of(self._compiling_replay)
        env, own = self.env, alone(self.config, member)
        assert isinstance(env, FactoriaxEnv)
        params = self.params.replace(discount=np.float32(own.agent.gamma))
        if swept_terms(self.config):
            reward = reward_on(env.level, own.reward)
            env = FactoriaxEnv(env.level, None, reward, env.obs_fn, env.obs_radius)
        episode = result_of(in_background(_record, env, params, evaluation.first_start, actions))
        if recording is not None:
            episode.save(recording)
        save_video(episode, video)


def _record(env: Environment[Any, Any], params: Any, start: Any, actions: Any) -> Recording:
    assert isinstance(env, FactoriaxEnv)
    return Recording.from_actions(env, env.for_own_states(params), start, actions)


def combined(
    env_steps: int, seeds: Sequence[int], each: Sequence[Figures], list_each: bool
) -> Figures:
    """The mean of the members' figures, with each one's under `per_seed` if asked for."""
    if not list_each:
        return {"env_steps": env_steps, **each[0]}
    mean = jax.tree.map(lambda *values: statistics.fmean(values), *each)
    ordered = {"env_steps": env_steps} | {key: mean[key] for key in each[0]}
    return ordered | {
        "episodes": each[0]["episodes"],
        "achievements": {name: mean["achievements"][name] for name in each[0]["achievements"]},
        "per_seed": [{"seed": seed, **one} for seed, one in zip(seeds, each, strict=True)],
    }
