"""Training in the compiled loop alone, with no run folder."""

import jax

from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.members import hyperparameters_of, members_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.runs.progress import fetched
from tests.toy import SMALL


def on(env, *overrides):
    """The algorithm of these overrides, bound to an environment, and their config."""
    config = load_config([*SMALL, "agent.num_envs=16", *overrides])
    return bound(build_algorithm(config), [Task(env, None)], None), config


def trained(env, updates, *overrides, at_once=1):
    """The algorithm, its members' state, and the sums over the last ten updates."""
    algorithm, config = on(env, *overrides)
    seeds, numbers = range(len(members_of(config))), hyperparameters_of(config, algorithm)
    members = Population(algorithm, [Task(env, None)], seeds, numbers, jax.devices()[:1], at_once)
    members.staged_update(total_steps=0)()
    state = members.init()
    for _ in range(updates // 10):
        state, sums = members.advance(state, members.empty_sums(), 10, updates)
    return algorithm, fetched(state), sums


def first(tree):
    return jax.tree.map(lambda leaf: leaf[0], tree)
