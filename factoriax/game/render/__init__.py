"""Frames with a HUD, and videos of recordings."""
