"""The game as pictures: `rgb` for people, and `pixels` for networks."""

PIXEL_CELL = 6
"""The side, in pixels, of one cell of the `pixels` observation."""
