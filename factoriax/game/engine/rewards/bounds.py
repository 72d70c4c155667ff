"""What one step of a reward can pay."""

import functools
import inspect
import math

import numpy as np

from factoriax.game.engine.rewards import blocks, classic, missions

_ZERO_OR_ONE = (
    blocks.on_goal_reached,
    blocks.on_machine_pickup,
    missions.on_memory_success,
    missions.on_ordered_pickups_success,
    missions.on_put_near_success,
    missions.on_target_done,
    missions.on_target_fetched,
)
_NEVER_NEGATIVE = (
    blocks.science_reward,
    classic.sparse_mining_reward,
    classic.mining_reward,
    classic.sparse_pallet_crafting_reward,
    classic.sparse_miner_crafting_reward,
    classic.miner_throughput_reward,
    classic.dense_craft_reward,
    classic.dense_withdraw_reward,
    classic.dense_pickup_reward,
    classic.dense_assembler_reward,
)


def reward_bounds(reward: blocks.Reward) -> tuple[float, float]:
    """The least and the most, infinite where no bound is known."""
    if isinstance(reward, blocks.WeightedSum):
        scaled = [
            sorted(float(np.asarray(weight, np.float32)) * bound for bound in reward_bounds(term))
            for weight, term in reward.terms.values()
            if weight != 0
        ]
        return sum(low for low, _ in scaled), sum(high for _, high in scaled)

    function = reward.func if isinstance(reward, functools.partial) else reward
    arguments = {name: p.default for name, p in inspect.signature(reward).parameters.items()}
    if function is classic.achievement_reward:
        weights = np.asarray(arguments["weights"])
        return float(weights[weights < 0].sum()), float(weights[weights > 0].sum())
    if function in (blocks.time_cost, blocks.wall_hit_cost):
        return min(-arguments["cost"], 0.0), max(-arguments["cost"], 0.0)
    if function is blocks.free:
        return 0.0, 0.0
    if function in _ZERO_OR_ONE:
        return 0.0, 1.0
    return (0.0 if function in _NEVER_NEGATIVE else -math.inf), math.inf
