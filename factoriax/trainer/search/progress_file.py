"""A search on disk, as JSON: its routines and plans. Its states come back by playing those."""

import json
from pathlib import Path
from typing import Any

from factoriax.common.checks import whole_number
from factoriax.common.output_files import write_whole
from factoriax.errors import InputError
from factoriax.game.engine.players.skills import NUM_MOVES
from factoriax.trainer.search.counts import NUM_THINGS
from factoriax.trainer.search.explorer import Explorer
from factoriax.trainer.search.plans import Stage
from factoriax.trainer.search.routines import UNTIL_DONE, Routine, Routines

VERSION = 1
_MAX_BYTES = 2**26
_KEPT = "best", "progress", "achievement", "count", "dug"


def save(path: Path, explorer: Explorer, settings: dict[str, Any]) -> None:
    archive, discovery = explorer.archive, explorer.discovery
    plans = (node.plan for family in _KEPT for node in archive.nodes(family).values())
    data = {
        "version": VERSION,
        "settings": settings,
        "steps": explorer.simulator.steps,
        "routines": list(discovery.routines.known.items()),
        "attempts": list(discovery.attempts.items()),
        "plans": list(dict.fromkeys(plans)),
    }
    try:
        write_whole(path, json.dumps(data, separators=(",", ":")).encode())
    except OSError as error:
        raise OSError(f"Cannot save {path}: {error.strerror}.") from None


def read(path: Path) -> dict[str, Any]:
    try:
        whole_number(path.stat().st_size, "Its size in bytes", 0, _MAX_BYTES)
        data = json.loads(path.read_bytes())
        if data["version"] > VERSION:
            raise InputError(f"It has format {data['version']}, and needs a newer release.")
        routines: Any = Routines()
        for thing, (steps, cost, gain) in data["routines"]:
            ((thing, gain),) = _pairs([(thing, gain)], NUM_THINGS)
            own = Routine(_pairs(steps, NUM_MOVES), _pairs(cost, NUM_THINGS), gain)
            own.repeated(1)  # one with no steps is damaged
            routines = routines.adding(thing, own)
        return {
            "settings": _with_named_reward(dict(data["settings"])),
            "steps": whole_number(data["steps"], "Its count of steps", 0, 2**62),
            "routines": Routines(routines.known.items()),
            "attempts": {tuple(tried): int(n) for tried, n in data["attempts"]},
            "plans": [
                tuple(Stage(_pairs(w, NUM_THINGS), _pairs(s, NUM_MOVES)) for w, s in plan)
                for plan in data["plans"]
            ],
        }
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise InputError(f"{path} is damaged. Delete it to search anew.") from None


def _with_named_reward(settings: dict[str, Any]) -> dict[str, Any]:
    """A search left its level's own reward unnamed while `dense` was the default."""
    if settings.get("reward.name") or any(key.startswith("reward.terms.") for key in settings):
        return settings
    return settings | {"reward.name": "classic"}


def _pairs(pairs: Any, kinds: int) -> tuple[tuple[int, int], ...]:
    return tuple(
        (whole_number(kind, "A kind", 0, kinds - 1), whole_number(n, "A count", 1, UNTIL_DONE))
        for kind, n in pairs
    )


def restore(stored: dict[str, Any], explorer: Explorer) -> None:
    explorer.discovery.routines = stored["routines"]
    explorer.discovery.attempts.update(stored["attempts"])
    explorer.replay(stored["plans"])
    explorer.simulator.steps = stored["steps"]
