"""The benchmark's work on our side. Run as a module, it is a worker."""

import dataclasses
from typing import Any

import jax
from jax import Array
from jax.sharding import PartitionSpec

from factoriax import FactoriaxEnv, VectorEnv
from factoriax.agents.agent import build_agent
from factoriax.agents.devices import AXIS
from factoriax.agents.networks.vocabulary import vocabulary_of
from factoriax.agents.population import Population
from factoriax.agents.rollout import Actors, collect
from factoriax.bench.factory import busy_level
from factoriax.bench.outside.serving import Batch, Work, random_play, serve
from factoriax.runs.building import build_env
from factoriax.runs.config import load_config
from factoriax.runs.evaluator import member_of
from factoriax.runs.hardware import choose_devices
from factoriax.runs.members import members_of, tuning_of


def _play(env: FactoriaxEnv, batch: int, chunks: int) -> Work:
    def build(size: int) -> Batch:
        envs = VectorEnv(env, size)
        return envs.reset(jax.random.key(0)), envs.step

    return random_play(build, env.num_actions, batch, chunks)


def fresh(level: str, batch: int, chunks: int) -> Work:
    return _play(FactoriaxEnv(level), batch, chunks)


def busy(side: int, batch: int, chunks: int, observation: str | None = None) -> Work:
    return _play(FactoriaxEnv(busy_level(side), obs=observation), batch, chunks)


def training(overrides: list[str], warm_up: int, updates: int) -> Work:
    """Whole updates, then their rollouts alone, then the environments alone under the actions
    of those rollouts. All three start from the state that `warm_up` updates leave.
    """
    config = load_config(overrides)
    env, params = build_env(config)
    assert isinstance(env, FactoriaxEnv)
    agent = build_agent(config.agent, env, params, vocabulary_of(env, params))
    tuning = tuning_of(config, members_of(config))
    population = Population(agent, env, params, [0], tuning, choose_devices(config))
    population.lower()
    population.compile()
    envs, tally, start = population.learner.envs, population.empty_tally(), population.init()
    for _ in range(warm_up):
        start, _ = population.advance(start, tally, 1, config.budget)
    start = jax.device_get(start)
    weights, actors = member_of((start.weights, start.actors), 0)
    keys = jax.random.split(jax.random.key(0), 1 + config.agent.rollout_steps)

    def roll_out(actors: Actors) -> tuple[Actors, Any]:
        actors, steps, _ = collect(
            agent, envs, params, member_of(tuning, 0), weights, actors, keys, None
        )
        return actors, steps

    def repeat(actors: Actors, choices: Array) -> Actors:
        def step(actors: Actors, move: tuple[Array, Array]) -> tuple[Actors, Array]:
            obs, batch, reward, *_ = envs.step(move[0], actors.batch, agent.action(move[1]), params)
            return actors.replace(obs=obs, batch=batch), reward

        actors, rewards = jax.lax.scan(step, actors, (keys[1:], choices))
        return actors.replace(whole=rewards.sum(axis=0) > 0)  # so that the rewards are worked out

    split, by_step = PartitionSpec(AXIS), PartitionSpec(None, AXIS)
    spread: dict[str, Any] = {"mesh": population.mesh, "check_vma": False}
    rollout = jax.jit(jax.shard_map(roll_out, in_specs=split, out_specs=(split, by_step), **spread))
    replay = jax.jit(jax.shard_map(repeat, in_specs=(split, by_step), out_specs=split, **spread))
    choices: list[Array] = []

    def whole() -> None:
        population.advance(population.place(start), tally, updates, config.budget)

    def rollouts() -> None:
        current = actors
        choices.clear()
        for _ in range(updates):
            current, steps = jax.block_until_ready(rollout(current))
            choices.append(steps.choice)

    def environments() -> None:
        current = actors
        for chosen in choices:
            current = jax.block_until_ready(replay(current, chosen))

    parts = {"all": whole, "rollout": rollouts, "environment": environments}
    for part in parts.values():
        part()
    facts = {"settings": dataclasses.asdict(config.agent), "devices": population.mesh.size}
    return Work(updates * config.agent.steps_per_update, parts, facts)


if __name__ == "__main__":
    serve({case.__name__: case for case in (fresh, busy, training)})
