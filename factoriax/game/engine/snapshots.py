"""States as dicts of plain arrays, which do not depend on how the engine packs them."""

from collections.abc import Mapping

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from factoriax.errors import InputError
from factoriax.game.engine.constants import MAX_ACHIEVEMENTS, MAX_MISSION_LENGTH, NUM_ITEMS, Machine
from factoriax.game.engine.slots import Slot, u16
from factoriax.game.engine.state import EnvState, Memory, Trial
from factoriax.game.engine.tiles import SLOT_NAMES, Tiles, label_of

_PLANES = ("block", "ore", "machine", "direction", "countdown")
_TRIAL = "trial_"
_SLOT_PLANES = tuple(f"{slot}_{part}" for slot in SLOT_NAMES for part in ("item", "count"))
# Array name: the state's field, and the shape for each player.
_PER_PLAYER: dict[str, tuple[str, tuple[int, ...]]] = {
    "player_position": ("player_positions", (2,)),
    "player_direction": ("player_directions", ()),
    "inventory": ("player_inventory", (NUM_ITEMS,)),
}
# Array name: the state's field, its shape and its type.
_OTHERS: dict[str, tuple[str, tuple[int, ...], DTypeLike]] = {
    "selected_player": ("selected_player", (), jnp.int32),
    "timestep": ("timestep", (), jnp.int32),
    "items_mined": ("items_mined", (NUM_ITEMS,), jnp.int32),
    "dug_by_miners": ("dug_by_miners", (), jnp.int32),
    "science": ("science_consumed_step", (3,), jnp.int32),
    "science_consumed": ("science_consumed", (3,), jnp.int32),
    "achievements": ("achievements_unlocked", (MAX_ACHIEVEMENTS,), jnp.bool_),
    "goal_reached": ("goal_reached", (), jnp.bool_),
    "mission": ("mission", (MAX_MISSION_LENGTH,), jnp.int32),
    "last_action": ("last_action", (), jnp.int32),
    "move_blocked": ("move_blocked", (), jnp.bool_),
    "placed": ("placed", (), jnp.int32),
    "picked_up": ("picked_up", (), jnp.int32),
}


def to_arrays(state: EnvState) -> dict[str, Array]:
    """Return all of a state as plain arrays, whose names do not depend on how the engine packs it.

    Args:
        state: One episode's state, or a batch of them, whose axes then come first.

    Returns:
        A dict that `from_arrays` turns back into the state, with these entries.

        - `int32[H, W]` planes: `block`, `ore`, `machine`, `direction` and `countdown`, which is the
          ticks left of a recipe; and `SLOT_item` and `SLOT_count` for each of the slots `buffer`,
          `in0`, `in1` and `out`.
        - `player_position` `[P, 2]`, `player_direction` `[P]` and `inventory` `[P, 34]`.
        - `science` and `achievements`, which are the state's `science_consumed_step` and
          `achievements_unlocked`.
        - Under the state's own names: `selected_player`, `timestep`, `items_mined`,
          `dug_by_miners`, `science_consumed`, `goal_reached`, `mission`, `last_action`,
          `move_blocked`, `placed` and `picked_up`.
        - Where the state has a memory: `produced`, and any `marks` and `trial_*`.
    """
    return {
        **_planes_of(state.tiles),
        **{name: getattr(state, entry[0]) for name, entry in (_PER_PLAYER | _OTHERS).items()},
        **({} if state.memory is None else _arrays_of(state.memory)),
    }


def _planes_of(tiles: Tiles) -> dict[str, Array]:
    planes = {name: getattr(tiles, name) for name in _PLANES}
    for name, slot in zip(SLOT_NAMES, tiles.slots, strict=True):
        planes |= {f"{name}_item": slot.item, f"{name}_count": slot.count}
    return {name: tiles.grid(plane) for name, plane in planes.items()}


