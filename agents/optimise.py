"""Epochs of minibatch descent over one rollout."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from factoriax.agents.agent import Agent, Percept, Weights
from factoriax.agents.devices import mean_over_devices
from factoriax.agents.loss import Targets, ppo_loss
from factoriax.agents.networks.actor_critic import Carry
from factoriax.agents.settings import Tuning

_ADAM = optax.scale_by_adam(eps=1e-5)

Fit = tuple[Weights, optax.OptState]
Samples = tuple[Percept, Array, Targets]  # [T, B] percepts, episode ends and targets


def optimise(
    agent: Agent, tuning: Tuning, lr: Array, fit: Fit, carry: Carry, samples: Samples, key: Array
) -> tuple[Fit, Array, dict[str, Array]]:
    """The new fit, whether it is sound, and the mean diagnostics of the minibatches.

    After a NaN or an infinity, the weights stay as they were. `carry` began the rollout.
    """
    config = agent.config
    if not config.memory:  # steps are independent, so each is a sequence of its own
        samples = jax.tree.map(
            lambda a: a.reshape(1, a.shape[0] * a.shape[1], *a.shape[2:]), samples
        )
    sequences = samples[1].shape[1]

    # As one vector, the weights take a few kernels to update instead of a few for each layer.
    start_weights, as_weights = ravel_pytree(fit[0])

    def loss(flat: Array, chosen: Array) -> tuple[Array, dict[str, Array]]:
        percepts, ended, targets = jax.tree.map(lambda a: _take(a, chosen, 1), samples)
        start = tuple(_take(state, chosen, 0) for state in carry)
        _, choices, values = agent.unroll(as_weights(flat), start, percepts, ended)
        return ppo_loss(choices, values, targets, tuning)

    def descend(fit: Fit, chosen: Array) -> tuple[Fit, dict[str, Array]]:
        gradient, diagnostics = jax.grad(loss, has_aux=True)(fit[0], chosen)
        gradient = mean_over_devices(gradient)
        norm = jnp.linalg.norm(gradient)
        shrink = jnp.minimum(1, tuning.max_grad_norm / (norm + 1e-12))
        direction, moments = _ADAM.update(shrink * gradient, fit[1])
        return (fit[0] - lr * direction, moments), {**diagnostics, "grad_norm": norm}

    minibatches = shuffled(key, config.epochs, sequences).reshape(
        -1, sequences // config.minibatches
    )
    (flat, moments), diagnostics = jax.lax.scan(descend, (start_weights, fit[1]), minibatches)
    means = dict(zip(diagnostics, jnp.stack(list(diagnostics.values())).mean(axis=1), strict=True))
    sound = jnp.isfinite(flat @ flat + means["grad_norm"])
    return (as_weights(jnp.where(sound, flat, start_weights)), moments), sound, means


def first_moments(weights: Weights) -> optax.OptState:
    return _ADAM.init(jnp.zeros(optax.tree.size(weights)))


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
