"""A task in words, and a blueprint as a list of machines: all that an outside solver needs."""

import numpy as np

from factoriax.game.engine.constants import (
    CRAFTERS,
    ORE_OF_BLOCK,
    ORES,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.names import words
from factoriax.game.factories.levels import FACTORY_LEVELS, SUCCESS
from factoriax.game.factories.pieces import (
    KINDS,
    SINK,
    counts,
    facing_of,
    kind_of,
    parts_of,
    recipe_for,
)
from factoriax.game.factories.scoring import TICKS
from factoriax.game.factories.tasks import FactoryTask

LETTERS = {
    BlockType.DIRT: ".",
    BlockType.WATER: "~",
    BlockType.IRON: "i",
    BlockType.COPPER: "u",
    BlockType.COAL: "c",
    BlockType.TIN: "t",
    BlockType.SILICON: "s",
    BlockType.LIMESTONE: "l",
}
NAMES = {kind: "belt" if kind == Machine.CONVEYOR_BELT else words(kind) for kind in KINDS}
HOW_TO_ANSWER = """\
## Answer
List every machine of the factory, one on a line, as KIND X Y FACING, such as:
belt 3 4 left
furnace 2 4"""

_RULES = """\
- One machine stands on a tile: on dirt or on ore, never on water or on the sink.
- A miner digs up to 3 a tick of the ore under it, which lasts, and pushes it into the belt,
  splitter or sink that it faces.
- A belt pushes into the belt, splitter, crossing or sink that it faces. Belts can join, and an item
  moves about a tile a tick. A straight line of them carries 1.5 items a tick. Never let two kinds
  of item onto one belt.
- A furnace or an assembler takes one item a tick from each belt that faces it, and from arms. It
  takes none from a miner, a splitter or a crossing. Which way it faces does not matter.
- It holds two kinds of input, up to 1,000 of each, even while it works. When it has enough of both
  and its last product is gone, it starts a recipe, and all that it holds beyond that is lost.
- Only an arm takes a product out. An arm moves one item a tick from the machine behind it to the
  machine that it faces, which must not be a crossing.
- A splitter that holds two items gives one to each of its two sides: facing up or down, those are
  left and right.
- A crossing lets two lines of belts pass. They run down and right if it faces left, down and left
  if it faces right, up and right if it faces up, and up and left if it faces down. Only belts,
  splitters and crossings feed it, and each line carries at most one item a tick."""


def describe_task(level: str, task: FactoryTask, title: str) -> str:
    task = task.resized(side := int(task.side))
    item, (warm_up, window) = parts_of(task.item)[0], TICKS[side]
    letters = np.vectorize(LETTERS.get)(task.ground)
    letters[task.start == SINK] = "P"
    rows = [f"{y:>2}" + "".join(f"{one:>3}" for one in row) for y, row in enumerate(letters)]
    ores = [
        f"{LETTERS[block]} = {words(ore)}, at {_places(task.ground == block)}"
        for block, ore in ORE_OF_BLOCK.items()
        if (task.ground == block).any()
    ]
    kit = zip(task.kit + counts(task.start), NAMES.values(), strict=True)
    recipes = [
        f"- 1 {words(r.output)} = {' + '.join(f'{n} {words(part)}' for part, n in r.inputs)}, in "
        f"{words(r.machine)}s: each makes one in {r.ticks + 1} ticks."
        for r in map(recipe_for, dict.fromkeys(p for p in parts_of(item) if p not in ORES))
    ]
    ceiling = "up to 1" if FACTORY_LEVELS[level].capped else "with no ceiling"
    measure = f"the par of {task.par:.3g} a tick, {ceiling}. Success is {SUCCESS}."
    if FACTORY_LEVELS[level].is_open:
        measure = f"{task.par:.3g} a tick, which no factory can pass. Deliver as many as you can."
    standing = write_blueprint(task.start)
    sections = [
        f"# {title}",
        f"Build a factory that brings {words(item)} to the sink at {_places(task.start == SINK)}."
        f"\nIt starts empty and runs by itself for {warm_up} ticks. Then the {words(item)} that "
        f"reaches the sink in {window} more is counted.\nThe score is that rate over {measure}",
        "## Map\nA tile is (x, y). x grows to the right, and y downwards.\n"
        + "\n".join(["  " + "".join(f"{x:>3}" for x in range(side)), *rows])
        + "\n".join(["\n. = dirt, ~ = water, P = the sink", *ores]),
        "## Kit\nAt most: " + ", ".join(f"{count} x {name}" for count, name in kit) + ".",
        "\n".join(["## Rules", _RULES, *recipes]),
        HOW_TO_ANSWER,
        standing
        and f"## What stands now\nIt does not work. Mend it, and list all of it.\n{standing}",
    ]
    return "\n\n".join(filter(None, sections)).rstrip() + "\n"


def _places(tiles: np.ndarray) -> str:
    return " ".join(f"({x}, {y})" for y, x in np.argwhere(tiles))


def write_blueprint(pieces: np.ndarray) -> str:
    """Return a blueprint as the text of an answer, which `mark` and a `Submission` take.

    Args:
        pieces: `uint8[H, W]`, one blueprint.

    Returns:
        A line such as `belt 3 4 left` for each machine but the sink, row after row.
    """
    lines = []
    for y, x in np.argwhere((pieces > 0) & (pieces != SINK)):
        kind, way = Machine(kind_of(pieces[y, x])), Direction(facing_of(pieces[y, x]))
        lines.append(f"{NAMES[kind]} {x} {y}" + f" {way.name.lower()}" * (kind not in CRAFTERS))
    return "".join(f"{line}\n" for line in lines)
