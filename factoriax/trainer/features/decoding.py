"""Decoding a view into what a network reads.

The flat observation squeezes kinds into fractions, and an item into 1/1024. Here tiles become words
of one-hot bits, which stay packed in the rollout and are widened in the network. Nothing is read
that the observation does not show. `game/engine/kernel/decoding.h` is the same in C.
"""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from factoriax.common.compiling import compiled_method, quick_jit
from factoriax.game.engine.constants import (
    NUM_ITEMS,
    STACK_LIMIT,
    STEP,
    BlockType,
    Direction,
    Machine,
)
from factoriax.game.engine.kernel.calls import call
from factoriax.game.engine.kernel.entries import planes_of
from factoriax.game.engine.kernel.signatures import Statics, scalars_in
from factoriax.game.engine.kernel.tables import LEGEND, UNLISTED, as_words, book_table
from factoriax.game.engine.observations import (
    CHANNELS,
    FRONT_SCALES,
    NUM_PLAYER_SCALARS,
    IntegerView,
)
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.trainer.features.inputs import Features, Layout
from factoriax.trainer.features.scalars import (
    COUNT_STEPS,
    DIGITS,
    ORE_STEPS,
    RAMP_SLOPES,
    RAMP_STARTS,
    STATES,
    Kind,
    bearings,
    kinds_of,
    layers_of,
    magnitude,
    readable,
    ways,
)
from factoriax.trainer.features.vocabulary import Vocabulary

Method = TypeVar("Method", bound=Callable[..., object])

_DIRECTIONS = tuple(map(int, Direction))
_REPLACEABLE: weakref.WeakSet[Callable[..., object]] = weakref.WeakSet()


def replaceable_by_decoder(method: Method) -> Method:
    """Declare that a method does nothing to an observation but make it, decode it or pass it on.

    The trainer may then skip the method, and decode the environment's integer view directly. The
    declaration belongs to this one function, so a subclass that overrides it is always called,
    unless it makes the declaration too.
    """
    _REPLACEABLE.add(method)
    return method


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
    """Turns one of the four flat views into `Features`: one-hot tiles, and readable counts.

    Attributes:
        vocabulary: The blocks, machines and items that get features.
        profile: The view's profile. Under `x_ray` it also shows ore counts and machines' contents.
        centred: Whether the view is a square around the player, and not the whole map.
        height: The view's height, in tiles.
        width: The view's width, in tiles.
        detail_radius: How far from the player tiles are kept as one-hot words. None keeps them all.
        bearings: Whether to add, for each kind of tile, how many the view holds and the offset to
            the nearest.
        attended: Whether those offsets go to `Features.offsets`, for attention, and not among the
            scalars.
        digits: Whether to add the inventory in binary, so that exact counts stand apart.
    """

    vocabulary: Vocabulary
    profile: str
    centred: bool
    height: int
    width: int
    detail_radius: int | None
    bearings: bool
    attended: bool
    digits: bool = False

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
        """Whether a bit marks the player's tile, as it must where that is not the middle one."""
        return not self.centred and self.reach is None

    @property
    def item_bits(self) -> int:
        """How many bits spell out an item of the vocabulary."""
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

    def in_place_of(self, *methods: Callable[..., object]) -> "Decoder | None":
        """Return this decoder if each of these methods is `replaceable_by_decoder`, or None."""
        functions = (getattr(method, "__func__", method) for method in methods)
        return self if all(function in _REPLACEABLE for function in functions) else None

    @compiled_method
    def __call__(self, obs: Array) -> Features:
        """Decode one flat observation, by finding the whole numbers in its floats again.

        Args:
            obs: `float32[size]`, with no batch axis. Numbers that follow the view are passed on as
                scalars.

        Returns:
            The features, with no batch axis.
        """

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
        """Return the same features as a call does, from one integer view, which is faster."""
        return kernel_or_twin(self._by_kernel, self._by_twin, view)

    def _by_kernel(self, view: IntegerView) -> Features:
        found = _decoded_by_kernel(view, self)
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
        """Return the scalars about the whole view, and the offsets that attention reads, if any."""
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


