"""A network of your own under our PPO: `python own_network.py`."""

import sys
from pathlib import Path

import flax.linen as nn
from jax import Array

import factoriax


class ResidualMLP(nn.Module):
    """From inputs `[batch, n]` to features `[batch, width]`. The trainer adds the heads."""

    width: int = 64
    blocks: int = 2

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        x = nn.Dense(self.width, name="embedding")(obs)
        for index in range(self.blocks):
            hidden = nn.relu(nn.LayerNorm(name=f"norm{index}")(x))
            x += nn.Dense(self.width, name=f"block{index}")(hidden)
        return nn.relu(nn.LayerNorm(name="last_norm")(x))


if __name__ == "__main__":
    factoriax.train(sys.argv[1:], config_dir=Path(__file__).parent, config_name="own_network")
