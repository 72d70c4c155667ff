"""What PPO and PQN share: an encoder, a network with heads, and Adam over minibatches."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.features import FULL_VOCABULARY, Decoder, is_blueprint
from factoriax.training import (
    Algorithm,
    Envs,
    LabelledWeights,
    Rollout,
    TrainState,
    bounded,
    hyperparameter,
)

from . import optimiser, self_imitation
from .encoders import Encoder, FlatView, LooseEnd
from .networks import Layers, Network, Pointer

Outputs = dict[str, Array]  # by head
Loss = Callable[[Any, Any], tuple[Array, dict[str, Array]]]

_OF_THE_DECODER = ("detail_radius", "bearings", "digits", "attention")
_OF_IMITATION = ("imitation_weight", "imitation_batch", "imitation_examples")
_OF_THE_TORSO = ("torso", "hidden", "channels", "decode", *_OF_THE_DECODER)


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkAlgorithm(Algorithm):
    """A subclass names its `heads`, and gives `update` and `act`."""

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
    outlook: bool = False
    action_mask: bool = True
    # The optimiser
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
        """Return the size of each output and the scale of its first weights, by its name."""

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
        if self.curriculum.source != "search" or not self.imitation_batch:
            return 0
        return self.imitation_examples + -self.imitation_examples % (self.demonstration_length or 1)

    @property
    def demonstration_length(self) -> int | None:
        return self.rollout_steps if self.has_memory else None

    @functools.cached_property
    def encoder(self) -> Encoder:
        """What turns observations into the network's inputs, and its choices into actions."""
        count, vocabulary = self.spec.num_actions, self.spec.vocabulary
        actions = tuple(vocabulary.actions if vocabulary and self.action_mask else range(count))
        if self.network:
            return Encoder(count, actions)
        if self.decode and is_blueprint(self.spec.observation):
            return LooseEnd(count, actions, self.torso != "mlp", self.outlook)
        return FlatView(count, actions, self._decoder)

    @property
    def _decoder(self) -> Decoder | None:
        view, vocabulary = self.spec.view, self.spec.vocabulary
        if isinstance(self.spec.observation, Mapping):  # a factory on foot: an MLP reads it raw
            vocabulary = None if self.torso == "mlp" else FULL_VOCABULARY
        if not (self.decode and view and vocabulary):
            return None
        attended = self.attention > 0 and len(self.hidden) > 1
        return Decoder(vocabulary, *view, self.detail_radius, self.bearings, attended, self.digits)

    @property
    def num_choices(self) -> int:
        """How many choices the encoder offers, which is the size of a policy's head."""
        return self.encoder.num_choices

    def legal(self, obs: Any, mask: Array) -> Array:
        """Return `[B, choices]` flags from the action masks; all true without `action_mask`."""
        legal = self.encoder.legal(obs, mask)
        return legal if self.action_mask else jnp.ones_like(legal)

    def action(self, obs: Any, choice: Array) -> Array:
        """Return the environment's action for each of a batch of choices."""
        return self.encoder.action(obs, choice)

    def preprocess(self, obs: Any) -> Any:
        return self.encoder.encode(obs)

    @property
    def view_decoder(self) -> Decoder | None:
        own = (
            getattr(type(self), n) is getattr(NetworkAlgorithm, n)
            for n in ("observe", "preprocess")
        )
        return self.encoder.decoder if type(self.encoder) is FlatView and all(own) else None

    @functools.cached_property
    def _module(self) -> Network:
        layers = Layers(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Layers)})
        network = Pointer if isinstance(self.encoder, LooseEnd) else Network
        return network(layers, self.encoder, tuple(self.heads.items()), self.shares_torso)

    def initial_carry(self, batch: int) -> Any:
        return self._module.initial_carry(batch)

    def init(self, key: Array, obs: Any) -> TrainState:
        one = jax.tree.map(lambda leaf: jnp.zeros_like(leaf[None, :1]), obs)
        variables = self._module.init(key, self.initial_carry(1), one, jnp.zeros((1, 1), bool))
        weights = LabelledWeights.of(variables)
        best = None
        if self.wanted_demonstrations:
            best = self_imitation.BestPlay.empty(self, obs)
        return TrainState(weights, optimiser.initial_opt_state(weights), best)

    def unroll(self, weights: Any, carry: Any, obs: Any, ended: Array) -> tuple[Any, Outputs]:
        """Return the last carry and each head's `[T, B, size]` outputs, for `[T, B]` steps."""
        outputs: Any = self._module.apply(weights.variables, carry, obs, ended)
        return outputs[0], outputs[1]

    def step(self, weights: Any, carry: Any, obs: Any) -> tuple[Any, Outputs]:
        """Return the next carry and each head's `[B, size]` outputs, for one step of a batch."""
        obs = jax.tree.map(lambda leaf: leaf[None], obs)
        going_on = jnp.zeros(jax.tree.leaves(obs)[0].shape[:2], bool)
        carry, outputs = self.unroll(weights, carry, obs, going_on)
        return carry, {name: output[0] for name, output in outputs.items()}

    def minimize(
        self, weights: Any, opt_state: Any, envs: Envs, loss: Loss, minibatches: Any
    ) -> tuple[Any, Any, dict[str, Array]]:
        """Take a step of Adam on `loss(weights, row)` for each row of the tree `minibatches`.

        Return the weights, the optimiser's state, and the means of the metrics that the loss gave.
        """
        lr = self.learning_rate(envs.updates, envs.budget)
        weights, opt_state, metrics = optimiser.minimize(
            loss, weights, opt_state, minibatches, lr, self.max_grad_norm, self.adam_eps
        )
        return weights, opt_state, metrics | {"lr": lr}

    def fit(
        self, state: TrainState, envs: Envs, rollout: Rollout, targets: Any, loss: Loss, key: Array
    ) -> tuple[TrainState, dict[str, Array]]:
        """Run epochs of Adam on `loss(outputs, targets)`. Return the state and the mean metrics.

        `targets` is any tree of `[T, B, ...]` arrays. The loss gets a minibatch of them.
        """
        samples = rollout.transitions.obs, rollout.transitions.ended, targets
        if not self.has_memory:  # steps are independent, so each is a sequence of its own
            samples = jax.tree.map(
                lambda a: a.reshape(1, a.shape[0] * a.shape[1], *a.shape[2:]), samples
            )
        sequences = samples[1].shape[1]
        order = optimiser.shuffled(key, self.epochs, sequences)
        rows, drawn = order.reshape(-1, sequences // self.minibatches), None
        if self.wanted_demonstrations:
            state = state._replace(per_env=state.per_env.updated(rollout, self.gamma))
            shape = len(rows), self.imitation_batch, self.demonstration_length or 1
            drawn = self_imitation.draw(jax.random.fold_in(key, 1), *shape)

        def minibatch_loss(weights: Any, minibatch: Any) -> tuple[Array, dict[str, Array]]:
            chosen, examples = minibatch
            obs, ended, targets = optimiser.take(samples, chosen, axis=1)
            carry = optimiser.take(rollout.first_carry, chosen, axis=0)
            total, metrics = loss(self.unroll(weights, carry, obs, ended)[1], targets)
            if examples is None:
                return total, metrics
            imitation = self._imitation_loss(weights, envs, state.per_env, examples)
            total = self.past_warm_start(envs) * total + self.imitation_weight * imitation
            return total, metrics | {"imitation_loss": imitation}

        weights, opt_state, metrics = self.minimize(
            state.weights, state.shared, envs, minibatch_loss, (rows, drawn)
        )
        return state._replace(weights=weights, shared=opt_state), metrics

    def misfit(self, outputs: Outputs, legal: Array, choice: Array) -> tuple[Array, Array]:
        """Return an imitation loss for each of a batch of choices, and the value of its state."""
        raise NotImplementedError

    def _imitation_loss(self, weights: Any, envs: Envs, best: Any, drawn: Any) -> Array:
        carry, examples = self_imitation.sequences_at(self, drawn, envs.demonstrations, best)
        outputs = self.unroll(weights, carry, examples.obs, examples.ended)[1]
        outputs, (obs, mask, action, returns, _) = jax.tree.map(
            lambda a: jax.lax.collapse(a, 0, 2), (outputs, examples)
        )
        losses, value = self.misfit(
            outputs, self.legal(obs, mask), self.encoder.choice(obs, action)
        )
        return self_imitation.weighted_mean(losses, value, returns, self.past_warm_start(envs))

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
        if self.wanted_demonstrations and type(self).misfit is NetworkAlgorithm.misfit:
            raise ValueError(
                "Self-imitation needs an algorithm with a `misfit`. "
                "Set agent.imitation_batch=0 to keep only the starts that the search finds."
            )
        optimiser.check_sizes(
            self.num_envs, self.rollout_steps, self.minibatches, self.has_memory, devices
        )

    def check_env(self, env: Environment[Any, Any]) -> None:
        if check := getattr(self.network, "check_env", None):
            check(env)

    def unused_settings(self) -> Mapping[str, str]:
        unused = {}
        if self.curriculum.source != "search":
            unused = dict.fromkeys(_OF_IMITATION, "agent.curriculum.source is not search")
        elif not self.imitation_batch:
            unused = dict.fromkeys(_OF_IMITATION[::2], "agent.imitation_batch is 0")
        if not isinstance(self.encoder, LooseEnd):
            unused["outlook"] = "the network is not shown a blueprint's loose end"
        if self.network:
            replaced = *_OF_THE_TORSO, "activation"
            return unused | dict.fromkeys(replaced, "agent.network replaces the torso")
        unused |= {} if self.torso == "cnn" else {"channels": "agent.torso is not cnn"}
        if self._decoder is None:
            keys = [key for key in _OF_THE_DECODER if key != self.torso]  # that torso has heads too
            unused |= dict.fromkeys(keys, "this observation is not decoded as a flat view")
        return unused
