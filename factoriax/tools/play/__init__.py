"""The window in which a person plays a level, or watches an episode."""
