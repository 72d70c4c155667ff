"""Turning observations into what a network reads. These names are public."""

from factoriax.env.base import View
from factoriax.features.bearings import ways
from factoriax.features.decoding import Decoder, Features, undecoded
from factoriax.features.inputs import flat_inputs, picture_cells, tile_planes
from factoriax.features.loose_ends import (
    NUM_CHOICES,
    OPTIONS,
    Ports,
    agreeing,
    is_blueprint,
    port_inputs,
    ports_of,
)
from factoriax.features.vocabulary import FULL_VOCABULARY, Vocabulary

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
