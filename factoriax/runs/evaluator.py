"""Evaluating each member, and the figures and replays that come of it."""

import statistics
from collections.abc import Sequence
from concurrent.futures import Executor, Future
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
from factoriax.agents.streams import stream
from factoriax.analysis import Recording
from factoriax.env.base import Environment
from factoriax.runs.building import teacher_for
from factoriax.runs.schema import Config

Figures = dict[str, Any]


def member_of(tree: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Evaluator:
    """One compiled evaluation, on one device. `agent` is None for scripted and random play."""

    def __init__(
        self, config: Config, env: Environment[Any, Any], params: Any, agent: Agent | None
    ) -> None:
        self.config, self.env, self.params, self.agent = config, env, params, agent
        self._script = teacher_for(config, env) if config.agent.kind == "scripted" else None
        self._evaluate = jax.jit(self._play)
        self._compiling: Future[object] | None = None

    def compile_on(self, spare: Executor, weights: Weights, tuning: Tuning) -> None:
        """Compiles the evaluation and the replay on a spare thread. `weights` may be shapes."""

        def compile_both() -> None:
            lowered = self._evaluate.lower(weights, tuning, 0, 0)
            lowered.compile()
            if self.config.replay.enabled and isinstance(self.env, FactoriaxEnv):
                start = jax.tree.map(
                    lambda a: np.zeros(a.shape, a.dtype), lowered.out_info.first_start
                )
                self._record(start, [])

        self._compiling = spare.submit(compile_both)

    def _play(self, weights: Weights, tuning: Tuning, seed: Array, purpose: Array) -> Evaluation:
        config = self.config
        carry: Any = ()
        params = params_for(self.params, config.agent, tuning)
        player: Player
        if self.agent is not None:
            player = network_player(self.agent, self.env, params, weights, config.eval.greedy)
            carry = self.agent.network.initial_carry(config.eval.episodes)
        elif self._script is not None:
            player = state_player(self._script, params)
        else:
            player = random_player(self.env, params, config.agent.action_mask)
        key = stream(seed, purpose)
        return evaluate(self.env, params, tuning, player, carry, key, config.eval.episodes)

    def __call__(self, weights: Weights, tuning: Tuning, seed: int, purpose: int) -> Evaluation:
        """Of one member, on the layouts that this seed's stream for this purpose draws."""
        if self._compiling is not None:
            self._compiling.result()
        evaluation: Evaluation = jax.device_get(self._evaluate(weights, tuning, seed, purpose))
        return evaluation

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
        self, evaluation: Evaluation, video: Path, recording: Path | None = None
    ) -> None:
        """Of the first episode, not a chosen one."""
        from factoriax.render import save_video

        actions = evaluation.first_actions[: evaluation.first_length]
        episode = self._record(evaluation.first_start, actions)
        if recording is not None:
            episode.save(recording)
        save_video(episode, video)

    def _record(self, start: Any, actions: Any) -> Recording:
        assert isinstance(self.env, FactoriaxEnv)
        return Recording.from_actions(
            self.env, self.env.for_own_states(self.params), start, actions
        )


def combined(seeds: Sequence[int], each: Sequence[Figures], list_each: bool) -> Figures:
    """The mean of the members' figures, with each one's under `per_seed` if asked for."""
    if not list_each:
        return each[0]
    mean = jax.tree.map(lambda *values: statistics.fmean(values), *each)
    ordered = {key: mean[key] for key in each[0]}
    return ordered | {
        "episodes": each[0]["episodes"],
        "achievements": {name: mean["achievements"][name] for name in each[0]["achievements"]},
        "per_seed": [{"seed": seed, **one} for seed, one in zip(seeds, each, strict=True)],
    }
