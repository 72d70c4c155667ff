"""A level in YAML: its settings, recipes, goal and achievements."""

import re
from collections.abc import Mapping
from typing import Any

from factoriax.game.engine.achievements import Achievement
from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import CRAFTERS, MAX_ACHIEVEMENTS, Action, action_family
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.recipes import Recipe, RecipeBook
from factoriax.game.levels.files.nodes import ITEMS, Node, parse
from factoriax.game.levels.files.start import DEFAULT_STEPS
from factoriax.game.levels.files.yaml_goals import GOAL_KEYS, GoalReader
from factoriax.game.levels.files.yaml_map import read_start
from factoriax.game.levels.level import Level

VERSION = 2

REQUIRED = ("version", "map", "goal")
OPTIONAL = (
    "name",
    "summary",
    "legend",
    "scatter",
    "inventory",
    "recipes",
    "blocked_actions",
    "achievements",
    "steps",
    "stop_at_goal",
    "max_machines",
    "keep_surplus",
)
NEW_KEYS = ("scatter",)
RECIPE_KEYS = ("output", "inputs"), ("count", "ticks", "machine")  # required, and optional
ACHIEVEMENT_KEYS = ("id",), (*GOAL_KEYS, "name", "hint", "weight")
_FAMILIES = ("face", "rotate", "place", "craft", "deposit")
# What each entry of `blocked_actions` stands for.
BLOCKABLE = {
    **{name: action_family(f"{name.upper()}_") for name in _FAMILIES},
    **{action.name.lower(): (action,) for action in Action if action != Action.NOOP},
}


def read(data: bytes, default_name: str) -> Level:
    root = parse(data)
    _check_version(root)
    fields = root.fields(REQUIRED, OPTIONAL)
    version = fields["version"].integer()
    root.refuse_newer(NEW_KEYS, version)
    start = read_start(fields)
    params = _params(fields, start.tiles)
    goals = GoalReader(version, params.recipes, start.ores)
    goal = goals.read(fields["goal"], fields["goal"].fields((), GOAL_KEYS))
    achievements = _achievements(fields["achievements"], goals) if "achievements" in fields else ()
    stops = "stop_at_goal" in fields and fields["stop_at_goal"].flag()
    return Level(
        name=(fields["name"].text() if "name" in fields else "") or default_name,
        summary=fields["summary"].text() if "summary" in fields else goal.hint,
        generate=start.generator(goals.needs),
        params=params,
        goal=goal.met,
        score=goal.quantity,
        achievements=achievements or (Achievement("goal", goal.met, hint=goal.hint),),
        ends=goal.met if stops else None,
        track=goals.track,
        potential=goal.potential(),
        radius=start.radius,
    )


def _check_version(root: Node) -> None:
    """Comes first, since a later version may have keys that this one does not know."""
    for key, value in root.pairs():
        if key.text().lower() == "version" and value.integer() > VERSION:
            raise value.error(f"This release reads versions 1 to {VERSION}, not {value.text()}.")


def _params(fields: Mapping[str, Node], tiles: int) -> EnvParams:
    blocked = fields["blocked_actions"].entries() if "blocked_actions" in fields else []
    return EnvParams.create(
        _book(fields["recipes"]) if "recipes" in fields else "base",
        max_timesteps=fields["steps"].integer() if "steps" in fields else DEFAULT_STEPS,
        max_machines=fields["max_machines"].integer(0) if "max_machines" in fields else tiles,
        keep_surplus=fields["keep_surplus"].flag() if "keep_surplus" in fields else True,
        blocked_actions={a for node in blocked for a in BLOCKABLE[node.word("action", BLOCKABLE)]},
    )


def _book(node: Node) -> RecipeBook:
    if node.is_text:
        return BOOKS[node.word("recipe book", BOOKS)]
    book = RecipeBook([])
    for entry in node.entries():
        with entry.here():  # one at a time, so that a clash is reported at the recipe that made it
            book = RecipeBook([*book, _recipe(entry)])
    return book


def _recipe(node: Node) -> Recipe:
    fields = node.fields(*RECIPE_KEYS)
    options: dict[str, Any] = {k: fields[k].integer() for k in ("count", "ticks") if k in fields}
    if "machine" in fields:
        options["machine"] = fields["machine"].member("crafting machine", CRAFTERS)
    return Recipe(fields["output"].member("item", ITEMS), fields["inputs"].counts(), **options)


def _achievements(node: Node, goals: GoalReader) -> tuple[Achievement, ...]:
    found: dict[str, Achievement] = {}
    for entry in node.entries():
        fields = entry.fields(*ACHIEVEMENT_KEYS)
        identifier = fields["id"].text().lower()
        if not re.fullmatch(r"[\w-]+", identifier):
            raise fields["id"].error("An id is a metric's key: use letters, digits, _ and - only.")
        if identifier in found:
            raise fields["id"].error(f"Two achievements have the id {identifier}.")
        if len(found) == MAX_ACHIEVEMENTS:
            raise entry.error(f"A level has at most {MAX_ACHIEVEMENTS} achievements.")
        target = goals.read(entry, fields)
        found[identifier] = Achievement(
            identifier,
            target.met,
            name=fields["name"].text() if "name" in fields else "",
            hint=fields["hint"].text() if "hint" in fields else target.hint,
            weight=fields["weight"].number() if "weight" in fields else 1.0,
        )
    return tuple(found.values())
