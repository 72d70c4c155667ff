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
from factoriax.trainer.features.bearings import ways
from factoriax.trainer.features.decoding import Decoder, Features, undecoded
from factoriax.trainer.features.inputs import flat_inputs, picture_cells, tile_planes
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
    "tile_planes",
    "undecoded",
    "ways",
]
