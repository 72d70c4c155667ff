"""Plans, and the saved states along them. A plan names no tile, so it may fit other layouts."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from factoriax.game.engine.constants import Action, action_family
from factoriax.game.engine.players.skills import WALKS
from factoriax.trainer.search.routines import Amounts, Routines
from factoriax.trainer.search.simulator import MAX_STEPS, Job, Saved, Step

ANYWHERE = frozenset([Action.NOOP, *action_family("CRAFT_")])  # these work wherever one stands
_DEPOSITS = frozenset(action_family("DEPOSIT_"))


class Stage(NamedTuple):
    """Get at least these amounts, by the known routines. Then take these steps."""

    wants: Amounts = ()
    steps: tuple[Step, ...] = ()

    @property
    def blind_steps(self) -> int:
        """Those that rely on the layout, since no walk has just found their tile. Leaving a
        machine full counts too: a later walk may end at that one.
        """
        blind, arrived, left_full = 0, False, False
        for move, _ in self.steps:
            arrived = move in WALKS or (arrived and not Action.UP <= move <= Action.FACE_RIGHT)
            blind += not arrived and move not in ANYWHERE
            left_full = move in _DEPOSITS or (left_full and move != Action.WITHDRAW)
        return blind + left_full


Plan = tuple[Stage, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Node:
    """A state that was reached from a true reset, by `parent`'s plan and then `stage`."""

    state: Saved
    counts: np.ndarray
    mask: np.ndarray
    total: float = 0.0
    ended: bool = False
    parent: "Node | None" = None
    stage: Stage = dataclasses.field(default_factory=Stage)
    taken: tuple[Step, ...] = ()  # in that stage, each with the ticks that it took

    @property
    def ticks(self) -> int:
        return int(self.state["timestep"])

    @property
    def success(self) -> bool:
        return bool(self.state["goal_reached"])

    @functools.cached_property
    def unlocked(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.state["achievements_unlocked"]).tolist())

    @functools.cached_property
    def lineage(self) -> tuple["Node", ...]:
        """The nodes before this one, from the reset on."""
        return (*self.parent.lineage, self.parent) if self.parent else ()

    @functools.cached_property
    def plan(self) -> Plan:
        return (*self.parent.plan, self.stage) if self.parent else ()

    def all_taken(self) -> Iterator[Step]:
        return (step for node in (*self.lineage, self) for step in node.taken)


def begin(state: Saved) -> Job[Node]:
    played = yield state, ()
    return Node(played.state, played.counts, played.mask)


def play(node: Node, steps: Sequence[Step]) -> Job[Node]:
    """Goes on within the node's own stage."""
    for first in range(0, len(steps), MAX_STEPS):
        if node.ended:
            break
        part = steps[first : first + MAX_STEPS]
        played = yield node.state, part
        taken = [(move, n) for (move, _), n in zip(part, played.ticks, strict=True) if n]
        total, seen = node.total + played.reward, played[:3]
        node = Node(*seen, total, played.ended, node.parent, node.stage, (*node.taken, *taken))
    return node


def stock(node: Node, wants: Amounts, routines: Routines) -> Job[Node]:
    """Begins a stage. Where a routine falls short, it tries again for as long as that helps."""
    node = dataclasses.replace(node, parent=node, stage=Stage(wants), taken=())
    before = np.inf
    while 0 < (work := routines.work(wants, node.counts)) < before and not node.ended:
        node, before = (yield from play(node, routines.steps(wants, node.counts))), work
    return node


def take(node: Node, steps: Sequence[Step]) -> Job[Node]:
    """Adds steps to the node's own stage."""
    stage = node.stage._replace(steps=(*node.stage.steps, *steps))
    return (yield from play(dataclasses.replace(node, stage=stage), steps))


def follow(node: Node, stage: Stage, routines: Routines) -> Job[Node]:
    return (yield from take((yield from stock(node, stage.wants, routines)), stage.steps))


def follow_all(node: Node, plan: Iterable[Stage], routines: Routines) -> Job[Node]:
    for stage in plan:
        if not node.ended:
            node = yield from follow(node, stage, routines)
    return node
