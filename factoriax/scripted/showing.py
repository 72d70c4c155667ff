"""An episode of a factory level as a recording: the factory is built, and then runs by itself."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from factoriax.analysis import Recording
from factoriax.compiling import quick_jit
from factoriax.engine import Action, EnvParams
from factoriax.env.blueprint import BlueprintEnv, BlueprintState
from factoriax.env.factory import FactoryEnv
from factoriax.env.single import FactoriaxEnv
from factoriax.factories.scoring import TICKS
from factoriax.factories.tasks import FactoryTask
from factoriax.factories.worlds import level_of
from factoriax.scripted.builder import build, reachable_part


def built_and_running(
    env: FactoryEnv[Any], params: EnvParams, start: Any, actions: np.ndarray
) -> Recording:
    """A blueprint is built by the scripted builder, less any part that is on an island."""
    task: FactoryTask = jax.device_get(start.task)
    if isinstance(env, BlueprintEnv):
        blueprint = reachable_part(task, np.asarray(_drawn(env, start, actions)))
        actions = np.array(build(task, blueprint) or [], int)
    return run_after(task, env.name, actions)


def run_after(task: FactoryTask, name: str, actions: Any) -> Recording:
    """The actions, and then as many ticks with an idle player as the score takes."""
    played = np.append(actions, [Action.NOOP] * sum(TICKS[int(task.side)]))
    world = FactoriaxEnv(level_of(task, name))
    params = world.default_params.replace(max_timesteps=np.int32(len(played)))
    start = quick_jit(FactoryTask.world)(task.framed(int(task.side)))
    return Recording.from_actions(world, params, start, played)


@functools.partial(quick_jit, static_argnums=0)
def _drawn(env: BlueprintEnv, start: BlueprintState, actions: Array) -> Array:
    def edit(state: BlueprintState, action: Array) -> tuple[BlueprintState, None]:
        pieces, kit = env.edited(state, action)
        return state._replace(pieces=pieces, kit=kit), None

    return jax.lax.scan(edit, start, actions)[0].pieces
