"""Decoding a view into what a network reads.

The flat observation squeezes kinds into fractions, and an item into 1/1024. Here tiles become words
of one-hot bits, which stay packed in the rollout and are widened in the network. Nothing is read
that the observation does not show. `engine/kernel/decoding.h` is the same in C.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array, lax

from factoriax.common.compiling import compiled_method
from factoriax.game.engine.constants import (
    NUM_ITEMS,
    STACK_LIMIT,
    STEP,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.kernel.twins import kernel_or_twin
from factoriax.game.engine.observations import (
    CHANNELS,
    FRONT_SCALES,
    NUM_PLAYER_SCALARS,
    IntegerView,
)
from factoriax.trainer.features.bearings import Kind, bearings, kinds_of, layers_of, ways
from factoriax.trainer.features.counts import COUNT_STEPS, DIGITS, ORE_STEPS, readable
from factoriax.trainer.features.legend import decoded_by_kernel
from factoriax.trainer.features.vocabulary import Vocabulary

_DIRECTIONS = tuple(map(int, Direction))


class Layout(NamedTuple):
    """How `Features.tiles` is packed."""

    grid: tuple[int, int]  # the height and the width
    word_sizes: tuple[int, ...]  # how many bits each word uses
    marks_player: bool  # whether the first word's last bit says where the agent acts


class Features(struct.PyTreeNode):
    """What a network reads, with any batch axes in front."""

    scalars: Array
    tiles: tuple[Array, ...] = ()  # uint32 words of bits, one of each for every tile
    picture: Array | None = None  # uint8 [H, W, 3]
    offsets: Array | None = None  # int16 [2, kinds]: the bearings, where they are attended to
    layout: Layout | None = struct.field(pytree_node=False, default=None)


def undecoded(obs: Any) -> Features:
    """The first picture in an observation as it is, and all else as one flat vector."""
    parts = jax.tree.leaves(obs)
    pictures = [i for i, part in enumerate(parts) if part.dtype == jnp.uint8 and part.ndim == 3]
    picture = parts.pop(pictures[0]) if pictures else None
    flat = [part.ravel().astype(jnp.float32) for part in parts] or [jnp.zeros(0, jnp.float32)]
    return Features(jnp.concatenate(flat), picture=picture)


def _pack(flags: Sequence[Array]) -> Array:
    return sum((flag.astype(jnp.uint32) << bit for bit, flag in enumerate(flags)), jnp.uint32(0))


def _one_hot(value: Array, choices: Sequence[int]) -> Array:
    return value[..., None] == np.array(choices, np.int32)


def _occur(items: np.ndarray, plane: Array) -> Array:
    """Whether each item is in the plane. They are gathered as the bits of two words."""
    plane = plane.astype(jnp.uint32)
    words = [lax.reduce_or(jnp.where(plane >> 5 == i, 1 << (plane & 31), 0), (0,)) for i in (0, 1)]
    return jnp.where(items < 32, *words) >> (items & 31) & 1 > 0


class _Seen(NamedTuple):
    """A view as JAX decodes it. All but the fractions and the extras are whole numbers."""

    planes: dict[str, Array]
    position: Any  # in the view
    facing: Array
    fractions: Array  # the position on the map, and the clock
    craftable: Array
    held: Array
    front: Array | None  # under an x-ray: the machine, and then each slot's item and count
    extras: Array


@dataclasses.dataclass(frozen=True)
class Decoder:
    """For one of the four flat views, `height` by `width` tiles."""

    vocabulary: Vocabulary
    profile: str
    centred: bool
    height: int
    width: int
    detail_radius: int | None  # one-hot tiles this far from the player; all of them if None
    bearings: bool  # also tell where the nearest tile of each kind is, and how many there are
    attended: bool  # keep the offsets to those apart from the scalars
    digits: bool = False  # also give the inventory in binary, so that exact counts stand apart

    @property
    def reach(self) -> int | None:
        """The radius of the square that is kept, or None for the view as it is."""
        if self.centred and self.detail_radius is not None:
            return min(self.detail_radius, self.width // 2)
        return self.detail_radius

    @property
    def grid(self) -> tuple[int, int]:
        """The height and width of `Features.tiles`."""
        return (self.height, self.width) if self.reach is None else (2 * self.reach + 1,) * 2

    @property
    def word_sizes(self) -> tuple[int, ...]:
        """How many bits each word of `Features.tiles` uses."""
        kinds = len(self.vocabulary.blocks) + len(self.vocabulary.machines)
        surface = kinds + len(_DIRECTIONS) * bool(self.vocabulary.machines) + self.marks_player
        inside = len(ORE_STEPS) + 3 * (self.item_bits + len(COUNT_STEPS))
        return (surface, inside) if self.profile == "x_ray" else (surface,)

    @property
    def marks_player(self) -> bool:
        return not self.centred and self.reach is None

    @property
    def item_bits(self) -> int:
        return len(self.vocabulary.items).bit_length()

    @property
    def shows_direction(self) -> bool:
        """Whether the scalars have the direction of the machine in front."""
        return Machine.CONVEYOR_BELT in self.vocabulary.machines

    @property
    def names_products(self) -> bool:
        """Whether the bearings end with the products that the crafters in view name."""
        return self.profile == "x_ray" and bool(self.vocabulary.crafters)

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of tile that have bearings."""
        layers = kinds_of(self.vocabulary, self.profile == "x_ray") if self.bearings else []
        return [kind for layer in layers for kind in layer]

    @compiled_method
    def __call__(self, obs: Array) -> Features:
        """Return the features of one flat observation, by finding its whole numbers again."""

        def whole(fractions: Array, scale: Any) -> Array:
            return (fractions * scale + 0.5).astype(jnp.int32)

        size, scales = self.height * self.width, CHANNELS[self.profile].items()
        planes = {name: whole(obs[i * size :][:size], n) for i, (name, n) in enumerate(scales)}
        ends = np.cumsum([2, 1, 1, NUM_ITEMS, NUM_ITEMS]).tolist()
        place, facing, clock, craftable, held, front, extras = jnp.split(
            obs[len(planes) * size :], [*ends, NUM_PLAYER_SCALARS[self.profile]]
        )
        seen = _Seen(
            planes=planes,
            position=whole(place, np.array([self.width, self.height])),
            facing=whole(facing[0], len(Direction)),
            fractions=jnp.concatenate([place, clock]),
            craftable=craftable,
            held=whole(held, STACK_LIMIT),
            front=whole(front, FRONT_SCALES) if len(front) else None,
            extras=extras,
        )
        return self._by_jax(seen)

    @compiled_method
    def of_view(self, view: IntegerView) -> Features:
        """Return the same features from the view itself, with no flat observation in between."""
        return kernel_or_twin(self._by_kernel, self._by_twin, view)

    def _by_kernel(self, view: IntegerView) -> Features:
        found = decoded_by_kernel(view, self)
        words = (found["surface"], found["inside"])[: len(self.word_sizes)]
        offsets = found["offsets"] if self.kinds and self.attended else None
        return self._features(found["scalars"], words, offsets)

    def _by_twin(self, view: IntegerView) -> Features:
        seen = _Seen(
            planes={name: plane.astype(jnp.int32) for name, plane in view.channels().items()},
            position=view.position,
            facing=view.facing,
            fractions=view.fractions(),
            craftable=view.craftable(),
            held=view.held,
            front=view.front().astype(jnp.int32) if self.profile == "x_ray" else None,
            extras=view.extras,
        )
        return self._by_jax(seen)

    def _features(
        self, scalars: Array, words: tuple[Array, ...], offsets: Array | None
    ) -> Features:
        layout = Layout(self.grid, self.word_sizes, self.marks_player)
        return Features(scalars, words, offsets=offsets, layout=layout)

    def _by_jax(self, seen: _Seen) -> Features:
        planes, facing, middle = seen.planes, seen.facing, (self.width // 2, self.height // 2)
        x, y = map(jnp.int32, middle if self.centred else seen.position)
        step = jnp.asarray(STEP)[facing]
        front = self._crop(planes, x + step[:1], y + step[1:])
        scalars = [
            *self._player(seen),
            _one_hot(front["block"], self.vocabulary.blocks),
            _one_hot(front["machine"], self.vocabulary.machines),
        ]
        if self.shows_direction:
            scalars.append(_one_hot(front["direction"], _DIRECTIONS))
        offsets = None
        if self.bearings:
            surveyed, offsets = self._survey(planes, x, y, step)
            scalars += surveyed
        if self.reach is not None:
            rows, columns = np.indices(self.grid).reshape(2, -1) - self.reach
            planes = self._crop(planes, x + columns, y + rows)
        flat = jnp.concatenate([part.astype(jnp.float32).ravel() for part in scalars])
        return self._features(flat, self._words(planes, y * self.width + x), offsets)

    def _crop(self, planes: dict[str, Array], x: Array, y: Array) -> dict[str, Array]:
        inside = (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)
        index = jnp.where(inside, y * self.width + x, 0)
        return {
            name: jnp.where(
                inside,
                plane.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False),
                int(BlockType.OUT_OF_BOUNDS) if name == "block" else 0,
            )
            for name, plane in planes.items()
        }

    def _surface(self, planes: dict[str, Array]) -> list[Array]:
        return [planes["block"] == block for block in self.vocabulary.blocks] + [
            planes["machine"] == machine for machine in self.vocabulary.machines
        ]

    def _words(self, planes: dict[str, Array], player_index: Array) -> tuple[Array, ...]:
        surface = self._surface(planes)
        if self.vocabulary.machines:
            surface += [planes["direction"] == direction for direction in _DIRECTIONS]
        if self.marks_player:
            surface.append(np.arange(self.height * self.width) == player_index)
        if self.profile != "x_ray":
            return (_pack(surface),)
        codes = np.zeros(NUM_ITEMS, np.int32)
        codes[list(self.vocabulary.items)] = 1 + np.arange(len(self.vocabulary.items))
        inside = [planes["ore"] >= step for step in ORE_STEPS]
        for slot in range(3):
            code = jnp.asarray(codes)[planes[f"item{slot}"]]
            inside += [code >> bit & 1 for bit in range(self.item_bits)]
            inside += [planes[f"count{slot}"] >= step for step in COUNT_STEPS]
        return _pack(surface), _pack(inside)

    def _player(self, seen: _Seen) -> list[Array]:
        items = np.array(self.vocabulary.items, np.int32)
        held = seen.held[items]
        parts = [
            seen.fractions,
            _one_hot(seen.facing, _DIRECTIONS),
            seen.craftable[items],
            readable(held, ramps=True),
        ]
        if self.digits:
            parts.append(held >> np.arange(DIGITS)[:, None] & 1)
        if seen.front is not None:
            parts.append(_one_hot(seen.front[1::2], self.vocabulary.items))
            parts.append(readable(seen.front[2::2], ramps=True))
        return [*parts, seen.extras]

    def _survey(
        self, planes: dict[str, Array], x: Array, y: Array, step: Array
    ) -> tuple[list[Array], Array | None]:
        """The bearings of the whole view, and the products that its crafters name."""
        grids = {name: plane.reshape(self.height, self.width) for name, plane in planes.items()}
        layers = layers_of(grids, self.vocabulary)
        if not layers:
            return [], None
        count, offset = bearings(layers, x, y, step)
        parts = [readable(count), (offset == step[:, None]).all(axis=0)]
        if not self.attended:
            parts.append(ways(offset))
        if self.names_products:
            products = jnp.where(self.vocabulary.is_crafter(planes["machine"]), planes["item2"], 0)
            parts.append(_occur(np.array(self.vocabulary.items, np.uint32), products))
        return parts, offset.astype(jnp.int16) if self.attended else None
