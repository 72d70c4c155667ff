"""Potentials for `reward=shaped`: the sub-steps done, and closeness to the next one."""

import functools
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from factoriax.common.checks import member, whole_number
from factoriax.errors import InputError
from factoriax.game.engine.batching import anywhere
from factoriax.game.engine.constants import (
    CRAFTERS,
    MACHINE_ITEM_OFFSET,
    NUM_ITEMS,
    ORE_OF_BLOCK,
    ItemType,
    Machine,
)
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.platforms import by_platform
from factoriax.game.engine.recipes import Recipe, RecipeBook
from factoriax.game.engine.rewards.blocks import Potential
from factoriax.game.engine.slots import u16
from factoriax.game.engine.state import EnvState

_CEILING = 0.5  # half of the goal's pay, so that the step that reaches the goal still gains
_NEAR = 0.9  # in sub-steps: finishing one gains, however far away the next one is
_MOST_WANTED = 1_000_000


def closeness(state: EnvState, targets: Array) -> Array:
    """Measure how near the selected player is to facing one of some tiles.

    It goes by the Manhattan distance, and ignores obstacles.

    Args:
        state: One state, not a batch.
        targets: `bool[H * W]`, the tiles in reading order, such as `state.tiles.is_ore`.

    Returns:
        `float32[]`: 1 while facing a target, falling linearly with the distance to the nearest,
        and 0 if there is none.
    """
    height, width = state.tiles.height, state.tiles.width
    rows, columns = np.divmod(np.arange(height * width), width)
    rows, columns = rows.astype(np.int16), columns.astype(np.int16)
    (x, y), (ahead_x, ahead_y) = state.position.astype(jnp.int16), state.ahead().astype(jnp.int16)
    distance = jnp.abs(columns - x) + jnp.abs(rows - y)
    # To face the tile underfoot, the player must step off it and turn.
    steps = jnp.where(distance == 0, 2, distance) + 1
    steps = jnp.where((columns == ahead_x) & (rows == ahead_y), 0, steps)
    far = height + width + 2
    return 1 - jnp.where(targets, steps, far).min().astype(jnp.float32) / far


def share_done(done: ArrayLike, total: ArrayLike, near: ArrayLike) -> Array:
    """Join a count of finished sub-steps and the closeness to the next into one measure.

    Full closeness is worth 0.9 of a sub-step, so finishing one always gains, however far away the
    next one is.

    Args:
        done: The sub-steps finished, such as ore mined. It is clipped to between 0 and `total`.
        total: The sub-steps that the goal takes.
        near: The `closeness` to the next sub-step, from 0 to 1.

    Returns:
        `float32[]`, the progress from 0 to 1, which suits `until_goal`.
    """
    return (jnp.clip(done, 0, total) + _NEAR * jnp.asarray(near)) / (total + _NEAR)


class Progress(NamedTuple):
    """Sub-steps, which several goals can add up before they become one share."""

    done: Array
    total: float
    targets: Array  # the tiles where the next one is

    def share(self, state: EnvState) -> Array:
        return share_done(self.done, self.total, closeness(state, self.targets))


def until_goal(progress: Callable[[EnvState, EnvParams], Array]) -> Potential:
    """Turn a measure of progress into a level's `potential`. It also serves as a decorator.

    Args:
        progress: Maps `(state, params)` to `float32[]` from 0 to 1, as `share_done` gives.

    Returns:
        The potential that is half of the progress until `state.goal_reached` is true, and 0 from
        then on. With a task that pays 1 for the goal, the step that reaches it still gains.
    """
    if inspect.isfunction(progress) and progress.__name__ not in progress.__globals__:
        # As a decorator, the result takes the function's name, and pickle finds it by that.
        return functools.wraps(progress)(lambda state, params: _until_goal(progress, state, params))
    return functools.partial(_until_goal, progress)


def _until_goal(progress: Potential, state: EnvState, params: EnvParams) -> Array:
    return jnp.where(state.goal_reached, 0, _CEILING * progress(state, params))


