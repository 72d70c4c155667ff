"""The defaults of `total_steps` and `agent.num_envs`, which depend on the hardware."""

import dataclasses
from typing import Any

import jax
from omegaconf import DictConfig, OmegaConf

from factoriax import LEVELS
from factoriax.config.defaults import built_in
from factoriax.config.schema import Config
from factoriax.factories import FACTORY_LEVELS
from factoriax.settings import bounded, convert, parse

# By default an accelerator makes as many updates as a CPU, of a batch this many times as large.
ACCELERATOR_SCALE = 16


@dataclasses.dataclass(frozen=True)
class _CpuSizes:
    """What `total_steps` and `agent.num_envs` default to on a CPU. `train.yaml` sets them."""

    total_steps: int | None  # None for a mix: the sum of its levels'
    num_envs: int
    budget_factor: int = bounded(dataclasses.MISSING, 1)  # for an algorithm that needs more steps


def default_sizes(root: DictConfig) -> tuple[Any, Any]:
    """`total_steps` and `agent.num_envs`: as given, or else for this hardware."""
    sizes = parse(_CpuSizes, dict(root.cpu_sizes), "cpu_sizes.")
    mixed = root.level.of if OmegaConf.is_list(root.level.of) else []
    budget = sizes.total_steps or sum(map(_cpu_budget, mixed)) or Config.total_steps
    budget *= sizes.budget_factor
    scale = 1 if jax.default_backend() == "cpu" else ACCELERATOR_SCALE
    steps = convert(int | None, root.total_steps, "total_steps")
    while scale > 1 and steps is not None and steps < scale * budget:
        scale //= 2  # or a short run would make too few updates to learn
    envs = root.agent.num_envs
    return (
        scale * budget if steps is None else steps,
        scale * sizes.num_envs if envs is None else envs,
    )


def _cpu_budget(level: object) -> int:
    """The steps that a level of a mix gets by itself."""
    own = built_in("level", level) if level in (*LEVELS, *FACTORY_LEVELS) else {}
    return int(own.get("cpu_sizes", {}).get("total_steps", Config.total_steps))
