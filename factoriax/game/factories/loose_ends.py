"""A blueprint as a designer at its loose end sees it.

The *loose end* is a machine on a way to the sink that lacks an input and has no line begun for it;
with none, it is the sink. The four neighbours are the *ports*, each seen as if it lay below. A
choice puts one of eight pieces on a port, turned to feed the loose end, or stops.

Where the score has no ceiling, no line is ever broken, and one that is cut off from its ore is
given up. The next begins at the sink, or at a belt that carries the item if that is nearer to ore.
"""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, ORES, STEP, WAYS, BlockType, ItemType, Machine
from factoriax.game.engine.kernel import entries
from factoriax.game.engine.platforms import kernel_or_twin
from factoriax.game.engine.slots import folded, u16
from factoriax.game.engine.tiles import shifted
from factoriax.game.env.blueprint import action_for, stop_action
from factoriax.game.factories.links import Links, among, item_set, over_tiles, parts_by_item, union
from factoriax.game.factories.making.routing import across
from factoriax.game.factories.pieces import (
    KINDS,
    PIECES,
    crossing,
    facing_of,
    kind_of,
    ores_of,
    piece,
)
from factoriax.trainer.features.decoding import Features, Layout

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
_BEHIND = [tuple(offset) for offset in _OFFSETS].index((-1, 0))
_PATCH = np.array(
    [[a * f + b * s - f for a, b in _OFFSETS] for f, s in zip(_AHEAD, _LEFT, strict=True)]
)

_FAR, _CROSSING_COST = 100, 4
_ORE_SET, _SMELTED_SET = item_set(*ORES), item_set(*range(7, 11))


@functools.cache
def _roles(word: Any) -> np.ndarray:
    """By item, as sets: the fuel, if the item needs any, and then its other ores."""
    made = np.flatnonzero(parts_by_item(word)).tolist()
    ores = {item: dict.fromkeys(ores_of(item)) for item in made}
    table = np.zeros((np.iinfo(word).bits, max(map(len, ores.values()))), word)
    for item, own in ores.items():
        others = [1 << ore for ore in own if ore != ItemType.COAL or ore == item]
        table[item, : 1 + len(others)] = 0 if item in ORES else 1 << ItemType.COAL, *others
    return table


class Ports(NamedTuple):
    tiles: Array  # uint16[4, 41]: flags of the tiles round each port
    numbers: Array  # float32[4, n]
    actions: Array  # int32[33]: of each choice
    sensible: Array  # bool[33]
    standing: Array  # uint8[5]: the pieces on the ports, and on the loose end
    at: Array  # int32[5, 2]: their (x, y)
    capped: Array
    outlook: Array | None = None  # float32[4, n]
    whole_map: Features | None = None  # where the loose end is, and the flags of every tile


def is_blueprint(obs: Any) -> bool:
    return isinstance(obs, Mapping) and {"block", "kit", "par", "steps_left"} <= obs.keys()


def _parts_of(items: Array) -> Array:
    parts = parts_by_item(items.dtype)
    holds = items >> np.arange(len(parts), dtype=items.dtype) & 1 > 0
    return jnp.bitwise_or.reduce(jnp.where(holds, parts, 0))


def _last(flags: Array) -> Array:
    """The highest tile that has its flag set, or -1."""
    return folded(jnp.maximum, flags * np.arange(1, len(flags) + 1, dtype=np.int16)).max() - 1


def _around(plane: Array, side: int) -> list[Array]:
    """Each tile's four neighbours."""
    return [shifted(plane, side, *step) for step in _AHEAD.tolist()]


def _cut_off(lacks: Array, roles: Array, near: Array, side: int) -> Any:
    """The tiles that lack an ore, or what is made of one, which is near to no neighbour."""
    crafted = lacks > _ORE_SET
    return union(
        (role > 0) & (crafted | (lacks & role > 0)) & (union(_around(own, side)) == 0)
        for role, own in zip(roles, near, strict=True)
    )