def recipe_potential(
    held: Mapping[Any, int] | None = None, placed: Mapping[Any, int] | None = None
) -> Potential:
    """Make the potential for holding some items and having some machines on the map.

    It follows `params.recipes` down to the ore, and counts the sub-steps done on the way, with the
    closeness to the next. For example: `recipe_potential(held={"wire": 4}, placed={"miner": 2})`.

    Args:
        held: How many of each item the players must hold, by `ItemType` or by name.
        placed: How many of each machine must stand on the map, by `Machine` or by name.

    Returns:
        A function `(state, params) -> float32[]` from 0 to 0.5, which is 0 once the level's goal
        has been met.

    Raises:
        InputError: If nothing is asked for, a name is unknown, or a count is not from 1 to a
            million.
    """
    items = _counts(ItemType, held, "item")
    machines = _counts(Machine, placed, "machine")
    if not items and not machines:
        raise InputError("A recipe potential needs at least one item or machine to aim for.")
    return until_goal(functools.partial(_recipe_progress, items, machines))


def _recipe_progress(
    items: Mapping[ItemType, int],
    machines: Mapping[Machine, int],
    state: EnvState,
    params: EnvParams,
) -> Array:
    return recipe_steps(items, machines, state, params).share(state)


def recipe_steps(
    items: Mapping[ItemType, int],
    machines: Mapping[Machine, int],
    state: EnvState,
    params: EnvParams,
) -> Progress:
    """Towards holding these items and having these machines on the map."""
    most = defaultdict(int, items)
    wanted: dict[ItemType, Any] = defaultdict(int, items)
    unplaced = jnp.int32(0)
    for kind, count in machines.items():
        item = ItemType(kind + MACHINE_ITEM_OFFSET)
        short = jnp.maximum(count - state.machine_counts[kind], 0)
        most[item] += count
        wanted[item] += short
        unplaced += short
    left, targets = work_left(state, params, wanted)
    total = total_work(params, most) + sum(machines.values())
    return Progress(total - left - unplaced, total, targets)


def _counts(enum: Any, counts: Mapping[Any, int] | None, kind: str) -> dict[Any, int]:
    named = {member(enum, name, kind): count for name, count in (counts or {}).items()}
    if enum(0) in named:
        raise InputError(f"A recipe potential cannot aim for {enum(0).name}.")
    return {
        thing: whole_number(count, f"The wanted count of {thing.name}", 1, _MOST_WANTED)
        for thing, count in named.items()
    }


class _Stock(NamedTuple):
    """Counts by item, and of machines by kind."""

    held: Any
    fed: Any  # in the input slots of assemblers and furnaces
    stored: Any  # anywhere else in machines, with the products of running recipes
    machines: Any


class _Plan(NamedTuple):
    work: Any  # in sub-steps
    to_mine: dict[ItemType, Any]
    to_feed: dict[Machine, Any]  # the runs that each kind of machine has yet to start


def total_work(params: EnvParams, wanted: Mapping[ItemType, int]) -> float:
    """The sub-steps from empty hands to holding the wanted items."""
    nothing = np.zeros(NUM_ITEMS)
    return float(_plan(np, params, wanted, _Stock(nothing, nothing, nothing, nothing)).work)


def work_left(
    state: EnvState, params: EnvParams, wanted: Mapping[ItemType, ArrayLike]
) -> tuple[Array, Array]:
    """The sub-steps left until the wanted items are held, and the tiles where the next one is.

    Mining an ore and feeding an item are one sub-step each. A run of a recipe is two: making
    the product, and taking it out.
    """
    tiles = state.tiles
    held = state.player_inventory.sum(axis=0).astype(jnp.float32)
    stock = _Stock(held, *_in_machines(state, params.recipes), state.machine_counts)
    plan = _plan(jnp, params, wanted, stock)
    blocks = sum(u16(plan.to_mine.get(ore, 0) > 0) << int(b) for b, ore in ORE_OF_BLOCK.items())
    kinds = sum(u16(runs > 0) << int(kind) for kind, runs in plan.to_feed.items())
    machines = (u16(kinds) >> tiles.machine & 1 > 0) | (tiles.out.item > 0) | tiles.buffer.filled
    return plan.work, jnp.where(blocks > 0, blocks >> tiles.block & 1 > 0, machines)


