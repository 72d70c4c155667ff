"""An episode of a factory level as a recording: the building of the design, and then its run."""

from typing import Any

import jax
import numpy as np

from factoriax.common.compiling import quick_jit
from factoriax.game.engine.constants import Action
from factoriax.game.engine.params import EnvParams
from factoriax.game.env.base import Environment
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.env.wrappers import unwrap
from factoriax.game.factories.scoring import TICKS
from factoriax.game.factories.tasks import FactoryTask
from factoriax.game.factories.worlds import level_of
from factoriax.game.recordings.playback import Compiler, play, uncached
from factoriax.game.recordings.recording import Recording
from factoriax.game.scripted.builder import build, reachable_part


def recording_of(
    env: Environment[Any, Any],
    params: EnvParams,
    start: Any,
    actions: np.ndarray,
    keys: Any = None,
    *,
    compiler: Compiler = uncached,
) -> Recording:
    """Return an agent's episode on a factory level as a recording of the game.

    A blueprint is first built by the scripted builder, less any part that is on an island. The
    factory then runs by itself. `compiler` compiles the playback, and a run's keeps its programs.
    """
    task: FactoryTask = jax.device_get(unwrap(env, start).task)
    last, actions, *_ = play(env, params, start, actions, keys, compiler=compiler)
    if not env.unwrapped.walks:
        blueprint = reachable_part(task, np.asarray(unwrap(env, last).pieces))
        actions = np.array(build(task, blueprint) or [], int)
    return run_after(task, env.name, actions, compiler=compiler)


def run_after(
    task: FactoryTask, name: str, actions: Any, *, compiler: Compiler = uncached
) -> Recording:
    """Return a recording of the actions, and then of as many idle ticks as the score takes."""
    taken = np.append(actions, [Action.NOOP] * sum(TICKS[int(task.side)]))
    world = FactoriaxEnv(level_of(task, name))
    params = world.default_params.replace(max_timesteps=np.int32(len(taken)))
    start = quick_jit(FactoryTask.world)(task.resized(int(task.side)))
    return Recording.from_actions(world, params, start, taken, compiler=compiler)
