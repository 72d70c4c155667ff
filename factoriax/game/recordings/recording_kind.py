"""Moved to `recording_file`."""

from factoriax.game.recordings.recording_file import RECORDING

__all__ = ["RECORDING"]
