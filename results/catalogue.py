"""The runs behind `baselines.md`, as arguments of `train.py`."""

from factoriax.levels.missions import MISSIONS
from factoriax.levels.skills import SKILLS

REWARDS = ("dense", "sparse", "shaped")
PLAYERS = ("random", "scripted")
_SEEDS = "num_seeds=3"
_RECORDS = "agent.bonus=records agent.bonus_weight=0.3"

OPEN_TRACK = (
    "level=easy_rocket observation=x_ray_global total_steps=4e6 agent.imitation_steps=4e6 "
    "agent.curriculum.source=scripted agent.curriculum.threshold=0 agent.curriculum.patience=700 "
    "agent.hidden=[128,128,128] agent.num_envs=256 agent.rollout_steps=16 agent.minibatches=16 "
    f"agent.lr=3e-3 agent.value_weight=0 {_SEEDS}"
)
PUBLISHED_TRACK = f"level=easy_rocket {_RECORDS} {_SEEDS}"


def trained(level: str, reward: str) -> str:
    return f"level={level} reward={reward} {_SEEDS}"


def played(level: str, player: str) -> str:
    """Under the dense reward, so that a skill level's returns compare with that reward's agent."""
    return f"level={level} reward=dense agent={player}"


def _scenario(level: str, runs: dict[str, str]) -> dict[str, str]:
    ours = {
        label: f"level={level} {more} {_SEEDS}".replace("  ", " ") for label, more in runs.items()
    }
    return ours | {player: f"level={level} agent={player}" for player in PLAYERS}


# Each is a table and a panel of curves: its rows' commands, by label.
SCENARIOS = {
    "EasyRocket": {"open track": OPEN_TRACK}
    | _scenario(
        "easy_rocket", {"published reward, records": _RECORDS, "published reward, no bonus": ""}
    ),
    "MinerBootstrap": _scenario(
        "miner_bootstrap",
        {"scripted curriculum": "agent.curriculum.source=scripted", "no curriculum": ""},
    ),
    "Mining": _scenario(
        "mining",
        {
            "ppo, local": "",
            "ppo, global": "observation=superficial_global",
            "ppo_cnn, global": "agent=ppo_cnn observation=superficial_global total_steps=3e5",
            "ppo_plain, local": "agent=ppo_plain",
            "ppo_plain, global": "agent=ppo_plain observation=superficial_global",
        },
    ),
    "ScienceTiers": _scenario("science_tiers", {"records": _RECORDS}),
    "Rocket": _scenario("rocket", {"records": _RECORDS}),
}
OTHERS = {
    "memory_corridor, ppo_gru": f"level=memory_corridor reward=shaped agent=ppo_gru {_SEEDS}",
    "craft_pallets, from pixels": "level=craft_pallets reward=shaped agent=ppo_cnn observation=pixels",
    "gymnax's CartPole": "level=gymnax level.id=CartPole-v1",
    "NAVIX's DoorKey": "level=navix level.id=Navix-DoorKey-5x5-v0",
}
COMMANDS = [
    *(command for table in SCENARIOS.values() for command in table.values()),
    *(trained(level.name, reward) for reward in REWARDS for level in SKILLS),
    *(trained(level.name, "shaped") for level in MISSIONS),
    *(played(level.name, player) for level in (*SKILLS, *MISSIONS) for player in PLAYERS),
    *OTHERS.values(),
]
