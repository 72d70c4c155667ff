"""A textbook PPO with the network of `agent=ppo_plain`, for timing on the reference."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import NamedSharding

from measuring.serving import CORE, SPLIT, WHOLE, Batch, Work, compiled, core_key, over_cores


class _Towers(nn.Module):
    hidden: tuple[int, ...]
    num_actions: int

    @nn.compact
    def __call__(self, obs: Array) -> tuple[Array, Array]:
        def tower(outputs: int) -> Array:
            hidden = obs
            for size in self.hidden:
                hidden = nn.tanh(nn.Dense(size)(hidden))
            return nn.Dense(outputs)(hidden)

        return nn.log_softmax(tower(self.num_actions)), tower(1)[..., 0]


def _chosen(log_probs: Array, actions: Array) -> Array:
    return jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0]


def plain_ppo(
    build: Callable[[int], Batch], num_actions: int, settings: dict[str, Any], updates: int
) -> Work:
    """Split over a CPU's devices as our trainer is, so that only the implementations differ."""
    mesh, (start, step) = over_cores(build, settings["num_envs"])
    network: Any = _Towers(tuple(settings["hidden"]), num_actions)
    clipping = optax.clip_by_global_norm(settings["max_grad_norm"])
    optimiser = optax.chain(clipping, optax.adam(settings["lr"]))
    size, gamma = settings["num_envs"] * settings["rollout_steps"] // mesh.size, settings["gamma"]

    def loss(
        weights: Any, obs: Array, action: Array, old: Array, gain: Array, target: Array
    ) -> Array:
        log_probs, value = network.apply(weights, obs)
        ratio = jnp.exp(_chosen(log_probs, action) - old)
        gain = (gain - gain.mean()) / (gain.std() + 1e-8)
        clipped = jnp.clip(ratio, 1 - settings["clip"], 1 + settings["clip"])
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        value_loss = settings["value_weight"] * 0.5 * (value - target) ** 2
        objective = jnp.minimum(ratio * gain, clipped * gain) + settings["entropy"] * entropy
        return (value_loss - objective).mean()

    def update(fit: Any, current: tuple[Array, Any], index: int) -> tuple[Any, Any]:
        def act(current: tuple[Array, Any], keys: Array) -> tuple[Any, Any]:
            log_probs, value = network.apply(fit[0], current[0])
            action = jax.random.categorical(keys[0], log_probs)
            obs, state, reward, done, *_ = step(keys[1], current[1], action)
            return (obs, state), (
                current[0],
                action,
                _chosen(log_probs, action),
                value,
                reward,
                done,
            )

        def back(later: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[Any, Array]:
            value, reward, done = now
            gain = reward - value + gamma * ~done * (later[1] + settings["gae_lambda"] * later[0])
            return (gain, value), gain

        def descend(fit: Any, chosen: Array) -> tuple[Any, None]:
            gradient = jax.grad(loss)(fit[0], *(a[chosen] for a in data))
            changes, moments = optimiser.update(jax.lax.pmean(gradient, CORE), fit[1])
            return (optax.apply_updates(fit[0], changes), moments), None

        acting, learning = jax.random.split(core_key(index))
        keys = jax.random.split(acting, (settings["rollout_steps"], 2))
        current, (obs, action, old, value, reward, done) = jax.lax.scan(act, current, keys)
        last = network.apply(fit[0], current[0])[1]
        gain = jax.lax.scan(back, (0 * last, last), (value, reward, done), reverse=True)[1]
        data = [a.reshape(size, *a.shape[2:]) for a in (obs, action, old, gain, gain + value)]
        keys = jax.random.split(learning, settings["epochs"])
        orders = jax.vmap(lambda key: jax.random.permutation(key, size))(keys)
        minibatches = orders.reshape(-1, size // settings["minibatches"])
        return jax.lax.scan(descend, fit, minibatches)[0], current

    weights = network.init(jax.random.key(0), start[0])
    first = jax.device_put((weights, optimiser.init(weights)), NamedSharding(mesh, WHOLE)), start
    spread = jax.shard_map(
        update, mesh=mesh, in_specs=(WHOLE, SPLIT, WHOLE), out_specs=(WHOLE, SPLIT), check_vma=False
    )
    program, seconds = compiled(spread, *first, 0)

    def train() -> Any:
        state = first
        for index in range(updates):
            state = program(*state, index)
        return jax.block_until_ready(state)

    facts = {"compile_seconds": seconds, "devices": mesh.size}
    return Work(size * mesh.size * updates, {"all": train}, facts)
