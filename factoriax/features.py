"""Turning observations into what a network reads."""

from typing import TYPE_CHECKING

from factoriax.common.registry import on_first_use
from factoriax.game.env.capabilities import View
from factoriax.trainer.features.decoding import Decoder, replaceable_by_decoder
from factoriax.trainer.features.inputs import (
    Features,
    Layout,
    flat_inputs,
    flat_vector,
    picture_cells,
    tile_planes,
    undecoded,
)
from factoriax.trainer.features.scalars import ways
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY, Vocabulary

if TYPE_CHECKING:
    from factoriax.game.factories.ports import (
        NUM_CHOICES,
        OPTIONS,
        Ports,
        agreeing,
        port_inputs,
        ports_of,
    )

__all__ = [
    "FULL_VOCABULARY",
    "NUM_CHOICES",
    "OPTIONS",
    "Decoder",
    "Features",
    "Layout",
    "Ports",
    "View",
    "Vocabulary",
    "agreeing",
    "flat_inputs",
    "flat_vector",
    "picture_cells",
    "port_inputs",
    "ports_of",
    "replaceable_by_decoder",
    "tile_planes",
    "undecoded",
    "ways",
]

# Only a run on a blueprint loads the factories.
__getattr__ = on_first_use(
    __name__,
    {
        "factoriax.game.factories.ports": [
            "NUM_CHOICES",
            "OPTIONS",
            "Ports",
            "agreeing",
            "port_inputs",
            "ports_of",
        ]
    },
)
