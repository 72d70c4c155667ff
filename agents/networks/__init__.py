"""Networks: a torso, any memory, and heads."""

from typing import TYPE_CHECKING

from factoriax.training import on_first_use

from .layers import Layers
from .network import Network

if TYPE_CHECKING:
    from .lstm import LSTM
    from .min_gru import MinGRU
    from .pointer import Pointer
    from .tile_head import TileHead
    from .transformer import GatedTransformerXL

__all__ = ["LSTM", "GatedTransformerXL", "Layers", "MinGRU", "Network", "Pointer", "TileHead"]

__getattr__ = on_first_use(
    __name__,
    {
        f"{__name__}.lstm": ["LSTM"],
        f"{__name__}.min_gru": ["MinGRU"],
        f"{__name__}.pointer": ["Pointer"],
        f"{__name__}.tile_head": ["TileHead"],
        f"{__name__}.transformer": ["GatedTransformerXL"],
    },
)
