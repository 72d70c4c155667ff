"""A blueprint as a designer at its loose end sees it.

The *loose end* is a machine on a way to the sink that lacks an input and has no line begun for it;
with none, it is the sink. Its four neighbours are the *ports*, each seen as if it lay below. A
choice puts one of eight pieces on a port, turned to feed the loose end, or stops.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.engine.constants import CRAFTERS, ORES, STEP, BlockType, ItemType, Machine
from factoriax.engine.kernel import entries
from factoriax.engine.kernel.twins import kernel_or_twin
from factoriax.engine.machines.passes import WAYS
from factoriax.engine.slots import folded, u16
from factoriax.engine.tiles import shifted
from factoriax.env.blueprint import STOP, action_for
from factoriax.factories.levels import CANVAS
from factoriax.factories.links import PARTS, Links, item_set, over_tiles, union
from factoriax.factories.pieces import KINDS, PIECES, crossing, facing_of, kind_of, ores_of, piece
from factoriax.factories.routing import across
from factoriax.features.decoding import Features, Layout

# For each port, by the way in which it would give: that step, and the one to its left.
_AHEAD = STEP[1:]
_LEFT = _AHEAD[:, ::-1] * (1, -1)
_TURNS = np.stack([_AHEAD, _LEFT, -_AHEAD, -_LEFT], axis=1)
_WAY_OF_TURN = 1 + (_TURNS[:, :, None] == _AHEAD).all(axis=-1).argmax(axis=-1)


def _offered(way: int, left: int, _back: int, right: int) -> list[int]:
    plain = [
        piece(kind, way) for kind in (Machine.CONVEYOR_BELT, Machine.MINER, Machine.ARM, *CRAFTERS)
    ]
    return [*plain, piece(Machine.SPLITTER, across(way)), crossing(way, left), crossing(way, right)]


_OFFERED = np.array([_offered(*map(int, ways)) for ways in _WAY_OF_TURN], np.uint8)
_CHOICE = np.vectorize(PIECES.index)(_OFFERED).astype(np.int32)
OPTIONS = _OFFERED.shape[1]
NUM_CHOICES = _OFFERED.size + 1

_DETAIL, _REACH = 2, 4  # steps from a port, within which tiles are shown in full and in outline
_OFFSETS = sorted(
    (o for o in np.array(list(np.ndindex(9, 9))) - _REACH if abs(o).sum() <= _REACH),
    key=lambda offset: abs(offset).sum(),
)
_DETAILED = sum(abs(offset).sum() <= _DETAIL for offset in _OFFSETS)
_PATCH = np.array(
    [[a * f + b * s - f for a, b in _OFFSETS] for f, s in zip(_AHEAD, _LEFT, strict=True)]
)

_MAP = Layout((CANVAS, CANVAS), word_sizes=(1, 16), marks_player=True)

_FAR, _CROSSING_COST, _SWEEPS = 100, 4, 32
_ORE_SET = item_set(*ORES)


def _ore_roles(item: int) -> list[int]:
    """As sets: the fuel, if the item needs any, and then its other ores."""
    others = [
        1 << ore for ore in dict.fromkeys(ores_of(item)) if ore != ItemType.COAL or ore == item
    ]
    return [0 if item in ORES else 1 << ItemType.COAL, *others, 0, 0][:4]


_ROLES = np.array([[0] * 4, *map(_ore_roles, range(1, 16))], np.uint16)


class Ports(NamedTuple):
    tiles: Array  # uint16[4, 41]: flags of the tiles round each port
    numbers: Array  # float32[4, n]
    actions: Array  # int32[33]: of each choice
    sensible: Array  # bool[33]
    standing: Array  # uint8[5]: the pieces on the ports, and on the loose end
    at: Array  # int32[5, 2]: their (x, y)
    whole_map: Features | None = None  # where the loose end is, and the flags of every tile


def is_blueprint(obs: Any) -> bool:
    return isinstance(obs, Mapping) and {"block", "kit", "par", "steps_left"} <= obs.keys()


def _parts_of(items: Array) -> Array:
    holds = items >> np.arange(16, dtype=np.uint16) & 1 > 0
    return jnp.bitwise_or.reduce(jnp.where(holds, PARTS, 0))


def ports_of(obs: Mapping[str, Array], whole_map: bool = False) -> Ports:
    """Return the ports of one observation of a blueprint, and if asked for, the map."""
    ground, pieces = obs["block"].ravel(), (obs["machine"] | obs["direction"] << 4).ravel()
    links = Links.of(obs["block"], pieces)
    carried, lacking = (
        (obs[name][0].ravel(), obs[name][1].ravel()) for name in ("carries", "lacks")
    )
    is_sink, crosses = links.kind == int(Machine.PALLET), links.kind == int(Machine.CROSSING)
    begun = links.from_feeders(lacking)
    loose = [
        (own > 0) & (jnp.where(crosses, one, union(begun)) == 0)
        for own, one in zip(lacking, begun, strict=True)
    ]
    rank = jnp.where(is_sink, 1, 2 * u16(union(loose))) << 9 | np.arange(CANVAS**2, dtype=np.uint16)
    end = (folded(jnp.maximum, u16(rank)).max() & 511).astype(jnp.int32)
    vertical = crosses[end] & ~loose[0][end]
    need = jnp.where(vertical, lacking[1][end], lacking[0][end])
    under = _parts_of(need)
    pending = _parts_of(over_tiles(jnp.where(is_sink, 0, union(lacking))) | need)

    dry = (ground != int(BlockType.WATER)) & (ground != int(BlockType.OUT_OF_BOUNDS))
    free, belt = dry & (links.kind == 0), links.kind == int(Machine.CONVEYOR_BELT)
    offers = union(carried) & need > 0
    flags = [
        *(free, union(lacking) > 0, links.ore & need > 0),  # these three are the outline
        *(links.dead_ends(), belt, offers, links.ore & pending > 0, union(carried) > 0),
        union(links.kind == int(kind) for kind in CRAFTERS),
        links.kind == int(Machine.ARM),
        links.kind == int(Machine.MINER),
        crosses | is_sink,
    ]
    words = union(u16(flag) << bit for bit, flag in enumerate(flags)) | links.gives << 11
    y, x = jnp.divmod(end, CANVAS)
    columns, rows = x + _PATCH[..., 0], y + _PATCH[..., 1]
    inside = (jnp.minimum(columns, rows) >= 0) & (jnp.maximum(columns, rows) < CANVAS)
    seen = jnp.where(inside, words.at[rows * CANVAS + columns].get(mode="clip"), 0)
    turned = (u16(seen >> u16(11 + _WAY_OF_TURN[:, [n]]) & 1) << 12 + n for n in range(4))
    seen = seen & 0xFFF | union(turned)

    at = jnp.stack([x, y]) - np.vstack([_AHEAD, [(0, 0)]])
    on_map = ((at >= 0) & (at < CANVAS)).all(axis=1)
    at = at.clip(0, CANVAS - 1)
    standing = pieces[at[:, 1] * CANVAS + at[:, 0]]
    kind, lanes = kind_of(standing[4]), links.gives[end] >> u16(np.array(WAYS)) & 1 > 0
    one_way = (kind == int(Machine.ARM)) | (kind == int(Machine.CROSSING))
    on_axis = (kind != int(Machine.CROSSING)) | (np.array([False, False, True, True]) == vertical)
    feeds = on_map[:4] & (~one_way | lanes & on_axis)
    # A machine that leads to the sink can be crossed, but not replaced.
    spared = (seen[:, :1] >> 1 & 1 > 0) & (kind_of(_OFFERED) != Machine.CROSSING)
    actions = action_for(_CHOICE, at[:4, :1], at[:4, 1:])

    roles = jnp.asarray(_ROLES)[obs["item"]]
    can_cross = obs["kit"][KINDS.index(Machine.CROSSING)] > 0
    cost = jnp.where(free, 1, jnp.where(belt & can_cross, _CROSSING_COST, _FAR)).astype(np.uint8)
    marks = jnp.where(free, links.ore, u16(offers & belt))
    sources = marks & jnp.append(roles, np.uint16(1))[:, None] > 0
    away = jax.vmap(_distances, (0, None, None))(sources, cost, at[4])
    fed = (links.from_feeders(carried)[0] | links.from_feeders(carried)[1])[end] > 0
    facts = _facts(obs, need, kind == int(Machine.PALLET), fed)
    numbers = _bearings(away, roles & need > 0, roles & under > 0, roles & pending > 0, obs["kit"])
    planes = u16(np.arange(CANVAS**2) == end), words
    return Ports(
        tiles=seen,
        numbers=jnp.hstack([numbers, jnp.tile(facts, (4, 1))]),
        actions=jnp.append(actions.ravel(), STOP).astype(jnp.int32),
        sensible=jnp.append((feeds[:, None] & ~spared).ravel(), True),
        standing=standing,
        at=at,
        whole_map=Features(facts, planes, layout=_MAP) if whole_map else None,
    )


def _nearness(near: Array, cost: Array, side: int, sweeps: int) -> Array:
    """Nearness is `_FAR` less the distance, so that the zeros off the map are far away."""

    def sweep(_: Array, near: Array) -> Array:
        around = (shifted(near, side, dx, dy) for dx, dy in _AHEAD.tolist())
        return jnp.maximum(near, functools.reduce(jnp.maximum, around, cost) - cost)

    swept: Array = jax.lax.fori_loop(0, sweeps, sweep, near)
    return swept


def _distances(sources: Array, cost: Array, end: Array) -> Array:
    """`[4, 4]`: in belts, from each port, and from the tiles to its left, back and right."""
    near = sources * np.uint8(_FAR)
    near = kernel_or_twin(entries.nearness, _nearness, near, cost, side=CANVAS, sweeps=_SWEEPS)
    places = (
        end + np.concatenate([np.zeros((4, 1, 2), int), _TURNS[:, 1:]], axis=1) - _AHEAD[:, None]
    )
    on_map = ((places >= 0) & (places < CANVAS)).all(axis=-1)
    found = near.at[places[..., 1] * CANVAS + places[..., 0]].get(mode="clip")
    return _FAR - jnp.where(on_map, found, 0).astype(jnp.float32)


def _bearings(away: Array, needed: Array, under: Array, pending: Array, kit: Array) -> Array:
    """`[4, n]`: the way to the nearest ore that is needed here, to the fuel, to the other ores from
    the most pressing on, and to a belt that carries what is needed.
    """
    ores = jnp.where(pending[:, None, None], away[:4], _FAR)
    nearest = jnp.where(needed[:, None, None], ores, _FAR).min(axis=0)
    urgency = ores[1:, :, 0].min(axis=1) + 2 * _FAR * ~under[1:] + np.arange(3) / 4
    ranked = (urgency[:, None] > urgency).sum(axis=1) == np.arange(3)[:, None]
    order = jnp.append(0, 1 + ranked.argmax(axis=1))
    fields = jnp.vstack([nearest[None], ores[order], away[4:]])
    here, onward = fields[..., :1], fields[..., 1:]
    known = here < _FAR
    parts = [known, here == 0, here == 1, jnp.where(known, here / 12, 0)]
    parts += [
        (here - here.min(axis=1, keepdims=True)).clip(max=4) / 2,
        (onward - here).clip(-2, 2) / 2,
    ]
    each = jnp.concatenate(parts, axis=-1, dtype=jnp.float32).swapaxes(0, 1).reshape(4, -1)
    to_lay = jnp.where(known[1:5, :, 0], here[1:5, :, 0], 0)
    belts = kit[KINDS.index(Machine.CONVEYOR_BELT)]
    spare = (belts - jnp.stack([to_lay.sum(axis=0), to_lay.max(axis=0)], axis=1)).clip(-12, 24) / 12
    roles = jnp.concatenate([flags[order] for flags in (needed, under, pending)])
    return jnp.hstack([each, spare, jnp.tile(roles, (4, 1))], dtype=jnp.float32)


def _facts(obs: Mapping[str, Array], need: Array, at_sink: Array, fed: Array) -> Array:
    made = [_ORE_SET, item_set(*range(7, 11)), item_set(*range(11, 14)), item_set(14, 15)]
    kit = obs["kit"]
    flags = jnp.hstack([need & np.array(made, np.uint16) > 0, jnp.bitwise_count(need) > 1])
    flags = jnp.hstack([flags, at_sink, fed, at_sink & fed, kit > 0, ~obs["capped"]])
    amounts = jnp.append(kit.clip(max=8) / 8, obs["steps_left"].clip(max=32) / 32)
    return jnp.hstack([flags, amounts], dtype=jnp.float32)


def port_inputs(ports: Ports) -> list[Array]:
    """A batch, widened into `float32[N, 4, size]` parts."""

    def bits(words: Array, count: int) -> Array:
        flags = words[..., None, :] >> np.arange(count, dtype=np.uint16)[:, None] & 1
        return flags.astype(jnp.int32).astype(jnp.float32).reshape(*words.shape[:-1], -1)

    tiles = ports.tiles
    return [ports.numbers, bits(tiles[..., :_DETAILED], 16), bits(tiles[..., _DETAILED:], 3)]


def agreeing(ports: Ports, solution: Array) -> Array:
    """`bool[33]`: the choices that lead on to this solution, which lies on the canvas.

    Where it has a crossing or a splitter, the first line to pass may lay a plain belt.
    """
    wanted = solution[ports.at[:, 1], ports.at[:, 0]]
    kinds, later = kind_of(wanted), np.array([Machine.SPLITTER, Machine.CROSSING], np.uint8)
    splits = (kinds[:4, None] == int(Machine.SPLITTER)) & (kind_of(_OFFERED) == Machine.SPLITTER)
    splits &= (facing_of(wanted[:4, None]) > 2) == (facing_of(_OFFERED) > 2)
    same = (wanted[:4, None] == _OFFERED) | splits
    is_crafter = kind_of(_OFFERED)[..., None] == np.array(CRAFTERS)
    same &= ~is_crafter.any(axis=-1) | (kind_of(ports.standing[4]) == int(Machine.ARM))
    shared = same.any(axis=1) & (kinds[:4, None] == later).any(axis=1) & (ports.standing[:4] == 0)
    fits = jnp.where(shared[:, None], kind_of(_OFFERED) == Machine.CONVEYOR_BELT, same)
    stand_in = (kinds[4] == int(Machine.CROSSING)) & (ports.standing[4] != wanted[4])
    fits &= (~stand_in | (facing_of(ports.standing[4]) == np.array(WAYS)))[:, None]
    fits &= (ports.standing[:4, None] != _OFFERED) & ports.sensible[:-1].reshape(4, -1)
    at_sink = kinds[4] == int(Machine.PALLET)
    return jnp.append(fits.ravel(), at_sink & ~fits.any())
