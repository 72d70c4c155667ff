"""Evaluating each member, and the figures and replays that come of it."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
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
from factoriax.agents.run.schema import Config
from factoriax.agents.settings import Tuning
from factoriax.agents.streams import stream
from factoriax.env.base import Environment
from factoriax.errors import InputError

Figures = dict[str, Any]


def member_of(tree: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Judge:
    """One compiled evaluation, on one device. `agent` is None for the scripted and random players."""

    def __init__(
        self, config: Config, env: Environment[Any, Any], params: Any, agent: Agent | None
    ) -> None:
        self.config, self.env, self.params, self.agent = config, env, params, agent
        self._script = None
        if config.agent.kind == "scripted":
            from factoriax.agents.scripted import scripted_player

            if not isinstance(env, FactoriaxEnv):
                raise InputError(f"level={config.level.name} has no scripted player.")
            self._script = scripted_player(env.level)
        self._evaluate = jax.jit(self._play)

    def _play(self, weights: Weights, tuning: Tuning, seed: Array, purpose: Array) -> Evaluation:
        config, carry = self.config, ()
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
        from factoriax.analysis import Recording
        from factoriax.render import save_video

        assert isinstance(self.env, FactoriaxEnv)
        actions = evaluation.first_actions[: evaluation.first_length]
        episode = Recording.from_actions(self.env, self.params, evaluation.first_start, actions)
        if recording is not None:
            episode.save(recording)
        save_video(episode, video)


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
