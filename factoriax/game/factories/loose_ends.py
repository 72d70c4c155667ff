"""Moved to `ports`."""

from typing import Any

from factoriax.game.factories import ports
from factoriax.game.factories.ports import NUM_CHOICES, OPTIONS, Ports, agreeing, port_inputs
from factoriax.trainer.features.decoding import Features, Layout

__all__ = ["NUM_CHOICES", "OPTIONS", "Ports", "agreeing", "port_inputs", "ports_of"]


def ports_of(obs: Any, whole_map: bool = False, outlook: bool = False) -> Ports:
    found = ports.ports_of(obs, whole_map, outlook)
    if (seen := found.whole_map) is None:
        return found
    features: Any = Features(seen.scalars, seen.tiles, layout=Layout(seen.grid, (1, 16), True))
    return found._replace(whole_map=features)
