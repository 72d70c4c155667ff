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

from factoriax import Environment, FactoriaxEnv
from factoriax.analysis import Recording
from factoriax.runs.background import in_background, result_of
from factoriax.runs.building import build_tasks
from factoriax.runs.members import Member, alone, hyperparameters_of, swept_terms
from factoriax.runs.memory import needed_by, require_memory
from factoriax.runs.schedule import validation_episodes
from factoriax.runs.schema import Config
from factoriax.scripted import player_of
from factoriax.training.algorithm import Algorithm, Weights
from factoriax.training.evaluation import (
    Evaluation,
    Player,
    evaluate,
    learned_player,
    random_player,
    state_player,
)
from factoriax.training.learner import for_member
from factoriax.training.state import Hyperparameters
from factoriax.training.streams import VALIDATION, stream
from factoriax.training.tasks import Task

Figures = dict[str, Any]
Evaluations = Sequence[Evaluation]  # one for each level
_WARM_START_SECONDS = 2
_MEANS = ("return", "score", "success_rate", "length")


def member_of(tree: Any, index: int) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


class Evaluator:
    """Compiled evaluation, on one device. Scripted and random play take no weights."""

    def __init__(self, config: Config, tasks: Sequence[Task], algorithm: Algorithm) -> None:
        self.config, self.tasks, self.algorithm = config, tasks, algorithm
        self.hyperparameters = hyperparameters_of(config, algorithm)
        self._scripts = [player_of(task.env) for task in tasks if config.kind == "scripted"]
        self._evaluate = jax.jit(self._play, static_argnums=4)
        self._validation_episodes = validation_episodes(config, tasks)
        self._compiling: Future[int] | None = None
        self._compiling_replay: Future[None] | None = None

    @property
    def has_replays(self) -> bool:
        return isinstance(self.tasks[0].env, FactoriaxEnv)

    def compile_ahead(self, weights: Weights, under_way: threading.Event) -> Future[int]:
        """All that a run will need, in the background. Gives the bytes that evaluation takes.

        `weights` may be the shapes of one member's. With a warm cache the first update is moments
        away, so this holds back until the run is `under_way`.
        """

        def evaluation() -> int:
            under_way.wait(_WARM_START_SECONDS)
            needed = self._compile(weights)
            self._lower(weights, self._validation_episodes).compile()
            return needed

        def replay() -> None:
            compiling.result()
            shapes = self._lower(weights, self.config.eval.episodes).out_info[0].first_start
            start = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), shapes)
            _record(self.tasks[0], start, [])

        self._compiling = compiling = in_background(evaluation)
        if self.config.replay.enabled and self.has_replays:
            self._compiling_replay = in_background(replay)
        return compiling

    def _lower(self, weights: Weights, episodes: int) -> Any:
        return self._evaluate.lower(weights, member_of(self.hyperparameters, 0), 0, 0, episodes)

    def _compile(self, weights: Weights) -> int:
        needed = needed_by(self._lower(weights, self.config.eval.episodes).compile())
        require_memory("Evaluation", needed, jax.local_devices()[:1])
        return needed

    def _play(
        self, weights: Weights, numbers: Hyperparameters, seed: Array, purpose: Array, episodes: int
    ) -> Evaluations:
        algorithm, tasks = for_member(self.algorithm, self.tasks, numbers)
        config, key, found = self.config, stream(seed, purpose), []
        for index, (env, params, _) in enumerate(tasks):
            player: Player
            carry: Any = ()
            if config.learns:
                player = learned_player(algorithm, env, params, weights, config.eval.greedy)
                carry = algorithm.initial_carry(episodes)
            elif self._scripts:
                player = state_player(self._scripts[index], params)
            else:
                player = random_player(env, params, config.agent.get("action_mask", True))
            found.append(evaluate(env, params, numbers.term_weights, player, carry, key, episodes))
        return found

    def __call__(self, weights: Weights, index: int, seed: int, purpose: int) -> Evaluations:
        """Of the member at this index, on the layouts of this seed's stream for this purpose."""
        own, numbers = member_of((weights, self.hyperparameters), index)
        self._compiling = self._compiling or in_background(self._compile, own)
        result_of(self._compiling)
        episodes = self._validation_episodes if purpose == VALIDATION else self.config.eval.episodes

        def play() -> Evaluations:
            found: Evaluations = jax.device_get(
                self._evaluate(own, numbers, seed, purpose, episodes)
            )
            return found

        return result_of(in_background(play))

    def figures(self, evaluations: Evaluations) -> Figures:
        """Of a mix: the mean over its levels, and each one's under `levels`."""
        pairs = zip(self.tasks, evaluations, strict=True)
        each = {task.env.name: _figures(task.env, evaluation) for task, evaluation in pairs}
        first = each[self.tasks[0].env.name]
        if len(each) == 1:
            return first
        achievements = {
            f"{level}/{name}": rate
            for level, own in each.items()
            for name, rate in own.pop("achievements").items()
        }
        means = {key: statistics.fmean(own[key] for own in each.values()) for key in _MEANS}
        levels = {level: {key: own[key] for key in _MEANS} for level, own in each.items()}
        return {
            "episodes": first["episodes"],
            **means,
            "achievements": achievements,
            "levels": levels,
        }

    def save_replay(
        self, evaluations: Evaluations, member: Member, video: Path, recording: Path | None = None
    ) -> None:
        """Of the first level's first episode, with the rewards that this member was paid."""
        from factoriax.render import save_video

        first, own = evaluations[0], alone(self.config, member)
        actions = first.first_actions[: first.first_length]
        if self._compiling_replay is not None:
            result_of(self._compiling_replay)
        task = build_tasks(own)[0] if swept_terms(self.config) else self.tasks[0]
        task = task._replace(params=task.params.replace(discount=np.float32(own.agent["gamma"])))
        episode = result_of(in_background(_record, task, first.first_start, actions))
        if recording is not None:
            episode.save(recording)
        save_video(episode, video)


def _figures(env: Environment[Any, Any], evaluation: Evaluation) -> Figures:
    means = evaluation.episodes.means(env.achievement_ids)
    return {
        "episodes": int(evaluation.episodes.count),
        **{key: means[key.removesuffix("_rate")] for key in _MEANS},
        "achievements": {name: means[f"achievements/{name}"] for name in env.achievement_ids},
    }


def _record(task: Task, start: Any, actions: Any) -> Recording:
    env = task.env
    assert isinstance(env, FactoriaxEnv)
    return Recording.from_actions(env, env.for_own_states(task.params), start, actions)


def combined(
    env_steps: int, seeds: Sequence[int], each: Sequence[Figures], list_each: bool
) -> Figures:
    """The mean of the members' figures, with each one's under `per_seed` if asked for."""
    if not list_each:
        return {"env_steps": env_steps, **each[0]}
    per_seed = [{"seed": seed, **one} for seed, one in zip(seeds, each, strict=True)]
    episodes = each[0]["episodes"]
    return {"env_steps": env_steps, **_mean(each), "episodes": episodes, "per_seed": per_seed}


def _mean(each: Sequence[Any]) -> Any:
    """Unlike `jax.tree.map`, it keeps the order of the keys."""
    if isinstance(each[0], dict):
        return {key: _mean([one[key] for one in each]) for key in each[0]}
    return statistics.fmean(each)
