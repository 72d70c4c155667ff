"""Acting in a batch of environments, and what is kept of it for learning."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jax import Array

from factoriax.agents import records
from factoriax.agents.agent import Agent, Percept, Weights, draw
from factoriax.agents.imitation import NO_LABEL, Lesson
from factoriax.agents.networks.actor_critic import Carry
from factoriax.agents.settings import Tuning
from factoriax.agents.tally import EpisodeSums, payment_names, payments, results
from factoriax.engine.batching import for_flagged
from factoriax.env.vector import VectorEnv


class Actors(struct.PyTreeNode):
    """Everything that is kept for each environment between rollouts, batch first."""

    batch: Any
    obs: Array
    carry: Carry
    paid: dict[str, Array]  # the sums of `payments` over the unfinished episode
    whole: Array  # false for a first episode that staggering cut short, which is not reported
    records: Array | None  # with that bonus


class Step(NamedTuple):
    percept: Percept
    choice: Array
    log_prob: Array
    value: Array
    reward: Array
    bonus: Array | None  # for records
    ended: Array
    solved: Array
    label: Array | None  # a teacher's choice, with a warm start
    final_value: Array  # of the last observation where a time limit is looked past, else 0


def start_actors(
    agent: Agent, envs: VectorEnv[Any, Any], params: Any, tuning: Tuning, keys: Array
) -> Actors:
    """Fresh episodes. Staggered, they end at different times, so every rollout sees every stage.

    Takes one key for the staggering, then one for each environment.
    """
    env, size, stagger_key, layout_keys = envs.env, envs.num_envs, keys[0], keys[1:]
    batch = jax.vmap(env.start, (0, None))(layout_keys, params)
    whole = jnp.ones(size, bool)
    if agent.config.stagger:
        shares = jax.random.uniform(stagger_key, (size,))
        batch, whole = jax.vmap(env.stagger, (0, 0, None))(batch, shares, params), ~whole

    return Actors(
        batch=batch,
        obs=jax.vmap(env.observe, (0, None))(batch, params),
        carry=agent.network.initial_carry(size),
        paid=dict.fromkeys(payment_names(env), jnp.zeros(size)),
        whole=whole,
        records=records.stock(batch) if agent.config.bonus == "records" else None,
    )


def collect(
    agent: Agent,
    envs: VectorEnv[Any, Any],
    params: Any,
    tuning: Tuning,
    weights: Weights,
    actors: Actors,
    keys: Array,
    lesson: Lesson | None,
) -> tuple[Actors, Step, EpisodeSums]:
    """`rollout_steps` steps as `[T, B]`, and the sums over the episodes that ended in them.

    Takes one key for the choices, then one for each step of the environments.
    """

    def one_step(actors: Actors, chance: tuple[Array, Array]) -> tuple[Actors, Any]:
        key, uniforms = chance
        percept = agent.perceive(actors.obs, envs.action_mask(actors.batch, params))
        carry, choices, value = agent.step(weights, actors.carry, percept)
        choice, label = draw(choices, uniforms[0]), None
        if lesson is not None:
            label = lesson.labels(agent, actors.batch, params, percept.legal)
            taught = (label != NO_LABEL) & (uniforms[1] < lesson.teacher_share)
            choice = jnp.where(taught, label, choice)
        obs, batch, reward, terminated, truncated, info = envs.step(
            key, actors.batch, agent.action(choice), params
        )
        ended = terminated | truncated
        final_value = jnp.zeros_like(value)
        if agent.config.bootstrap_time_limit:
            final_value = _final_values(agent, weights, carry, info["final_observation"], truncated)
        paid_now = payments(reward, info, tuning)
        paid = jax.tree.map(jnp.add, actors.paid, paid_now)
        highest, bonus = None, None
        if actors.records is not None:
            highest, bonus = records.beat(actors.records, actors.batch, batch, ended)
        following = Actors(
            batch=batch,
            obs=obs,
            carry=tuple(jnp.where(ended[:, None], 0, state) for state in carry),
            paid={name: jnp.where(ended, 0, total) for name, total in paid.items()},
            # A curriculum will replace the next episode, and only a short one would end first.
            whole=jnp.where(ended, agent.config.curriculum.source == "none", actors.whole),
            records=highest,
        )
        step = Step(
            percept,
            choice,
            choices.log_prob(choice),
            value,
            paid_now["return"],
            bonus,
            ended,
            info["success"],
            label,
            final_value,
        )
        return following, (step, ended & actors.whole, paid | results(envs.env, info))

    choice_key, step_keys = keys[0], keys[1:]
    uniforms = jax.random.uniform(
        choice_key, (agent.config.rollout_steps, 1 + (lesson is not None), envs.num_envs)
    )
    actors, (steps, reported, episodes) = jax.lax.scan(one_step, actors, (step_keys, uniforms))
    return actors, steps, EpisodeSums.over(reported, episodes)


def _final_values(
    agent: Agent, weights: Weights, carry: Carry, final_obs: Array, truncated: Array
) -> Array:
    def fill(indices: Array, values: Array) -> Array:
        state, obs = jax.tree.map(lambda a: a.at[indices].get(mode="clip"), (carry, final_obs))
        return values.at[indices].set(agent.value(weights, state, obs), mode="drop")

    return for_flagged(truncated, fill, jnp.zeros(len(truncated)))
