"""Networks: a torso, any memory, and heads."""

from .layers import Layers
from .network import Network
from .pointer import Pointer
from .tile_head import TileHead
from .transformer import GatedTransformerXL

__all__ = ["GatedTransformerXL", "Layers", "Network", "Pointer", "TileHead"]
