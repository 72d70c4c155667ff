"""The built-in rewards by name, and what one step of each can pay."""

import functools
import inspect
import math

import numpy as np

from factoriax.common.registry import Registry
from factoriax.game.engine.rewards.blocks import (
    DEFAULT_TASK,
    Reward,
    WeightedSum,
    compose,
    free,
    from_transition,
    on_goal_reached,
    on_machine_pickup,
    potential_difference,
    science_reward,
    time_cost,
    wall_hit_cost,
)
from factoriax.game.engine.rewards.classic import (
    achievement_reward,
    dense_assembler_reward,
    dense_belt_reward,
    dense_craft_reward,
    dense_deploy_reward,
    dense_deposit_reward,
    dense_fill_pallet_reward,
    dense_pickup_reward,
    dense_withdraw_reward,
    miner_output_reward,
    miner_throughput_reward,
    mining_reward,
    pallet_filling_reward,
    player_inventory_reward,
    sparse_miner_crafting_reward,
    sparse_mining_reward,
    sparse_pallet_crafting_reward,
)
from factoriax.game.engine.rewards.missions import (
    on_memory_success,
    on_ordered_pickups_success,
    on_put_near_success,
    on_target_done,
    on_target_fetched,
)

__all__ = [
    "DEFAULT_TASK",
    "REWARDS",
    "Reward",
    "WeightedSum",
    "achievement_reward",
    "compose",
    "dense_assembler_reward",
    "dense_belt_reward",
    "dense_craft_reward",
    "dense_deploy_reward",
    "dense_deposit_reward",
    "dense_fill_pallet_reward",
    "dense_pickup_reward",
    "dense_withdraw_reward",
    "free",
    "from_transition",
    "miner_output_reward",
    "miner_throughput_reward",
    "mining_reward",
    "on_goal_reached",
    "on_machine_pickup",
    "on_memory_success",
    "on_ordered_pickups_success",
    "on_put_near_success",
    "on_target_done",
    "on_target_fetched",
    "pallet_filling_reward",
    "player_inventory_reward",
    "potential_difference",
    "science_reward",
    "sparse_miner_crafting_reward",
    "sparse_mining_reward",
    "sparse_pallet_crafting_reward",
    "time_cost",
    "wall_hit_cost",
]

REWARDS: Registry[Reward] = Registry(
    "reward",
    {
        "sparse_mining": sparse_mining_reward,
        "mining": mining_reward,
        "sparse_pallet_crafting": sparse_pallet_crafting_reward,
        "sparse_miner_crafting": sparse_miner_crafting_reward,
        "miner_output": miner_output_reward,
        "miner_throughput": miner_throughput_reward,
        "pallet_filling": pallet_filling_reward,
        "player_inventory": player_inventory_reward,
        "dense_craft": dense_craft_reward,
        "dense_fill_pallet": dense_fill_pallet_reward,
        "dense_deploy": dense_deploy_reward,
        "dense_withdraw": dense_withdraw_reward,
        "dense_deposit": dense_deposit_reward,
        "dense_pickup": dense_pickup_reward,
        "dense_belt": dense_belt_reward,
        "dense_assembler": dense_assembler_reward,
        "free": free,
        "time_cost": time_cost,
        "wall_hit_cost": wall_hit_cost,
        "on_goal_reached": on_goal_reached,
        "on_machine_pickup": on_machine_pickup,
        "on_target_done": on_target_done,
        "on_target_fetched": on_target_fetched,
        "on_put_near_success": on_put_near_success,
        "on_ordered_pickups_success": on_ordered_pickups_success,
        "on_memory_success": on_memory_success,
        "science": science_reward,
    },
)
"""The rewards that mean the same on every level, by name. Assign to a name to add one."""

_ZERO_OR_ONE = (
    on_goal_reached,
    on_machine_pickup,
    on_memory_success,
    on_ordered_pickups_success,
    on_put_near_success,
    on_target_done,
    on_target_fetched,
)
_NEVER_NEGATIVE = (
    science_reward,
    sparse_mining_reward,
    mining_reward,
    sparse_pallet_crafting_reward,
    sparse_miner_crafting_reward,
    miner_throughput_reward,
    dense_craft_reward,
    dense_withdraw_reward,
    dense_pickup_reward,
    dense_assembler_reward,
)


def reward_bounds(reward: Reward) -> tuple[float, float]:
    """Return the least and the most that one step can pay, infinite where no bound is known."""
    if isinstance(reward, WeightedSum):
        scaled = [
            sorted(float(np.asarray(weight, np.float32)) * bound for bound in reward_bounds(term))
            for weight, term in reward.terms.values()
            if weight != 0
        ]
        return sum(low for low, _ in scaled), sum(high for _, high in scaled)

    function = reward.func if isinstance(reward, functools.partial) else reward
    arguments = {name: p.default for name, p in inspect.signature(reward).parameters.items()}
    if function is achievement_reward:
        weights = np.asarray(arguments["weights"])
        return float(weights[weights < 0].sum()), float(weights[weights > 0].sum())
    if function in (time_cost, wall_hit_cost):
        return min(-arguments["cost"], 0.0), max(-arguments["cost"], 0.0)
    if function is free:
        return 0.0, 0.0
    if function in _ZERO_OR_ONE:
        return 0.0, 1.0
    return (0.0 if function in _NEVER_NEGATIVE else -math.inf), math.inf
