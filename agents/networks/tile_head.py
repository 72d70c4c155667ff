"""A blueprint's policy from its bare planes: convolutions, and then a head for each tile."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax import Environment
from factoriax.engine import BlockType, Direction, ItemType, Machine
from factoriax.factories import PIECES
from factoriax.training import require

from .convolution import convolve


class TileHead(nn.Module):
    """A network for `agent.network` that gives PPO a logit for each piece on each tile.

    It reads a blueprint's bare planes, and neither `carries` nor `lacks`, so nothing is worked out
    for it.

    Attributes:
        channels: The width of each convolution.
        layers: How many residual 3x3 convolutions there are.
        side: The side of the corner of the canvas that it reads, or None for all of it. A smaller
            corner is faster, and must still hold the level's map.
    """

    channels: int = 16
    layers: int = 5
    side: int | None = None

    @nn.nowrap
    def check_env(self, env: Environment[Any, Any]) -> None:
        """Raise a `ValueError` unless this is a blueprint whose map fits in `side`."""
        require("tiles", env)
        if self.side is not None and self.side < (side := env.unwrapped.factory_level.side):  # type: ignore[attr-defined]
            raise ValueError(f"agent.network.side must be at least {side}, to show {env.name}.")

    @nn.compact
    def __call__(self, obs: Mapping[str, Array]) -> dict[str, Array]:
        """Return the logits as `policy`, `[N, num_actions]`, and `features` for the value head."""
        canvas = obs["block"].shape[-1]
        side, width = min(self.side or canvas, canvas), self.channels
        codes = {"block": len(BlockType), "machine": len(Machine), "direction": len(Direction) + 1}
        planes = [nn.one_hot(obs[name][:, :side, :side], count) for name, count in codes.items()]
        places = np.indices((side, side), np.float32).transpose(1, 2, 0) / side - 0.5
        planes.append(jnp.broadcast_to(places, (len(planes[0]), *places.shape)))
        facts = [nn.one_hot(obs["item"], len(ItemType)), obs["kit"].clip(max=8) / 8]
        facts.append(obs["steps_left"][:, None].clip(max=32) / 32)
        whole = nn.Dense(2 * width)(jnp.concatenate(facts, axis=-1))[:, None, None]
        x = nn.Dense(width)(nn.relu(nn.Dense(2 * width)(jnp.concatenate(planes, axis=-1)) + whole))
        for index in range(self.layers):
            shape = 3, 3, width, width
            kernel = self.param(f"kernel{index}", nn.initializers.orthogonal(0.7), shape)
            rows, columns = (nn.Dense(width)(x.mean(axis, keepdims=True)) for axis in (2, 1))
            x += nn.relu(convolve(x, kernel) + rows + columns)  # so each tile hears from afar
        quiet = nn.initializers.orthogonal(0.01)
        features = nn.relu(nn.Dense(4 * width)(x.mean((1, 2))))
        pieces = nn.Dense(len(PIECES), kernel_init=quiet)(x).transpose(0, 3, 1, 2)
        pieces = jnp.pad(pieces, [(0, 0), (0, 0), (0, canvas - side), (0, canvas - side)])
        stop = nn.Dense(1, kernel_init=quiet)(features)
        return {"policy": jnp.hstack([pieces.reshape(len(x), -1), stop]), "features": features}
