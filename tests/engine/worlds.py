"""Small worlds of one shape, so that one compiled step serves every test of the rules."""

import functools

import jax
import numpy as np

import factoriax
from factoriax.engine import (
    Action,
    BlockType,
    Direction,
    EnvParams,
    ItemType,
    Machine,
    Recipe,
    from_arrays,
    tick,
    to_arrays,
)
from tests.engine.plain_rules import CAPACITY, CRAFTERS, FED, PACKS, PLANES, SLOTS, STACK

HEIGHT, WIDTH, BATCH = 4, 5, 89
# Rocket's book, with one recipe that has a single input, a batch and the shortest duration.
BOOK = [
    r if r.output != ItemType.WAFER else Recipe("wafer", {"coal": 2}, count=3)
    for r in EnvParams.create("rocket").recipes
]
BLOCKED = (Action.CRAFT_WIRE, Action.ROTATE_UP, Action.FACE_LEFT)
_ENV, _ = factoriax.make("mining")


def settings(**changes):
    return EnvParams.create(BOOK, blocked_actions=BLOCKED, **changes)


def stack(worlds):
    return {name: np.stack([world[name] for world in worlds]) for name in worlds[0]}


def row(batch, index):
    return {name: value[index] for name, value in batch.items()}


def _step(batch, actions, params):
    def one(arrays, action):
        new = tick(from_arrays(arrays), action, params)
        planes = to_arrays(new)
        return {name: planes[name] for name in arrays}, _ENV.action_mask(new, params)

    return jax.vmap(one)(batch, actions)


@functools.cache
def _compiled(how):
    return how(_step)


def step(batch, actions, params, how=jax.jit):
    """`BATCH` worlds after a tick, and their action masks then."""
    return jax.device_get(_compiled(how)(batch, np.asarray(actions, np.int32), params))


def after(world, action=Action.NOOP, **changes):
    return row(step(stack([world] * BATCH), [action] * BATCH, settings(**changes))[0], 0)


def empty():
    """Dirt. Player 0 is at (0, 0) and faces right, and player 1 is in the far corner."""
    names = [*PLANES, *(f"{slot}_{part}" for slot in SLOTS for part in ("item", "count"))]
    world = {name: np.zeros((HEIGHT, WIDTH)) for name in names} | {
        "block": np.full((HEIGHT, WIDTH), BlockType.DIRT),
        "player_position": [[0, 0], [WIDTH - 1, HEIGHT - 1]],
        "player_direction": [Direction.RIGHT, Direction.UP],
        "inventory": np.zeros((2, 34)),
        "selected_player": 0,
        "timestep": 0,
        "items_mined": np.zeros(34),
        "science": np.zeros(3),
    }
    return {name: np.array(value, np.int32) for name, value in world.items()}


def put(world, x, y, **values):
    """Sets planes on one tile. A slot takes `(item, count)`."""
    for name, value in values.items():
        if name in SLOTS:
            world[f"{name}_item"][y, x], world[f"{name}_count"][y, x] = value
        else:
            world[name][y, x] = value
    return world


def crowded(rng, book=BOOK):
    """A random factory, with many counts at or beside the ends of their ranges."""
    world = empty()
    recipes = [book[index] for index in rng.choice(len(book), 2)]
    items = [*(item for recipe in recipes for item, _ in recipe.inputs), rng.choice(PACKS)]

    def load(item, capacity):
        count = min(rng.choice([0, 0, 1, 2, 3, capacity - 1, capacity]), capacity)
        return (item, count) if count > 0 else (0, 0)

    for y, x in np.ndindex(HEIGHT, WIDTH):
        block = rng.choice([2, 2, 2, 3, 4, 5, 6, 6, 7, 8, 9])
        put(world, x, y, block=block, ore=rng.choice([1, 2, 7, 30_000]) * (block > 3))
        if block == BlockType.WATER or rng.random() < 0.2:
            continue
        machine = rng.choice([*range(1, 11), 3, 3, 3, 4, 5])
        put(world, x, y, machine=machine, direction=rng.choice([0, *[1, 2, 3, 4] * 5]))
        inputs = SLOTS[1:3] if machine in (*FED, Machine.CROSSING) else ()
        put(
            world,
            x,
            y,
            **{s: load(rng.choice(items), CAPACITY[machine]) for s in ("buffer", *inputs)},
        )
        if machine in CRAFTERS:
            recipe = recipes[rng.integers(2)]
            if rng.random() < 0.5:
                needs = [
                    (item, n + rng.integers(-1, 3)) for item, n in rng.permutation(recipe.inputs)
                ]
                needs = [(item * (n > 0), n) for item, n in [*needs, (0, 0)]]
                put(world, x, y, machine=recipe.machine, in0=needs[0], in1=needs[1])
            running = {"countdown": rng.integers(1, 4), "out": (recipe.output, 0)}
            put(world, x, y, **[{}, running, {"out": load(recipe.output, 1000)}][rng.integers(3)])

    world["player_position"][:] = rng.integers([WIDTH, HEIGHT], size=(2, 2))
    world["player_direction"][:] = rng.integers(1, 5, 2)
    world["selected_player"][...] = rng.integers(2)
    small = rng.choice([0, 0, 1, 6], (2, 34))
    world["inventory"][:, 1:] = np.where(rng.random((2, 34)) < 0.2, STACK - small, small)[:, 1:]
    return world
