"""PPO: a rollout, advantages, and epochs on the clipped objective."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from factoriax import Environment
from factoriax.features import is_blueprint
from factoriax.teachers import teacher_of
from factoriax.training import (
    Envs,
    Rollout,
    TimeStep,
    TrainState,
    bounded,
    estimate_advantages,
    hyperparameter,
)

from ..base import NetworkAlgorithm, Outputs
from ..sampling import draw
from .imitation import WarmStart, imitation_loss
from .loss import Targets, clipped_objective, explained_variance

if TYPE_CHECKING:
    import distrax

# Not -inf, which would make the entropy and its gradient NaN.
_MASKED_LOGIT = -1e9


def _choices(outputs: Outputs, legal: Array) -> "distrax.Categorical":
    import distrax  # it takes a second, which a run on kept programs is spared

    return distrax.Categorical(jnp.where(legal, outputs["policy"], _MASKED_LOGIT))


@dataclasses.dataclass(frozen=True, kw_only=True)
class PPO(NetworkAlgorithm):
    name: ClassVar[str] = "ppo"
    suits_bfloat16: ClassVar[bool] = True  # a Q-learner's actions turn on smaller differences

    separate_critic: bool = False
    imitation_steps: int = bounded(0, 0)  # in which the teacher alone trains the policy
    gae_lambda: float = hyperparameter(0.9, 0, 1)
    clip: float = hyperparameter(0.2, 0)
    advantage_floor: float = hyperparameter(0.0, 0)
    entropy: float = hyperparameter(0.01, 0)
    value_weight: float = hyperparameter(0.5, 0)

    @property
    def heads(self) -> Mapping[str, tuple[int, float]]:
        return {"policy": (self.num_choices, 0.01), "value": (1, 0.0)}

    @property
    def shares_torso(self) -> bool:
        return not self.separate_critic

    def act(
        self, weights: Any, carry: Any, obs: Any, mask: Array, key: Array, greedy: bool
    ) -> tuple[Array, Any]:
        carry, outputs = self.step(weights, carry, obs)
        choices = _choices(outputs, self.legal(obs, mask))
        if greedy:
            return self.action(obs, choices.mode()), carry
        choice = draw(choices.probs, jax.random.uniform(key, (len(mask),), "f"))
        return self.action(obs, choice), carry

    def value(self, weights: Any, carry: Any, obs: Any, mask: Array | None = None) -> Array:
        return self.step(weights, carry, obs)[1]["value"][:, 0]

    def update(
        self, state: TrainState, envs: Envs, key: Array
    ) -> tuple[TrainState, Rollout, dict[str, Array]]:
        rollout = self.collect(state.weights, envs)
        legal, choice, log_prob, value, label = rollout.transitions.extras
        advantage = estimate_advantages(rollout, value, self.gamma, self.gae_lambda)
        targets = Targets(legal, choice, log_prob, advantage, advantage + value, label)
        state, metrics = self.fit(state, envs, rollout, targets, self.loss, key)
        metrics["explained_variance"] = explained_variance(value, targets.value)
        return state, rollout, metrics

    def collect(self, weights: Any, envs: Envs) -> Rollout:
        warm_start = None
        if self.imitation_steps and not self.wanted_demonstrations:
            progress = envs.updates / (self.imitation_steps / self.steps_per_update)
            warm_start = WarmStart(self.encoder, progress, is_blueprint(self.spec.observation))

        def policy(carry: Any, now: TimeStep, uniforms: Array) -> tuple[Array, Any, Any]:
            carry, outputs = self.step(weights, carry, now.obs)
            legal = self.legal(now.obs, now.mask)
            choices = _choices(outputs, legal)
            choice, label = draw(choices.probs, uniforms[0]), None
            if warm_start is not None:
                label = warm_start.labels(envs, now, outputs["policy"], legal, uniforms[1])
                choice = warm_start.overrule(choice, label, uniforms[1])
            kept = legal, choice, choices.log_prob(choice), outputs["value"][:, 0], label
            return self.action(now.obs, choice), carry, kept

        def uniforms(key: Array, steps: int) -> Array:
            return jax.random.uniform(key, (steps, 1 + (warm_start is not None), envs.num_envs))

        return envs.rollout(policy, functools.partial(self.value, weights), uniforms)

    def past_warm_start(self, envs: Envs) -> Array:
        return envs.updates >= self.imitation_steps / self.steps_per_update

    def misfit(self, outputs: Outputs, legal: Array, choice: Array) -> tuple[Array, Array]:
        return -_choices(outputs, legal).log_prob(choice), outputs["value"][:, 0]

    def loss(self, outputs: Outputs, targets: Targets) -> tuple[Array, dict[str, Array]]:
        """Return the loss of a minibatch and its metrics, from the outputs by head."""
        choices = _choices(outputs, targets.legal)
        policy_loss, metrics = clipped_objective(choices, targets, self.clip, self.advantage_floor)
        value_loss = 0.5 * jnp.mean((outputs["value"][..., 0] - targets.value) ** 2)
        entropy = choices.entropy().mean()
        acting = policy_loss - self.entropy * entropy
        if targets.label is not None:
            acting, metrics["imitation_loss"] = imitation_loss(choices, targets.label, acting)
        metrics |= {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return acting + self.value_weight * value_loss, metrics

    def check(self, devices: int) -> None:
        super().check(devices)
        if self.imitation_steps and self.curriculum.source == "search" and not self.imitation_batch:
            raise ValueError("agent.imitation_steps needs an agent.imitation_batch above 0.")

    def check_env(self, env: Environment[Any, Any]) -> None:
        super().check_env(env)
        if self.imitation_steps:
            teacher_of(env, self.curriculum.source).check_advice()
