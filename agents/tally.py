"""Sums that the compiled loop keeps, and the metrics that the host makes of them."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from factoriax.agents.settings import Tuning
from factoriax.env.base import Environment, Info

TERM_PREFIX = "reward_terms/"


def payments(reward: Array, info: Info, tuning: Tuning) -> dict[str, Array]:
    """What one step adds to its episode's return, length and reward terms."""
    terms = {
        TERM_PREFIX + name: value * tuning.term_weights.get(name, 1.0)
        for name, value in info.get("reward_terms", {}).items()
    }
    total = sum(terms.values()) if tuning.term_weights else reward
    return {"return": jnp.asarray(total), "length": jnp.ones_like(reward), **terms}


def payment_names(env: Environment[Any, Any]) -> list[str]:
    return ["return", "length", *(TERM_PREFIX + name for name in env.reward_terms)]


def results(env: Environment[Any, Any], info: Info) -> dict[str, Array]:
    """What is read on an episode's last step."""
    found = {name: info[name] for name in ("score", "success")}
    if env.achievement_ids:
        found["achievements"] = info["achievements"][..., : len(env.achievement_ids)]
    return found


class EpisodeSums(struct.PyTreeNode):
    count: Array
    sums: dict[str, Array]

    @classmethod
    def over(cls, counted: Array, values: dict[str, Array]) -> "EpisodeSums":
        """The sums over the counted episodes. Each value has the axes of `counted` first."""
        axes = tuple(range(counted.ndim))

        def total(value: Array) -> Array:
            chosen = jnp.expand_dims(counted, tuple(range(counted.ndim, value.ndim)))
            return jnp.where(chosen, value, 0).sum(axes, jnp.float32)

        return cls(counted.sum(dtype=jnp.float32), {k: total(v) for k, v in values.items()})

    def means(self, achievement_ids: Sequence[str]) -> dict[str, float]:
        """By name, with `achievements/<id>` for each achievement. Empty if no episode ended."""
        if not self.count:
            return {}
        means = {k: np.asarray(v, np.float64) / float(self.count) for k, v in self.sums.items()}
        rates = zip(achievement_ids, means.pop("achievements", ()), strict=True)
        return {k: float(v) for k, v in means.items()} | {
            f"achievements/{name}": float(rate) for name, rate in rates
        }


class Tally(struct.PyTreeNode):
    """What has happened since the last row of metrics."""

    episodes: EpisodeSums
    updates: Array
    diagnostics: dict[str, Array]  # summed over the updates

    def metrics(self, achievement_ids: Sequence[str]) -> dict[str, float]:
        means = self.episodes.means(achievement_ids)
        row = {name if "/" in name else f"episode/{name}": mean for name, mean in means.items()}
        if means:
            row["episode/count"] = int(self.episodes.count)
        if self.updates:
            row |= {f"ppo/{k}": float(v / self.updates) for k, v in self.diagnostics.items()}
        return row
