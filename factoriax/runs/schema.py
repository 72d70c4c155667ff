"""A run's settings as frozen dataclasses. `docs/training.md` explains each key.

A stored `config.yaml` that lacks a key gets the default here, so a new key's default must keep
the behaviour that runs had without it. `distributed.process_id` stays the last key: a file without
it was cut short.
"""

import dataclasses
from dataclasses import field
from typing import Any, Literal

from factoriax.agents.settings import MAX_SAMPLES, AgentConfig
from factoriax.settings import bounded

MAX_SEED = 2**31 - 1
MAX_MEMBERS = 1024
MAX_DEVICES = 256  # of one process
_MAX_UPDATES = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class LevelConfig:
    name: str = "fill_pallet"
    layout: Literal["random", "fixed"] = "random"
    max_timesteps: int | None = bounded(None, 1, 2**31 - 1)
    path: str | None = None  # level=file
    id: str | None = None  # level=gymnax and level=navix
    width: int | None = None  # these three for level=open_world
    height: int | None = None
    shares: dict[str, float] = field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class RewardConfig:
    name: str | None = None
    terms: dict[str, Any] = field(default_factory=dict)
    achievement_weights: dict[str, float] = field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class ObservationConfig:
    name: str | None = None
    radius: int | None = bounded(None, 0, 256)


@dataclasses.dataclass(frozen=True)
class MembersConfig:
    grid: dict[str, Any] = field(default_factory=dict)
    sample: dict[str, Any] = field(default_factory=dict)
    samples: int = bounded(8, 1, MAX_MEMBERS)


@dataclasses.dataclass(frozen=True)
class Interval:
    every_steps: int | None = bounded(None, 1)


@dataclasses.dataclass(frozen=True)
class EvalConfig(Interval):
    episodes: int = bounded(256, 1, 65_536)
    greedy: bool = False


@dataclasses.dataclass(frozen=True)
class CheckpointConfig(Interval):
    keep: int = bounded(2, 2)  # the newest may turn out damaged


@dataclasses.dataclass(frozen=True)
class ReplayConfig(Interval):
    enabled: bool = True


@dataclasses.dataclass(frozen=True)
class WandbConfig:
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str = "factoriax"
    entity: str | None = None
    group: str | None = None
    tags: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class DistributedConfig:
    enabled: bool = False
    coordinator: str | None = None
    num_processes: int | None = bounded(None, 1)
    process_id: int | None = bounded(None, 0)


@dataclasses.dataclass(frozen=True)
class Config:
    seed: int = bounded(0, 0, MAX_SEED - MAX_MEMBERS)
    num_seeds: int = bounded(1, 1, MAX_MEMBERS)
    total_steps: int = bounded(2_000_000, 1)
    run_dir: str | None = None
    init_from: str | None = None
    objective: Literal["score", "return", "success_rate"] = "score"
    devices: int | None = bounded(None, 1, MAX_DEVICES)
    level: LevelConfig = field(default_factory=LevelConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    observation: ObservationConfig = field(default_factory=ObservationConfig)
    agent: AgentConfig = field(default_factory=AgentConfig)
    members: MembersConfig = field(default_factory=MembersConfig)
    log: Interval = field(default_factory=Interval)
    eval: EvalConfig = field(default_factory=EvalConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    replay: ReplayConfig = field(default_factory=ReplayConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    distributed: DistributedConfig = field(default_factory=DistributedConfig)

    @property
    def budget(self) -> int:
        """In updates. A last part of an update is left out."""
        return self.total_steps // self.agent.steps_per_update


def size_problem(config: Config, devices: int) -> str | None:
    """Why PPO cannot work with these sizes on this many devices, if it cannot."""
    agent = config.agent
    for name in ("hidden", "channels"):
        if min(getattr(agent, name), default=0) < 1:
            return f"agent.{name} must list one or more sizes above 0, as [128,128]."
    if agent.num_envs % devices:
        return (
            f"agent.num_envs={agent.num_envs} does not divide between {devices} devices. "
            f"Use a multiple of {devices}, or set devices to one of: {_divisors(agent.num_envs)}."
        )
    update = f"agent.num_envs={agent.num_envs} x agent.rollout_steps={agent.rollout_steps}"
    samples = agent.steps_per_update // devices
    parts, what = samples, f"the {samples:,} steps of an update ({update})"
    if agent.memory:  # it learns from whole sequences
        parts, what = agent.num_envs // devices, f"agent.num_envs={agent.num_envs}"
    if parts % agent.minibatches:
        shared = f" on each of {devices} devices" if devices > 1 else ""
        return (
            f"agent.minibatches={agent.minibatches} does not divide {what}{shared}. "
            f"Choose from: {_divisors(parts)}."
        )
    if samples // agent.minibatches < 2:
        return (
            f"agent.minibatches={agent.minibatches} leaves one sample in a minibatch "
            f"({update}). Use fewer minibatches, or more steps."
        )
    if samples > MAX_SAMPLES:
        return f"An update ({update}) may have at most {MAX_SAMPLES:,} steps a device."
    if not 1 <= config.budget <= _MAX_UPDATES:
        return (
            f"total_steps={config.total_steps} must be from one update ({update} = "
            f"{agent.steps_per_update:,} steps) to {_MAX_UPDATES:,} updates."
        )
    return None


def _divisors(number: int) -> str:
    return ", ".join(str(n) for n in range(1, min(number, 64) + 1) if number % n == 0)
