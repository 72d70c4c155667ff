"""The one number by which policies, members and a sweep's jobs are ranked."""

import math
from collections.abc import Mapping
from typing import Any

import jax
from jax.interpreters.partial_eval import dce_jaxpr

from factoriax.game.levels.level import Objective
from factoriax.trainer.loop.tasks import Task

# No float32 has an asinh above 90, so no score is worth one success in a million episodes.
_SCORE_WEIGHT = 1e-8


def value_of(objective: str, metrics: Mapping[str, Any]) -> float:
    """Of an evaluation with these metrics."""
    if objective == "success_then_score":
        return float(metrics["success_rate"] + _SCORE_WEIGHT * math.asinh(metrics["score"]))
    return float(metrics[objective])


def objective_on(task: Task) -> Objective:
    """Return what one level asks for."""
    return (task.env.objective or "success_then_score") if has_goal(task) else "score"


def has_goal(task: Task) -> bool:
    """Whether success depends on the state at all, as that of `lambda state: False` does not."""
    env, params = task.env.unwrapped, task.params
    if env.objective and not env.level:
        return True

    def success(key: jax.Array, state: Any, action: Any) -> Any:
        if env.level:
            return env.level.goal(state)
        return env.advance(key, state, action, params)[1].info["success"]

    key = jax.random.key(0)
    traced = jax.make_jaxpr(success)(key, jax.eval_shape(env.start, key, params), 0).jaxpr
    return any(dce_jaxpr(traced, used_outputs=True)[1])  # which of its inputs are needed
