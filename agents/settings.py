"""The agent's settings. `docs/training.md` explains each."""

import dataclasses
from typing import Literal

from flax import struct
from jax import Array

from factoriax.settings import bounded

MAX_SAMPLES = 2**26  # of an update on one device, which leaves `shuffled` six random bits


@dataclasses.dataclass(frozen=True)
class CurriculumConfig:
    source: Literal["none", "scripted", "own"] = "none"
    stages: int = bounded(16, 1, 256)
    true_starts: float = bounded(0.25, 0, 1)
    threshold: float = bounded(0.5, 0, 1)
    patience: int | None = bounded(None, 1)


@dataclasses.dataclass(frozen=True)
class AgentConfig:
    kind: Literal["ppo", "scripted", "random"] = "ppo"
    # The network
    torso: Literal["mlp", "cnn"] = "mlp"
    hidden: tuple[int, ...] = (128, 128)
    channels: tuple[int, ...] = (16, 8)
    memory: int = bounded(0, 0)
    activation: Literal["relu", "tanh"] = "relu"
    separate_critic: bool = False
    dtype: Literal["float32", "bfloat16"] = "float32"
    # What it is shown
    decode: bool = True
    vocabulary: Literal["level", "full"] = "level"
    detail_radius: int | None = bounded(2, 1, 256)
    bearings: bool = True
    attention: int = bounded(2, 0, 16)
    action_mask: bool = True
    # Sizes
    num_envs: int = bounded(128, 1)
    rollout_steps: int = bounded(32, 1)
    minibatches: int = bounded(8, 1)
    epochs: int = bounded(2, 1)
    # Switches
    anneal_lr: bool = True
    scale_rewards: bool = True
    bootstrap_time_limit: bool = True
    stagger: bool = True
    bonus: Literal["none", "rnd", "records"] = "none"
    # Help with hard levels
    imitation_steps: int = bounded(0, 0)
    curriculum: CurriculumConfig = CurriculumConfig()
    # Traced, as `Tuning`
    lr: float = bounded(2e-3, 0)
    gamma: float = bounded(0.99, 0, 1)
    gae_lambda: float = bounded(0.9, 0, 1)
    clip: float = bounded(0.2, 0)
    entropy: float = bounded(0.01, 0)
    value_weight: float = bounded(0.5, 0)
    max_grad_norm: float = bounded(0.5, 0)
    bonus_weight: float = bounded(0.1, 0)

    @property
    def steps_per_update(self) -> int:
        return self.num_envs * self.rollout_steps


class Tuning(struct.PyTreeNode):
    """The settings that change no shape, so that members under one compile can differ in them."""

    lr: Array
    gamma: Array
    gae_lambda: Array
    clip: Array
    entropy: Array
    value_weight: Array
    max_grad_norm: Array
    bonus_weight: Array
    term_weights: dict[str, Array]  # of the reward's terms that the members differ in


TUNABLE = tuple(f.name for f in dataclasses.fields(Tuning) if f.name != "term_weights")
