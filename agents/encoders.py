"""How a network reads observations and names actions. Every method takes a batch."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax.features import NUM_CHOICES, Decoder, agreeing, ports_of, undecoded


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Passes the raw observation on, and offers a fixed list of actions as the choices.

    `obs`, in every method but `encode`, is what `encode` gave.
    """

    wants_solution: ClassVar[bool] = False  # whether a teacher shows a blueprint, not an action

    num_actions: int
    actions: tuple[int, ...]  # in rising order

    @property
    def _table(self) -> np.ndarray:
        return np.array(self.actions, np.int32)

    @property
    def num_choices(self) -> int:
        return len(self.actions)

    def encode(self, obs: Any) -> Any:
        """Return what the network reads, and rollouts keep, of the environment's observations."""
        return obs

    def by_choice(self, obs: Any, values: Array) -> Array:
        """Return the `[B, choices]` columns of `[B, actions]` values."""
        return values if self.num_choices == self.num_actions else values[..., self._table]

    def legal(self, obs: Any, mask: Array) -> Array:
        """Return which choices the action masks allow."""
        return self.by_choice(obs, mask)

    def action(self, obs: Any, choice: Array) -> Array:
        """Return the environment's action for each choice."""
        return jnp.asarray(self._table)[choice]

    def choice(self, obs: Any, action: Array) -> Array:
        """Return the choice that stands for each action, which must be on offer."""
        return jnp.searchsorted(self._table, action, method="compare_all")

    def agreeing(self, obs: Any, advice: Array) -> Array:
        """Return which choices agree with a teacher's actions, or with its solutions."""
        return advice[:, None] == self._table


@dataclasses.dataclass(frozen=True)
class FlatView(Encoder):
    """Gives `Features`: decoded tiles and counts, or with no decoder the numbers as they are."""

    decoder: Decoder | None

    def encode(self, obs: Any) -> Any:
        if self.decoder and isinstance(obs, Mapping):  # the rest follows the view, as missions do
            obs = jnp.hstack([obs["view"], *(obs[key] for key in sorted(obs) if key != "view")])
        return jax.vmap(self.decoder or undecoded)(obs)


@dataclasses.dataclass(frozen=True)
class LooseEnd(Encoder):
    """Gives a blueprint's `Ports`, and offers the pieces that can be put on them."""

    wants_solution: ClassVar[bool] = True

    whole_map: bool  # also give every tile, for convolutions or attention
    outlook: bool = False  # also give what the lines that are still to come will meet

    @property
    def num_choices(self) -> int:
        return NUM_CHOICES

    def encode(self, obs: Any) -> Any:
        return jax.vmap(lambda one: ports_of(one, self.whole_map, self.outlook))(obs)

    def by_choice(self, obs: Any, values: Array) -> Array:
        return jnp.take_along_axis(values, obs.actions, axis=-1)

    def legal(self, obs: Any, mask: Array) -> Array:
        return self.by_choice(obs, mask) & jnp.asarray(obs.sensible)

    def action(self, obs: Any, choice: Array) -> Array:
        return jnp.take_along_axis(obs.actions, choice[:, None], axis=-1)[:, 0]

    def choice(self, obs: Any, action: Array) -> Array:
        return jnp.argmax((obs.actions == action[:, None]) & obs.sensible, axis=-1)

    def agreeing(self, obs: Any, advice: Array) -> Array:
        return jax.vmap(agreeing)(obs, advice)
