"""A YAML level's goals, and the memory that they need."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Mapping

from factoriax.game.engine.constants import MACHINES, ORES, SCIENCE_PACKS, ItemType
from factoriax.game.engine.names import words
from factoriax.game.engine.recipes import RecipeBook
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.combined import AllOf, AnyOf, InOrder
from factoriax.game.levels.files.nodes import ITEMS, Node
from factoriax.game.levels.memory import Needs
from factoriax.game.levels.targets import TALLIES, Count, Rate, Target, track_all

MOST_WANTED = 1_000_000
MAX_RATE_TICKS = 1_000
_MAX_DEPTH = 8
_MAX_GOALS = 256  # in a file, however aliases repeat them

# Key: what its value is called, and may name.
COUNTS: dict[str, tuple[str, tuple]] = {
    "holds": ("item", ITEMS),
    "placed": ("machine", MACHINES),
    "mined": ("ore", ORES),
    "stored": ("item", ITEMS),
    "consumed": ("science pack", SCIENCE_PACKS),
    "produced": ("item", ITEMS),
    "rate": ("item", ITEMS),
}
LISTS = ("all", "any", "in_order")
GOAL_KEYS = (*COUNTS, *LISTS, "count", "ticks")
NEW_GOAL_KEYS = ("produced", "rate", *LISTS, "ticks")


@dataclasses.dataclass
class GoalReader:
    """Reads the goal and the achievements of one file, which share a memory."""

    version: int
    recipes: RecipeBook
    ores: Collection[int]  # on the map
    needs: Needs | None = None
    _roots: tuple[Target, ...] = ()
    _seen: int = 0

    def read(self, node: Node, fields: Mapping[str, Node]) -> Target:
        self._roots += (self._goal(node, fields, depth=0, waits=False),)
        return self._roots[-1]

    @property
    def track(self) -> Callable[[EnvState], EnvState] | None:
        """The level's `track`, for all that has been read."""
        marked = self.needs is not None and self.needs.marks
        return functools.partial(track_all, self._roots) if marked else None

    def _goal(self, node: Node, fields: Mapping[str, Node], depth: int, waits: bool) -> Target:
        """`waits` says that an `in_order` has another goal before this one."""
        node.refuse_newer(NEW_GOAL_KEYS, self.version)
        self._seen += 1
        if self._seen > _MAX_GOALS:
            raise node.error(f"A level has at most {_MAX_GOALS} goals, counting every part.")
        choices = [k for k in (*COUNTS, *LISTS) if self.version > 1 or k not in NEW_GOAL_KEYS]
        kinds = [kind for kind in choices if kind in fields]
        if len(kinds) != 1:
            advice = " Put several under `all`." if kinds and self.version > 1 else ""
            raise node.error(f"{node.label} needs exactly one of {', '.join(choices)}.{advice}")
        kind = kinds[0]
        if "ticks" in fields and kind != "rate":
            raise fields["ticks"].error(f"`ticks` goes with `rate`, not with `{kind}`.")
        if kind in COUNTS:
            return self._count(node, kind, fields, waits)
        if "count" in fields:
            raise fields["count"].error(
                f"`{kind}` takes no `count`. Give one to each of its goals."
            )
        return self._list(kind, fields[kind], depth, waits)

    def _list(self, kind: str, node: Node, depth: int, waits: bool) -> Target:
        if depth == _MAX_DEPTH:
            raise node.error(f"Lists of goals nest at most {_MAX_DEPTH} deep.")
        if not (entries := node.entries()):
            raise node.error(f"`{kind}` needs at least one goal.")
        ordered = kind == "in_order"
        parts = tuple(
            self._goal(entry, entry.fields((), GOAL_KEYS), depth + 1, waits or (ordered and i > 0))
            for i, entry in enumerate(entries)
        )
        if ordered:
            return InOrder(parts, self._new_mark())
        return AllOf(parts) if kind == "all" else AnyOf(parts)

    def _count(self, node: Node, kind: str, fields: Mapping[str, Node], waits: bool) -> Target:
        thing = fields[kind].member(*COUNTS[kind])
        count = fields["count"].integer(1, MOST_WANTED) if "count" in fields else 1
        if kind == "rate":
            return self._rate(node, fields, thing, count)
        if kind == "produced":
            if thing not in self.ores and self.recipes.get(thing) is None:
                problem = "it is no ore on the map, and has no recipe"
                raise fields[kind].error(f"No machine can make {words(thing)}: {problem}.")
            self.needs = self.needs or Needs()
        return Count(kind, thing, count, self._new_mark() if waits and kind in TALLIES else None)

    def _rate(self, node: Node, fields: Mapping[str, Node], item: ItemType, count: int) -> Rate:
        if "ticks" not in fields:
            raise node.error("`rate` needs `ticks`: how long the items have to arrive in.")
        ticks = fields["ticks"].integer(1, MAX_RATE_TICKS)
        if item not in self.recipes.reachable(self.ores):
            problem = f"No recipes lead from the map's ores to {words(item)}"
            raise fields["rate"].error(f"{problem}, and a rate counts only what starts as ore.")
        needs = self.needs or Needs()
        rated = tuple(dict.fromkeys([*needs.rated, item]))
        self.needs = dataclasses.replace(needs, rated=rated, ticks=max(needs.ticks, ticks))
        return Rate(item, count, ticks)

    def _new_mark(self) -> int:
        needs = self.needs or Needs()
        self.needs = dataclasses.replace(needs, marks=needs.marks + 1)
        return needs.marks
