"""Drawing layouts under jit: pieces put down one after another on free tiles."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.constants import NUM_ITEMS, BlockType, Direction, ItemType
from factoriax.game.engine.snapshots import from_arrays
from factoriax.game.engine.state import EnvState

Generator = Callable[[Array], EnvState]


def starts_with(*items: ItemType) -> Callable[[Generator], Generator]:
    """Declare all the ores, machines and items that a generator's layouts can hold.

    A batch of them then compiles no rules for machines that cannot be had. The claim stays on the
    function, so a level that is given another generator loses it.
    """

    def declare(generate: Generator) -> Generator:
        vars(generate)["start_items"] = items
        return generate

    return declare


class Layout:
    """A map of dirt on which a level's `generate` puts pieces, one after another.

    Its methods work under `jit` and `vmap`. An *area* is a mask of tiles, `bool[H, W]`, and a
    position is `(x, y)`, with `y` growing downwards. A draw from an empty area raises nothing and
    gives no valid tile, so leave room for every piece.

    Args:
        key: The random key from which every draw comes.
        width: The number of columns, `W`.
        height: The number of rows, `H`.
        draws: How many random draws it may make. `integer`, `choose`, `spot` and `spot_apart` take
            one each, and one too many raises `StopIteration`.

    Attributes:
        x: `int32[H, W]`, the column of each tile. An area can be written as `layout.x < 4`.
        y: `int32[H, W]`, the row of each tile.
        free: The area on which nothing has been `put`.
        planes: What has been put, as `[H, W]` arrays under the names that `from_arrays` reads.
    """

    def __init__(self, key: Array, width: int, height: int, draws: int = 16) -> None:
        self.y, self.x = np.indices((height, width), np.int32)
        self.free: Array = jnp.ones((height, width), bool)
        self.planes: dict[str, Array] = {"block": jnp.full((height, width), int(BlockType.DIRT))}
        # One call of the random generator costs as much as all the rest of a small layout.
        self._draws = iter(jax.random.uniform(key, (draws,), jnp.float32) if draws else ())

    def integer(self, below: ArrayLike) -> Array:
        """Draw a whole number uniformly.

        Args:
            below: The number of values, a scalar, which may be traced.

        Returns:
            `int32[]`, from 0 to `below - 1`.
        """
        below = jnp.asarray(below, jnp.int32)
        return jnp.minimum((next(self._draws) * below).astype(jnp.int32), below - 1)

    def choose(self, allowed: ArrayLike) -> tuple[Array, Array]:
        """Draw one tile of an area uniformly. The tile stays free.

        Args:
            allowed: The area, `bool[H, W]`.

        Returns:
            The tile's `(x, y)`, each `int32[]`.
        """
        ranks = jnp.cumsum(jnp.ravel(allowed), dtype=jnp.int32)
        index = jnp.sum(ranks <= self.integer(ranks[-1]), dtype=jnp.int32)
        y, x = jnp.divmod(index, self.x.shape[1])
        return x, y

    def area(self, x: ArrayLike, y: ArrayLike, size: int = 1) -> Array:
        """Return a square as an area.

        Args:
            x: The column of its top-left tile.
            y: The row of that tile.
            size: Its side, in tiles.

        Returns:
            `bool[H, W]`, without any part of the square that lies off the map.
        """
        dx, dy = self.x - jnp.asarray(x), self.y - jnp.asarray(y)
        return jnp.asarray((dx >= 0) & (dx < size) & (dy >= 0) & (dy < size))

    def spot(self, size: int = 1, within: ArrayLike = True) -> Array:
        """Draw a square of free tiles uniformly. They stay free until something is `put` there.

        Args:
            size: Its side, in tiles.
            within: The area in which it must lie. The default is the whole map.

        Returns:
            The square, as `bool[H, W]`.
        """
        height, width = self.x.shape
        free = jnp.pad(self.free & within, (0, size - 1))
        parts = [free[y : y + height, x : x + width] for y, x in np.ndindex(size, size)]
        return self.area(*self.choose(jnp.stack(parts).all(axis=0)), size)

    def spot_apart(self) -> Array:
        """Draw a free tile that touches no machine, even at a corner.

        Machines that are all placed so can wall nothing in.

        Returns:
            The tile, as `bool[H, W]`.
        """
        if "machine" not in self.planes:
            return self.spot()
        height, width = self.x.shape
        built = jnp.pad(self.planes["machine"] > 0, 1)
        near = [built[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
        return self.spot(within=~jnp.stack(near).any(axis=0))

    def put(self, area: ArrayLike, **values: ArrayLike) -> None:
        """Set what stands on an area, which is then no longer free.

        Args:
            area: The tiles, `bool[H, W]`.
            **values: A scalar or an `[H, W]` array for each plane to set, under the names of
                `to_arrays`, as in `block=BlockType.IRON, ore=10`. With none, it only reserves
                the area.
        """
        self.free &= jnp.logical_not(area)
        for name, value in values.items():
            self.planes[name] = jnp.where(area, value, self.planes.get(name, 0))

    def state(
        self,
        position: tuple[ArrayLike, ArrayLike],
        carried: Mapping[ItemType, int] | None = None,
        **arrays: ArrayLike,
    ) -> EnvState:
        """Return the layout as an episode's first state, with one player who faces down.

        Args:
            position: The player's `(x, y)`.
            carried: How many of each item the player holds.
            **arrays: Further arrays for `from_arrays`, such as `mission`. They take the place of
                the layout's own, so `player_direction` turns the player.

        Returns:
            The state.

        Raises:
            InputError: If one of `arrays` has the wrong shape.
        """
        inventory = np.zeros((1, NUM_ITEMS), np.int32)
        for item, count in (carried or {}).items():
            inventory[0, item] = count
        player: dict[str, ArrayLike] = {
            "player_position": jnp.array([position]),
            "player_direction": np.array([Direction.DOWN]),
            "inventory": inventory,
        }
        return from_arrays({**self.planes, **player, **arrays})
