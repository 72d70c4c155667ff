"""The runs behind `baselines.md`, as arguments of `train.py`."""

from factoriax.levels.missions import MISSIONS
from factoriax.levels.skills import SKILLS

REWARDS = ("dense", "sparse", "shaped")
SEEDS = "num_seeds=3"


def trained(level: str, reward: str) -> str:
    return f"level={level} reward={reward} {SEEDS}"


def played(level: str, agent: str) -> str:
    """Under the dense reward, so that a skill level's returns compare with that reward's agent."""
    return f"level={level} reward=dense agent={agent}"


COMMANDS = [
    *(trained(level.name, reward) for reward in REWARDS for level in SKILLS),
    *(trained(level.name, "shaped") for level in MISSIONS),
    *(played(level.name, a) for level in (*SKILLS, *MISSIONS) for a in ("random", "scripted")),
]