def _fitting(seen: Array, crossable: Array, kind: Array, need: Array, capped: Array) -> Array:
    """`bool[4, 8]`: the pieces that could feed the loose end, from the flags of the ports' tiles.

    A repair replaces machines, so where there is a ceiling, one that may be misplaced gives way.
    """
    port, behind = seen[:, 0], seen[:, _BEHIND]
    free, idle, on_ore, dead_end, offers, busy = (port >> n & 1 > 0 for n in (0, 1, 2, 3, 5, 7))
    left, back, right = (port >> n & 1 > 0 for n in (13, 14, 15))
    room = free | capped & ~idle & (dead_end | offers | ~busy)
    takes_any, has_lanes = ~among(kind, *CRAFTERS), among(kind, Machine.CROSSING)
    by_arm, smelted = room & among(kind, Machine.ARM), need & _SMELTED_SET > 0
    crafters = {Machine.FURNACE: smelted, Machine.ASSEMBLER: need > _SMELTED_SET | _ORE_SET}
    pieces = [
        room,
        room & on_ore & takes_any & ~has_lanes,
        room & ~has_lanes & (capped | (behind & 0b100001 > 0)),
        *(by_arm & crafters[crafter] for crafter in CRAFTERS),
        takes_any & (capped & room | offers & back),
        *(takes_any & (capped & room | crossable & way) for way in (left, right)),
    ]
    return jnp.stack(pieces, axis=1)


def _junction(ends: Array, free: Array, near: Array, side: int) -> Array:
    """Which of these ends has the free neighbour that is nearest to all the ores together."""
    total = jnp.where(free, sum(map(u16, near)), 0)
    best = jnp.where(ends, functools.reduce(jnp.maximum, _around(total, side)) + 1, 0)
    return _last(best == folded(jnp.maximum, best).max())


