"""Epochs of minibatch descent over one rollout."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from factoriax.agents.agent import Agent, Percept, Weights
from factoriax.agents.devices import mean_over_devices
from factoriax.agents.loss import Targets, ppo_loss
from factoriax.agents.networks.actor_critic import Carry
from factoriax.agents.settings import Tuning

MAX_SAMPLES = 2**26  # of an update on one device, which leaves `shuffled` six random bits
ADAM = optax.scale_by_adam(eps=1e-5)

Fit = tuple[Weights, optax.OptState]
Samples = tuple[Percept, Array, Targets]  # [T, B] percepts, episode ends and targets


def optimise(
    agent: Agent, tuning: Tuning, lr: Array, fit: Fit, carry: Carry, samples: Samples, key: Array
) -> tuple[Fit, dict[str, Array]]:
    """`carry` is the one that the rollout began with. Diagnostics are means over minibatches."""
    config = agent.config
    if not config.memory:  # steps are independent, so each is a sequence of its own
        samples = jax.tree.map(
            lambda a: a.reshape(1, a.shape[0] * a.shape[1], *a.shape[2:]), samples
        )
    sequences = samples[1].shape[1]

    def loss(weights: Weights, chosen: Array) -> tuple[Array, dict[str, Array]]:
        percepts, ended, targets = jax.tree.map(lambda a: _take(a, chosen, 1), samples)
        start = tuple(_take(state, chosen, 0) for state in carry)
        _, choices, values = agent.unroll(weights, start, percepts, ended)
        return ppo_loss(choices, values, targets, tuning)

    def descend(fit: Fit, chosen: Array) -> tuple[Fit, dict[str, Array]]:
        weights, moments = fit
        gradients, diagnostics = jax.grad(loss, has_aux=True)(weights, chosen)
        gradients = mean_over_devices(gradients)
        norm = optax.tree.norm(gradients)
        shrink = jnp.minimum(1, tuning.max_grad_norm / (norm + 1e-12))
        directions, moments = ADAM.update(optax.tree.scale(shrink, gradients), moments)
        weights = optax.tree.add_scale(weights, -lr, directions)
        return (weights, moments), {**diagnostics, "grad_norm": norm}

    minibatches = shuffled(key, config.epochs, sequences).reshape(
        -1, sequences // config.minibatches
    )
    fit, diagnostics = jax.lax.scan(descend, fit, minibatches)
    return fit, jax.tree.map(jnp.mean, diagnostics)


def shuffled(key: Array, count: int, size: int) -> Array:
    """`count` orders of `range(size)`, from one sort of words: random bits above the index.

    `jax.random.permutation` sorts pairs twice, which took a tenth of an update on a CPU.
    """
    index_bits = (size - 1).bit_length()
    words = jax.random.bits(key, (count, size)) << index_bits | jnp.arange(size, dtype=jnp.uint32)
    return (jax.lax.sort(words, is_stable=False) & (1 << index_bits) - 1).astype(jnp.int32)


def _take(array: Array, chosen: Array, axis: int) -> Any:
    index = (*[slice(None)] * axis, chosen)
    return array.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
