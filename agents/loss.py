"""PPO's clipped objective."""

from typing import NamedTuple

import distrax
import jax.numpy as jnp
from jax import Array

from factoriax.agents.imitation import NO_LABEL
from factoriax.agents.settings import Tuning

_MAX_LOG_RATIO = 20.0  # keeps the ratio finite for a choice that was all but impossible


class Targets(NamedTuple):
    choice: Array
    log_prob: Array  # of that choice, when it was made
    advantage: Array
    value: Array
    label: Array | None = None  # a teacher's choice


def ppo_loss(
    choices: distrax.Categorical, values: Array, targets: Targets, tuning: Tuning
) -> tuple[Array, dict[str, Array]]:
    log_ratio = choices.log_prob(targets.choice) - targets.log_prob
    ratio = jnp.exp(jnp.minimum(log_ratio, _MAX_LOG_RATIO))
    advantage = (targets.advantage - targets.advantage.mean()) / (targets.advantage.std() + 1e-8)
    clipped = jnp.clip(ratio, 1 - tuning.clip, 1 + tuning.clip)
    policy_loss = -jnp.minimum(ratio * advantage, clipped * advantage).mean()
    value_loss = 0.5 * jnp.mean((values - targets.value) ** 2)
    entropy = choices.entropy().mean()
    acting, diagnostics = policy_loss - tuning.entropy * entropy, {}
    if targets.label is not None:  # while there are labels, they replace PPO's objective
        labelled = targets.label != NO_LABEL
        surprise = -jnp.where(labelled, choices.log_prob(jnp.maximum(targets.label, 0)), 0).mean()
        acting, diagnostics = (
            jnp.where(labelled.any(), surprise, acting),
            {"imitation_loss": surprise},
        )
    return acting + tuning.value_weight * value_loss, diagnostics | {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "approx_kl": jnp.mean(ratio - 1 - log_ratio),
        "clip_fraction": jnp.mean(ratio != clipped),
    }


def explained_variance(values: Array, targets: Array) -> Array:
    return 1 - jnp.var(targets - values) / (jnp.var(targets) + 1e-8)
