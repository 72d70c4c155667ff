"""Sums that the compiled loop keeps, and the metrics that the host makes of them."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from factoriax.game.env.base import Environment, Info, reward_terms_of

TERM_PREFIX = "reward_terms/"
_EPISODE_KEYS = ("length", "return", "score", "success")


def step_totals(reward: Array, info: Info, term_weights: Mapping[str, Array]) -> dict[str, Array]:
    """Return what one step adds to its episode's return, length and reward terms."""
    terms = {
        TERM_PREFIX + name: value * term_weights.get(name, 1.0)
        for name, value in info.get("reward_terms", {}).items()
    }
    total = sum(terms.values()) if term_weights else reward
    length = jnp.ones_like(reward) * info.get("ticks", 1)
    return {"return": jnp.asarray(total), "length": length, **terms}


def total_names(env: Environment[Any, Any]) -> list[str]:
    return ["return", "length", *(TERM_PREFIX + name for name in reward_terms_of(env))]


def results(env: Environment[Any, Any], info: Info) -> dict[str, Array]:
    """Return the metrics that are read on an episode's last step."""
    found = {name: info[name] for name in ("score", "success")}
    if env.achievement_ids:
        found["achievements"] = info["achievements"][..., : len(env.achievement_ids)]
    return found


def with_score(metrics: dict[str, Any], score: Any, success: Any) -> dict[str, Any]:
    """Return episodes' metrics with the score that `Benchmark.settle` has since given."""
    return metrics | {"return": metrics["return"] + score, "score": score, "success": success}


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


class MetricSums(struct.PyTreeNode):
    """What has happened since the last row of metrics."""

    episodes: tuple[EpisodeSums, ...]  # for each level
    updates: Array
    metrics: dict[str, Array]  # the algorithm's, summed over the updates

    def row(self, envs: Sequence[Environment[Any, Any]], algorithm: str) -> dict[str, float]:
        each = {
            env.name: _episode_row(sums, env) for env, sums in zip(envs, self.episodes, strict=True)
        }
        row = each[envs[0].name] if len(envs) == 1 else _mixed_row(each)
        if self.updates:
            row |= {f"{algorithm}/{k}": float(v / self.updates) for k, v in self.metrics.items()}
        return row


def _episode_row(sums: EpisodeSums, env: Environment[Any, Any]) -> dict[str, float]:
    means = sums.means(env.achievement_ids)
    row = {name if "/" in name else f"episode/{name}": mean for name, mean in means.items()}
    return row | {"episode/count": int(sums.count)} if means else row


def _mixed_row(each: dict[str, dict[str, float]]) -> dict[str, float]:
    """Levels count alike in `episode/*`, since a mean over episodes would favour short ones."""
    row = {}
    if all(each.values()):
        for key in (f"episode/{name}" for name in _EPISODE_KEYS):
            row[key] = statistics.fmean(own[key] for own in each.values())
        row["episode/count"] = sum(own["episode/count"] for own in each.values())
    for level, own in each.items():
        for key, value in own.items():
            section, _, name = key.partition("/")
            row[f"{'levels' if section == 'episode' else section}/{level}/{name}"] = value
    return row