def ports_of(obs: Mapping[str, Array], whole_map: bool = False, outlook: bool = False) -> Ports:
    """Return the ports of one observation of a blueprint, and if asked for, the map, and the
    outlook for the lines that are still to come.
    """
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
    side, item = links.side, links.set_of(obs["item"])
    dry = (ground != int(BlockType.WATER)) & (ground != int(BlockType.OUT_OF_BOUNDS))
    free, belt = dry & (links.kind == 0), links.kind == int(Machine.CONVEYOR_BELT)
    roles = jnp.asarray(_roles(item.dtype))[obs["item"]]
    crossable = links.crossable() & (obs["kit"][KINDS.index(Machine.CROSSING)] > 0)
    cost = jnp.where(free, 1, jnp.where(crossable, _CROSSING_COST, _FAR)).astype(np.uint8)
    to_ores = jax.vmap(lambda role: _near(free & (links.ore & role > 0), cost, side))(roles)

    joinable = is_sink | links.delivering(obs["item"], carried) & ~obs["capped"]
    given_up = _cut_off(union(lacking), roles, to_ores, side) & ~obs["capped"]
    end = _last(union(loose) & ~is_sink & ~given_up)
    at_sink = end < 0
    end = jnp.where(at_sink, _junction(joinable, free, to_ores, side), end).astype(jnp.int32)
    vertical = crosses[end] & ~loose[0][end]
    need = jnp.where(at_sink, item, jnp.where(vertical, lacking[1][end], lacking[0][end]))
    under = _parts_of(need)
    pending = _parts_of(over_tiles(jnp.where(is_sink, 0, union(lacking))) | need)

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
    y, x = jnp.divmod(end, side)
    columns, rows = x + _PATCH[..., 0], y + _PATCH[..., 1]
    inside = (jnp.minimum(columns, rows) >= 0) & (jnp.maximum(columns, rows) < side)
    seen = jnp.where(inside, words.at[rows * side + columns].get(mode="clip"), 0)
    turned = (u16(seen >> u16(11 + _WAY_OF_TURN[:, [n]]) & 1) << 12 + n for n in range(4))
    seen = seen & 0xFFF | union(turned)

    at = jnp.stack([x, y]) - np.vstack([_AHEAD, [(0, 0)]])
    on_map = ((at >= 0) & (at < side)).all(axis=1)
    at = at.clip(0, side - 1)
    standing = pieces[at[:, 1] * side + at[:, 0]]
    kind, lanes = kind_of(standing[4]), links.gives[end] >> u16(np.array(WAYS)) & 1 > 0
    one_way = (kind == int(Machine.ARM)) | (kind == int(Machine.CROSSING))
    on_axis = (kind != int(Machine.CROSSING)) | (np.array([False, False, True, True]) == vertical)
    feeds = on_map[:4] & (~one_way | lanes & on_axis)
    can_cross = crossable[np.array([0, 0, 1, 1]), at[:4, 1] * side + at[:4, 0]]
    fits = _fitting(seen, can_cross, kind, need, obs["capped"])
    actions = action_for(_CHOICE, at[:4, :1], at[:4, 1:], side)

    near = jnp.vstack([to_ores, _near(offers & belt, cost, side)])
    away = jax.vmap(lambda one: _distances(one, at[4], side))(near)
    fed = (links.from_feeders(carried)[0] | links.from_feeders(carried)[1])[end] > 0
    facts = _facts(obs, need, at_sink, fed)
    numbers = _bearings(away, roles & need > 0, roles & under > 0, roles & pending > 0, obs["kit"])
    ahead = None
    if outlook:
        waiting = among(links.kind, *CRAFTERS) & (jnp.bitwise_count(lacking[0]) > 1)
        waiting &= np.arange(side**2) != end
        to_waiting = _distances(_near(waiting, cost, side), at[4], side)
        pending_ores = jnp.where((roles & pending > 0)[:, None], to_ores, np.uint8(_FAR))
        ahead = _outlook(obs, waiting, free, pending_ores, to_waiting, side)
    planes = u16(np.arange(side**2) == end), words
    layout = Layout((side, side), word_sizes=(1, 16), marks_player=True)
    return Ports(
        tiles=seen,
        numbers=jnp.hstack([numbers, jnp.tile(facts, (4, 1))]),
        actions=jnp.append(actions.ravel(), stop_action(side)).astype(jnp.int32),
        sensible=jnp.append((feeds[:, None] & fits).ravel(), True),
        standing=standing,
        at=at,
        capped=obs["capped"],
        outlook=ahead,
        whole_map=Features(facts, planes, layout=layout) if whole_map else None,
    )


def _nearness(near: Array, cost: Array, side: int, sweeps: int) -> Array:
    """Nearness is `_FAR` less the distance, so that the zeros off the map are far away."""

    def sweep(_: Array, near: Array) -> Array:
        left, right, up, down = _around(near, side)
        around = jnp.stack([jnp.maximum(left, right), jnp.maximum(up, down)])
        return jnp.maximum(near, (jnp.maximum(around, cost) - cost).max(axis=0))

    swept: Array = jax.lax.fori_loop(0, sweeps, sweep, near)
    return swept


