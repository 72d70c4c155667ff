"""Recorded episodes, and what happened in them."""

from factoriax.analysis.episodes import action_mix, production, unlock_times, visits
from factoriax.analysis.recording import Recording

__all__ = ["Recording", "action_mix", "production", "unlock_times", "visits"]
