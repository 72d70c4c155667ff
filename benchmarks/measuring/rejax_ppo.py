"""rejax's PPO on one of our levels: `python -m measuring.rejax_ppo LEVEL SETTINGS FOLDER`."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import jax
import rejax
from gymnax import wrappers

import factoriax
from measuring.serving import log_rows


class _FiveValues(wrappers.LegacyStepAPIWrapper):
    def __deepcopy__(self, memo: Any) -> "_FiveValues":
        return self  # rejax copies its environment, and gymnax's wrappers recurse for ever


def returns(level: str, settings: dict[str, Any]) -> Iterator[float]:
    """Trains for ever. After each update, gives the mean return of the last whole episodes."""
    env, params = factoriax.make(level)
    ppo = rejax.PPO.create(
        env=_FiveValues(wrappers.LogWrapper(env)),
        env_params=params,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": settings["hidden"]},
        num_envs=settings["num_envs"],
        num_steps=settings["rollout_steps"],
        num_minibatches=settings["minibatches"],
        num_epochs=settings["epochs"],
        learning_rate=settings["lr"],
        clip_eps=settings["clip"],
        vf_coef=settings["value_weight"],
        ent_coef=settings["entropy"],
        **{key: settings[key] for key in ("gamma", "gae_lambda", "max_grad_norm")},
    )
    state = jax.jit(ppo.init_state)(jax.random.PRNGKey(0))
    state = jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), state)  # weak types compile twice
    update = jax.jit(ppo.train_iteration)
    while True:
        state = update(state)
        yield float(state.env_state.returned_episode_returns.mean())


if __name__ == "__main__":
    chosen = json.loads(sys.argv[2])
    log_rows(
        returns(sys.argv[1], chosen), chosen["num_envs"] * chosen["rollout_steps"], sys.argv[3]
    )
