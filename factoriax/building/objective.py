"""The one number by which policies, members and a sweep's jobs are ranked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax

from factoriax import FactoriaxEnv
from factoriax.building.levels import FOREIGN
from factoriax.config.schema import Config
from factoriax.env.factory import FactoryEnv
from factoriax.levels.level import Objective
from factoriax.training.tasks import Task

# No float32 has an asinh above 90, so no score is worth one success in a million episodes.
_SCORE_WEIGHT = 1e-8


def value_of(objective: str, figures: Mapping[str, Any]) -> float:
    """Of an evaluation with these figures."""
    if objective == "success_then_score":
        return float(figures["success_rate"] + _SCORE_WEIGHT * math.asinh(figures["score"]))
    return float(figures[objective])


def default_objective(config: Config, tasks: Sequence[Task]) -> Objective:
    """What `objective=auto` stands for. The scores of a mix have different units."""
    if len(tasks) > 1:
        return "success_then_score"
    if config.level.name in FOREIGN and not config.level._target_:
        return "score"
    return objective_on(tasks[0])


def objective_on(task: Task) -> Objective:
    """What one level asks for."""
    if isinstance(task.env, FactoryEnv) or not has_goal(task):
        return "score"
    return task.env.level.objective if isinstance(task.env, FactoriaxEnv) else "success_then_score"


def has_goal(task: Task) -> bool:
    """Whether success depends on the state at all, as that of `lambda state: False` does not."""
    env, params, _ = task
    if isinstance(env, FactoryEnv):
        return True

    def success(key: jax.Array, state: Any, action: Any) -> Any:
        if isinstance(env, FactoriaxEnv):
            return env.level.goal(state)
        return env.advance(key, state, action, params)[1].info["success"]

    key = jax.random.key(0)
    traced = jax.make_jaxpr(success)(key, jax.eval_shape(env.start, key, params), 0).jaxpr
    dependent = {id(variable) for variable in traced.invars}
    for equation in traced.eqns:
        if any(id(variable) in dependent for variable in equation.invars):
            dependent.update(map(id, equation.outvars))
    return id(traced.outvars[0]) in dependent
