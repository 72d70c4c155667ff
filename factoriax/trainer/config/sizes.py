"""The defaults that depend on the hardware: `total_steps`, `agent.num_envs` and `agent.dtype`."""

import dataclasses
import math
from typing import Any

import jax
from omegaconf import DictConfig, OmegaConf

from factoriax.common.settings import bounded, convert, parse
from factoriax.game.factories.levels import FACTORY_LEVELS
from factoriax.game.levels import LEVELS
from factoriax.trainer.config.agent import algorithm_class
from factoriax.trainer.config.defaults import built_in
from factoriax.trainer.config.schema import Config
from factoriax.trainer.plugins import TARGET

_LONG_LEVEL = 1_000_000  # steps on a CPU. A card solves a shorter one in a second, as it is.
_MOST_SCALE = 64
_ENVS_PER_MULTIPROCESSOR, _ENVS_PER_GIB = 64, 256  # of a card
_ENVS_OF_OTHERS = 2048  # on an accelerator that tells neither


@dataclasses.dataclass(frozen=True)
class _CpuSizes:
    """What `total_steps` and `agent.num_envs` default to on a CPU. `train.yaml` sets them."""

    total_steps: int | None  # None for a mix: the sum of its levels'
    num_envs: int
    budget_factor: int = bounded(dataclasses.MISSING, 1)  # for an algorithm that needs more steps


def default_sizes(root: DictConfig) -> tuple[Any, Any]:
    """Return `total_steps` and `agent.num_envs`: as given, or else for this hardware.

    An accelerator makes as many updates as a CPU. On a long level, or with more steps than the
    level's own, its batch is larger by a power of two.
    """
    sizes = parse(_CpuSizes, dict(root.cpu_sizes), "cpu_sizes.")
    mixed = root.level.of if OmegaConf.is_list(root.level.of) else []
    each = [sizes.total_steps] if sizes.total_steps else list(map(_cpu_budget, mixed))
    budget = (sum(each) or Config.total_steps) * sizes.budget_factor
    steps = convert(int | None, root.total_steps, "total_steps")
    scale = _MOST_SCALE if steps or max(each, default=0) >= _LONG_LEVEL else 1
    filling = _filling_batch(jax.local_devices()[0])
    while scale > 1 and (scale * sizes.num_envs > filling or scale * budget > (steps or math.inf)):
        scale //= 2
    envs = root.agent.num_envs
    return (
        scale * budget if steps is None else steps,
        scale * sizes.num_envs if envs is None else envs,
    )


def _filling_batch(device: Any) -> int:
    """How many environments keep a device busy, and leave it memory for a large observation."""
    if device.platform == "cpu":
        return 1
    if not hasattr(device, "compute_capability"):
        return _ENVS_OF_OTHERS
    busy = 2 ** round(math.log2(_ENVS_PER_MULTIPROCESSOR * device.core_count))
    memory = (device.memory_stats() or {}).get("bytes_limit", math.inf)
    return int(min(busy, _ENVS_PER_GIB * memory / 2**30))


def _cpu_budget(level: object) -> int:
    """The steps that a level of a mix gets by itself."""
    own = built_in("level", level) if level in (*LEVELS, *FACTORY_LEVELS) else {}
    return int(own.get("cpu_sizes", {}).get("total_steps", Config.total_steps))


def default_dtype(root: DictConfig) -> str | None:
    """Return `bfloat16` where the device multiplies in it and the algorithm learns well in it."""
    device = jax.local_devices()[0]
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    if device.platform != "tpu" and not (generation.isdigit() and int(generation) >= 8):
        return None
    suits = getattr(algorithm_class(root.agent[TARGET]), "suits_bfloat16", False)
    return "bfloat16" if suits else None
