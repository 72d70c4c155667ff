"""Reading a blueprint's observation, and finding its loose end."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import BlockType, Machine
from factoriax.game.engine.slots import folded, u16
from factoriax.game.factories.links import Lanes, Links, among, over_tiles, union
from factoriax.game.factories.pieces import KINDS
from factoriax.game.factories.ports.geometry import neighbours
from factoriax.game.factories.ports.items import RAW, has_beyond, ores_by_item, parts_of_any
from factoriax.game.factories.ports.nearness import costs_of, nearness_to

Observation = Mapping[str, Array]  # of one blueprint, as its environment gives it


class Survey(NamedTuple):
    """What is known of the whole map before the loose end is chosen. Planes are flat."""

    pieces: Array
    links: Links
    carries: Lanes  # the set of items that each machine would give
    lacks: Lanes  # the set that each idle one on a way to the sink could use
    free: Array  # dry land with no machine
    crossable: Array  # [2, tiles]: the belts that a crossing from the kit could replace, by axis
    costs: Array  # [2, tiles]: of laying a line over each tile, by axis
    ores: Array  # [R]: those that the task's item is made of, each as a set; the fuel is first
    near_ores: Array  # [R, tiles]: the nearness to a free tile of each

    @classmethod
    def of(cls, obs: Observation) -> "Survey":
        """Return the survey of one observation."""
        ground, pieces = obs["block"].ravel(), (obs["machine"] | obs["direction"] << 4).ravel()
        links = Links.of(obs["block"], pieces)
        carries, lacks = (
            (obs[name][0].ravel(), obs[name][1].ravel()) for name in ("carries", "lacks")
        )
        dry = (ground != int(BlockType.WATER)) & (ground != int(BlockType.OUT_OF_BOUNDS))
        free = dry & among(links.kind, Machine.NONE)
        crossable = links.crossable() & (obs["kit"][KINDS.index(Machine.CROSSING)] > 0)
        costs = costs_of(free, crossable)
        ores = jnp.asarray(ores_by_item(links.ore.dtype))[obs["item"]]

        def nearness_to_ore(ore: Array) -> Array:
            return nearness_to(free & (links.ore & ore > 0), costs, links.side)

        near_ores = jax.vmap(nearness_to_ore)(ores)
        return cls(pieces, links, carries, lacks, free, crossable, costs, ores, near_ores)

    @property
    def side(self) -> int:
        """The side of the canvas."""
        return self.links.side

    def holds(self, *kinds: Machine) -> Array:
        """Return where a machine of one of these kinds stands."""
        found: Array = among(self.links.kind, *kinds)
        return found

    def offering(self, items: Array) -> Array:
        """Return where a machine would give one of this set of items."""
        found: Array = union(self.carries) & items > 0
        return found


class LooseEnd(NamedTuple):
    """The machine that the next piece is to feed."""

    tile: Array  # its index in a plane
    place: Array  # its (x, y)
    begins_line: Array  # whether no machine waits, so that a new line to the sink begins here
    vertical: Array  # on a crossing, whether it is the vertical lane that waits
    needed: Array  # the set of items that it lacks
    pending: Array  # the set of all that goes into what it or any other machine lacks


def find_loose_end(obs: Observation, survey: Survey) -> LooseEnd:
    """Return the last machine that waits for a line, or else the best place for a new line."""
    links, lacks = survey.links, survey.lacks
    is_sink, is_crossing = survey.holds(Machine.PALLET), survey.holds(Machine.CROSSING)
    # A line has been begun for a machine if one of its feeders lacks something too.
    begun = links.from_feeders(lacks)
    waits = [
        (lacked > 0) & (jnp.where(is_crossing, in_lane, union(begun)) == 0)
        for lacked, in_lane in zip(lacks, begun, strict=True)
    ]
    given_up = _cut_off(survey) & ~obs["capped"]
    tile = _last(union(waits) & ~is_sink & ~given_up)

    begins_line = tile < 0
    joinable = is_sink | links.delivering(obs["item"], survey.carries) & ~obs["capped"]
    tile = jnp.where(begins_line, _best_junction(survey, joinable), tile).astype(jnp.int32)
    vertical = is_crossing[tile] & ~waits[0][tile]
    lacked = jnp.where(vertical, lacks[1][tile], lacks[0][tile])
    needed = jnp.where(begins_line, links.set_of(obs["item"]), lacked)
    pending = parts_of_any(over_tiles(jnp.where(is_sink, 0, union(lacks))) | needed)
    y, x = jnp.divmod(tile, survey.side)
    return LooseEnd(tile, jnp.stack([x, y]), begins_line, vertical, needed, pending)


def _last(flags: Array) -> Array:
    """Return the highest tile that has its flag set, or -1."""
    return folded(jnp.maximum, flags * np.arange(1, len(flags) + 1, dtype=np.int16)).max() - 1


def _cut_off(survey: Survey) -> Array:
    """Return the tiles that lack an ore, or a thing made of ore, that no line can bring there."""
    lacks = union(survey.lacks)
    lacks_crafted = has_beyond(lacks, RAW)
    found: Array = union(
        (ore > 0)
        & (lacks_crafted | (lacks & ore > 0))
        & (union(neighbours(near, survey.side)) == 0)
        for ore, near in zip(survey.ores, survey.near_ores, strict=True)
    )
    return found


def _best_junction(survey: Survey, joinable: Array) -> Array:
    """Return the joinable tile whose free neighbour is nearest to all the ores together."""
    total = jnp.where(survey.free, sum(map(u16, survey.near_ores)), 0)
    nearest = functools.reduce(jnp.maximum, neighbours(total, survey.side))
    merit = jnp.where(joinable, nearest + 1, 0)
    return _last(merit == folded(jnp.maximum, merit).max())
