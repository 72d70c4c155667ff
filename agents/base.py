"""What PPO and PQN share: reading observations, a network with heads, and minibatch descent."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from factoriax import Environment
from factoriax.features import NUM_CHOICES, Decoder, is_blueprint, ports_of, undecoded
from factoriax.training import (
    Algorithm,
    Envs,
    LabelledWeights,
    Rollout,
    TrainState,
    bounded,
    hyperparameter,
)

from . import descent, self_imitation
from .networks import Layers, Network, Pointer

Outputs = dict[str, Array]  # by head
Loss = Callable[[Outputs, Any], tuple[Array, dict[str, Array]]]

_OF_THE_DECODER = ("detail_radius", "bearings", "digits", "attention")
_OF_IMITATION = ("imitation_weight", "imitation_batch", "imitation_examples")
_OF_THE_TORSO = ("torso", "hidden", "channels", "decode", *_OF_THE_DECODER)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkAlgorithm(Algorithm):
    """A subclass names its `heads`, and gives `update` and `act`.

    Its choices are the actions that its levels can ever allow; on a blueprint, those at its ports.
    """

    layer_norm: ClassVar[bool] = False

    # The network
    network: nn.Module | None = None
    torso: Literal["mlp", "cnn", "attention"] = "mlp"
    hidden: tuple[int, ...] = (128, 128)
    channels: tuple[int, ...] = (16, 8)
    memory: int = bounded(0, 0)
    core: nn.Module | None = None
    activation: Literal["relu", "tanh"] = "relu"
    dtype: Literal["float32", "bfloat16"] = "float32"
    # What it is shown
    decode: bool = True
    vocabulary: Literal["level", "full"] = "level"
    detail_radius: int | None = bounded(2, 1, 256)
    bearings: bool = True
    digits: bool = False
    attention: int = bounded(2, 0, 16)
    action_mask: bool = True
    # Descent
    minibatches: int = bounded(8, 1)
    epochs: int = bounded(2, 1)
    lr: float = hyperparameter(2e-3, 0)
    anneal_lr: bool = True
    adam_eps: float = hyperparameter(1e-5, 1e-12)
    max_grad_norm: float = hyperparameter(0.5, 0)
    # Imitating what a search found
    imitation_weight: float = hyperparameter(1.0, 0)
    imitation_batch: int = bounded(256, 0, 2**20)
    imitation_examples: int = bounded(16_384, 256, 2**24)

    @property
    @abc.abstractmethod
    def heads(self) -> Mapping[str, tuple[int, float]]:
        """Each output's name, its size, and the scale of its first weights."""

    @property
    def shares_torso(self) -> bool:
        """Whether all the heads read one network."""
        return True

    @property
    def has_memory(self) -> bool:
        return self.memory > 0 or self.core is not None

    @property
    def wanted_vocabulary(self) -> Literal["level", "full"] | None:
        return self.vocabulary if self.action_mask or (self.decode and not self.network) else None

    @property
    def wanted_demonstrations(self) -> int:
        searches = self.curriculum.source == "search"
        return self.imitation_examples if searches and self.imitation_batch else 0

    def misfit(self, outputs: Outputs, legal: Array, choice: Array) -> tuple[Array, Array]:
        """For self-imitation: a loss for not making each choice, and the value of its state."""
        raise NotImplementedError

    @property
    def actions(self) -> np.ndarray:
        vocabulary = self.spec.vocabulary if self.action_mask else None
        return np.array(
            vocabulary.actions if vocabulary else range(self.spec.num_actions), np.int32
        )

    @property
    def points(self) -> bool:
        """Whether it decodes a blueprint into ports, and chooses among their actions."""
        return self.decode and not self.network and is_blueprint(self.spec.observation)

    @property
    def num_choices(self) -> int:
        return NUM_CHOICES if self.points else len(self.actions)

    def legal(self, obs: Any, mask: Array) -> Array:
        """A batch of action masks, over the choices."""
        if self.points:
            legal = jnp.take_along_axis(mask, obs.actions, axis=-1) & obs.sensible
        else:
            legal = mask[..., self.actions]
        return legal if self.action_mask else jnp.ones_like(legal)

    def action(self, obs: Any, choice: Array) -> Array:
        if self.points:
            return jnp.take_along_axis(obs.actions, choice[:, None], axis=-1)[:, 0]
        return jnp.asarray(self.actions)[choice]

    @functools.cached_property
    def _decoder(self) -> Decoder | None:
        view, vocabulary = self.spec.view, self.spec.vocabulary
        if not (self.decode and view and vocabulary):
            return None
        attended = self.attention > 0 and len(self.hidden) > 1
        return Decoder(vocabulary, *view, self.detail_radius, self.bearings, attended, self.digits)

    def preprocess(self, obs: Any) -> Any:
        decode: Any = ports_of if self.points else self._decoder or undecoded
        return obs if self.network else jax.vmap(decode)(obs)

    @functools.cached_property
    def _module(self) -> Network | Pointer:
        layers = Layers(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Layers)})
        if self.points:
            return Pointer(layers, tuple(self.heads.items()))
        return Network(layers, tuple(self.heads.items()), self.shares_torso)

    def initial_carry(self, batch: int) -> Any:
        return self._module.initial_carry(batch)

    def init(self, key: Array, obs: Any) -> TrainState:
        one = jax.tree.map(lambda leaf: jnp.zeros_like(leaf[None, :1]), obs)
        variables = self._module.init(key, self.initial_carry(1), one, jnp.zeros((1, 1), bool))
        weights = LabelledWeights.of(variables)
        best = None
        if self.wanted_demonstrations:
            best = self_imitation.BestPlay.empty(obs, self.rollout_steps, self.spec.num_actions)
        return TrainState(weights, descent.first_moments(weights), best)

    def unroll(self, weights: Any, carry: Any, obs: Any, ended: Array) -> tuple[Any, Outputs]:
        """The last carry and each head's `[T, B, size]` outputs, for `[T, B]` steps."""
        outputs: Any = self._module.apply(weights.variables, carry, obs, ended)
        return outputs[0], outputs[1]

    def step(self, weights: Any, carry: Any, obs: Any) -> tuple[Any, Outputs]:
        """`unroll` for one step of a batch."""
        obs = jax.tree.map(lambda leaf: leaf[None], obs)
        going_on = jnp.zeros(jax.tree.leaves(obs)[0].shape[:2], bool)
        carry, outputs = self.unroll(weights, carry, obs, going_on)
        return carry, {name: output[0] for name, output in outputs.items()}

    def fit(
        self, state: TrainState, envs: Envs, rollout: Rollout, targets: Any, loss: Loss, key: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        """Epochs of Adam on `loss(outputs, targets)`, and the mean of the metrics that it gives.

        `targets` is any tree of `[T, B, ...]` arrays. The loss gets a minibatch of them.
        """
        samples = rollout.transitions.obs, rollout.transitions.ended, targets
        if not self.has_memory:  # steps are independent, so each is a sequence of its own
            samples = jax.tree.map(
                lambda a: a.reshape(1, a.shape[0] * a.shape[1], *a.shape[2:]), samples
            )
        sequences = samples[1].shape[1]
        size = sequences // self.minibatches
        minibatches = descent.shuffled(key, self.epochs, sequences).reshape(-1, size)
        if self.wanted_demonstrations:
            state = state._replace(per_env=state.per_env.challenged(rollout, self.gamma))
            shape = len(minibatches), self.imitation_batch
            drawn = self_imitation.draw_rows(jax.random.fold_in(key, 1), *shape)
            minibatches = jnp.hstack([minibatches, drawn])

        def minibatch_loss(weights: Any, chosen: Array) -> tuple[Array, dict[str, Array]]:
            obs, ended, targets = descent.take(samples, chosen[:size], axis=1)
            carry = descent.take(rollout.first_carry, chosen[:size], axis=0)
            total, metrics = loss(self.unroll(weights, carry, obs, ended)[1], targets)
            if not self.wanted_demonstrations:
                return total, metrics
            imitation = self._imitation_loss(weights, envs, state.per_env, chosen[size:])
            total = self.past_warm_start(envs) * total + self.imitation_weight * imitation
            return total, metrics | {"imitation_loss": imitation}

        lr = self.learning_rate(envs.updates, envs.budget)
        weights, moments, metrics = descent.descend(
            minibatch_loss,
            state.weights,
            state.shared,
            minibatches,
            lr,
            self.max_grad_norm,
            self.adam_eps,
        )
        return state._replace(weights=weights, shared=moments), metrics | {"lr": lr}

    def _imitation_loss(self, weights: Any, envs: Envs, best: Any, numbers: Array) -> Array:
        assert envs.demonstrations is not None
        obs, mask, action, returns = self_imitation.examples_at(
            numbers, self.imitation_batch, envs.demonstrations, best
        )
        choice = jnp.searchsorted(self.actions, action, method="compare_all")
        misfit, value = self.misfit(self.step(weights, (), obs)[1], self.legal(obs, mask), choice)
        return self_imitation.weighed(misfit, value, returns, self.past_warm_start(envs))

    def past_warm_start(self, envs: Envs) -> Any:
        """Whether it learns from its own play yet."""
        return True

    def learning_rate(self, updates: Array, budget: Array) -> Array:
        """Falls in a line to 0 at the end of the budget."""
        peak = jnp.asarray(self.lr)
        return peak * jnp.maximum(budget - updates, 0) / budget if self.anneal_lr else peak

    def check(self, devices: int) -> None:
        for name in ("hidden", "channels"):
            if min(getattr(self, name), default=0) < 1:
                raise ValueError(f"agent.{name} must list one or more sizes above 0, as [128,128].")
        if self.memory and self.core is not None:
            raise ValueError("agent.memory sizes a GRU, and agent.core replaces it. Set one.")
        cannot = self.has_memory or type(self).misfit is NetworkAlgorithm.misfit
        if self.wanted_demonstrations and cannot:
            raise ValueError(
                "Self-imitation needs a network with no memory, and an algorithm with a `misfit`. "
                "Set agent.imitation_batch=0 to keep only the starts that the search finds."
            )
        descent.check_sizes(
            self.num_envs, self.rollout_steps, self.minibatches, self.has_memory, devices
        )

    def check_env(self, env: Environment[Any, Any]) -> None:
        plain = self.torso == "mlp" and self.shares_torso and not self.has_memory
        if self.decode and not (plain or self.network) and is_blueprint(env.shapes()[0]):
            raise ValueError(
                "A decoded blueprint is read by one MLP with no memory. For another network, "
                "set agent.decode=false."
            )

    def unused_settings(self) -> Mapping[str, str]:
        unused = {}
        if self.curriculum.source != "search":
            unused = dict.fromkeys(_OF_IMITATION, "agent.curriculum.source is not search")
        elif not self.imitation_batch:
            unused = dict.fromkeys(_OF_IMITATION[::2], "agent.imitation_batch is 0")
        if self.network:
            replaced = *_OF_THE_TORSO, "activation"
            return unused | dict.fromkeys(replaced, "agent.network replaces the torso")
        unused |= {} if self.torso == "cnn" else {"channels": "agent.torso is not cnn"}
        if not (self.decode and self.spec.view):
            unused |= dict.fromkeys(_OF_THE_DECODER, "this observation is not decoded")
        return unused
