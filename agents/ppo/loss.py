"""PPO's clipped objective."""

from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

if TYPE_CHECKING:
    import distrax

_MAX_LOG_RATIO = 20.0  # keeps the ratio finite for a choice that was all but impossible


class Targets(NamedTuple):
    legal: Array
    choice: Array
    log_prob: Array  # of that choice, when it was made
    advantage: Array
    value: Array
    label: Array | None = None  # a teacher's choice


def clipped_objective(
    choices: "distrax.Categorical", targets: Targets, clip: float, floor: float = 0.0
) -> tuple[Array, dict[str, Array]]:
    """As a loss, with its metrics."""
    log_ratio = choices.log_prob(targets.choice) - targets.log_prob
    ratio = jnp.exp(jnp.minimum(log_ratio, _MAX_LOG_RATIO))
    spread = jnp.maximum(targets.advantage.std(), floor) + 1e-8
    advantage = (targets.advantage - targets.advantage.mean()) / spread
    clipped = jnp.clip(ratio, 1 - clip, 1 + clip)
    return -jnp.minimum(ratio * advantage, clipped * advantage).mean(), {
        "approx_kl": jnp.mean(ratio - 1 - log_ratio),
        "clip_fraction": jnp.mean(ratio != clipped),
    }


def explained_variance(values: Array, targets: Array) -> Array:
    return 1 - jnp.var(targets - values) / (jnp.var(targets) + 1e-8)