def _plan(xp: Any, params: EnvParams, wanted: Mapping[ItemType, Any], stock: _Stock) -> _Plan:
    """Passes the need from products down to ore. Stock counts only as far as it is needed."""
    need: dict[ItemType, Any] = defaultdict(float, wanted)
    need_fed: dict[ItemType, Any] = defaultdict(float)
    work, to_mine, to_feed = 0.0, {}, defaultdict[Machine, Any](float)
    for item, recipe in products_first(params.recipes, wanted):
        fed = xp.minimum(stock.fed[item], need_fed[item])
        lacking = xp.maximum(need[item] - fed - stock.held[item], 0)
        fetched = xp.minimum(lacking, stock.stored[item] + stock.fed[item] - fed)
        work += need_fed[item] - fed
        if recipe is None:
            to_mine[item] = lacking - fetched
            work += to_mine[item] + (fetched > 0)
            continue
        runs = xp.ceil((lacking - fetched) / recipe.count)
        work += runs + xp.ceil(lacking / recipe.count)
        by_hand = params.crafts_by_hand(item)
        if not by_hand:
            to_feed[recipe.machine] += runs
        for part, count in recipe.inputs:
            need[part] += runs * count
            need_fed[part] += 0 if by_hand else runs * count
    for kind, runs in to_feed.items():
        work += (runs > 0) & (stock.machines[kind] == 0)
    return _Plan(work, to_mine, to_feed)


def products_first(
    book: RecipeBook, wanted: Iterable[ItemType]
) -> list[tuple[ItemType, Recipe | None]]:
    """Each item before its inputs. A recipe that would close a cycle is left out."""
    order: dict[ItemType, Recipe | None] = {}

    def visit(item: ItemType, path: frozenset[ItemType]) -> None:
        if item in order:
            return
        recipe = book.get(item)
        if recipe is not None and any(part in path for part, _ in recipe.inputs):
            recipe = None
        for part, _ in recipe.inputs if recipe else ():
            visit(part, path | {item})
        order[item] = recipe

    for item in wanted:
        visit(item, frozenset())
    return list(order.items())[::-1]


def _in_machines(state: EnvState, book: RecipeBook) -> tuple[Array, Array]:
    """The fed and the stored counts by item. A CPU counts only the items that machines hold."""
    tiles = state.tiles

    def count(item: Array) -> Array:
        buffer, in0, in1, out = (slot.where(slot.item == item) for slot in tiles.slots)
        running = (out.bits > 0) & ~out.filled
        due = jnp.where(running, u16(jnp.asarray(book.table.count)[item]), out.count)
        # One item in both input slots jams a machine.
        usable = tiles.holds(*CRAFTERS) & (tiles.in0.item != tiles.in1.item)
        fed = jnp.where(usable, in0.count + in1.count, 0).sum(dtype=jnp.int32)
        everywhere = (buffer.count + in0.count + in1.count + due).sum(dtype=jnp.int32)
        return jnp.stack([fed, everywhere - fed]).astype(jnp.float32)

    def item_after(item: Array) -> Array:
        later = [jnp.where(slot.item > item, slot.item, NUM_ITEMS) for slot in tiles.slots]
        return jnp.minimum(jnp.minimum(*later[:2]), jnp.minimum(*later[2:])).min()

    def count_next(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        item, counts = carry
        return item_after(item), jnp.where(items == item, count(item)[:, None], counts)

    def those_held() -> Array:
        built = anywhere(state.machine_counts > 0)
        first = lax.cond(built, item_after, lambda _: u16(NUM_ITEMS), u16(0))
        start = first, jnp.zeros((2, NUM_ITEMS), jnp.float32)
        return lax.while_loop(lambda carry: carry[0] < NUM_ITEMS, count_next, start)[1]

    items = jnp.arange(NUM_ITEMS, dtype=jnp.uint16)
    counts = by_platform(those_held, lambda: jax.vmap(count, out_axes=1)(items))
    return counts[0], counts[1]
