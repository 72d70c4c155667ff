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
    """All that changes in one episode. It is an immutable pytree, with a `replace` method.

    An environment's `start` makes one, and so does `from_arrays`. The map has `H` rows and `W`
    columns, and there are `P` players. A position is `(x, y)`, and a plane is indexed `[y, x]`.
    Vectors of 34 are indexed by `ItemType`. A batch has its axes in front of every shape here.

    Read the map through the properties: `map`, `block_resources` and `machine_types` are
    `[H, W]` planes, and each `ent_*` has a row for every tile, at the index `y * W + x`.

    Attributes:
        tiles: The map and its machines, packed into seven flat `uint16[H * W]` planes.
        machine_counts: `int32[11]`, how many of each `Machine` stand on the map. The rules keep it
            up, so that counting needs no pass over the map. The count of `NONE` is 0.
        player_positions: `int32[P, 2]`, where each player stands.
        player_directions: `int32[P]`, the `Direction` that each player faces.
        player_inventory: `int32[P, 34]`, how many of each item each player carries.
        selected_player: `int32[]`, the player that takes a single action, and that `position`,
            `held` and the last four events below describe.
        timestep: `int32[]`, the ticks since the episode began.
        items_mined: `int32[34]`, the ore that players and miners have dug in the episode.
        dug_by_miners: `int32[]`, the part of that, of all kinds together, that miners dug.
        science_consumed_step: `int32[3]`, the science packs of each tier that labs consumed in
            the last tick.
        science_consumed: `int32[3]`, the same over the whole episode.
        achievements_unlocked: `bool[64]`, which of the level's achievements have held at some
            step, in their order. The environment sets it, and `tick` does not.
        goal_reached: `bool[]`, whether the level's goal has held at some step. The environment
            sets this too.
        mission: `int32[2]`, on a mission level the `Machine` of each target in order, and else 0.
        last_action: `int32[]`, the last `Action`, or `NOOP` if it was blocked or out of range.
        move_blocked: `bool[]`, whether that action was a step that went nowhere.
        placed: `int32[]`, the `Machine` that it placed, or 0.
        picked_up: `int32[]`, the `Machine` that it picked up, or 0.
        memory: What the level's goals need to know of the past, such as all that machines have
            produced. It is None on other levels, and so adds no arrays to their checkpoints.
    """

    tiles: Tiles
    machine_counts: Array
    player_positions: Array
    player_directions: Array
    player_inventory: Array
    selected_player: Array
    timestep: Array
    items_mined: Array
    dug_by_miners: Array
    science_consumed_step: Array
    science_consumed: Array
    achievements_unlocked: Array
    goal_reached: Array
    mission: Array
    last_action: Array
    move_blocked: Array
    placed: Array
    picked_up: Array
    memory: Memory | None = None

    def with_produced(self, made: Array) -> "EnvState":
        """Return the state with `[34]` more items made by machines, if its level remembers them."""
        if self.memory is None:
            return self
        return self.replace(memory=self.memory.replace(produced=self.memory.produced + made))

    def of_player(self, rows: Array, player: Array | int | None = None) -> Array:
        """Return one player's row of an array that has a row for each.

        Args:
            rows: `[P, ...]`, such as `player_inventory`.
            player: The player's index, or None for the selected player.

        Returns:
            That row, `[...]`.
        """
        if len(rows) == 1:
            return rows[0]
        return jnp.asarray(rows)[self.selected_player if player is None else player]

    def with_player(self, rows: Array, row: Array) -> Array:
        """Return `[P, ...]` rows, with the selected player's replaced by `row`."""
        return row[None] if len(rows) == 1 else jnp.asarray(rows).at[self.selected_player].set(row)

    def ahead(self, player: Array | int | None = None) -> Array:
        """Return the position in front of a player.

        Args:
            player: The player's index, or None for the selected player.

        Returns:
            `int32[2]`, an `(x, y)` that may be off the map.
        """
        facing = self.of_player(self.player_directions, player)
        return self.of_player(self.player_positions, player) + jnp.asarray(STEP)[facing]

    @property
    def position(self) -> Array:
        """`int32[2]`: the selected player's `(x, y)`."""
        return self.of_player(self.player_positions)

    @property
    def held(self) -> Array:
        """`int32[34]`: how many of each item the selected player carries."""
        return self.of_player(self.player_inventory)

    @property
    def map(self) -> Array:
        """`int32[H, W]`: the `BlockType` of each tile."""
        return self.tiles.grid(self.tiles.block)

    @property
    def block_resources(self) -> Array:
        """`int32[H, W]`: how much ore is left in each tile."""
        return self.tiles.grid(self.tiles.ore)

    @property
    def machine_types(self) -> Array:
        """`int32[H, W]`: the `Machine` on each tile, or 0."""
        return self.tiles.grid(self.tiles.machine)

    @property
    def ent_type(self) -> Array:
        """`int32[H * W]`: the `Machine` on each tile, or 0."""
        return self.tiles.machine.astype(jnp.int32)

    @property
    def ent_x(self) -> Array:
        """`int32[H * W]`: the column of each tile that has a machine, and -1 for the others."""
        columns = np.tile(np.arange(self.tiles.width), self.tiles.height)
        return jnp.where(self.ent_type > 0, columns, -1)

    @property
    def ent_y(self) -> Array:
        """`int32[H * W]`: the row of each tile that has a machine, and -1 for the others."""
        rows = np.repeat(np.arange(self.tiles.height), self.tiles.width)
        return jnp.where(self.ent_type > 0, rows, -1)

    @property
    def ent_direction(self) -> Array:
        """`int32[H * W]`: the `Direction` that each machine faces, or 0."""
        return self.tiles.direction.astype(jnp.int32)

    @property
    def ent_buf_type(self) -> Array:
        """`int32[H * W]`: the item in each machine's buffer, such as a pallet's load, or 0."""
        return self.tiles.buffer.item.astype(jnp.int32)

    @property
    def ent_buf_count(self) -> Array:
        """`int32[H * W]`: how many items are in each machine's buffer."""
        return self.tiles.buffer.count.astype(jnp.int32)

    @property
    def ent_asm_in_type(self) -> Array:
        """`int32[H * W, 2]`: the item in each input slot, or in each lane of a crossing, or 0."""
        return jnp.stack([self.tiles.in0.item, self.tiles.in1.item], -1).astype(jnp.int32)

    @property
    def ent_asm_in_count(self) -> Array:
        """`int32[H * W, 2]`: how many items are in each of those two slots."""
        return jnp.stack([self.tiles.in0.count, self.tiles.in1.count], -1).astype(jnp.int32)

    @property
    def ent_asm_out_type(self) -> Array:
        """`int32[H * W]`: the product that each machine holds or is making, or 0."""
        return self.tiles.out.item.astype(jnp.int32)

    @property
    def ent_asm_out_count(self) -> Array:
        """`int32[H * W]`: how many of that product are finished, which is 0 while it is made."""
        return self.tiles.out.count.astype(jnp.int32)
