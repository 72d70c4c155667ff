"""The game as pictures: `rgb` for people, and `pixels` for networks."""
