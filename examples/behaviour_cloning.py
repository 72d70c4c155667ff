"""Behaviour cloning on a Minari dataset, tested on new layouts.

factoriax collect level=put_near agent=scripted --episodes 2000 --out mine/put_near-v1
python behaviour_cloning.py mine/put_near-v1
"""

import sys
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import minari
import numpy as np
import optax
from jax import Array

UPDATES, BATCH, TESTS = 3000, 256, 200


class Policy(nn.Module):
    @nn.compact
    def __call__(self, obs: Array, mask: Array) -> Array:
        """The flat view is three planes, 72 scalars and the mission's 10 flags."""
        block, machine, _ = jnp.split(obs[:, :-82], 3, axis=1)
        target = 1 + obs[:, -10:].argmax(axis=1, keepdims=True)
        planes = jnp.rint(9 * block) == 1, machine > 0, jnp.rint(10 * machine) == target
        x = jnp.hstack([*planes, nn.one_hot(jnp.rint(4 * obs[:, -80]) - 1, 4)])
        for size in (256, 256):
            x = nn.relu(nn.Dense(size)(x))
        return jnp.where(mask, nn.Dense(mask.shape[1])(x), -1e9)


def cloned(dataset: minari.MinariDataset) -> Any:
    """Return the policy's weights. An episode has one more observation and mask than actions."""
    steps = [(e.observations[:-1], e.infos["action_mask"][:-1], e.actions) for e in dataset]
    obs, mask, action = map(np.concatenate, zip(*steps, strict=True))
    weights = Policy().init(jax.random.key(0), obs[:1], mask[:1])
    adam = optax.adamw(optax.cosine_decay_schedule(3e-3, UPDATES), weight_decay=0.1)

    def loss(weights: Any, obs: Array, mask: Array, action: Array) -> Array:
        logits: Any = Policy().apply(weights, obs, mask)
        return optax.softmax_cross_entropy_with_integer_labels(logits, action).mean()

    @jax.jit
    def update(weights: Any, state: Any, *batch: Array) -> Any:
        change, state = adam.update(jax.grad(loss)(weights, *batch), state, weights)
        return optax.apply_updates(weights, change), state

    state = adam.init(weights)
    for rows in np.random.default_rng(0).integers(len(action), size=(UPDATES, BATCH)):
        weights, state = update(weights, state, obs[rows], mask[rows], action[rows])
    return weights


def success_rate(weights: Any, env: Any) -> float:
    logits, wins = jax.jit(Policy().apply), 0
    for seed in range(TESTS):
        (obs, info), ended = env.reset(seed=seed), False
        while not ended:
            action = np.argmax(logits(weights, obs[None], info["action_mask"][None]))
            obs, _, terminated, truncated, info = env.step(action)
            ended = terminated or truncated
        wins += info["success"]
    return wins / TESTS


if __name__ == "__main__":
    dataset = minari.load_dataset(sys.argv[1])
    rate = success_rate(cloned(dataset), dataset.recover_environment())
    print(f"Success on {TESTS} new layouts: {rate:.1%}")