# The kernel decodes a view from tables that hold a decoder's settings.


@functools.cache
def _legend(decoder: Decoder) -> np.ndarray:
    """Return the decoder's settings as the words that the kernel reads."""
    vocabulary, legend = decoder.vocabulary, np.zeros((), LEGEND)
    bits = iter(1 << np.arange(32))
    for name, codes in (
        ("block_bits", vocabulary.blocks),
        ("machine_bits", vocabulary.machines),
        ("direction_bits", Direction if vocabulary.machines else ()),
    ):
        for code in codes:
            legend[name][code] = next(bits)
    legend["player_bit"] = next(bits) * decoder.marks_player
    legend["machines"] = sum(1 << kind for kind in vocabulary.machines)
    legend["ore_steps"], legend["count_steps"] = ORE_STEPS, COUNT_STEPS
    legend["ramp_starts"], legend["ramp_slopes"] = RAMP_STARTS, RAMP_SLOPES
    legend["items"][: len(vocabulary.items)] = vocabulary.items
    legend["item_codes"][list(vocabulary.items)] = 1 + np.arange(len(vocabulary.items))
    legend["item_bits"] = decoder.item_bits

    for name in ("by_block", "by_machine", "by_first_input", "room", *STATES):
        legend[name] = UNLISTED
    places = {"open": legend["by_block"][0], "covered": legend["by_block"][1]}
    places |= {"machine": legend["by_machine"], "first_input": legend["by_first_input"]}
    for place, (name, code) in enumerate(decoder.kinds):
        if name in places:
            places[name][code] = place
        else:
            legend[name] = place
    return as_words(legend)


@functools.cache
def _logarithms(most: int) -> np.ndarray:
    """Return the `magnitude` of each count up to `most`, to the last bit as XLA works it out."""
    # A thread of its own is outside whatever is being traced.
    with ThreadPoolExecutor(1) as pool:
        numbers = np.arange(most + 1, dtype=np.float32)
        return np.asarray(pool.submit(quick_jit(magnitude), numbers).result())


def _decoded_by_kernel(view: IntegerView, decoder: Decoder) -> dict[str, Array]:
    """Return the `scalars`, the `offsets`, and each tile's two words, `surface` and `inside`."""
    vocabulary, tiles, kinds = decoder.vocabulary, view.tiles, len(decoder.kinds)
    x_ray = decoder.profile == "x_ray"
    statics = Statics(
        tiles.height,
        tiles.width,
        x_ray=x_ray,
        centred=view.radius is not None,
        radius=view.radius or 0,
        grid_height=decoder.grid[0],
        grid_width=decoder.grid[1],
        cropped=decoder.reach is not None,
        items=len(vocabulary.items),
        digits=DIGITS * decoder.digits,
        extras=len(view.extras),
        front_bits=len(vocabulary.blocks) + len(vocabulary.machines) + 4 * decoder.shows_direction,
        kinds=kinds,
        ways=not decoder.attended,
        products=decoder.names_products,
        most=max(int(STACK_LIMIT.max()), tiles.height * tiles.width),
    )
    arrays = planes_of(tiles) | {
        "position": view.position,
        "facing": view.facing,
        "held": view.held,
    }
    others = {
        "timestep": view.timestep,
        # XLA divides by a constant in the same way, so the fractions agree to the last bit.
        "reciprocals": 1 / jnp.array([tiles.width, tiles.height, view.time_limit], jnp.float32),
        "extras": view.extras if statics.extras else np.zeros(1),
        "book": book_table(view.recipes),
        "legend": _legend(decoder),
        "logarithms": _logarithms(statics.most),
    }
    grid = (statics.grid_height * statics.grid_width,)
    shapes = {
        "surface": grid,
        "inside": grid if x_ray else (),
        "offsets": (2, kinds) if kinds else (),
    }
    return call("decode", statics, {**arrays, **others}, scalars=(scalars_in(statics),), **shapes)
