"""Levels read from files: our YAML, and the JSON that the reference's editor saves."""

from factoriax.game.levels.files import load_level

__all__ = ["load_level"]
