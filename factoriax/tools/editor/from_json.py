"""A level from the reference's editor as YAML, with a list of what YAML cannot say of it."""

import collections
import dataclasses
import functools
from collections.abc import Mapping

import jax
import numpy as np

from factoriax.game.engine.achievements import Achievement, has_machines, holds_item
from factoriax.game.engine.constants import MINEABLE_BLOCKS, BlockType, Direction, ItemType, Machine
from factoriax.game.engine.snapshots import to_arrays
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.levels import Level
from factoriax.tools.editor.draft import Spot, Tile, stacks
from factoriax.tools.editor.source import Source
from factoriax.tools.editor.splice import flow

_TEMPLATE = """version: 1
name: {name}
steps: {steps}
keep_surplus: {keep_surplus}

map: |
  .

goal: {{placed: rocket}}

achievements:
{achievements}
"""
# A condition: its key in YAML, and the argument that names what is counted.
_COUNTS = {holds_item: ("holds", "item"), has_machines: ("placed", "machine")}

Changes = dict[str, list[Spot]]  # what was done, and to which tiles


def as_yaml(level: Level) -> tuple[bytes, list[str]]:
    """The file's text, and a sentence for each way in which its level differs from this one."""
    entries = {a.id: _achievement(a) for a in level.achievements}
    text = _TEMPLATE.format(
        name=flow(level.name),
        steps=level.params.max_timesteps,
        keep_surplus=str(level.params.keep_surplus).lower(),
        achievements="\n".join(f"  - {flow(entry)}" for entry in entries.values() if entry),
    )
    arrays = jax.device_get(jax.jit(lambda key: to_arrays(level.generate(key)))(jax.random.key(0)))
    changes: Changes = collections.defaultdict(list)
    height, width = arrays["block"].shape
    tiles = {(x, y): _tile(arrays, (x, y), changes) for y, x in np.ndindex(height, width)}
    carried = [stacks(dict(zip(ItemType, r.tolist(), strict=True))) for r in arrays["inventory"]]
    spots = [(x, y) for x, y in arrays["player_position"].tolist()]
    for spot, held in zip(spots, carried, strict=True):
        if tiles[spot].player:
            changes["A second player on one tile is left out"].append(spot)
            continue
        if tiles[spot].machine:
            changes["A machine under a player is left out"].append(spot)
        tiles[spot] = Tile(player=True, inventory=None if held == carried[0] else held)

    source = Source(text.encode())
    draft = source.draft.resized(width, height).with_tiles(tiles)
    notes = [f"{what}: {_some(where)}." for what, where in changes.items()]
    if (order := list(draft.players())) != list(dict.fromkeys(spots)):
        notes.append(f"Players are numbered in reading order, so the one at {order[0]} acts.")
    lost = ", ".join(name for name, entry in entries.items() if not entry)
    notes.append(f"YAML cannot state these achievements, so they are left out: {lost}.")
    notes.append("The score is the goal's count. Achievements pay only under reward=achievements.")
    return source.rewritten(dataclasses.replace(draft, inventory=carried[0])), notes


def _achievement(achievement: Achievement) -> dict[str, object] | None:
    condition = achievement.condition
    if not isinstance(condition, functools.partial) or condition.func not in _COUNTS:
        return None
    key, argument = _COUNTS[condition.func]
    thing, count = condition.keywords[argument].name.lower(), condition.keywords["count"]
    return {"id": achievement.id, key: thing, "count": count, "weight": achievement.weight}


def _tile(arrays: Mapping[str, np.ndarray], spot: Spot, changes: Changes) -> Tile:
    def read(plane: str) -> int:
        return int(arrays[plane][spot[::-1]])

    block, ore, machine = BlockType(read("block")), read("ore"), Machine(read("machine"))
    if machine and block in (BlockType.WATER, BlockType.OUT_OF_BOUNDS):
        changes["A machine that is not on land stands on dirt"].append(spot)
        block = BlockType.DIRT
    if block == BlockType.OUT_OF_BOUNDS:
        changes["A tile that is out of bounds is water"].append(spot)
        block = BlockType.WATER
    if block in MINEABLE_BLOCKS and not ore:
        changes["An ore tile with no ore is dirt"].append(spot)
        block = BlockType.DIRT
    if ore and block not in MINEABLE_BLOCKS:
        changes["Ore in a tile that cannot be mined is left out"].append(spot)
        ore = 0
    if machine and not read("direction"):
        changes["A machine with no direction faces down"].append(spot)
    slots = ((s, ItemType(read(f"{s}_item")), read(f"{s}_count")) for s in SLOT_NAMES if machine)
    facing = Direction(read("direction") or Direction.DOWN)
    return Tile(block, ore, machine, facing, tuple(slot for slot in slots if slot[2]))


def _some(spots: list[Spot]) -> str:
    more = f" and {len(spots) - 3:,} more" if len(spots) > 3 else ""
    return ", ".join(map(str, spots[:3])) + more
