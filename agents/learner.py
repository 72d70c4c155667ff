"""PPO for one member on one device's share of the environments: a pure function of its state."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from factoriax.agents.advantages import RewardScale, estimate_advantages
from factoriax.agents.agent import Agent, Weights
from factoriax.agents.bonus import Novelty
from factoriax.agents.curriculum import Bank, Curriculum, Frontier
from factoriax.agents.devices import mean_over_devices, split_between_devices, sum_over_devices
from factoriax.agents.imitation import Lesson, Teacher
from factoriax.agents.loss import Targets, explained_variance
from factoriax.agents.networks.actor_critic import Carry
from factoriax.agents.optimise import first_moments, optimise
from factoriax.agents.rollout import Actors, Step, collect, start_actors
from factoriax.agents.settings import AgentConfig, Tuning
from factoriax.agents.streams import TRAINING, stream
from factoriax.agents.tally import Tally
from factoriax.engine.params import EnvParams
from factoriax.env.single import FactoriaxEnv
from factoriax.env.vector import VectorEnv


class TrainState(struct.PyTreeNode):
    """All that training carries on. The first three fields are split between devices."""

    actors: Actors
    running_return: Array
    bank: Bank | None
    frontier: Frontier | None
    weights: Weights
    moments: optax.OptState
    reward_scale: RewardScale
    novelty: Novelty | None
    key: Array  # as raw words, which a checkpoint can hold
    updates: Array  # the host multiplies this into steps, which may pass 2**31
    diverged: Array


def params_for(params: Any, config: AgentConfig, tuning: Tuning) -> Any:
    """The level's settings, told how this agent discounts, for its shaped rewards."""
    if not isinstance(params, EnvParams):
        return params
    return params.replace(discount=tuning.gamma, bootstrap_time_limit=config.bootstrap_time_limit)


def learning_rate(config: AgentConfig, peak: Array, update: Array, budget: Array) -> Array:
    """Falls in a line to 0 at the end of the budget, which is counted in updates."""
    return peak * jnp.maximum(budget - update, 0) / budget if config.anneal_lr else peak


@dataclasses.dataclass(frozen=True)
class Learner:
    agent: Agent
    envs: VectorEnv[Any, Any]
    params: Any
    teacher: Teacher | None

    @property
    def _curriculum(self) -> Curriculum | None:
        config, env = self.agent.config.curriculum, self.envs.env
        if config.source == "none" or not isinstance(env, FactoriaxEnv):
            return None
        return Curriculum(config, env, self.teacher)

    def init(self, seed: Array, tuning: Tuning) -> TrainState:
        shared, own = split_between_devices(stream(seed, TRAINING), 1 + self.envs.num_envs)
        weights_key, bonus_key, key = jax.random.split(shared, 3)
        agent, config = self.agent, self.agent.config
        params = params_for(self.params, config, tuning)
        actors = start_actors(agent, self.envs, params, tuning, own)
        weights = agent.init(weights_key, actors.obs)
        bank, frontier = (
            self._curriculum.init(actors.batch, params) if self._curriculum else (None, None)
        )
        return TrainState(
            bank=bank,
            frontier=frontier,
            actors=actors,
            running_return=jnp.zeros(self.envs.num_envs),
            weights=weights,
            moments=first_moments(weights),
            reward_scale=RewardScale.create(),
            novelty=Novelty.create(agent, bonus_key, actors.obs) if config.bonus == "rnd" else None,
            key=jax.random.key_data(key),
            updates=jnp.int32(0),
            diverged=jnp.bool_(False),
        )

    def update(self, state: TrainState, tuning: Tuning, budget: Array) -> tuple[TrainState, Tally]:
        """One rollout and its epochs."""
        config = self.agent.config
        key, own = split_between_devices(
            jax.random.wrap_key_data(state.key), 3 + config.rollout_steps
        )
        learning_key, restart_key, acting_keys = own[0], own[1], own[2:]
        params, carry = params_for(self.params, config, tuning), state.actors.carry
        lesson = None
        if config.imitation_steps and self.teacher is not None:
            lesson = Lesson.at(config, self.teacher, state.updates)
        actors, steps, episodes = collect(
            self.agent, self.envs, params, tuning, state.weights, state.actors, acting_keys, lesson
        )
        state, reward = self._reward(state.replace(actors=actors), steps, tuning)
        state, diagnostics = self._learn(
            state, steps._replace(reward=reward), carry, tuning, budget, learning_key
        )
        if self._curriculum and state.bank and state.frontier:
            bank, frontier, actors = self._curriculum.restart(
                state.bank, state.frontier, actors, steps, params, restart_key
            )
            state = state.replace(bank=bank, frontier=frontier, actors=actors)
            diagnostics["curriculum_back"] = frontier.back.astype(jnp.float32)
        state = state.replace(key=jax.random.key_data(key), updates=state.updates + 1)
        return state, Tally(sum_over_devices(episodes), jnp.float32(1), diagnostics)

    def _learn(
        self,
        state: TrainState,
        steps: Step,
        carry: Carry,
        tuning: Tuning,
        budget: Array,
        key: Array,
    ) -> tuple[TrainState, dict[str, Array]]:
        agent, config = self.agent, self.agent.config
        last_value = agent.value(state.weights, state.actors.carry, state.actors.obs)
        advantage = estimate_advantages(
            steps.reward,
            steps.value,
            steps.ended,
            steps.final_value,
            last_value,
            tuning.gamma,
            tuning.gae_lambda,
        )
        targets = Targets(
            steps.choice, steps.log_prob, advantage, advantage + steps.value, steps.label
        )
        lr = jnp.where(state.diverged, 0, learning_rate(config, tuning.lr, state.updates, budget))
        before, samples = (state.weights, state.moments), (steps.percept, steps.ended, targets)
        (weights, moments), sound, diagnostics = optimise(
            agent, tuning, lr, before, carry, samples, key
        )
        diagnostics["explained_variance"] = explained_variance(steps.value, targets.value)
        diagnostics = mean_over_devices(diagnostics) | {"lr": lr}
        if config.scale_rewards:
            diagnostics["reward_scale"] = state.reward_scale.size
        diverged = state.diverged | ~sound
        return state.replace(weights=weights, moments=moments, diverged=diverged), diagnostics

    def _reward(self, state: TrainState, steps: Step, tuning: Tuning) -> tuple[TrainState, Array]:
        """The rewards that PPO learns from: scaled, and with any bonus."""
        reward = steps.reward
        if self.agent.config.scale_rewards:
            scale, running = state.reward_scale.observe(
                state.running_return, reward, steps.ended, tuning.gamma
            )
            state, reward = (
                state.replace(reward_scale=scale, running_return=running),
                reward / scale.size,
            )
        if state.novelty is not None:
            novelty, bonus = state.novelty.reward(self.agent, steps.percept.features, steps.ended)
            state, reward = state.replace(novelty=novelty), reward + tuning.bonus_weight * bonus
        if steps.bonus is not None:
            reward += tuning.bonus_weight * steps.bonus
        return state, reward
