"""The game: its rules, levels and environments, and ways to record, draw and script it."""
