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
    """Declares all the ores, machines and items that a generator's layouts can hold.

    A batch of them then compiles no rules for machines that cannot be had. The claim stays on the
    function, so a level that is given another generator loses it.
    """

    def declare(generate: Generator) -> Generator:
        vars(generate)["start_items"] = items
        return generate

    return declare


class Layout:
    """A dirt map to put pieces on, inside a level's `generate`. Areas are `bool[H, W]`."""

    def __init__(self, key: Array, width: int, height: int, draws: int = 16) -> None:
        self.y, self.x = np.indices((height, width), np.int32)
        self.free: Array = jnp.ones((height, width), bool)
        self.planes: dict[str, Array] = {"block": jnp.full((height, width), int(BlockType.DIRT))}
        # One call of the random generator costs as much as all the rest of a small layout.
        self._draws = iter(jax.random.uniform(key, (draws,), jnp.float32) if draws else ())

    def integer(self, below: ArrayLike) -> Array:
        """A uniform whole number from 0 to `below - 1`."""
        below = jnp.asarray(below, jnp.int32)
        return jnp.minimum((next(self._draws) * below).astype(jnp.int32), below - 1)

    def choose(self, allowed: ArrayLike) -> tuple[Array, Array]:
        """The `(x, y)` of one of the allowed tiles, drawn uniformly."""
        ranks = jnp.cumsum(jnp.ravel(allowed), dtype=jnp.int32)
        index = jnp.sum(ranks <= self.integer(ranks[-1]), dtype=jnp.int32)
        y, x = jnp.divmod(index, self.x.shape[1])
        return x, y

    def area(self, x: ArrayLike, y: ArrayLike, size: int = 1) -> Array:
        """The square with this top-left corner."""
        dx, dy = self.x - jnp.asarray(x), self.y - jnp.asarray(y)
        return jnp.asarray((dx >= 0) & (dx < size) & (dy >= 0) & (dy < size))

    def spot(self, size: int = 1, within: ArrayLike = True) -> Array:
        """A free square inside an area, drawn uniformly."""
        height, width = self.x.shape
        free = jnp.pad(self.free & within, (0, size - 1))
        parts = [free[y : y + height, x : x + width] for y, x in np.ndindex(size, size)]
        return self.area(*self.choose(jnp.stack(parts).all(axis=0)), size)

    def spot_apart(self) -> Array:
        """A free tile that touches no machine, even at a corner. Such machines wall nothing in."""
        if "machine" not in self.planes:
            return self.spot()
        height, width = self.x.shape
        built = jnp.pad(self.planes["machine"] > 0, 1)
        near = [built[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
        return self.spot(within=~jnp.stack(near).any(axis=0))

    def put(self, area: ArrayLike, **values: ArrayLike) -> None:
        """Sets planes, named as in `to_arrays`, over an area, which is then no longer free."""
        self.free &= jnp.logical_not(area)
        for name, value in values.items():
            self.planes[name] = jnp.where(area, value, self.planes.get(name, 0))

    def state(
        self,
        position: tuple[ArrayLike, ArrayLike],
        carried: Mapping[ItemType, int] | None = None,
        **arrays: ArrayLike,
    ) -> EnvState:
        """The start state, with one player who faces down. `arrays` go to `from_arrays`."""
        inventory = np.zeros((1, NUM_ITEMS), np.int32)
        for item, count in (carried or {}).items():
            inventory[0, item] = count
        player: dict[str, ArrayLike] = {
            "player_position": jnp.array([position]),
            "player_direction": np.array([Direction.DOWN]),
            "inventory": inventory,
        }
        return from_arrays({**self.planes, **player, **arrays})
