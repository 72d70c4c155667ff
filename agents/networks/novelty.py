"""The network that random network distillation uses twice: once fixed, and once trained."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from factoriax.agents.networks.decoding import Decoder, Features
from factoriax.agents.networks.torsos import flat_inputs


class Embedding(nn.Module):
    decoder: Decoder | None

    @nn.compact
    def __call__(self, features: Features) -> Array:
        inputs = jnp.concatenate(flat_inputs(features, self.decoder), axis=-1)
        return nn.Dense(32)(nn.relu(nn.Dense(64)(inputs)))
