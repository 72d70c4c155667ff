"""The encoder of a blueprint, which offers 33 choices in place of thousands of actions."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax.features import NUM_CHOICES, Ports, agreeing, port_inputs, ports_of

from .encoders import WITHOUT_A_DECODER, Encoder
from .networks import Network, Pointer


@dataclasses.dataclass(frozen=True)
class LooseEnd(Encoder):
    """Shows a blueprint from its loose end: a machine that leads to the sink and lacks an input.

    The four tiles beside that are its `Ports`. A choice puts one of eight pieces on one, or stops.

    Attributes:
        whole_map: Whether to give every tile too, for convolutions or attention.
        outlook: Whether to give what the lines that are still to be laid will meet.
    """

    wants_solution: ClassVar[bool] = True
    network_class: ClassVar[type[Network]] = Pointer

    whole_map: bool
    outlook: bool = False

    @property
    def num_choices(self) -> int:
        return NUM_CHOICES

    def encode(self, obs: Mapping[str, Array]) -> Ports:
        return jax.vmap(lambda one: ports_of(one, self.whole_map, self.outlook))(obs)

    def by_choice(self, obs: Ports, values: Array) -> Array:
        return jnp.take_along_axis(values, obs.actions, axis=-1)

    def legal(self, obs: Ports, mask: Array) -> Array:
        return self.by_choice(obs, mask) & jnp.asarray(obs.sensible)

    def action(self, obs: Ports, choice: Array) -> Array:
        return jnp.take_along_axis(obs.actions, choice[:, None], axis=-1)[:, 0]

    def choice(self, obs: Ports, action: Array) -> Array:
        return jnp.argmax((obs.actions == action[:, None]) & obs.sensible, axis=-1)

    def agreeing(self, obs: Ports, advice: Array) -> Array:
        return jax.vmap(agreeing)(obs, advice)

    def unused_settings(self) -> Mapping[str, str]:
        return WITHOUT_A_DECODER


@dataclasses.dataclass(frozen=True)
class FlatLooseEnd(LooseEnd):
    """Shows the loose end to a user's network, with the inputs of all four ports in one vector."""

    network_class: ClassVar[type[Network]] = Network

    def network_input(self, obs: Ports) -> Array:
        return jnp.hstack([part.reshape(len(part), -1) for part in port_inputs(obs)])
