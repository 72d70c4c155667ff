"""Recorded episodes, and what happened in them."""

from factoriax.game.recordings.episodes import action_mix, production, unlock_times, visits
from factoriax.game.recordings.recording import Recording

__all__ = ["Recording", "action_mix", "production", "unlock_times", "visits"]
