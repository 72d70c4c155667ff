"""The state of one episode, and the plain views of it that conditions and rewards read."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from factoriax.game.engine.constants import STEP
from factoriax.game.engine.tiles import Tiles


class Trial(struct.PyTreeNode):
    """A copy of the factory that no player can reach, in which rates are measured."""

    tiles: Tiles
    items: Array  # [R] whose rates are measured
    most: Array  # [R] the most of each that the copy's pallets have held
    arrivals: Array  # [R, 2, ticks] in the copy and on the map, the latest tick first


class Memory(struct.PyTreeNode):
    """What a level's goals need to know of the past."""

    produced: Array  # [34] dug by miners, or finished by assemblers and furnaces
    marks: Array | None = None  # [N] whole numbers that the level's `track` keeps
    trial: Trial | None = None


class EnvState(struct.PyTreeNode):
    """Build one with `from_arrays`. The `ent_*` views have one row per tile."""

    tiles: Tiles
    machine_counts: Array  # [11] by kind, kept so that counting needs no pass over the map
    player_positions: Array  # [P, 2] as (x, y)
    player_directions: Array  # [P]
    player_inventory: Array  # [P, 34]
    selected_player: Array
    timestep: Array
    items_mined: Array  # [34] by players and miners
    dug_by_miners: Array
    science_consumed_step: Array  # [3]
    science_consumed: Array  # [3] over the episode
    achievements_unlocked: Array  # bool[64]
    goal_reached: Array  # whether the level's goal has held at some step
    mission: Array  # [2] the kinds of the targets, on mission levels
    last_action: Array  # NOOP if the level blocks it
    move_blocked: Array  # whether that action was a move that went nowhere
    placed: Array  # the kind of machine that it placed, or 0
    picked_up: Array  # the kind of machine that it picked up, or 0
    memory: Memory | None = None  # None adds no arrays, so other levels' checkpoints name none

    def with_produced(self, made: Array) -> "EnvState":
        """With `[34]` more items made by machines, on a level that remembers them."""
        if self.memory is None:
            return self
        return self.replace(memory=self.memory.replace(produced=self.memory.produced + made))

    def of_player(self, rows: Array, player: Array | int | None = None) -> Array:
        """One player's row of a per-player array; the selected player's by default."""
        if len(rows) == 1:
            return rows[0]
        return jnp.asarray(rows)[self.selected_player if player is None else player]

    def with_player(self, rows: Array, row: Array) -> Array:
        """A per-player array with the selected player's row replaced."""
        return row[None] if len(rows) == 1 else jnp.asarray(rows).at[self.selected_player].set(row)

    def ahead(self, player: Array | int | None = None) -> Array:
        """The `(x, y)` in front of a player, which may be off the map."""
        facing = self.of_player(self.player_directions, player)
        return self.of_player(self.player_positions, player) + jnp.asarray(STEP)[facing]

    @property
    def position(self) -> Array:
        """The selected player's `(x, y)`."""
        return self.of_player(self.player_positions)

    @property
    def held(self) -> Array:
        """The selected player's inventory, `[34]`."""
        return self.of_player(self.player_inventory)

    @property
    def map(self) -> Array:
        return self.tiles.grid(self.tiles.block)

    @property
    def block_resources(self) -> Array:
        return self.tiles.grid(self.tiles.ore)

    @property
    def machine_types(self) -> Array:
        return self.tiles.grid(self.tiles.machine)

    @property
    def ent_type(self) -> Array:
        return self.tiles.machine.astype(jnp.int32)

    @property
    def ent_x(self) -> Array:
        columns = np.tile(np.arange(self.tiles.width), self.tiles.height)
        return jnp.where(self.ent_type > 0, columns, -1)

    @property
    def ent_y(self) -> Array:
        rows = np.repeat(np.arange(self.tiles.height), self.tiles.width)
        return jnp.where(self.ent_type > 0, rows, -1)

    @property
    def ent_direction(self) -> Array:
        return self.tiles.direction.astype(jnp.int32)

    @property
    def ent_buf_type(self) -> Array:
        return self.tiles.buffer.item.astype(jnp.int32)

    @property
    def ent_buf_count(self) -> Array:
        return self.tiles.buffer.count.astype(jnp.int32)

    @property
    def ent_asm_in_type(self) -> Array:
        return jnp.stack([self.tiles.in0.item, self.tiles.in1.item], -1).astype(jnp.int32)

    @property
    def ent_asm_in_count(self) -> Array:
        return jnp.stack([self.tiles.in0.count, self.tiles.in1.count], -1).astype(jnp.int32)

    @property
    def ent_asm_out_type(self) -> Array:
        return self.tiles.out.item.astype(jnp.int32)

    @property
    def ent_asm_out_count(self) -> Array:
        return self.tiles.out.count.astype(jnp.int32)
