"""PPO's clipped objective."""

from typing import NamedTuple

import distrax
import jax.numpy as jnp
from jax import Array

from factoriax.agents.settings import Tuning


class Targets(NamedTuple):
    choice: Array
    log_prob: Array  # of that choice, when it was made
    advantage: Array
    value: Array


def ppo_loss(
    choices: distrax.Categorical, values: Array, targets: Targets, tuning: Tuning
) -> tuple[Array, dict[str, Array]]:
    log_ratio = choices.log_prob(targets.choice) - targets.log_prob
    ratio = jnp.exp(log_ratio)
    advantage = (targets.advantage - targets.advantage.mean()) / (targets.advantage.std() + 1e-8)
    clipped = jnp.clip(ratio, 1 - tuning.clip, 1 + tuning.clip)
    policy_loss = -jnp.minimum(ratio * advantage, clipped * advantage).mean()
    value_loss = 0.5 * jnp.mean((values - targets.value) ** 2)
    entropy = choices.entropy().mean()
    return policy_loss + tuning.value_weight * value_loss - tuning.entropy * entropy, {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "approx_kl": jnp.mean(ratio - 1 - log_ratio),
        "clip_fraction": jnp.mean(ratio != clipped),
    }


def explained_variance(values: Array, targets: Array) -> Array:
    return 1 - jnp.var(targets - values) / (jnp.var(targets) + 1e-8)
