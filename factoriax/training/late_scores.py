"""Factory levels are scored after a rollout or an evaluation, all episodes at once."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from factoriax.env.base import Environment
from factoriax.env.factory import FactoryEnv, Unscored
from factoriax.factories.scoring import succeeds
from factoriax.training.metrics import EpisodeSums
from factoriax.training.tasks import Task, split
from factoriax.training.transitions import Transition

Ends = Sequence[tuple[Array, dict[str, Array]]]  # by level: which steps are reported, and figures


def scoring_late(env: Environment[Any, Any]) -> Environment[Any, Any]:
    return env.scoring_late() if isinstance(env, FactoryEnv) else env


def _with(figures: dict[str, Any], score: Any, success: Any) -> dict[str, Any]:
    return figures | {"return": figures["return"] + score, "score": score, "success": success}


def scored_rollout(
    tasks: Sequence[Task], counts: Sequence[int], steps: Transition, ends: Ends, unscored: Unscored
) -> tuple[Transition, Ends]:
    sides = {side for env, _, _ in tasks if isinstance(env, FactoryEnv) for side in env.sides}
    flat = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), unscored)
    scores = flat.scores(steps.ended.ravel(), sides).reshape(steps.ended.shape)
    reward, each = steps.reward + scores, zip(ends, split(scores, counts, axis=1), strict=True)
    return steps._replace(reward=reward, env_reward=reward, success=succeeds(scores)), [
        (reported, _with(figures, own, succeeds(own))) for (reported, figures), own in each
    ]


def scored_episodes(episodes: EpisodeSums, unscored: Unscored) -> EpisodeSums:
    """On the host. The episodes that count come first in a block."""
    scores = jax.tree.map(lambda a: a[: int(episodes.count)], unscored).scores_on_host()
    sums = scores.sum(dtype=np.float64), succeeds(scores).sum(dtype=np.float64)
    return episodes.replace(sums=_with(episodes.sums, *sums))
