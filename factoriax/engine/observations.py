"""What the agent sees: a view in whole numbers, and the flat observations that are made of it."""

from typing import TYPE_CHECKING

from factoriax.common.registry import on_first_use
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

if TYPE_CHECKING:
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

# The flat observations need none of the art.
__getattr__ = on_first_use(
    __name__,
    {
        "factoriax.game.engine.picture.overview": ["rgb"],
        "factoriax.game.engine.picture.view": ["pixels"],
    },
)
