"""How a network reads observations and names actions. Every method takes a batch."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.features import (
    FULL_VOCABULARY,
    Decoder,
    Features,
    flat_vector,
    replaceable_by_decoder,
    undecoded,
)
from factoriax.training import Obs

from .networks import Network

if TYPE_CHECKING:
    from .base import Agent

DECODER_SETTINGS = ("detail_radius", "bearings", "digits", "attention")
WITHOUT_A_DECODER = dict.fromkeys(
    DECODER_SETTINGS, "this observation is not decoded as a flat view"
)
_WITHOUT_A_LOOSE_END = {"outlook": "the network is not shown a blueprint's loose end"}


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Turns observations into a network's inputs, and the network's choices into actions.

    A *choice* is one output of a policy's head. There are often far fewer than actions, since a
    level rules most actions out. This class passes observations on as they are, and offers a fixed
    list of actions as the choices. Every method takes a batch of size `B`, and in each but
    `encode`, `obs` is what `encode` returned.

    Attributes:
        wants_solution: Whether `agreeing` takes a teacher's finished blueprints, and not its
            actions.
        network_class: The network that reads what `encode` returns.
        num_actions: The number of the environment's actions.
        actions: The action that each choice stands for, in rising order.
    """

    wants_solution: ClassVar[bool] = False
    network_class: ClassVar[type[Network]] = Network

    num_actions: int
    actions: tuple[int, ...]

    @property
    def _table(self) -> np.ndarray:
        return np.array(self.actions, np.int32)

    @property
    def num_choices(self) -> int:
        """How many choices there are."""
        return len(self.actions)

    def encode(self, obs: Obs) -> Obs:
        """Return what the network reads, and rollouts keep, of the environment's observations."""
        return obs

    def network_input(self, obs: Obs) -> Obs:
        """Return what a user's `agent.network` is called with."""
        return obs

    def by_choice(self, obs: Obs, values: Array) -> Array:
        """Return the `[B, num_choices]` columns of `[B, num_actions]` values, such as logits."""
        return values if self.num_choices == self.num_actions else values[..., self._table]

    def legal(self, obs: Obs, mask: Array) -> Array:
        """Return `bool[B, num_choices]`: the choices that `bool[B, num_actions]` masks allow."""
        return self.by_choice(obs, mask)

    def action(self, obs: Obs, choice: Array) -> Array:
        """Return the environment's `int32[B]` actions for `[B]` choices."""
        return jnp.asarray(self._table)[choice]

    def choice(self, obs: Obs, action: Array) -> Array:
        """Return the `[B]` choices that stand for `[B]` actions, which must all be on offer."""
        return jnp.searchsorted(self._table, action, method="compare_all")

    def agreeing(self, obs: Obs, advice: Array) -> Array:
        """Return `bool[B, num_choices]`: the choices that agree with a teacher's advice.

        The advice is `[B]` actions, or with `wants_solution` a finished blueprint for each row.
        """
        return advice[:, None] == self._table

    @property
    def view_decoder(self) -> Decoder | None:
        """The decoder that may stand in for `encode`, as `Algorithm.view_decoder` explains."""
        return None

    def unused_settings(self) -> Mapping[str, str]:
        """Return the reason, by name, for each of the agent's settings that it does not read."""
        return _WITHOUT_A_LOOSE_END | WITHOUT_A_DECODER


@dataclasses.dataclass(frozen=True)
class FlatView(Encoder):
    """Encodes observations as the `Features` that our torsos read.

    Attributes:
        decoder: Turns a built-in view into one-hot tiles and readable counts. With None, the
            observation's numbers are passed on as one vector.
    """

    decoder: Decoder | None

    @property
    def view_decoder(self) -> Decoder | None:
        return self.decoder and self.decoder.in_place_of(self.encode)

    def unused_settings(self) -> Mapping[str, str]:
        return _WITHOUT_A_LOOSE_END if self.decoder else super().unused_settings()

    @replaceable_by_decoder
    def encode(self, obs: Obs) -> Features:
        if self.decoder and isinstance(obs, Mapping):  # the rest follows the view, as missions do
            obs = jnp.hstack([obs["view"], *(obs[key] for key in sorted(obs) if key != "view")])
        return jax.vmap(self.decoder or undecoded)(obs)

    def network_input(self, obs: Features) -> Array:
        return flat_vector(obs)


def encoder_of(agent: "Agent") -> Encoder:
    """Return the encoder that suits an agent's settings and its observation."""
    spec = agent.spec
    everything = range(spec.num_actions)
    actions = tuple(
        spec.vocabulary.actions if spec.vocabulary and agent.action_mask else everything
    )
    if agent.network and agent.network_input == "raw":
        return Encoder(spec.num_actions, actions)
    if not agent.decode:
        return FlatView(spec.num_actions, actions, None)
    if spec.blueprint:
        from .loose_end import FlatLooseEnd, LooseEnd

        encoder_class = FlatLooseEnd if agent.network else LooseEnd
        return encoder_class(spec.num_actions, actions, _reads_a_grid(agent), agent.outlook)
    return FlatView(spec.num_actions, actions, _decoder_of(agent))


def _reads_a_grid(agent: "Agent") -> bool:
    """Return whether the agent's torso reads tiles in their places, and not as one vector."""
    return not agent.network and agent.torso in ("cnn", "attention")


def _decoder_of(agent: "Agent") -> Decoder | None:
    """Return the decoder of the agent's view, or None if the view is to be read as it is."""
    view, vocabulary = agent.spec.view, agent.spec.vocabulary
    if isinstance(agent.spec.observation, Mapping):  # a factory on foot, which an MLP reads raw
        vocabulary = FULL_VOCABULARY if _reads_a_grid(agent) else None
    if not (view and vocabulary):
        return None
    attended = bool(agent.network) or (agent.attention > 0 and len(agent.hidden) > 1)
    return Decoder(vocabulary, *view, agent.detail_radius, agent.bearings, attended, agent.digits)
