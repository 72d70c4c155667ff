"""A tiny environment that compiles in moments."""

import jax
import jax.numpy as jnp

from factoriax import Environment, Outcome

SMALL = [
    "agent.num_envs=8",
    "agent.rollout_steps=8",
    "agent.minibatches=2",
    "agent.hidden=[8]",
    "eval.episodes=16",
    "wandb.mode=disabled",
]
TOY = ["level._target_=tests.toy.Toy", *SMALL]
UPDATE = 64


class Toy(Environment):
    """Five steps with a cue in view and no clock. The cue pays 1, and the other action `miss`."""

    num_actions = 2
    default_params = None
    achievement_ids = ("hit",)

    def __init__(self, miss=0.0):
        self.miss = miss

    def start(self, key, params):
        return {"cue": jax.random.bits(key) % 2, "time": jnp.int32(0), "hits": jnp.int32(0)}

    def advance(self, key, state, action, params):
        hit = action == state["cue"].astype(jnp.int32)
        state = {**state, "time": state["time"] + 1, "hits": state["hits"] + hit}
        hits = state["hits"]
        info = {"score": hits * 1.0, "success": hits == 5, "achievements": (hits > 0)[None]}
        return state, Outcome(jnp.where(hit, 1.0, self.miss), hits < 0, state["time"] >= 5, info)

    def observe(self, state, params):
        return jax.nn.one_hot(state["cue"], 2)
