"""A textbook PPO with the network of `agent=ppo_plain`, for any library's environment."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.sharding import NamedSharding

from measuring.serving import CORE, SPLIT, WHOLE, Batch, compiled, core_key, over_cores


class _Towers(nn.Module):
    hidden: tuple[int, ...]
    num_actions: int

    @nn.compact
    def __call__(self, obs: Array) -> tuple[Array, Array]:
        def tower(outputs: int) -> Array:
            hidden = obs.reshape(len(obs), -1).astype(jnp.float32)
            for size in self.hidden:
                hidden = nn.tanh(nn.Dense(size)(hidden))
            return nn.Dense(outputs)(hidden)

        return nn.log_softmax(tower(self.num_actions)), tower(1)[..., 0]


def _chosen(log_probs: Array, actions: Array) -> Array:
    return jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0]


def textbook_ppo(
    build: Callable[[int], Batch], num_actions: int, settings: dict[str, Any]
) -> Iterator[float]:
    """Trains for ever, and gives the mean return of the episodes that end in each update.

    It is split over a CPU's devices as our trainer is, so that only the implementations differ.
    """
    mesh, (start, step) = over_cores(build, settings["num_envs"])
    network: Any = _Towers(tuple(settings["hidden"]), num_actions)
    clipping = optax.clip_by_global_norm(settings["max_grad_norm"])
    optimiser = optax.chain(clipping, optax.adam(settings["lr"]))
    size, gamma = settings["num_envs"] * settings["rollout_steps"] // mesh.size, settings["gamma"]

    def loss(
        weights: Any, obs: Array, action: Array, old: Array, advantage: Array, target: Array
    ) -> Array:
        log_probs, value = network.apply(weights, obs)
        ratio = jnp.exp(_chosen(log_probs, action) - old)
        advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        clipped = jnp.clip(ratio, 1 - settings["clip"], 1 + settings["clip"])
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        value_loss = settings["value_weight"] * 0.5 * (value - target) ** 2
        objective = (
            jnp.minimum(ratio * advantage, clipped * advantage) + settings["entropy"] * entropy
        )
        return (value_loss - objective).mean()

    def update(fit: Any, current: tuple[Any, ...], index: int) -> tuple[Any, Any, Array]:
        def act(current: tuple[Any, ...], keys: Array) -> tuple[Any, Any]:
            obs, state, running = current
            log_probs, value = network.apply(fit[0], obs)
            action = jax.random.categorical(keys[0], log_probs)
            after, state, reward, done, *_ = step(keys[1], state, action)
            running += reward
            record = obs, action, _chosen(log_probs, action), value, reward, done, running * done
            return (after, state, running * ~done), record

        def back(later: tuple[Array, Array], now: tuple[Array, ...]) -> tuple[Any, Array]:
            value, reward, done = now
            advantage = (
                reward - value + gamma * ~done * (later[1] + settings["gae_lambda"] * later[0])
            )
            return (advantage, value), advantage

        def minimize(fit: Any, chosen: Array) -> tuple[Any, None]:
            gradient = jax.grad(loss)(fit[0], *(a[chosen] for a in data))
            changes, opt_state = optimiser.update(jax.lax.pmean(gradient, CORE), fit[1])
            return (optax.apply_updates(fit[0], changes), opt_state), None

        acting, learning = jax.random.split(core_key(index))
        keys = jax.random.split(acting, (settings["rollout_steps"], 2))
        current, (obs, action, old, value, reward, done, returns) = jax.lax.scan(act, current, keys)
        last = network.apply(fit[0], current[0])[1]
        advantage = jax.lax.scan(back, (0 * last, last), (value, reward, done), reverse=True)[1]
        data = [
            a.reshape(size, *a.shape[2:]) for a in (obs, action, old, advantage, advantage + value)
        ]
        keys = jax.random.split(learning, settings["epochs"])
        orders = jax.vmap(lambda key: jax.random.permutation(key, size))(keys)
        minibatches = orders.reshape(-1, size // settings["minibatches"])
        episodes = jnp.maximum(jax.lax.psum(done.sum(), CORE), 1)
        mean_return = jax.lax.psum(returns.sum(), CORE) / episodes
        return jax.lax.scan(minimize, fit, minibatches)[0], current, mean_return

    weights = network.init(jax.random.key(0), start[0])
    fit = jax.device_put((weights, optimiser.init(weights)), NamedSharding(mesh, WHOLE))
    current = *start, jax.device_put(jnp.zeros(settings["num_envs"]), NamedSharding(mesh, SPLIT))
    specs: dict[str, Any] = {"in_specs": (WHOLE, SPLIT, WHOLE), "out_specs": (WHOLE, SPLIT, WHOLE)}
    spread = jax.shard_map(update, mesh=mesh, check_vma=False, **specs)
    program, _ = compiled(spread, fit, current, 0)
    for index in itertools.count():
        fit, current, mean_return = program(fit, current, index)
        yield float(mean_return)
