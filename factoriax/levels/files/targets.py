"""What a file's goal and achievements can ask for: a count of something."""

import dataclasses
from collections.abc import Callable, Mapping

from jax import Array

from factoriax.engine.achievements import count_machines, count_total_items
from factoriax.engine.constants import MACHINES, ORES, SCIENCE_PACKS, Machine
from factoriax.engine.params import EnvParams
from factoriax.engine.queries import sum_over
from factoriax.engine.rewards.shaping import Potential
from factoriax.engine.state import EnvState
from factoriax.levels.files.nodes import ITEMS, Node
from factoriax.levels.goals import words
from factoriax.levels.potentials import closeness, recipe_potential, share_done, until_goal

_MOST_WANTED = 1_000_000


def _mined(state: EnvState, item: int) -> Array:
    return state.items_mined[item]


def _stored(state: EnvState, item: int) -> Array:
    return sum_over(state, Machine.PALLET, lambda t: t.buffer.where(t.buffer.item == item).count)


def _consumed(state: EnvState, pack: int) -> Array:
    return state.science_consumed[SCIENCE_PACKS.index(pack)]


# Key: what its value may name, how that is counted, and the hint.
_KINDS: dict[str, tuple[str, tuple, Callable[[EnvState, int], Array], str]] = {
    "holds": ("item", ITEMS, count_total_items, "Hold {}."),
    "placed": ("machine", MACHINES, count_machines, "Have {} on the map."),
    "mined": ("ore", ORES, _mined, "Mine {}."),
    "stored": ("item", ITEMS, _stored, "Have {} in pallets."),
    "consumed": ("science pack", SCIENCE_PACKS, _consumed, "Have labs consume {}."),
}
TARGET_KEYS = (*_KINDS, "count")


@dataclasses.dataclass(frozen=True)
class Target:
    kind: str
    thing: int
    count: int
    hint: str

    def quantity(self, state: EnvState) -> Array:
        return _KINDS[self.kind][2](state, self.thing)

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) >= self.count

    def potential(self) -> Potential:
        if self.kind == "holds":
            return recipe_potential(held={self.thing: self.count})
        if self.kind == "placed":
            return recipe_potential(placed={self.thing: self.count})
        return until_goal(self._progress)

    def _progress(self, state: EnvState, params: EnvParams) -> Array:
        near = closeness(state, state.tiles.ore_item == self.thing) if self.kind == "mined" else 0
        return share_done(self.quantity(state), self.count, near)


def read_target(node: Node, fields: Mapping[str, Node]) -> Target:
    kinds = [kind for kind in _KINDS if kind in fields]
    if len(kinds) != 1:
        raise node.error(f"{node.label} needs exactly one of {', '.join(_KINDS)}.")
    noun, choices, _, hint = _KINDS[kinds[0]]
    thing = fields[kinds[0]].member(noun, choices)
    count = fields["count"].integer(1, _MOST_WANTED) if "count" in fields else 1
    return Target(kinds[0], int(thing), count, hint.format(f"{count} x {words(thing)}"))
