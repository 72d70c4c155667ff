"""Small random changes to a plan, by which it grows shorter or earns more."""

import random

from factoriax.game.engine.constants import Action
from factoriax.game.engine.players.skills import REPEATABLE
from factoriax.trainer.search.plans import Plan, Stage

_CHANCES = {"drop": 2, "trim": 2, "resize": 3, "move": 1, "merge": 2, "rest": 0.5}
_REST = int(Action.NOOP), 256


def some(rng: random.Random, most: int) -> int:
    """From 1 to `most`, with each order of magnitude as likely as the next."""
    return int((max(most, 1) + 1) ** rng.random())


def _without_part(rng: random.Random, stage: Stage) -> Stage:
    wants, steps = stage
    at = rng.randrange(len(wants) + len(steps) or 1)
    if at < len(wants):
        return Stage(wants[:at] + wants[at + 1 :], steps)
    at -= len(wants)
    return Stage(wants, steps[:at] + steps[at + some(rng, 3) :])


def _resized(rng: random.Random, stage: Stage) -> Stage:
    """What is fetched and then handed over changes as one number."""
    numbers = [n for _, n in stage.wants] + [n for move, n in stage.steps if move in REPEATABLE]
    old = rng.choice(numbers or [1])
    new = max(1, old + rng.choice((-1, 1)) * some(rng, old))
    return Stage(
        tuple((thing, new if n == old else n) for thing, n in stage.wants),
        tuple((move, new if n == old and move in REPEATABLE else n) for move, n in stage.steps),
    )


def edited(rng: random.Random, plan: Plan) -> Plan:
    stages = list(plan)
    stage = stages.pop(at := rng.randrange(len(plan)))
    (edit,) = rng.choices(list(_CHANCES), list(_CHANCES.values()))
    if edit == "rest":  # what followed may only have passed the time
        steps = stage.steps[: rng.randint(0, len(stage.steps))]
        stages[at:] = [Stage(stage.wants, (*steps, _REST))]
    elif edit == "trim":
        stages.insert(at, _without_part(rng, stage))
    elif edit == "resize":
        stages.insert(at, _resized(rng, stage))
    elif edit == "move":
        stages.insert(rng.randrange(len(plan)), stage)
    elif edit == "merge" and stages:  # so that both stages' ingredients are fetched in one trip
        other = stages[into := rng.randrange(len(stages))]
        wants = tuple(dict(sorted(stage.wants + other.wants)).items())
        stages[into] = Stage(wants, other.steps + stage.steps)
    return tuple(stages)
