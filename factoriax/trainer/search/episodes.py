"""A solution as an episode: the actions that an agent would choose, and the states before them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from factoriax.game.engine.constants import NUM_ACTIONS, Action
from factoriax.game.engine.players.skills import REPEATABLE
from factoriax.game.env.skills import MAX_TICKS, REPEATS, SKILLS
from factoriax.trainer.search.plans import Node
from factoriax.trainer.search.simulator import Job, Saved, Step

_SKILL_NUMBERS = {skill: number for number, skill in enumerate(SKILLS)}


class Episode(NamedTuple):
    states: list[Saved]
    actions: list[int]


def _in_skills(steps: Iterable[Step]) -> Iterator[Step]:
    for move, ticks in steps:
        if move >= NUM_ACTIONS:  # it ends by itself
            yield from [(move, MAX_TICKS)] * -(-ticks // MAX_TICKS)
            continue
        for size in (*reversed(REPEATS), 1) if move in REPEATABLE else (1,):
            times, ticks = divmod(ticks, size)
            yield from [(move, size)] * times


def episode_of(solution: Node, skills: bool, rests: int = 0) -> Job[Episode]:
    """In a `SkillEnv`'s actions or the game's. One that could go on ends with so many rests."""
    state, episode = (*solution.lineage, solution)[0].state, Episode([], [])
    steps = list(solution.all_taken())
    steps += [(Action.NOOP, REPEATS[-1] if skills else 1)] * (0 if solution.ended else rests)
    one_by_one = ((move, 1) for move, ticks in steps for _ in range(ticks))
    for step in _in_skills(steps) if skills else one_by_one:
        played = yield state, [step]
        episode.states.append(state)
        episode.actions.append(_SKILL_NUMBERS[step] if skills else int(played.state["last_action"]))
        state = played.state
        if played.ended:
            break
    return episode
