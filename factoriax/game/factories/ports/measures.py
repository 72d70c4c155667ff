"""What each port is told in numbers: the way to what it needs, and how the whole design stands.

Each amount is clipped and divided so that it is of the order of 1.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, Machine
from factoriax.game.engine.slots import folded
from factoriax.game.factories.links import union
from factoriax.game.factories.pieces import KINDS
from factoriax.game.factories.ports.geometry import NUM_PORTS, neighbours
from factoriax.game.factories.ports.items import ADVANCED, ASSEMBLED, RAW, SMELTED, parts_of_any
from factoriax.game.factories.ports.nearness import FAR, distances_from_ports, nearness_to
from factoriax.game.factories.ports.survey import LooseEnd, Observation, Survey

_PRESSING_ORES = 3  # that have bearings, besides the fuel
_TYPICAL_KIT = np.array([8, 64, 16, 4, 4, 8, 4], np.float32)  # by `KINDS`


def for_each_port(numbers: Array) -> Array:
    """Return `[4, n]` from `[n]` numbers that are the same for every port."""
    return jnp.tile(numbers, (NUM_PORTS, 1))


def facts(obs: Observation, survey: Survey, end: LooseEnd) -> Array:
    """Return `float32[n]`: what kind of item is needed, and what is left of the kit and time."""
    groups = np.array([RAW, SMELTED, ASSEMBLED, ADVANCED]).astype(end.needed.dtype)
    is_fed = union(survey.links.from_feeders(survey.carries))[end.tile] > 0
    kit, needs_several = obs["kit"], jnp.bitwise_count(end.needed) > 1
    flags = jnp.hstack([end.needed & groups > 0, needs_several, end.begins_line, is_fed])
    flags = jnp.hstack([flags, end.begins_line & is_fed, kit > 0, ~obs["capped"]])
    amounts = jnp.append(kit.clip(max=8) / 8, obs["steps_left"].clip(max=32) / 32)
    return jnp.hstack([flags, amounts], dtype=jnp.float32)


def bearings(obs: Observation, survey: Survey, end: LooseEnd) -> Array:
    """Return `float32[4, n]`: the way from each port to six targets, and the belts to spare.

    The targets are the nearest ore that the loose end lacks, the fuel, the three other ores that
    are most pressing, and a belt that already carries what the loose end lacks.
    """
    is_needed, is_part, is_pending = (
        survey.ores & items > 0 for items in (end.needed, parts_of_any(end.needed), end.pending)
    )
    supplies = survey.offering(end.needed) & survey.holds(Machine.CONVEYOR_BELT)
    near = jnp.vstack([survey.near_ores, nearness_to(supplies, survey.costs, survey.side)])
    distances = jax.vmap(lambda plane: distances_from_ports(plane, end.place, survey.side))(near)
    to_ores = jnp.where(is_pending[:, None, None], distances[:-1], FAR)
    to_needed = jnp.where(is_needed[:, None, None], to_ores, FAR).min(axis=0)
    shown = _fuel_and_pressing_ores(to_ores, is_part)
    targets = jnp.vstack([to_needed[None], to_ores[shown], distances[-1:]])  # [6, ports, 4]

    here = targets[..., :1]
    reachable = here < FAR
    beyond_best_port = here - here.min(axis=1, keepdims=True)
    parts = [reachable, here == 0, here == 1, jnp.where(reachable, here / 12, 0)]
    parts += [beyond_best_port.clip(max=4) / 2, _slopes(targets)]
    ways = jnp.concatenate(parts, axis=-1, dtype=jnp.float32).swapaxes(0, 1).reshape(NUM_PORTS, -1)

    to_lay = jnp.where(reachable[1:-1, :, 0], here[1:-1, :, 0], 0)  # to each ore that is shown
    belts = obs["kit"][KINDS.index(Machine.CONVEYOR_BELT)]
    spare = (belts - jnp.stack([to_lay.sum(axis=0), to_lay.max(axis=0)], axis=1)).clip(-12, 24) / 12
    uses = jnp.concatenate([flags[shown] for flags in (is_needed, is_part, is_pending)])
    return jnp.hstack([ways, spare, for_each_port(uses)], dtype=jnp.float32)


def _fuel_and_pressing_ores(distances: Array, is_part: Array) -> Array:
    """Return the indices of four ores. Parts of what is needed come first, then the nearest."""
    tie_breaks = np.arange(len(distances) - 1) / 4
    delay = distances[1:, :, 0].min(axis=1) + 2 * FAR * ~is_part[1:] + tie_breaks
    has_rank = (delay[:, None] > delay).sum(axis=1) == np.arange(_PRESSING_ORES)[:, None]
    return jnp.append(0, 1 + has_rank.argmax(axis=1))


def _slopes(distances: Array) -> Array:
    """Return how much farther a target is from a port's left, back and right than from the port."""
    return (distances[..., 1:] - distances[..., :1]).clip(-2, 2) / 2


def outlook_of(obs: Observation, survey: Survey, end: LooseEnd) -> Array:
    """Return `float32[4, n]`: what the lines that are still to come will meet.

    That is the way to the nearest crafter that waits for another line; how hemmed in the worst of
    those is, and how far from the ores; and what is left of the kit and the time.
    """
    side, free = survey.side, survey.free
    waiting = survey.holds(*CRAFTERS) & (jnp.bitwise_count(survey.lacks[0]) > 1)
    waiting &= np.arange(side**2) != end.tile

    def worst(plane: Array) -> Array:
        return folded(jnp.minimum, jnp.where(waiting, plane, np.uint8(FAR))).min()

    def joined_around(plane: Array, join: Callable[[Array, Array], Array] = jnp.add) -> Array:
        return functools.reduce(join, neighbours(plane, side))

    is_pending = survey.ores & end.pending > 0
    near_pending = jnp.where(is_pending[:, None], survey.near_ores, np.uint8(FAR))
    near_farthest = functools.reduce(jnp.minimum, near_pending)
    reach = FAR - worst(joined_around(near_farthest, jnp.maximum)).astype(jnp.float32)
    open_sides = worst(joined_around((near_farthest > 0).astype(np.uint8)))
    room = worst(joined_around(joined_around(free.astype(np.uint8)) * free))
    overall = [
        open_sides == np.arange(3),
        reach == FAR,
        reach % FAR / 12,
        room.clip(max=9) / 4,
        waiting.sum().clip(max=4) / 2,
        (obs["kit"] / _TYPICAL_KIT).clip(max=2),
        obs["steps_left"].clip(max=192) / 96,
    ]
    distances = distances_from_ports(nearness_to(waiting, survey.costs, side), end.place, side)
    here = distances[:, :1]
    way = [here < FAR, here.clip(max=12) / 6, _slopes(distances)]
    return jnp.hstack([*way, for_each_port(jnp.hstack(overall))], dtype=jnp.float32)
