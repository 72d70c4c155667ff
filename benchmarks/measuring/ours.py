"""The benchmark's work on our side. Run as a module, it is a worker."""

import functools
from typing import Any

import jax
from jax import Array
from jax.sharding import PartitionSpec

from factoriax import VectorEnv
from factoriax.building.algorithms import bound, build_algorithm, check_sizes
from factoriax.building.environments import build_tasks
from factoriax.building.members import hyperparameters_of
from factoriax.compiling import loop_options
from factoriax.config.loading import load_config
from factoriax.config.schema import Config
from factoriax.host.hardware import choose_devices
from factoriax.runs.evaluator import member_of
from factoriax.storage.transfer import vocabulary_for
from factoriax.training.devices import AXIS
from factoriax.training.population import Population
from factoriax.training.state import Actors
from measuring.release import busy, fresh
from measuring.serving import Work, serve


def _compiled(config: Config) -> Population:
    tasks, unbound = build_tasks(config), build_algorithm(config)
    algorithm = bound(unbound, tasks, vocabulary_for(unbound, tasks))
    devices = choose_devices(config, functools.partial(check_sizes, config, algorithm, tasks))
    population = Population(algorithm, tasks, [0], hyperparameters_of(config, algorithm), devices)
    population.lower()
    population.compile(config.total_steps)
    return population


def updates(overrides: list[str], count: int) -> Work:
    """Each round trains on from where the last one stopped."""
    population = _compiled(config := load_config(overrides))
    state = population.init()

    def train() -> None:
        nonlocal state
        state, _ = population.advance(state, population.empty_sums(), count, config.budget)

    train()
    return Work(count * config.steps_per_update, {"all": train}, {"settings": config.agent})


def training(overrides: list[str], warm_up: int, updates: int) -> Work:
    """Whole updates, then their rollouts alone, then the environments alone under the actions
    of those rollouts. All three start from the state that `warm_up` updates leave.
    """
    population = _compiled(config := load_config(overrides))
    ppo: Any = population.algorithm
    tasks, numbers, devices = population.tasks, population.hyperparameters, population.mesh.devices
    learner, sums = population.learner, population.empty_sums()
    start = jax.device_get(population.advance(population.init(), sums, warm_up, config.budget)[0])
    state, keys = member_of(start, 0), jax.random.split(jax.random.key(0), 1 + ppo.rollout_steps)
    (actors,), size, (task,) = state.actors, learner.counts[0], tasks

    def roll_out(actors: Actors) -> tuple[Actors, Any]:
        own = state.replace(actors=(actors,), running_return=state.running_return[:size])
        envs = learner.envs(own, member_of(numbers, 0), config.budget, keys)
        rollout = ppo.collect(state.weights, envs)
        return rollout.trainer[0].actors[0], rollout.transitions._replace(mask=None, reward=None)

    def repeat(actors: Actors, actions: Array) -> Actors:
        def step(current: Any, move: tuple[Array, Array]) -> tuple[Any, Array]:
            envs = VectorEnv(task.env, size)
            obs, states, reward, *_ = envs.step(move[0], current[1], move[1], task.params)
            return (obs, states), reward

        first = jax.vmap(task.env.observe, (0, None))(actors.states, task.params), actors.states
        (obs, states), rewards = jax.lax.scan(step, first, (keys[1:], actions))
        used = rewards.sum(axis=0) + obs.sum(axis=1) > 0  # so that they are worked out
        return actors.replace(states=states, reported=used)

    split, by_step = PartitionSpec(AXIS), PartitionSpec(None, AXIS)
    spread: dict[str, Any] = {"mesh": population.mesh, "check_vma": False}
    jit = functools.partial(jax.jit, compiler_options=loop_options(devices[0], config.total_steps))
    rollout = jit(jax.shard_map(roll_out, in_specs=split, out_specs=(split, by_step), **spread))
    replay = jit(jax.shard_map(repeat, in_specs=(split, by_step), out_specs=split, **spread))
    choices: list[Array] = []

    def whole() -> None:
        population.advance(population.place(start), sums, updates, config.budget)

    def rollouts() -> None:
        current = actors
        choices.clear()
        for _ in range(updates):
            current, steps = jax.block_until_ready(rollout(current))
            choices.append(steps.action)

    def environments() -> None:
        current = actors
        for chosen in choices:
            current = jax.block_until_ready(replay(current, chosen))

    parts = {"all": whole, "rollout": rollouts, "environment": environments}
    for part in parts.values():
        part()
    facts = {"settings": config.agent, "devices": population.mesh.size}
    return Work(updates * config.steps_per_update, parts, facts)


if __name__ == "__main__":
    serve({case.__name__: case for case in (fresh, busy, updates, training)})
