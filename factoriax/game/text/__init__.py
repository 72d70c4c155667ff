"""The game in words, for language models and for debugging. These names are public."""

from factoriax.game.engine.names import action_named
from factoriax.game.text.description import describe
from factoriax.game.text.reasons import why_not

__all__ = ["action_named", "describe", "why_not"]