def _arrays_of(memory: Memory) -> dict[str, Array]:
    arrays = {"produced": memory.produced}
    if memory.marks is not None:
        arrays["marks"] = memory.marks
    if (trial := memory.trial) is not None:
        parts = {"items": trial.items, "most": trial.most, "arrivals": trial.arrivals}
        arrays |= {_TRIAL + name: part for name, part in (_planes_of(trial.tiles) | parts).items()}
    return arrays


def from_arrays(arrays: Mapping[str, ArrayLike]) -> EnvState:
    """Build the state of one episode from plain arrays. It works under `jit` and `vmap`.

    Args:
        arrays: Any of the entries that `to_arrays` lists, with at least one `[H, W]` plane. A
            missing entry is all zeros, and an unknown one is ignored. With no entry for players,
            there is one. Only shapes are checked, and not values.

    Returns:
        The state, with `machine_counts` worked out from the map.

    Raises:
        InputError: If there is no plane, or an array has the wrong shape.
    """
    shapes = [jnp.asarray(arrays[n]).shape for n in (*_PLANES, *_SLOT_PLANES) if n in arrays]
    if not shapes or len(shapes[0]) != 2:
        raise InputError("A state needs at least one plane of shape [H, W], such as block.")
    players = next((len(jnp.asarray(arrays[n])) for n in _PER_PLAYER if n in arrays), 1)
    tiles = _tiles(arrays, shapes[0])
    counts = jnp.zeros(len(Machine), jnp.int32)
    if "machine" in arrays:
        kinds = jnp.arange(len(Machine))[:, None]
        counts = jnp.sum((tiles.machine == kinds) & (kinds > 0), axis=1, dtype=jnp.int32)
    return EnvState(
        tiles=tiles,
        machine_counts=counts,
        **{f: _read(arrays, n, (players, *shape)) for n, (f, shape) in _PER_PLAYER.items()},
        **{f: _read(arrays, n, shape, dtype) for n, (f, shape, dtype) in _OTHERS.items()},
        memory=_memory(arrays, shapes[0]) if "produced" in arrays else None,
    )


def _read(
    arrays: Mapping[str, ArrayLike], name: str, shape: tuple[int, ...], dtype: DTypeLike = jnp.int32
) -> Array:
    if name not in arrays:
        return jnp.zeros(shape, dtype)
    value = jnp.asarray(arrays[name]).astype(dtype)
    if value.shape != shape:
        raise InputError(f"{name} has shape {value.shape}, but {shape} was expected.")
    return value


def _tiles(arrays: Mapping[str, ArrayLike], shape: tuple[int, ...], prefix: str = "") -> Tiles:
    def plane(name: str) -> Array:
        return u16(_read(arrays, prefix + name, shape)).reshape(-1)

    return Tiles(
        label=label_of(plane("block"), plane("machine"), plane("direction")),
        ore=plane("ore"),
        countdown=plane("countdown"),
        buffer=Slot.of(plane("buffer_item"), plane("buffer_count")),
        in0=Slot.of(plane("in0_item"), plane("in0_count")),
        in1=Slot.of(plane("in1_item"), plane("in1_count")),
        out=Slot.pack(plane("out_item"), plane("out_count")),
        height=shape[0],
        width=shape[1],
    )


def _memory(arrays: Mapping[str, ArrayLike], shape: tuple[int, ...]) -> Memory:
    marks, trial = None, None
    if "marks" in arrays:
        marks = _read(arrays, "marks", (jnp.size(arrays["marks"]),))
    if f"{_TRIAL}arrivals" in arrays:
        rates, *_, ticks = jnp.shape(arrays[f"{_TRIAL}arrivals"])
        trial = Trial(
            tiles=_tiles(arrays, shape, _TRIAL),
            items=_read(arrays, f"{_TRIAL}items", (rates,)),
            most=_read(arrays, f"{_TRIAL}most", (rates,)),
            arrivals=_read(arrays, f"{_TRIAL}arrivals", (rates, 2, ticks)),
        )
    return Memory(_read(arrays, "produced", (NUM_ITEMS,)), marks, trial)
