"""The JSON Schema of a YAML level, for editors. Running this module prints `level.schema.json`.

It offers each name in its usual spelling, and leaves the rules between values to the reader.
"""

import json
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from factoriax.game.engine.books import BOOKS
from factoriax.game.engine.constants import (
    CRAFTERS,
    MACHINES,
    MAX_ACHIEVEMENTS,
    MAX_ORE,
    MAX_SLOT_COUNT,
    MAX_TICKS,
    Direction,
)
from factoriax.game.engine.tiles import SLOT_NAMES
from factoriax.game.levels.files import yaml_goals, yaml_level, yaml_map
from factoriax.game.levels.files.nodes import ITEMS
from factoriax.game.levels.files.start import MAX_COUNT

Schema = dict[str, Any]

_TEXT = {"type": ["string", "number"]}
_FLAG = {"type": "boolean"}
_GOAL_HELP = {
    "holds": "Counts this item in the players' inventories.",
    "placed": "Counts this machine on the map.",
    "mined": "Counts this ore, mined by players and miners.",
    "stored": "Counts this item in pallets.",
    "consumed": "Counts the science packs that labs have used.",
    "produced": "Counts what miners, assemblers and furnaces have made of this item.",
    "rate": "Counts what reached pallets in the last `ticks`, with no help from a player.",
    "all": "Every one of these goals holds at the same step.",
    "any": "One of these goals holds.",
    "in_order": "These goals are met one after another.",
}


def level_schema() -> Schema:
    book = {"anyOf": [{"enum": list(BOOKS)}, _list(_ref("recipe"))]}
    legend = {
        "type": "object",
        "propertyNames": {"minLength": 1, "maxLength": 1},
        "additionalProperties": {"anyOf": [_ref("thing"), _ref("symbol")]},
    }
    pieces = _list({"anyOf": [_ref("thing"), _ref("piece")]}, maxItems=yaml_map.MAX_PIECES)
    keys = {
        "version": ("The format's version.", _whole(1, yaml_level.VERSION)),
        "map": ("One character for each tile, after `|`.", {"type": "string"}),
        "goal": ("What counts as success.", _ref("goal")),
        "name": ("The level's name.", _TEXT),
        "summary": ("The task, for people.", _TEXT),
        "legend": ("What each character of the map is.", legend),
        "scatter": ("Pieces that go on free tiles, anew for each episode.", pieces),
        "inventory": ("What each player carries.", _ref("counts")),
        "recipes": ("A recipe book, or a list of recipes.", book),
        "blocked_actions": ("Actions, or families.", _list({"enum": list(yaml_level.BLOCKABLE)})),
        "achievements": ("Named goals.", _list(_ref("achievement"), maxItems=MAX_ACHIEVEMENTS)),
        "steps": ("The time limit.", _whole(1, MAX_COUNT)),
        "stop_at_goal": ("Whether the goal ends the episode.", _FLAG),
        "max_machines": ("How many may stand on the map.", _whole(0, MAX_COUNT)),
        "keep_surplus": ("Whether a machine keeps the inputs that a recipe does not need.", _FLAG),
    }
    old_goal = {"propertyNames": {"not": {"enum": list(yaml_goals.NEW_GOAL_KEYS)}}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Factoriax level",
        **_object(keys, yaml_level.REQUIRED),
        "if": {"properties": {"version": {"const": 1}}, "required": ["version"]},
        "then": {
            "propertyNames": {"not": {"enum": list(yaml_level.NEW_KEYS)}},
            "properties": {"goal": old_goal, "achievements": {"items": old_goal}},
        },
        "definitions": {
            "item": _names(ITEMS),
            "counts": {
                "type": "object",
                "propertyNames": _ref("item"),
                "additionalProperties": _whole(0, MAX_COUNT),
            },
            "recipe": _recipe(),
            **_tiles(),
            **_goals(),
        },
    }


def _recipe() -> Schema:
    keys = {
        "output": ("What it makes.", _ref("item")),
        "inputs": ("One or two items that it takes.", _ref("counts")),
        "count": ("How many one run makes.", _whole(1, MAX_SLOT_COUNT)),
        "ticks": ("How long one run takes in a machine.", _whole(1, MAX_TICKS)),
        "machine": ("Where it runs.", _names(CRAFTERS)),
    }
    return _object(keys, yaml_level.RECIPE_KEYS[0])


def _tiles() -> dict[str, Schema]:
    keys = {
        "block": ("The ground.", _names(yaml_map.BLOCKS)),
        "ore": ("How much an ore block holds.", _whole(1, MAX_ORE)),
        "machine": ("What stands here.", _names(MACHINES)),
        "facing": ("For a machine or a player.", _names(Direction)),
        **dict.fromkeys(SLOT_NAMES, ("What this slot holds.", _ref("counts"))),
        "player": ("Whether a player starts here.", _FLAG),
        "inventory": ("What this player carries.", _ref("counts")),
    }
    scattered = {
        "size": ("The side of a square of ore or water.", _whole(1, yaml_map.MAX_PIECE_SIZE)),
        "count": ("How many such pieces there are.", _whole(1, yaml_map.MAX_PIECES)),
    }
    things = _names([*yaml_map.BLOCKS, *MACHINES])
    return {"thing": things, "symbol": _object(keys), "piece": _object(keys | scattered)}


def _goals() -> dict[str, Schema]:
    kinds = {
        kind: _ref("item") if choices == ITEMS else _names(choices)
        for kind, (_, choices) in yaml_goals.COUNTS.items()
    } | dict.fromkeys(yaml_goals.LISTS, _list(_ref("goal"), minItems=1))
    keys = {
        **{kind: (_GOAL_HELP[kind], values) for kind, values in kinds.items()},
        "count": ("How many are wanted.", _whole(1, yaml_goals.MOST_WANTED)),
        "ticks": ("How long a rate's items have.", _whole(1, yaml_goals.MAX_RATE_TICKS)),
    }
    named = {
        "id": ("Its metric's key.", _TEXT | {"pattern": r"^[^\s/.]+$"}),
        "name": ("For people.", _TEXT),
        "hint": ("For a person who plays.", _TEXT),
        "weight": ("What `reward=achievements` pays for it.", {"type": "number"}),
    }
    rules = {
        "oneOf": [{"required": [kind]} for kind in kinds],
        "dependencies": {
            "rate": ["ticks"],
            "ticks": ["rate"],
            **{kind: {"not": {"required": ["count"]}} for kind in yaml_goals.LISTS},
        },
    }
    achievement = _object(named | keys, yaml_level.ACHIEVEMENT_KEYS[0])
    return {"goal": _object(keys) | rules, "achievement": achievement | rules}


def _object(keys: dict[str, tuple[str, Any]], required: Iterable[str] = ()) -> Schema:
    return {
        "type": "object",
        "properties": {key: {"description": text, **value} for key, (text, value) in keys.items()},
        "required": list(required),
        "additionalProperties": False,
    }


def _list(entry: Schema, **limits: int) -> Schema:
    return {"type": "array", "items": entry, **limits}


def _names(members: Iterable[IntEnum]) -> Schema:
    return {"enum": [member.name.lower() for member in members]}


def _whole(lowest: int, highest: int) -> Schema:
    return {"type": "integer", "minimum": lowest, "maximum": highest}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


if __name__ == "__main__":
    print(json.dumps(level_schema(), indent=2))
