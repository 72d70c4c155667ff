"""Adam over minibatches."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from factoriax.training import mean_over_devices

T = TypeVar("T")

_MAX_SAMPLES = 2**26  # of an update on one device, which leaves `shuffled` six random bits


def initial_opt_state(weights: Any) -> optax.OptState:
    return optax.scale_by_adam().init(jnp.zeros(optax.tree.size(weights)))


def minimize(
    loss: Callable[[T, Any], tuple[Array, dict[str, Array]]],
    weights: T,
    opt_state: optax.OptState,
    minibatches: Any,
    lr: Array,
    max_grad_norm: ArrayLike,
    eps: Any = 1e-5,
) -> tuple[T, optax.OptState, dict[str, Array]]:
    """Take a step on `loss(weights, row)` for each row of `minibatches`. Metrics are averaged."""
    # As one vector, the weights take a few kernels to update instead of a few for each layer.
    start, as_weights = ravel_pytree(weights)
    gradient_of = jax.grad(lambda flat, row: loss(as_weights(flat), row), has_aux=True)

    names: list[str] = []

    def step(fit: tuple[Array, Any], row: Any) -> tuple[tuple[Array, Any], Array]:
        gradient, metrics = gradient_of(fit[0], row)
        gradient = mean_over_devices(gradient)
        norm = jnp.linalg.norm(gradient)
        # A norm that overflows has diverged. Shrinking the step to nothing would hide that.
        shrink = jnp.where(jnp.isinf(norm), jnp.nan, jnp.minimum(1, max_grad_norm / (norm + 1e-12)))
        direction, opt_state = optax.scale_by_adam(eps=eps).update(shrink * gradient, fit[1])
        metrics = {**metrics, "grad_norm": norm}
        names[:] = sorted(metrics)  # they too are kept as one vector
        return (fit[0] - lr * direction, opt_state), jnp.stack([metrics[name] for name in names])

    (flat, opt_state), metrics = jax.lax.scan(step, (start, opt_state), minibatches)
    return as_weights(flat), opt_state, dict(zip(names, metrics.mean(axis=0), strict=True))


def shuffled(key: Array, count: int, size: int) -> Array:
    """`count` orders of `range(size)`, from one sort of words: random bits above the index.

    `jax.random.permutation` sorts pairs twice, which took a tenth of an update on a CPU.
    """
    index_bits = (size - 1).bit_length()
    words = jax.random.bits(key, (count, size)) << index_bits | jnp.arange(size, dtype=jnp.uint32)
    return (jax.lax.sort(words, is_stable=False) & (1 << index_bits) - 1).astype(jnp.int32)


def take(tree: T, chosen: Array, axis: int) -> T:
    index = (*[slice(None)] * axis, chosen)
    taken: T = jax.tree.map(
        lambda a: a.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False), tree
    )
    return taken


def check_sizes(num_envs: int, steps: int, minibatches: int, memory: bool, devices: int) -> None:
    update = f"agent.num_envs={num_envs} x agent.rollout_steps={steps}"
    samples = num_envs * steps // devices
    parts, what = samples, f"the {samples:,} steps of an update ({update})"
    if memory:  # it learns from whole sequences
        parts, what = num_envs // devices, f"agent.num_envs={num_envs}"
    if parts % minibatches:
        shared = f" on each of {devices} devices" if devices > 1 else ""
        choices = ", ".join(str(n) for n in range(1, min(parts, 64) + 1) if parts % n == 0)
        raise ValueError(
            f"agent.minibatches={minibatches} does not divide {what}{shared}. "
            f"Choose from: {choices}."
        )
    if samples // minibatches < 2:
        raise ValueError(
            f"agent.minibatches={minibatches} leaves one sample in a minibatch "
            f"({update}). Use fewer minibatches, or more steps."
        )
    if samples > _MAX_SAMPLES:
        raise ValueError(f"An update ({update}) may have at most {_MAX_SAMPLES:,} steps a device.")
