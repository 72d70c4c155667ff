"""Turning observations into what a network reads."""

from factoriax.game.env.base import View
from factoriax.game.factories.loose_ends import (
    NUM_CHOICES,
    OPTIONS,
    Ports,
    agreeing,
    is_blueprint,
    port_inputs,
    ports_of,
)
from factoriax.trainer.features.decoding import Decoder, replaceable_by_decoder
from factoriax.trainer.features.inputs import (
    Features,
    flat_inputs,
    picture_cells,
    tile_planes,
    undecoded,
)
from factoriax.trainer.features.scalars import ways
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY, Vocabulary

__all__ = [
    "FULL_VOCABULARY",
    "NUM_CHOICES",
    "OPTIONS",
    "Decoder",
    "Features",
    "Ports",
    "View",
    "Vocabulary",
    "agreeing",
    "flat_inputs",
    "is_blueprint",
    "picture_cells",
    "port_inputs",
    "ports_of",
    "replaceable_by_decoder",
    "tile_planes",
    "undecoded",
    "ways",
]
