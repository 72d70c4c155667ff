"""What the agent sees: a view in whole numbers, and the flat observations that are made of it."""

from factoriax.game.engine.observations import (
    OBSERVATIONS,
    IntegerView,
    Observation,
    global_superficial,
    global_x_ray,
    local_superficial,
    local_x_ray,
    observation_size,
)
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.engine.picture.view import pixels

__all__ = [
    "OBSERVATIONS",
    "IntegerView",
    "Observation",
    "global_superficial",
    "global_x_ray",
    "local_superficial",
    "local_x_ray",
    "observation_size",
    "pixels",
    "rgb",
]
