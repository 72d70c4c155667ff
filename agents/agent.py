"""A network together with the way it reads observations and names actions."""

import dataclasses
from typing import Any, NamedTuple

import distrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.agents.networks.actor_critic import ActorCritic, Carry
from factoriax.agents.networks.decoding import Decoder, Features, undecoded
from factoriax.agents.networks.vocabulary import Vocabulary
from factoriax.agents.settings import AgentConfig
from factoriax.engine.observations import BUILT_IN
from factoriax.env.base import Environment
from factoriax.env.single import FactoriaxEnv
from factoriax.errors import InputError

Weights = Any  # the network's parameters

# Not -inf, which would make the entropy and its gradient NaN.
_MASKED_LOGIT = -1e9


class Percept(NamedTuple):
    features: Features
    legal: Array  # over the agent's choices


def draw(choices: distrax.Categorical, uniform: Array) -> Array:
    """A batch of choices. `sample` would draw a number for every choice, and this takes one."""
    probs = choices.probs
    size = probs.shape[-1]
    before = jnp.dot(probs, np.triu(np.ones((size, size), np.float32), 1), precision="highest")
    # The last possible choice whose share begins at or below the number: never a masked one.
    return jnp.where((before <= uniform[:, None]) & (probs > 0), np.arange(size), 0).max(axis=-1)


@dataclasses.dataclass(frozen=True)
class Agent:
    """Its choices are indices into `actions`: those that the level can ever allow."""

    config: AgentConfig
    decoder: Decoder | None
    actions: tuple[int, ...]

    @property
    def network(self) -> ActorCritic:
        return ActorCritic(self.config, self.decoder, len(self.actions))

    def perceive(self, obs: Array, mask: Array) -> Percept:
        """From a batch of observations and action masks."""
        legal = mask[:, np.array(self.actions)]
        return Percept(
            self.features(obs), legal if self.config.action_mask else jnp.ones_like(legal)
        )

    def features(self, obs: Array) -> Features:
        return jax.vmap(self.decoder or undecoded)(obs)

    def init(self, key: Array, obs: Array) -> Weights:
        features = jax.tree.map(lambda leaf: jnp.zeros_like(leaf[None]), self.features(obs[:1]))
        carry = self.network.initial_carry(1)
        return self.network.init(key, carry, features, jnp.zeros((1, 1), bool))["params"]

    def unroll(
        self, weights: Weights, carry: Carry, percepts: Percept, ended: Array
    ) -> tuple[Carry, distrax.Categorical, Array]:
        """The distribution over choices, and the value, for `[T, B]` steps."""
        outputs: Any = self.network.apply({"params": weights}, carry, percepts.features, ended)
        carry, logits, values = outputs
        return carry, distrax.Categorical(jnp.where(percepts.legal, logits, _MASKED_LOGIT)), values

    def step(
        self, weights: Weights, carry: Carry, percept: Percept
    ) -> tuple[Carry, distrax.Categorical, Array]:
        """`unroll` for one step of a batch."""
        percepts = jax.tree.map(lambda leaf: leaf[None], percept)
        going_on = jnp.zeros((1, len(percept.legal)), bool)
        carry, choices, values = self.unroll(weights, carry, percepts, going_on)
        return carry, choices[0], values[0]

    def value(self, weights: Weights, carry: Carry, obs: Array) -> Array:
        anything = jnp.ones((len(obs), len(self.actions)), bool)
        return self.step(weights, carry, Percept(self.features(obs), anything))[2]

    def act(
        self, weights: Weights, key: Array, obs: Array, mask: Array, carry: Carry, greedy: bool
    ) -> tuple[Array, Carry]:
        """Actions for a batch: the likeliest if greedy, else drawn."""
        carry, choices, _ = self.step(weights, carry, self.perceive(obs, mask))
        choice = choices.mode() if greedy else draw(choices, jax.random.uniform(key, (len(obs),)))
        return self.action(choice), carry

    def action(self, choice: Array) -> Array:
        return jnp.array(self.actions)[choice]


def build_agent(
    config: AgentConfig, env: Environment[Any, Any], params: Any, vocabulary: Vocabulary | None
) -> Agent:
    """`vocabulary` is None for an environment of another library."""
    decoder = None
    if vocabulary and isinstance(env, FactoriaxEnv) and config.decode and env.obs_fn in BUILT_IN:
        profile, view = BUILT_IN[env.obs_fn]
        height = width = 2 * env.obs_radius + 1
        if view == "global":
            tiles = jax.eval_shape(env.start, jax.random.key(0), params).tiles
            height, width = tiles.height, tiles.width
        decoder = Decoder(
            vocabulary,
            profile,
            view == "local",
            height,
            width,
            config.detail_radius,
            config.bearings,
            attended=config.attention > 0 and len(config.hidden) > 1,
        )
    elif config.torso == "cnn":
        space = env.observation_space(params)
        if len(space.shape) != 3 or space.dtype != jnp.uint8:
            raise InputError(
                "The CNN needs a picture, or a built-in observation with agent.decode=true."
            )
    everything = tuple(range(env.num_actions))
    actions = vocabulary.actions if vocabulary and config.action_mask else everything
    return Agent(config, decoder, actions)
