"""Decoding the flat observation, which squeezes kinds into fractions and an item into 1/1024.

Nothing is read but the observation. Tiles become words of one-hot bits, which stay packed in the
rollout and are widened in the network.
"""

import dataclasses
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array, lax

from factoriax.compiling import compiled_method
from factoriax.engine.constants import NUM_ITEMS, STACK_LIMIT, STEP, BlockType, Direction, Machine
from factoriax.engine.observations import CHANNELS, FRONT_SCALES, NUM_PLAYER_SCALARS
from factoriax.features.bearings import bearings, layers_of, ways
from factoriax.features.vocabulary import Vocabulary

_COUNT_STEPS = (1, 3, 16)
_ORE_STEPS = (4, 32, 256)
_RAMP_ENDS = (8, 32, 64, 96, 128, 256, 384)
_DIGITS = 10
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


def _readable(count: Array, ramps: bool = False) -> Array:
    """Counts as rows: "any", the first few exactly, and the order of magnitude.

    A logarithm alone hardly tells 90 from 100, so `ramps` cover such counts of items.
    """
    ends = np.array([(0, 1), (0, 8), (0, 1), *(pairwise(_RAMP_ENDS) if ramps else ())], np.float32)
    low, high = ends.T[..., None]
    rising = jnp.clip((count - low) / (high - low), 0, 1)
    return jnp.where(np.arange(len(ends))[:, None] == 2, jnp.log1p(count) / 4, rising)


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
        inside = len(_ORE_STEPS) + 3 * (self._item_bits + len(_COUNT_STEPS))
        return (surface, inside) if self.profile == "x_ray" else (surface,)

    @property
    def marks_player(self) -> bool:
        return not self.centred and self.reach is None

    @property
    def _item_bits(self) -> int:
        return len(self.vocabulary.items).bit_length()

    @compiled_method
    def __call__(self, obs: Array) -> Features:
        size = self.height * self.width
        planes = {
            name: (obs[i * size : (i + 1) * size] * scale + 0.5).astype(jnp.int32)
            for i, (name, scale) in enumerate(CHANNELS[self.profile].items())
        }
        rest = obs[len(planes) * size :]
        player = np.array([self.width // 2, self.height // 2], np.int32)
        x, y = player if self.centred else jnp.rint(rest[:2] * np.array([self.width, self.height]))
        x, y = jnp.int32(x), jnp.int32(y)
        facing = jnp.rint(rest[2] * len(Direction)).astype(jnp.int32)

        step = jnp.asarray(STEP)[facing]
        front = self._crop(planes, x + step[:1], y + step[1:])
        scalars = [
            *self._player(rest, facing),
            _one_hot(front["block"], self.vocabulary.blocks),
            _one_hot(front["machine"], self.vocabulary.machines),
        ]
        if Machine.CONVEYOR_BELT in self.vocabulary.machines:
            scalars.append(_one_hot(front["direction"], _DIRECTIONS))
        offsets = None
        if self.bearings:
            surveyed, offsets = self._survey(planes, x, y, step)
            scalars += surveyed
        if self.reach is not None:
            rows, columns = np.indices(self.grid).reshape(2, -1) - self.reach
            planes = self._crop(planes, x + columns, y + rows)
        flat = jnp.concatenate([part.astype(jnp.float32).ravel() for part in scalars])
        words = self._words(planes, y * self.width + x)
        layout = Layout(self.grid, self.word_sizes, self.marks_player)
        return Features(flat, words, offsets=offsets, layout=layout)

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

    def _kinds(self, planes: dict[str, Array]) -> list[Array]:
        return [planes["block"] == block for block in self.vocabulary.blocks] + [
            planes["machine"] == machine for machine in self.vocabulary.machines
        ]

    def _words(self, planes: dict[str, Array], player_index: Array) -> tuple[Array, ...]:
        surface = self._kinds(planes)
        if self.vocabulary.machines:
            surface += [planes["direction"] == direction for direction in _DIRECTIONS]
        if self.marks_player:
            surface.append(np.arange(self.height * self.width) == player_index)
        if self.profile != "x_ray":
            return (_pack(surface),)
        codes = np.zeros(NUM_ITEMS, np.int32)
        codes[list(self.vocabulary.items)] = 1 + np.arange(len(self.vocabulary.items))
        inside = [planes["ore"] >= step for step in _ORE_STEPS]
        for slot in range(3):
            code = jnp.asarray(codes)[planes[f"item{slot}"]]
            inside += [code >> bit & 1 for bit in range(self._item_bits)]
            inside += [planes[f"count{slot}"] >= step for step in _COUNT_STEPS]
        return _pack(surface), _pack(inside)

    def _player(self, rest: Array, facing: Array) -> list[Array]:
        items = np.array(self.vocabulary.items, np.int32)
        held = jnp.rint(rest[4 + NUM_ITEMS + items] * STACK_LIMIT[items])
        parts = [
            rest[:2],
            rest[3],
            _one_hot(facing, _DIRECTIONS),
            rest[4 + items],
            _readable(held, ramps=True),
        ]
        if self.digits:
            parts.append(held.astype(jnp.int32) >> np.arange(_DIGITS)[:, None] & 1)
        end = NUM_PLAYER_SCALARS[self.profile]
        if self.profile == "x_ray":
            front = jnp.rint(rest[end - len(FRONT_SCALES) : end] * FRONT_SCALES)
            parts += [
                _one_hot(front[1::2], self.vocabulary.items),
                _readable(front[2::2], ramps=True),
            ]
        return [*parts, rest[end:]]  # a mission follows the scalars

    def _survey(
        self, planes: dict[str, Array], x: Array, y: Array, step: Array
    ) -> tuple[list[Array], Array | None]:
        """The bearings of the whole view, and the products that its crafters name."""
        grids = {name: plane.reshape(self.height, self.width) for name, plane in planes.items()}
        layers = layers_of(grids, self.vocabulary)
        if not layers:
            return [], None
        count, offset = bearings(layers, x, y, step)
        parts = [_readable(count), (offset == step[:, None]).all(axis=0)]
        if not self.attended:
            parts.append(ways(offset))
        if self.profile == "x_ray" and self.vocabulary.crafters:
            products = jnp.where(self.vocabulary.is_crafter(planes["machine"]), planes["item2"], 0)
            parts.append(_occur(np.array(self.vocabulary.items, np.uint32), products))
        return parts, offset.astype(jnp.int16) if self.attended else None
