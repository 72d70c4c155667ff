"""Turning observations into what a network reads. These names are public."""

from factoriax.features.bearings import ways
from factoriax.features.decoding import Decoder, Features, View, undecoded
from factoriax.features.inputs import flat_inputs, picture_cells, tile_planes
from factoriax.features.vocabulary import Vocabulary

__all__ = [
    "Decoder",
    "Features",
    "View",
    "Vocabulary",
    "flat_inputs",
    "picture_cells",
    "tile_planes",
    "undecoded",
    "ways",
]
