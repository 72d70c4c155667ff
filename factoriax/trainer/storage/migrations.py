"""Reading what earlier releases stored as if it were in today's formats."""

import dataclasses
import re
from typing import Any, TypeVar

import jax

from factoriax.common.settings import flatten
from factoriax.game.engine.constants import CRAFTERS, ItemType
from factoriax.game.levels import LEVELS
from factoriax.trainer.building.levels import FOREIGN, factory_levels
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.weights import LabelledWeights
from factoriax.trainer.plugins import with_public_targets

T = TypeVar("T")

# What a file of format 1 means where it leaves these out.
_FORMAT_1_AGENT = {
    "_target_": "factoriax.agents.PPO",
    "num_envs": 128,
    "rollout_steps": 32,
    "gamma": 0.99,
    "bootstrap_time_limit": True,
    "advantage_floor": 0.0,
    "adam_eps": 1e-5,
}
_BASELINES = {
    "scripted": ("factoriax.agents.Scripted", ()),
    "random": ("factoriax.agents.Random", ("action_mask",)),
}
_OF_EVERY_ALGORITHM = tuple(field.name for field in dataclasses.fields(Algorithm))
# The start of an array's name today, and in a checkpoint of format 1.
_FORMAT_1_NAMES = {
    "state-actors-0-states": "state-actors-batch",
    "state-actors-0-reported": "state-actors-whole",
    "state-actors-0-bonus": "state-actors-records",
    "state-actors-0-": "state-actors-",
    "state-carry-": "state-actors-carry-",
    "state-algorithm-": "state-moments-",
    "state-bonus-(target|predictor|moments-0-mu|moments-0-nu)-": r"state-novelty-\1-params-",
    "state-bonus-": "state-novelty-",
    "state-starts_per_env-0-": "state-bank-",
    "state-starts-0-": "state-frontier-",
    "sums-episodes-0-": "tally-episodes-",
    "sums-metrics-": "tally-diagnostics-",
    "sums-": "tally-",
}
UNREAD = ("state-actors-obs",)  # format 1 kept the observations, which follow from the states


def migrated_config(data: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the data of a `config.yaml` of any format as that of format 3. It calls no plug-in."""
    if version >= 3:
        return data
    if "command" in data:
        raise ValueError(f"format {version} has no key command")
    data = with_public_targets(_as_format_2(data, version), stored=True)
    level, agent = data.get("level", {}), data["agent"]
    choices = {
        "level": "custom" if level.get("_target_") else level.get("name"),
        "reward": None,  # the settings name these two, whether or not the user chose them
        "observation": None,
        "agent": _agent_choice(agent, bool(data.get("skills"))),
    }
    return data | {"command": {"choices": choices, "overrides": []}}


def _agent_choice(agent: dict[str, Any], skills: bool) -> str | None:
    """Return the `agent=` of a run from before format 3, which did not record it.

    Each of the choices that those releases had is known by the part that only it brought.
    """
    flat = flatten(agent)
    module, _, algorithm = str(agent["_target_"]).rpartition(".")
    if module != "factoriax.agents":
        return None
    if algorithm != "PPO":
        return "pqn_gru" if algorithm == "PQN" and agent.get("memory") else algorithm.lower()
    marks = {
        "ppo_search": skills and flat.get("curriculum.source") == "search",
        "ppo_transformer": flat.get("core._target_") == f"{module}.networks.GatedTransformerXL",
        "ppo_tiles": flat.get("network._target_") == f"{module}.networks.TileHead",
        "ppo_plain": agent.get("decode") is False and agent.get("activation") == "tanh",
        "ppo_cnn": agent.get("torso") == "cnn",
        "ppo_attention": agent.get("torso") == "attention",
        "ppo_designer": agent.get("outlook"),
        "ppo_gru": agent.get("memory"),
    }
    return next((name for name, is_marked in marks.items() if is_marked), "ppo")


def _as_format_2(data: dict[str, Any], version: int) -> dict[str, Any]:
    """Format 1 had one algorithm, and so did not name it. Nor were version 1's rules named."""
    if "rules_version" not in (level := data.get("level", {})) and _keeps_surplus(level):
        data = data | {"level": level | {"rules_version": 1}}
    data = {"objective": "score"} | data | {"reward": _with_time_cost(data.get("reward", {}))}
    if version == 1:
        return _without_kind(data | {"agent": _FORMAT_1_AGENT | data.get("agent", {})})
    return _without_kind(_with_named_reward(data))


def _without_kind(data: dict[str, Any]) -> dict[str, Any]:
    """Scripted and random play were kinds of PPO, and stored all of its settings."""
    agent = dict(data.get("agent", {}))
    if (kind := agent.pop("kind", "ppo")) == "ppo":
        return data | {"agent": agent}
    target, own = _BASELINES[kind]
    kept = {key: agent[key] for key in (*_OF_EVERY_ALGORITHM, *own) if key in agent}
    return data | {"total_steps": 0, "agent": {"_target_": target, **kept}}


def _keeps_surplus(level: Any) -> bool:
    """Whether a machine on this level may do so. On any other, the rules' versions are alike."""
    level = {"name": level} if isinstance(level, str) else level
    name = "" if level.get("_target_") else level.get("name", "")
    if name == "mix":
        return any(map(_keeps_surplus, level["of"]))
    if name not in LEVELS:
        return name not in (*factory_levels(), *FOREIGN)
    params, items = LEVELS[name].params, getattr(LEVELS[name].generate, "start_items", ItemType)
    return bool(params.keep_surplus) and params.starting_from(items).can_hold(*CRAFTERS)


def _with_time_cost(reward: dict[str, Any]) -> dict[str, Any]:
    """`action_cost` was another name for it. A term keeps its name, which its metrics have."""
    terms = dict(reward.get("terms", {}))
    if reward.get("name") == "action_cost":
        reward = reward | {"name": None if terms else "time_cost"}
        terms = terms and {"action_cost": None} | terms
    for name, term in terms.items():
        spec = term if isinstance(term, dict) else {"weight": 1.0 if term is None else term}
        if spec.get("reward", name) == "action_cost" and "_target_" not in spec:
            terms[name] = spec | {"reward": "time_cost"}
        elif re.fullmatch(r"factoriax\..*\.action_cost", str(spec.get("_target_"))):
            terms[name] = spec | {"_target_": "factoriax.engine.rewards.time_cost"}
    return reward | {"terms": terms}


def _with_named_reward(data: dict[str, Any]) -> dict[str, Any]:
    """A mix of levels with different defaults named no reward while `dense` was one of them."""
    reward = data.get("reward", {})
    first, *_ = data.get("level", {}).get("of") or [None]
    name = first.get("name") if isinstance(first, dict) else first
    if first is None or name in factory_levels() or reward.get("name") or reward.get("terms"):
        return data
    return data | {"reward": reward | {"name": "classic"}}


def stored_key(version: int, key: str) -> str:
    """What a checkpoint of this format calls an array."""
    for today, then in _FORMAT_1_NAMES.items() if version == 1 else ():
        if re.match(today, key):
            return re.sub(today, then, key, count=1)
    return key


def named_as_in(version: int, tree: T) -> T:
    """Format 1 stored layers under Flax's automatic names."""

    def is_weights(part: object) -> bool:
        return isinstance(part, LabelledWeights)

    def unlabelled(part: Any) -> Any:
        if version > 1 or not is_weights(part):
            return part
        return dataclasses.replace(part, names=tuple(map("-".join, part.paths)))

    renamed: T = jax.tree.map(unlabelled, tree, is_leaf=is_weights)
    return renamed
