"""A task as a level file, and the blueprint in one."""

import string

import jax
import numpy as np
import yaml

from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    STACK_LIMIT,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.names import ARROWS
from factoriax.game.factories.pieces import KINDS, facing_of, kind_of, upright
from factoriax.game.factories.tasks import FactoryTask, pieces_of, resized
from factoriax.game.factories.words.text import LETTERS
from factoriax.game.factories.worlds import GOAL_COUNT
from factoriax.game.levels import Level

_ON_DIRT = {Machine.PALLET: "P", Machine.FURNACE: "F", Machine.ASSEMBLER: "A"}
# Enough for every piece on every ground. The last are accented letters.
_SYMBOLS = string.ascii_letters + string.digits + "".join(map(chr, range(0x100, 0x180)))


def as_level_file(task: FactoryTask, name: str) -> str:
    """YAML of the task's start, with as much of its kit as a player can carry."""
    task = task.resized(int(task.side))
    taken = {*LETTERS.values(), *ARROWS.values(), *_ON_DIRT.values()}
    spare = (one for one in _SYMBOLS if one not in taken)
    symbols: dict[tuple[int, int], str] = {}
    legend: dict[str, dict[str, object]] = {}

    def symbol(block: int, laid: int) -> str:
        if (block, laid) not in symbols:
            kind, entry = Machine(kind_of(laid)), {"block": BlockType(block).name.lower()}
            usual = None if laid else LETTERS[BlockType(block)]
            if laid:
                way = Direction(facing_of(laid))
                entry |= {"machine": kind.name.lower(), "facing": way.name.lower()}
                if block == BlockType.DIRT:
                    usual = ARROWS[way] if kind == Machine.CONVEYOR_BELT else _ON_DIRT.get(kind)
            symbols[block, laid] = usual or next(spare)
            legend[symbols[block, laid]] = dict(entry)
        return symbols[block, laid]

    rows = [list(map(symbol, *row)) for row in zip(task.ground, task.start, strict=True)]
    x, y = task.player
    rows[y][x], legend["@"] = "@", {"block": BlockType(task.ground[y, x]).name.lower()}
    in_hand = np.minimum(task.kit, STACK_LIMIT[np.array(KINDS) + MACHINE_ITEM_OFFSET])
    settings = {
        "version": 1,
        "name": name,
        "inventory": {k.name.lower(): int(n) for k, n in zip(KINDS, in_hand, strict=True) if n},
        "goal": {"stored": ItemType(task.item).name.lower(), "count": GOAL_COUNT},
        "blocked_actions": ["craft"],
        "keep_surplus": False,
        "legend": legend,
    }
    text = yaml.safe_dump(
        settings, sort_keys=False, default_flow_style=None, width=200, allow_unicode=True
    )
    return text + "map: |\n" + "".join(f"  {''.join(row)}\n" for row in rows)


def blueprint_in(level: Level, task: FactoryTask) -> np.ndarray:
    """The machines of a level whose ground is the task's. Nothing else in it counts."""
    state, ground = jax.jit(level.generate)(jax.random.key(0)), task.resized(int(task.side)).ground
    if state.map.shape != ground.shape:
        raise InputError(f"Its map is not {task.side}x{task.side}, as the task's is.")
    for y, x in np.argwhere(np.asarray(state.map) != ground)[:1].tolist():
        raise InputError(f"The task has {BlockType(ground[y, x]).name.lower()} at {(x, y)}.")
    return np.asarray(resized(upright(np.asarray(pieces_of(state))), len(task.ground)))
