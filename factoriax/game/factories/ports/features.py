"""The features of one blueprint, as a network reads them and as a solution labels them."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from factoriax.game.engine.constants import CRAFTERS, WAYS, Direction, Machine
from factoriax.game.engine.slots import u16
from factoriax.game.factories.links import among
from factoriax.game.factories.pieces import facing_of, kind_of
from factoriax.game.factories.ports.choices import OFFERED, actions_of, fitting_options, open_ports
from factoriax.game.factories.ports.flags import NUM_OUTLINE_FLAGS, Flag, flags_of_map, patches
from factoriax.game.factories.ports.geometry import AHEAD, IS_VERTICAL, NUM_DETAILED, NUM_PORTS
from factoriax.game.factories.ports.measures import bearings, facts, for_each_port, outlook_of
from factoriax.game.factories.ports.survey import Observation, Survey, find_loose_end


class WholeMap(struct.PyTreeNode):
    """Every tile of a blueprint, unturned, for convolutions or attention.

    Attributes:
        scalars: `float32[n]`, the numbers that are the same for all four ports.
        tiles: Two `uint16[H * W]` planes: 1 at the loose end, and each tile's sixteen flags.
        grid: The canvas's `(H, W)`.
        word_sizes: How many bits each of the two planes uses.
    """

    scalars: Array
    tiles: tuple[Array, Array]
    grid: tuple[int, int] = struct.field(pytree_node=False)
    word_sizes: ClassVar[tuple[int, int]] = (1, len(Flag))


class Ports(NamedTuple):
    """The four tiles beside a blueprint's loose end, with any batch axes in front.

    The loose end is the machine that the next piece is to feed. A policy chooses one of `OPTIONS`
    pieces for one of its ports, or stops, which makes `NUM_CHOICES`, or 33, choices.

    Attributes:
        tiles: `uint16[4, 41]`, the flags of the tiles within four steps of each port, the nearest
            first, turned as if the port lay below the loose end.
        numbers: `float32[4, n]`, the way from each port to what is needed, and the state of the
            kit and the clock.
        actions: `int32[33]`, the environment's action for each choice.
        sensible: `bool[33]`, the choices that could feed the loose end, and stopping. The
            environment's own mask still applies.
        standing: `uint8[5]`, the pieces on the ports, and then the one on the loose end.
        at: `int32[5, 2]`, the `(x, y)` of those five tiles, clipped to the canvas.
        capped: Whether the level's score has a ceiling.
        outlook: `float32[4, m]`, what the lines that are still to come will meet, if asked for.
        whole_map: Every tile's flags, if asked for.
    """

    tiles: Array
    numbers: Array
    actions: Array
    sensible: Array
    standing: Array
    at: Array
    capped: Array
    outlook: Array | None = None
    whole_map: WholeMap | None = None


def ports_of(obs: Observation, whole_map: bool = False, outlook: bool = False) -> Ports:
    """Find a blueprint's loose end, and describe the four tiles beside it.

    Args:
        obs: One observation of a factory level's blueprint. Use `jax.vmap` for a batch.
        whole_map: Whether to fill `Ports.whole_map`.
        outlook: Whether to fill `Ports.outlook`.

    Returns:
        The features, which depend on nothing but the observation.
    """
    survey = Survey.of(obs)
    end, side = find_loose_end(obs, survey), survey.side
    flags = flags_of_map(survey, end)
    seen = patches(flags, end, side)

    places = end.place - np.vstack([AHEAD, [(0, 0)]])  # of the ports, and then of the loose end
    on_map = ((places >= 0) & (places < side)).all(axis=1)
    places = places.clip(0, side - 1)
    tiles = places[:, 1] * side + places[:, 0]
    standing = survey.pieces[tiles]

    kind = kind_of(standing[-1])
    is_open = on_map[:-1] & open_ports(survey, end, kind)
    crossable = survey.crossable[IS_VERTICAL.astype(int), tiles[:-1]]
    fitting = fitting_options(seen, crossable, kind, end.needed, obs["capped"])

    shared = facts(obs, survey, end)
    marks_end = u16(np.arange(side**2) == end.tile)
    return Ports(
        tiles=seen,
        numbers=jnp.hstack([bearings(obs, survey, end), for_each_port(shared)]),
        actions=actions_of(places[:-1], side),
        sensible=jnp.append((is_open[:, None] & fitting).ravel(), True),
        standing=standing,
        at=places,
        capped=obs["capped"],
        outlook=outlook_of(obs, survey, end) if outlook else None,
        whole_map=WholeMap(shared, (marks_end, flags), (side, side)) if whole_map else None,
    )


def port_inputs(ports: Ports) -> list[Array]:
    """Widen a batch of ports into the inputs of a network's first layer.

    Args:
        ports: The features of `N` blueprints.

    Returns:
        Three `float32[N, 4, size]` parts: the numbers with any outlook, all the flags of the tiles
        within two steps of each port, and the first three flags of the tiles beyond those.
    """

    def bits(words: Array, count: int) -> Array:
        flags = words[..., None, :] >> np.arange(count, dtype=np.uint16)[:, None] & 1
        return flags.astype(jnp.int32).astype(jnp.float32).reshape(*words.shape[:-1], -1)

    numbers = ports.numbers
    if ports.outlook is not None:
        numbers = jnp.concatenate([numbers, ports.outlook], axis=-1)
    inner, outer = ports.tiles[..., :NUM_DETAILED], ports.tiles[..., NUM_DETAILED:]
    return [numbers, bits(inner, len(Flag)), bits(outer, NUM_OUTLINE_FLAGS)]


def agreeing(ports: Ports, solution: Array) -> Array:
    """Return the choices that lead on to a solution, as the labels for imitating it.

    Where the solution has a crossing or a splitter, the first line to pass lays a plain belt, which
    the second replaces. Stopping agrees only at the sink, once no piece does, and only where the
    score has a ceiling.

    Args:
        ports: The features of one blueprint.
        solution: `uint8[H, W]`, the pieces of a finished factory on the same canvas.

    Returns:
        `bool[33]`, which may have several choices set, or none.
    """
    wanted = solution[ports.at[:, 1], ports.at[:, 0]]
    on_ports, on_end = wanted[:-1, None], wanted[-1]
    standing, at_end = ports.standing[:-1, None], ports.standing[-1]
    offered_kinds = kind_of(OFFERED)

    # A splitter gives to the same two sides whichever way along an axis it faces.
    same_splitter = among(kind_of(on_ports), Machine.SPLITTER) & (offered_kinds == Machine.SPLITTER)
    same_splitter &= (facing_of(on_ports) >= Direction.UP) == (facing_of(OFFERED) >= Direction.UP)
    same = (on_ports == OFFERED) | same_splitter
    same &= ~np.isin(offered_kinds, CRAFTERS) | among(kind_of(at_end), Machine.ARM)

    is_junction = among(kind_of(on_ports), Machine.SPLITTER, Machine.CROSSING)
    is_first_line = same.any(axis=1, keepdims=True) & is_junction & (standing == 0)
    fits = jnp.where(is_first_line, offered_kinds == Machine.CONVEYOR_BELT, same)
    # A belt that stands in for a crossing must be fed from straight behind.
    stands_in = among(kind_of(on_end), Machine.CROSSING) & (at_end != on_end)
    fits &= (~stands_in | (facing_of(at_end) == np.array(WAYS)))[:, None]
    fits &= (standing != OFFERED) & ports.sensible[:-1].reshape(NUM_PORTS, -1)

    stops = among(kind_of(on_end), Machine.PALLET) & ~fits.any() & ports.capped
    return jnp.append(fits.ravel(), stops)