def _near(sources: Array, cost: Array, side: int) -> Array:
    near = sources * np.uint8(_FAR)
    return kernel_or_twin(entries.nearness, _nearness, near, cost, side=side, sweeps=side * 8 // 5)


def _distances(near: Array, end: Array, side: int) -> Array:
    """`[4, 4]`: in belts, from each port, and from the tiles to its left, back and right."""
    places = (
        end + np.concatenate([np.zeros((4, 1, 2), int), _TURNS[:, 1:]], axis=1) - _AHEAD[:, None]
    )
    on_map = ((places >= 0) & (places < side)).all(axis=-1)
    found = near.at[places[..., 1] * side + places[..., 0]].get(mode="clip")
    return _FAR - jnp.where(on_map, found, 0).astype(jnp.float32)


def _bearings(away: Array, needed: Array, under: Array, pending: Array, kit: Array) -> Array:
    """`[4, n]`: the way to the nearest ore that is needed here, to the fuel, to the three other
    ores that are most pressing, and to a belt that carries what is needed.
    """
    ores = jnp.where(pending[:, None, None], away[:-1], _FAR)
    nearest = jnp.where(needed[:, None, None], ores, _FAR).min(axis=0)
    urgency = ores[1:, :, 0].min(axis=1) + 2 * _FAR * ~under[1:] + np.arange(len(ores) - 1) / 4
    ranked = (urgency[:, None] > urgency).sum(axis=1) == np.arange(3)[:, None]
    order = jnp.append(0, 1 + ranked.argmax(axis=1))
    fields = jnp.vstack([nearest[None], ores[order], away[-1:]])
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


def _outlook(
    obs: Mapping[str, Array], waiting: Array, free: Array, near: Array, away: Array, side: int
) -> Array:
    """`[4, n]`: the way to the nearest crafter that waits for another line; how hemmed in the worst
    of those is, and how far from the ores; and what is left of the kit and the time.
    """

    around = functools.partial(_around, side=side)

    def worst(plane: Any) -> Array:
        return folded(jnp.minimum, jnp.where(waiting, plane, np.uint8(_FAR))).min()

    farthest = functools.reduce(jnp.minimum, near)
    reach = _FAR - worst(functools.reduce(jnp.maximum, around(farthest))).astype(jnp.float32)
    sides = worst(sum(around((farthest > 0).astype(np.uint8))))
    room = worst(sum(around(sum(around(free.astype(np.uint8))) * free)))
    kit = obs["kit"] / np.array([8, 64, 16, 4, 4, 8, 4], np.float32)
    whole = [sides == np.arange(3), reach == _FAR, reach % _FAR / 12, room.clip(max=9) / 4]
    whole += [waiting.sum().clip(max=4) / 2, kit.clip(max=2), obs["steps_left"].clip(max=192) / 96]
    here, onward = away[:, :1], away[:, 1:]
    own = [here < _FAR, here.clip(max=12) / 6, (onward - here).clip(-2, 2) / 2]
    return jnp.hstack([*own, jnp.tile(jnp.hstack(whole), (4, 1))], dtype=jnp.float32)


def _facts(obs: Mapping[str, Array], need: Array, at_sink: Array, fed: Array) -> Array:
    made = np.array([_ORE_SET, _SMELTED_SET, item_set(*range(11, 14)), -1 << 14])
    kit = obs["kit"]
    flags = jnp.hstack([need & made.astype(need.dtype) > 0, jnp.bitwise_count(need) > 1])
    flags = jnp.hstack([flags, at_sink, fed, at_sink & fed, kit > 0, ~obs["capped"]])
    amounts = jnp.append(kit.clip(max=8) / 8, obs["steps_left"].clip(max=32) / 32)
    return jnp.hstack([flags, amounts], dtype=jnp.float32)


def port_inputs(ports: Ports) -> list[Array]:
    """A batch, widened into `float32[N, 4, size]` parts."""

    def bits(words: Array, count: int) -> Array:
        flags = words[..., None, :] >> np.arange(count, dtype=np.uint16)[:, None] & 1
        return flags.astype(jnp.int32).astype(jnp.float32).reshape(*words.shape[:-1], -1)

    tiles = ports.tiles
    numbers = ports.numbers
    if ports.outlook is not None:
        numbers = jnp.concatenate([numbers, ports.outlook], axis=-1)
    return [numbers, bits(tiles[..., :_DETAILED], 16), bits(tiles[..., _DETAILED:], 3)]


def agreeing(ports: Ports, solution: Array) -> Array:
    """`bool[33]`: the choices that lead on to this solution, which lies on the canvas.

    Where it has a crossing or a splitter, the first line to pass may lay a plain belt. Where
    the score has no ceiling, a solution is no reason to stop.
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
    return jnp.append(fits.ravel(), at_sink & ~fits.any() & ports.capped)
